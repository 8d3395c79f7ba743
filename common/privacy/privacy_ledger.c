#include "common/privacy/privacy_ledger.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>

#include "common/base/directory.h"
#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/formats/value_format.h"
#include "common/storage/store.h"

struct PrivacyLedger {
    Store *store;
    char *checkpoint_path;
    _Atomic Rho spent_rho; /* Modified only inside a write transaction of `store`. */
    pthread_mutex_t terms_lock;
    DisclosureTerms terms;
};

/*
 * Each entry has a random id, so that merging a backup adds no entry twice. The table `declaration`
 * has a row only while the entries are known to be complete.
 */
static const StoreSchema ledger_schema = {
    .name = "ledger",
    .format = 1,
    .create_sql = "CREATE TABLE entry (id TEXT NOT NULL UNIQUE, time_us INTEGER NOT NULL,"
                  " kind TEXT NOT NULL, dataset TEXT, job TEXT, user TEXT,"
                  " rho INTEGER NOT NULL CHECK (rho >= 0));"
                  "CREATE TABLE declaration (time_us INTEGER NOT NULL)",
    .is_durable = true,
};

static bool read_checkpoint(const char *path, Rho *spent_rho, GError **error)
{
    g_autofree char *text = nullptr;
    g_autoptr(GError) cause = nullptr;
    if (!g_file_get_contents(path, &text, nullptr, &cause))
        return error_set(error, ERROR_IO, "%s", cause->message);
    return (g_str_has_suffix(text, "\n") &&
            g_ascii_string_to_unsigned(g_strchomp(text), 10, 0, INT64_MAX, spent_rho, nullptr)) ||
           error_set(error, ERROR_IO, "%s is corrupt: expected one line with an integer", path);
}

static bool write_checkpoint(const char *path, Rho spent_rho, GError **error)
{
    g_autofree char *text = g_strdup_printf("%" PRIu64 "\n", spent_rho);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autoptr(GError) cause = nullptr;
    if (!g_file_set_contents_full(path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &cause))
        return error_set(error, ERROR_IO, "%s; see checkpoint in [disclosure]", cause->message);
    return directory_sync(directory) ||
           error_set(error, ERROR_IO, "cannot sync %s: %s", directory, g_strerror(errno));
}

static Rho sum_entries(Transaction *transaction)
{
    return (Rho)store_execute_sql(transaction, "SELECT sum(rho) FROM entry", "");
}

static void insert_entry(Transaction *transaction, const char *kind, const LedgerCharge *charge)
{
    store_execute_sql(transaction,
                      "INSERT INTO entry VALUES (hex(randomblob(16)), ?, ?, ?, ?, ?, ?)", "itttti",
                      (int64_t)g_get_real_time(), kind, charge->dataset, charge->job, charge->user,
                      (int64_t)charge->rho);
}

/* Raises the sum of the entries to `checkpoint_rho` if the sum is lower. Returns the new sum. */
static Rho apply_checkpoint(Transaction *transaction, Rho checkpoint_rho)
{
    Rho entry_sum = sum_entries(transaction);
    if (entry_sum < checkpoint_rho)
        insert_entry(transaction, "checkpoint", &(LedgerCharge){.rho = checkpoint_rho - entry_sum});
    return MAX(entry_sum, checkpoint_rho);
}

bool privacy_ledger_exists(const ConfigFile *file, const char *state_directory)
{
    g_autofree char *checkpoint_path = disclosure_get_checkpoint_path(file);
    return store_exists(state_directory, &ledger_schema) ||
           g_file_test(checkpoint_path, G_FILE_TEST_EXISTS);
}

