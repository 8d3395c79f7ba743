/*
 * Opens a store: creates, verifies and migrates the database file.
 *
 * A database file is created under a temporary name, so an empty database file is always corrupt. A
 * daemon creates the marker NAME.db-created beside the file, so a missing database is never
 * mistaken for a first start.
 */
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <inttypes.h>
#include <unistd.h>

#include "common/base/directory.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/storage/state_directory.h"
#include "common/storage/store.h"
#include "common/storage/store_private.h"

/*
 * The size limit for verifying a file at startup. Verifying a larger file would delay startup, so
 * corruption in such a file is reported when the affected page is read.
 */
static constexpr int64_t MAX_VERIFIED_BYTES = 64 << 20;

static bool has_file(const char *path, const char *suffix)
{
    g_autofree char *suffixed_path = g_strconcat(path, suffix, nullptr);
    return g_file_test(suffixed_path, G_FILE_TEST_EXISTS);
}

static bool was_store_created(const char *path)
{
    return has_file(path, "") || has_file(path, STORE_MARKER_SUFFIX);
}

bool store_exists(const char *directory, const StoreSchema *schema)
{
    g_autoptr(Store) store = store_new(directory, schema);
    return was_store_created(store->path);
}

bool store_remove_files(const char *path, GError **error)
{
    /*
     * Remove the write-ahead log before the database file, or SQLite could apply the log to a later
     * file with the same name.
     */
    static const char *const suffixes[] = {STORE_MARKER_SUFFIX, "-wal", "-shm", "-journal", ""};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *suffixed_path = g_strconcat(path, suffixes[i], nullptr);
        if (g_unlink(suffixed_path) != 0 && errno != ENOENT)
            return error_set(error, ERROR_IO, "cannot remove %s: %s", suffixed_path,
                             g_strerror(errno));
    }
    return true;
}

static char *format_creation_sql(const StoreSchema *schema)
{
    return g_strconcat(schema->create_sql, "; PRAGMA user_version = 1", nullptr);
}

/* Writes format version 1 of `schema` to the empty file at `path`. Returns SQLite's result code. */
static int write_schema(const char *path, const StoreSchema *schema)
{
    g_autofree char *creation_sql = format_creation_sql(schema);
    g_autofree char *sql =
        g_strconcat("PRAGMA journal_mode = OFF; PRAGMA auto_vacuum = INCREMENTAL;"
                    "PRAGMA synchronous = OFF; BEGIN;",
                    creation_sql, "; COMMIT; PRAGMA journal_mode = WAL", nullptr);
    sqlite3 *connection = nullptr;
    int code = sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE, nullptr);
    if (code == SQLITE_OK)
        code = sqlite3_exec(connection, sql, nullptr, nullptr, nullptr);
    sqlite3_close(connection);
    return code;
}

/*
 * Makes the file at `temporary_path` available as `path`. Never replaces a file that another
 * process has created in the meantime.
 */
static bool publish_file(const char *temporary_path, const char *path)
{
    bool is_published = link(temporary_path, path) == 0 || errno == EEXIST;
    /* EPERM means that the file system has no hard links. */
    return is_published || (errno == EPERM && g_rename(temporary_path, path) == 0);
}

static bool create_file(const Store *store, GError **error)
{
    g_autofree char *temporary_path = g_strconcat(store->path, "-XXXXXX", nullptr);
    /* SQLite creates the journal files with the permissions of the database file. */
    int fd = g_mkdir_with_parents(store->directory, 0700) == 0
                 ? g_mkstemp_full(temporary_path, O_RDWR | O_CLOEXEC, 0600)
                 : -1;
    if (fd < 0)
        return error_set(error, ERROR_BAD_CONFIG, "cannot create %s: %s; see the setting `state`",
                         store->path, g_strerror(errno));
    int code = write_schema(temporary_path, store->schema);
    bool is_synced = code == SQLITE_OK && fsync(fd) == 0;
    /*
     * Close `fd` before publishing the file: closing afterwards would release the POSIX locks that
     * other threads hold on the file.
     */
    bool is_created = close(fd) == 0 && is_synced && publish_file(temporary_path, store->path) &&
                      directory_sync(store->directory);
    if (!is_created)
        error_set(error, ERROR_IO, "cannot create %s: %s", store->path,
                  code != SQLITE_OK ? sqlite3_errstr(code) : g_strerror(errno));
    g_unlink(temporary_path);
    return is_created;
}

