// The CPU skeleton: loops over register tiles, and what each kind of kernel does in one tile.
#pragma once

#include "compiler/kernel/matrix.h"
#include "compiler/loop/element.h"

// How far a kernel has come: at `step` of `steps`.
typedef struct {
    Index step;
    int64_t steps;
    uint64_t issued; // the kernel's prefetches that an outer loop takes care of
} Progress;

// A box of points in the kernel's space whose code is unrolled.
typedef struct {
    Index start[MAX_RANK];
    int64_t count[MAX_RANK]; // points along each axis; vectors along the vector axis
    int last_lanes;          // how many lanes of the last vector are real
    MatrixTiles matrix;
    Progress progress;
    Value *block; // which block of the outermost summed axis this is
} Tile;

Routine *tile_kernel(const Program *program, const Kernel *kernel);

// The points of a tile's result axes are numbered with the vector axis changing fastest.
int64_t tile_points(const Emitter *emitter, const Tile *tile);
// Fills in all axes of `point` and returns how many of its lanes are real.
int tile_point(const Emitter *emitter, const Tile *tile, int64_t number, Index *point);
// The elements in one step along an axis.
int lanes_along(const Emitter *emitter, int axis);
// The kernel's extent along an axis; for the batch axis, the examples present.
Value *present_extent(const Emitter *emitter, int axis);

// Where this call's share of some work begins, or with `after` 1, where it ends.
Value *share_boundary(Routine *routine, Value *total, int after);

Routine *scatter_kernel(const Program *program, const Kernel *kernel);
Routine *blas_kernel(const Program *program, const Kernel *kernel);

bool is_summed(const Node *member);
double neutral_value(const Node *member);
void emit_sum_tile(Emitter *emitter, const Tile *tile);
void emit_transform_tile(Emitter *emitter, const Tile *tile);
void emit_lines_tile(Emitter *emitter, const Tile *tile);
void emit_slabs_tile(Emitter *emitter, const Tile *tile);

// On entering a loop.
void advance_progress(Progress *progress, const Index *counter, int64_t extent);
// This step's share of the kernel's prefetches, if that is small or there is no finer step.
void emit_prefetches(Emitter *emitter, Progress *progress, bool is_innermost);
// Likewise the next tile's part of the kernel's cold tiles, by the progress of this tile's sum.
void prefetch_next_tile(Emitter *emitter, const Tile *tile, Progress *progress, bool is_innermost);
// And this step's part of the next of its cold panels.
void prefetch_next_panel(Emitter *emitter, const Tile *tile, const Progress *progress);
