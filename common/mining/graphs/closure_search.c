/*
 * An extension edge e of a pattern P is perfect if every embedding of P in every graph admits e,
 * and either e joins two vertices of P, or e leads to a new vertex and every embedding leaves
 * exactly one graph vertex w with that label unmapped.
 *
 * Lemma: a closed pattern Q that contains P also contains e, at the same vertices of P. Every
 * embedding of Q restricts to an embedding of P, so it admits e. If e joins two vertices of P, it
 * joins the same two vertices of Q in every embedding. If e leads to w, then either Q has a further
 * vertex with the label of w, which every embedding must map to w, or Q has none and w is always
 * unmapped. In each case one fixed edge extends all embeddings of Q, so Q is closed only if it has
 * that edge. CloseGraph's early termination (Yan and Han, 2003) fails if a vertex of Q maps to w in
 * some embeddings but not in others; the uniqueness of w excludes that case. Direction and the copy
 * number of a parallel edge are part of an arc, and a loop joins a vertex to itself, so the lemma
 * covers all three.
 *
 * The search therefore adds all perfect extensions at once. A pattern without any is expanded once,
 * with one branch for each frequent extension. A closed pattern Q is reached from the vertex with
 * its lowest label, through the first branch that Q contains at each expansion. Hence a branch is
 * discarded if a perfect extension has a lower label than the root or belongs to an earlier branch.
 * Maximal patterns are closed, so the same search finds them.
 */
#include "common/mining/graphs/closure_search.h"

#include "common/graph/dfs_code.h"
#include "common/mining/graphs/extension_slots.h"
#include "common/mining/graphs/pattern_relations.h"

enum { COUNTS_PER_ROUND = 1 << 18, MAX_WORK_UNITS_PER_ROUND = 1 << 24 };

/* The round-trip time that counts as one work unit, in microseconds. */
enum { LATENCY_US_PER_WORK_UNIT = 20 };

typedef struct {
    EdgeListPattern pattern; /* The task owns `pattern.edges`. */
    /* The vertex count of the expanded pattern, or zero for a task that starts at a root label. */
    uint16_t n_parent_vertices;
    CodeEdge branch_edge; /* The extension that was added to the expanded pattern. */
} ClosureTask;

typedef struct {
    ClosureTask *tasks;
    size_t length, capacity;
} TaskStack;

typedef struct {
    const GraphSearch *search;
    PatternClass pattern_class;
    const ArcTable *table;
    Budget *budget;
    ExtensionSlots *slots; /* The extensions of the task that is being processed. */
    DfsCanonicalizer *canonicalizer;
    Dictionary *expanded_patterns; /* The keys of the patterns that have been expanded. */
    GraphList *list;
    uint64_t remaining_work_units;
    TaskStack pending_tasks, running_tasks;
    CodeEdge added_edges[PATTERN_MAX_EDGES];
    GraphBuffer graph_buffer;
    uint32_t pattern_key[PATTERN_KEY_MAX_WORDS];
} ClosureSearch;

static void push_task(TaskStack *stack, ClosureTask task, Budget *budget)
{
    if (budget_grow(budget, &stack->tasks, &stack->capacity, stack->length + 1, sizeof task))
        stack->tasks[stack->length++] = task;
    else
        budget_free(task.pattern.edges);
}

static void clear_tasks(TaskStack *stack)
{
    while (stack->length > 0)
        budget_free(stack->tasks[--stack->length].pattern.edges);
    g_clear_pointer(&stack->tasks, budget_free);
    stack->capacity = 0;
}

/* Queues a copy of `task` with the first `n_added_edges` of `added_edges` appended. */
static void queue_extended_task(ClosureSearch *closure, ClosureTask task, size_t n_added_edges)
{
    size_t n_edges = task.pattern.n_edges + n_added_edges;
    if (n_edges > closure->search->max_edges ||
        !graph_setup_check_edge_count(n_edges, closure->budget))
        return;
    CodeEdge *edges = budget_alloc(closure->budget, n_edges, sizeof *edges);
    if (edges == nullptr)
        return;
    for (size_t e = 0; e < n_edges; e++)
        edges[e] = e < task.pattern.n_edges ? task.pattern.edges[e]
                                            : closure->added_edges[e - task.pattern.n_edges];
    task.pattern.edges = edges;
    task.pattern.n_edges = (uint32_t)n_edges;
    push_task(&closure->pending_tasks, task, closure->budget);
}

/* Returns the sort key of the branch of the parent of `task` that `edge` belongs to. */
static uint64_t compute_branch_key(const ArcTable *table, const ClosureTask *task, CodeEdge edge)
{
    return (uint64_t)edge.from << 48 | (uint64_t)MIN(edge.to, task->n_parent_vertices) << 32 |
           table->arcs[edge.arc].first_copy;
}

