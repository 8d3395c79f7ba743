/*
 * Tests private datasets: exactness of results, the data visible to the proxy, and the checks made
 * by sites.
 */
#include "common/base/error.h"
#include "common/mining/itemsets/masked_rounds.h"
#include "common/protocol/masked_vector.h"
#include "tests/unit/oracle.h"
#include "tests/unit/private_sites_fixture.h"
#include "tests/unit/result_text.h"
#include "tests/unit/suite.h"

static const BasketGeneratorConfig generator_configs[] = {
    {"small", 40, 9, 0.35, 0.5, 2, 3, 0.1, 0},
    {"dense", 1800, 40, 0.55, 0.3, 3, 5, 0, 0},
    {"wide and dense", 500, 180, 0.3, 0.1, 4, 5, 0, 0},
    {"wide and sparse", 1500, 400, 0.012, 0.6, 30, 4, 0, 40},
    {"long baskets", 40, 400, 0.12, 0, 0, 0, 0, 0},
    {"a few staples", 900, 260, 0.05, 1.1, 10, 3, 0.2, 0},
    {"counts beyond 16 bits", 260000, 9, 0.7, 0.3, 1, 3, 0, 0},
};

/* In these templates, # is replaced by a threshold, and @ and & by two frequent items. */
static const char *const query_templates[] = {
    "itemsets min-count=#",
    "itemsets min-count=# kind=closed",
    "itemsets min-count=# kind=maximal",
    "itemsets min-count=# kind=generators",
    "itemsets top=25",
    "itemsets min-count=# with=@ without=& max-size=4",
    "itemsets min-count=# level=shelf",
    "itemsets min-count=# level=all kind=closed",
    "rules min-count=# min-confidence=0.3 non-redundant",
    "rules min-count=# consequent=@",
    "recommend min-count=# basket=@ basket=& top=10",
    "count itemset=@ itemset=@,& itemset=unsold",
};

static RandomBaskets *generate_dataset(uint32_t seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    return random_baskets_new(&generator_configs[seed % G_N_ELEMENTS(generator_configs)], random);
}

static Query *build_query(const RandomBaskets *dataset, const char *query_template)
{
    const char *level = strstr(query_template, "=shelf") ? "shelf"
                        : strstr(query_template, "=all") ? "all"
                                                         : nullptr;
    g_autofree char *threshold = g_strdup_printf("%u", oracle_find_threshold(dataset, level, 2500));
    g_autoptr(GString) query_text = g_string_new(query_template);
    g_string_replace(query_text, "#", threshold, 0);
    g_string_replace(query_text, "@", dataset->items[0], 0);
    g_string_replace(query_text, "&", dataset->items[1], 0);
    Query *query = random_baskets_parse_query(query_text->str);
    query->threads = 1;
    return query;
}

static QueryResult *execute_query(PrivateSitesFixture *fixture, const RandomBaskets *dataset,
                                  const Query *query, size_t memory_bytes, GError **error)
{
    g_autoptr(Budget) budget = budget_new(memory_bytes, 0);
    g_autoptr(GPtrArray) sites = private_sites_fixture_create_sites(fixture, budget);
    g_autoptr(QueryResult) result =
        random_baskets_execute(dataset, sites, query, nullptr, budget, error);
    return result != nullptr && query_result_rank(result, error) ? g_steal_pointer(&result)
                                                                 : nullptr;
}

