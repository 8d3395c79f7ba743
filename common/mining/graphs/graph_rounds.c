#include "common/mining/graphs/graph_rounds.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/graph/dfs_code.h"
#include "common/protocol/frontier.h"

enum {
    LOCAL_SLICE_COST = 64 << 10,
    REMOTE_SLICE_COST = 4 << 20,
    COST_PER_TASK = 512,
    COST_PER_GRAPH = 64,
};

/*
 * The range of the edge counts at which a pattern's vertex labels are tested for distinctness, and
 * the minimum value of `large_pattern_edge_count`.
 */
enum { MIN_LABEL_TEST_EDGES = 3, MAX_LABEL_TEST_EDGES = 15, MIN_LARGE_PATTERN_EDGES = 5 };

/* A pattern whose candidates are to be counted. */
typedef struct {
    ExtendablePattern pattern;
    const uint64_t *frequent_set; /* The bit set of the parent's frequent candidates. */
    uint32_t n_frequent_words;
    /* The parent's index in its batch, and the index of the parent's candidate that was added. */
    uint32_t parent, candidate_index;
    uint32_t count;
    uint32_t node;
} GraphTask;

/*
 * Returns the sort key of a pattern with support `count` and `n_edges` edges. Results are sorted by
 * ascending key.
 */
static inline uint64_t compute_rank(uint32_t count, uint32_t n_edges)
{
    return (uint64_t)~count << 32 | n_edges;
}

typedef struct {
    SiteGroup *group;
    const GraphSearch *search;
    const ArcTable *table;
    const uint32_t *required_labels; /* The text ids of the required labels of the search. */
    uint32_t n_required_labels;
    uint32_t width; /* Number of counts per candidate. */
    bool is_projected_by_label;
    Frontier *frontier;
    pthread_mutex_t lock;
    GraphTree *tree;
    /* The lowest rank keys found so far; used only if the query requests the top K patterns. */
    GArray *top_ranks;
    /* The highest rank key that can still be part of the top K patterns. */
    _Atomic uint64_t rank_cutoff;
    /* The edge count at which a pattern is large, or zero if vertex labels are not tested. */
    uint32_t large_pattern_edge_count;
    _Atomic bool has_distinct_label_pattern;
    _Atomic bool is_abandoned;
} SharedSearchState;

typedef struct {
    SharedSearchState *shared_state;
    Round round;
    CountVector sums;
    DfsCanonicalizer *canonicalizer;
    TaskBatch *batch;
    uint32_t n_processed_patterns;
    GraphNode *nodes; /* The nodes found in the current slice. */
    size_t n_nodes, capacity;
    Buffer category_counts; /* The per-category counts of `nodes`. */
    GArray *ranks;
    /* Indexes in `sums` of the embedding sizes, which follow the counts of each pattern. */
    GArray *size_indexes;
} SearchWorker;

static uint32_t get_min_count(const SharedSearchState *shared_state)
{
    return ~(uint32_t)(shared_state->rank_cutoff >> 32);
}

static inline bool is_candidate_frequent(const SharedSearchState *shared_state,
                                         const uint32_t *counts, uint32_t min_count)
{
    const Categories *categories = shared_state->search->categories;
    return categories != nullptr ? categories_is_pattern_frequent(categories, counts)
                                 : *counts >= min_count;
}

static bool has_label(const ArcTable *table, CodeEdge edge, uint32_t text)
{
    const Arc *arc = &table->arcs[edge.arc];
    return arc->label == text || table->labels[arc->from].text_id == text ||
           table->labels[arc->to].text_id == text;
}

static bool matches_constraints(const SharedSearchState *shared_state,
                                const ExtendablePattern *parent, CodeEdge edge)
{
    for (uint32_t i = 0; i < shared_state->n_required_labels; i++) {
        bool is_present = has_label(shared_state->table, edge, shared_state->required_labels[i]);
        for (uint16_t e = 0; e < parent->n_edges && !is_present; e++)
            is_present =
                has_label(shared_state->table, parent->edges[e], shared_state->required_labels[i]);
        if (!is_present)
            return false;
    }
    return parent->n_edges + 1U >= shared_state->search->min_edges;
}

