#include "agent/streams/sessionizer.h"

#include <stdlib.h>

typedef struct {
    uint32_t key, n_items;
    int64_t time_us;
    const uint32_t *items;
} KeyedEvent;

typedef struct {
    Transaction *transaction;
    const char *stream;
    int64_t gap_us;
    const BatchReader *reader;
    Budget *budget;
} GroupMergeContext;

static int compare_keyed_events(const void *a, const void *b)
{
    const KeyedEvent *left = a;
    const KeyedEvent *right = b;
    if (left->key != right->key)
        return left->key < right->key ? -1 : 1;
    return (left->time_us > right->time_us) - (left->time_us < right->time_us);
}

static ByteReader read_items_column(sqlite3_stmt *row, int column)
{
    const void *bytes = sqlite3_column_blob(row, column);
    return byte_reader_from_bytes(bytes, (size_t)sqlite3_column_bytes(row, column));
}

/*
 * Stores `run`, a sequence of events with the same key, as one group, merged with all open groups
 * of that key within `gap_us` of those events.
 */
static void merge_into_group(const GroupMergeContext *merge_context, const KeyedEvent *run,
                             size_t length)
{
    Transaction *transaction = merge_context->transaction;
    Dictionary *const *names = merge_context->reader->names;
    const char *key = dictionary_get_text(names[NAME_KEY], run->key);
    int64_t first_us = run[0].time_us;
    int64_t last_us = run[length - 1].time_us;
    g_autoptr(Dictionary) items = dictionary_new(merge_context->budget);
    for (const KeyedEvent *keyed_event = run; keyed_event < run + length; keyed_event++) {
        for (uint32_t i = 0; i < keyed_event->n_items; i++)
            dictionary_add(items, dictionary_get_text(names[NAME_ITEM], keyed_event->items[i]),
                           dictionary_get_length(names[NAME_ITEM], keyed_event->items[i]));
    }
    sqlite3_stmt *adjacent_groups = store_query(
        transaction,
        "SELECT rowid, first_us, last_us, items FROM open_groups INDEXED BY groups_by_key"
        " WHERE stream = ? AND key = ? AND last_us >= ? ORDER BY last_us",
        "tti", merge_context->stream, key, first_us - merge_context->gap_us);
    while (store_next_row(transaction, adjacent_groups) &&
           sqlite3_column_int64(adjacent_groups, 1) <= last_us + merge_context->gap_us) {
        first_us = MIN(first_us, sqlite3_column_int64(adjacent_groups, 1));
        last_us = MAX(last_us, sqlite3_column_int64(adjacent_groups, 2));
        ByteReader in = read_items_column(adjacent_groups, 3);
        for (uint32_t n_remaining = byte_reader_read_length(&in); n_remaining > 0; n_remaining--) {
            const char *item = byte_reader_read_string(&in);
            dictionary_add(items, item, strlen(item));
        }
        store_execute_sql(transaction, "DELETE FROM open_groups WHERE rowid = ?", "i",
                          (int64_t)sqlite3_column_int64(adjacent_groups, 0));
    }
    g_auto(Buffer) packed = {.budget = merge_context->budget};
    dictionary_pack(items, &packed);
    store_execute_sql(transaction, "INSERT INTO open_groups VALUES (?, ?, ?, ?, ?)", "ttiib",
                      merge_context->stream, key, first_us, last_us, packed.data, packed.size);
}

bool sessionizer_add_events(Transaction *transaction, const char *stream, int64_t gap_us,
                            const EventBatch *batch, uint64_t *n_events_without_key, Budget *budget,
                            GError **error)
{
    g_autoptr(BatchReader) reader =
        batch_reader_new(batch->bytes.data, batch->bytes.size, budget, error);
    if (reader == nullptr)
        return false;
    budget_auto KeyedEvent *keyed_events =
        budget_alloc(budget, reader->n_events, sizeof *keyed_events);
    budget_auto uint32_t *entries = budget_alloc(budget, batch->n_entries, sizeof *entries);
    if (keyed_events == nullptr || entries == nullptr)
        return budget_check(budget, error);
    size_t n_keyed_events = 0;
    const BatchEvent *event = &reader->event;
    for (uint32_t *out = entries; batch_reader_next(reader);) {
        *n_events_without_key += event->key == EVENT_NO_KEY;
        if (event->key != EVENT_NO_KEY)
            keyed_events[n_keyed_events++] =
                (KeyedEvent){event->key, event->n_items, event->time_us, out};
        for (uint32_t i = 0; i < event->n_items; i++)
            *out++ = event->items[i];
    }
    qsort(keyed_events, n_keyed_events, sizeof *keyed_events, compare_keyed_events);
    GroupMergeContext merge_context = {transaction, stream, gap_us, reader, budget};
    for (size_t first = 0, end = 1; first < n_keyed_events; end++) {
        if (end < n_keyed_events && keyed_events[end].key == keyed_events[first].key &&
            keyed_events[end].time_us - keyed_events[end - 1].time_us <= gap_us)
            continue;
        merge_into_group(&merge_context, keyed_events + first, end - first);
        first = end;
    }
    return batch_reader_check(reader, error);
}

EventBatch *sessionizer_close_groups(Transaction *transaction, const char *stream,
                                     int64_t before_us, Budget *budget, GError **error)
{
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_auto(BatchEvent) event = {0};
    sqlite3_stmt *rows =
        store_query(transaction,
                    "SELECT rowid, key, first_us, items FROM open_groups INDEXED BY groups_by_time"
                    " WHERE stream = ? AND last_us < ? ORDER BY last_us",
                    "ti", stream, before_us);
    while (!batch_writer_is_full(writer) && store_next_row(transaction, rows)) {
        const char *key = store_get_text(rows, 1);
        batch_event_reset(&event);
        event.key = dictionary_add(writer->names[NAME_KEY], key, strlen(key));
        event.time_us = sqlite3_column_int64(rows, 2);
        ByteReader in = read_items_column(rows, 3);
        for (uint32_t n_remaining = byte_reader_read_length(&in); n_remaining > 0; n_remaining--) {
            const char *item = byte_reader_read_string(&in);
            batch_event_add_item(
                &event, dictionary_add(writer->names[NAME_ITEM], item, strlen(item)), budget);
        }
        batch_writer_add(writer, &event);
        store_execute_sql(transaction, "DELETE FROM open_groups WHERE rowid = ?", "i",
                          (int64_t)sqlite3_column_int64(rows, 0));
    }
    return store_check_status(transaction, error) ? batch_writer_finish(writer, error) : nullptr;
}
