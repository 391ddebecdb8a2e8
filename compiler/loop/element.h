// The code for one element of a node, or for one vector of them. Skeletons put loops around this.
#pragma once

#include "compiler/kernel/kernel.h"
#include "compiler/loop/index.h"

typedef struct {
    const Program *program;
    const Kernel *kernel;
    Routine *routine;
    Value **members; // at the current point, in the kernel's order
} Emitter;

// Starts a routine with an array for each buffer that the kernel touches.
Emitter emitter_new(const Program *program, const Kernel *kernel);
int array_of(const Emitter *emitter, const Buffer *buffer);
Index offset_in(const Buffer *buffer, const Index *point);
// The same for each point of an index space.
Affine offset_through(const Buffer *buffer, const Access *access);

// The value of any node that the kernel can reach: loaded, a member, or computed on the spot.
Value *element(Emitter *emitter, const Node *node, const Index *point);
// A node's operation on its inputs' elements. Not for sums and transforms.
Value *compute(Emitter *emitter, const Node *node, const Index *point);
// An input at a point of its user's index space, or `fill` where that is out of range. Bounds are tested
// only along the input's axes in `unsure`.
Value *input_element(Emitter *emitter, const Node *user, int input, const Index *point, unsigned unsure,
                     double fill);
// Where along its axis a gather reads, or a scatter adds, at a point of its space.
Index named_position(Emitter *emitter, const Node *lookup, const Index *point);

Value *load_element(Emitter *emitter, const Buffer *buffer, const Index *point);
// Writes the first `lanes` lanes, and more only where that is harmless.
void store_element(Emitter *emitter, const Buffer *buffer, const Index *point, Value *value, int lanes);
// Computes the members that have no value yet, then stores those that the kernel keeps.
void finish_point(Emitter *emitter, const Index *point, int lanes);
