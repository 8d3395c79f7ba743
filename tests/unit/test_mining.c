/* Tests random queries on random basket datasets against a brute-force oracle. */
#include <sys/mman.h>
#include <unistd.h>

#include "common/formats/fimi_writer.h"
#include "common/mining/itemsets/kernels.h"
#include "common/query/result_codec.h"
#include "tests/unit/oracle.h"
#include "tests/unit/result_text.h"
#include "tests/unit/suite.h"

enum { QUERIES_PER_DATASET = 6, MAX_REPORTED_FAILURES = 5 };

/* Dataset shapes with so few items that the oracle can enumerate every itemset that occurs. */
static const BasketGeneratorConfig small_dataset_configs[] = {
    {"tiny", 6, 5, 0.5, 0, 0, 0, 0.2, 0},
    {"small", 40, 9, 0.35, 0.5, 2, 3, 0.1, 0},
    {"nearly full", 30, 9, 0.92, 0.1, 0, 0, 0.3, 0},
    {"kits", 150, 10, 0.03, 0, 4, 3, 0, 90},
};

static const BasketGeneratorConfig large_dataset_configs[] = {
    {"dense", 1800, 40, 0.55, 0.3, 3, 5, 0, 0},
    {"wide and dense", 500, 180, 0.3, 0.1, 4, 5, 0, 0},
    {"wide and sparse", 1500, 400, 0.012, 0.6, 30, 4, 0, 40},
    {"long baskets", 40, 400, 0.12, 0, 0, 0, 0, 0},
    {"repeated baskets", 2500, 150, 0.06, 0.7, 6, 6, 0.9, 0},
    {"a few staples", 900, 260, 0.05, 1.1, 10, 3, 0.2, 0},
    {"dense repeats", 3000, 30, 0.5, 0.4, 2, 6, 0.7, 300},
    {"long kits", 30, 60, 0.01, 0, 2, 11, 0, 400},
};

/*
 * Dataset shapes that are large enough for counts above 16 bits, rows partitioned among threads,
 * and very sparse rows.
 */
static const BasketGeneratorConfig extra_large_dataset_configs[] = {
    {"many baskets", 260000, 9, 0.7, 0.3, 1, 3, 0, 0},
    {"many entries", 24000, 150, 0.11, 0.5, 8, 4, 0, 0},
    {"a large catalogue", 900, 2400, 0.002, 0.2, 40, 3, 0, 0},
};

typedef enum { SMALL_SCALE, LARGE_SCALE, EXTRA_LARGE_SCALE } DatasetScale;

static const BasketGeneratorConfig *select_dataset_config(DatasetScale scale, uint32_t seed)
{
    return scale == SMALL_SCALE ? &small_dataset_configs[seed % G_N_ELEMENTS(small_dataset_configs)]
           : scale == LARGE_SCALE
               ? &large_dataset_configs[seed % G_N_ELEMENTS(large_dataset_configs)]
               : &extra_large_dataset_configs[seed % G_N_ELEMENTS(extra_large_dataset_configs)];
}

typedef struct {
    GRand *random;
    const RandomBaskets *dataset;
    bool is_small_dataset;
    const char *level;
    /*
     * The lowest minimum count at which the number of frequent itemsets is within the oracle's
     * limit.
     */
    uint32_t min_threshold;
    GString *query_text;
} QueryGenerator;

static uint32_t generate_random_in_range(QueryGenerator *generator, uint32_t min_value,
                                         uint32_t max_value)
{
    return (uint32_t)g_rand_int_range(generator->random, (int32_t)min_value,
                                      (int32_t)max_value + 1);
}

static bool generate_random_bool(QueryGenerator *generator, uint32_t n)
{
    return generate_random_in_range(generator, 1, n) == 1;
}

#define RANDOM_CHOICE(draw, ...)                                                                   \
    ((const char *[]){__VA_ARGS__}                                                                 \
         [generate_random_in_range(draw, 1, G_N_ELEMENTS(((const char *[]){__VA_ARGS__}))) - 1])

static void append_option(QueryGenerator *generator, const char *option, const char *value)
{
    g_string_append_printf(generator->query_text, " %s=%s", option, value);
}