bool privacy_ledger_declare_spent(const ConfigFile *file, const char *state_directory,
                                  Rho spent_rho, GError **error)
{
    g_autoptr(Store) store = store_open(state_directory, &ledger_schema, error);
    if (store == nullptr)
        return false;
    g_autofree char *checkpoint_path = disclosure_get_checkpoint_path(file);
    Rho checkpoint_rho = 0;
    /* `spent_rho` replaces the value of a missing or corrupt checkpoint file. */
    read_checkpoint(checkpoint_path, &checkpoint_rho, nullptr);
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    Rho recorded_rho = apply_checkpoint(transaction, checkpoint_rho);
    Rho total_rho = MAX(recorded_rho, spent_rho);
    insert_entry(transaction, "declaration", &(LedgerCharge){.rho = total_rho - recorded_rho});
    store_execute_sql(transaction, "INSERT INTO declaration VALUES (?)", "i",
                      (int64_t)g_get_real_time());
    return store_check_status(transaction, error) &&
           write_checkpoint(checkpoint_path, total_rho, error) && store_commit(transaction, error);
}

bool privacy_ledger_create_if_absent(const ConfigFile *file, const char *state_directory,
                                     GError **error)
{
    return privacy_ledger_exists(file, state_directory) ||
           privacy_ledger_declare_spent(file, state_directory, 0, error);
}

bool privacy_ledger_merge_backup(const char *state_directory, const char *backup_directory,
                                 GError **error)
{
    g_autoptr(Store) backup_store = store_open(backup_directory, &ledger_schema, error);
    g_autoptr(Store) store =
        backup_store != nullptr ? store_open(state_directory, &ledger_schema, error) : nullptr;
    if (store == nullptr)
        return false;
    g_autoptr(Transaction) reader = store_begin_transaction(backup_store, STORE_READ);
    g_autoptr(Transaction) writer = store_begin_transaction(store, STORE_WRITE);
    sqlite3_stmt *rows =
        store_query(reader, "SELECT id, time_us, kind, dataset, job, user, rho FROM entry", "");
    while (store_next_row(reader, rows)) {
        if (store_execute_sql(
                writer, "INSERT OR IGNORE INTO entry VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING 1",
                "titttti", store_get_text(rows, 0), (int64_t)sqlite3_column_int64(rows, 1),
                store_get_text(rows, 2), store_get_text(rows, 3), store_get_text(rows, 4),
                store_get_text(rows, 5), (int64_t)sqlite3_column_int64(rows, 6)) != 0)
            store_execute_sql(writer, "DELETE FROM declaration", "");
    }
    return store_check_status(reader, error) && store_commit(writer, error);
}

static bool load_ledger(PrivacyLedger *ledger, const char *state_directory, GError **error)
{
    if (!store_exists(state_directory, &ledger_schema))
        return error_set(error, ERROR_IO, "%s/" PRIVACY_LEDGER_DATABASE " is missing",
                         state_directory);
    ledger->store = store_open(state_directory, &ledger_schema, error);
    Rho checkpoint_rho = 0;
    if (ledger->store == nullptr ||
        !read_checkpoint(ledger->checkpoint_path, &checkpoint_rho, error))
        return false;
    g_autoptr(Transaction) transaction = store_begin_transaction(ledger->store, STORE_READ);
    Rho entry_sum = sum_entries(transaction);
    ledger->spent_rho = MAX(entry_sum, checkpoint_rho);
    bool is_complete = store_execute_sql(transaction, "SELECT count(*) FROM declaration", "") > 0;
    return store_check_status(transaction, error) &&
           (is_complete || error_set(error, ERROR_IO,
                                     "%s/" PRIVACY_LEDGER_DATABASE
                                     " was restored from a backup, which may omit later releases",
                                     state_directory));
}

PrivacyLedger *privacy_ledger_open(ConfigFile *file, const char *state_directory, GError **error)
{
    g_autoptr(PrivacyLedger) ledger = g_new0(PrivacyLedger, 1);
    pthread_mutex_init(&ledger->terms_lock, nullptr);
    if (!disclosure_read(file, &ledger->terms, error))
        return nullptr;
    ledger->checkpoint_path = disclosure_get_checkpoint_path(file);
    g_autoptr(GError) cause = nullptr;
    if (load_ledger(ledger, state_directory, &cause))
        return g_steal_pointer(&ledger);
    error_set(error, ERROR_IO,
              "the spent privacy budget is unknown: %s. Declare the total epsilon of all past "
              "releases (0 for a new site) with `fedmine-agent ledger --config %s --spent-epsilon "
              "E`",
              cause->message, file->path);
    return nullptr;
}

