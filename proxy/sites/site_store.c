#include "proxy/sites/site_store.h"

/*
 * `origin.id` identifies this database, so a backup with a different id belongs to a database that
 * was lost. `purges.token` changes with each purge of the dataset. `unverified_sites` lists the
 * sites that have not reported their inventory since such a backup was restored.
 */
static const StoreMigration migrations[] = {
    {.sql = "CREATE TABLE origin (id TEXT NOT NULL, needs_recovery INTEGER NOT NULL);"
            "INSERT INTO origin VALUES (hex(randomblob(16)), 0);"
            "CREATE TABLE purges (dataset TEXT PRIMARY KEY, token TEXT NOT NULL);"
            "CREATE TABLE pending_purges (dataset TEXT PRIMARY KEY);"
            "CREATE TABLE unverified_sites (site TEXT PRIMARY KEY, needs_purge INTEGER NOT NULL)"},
};

/*
 * The state of a site is enrolled, revoked or withdrawn. The state of a membership is granted,
 * present, unconfirmed, left or withdrawn. Rows of removed sites and memberships are retained, so
 * that merging an older backup does not recreate them.
 */
static const StoreSchema sites_schema = {
    .name = SITE_STORE,
    STORE_MIGRATIONS(migrations),
    .create_sql = "CREATE TABLE sites (name TEXT PRIMARY KEY, state TEXT NOT NULL, url TEXT,"
                  "  certificate_name TEXT, authority TEXT, key TEXT, oldest INTEGER);"
                  "CREATE TABLE tokens (digest TEXT PRIMARY KEY, site TEXT NOT NULL, url TEXT,"
                  "  expires_us INTEGER NOT NULL, state TEXT NOT NULL);"
                  "CREATE TABLE memberships (dataset TEXT NOT NULL, site TEXT NOT NULL,"
                  "  state TEXT NOT NULL, UNIQUE (dataset, site));"
                  "CREATE TABLE offers (site TEXT NOT NULL, dataset TEXT NOT NULL,"
                  "  PRIMARY KEY (site, dataset))",
    .is_durable = true,
};

/*
 * Schedules the purges that ran after the backup was taken. If the backup belongs to a different
 * database, whose purges are unknown, sets `needs_recovery`.
 */
static void compare_purge_histories(Transaction *backup_transaction, Transaction *live_transaction)
{
    sqlite3_stmt *rows = store_query(live_transaction, "SELECT dataset, token FROM purges", "");
    while (store_next_row(live_transaction, rows)) {
        if (store_execute_sql(backup_transaction,
                              "SELECT 1 FROM purges WHERE dataset = ? AND token = ?", "tt",
                              store_get_text(rows, 0), store_get_text(rows, 1)) == 0)
            site_store_schedule_purge(live_transaction, store_get_text(rows, 0));
    }
    rows = store_query(backup_transaction, "SELECT id FROM origin", "");
    if (store_next_row(backup_transaction, rows))
        store_execute_sql(live_transaction, "UPDATE origin SET needs_recovery = 1 WHERE id != ?",
                          "t", store_get_text(rows, 0));
}

static bool merge_missing_rows(Store *store, const char *directory, GError **error)
{
    StoreSchema backup_schema = sites_schema;
    backup_schema.name = SITE_STORE_BACKUP;
    g_autoptr(Store) backup = store_open(directory, &backup_schema, error);
    if (backup == nullptr)
        return false;
    g_autoptr(Transaction) source = store_begin_transaction(backup, STORE_READ);
    g_autoptr(Transaction) destination = store_begin_transaction(store, STORE_WRITE);
    sqlite3_stmt *rows = store_query(source, "SELECT * FROM sites ORDER BY rowid", "");
    while (store_next_row(source, rows))
        store_execute_sql(destination, "INSERT OR IGNORE INTO sites VALUES (?, ?, ?, ?, ?, ?, ?)",
                          "tttttti", store_get_text(rows, 0), store_get_text(rows, 1),
                          store_get_text(rows, 2), store_get_text(rows, 3), store_get_text(rows, 4),
                          store_get_text(rows, 5), (int64_t)sqlite3_column_int64(rows, 6));
    rows = store_query(source, "SELECT * FROM memberships WHERE state != 'granted' ORDER BY rowid",
                       "");
    while (store_next_row(source, rows))
        store_execute_sql(destination, "INSERT OR IGNORE INTO memberships VALUES (?, ?, ?)", "ttt",
                          store_get_text(rows, 0), store_get_text(rows, 1),
                          store_get_text(rows, 2));
    compare_purge_histories(source, destination);
    return store_check_status(source, error) && store_commit(destination, error);
}

bool site_store_merge_backup(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, SITE_STORE_BACKUP ".db", nullptr);
    if (!g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(Store) store = site_store_open(directory, error);
    return store != nullptr && merge_missing_rows(store, directory, error) &&
           store_remove_files(path, error);
}

Store *site_store_open(const char *state_directory, GError **error)
{
    return store_open(state_directory, &sites_schema, error);
}

void site_store_schedule_purge(Transaction *transaction, const char *dataset)
{
    store_execute_sql(transaction, "INSERT OR IGNORE INTO pending_purges VALUES (?)", "t", dataset);
}

bool site_store_record_purge(Store *store, const char *dataset, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_DELETE);
    store_execute_sql(transaction, "REPLACE INTO purges VALUES (?, hex(randomblob(16)))", "t",
                      dataset);
    store_execute_sql(transaction, "DELETE FROM pending_purges WHERE dataset = ?", "t", dataset);
    return store_commit(transaction, error);
}
