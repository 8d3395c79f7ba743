#include "common/mining/graphs/matcher.h"

#include "common/base/error.h"

/*
 * Backtracking searches of more than CHECK_INTERVAL_STEPS steps are rare in real data. Their steps
 * count against the per-job limit MAX_MATCH_STEPS.
 */
enum { MAX_MATCH_STEPS = 1000 * 1000 * 1000, CHECK_INTERVAL_STEPS = 1 << 14 };

/* A required edge from the vertex being mapped to the vertex at plan position `to`. */
typedef struct {
    uint32_t arc, to;
} EdgeCheck;

typedef struct {
    /* The arc by which the vertex is reached, and the plan position of its source. */
    uint32_t arc, from;
    uint32_t degree;
    uint32_t n_edge_checks;
    const EdgeCheck *edge_checks;
    /*
     * Whether this vertex is a leaf that is interchangeable with the previous vertex of the plan.
     * Interchangeable leaves are mapped in only one order (symmetry breaking).
     */
    bool follows_twin_vertex;
    uint32_t n_following_twins;
} MatchStep;

struct MatchPlan {
    uint32_t label, n_vertices, n_edges;
    MatchStep match_steps[];
};

typedef struct {
    uint32_t label, degree;
    uint32_t position;        /* Position in the plan, or UINT32_MAX until the vertex is added. */
    uint32_t n_planned_edges; /* Number of edges to vertices that are already in the plan. */
    uint32_t arc, from;
} PatternVertex;

static uint64_t compute_vertex_priority(const PatternVertex *vertex)
{
    if (vertex->position != UINT32_MAX || vertex->n_planned_edges == 0)
        return 0;
    /* Priority order: cycles, then branches, then leaves, with identical leaves adjacent. */
    if (vertex->degree == 1)
        return ((uint64_t)vertex->from << 32 | vertex->arc) + 1;
    return (uint64_t)vertex->n_planned_edges << 52 | (uint64_t)vertex->degree << 40 | vertex->from;
}

/*
 * Appends the vertex `vertex_index` to `plan`, records its edge checks, and makes that vertex the
 * source of its unplanned neighbours.
 */
static void append_plan_vertex(const ArcTable *table, const CodeEdge *edges, uint32_t vertex_index,
                               PatternVertex *vertices, MatchPlan *plan, EdgeCheck *edge_checks)
{
    PatternVertex *vertex = &vertices[vertex_index];
    uint32_t position = vertex->position = plan->n_vertices++;
    MatchStep *match_step = &plan->match_steps[position];
    *match_step =
        (MatchStep){vertex->arc, vertex->from, vertex->degree, .edge_checks = edge_checks};
    for (const CodeEdge *edge = edges; edge < edges + plan->n_edges; edge++) {
        if (edge->from != vertex_index && edge->to != vertex_index)
            continue;
        PatternVertex *neighbour = &vertices[edge->from == vertex_index ? edge->to : edge->from];
        uint32_t arc = edge->from == vertex_index ? edge->arc : table->arcs[edge->arc].reverse_arc;
        if (neighbour->position == UINT32_MAX) {
            neighbour->n_planned_edges++;
            neighbour->arc = arc;
            neighbour->from = position;
        } else if (neighbour == vertex || neighbour->position != vertex->from ||
                   table->arcs[arc].reverse_arc != vertex->arc) {
            edge_checks[match_step->n_edge_checks++] = (EdgeCheck){arc, neighbour->position};
        }
    }
}

const MatchPlan *matcher_build_plan(const ArcTable *table, const ExtendablePattern *pattern,
                                    CodeEdge edge, Arena *arena)
{
    uint32_t n_vertices = pattern->n_vertices + (edge.to == pattern->n_vertices);
    uint32_t n_edges = pattern->n_edges + 1U;
    MatchPlan *plan = arena_alloc(arena, 1, sizeof *plan + n_vertices * sizeof(MatchStep));
    EdgeCheck *edge_checks = arena_alloc(arena, n_edges, sizeof *edge_checks);
    CodeEdge *edges = arena_alloc(arena, n_edges, sizeof *edges);
    PatternVertex *vertices = arena_alloc(arena, n_vertices, sizeof *vertices);
    if (plan == nullptr || edge_checks == nullptr || edges == nullptr || vertices == nullptr)
        return nullptr;
    memcpy(edges, pattern->edges, pattern->n_edges * sizeof *edges);
    edges[pattern->n_edges] = edge;
    for (uint32_t v = 0; v < n_vertices; v++)
        vertices[v] = (PatternVertex){.label = pattern->label, .position = UINT32_MAX};
    for (uint32_t e = 0; e < n_edges; e++) {
        vertices[edges[e].to].label = table->arcs[edges[e].arc].to;
        vertices[edges[e].from].degree++;
        vertices[edges[e].to].degree += edges[e].to != edges[e].from;
    }
    /*
     * The parent pattern is known to occur, so start matching at the new edge, which is the only
     * possible cause of a mismatch.
     */
    uint32_t next_vertex = edge.from;
    *plan = (MatchPlan){table->labels[vertices[next_vertex].label].root_label, 0, n_edges};
    while (plan->n_vertices < n_vertices) {
        append_plan_vertex(table, edges, next_vertex, vertices, plan, edge_checks);
        edge_checks += plan->match_steps[plan->n_vertices - 1].n_edge_checks;
        for (uint32_t v = 0; v < n_vertices; v++)
            next_vertex = compute_vertex_priority(&vertices[v]) >
                                  compute_vertex_priority(&vertices[next_vertex])
                              ? v
                              : next_vertex;
        if (vertices[edge.to].position == UINT32_MAX && vertices[edge.from].degree <= 2)
            next_vertex = edge.to;
    }
    for (MatchStep *match_step = plan->match_steps + n_vertices - 1;
         match_step > plan->match_steps + 1; match_step--) {
        match_step->follows_twin_vertex = match_step->degree == 1 && match_step[-1].degree == 1 &&
                                          match_step->from == match_step[-1].from &&
                                          match_step->arc == match_step[-1].arc;
        match_step[-1].n_following_twins =
            match_step->follows_twin_vertex ? match_step->n_following_twins + 1 : 0;
    }
    return plan;
}

