#include "common/mining/graphs/extension_counter.h"

#include "common/mining/graphs/extension_slots.h"
#include "common/protocol/count_vector.h"

enum { NO_EDGE = UINT16_MAX };

typedef struct {
    const GraphIndex *index;
    ExtensionSlots *slots;
    Arena scratch;
    uint64_t n_operations, max_operations;
    CodeEdge edges[PATTERN_MAX_EDGES];
    /*
     * For each pattern vertex, the linked list of the edges whose `to` is that vertex. Except for
     * vertex 0, the first edge of a list is the edge that introduced the vertex.
     */
    uint16_t first_edges[PATTERN_MAX_VERTICES], next_edges[PATTERN_MAX_EDGES];
    /* The following fields describe the graph that is being searched. */
    const IndexedGraph *graph;
    uint32_t mapped_vertices[PATTERN_MAX_VERTICES];
    /* For each graph vertex, its pattern vertex plus one, or zero if the vertex is unmapped. */
    uint16_t *preimages;
    uint64_t n_embeddings;
    uint64_t *slot_hit_counts;
    size_t *hit_slots, n_hit_slots; /* The slots whose entry of `slot_hit_counts` is not zero. */
} ExtensionCounter;

static bool is_search_stopped(const ExtensionCounter *counter)
{
    return counter->n_operations > counter->max_operations ||
           budget_is_stopped(counter->scratch.budget);
}

/* Increments the hit count of every extension that the embedding in `mapped_vertices` admits. */
static void record_embedding(ExtensionCounter *counter)
{
    const ExtensionSlots *slots = counter->slots;
    const IndexedGraph *graph = counter->graph;
    counter->n_embeddings++;
    for (uint32_t from = 0; from < slots->n_vertices; from++) {
        const uint32_t *range = graph->neighbour_starts + counter->mapped_vertices[from];
        counter->n_operations += range[1] - range[0];
        for (const Neighbour *neighbour = graph->neighbours + range[0];
             neighbour < graph->neighbours + range[1]; neighbour++) {
            size_t slot = extension_slots_get_index(slots, from, neighbour->arc,
                                                    counter->preimages[neighbour->vertex] - 1U);
            if (slots->edges[slot].arc == neighbour->arc && counter->slot_hit_counts[slot]++ == 0)
                counter->hit_slots[counter->n_hit_slots++] = slot;
        }
    }
}

/* Returns whether the graph contains the images of the edge list that starts at `edge_index`. */
static bool are_edges_mapped(ExtensionCounter *counter, uint16_t edge_index)
{
    const IndexedGraph *graph = counter->graph;
    for (; edge_index != NO_EDGE; edge_index = counter->next_edges[edge_index]) {
        CodeEdge edge = counter->edges[edge_index];
        uint32_t from = counter->mapped_vertices[edge.from];
        Neighbour key = {edge.arc, counter->mapped_vertices[edge.to]};
        const Neighbour *neighbour = indexed_graph_seek_neighbour(graph, from, key);
        counter->n_operations++;
        if (neighbour == graph->neighbours + graph->neighbour_starts[from + 1] ||
            neighbour->arc != key.arc || neighbour->vertex != key.vertex)
            return false;
    }
    return true;
}

/* Maps pattern vertex `vertex` to `image`, and records every embedding that completes the map. */
static void enumerate_embeddings(ExtensionCounter *counter, uint32_t vertex, uint32_t image)
{
    const IndexedGraph *graph = counter->graph;
    uint16_t first_edge = counter->first_edges[vertex];
    counter->n_operations++;
    counter->mapped_vertices[vertex] = image;
    if (counter->preimages[image] != 0 ||
        !are_edges_mapped(counter, vertex > 0 ? counter->next_edges[first_edge] : first_edge))
        return;
    counter->preimages[image] = (uint16_t)(vertex + 1);
    if (vertex + 1 == counter->slots->n_vertices) {
        record_embedding(counter);
    } else {
        CodeEdge edge = counter->edges[counter->first_edges[vertex + 1]];
        uint32_t from = counter->mapped_vertices[edge.from];
        const Neighbour *end = graph->neighbours + graph->neighbour_starts[from + 1];
        for (const Neighbour *neighbour =
                 indexed_graph_seek_neighbour(graph, from, (Neighbour){edge.arc, 0});
             neighbour < end && neighbour->arc == edge.arc && !is_search_stopped(counter);
             neighbour++)
            enumerate_embeddings(counter, vertex + 1, neighbour->vertex);
    }
    counter->preimages[image] = 0;
}

/* Returns whether every embedding leaves exactly one graph vertex with `label` unmapped. */
static bool has_one_unmapped_vertex(const ExtensionCounter *counter, uint32_t label)
{
    return indexed_graph_find_first_vertex(counter->graph, label + 1) -
               indexed_graph_find_first_vertex(counter->graph, label) ==
           counter->slots->label_counts[label] + 1U;
}

