/*
 * Tests categories and mixed hierarchy levels against a brute-force oracle, which relabels each
 * graph with every combination of ancestor labels. Collections are partitioned at random, and some
 * are replicated until sites merge duplicate graphs.
 */
#include <math.h>

#include "common/dataset/graph_builder.h"
#include "common/engine/federation.h"
#include "common/engine/local_site.h"
#include "common/mining/graphs/characteristic.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/query/result_codec.h"
#include "tests/unit/graph_oracle.h"
#include "tests/unit/random_baskets.h"
#include "tests/unit/suite.h"

enum {
    GRAPH_COUNT = 12,
    VERTEX_COUNT = 4,
    MAX_EDGE_COUNT = 5,
    MAX_CATEGORY_COUNT = 3,
    SITE_COUNT = 3,
    LARGE_COPY_COUNT = 2500
};
enum { LEAF_LABEL_COUNT = 5, FIRST_EDGE_LABEL = 8 };
#define NO_ID UINT32_MAX

static const char *const label_names[] = {"pear", "apple",      "bread",      "stone",
                                          "Salt", "kind:fruit", "aisle:food", "kind:mineral",
                                          "x",    "stone"};
static const uint32_t parent_labels[] = {5, 5, 6, NO_ID, 7, 6, NO_ID, NO_ID};
static const char *const category_names[] = {"lost", "open", "won", ""};

typedef struct {
    uint32_t labels[VERTEX_COUNT];
    GraphEdge edges[MAX_EDGE_COUNT];
    uint32_t n_edges, category, site;
} TestGraph;

typedef struct {
    TestGraph cases[GRAPH_COUNT];
    uint32_t copy_count;
    bool is_directed, is_categorized, has_mixed_levels, uses_hierarchy_file;
    uint32_t n_categories, category_sizes[MAX_CATEGORY_COUNT];
    /* Maps the canonical string of a pattern to its case count in each category. */
    GHashTable *pattern_counts;
} Fixture;

static uint32_t generate_random_index(GRand *random, uint32_t bound)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)bound);
}

static uint32_t find_label_id(const char *text)
{
    uint32_t id = 0;
    while (strcmp(label_names[id], text) != 0)
        id++;
    return id;
}

static void collect_relabeled_patterns(const Fixture *fixture, TestGraph test_graph,
                                       uint32_t vertex, GHashTable *pattern_names)
{
    for (; vertex < VERTEX_COUNT && test_graph.labels[vertex] != NO_ID;
         test_graph.labels[vertex] =
             fixture->has_mixed_levels ? parent_labels[test_graph.labels[vertex]] : NO_ID)
        collect_relabeled_patterns(fixture, test_graph, vertex + 1, pattern_names);
    if (vertex < VERTEX_COUNT)
        return;
    Graph graph = {test_graph.labels, test_graph.edges, VERTEX_COUNT,
                   .n_edges = test_graph.n_edges};
    g_autoptr(GHashTable) patterns = graph_oracle_mine(&graph, 1, fixture->is_directed, 1);
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, patterns);
    for (void *name = nullptr; g_hash_table_iter_next(&iter, &name, nullptr);)
        g_hash_table_add(pattern_names, g_strdup(name));
}

static void count_graph_patterns(Fixture *fixture, const TestGraph *test_graph)
{
    g_autoptr(GHashTable) pattern_names =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    collect_relabeled_patterns(fixture, *test_graph, 0, pattern_names);
    fixture->category_sizes[test_graph->category]++;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, pattern_names);
    for (void *name = nullptr; g_hash_table_iter_next(&iter, &name, nullptr);) {
        if (!g_hash_table_contains(fixture->pattern_counts, name))
            g_hash_table_insert(fixture->pattern_counts, g_strdup(name),
                                g_new0(uint32_t, MAX_CATEGORY_COUNT));
        ((uint32_t *)g_hash_table_lookup(fixture->pattern_counts, name))[test_graph->category]++;
    }
}

