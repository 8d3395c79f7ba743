#include "common/mining/graphs/graph_index.h"

#include <stdlib.h>

#include "common/base/parallel.h"
#include "common/base/sort.h"

enum { CHUNK_SIZE = 256, MAX_WORDS_PER_NEIGHBOUR = 64, SHORT_ARRAY_LENGTH = 32 };

typedef struct {
    const GraphBag *bag;
    const ArcTable *table;
    const uint32_t *arcs; /* The arc of each edge type. */
    const uint32_t *order;
    GraphIndex *index;
    Arena arenas[PARALLEL_MAX_THREADS];
} GraphIndexBuilder;

uint32_t indexed_graph_find_first_vertex(const IndexedGraph *graph, uint32_t label)
{
    uint32_t low = 0;
    for (uint32_t high = graph->n_vertices; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (graph->labels[middle] < label)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void sort_uint64_keys(uint64_t *words, size_t length)
{
    if (length > 2 * (size_t)SHORT_ARRAY_LENGTH) {
        qsort(words, length, sizeof *words, sort_compare_uint64);
        return;
    }
    for (size_t i = 1; i < length; i++) {
        uint64_t word = words[i];
        size_t position = i;
        for (; position > 0 && words[position - 1] > word; position--)
            words[position] = words[position - 1];
        words[position] = word;
    }
}

/* Renumbers the vertices that have a frequent edge. Returns the new id of each old vertex. */
static uint32_t *number_vertices(const GraphIndexBuilder *builder, const TypedEdge *edges,
                                 size_t n_edges, IndexedGraph *graph, Arena *arena, Arena *scratch)
{
    size_t n_original_vertices = 0;
    for (size_t e = 0; e < n_edges; e++)
        n_original_vertices = MAX(n_original_vertices, (size_t)MAX(edges[e].from, edges[e].to) + 1);
    uint64_t *keys = arena_alloc(scratch, n_original_vertices, sizeof *keys);
    uint32_t *new_ids = arena_alloc(scratch, n_original_vertices, sizeof *new_ids);
    if (keys == nullptr || new_ids == nullptr)
        return nullptr;
    memset(keys, 0xff, n_original_vertices * sizeof *keys);
    for (const TypedEdge *edge = edges; edge < edges + n_edges; edge++) {
        if (builder->arcs[edge->type] == ARC_NONE)
            continue;
        const Arc *arc = &builder->table->arcs[builder->arcs[edge->type]];
        keys[edge->from] =
            (uint64_t)builder->table->labels[arc->from].root_label << 32 | edge->from;
        keys[edge->to] = (uint64_t)builder->table->labels[arc->to].root_label << 32 | edge->to;
    }
    for (size_t old_id = 0; old_id < n_original_vertices; old_id++) {
        keys[graph->n_vertices] = keys[old_id];
        graph->n_vertices += keys[old_id] != UINT64_MAX;
    }
    sort_uint64_keys(keys, graph->n_vertices);
    uint32_t *labels = arena_alloc(arena, graph->n_vertices, sizeof *labels);
    for (uint32_t vertex = 0; labels != nullptr && vertex < graph->n_vertices; vertex++) {
        labels[vertex] = (uint32_t)(keys[vertex] >> 32);
        new_ids[(uint32_t)keys[vertex]] = vertex;
    }
    graph->labels = labels;
    return labels != nullptr ? new_ids : nullptr;
}

static bool list_neighbours(const GraphIndexBuilder *builder, const TypedEdge *edges,
                            size_t n_edges, const uint32_t *new_ids, IndexedGraph *graph,
                            Arena *arena, Arena *scratch)
{
    uint32_t *starts = arena_alloc(arena, (size_t)graph->n_vertices + 2, sizeof *starts);
    uint64_t *keys = arena_alloc(scratch, 2 * n_edges, sizeof *keys);
    if (starts == nullptr || keys == nullptr)
        return false;
    /*
     * Counting sort: degrees are accumulated at index + 2 and insertion cursors are advanced at
     * index + 1, which leaves the final offsets in `starts`.
     */
    memset(starts, 0, ((size_t)graph->n_vertices + 2) * sizeof *starts);
    for (const TypedEdge *edge = edges; edge < edges + n_edges; edge++) {
        if (builder->arcs[edge->type] != ARC_NONE) {
            starts[new_ids[edge->from] + 2]++;
            starts[new_ids[edge->to] + 2] += edge->to != edge->from;
        }
    }
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++)
        starts[vertex + 2] += starts[vertex + 1];
    for (const TypedEdge *edge = edges; edge < edges + n_edges; edge++) {
        uint32_t arc = builder->arcs[edge->type];
        if (arc == ARC_NONE)
            continue;
        keys[starts[new_ids[edge->from] + 1]++] = (uint64_t)arc << 32 | new_ids[edge->to];
        if (edge->to != edge->from)
            keys[starts[new_ids[edge->to] + 1]++] =
                (uint64_t)builder->table->arcs[arc].reverse_arc << 32 | new_ids[edge->from];
    }
    uint32_t *arc_bits = arena_alloc(arena, graph->n_vertices, sizeof *arc_bits);
    Neighbour *neighbours = arena_alloc(arena, starts[graph->n_vertices], sizeof *neighbours);
    if (arc_bits == nullptr || neighbours == nullptr)
        return false;
    _Atomic bool *has_arc = builder->index->has_arc;
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++) {
        sort_uint64_keys(keys + starts[vertex], starts[vertex + 1] - starts[vertex]);
        uint32_t bits = 0;
        for (uint32_t position = starts[vertex]; position < starts[vertex + 1]; position++) {
            uint32_t arc = (uint32_t)(keys[position] >> 32);
            neighbours[position] = (Neighbour){arc, (uint32_t)keys[position]};
            bits |= 1U << arc % 32;
            if (!atomic_load_explicit(&has_arc[arc], memory_order_relaxed))
                has_arc[arc] = true;
        }
        arc_bits[vertex] = bits;
    }
    graph->neighbour_starts = starts;
    graph->arc_bits = arc_bits;
    graph->neighbours = neighbours;
    return true;
}