/* Adds `graph` to `counts`, which is the pattern's support followed by the counts of its slots. */
static void count_in_graph(ExtensionCounter *counter, const IndexedGraph *graph, uint32_t *counts)
{
    const ExtensionSlots *slots = counter->slots;
    uint32_t root_label = slots->labels[0];
    counter->graph = graph;
    counter->n_embeddings = 0;
    counter->n_operations += g_bit_storage(graph->n_vertices);
    for (uint32_t image = indexed_graph_find_first_vertex(graph, root_label);
         image < graph->n_vertices && graph->labels[image] == root_label; image++)
        enumerate_embeddings(counter, 0, image);
    counts[0] += counter->n_embeddings > 0 ? graph->weight : 0;
    while (counter->n_hit_slots > 0) {
        size_t slot = counter->hit_slots[--counter->n_hit_slots];
        CodeEdge edge = slots->edges[slot];
        uint32_t *slot_counts = counts + 1 + slot * COUNTS_PER_SLOT;
        slot_counts[SLOT_SUPPORT_COUNT] += graph->weight;
        if (counter->slot_hit_counts[slot] == counter->n_embeddings &&
            (edge.to < slots->n_vertices ||
             has_one_unmapped_vertex(counter, slots->table->arcs[edge.arc].to)))
            slot_counts[SLOT_PERFECT_COUNT] += graph->weight;
        counter->slot_hit_counts[slot] = 0;
    }
}

/* Reads one pattern from `step` into `counter`. Returns false if the pattern is malformed. */
static bool read_pattern(ExtensionCounter *counter, ByteReader *step)
{
    EdgeListPattern pattern = {.edges = counter->edges};
    pattern.root_label = byte_reader_read_bounded(step, UINT32_MAX);
    pattern.n_edges = byte_reader_read_bounded(step, PATTERN_MAX_EDGES);
    for (CodeEdge *edge = pattern.edges; edge < pattern.edges + pattern.n_edges; edge++) {
        edge->from = (uint16_t)byte_reader_read_bounded(step, PATTERN_MAX_VERTICES);
        edge->to = (uint16_t)byte_reader_read_bounded(step, PATTERN_MAX_VERTICES);
        edge->arc = byte_reader_read_bounded(step, UINT32_MAX);
    }
    if (step->has_failed || !extension_slots_load_pattern(counter->slots, &pattern))
        return false;
    memset(counter->first_edges, 0xff, counter->slots->n_vertices * sizeof *counter->first_edges);
    for (uint16_t e = (uint16_t)pattern.n_edges; e-- > 0;) {
        counter->next_edges[e] = counter->first_edges[pattern.edges[e].to];
        counter->first_edges[pattern.edges[e].to] = e;
    }
    return true;
}

/* Appends the counts of the pattern in `counter` to `reply_counts`. */
static void count_pattern(ExtensionCounter *counter, CountVector *reply_counts)
{
    const ExtensionSlots *slots = counter->slots;
    size_t n_counts = 1 + slots->n_slots * COUNTS_PER_SLOT;
    uint32_t *counts = count_vector_extend(reply_counts, n_counts);
    arena_rewind(&counter->scratch, (ArenaMark){0});
    counter->slot_hit_counts = arena_alloc(&counter->scratch, slots->n_slots, sizeof(uint64_t));
    counter->hit_slots = arena_alloc(&counter->scratch, slots->n_slots, sizeof(size_t));
    if (counts == nullptr || counter->slot_hit_counts == nullptr || counter->hit_slots == nullptr)
        return;
    memset(counts, 0, n_counts * sizeof *counts);
    memset(counter->slot_hit_counts, 0, slots->n_slots * sizeof(uint64_t));
    const size_t *starts = counter->index->label_graph_starts;
    const size_t *shortest_range = starts + slots->labels[0];
    for (uint32_t vertex = 1; vertex < slots->n_vertices; vertex++) {
        const size_t *range = starts + slots->labels[vertex];
        if (range[1] - range[0] < shortest_range[1] - shortest_range[0])
            shortest_range = range;
    }
    for (size_t i = shortest_range[0]; i < shortest_range[1] && !is_search_stopped(counter); i++)
        count_in_graph(counter, &counter->index->graphs[counter->index->label_graphs[i]], counts);
}

void extension_counter_run_step(const GraphIndex *index, const ArcTable *table, ByteReader *step,
                                Buffer *reply, Budget *budget)
{
    g_autoptr(ExtensionSlots) slots = extension_slots_new(table, budget);
    budget_auto uint16_t *preimages = budget_alloc0(budget, index->max_vertices, sizeof *preimages);
    g_auto(CountVector) counts = {.budget = budget};
    g_autofree ExtensionCounter *counter = g_new0(ExtensionCounter, 1);
    counter->index = index;
    counter->slots = slots;
    counter->scratch.budget = budget;
    counter->preimages = preimages;
    counter->max_operations =
        (uint64_t)byte_reader_read_bounded(step, INT32_MAX) * OPERATIONS_PER_WORK_UNIT;
    while (byte_reader_get_remaining(step) > 0 && !step->has_failed && !budget_is_stopped(budget)) {
        if (read_pattern(counter, step))
            count_pattern(counter, &counts);
        else if (!budget_is_stopped(budget))
            byte_reader_set_failed(step);
    }
    arena_clear(&counter->scratch);
    uint32_t *trailer = count_vector_extend(&counts, TRAILER_LENGTH);
    if (trailer == nullptr || budget_is_stopped(budget))
        return;
    trailer[TRAILER_WORK_UNITS] = (uint32_t)(counter->n_operations / OPERATIONS_PER_WORK_UNIT);
    trailer[TRAILER_IS_TRUNCATED] = counter->n_operations > counter->max_operations;
    /* Every coordinator that sends this step also reads bit-packed counts. */
    counts.encoding = COUNT_ENCODING_BIT_PACKED;
    count_vector_pack(&counts, reply);
}