static void generate_test_graphs(Fixture *fixture, GRand *random)
{
    fixture->n_categories = fixture->is_categorized ? 2 + generate_random_index(random, 2) : 1;
    fixture->pattern_counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (uint32_t i = 0; i < GRAPH_COUNT; i++) {
        TestGraph *test_graph = &fixture->cases[i];
        *test_graph = (TestGraph){.n_edges = 1 + generate_random_index(random, MAX_EDGE_COUNT),
                                  .site = generate_random_index(random, SITE_COUNT)};
        for (uint32_t v = 0; v < VERTEX_COUNT; v++)
            test_graph->labels[v] =
                generate_random_index(random, 1 + generate_random_index(random, LEAF_LABEL_COUNT));
        for (GraphEdge *edge = test_graph->edges; edge < test_graph->edges + MAX_EDGE_COUNT;
             edge++) {
            edge->from = generate_random_index(random, VERTEX_COUNT);
            edge->to = generate_random_index(random, VERTEX_COUNT);
            edge->label = find_label_id(
                label_names[FIRST_EDGE_LABEL + (generate_random_index(random, 5) == 0)]);
        }
        test_graph->category =
            i < fixture->n_categories ? i : generate_random_index(random, fixture->n_categories);
        if (fixture->is_categorized && i == GRAPH_COUNT - 1 && g_rand_boolean(random))
            test_graph->category = MAX_CATEGORY_COUNT;
        else
            count_graph_patterns(fixture, test_graph);
    }
}

static void store_test_graph(const Fixture *fixture, const TestGraph *test_graph,
                             uint32_t vertex_rotation, GraphBuilder *builder)
{
    static const char *const ids[] = {"0", "1", "2", "3"};
    for (uint32_t v = 0; v < VERTEX_COUNT; v++)
        graph_builder_add_vertex(
            builder, cell_from_string(ids[v]),
            cell_from_string(
                label_names[test_graph->labels[(v + VERTEX_COUNT - vertex_rotation % VERTEX_COUNT) %
                                               VERTEX_COUNT]]),
            nullptr);
    for (uint32_t e = 0; e < test_graph->n_edges; e++) {
        GraphEdge edge = test_graph->edges[(e + vertex_rotation) % test_graph->n_edges];
        graph_builder_add_edge(builder,
                               cell_from_string(ids[(edge.from + vertex_rotation) % VERTEX_COUNT]),
                               cell_from_string(ids[(edge.to + vertex_rotation) % VERTEX_COUNT]),
                               cell_from_string(label_names[edge.label]), 0, nullptr);
    }
    if (fixture->is_categorized)
        graph_builder_set_category(builder, cell_from_string(category_names[test_graph->category]),
                                   nullptr);
    graph_builder_end_graph(builder, &(uint64_t){0}, nullptr);
}

static Segment *build_segment(const Fixture *fixture, uint32_t site, Budget *budget)
{
    g_autoptr(SegmentBuilder) segment = segment_builder_new(nullptr, budget);
    g_autoptr(GraphBuilder) builder = graph_builder_new(segment);
    for (const TestGraph *test_graph = fixture->cases; test_graph < fixture->cases + GRAPH_COUNT;
         test_graph++) {
        for (uint32_t copy = 0; test_graph->site == site && copy < fixture->copy_count; copy++)
            store_test_graph(fixture, test_graph, copy, builder);
    }
    for (uint32_t label = 0;
         fixture->has_mixed_levels && !fixture->uses_hierarchy_file && label < FIRST_EDGE_LABEL;
         label++) {
        if (parent_labels[label] != NO_ID)
            graph_builder_set_parent(builder, cell_from_string(label_names[label]),
                                     cell_from_string(label_names[parent_labels[label]]), nullptr);
    }
    return segment_builder_finish(segment, nullptr);
}

