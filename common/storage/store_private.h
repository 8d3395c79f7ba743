/* common/storage/store_private.h: the internals that the store_*.c files share. */
#pragma once

#include <pthread.h>
#include <sqlite3.h>
#include <stdint.h>

#include "common/storage/store_types.h"

static constexpr int STORE_BUSY_TIMEOUT_MS = 30000;

struct Store {
    const StoreSchema *schema;
    char *directory; /* The directory of the database file, or nullptr if the store is temporary. */
    char *path;      /* The path of the database file, or "" if the store is temporary. */
    /*
     * The file name for error messages: the full path during store_open(), and afterwards NAME.db,
     * because later errors are sent to clients.
     */
    char *label;
    int64_t page_bytes;
    pthread_mutex_t write_lock;
    /*
     * The number of bytes moved from the disk reserve to the write-ahead log. Protected by
     * `write_lock`.
     */
    int64_t borrowed_bytes;
    pthread_mutex_t lock;
    /* The pool of Transaction objects whose connections are not in use. */
    GPtrArray *idle_connections;
    /*
     * A connection that stays open to preserve the write-ahead log's index file, which a reader
     * could not recreate on a full disk.
     */
    Transaction *pinned_connection;
};

struct Transaction {
    Store *store;
    sqlite3 *connection;
    GHashTable *statements; /* Maps SQL text to its cached prepared statement. */
    StoreAccess access;
    GError *failure;
    int failure_code; /* SQLite's result code for `failure`. */
    /* Whether free disk space is low, so that this write transaction uses the disk reserve. */
    bool is_disk_space_low;
    void *context;
};

/*
 * Creates a store without opening a connection. The store is temporary if `directory` is nullptr.
 */
[[nodiscard]] Store *store_new(const char *directory, const StoreSchema *schema);

/* Runs statements that have no parameters. Returns false if the transaction has failed. */
bool store_run_script(Transaction *transaction, const char *sql);
void store_reset_statements(const Transaction *transaction);

/*
 * Sets `error` to report that the database file is corrupt, with `detail` and the remedy. Returns
 * false.
 */
bool store_report_corruption(const Store *store, const char *detail, GError **error);

/* The remaining functions are defined in store_space.c. Callers must hold `Store.write_lock`. */

/*
 * Moves space from the disk reserve to the write-ahead log if the disk is full. Called before a
 * write transaction begins.
 */
void store_prepare_write(Transaction *transaction);

/*
 * Returns `borrowed_bytes` of disk space to the disk reserve, and releases the pages that a
 * STORE_DELETE transaction has freed. Called after `transaction` ends.
 */
void store_finish_write(Transaction *transaction);

/*
 * Grows the database file before a commit, so that a checkpoint can empty the write-ahead log on a
 * full disk.
 */
void store_preallocate_file(Transaction *transaction);

/*
 * Truncates the write-ahead log unless a reader is using the log. Returns whether the log was
 * truncated.
 */
bool store_try_truncate_log(const Transaction *transaction);

/*
 * Rewrites a database file that was created without auto_vacuum, if the disk has enough free space
 * for the rewrite.
 */
void store_enable_vacuum(Store *store);
