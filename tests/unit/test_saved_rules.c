/*
 * Compares results that were saved to a container with newly mined results, on seeded random
 * datasets.
 */
#include "common/formats/csv_writer.h"
#include "common/knowledge/knowledge.h"
#include "tests/unit/random_baskets.h"
#include "tests/unit/suite.h"
#include "xml/result_writer.h"

enum { N_DATASETS = 25, N_QUERY_BASKETS = 12 };

static const BasketGeneratorConfig shape = {"kits",
                                            120,
                                            11,
                                            0.25,
                                            0.5,
                                            .injected_itemset_count = 3,
                                            .injected_itemset_size = 3,
                                            .duplicate_ratio = 0.2};

typedef bool (*ResultWriter)(const QueryResult *result, ByteSink sink, GError **error);

static bool has_equal_output(ResultWriter write, const QueryResult *a, const QueryResult *b)
{
    g_auto(Buffer) left_output = {.budget = a->budget};
    g_auto(Buffer) right_output = {.budget = a->budget};
    return write(a, byte_sink_from_buffer(&left_output), nullptr) &&
           write(b, byte_sink_from_buffer(&right_output), nullptr) &&
           left_output.size == right_output.size &&
           memcmp(left_output.data, right_output.data, left_output.size) == 0;
}

static QueryResult *execute_query(const RandomBaskets *dataset, const Query *query)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) sites = random_baskets_create_sites(dataset, false, 1, budget);
    QueryResult *result = random_baskets_execute(dataset, sites, query, nullptr, budget, nullptr);
    CU_ASSERT_FATAL(result != nullptr && query_result_rank(result, nullptr));
    return result;
}

static QueryResult *mine_and_save_result(KnowledgeStore *knowledge, const RandomBaskets *dataset,
                                         const char *query_text)
{
    g_autoptr(Query) query = random_baskets_parse_query(query_text);
    QueryResult *result = execute_query(dataset, query);
    g_autofree char *name = knowledge_save(knowledge, result, "tester", nullptr,
                                           &(SaveTarget){.path = "kept"}, nullptr, nullptr);
    CU_ASSERT_PTR_NOT_NULL_FATAL(name);
    return result;
}

static void for_each_dataset(void (*check_dataset)(KnowledgeStore *, const RandomBaskets *,
                                                   GRand *))
{
    for (uint32_t i = 0; i < N_DATASETS * random_baskets_get_repeat_count(); i++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(random_baskets_get_first_seed() + i);
        g_autoptr(RandomBaskets) dataset = random_baskets_new(&shape, random);
        g_autoptr(KnowledgeStore) knowledge = knowledge_open(nullptr, (XpathLimits){0}, nullptr);
        check_dataset(knowledge, dataset, random);
    }
}

static void check_round_trip(KnowledgeStore *knowledge, const RandomBaskets *dataset,
                             [[maybe_unused]] GRand *random)
{
    static const char *const query_texts[] = {
        "itemsets min-count=4 per-site", "itemsets min-count=1000", "contrast min-count=3",
        "rules min-count=5 measures=all max-consequent=2 sort=zhang per-site"};
    for (size_t i = 0; i < G_N_ELEMENTS(query_texts); i++) {
        g_autoptr(QueryResult) live_result =
            mine_and_save_result(knowledge, dataset, query_texts[i]);
        g_autoptr(Request) show_request = request_new(VERB_SHOW);
        g_auto(Reply) reply = {0};
        CU_ASSERT_FATAL(
            knowledge_execute(knowledge, show_request, live_result->budget, &reply, nullptr));
        CU_ASSERT(
            has_equal_output(result_writer_write_document, live_result, reply.content.result));
    }
}

static uint64_t n_recommendations;

static void check_recommendations(KnowledgeStore *knowledge, const RandomBaskets *dataset,
                                  GRand *random)
{
    static const char *const options[] = {"min-count=3",
                                          "min-count=3 top=2",
                                          "min-support=15%",
                                          "min-count=3 sort=lift top=3",
                                          "min-count=3 sort=p_value",
                                          "min-count=4 min-confidence=0.6",
                                          "min-count=3 min-lift=1.1",
                                          "min-count=3 filter=leverage>0.01 sort=count",
                                          "min-count=3 max-size=2",
                                          "min-count=3 min-antecedent=2 max-antecedent=3"};
    query_result_free(mine_and_save_result(knowledge, dataset,
                                           "rules min-count=3 max-consequent=2 sort=jaccard"));
    for (int i = 0; i < N_QUERY_BASKETS; i++) {
        g_autofree char *query_text =
            g_strconcat("recommend basket=unknown ",
                        options[g_rand_int(random) % G_N_ELEMENTS(options)], nullptr);
        g_autoptr(Query) query = random_baskets_parse_query(query_text);
        for (uint32_t item = 0; item < dataset->n_items; item++) {
            int choice = g_rand_int_range(random, 0, 10);
            if (choice < 5)
                query_set_option(query, choice > 0 ? "basket" : "without", dataset->items[item],
                                 nullptr);
        }
        g_autoptr(QueryResult) live_result = execute_query(dataset, query);
        g_autoptr(Request) request = request_new(VERB_RECOMMEND);
        request->query = query;
        g_auto(Reply) reply = {0};
        CU_ASSERT_FATAL(
            knowledge_execute(knowledge, request, live_result->budget, &reply, nullptr));
        CU_ASSERT(has_equal_output(csv_writer_write, live_result, reply.content.result));
        n_recommendations += query_result_get_size(live_result);
    }
}

static void test_saved_result_round_trips(void)
{
    for_each_dataset(check_round_trip);
}

static void test_saved_rules_match_live_rules(void)
{
    for_each_dataset(check_recommendations);
    CU_ASSERT(n_recommendations > N_DATASETS * N_QUERY_BASKETS);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"a saved result reads back unchanged", test_saved_result_round_trips},
        {"saved rules yield the same recommendations as live rules",
         test_saved_rules_match_live_rules},
        CU_TEST_INFO_NULL,
    };
    return suite_run("saved rules", tests);
}