/*
 * Creates the database file of a new store, and fails if an existing store's file is empty or
 * missing. Must run before SQLite opens the file, because SQLite deletes the write-ahead log of an
 * empty database.
 */
static bool ensure_database_file(const Store *store, bool *is_corrupt, GError **error)
{
    GStatBuf file_stat;
    if (g_stat(store->path, &file_stat) == 0) {
        *is_corrupt = S_ISREG(file_stat.st_mode) && file_stat.st_size == 0;
        return !*is_corrupt || store_report_corruption(store, "the database file is empty", error);
    }
    *is_corrupt =
        errno == ENOENT && (has_file(store->path, STORE_MARKER_SUFFIX) ||
                            (has_file(store->path, "-wal") && !has_file(store->path, "")));
    if (!*is_corrupt)
        return create_file(store, error);
    if (store->schema->is_rebuildable)
        return store_report_corruption(store, "the database file is missing", error);
    return error_set(error, ERROR_IO,
                     "%s is missing; restore the file, or move %s-* to another directory to start "
                     "with an empty database, and restore a backup if one exists",
                     store->path, store->path);
}

/*
 * Checks the database file for corruption. Returns the file's format version, or 0 with `error`
 * set.
 */
static int64_t verify_file(Store *store, bool *is_corrupt, GError **error)
{
    const StoreSchema *schema = store->schema;
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
    int64_t format_version = store_execute_sql(transaction, "PRAGMA user_version", "");
    store->page_bytes = store_execute_sql(transaction, "PRAGMA page_size", "");
    int64_t size = store_execute_sql(transaction, "PRAGMA page_count", "") * store->page_bytes;
    if (format_version > schema->format)
        return error_set(error, ERROR_BAD_CONFIG,
                         "%s has format %" PRId64
                         ", and this version of fedmine reads format %d; upgrade fedmine",
                         store->path, format_version, schema->format);
    bool should_check_pages = state_directory_get_role() != STATE_ROLE_COMMAND &&
                              (schema->is_rebuildable || size <= MAX_VERIFIED_BYTES);
    bool has_corrupt_pages =
        should_check_pages &&
        store_execute_sql(transaction, "SELECT quick_check <> 'ok' FROM pragma_quick_check", "") !=
            0;
    if (!store_check_status(transaction, error)) {
        *is_corrupt = transaction->failure_code == SQLITE_CORRUPT;
        return 0;
    }
    *is_corrupt = has_corrupt_pages || format_version < 1;
    if (*is_corrupt)
        return store_report_corruption(store,
                                       has_corrupt_pages ? "the file fails SQLite's quick_check"
                                                         : "the file has no format number",
                                       error);
    return format_version;
}

/*
 * Runs the migrations from `format_version` to the schema's current format version, without
 * committing.
 */
static bool run_migrations(Transaction *transaction, int64_t format_version, GError **error)
{
    const StoreSchema *schema = transaction->store->schema;
    for (; format_version < schema->format; format_version++) {
        const StoreMigration *migration = &schema->migrations[format_version - 1];
        /*
         * Reset the statements first, because SQLite cannot drop a table that an unfinished
         * statement reads.
         */
        store_reset_statements(transaction);
        if (migration->sql != nullptr)
            store_run_script(transaction, migration->sql);
        if (!store_check_status(transaction, error) ||
            (migration->convert_rows != nullptr && !migration->convert_rows(transaction, error)) ||
            !store_check_status(transaction, error)) {
            g_prefix_error(error, "cannot migrate %s from format %" PRId64 " to %" PRId64 ": ",
                           transaction->store->label, format_version, format_version + 1);
            return false;
        }
    }
    return true;
}

static bool migrate_store(Store *store, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    int64_t format_version = store_execute_sql(transaction, "PRAGMA user_version", "");
    if (!store_check_status(transaction, error) ||
        !run_migrations(transaction, format_version, error))
        return false;
    g_autofree char *sql = g_strdup_printf("PRAGMA user_version = %d", store->schema->format);
    if (format_version < store->schema->format)
        store_run_script(transaction, sql);
    return store_commit(transaction, error);
}