static void append_number_option(QueryGenerator *generator, const char *option, uint32_t min_value,
                                 uint32_t max_value)
{
    g_string_append_printf(generator->query_text, " %s=%u", option,
                           generate_random_in_range(generator, min_value, max_value));
}

/*
 * Returns a random item name: usually a frequent item or a frequent item's group, and occasionally
 * an item that no site has.
 */
static const char *select_random_item(QueryGenerator *generator)
{
    uint32_t item = generate_random_in_range(generator, 0,
                                             generate_random_bool(generator, 4)
                                                 ? generator->dataset->n_items - 1
                                                 : MIN(generator->dataset->n_items - 1, 7));
    const char *group =
        generator->dataset
            ->groups[generate_random_in_range(generator, 0, HIERARCHY_LEVELS - 1)][item];
    if (generate_random_bool(generator, 40))
        return "unsold";
    return generator->level != nullptr && group != nullptr && generate_random_bool(generator, 2)
               ? group
               : generator->dataset->items[item];
}

static void generate_constraints(QueryGenerator *generator, uint32_t inverse_probability,
                                 const char *const options[4])
{
    if (generate_random_bool(generator, inverse_probability))
        append_number_option(generator, options[0], 1, 3);
    if (generate_random_bool(generator, inverse_probability))
        append_number_option(generator, options[1], 1, 4);
    for (size_t i = 2; i < 4; i++) {
        while (options[i] != nullptr && generate_random_bool(generator, inverse_probability))
            append_option(generator, options[i], select_random_item(generator));
    }
}

/* Appends `option` with some items, and with wildcard patterns that match several items. */
static void generate_selector(QueryGenerator *generator, uint32_t inverse_probability,
                              const char *option)
{
    if (!generate_random_bool(generator, inverse_probability))
        return;
    for (uint32_t n_values = generate_random_in_range(generator, 1, 3); n_values > 0; n_values--) {
        const char *item = select_random_item(generator);
        const char *last_character = g_utf8_prev_char(item + strlen(item));
        bool is_wildcard = generate_random_bool(generator, 3);
        append_option(generator, option, "");
        g_string_append_printf(generator->query_text, "%s%s", is_wildcard ? "*" : "",
                               is_wildcard ? last_character : item);
    }
}

static void generate_threshold(QueryGenerator *generator, bool can_omit_threshold)
{
    uint32_t n_baskets = generator->dataset->n_baskets;
    uint32_t count =
        generator->min_threshold + (generate_random_bool(generator, 3)
                                        ? generate_random_in_range(generator, 0, n_baskets / 4)
                                        : 0);
    if (generate_random_bool(generator, 3))
        append_number_option(
            generator, "top", 1,
            generate_random_bool(generator, 4) && generator->is_small_dataset ? 600 : 30);
    if (can_omit_threshold && generate_random_bool(generator, 4))
        return;
    if (count < n_baskets && generate_random_bool(generator, 4))
        g_string_append_printf(generator->query_text, " min-support=%u/%u", count, n_baskets);
    else
        append_number_option(generator, "min-count", count, count);
}

static void generate_itemset_options(QueryGenerator *generator, bool can_omit_threshold)
{
    const char *kind = RANDOM_CHOICE(generator, "all", "all", "closed", "maximal", "generators");
    append_option(generator, "kind", kind);
    generate_threshold(generator, generator->is_small_dataset ||
                                      (can_omit_threshold && strcmp(kind, "maximal") != 0));
    if (generator->is_small_dataset || strstr(generator->query_text->str, " min-") != nullptr) {
        generate_constraints(generator, 5,
                             (const char *[]){"min-size", "max-size", "with", "without"});
        generate_selector(generator, 4, "with-any");
        generate_selector(generator, 8, "without-any");
    }
}

