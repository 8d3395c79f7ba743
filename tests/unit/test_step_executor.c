/* Tests the step table, and the errors for malformed steps and replies. */
#include "common/engine/local_site.h"
#include "common/engine/site_job.h"
#include "common/protocol/round.h"
#include "tests/unit/suite.h"

static void test_every_code_has_a_type(void)
{
    for (StepCode code = STEP_SET_HIERARCHY_LEVEL; code <= STEP_FIND_LABELLED_ITEMS; code++) {
        const StepType *type = step_get_type(code);
        CU_ASSERT(type->name != nullptr && g_str_has_prefix(type->name, "STEP_"));
    }
    const StepType *unknown_step_type = step_get_type(UINT64_MAX);
    CU_ASSERT(unknown_step_type->handler == HANDLER_NONE &&
              unknown_step_type->reduction == REDUCE_UNSUPPORTED &&
              !unknown_step_type->is_maskable);
}

static void assert_stop_reason(const Budget *budget, const char *expected)
{
    g_autoptr(GError) error = nullptr;
    CU_ASSERT_FATAL(!budget_check(budget, &error));
    CU_ASSERT(g_error_matches(error, FEDMINE_ERROR, ERROR_PROTOCOL));
    CU_ASSERT_STRING_EQUAL(error->message, expected);
}

static void test_malformed_step_stops_job(void)
{
    static const struct {
        uint8_t bytes[4];
        size_t size;
        const char *expected;
    } cases[] = {
        {{0}, 0, "malformed unknown step request: decoding failed at byte 0 of 0"},
        {{99, 0}, 2, "malformed unknown step request: decoding failed at byte 1 of 2"},
        {{STEP_GROW, 1, 0}, 3, "malformed STEP_GROW request: decoding failed at byte 1 of 3"},
        {{STEP_HISTORY, 0}, 2, "malformed STEP_HISTORY request: decoding failed at byte 1 of 2"},
        {{STEP_DESCRIBE, 0}, 2, "malformed STEP_DESCRIBE request: decoding failed at byte 1 of 2"},
        {{STEP_COUNT_ITEMS, 0, 9, 0},
         4,
         "malformed STEP_COUNT_ITEMS request: decoding failed at byte 3 of 4"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Budget) budget = budget_new(0, 0);
        g_autoptr(Snapshot) snapshot = snapshot_new(nullptr, 0, budget, nullptr);
        g_autoptr(StepExecutor) executor = &site_job_new(snapshot, nullptr, 1, budget)->executor;
        g_auto(Buffer) reply = {.budget = budget};
        CU_ASSERT(!step_executor_execute(executor, cases[i].bytes, cases[i].size, &reply, nullptr));
        assert_stop_reason(budget, cases[i].expected);
    }
}

static void test_malformed_reply_names_step(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(Snapshot) snapshot = snapshot_new(nullptr, 0, budget, nullptr);
    g_autoptr(Site) site = local_site_new("north", snapshot, false, 1, budget);
    CU_ASSERT_FATAL(site->class->open(site, nullptr));
    SiteGroup group = {.sites = &site, .n_sites = 1, .budget = budget};
    g_auto(Round) round;
    round_init(&round, &group);
    round_begin(&round, STEP_DESCRIBE);
    CU_ASSERT_FATAL(round_run(&round));
    byte_reader_read_bytes(&round.readers[0], 2);
    CU_ASSERT(!round_check_replies(&round));
    assert_stop_reason(budget, "malformed reply to STEP_DESCRIBE: decoding failed at byte 0 of 1");
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"every step code has a type", test_every_code_has_a_type},
        {"a malformed step stops the job", test_malformed_step_stops_job},
        {"a malformed reply is reported with its step", test_malformed_reply_names_step},
        CU_TEST_INFO_NULL,
    };
    return suite_run("step executor", tests);
}
