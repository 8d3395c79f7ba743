/*
 * Tests the family-wise error rate and the statistical power of adjusted p-values, on seeded random
 * data.
 */
#include <math.h>

#include "common/dataset/graph_builder.h"
#include "common/engine/local_site.h"
#include "common/mining/compare/comparison_storage.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/query/itemset_storage.h"
#include "tests/unit/random_baskets.h"
#include "tests/unit/suite.h"

constexpr uint32_t DATASET_COUNT = 200;
constexpr uint32_t MAX_FALSE_POSITIVES = DATASET_COUNT / 20;
constexpr uint32_t INJECTED_DATASET_COUNT = 20;

typedef struct {
    uint32_t basket_count, item_count;
    double probability;      /* The probability that a basket contains item 0. */
    double skew;             /* Item i is (i + 1)^skew times rarer than item 0. */
    uint32_t injected_count; /* The number of baskets to which both item 0 and item 1 are added. */
} BasketModel;

typedef struct {
    uint32_t graph_count, category_count, label_count;
    uint32_t edge_count; /* The number of edges in each graph. Each graph is a path. */
    /*
     * The number of graphs that are assigned to category 0 and receive an extra edge from a "cause"
     * vertex to an "effect" vertex.
     */
    uint32_t injected_count;
} GraphModel;

static uint32_t generate_random_index(GRand *random, uint32_t bound)
{
    return (uint32_t)g_rand_int_range(random, 0, (gint32)bound);
}

static void add_item(SegmentBuilder *builder, uint32_t item)
{
    char name[16];
    segment_builder_add_item(builder, name, (size_t)g_snprintf(name, sizeof name, "i%u", item),
                             nullptr);
}

/*
 * Draws from the geometric distribution: returns the number of failed trials before a success with
 * `probability`. Skipping absent items in this way requires few random numbers for sparse data.
 */
static double sample_geometric_gap(GRand *random, double probability)
{
    return floor(log1p(-g_rand_double(random)) / log1p(-probability));
}

static Segment *generate_baskets(const BasketModel *model, uint32_t seed, Budget *budget)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (uint32_t basket = 0; basket < model->basket_count; basket++) {
        for (uint32_t item = (uint32_t)sample_geometric_gap(random, model->probability);
             item < model->item_count;
             item += 1 + (uint32_t)sample_geometric_gap(random, model->probability)) {
            if (model->skew == 0 || g_rand_double(random) < pow(item + 1, -model->skew))
                add_item(builder, item);
        }
        for (uint32_t item = 0; basket < model->injected_count && item < 2; item++)
            add_item(builder, item);
        segment_builder_end_basket(builder, nullptr);
    }
    return segment_builder_finish(builder, nullptr);
}

static Cell format_name(char name[static 16], uint32_t number)
{
    return (Cell){name, (size_t)g_snprintf(name, 16, "n%u", number)};
}

static Segment *generate_graphs(const GraphModel *model, uint32_t seed, Budget *budget)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(SegmentBuilder) segment = segment_builder_new(nullptr, budget);
    g_autoptr(GraphBuilder) builder = graph_builder_new(segment);
    char first_name_buffer[16];
    char second_name_buffer[16];
    for (uint32_t graph = 0; graph < model->graph_count; graph++) {
        for (uint32_t vertex = 0; vertex <= model->edge_count; vertex++)
            graph_builder_add_vertex(
                builder, format_name(first_name_buffer, vertex),
                format_name(second_name_buffer, generate_random_index(random, model->label_count)),
                nullptr);
        for (uint32_t edge = 0; edge < model->edge_count; edge++)
            graph_builder_add_edge(builder, format_name(first_name_buffer, edge),
                                   format_name(second_name_buffer, edge + 1),
                                   cell_from_string("to"), 0, nullptr);
        bool has_injected_pattern = graph < model->injected_count;
        if (has_injected_pattern) {
            graph_builder_add_vertex(builder, cell_from_string("a"), cell_from_string("cause"),
                                     nullptr);
            graph_builder_add_vertex(builder, cell_from_string("b"), cell_from_string("effect"),
                                     nullptr);
            graph_builder_add_edge(builder, cell_from_string("a"), cell_from_string("b"),
                                   cell_from_string("to"), 0, nullptr);
        }
        graph_builder_set_category(
            builder,
            format_name(
                first_name_buffer,
                has_injected_pattern ? 0 : generate_random_index(random, model->category_count)),
            nullptr);
        graph_builder_end_graph(builder, &(uint64_t){0}, nullptr);
    }
    return segment_builder_finish(segment, nullptr);
}