/* Returns whether at least three quarters of the vertices of `pattern` have distinct labels. */
static bool has_mostly_distinct_labels(const ArcTable *table, const ExtendablePattern *pattern)
{
    uint32_t labels[MAX_LABEL_TEST_EDGES + 2] = {pattern->label};
    uint32_t n_labels = 1;
    for (uint16_t e = 0; e < pattern->n_edges; e++) {
        uint32_t position = 0;
        labels[n_labels] = table->arcs[pattern->edges[e].arc].to;
        while (labels[position] != labels[n_labels])
            position++;
        n_labels += position == n_labels;
    }
    return 4 * n_labels >= 3U * pattern->n_vertices;
}

/*
 * Sets `has_distinct_label_pattern` if the pattern of `task` has mostly distinct vertex labels and
 * is large. Candidates that are as frequent as the pattern count towards its size, because a search
 * with large slices reaches large patterns only after many small ones.
 */
static void detect_distinct_label_pattern(SharedSearchState *shared_state, const GraphTask *task,
                                          const uint32_t *counts)
{
    const ExtendablePattern *pattern = &task->pattern;
    if (pattern->n_edges > shared_state->large_pattern_edge_count ||
        pattern->n_edges < MIN_LABEL_TEST_EDGES || shared_state->has_distinct_label_pattern)
        return;
    uint32_t estimated_edge_count = pattern->n_edges;
    for (uint32_t c = 0; c < pattern->n_candidates; c++)
        estimated_edge_count += counts[c] == task->count;
    if ((pattern->n_edges == shared_state->large_pattern_edge_count ||
         estimated_edge_count >= MAX_LABEL_TEST_EDGES) &&
        has_mostly_distinct_labels(shared_state->table, pattern))
        shared_state->has_distinct_label_pattern = true;
}

static void add_child(SearchWorker *search_worker, const GraphTask *parent, GraphTask child,
                      CodeEdge edge, const uint32_t *counts, size_t cost)
{
    const SharedSearchState *shared_state = search_worker->shared_state;
    Budget *budget = shared_state->group->budget;
    uint32_t n_edges = parent->pattern.n_edges + 1U;
    if (n_edges > PATTERN_MAX_EDGES && !graph_setup_check_edge_count(n_edges, budget))
        return;
    if (!budget_grow(budget, &search_worker->nodes, &search_worker->capacity,
                     search_worker->n_nodes + 1, sizeof(GraphNode)))
        return;
    bool is_reported = matches_constraints(shared_state, &parent->pattern, edge);
    if (shared_state->search->categories != nullptr)
        buffer_append(&search_worker->category_counts, counts,
                      shared_state->width * sizeof *counts);
    child.node = (uint32_t)search_worker->n_nodes;
    search_worker->nodes[search_worker->n_nodes++] =
        (GraphNode){parent->node, is_reported ? child.count : 0, edge};
    if (is_reported && shared_state->search->top > 0)
        g_array_append_vals(search_worker->ranks, &(uint64_t){compute_rank(child.count, n_edges)},
                            1);
    if (n_edges == shared_state->search->max_edges ||
        compute_rank(child.count, n_edges + 1) > shared_state->rank_cutoff)
        return;

    Arena *arena = &search_worker->batch->arena;
    GraphTask *task = arena_alloc(arena, 1, sizeof *task);
    if (task == nullptr ||
        !pattern_extension_extend(shared_state->table, &parent->pattern, child.candidate_index,
                                  child.frequent_set, &child.pattern, arena))
        return;
    *task = child;
    if (child.pattern.n_candidates > 0)
        task_batch_add(search_worker->batch, task, cost);
}

