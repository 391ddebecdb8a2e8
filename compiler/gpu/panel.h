// Where a tile's operands and results lie in local memory. Sizes and offsets count words.
#pragma once

#include "compiler/gpu/group.h"

enum { BANKS = 32 };

// One step of one side's operand, as lines of words.
typedef struct {
    int64_t rows, lines, pitch, words;
    bool lines_are_rows; // otherwise each holds one term of every row
    // An instruction reads 16 bytes from each of eight lines at once. The lines then have no padding: they
    // are cut into strips as wide as `pitch`, and each exchanges its cells in a way of its own.
    bool is_swizzled;
} Panel;

static inline int64_t tile_rows(const Mapping *mapping, int side) {
    return (int64_t)mapping->sides[side].teams * mapping->sides[side].repeats *
           mapping->instruction->size[side];
}
Panel panel_of(const Mapping *mapping, int side);
// One set of term teams' share of the sums that leave the registers in one pass.
Panel result_panel(const Mapping *mapping);
int64_t stage_words(const Mapping *mapping);
int64_t tile_local_words(const Program *program, const Mapping *mapping);

// The word that holds this term of this row, and the one that would if no cells were exchanged.
Index place_in_panel(Group *group, const Panel *panel, const Index *row, const Index *term);
Index plain_place_in_panel(Group *group, const Panel *panel, const Index *row, const Index *term);