void privacy_ledger_free(PrivacyLedger *ledger)
{
    if (ledger == nullptr)
        return;
    store_free(ledger->store);
    g_free(ledger->checkpoint_path);
    pthread_mutex_destroy(&ledger->terms_lock);
    g_free(ledger);
}

Rho privacy_ledger_get_spent(const PrivacyLedger *ledger)
{
    return ledger->spent_rho;
}

void privacy_ledger_set_terms(PrivacyLedger *ledger, const DisclosureTerms *terms)
{
    MUTEX_LOCK_SCOPED(&ledger->terms_lock);
    ledger->terms = *terms;
}

DisclosureTerms privacy_ledger_get_terms(PrivacyLedger *ledger)
{
    MUTEX_LOCK_SCOPED(&ledger->terms_lock);
    return ledger->terms;
}

bool privacy_ledger_check_remaining(PrivacyLedger *ledger, Rho rho, GError **error)
{
    DisclosureTerms terms = privacy_ledger_get_terms(ledger);
    Rho spent_rho = ledger->spent_rho;
    return rho <= disclosure_get_remaining_rho(&terms, spent_rho) ||
           error_set(
               error, ERROR_FORBIDDEN,
               "the release would exceed the site's lifetime privacy budget: epsilon %g of %g "
               "is spent; only the site's operator can raise lifetime-epsilon",
               zcdp_to_epsilon(spent_rho, terms.delta),
               zcdp_to_epsilon(terms.lifetime_rho, terms.delta));
}

bool privacy_ledger_charge(PrivacyLedger *ledger, const LedgerCharge *charge, GError **error)
{
    /* The write transaction serializes concurrent charges. */
    g_autoptr(Transaction) transaction = store_begin_transaction(ledger->store, STORE_WRITE);
    Rho spent_rho = ledger->spent_rho = apply_checkpoint(transaction, ledger->spent_rho);
    if (!store_check_status(transaction, error) ||
        !privacy_ledger_check_remaining(ledger, charge->rho, error))
        return false;
    insert_entry(transaction, "release", charge);
    /* The checkpoint is written first, so that a crash before the commit keeps the charge. */
    if (!store_check_status(transaction, error) ||
        !write_checkpoint(ledger->checkpoint_path, spent_rho + charge->rho, error))
        return false;
    ledger->spent_rho = spent_rho + charge->rho;
    return store_commit(transaction, error);
}

DataTable *privacy_ledger_list_entries(PrivacyLedger *ledger, Budget *budget, GError **error)
{
    static const DataTableColumn columns[] = {
        {"time", CELL_TYPE_TEXT},
        {"kind", CELL_TYPE_TEXT},
        {"dataset", CELL_TYPE_TEXT},
        {"job", CELL_TYPE_TEXT},
        {"user", CELL_TYPE_TEXT},
        {"total_epsilon", CELL_TYPE_NUMBER},
        {},
    };
    g_autoptr(DataTable) table = data_table_new("entries", columns, budget);
    g_autoptr(Transaction) transaction = store_begin_transaction(ledger->store, STORE_READ);
    sqlite3_stmt *rows = store_query(
        transaction, "SELECT time_us, kind, dataset, job, user, rho FROM entry ORDER BY time_us",
        "");
    double delta = privacy_ledger_get_terms(ledger).delta;
    Rho total_rho = 0;
    while (store_next_row(transaction, rows)) {
        g_autofree char *time_text = value_format_time(sqlite3_column_int64(rows, 0));
        data_table_add_text(table, time_text);
        for (int column = 1; column <= 4; column++)
            data_table_add_text(table, store_get_text(rows, column));
        total_rho += (Rho)sqlite3_column_int64(rows, 5);
        data_table_add_double(table, zcdp_to_epsilon(total_rho, delta));
    }
    return store_check_status(transaction, error) && budget_check(budget, error)
               ? g_steal_pointer(&table)
               : nullptr;
}
