#include "common/mining/graphs/embeddings.h"

#include "common/base/prefetch.h"
#include "common/mining/graphs/vertex_lists.h"
#include "common/mining/graphs/vertex_sets.h"

enum { MAX_EMBEDDINGS = 8192, PREFETCH_DISTANCE = 4, PREFETCH_BYTES = 512 };

/* A candidate extension that has not been pruned as infrequent. */
typedef struct {
    Candidate candidate;
    uint32_t index;
    /*
     * Whether the candidate leads to a new vertex that cannot be the target of the edge just added.
     */
    bool is_independent;
} ActiveCandidate;

typedef struct {
    ActiveCandidate *entries;
    uint32_t length;
} ActiveCandidateList;

/* State for counting the candidates of one pattern. */
typedef struct {
    Embedder *embedder;
    PatternEmbeddings *pattern;
    Occurrence *occurrences;
    uint64_t *candidate_sets;
    uint32_t *counts;
    /* Counts by candidate and category; nullptr unless there are several categories. */
    uint32_t *category_counts;
    size_t n_set_words;
    /*
     * The candidates inherited from the parent pattern, and the new candidates, which start at the
     * rightmost vertex.
     */
    ActiveCandidateList inherited_candidates, new_candidates;
    uint32_t first_arc, n_arcs, *new_candidate_by_arc;
    uint32_t n_visited_graphs, max_misses;
    const MatchPlan **plans;
    uint64_t *buffer; /* Scratch buffer in which the embeddings of one graph are built. */
    size_t buffer_words;
    uint32_t max_embeddings;
} CandidateCounter;

static bool matches_candidate(CandidateCounter *counter, const IndexedGraph *graph,
                              const ActiveCandidate *active_candidate)
{
    Embedder *embedder = counter->embedder;
    const ExtendablePattern *extendable_pattern = &counter->pattern->extendable_pattern;
    const MatchPlan **plan = &counter->plans[active_candidate->index];
    if (graph->n_words > 0 &&
        indexed_graph_find_slot(graph, active_candidate->candidate.arc) == nullptr)
        return false;
    if (*plan == nullptr)
        *plan = matcher_build_plan(
            embedder->table, extendable_pattern,
            pattern_extension_get_edge(extendable_pattern, &active_candidate->candidate),
            &embedder->scratch);
    return *plan != nullptr && !budget_is_stopped(embedder->scratch.budget) &&
           matcher_has_match(&embedder->matcher, *plan, graph);
}

static inline VertexLists make_vertex_lists(const IndexedGraph *graph, const Occurrence *occurrence,
                                            const ExtendablePattern *extendable_pattern)
{
    return (VertexLists){graph, occurrence->embeddings, occurrence->n_embeddings,
                         extendable_pattern->n_vertices};
}

/*
 * Adds to `candidate_set` the candidates of `list` that occur in `graph`, and prunes the candidates
 * that can no longer be frequent. If `are_embeddings_complete` is true, an independent candidate is
 * known to occur in every graph in which its sibling occurred.
 */
ALWAYS_INLINE void test_candidates(CandidateCounter *counter, ActiveCandidateList *list,
                                   const IndexedGraph *graph, const Occurrence *occurrence,
                                   const uint64_t *parent_candidate_set,
                                   bool are_embeddings_complete, size_t n_words,
                                   uint64_t *candidate_set)
{
    const ExtendablePattern *extendable_pattern = &counter->pattern->extendable_pattern;
    VertexLists lists = make_vertex_lists(graph, occurrence, extendable_pattern);
    uint32_t min_count =
        counter->n_visited_graphs - MIN(counter->n_visited_graphs, counter->max_misses);
    uint32_t n_retained = 0;
    for (uint32_t i = 0, length = list->length; i < length; i++) {
        ActiveCandidate active_candidate = list->entries[i];
        bool is_candidate_present =
            active_candidate.candidate.sibling == NO_SIBLING ||
            candidate_set_contains(parent_candidate_set, active_candidate.candidate.sibling);
        bool needs_test =
            is_candidate_present & !(are_embeddings_complete & active_candidate.is_independent);
        if (needs_test && occurrence->n_embeddings == 0)
            is_candidate_present = matches_candidate(counter, graph, &list->entries[i]);
        else if (needs_test && n_words == 0)
            is_candidate_present = vertex_lists_has_extension(
                &lists,
                pattern_extension_get_edge(extendable_pattern, &active_candidate.candidate));
        else if (needs_test)
            is_candidate_present =
                vertex_sets_has_extension(graph, occurrence, &active_candidate.candidate,
                                          extendable_pattern->path_length, n_words);
        candidate_set[active_candidate.index / 64] |= (uint64_t)is_candidate_present
                                                      << active_candidate.index % 64;
        list->entries[n_retained] = active_candidate;
        n_retained +=
            counter->counts[active_candidate.index] + (is_candidate_present ? graph->weight : 0) >=
            min_count;
    }
    list->length = n_retained;
}

