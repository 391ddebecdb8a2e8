// A panel is cut into cells that run along the operand's memory: as many elements as one load brings, and at
// least a word's. Pairs of indices here are a row and a term.
#include "compiler/gpu/stage.h"

typedef struct {
    Group *group;
    const Delivery *delivery;
    const Side *side;
    Panel panel;
    int array;
    int64_t extents[2];
    int along; // the one of the pair that memory runs along
} Fetch;

// Of the run that begins at this place in the panel.
static Value *find_run(const Fetch *fetch, const Index *at, Value **exists) {
    Group *group = fetch->group;
    Routine *routine = group->routine;
    const Axes *axes[] = {&fetch->side->axes, &group->mapping->terms};
    Index point[MAX_RANK];
    memcpy(point, fetch->delivery->point, sizeof point);
    *exists = emit_truth(routine, true);
    for (int i = 0; i < 2; i++) {
        int run = i == fetch->along ? fetch->side->run : 1;
        Index position = scaled_sum(&fetch->delivery->number[i], fetch->extents[i], &at[i]);
        *exists =
            both(group, *exists, locate(group, axes[i], index_divide(routine, &position, run), run, point));
    }
    const Node *contraction = anchor_of(group->emitter.kernel);
    int input = fetch->side->input;
    const Shape *shape = &contraction->input[input]->is.shape;
    for (int axis = 0; axis < shape->rank; axis++) {
        Index index = index_apply(&contraction->is.indexing->in[input].index[axis], point);
        if (has_axis(overhanging_axes(contraction, input), axis))
            *exists = both(group, *exists, index_is_within(routine, &index, shape->dim[axis]));
    }
    Affine in_memory = operand_offset(group->emitter.program, contraction, input);
    Index offset = index_apply(&in_memory, point);
    return index_value(routine, &offset);
}

static Index place_of(const Fetch *fetch, const Index *at) {
    Index place = place_in_panel(fetch->group, &fetch->panel, &at[0], &at[1]);
    return scaled_sum(&fetch->delivery->start, 1, &place);
}

static void copy_cell(const Fetch *fetch, const Index *cell, Value *is_own) {
    Group *group = fetch->group;
    Block *outer = begin_when(group, is_own);
    Value *exists = NULL;
    Value *offset = find_run(fetch, cell, &exists);
    Index place = place_of(fetch, cell);
    emit(group->routine,
         (Instruction){LOOP_COPY_AHEAD, .operand = {index_value(group->routine, &place), offset, exists},
                       .array = {group->scratch, fetch->array}, .integer = {fetch->side->overlaps}});
    return_to(group, outer);
}

// A variable keeps the load here, ahead of the products that hide its latency.
static Value *load_term(const Fetch *fetch, const Index *cell, int element) {
    Routine *routine = fetch->group->routine;
    bool is_vector = fetch->side->run == VECTOR;
    Index at[] = {cell[0], cell[1]};
    at[fetch->along].constant += is_vector ? 0 : element;
    Instruction load = {is_vector ? LOOP_LOAD_VECTOR_WHERE : LOOP_LOAD_WHERE, TYPE_FLOAT, is_vector,
                        .array = {fetch->array}};
    load.operand[0] = find_run(fetch, at, &load.operand[1]);
    Value *run = emit(routine, load);
    return emit_variable(routine, is_vector ? lane_of(fetch->group, run, element) : run);
}

static void load_cell(const Fetch *fetch, const Index *cell, int width, Value *is_own, StagedWords *words) {
    int packed = terms_a_word(instruction_of(fetch->group->emitter.program));
    for (int element = 0; element < width; element += packed) {
        Index at[] = {cell[0], cell[1]};
        at[fetch->along].constant += element;
        Value *first = load_term(fetch, cell, element);
        Value *last = packed > 1 ? load_term(fetch, cell, element + 1) : NULL;
        PUSH(*words, (Staged){first, last, is_own, place_of(fetch, at)});
    }
}

void fetch_panel(Group *group, const Delivery *delivery, StagedWords *words) {
    const Program *program = group->emitter.program;
    const Side *side = &group->mapping->sides[delivery->side];
    const Node *operand = loaded_operand(program, group->emitter.kernel, side->input);
    Panel panel = panel_of(group->mapping, delivery->side);
    Fetch fetch = {group,
                   delivery,
                   side,
                   panel,
                   array_of(&group->emitter, placement(program, operand)->buffer),
                   {panel.rows, terms_a_step(program, group->mapping)},
                   side->along_terms};
    int width = (int)max_of(side->run, terms_a_word(instruction_of(program)));
    // Rows that no tile has are left as they are: no other row's result depends on them.
    int64_t wanted[] = {min_of(panel.rows, side->axes.size), fetch.extents[1]};
    int64_t lines = wanted[!fetch.along];
    // A work-item's cells lie in as few lines as may be, which saves working out where they are.
    int64_t side_by_side = BANKS * terms_a_word(instruction_of(program)) / width;
    while (fetch.extents[fetch.along] / width % side_by_side)
        side_by_side /= 2;
    int64_t strips = ceil_divide(wanted[fetch.along], side_by_side * width);
    int64_t cells = strips * lines * side_by_side;
    for (int64_t done = 0; done < cells; done += group->size) {
        Index number = group->item;
        number.constant += done;
        Value *is_own = is_below(group, &number, cells);
        Index in_strip = split_off(group, &number, side_by_side);
        Index cell[2];
        cell[!fetch.along] =
            strips > 1 ? split_off(group, &number, lines) : index_clamp(group->routine, &number, lines);
        Index strip = strips > 1 ? index_clamp(group->routine, &number, strips) : index_constant(0);
        index_add(&in_strip, &strip, side_by_side);
        cell[fetch.along] = scaled_sum(&in_strip, width, &(Index){0});
        if (side->is_copied)
            copy_cell(&fetch, cell, is_own);
        else
            load_cell(&fetch, cell, width, is_own, words);
    }
}

void store_words(Group *group, const StagedWords *words) {
    Block *outer = group->routine->current;
    EACH (staged, *words) {
        if (staged == words->at || staged->is_own != staged[-1].is_own) {
            return_to(group, outer);
            begin_when(group, staged->is_own);
        }
        Instruction pack = {LOOP_PACK, TYPE_FLOAT, .operand = {staged->first, staged->last}};
        store_local(group, &staged->place, staged->last ? emit(group->routine, pack) : staged->first);
    }
    return_to(group, outer);
}
