// How a kernel's work is dealt out to work-groups and work-items, and choosing that.
#pragma once

#include "compiler/gpu/axes.h"
#include "compiler/gpu/gpu.h"

enum {
    VECTOR = 4,          // words in the widest load
    LOADS_IN_FLIGHT = 9, // for one work-item
    SLICES_AT_ONCE = 4,  // of an instruction's words
    MOST_UNROLLED = 4,   // rounds

    RESIDENT_ITEMS = 1024, // in one compute unit, unless they need many registers
};

// The rows or the columns of a contraction: the result's axes that only one operand has.
typedef struct {
    int input;
    Axes axes;
    int teams, repeats; // a tile spans teams * repeats instructions
    int passes;         // in which its results leave the registers: one, or one for each repeat
    bool along_terms;   // neighbours in the operand's memory are terms of one row
    int run;            // elements that one load brings
    bool is_copied;     // they go to local memory as they are, not through registers
    bool overlaps;      // its rows share elements, as windows do
} Side;

typedef enum {
    MAPPED_TO_POINTS, // a team of work-items for each few results
    MAPPED_TO_TILES,  // a work-group for each tile of a contraction's result
    MAPPED_TO_ROWS,   // a work-group for each range of rows that a scatter adds to
} MappingKind;

typedef struct Mapping {
    MappingKind kind;
    int64_t groups;
    // The result's axes that are counted through: not a tile's rows and columns, nor those of a line.
    Axes results;
    Axes terms;
    // One work-group takes all the results of one example, or all there are, so it can go on to a kernel
    // that `follows` after a barrier. The batch axis is then not among the results.
    bool chained, follows;
    int64_t rounds;        // the sets of points, the tiles or the rows that a work-group takes in turn
    int64_t scratch_start; // in words of local memory
    double cycles;         // what the cost model expects

    Algorithm algorithm; // as a schedule spells the team or the tile
    Algorithms alternatives;

    int points; // neighbouring results that one work-item finishes at once
    int team;
    bool team_is_adjacent; // its work-items are neighbours, rather than those of neighbouring results
    int run;               // neighbouring terms that one of them takes at once
    int unrolled;          // rounds whose loads are under way together

    const MatrixInstruction *instruction;
    Side sides[2];
    int64_t held_words; // if the rows' operand is not staged, but held whole after the rest of the scratch
    int term_teams;     // share each step's terms, and their sums are added at the end
    int depth;          // words of each row that are staged at a time
    int stages;         // steps of that depth that local memory holds
} Mapping;

static inline const Gpu *gpu_of(const Program *program) {
    return program->lowering.target->gpu;
}
static inline const MatrixInstruction *instruction_of(const Program *program) {
    return instruction_for(&program->lowering);
}
static inline int terms_a_word(const MatrixInstruction *instruction) {
    return (int)sizeof(float) / dlm_type_bytes(instruction->type);
}
// Of a tile: the terms that are staged at a time, and how many times.
static inline int terms_a_step(const Program *program, const Mapping *mapping) {
    return mapping->depth * terms_a_word(instruction_of(program));
}
static inline int64_t step_count(const Program *program, const Mapping *mapping) {
    return ceil_divide(mapping->terms.size, terms_a_step(program, mapping));
}
// Of points: the rounds that leave no work-item idle.
static inline int64_t whole_rounds(const Gpu *gpu, const Mapping *mapping) {
    return mapping->results.size / mapping->points * mapping->team / gpu->group_size;
}
// Those of them that are taken several at a time.
static inline int64_t unrolled_rounds(const Gpu *gpu, const Mapping *mapping) {
    int64_t whole = min_of(mapping->rounds, whole_rounds(gpu, mapping));
    return mapping->unrolled > 1 ? whole / mapping->unrolled * mapping->unrolled : 0;
}
// Not with a held operand, whose fragments must wait for the products before.
static inline bool multiplies_in_background(const Mapping *mapping) {
    return mapping->instruction->reads_panels && !mapping->held_words;
}
// How many steps fetching runs ahead. With enough stages, one step's products go on through the next.
static inline int lead_of(const Mapping *mapping) {
    return mapping->stages - (multiplies_in_background(mapping) && mapping->stages > 3 ? 2 : 1);
}
static inline int64_t waves_of(const Program *program, const Mapping *mapping) {
    return ceil_divide(mapping->groups, gpu_of(program)->compute_units);
}
static inline bool is_staged(const Mapping *mapping, int side) {
    return side || !mapping->held_words;
}

static inline bool copies_ahead(const Mapping *mapping) {
    return mapping->sides[0].is_copied || mapping->sides[1].is_copied;
}

// The result is not `chained` if the kernel cannot be.
Mapping map_kernel(const Program *program, const Kernel *kernel, bool chained);
// The loops of a work-item that sums alone.
Schedule schedule_alone(const Kernel *kernel);
// Gives the pieces of work to a work-group each, or all to each chained one.
void share_out(const Program *program, const Kernel *kernel, int64_t pieces, Mapping *mapping);

// Gives each work-group of an unchained kernel a few sets of points, as long as that leaves so many.
void condense(const Program *program, const Kernel *kernel, Mapping *mapping, int64_t fewest_groups);
// Of local memory, for the kernel's own use.
int64_t scratch_words(const Program *program, const Kernel *kernel, const Mapping *mapping);

// tiling.c. `dealt` is the result's axes, less the batch axis of a chained kernel.
bool is_tiled_along(const Node *node, unsigned dealt, const Lowering *lowering);
static inline bool is_tiled(const Node *node, const Lowering *lowering) {
    return is_tiled_along(node, ~0U, lowering);
}
Mapping map_to_tiles(const Program *program, const Kernel *kernel, unsigned dealt, bool chained);

// The kernel's best tile in so much local memory. Its cycles are infinite if there is none.
Mapping refit_tile(const Program *program, const Kernel *kernel, int local_bytes);

// fit.c
bool fits_registers(const Program *program, const Mapping *mapping);
// Takes as few passes, and as many stages, as are of use and fit. Returns false if the tile does not fit at
// all.
bool fit_local_memory(const Program *program, Mapping *mapping, int bytes);
int groups_a_unit(const Program *program, const Mapping *mapping);
// The most that would let another work-group onto the compute unit, or 0 if none would.
int local_bytes_for_one_more(const Program *program, const Mapping *mapping);

// local.c
bool could_read_locally(const Program *program, const Kernel *reader, const Node *node);
void keep_in_local_memory(const Program *program);

// cost.c
// For one work-group, to or from the shared cache.
double cycles_to_move(int64_t bytes);
// What a link saves, over all work-groups, by using a tensor that the one before has just used.
double cycles_saved_by_reuse(const Program *program, const Kernel *link, const Node *node, bool stays_local);
double mapping_cycles(const Program *program, const Kernel *kernel, const Mapping *mapping);

double microseconds_of(double cycles);