static Hierarchy *make_hierarchy(Budget *budget)
{
    static const char *const rows[][3] = {{"pear", "fruit", "food"},
                                          {"apple", "fruit", "food"},
                                          {"bread", "", "food"},
                                          {"Salt", "mineral", ""}};
    Hierarchy *hierarchy =
        hierarchy_new((const char *[]){"kind", "aisle", nullptr}, budget, nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
        hierarchy_add(hierarchy, rows[i][0], rows[i] + 1, nullptr);
    return hierarchy;
}

static QueryResult *execute_query(const Fixture *fixture, Segment **segments, bool is_pooled,
                                  const char *query_text)
{
    g_autofree char *line =
        g_strconcat("graphs threads=2 ", fixture->is_directed ? "directed " : "",
                    fixture->uses_hierarchy_file ? "level=all " : "", query_text, nullptr);
    g_autoptr(Query) query = random_baskets_parse_query(line);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(Hierarchy) hierarchy = make_hierarchy(budget);
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (uint32_t site = 0; site < (is_pooled ? 1 : SITE_COUNT); site++) {
        g_autoptr(Snapshot) snapshot =
            snapshot_new(segments + site, is_pooled ? SITE_COUNT : 1, budget, nullptr);
        g_ptr_array_add(sites, local_site_new(label_names[site], snapshot, false, 2, budget));
    }
    g_autoptr(GError) error = nullptr;
    g_autoptr(Federation) federation = federation_open(sites, query, budget, &error);
    g_autoptr(QueryResult) result = federation_execute(federation, hierarchy, nullptr, &error);
    g_auto(Buffer) packed_result = {.budget = budget};
    if (result == nullptr || !query_result_rank(result, &error) ||
        !result_pack(result, &packed_result, &error))
        g_error("%s: %s", line, error->message);
    QueryResult *unpacked_result =
        result_unpack(packed_result.data, packed_result.size, budget, &error);
    if (unpacked_result == nullptr)
        g_error("%s: %s", line, error->message);
    return unpacked_result;
}

/*
 * Returns the canonical string of pattern `index`, in which the label of `generalized_vertex` is
 * replaced by the parent label. No label is replaced if `generalized_vertex` is NO_ID. Returns
 * nullptr if the vertex or the parent label does not exist.
 */
static char *canonicalize_pattern(const Fixture *fixture, const QueryResult *result, size_t index,
                                  uint32_t generalized_vertex)
{
    Graph graph = query_result_get_graph(result, index);
    uint32_t labels[VERTEX_COUNT];
    GraphEdge edges[MAX_EDGE_COUNT];
    for (uint32_t v = 0; v < graph.n_vertices; v++)
        labels[v] = find_label_id(dictionary_get_text(result->items, graph.labels[v]));
    for (uint32_t e = 0; e < graph.n_edges; e++)
        edges[e] =
            (GraphEdge){graph.edges[e].from, graph.edges[e].to,
                        find_label_id(dictionary_get_text(result->items, graph.edges[e].label))};
    if (generalized_vertex != NO_ID &&
        (generalized_vertex >= graph.n_vertices ||
         (labels[generalized_vertex] = parent_labels[labels[generalized_vertex]]) == NO_ID))
        return nullptr;
    return graph_oracle_canonicalize(
        (Graph){labels, edges, graph.n_vertices, .n_edges = graph.n_edges}, fixture->is_directed);
}

/*
 * Returns true if, in some category, the pattern with the per-category `counts` has a support of at
 * least `min_support_percent` percent and an interestingness of at least
 * `min_interestingness_quarters` / 4.
 */
static bool is_expected_pattern(const Fixture *fixture, const uint32_t *counts,
                                uint32_t min_support_percent, uint64_t min_interestingness_quarters)
{
    /* The least common multiple of all integers up to GRAPH_COUNT. */
    enum { COMMON_MULTIPLE = 27720 };
    uint64_t sum = 0;
    bool expected = false;
    for (uint32_t c = 0; c < fixture->n_categories; c++)
        sum += counts[c] * COMMON_MULTIPLE / fixture->category_sizes[c];
    for (uint32_t c = 0; c < fixture->n_categories; c++) {
        uint64_t category_support = counts[c] * COMMON_MULTIPLE / fixture->category_sizes[c];
        expected |=
            100 * counts[c] >= min_support_percent * fixture->category_sizes[c] &&
            4 * category_support * fixture->n_categories >= min_interestingness_quarters * sum;
    }
    return expected;
}

static bool result_matches_oracle(const Fixture *fixture, const QueryResult *result,
                                  uint32_t min_support_percent,
                                  uint32_t min_interestingness_quarters)
{
    g_autoptr(GHashTable) seen_patterns = g_hash_table_new(nullptr, nullptr);
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        g_autofree char *name = canonicalize_pattern(fixture, result, i, NO_ID);
        uint32_t *counts = g_hash_table_lookup(fixture->pattern_counts, name);
        Graph graph = query_result_get_graph(result, i);
        if (counts == nullptr ||
            !is_expected_pattern(fixture, counts, min_support_percent,
                                 min_interestingness_quarters) ||
            !g_hash_table_add(seen_patterns, counts))
            return false;
        for (uint32_t c = 0; c < fixture->n_categories; c++) {
            if ((fixture->is_categorized ? graph.category_counts[c] : graph.count) !=
                counts[c] * fixture->copy_count)
                return false;
        }
    }
    uint64_t n_expected_patterns = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, fixture->pattern_counts);
    for (void *counts = nullptr; g_hash_table_iter_next(&iter, nullptr, &counts);)
        n_expected_patterns +=
            is_expected_pattern(fixture, counts, min_support_percent, min_interestingness_quarters);
    return n_expected_patterns == query_result_get_size(result);
}

