#include "proxy/watches/events.h"

#include "common/base/error.h"
#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"

enum { ROW_OVERHEAD_BYTES = 100, MAX_READ_BYTES = 1 << 20 };

/*
 * The SQL column "reach" holds the cumulative size in bytes of all events up to each row, so the
 * log can be trimmed without a table scan.
 */
static const StoreSchema watches_schema = {
    "watches", 1,
    "CREATE TABLE event (cursor INTEGER PRIMARY KEY AUTOINCREMENT, reach INTEGER NOT NULL,"
    " time_us INTEGER NOT NULL, kind INTEGER NOT NULL, user TEXT NOT NULL, source TEXT NOT NULL,"
    " dataset TEXT, site TEXT, message TEXT NOT NULL, movements BLOB);"
    "CREATE INDEX event_by_reach ON event (reach);"
    "CREATE TABLE watch (id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL,"
    " name TEXT NOT NULL, dataset TEXT NOT NULL, question TEXT NOT NULL, every INTEGER NOT NULL,"
    " above TEXT, below TEXT, false_alarms TEXT, UNIQUE (user, name));"
    "CREATE TABLE memory (watch INTEGER NOT NULL, part INTEGER NOT NULL, patterns BLOB NOT NULL,"
    " PRIMARY KEY (watch, part));",
    .is_durable = true};

struct EventLog {
    Store *store;
    uint64_t max_bytes;
    pthread_mutex_t lock;
    pthread_cond_t commit_condition;
    uint64_t commit_count;
};

const char *event_kind_get_name(EventKind event_kind)
{
    static const char *const names[N_EVENT_KINDS] = {"change",  "drift",   "alert",
                                                     "cleared", "problem", "resumed"};
    return names[event_kind];
}

EventLog *events_open(const char *directory, uint64_t max_bytes, GError **error)
{
    Store *store = store_open(directory, &watches_schema, error);
    if (store == nullptr)
        return nullptr;
    EventLog *events = g_new(EventLog, 1);
    *events = (EventLog){store, max_bytes, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, 0};
    return events;
}

void events_free(EventLog *events)
{
    if (events == nullptr)
        return;
    store_free(events->store);
    g_free(events);
}

Store *events_get_store(const EventLog *events)
{
    return events->store;
}

static void pack_changes(const Event *event, Buffer *out)
{
    buffer_put_varint(out, event->n_changes);
    for (size_t i = 0; i < event->n_changes; i++) {
        const PatternChange *change = &event->changes[i];
        buffer_put_string(out, change->status);
        buffer_put_string(out, change->pattern);
        buffer_put_varint(out, (uint64_t)(change->count + 1));
        buffer_put_varint(out, (uint64_t)change->baskets);
        buffer_put_varint(out, (uint64_t)(change->previous_count + 1));
        buffer_put_varint(out, (uint64_t)change->previous_basket_count);
    }
}

static PatternChange *unpack_changes(ByteReader *in, size_t *n_changes, Budget *budget)
{
    *n_changes = byte_reader_read_length(in);
    PatternChange *changes = budget_alloc(budget, *n_changes, sizeof *changes);
    for (size_t i = 0; changes != nullptr && i < *n_changes; i++) {
        changes[i].status = byte_reader_read_string(in);
        changes[i].pattern = byte_reader_read_string(in);
        changes[i].count = (int64_t)byte_reader_read_varint(in) - 1;
        changes[i].baskets = (int64_t)byte_reader_read_varint(in);
        changes[i].previous_count = (int64_t)byte_reader_read_varint(in) - 1;
        changes[i].previous_basket_count = (int64_t)byte_reader_read_varint(in);
    }
    return changes;
}

void events_add(EventLog *events, Transaction *transaction, const Event *event)
{
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_auto(Buffer) packed = {.budget = budget};
    pack_changes(event, &packed);
    if (packed.has_failed)
        store_record_status(transaction, SQLITE_NOMEM);
    int64_t previous_bytes = store_execute_sql(transaction, "SELECT max(reach) FROM event", "");
    int64_t cumulative_bytes =
        previous_bytes + (int64_t)(packed.size + strlen(event->message)) + ROW_OVERHEAD_BYTES;
    store_execute_sql(transaction, "INSERT INTO event VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      "iiitttttb", cumulative_bytes, g_get_real_time(), (int64_t)event->kind,
                      event->user, event->source, event->dataset, event->site, event->message,
                      packed.data, packed.size);
    store_execute_sql(transaction, "DELETE FROM event WHERE reach < ?", "i",
                      previous_bytes - (int64_t)events->max_bytes);
}

bool events_commit(EventLog *events, Transaction *transaction, GError **error)
{
    if (!store_commit(transaction, error))
        return false;
    MUTEX_LOCK_SCOPED(&events->lock);
    events->commit_count++;
    pthread_cond_broadcast(&events->commit_condition);
    return true;
}

bool events_post(EventLog *events, const Event *event, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(events->store, STORE_WRITE);
    events_add(events, transaction, event);
    return events_commit(events, transaction, error);
}

