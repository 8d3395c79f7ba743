/*
 * Tests random queries on random multigraphs, at one site and at several, against a brute-force
 * oracle.
 */
#include "common/mining/graphs/closure_search.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/query/result_codec.h"
#include "tests/unit/graph_oracle.h"
#include "tests/unit/random_baskets.h"
#include "tests/unit/random_graphs.h"
#include "tests/unit/suite.h"

enum { QUERIES_PER_COLLECTION = 8 };

typedef struct {
    const GraphCollection *collection;
    GHashTable *patterns;
    bool is_directed;
    uint32_t min_count; /* The threshold at which `patterns` was mined. */
} GroundTruth;

static uint32_t generate_random_index(GRand *random, uint32_t bound)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)bound);
}

static char *generate_query(const GroundTruth *ground_truth, GRand *random, bool is_unconstrained)
{
    static const char *const kinds[] = {"all", "closed", "maximal"};
    static const char *const labels[] = {"Z", "a", "č", "absent"};
    GString *query_text = g_string_new(ground_truth->is_directed ? "graphs directed" : "graphs");
    const char *kind = is_unconstrained ? "all" : kinds[generate_random_index(random, 3)];
    bool has_top_limit = !is_unconstrained && generate_random_index(random, 3) == 0;
    uint32_t extra_count =
        is_unconstrained
            ? 0
            : generate_random_index(random, 1 + ground_truth->collection->n_graphs / 3);
    g_string_append_printf(query_text, " kind=%s threads=%u", kind,
                           1 + generate_random_index(random, 3));
    if (has_top_limit)
        g_string_append_printf(query_text, " top=%u", 1 + generate_random_index(random, 30));
    if (!has_top_limit || ground_truth->min_count > 1 || g_str_equal(kind, "maximal") ||
        g_rand_boolean(random))
        g_string_append_printf(query_text, " min-count=%u", ground_truth->min_count + extra_count);
    uint32_t min_edges = is_unconstrained || generate_random_index(random, 3) > 0
                             ? 0
                             : 1 + generate_random_index(random, 4);
    if (min_edges > 0)
        g_string_append_printf(query_text, " min-edges=%u", min_edges);
    if (!is_unconstrained && generate_random_index(random, 3) == 0)
        g_string_append_printf(query_text, " max-edges=%u",
                               MAX(min_edges, 1) + generate_random_index(random, 4));
    for (size_t i = 0; !is_unconstrained && i < G_N_ELEMENTS(labels); i++) {
        uint32_t choice = generate_random_index(random, i < 3 ? 10 : 40);
        if (choice < 2)
            g_string_append_printf(query_text, " %s=%s", choice == 0 ? "with" : "without",
                                   labels[i]);
    }
    return g_string_free(query_text, FALSE);
}

static bool has_label_membership(const GroundTruth *ground_truth, const OraclePattern *pattern,
                                 GStrv labels, bool expected)
{
    for (; *labels != nullptr; labels++) {
        uint32_t label =
            dictionary_find(ground_truth->collection->labels, *labels, strlen(*labels));
        if ((label != DICTIONARY_NONE && (pattern->labels >> label & 1) != 0) != expected)
            return false;
    }
    return true;
}

/*
 * Returns whether `query` selects `pattern`. Closedness and maximality are evaluated on all
 * patterns, before the size and label constraints are applied.
 */
static bool is_pattern_selected(const GroundTruth *ground_truth, const Query *query,
                                const OraclePattern *pattern)
{
    const ItemConstraints *constraints = &query->itemset;
    return pattern->count >= query->min_count &&
           (query->pattern_class != KIND_CLOSED || pattern->max_extension_count < pattern->count) &&
           (query->pattern_class != KIND_MAXIMAL ||
            pattern->max_extension_count < query->min_count) &&
           pattern->n_edges >= constraints->min_size &&
           (constraints->max_size == 0 || pattern->n_edges <= constraints->max_size) &&
           has_label_membership(ground_truth, pattern, constraints->required_items, true) &&
           has_label_membership(ground_truth, pattern, constraints->excluded_items, false);
}

static int compare_ranks(const void *a, const void *b)
{
    const OraclePattern *left = *(OraclePattern *const *)a;
    const OraclePattern *right = *(OraclePattern *const *)b;
    return left->count != right->count ? (int)right->count - (int)left->count
                                       : (int)left->n_edges - (int)right->n_edges;
}

