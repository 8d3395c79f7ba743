/*
 * Disk space management of a store: a deletion shrinks the database file, and needs little free
 * space.
 *
 * Overwriting deleted pages would write every such page to the write-ahead log. A deletion
 * therefore only moves the pages to the freelist, and incremental vacuum steps then overwrite or
 * truncate each page, which also erases the data.
 */
#include "common/base/log.h"
#include "common/storage/disk_reserve.h"
#include "common/storage/store.h"
#include "common/storage/store_private.h"

/*
 * With less free disk space than these thresholds, a transaction's write-ahead log uses the disk
 * reserve.
 */
static constexpr uint64_t MIN_FREE_BYTES_FOR_DELETE = 64 << 20;
static constexpr uint64_t MIN_FREE_BYTES_FOR_WRITE = 8 << 20;

static bool has_auto_vacuum(Transaction *transaction)
{
    return store_execute_sql(transaction, "PRAGMA auto_vacuum", "") != 0;
}

static int run_checkpoint(const Transaction *transaction, int mode)
{
    return sqlite3_wal_checkpoint_v2(transaction->connection, nullptr, mode, nullptr, nullptr);
}

bool store_try_truncate_log(const Transaction *transaction)
{
    sqlite3_busy_timeout(transaction->connection, 0);
    int code = run_checkpoint(transaction, SQLITE_CHECKPOINT_TRUNCATE);
    sqlite3_busy_timeout(transaction->connection, STORE_BUSY_TIMEOUT_MS);
    return code == SQLITE_OK;
}

void store_preallocate_file(Transaction *transaction)
{
    sqlite3_int64 size =
        store_execute_sql(transaction, "PRAGMA page_count", "") * transaction->store->page_bytes;
    if (size > 0 && sqlite3_file_control(transaction->connection, "main", SQLITE_FCNTL_SIZE_HINT,
                                         &size) != SQLITE_OK)
        store_record_status(transaction, SQLITE_FULL);
}

/*
 * Truncates the write-ahead log, and returns whether truncation succeeded. Only a deletion on a
 * nearly full disk waits for readers.
 */
static bool truncate_log(const Transaction *transaction)
{
    return transaction->access == STORE_DELETE && transaction->is_disk_space_low
               ? run_checkpoint(transaction, SQLITE_CHECKPOINT_TRUNCATE) == SQLITE_OK
               : store_try_truncate_log(transaction);
}

/*
 * Truncates the write-ahead log and returns its `borrowed_bytes` to the disk reserve. Returns
 * false, without releasing the space, if a reader prevents truncation.
 */
static bool release_log_space(const Transaction *transaction)
{
    Store *store = transaction->store;
    if (!truncate_log(transaction))
        return false;
    if (store->directory != nullptr)
        disk_reserve_refill(store->directory, store->borrowed_bytes);
    store->borrowed_bytes = 0;
    return true;
}

/*
 * Writes other than deletions use the disk reserve too, because removing data also updates rows in
 * several stores.
 */
void store_prepare_write(Transaction *transaction)
{
    const char *directory = transaction->store->directory;
    bool is_deletion = transaction->access == STORE_DELETE;
    if (is_deletion && has_auto_vacuum(transaction))
        store_run_script(transaction, "PRAGMA secure_delete = FAST");
    transaction->is_disk_space_low =
        transaction->failure == nullptr && directory != nullptr &&
        disk_get_free_bytes(directory) <
            (is_deletion ? MIN_FREE_BYTES_FOR_DELETE : MIN_FREE_BYTES_FOR_WRITE);
    if (!transaction->is_disk_space_low)
        return;
    if (!release_log_space(transaction) && transaction->store->borrowed_bytes > 0 && !is_deletion)
        return;
    const char *path = sqlite3_db_filename(transaction->connection, "main");
    transaction->store->borrowed_bytes +=
        disk_reserve_transfer(directory, sqlite3_filename_wal(path), is_deletion);
}

static void vacuum_free_pages(Transaction *transaction)
{
    while (has_auto_vacuum(transaction) &&
           store_execute_sql(transaction, "PRAGMA freelist_count", "") > 0) {
        /*
         * After the write-ahead log is restarted, a short vacuum step fits in the space that the
         * disk reserve provided.
         */
        if (transaction->is_disk_space_low)
            run_checkpoint(transaction, SQLITE_CHECKPOINT_RESTART);
        store_run_script(transaction, transaction->is_disk_space_low
                                          ? "PRAGMA incremental_vacuum(256)"
                                          : "PRAGMA incremental_vacuum(4096)");
    }
}

void store_finish_write(Transaction *transaction)
{
    bool is_deletion = transaction->access == STORE_DELETE;
    if (is_deletion) {
        vacuum_free_pages(transaction);
        store_run_script(transaction, "PRAGMA secure_delete = ON");
    }
    /*
     * After SQLITE_FULL, the write-ahead log must be truncated, or the failed write's log would
     * keep the disk full.
     */
    bool is_disk_full = transaction->failure_code == SQLITE_FULL;
    if (!transaction->is_disk_space_low && transaction->store->borrowed_bytes == 0 &&
        !is_disk_full && (!is_deletion || transaction->failure != nullptr))
        return;
    if (!sqlite3_get_autocommit(transaction->connection))
        sqlite3_exec(transaction->connection, "ROLLBACK", nullptr, nullptr, nullptr);
    release_log_space(transaction);
}

bool store_erase_deleted_data(Store *store, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_DELETE);
    store_commit(transaction, nullptr);
    vacuum_free_pages(transaction);
    if (transaction->failure == nullptr)
        store_record_status(transaction, run_checkpoint(transaction, SQLITE_CHECKPOINT_TRUNCATE));
    return store_check_status(transaction, error);
}

bool store_try_erase_deleted_data(Store *store)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    return store_commit(transaction, nullptr) && store_try_truncate_log(transaction);
}

void store_enable_vacuum(Store *store)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    int64_t size = store_execute_sql(transaction, "PRAGMA page_count", "") * store->page_bytes;
    if (has_auto_vacuum(transaction) || !store_commit(transaction, nullptr))
        return;
    /*
     * VACUUM needs free space of twice the file size: it writes a temporary copy, and then writes
     * that copy to the write-ahead log.
     */
    if (disk_get_free_bytes(store->directory) > 2 * (uint64_t)size &&
        store_run_script(transaction, "PRAGMA auto_vacuum = INCREMENTAL; VACUUM"))
        store_try_truncate_log(transaction);
    else
        log_warning("cannot rewrite %s (%s), so deletions will not shrink it; the rewrite is "
                    "retried at the next startup",
                    store->path,
                    transaction->failure != nullptr
                        ? transaction->failure->message
                        : "the rewrite requires free space of twice the file size");
}