/* Processes the candidate counts of `task`, and returns the start of the next pattern's counts. */
static const uint32_t *process_pattern_counts(SearchWorker *search_worker, const GraphTask *task,
                                              const uint32_t *counts)
{
    const SharedSearchState *shared_state = search_worker->shared_state;
    const ExtendablePattern *pattern = &task->pattern;
    uint32_t position = search_worker->n_processed_patterns++;
    uint32_t min_count = get_min_count(shared_state);
    size_t width = shared_state->width;
    const uint32_t *size_kib = counts + pattern->n_candidates * width;
    size_t n_words = candidate_set_count_words(pattern->n_candidates);
    uint64_t *frequent_set =
        arena_alloc(&search_worker->batch->arena, n_words, sizeof *frequent_set);
    if (frequent_set == nullptr)
        return size_kib + 1;
    memset(frequent_set, 0, n_words * sizeof *frequent_set);
    for (uint32_t c = 0; c < pattern->n_candidates; c++)
        frequent_set[c / 64] |=
            (uint64_t)is_candidate_frequent(shared_state, counts + c * width, min_count) << c % 64;

    detect_distinct_label_pattern(search_worker->shared_state, task, counts);

    /* If the sites merge identical graphs, the number of graphs does not predict the cost. */
    double cost_per_graph = (shared_state->is_projected_by_label ? 0 : COST_PER_GRAPH) +
                            1024.0 * *size_kib / MAX(task->count, 1);
    bool is_pattern_loaded = false;
    /*
     * Children are extended in LIFO order. Children that close a cycle early are added last, so
     * that an intractable search reaches a resource limit sooner.
     */
    for (int is_backward_pass = 0; is_backward_pass < 2; is_backward_pass++) {
        for (uint32_t c = pattern->n_candidates; c-- > 0;) {
            if (!candidate_set_contains(frequent_set, c) ||
                pattern->candidates[c].is_backward != is_backward_pass)
                continue;
            CodeEdge edge = pattern_extension_get_edge(pattern, &pattern->candidates[c]);
            if (!is_pattern_loaded)
                dfs_code_load(search_worker->canonicalizer, shared_state->table, pattern);
            is_pattern_loaded = true;
            uint32_t count = 0;
            for (size_t category = 0; category < width; category++)
                count += counts[c * width + category];
            GraphTask child = {.frequent_set = frequent_set,
                               (uint32_t)n_words,
                               position,
                               c,
                               MIN(count, task->count)};
            if (!budget_is_stopped(shared_state->group->budget) &&
                dfs_code_is_minimal(search_worker->canonicalizer, shared_state->table, edge))
                add_child(search_worker, task, child, edge, counts + c * width,
                          COST_PER_TASK + (size_t)(child.count * cost_per_graph));
        }
    }
    return size_kib + 1;
}

static void raise_threshold(SharedSearchState *shared_state, GArray *ranks)
{
    size_t top = shared_state->search->top;
    bool was_full = shared_state->top_ranks->len >= top;
    g_array_append_vals(shared_state->top_ranks, ranks->data, ranks->len);
    g_array_set_size(ranks, 0);
    if (shared_state->top_ranks->len < top + (was_full ? top / 4 : 0))
        return;
    g_array_sort(shared_state->top_ranks, sort_compare_uint64);
    g_array_set_size(shared_state->top_ranks, (guint)top);
    uint64_t rank_cutoff = g_array_index(shared_state->top_ranks, uint64_t, top - 1);
    if (shared_state->search->omits_ties)
        rank_cutoff = compute_rank(~(uint32_t)(rank_cutoff >> 32) + 1, UINT32_MAX);
    shared_state->rank_cutoff = MIN(shared_state->rank_cutoff, rank_cutoff);
}

