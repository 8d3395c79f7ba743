/* Tests that store migrations run once, in order, and in a single transaction. */
#include <glib/gstdio.h>

#include "common/base/error.h"
#include "common/storage/store.h"
#include "tests/unit/suite.h"

#define FORMAT_1 .name = "numbers", .create_sql = "CREATE TABLE number (value INTEGER)"

static bool fill_squares(Transaction *transaction, GError **)
{
    store_execute_sql(transaction, "UPDATE number SET square = value * value", "");
    return true;
}

static bool fail_conversion(Transaction *, GError **error)
{
    return error_set(error, ERROR_BAD_DATA, "malformed row");
}

static const StoreMigration valid_migrations[] = {
    {"ALTER TABLE number ADD square INTEGER", fill_squares},
    {.sql = "UPDATE number SET square = square + 1"},
};
static const StoreMigration failing_migrations[] = {
    {.sql = "DELETE FROM number"},
    {.convert_rows = fail_conversion},
};
static const StoreSchema original_schema = {FORMAT_1, .format = 1};
static const StoreSchema migrated_schema = {FORMAT_1, STORE_MIGRATIONS(valid_migrations)};
static const StoreSchema failing_schema = {FORMAT_1, STORE_MIGRATIONS(failing_migrations)};

/*
 * Opens the store in `directory` with `schema`, executes and commits `sql`, and returns the first
 * value of the statement's result.
 */
static int64_t run_statement(const char *directory, const StoreSchema *schema, const char *sql)
{
    g_autoptr(Store) store = store_open(directory, schema, nullptr);
    CU_ASSERT_PTR_NOT_NULL_FATAL(store);
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    int64_t value = store_execute_sql(transaction, sql, "");
    CU_ASSERT(store_commit(transaction, nullptr));
    return value;
}

static char *create_format_1_store(void)
{
    char *directory = g_dir_make_tmp("fedmine-store-XXXXXX", nullptr);
    run_statement(directory, &original_schema, "INSERT INTO number VALUES (7)");
    return directory;
}

static void remove_store(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, "numbers.db", nullptr);
    CU_ASSERT(g_unlink(path) == 0 && g_rmdir(directory) == 0);
}

static void test_steps_run_once_in_order(void)
{
    g_autofree char *directory = create_format_1_store();
    CU_ASSERT_EQUAL(run_statement(directory, &migrated_schema, "SELECT square FROM number"), 50);
    CU_ASSERT_EQUAL(run_statement(directory, &migrated_schema, "SELECT square FROM number"), 50);
    CU_ASSERT_EQUAL(run_statement(directory, &migrated_schema, "PRAGMA user_version"), 3);
    CU_ASSERT_PTR_NULL(store_open(directory, &original_schema, nullptr));
    remove_store(directory);
}

static void test_new_store_has_the_latest_format(void)
{
    CU_ASSERT_EQUAL(run_statement(nullptr, &migrated_schema, "SELECT count(square) FROM number"),
                    0);
}

static void test_failed_step_rolls_back_all_steps(void)
{
    g_autofree char *directory = create_format_1_store();
    g_autoptr(GError) error = nullptr;
    CU_ASSERT_PTR_NULL_FATAL(store_open(directory, &failing_schema, &error));
    CU_ASSERT(g_str_has_suffix(error->message, "numbers.db from format 2 to 3: malformed row"));
    CU_ASSERT_EQUAL(run_statement(directory, &original_schema, "SELECT value FROM number"), 7);
    remove_store(directory);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"steps run once, in order", test_steps_run_once_in_order},
        {"a new store has the latest format", test_new_store_has_the_latest_format},
        {"a failed step rolls back all steps", test_failed_step_rolls_back_all_steps},
        CU_TEST_INFO_NULL,
    };
    return suite_run("store migrations", tests);
}
