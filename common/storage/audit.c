#include "common/storage/audit.h"

#include <pthread.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/query/save_target.h"
#include "common/storage/store.h"

enum { MAX_TEXT_BYTES = 1000, MAX_PENDING_ROWS = 10000, MAX_READ_ROWS = 1000000 };
enum {
    FIELD_USER,
    FIELD_ADDRESS,
    FIELD_ACTION,
    FIELD_SUBJECT,
    FIELD_DETAIL,
    FIELD_JOB,
    FIELD_OUTCOME,
    N_TEXT_FIELDS
};

constexpr int64_t POLL_MERGE_PERIOD_US = G_TIME_SPAN_HOUR;

typedef struct {
    const char *fields[N_TEXT_FIELDS];
    int64_t time_s;
    uint64_t repeat_count, bytes;
    bool is_poll;
    int64_t id; /* The row's id in the store, or zero before it is inserted. */
} AuditRow;

struct Audit {
    uint64_t max_entries;
    Store *store;
    _Atomic uint64_t n_dropped_rows;
    pthread_mutex_t flush_lock; /* Serializes flushes, so that rows are stored in order. */
    /* The stored poll rows into which identical polls are merged. Protected by `flush_lock`. */
    GHashTable *stored_poll_rows;
    int64_t stored_polls_expiry_us;
    pthread_mutex_t lock;
    GPtrArray *pending_rows;    /* Array of AuditRow. */
    GHashTable *rows_by_fields; /* The pending rows, keyed by all their text fields. */
};

const Setting audit_settings[] = {
    {"max-entries", SETTING_NUMBER, offsetof(Audit, max_entries), "1000000"},
    {0},
};

const DataTableColumn audit_columns[] = {
    {"time", CELL_TYPE_TEXT},
    {"user", CELL_TYPE_TEXT},
    {"address", CELL_TYPE_TEXT},
    {"action", CELL_TYPE_TEXT},
    {"subject", CELL_TYPE_TEXT},
    {"job", CELL_TYPE_TEXT},
    {"outcome", CELL_TYPE_TEXT},
    {"times", CELL_TYPE_NUMBER},
    {"bytes", CELL_TYPE_NUMBER},
    {"detail", CELL_TYPE_TEXT},
    {0},
};

static const StoreSchema audit_schema = {
    .name = "audit",
    .format = 1,
    .create_sql = "CREATE TABLE entry(id INTEGER PRIMARY KEY, time INTEGER NOT NULL, user TEXT,"
                  "  address TEXT, action TEXT NOT NULL, subject TEXT, detail TEXT, job TEXT,"
                  "  outcome TEXT NOT NULL, times INTEGER NOT NULL, bytes INTEGER NOT NULL);"
                  "CREATE INDEX entry_by_job ON entry(job) WHERE job IS NOT NULL;",
};

static guint hash_row(const void *row)
{
    guint hash = 0;
    for (int i = 0; i < N_TEXT_FIELDS; i++) {
        const char *text = ((const AuditRow *)row)->fields[i];
        hash = hash * 31 + (text != nullptr ? g_str_hash(text) : 0);
    }
    return hash;
}

static gboolean are_rows_equal(const void *a, const void *b)
{
    for (int i = 0; i < N_TEXT_FIELDS; i++) {
        if (g_strcmp0(((const AuditRow *)a)->fields[i], ((const AuditRow *)b)->fields[i]) != 0)
            return FALSE;
    }
    return TRUE;
}

static void row_free(void *row)
{
    for (int i = 0; i < N_TEXT_FIELDS; i++)
        g_free((char *)((AuditRow *)row)->fields[i]);
    g_free(row);
}

Audit *audit_open(ConfigFile *file, const char *directory, GError **error)
{
    g_autoptr(Audit) audit = g_new0(Audit, 1);
    pthread_mutex_init(&audit->flush_lock, nullptr);
    pthread_mutex_init(&audit->lock, nullptr);
    audit->pending_rows = g_ptr_array_new_with_free_func(row_free);
    audit->rows_by_fields = g_hash_table_new(hash_row, are_rows_equal);
    audit->stored_poll_rows = g_hash_table_new_full(hash_row, are_rows_equal, row_free, nullptr);
    /*
     * The audit log is stored in a subdirectory that backups exclude, so that a restore cannot
     * overwrite the log.
     */
    g_autofree char *audit_directory = g_build_filename(directory, "audit", nullptr);
    if (settings_read_unnamed_section(audit_settings, file, "audit", audit, error))
        audit->store = store_open(audit_directory, &audit_schema, error);
    return audit->store != nullptr ? g_steal_pointer(&audit) : nullptr;
}