/* Takes ownership of `segment`, and appends it to `sites` as the site `site_name`. */
static void add_site(GPtrArray *sites, const char *site_name, Segment *segment, Budget *budget)
{
    g_autoptr(Snapshot) snapshot = snapshot_new(&segment, 1, budget, nullptr);
    segment_unref(segment);
    g_ptr_array_add(sites, local_site_new(site_name, snapshot, false, 1, budget));
}

/* Returns the ranked result of `query_text` on `sites`. */
static QueryResult *run_query_at_sites(const GPtrArray *sites, const char *query_text,
                                       Budget *budget)
{
    g_autoptr(Query) query = random_baskets_parse_query(query_text);
    query->threads = 1;
    g_autoptr(GError) error = nullptr;
    g_autoptr(Federation) federation = federation_open(sites, query, budget, &error);
    QueryResult *result = federation_execute(federation, nullptr, nullptr, &error);
    if (result == nullptr || !query_result_rank(result, &error))
        g_error("%s: %s", query_text, error->message);
    return result;
}

/* Takes ownership of `segment`, and returns the ranked result of `query_text` on that segment. */
static QueryResult *run_query(Segment *segment, const char *query_text, Budget *budget)
{
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    add_site(sites, "site", segment, budget);
    return run_query_at_sites(sites, query_text, budget);
}

static void assert_error_rate(uint32_t false_positive_count, const char *query_text)
{
    printf("\n    %u of %u datasets have a false positive: %s", false_positive_count, DATASET_COUNT,
           query_text);
    CU_ASSERT(false_positive_count <= MAX_FALSE_POSITIVES);
}

/*
 * Asserts that `query_text` has a false positive on at most MAX_FALSE_POSITIVES random datasets.
 * Exactly one of `basket_model` and `graph_model` must be non-null.
 */
static void check_error_rate(const BasketModel *basket_model, const GraphModel *graph_model,
                             const char *query_text)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    uint32_t false_positive_count = 0;
    for (uint32_t seed = 0; seed < DATASET_COUNT; seed++) {
        g_autoptr(QueryResult) result =
            run_query(basket_model != nullptr ? generate_baskets(basket_model, seed, budget)
                                              : generate_graphs(graph_model, seed, budget),
                      query_text, budget);
        false_positive_count += query_result_get_size(result) > 0;
    }
    assert_error_rate(false_positive_count, query_text);
}

static void test_independent_items(void)
{
    check_error_rate(&(BasketModel){5000, 1000, 0.005, 0, 0}, nullptr,
                     "rules min-count=3 filter=adjusted_p<0.05");
    const BasketModel dense_model = {500, 10, 0.4, 0.3, 0};
    check_error_rate(&dense_model, nullptr,
                     "rules min-count=10 max-consequent=2 filter=adjusted_p<0.05");
    check_error_rate(&dense_model, nullptr,
                     "rules min-count=10 max-size=2 consequent=i0 filter=adjusted_p<0.05");
    check_error_rate(&dense_model, nullptr,
                     "recommend min-count=10 basket=i0 basket=i1 filter=adjusted_p<0.05");
    check_error_rate(&(BasketModel){300, 40, 0.4, 0.8, 0}, nullptr,
                     "rules top=1 max-size=2 filter=adjusted_p<0.05");
}

static bool is_single_item(const QueryResult *result, Itemset itemset, const char *name)
{
    return itemset.size == 1 &&
           g_str_equal(dictionary_get_text(result->items, itemset.items[0]), name);
}

