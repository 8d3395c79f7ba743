#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "common/sources/connectors/concurrency_limiter.h"
#include "tests/unit/sources.h"

#define SELECT_LINES_OPTION "sql=SELECT sale, what FROM lines"

static const char *const create_lines_sql =
    "DROP TABLE IF EXISTS lines; CREATE TABLE lines(n INTEGER PRIMARY KEY, sale, what);"
    "INSERT INTO lines VALUES (1, 1, 'a'), (2, -2, 'a'), (3, 1, 'b')";

static Source *open_source(const char *name, const char *options)
{
    g_autoptr(SourceSpec) spec = sources_create_spec(name, options);
    return source_new(spec, "key", 2, 0);
}

static bool pin_source(Source *source, SourcePin *pin, GError **error)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    return source_pin(source, budget, pin, error);
}

static char *pin_and_format_source(Source *source)
{
    g_auto(SourcePin) pin = {0};
    g_autoptr(GError) error = nullptr;
    return pin_source(source, &pin, &error) ? sources_format_snapshot(pin.snapshot)
                                            : g_strconcat("! ", error->message, nullptr);
}

/*
 * Polls until two consecutive source_pin() calls return the same snapshot, which is possible once
 * the file's timestamp is stable. Returns false after `max_attempts` attempts.
 */
static bool wait_until_cached(Source *source, int max_attempts)
{
    for (; max_attempts > 0; max_attempts--, g_usleep(20000)) {
        g_auto(SourcePin) first_pin = {0};
        g_auto(SourcePin) second_pin = {0};
        CU_ASSERT_FATAL(pin_source(source, &first_pin, nullptr) &&
                        pin_source(source, &second_pin, nullptr));
        CU_ASSERT(second_pin.snapshot_time_us >= first_pin.snapshot_time_us);
        if (first_pin.snapshot == second_pin.snapshot)
            return true;
    }
    return false;
}

