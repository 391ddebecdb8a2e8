// A launch costs as much as a small kernel, so each kernel runs as early as it can, beside all others that
// are ready then. Small kernels that depend on each other form chains, with only barriers between them: one
// work-group can run such kernels whole, or take one example through them, since examples never meet.
#include "compiler/gpu/mapping.h"
#include "compiler/loop/tile.h"

#include <math.h>
#include <stdlib.h>

enum {
    MOST_KERNELS = 64,         // in one launch
    STREAMING_BYTES = 32 << 20 // such a kernel should not be held to another's count of registers
};

// The order within a level.
typedef enum { CHAINED, TILED, PLAIN, ALONE } Company;

typedef struct Entry {
    Kernel *kernel;
    int level;
    Company company;
    Mapping *as_link; // NULL if it cannot be in a chain
    // Leads towards the chain's last link, which holds the cycles of all.
    struct Entry *later;
    double chain_cycles;
    int chain; // the position of that link
} Entry;

static Mapping *map_as_link(const Program *program, const Kernel *kernel) {
    bool goes_to_peers = sums_over_batch(anchor_of(kernel)) && !kernel->whole_batch;
    if (kernel->given->algorithm.count || goes_to_peers)
        return NULL;
    Mapping mapping = map_kernel(program, kernel, true);
    return mapping.chained ? duplicate(&mapping, sizeof mapping) : NULL;
}

// A long kernel would lose more to an error in the model than it could gain.
static double cycles_lost_in_chain(const Entry *entry) {
    static const double caution = 1.1;
    return entry->company == CHAINED ? 0
                                     : (caution * entry->as_link->cycles) - entry->kernel->mapping->cycles;
}

// What the kernel takes over from an earlier link need not come from main memory, or even leave the compute
// unit.
static double cycles_gained_in_chain(const Program *program, const Kernel *kernel, const Kernel *earlier,
                                     const int *readers) {
    double gained = 0;
    EACH (load, kernel->loads) {
        bool is_made = contains_node(&earlier->stores, *load);
        if (is_batched(*load) && (is_made || contains_node(&earlier->loads, *load)))
            gained += cycles_saved_by_reuse(program, kernel, *load,
                                            is_made && readers[(*load)->id] == 1 &&
                                                could_read_locally(program, kernel, *load));
    }
    return gained;
}

static Entry *last_link(Entry *entry) {
    while (entry->later)
        entry = entry->later;
    return entry;
}

// Joins the chains of what the kernel needs from its own level, unless that would cost more than a launch:
// links have fewer work-groups than they might, and the chains then run in turn.
static bool join_chains(const Program *program, Entry *entry, Entry *entries, const int *readers) {
    double gained = 0;
    LIST(Entry *) chains = {0};
    EACH (earlier, entry->kernel->after) {
        Entry *needed = &entries[(*earlier)->position];
        if (needed->level < entry->level)
            continue;
        if (!entry->as_link || !needed->as_link ||
            is_batched(anchor_of(*earlier)) != is_batched(anchor_of(entry->kernel)))
            return false;
        gained = fmax(gained, cycles_gained_in_chain(program, entry->kernel, *earlier, readers));
        bool is_new = true;
        EACH (chain, chains)
            is_new &= *chain != last_link(needed);
        if (is_new)
            PUSH(chains, last_link(needed));
    }
    double lost = entry->as_link ? cycles_lost_in_chain(entry) : 0;
    double total = 0;
    double longest = 0;
    EACH (chain, chains) {
        lost += cycles_lost_in_chain(*chain);
        total += (*chain)->chain_cycles;
        longest = fmax(longest, (*chain)->chain_cycles);
    }
    if (chains.count && lost + total - longest - gained > gpu_of(program)->launch_cycles)
        return false;
    entry->chain_cycles += total;
    EACH (chain, chains) {
        (*chain)->later = entry;
        (*chain)->company = entry->company = CHAINED;
    }
    return true;
}

