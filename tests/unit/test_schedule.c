/*
 * Tests the computation of scheduled run times across time zones and daylight saving transitions.
 */
#include "common/base/error.h"
#include "common/formats/value_format.h"
#include "proxy/scripts/schedule.h"
#include "tests/unit/suite.h"

static void test_computes_next_run_time(void)
{
    static const char *const cases[][3] = {
        {"every 15m", "2024-03-01T10:15:00Z", "2024-03-01T10:30:00Z"},
        {" every  1d ", "2024-03-01T10:15:00Z", "2024-03-02T00:00:00Z"},
        {"0 2 * * *", "2024-03-01T01:59:59Z", "2024-03-01T02:00:00Z"},
        {"0 2 * * *", "2024-12-31T02:00:00Z", "2025-01-01T02:00:00Z"},
        {"*/20 9-17/4 * * *", "2024-03-01T09:40:00Z", "2024-03-01T13:00:00Z"},
        {"0 6 * * MON-fri", "2024-03-01T07:00:00Z", "2024-03-04T06:00:00Z"},
        {"0 6 * * sat-sun", "2024-03-02T07:00:00Z", "2024-03-03T06:00:00Z"},
        {"0 6 * * 0", "2024-03-01T07:00:00Z", "2024-03-03T06:00:00Z"},
        {"0 0 15 * 2", "2024-03-12T00:00:00Z", "2024-03-15T00:00:00Z"},
        {"0 0 29 feb *", "2096-03-01T00:00:00Z", "2104-02-29T00:00:00Z"},
        {"@hourly", "2024-03-01T19:10:00Z", "2024-03-01T20:00:00Z"},
        {"*/60 * * * *", "2024-03-01T19:10:00Z", "2024-03-01T20:00:00Z"},
        {"0 */24 * * *", "2024-03-01T19:10:00Z", "2024-03-02T00:00:00Z"},
        {"@daily", "2024-03-01T19:10:00Z", "2024-03-02T00:00:00Z"},
        {"@midnight Europe/Berlin", "2024-03-01T19:10:00Z", "2024-03-01T23:00:00Z"},
        {"@weekly", "2024-03-01T19:10:00Z", "2024-03-03T00:00:00Z"},
        {"@monthly", "2024-03-01T19:10:00Z", "2024-04-01T00:00:00Z"},
        {"@yearly", "2024-03-01T19:10:00Z", "2025-01-01T00:00:00Z"},
        {"@every 1h30m", "2024-03-01T19:10:00Z", "2024-03-01T19:30:00Z"},
        {"0 1 * * * Asia/Kolkata", "2024-03-01T19:00:00Z", "2024-03-01T19:30:00Z"},
        /* In Berlin, 02:30 does not exist on 2024-03-31 and occurs twice on 2024-10-27. */
        {"30 2 * * * Europe/Berlin", "2024-03-30T01:30:00Z", "2024-03-31T01:00:00Z"},
        {"30 2 * * * Europe/Berlin", "2024-03-31T01:00:00Z", "2024-04-01T00:30:00Z"},
        {"30 2 * * * Europe/Berlin", "2024-10-26T00:30:00Z", "2024-10-27T01:30:00Z"},
        {"30 2 * * * Europe/Berlin", "2024-10-27T01:30:00Z", "2024-10-28T01:30:00Z"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GDateTime) start_time = g_date_time_new_from_iso8601(cases[i][1], nullptr);
        int64_t next_run_time_s = 0;
        CU_ASSERT(schedule_get_next_time(cases[i][0], g_date_time_to_unix(start_time),
                                         &next_run_time_s, nullptr));
        g_autofree char *next_time = value_format_time(next_run_time_s * G_USEC_PER_SEC);
        if (!CU_assertImplementation(g_str_equal(next_time, cases[i][2]), __LINE__, cases[i][0],
                                     __FILE__, "", CU_FALSE))
            g_printerr("the next run after %s is %s\n", cases[i][1], next_time);
    }
}

static void test_rejects_invalid_schedules(void)
{
    static const char *const cases[][2] = {
        {"", "expected 'every"},           {"nightly", "expected 'every"},
        {"every 0s", "at least 1s"},       {"every week", "not a duration"},
        {"60 * * * *", "minute"},          {"* 5-2 * * *", "hour"},
        {"*/0 * * * *", "minute"},         {"1, * * * *", "minute"},
        {"*/90 * * * *", "minute"},        {"@reboot", "expected 'every"},
        {"0 0 30 2 *", "no date matches"}, {"0 0 * * * Europe/Berln", "not a time zone"},
        {"0 0 * * funday", "weekday"},     {"0 0 * * * UTC+2", "not a time zone"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        CU_ASSERT_FALSE(schedule_get_next_time(cases[i][0], 0, &(int64_t){0}, &error));
        CU_ASSERT(g_error_matches(error, FEDMINE_ERROR, ERROR_BAD_REQUEST) &&
                  strstr(error->message, cases[i][1]) != nullptr);
    }
}

int main(void)
{
    static const CU_TestInfo tests[] = {{"next run times", test_computes_next_run_time},
                                        {"refusals", test_rejects_invalid_schedules},
                                        CU_TEST_INFO_NULL};
    return suite_run("schedule", tests);
}
