#include "agent/uploads/removal_log.h"

#include "common/base/log.h"
#include "common/storage/store_texts.h"

static const StoreSchema store_schema = {
    .name = "removals",
    .format = 1,
    .create_sql = "CREATE TABLE removal (dataset TEXT PRIMARY KEY) WITHOUT ROWID",
    .is_durable = true,
};

Store *removal_log_open(const char *state_directory, GError **error)
{
    /*
     * A subdirectory excludes the removal log from the site's backups, so that a restore does not
     * revert the log.
     */
    g_autofree char *directory = g_build_filename(state_directory, "removals", nullptr);
    return store_open(directory, &store_schema, error);
}

void removal_log_add(Store *log_store, const char *dataset)
{
    g_autoptr(GError) error = nullptr;
    g_autoptr(Transaction) transaction = store_begin_transaction(log_store, STORE_DELETE);
    store_execute_sql(transaction, "INSERT OR IGNORE INTO removal VALUES (?)", "t", dataset);
    if (!store_commit(transaction, &error))
        log_error("cannot record the removal from dataset %s: %s", dataset, error->message);
}

GStrv removal_log_read(Store *log_store, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(log_store, STORE_READ);
    return store_read_strings(transaction, "SELECT dataset FROM removal", error);
}