static void test_results_match_pooled_data(void)
{
    size_t n_queries = 0;
    size_t n_nonempty_results = 0;
    uint32_t first_seed = random_baskets_get_first_seed();
    for (uint32_t seed = first_seed; seed < first_seed + 13 * random_baskets_get_repeat_count();
         seed++) {
        g_autoptr(RandomBaskets) dataset = generate_dataset(seed);
        g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
        for (uint32_t i = 0; i < G_N_ELEMENTS(query_templates); i++, n_queries++) {
            g_autoptr(Query) query = build_query(dataset, query_templates[i]);
            query->algorithm = (seed + i) % 3;
            query->threads = 1 + (seed / 3 + i) % 3;
            /*
             * A small memory budget forces the miner to process the search frontier in many slices.
             */
            size_t memory_bytes = seed % 2 == 1 && dataset->n_baskets < 10000 ? 12 << 20 : 0;
            g_autoptr(GError) error = nullptr;
            g_autoptr(QueryResult) result =
                execute_query(fixture, dataset, query, memory_bytes, &error);
            g_autofree char *actual = result != nullptr ? result_text_format(result) : nullptr;
            g_autofree char *expected =
                result != nullptr ? oracle_compute_result(dataset, query, result->min_count, false)
                                  : nullptr;
            bool is_correct = result != nullptr && result->baskets == dataset->n_baskets &&
                              strcmp(actual, expected) == 0;
            CU_ASSERT(is_correct);
            if (!is_correct)
                printf("\nseed %u, %s: %s", seed, query_templates[i],
                       error ? error->message : "wrong");
            n_nonempty_results += is_correct && query_result_get_size(result) > 0;
        }
    }
    CU_ASSERT(n_nonempty_results * 2 > n_queries);
}

/* Reads the header of a masked step and returns its code, leaving `step` at the step's fields. */
static StepCode read_step_code(ByteReader *step, unsigned *count_width)
{
    CU_ASSERT_EQUAL(byte_reader_read_varint(step), STEP_MASKED);
    *count_width = byte_reader_read_bounded(step, 4);
    byte_reader_read_varint(step);
    return byte_reader_read_bounded(step, UINT8_MAX);
}

static ByteReader create_byte_reader(GBytes *bytes)
{
    return byte_reader_from_bytes(g_bytes_get_data(bytes, nullptr), g_bytes_get_size(bytes));
}

/*
 * Returns the sum of the replies in `round` from the sites in the bit set `site_subset`, or nullptr
 * if the replies of `round` contain no counts.
 */
static GByteArray *sum_replies(const PrivateSitesFixture *fixture, guint round,
                               unsigned site_subset)
{
    unsigned count_width = 0;
    ByteReader step = create_byte_reader(fixture->steps->pdata[round]);
    StepCode code = read_step_code(&step, &count_width);
    if (code == STEP_HANDSHAKE || code == STEP_GET_ITEM_NAMES || code == STEP_SET_HIERARCHY_LEVEL ||
        code == STEP_PLAN_SEARCH)
        return nullptr;
    GByteArray *sum = nullptr;
    for (uint32_t site = 0; site < fixture->n_sites; site++) {
        ByteReader reply = create_byte_reader(fixture->replies[site]->pdata[round]);
        size_t length = byte_reader_read_varint(&reply);
        size_t size = masked_vector_get_size(length, count_width);
        CU_ASSERT_FATAL(byte_reader_get_remaining(&reply) == size &&
                        (sum == nullptr || sum->len == size));
        sum = sum != nullptr ? sum : g_byte_array_new_take(g_malloc0(size), size);
        if (site_subset >> site & 1)
            masked_vector_add(sum->data, reply.cursor, length, count_width);
    }
    return sum;
}

/*
 * Returns the concatenated reply sums of the sites in the bit set `site_subset`, for all rounds of
 * the latest job.
 */
static GBytes *build_transcript(const PrivateSitesFixture *fixture, unsigned site_subset)
{
    GByteArray *transcript = g_byte_array_new();
    for (guint round = 0; round < fixture->steps->len; round++) {
        g_autoptr(GByteArray) sum = sum_replies(fixture, round, site_subset);
        if (sum != nullptr)
            g_byte_array_append(transcript, sum->data, sum->len);
    }
    return g_byte_array_free_to_bytes(transcript);
}