static void publish_category_counts(const SearchWorker *search_worker, size_t first)
{
    GraphTree *tree = search_worker->shared_state->tree;
    const Buffer *counts = &search_worker->category_counts;
    if (counts->size > 0 &&
        budget_grow(tree->budget, &tree->category_counts, &tree->counts_capacity,
                    (first + search_worker->n_nodes) * tree->n_categories, sizeof(uint32_t)))
        memcpy(tree->category_counts + first * tree->n_categories, counts->data, counts->size);
}

/* Moves the patterns of the slice into the shared tree, which assigns their final node indexes. */
static void publish_patterns(SearchWorker *search_worker)
{
    SharedSearchState *shared_state = search_worker->shared_state;
    GraphTree *tree = shared_state->tree;
    pthread_mutex_lock(&shared_state->lock);
    size_t first = tree->n_nodes;
    if (budget_check_result_count(tree->budget, first + search_worker->n_nodes, "graph patterns") &&
        budget_grow(tree->budget, &tree->nodes, &tree->capacity,
                    first + search_worker->n_nodes < GRAPH_NO_PARENT
                        ? first + search_worker->n_nodes
                        : SIZE_MAX,
                    sizeof(GraphNode))) {
        for (size_t i = 0; i < search_worker->n_nodes; i++) {
            tree->nodes[tree->n_nodes++] = search_worker->nodes[i];
            tree->n_patterns += search_worker->nodes[i].count > 0;
        }
        publish_category_counts(search_worker, first);
    }
    tree->budget->pattern_count = tree->n_patterns;
    if (shared_state->search->top > 0)
        raise_threshold(shared_state, search_worker->ranks);
    size_t abandon_pattern_count = shared_state->search->abandon_pattern_count;
    if (abandon_pattern_count > 0 && tree->n_nodes > abandon_pattern_count &&
        shared_state->has_distinct_label_pattern)
        shared_state->is_abandoned = true;
    pthread_mutex_unlock(&shared_state->lock);
    for (size_t i = 0; i < search_worker->batch->n_tasks; i++)
        ((GraphTask *)search_worker->batch->entries[i].task)->node += (uint32_t)first;
}

/*
 * Returns how many of a pattern's `count` graphs may lack a candidate before the candidate becomes
 * infrequent.
 */
static uint32_t get_max_misses(const SharedSearchState *shared_state, uint32_t count)
{
    return count - MIN(count, get_min_count(shared_state));
}

static void reserve_counts(SearchWorker *search_worker, const GraphTask *task, size_t *n_counts)
{
    *n_counts += (size_t)task->pattern.n_candidates * search_worker->shared_state->width;
    g_array_append_vals(search_worker->size_indexes, n_counts, 1);
    ++*n_counts;
}

static size_t pack_slice(SearchWorker *search_worker, const Slice *slice,
                         const GraphTask *root_tasks)
{
    Buffer *step = frontier_begin_step(&search_worker->round, STEP_GROW, slice);
    size_t n_counts = 0;
    g_array_set_size(search_worker->size_indexes, 0);
    buffer_put_varint(step, slice->first_root_task);
    buffer_put_varint(step, slice->end_root_task);
    for (uint32_t i = 0; i < slice->end_root_task - slice->first_root_task; i++)
        reserve_counts(search_worker, &root_tasks[i], &n_counts);
    for (guint r = slice->runs->len; r-- > 0;) {
        const TaskRun *run = &g_array_index(slice->runs, TaskRun, r);
        buffer_put_varint(step, run->batch->number);
        buffer_put_varint(step, run->last - run->first);
        for (size_t i = run->first; i < run->last; i++) {
            const GraphTask *task = run->batch->entries[i].task;
            buffer_put_varint(step, task->parent);
            buffer_put_varint(step, task->candidate_index);
            buffer_put_varint(step, get_max_misses(search_worker->shared_state, task->count));
            buffer_put_varint(step, task->n_frequent_words);
            for (uint32_t word = 0; word < task->n_frequent_words; word++)
                buffer_put_varint(step, task->frequent_set[word]);
            reserve_counts(search_worker, task, &n_counts);
        }
    }
    return n_counts;
}

