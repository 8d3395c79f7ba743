/*
 * The canonicalizer explores every depth-first traversal whose code matches the smallest code found
 * so far. A complete match is an automorphism, which proves that the branch where the two
 * traversals diverge contains no smaller code (McKay, "Practical graph isomorphism", 1981). This
 * pruning makes the run time polynomial for stars and cliques.
 */
#include "common/graph/dfs_code.h"

#include "common/base/error.h"

/*
 * Traversal searches of more than CHECK_INTERVAL_STEPS steps are rare in real data. Their steps
 * count against MAX_SEARCH_STEPS, a limit shared by all searches of one canonicalizer.
 */
enum { NO_INDEX = UINT16_MAX, MAX_SEARCH_STEPS = 50 * 1000 * 1000, CHECK_INTERVAL_STEPS = 1 << 14 };
enum { TWIN_CHECK_MIN_STEPS = 8, VERTEX_CAPACITY = PATTERN_MAX_VERTICES + 2 };

typedef enum { ORDERING_LESS = -1, ORDERING_EQUAL, ORDERING_GREATER } Ordering;

/* A half-edge. Edge e has the half-edges 2e and 2e + 1; a self-loop has only the first. */
typedef struct {
    uint64_t key;
    uint16_t to, next;
    /* Whether an earlier half-edge of this vertex has the same key and target. */
    bool is_duplicate;
} HalfEdge;

typedef struct {
    uint64_t key;
    uint16_t target_number;
} BackEdge;

/* The entry for one DFS number in the smallest DFS code found so far. */
typedef struct {
    uint64_t key;
    uint16_t vertex, parent, half_edge;
    uint16_t first_back_edge, n_back_edges;
} CodeEntry;

struct DfsCanonicalizer {
    Budget *budget;
    uint32_t n_steps, total_steps;
    uint16_t n_vertices, n_edges, n_back_edges;
    /* State of the current traversal. */
    uint16_t n_numbered_vertices;
    uint16_t dfs_numbers[VERTEX_CAPACITY], vertices[VERTEX_CAPACITY],
        tree_half_edges[VERTEX_CAPACITY];
    uint16_t first_half_edges[VERTEX_CAPACITY];
    uint32_t labels[VERTEX_CAPACITY];
    HalfEdge half_edges[2 * VERTEX_CAPACITY];
    CodeEntry code[VERTEX_CAPACITY];
    BackEdge back_edges[VERTEX_CAPACITY], candidate_edges[VERTEX_CAPACITY];
    uint32_t out_labels[VERTEX_CAPACITY];
    GraphEdge out_edges[VERTEX_CAPACITY];
};

DfsCanonicalizer *dfs_code_new(Budget *budget)
{
    DfsCanonicalizer *canonicalizer = g_new0(DfsCanonicalizer, 1);
    canonicalizer->budget = budget;
    return canonicalizer;
}

void dfs_code_free(DfsCanonicalizer *canonicalizer)
{
    g_free(canonicalizer);
}

static inline void add_vertex(DfsCanonicalizer *self, uint32_t label)
{
    self->labels[self->n_vertices] = label;
    self->first_half_edges[self->n_vertices++] = NO_INDEX;
}

static inline void add_edge(DfsCanonicalizer *self, uint16_t from, uint16_t to, uint64_t key,
                            uint64_t reverse_key, bool is_duplicate)
{
    uint16_t half_edge = (uint16_t)(2 * self->n_edges++);
    self->half_edges[half_edge] = (HalfEdge){key, to, self->first_half_edges[from], is_duplicate};
    self->first_half_edges[from] = half_edge;
    if (from != to) {
        self->half_edges[half_edge + 1] =
            (HalfEdge){reverse_key, from, self->first_half_edges[to], is_duplicate};
        self->first_half_edges[to] = half_edge + 1;
    }
}

/*
 * Writes to `out` the sorted edges from `vertex` to numbered vertices, except for `tree_half_edge`,
 * and returns their count.
 */
static inline uint16_t list_back_edges(const DfsCanonicalizer *self, uint16_t vertex,
                                       uint16_t tree_half_edge, BackEdge *out)
{
    uint16_t length = 0;
    for (uint16_t h = self->first_half_edges[vertex]; h != NO_INDEX; h = self->half_edges[h].next) {
        BackEdge edge = {self->half_edges[h].key, self->dfs_numbers[self->half_edges[h].to]};
        if (edge.target_number > self->dfs_numbers[vertex] || h == (tree_half_edge ^ 1))
            continue;
        uint16_t position = length++;
        for (; position > 0 && (out[position - 1].target_number > edge.target_number ||
                                (out[position - 1].target_number == edge.target_number &&
                                 out[position - 1].key > edge.key));
             position--)
            out[position] = out[position - 1];
        out[position] = edge;
    }
    return length;
}