static void test_totals_ignore_partitioning(void)
{
    /* With seed 40, the sites store their baskets in different representations. */
    uint32_t first_seed = random_baskets_get_first_seed() + 35;
    for (uint32_t seed = first_seed; seed < first_seed + 6 * random_baskets_get_repeat_count();
         seed++) {
        g_autoptr(RandomBaskets) dataset = generate_dataset(seed);
        g_autoptr(PrivateSitesFixture) partitioned_fixture =
            private_sites_fixture_new(dataset, false);
        g_autoptr(PrivateSitesFixture) pooled_fixture = private_sites_fixture_new(dataset, true);
        for (uint32_t i = 0; i < G_N_ELEMENTS(query_templates); i++) {
            g_autoptr(Query) query = build_query(dataset, query_templates[i]);
            g_autoptr(QueryResult) partitioned_result =
                execute_query(partitioned_fixture, dataset, query, 0, nullptr);
            g_autoptr(QueryResult) pooled_result =
                execute_query(pooled_fixture, dataset, query, 0, nullptr);
            CU_ASSERT_FATAL(partitioned_result != nullptr && pooled_result != nullptr);
            g_autoptr(GBytes) partitioned_transcript =
                build_transcript(partitioned_fixture, UINT_MAX);
            g_autoptr(GBytes) pooled_transcript = build_transcript(pooled_fixture, UINT_MAX);
            CU_ASSERT(g_bytes_equal(partitioned_transcript, pooled_transcript));
            if (!g_bytes_equal(partitioned_transcript, pooled_transcript))
                printf("\nseed %u, %s", seed, query_templates[i]);
        }
    }
}

/*
 * For random bytes, Pearson's chi-squared statistic has a mean of 255 and a standard deviation of
 * 23.
 */
static bool is_uniformly_random(GBytes *bytes)
{
    size_t size = 0;
    const uint8_t *data = g_bytes_get_data(bytes, &size);
    double histogram[256] = {0};
    for (size_t i = 0; i < size; i++)
        histogram[data[i]]++;
    double expected = (double)size / 256;
    double chi_square = 0;
    for (size_t value = 0; value < 256; value++)
        chi_square += (histogram[value] - expected) * (histogram[value] - expected) / expected;
    return size > 5000 && chi_square < 500;
}

static void test_partial_sums_are_random(void)
{
    g_autoptr(RandomBaskets) dataset = generate_dataset(3);
    g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
    g_autoptr(Query) query = build_query(dataset, query_templates[0]);
    query_result_free(execute_query(fixture, dataset, query, 0, nullptr));
    unsigned all_sites_mask = (1U << fixture->n_sites) - 1;
    for (unsigned site_subset = 1; site_subset <= all_sites_mask; site_subset++) {
        g_autoptr(GBytes) sums = build_transcript(fixture, site_subset);
        CU_ASSERT_EQUAL(is_uniformly_random(sums), site_subset != all_sites_mask);
    }
    /*
     * Repeating the query uses new masks, so the difference of the two transcripts is also random.
     */
    g_autoptr(GByteArray) difference = g_bytes_unref_to_array(build_transcript(fixture, 1));
    query_result_free(execute_query(fixture, dataset, query, 0, nullptr));
    g_autoptr(GBytes) second_transcript = build_transcript(fixture, 1);
    CU_ASSERT_FATAL(g_bytes_get_size(second_transcript) == difference->len);
    masked_vector_combine(difference->data, g_bytes_get_data(second_transcript, nullptr),
                          difference->len, 1, true);
    g_autoptr(GBytes) difference_bytes = g_bytes_new(difference->data, difference->len);
    CU_ASSERT(is_uniformly_random(difference_bytes));
}

static void test_checksums_detect_corruption(void)
{
    enum { VECTOR_LENGTH = 43 };
    uint32_t counts[VECTOR_LENGTH];
    uint32_t totals[VECTOR_LENGTH];
    for (uint32_t i = 0; i < VECTOR_LENGTH; i++)
        counts[i] = 2 * i + 1;
    for (unsigned count_width = 1; count_width <= 4; count_width *= 2) {
        uint8_t sum[4 * VECTOR_LENGTH + MASKED_CHECKSUM_BYTES];
        uint8_t copy[sizeof sum];
        masked_vector_encode(sum, &(CountVector){.counts = counts, .length = VECTOR_LENGTH},
                             count_width);
        memcpy(copy, sum, masked_vector_get_size(VECTOR_LENGTH, count_width));
        masked_vector_add(sum, copy, VECTOR_LENGTH, count_width);
        CU_ASSERT(masked_vector_decode(sum, VECTOR_LENGTH, count_width, totals) && totals[2] == 10);
        for (size_t bit = 0; bit < 8 * masked_vector_get_size(VECTOR_LENGTH, count_width); bit++) {
            sum[bit / 8] ^= (uint8_t)(1 << bit % 8);
            CU_ASSERT(!masked_vector_decode(sum, VECTOR_LENGTH, count_width, totals));
            sum[bit / 8] ^= (uint8_t)(1 << bit % 8);
        }
        /*
         * The checksum must also detect two errors that would cancel each other in an unweighted
         * checksum.
         */
        for (size_t index = 1; index < VECTOR_LENGTH; index++) {
            memcpy(copy, sum, masked_vector_get_size(VECTOR_LENGTH, count_width));
            copy[0]++;
            copy[index * count_width]--;
            CU_ASSERT(!masked_vector_decode(copy, VECTOR_LENGTH, count_width, totals));
        }
    }
}