static void count_categories(CandidateCounter *counter, uint32_t graph,
                             const uint64_t *candidate_set)
{
    const GraphIndex *index = counter->embedder->index;
    size_t width = index->width;
    for (size_t category = 0; category < width; category++) {
        uint32_t weight = index->weights[graph * width + category];
        for (size_t word = 0; weight > 0 && word < counter->n_set_words; word++) {
            uint32_t *counts = counter->category_counts + 64 * word * width + category;
            for (uint64_t remaining_bits = candidate_set[word]; remaining_bits != 0;
                 remaining_bits &= remaining_bits - 1)
                counts[(size_t)__builtin_ctzll(remaining_bits) * width] += weight;
        }
    }
}

/*
 * Counts the candidates in `graph`, and retains `occurrence` if at least one candidate occurs.
 * `parent_candidate_set` is the parent pattern's candidate set for `graph`.
 */
ALWAYS_INLINE bool count_candidates(CandidateCounter *counter, const IndexedGraph *graph,
                                    Occurrence occurrence, const uint64_t *parent_candidate_set,
                                    bool are_embeddings_complete, size_t n_words)
{
    PatternEmbeddings *pattern = counter->pattern;
    uint64_t *candidate_set =
        counter->candidate_sets + pattern->n_occurrences * counter->n_set_words;
    candidate_set[0] = 0;
    for (size_t word = 1; word < counter->n_set_words; word++)
        candidate_set[word] = 0;
    counter->n_visited_graphs += graph->weight;
    test_candidates(counter, &counter->inherited_candidates, graph, &occurrence,
                    parent_candidate_set, are_embeddings_complete, n_words, candidate_set);
    if (n_words > 0 || occurrence.n_embeddings == 0) {
        test_candidates(counter, &counter->new_candidates, graph, &occurrence, parent_candidate_set,
                        are_embeddings_complete, n_words, candidate_set);
    } else if (counter->new_candidates.length > 0) {
        VertexLists lists = make_vertex_lists(graph, &occurrence, &pattern->extendable_pattern);
        vertex_lists_find_candidates(&lists, counter->first_arc, counter->n_arcs,
                                     counter->new_candidate_by_arc, candidate_set);
    }
    bool has_candidate = false;
    for (size_t word = 0; word < counter->n_set_words; word++) {
        has_candidate |= candidate_set[word] != 0;
        for (uint64_t remaining_bits = candidate_set[word]; remaining_bits != 0;
             remaining_bits &= remaining_bits - 1)
            counter->counts[64 * word + (size_t)__builtin_ctzll(remaining_bits)] += graph->weight;
    }
    if (counter->category_counts != nullptr)
        count_categories(counter, occurrence.graph, candidate_set);
    counter->occurrences[pattern->n_occurrences] = occurrence;
    pattern->n_occurrences += has_candidate;
    return has_candidate;
}

static bool is_candidate_independent(const ArcTable *table,
                                     const ExtendablePattern *extendable_pattern,
                                     const Candidate *candidate)
{
    if (candidate->sibling == NO_SIBLING || candidate->is_backward)
        return false;
    CodeEdge added_edge = extendable_pattern->edges[extendable_pattern->n_edges - 1];
    return added_edge.to <= added_edge.from ||
           table->labels[table->arcs[added_edge.arc].to].root_label !=
               table->labels[table->arcs[candidate->arc].to].root_label;
}