static inline Ordering compare_back_edges(DfsCanonicalizer *self, uint16_t vertex,
                                          uint16_t tree_half_edge)
{
    const CodeEntry *entry = &self->code[self->dfs_numbers[vertex]];
    uint16_t length = list_back_edges(self, vertex, tree_half_edge, self->candidate_edges);
    for (int i = 0; i < MIN(length, entry->n_back_edges); i++) {
        const BackEdge *min_back_edge = &self->back_edges[entry->first_back_edge + i];
        if (self->candidate_edges[i].target_number != min_back_edge->target_number)
            return self->candidate_edges[i].target_number < min_back_edge->target_number
                       ? ORDERING_LESS
                       : ORDERING_GREATER;
        if (self->candidate_edges[i].key != min_back_edge->key)
            return self->candidate_edges[i].key < min_back_edge->key ? ORDERING_LESS
                                                                     : ORDERING_GREATER;
    }
    /* A back edge sorts before a forward edge. */
    return length == entry->n_back_edges  ? ORDERING_EQUAL
           : length > entry->n_back_edges ? ORDERING_LESS
                                          : ORDERING_GREATER;
}

/* Returns the half-edge with the minimum key from `vertex` to an unnumbered vertex, or NO_INDEX. */
static inline uint16_t find_min_forward_edge(const DfsCanonicalizer *self, uint16_t vertex)
{
    uint16_t min_edge = NO_INDEX;
    for (uint16_t h = self->first_half_edges[vertex]; h != NO_INDEX; h = self->half_edges[h].next) {
        const HalfEdge *half_edge = &self->half_edges[h];
        if (self->dfs_numbers[half_edge->to] == NO_INDEX &&
            (min_edge == NO_INDEX || half_edge->key < self->half_edges[min_edge].key))
            min_edge = h;
    }
    return min_edge;
}

static Ordering extend_traversal(DfsCanonicalizer *self, bool matches_min_traversal);

/*
 * Numbers `vertex` and continues the traversal. If the result is ORDERING_LESS, the vertices of the
 * smaller code remain numbered.
 */
static inline Ordering visit_vertex(DfsCanonicalizer *self, uint16_t vertex,
                                    uint16_t tree_half_edge, bool matches_min_traversal)
{
    uint16_t number = self->n_numbered_vertices++;
    self->dfs_numbers[vertex] = number;
    self->vertices[number] = vertex;
    self->tree_half_edges[number] = tree_half_edge;
    matches_min_traversal &= vertex == self->code[number].vertex;
    Ordering ordering =
        matches_min_traversal ? ORDERING_EQUAL : compare_back_edges(self, vertex, tree_half_edge);
    if (ordering == ORDERING_EQUAL && self->n_numbered_vertices < self->n_vertices)
        ordering = extend_traversal(self, matches_min_traversal);
    if (ordering != ORDERING_LESS) {
        self->dfs_numbers[vertex] = NO_INDEX;
        self->n_numbered_vertices--;
    }
    return ordering;
}

static bool check_step_limit(DfsCanonicalizer *self)
{
    self->total_steps += CHECK_INTERVAL_STEPS;
    if (self->total_steps >= MAX_SEARCH_STEPS)
        budget_stop(self->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                "canonicalizing patterns of %u edges exceeded the limit of %d "
                                "steps, because the graphs are highly regular; set --max-edges",
                                self->n_edges, MAX_SEARCH_STEPS));
    return !budget_is_stopped(self->budget);
}

static inline bool is_leaf(const DfsCanonicalizer *self, uint16_t vertex)
{
    return self->half_edges[self->first_half_edges[vertex]].next == NO_INDEX;
}

/* Returns whether swapping the equally labelled vertices `a` and `b` is an automorphism. */
static bool are_twin_vertices(const DfsCanonicalizer *self, uint16_t a, uint16_t b)
{
    int degree_difference = 0;
    for (uint16_t h = self->first_half_edges[b]; h != NO_INDEX; h = self->half_edges[h].next)
        degree_difference--;
    for (uint16_t h = self->first_half_edges[a]; h != NO_INDEX;
         h = self->half_edges[h].next, degree_difference++) {
        HalfEdge half_edge = self->half_edges[h];
        uint16_t swapped_vertex = half_edge.to == a ? b : half_edge.to == b ? a : half_edge.to;
        int copy_difference = 0;
        for (uint16_t i = self->first_half_edges[a]; i != NO_INDEX; i = self->half_edges[i].next)
            copy_difference +=
                self->half_edges[i].to == half_edge.to && self->half_edges[i].key == half_edge.key;
        for (uint16_t i = self->first_half_edges[b]; i != NO_INDEX; i = self->half_edges[i].next)
            copy_difference -= self->half_edges[i].to == swapped_vertex &&
                               self->half_edges[i].key == half_edge.key;
        if (copy_difference != 0)
            return false;
    }
    return degree_difference == 0;
}