static void test_detects_injected_rules(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    for (uint32_t seed = 0; seed < INJECTED_DATASET_COUNT; seed++) {
        g_autoptr(QueryResult) result =
            run_query(generate_baskets(&(BasketModel){5000, 1000, 0.005, 0, 10}, seed, budget),
                      "rules min-count=3 filter=adjusted_p<0.05", budget);
        bool is_pattern_found = false;
        for (size_t i = 0; i < query_result_get_size(result); i++) {
            Rule rule = query_result_get_rule(result, i);
            is_pattern_found |= is_single_item(result, rule.antecedent, "i0") &&
                                is_single_item(result, rule.consequent, "i1");
        }
        CU_ASSERT(is_pattern_found);
    }
}

/*
 * Checks that the correction weights of all rules sum to one. One basket contains all items, so the
 * result lists every rule of the search space.
 */
static void test_rule_weights_sum_to_one(void)
{
    static const char *const constraints[] = {
        "max-size=2",
        "max-consequent=1",
        "max-consequent=9",
        "min-size=4 max-size=6 min-consequent=2 max-consequent=4 max-antecedent=3",
        "with=i1 with=i2 without=i3 max-consequent=3",
        "antecedent=i1 consequent=i2 with=i3 not-antecedent=i4 not-consequent=i5 max-consequent=4",
        "not-antecedent=i1 not-antecedent=i2 not-consequent=i2 with=i1 min-antecedent=2",
        "consequent-any=i1 consequent-any=i2",
        "with-any=i1 with-any=*2 without-any=*3 max-consequent=9",
        "antecedent-any=i1 antecedent-any=i2 consequent-any=i2 consequent-any=i3 max-consequent=3",
        ("with-any=i1 with-any=i4 antecedent-any=i* consequent-any=i4 consequent-any=i5 with=i4 "
         "not-antecedent-any=*6 max-consequent=2"),
    };
    g_autoptr(Budget) budget = budget_new(0, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(constraints); i++) {
        g_autofree char *query_text =
            g_strconcat("rules min-count=1 measures=adjusted_p ", constraints[i], nullptr);
        g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
        for (uint32_t item = 0; item < 8; item++)
            add_item(builder, item);
        segment_builder_end_basket(builder, nullptr);
        g_autoptr(QueryResult) result =
            run_query(segment_builder_finish(builder, nullptr), query_text, budget);
        double total_weight = 0;
        for (size_t rule = 0; rule < query_result_get_size(result); rule++)
            total_weight += exp(-query_result_get_rule(result, rule).counts.log_correction);
        CU_ASSERT_DOUBLE_EQUAL(total_weight, 1, 1e-9);
    }
}

static void test_random_categories(void)
{
    check_error_rate(nullptr, &(GraphModel){200, 2, 4, 4, 0}, "graphs min-support=5% max-edges=3");
    check_error_rate(nullptr, &(GraphModel){1000, 3, 4, 2, 0}, "graphs min-support=5% max-edges=1");
    check_error_rate(nullptr, &(GraphModel){600, 20, 25, 4, 0}, "graphs min-count=4 max-edges=2");
}

static void test_detects_injected_graph_patterns(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    for (uint32_t seed = 0; seed < INJECTED_DATASET_COUNT; seed++) {
        g_autoptr(QueryResult) result =
            run_query(generate_graphs(&(GraphModel){200, 2, 4, 4, 20}, seed, budget),
                      "graphs min-support=5% max-edges=3", budget);
        bool is_pattern_found = false;
        for (size_t i = 0; i < query_result_get_size(result); i++) {
            Graph pattern = query_result_get_graph(result, i);
            for (uint32_t vertex = 0; vertex < pattern.n_vertices; vertex++)
                is_pattern_found |= g_str_equal(
                    dictionary_get_text(result->items, pattern.labels[vertex]), "cause");
        }
        CU_ASSERT(is_pattern_found);
    }
}