void audit_free(Audit *audit)
{
    if (audit == nullptr)
        return;
    audit_flush(audit);
    store_free(audit->store);
    g_hash_table_unref(audit->rows_by_fields);
    g_hash_table_unref(audit->stored_poll_rows);
    g_ptr_array_unref(audit->pending_rows);
    pthread_mutex_destroy(&audit->flush_lock);
    pthread_mutex_destroy(&audit->lock);
    g_free(audit);
}

/*
 * Returns a copy of `text` that is truncated and has no control characters, because audit text is
 * untrusted, is shown in terminals and is sent as XML.
 */
static char *sanitize_text(const char *text)
{
    if (text == nullptr)
        return nullptr;
    size_t length = strnlen(text, MAX_TEXT_BYTES);
    g_autofree char *valid_utf8 = g_utf8_make_valid(text, (gssize)length);
    for (char *cursor = valid_utf8, *next = nullptr; *cursor != '\0'; cursor = next) {
        next = g_utf8_next_char(cursor);
        gunichar character = g_utf8_get_char(cursor);
        if (g_unichar_iscntrl(character) || character == 0xFFFE || character == 0xFFFF)
            memset(cursor, ' ', (size_t)(next - cursor));
    }
    return g_strconcat(valid_utf8, text[length] != '\0' ? "..." : "", nullptr);
}

void audit_write(Audit *audit, const AuditEntry *entry)
{
    const char *outcome = entry->failure != nullptr ? error_get_code_name(entry->failure) : "done";
    const AuditRow key = {.fields = {entry->user, entry->address, entry->action, entry->subject,
                                     entry->detail, entry->job, outcome}};
    pthread_mutex_lock(&audit->lock);
    AuditRow *row = g_hash_table_lookup(audit->rows_by_fields, &key);
    if (row == nullptr) {
        row = g_new(AuditRow, 1);
        *row = (AuditRow){.time_s = g_get_real_time() / G_USEC_PER_SEC, .is_poll = entry->is_poll};
        for (int i = 0; i < N_TEXT_FIELDS; i++)
            row->fields[i] = sanitize_text(key.fields[i]);
        g_ptr_array_add(audit->pending_rows, row);
        g_hash_table_add(audit->rows_by_fields, row);
    }
    row->repeat_count += MAX(entry->repeat_count, 1);
    row->bytes += entry->bytes;
    bool is_full = audit->pending_rows->len >= MAX_PENDING_ROWS;
    pthread_mutex_unlock(&audit->lock);
    if (is_full)
        audit_flush(audit);
}

#define JOB_COLUMN_SQL(column) "(SELECT " column " FROM entry WHERE job = ?7 ORDER BY id LIMIT 1)"

/*
 * Adds the counts of `row` to the stored row of an identical poll. Returns false if the store has
 * no such row.
 */
static bool merge_poll_row(Audit *audit, Transaction *transaction, const AuditRow *row)
{
    const AuditRow *stored_row = g_hash_table_lookup(audit->stored_poll_rows, row);
    return stored_row != nullptr &&
           store_execute_sql(transaction,
                             "UPDATE entry SET times = times + ?, bytes = bytes + ? WHERE id = ?"
                             " RETURNING 1",
                             "iii", (int64_t)row->repeat_count, (int64_t)row->bytes,
                             stored_row->id) == 1;
}

/* Moves the polls that were just inserted from `rows` to `audit->stored_poll_rows`. */
static void cache_stored_poll_rows(Audit *audit, GPtrArray *rows)
{
    for (guint i = rows->len; i-- > 0;) {
        const AuditRow *row = rows->pdata[i];
        if (row->is_poll && row->id != 0)
            g_hash_table_add(audit->stored_poll_rows, g_ptr_array_steal_index_fast(rows, i));
    }
}