static Company company_of(const Program *program, const Kernel *kernel) {
    if (kernel->mapping->kind == MAPPED_TO_TILES)
        return TILED;
    return kernel_bytes(program, kernel) > STREAMING_BYTES ? ALONE : PLAIN;
}

static void place(const Program *program, Kernel *kernel, Entry *entries, const int *readers) {
    Entry *entry = &entries[kernel->position];
    kernel->mapping = NEW(Mapping, 1);
    *kernel->mapping = map_kernel(program, kernel, false);
    *entry = (Entry){kernel, .company = company_of(program, kernel), .as_link = map_as_link(program, kernel)};
    entry->chain_cycles = entry->as_link ? entry->as_link->cycles : 0;
    // What is recomputed to save memory must wait until it is wanted.
    for (int i = 0; anchor_of(kernel)->origin.stage == STAGE_RECOMPUTE && i < kernel->position; i++)
        entry->level = (int)max_of(entry->level, entries[i].level);
    EACH (earlier, kernel->after)
        entry->level = (int)max_of(entry->level, entries[(*earlier)->position].level);
    entry->level += !join_chains(program, entry, entries, readers);
}

static int by_launch(const void *a, const void *b) {
    const Entry *first = a;
    const Entry *second = b;
    if (first->level != second->level)
        return first->level - second->level;
    if (first->company != second->company)
        return (int)first->company - (int)second->company;
    return first->chain != second->chain ? first->chain - second->chain
                                         : first->kernel->position - second->kernel->position;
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
    if (mapping->term_teams > 1)
        text = format("%s, terms shared by %d", text, mapping->term_teams);
    if (mapping->kind == MAPPED_TO_TILES && mapping->instruction->reads_panels)
        text = format("%s, wgmma", text);
    if (copies_ahead(mapping))
        text = format("%s, %d stages", text, mapping->stages);
    return format("%s, about %.1f us", text, microseconds_of(mapping->cycles));
}

void form_launches(Program *program) {
    int count = program->kernels.count;
    Entry *entries = NEW(Entry, count);
    int *readers = NEW(int, program->graph->nodes.count);
    EACH (kernel, program->kernels)
        EACH (load, (*kernel)->loads)
            readers[(*load)->id]++;
    EACH (kernel, program->kernels)
        place(program, *kernel, entries, readers);
    for (int i = count - 1; i >= 0; i--)
        entries[i].chain = entries[i].later ? entries[i].later->chain : i;
    qsort(entries, (size_t)count, sizeof *entries, by_launch);
    bool has_tiles = false;
    for (int position = 0, launched = 0; position < count; position++) {
        const Entry *entry = &entries[position];
        Kernel *kernel = program->kernels.at[position] = entry->kernel;
        review_mapping(program, kernel);
        if (entry->company == CHAINED) {
            kernel->mapping = entry->as_link;
            // A link has nothing to choose. Any of its alternatives takes it out of the chain.
            kernel->algorithm = (Algorithm){.cycles = kernel->algorithm.cycles};
        }
        kernel->position = position;
        kernel->alongside = position > 0 && entry[-1].level == entry->level && entry->company != ALONE &&
                            position - launched < MOST_KERNELS;
        kernel->mapping->follows = kernel->alongside && entry[-1].chain == entry->chain;
        // A tile leaves room for few work-groups, so those beside it must each have more under way.
        has_tiles = (has_tiles && kernel->alongside) || kernel->mapping->kind == MAPPED_TO_TILES;
        if (has_tiles)
            condense(program, kernel, kernel->mapping, ceil_divide(gpu_of(program)->compute_units, 3));

        launched = kernel->alongside ? launched : position;
        int chunk = batch_axis(kernel_space(kernel)) >= 0 ? program->lowering.batch : 0;
        kernel->region = duplicate(&(Region){chunk, true, .first = position, .count = 1}, sizeof(Region));
        kernel->schedule = schedule_alone(kernel);
        PUSH(program->regions, kernel->region);
    }
    keep_in_local_memory(program);
    EACH (kernel, program->kernels)
        (*kernel)->mapping_text = mapping_text((*kernel)->mapping);
}