/*
 * Formats the patterns of `result` in rank order. If `omits_generalizations` is true, omits each
 * pattern that generalizes another pattern.
 */
static char *format_patterns(const Fixture *fixture, const QueryResult *result,
                             bool omits_generalizations)
{
    g_autoptr(GHashTable) generalizations =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (size_t i = 0; omits_generalizations && i < query_result_get_size(result) * VERTEX_COUNT;
         i++) {
        char *name = canonicalize_pattern(fixture, result, i / VERTEX_COUNT, i % VERTEX_COUNT);
        if (name != nullptr)
            g_hash_table_add(generalizations, name);
    }
    GString *out = g_string_new(nullptr);
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        g_autofree char *name = canonicalize_pattern(fixture, result, i, NO_ID);
        if (!g_hash_table_contains(generalizations, name))
            g_string_append_printf(out, "%s %u\n", name, query_result_get_graph(result, i).count);
    }
    return g_string_free(out, FALSE);
}

/*
 * Returns whether the multiple-testing correction of `result` accounts for at least as many
 * patterns of each size as `result` contains.
 */
static bool correction_covers_patterns(const QueryResult *result)
{
    const Categories *categories = query_result_get_categories(result);
    double weights[MAX_EDGE_COUNT + 1] = {};
    for (size_t i = 0; categories != nullptr && i < query_result_get_size(result); i++) {
        uint32_t size = query_result_get_graph(result, i).n_edges;
        weights[size] +=
            categories->length * exp(-correction_get_log_factor(&categories->correction, size));
        if (weights[size] * size * (size + 1) > 1 + 1e-9)
            return false;
    }
    return true;
}