static void copy_pages(Store *source, Transaction *destination)
{
    g_autoptr(Transaction) reader = store_begin_transaction(source, STORE_READ);
    sqlite3_backup *backup =
        sqlite3_backup_init(destination->connection, "main", reader->connection, "main");
    int code = backup != nullptr ? sqlite3_backup_step(backup, -1) : SQLITE_ERROR;
    sqlite3_backup_finish(backup);
    store_record_status(destination, code);
}

/*
 * Returns a temporary store in the current format. The store has the content of `source`, or is
 * empty if `source` is nullptr.
 */
static Store *open_temporary_store(const StoreSchema *schema, Store *source, GError **error)
{
    g_autoptr(Store) store = store_new(nullptr, schema);
    g_autofree char *creation_sql = format_creation_sql(schema);
    Transaction *transaction = store_begin_transaction(store, STORE_WRITE);
    if (store_commit(transaction, nullptr) && source != nullptr)
        copy_pages(source, transaction);
    else
        store_run_script(transaction, creation_sql);
    bool is_populated = store_check_status(transaction, error);
    store_end_transaction(transaction);
    return is_populated && migrate_store(store, error) ? g_steal_pointer(&store) : nullptr;
}

static void write_marker_file(const Store *store)
{
    g_autofree char *path = g_strconcat(store->path, STORE_MARKER_SUFFIX, nullptr);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
}

static Store *open_file(const char *directory, const StoreSchema *schema, bool *is_corrupt,
                        GError **error)
{
    StateRole role = state_directory_get_role();
    g_autoptr(Store) store = store_new(directory, schema);
    g_autofree char *file_name = store->label;
    store->label = g_strdup(store->path);
    int64_t format_version =
        ensure_database_file(store, is_corrupt, error) ? verify_file(store, is_corrupt, error) : 0;
    if (format_version == 0)
        return nullptr;
    /*
     * A process with STATE_ROLE_INSPECTOR migrates only a copy, because an older daemon may be
     * using the file and would fail on the new format.
     */
    if (role == STATE_ROLE_INSPECTOR && format_version < schema->format)
        return open_temporary_store(schema, store, error);
    store->pinned_connection = g_ptr_array_steal_index(store->idle_connections, 0);
    if (role != STATE_ROLE_INSPECTOR) {
        if (!migrate_store(store, error))
            return nullptr;
        store_enable_vacuum(store);
    }
    if (role == STATE_ROLE_OWNER)
        write_marker_file(store);
    g_free(store->label);
    store->label = g_steal_pointer(&file_name);
    return g_steal_pointer(&store);
}

Store *store_open(const char *directory, const StoreSchema *schema, GError **error)
{
    if (directory == nullptr)
        return open_temporary_store(schema, nullptr, error);
    bool is_corrupt = false;
    g_autoptr(GError) cause = nullptr;
    Store *store = open_file(directory, schema, &is_corrupt, &cause);
    if (store != nullptr)
        return store;
    if (!is_corrupt || !schema->is_rebuildable) {
        g_propagate_error(error, g_steal_pointer(&cause));
        return nullptr;
    }
    log_warning("%s", cause->message);
    if (state_directory_get_role() == STATE_ROLE_INSPECTOR)
        return open_temporary_store(schema, nullptr, error);
    g_autoptr(Store) corrupt_store = store_new(directory, schema);
    return store_remove_files(corrupt_store->path, error)
               ? open_file(directory, schema, &is_corrupt, error)
               : nullptr;
}

bool store_may_have_rows(const char *directory, const char *name, const char *select_sql)
{
    g_autofree char *path = g_strdup_printf("%s/%s.db", directory, name);
    sqlite3 *connection = nullptr;
    sqlite3_stmt *rows = nullptr;
    bool is_empty =
        sqlite3_open_v2(path, &connection, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK &&
        sqlite3_busy_timeout(connection, STORE_BUSY_TIMEOUT_MS) == SQLITE_OK &&
        sqlite3_prepare_v2(connection, select_sql, -1, &rows, nullptr) == SQLITE_OK &&
        sqlite3_step(rows) == SQLITE_DONE;
    sqlite3_finalize(rows);
    sqlite3_close(connection);
    return !is_empty && store_exists(directory, &(StoreSchema){.name = name});
}
