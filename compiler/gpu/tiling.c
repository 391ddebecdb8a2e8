// Mapping a contraction to tiles: how each operand is staged, and the tile that the cost model likes best.
#include "compiler/gpu/stage.h"

#include <math.h>

enum {
    MOST_TERM_TEAMS = 16,
    SHALLOWEST = 8,
    DEEPEST = 32,    // for each term team
    HELD_DEEPER = 4, // times, when only the columns take up stages
};

bool is_tiled_along(const Node *node, unsigned dealt, const Lowering *lowering) {
    if (node->is.op != OP_CONTRACT)
        return false;
    const Gpu *gpu = lowering->target->gpu;
    const Shape *space = &node->is.indexing->space;
    unsigned groups[] = {own_axes(node, 0) & dealt, own_axes(node, 1) & dealt,
                         ~first_axes(node->is.shape.rank)};
    for (int i = 0; i < COUNT_OF(groups); i++)
        if (size_along(space, groups[i], lowering->batch) < gpu->narrowest_tile)
            return false;
    return shape_size(space, lowering->batch) >= gpu->fewest_tiled_products;
}

// Whether each aligned run of points along the innermost axis is one aligned load, all in range or none.
static bool loads_runs(const Program *program, const Kernel *kernel, int input, const Axes *axes, int run) {
    const Node *anchor = anchor_of(kernel);
    const Shape *space = kernel_space(kernel);
    Affine offset = operand_offset(program, anchor, input);
    int along = innermost(axes);
    for (int axis = 0; axis < space->rank; axis++)
        if (axis != along && space->dim[axis] != 1 && offset.stride[axis] % run)
            return false;
    return divides_into_runs(kernel, axes, run) && offset.stride[along] == 1 && offset.offset % run == 0 &&
           !has_axis(guarded_axes(anchor, input), along);
}

static Side describe_side(const Program *program, const Kernel *kernel, int input, unsigned dealt,
                          const Axes *terms) {
    const MatrixInstruction *instruction = instruction_of(program);
    const Node *anchor = anchor_of(kernel);
    Affine offset = operand_offset(program, anchor, input);
    Side side = {input, .axes = sorted_axes(program, kernel, own_axes(anchor, input) & dealt, &offset)};
    side.along_terms = nearest(terms, &offset) < nearest(&side.axes, &offset);
    const Axes *along = side.along_terms ? terms : &side.axes;
    DlmType type = storage_type(program, loaded_operand(program, kernel, input));
    int cell = VECTOR * terms_a_word(instruction);
    bool is_turned = side.along_terms && !instruction->loads_rows;
    side.is_copied = instruction->copies_ahead && !is_turned && type == instruction->type &&
                     loads_runs(program, kernel, input, along, cell);
    bool in_vectors = type != DLM_I32 && loads_runs(program, kernel, input, along, VECTOR);
    side.run = side.is_copied ? cell : (in_vectors ? VECTOR : 1);
    int batch = program->lowering.batch;
    side.overlaps = size_along(kernel_space(kernel), input_axes(anchor, input), batch) >
                    2 * shape_size(&anchor->input[input]->is.shape, batch);
    return side;
}

typedef struct {
    const Program *program;
    const Kernel *kernel;
    int local_bytes;
    Mapping best;
    Algorithms offers;
} Search;

// A given tile comes before all others, in its best arrangement.
static double rank_of(const Kernel *kernel, const Algorithm *tile) {
    return same_algorithm(tile, &kernel->given->algorithm) ? -1 / tile->cycles : tile->cycles;
}

// Less local memory leaves room for more work-groups on a compute unit.
static void try_tile(Search *search, Mapping *trial) {
    const Program *program = search->program;
    Algorithm tile = {
        TILE_SIZES, {tile_rows(trial, 0), tile_rows(trial, 1), terms_a_step(program, trial)}, 0};
    int64_t tiles = trial->results.size;
    for (int side = 0; side < 2; side++)
        tiles *= ceil_divide(trial->sides[side].axes.size, tile.tile[side]);
    share_out(program, search->kernel, tiles, trial);
    for (int bytes = search->local_bytes; fit_local_memory(program, trial, bytes);) {
        tile.cycles = trial->cycles = mapping_cycles(program, search->kernel, trial);
        trial->algorithm = tile;
        PUSH(search->offers, tile);
        Mapping *best = &search->best;
        if (!best->algorithm.count ||
            rank_of(search->kernel, &tile) < rank_of(search->kernel, &best->algorithm))
            *best = *trial;
        bytes = local_bytes_for_one_more(program, trial);
    }
}

