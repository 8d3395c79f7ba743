#include "tests/fuzz/query_fixtures.h"

#include <sanitizer/lsan_interface.h>

#include "tests/unit/private_sites_fixture.h"
#include "tests/unit/random_graphs.h"

/* In the query text, @ is replaced by the most frequent item. */
static const struct {
    const char *query_text;
    bool is_masked;
} queries[N_FUZZED_QUERIES] = {
    {"itemsets min-count=1 max-size=2", false},
    {"itemsets min-count=4 algorithm=apriori", false},
    {"itemsets min-count=4 algorithm=fp-growth", false},
    {"itemsets min-count=4 kind=closed", false},
    {"itemsets min-count=3 kind=maximal", false},
    {"itemsets min-count=3 kind=generators with=@", false},
    {"itemsets top=5 per-site", false},
    {"itemsets min-count=12 kind=closed level=all", false},
    {"rules min-count=6 max-consequent=2 non-redundant measures=all", false},
    {"recommend basket=@ basket=Unsold level=shelf", false},
    {"count itemset=@ itemset=@,unsold", false},
    {"contrast min-count=6", false},
    {"graphs min-count=2 max-edges=3", false},
    {"graphs min-count=2 directed kind=closed max-edges=3 without=Z", false},
    {"graphs min-count=3 kind=maximal with=a max-edges=3", false},
    {"graphs top=5 directed min-edges=2 max-edges=3", false},
    {"itemsets min-count=4", true},
    {"itemsets min-count=4 kind=maximal with=@", true},
    {"rules min-count=12 kind=closed level=shelf", true},
    {"count itemset=@ itemset=@,unsold", true},
};

static RandomBaskets *dataset;
static GraphCollection *graph_collection;
static PrivateSitesFixture *private_sites;

const RandomBaskets *query_fixtures_get_baskets(void)
{
    if (dataset == nullptr) {
        /*
         * The dataset has enough items to produce a prefix class whose counts use the sparse reply
         * encoding.
         */
        static const BasketGeneratorConfig shape = {"staples", 50, 160, 0.03, 0.5, 2, 4, 0.1, 0};
        g_autoptr(GRand) random = g_rand_new_with_seed(3);
        /*
         * Leak detection is disabled here, because the fixtures are never freed and LeakSanitizer
         * does not treat a pointer to a zero-size block as a reference to that block.
         */
        __lsan_disable();
        dataset = random_baskets_new(&shape, random);
        graph_collection =
            random_graphs_new(&(GraphGeneratorConfig){"small", 8, 4, 5, .label_count = 2}, random);
        private_sites = private_sites_fixture_new(dataset, false);
        __lsan_enable();
    }
    return dataset;
}

GPtrArray *query_fixtures_create_sites(size_t index, Budget *budget)
{
    query_fixtures_get_baskets();
    if (g_str_has_prefix(queries[index].query_text, "graphs"))
        return random_graphs_create_sites(graph_collection, false, 1, budget);
    return queries[index].is_masked ? private_sites_fixture_create_sites(private_sites, budget)
                                    : random_baskets_create_sites(dataset, false, 1, budget);
}

QueryResult *query_fixtures_execute(size_t index, const GPtrArray *sites, Budget *budget,
                                    GError **error)
{
    g_autoptr(GString) query_text = g_string_new(queries[index].query_text);
    g_string_replace(query_text, "@", dataset->items[0], 0);
    g_autoptr(Query) query = random_baskets_parse_query(query_text->str);
    query->threads = 1;
    return random_baskets_execute(dataset, sites, query, nullptr, budget, error);
}
