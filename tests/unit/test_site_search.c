/* Tests a site's validation of STEP_EXTEND tasks, and its replies to STEP_RECOUNT. */
#include "common/mining/itemsets/site_search.h"
#include "common/protocol/steps.h"
#include "tests/unit/random_baskets.h"
#include "tests/unit/suite.h"

enum { COLUMN_COUNT = 200, FIRST_MEMBER = 20, END_MEMBER = 180, ROOT_BATCH = 1 };

static RandomBaskets *generate_sparse_baskets(void)
{
    static const BasketGeneratorConfig config = {"sparse", 3000, 800, 0.012, 0.3, 30, 4, 0, 0};
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    return random_baskets_new(&config, random);
}

/* Runs STEP_EXTEND with `fields`, and returns whether the site accepts them. */
static bool run_extend_step(SiteSearch *search, const uint32_t *fields, size_t field_count,
                            Budget *budget)
{
    g_auto(Buffer) step = {.budget = budget};
    g_auto(Buffer) reply = {.budget = budget};
    for (size_t i = 0; i < field_count; i++)
        buffer_put_varint(&step, fields[i]);
    ByteReader reader = byte_reader_from_bytes(step.data, step.size);
    site_search_extend(search, &reader, COUNT_ENCODING_BIT_PACKED, &reply);
    return byte_reader_is_complete(&reader);
}

/* Returns a search in which ROOT_BATCH holds the members from FIRST_MEMBER to END_MEMBER. */
static SiteSearch *start_search(const RandomBaskets *dataset, uint32_t local_slack, Budget *budget)
{
    uint32_t columns[COLUMN_COUNT];
    for (uint32_t column = 0; column < COLUMN_COUNT; column++)
        columns[column] = column;
    RootRequest request = {.columns = columns, .n_columns = COLUMN_COUNT};
    SiteSearch *search =
        site_search_new(dataset->pooled_snapshot, &request, KIND_ALL, local_slack, 1, budget);
    const uint32_t fields[] = {ROOT_BATCH, 0, 0, 1, 0, TASK_RANGE, FIRST_MEMBER, END_MEMBER};
    CU_ASSERT_FATAL(search != nullptr &&
                    run_extend_step(search, fields, G_N_ELEMENTS(fields), budget));
    return search;
}

static void test_selected_columns_are_validated(void)
{
    static const struct {
        uint32_t member, columns[3];
        bool is_valid;
    } cases[] = {
        {50, {0, 1, 49}, true},     {50, {7, 3, 5}, true},     {150, {1, 22, 127}, true},
        {150, {1, 128, 149}, true}, {50, {3, 3, 5}, false},    {50, {3, 5, 5}, false},
        {50, {3, 5, 3}, false},     {50, {3, 5, 50}, false},   {50, {3, 5, 51}, false},
        {50, {60, 3, 5}, false},    {150, {1, 2, 150}, false},
    };
    g_autoptr(RandomBaskets) dataset = generate_sparse_baskets();
    g_autoptr(Budget) budget = budget_new(0, 0);
    SiteSearch *search = start_search(dataset, 0, budget);
    for (uint32_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        const uint32_t *columns = cases[i].columns;
        /* A valid task follows, so that the tested columns are not at the end of the step. */
        const uint32_t fields[] = {
            ROOT_BATCH + 1 + i, 0,  ROOT_BATCH, 2,          0,          TASK_LATTICE,
            cases[i].member,    3,  columns[0], columns[1], columns[2], 0,
            TASK_LATTICE,       50, 2,          0,          1};
        CU_ASSERT_EQUAL(run_extend_step(search, fields, G_N_ELEMENTS(fields), budget),
                        cases[i].is_valid);
    }
    site_search_free(search);
}

/* Appends to `reply` the recount of every column of every root member. */
static void recount_all_pairs(const RandomBaskets *dataset, uint32_t local_slack, Buffer *reply)
{
    SiteSearch *search = start_search(dataset, local_slack, reply->budget);
    g_auto(Buffer) step = {.budget = reply->budget};
    buffer_put_varint(&step, ROOT_BATCH);
    for (uint32_t member = 1; member < COLUMN_COUNT; member++) {
        buffer_put_varint(&step, 0);
        buffer_put_varint(&step, member);
        buffer_put_varint(&step, member);
        for (uint32_t column = 0; column < member; column++)
            buffer_put_varint(&step, 0);
    }
    ByteReader reader = byte_reader_from_bytes(step.data, step.size);
    site_search_recount(search, &reader, COUNT_ENCODING_BIT_PACKED, reply);
    CU_ASSERT(byte_reader_is_complete(&reader));
    site_search_free(search);
}

/* A site retains the counts of root members only if its slack is positive. */
static void test_retained_counts_equal_scanned_counts(void)
{
    g_autoptr(RandomBaskets) dataset = generate_sparse_baskets();
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(Buffer) scanned_reply = {.budget = budget};
    g_auto(Buffer) retained_reply = {.budget = budget};
    recount_all_pairs(dataset, 0, &scanned_reply);
    recount_all_pairs(dataset, 3, &retained_reply);
    CU_ASSERT(scanned_reply.size > COLUMN_COUNT * COLUMN_COUNT / 16);
    CU_ASSERT(scanned_reply.size == retained_reply.size &&
              memcmp(scanned_reply.data, retained_reply.data, scanned_reply.size) == 0);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"the selected columns of a task are validated", test_selected_columns_are_validated},
        {"retained counts equal scanned counts", test_retained_counts_equal_scanned_counts},
        CU_TEST_INFO_NULL,
    };
    return suite_run("site search", tests);
}
