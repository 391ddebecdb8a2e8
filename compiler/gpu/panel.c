#include "compiler/gpu/panel.h"

enum { SWIZZLED_LINES = 8 }; // after which the pattern repeats

Panel panel_of(const Mapping *mapping, int side) {
    const MatrixInstruction *instruction = mapping->instruction;
    const Side *own = &mapping->sides[side];
    int64_t rows = tile_rows(mapping, side);
    if (!is_staged(mapping, side))
        return (Panel){rows, .lines_are_rows = true};
    if (!(own->along_terms ? instruction->loads_rows : instruction->loads_columns)) {
        int64_t pitch = rows + instruction->padding;
        return (Panel){rows, mapping->depth, pitch, .words = pitch * mapping->depth};
    }
    // An instruction that reads panels must begin where a strip does.
    int64_t unbroken = instruction->reads_panels ? rows / own->teams / (side ? 1 : own->repeats) : rows;
    int64_t length = own->along_terms ? mapping->depth : unbroken / terms_a_word(instruction);
    int64_t pitch = BANKS;
    while (length % pitch)
        pitch /= 2;
    int64_t pattern = (int64_t)SWIZZLED_LINES * BANKS;
    return (Panel){rows,
                   own->along_terms ? rows : (int64_t)mapping->depth * terms_a_word(instruction),
                   pitch,
                   ceil_divide(rows * mapping->depth, pattern) * pattern,
                   own->along_terms,
                   true};
}

Panel result_panel(const Mapping *mapping) {
    int64_t rows = tile_rows(mapping, 0) / mapping->sides[0].passes;
    int64_t pitch = (tile_rows(mapping, 1) / mapping->sides[1].passes) + mapping->instruction->padding;
    return (Panel){rows, rows, pitch, rows * pitch, .lines_are_rows = true};
}

int64_t stage_words(const Mapping *mapping) {
    return panel_of(mapping, 0).words + panel_of(mapping, 1).words;
}

int64_t tile_local_words(const Program *program, const Mapping *mapping) {
    return mapping->held_words +
           max_of(min_of(mapping->stages, step_count(program, mapping)) * stage_words(mapping),
                  mapping->term_teams * result_panel(mapping).words);
}

// Both are below `limit`, a power of two.
static Index exclusive_or(Group *group, const Index *x, const Index *y, int64_t limit) {
    Routine *routine = group->routine;
    Value *value =
        emit(routine, (Instruction){LOOP_XOR, TYPE_INT,
                                    .operand = {index_value(routine, x), index_value(routine, y)}});
    value->range = (Range){0, limit - 1};
    return index_of(value);
}

// Lines that begin in one bank differ in their exchange, so eight in a row hold any one cell in all banks.
static Index place_of_word(Group *group, const Panel *panel, const Index *row, const Index *term,
                           bool exchanged) {
    const Index *line = panel->lines_are_rows ? row : term;
    Index word = index_divide(group->routine, panel->lines_are_rows ? term : row,
                              terms_a_word(group->mapping->instruction));
    if (!panel->is_swizzled)
        return scaled_sum(line, panel->pitch, &word);
    int64_t cells = panel->pitch / VECTOR;
    Index place = split_off(group, &word, VECTOR);
    Index cell = split_off(group, &word, cells);
    if (exchanged) {
        Index circuit = index_divide(group->routine, line, BANKS / panel->pitch);
        Index pattern = split_off(group, &circuit, cells);
        cell = exclusive_or(group, &cell, &pattern, cells);
    }
    index_add(&place, &cell, VECTOR);
    index_add(&place, line, panel->pitch);
    return scaled_sum(&word, panel->lines * panel->pitch, &place);
}

Index place_in_panel(Group *group, const Panel *panel, const Index *row, const Index *term) {
    return place_of_word(group, panel, row, term, true);
}

Index plain_place_in_panel(Group *group, const Panel *panel, const Index *row, const Index *term) {
    return place_of_word(group, panel, row, term, false);
}