/*
 * Builds the active candidate lists. The new candidates are last in the pattern's array, in arc
 * order.
 */
static bool list_candidates(CandidateCounter *counter, const ExtendablePattern *extendable_pattern,
                            Arena *scratch)
{
    const Candidate *candidates = extendable_pattern->candidates;
    uint32_t n_candidates = extendable_pattern->n_candidates;
    uint32_t first = n_candidates;
    while (first > 0 && candidates[first - 1].sibling == NO_SIBLING &&
           counter->embedder->table->arcs[candidates[first - 1].arc].first_copy ==
               candidates[first - 1].arc)
        first--;
    if (first < n_candidates) {
        counter->first_arc = candidates[first].arc;
        counter->n_arcs = candidates[n_candidates - 1].arc - counter->first_arc + 1;
    }
    ActiveCandidate *active_candidates =
        arena_alloc(scratch, n_candidates, sizeof *active_candidates);
    counter->plans = arena_alloc(scratch, n_candidates, sizeof(MatchPlan *));
    counter->new_candidate_by_arc = arena_alloc(scratch, counter->n_arcs, sizeof(uint32_t));
    if (active_candidates == nullptr || counter->plans == nullptr ||
        counter->new_candidate_by_arc == nullptr)
        return false;
    memset(counter->new_candidate_by_arc, 0xff, counter->n_arcs * sizeof(uint32_t));
    counter->inherited_candidates = (ActiveCandidateList){active_candidates, 0};
    counter->new_candidates = (ActiveCandidateList){active_candidates + first, 0};
    for (uint32_t c = 0; c < n_candidates; c++) {
        ActiveCandidateList *list =
            c < first ? &counter->inherited_candidates : &counter->new_candidates;
        list->entries[list->length] = (ActiveCandidate){
            candidates[c], c,
            is_candidate_independent(counter->embedder->table, extendable_pattern, &candidates[c])};
        list->length += counter->embedder->index->has_arc[candidates[c].arc];
        counter->plans[c] = nullptr;
        if (c >= first)
            counter->new_candidate_by_arc[candidates[c].arc - counter->first_arc] = c;
    }
    return true;
}

static bool init_candidate_counter(CandidateCounter *counter, Embedder *embedder,
                                   PatternEmbeddings *pattern, size_t n_graphs, uint32_t max_misses,
                                   Arena *arena)
{
    const ExtendablePattern *extendable_pattern = &pattern->extendable_pattern;
    size_t n_set_words = MAX(candidate_set_count_words(extendable_pattern->n_candidates), 1);
    size_t buffer_words =
        (MAX_EMBEDDINGS + 1) *
        (MAX_BITSET_VERTICES / 64 + count_path_words(extendable_pattern->path_length));
    size_t width = embedder->index->width;
    size_t n_counts = extendable_pattern->n_candidates * (width > 1 ? width + 1 : 1);
    *counter = (CandidateCounter){
        .embedder = embedder,
        .pattern = pattern,
        .occurrences = arena_alloc(arena, n_graphs, sizeof(Occurrence)),
        .candidate_sets = arena_alloc(arena, n_graphs * n_set_words, sizeof(uint64_t)),
        .counts = arena_alloc(&embedder->scratch, n_counts, sizeof(uint32_t)),
        .n_set_words = n_set_words,
        .max_misses = max_misses,
        .buffer = arena_alloc(&embedder->scratch, buffer_words, sizeof(uint64_t)),
        .buffer_words = buffer_words,
        /*
         * The backtracking matcher is fast for small patterns, but slow to reject large patterns,
         * so the embedding limit depends on the pattern size.
         */
        .max_embeddings = MIN(MAX_BITSET_VERTICES +
                                  16U * extendable_pattern->n_edges * extendable_pattern->n_edges,
                              MAX_EMBEDDINGS),
    };
    *pattern = (PatternEmbeddings){*extendable_pattern, counter->occurrences,
                                   counter->candidate_sets, 0, 0};
    if (counter->counts == nullptr)
        return false;
    embedder->counts = memset(counter->counts, 0, n_counts * sizeof(uint32_t));
    if (width > 1)
        embedder->counts = counter->category_counts =
            counter->counts + extendable_pattern->n_candidates;
    return counter->occurrences != nullptr && counter->candidate_sets != nullptr &&
           counter->buffer != nullptr &&
           list_candidates(counter, extendable_pattern, &embedder->scratch);
}