/* Returns the result of `query_text` on the sites "group" and "baseline" with the given models. */
static QueryResult *compare_random_sites(const BasketModel *group_model,
                                         const BasketModel *baseline_model, uint32_t seed,
                                         const char *query_text, Budget *budget)
{
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    add_site(sites, "group", generate_baskets(group_model, 2 * seed, budget), budget);
    add_site(sites, "baseline", generate_baskets(baseline_model, 2 * seed + 1, budget), budget);
    return run_query_at_sites(sites, query_text, budget);
}

static void test_comparison_error_rate(void)
{
    static const char *const query_texts[] = {
        "compare group=group significance=5% min-support=5%",
        "compare group=group significance=5% min-support=5% max-size=1",
        "compare group=group significance=5% min-support=5% min-confidence=40%",
        "compare group=group significance=5% max-size=2"};
    g_autoptr(Budget) budget = budget_new(0, 0);
    for (size_t i = 0; i < G_N_ELEMENTS(query_texts); i++) {
        uint32_t false_positive_count = 0;
        for (uint32_t seed = 0; seed < DATASET_COUNT; seed++) {
            g_autoptr(QueryResult) result = compare_random_sites(
                &(BasketModel){100, 20, 0.4, 0.6, 0}, &(BasketModel){600, 20, 0.4, 0.6, 0}, seed,
                query_texts[i], budget);
            false_positive_count += query_result_get_size(result) > 0;
        }
        assert_error_rate(false_positive_count, query_texts[i]);
    }
}

static void test_detects_injected_differences(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    for (uint32_t seed = 0; seed < INJECTED_DATASET_COUNT; seed++) {
        /* The pair is far below the minimum support in the pooled data. */
        g_autoptr(QueryResult) result = compare_random_sites(
            &(BasketModel){100, 100, 0.05, 0, 10}, &(BasketModel){3000, 100, 0.05, 0, 0}, seed,
            "compare group=group significance=5% min-support=5% min-size=2", budget);
        CU_ASSERT_FATAL(query_result_get_size(result) > 0);
        Itemset itemset =
            comparison_storage_get_items(result, comparison_storage_get(result)->patterns)
                .antecedent;
        CU_ASSERT_STRING_EQUAL(dictionary_get_text(result->items, itemset.items[0]), "i0");
        CU_ASSERT_STRING_EQUAL(dictionary_get_text(result->items, itemset.items[1]), "i1");
    }
}

/* Only i0 => i1 and its converse are productive, so every other reported rule is a false discovery.
 */
static void test_false_discovery_rate(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    double false_discovery_rate = 0;
    for (uint32_t seed = 0; seed < DATASET_COUNT; seed++) {
        g_autoptr(QueryResult) result =
            run_query(generate_baskets(&(BasketModel){500, 10, 0.3, 0, 120}, seed, budget),
                      "rules min-count=5 max-fdr=5% productive=true", budget);
        size_t true_rule_count = 0;
        for (size_t i = 0; i < query_result_get_size(result); i++) {
            Rule rule = query_result_get_rule(result, i);
            true_rule_count += (is_single_item(result, rule.antecedent, "i0") &&
                                is_single_item(result, rule.consequent, "i1")) ||
                               (is_single_item(result, rule.antecedent, "i1") &&
                                is_single_item(result, rule.consequent, "i0"));
        }
        CU_ASSERT_EQUAL_FATAL(true_rule_count, 2);
        false_discovery_rate += (1 - 2.0 / (double)query_result_get_size(result)) / DATASET_COUNT;
    }
    printf("\n    the false discovery rate of productive rules is %.4f", false_discovery_rate);
    CU_ASSERT(false_discovery_rate <= 0.05);
}

int main(void)
{
    const CU_TestInfo tests[] = {{"independent items", test_independent_items},
                                 {"planted rules", test_detects_injected_rules},
                                 {"rule weights sum to one", test_rule_weights_sum_to_one},
                                 {"random categories", test_random_categories},
                                 {"planted graph patterns", test_detects_injected_graph_patterns},
                                 {"comparison error rate", test_comparison_error_rate},
                                 {"planted differences", test_detects_injected_differences},
                                 {"false discovery rate", test_false_discovery_rate},
                                 CU_TEST_INFO_NULL};
    return suite_run("significance", tests);
}