static bool has_step_code(const GByteArray *step, StepCode code)
{
    ByteReader in = byte_reader_from_bytes(step->data, step->len);
    return read_step_code(&in, &(unsigned){0}) == code;
}

static void corrupt_planned_item(uint32_t site, GByteArray *step)
{
    if (site == 1 && has_step_code(step, STEP_PLAN_SEARCH))
        step->data[step->len - 2] = '?';
}

static void corrupt_counted_item(uint32_t site, GByteArray *step)
{
    uint8_t *name = memmem(step->data, step->len, "unsold", 6);
    if (site == 1 && name != nullptr)
        *name = '?';
}

static void corrupt_nonce_at_one_site(uint32_t site, GByteArray *step)
{
    if (site == 1 && has_step_code(step, STEP_AGREE_KEYS))
        step->data[step->len - STEP_HANDSHAKE_BYTES] ^= 1;
}

static void corrupt_nonce_at_all_sites([[maybe_unused]] uint32_t site, GByteArray *step)
{
    corrupt_nonce_at_one_site(1, step);
}

static void omit_last_site([[maybe_unused]] uint32_t site, GByteArray *step)
{
    if (has_step_code(step, STEP_AGREE_KEYS))
        g_byte_array_set_size(step, step->len - STEP_HANDSHAKE_BYTES - (guint)sizeof "\2s9");
}

static void repeat_serial_number([[maybe_unused]] uint32_t site, GByteArray *step)
{
    step->data[2] = MIN(step->data[2], 2);
}

static void skip_handshake([[maybe_unused]] uint32_t site, GByteArray *step)
{
    const uint8_t count_step[] = {STEP_MASKED, 4, 0, STEP_COUNT_CATALOG, 0};
    g_byte_array_append(g_byte_array_set_size(step, 0), count_step, sizeof count_step);
}

static void test_rejects_inconsistent_steps(void)
{
    static const struct {
        void (*mutate_step)(uint32_t site, GByteArray *step);
        size_t query_index;
        const char *message;
    } cases[] = {
        {corrupt_planned_item, 0, "do not cancel"},
        {corrupt_counted_item, 11, "do not cancel"},
        {corrupt_nonce_at_one_site, 0, "do not cancel"},
        {corrupt_nonce_at_all_sites, 0, "belongs to another job"},
        {omit_last_site, 0, "must participate"},
        {repeat_serial_number, 0, "duplicate step"},
        {skip_handshake, 0, "must start with exactly one handshake"},
    };
    g_autoptr(RandomBaskets) dataset = generate_dataset(1);
    g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Query) query = build_query(dataset, query_templates[cases[i].query_index]);
        g_autoptr(GError) error = nullptr;
        fixture->mutate_step = cases[i].mutate_step;
        g_autoptr(QueryResult) result = execute_query(fixture, dataset, query, 0, &error);
        CU_ASSERT(result == nullptr && strstr(error->message, cases[i].message) != nullptr);
    }
}

/* Opens the sites and completes the masking handshake. */
static Federation *open_masked_federation(const GPtrArray *sites, const Query *query,
                                          Budget *budget, SiteGroup *group)
{
    Federation *federation = federation_open(sites, query, budget, nullptr);
    *group =
        (SiteGroup){(Site **)sites->pdata,    sites->len, UINT16_MAX, budget, .is_masked = true,
                    .next_serial_number = 100};
    return federation;
}

static bool send_step_fields(Round *round, StepCode code, const uint8_t *fields, size_t n_fields)
{
    buffer_append(round_begin(round, code), fields, n_fields);
    return round_run(round);
}