static GPtrArray *select_patterns(const GroundTruth *ground_truth, const Query *query)
{
    GPtrArray *selected_patterns = g_ptr_array_new();
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, ground_truth->patterns);
    for (void *pattern = nullptr; g_hash_table_iter_next(&iter, nullptr, &pattern);) {
        if (is_pattern_selected(ground_truth, query, pattern))
            g_ptr_array_add(selected_patterns, pattern);
    }
    g_ptr_array_sort(selected_patterns, compare_ranks);
    if (query->top > 0 && query->top < selected_patterns->len)
        g_ptr_array_set_size(selected_patterns, (gint)query->top);
    return selected_patterns;
}

static QueryResult *execute_query(const GraphCollection *collection, bool is_pooled,
                                  const Query *query, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) sites =
        random_graphs_create_sites(collection, is_pooled, query->threads, budget);
    g_autoptr(QueryResult) result =
        random_baskets_execute(&(RandomBaskets){0}, sites, query, nullptr, budget, error);
    g_auto(Buffer) packed_result = {.budget = budget};
    if (result == nullptr || is_pooled)
        return g_steal_pointer(&result);
    return result_pack(result, &packed_result, error)
               ? result_unpack(packed_result.data, packed_result.size, budget, error)
               : nullptr;
}

/*
 * Returns the oracle's entry for `graph`, and appends `graph` to `formatted_text` with the vertex
 * and edge order of `graph`. `texts` contains the labels of `graph`.
 */
static const OraclePattern *find_oracle_pattern(const GroundTruth *ground_truth,
                                                const Dictionary *texts, Graph graph,
                                                GString *formatted_text)
{
    g_autofree uint32_t *labels = g_new(uint32_t, graph.n_vertices);
    g_autofree GraphEdge *edges = g_memdup2(graph.edges, graph.n_edges * sizeof *edges);
    for (uint32_t i = 0; i < graph.n_vertices + graph.n_edges; i++) {
        GraphEdge *edge = i < graph.n_vertices ? nullptr : &edges[i - graph.n_vertices];
        const char *text =
            dictionary_get_text(texts, edge != nullptr ? edge->label : graph.labels[i]);
        *(edge != nullptr ? &edge->label : &labels[i]) =
            dictionary_find(ground_truth->collection->labels, text, strlen(text));
        if (edge != nullptr)
            g_string_append_printf(formatted_text, "%u-%u:", edge->from, edge->to);
        g_string_append_printf(formatted_text, "%s,", text);
    }
    g_string_append_printf(formatted_text, " * %u\n", graph.count);
    g_autofree char *name = graph_oracle_canonicalize(
        (Graph){labels, edges, graph.n_vertices, graph.n_edges, 0, nullptr},
        ground_truth->is_directed);
    return g_hash_table_lookup(ground_truth->patterns, name);
}

/* Returns a description of the first mismatch with the oracle, or nullptr. */
static char *verify_result(const GroundTruth *ground_truth, const Query *query, bool is_pooled,
                           GString *formatted_text)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(QueryResult) result =
        execute_query(ground_truth->collection, is_pooled, query, &error);
    if (result == nullptr || !query_result_rank(result, &error))
        return g_strdup(error->message);
    g_autoptr(GPtrArray) expected_patterns = select_patterns(ground_truth, query);
    g_autoptr(GHashTable) seen_patterns = g_hash_table_new(nullptr, nullptr);
    for (size_t i = 0; i < query_result_get_size(result); i++) {
        Graph graph = query_result_get_graph(result, i);
        size_t start = formatted_text->len;
        const OraclePattern *pattern =
            find_oracle_pattern(ground_truth, result->items, graph, formatted_text);
        const char *mismatch =
            pattern == nullptr                                   ? "is not frequent"
            : pattern->count != graph.count                      ? "has the wrong count"
            : !is_pattern_selected(ground_truth, query, pattern) ? "does not match the query"
            : !g_hash_table_add(seen_patterns, (void *)pattern)  ? "is a duplicate"
            : query_result_get_size(result) == expected_patterns->len &&
                    compare_ranks(&pattern, &expected_patterns->pdata[i])
                ? "has the wrong rank"
                : nullptr;
        if (mismatch != nullptr)
            return g_strdup_printf("the pattern %s: %s", mismatch, formatted_text->str + start);
    }
    if (query_result_get_size(result) != expected_patterns->len ||
        result->baskets != ground_truth->collection->n_graphs)
        return g_strdup_printf("%u patterns of %u graphs; expected %u of %u",
                               (unsigned)query_result_get_size(result), result->baskets,
                               expected_patterns->len, ground_truth->collection->n_graphs);
    return nullptr;
}

