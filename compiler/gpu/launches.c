// A launch costs as much as a small kernel, so the kernels of one level share one.
#include "compiler/gpu/levels.h"
#include "compiler/loop/tile.h"

#include <stdlib.h>

enum { MOST_KERNELS = 64 }; // in one launch

typedef struct {
    const Entry *entry;
    int chain;     // the position of its last link
    double cycles; // of one of its work-groups
} Place;

static Place place_of(const Program *program, const Entry *entry, int position) {
    if (entry->company == CHAINED)
        return (Place){entry, position, entry->chain_cycles / (double)waves_of(program, entry->as_link)};
    const Mapping *mapping = entry->kernel->mapping;
    return (Place){entry, position, mapping->cycles / (double)waves_of(program, mapping)};
}

// The longest work-groups begin first, and short ones fill the gaps.
static int by_launch(const void *a, const void *b) {
    const Place *first = a;
    const Place *second = b;
    if (first->entry->level != second->entry->level)
        return first->entry->level - second->entry->level;
    if ((first->entry->company == ALONE) != (second->entry->company == ALONE))
        return first->entry->company == ALONE ? 1 : -1;
    if (first->cycles != second->cycles)
        return first->cycles > second->cycles ? -1 : 1;
    return first->chain != second->chain ? first->chain - second->chain
                                         : first->entry->kernel->position - second->entry->kernel->position;
}

static const char *list_alternatives(const Algorithms *alternatives) {
    const char *list = "";
    EACH (offer, *alternatives) {
        const char *item = format(" %s,", tile_text(offer));
        list = strstr(list, item) ? list : format("%s%s", list, item);
    }
    if (!*list)
        return "this kernel has no tile or team to choose";
    return format("this kernel takes %s%.*s", alternatives->at->count == TEAM_SIZES ? "team" : "tile",
                  (int)strlen(list) - 1, list);
}

static void review_mapping(const Program *program, Kernel *kernel) {
    const Choice *given = kernel->given;
    kernel->algorithm = kernel->mapping->algorithm;
    kernel->alternatives = kernel->mapping->alternatives;
    // A team is cut down to one work-item for what cannot be shared, such as the search for a position.
    bool is_cut_down =
        given->algorithm.count == TEAM_SIZES && is_summed(anchor_of(kernel)) && !kernel->alternatives.count;
    if (given->algorithm.count && !same_algorithm(&given->algorithm, &kernel->algorithm) && !is_cut_down)
        refuse_choice(&program->lowering, given->at.value, list_alternatives(&kernel->alternatives));
    if (given->has_lanes)
        refuse_choice(&program->lowering, given->at.value,
                      "this kernel has no loops or lanes to choose: a GPU's take 'tile' or 'team'");
    if (given->chunk)
        refuse_choice(&program->lowering, given->at.name,
                      "a GPU takes the whole batch at once, so its kernels have no chunks");
}

static const char *mapping_text(const Mapping *mapping) {
    const char *text = format("%lld work-group%s%s", (long long)mapping->groups,
                              mapping->groups == 1 ? "" : "s", mapping->follows ? " again" : "");
    if (mapping->chained && mapping->team > 1)
        text = format("%s, teams of %d", text, mapping->team);
    if (mapping->chained && mapping->kind == MAPPED_TO_TILES)
        text = format("%s, tiles of %s", text, tile_text(&mapping->algorithm));
    if (mapping->held_words)
        text = format("%s, example held", text);
    if (mapping->term_teams > 1)
        text = format("%s, terms shared by %d", text, mapping->term_teams);
    if (mapping->kind == MAPPED_TO_TILES && mapping->instruction->reads_panels)
        text = format("%s, wgmma", text);
    if (copies_ahead(mapping))
        text = format("%s, %d stages", text, mapping->stages);
    return format("%s, about %.1f us", text, microseconds_of(mapping->cycles));
}

static void take_place(Program *program, const Entry *entry, int position) {
    Kernel *kernel = program->kernels.at[position] = entry->kernel;
    review_mapping(program, kernel);
    if (entry->company == CHAINED) {
        kernel->mapping = entry->as_link;
        // A link has nothing to choose. Any of its alternatives takes it out of the chain.
        kernel->algorithm = (Algorithm){.cycles = kernel->algorithm.cycles};
    }
    kernel->position = position;
    int chunk = batch_axis(kernel_space(kernel)) >= 0 ? program->lowering.batch : 0;
    kernel->region = duplicate(&(Region){chunk, true, .first = position, .count = 1}, sizeof(Region));
    PUSH(program->regions, kernel->region);
}

int end_of_launch(const Program *program, int first) {
    int end = first + 1;
    while (end < program->kernels.count && program->kernels.at[end]->alongside)
        end++;
    return end;
}

// A tile leaves room for few work-groups, so those in its launch must each have more under way.
static void condense_beside_tiles(const Program *program, int first) {
    Kernel *const *end = &program->kernels.at[end_of_launch(program, first)];
    bool has_tiles = false;
    for (Kernel *const *kernel = &program->kernels.at[first]; kernel < end; kernel++)
        has_tiles |= (*kernel)->mapping->kind == MAPPED_TO_TILES;
    for (Kernel *const *kernel = &program->kernels.at[first]; has_tiles && kernel < end; kernel++)
        condense(program, *kernel, (*kernel)->mapping, ceil_divide(gpu_of(program)->compute_units, 3));
}

void form_launches(Program *program) {
    int count = program->kernels.count;
    Entry *entries = choose_levels(program);
    Place *places = NEW(Place, count);
    for (int i = count - 1; i >= 0; i--) {
        places[i] = entries[i].later ? places[entries[i].later - entries] : place_of(program, &entries[i], i);
        places[i].entry = &entries[i];
    }
    qsort(places, (size_t)count, sizeof *places, by_launch);
    for (int position = 0, launched = 0; position < count; position++) {
        const Place *place = &places[position];
        take_place(program, place->entry, position);
        Kernel *kernel = place->entry->kernel;
        kernel->alongside = position > 0 && place[-1].entry->level == place->entry->level &&
                            place->entry->company != ALONE && position - launched < MOST_KERNELS;
        launched = kernel->alongside ? launched : position;
        kernel->mapping->follows = kernel->alongside && place[-1].chain == place->chain;
        kernel->schedule = schedule_alone(kernel);
    }
    for (int first = 0; first < count; first = end_of_launch(program, first))
        condense_beside_tiles(program, first);
    keep_in_local_memory(program);
    EACH (kernel, program->kernels)
        (*kernel)->mapping_text = mapping_text((*kernel)->mapping);
}
