/*
 * common/storage/store.h: one SQLite file in a daemon's state directory, usable from any thread.
 *
 * All access is through a Transaction, which has a dedicated connection. Readers see a consistent
 * snapshot and never block; writers are serialized. A transaction retains its first error and
 * ignores later statements, so a sequence of statements needs one check, by store_check_status() or
 * store_commit().
 */
#pragma once

#include <glib.h>
#include <sqlite3.h>
#include <stdint.h>

#include "common/storage/store_types.h"

/*
 * The suffix of the empty marker file that a daemon creates beside each NAME.db, to detect a
 * missing database.
 */
#define STORE_MARKER_SUFFIX "-created"

/*
 * Opens the store, creating the directory (0700) and the file (0600) if necessary. `schema` must
 * outlive the store. If `directory` is nullptr, the store is temporary and allows one transaction
 * at a time. A process with STATE_ROLE_INSPECTOR also gets a temporary store, a migrated copy, if
 * the file has an older format. Fails, with the path and the remedy in the message, if the file is
 * corrupt, empty or missing after its creation.
 */
[[nodiscard]] Store *store_open(const char *directory, const StoreSchema *schema, GError **error);
void store_free(Store *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Store, store_free)

/*
 * Returns whether the store has been created in `directory`, even if the database file is now
 * missing.
 */
bool store_exists(const char *directory, const StoreSchema *schema);

/*
 * Returns whether `select_sql` finds a row in the store `name` of `directory`, which is neither
 * created nor migrated. Returns true if the store exists but cannot be read.
 */
bool store_may_have_rows(const char *directory, const char *name, const char *select_sql);

/*
 * Deletes the closed database at `path` with its journal and marker files, so that store_open()
 * creates a new database.
 */
[[nodiscard]] bool store_remove_files(const char *path, GError **error);

/*
 * Begins a transaction; never returns nullptr. A thread may hold at most one write transaction per
 * store.
 */
Transaction *store_begin_transaction(Store *store, StoreAccess access);

/* Ends the transaction, and rolls back any uncommitted changes. */
void store_end_transaction(Transaction *transaction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Transaction, store_end_transaction)

/*
 * Prepares `sql` and binds one argument for each letter of `argument_types`: `i` int64_t (cast
 * explicitly), `d` double, `t` text or nullptr, `b` a pointer and a size_t. Text and bytes are
 * borrowed until the last row is read.
 *
 * The prepared statement is cached, so `sql` must come from a fixed set, and repeating the same
 * `sql` resets the statement. Returns the statement for store_next_row() and sqlite3_column_*(), or
 * nullptr on failure.
 */
sqlite3_stmt *store_query(Transaction *transaction, const char *sql, const char *argument_types,
                          ...);

/* Advances to the next row. Returns false at the end and on failure. */
bool store_next_row(Transaction *transaction, sqlite3_stmt *rows);

/*
 * Runs the statement `sql` to completion. Returns the first column of the first result row as an
 * integer, or 0 if there is no row.
 */
int64_t store_execute_sql(Transaction *transaction, const char *sql, const char *argument_types,
                          ...);

/* Returns the XXH3 hash that is stored beside a blob. In SQL, it is checksum(BLOB). */
int64_t store_compute_checksum(const void *bytes, size_t size);

/*
 * Sets `*bytes` and `*size` to the borrowed blob in `column` of `row`. Returns whether the blob
 * matches the checksum in the next column.
 */
[[nodiscard]] bool store_get_verified_blob(sqlite3_stmt *row, int column, const void **bytes,
                                           size_t *size);

/* Returns whether all statements so far succeeded; otherwise sets `error`. */
bool store_check_status(const Transaction *transaction, GError **error);

/* Commits the transaction. Only store_end_transaction() may be called afterwards. */
bool store_commit(Transaction *transaction, GError **error);

/*
 * Checkpoints and truncates the write-ahead log, so that no file contains deleted data. Waits for
 * active readers.
 */
bool store_erase_deleted_data(Store *store, GError **error);

/*
 * Truncates the write-ahead log like store_erase_deleted_data(), but fails instead of waiting for a
 * reader.
 */
bool store_try_erase_deleted_data(Store *store);

/*
 * Set and get a caller-defined pointer, which is initially nullptr and is valid until the
 * transaction ends.
 */
void store_set_context(Transaction *transaction, void *context);
void *store_get_context(const Transaction *transaction);

/*
 * Returns the SQLite connection of `transaction`, for SQLite calls that this header does not wrap.
 * Pass the result codes of those calls to store_record_status().
 */
sqlite3 *store_get_connection(const Transaction *transaction);
bool store_record_status(Transaction *transaction, int sqlite_code);

static inline const char *store_get_text(sqlite3_stmt *rows, int column)
{
    return (const char *)sqlite3_column_text(rows, column);
}
