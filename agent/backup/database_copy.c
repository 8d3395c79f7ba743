/*
 * Read transactions on several files do not begin at the same instant. They are equivalent to
 * one snapshot if no file but the last had a commit while they began, which a second connection
 * to each file detects with PRAGMA data_version.
 */
#include "agent/backup/database_copy.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "agent/backup/backup_files.h"
#include "common/base/error.h"
#include "common/storage/store.h"

static constexpr int BUSY_TIMEOUT_MS = 30000;
static constexpr int MAX_SNAPSHOT_ATTEMPTS = 10000;

typedef struct {
    char *path;
    sqlite3 *read_connection;
    sqlite3 *version_connection;
    int64_t data_version;
} SourceDatabase;

static void source_database_free(void *pointer)
{
    SourceDatabase *database = pointer;
    sqlite3_close(database->read_connection);
    sqlite3_close(database->version_connection);
    g_free(database->path);
    g_free(database);
}

/* Returns the first value that `sql` yields, or -1 on failure. */
static int64_t query_integer(sqlite3 *connection, const char *sql)
{
    sqlite3_stmt *statement = nullptr;
    bool has_row = sqlite3_prepare_v2(connection, sql, -1, &statement, nullptr) == SQLITE_OK &&
                   sqlite3_step(statement) == SQLITE_ROW;
    int64_t value = has_row ? sqlite3_column_int64(statement, 0) : -1;
    sqlite3_finalize(statement);
    return value;
}

static bool report_backup_failure(const char *path, const char *cause, GError **error)
{
    return error_set(error, ERROR_IO, "cannot back up %s: %s", path, cause);
}

/*
 * Returns whether `path` exists and is not empty. SQLite would treat an empty file as a new
 * database, and delete its write-ahead log.
 */
static bool is_nonempty_file(const char *path)
{
    GStatBuf file_stat;
    return g_stat(path, &file_stat) == 0 && file_stat.st_size > 0;
}

/*
 * Opens the database at `path` in read-write mode, because a read-only connection would not delete
 * the WAL files on close when the agent is stopped.
 */
static bool open_connection(const char *path, sqlite3 **connection, GError **error)
{
    return (sqlite3_open_v2(path, connection, SQLITE_OPEN_READWRITE, nullptr) == SQLITE_OK &&
            sqlite3_busy_timeout(*connection, BUSY_TIMEOUT_MS) == SQLITE_OK) ||
           report_backup_failure(path, sqlite3_errmsg(*connection), error);
}

static GPtrArray *open_databases(const char *directory, GStrv names, GError **error)
{
    g_autoptr(GPtrArray) databases = g_ptr_array_new_with_free_func(source_database_free);
    for (GStrv name = names; *name != nullptr; name++) {
        SourceDatabase *database = g_new0(SourceDatabase, 1);
        g_ptr_array_add(databases, database);
        database->path = g_build_filename(directory, *name, nullptr);
        if (!is_nonempty_file(database->path)) {
            report_backup_failure(database->path, "the database file is missing or empty", error);
            return nullptr;
        }
        if (!open_connection(database->path, &database->read_connection, error) ||
            !open_connection(database->path, &database->version_connection, error))
            return nullptr;
    }
    return g_steal_pointer(&databases);
}

/*
 * Restarts the read transaction on each of `databases`, and sets `is_consistent` to whether the
 * transactions form one snapshot.
 */
static bool begin_read_transactions(const GPtrArray *databases, bool *is_consistent, GError **error)
{
    for (guint i = 0; i < databases->len; i++) {
        SourceDatabase *database = databases->pdata[i];
        if (!sqlite3_get_autocommit(database->read_connection))
            sqlite3_exec(database->read_connection, "ROLLBACK", nullptr, nullptr, nullptr);
        database->data_version = query_integer(database->version_connection, "PRAGMA data_version");
        if (sqlite3_exec(database->read_connection, "BEGIN; SELECT count(*) FROM sqlite_schema",
                         nullptr, nullptr, nullptr) != SQLITE_OK)
            return report_backup_failure(database->path, sqlite3_errmsg(database->read_connection),
                                         error);
    }
    *is_consistent = true;
    for (guint i = 0; i + 1 < databases->len; i++) {
        const SourceDatabase *database = databases->pdata[i];
        *is_consistent &= query_integer(database->version_connection, "PRAGMA data_version") ==
                          database->data_version;
    }
    return true;
}