/*
 * Builds, for each arc, one bit set per vertex with its source label, unless the sets would be much
 * larger than the graph.
 */
static void build_adjacency_sets(const ArcTable *table, IndexedGraph *graph, Arena *arena)
{
    uint32_t n_words = (graph->n_vertices + 63) / 64;
    uint32_t n_neighbours = graph->neighbour_starts[graph->n_vertices];
    /*
     * With fewer than two neighbours per arc on average, bit sets would only increase the memory
     * footprint.
     */
    uint64_t seen_arc_bits[MAX_BITSET_VERTICES / 64] = {0};
    uint32_t n_distinct_arcs = 0;
    for (uint32_t position = 0; position < n_neighbours; position++) {
        uint32_t bit = graph->neighbours[position].arc % MAX_BITSET_VERTICES;
        n_distinct_arcs += (seen_arc_bits[bit / 64] >> bit % 64 & 1) == 0;
        seen_arc_bits[bit / 64] |= UINT64_C(1) << bit % 64;
    }
    if (2 * n_distinct_arcs > n_neighbours)
        return;
    uint32_t n_slots = 1U << g_bit_storage(MIN(table->n_arcs, 2 * (size_t)n_neighbours));
    ArcSlot *slots = arena_alloc(arena, n_slots, sizeof *slots);
    if (slots == nullptr)
        return;
    graph->slots = memset(slots, 0xff, n_slots * sizeof *slots);
    graph->slot_mask = n_slots - 1;
    size_t size = 0;
    for (uint32_t position = 0; position < n_neighbours; position++) {
        uint32_t arc = graph->neighbours[position].arc;
        uint32_t slot = arc;
        while (slots[slot % n_slots].arc != arc && slots[slot % n_slots].arc != ARC_NONE)
            slot++;
        if (slots[slot % n_slots].arc == arc)
            continue;
        uint32_t root_label = table->labels[table->arcs[arc].from].root_label;
        uint32_t first = indexed_graph_find_first_vertex(graph, root_label);
        slots[slot % n_slots] = (ArcSlot){arc, (int32_t)size - (int32_t)(first * n_words)};
        size += (size_t)(indexed_graph_find_first_vertex(graph, root_label + 1) - first) * n_words;
        if (size > (size_t)n_neighbours * MAX_WORDS_PER_NEIGHBOUR)
            return;
    }
    uint64_t *sets = arena_alloc(arena, size, sizeof *sets);
    if (sets == nullptr)
        return;
    graph->adjacency_sets = memset(sets, 0, size * sizeof *sets);
    graph->n_words = n_words;
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++) {
        for (uint32_t position = graph->neighbour_starts[vertex];
             position < graph->neighbour_starts[vertex + 1]; position++) {
            Neighbour neighbour = graph->neighbours[position];
            int32_t word = indexed_graph_find_slot(graph, neighbour.arc)->offset +
                           (int32_t)(vertex * n_words + neighbour.vertex / 64);
            sets[word] |= UINT64_C(1) << neighbour.vertex % 64;
        }
    }
}

static void set_graph_weights(const GraphIndexBuilder *builder, size_t position)
{
    const GraphBag *bag = builder->bag;
    GraphIndex *index = builder->index;
    uint32_t single_weight = 0;
    uint32_t *weights = bag->width > 1 ? index->weights + position * bag->width : &single_weight;
    graph_bag_add_weights(bag, builder->order[position], weights);
    for (uint32_t c = 0; c < bag->width; c++)
        index->graphs[position].weight += weights[c];
}