static int64_t get_last_cursor(Transaction *transaction)
{
    return store_execute_sql(transaction, "SELECT max(cursor) FROM event", "");
}

int64_t events_get_end_cursor(EventLog *events)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(events->store, STORE_READ);
    return get_last_cursor(transaction);
}

static bool check_cursor(Transaction *transaction, int64_t cursor, GError **error)
{
    int64_t first_cursor = store_execute_sql(transaction, "SELECT min(cursor) FROM event", "");
    int64_t last_cursor = get_last_cursor(transaction);
    if (!store_check_status(transaction, error))
        return false;
    if (cursor < 0 || cursor > last_cursor)
        return error_set(error, ERROR_NOT_FOUND,
                         "cursor %" G_GINT64_FORMAT
                         " is not in the log, which ends at %" G_GINT64_FORMAT
                         "; restart reading from cursor 0",
                         cursor, last_cursor);
    return cursor == 0 || cursor + 1 >= first_cursor ||
           error_set(error, ERROR_NOT_FOUND,
                     "events after cursor %" G_GINT64_FORMAT
                     " were evicted from the log (max-log in [watches]); restart from cursor 0, "
                     "the oldest retained event",
                     cursor);
}

/*
 * Passes the event in the current row to `request->visit`, and returns the size in bytes of the
 * event's serialized changes.
 */
static size_t visit_row(sqlite3_stmt *rows, EventReadRequest *request)
{
    Event event = {.cursor = sqlite3_column_int64(rows, 0),
                   .time_us = sqlite3_column_int64(rows, 1),
                   .kind = (EventKind)((unsigned)sqlite3_column_int(rows, 2) % N_EVENT_KINDS),
                   .user = store_get_text(rows, 3),
                   .source = store_get_text(rows, 4),
                   .dataset = store_get_text(rows, 5),
                   .site = store_get_text(rows, 6),
                   .message = store_get_text(rows, 7)};
    const void *bytes = sqlite3_column_blob(rows, 8);
    size_t size = (size_t)sqlite3_column_bytes(rows, 8);
    ByteReader in = byte_reader_from_bytes(bytes, size);
    budget_auto PatternChange *changes = unpack_changes(&in, &event.n_changes, request->budget);
    event.changes = changes;
    if (!budget_is_stopped(request->budget)) {
        request->visit(request->context, &event);
        request->cursor = event.cursor;
    }
    return size;
}

static bool read_available_events(EventLog *events, EventReadRequest *request, size_t *n_read,
                                  GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(events->store, STORE_READ);
    if (!check_cursor(transaction, request->cursor, error))
        return false;
    sqlite3_stmt *rows = store_query(
        transaction,
        "SELECT cursor, time_us, kind, user, source, dataset, site, message, movements FROM event"
        " WHERE cursor > ?1 AND user = coalesce(?2, user) AND source = coalesce(?3, source)"
        " ORDER BY cursor",
        "itt", request->cursor, request->user, request->source);
    for (size_t read_bytes = 0; *n_read < request->max_count && read_bytes < MAX_READ_BYTES;
         ++*n_read) {
        if (!budget_check(request->budget, error))
            return false;
        if (!store_next_row(transaction, rows)) {
            /*
             * Advance the cursor past other users' events, so that an idle reader's cursor remains
             * valid when the log is trimmed.
             */
            request->cursor = MAX(get_last_cursor(transaction), request->cursor);
            break;
        }
        read_bytes += visit_row(rows, request);
    }
    return store_check_status(transaction, error) && budget_check(request->budget, error);
}

bool events_read(EventLog *events, EventReadRequest *request, GError **error)
{
    int64_t deadline_us = g_get_monotonic_time() + (int64_t)request->wait_s * G_USEC_PER_SEC;
    size_t n_read = 0;
    for (bool has_new_commits = true; has_new_commits;) {
        pthread_mutex_lock(&events->lock);
        uint64_t observed_commit_count = events->commit_count;
        pthread_mutex_unlock(&events->lock);
        if (!read_available_events(events, request, &n_read, error))
            return false;
        pthread_mutex_lock(&events->lock);
        while (n_read == 0 && events->commit_count == observed_commit_count &&
               g_get_monotonic_time() < deadline_us && !budget_is_stopped(request->budget))
            timed_wait_on_condition(&events->commit_condition, &events->lock,
                                    STOP_POLL_INTERVAL_US);
        has_new_commits = n_read == 0 && events->commit_count != observed_commit_count &&
                          g_get_monotonic_time() < deadline_us;
        pthread_mutex_unlock(&events->lock);
    }
    return budget_check(request->budget, error);
}

void events_erase_dataset(Transaction *transaction, const char *dataset)
{
    store_execute_sql(
        transaction,
        "UPDATE event SET movements = x'00', message = 'erased with data that was removed'"
        " WHERE dataset = ?",
        "t", dataset);
}

bool events_erase_user(EventLog *events, const char *user, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(events->store, STORE_WRITE);
    store_execute_sql(transaction,
                      "UPDATE event SET user = '', movements = x'00', message = '' WHERE user = ?",
                      "t", user);
    return store_commit(transaction, error);
}