static void generate_measure_options(QueryGenerator *generator)
{
    if (generate_random_bool(generator, 2))
        append_option(generator, "min-confidence",
                      RANDOM_CHOICE(generator, "0.2", "1/3", "50%", "0.8", "100%"));
    if (generate_random_bool(generator, 6))
        append_option(generator, "min-lift", RANDOM_CHOICE(generator, "0.5", "1", "1.25", "2"));
    if (generate_random_bool(generator, 2))
        append_option(generator, "sort",
                      measure_get_name(generate_random_in_range(generator, 0, N_MEASURES - 1)));
    if (generate_random_bool(generator, 3))
        append_option(generator, "measures", "all");
    while (generate_random_bool(generator, 4)) {
        append_option(generator, "filter",
                      measure_get_name(generate_random_in_range(generator, 0, N_MEASURES - 1)));
        g_string_append(generator->query_text,
                        RANDOM_CHOICE(generator, "<", "<=", ">", ">=", ">=", "="));
        g_string_append(generator->query_text,
                        RANDOM_CHOICE(generator, "-0.1", "0", "0.05", "1/3", "0.5", "1", "2"));
    }
}

static void generate_rule_options(QueryGenerator *generator)
{
    generate_itemset_options(generator, false);
    generate_measure_options(generator);
    generate_constraints(
        generator, 8,
        (const char *[]){"min-antecedent", "max-antecedent", "antecedent", "not-antecedent"});
    generate_constraints(
        generator, 6,
        (const char *[]){"min-consequent", "max-consequent", "consequent", "not-consequent"});
    generate_selector(generator, 6, "antecedent-any");
    generate_selector(generator, 10, "not-antecedent-any");
    generate_selector(generator, 5, "consequent-any");
    generate_selector(generator, 10, "not-consequent-any");
    if (generate_random_bool(generator, 3))
        append_option(generator, "non-redundant", "true");
}

static void generate_recommend_options(QueryGenerator *generator)
{
    generate_threshold(generator, generator->is_small_dataset);
    generate_measure_options(generator);
    generate_constraints(generator, 6,
                         (const char *[]){"min-antecedent", "max-antecedent", "without", nullptr});
    generate_selector(generator, 6, "without-any");
    if (generate_random_bool(generator, 6))
        append_number_option(generator, "max-size", 2, 4);
    for (uint32_t n_remaining =
             generate_random_in_range(generator, 1, generator->is_small_dataset ? 4 : 9);
         n_remaining > 0; n_remaining--)
        append_option(generator, "basket", select_random_item(generator));
}

static void generate_count_options(QueryGenerator *generator)
{
    for (uint32_t n_remaining = generate_random_in_range(generator, 1, 30); n_remaining > 0;
         n_remaining--) {
        append_option(generator, "itemset", select_random_item(generator));
        for (uint32_t n_extra_items = generate_random_in_range(generator, 0, 4); n_extra_items > 0;
             n_extra_items--)
            g_string_append_printf(generator->query_text, ",%s", select_random_item(generator));
    }
}

