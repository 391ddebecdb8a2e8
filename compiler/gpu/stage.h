// Bringing a contraction's operands from global into local memory, one step's terms at a time. Whatever is
// out of range arrives as zero.
#pragma once

#include "compiler/gpu/panel.h"

// One side's panel for one step of one tile.
typedef struct {
    int side;
    const Index *point; // holds the axes that are neither rows, columns nor terms
    Index number[2];    // of the tile along this side, and of the step
    Index start;        // in local memory
} Delivery;

// A word that waits in registers.
typedef struct {
    Value *first, *last; // variables that hold its terms
    Value *is_own;
    Index place;
} Staged;
typedef LIST(Staged) StagedWords;

int operand_array(const Group *group, int side);
// The offset of the run of a side's operand that begins at `position`, a row and a term of the whole product.
Index find_run(Group *group, int side, const Index *point, const Index *position, Value **exists);
// Starts this work-item's share of the loads. A side that is copied adds no words.
void fetch_panel(Group *group, const Delivery *delivery, StagedWords *words);
void store_words(Group *group, const StagedWords *words);

// held.c
// Of local memory, for the rows' operand of one example; 0 if it cannot be held.
int64_t words_to_hold(const Program *program, const Kernel *kernel, const Mapping *mapping);
// Starts this work-item's share of the copies.
void hold_example(Group *group);
// Where the cell lies that begins with this term of this row.
Value *held_line(Group *group, const Index *point, const Index *row, const Index *term);