/*
 * Removes one member from the first batch of tasks at site 1 by decrementing the step's last byte,
 * which encodes the task's last member.
 */
static void truncate_first_batch(uint32_t site, GByteArray *step)
{
    if (site == 1 && has_step_code(step, STEP_EXTEND) && step->data[4] == 1)
        step->data[step->len - 1]--;
}

static void test_masks_depend_on_earlier_steps(void)
{
    static const uint8_t plan_fields[] = {0, 0, 0, 0, 0, 0, 3, 1, 'a', 0, 1, 'b', 0, 1, 'c', 0};
    static const uint8_t root_task_fields[] = {1, 0, 0, 1, 0, TASK_RANGE, 0, 3};
    static const uint8_t lattice_task_fields[] = {2, 0, 1, 1, 0, TASK_LATTICE, 2, 2, 0, 1};
    g_autoptr(RandomBaskets) dataset = generate_dataset(0);
    g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
    g_autoptr(Query) query = build_query(dataset, query_templates[0]);
    for (int is_mutated = 0; is_mutated < 2; is_mutated++) {
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autoptr(GPtrArray) sites = private_sites_fixture_create_sites(fixture, budget);
        SiteGroup group;
        g_autoptr(Federation) federation = open_masked_federation(sites, query, budget, &group);
        g_auto(Round) round;
        round_init(&round, &group);
        g_auto(CountVector) sums = {.budget = budget};
        fixture->mutate_step = is_mutated ? truncate_first_batch : nullptr;
        CU_ASSERT(
            send_step_fields(&round, STEP_PLAN_SEARCH, plan_fields, sizeof plan_fields) &&
            send_step_fields(&round, STEP_EXTEND, root_task_fields, sizeof root_task_fields) &&
            send_step_fields(&round, STEP_EXTEND, lattice_task_fields, sizeof lattice_task_fields));
        CU_ASSERT_EQUAL(round_sum(&round, 4, &sums), !is_mutated);
    }
}

static void test_masks_depend_on_query(void)
{
    g_autoptr(RandomBaskets) dataset = generate_dataset(0);
    g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
    g_autoptr(Query) query = build_query(dataset, query_templates[0]);
    g_autoptr(Query) other_query = build_query(dataset, query_templates[1]);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) sites = private_sites_fixture_create_sites(fixture, budget);
    for (guint i = 0; i < sites->len; i++) {
        Site *site = sites->pdata[i];
        site->query = i == 1 ? other_query : query;
        CU_ASSERT(site->class->open(site, nullptr));
    }
    SiteGroup group = {(Site **)sites->pdata, sites->len, .budget = budget};
    g_autoptr(GError) error = nullptr;
    CU_ASSERT(!masked_rounds_open(&group, &error) && strstr(error->message, "do not cancel"));
}

/* Returns whether a private site accepts the masked step `code` after the handshake. */
static bool is_allowed_step(StepCode code)
{
    static const StepCode allowed_codes[] = {
        STEP_SET_HIERARCHY_LEVEL, STEP_PLAN_SEARCH,          STEP_EXTEND,
        STEP_COUNT_ITEMSETS,      STEP_COUNT_CATALOG,        STEP_GET_ITEM_NAMES,
        STEP_OPEN_SEQUENCES,      STEP_COUNT_SEQUENCE_ITEMS, STEP_PLAN_SEQUENCES,
        STEP_EXTEND_SEQUENCES,    STEP_OPEN_VALUES,          STEP_SELECT_VALUE_ITEMS,
        STEP_START_VALUE_SEARCH,  STEP_PROJECT_VALUES,       STEP_SUM_VALUES};
    for (size_t i = 0; i < G_N_ELEMENTS(allowed_codes); i++) {
        if (allowed_codes[i] == code)
            return true;
    }
    return false;
}