// Keeps the search short: where there are many arrangements, none may be mostly empty.
static bool is_worth_trying(const Program *program, const Mapping *trial) {
    for (int side = 0; side < 2 && (trial->term_teams > 1 || trial->instruction->reads_panels); side++) {
        const Side *own = &trial->sides[side];
        if (tile_rows(trial, side) / own->repeats * (own->repeats - 1) >= own->axes.size)
            return false;
    }
    return trial->term_teams == 1 || terms_a_step(program, trial) < 2 * trial->terms.size;
}

static void try_repeats(Search *search, Mapping trial) {
    const MatrixInstruction *instruction = trial.instruction;
    Side *sides = trial.sides;
    int deepest = DEEPEST * trial.term_teams * (trial.held_words ? HELD_DEEPER : 1);
    int shallowest = (int)max_of(SHALLOWEST, (int64_t)trial.term_teams * instruction->words);
    for (sides[0].repeats = 1; sides[0].repeats <= instruction->most_repeats[0]; sides[0].repeats++)
        for (sides[1].repeats = 1; sides[1].repeats <= instruction->most_repeats[1]; sides[1].repeats++)
            for (trial.depth = shallowest; trial.depth <= deepest; trial.depth *= 2)
                if (fits_registers(search->program, &trial) && is_worth_trying(search->program, &trial))
                    try_tile(search, &trial);
}

static Mapping choose_tile(const Program *program, const Kernel *kernel, Mapping trial, int local_bytes) {
    Search search = {program, kernel, local_bytes, .best = {.cycles = INFINITY}};
    for (trial.instruction = instruction_of(program); trial.instruction;
         trial.instruction = trial.instruction->alternative) {
        int teams = gpu_of(program)->group_size / trial.instruction->lanes;
        for (trial.term_teams = 1; trial.term_teams <= min_of(teams, MOST_TERM_TEAMS);
             trial.term_teams *= 2) {
            for (int across = 1; across * trial.term_teams <= teams; across *= 2) {
                trial.sides[0].teams = teams / trial.term_teams / across;
                trial.sides[1].teams = across;
                trial.held_words = 0;
                try_repeats(&search, trial);
                trial.held_words = words_to_hold(program, kernel, &trial);
                if (trial.held_words)
                    try_repeats(&search, trial);
            }
        }
    }
    search.best.alternatives = search.offers;
    return search.best;
}

Mapping refit_tile(const Program *program, const Kernel *kernel, int local_bytes) {
    return choose_tile(program, kernel, *kernel->mapping, local_bytes);
}

// Only tensors as large as the result keep a work-item waiting.
static int rounds_finished_together(const Program *program, const Kernel *kernel) {
    int batch = program->lowering.batch;
    int large = 0;
    EACH (load, kernel->loads)
        large += *load != loaded_operand(program, kernel, 0) && *load != loaded_operand(program, kernel, 1) &&
                 shape_size(&(*load)->is.shape, batch) >= shape_size(&anchor_of(kernel)->is.shape, batch);
    return large ? (int)max_of(1, min_of(MOST_UNROLLED, LOADS_IN_FLIGHT / large)) : 1;
}

// The columns hold the result's innermost axis, and the terms follow an operand that is contiguous in them.
Mapping map_to_tiles(const Program *program, const Kernel *kernel, unsigned dealt, bool chained) {
    const Node *anchor = anchor_of(kernel);
    Affine in_result = result_offset(program, anchor);
    Axes terms[2];
    int64_t gaps[2];
    for (int input = 0; input < 2; input++) {
        Affine offset = operand_offset(program, anchor, input);
        terms[input] = sorted_axes(program, kernel, ~first_axes(anchor->is.shape.rank), &offset);
        gaps[input] = nearest(&terms[input], &offset);
    }
    unsigned shared = dealt & ~own_axes(anchor, 0) & ~own_axes(anchor, 1);
    Mapping mapping = {MAPPED_TO_TILES, .results = sorted_axes(program, kernel, shared, &in_result),
                       .terms = terms[gaps[0] == gaps[1] ? larger_input(program, anchor) : gaps[1] < gaps[0]],
                       .chained = chained, .unrolled = rounds_finished_together(program, kernel)};
    bool swapped = has_axis(own_axes(anchor, 0), placement(program, anchor)->layout.lane_axis);
    for (int input = 0; input < 2; input++)
        mapping.sides[input ^ swapped] = describe_side(program, kernel, input, dealt, &mapping.terms);
    const Axes *columns = &mapping.sides[1].axes;
    mapping.points =
        nearest(columns, &in_result) == 1 && divides_into_runs(kernel, columns, VECTOR) ? VECTOR : 1;
    mapping = choose_tile(program, kernel, mapping, gpu_of(program)->local_bytes);
    if (!mapping.algorithm.count)
        internal_error("no tile fits the target %s", program->lowering.target->name);
    return mapping;
}
