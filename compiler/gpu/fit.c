// What a tile takes of a compute unit's registers and local memory. The unit's sizes are an H100's.
#include "compiler/gpu/panel.h"

enum { UNIT_REGISTERS = 1 << 16, UNIT_LOCAL_BYTES = 228 << 10, RESERVED_LOCAL_BYTES = 1 << 10 };
enum {
    MOST_STAGED_TERMS = 24, // that wait in a work-item's registers
    ADDRESS_REGISTERS = 3,  // for each load, all through the loop
    FRAGMENT_REGISTERS = 20,
    // Beside those, what a driver's compiler needs, and what it takes if it may.
    FEWEST_OTHER_REGISTERS = 13,
    USUAL_OTHER_REGISTERS = 32,
};

static int sums_an_item(const Mapping *mapping) {
    return mapping->sides[0].repeats * mapping->sides[1].repeats * mapping->instruction->parts * VECTOR;
}

static int64_t terms_an_item(const Program *program, const Mapping *mapping, int side) {
    return tile_rows(mapping, side) * terms_a_step(program, mapping) / gpu_of(program)->group_size;
}

static int64_t staged_terms(const Program *program, const Mapping *mapping) {
    int64_t terms = 0;
    for (int side = 0; side < 2; side++)
        terms += mapping->sides[side].is_copied ? 0 : terms_an_item(program, mapping, side);
    return terms;
}

static int64_t registers_an_item(const Program *program, const Mapping *mapping) {
    int64_t registers = sums_an_item(mapping) + staged_terms(program, mapping);
    for (int side = 0; side < 2; side++) {
        const Side *own = &mapping->sides[side];
        registers += ADDRESS_REGISTERS * (is_staged(mapping, side)
                                              ? ceil_divide(terms_an_item(program, mapping, side), own->run)
                                              : own->repeats);
    }
    if (!mapping->instruction->reads_panels)
        return registers + FRAGMENT_REGISTERS;
    return registers + (mapping->held_words ? mapping->sides[0].repeats * SLICES_AT_ONCE * VECTOR : 0);
}

bool fits_registers(const Program *program, const Mapping *mapping) {
    const Gpu *gpu = gpu_of(program);
    int most_sums = gpu->accumulators * (mapping->instruction->reads_panels ? 3 : 2) / 2;
    return sums_an_item(mapping) <= most_sums && staged_terms(program, mapping) <= MOST_STAGED_TERMS &&
           registers_an_item(program, mapping) + FEWEST_OTHER_REGISTERS <= UNIT_REGISTERS / gpu->group_size;
}

bool fit_local_memory(const Program *program, Mapping *mapping, int bytes) {
    enum { SHORT_RING = 4 };
    int64_t words = bytes / (int)sizeof(float);
    int64_t steps = step_count(program, mapping);
    Side *sides = mapping->sides;
    sides[0].passes = sides[1].passes = 1;
    for (int side = 0; side < (mapping->instruction->reads_panels ? 1 : 2); side++)
        if (mapping->held_words + (mapping->term_teams * result_panel(mapping).words) > words)
            sides[side].passes = sides[side].repeats;
    int64_t useful = steps + (multiplies_in_background(mapping) ? 2 : 1);
    mapping->stages = copies_ahead(mapping) ? (int)min_of(gpu_of(program)->most_stages, useful) : 2;
    while (mapping->stages >= 2 && tile_local_words(program, mapping) > words)
        mapping->stages--;
    // Going round a ring of another length takes a division at every step.
    if (mapping->stages > SHORT_RING && mapping->stages < steps && mapping->stages % SHORT_RING)
        mapping->stages = SHORT_RING;
    return mapping->stages >= 2;
}

static int groups_by_registers(const Program *program, const Mapping *mapping) {
    int64_t items = UNIT_REGISTERS / (registers_an_item(program, mapping) + USUAL_OTHER_REGISTERS);
    return (int)max_of(1, min_of(RESIDENT_ITEMS, items) / gpu_of(program)->group_size);
}

static int groups_by_local_memory(const Program *program, const Mapping *mapping) {
    return UNIT_LOCAL_BYTES /
           (((int)tile_local_words(program, mapping) * (int)sizeof(float)) + RESERVED_LOCAL_BYTES);
}

int groups_a_unit(const Program *program, const Mapping *mapping) {
    return (int)min_of(groups_by_registers(program, mapping), groups_by_local_memory(program, mapping));
}

int local_bytes_for_one_more(const Program *program, const Mapping *mapping) {
    int groups = groups_by_local_memory(program, mapping) + 1;
    return groups > groups_by_registers(program, mapping)
               ? 0
               : (UNIT_LOCAL_BYTES / groups) - RESERVED_LOCAL_BYTES;
}