static Ordering extend_traversal(DfsCanonicalizer *self, bool matches_min_traversal)
{
    if (G_UNLIKELY(++self->n_steps % CHECK_INTERVAL_STEPS == 0) && !check_step_limit(self))
        return ORDERING_LESS;
    const CodeEntry *entry = &self->code[self->n_numbered_vertices];
    /*
     * The traversal with the smallest code so far is known to have no forward edge from a deeper
     * vertex, so it needs no check.
     */
    for (uint16_t number = self->n_numbered_vertices - 1;
         !matches_min_traversal && number > entry->parent; number = self->code[number].parent) {
        if (find_min_forward_edge(self, self->vertices[number]) != NO_INDEX)
            return ORDERING_LESS;
    }
    uint16_t from = self->vertices[entry->parent];
    bool has_visited_leaf = matches_min_traversal && is_leaf(self, entry->vertex);
    Ordering ordering = ORDERING_GREATER;
    uint16_t failed_vertex = NO_INDEX;
    for (uint16_t h = self->first_half_edges[from]; h != NO_INDEX; h = self->half_edges[h].next) {
        const HalfEdge *half_edge = &self->half_edges[h];
        if (half_edge->key > entry->key || self->dfs_numbers[half_edge->to] != NO_INDEX ||
            half_edge->is_duplicate)
            continue;
        if (half_edge->key < entry->key)
            return ORDERING_LESS;
        /* Leaves with the same parent and key are interchangeable. */
        if (is_leaf(self, half_edge->to) &&
            !(matches_min_traversal && half_edge->to == entry->vertex)) {
            if (has_visited_leaf)
                continue;
            has_visited_leaf = true;
        }
        /*
         * Skip a vertex that is interchangeable with `failed_vertex`, to avoid repeating a long
         * unsuccessful search, as in a clique with one missing edge.
         */
        if (failed_vertex != NO_INDEX && are_twin_vertices(self, failed_vertex, half_edge->to))
            continue;
        uint32_t initial_step_count = self->n_steps;
        Ordering branch_ordering = visit_vertex(self, half_edge->to, h, matches_min_traversal);
        if (branch_ordering == ORDERING_GREATER &&
            self->n_steps - initial_step_count > TWIN_CHECK_MIN_STEPS)
            failed_vertex = half_edge->to;
        if (branch_ordering == ORDERING_LESS ||
            (branch_ordering == ORDERING_EQUAL && !matches_min_traversal))
            return branch_ordering;
        ordering = MIN(ordering, branch_ordering);
    }
    return ordering;
}

static bool find_smaller_code(DfsCanonicalizer *self)
{
    memset(self->dfs_numbers, 0xff, self->n_vertices * sizeof *self->dfs_numbers);
    self->n_numbered_vertices = 0;
    uint32_t label = self->labels[self->code[0].vertex];
    const HalfEdge *last_leaf = nullptr;
    for (uint16_t vertex = self->n_vertices; vertex-- > 0;) {
        if (self->labels[vertex] != label)
            continue;
        const HalfEdge *leaf = is_leaf(self, vertex) && vertex != self->code[0].vertex
                                   ? &self->half_edges[self->first_half_edges[vertex]]
                                   : nullptr;
        if (leaf != nullptr && last_leaf != nullptr && leaf->to == last_leaf->to &&
            leaf->key == last_leaf->key)
            continue;
        last_leaf = leaf;
        if (visit_vertex(self, vertex, NO_INDEX, true) == ORDERING_LESS)
            return true;
    }
    return false;
}

/* Adds `edge` to the graph and to the code of the identity numbering. */
static inline void add_code_edge(DfsCanonicalizer *self, const ArcTable *table, CodeEdge edge)
{
    const Arc *arc = &table->arcs[edge.arc];
    uint16_t half_edge = (uint16_t)(2 * self->n_edges);
    if (edge.to == self->n_vertices) {
        add_vertex(self, arc->to);
        self->code[edge.to] =
            (CodeEntry){edge.arc, edge.to, edge.from, half_edge, self->n_back_edges, 0};
    } else {
        self->back_edges[self->n_back_edges++] = (BackEdge){arc->first_copy, edge.to};
        self->code[edge.from].n_back_edges++;
    }
    add_edge(self, edge.from, edge.to, arc->first_copy, table->arcs[arc->reverse_arc].first_copy,
             arc->first_copy != edge.arc);
}

void dfs_code_load(DfsCanonicalizer *self, const ArcTable *table, const ExtendablePattern *pattern)
{
    self->n_vertices = self->n_edges = self->n_back_edges = 0;
    add_vertex(self, pattern->label);
    self->code[0] = (CodeEntry){.half_edge = NO_INDEX};
    for (uint16_t e = 0; e < pattern->n_edges; e++)
        add_code_edge(self, table, pattern->edges[e]);
}