static void test_rejects_unsupported_steps(void)
{
    g_autoptr(RandomBaskets) dataset = generate_dataset(0);
    g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
    g_autoptr(Query) query = build_query(dataset, query_templates[0]);
    for (unsigned variant = 0; variant < 2 * 64; variant++) {
        StepCode code = variant / 2;
        bool is_masked = variant % 2 == 1;
        if (is_masked ? is_allowed_step(code) : code == STEP_MASKED)
            continue;
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autoptr(GPtrArray) sites = private_sites_fixture_create_sites(fixture, budget);
        SiteGroup group;
        g_autoptr(Federation) federation = open_masked_federation(sites, query, budget, &group);
        group.is_masked = is_masked;
        g_auto(Round) round;
        round_init(&round, &group);
        send_step_fields(&round, code, (const uint8_t[]){0, 0, 0, 0}, 4);
        g_autoptr(GError) error = nullptr;
        budget_check(budget, &error);
        CU_ASSERT(g_error_matches(error, FEDMINE_ERROR, ERROR_FORBIDDEN));
        CU_ASSERT_EQUAL(round.replies[0].size, 0);
    }
}

static void test_value_step_requires_roster_site_count(void)
{
    g_autoptr(RandomBaskets) dataset = generate_dataset(0);
    g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
    g_autoptr(Query) query = build_query(dataset, query_templates[0]);
    for (uint32_t site_count = 1; site_count <= fixture->n_sites + 1; site_count++) {
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autoptr(GPtrArray) sites = private_sites_fixture_create_sites(fixture, budget);
        SiteGroup group;
        g_autoptr(Federation) federation = open_masked_federation(sites, query, budget, &group);
        g_auto(Round) round;
        round_init(&round, &group);
        send_step_fields(&round, STEP_SELECT_VALUE_ITEMS,
                         (const uint8_t[]){0, (uint8_t)site_count, 0}, 3);
        /* The fixture has no values, so a step that passes the check fails for that reason. */
        const char *expected_message =
            site_count == fixture->n_sites ? "have no values" : "the roster's site count";
        g_autoptr(GError) error = nullptr;
        CU_ASSERT(!budget_check(budget, &error) &&
                  strstr(error->message, expected_message) != nullptr);
    }
}

static GRand *corruption_random;

static void flip_random_bit([[maybe_unused]] uint32_t site, GByteArray *step)
{
    if (g_rand_int_range(corruption_random, 0, 12) == 0)
        step->data[g_rand_int_range(corruption_random, 0, (int32_t)step->len)] ^=
            (uint8_t)(1U << g_rand_int_range(corruption_random, 0, 8));
}

static void test_corrupt_steps_fail_safely(void)
{
    g_autoptr(GRand) random = corruption_random = g_rand_new_with_seed(1);
    g_autoptr(RandomBaskets) dataset = generate_dataset(0);
    g_autoptr(PrivateSitesFixture) fixture = private_sites_fixture_new(dataset, false);
    fixture->mutate_step = flip_random_bit;
    size_t n_failed_queries = 0;
    for (size_t i = 0; i < 300; i++) {
        g_autoptr(Query) query =
            build_query(dataset, query_templates[i % G_N_ELEMENTS(query_templates)]);
        g_autoptr(QueryResult) result = execute_query(fixture, dataset, query, 0, nullptr);
        n_failed_queries += result == nullptr;
        if (result == nullptr)
            continue;
        g_autofree char *actual = result_text_format(result);
        g_autofree char *expected = oracle_compute_result(dataset, query, result->min_count, false);
        CU_ASSERT_STRING_EQUAL(actual, expected);
    }
    CU_ASSERT(n_failed_queries > 100 && n_failed_queries < 300);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"results are exact", test_results_match_pooled_data},
        {"totals are independent of the partitioning", test_totals_ignore_partitioning},
        {"partial sums are random", test_partial_sums_are_random},
        {"corrupt replies fail the checksums", test_checksums_detect_corruption},
        {"inconsistent or repeated steps are rejected", test_rejects_inconsistent_steps},
        {"masks depend on earlier steps", test_masks_depend_on_earlier_steps},
        {"masks depend on the query", test_masks_depend_on_query},
        {"unsupported steps are rejected", test_rejects_unsupported_steps},
        {"a value step requires the roster's site count",
         test_value_step_requires_roster_site_count},
        {"corrupt steps never produce a wrong result", test_corrupt_steps_fail_safely},
        CU_TEST_INFO_NULL,
    };
    return suite_run("masking", tests);
}