static void index_chunk(void *context, size_t chunk, unsigned worker)
{
    GraphIndexBuilder *builder = context;
    const GraphBag *bag = builder->bag;
    Budget *budget = builder->index->arena.budget;
    g_auto(Arena) scratch = {.budget = budget};
    Arena arena = builder->arenas[worker];
    arena.budget = budget;
    for (size_t i = chunk * CHUNK_SIZE;
         i < MIN((chunk + 1) * CHUNK_SIZE, bag->n_graphs) && !budget_is_stopped(budget); i++) {
        graph_bag_prefetch(bag, builder->order + i, bag->n_graphs - i);
        const TypedEdge *edges = bag->edges + bag->starts[builder->order[i]];
        size_t n_edges = bag->starts[builder->order[i] + 1] - bag->starts[builder->order[i]];
        IndexedGraph *graph = &builder->index->graphs[i];
        set_graph_weights(builder, i);
        arena_rewind(&scratch, (ArenaMark){0});
        const uint32_t *new_ids = number_vertices(builder, edges, n_edges, graph, &arena, &scratch);
        if (new_ids != nullptr &&
            list_neighbours(builder, edges, n_edges, new_ids, graph, &arena, &scratch) &&
            graph->n_vertices <= MAX_BITSET_VERTICES)
            build_adjacency_sets(builder->table, graph, &arena);
    }
    builder->arenas[worker] = arena;
}

static bool build_label_index(GraphIndex *index, const ArcTable *table)
{
    uint32_t n_labels = table->n_labels;
    size_t *starts = arena_alloc(&index->arena, (size_t)n_labels + 2, sizeof *starts);
    uint32_t *last_graph_by_label =
        arena_alloc(&index->arena, n_labels, sizeof *last_graph_by_label);
    if (starts == nullptr || last_graph_by_label == nullptr)
        return false;
    index->label_graph_starts = memset(starts, 0, ((size_t)n_labels + 2) * sizeof *starts);
    for (int is_fill_pass = 0; is_fill_pass < 2; is_fill_pass++) {
        memset(last_graph_by_label, 0xff, n_labels * sizeof *last_graph_by_label);
        for (uint32_t i = 0; i < index->n_graphs; i++) {
            const IndexedGraph *graph = &index->graphs[i];
            for (uint32_t position = 0; position < graph->neighbour_starts[graph->n_vertices];
                 position++) {
                uint32_t label = table->arcs[graph->neighbours[position].arc].from;
                if (!is_fill_pass)
                    starts[label + 2] += last_graph_by_label[label] != i;
                else if (last_graph_by_label[label] != i)
                    index->label_graphs[starts[label + 1]++] = i;
                last_graph_by_label[label] = i;
            }
        }
        for (uint32_t label = 0; !is_fill_pass && label < n_labels; label++)
            starts[label + 2] += starts[label + 1];
        if (!is_fill_pass)
            index->label_graphs =
                arena_alloc(&index->arena, starts[n_labels + 1], sizeof(uint32_t));
        if (index->label_graphs == nullptr)
            return false;
    }
    return true;
}

static bool get_size_key(const void *context, uint32_t graph, uint32_t depth, uint64_t *key)
{
    const GraphBag *bag = context;
    *key = bag->starts[graph + 1] - bag->starts[graph];
    return depth == 0;
}

GraphIndex *graph_index_new(const GraphBag *bag, const uint32_t *arcs, const ArcTable *table,
                            unsigned n_threads, Budget *budget)
{
    g_autoptr(GraphIndex) index = g_new0(GraphIndex, 1);
    *index = (GraphIndex){budget_alloc0(budget, bag->n_graphs, sizeof(IndexedGraph)),
                          bag->n_graphs,
                          bag->max_vertices,
                          .width = bag->width,
                          .is_merged = arcs == nullptr,
                          .arena = {.budget = budget}};
    index->has_arc = budget_alloc0(budget, table->n_arcs, sizeof *index->has_arc);
    if (bag->width > 1)
        index->weights = budget_alloc0(budget, bag->n_graphs, bag->width * sizeof(uint32_t));
    budget_auto uint32_t *identity_arcs =
        budget_alloc(budget, table->n_arcs, sizeof *identity_arcs);
    budget_auto uint32_t *order =
        sort_compute_permutation(bag->n_graphs, get_size_key, bag, 1, budget);
    if (budget_is_stopped(budget))
        return nullptr;
    for (uint32_t arc = 0; arc < table->n_arcs; arc++)
        identity_arcs[arc] = arc;
    GraphIndexBuilder builder = {bag, table, arcs != nullptr ? arcs : identity_arcs, order,
                                 .index = index};
    parallel_for(n_threads, ((size_t)bag->n_graphs + CHUNK_SIZE - 1) / CHUNK_SIZE, index_chunk,
                 &builder);
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++)
        arena_adopt_chunks(&index->arena, &builder.arenas[worker]);
    return !budget_is_stopped(budget) && (index->is_merged || build_label_index(index, table))
               ? g_steal_pointer(&index)
               : nullptr;
}

void graph_index_free(GraphIndex *index)
{
    if (index == nullptr)
        return;
    budget_free(index->graphs);
    budget_free(index->has_arc);
    budget_free(index->weights);
    arena_clear(&index->arena);
    g_free(index);
}