static void test_reads_sqlite_queries(void)
{
    sources_execute_sql("t.db", create_lines_sql);
    const SourceTestCase cases[] = {
        {"t.db", nullptr, "sql=SELECT sale, what FROM lines; -- all", "a|a+b"},
        {"t.db", nullptr, "sql=SELECT nullif(sale, 1), what FROM lines",
         "a # 2 rows had no basket id; skipped"},
        {"t.db", nullptr,
         "sql=SELECT sale, nullif(what, 'a'), n FROM lines&basket-column=SALE&item-column=2", "|b"},
        {"t.db", nullptr, "sql=SELECT sale, what FROM lines&layout=attributes",
         "sale=-2+what=a|sale=1+what=a|sale=1+what=b"},
        {"t.db", nullptr, "sql=SELECT * FROM lines",
         "! *cannot detect the table layout*n | sale | what"},
        {"t.db", nullptr, "sql=SELECT sale, \"wat\" FROM lines", "! *rejected*no such column: wat"},
        {"t.db", nullptr, "sql=SELECT 1, char(1)", "! *t.db, row 1: *control character*"},
        {"t.db", nullptr, "sql=DELETE FROM lines RETURNING sale, what", "! *read-only statement"},
        {"t.db", nullptr, "sql=SELECT 1, 2; DELETE FROM lines", "! *read-only statement"},
        {"t.db", nullptr,
         "sql=WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n FROM r) SELECT max(n), 1 FROM "
         "r&timeout-seconds=1",
         "! *(timeout-seconds)"},
        {"t.db", nullptr, "", "! *specify a query with --sql"},
    };
    sources_check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_detects_rewritten_file(void)
{
    sources_write("t.dat", "a\n", -1);
    g_autoptr(Source) source = open_source("t.dat", "");
    for (int i = 0; i < 200; i++) {
        const char text[] = {(char)('a' + i % 26), '\0'};
        struct timespec file_timestamps[2] = {{1, 0}, {1, 0}};
        CU_ASSERT(utimensat(AT_FDCWD, sources_write("t.dat", text, -1), file_timestamps, 0) == 0);
        sources_assert_matches(pin_and_format_source(source), text);
        if (i % 100 == 0)
            CU_ASSERT(wait_until_cached(source, 500));
    }
}

static void test_detects_changed_code_map(void)
{
    sources_write("t.dat", "a\n", -1);
    sources_write("map.csv", "a,b\n", -1);
    g_autoptr(Source) source = open_source("t.dat", "code-map=map.csv");
    CU_ASSERT(wait_until_cached(source, 500));
    sources_write("map.csv", "a,c\n", -1);
    sources_assert_matches(pin_and_format_source(source), "c");
}

static char *compute_version(const char *content, const char *options)
{
    sources_write("t.csv", content, -1);
    g_autoptr(Source) source = open_source("t.csv", options);
    g_auto(SourcePin) pin = {0};
    CU_ASSERT_FATAL(pin_source(source, &pin, nullptr));
    return g_strdup(pin.version);
}

static void test_version_tracks_content(void)
{
    const char *options = "label-column=l&time-column=t";
    const char *const variants[] = {"1,a,A,20240101\n2,b,B,20240101\n",
                                    "1,a,X,20240101\n1,b,B,20240101\n",
                                    "1,a,A,20230101\n1,b,B,20240101\n"};
    g_autofree char *version =
        compute_version("order,item,l,t\n1,a,A,20240101\n1,b,B,20240101\n", options);
    sources_assert_matches(
        compute_version("order,item,l,t\n7,b,B,2024-01-01\n7,a,A,20240101\n", options), version);
    for (size_t i = 0; i < G_N_ELEMENTS(variants); i++) {
        g_autofree char *content = g_strconcat("order,item,l,t\n", variants[i], nullptr);
        g_autofree char *variant_version = compute_version(content, options);
        CU_ASSERT_STRING_NOT_EQUAL(variant_version, version);
    }
}

static void test_site_errors_omit_data(void)
{
    sources_write("t.csv", "order,item\n1,a,secret\n", -1);
    sources_assert_matches(sources_read("t.csv", "", 1), "! /*secret");
    g_autoptr(Source) source = open_source("t.csv", "");
    sources_assert_matches(pin_and_format_source(source),
                           "! t.csv, line 2: *specify --layout baskets");
    sources_write("t.csv", "order,item\n1,a\n1,b\n", -1);
    sources_assert_matches(pin_and_format_source(source), "a+b");
}

static void test_rejects_password_in_address(void)
{
    const char *const addresses[] = {
        "postgresql://ann:secret@db/shop", "postgres:///shop?password=secret",
        "odbc:DSN=shop; Pwd=secret", "https://ann:secret@shop.example/a.csv"};
    g_autoptr(SourceSpec) spec = source_spec_new();
    for (size_t i = 0; i < G_N_ELEMENTS(addresses); i++) {
        g_autoptr(GError) error = nullptr;
        CU_ASSERT_FATAL(!source_spec_set(spec, "source", addresses[i], &error));
        CU_ASSERT(strstr(error->message, "secret") == nullptr);
    }
    CU_ASSERT(source_spec_set(spec, "source", "postgresql://ann@db:5432/shop", nullptr));
    CU_ASSERT(!source_spec_is_path("source", "postgresql://ann@db:5432/shop"));
    CU_ASSERT(source_spec_is_path("source", "shop.csv"));
}

static void test_detects_changed_row(void)
{
    const char *const journal_modes[] = {"PRAGMA journal_mode = DELETE",
                                         "PRAGMA journal_mode = WAL"};
    for (size_t mode = 0; mode < G_N_ELEMENTS(journal_modes); mode++) {
        sqlite3 *writer = nullptr;
        sources_execute_sql("live.db", journal_modes[mode]);
        sources_execute_sql("live.db", create_lines_sql);
        sqlite3_open(sources_get_path("live.db"), &writer);
        sqlite3_exec(writer, "PRAGMA synchronous = OFF", nullptr, nullptr, nullptr);
        g_autoptr(Source) source = open_source("live.db", SELECT_LINES_OPTION);
        for (int letter = 'c'; letter <= 'z'; letter++) {
            if (letter % 10 == 0)
                CU_ASSERT(wait_until_cached(source, 500));
            g_autofree char *sql =
                g_strdup_printf("UPDATE lines SET what = '%c' WHERE n = 3", letter);
            g_autofree char *expected = g_strdup_printf("a|a+%c", letter);
            CU_ASSERT_EQUAL(sqlite3_exec(writer, sql, nullptr, nullptr, nullptr), SQLITE_OK);
            sources_assert_matches(pin_and_format_source(source), expected);
        }
        sqlite3_close(writer);
    }
}

static void test_detects_replaced_database(void)
{
    sources_execute_sql("t.db", create_lines_sql);
    sources_execute_sql("new.db", "CREATE TABLE lines AS SELECT 1 AS sale, 'new' AS what");
    g_autoptr(Source) source = open_source("t.db", SELECT_LINES_OPTION);
    CU_ASSERT(wait_until_cached(source, 500));
    CU_ASSERT(rename(sources_get_path("new.db"), sources_get_path("t.db")) == 0);
    sources_assert_matches(pin_and_format_source(source), "new");
}

static void test_reruns_time_dependent_query(void)
{
    sources_execute_sql("t.db", create_lines_sql);
    g_autoptr(Source) deterministic_source =
        open_source("t.db", SELECT_LINES_OPTION " WHERE date('2024-01-01') > '2'");
    g_autoptr(Source) time_dependent_source =
        open_source("t.db", SELECT_LINES_OPTION " WHERE date('now') > '2'");
    CU_ASSERT(wait_until_cached(deterministic_source, 500));
    CU_ASSERT(!wait_until_cached(time_dependent_source, 3));
}

static void test_reads_only_new_rows(void)
{
    sources_execute_sql("t.db", create_lines_sql);
    g_autoptr(Source) source = open_source("t.db", "sql=SELECT * FROM lines;&increasing-column=n");
    sources_assert_matches(pin_and_format_source(source), "a|a+b");
    /*
     * An update to existing rows must go undetected, which verifies that an incremental read does
     * not reread them.
     */
    sources_execute_sql("t.db",
                        "UPDATE lines SET what = 'z' WHERE n = 1; INSERT INTO lines VALUES (5, -2, "
                        "'c'), (6, 3, 'd')");
    sources_assert_matches(pin_and_format_source(source), "a+b|a+c|d");
    sources_execute_sql("t.db", "INSERT INTO lines VALUES (4, 3, 'late')");
    sources_assert_matches(pin_and_format_source(source), "a+c|b+z|d+late");
    sources_execute_sql("t.db", "DELETE FROM lines WHERE sale = 3");
    sources_assert_matches(pin_and_format_source(source), "a+c|b+z");
}

static void test_reads_on_schedule(void)
{
    sources_write("t.dat", "old\n", -1);
    g_autoptr(Source) hourly_source = open_source("t.dat", "read-every-seconds=3600");
    g_autoptr(Source) per_second_source = open_source("t.dat", "read-every-seconds=1");
    sources_assert_matches(pin_and_format_source(hourly_source), "old");
    sources_assert_matches(pin_and_format_source(per_second_source), "old");
    sources_write("t.dat", "new\n", -1);
    bool is_updated = false;
    for (int attempt_count = 0; attempt_count < 1000 && !is_updated;
         attempt_count++, g_usleep(20000)) {
        g_autofree char *formatted_text = pin_and_format_source(per_second_source);
        is_updated = strcmp(formatted_text, "new") == 0;
    }
    CU_ASSERT(is_updated);
    sources_assert_matches(pin_and_format_source(hourly_source), "old");
}

typedef struct {
    SourceRequest request;
    GString *admission_order;
    char name;
} PermitWaiter;

static void *wait_for_permit(void *data)
{
    PermitWaiter *waiter = data;
    g_autoptr(ConcurrencyPermit) permit = concurrency_limiter_acquire(&waiter->request, nullptr);
    if (permit != nullptr)
        g_string_append_c(waiter->admission_order, waiter->name);
    return nullptr;
}

static void test_queue_limits_and_orders_calls(void)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    SourceConnectionConfig first_endpoint = {
        .address = "shop", .name = "shop", .timeout_s = 60, .max_queries = 1};
    SourceConnectionConfig other_endpoint = {
        .address = "other", .name = "other", .timeout_s = 60, .max_queries = 1};
    SourceRequest first_request = source_request_start(&first_endpoint, budget, false);
    SourceRequest other_request = source_request_start(&other_endpoint, budget, false);
    ConcurrencyPermit *active_permit = concurrency_limiter_acquire(&first_request, nullptr);
    concurrency_limiter_release(concurrency_limiter_acquire(&other_request, nullptr));

    g_autoptr(GError) error = nullptr;
    SourceRequest expired_request = {
        .endpoint = &first_endpoint, .budget = budget, .deadline_us = g_get_monotonic_time()};
    CU_ASSERT_FATAL(concurrency_limiter_acquire(&expired_request, &error) == nullptr);
    sources_assert_matches(g_strdup(error->message), "*(max-queries)*(timeout-seconds)");

    GString *admission_order = g_string_new(nullptr);
    PermitWaiter waiters[3];
    pthread_t threads[3];
    for (unsigned i = 0; i < 3; i++) {
        waiters[i] = (PermitWaiter){source_request_start(&first_endpoint, budget, i == 0),
                                    admission_order, (char)('a' + i)};
        pthread_create(&threads[i], nullptr, wait_for_permit, &waiters[i]);
        while (concurrency_limiter_count_requests("shop") < i + 2)
            g_usleep(100);
    }
    concurrency_limiter_release(active_permit);
    for (unsigned i = 0; i < 3; i++)
        pthread_join(threads[i], nullptr);
    sources_assert_matches(g_string_free(admission_order, false), "bca");
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"sqlite queries", test_reads_sqlite_queries},
        {"a rewritten file is detected immediately", test_detects_rewritten_file},
        {"a changed code map is detected immediately", test_detects_changed_code_map},
        {"the version depends only on the content", test_version_tracks_content},
        {"errors sent from a site contain no data", test_site_errors_omit_data},
        {"passwords in addresses are rejected", test_rejects_password_in_address},
        {"a changed row is detected immediately", test_detects_changed_row},
        {"a replaced database is detected immediately", test_detects_replaced_database},
        {"a time-dependent query is always rerun", test_reruns_time_dependent_query},
        {"only new rows are read", test_reads_only_new_rows},
        {"a scheduled source is read only on schedule", test_reads_on_schedule},
        {"the queue limits and orders calls", test_queue_limits_and_orders_calls},
        CU_TEST_INFO_NULL,
    };
    return suite_run("changing sources", tests);
}