static void process_slice(SearchWorker *search_worker, const Slice *slice)
{
    const SharedSearchState *shared_state = search_worker->shared_state;
    uint32_t n_roots = slice->end_root_task - slice->first_root_task;
    Arena *arena = &slice->batch->arena;
    GraphTask *root_tasks = arena_alloc(arena, n_roots, sizeof *root_tasks);
    for (uint32_t i = 0; root_tasks != nullptr && i < n_roots; i++) {
        root_tasks[i] =
            (GraphTask){.count = shared_state->group->n_baskets, .node = GRAPH_NO_PARENT};
        pattern_extension_init_vertex(shared_state->table, slice->first_root_task + i,
                                      &root_tasks[i].pattern, arena);
    }
    if (root_tasks == nullptr)
        return;
    size_t n_counts = pack_slice(search_worker, slice, root_tasks);
    if (!round_run(&search_worker->round) ||
        !round_sum_with_sizes(&search_worker->round, n_counts, search_worker->size_indexes,
                              &search_worker->sums))
        return;

    search_worker->batch = slice->batch;
    search_worker->n_processed_patterns = 0;
    search_worker->n_nodes = search_worker->category_counts.size = 0;
    const uint32_t *counts = search_worker->sums.counts;
    for (uint32_t i = 0; i < n_roots; i++)
        counts = process_pattern_counts(search_worker, &root_tasks[i], counts);
    for (guint r = slice->runs->len; r-- > 0;) {
        const TaskRun *run = &g_array_index(slice->runs, TaskRun, r);
        for (size_t i = run->first; i < run->last; i++)
            counts = process_pattern_counts(search_worker, run->batch->entries[i].task, counts);
    }
    publish_patterns(search_worker);
}

static void run_worker(void *context, [[maybe_unused]] size_t index,
                       [[maybe_unused]] unsigned worker)
{
    SharedSearchState *shared_state = context;
    g_autoptr(DfsCanonicalizer) canonicalizer = dfs_code_new(shared_state->group->budget);
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    SearchWorker search_worker = {shared_state, .sums = {.budget = shared_state->group->budget},
                                  canonicalizer, .ranks = ranks};
    g_autoptr(GArray) size_indexes = g_array_new(FALSE, FALSE, sizeof(size_t));
    search_worker.size_indexes = size_indexes;
    search_worker.category_counts.budget = shared_state->group->budget;
    round_init(&search_worker.round, shared_state->group);
    for (Slice slice; frontier_acquire_slice(shared_state->frontier, &slice);) {
        if (!shared_state->is_abandoned)
            process_slice(&search_worker, &slice);
        frontier_release_slice(shared_state->frontier, &slice);
    }
    round_clear(&search_worker.round);
    count_vector_clear(&search_worker.sums);
    budget_free(search_worker.nodes);
    buffer_clear(&search_worker.category_counts);
}

static size_t estimate_root_cost(const void *context, uint32_t label)
{
    const SharedSearchState *shared_state = context;
    const ArcLabel *arcs = &shared_state->table->labels[label];
    size_t n_graphs =
        (size_t)(arcs->first_duplicate_arc - arcs->first_arc) * shared_state->search->min_count;
    return COST_PER_TASK + n_graphs * COST_PER_GRAPH;
}

static void grow_patterns_from_labels(SharedSearchState *shared_state, uint32_t first,
                                      uint32_t last)
{
    SiteGroup *group = shared_state->group;
    unsigned n_workers = frontier_get_worker_count(group, shared_state->search->n_threads);
    g_autoptr(Frontier) frontier =
        frontier_new(group, (RootTasks){first, last, estimate_root_cost, shared_state}, n_workers,
                     group->sites[0]->is_remote ? REMOTE_SLICE_COST : LOCAL_SLICE_COST);
    shared_state->frontier = frontier;
    parallel_for(n_workers, n_workers, run_worker, shared_state);
}