bool dfs_code_is_minimal(DfsCanonicalizer *self, const ArcTable *table, CodeEdge edge)
{
    bool is_forward = edge.to == self->n_vertices;
    add_code_edge(self, table, edge);
    self->n_steps = 0;
    bool is_minimal = !find_smaller_code(self);

    self->n_edges--;
    self->first_half_edges[edge.from] = self->half_edges[2 * self->n_edges].next;
    if (edge.to != edge.from)
        self->first_half_edges[edge.to] = self->half_edges[2 * self->n_edges + 1].next;
    self->n_vertices -= is_forward;
    self->n_back_edges -= !is_forward;
    self->code[edge.from].n_back_edges -= !is_forward;
    return is_minimal;
}

/*
 * Completes the current traversal greedily, and stores its DFS code in `self->code` as the smallest
 * found so far.
 */
static void store_min_traversal(DfsCanonicalizer *self)
{
    self->n_back_edges = 0;
    for (uint16_t number = 0; number < self->n_vertices; number++) {
        CodeEntry *entry = &self->code[number];
        if (number >= self->n_numbered_vertices) {
            entry->parent = number - 1;
            while ((self->tree_half_edges[number] =
                        find_min_forward_edge(self, self->vertices[entry->parent])) == NO_INDEX)
                entry->parent = self->code[entry->parent].parent;
            entry->key = self->half_edges[self->tree_half_edges[number]].key;
            self->vertices[number] = self->half_edges[self->tree_half_edges[number]].to;
            self->dfs_numbers[self->vertices[number]] = number;
        }
        entry->vertex = self->vertices[number];
        entry->half_edge = self->tree_half_edges[number];
        entry->first_back_edge = self->n_back_edges;
        entry->n_back_edges = list_back_edges(self, entry->vertex, entry->half_edge,
                                              self->back_edges + self->n_back_edges);
        self->n_back_edges += entry->n_back_edges;
    }
}

static void load_graph(DfsCanonicalizer *self, const Graph *graph, bool is_directed)
{
    self->n_vertices = self->n_edges = 0;
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++)
        add_vertex(self, graph->labels[vertex]);
    for (const GraphEdge *edge = graph->edges; edge < graph->edges + graph->n_edges; edge++) {
        uint64_t label = (uint64_t)edge->label << 33;
        uint64_t key = label | graph->labels[edge->to];
        bool is_duplicate = false;
        for (uint16_t h = self->first_half_edges[edge->from]; h != NO_INDEX;
             h = self->half_edges[h].next)
            is_duplicate |= self->half_edges[h].to == edge->to && self->half_edges[h].key == key;
        add_edge(self, (uint16_t)edge->from, (uint16_t)edge->to, key,
                 label | (uint64_t)is_directed << 32 | graph->labels[edge->from], is_duplicate);
    }
}

static GraphEdge edge_from_key(uint64_t key, uint32_t from, uint32_t to, bool is_directed)
{
    bool is_reversed = is_directed ? (key >> 32 & 1) != 0 : from > to;
    return (GraphEdge){is_reversed ? to : from, is_reversed ? from : to, (uint32_t)(key >> 33)};
}

Graph dfs_code_canonicalize(DfsCanonicalizer *self, const Graph *graph, bool is_directed)
{
    load_graph(self, graph, is_directed);
    uint16_t start = 0;
    for (uint16_t vertex = 0; vertex < self->n_vertices; vertex++) {
        self->dfs_numbers[vertex] = NO_INDEX;
        start = self->labels[vertex] < self->labels[start] ? vertex : start;
    }
    self->dfs_numbers[start] = 0;
    self->vertices[0] = start;
    self->tree_half_edges[0] = NO_INDEX;
    self->n_numbered_vertices = 1;
    self->n_steps = 0;
    do
        store_min_traversal(self);
    while (!budget_is_stopped(self->budget) && find_smaller_code(self));

    GraphEdge *out = self->out_edges;
    for (uint16_t number = 0; number < self->n_vertices; number++) {
        const CodeEntry *entry = &self->code[number];
        self->out_labels[number] = self->labels[entry->vertex];
        if (number > 0)
            *out++ = edge_from_key(entry->key, entry->parent, number, is_directed);
        for (const BackEdge *back_edge = self->back_edges + entry->first_back_edge;
             back_edge < self->back_edges + entry->first_back_edge + entry->n_back_edges;
             back_edge++)
            *out++ = edge_from_key(back_edge->key, number, back_edge->target_number, is_directed);
    }
    return (Graph){self->out_labels, self->out_edges, self->n_vertices,
                   self->n_edges,    graph->count,    graph->category_counts};
}