/*
 * Returns the databases of `directory`, each with an open read transaction. The transactions form
 * one consistent snapshot.
 */
static GPtrArray *begin_snapshot(const char *directory, GError **error)
{
    g_auto(GStrv) names = nullptr;
    g_autoptr(GPtrArray) databases = nullptr;
    bool is_consistent = false;
    for (int attempt = 0; attempt < MAX_SNAPSHOT_ATTEMPTS; attempt++) {
        /* The agent creates some databases on first use. */
        g_auto(GStrv) current_names = backup_list_databases(directory);
        if (names == nullptr ||
            !g_strv_equal((const char *const *)names, (const char *const *)current_names)) {
            g_strfreev(names);
            g_clear_pointer(&databases, g_ptr_array_unref);
            names = g_steal_pointer(&current_names);
            databases = open_databases(directory, names, error);
        } else if (is_consistent) {
            return g_steal_pointer(&databases);
        }
        if (databases == nullptr || !begin_read_transactions(databases, &is_consistent, error))
            return nullptr;
    }
    error_set(error, ERROR_BUSY, "the databases in %s changed during each of %d snapshot attempts",
              directory, MAX_SNAPSHOT_ATTEMPTS);
    return nullptr;
}

static bool passes_quick_check(sqlite3 *connection)
{
    return query_integer(connection, "SELECT quick_check = 'ok' FROM pragma_quick_check") == 1;
}

bool database_is_intact(const char *path)
{
    sqlite3 *connection = nullptr;
    bool is_intact = is_nonempty_file(path) && open_connection(path, &connection, nullptr) &&
                     passes_quick_check(connection);
    sqlite3_close(connection);
    return is_intact;
}

static bool copy_pages(const SourceDatabase *source, sqlite3 *destination, GError **error)
{
    sqlite3_backup *backup =
        sqlite3_backup_init(destination, "main", source->read_connection, "main");
    int result_code =
        backup != nullptr ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(destination);
    sqlite3_backup_finish(backup);
    /* End the read transaction, which prevents the agent from truncating the write-ahead log. */
    sqlite3_exec(source->read_connection, "ROLLBACK", nullptr, nullptr, nullptr);
    if (result_code != SQLITE_DONE)
        return report_backup_failure(source->path, sqlite3_errstr(result_code), error);
    return passes_quick_check(destination) ||
           report_backup_failure(source->path,
                                 "the database is corrupt (SQLite quick_check failed)", error);
}

static bool copy_database(const SourceDatabase *source, const char *directory, GError **error)
{
    g_autofree char *name = g_path_get_basename(source->path);
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    if (!store_remove_files(path, error))
        return false;
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || close(fd) != 0)
        return backup_report_errno("create", path, error);
    sqlite3 *copy = nullptr;
    bool ok = open_connection(path, &copy, error) && copy_pages(source, copy, error);
    sqlite3_close(copy);
    return ok;
}

bool database_copy_all_files(const char *state_directory, const char *output_directory,
                             GError **error)
{
    g_autoptr(GPtrArray) databases = begin_snapshot(state_directory, error);
    if (databases == nullptr)
        return false;
    if (databases->len == 0)
        return report_backup_failure(
            state_directory, "the state directory contains no database or is unreadable", error);
    for (guint i = 0; i < databases->len; i++) {
        if (!copy_database(databases->pdata[i], output_directory, error))
            return false;
    }
    return true;
}