typedef struct {
    const MatchPlan *plan;
    const IndexedGraph *graph;
    bool *is_vertex_used;
    Budget *budget;
    _Atomic uint64_t *total_steps;
    uint32_t n_steps;
    uint32_t mapped_vertices[PATTERN_MAX_VERTICES + 1];
} MatchState;

static inline bool try_map_vertex(MatchState *match, uint32_t position, uint32_t vertex)
{
    const IndexedGraph *graph = match->graph;
    const MatchStep *match_step = &match->plan->match_steps[position];
    if (match->is_vertex_used[vertex] ||
        graph->neighbour_starts[vertex + 1] - graph->neighbour_starts[vertex] < match_step->degree)
        return false;
    match->mapped_vertices[position] = vertex;
    for (const EdgeCheck *edge_check = match_step->edge_checks;
         edge_check < match_step->edge_checks + match_step->n_edge_checks; edge_check++) {
        Neighbour key = {edge_check->arc, match->mapped_vertices[edge_check->to]};
        const Neighbour *neighbour = indexed_graph_seek_neighbour(graph, vertex, key);
        if (neighbour == graph->neighbours + graph->neighbour_starts[vertex + 1] ||
            neighbour->arc != key.arc || neighbour->vertex != key.vertex)
            return false;
    }
    return true;
}

static bool is_step_limit_reached(MatchState *match)
{
    if (atomic_fetch_add(match->total_steps, CHECK_INTERVAL_STEPS) >= MAX_MATCH_STEPS)
        budget_stop(match->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                "matching patterns of %u edges exceeded the limit of %d steps, "
                                "because the graphs are highly regular; set --max-edges",
                                match->plan->n_edges, MAX_MATCH_STEPS));
    return budget_is_stopped(match->budget);
}

/*
 * Maps the remaining vertices, given the vertex at `position` and the neighbour entry by which it
 * was reached.
 */
static bool complete_match(MatchState *match, uint32_t position,
                           const Neighbour *previous_neighbour)
{
    if (position + 1 == match->plan->n_vertices ||
        (G_UNLIKELY(++match->n_steps % CHECK_INTERVAL_STEPS == 0) && is_step_limit_reached(match)))
        return true;
    const IndexedGraph *graph = match->graph;
    const MatchStep *match_step = &match->plan->match_steps[position + 1];
    uint32_t from = match->mapped_vertices[match_step->from];
    const Neighbour *end = graph->neighbours + graph->neighbour_starts[from + 1];
    const Neighbour *next_neighbour =
        match_step->follows_twin_vertex
            ? previous_neighbour + 1
            : indexed_graph_seek_neighbour(graph, from, (Neighbour){match_step->arc, 0});
    bool is_matched = false;
    match->is_vertex_used[match->mapped_vertices[position]] = true;
    for (; !is_matched && end - next_neighbour > match_step->n_following_twins &&
           next_neighbour[match_step->n_following_twins].arc == match_step->arc;
         next_neighbour++) {
        if (!try_map_vertex(match, position + 1, next_neighbour->vertex))
            continue;
        is_matched = complete_match(match, position + 1, next_neighbour);
        /*
         * If the final leaves cannot be mapped, another assignment of interchangeable leaves cannot
         * succeed either.
         */
        if (match_step->n_following_twins > 0 &&
            position + 2 + match_step->n_following_twins == match->plan->n_vertices)
            break;
    }
    match->is_vertex_used[match->mapped_vertices[position]] = false;
    return is_matched;
}

bool matcher_has_match(const Matcher *matcher, const MatchPlan *plan, const IndexedGraph *graph)
{
    if (graph->n_vertices < plan->n_vertices)
        return false;
    MatchState match;
    match.plan = plan;
    match.graph = graph;
    match.is_vertex_used = matcher->is_vertex_used;
    match.budget = matcher->budget;
    match.total_steps = matcher->total_steps;
    match.n_steps = 0;
    for (uint32_t vertex = indexed_graph_find_first_vertex(graph, plan->label);
         vertex < graph->n_vertices && graph->labels[vertex] == plan->label; vertex++) {
        if (try_map_vertex(&match, 0, vertex) && complete_match(&match, 0, graph->neighbours))
            return true;
    }
    return false;
}