/* Returns whether the patterns that contain `edge` are found by a task other than `task`. */
static bool is_edge_excluded(const ArcTable *table, const ClosureTask *task, CodeEdge edge)
{
    return table->arcs[edge.arc].to < task->pattern.root_label ||
           (edge.from < task->n_parent_vertices &&
            compute_branch_key(table, task, edge) <
                compute_branch_key(table, task, task->branch_edge));
}

/*
 * Queues `task` with all its perfect extensions, unless one of them is excluded. Returns whether
 * the pattern, whose support is `count`, has a perfect extension.
 */
static bool add_perfect_extensions(ClosureSearch *closure, const ClosureTask *task, uint32_t count,
                                   const uint32_t *slot_counts)
{
    const ExtensionSlots *slots = closure->slots;
    size_t n_added_edges = 0;
    for (size_t slot = 0; slot < slots->n_slots && n_added_edges < PATTERN_MAX_EDGES; slot++) {
        if (slot_counts[slot * COUNTS_PER_SLOT + SLOT_PERFECT_COUNT] != count ||
            slots->edges[slot].arc == ARC_NONE)
            continue;
        if (is_edge_excluded(closure->table, task, slots->edges[slot]))
            return true;
        closure->added_edges[n_added_edges++] = slots->edges[slot];
    }
    /* Perfect extensions that lead to a new vertex with the same label share that vertex. */
    uint32_t *new_labels = closure->graph_buffer.labels;
    uint32_t n_new_labels = 0;
    for (CodeEdge *edge = closure->added_edges; edge < closure->added_edges + n_added_edges;
         edge++) {
        if (edge->to < slots->n_vertices)
            continue;
        uint32_t position = 0;
        new_labels[n_new_labels] = closure->table->arcs[edge->arc].to;
        while (new_labels[position] != new_labels[n_new_labels])
            position++;
        n_new_labels += position == n_new_labels;
        edge->to = (uint16_t)(slots->n_vertices + position);
    }
    if (n_added_edges > 0)
        queue_extended_task(closure, *task, n_added_edges);
    return n_added_edges > 0;
}

/* Returns `pattern` in canonical form. The result is valid until the next call. */
static Graph canonicalize_pattern(ClosureSearch *closure, const EdgeListPattern *pattern,
                                  uint32_t count)
{
    const ArcTable *table = closure->table;
    GraphBuffer *buffer = &closure->graph_buffer;
    Graph graph = {buffer->labels,   buffer->edges, closure->slots->n_vertices,
                   pattern->n_edges, count,         nullptr};
    for (uint32_t vertex = 0; vertex < graph.n_vertices; vertex++)
        buffer->labels[vertex] = table->labels[closure->slots->labels[vertex]].text_id;
    for (uint32_t e = 0; e < graph.n_edges; e++) {
        CodeEdge edge = pattern->edges[e];
        const Arc *arc = &table->arcs[edge.arc];
        buffer->edges[e] = arc->is_reversed && table->is_directed
                               ? (GraphEdge){edge.to, edge.from, arc->label}
                               : (GraphEdge){edge.from, edge.to, arc->label};
    }
    return dfs_code_canonicalize(closure->canonicalizer, &graph, table->is_directed);
}

/* Queues a branch for each frequent extension. Returns the highest support of any extension. */
static uint32_t queue_branches(ClosureSearch *closure, const EdgeListPattern *pattern,
                               const uint32_t *slot_counts)
{
    const ExtensionSlots *slots = closure->slots;
    uint32_t max_count = 0;
    for (size_t slot = 0; slot < slots->n_slots; slot++) {
        uint32_t count = slot_counts[slot * COUNTS_PER_SLOT + SLOT_SUPPORT_COUNT];
        CodeEdge edge = closure->added_edges[0] = slots->edges[slot];
        max_count = MAX(max_count, count);
        if (count >= closure->search->min_count && edge.arc != ARC_NONE &&
            closure->table->arcs[edge.arc].to >= pattern->root_label)
            queue_extended_task(closure, (ClosureTask){*pattern, (uint16_t)slots->n_vertices, edge},
                                1);
    }
    return max_count;
}

/* Processes the reply for `task`. `counts` is its support followed by the counts of its slots. */
static void process_task(ClosureSearch *closure, const ClosureTask *task, const uint32_t *counts)
{
    uint32_t min_count = closure->search->min_count;
    if (counts[0] < min_count || add_perfect_extensions(closure, task, counts[0], counts + 1))
        return;
    if (task->pattern.n_edges == 0) {
        queue_branches(closure, &task->pattern, counts + 1);
        return;
    }
    Graph graph = canonicalize_pattern(closure, &task->pattern, counts[0]);
    uint32_t n_expanded_patterns = dictionary_get_size(closure->expanded_patterns);
    if (dictionary_add(closure->expanded_patterns, (const char *)closure->pattern_key,
                       pattern_relations_write_key(&graph, closure->pattern_key)) !=
        n_expanded_patterns)
        return;
    uint32_t max_extension_count = queue_branches(closure, &task->pattern, counts + 1);
    if (max_extension_count < (closure->pattern_class == KIND_CLOSED ? graph.count : min_count) &&
        budget_check_result_count(closure->budget, closure->list->length + 1, "graph patterns"))
        graph_list_add(closure->list, &graph);
}