/* Returns a random query, or nullptr if the drawn options conflict. */
static Query *generate_query(QueryGenerator *generator, QueryKind query_kind)
{
    g_string_assign(generator->query_text, pattern_types[query_kind]->name);
    if (generator->level != nullptr)
        append_option(generator, "level", generator->level);
    if (generate_random_bool(generator, 6))
        append_option(generator, "per-site", "true");
    if (query_kind == QUERY_KIND_CONTRAST && generate_random_bool(generator, 2))
        append_option(generator, "site", RANDOM_CHOICE(generator, "s0", "s1"));
    if (query_kind == QUERY_KIND_RULES)
        generate_rule_options(generator);
    else if (query_kind == QUERY_KIND_RECOMMEND)
        generate_recommend_options(generator);
    else if (query_kind == QUERY_KIND_COUNT)
        generate_count_options(generator);
    else
        generate_itemset_options(generator, query_kind == QUERY_KIND_ITEMSETS);
    g_autoptr(Query) query = random_baskets_parse_query(generator->query_text->str);
    return query_check(query, nullptr) ? g_steal_pointer(&query) : nullptr;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GStrv split_lines(const char *text)
{
    return g_strsplit_set(text, "\n", -1);
}

static void sort_string_range(GStrv texts, size_t first, size_t end)
{
    qsort(texts + first, end - first, sizeof *texts, compare_strings);
}

/*
 * Sorts the lines and the items on each side of a rule, and truncates each line after its count.
 * Frees `text` and returns a new string to be freed with g_free().
 */
static char *normalize_order(char *text)
{
    g_auto(GStrv) lines = split_lines(text);
    g_free(text);
    for (GStrv line = lines; *line != nullptr && **line != '\0'; line++) {
        char *count = strchr(*line, '(');
        if (count != nullptr)
            count[1 + strspn(count + 1, "0123456789")] = '\0';
        g_auto(GStrv) tokens = g_strsplit_set(*line, " ", -1);
        size_t arrow_index = 0;
        while (tokens[arrow_index] != nullptr && strcmp(tokens[arrow_index], "=>") != 0)
            arrow_index++;
        sort_string_range(tokens, 0, arrow_index);
        sort_string_range(tokens, arrow_index + (tokens[arrow_index] != nullptr),
                          g_strv_length(tokens));
        g_free(*line);
        *line = g_strjoinv(" ", tokens);
    }
    sort_string_range(lines, 0, g_strv_length(lines));
    return g_strjoinv("\n", lines);
}

static QueryResult *round_trip_result(const QueryResult *result, GError **error)
{
    g_auto(Buffer) packed_result = {.budget = result->budget};
    return result_pack(result, &packed_result, error)
               ? result_unpack(packed_result.data, packed_result.size, result->budget, error)
               : nullptr;
}

/* A combination of execution options. Every combination must produce the same result. */
typedef struct {
    bool is_pooled, is_serialized, is_ranked_first;
    /*
     * Whether the result is written in FIMI format, and whether the FIMI output is streamed during
     * mining.
     */
    bool is_printed, is_streamed;
    size_t memory_bytes;
} ExecutionMode;

/*
 * Returns the result of `query` in `mode`, and stores the formatted patterns in `*formatted_text`.
 */
static QueryResult *execute_in_mode(const RandomBaskets *dataset, const Query *query,
                                    ExecutionMode mode, char **formatted_text, GError **error)
{
    g_autoptr(Budget) budget = budget_new(mode.memory_bytes, 0);
    g_autoptr(GPtrArray) sites =
        random_baskets_create_sites(dataset, mode.is_pooled, query->threads, budget);
    int fd = mode.is_printed ? memfd_create("fimi", 0) : -1;
    g_autoptr(TreeSink) stream = mode.is_streamed ? fimi_sink_new(fd, budget) : nullptr;
    g_autoptr(QueryResult) result =
        random_baskets_execute(dataset, sites, query, stream, budget, error);
    bool ok = result != nullptr && (!mode.is_ranked_first || query_result_rank(result, error));
    if (ok && mode.is_serialized) {
        g_autoptr(QueryResult) original_result = result;
        result = round_trip_result(original_result, error);
        ok = result != nullptr;
    }
    ok = ok && (mode.is_printed ? fimi_write_result(result, fd, error)
                                : query_result_rank(result, error));
    if (mode.is_printed) {
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
        ok = ok && g_file_get_contents(path, formatted_text, nullptr, error);
        close(fd);
    }
    if (ok)
        *formatted_text =
            mode.is_printed ? normalize_order(*formatted_text) : result_text_format(result);
    return ok ? g_steal_pointer(&result) : nullptr;
}

static char *format_first_difference(const char *expected, const char *actual)
{
    g_auto(GStrv) expected_lines = split_lines(expected);
    g_auto(GStrv) actual_lines = split_lines(actual);
    guint line_index = 0;
    while (expected_lines[line_index] != nullptr && actual_lines[line_index] != nullptr &&
           strcmp(expected_lines[line_index], actual_lines[line_index]) == 0)
        line_index++;
    return g_strdup_printf("line %u: expected (of %u lines) \"%s\", actual (of %u lines) \"%s\"",
                           line_index + 1, g_strv_length(expected_lines),
                           expected_lines[line_index] != nullptr ? expected_lines[line_index] : "",
                           g_strv_length(actual_lines),
                           actual_lines[line_index] != nullptr ? actual_lines[line_index] : "");
}

static size_t count_lines(const char *text)
{
    size_t line_count = 0;
    for (; *text != '\0'; text++)
        line_count += *text == '\n';
    return line_count;
}

typedef struct {
    uint32_t min_count;
    char *pattern_texts[2]; /* The expected output, indexed by ExecutionMode.is_pooled. */
    size_t n_patterns;
} ExpectedResult;

/*
 * Returns a description of the first difference between the result in `mode` and the oracle's
 * result, or nullptr if the results match.
 */
static char *find_mismatch(const RandomBaskets *dataset, const Query *query, ExecutionMode mode,
                           ExpectedResult *expected)
{
    g_autoptr(GError) error = nullptr;
    g_autofree char *actual = nullptr;
    g_autoptr(QueryResult) result = execute_in_mode(dataset, query, mode, &actual, &error);
    if (result == nullptr)
        return g_strdup(error->message);
    g_autoptr(Query) resolved_query = query_copy(query);
    resolved_query->top = result->query->top;
    bool has_threshold = query->min_count > 0 || fraction_is_set(query->min_support);
    if (expected->min_count == 0)
        expected->min_count = result->min_count;
    if (result->min_count != expected->min_count || result->baskets != dataset->n_baskets)
        return g_strdup_printf("unexpected threshold %u or basket count %u", result->min_count,
                               result->baskets);
    if (!has_threshold && !mode.is_printed && query_result_get_size(result) < result->query->top &&
        result->min_count > 1) {
        g_autofree char *all_patterns =
            oracle_compute_result(dataset, resolved_query, 1, mode.is_pooled);
        if (count_lines(all_patterns) > query_result_get_size(result) &&
            query->pattern_class != KIND_MAXIMAL)
            return g_strdup("the automatic threshold yields fewer than top patterns");
    }
    char **text = &expected->pattern_texts[mode.is_pooled && query->has_per_site_counts];
    if (*text == nullptr)
        *text = oracle_compute_result(dataset, resolved_query, result->min_count, mode.is_pooled);
    expected->n_patterns = count_lines(*text);
    g_autofree char *expected_text =
        mode.is_printed ? normalize_order(g_strdup(*text)) : g_strdup(*text);
    return strcmp(expected_text, actual) != 0 ? format_first_difference(expected_text, actual)
                                              : nullptr;
}

/*
 * Runs `query` with every algorithm on one site and on several sites, with random values for the
 * other execution options. Returns the expected number of patterns.
 */
static size_t check_query(QueryGenerator *generator, Query *query, const char *label)
{
    static unsigned n_failures;
    ExpectedResult expected = {query->min_count, {nullptr}, 0};
    if (fraction_is_set(query->min_support))
        expected.min_count =
            (uint32_t)(query->min_support.numerator * generator->dataset->n_baskets /
                       query->min_support.denominator);
    size_t n_kernels = 1;
    while (kernels_get_supported(n_kernels) != nullptr)
        n_kernels++;
    size_t first_kernel_index = generate_random_in_range(generator, 0, 5);
    static const Algorithm algorithms[] = {ALGORITHM_AUTO, ALGORITHM_APRIORI, ALGORITHM_FP_GROWTH,
                                           ALGORITHM_AUTO};
    for (size_t variant = 0; variant < 2 * G_N_ELEMENTS(algorithms); variant++) {
        ExecutionMode mode = {variant % 2 == 0 && query->type->id != QUERY_KIND_CONTRAST,
                              generate_random_bool(generator, 2),
                              generate_random_bool(generator, 4),
                              .is_printed = generate_random_bool(generator, 2)};
        mode.is_printed &= !query->has_per_site_counts;
        mode.is_streamed = mode.is_printed && generate_random_bool(generator, 2);
        /* A small memory budget forces the miner to process the search frontier in many slices. */
        mode.memory_bytes =
            generate_random_bool(generator, 2) && generator->dataset->n_baskets < 10000 ? 24 << 20
                                                                                        : 0;
        query->algorithm = algorithms[variant / 2];
        query->threads =
            generate_random_bool(generator, 2) ? 1 : generate_random_in_range(generator, 2, 4);
        kernels_set_active(kernels_get_supported((first_kernel_index + variant / 3) % n_kernels));
        g_autofree char *mismatch = find_mismatch(generator->dataset, query, mode, &expected);
        CU_ASSERT_PTR_NULL(mismatch);
        if (mismatch != nullptr && n_failures++ < MAX_REPORTED_FAILURES)
            printf("\n%s: %s\n  algorithm %d, %u threads, %s, pooled %d, packed %d, printed %d, "
                   "streamed %d\n  %s\n",
                   label, generator->query_text->str, query->algorithm, query->threads,
                   kernels_get_active()->name, mode.is_pooled, mode.is_serialized, mode.is_printed,
                   mode.is_streamed, mismatch);
        if (mismatch != nullptr)
            break;
    }
    g_free(expected.pattern_texts[0]);
    g_free(expected.pattern_texts[1]);
    return expected.n_patterns;
}

static void check_random_datasets(QueryKind query_kind, DatasetScale scale, uint32_t n_datasets)
{
    size_t n_queries = 0;
    size_t n_nonempty = 0;
    uint32_t first_seed = random_baskets_get_first_seed();
    for (uint32_t seed = first_seed;
         seed < first_seed + n_datasets * random_baskets_get_repeat_count(); seed++) {
        const BasketGeneratorConfig *shape = select_dataset_config(scale, seed);
        g_autoptr(GRand) random = g_rand_new_with_seed(seed * N_QUERY_KINDS + query_kind);
        g_autoptr(RandomBaskets) dataset = random_baskets_new(shape, random);
        g_autoptr(GString) query_text = g_string_new(nullptr);
        g_autofree char *label = g_strdup_printf("seed %u, %s", seed, shape->name);
        QueryGenerator generator = {random, dataset, scale == SMALL_SCALE,
                                    .query_text = query_text};
        generator.level = generate_random_bool(&generator, 3)
                              ? RANDOM_CHOICE(&generator, "shelf", "aisle", "all", "all")
                              : nullptr;
        generator.min_threshold = oracle_find_threshold(
            dataset, generator.level, query_kind == QUERY_KIND_ITEMSETS ? 6000 : 2500);
        for (int i = 0; i < (scale == EXTRA_LARGE_SCALE ? 3 : QUERIES_PER_DATASET); i++) {
            g_autoptr(Query) query = generate_query(&generator, query_kind);
            n_queries += query != nullptr;
            n_nonempty += query != nullptr && check_query(&generator, query, label) > 0;
        }
    }
    /* Empty results match trivially, so more than a fifth of the results must be nonempty. */
    CU_ASSERT(n_nonempty * 5 > n_queries);
}

static void test_itemsets_match_oracle(void)
{
    check_random_datasets(QUERY_KIND_ITEMSETS, SMALL_SCALE, 40);
}

static void test_large_dataset_itemsets_match_oracle(void)
{
    check_random_datasets(QUERY_KIND_ITEMSETS, LARGE_SCALE, 16);
    check_random_datasets(QUERY_KIND_ITEMSETS, EXTRA_LARGE_SCALE, 3);
}

static void test_rules_match_oracle(void)
{
    check_random_datasets(QUERY_KIND_RULES, SMALL_SCALE, 40);
    check_random_datasets(QUERY_KIND_RULES, LARGE_SCALE, 8);
}

static void test_recommendations_match_oracle(void)
{
    check_random_datasets(QUERY_KIND_RECOMMEND, SMALL_SCALE, 24);
    check_random_datasets(QUERY_KIND_RECOMMEND, LARGE_SCALE, 8);
}

static void test_counts_match_oracle(void)
{
    check_random_datasets(QUERY_KIND_COUNT, SMALL_SCALE, 8);
    check_random_datasets(QUERY_KIND_COUNT, LARGE_SCALE, 8);
}

static void test_contrasts_match_oracle(void)
{
    check_random_datasets(QUERY_KIND_CONTRAST, SMALL_SCALE, 16);
    check_random_datasets(QUERY_KIND_CONTRAST, LARGE_SCALE, 3);
}

int main(void)
{
    (void)setvbuf(stdout, nullptr, _IOLBF, 0);
    const CU_TestInfo tests[] = {
        {"itemsets", test_itemsets_match_oracle},
        {"itemsets of many items", test_large_dataset_itemsets_match_oracle},
        {"rules", test_rules_match_oracle},
        {"recommendations", test_recommendations_match_oracle},
        {"counts", test_counts_match_oracle},
        {"contrasts", test_contrasts_match_oracle},
        CU_TEST_INFO_NULL,
    };
    return suite_run("mining", tests);
}