static const char *find_mismatch(const Fixture *fixture, Segment **segments, GRand *random,
                                 uint64_t *total_pattern_count)
{
    uint32_t min_support_percent =
        10 + 10 * generate_random_index(random, fixture->is_categorized ? 5 : 3);
    uint32_t min_interestingness_quarters =
        fixture->is_categorized ? generate_random_index(random, 9) : 0;
    g_autofree char *query_text = g_strdup_printf(
        fixture->is_categorized ? "min-support=%u%% significance=1 min-interestingness=%u/4"
                                : "min-support=%u%%",
        min_support_percent, min_interestingness_quarters);
    g_autofree char *full_query_text = g_strconcat(query_text, " keep-redundant", nullptr);
    g_autoptr(QueryResult) full_result = execute_query(fixture, segments, false, full_query_text);
    *total_pattern_count += query_result_get_size(full_result);
    if (!result_matches_oracle(fixture, full_result, min_support_percent,
                               min_interestingness_quarters))
        return "patterns or counts differ from brute force";
    if (!correction_covers_patterns(full_result))
        return "there are more patterns than the correction allows for";
    g_autoptr(QueryResult) pooled_result = execute_query(fixture, segments, true, query_text);
    g_autoptr(QueryResult) partitioned_result = execute_query(fixture, segments, false, query_text);
    g_autofree char *pooled_text = format_patterns(fixture, pooled_result, false);
    g_autofree char *partitioned_text = format_patterns(fixture, partitioned_result, false);
    g_autofree char *most_specific_text = format_patterns(fixture, full_result, true);
    if (!g_str_equal(pooled_text, partitioned_text))
        return "the result depends on the partitioning";
    if ((query_result_get_size(full_result) == 0) !=
        (query_result_get_size(partitioned_result) == 0))
        return "every pattern was filtered out";
    return fixture->is_categorized || !fixture->has_mixed_levels ||
                   g_str_equal(most_specific_text, partitioned_text)
               ? nullptr
               : "the patterns are not the most specific";
}

static void check_random_cases(Fixture shape, uint32_t n_seeds)
{
    uint64_t total_pattern_count = 0;
    g_autoptr(Budget) budget = budget_new(0, 0);
    for (uint32_t i = 0; i < n_seeds * random_baskets_get_repeat_count(); i++) {
        uint32_t seed = random_baskets_get_first_seed() + i;
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        Fixture fixture = shape;
        fixture.is_directed = seed % 2;
        fixture.uses_hierarchy_file = fixture.has_mixed_levels && seed / 2 % 2;
        generate_test_graphs(&fixture, random);
        Segment *segments[SITE_COUNT];
        for (uint32_t site = 0; site < SITE_COUNT; site++)
            segments[site] = build_segment(&fixture, site, budget);
        const char *mismatch = find_mismatch(&fixture, segments, random, &total_pattern_count);
        CU_ASSERT_PTR_NULL(mismatch);
        if (mismatch != nullptr)
            printf("\n    seed %u: %s\n", seed, mismatch);
        for (uint32_t site = 0; site < SITE_COUNT; site++)
            segment_unref(segments[site]);
        g_hash_table_unref(fixture.pattern_counts);
    }
    CU_ASSERT(total_pattern_count > n_seeds);
}

static void test_categories_match_oracle(void)
{
    check_random_cases((Fixture){.copy_count = 1, .is_categorized = true}, 60);
}

static void test_mixed_levels_match_oracle(void)
{
    check_random_cases((Fixture){.copy_count = 1, .has_mixed_levels = true}, 12);
    check_random_cases((Fixture){.copy_count = 1, .has_mixed_levels = true, .is_categorized = true},
                       12);
}

static void test_merged_graphs_match_oracle(void)
{
    check_random_cases((Fixture){.copy_count = LARGE_COPY_COUNT}, 4);
    check_random_cases((Fixture){.copy_count = LARGE_COPY_COUNT, .has_mixed_levels = true}, 2);
    check_random_cases(
        (Fixture){.copy_count = LARGE_COPY_COUNT, .has_mixed_levels = true, .is_categorized = true},
        4);
}

int main(void)
{
    const CU_TestInfo tests[] = {{"categories", test_categories_match_oracle},
                                 {"mixed levels", test_mixed_levels_match_oracle},
                                 {"merged graphs", test_merged_graphs_match_oracle},
                                 CU_TEST_INFO_NULL};
    return suite_run("graph categories", tests);
}
