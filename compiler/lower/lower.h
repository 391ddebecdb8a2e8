// The passes that turn a source graph into one for a target, in the order they run.
#pragma once

#include "compiler/graph/indexing.h"
#include "compiler/schedule/choices.h"
#include "compiler/target.h"

// Pools before it rectifies, which gives the same values with less work.
Graph *pool_first(const Graph *graph);
// Shrinks a contraction to the part of its result that pooling reads.
Graph *crop_unread(const Graph *graph);
// Rewrites convolutions to Winograd's or Fourier's form, along the axes and with the tiles where that is
// cheaper.
Graph *choose_algorithms(const Graph *graph, const Lowering *lowering);
// Afterwards the space of each reduction and contraction is its result's axes followed by the summed
// ones, so each result is computed in one place.
Graph *normalize(const Graph *graph, const Lowering *lowering);
// Its part for scatters. One that is left along axis 0 adds rows to a matrix. Any other has the axes of its
// space, and positions that are the same all along the last.
Node *lower_scatter(Graph *graph, const Node *scatter, Node *const *inputs, const Lowering *lowering);

// Copies operands into zero padding where a contraction's register tile would otherwise test bounds.
Graph *pad_operands(const Graph *graph);
// Whether a contraction is left to BLAS: it has rows and columns, unlike a depthwise convolution.
bool goes_to_blas(const Node *node, const Lowering *lowering);
// Copies windows out of those contractions' operands (im2col), which leaves plain products of matrices.
Graph *unfold_windows(const Graph *graph, const Lowering *lowering);
// Has the backward pass compute cheap tensors again rather than keep them, and likewise the
// insides of the layers that a schedule names.
Graph *recompute_for_backward(const Graph *graph, const Lowering *lowering);
// Whether a sum over the batch is best done in one go, so that an update can follow while it is in registers.
// On a CPU that is a large gradient to which each example adds about one term.
bool needs_whole_batch(const Node *node, const Lowering *lowering, const Choice *given);
// In bf16, packs two terms of a contraction into each element, where the target has such products and
// they save more than packing costs. Other contractions stay in f32.
Graph *pair_terms(const Graph *graph, const Lowering *lowering);
static inline bool uses_pairs(const Lowering *lowering) {
    return lowering->precision == PRECISION_BF16 && lowering->target->multiplies_pairs;
}

// How a tensor lies in memory, if it is stored.
typedef struct {
    int lane_axis;       // the innermost one; -1 if there is only one element
    unsigned outer_axes; // moved outermost
} Layout;

// Gives each node a layout, with an OP_COPY wherever one must change. Each result becomes an OP_COPY
// of its own, after all other nodes.
Graph *lay_out(const Graph *graph, const Lowering *lowering, const Layout **layouts);
// An activation's lane axis: the last, unless that is as narrow as a picture's colours and the one before is
// wide.
int natural_lane(const Shape *shape);
// The axes from outermost to innermost.
void order_axes(const Node *node, Layout layout, int *order);
bool is_row_major(const Node *node, Layout layout);