static char *verify_pooled_and_partitioned(const GroundTruth *ground_truth, const char *query_text)
{
    g_autoptr(Query) query = random_baskets_parse_query(query_text);
    g_autoptr(GString) pooled_text = g_string_new(nullptr);
    g_autoptr(GString) partitioned_text = g_string_new(nullptr);
    char *mismatch = verify_result(ground_truth, query, true, pooled_text);
    if (mismatch != nullptr)
        return mismatch;
    g_autofree char *partitioned_mismatch =
        verify_result(ground_truth, query, false, partitioned_text);
    if (partitioned_mismatch != nullptr)
        return g_strconcat("at several sites, ", partitioned_mismatch, nullptr);
    return g_string_equal(pooled_text, partitioned_text)
               ? nullptr
               : g_strdup("the order or representation of patterns depends on the partitioning");
}

/* Runs the closure search for `query` on the partitioned collection, without a work limit. */
static GraphList *run_closure_search(const GraphCollection *collection, const Query *query,
                                     Dictionary **labels)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) sites = random_graphs_create_sites(collection, false, 1, budget);
    SiteGroup group = {(Site **)sites->pdata, sites->len, collection->n_graphs, .budget = budget};
    for (uint32_t s = 0; s < group.n_sites; s++)
        CU_ASSERT(group.sites[s]->class->open(group.sites[s], nullptr));
    g_auto(GraphProperties) properties = {0};
    CU_ASSERT(graph_setup_prepare(&group, query, nullptr, &properties, nullptr));
    GraphSearch search = {.is_directed = query->is_directed,
                          .min_count = query->min_count,
                          .max_edges =
                              query->itemset.max_size > 0 ? query->itemset.max_size : UINT32_MAX};
    return closure_search_find_patterns(&group, &search, query->pattern_class, UINT64_MAX, labels);
}

/*
 * Compares the closure search with the oracle. Queries use that search only on graphs that are too
 * large for the oracle, so this function calls it directly.
 */
static void check_closure_search(const GroundTruth *ground_truth, const char *kind, GRand *random)
{
    g_autoptr(GString) query_text =
        g_string_new(ground_truth->is_directed ? "graphs directed" : "graphs");
    g_string_append_printf(query_text, " kind=%s min-count=%u", kind,
                           ground_truth->min_count + generate_random_index(random, 3));
    if (generate_random_index(random, 4) == 0)
        g_string_append_printf(query_text, " max-edges=%u", 1 + generate_random_index(random, 5));
    g_autoptr(Query) query = random_baskets_parse_query(query_text->str);
    g_autoptr(Dictionary) labels = nullptr;
    g_autoptr(GraphList) list = run_closure_search(ground_truth->collection, query, &labels);
    CU_ASSERT_PTR_NOT_NULL(list);
    if (list == nullptr)
        return;
    g_autoptr(GPtrArray) expected_patterns = select_patterns(ground_truth, query);
    g_autoptr(GString) formatted_text = g_string_new(nullptr);
    CU_ASSERT_EQUAL(list->length, expected_patterns->len);
    for (const Graph *graph = list->graphs; graph < list->graphs + list->length; graph++) {
        const OraclePattern *pattern =
            find_oracle_pattern(ground_truth, labels, *graph, formatted_text);
        CU_ASSERT(g_ptr_array_remove_fast(expected_patterns, (void *)pattern) &&
                  pattern->count == graph->count);
    }
}

static void check_random_collections(GraphGeneratorConfig shape, uint32_t min_count,
                                     uint32_t n_seeds)
{
    uint64_t n_patterns = 0;
    for (uint32_t i = 0; i < n_seeds * random_baskets_get_repeat_count(); i++) {
        uint32_t seed = random_baskets_get_first_seed() + i;
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        g_autoptr(GraphCollection) collection = random_graphs_new(&shape, random);
        g_autoptr(GHashTable) patterns =
            graph_oracle_mine(collection->graphs, collection->n_graphs, seed % 2, min_count);
        GroundTruth ground_truth = {collection, patterns, seed % 2, min_count};
        n_patterns += g_hash_table_size(patterns);
        for (unsigned query_index = 0; query_index < QUERIES_PER_COLLECTION; query_index++) {
            g_autofree char *query_text = generate_query(&ground_truth, random, query_index == 0);
            g_autofree char *mismatch = verify_pooled_and_partitioned(&ground_truth, query_text);
            CU_ASSERT_PTR_NULL(mismatch);
            if (mismatch != nullptr) {
                printf("\n    %s, seed %u, %s: %s\n", shape.name, seed, query_text, mismatch);
                return;
            }
        }
        if (shape.padded_vertices == 0) {
            check_closure_search(&ground_truth, "closed", random);
            check_closure_search(&ground_truth, "maximal", random);
        }
    }
    CU_ASSERT(n_patterns > n_seeds);
}