bool embeddings_init_vertex(Embedder *embedder, PatternEmbeddings *pattern, Arena *arena)
{
    const GraphIndex *index = embedder->index;
    uint32_t label = pattern->extendable_pattern.label;
    const uint32_t *label_graphs =
        index->is_merged ? nullptr : index->label_graphs + index->label_graph_starts[label];
    size_t n_graphs = index->is_merged
                          ? index->n_graphs
                          : index->label_graph_starts[label + 1] - index->label_graph_starts[label];
    uint32_t root_label = embedder->table->labels[label].root_label;
    CandidateCounter counter;
    arena_rewind(&embedder->scratch, (ArenaMark){0});
    if (!init_candidate_counter(&counter, embedder, pattern, n_graphs, UINT32_MAX, arena))
        return false;
    for (uint32_t i = 0; i < n_graphs; i++) {
        uint32_t graph_id = label_graphs != nullptr ? label_graphs[i] : i;
        const IndexedGraph *graph = &index->graphs[graph_id];
        size_t n_words = graph->n_words;
        uint32_t first = indexed_graph_find_first_vertex(graph, root_label);
        uint32_t n_embeddings = indexed_graph_find_first_vertex(graph, root_label + 1) - first;
        if (n_embeddings == 0)
            continue;
        size_t embedding_bytes = n_words > 0 ? (n_words + 1) * sizeof(uint64_t) : sizeof(uint32_t);
        void *embeddings = arena_alloc(arena, n_embeddings, embedding_bytes);
        if (embeddings == nullptr)
            return false;
        memset(embeddings, 0, n_embeddings * embedding_bytes);
        for (uint32_t vertex = first; vertex < first + n_embeddings && n_words == 0; vertex++)
            ((uint32_t *)embeddings)[vertex - first] = vertex;
        for (uint32_t vertex = first; vertex < first + n_embeddings && n_words > 0; vertex++) {
            uint64_t *out = (uint64_t *)embeddings + (vertex - first) * (n_words + 1);
            out[vertex / 64] = UINT64_C(1) << vertex % 64;
            out[n_words] = vertex;
        }
        Occurrence occurrence = {graph_id, n_embeddings, embeddings};
        count_candidates(&counter, graph, occurrence, counter.candidate_sets, false, n_words);
    }
    return !budget_is_stopped(arena->budget);
}

ALWAYS_INLINE void extend_embeddings_in_graph(CandidateCounter *counter,
                                              const PatternEmbeddings *parent,
                                              const Occurrence *parent_occurrence,
                                              const uint64_t *parent_candidate_set,
                                              const Candidate *added_candidate, size_t n_words,
                                              uint16_t *dedup_cache, Arena *arena)
{
    const IndexedGraph *graph = &counter->embedder->index->graphs[parent_occurrence->graph];
    uint32_t path_length = parent->extendable_pattern.path_length;
    const ExtendablePattern *extendable_pattern = &counter->pattern->extendable_pattern;
    size_t embedding_bytes =
        n_words > 0
            ? (n_words + count_path_words(extendable_pattern->path_length)) * sizeof(uint64_t)
            : extendable_pattern->n_vertices * sizeof(uint32_t);
    uint64_t *out = counter->buffer;
    Occurrence occurrence = {parent_occurrence->graph, 0, out};
    bool are_embeddings_complete = true;
    if (parent_occurrence->n_embeddings > 0 && n_words == 0) {
        VertexLists lists =
            make_vertex_lists(graph, parent_occurrence, &parent->extendable_pattern);
        size_t max_count = MIN(counter->max_embeddings + graph->n_vertices,
                               counter->buffer_words * sizeof *out / embedding_bytes);
        occurrence.n_embeddings =
            vertex_lists_extend(&lists, extendable_pattern->edges[extendable_pattern->n_edges - 1],
                                (uint32_t)max_count, (uint32_t *)out, &are_embeddings_complete);
    } else if (parent_occurrence->n_embeddings > 0)
        occurrence.n_embeddings =
            added_candidate->is_backward
                ? vertex_sets_close_cycle(graph, parent_occurrence, added_candidate, path_length,
                                          n_words, out)
                : vertex_sets_add_vertex(graph, parent_occurrence, added_candidate, path_length,
                                         n_words, dedup_cache, counter->max_embeddings, out,
                                         &are_embeddings_complete);
    are_embeddings_complete &=
        occurrence.n_embeddings >=
        (added_candidate->is_backward ? MAX(parent_occurrence->n_embeddings, 1) : 1);
    if (!count_candidates(counter, graph, occurrence, parent_candidate_set, are_embeddings_complete,
                          n_words))
        return;
    PatternEmbeddings *pattern = counter->pattern;
    size_t bytes = occurrence.n_embeddings * embedding_bytes;
    uint64_t *copy = arena_alloc(arena, 1, bytes);
    if (copy != nullptr)
        counter->occurrences[pattern->n_occurrences - 1].embeddings = memcpy(copy, out, bytes);
    pattern->size_bytes += bytes;
}