/* Moves the newest pending tasks into `step`, and returns the number of their counts. */
static size_t pack_tasks(ClosureSearch *closure, Buffer *step)
{
    size_t n_counts = 0;
    while (closure->pending_tasks.length > 0 && n_counts < COUNTS_PER_ROUND) {
        ClosureTask task = closure->pending_tasks.tasks[closure->pending_tasks.length - 1];
        if (!extension_slots_load_pattern(closure->slots, &task.pattern))
            break;
        n_counts += 1 + closure->slots->n_slots * COUNTS_PER_SLOT;
        buffer_put_varint(step, task.pattern.root_label);
        buffer_put_varint(step, task.pattern.n_edges);
        for (uint32_t e = 0; e < task.pattern.n_edges; e++) {
            buffer_put_varint(step, task.pattern.edges[e].from);
            buffer_put_varint(step, task.pattern.edges[e].to);
            buffer_put_varint(step, task.pattern.edges[e].arc);
        }
        closure->pending_tasks.length--;
        push_task(&closure->running_tasks, task, closure->budget);
    }
    return n_counts;
}

/* Runs one round. Returns false if the round fails or exceeds `remaining_work_units`. */
static bool run_round(ClosureSearch *closure, Round *round, CountVector *sums)
{
    Buffer *step = round_begin(round, STEP_COUNT_EXTENSIONS);
    buffer_put_varint(step, MIN(closure->remaining_work_units, MAX_WORK_UNITS_PER_ROUND));
    size_t n_counts = pack_tasks(closure, step);
    g_autoptr(GArray) trailer_indexes = g_array_new(FALSE, FALSE, sizeof(size_t));
    for (size_t index = n_counts; index < n_counts + TRAILER_LENGTH; index++)
        g_array_append_val(trailer_indexes, index);
    if (budget_is_stopped(closure->budget) || !round_run(round) ||
        !round_sum_with_sizes(round, n_counts + TRAILER_LENGTH, trailer_indexes, sums))
        return false;
    const uint32_t *trailer = sums->counts + n_counts;
    uint64_t work_units = 1 + n_counts / OPERATIONS_PER_WORK_UNIT + trailer[TRAILER_WORK_UNITS];
    if (round->group->sites[0]->is_remote)
        work_units += (uint64_t)round->group->min_round_trip_us / LATENCY_US_PER_WORK_UNIT;
    if (trailer[TRAILER_IS_TRUNCATED] != 0 || work_units > closure->remaining_work_units)
        return false;
    closure->remaining_work_units -= work_units;
    const uint32_t *counts = sums->counts;
    for (size_t i = 0; i < closure->running_tasks.length; i++) {
        const ClosureTask *task = &closure->running_tasks.tasks[i];
        if (!extension_slots_load_pattern(closure->slots, &task->pattern))
            return false;
        process_task(closure, task, counts);
        counts += 1 + closure->slots->n_slots * COUNTS_PER_SLOT;
    }
    clear_tasks(&closure->running_tasks);
    return true;
}

GraphList *closure_search_find_patterns(SiteGroup *group, const GraphSearch *search,
                                        PatternClass pattern_class, uint64_t max_work_units,
                                        Dictionary **labels)
{
    Budget *budget = group->budget;
    g_auto(GraphSearchSetup) start = {0};
    if (!graph_setup_start(group, search, false, &start))
        return nullptr;
    g_autoptr(ExtensionSlots) slots = extension_slots_new(start.table, budget);
    g_autoptr(DfsCanonicalizer) canonicalizer = dfs_code_new(budget);
    g_autoptr(Dictionary) expanded_patterns = dictionary_new(budget);
    g_autoptr(GraphList) list = graph_list_new(budget);
    g_autofree ClosureSearch *closure = g_new(ClosureSearch, 1);
    *closure = (ClosureSearch){search,
                               pattern_class,
                               start.table,
                               budget,
                               slots,
                               canonicalizer,
                               expanded_patterns,
                               list,
                               .remaining_work_units = max_work_units};
    for (uint32_t label = start.table->n_labels; label-- > 0;)
        queue_extended_task(closure, (ClosureTask){.pattern.root_label = label}, 0);
    g_auto(CountVector) sums = {.budget = budget};
    g_auto(Round) round;
    round_init(&round, group);
    bool ok = !budget_is_stopped(budget);
    while (ok && closure->pending_tasks.length > 0)
        ok = run_round(closure, &round, &sums);
    clear_tasks(&closure->pending_tasks);
    clear_tasks(&closure->running_tasks);
    if (!ok || budget_is_stopped(budget))
        return nullptr;
    *labels = g_steal_pointer(&start.table->texts);
    return g_steal_pointer(&list);
}