/* The expected values are the known counts of unlabeled connected graphs. */
static void test_oracle_counts_known_graphs(void)
{
    enum { CLIQUE_SIZE = 5 };
    GraphEdge edges[CLIQUE_SIZE * CLIQUE_SIZE];
    Graph clique = {(const uint32_t[CLIQUE_SIZE]){0}, edges, CLIQUE_SIZE, 0, 0, nullptr};
    for (uint32_t pair = 0; pair < CLIQUE_SIZE * CLIQUE_SIZE; pair++) {
        if (pair / CLIQUE_SIZE < pair % CLIQUE_SIZE)
            edges[clique.n_edges++] = (GraphEdge){pair / CLIQUE_SIZE, pair % CLIQUE_SIZE, 0};
    }
    g_autoptr(GHashTable) undirected_patterns = graph_oracle_mine(&clique, 1, false, 1);
    CU_ASSERT_EQUAL(g_hash_table_size(undirected_patterns), 1 + 2 + 6 + 21);
    g_autoptr(GHashTable) acyclic_patterns = graph_oracle_mine(&clique, 1, true, 1);
    CU_ASSERT_EQUAL(g_hash_table_size(acyclic_patterns), 1 + 4 + 24 + 267);
}

static void test_multigraphs_match_oracle(void)
{
    check_random_collections((GraphGeneratorConfig){"tiny", 8, 3, 6, .label_count = 1}, 1, 16);
    check_random_collections((GraphGeneratorConfig){"one label", 8, 6, 8, .label_count = 1}, 1, 12);
    check_random_collections((GraphGeneratorConfig){"two labels", 12, 5, 7, .label_count = 2}, 1,
                             12);
    check_random_collections((GraphGeneratorConfig){"many graphs", 160, 5, 7, .label_count = 3}, 2,
                             6);
}

static void test_simple_graphs_match_oracle(void)
{
    check_random_collections((GraphGeneratorConfig){"dense", 6, 6, 14, 1, .is_simple = true}, 1, 8);
    check_random_collections((GraphGeneratorConfig){"sparse", 20, 10, 13, 2, .is_simple = true}, 2,
                             10);
}

/* With few graphs and mostly distinct labels, most patterns have perfect extensions. */
static void test_distinct_labels_match_oracle(void)
{
    check_random_collections((GraphGeneratorConfig){"distinct labels", 8, 4, 10, .label_count = 3},
                             1, 12);
}

static void test_symmetric_graphs_match_oracle(void)
{
    check_random_collections((GraphGeneratorConfig){"symmetric", 6, 7, 0, 1, .is_symmetric = true},
                             1, 6);
    check_random_collections(
        (GraphGeneratorConfig){"nearly symmetric", 8, 6, 1, 2, .is_symmetric = true}, 2, 6);
}

static void test_large_graphs_match_oracle(void)
{
    check_random_collections((GraphGeneratorConfig){"over 64", 8, 5, 7, 2, .padded_vertices = 70},
                             2, 6);
    check_random_collections(
        (GraphGeneratorConfig){"over 64, simple", 8, 6, 9, 1, true, .padded_vertices = 70}, 2, 4);
    check_random_collections((GraphGeneratorConfig){"over 256", 5, 5, 6, 2, .padded_vertices = 300},
                             2, 4);
    check_random_collections(
        (GraphGeneratorConfig){"over 256, symmetric", 4, 4, 0, 1, false, true, 270}, 2, 2);
}

int main(void)
{
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    const CU_TestInfo tests[] = {
        {"the oracle counts known graphs", test_oracle_counts_known_graphs},
        {"multigraphs", test_multigraphs_match_oracle},
        {"simple graphs", test_simple_graphs_match_oracle},
        {"mostly distinct labels", test_distinct_labels_match_oracle},
        {"symmetric graphs", test_symmetric_graphs_match_oracle},
        {"large graphs", test_large_graphs_match_oracle},
        CU_TEST_INFO_NULL,
    };
    return suite_run("graph mining", tests);
}