/* Prefetches `graph`. The offsets and neighbours of a small graph are contiguous in memory. */
static inline void prefetch_graph(const IndexedGraph *graph)
{
    const char *start =
        graph->n_words > 0 ? (const char *)graph->slots : (const char *)graph->neighbour_starts;
    prefetch_bytes(start, PREFETCH_BYTES);
}

bool embeddings_extend(Embedder *embedder, const PatternEmbeddings *parent,
                       uint32_t candidate_index, uint32_t max_misses, PatternEmbeddings *child,
                       Arena *arena)
{
    arena_rewind(&embedder->scratch, (ArenaMark){0});
    const Candidate *added_candidate = &parent->extendable_pattern.candidates[candidate_index];
    size_t n_set_words = candidate_set_count_words(parent->extendable_pattern.n_candidates);
    uint16_t dedup_cache[1 << DEDUP_CACHE_BITS] = {0};
    uint32_t *selected_occurrences = arena_alloc(
        &embedder->scratch, (size_t)parent->n_occurrences + 1, sizeof *selected_occurrences);
    uint32_t n_selected = 0;
    for (uint32_t i = 0; selected_occurrences != nullptr && i < parent->n_occurrences; i++) {
        selected_occurrences[n_selected] = i;
        n_selected +=
            candidate_set_contains(parent->candidate_sets + i * n_set_words, candidate_index);
    }
    CandidateCounter counter;
    if (selected_occurrences == nullptr ||
        !init_candidate_counter(&counter, embedder, child, n_selected, max_misses, arena))
        return false;
    const IndexedGraph *graphs = embedder->index->graphs;
    for (uint32_t i = 0;
         i < n_selected && counter.inherited_candidates.length + counter.new_candidates.length > 0;
         i++) {
        if (i + 3 * PREFETCH_DISTANCE < n_selected) {
            __builtin_prefetch(
                &parent->occurrences[selected_occurrences[i + 3 * PREFETCH_DISTANCE]]);
            const Occurrence *prefetched_occurrence =
                &parent->occurrences[selected_occurrences[i + PREFETCH_DISTANCE]];
            __builtin_prefetch(
                &graphs[parent->occurrences[selected_occurrences[i + 2 * PREFETCH_DISTANCE]]
                            .graph]);
            __builtin_prefetch(prefetched_occurrence->embeddings);
            prefetch_graph(&graphs[prefetched_occurrence->graph]);
        }
        const uint64_t *parent_candidate_set =
            parent->candidate_sets + selected_occurrences[i] * n_set_words;
        const Occurrence *parent_occurrence = &parent->occurrences[selected_occurrences[i]];
        size_t n_words = graphs[parent_occurrence->graph].n_words;
        if (n_words == 1)
            extend_embeddings_in_graph(&counter, parent, parent_occurrence, parent_candidate_set,
                                       added_candidate, 1, dedup_cache, arena);
        else
            extend_embeddings_in_graph(&counter, parent, parent_occurrence, parent_candidate_set,
                                       added_candidate, n_words, dedup_cache, arena);
    }
    return !budget_is_stopped(arena->budget);
}