static void store_rows(Audit *audit, GPtrArray *rows)
{
    if (g_get_monotonic_time() >= audit->stored_polls_expiry_us ||
        g_hash_table_size(audit->stored_poll_rows) >= MAX_PENDING_ROWS) {
        g_hash_table_remove_all(audit->stored_poll_rows);
        audit->stored_polls_expiry_us = g_get_monotonic_time() + POLL_MERGE_PERIOD_US;
    }
    g_autoptr(GError) error = nullptr;
    g_autoptr(Transaction) transaction = store_begin_transaction(audit->store, STORE_WRITE);
    for (guint i = 0; i < rows->len; i++) {
        AuditRow *row = rows->pdata[i];
        if (row->is_poll && merge_poll_row(audit, transaction, row))
            continue;
        const char *const *fields = row->fields;
        store_execute_sql(
            transaction,
            "INSERT INTO entry VALUES (NULL, ?1, coalesce(?2, " JOB_COLUMN_SQL(
                "user") "), ?3, ?4,"
                        " coalesce(?5, " JOB_COLUMN_SQL("subject") "), ?6, ?7, ?8, ?9, ?10)",
            "itttttttii", row->time_s, fields[FIELD_USER], fields[FIELD_ADDRESS],
            fields[FIELD_ACTION], fields[FIELD_SUBJECT], fields[FIELD_DETAIL], fields[FIELD_JOB],
            fields[FIELD_OUTCOME], (int64_t)row->repeat_count, (int64_t)row->bytes);
        row->id = sqlite3_last_insert_rowid(store_get_connection(transaction));
    }
    store_execute_sql(transaction, "DELETE FROM entry WHERE id <= (SELECT max(id) FROM entry) - ?",
                      "i", (int64_t)audit->max_entries);
    if (store_commit(transaction, &error)) {
        cache_stored_poll_rows(audit, rows);
        return;
    }
    audit->n_dropped_rows += rows->len;
    log_error("lost %u entries of the audit log: %s", rows->len, error->message);
}

void audit_flush(Audit *audit)
{
    pthread_mutex_lock(&audit->flush_lock);
    pthread_mutex_lock(&audit->lock);
    g_autoptr(GPtrArray) rows = audit->pending_rows;
    audit->pending_rows = g_ptr_array_new_with_free_func(row_free);
    g_hash_table_remove_all(audit->rows_by_fields);
    pthread_mutex_unlock(&audit->lock);
    if (rows->len > 0)
        store_rows(audit, rows);
    pthread_mutex_unlock(&audit->flush_lock);
}

uint64_t audit_get_dropped_count(const Audit *audit)
{
    return audit->n_dropped_rows;
}

DataTable *audit_read(Audit *audit, const AuditFilter *filter, Budget *budget, GError **error)
{
    g_autofree char *since_timestamp = nullptr;
    if (filter->max_rows < 1 || filter->max_rows > MAX_READ_ROWS) {
        error_set(error, ERROR_BAD_REQUEST, "last must be from 1 to %d", MAX_READ_ROWS);
        return nullptr;
    }
    if (!save_target_parse_time(filter->since, false, &since_timestamp, error))
        return nullptr;
    audit_flush(audit);
    g_autoptr(DataTable) table = data_table_new("entries", audit_columns, budget);
    g_autoptr(Transaction) transaction = store_begin_transaction(audit->store, STORE_READ);
    sqlite3_stmt *rows = store_query(
        transaction,
        "SELECT strftime('%Y-%m-%dT%H:%M:%SZ', time, 'unixepoch'), user, address, action, subject,"
        " job, outcome, times, bytes, detail FROM (SELECT * FROM entry"
        "  WHERE (?1 IS NULL OR user = ?1) AND (?2 IS NULL OR subject = ?2)"
        "  AND (?3 IS NULL OR time >= unixepoch(?3)) ORDER BY id DESC LIMIT ?4) ORDER BY id",
        "ttti", filter->user, filter->subject, since_timestamp, filter->max_rows);
    while (store_next_row(transaction, rows) && !budget_is_stopped(budget)) {
        for (int column = 0; audit_columns[column].name != nullptr; column++)
            data_table_add_text(table, store_get_text(rows, column));
    }
    return store_check_status(transaction, error) && budget_check(budget, error)
               ? g_steal_pointer(&table)
               : nullptr;
}