/*
 * Sends the step that projects each site's graphs on `label`. Returns false if no pattern starts
 * with `label`.
 */
static bool project_to_label(const SharedSearchState *shared_state, uint32_t label)
{
    const ArcTable *table = shared_state->table;
    g_auto(Round) round;
    g_auto(CountVector) sums = {.budget = shared_state->group->budget};
    round_init(&round, shared_state->group);
    buffer_put_varint(round_begin(&round, STEP_COUNT_ARCS), label);
    if (!round_run(&round) ||
        !round_sum(&round, (size_t)table->n_arcs * shared_state->width, &sums))
        return false;
    Buffer *step = round_begin(&round, STEP_RETAIN_ARCS);
    bool has_start_arc = false;
    for (size_t arc = 0; arc < table->n_arcs; arc++) {
        if (!is_candidate_frequent(shared_state, sums.counts + arc * shared_state->width,
                                   get_min_count(shared_state)))
            continue;
        buffer_put_varint(step, arc);
        has_start_arc |= table->arcs[arc].from == label || table->arcs[arc].to == label;
    }
    return has_start_arc && round_run(&round);
}

GraphTree *graph_rounds_search(SiteGroup *group, const GraphSearch *search, Dictionary **labels,
                               GraphSearchOutcome *outcome)
{
    g_auto(GraphSearchSetup) start = {0};
    if (!graph_setup_start(group, search, true, &start))
        return nullptr;
    const ArcTable *table = start.table;
    g_autoptr(GraphTree) tree = graph_tree_new(table, group->budget);
    if (tree == nullptr)
        return nullptr;
    tree->label_parents = g_steal_pointer(&start.label_parents);
    tree->n_categories = search->categories != nullptr ? search->categories->length : 0;
    uint32_t n_required_labels = g_strv_length((GStrv)search->required_labels);
    g_autofree uint32_t *required_labels = g_new(uint32_t, n_required_labels);
    uint32_t n_labels = table->n_labels;
    for (uint32_t i = 0; i < n_required_labels; i++) {
        required_labels[i] = dictionary_find(table->texts, search->required_labels[i],
                                             strlen(search->required_labels[i]));
        n_labels = required_labels[i] != DICTIONARY_NONE ? n_labels : 0;
    }
    g_autoptr(GArray) top_ranks = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    SharedSearchState shared_state = {group,
                                      search,
                                      table,
                                      required_labels,
                                      n_required_labels,
                                      MAX(tree->n_categories, 1),
                                      start.is_projected_by_label,
                                      nullptr,
                                      PTHREAD_MUTEX_INITIALIZER,
                                      tree,
                                      top_ranks,
                                      .rank_cutoff = compute_rank(search->min_count, UINT32_MAX)};
    if (start.can_count_extensions && (search->abandon_pattern_count > 0 || search->omits_ties))
        shared_state.large_pattern_edge_count =
            CLAMP(search->max_edges - 1, MIN_LARGE_PATTERN_EDGES, MAX_LABEL_TEST_EDGES);
    if (!start.is_projected_by_label)
        grow_patterns_from_labels(&shared_state, 0, n_labels);
    for (uint32_t label = 0; start.is_projected_by_label && label < n_labels; label++) {
        if (!budget_is_stopped(group->budget) && !shared_state.is_abandoned &&
            project_to_label(&shared_state, label))
            grow_patterns_from_labels(&shared_state, label, label + 1);
    }
    if (budget_is_stopped(group->budget))
        return nullptr;
    *outcome =
        (GraphSearchOutcome){shared_state.has_distinct_label_pattern, shared_state.is_abandoned};
    *labels = g_steal_pointer(&start.table->texts);
    return g_steal_pointer(&tree);
}
