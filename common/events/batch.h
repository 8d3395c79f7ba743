/*
 * common/events/batch.h: a serialized batch of events, used both on the wire and in a site's
 * storage.
 *
 * A batch consists of three dictionaries (items, keys, fields), the event count, and the events.
 * Each event starts with a varint that contains its item count and three flags. Depending on the
 * flags, a time delta from the previous event, a key, and field-value pairs follow. The items come
 * last.
 */
#pragma once

#include "common/base/dictionary.h"

#define EVENT_NO_TIME INT64_MIN
#define EVENT_NO_KEY UINT32_MAX

enum {
    EVENT_MAX_VALUES = 256,
    /*
     * The maximum number of events per batch. A site splits larger batches, because selecting a
     * window copies the two batches at the window's boundaries.
     */
    BATCH_MAX_EVENTS = 32768,
    BATCH_MAX_BYTES = 64 << 20,
};

typedef enum { NAME_ITEM, NAME_KEY, NAME_FIELD, N_NAME_KINDS } NameKind;

/*
 * A basket with an optional time, key and numeric fields. Names are ids in the dictionaries of a
 * batch.
 */
typedef struct {
    int64_t time_us;
    uint32_t key;
    uint32_t n_items, n_values;
    uint32_t *items; /* Item ids, which may contain duplicates. */
    uint32_t fields[EVENT_MAX_VALUES];
    double values[EVENT_MAX_VALUES];
    size_t items_capacity;
} BatchEvent;

/* Clears `event` and retains its allocated arrays. A new event must be zero-initialized. */
void batch_event_reset(BatchEvent *event);
void batch_event_clear(BatchEvent *event);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BatchEvent, batch_event_clear)

static inline bool batch_event_add_item(BatchEvent *event, uint32_t item, Budget *budget)
{
    if (event->n_items == event->items_capacity &&
        !budget_grow(budget, &event->items, &event->items_capacity, (size_t)event->n_items + 1,
                     sizeof *event->items))
        return false;
    event->items[event->n_items++] = item;
    return true;
}

/*
 * Validates the time and values of `event` for appending to a stream at `now_us`. Fails with
 * ERROR_BAD_DATA.
 */
bool batch_event_check(const BatchEvent *event, int64_t now_us, GError **error);

/* A serialized batch. */
typedef struct {
    Buffer bytes;
    size_t items_size; /* Size in bytes of the item dictionary at the start of `bytes`. */
    uint32_t n_events;
    uint64_t n_entries;
    int64_t earliest_us, latest_us;
} EventBatch;

void batch_free(EventBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(EventBatch, batch_free)

/* Returns a new array that owns its EventBatch elements. */
[[nodiscard]] GPtrArray *batch_list_new(void);

/*
 * A builder of event batches. If an allocation fails, the error is recorded in `budget`, and
 * batch_writer_finish() reports it.
 */
typedef struct {
    Budget *budget;
    Dictionary *names[N_NAME_KINDS];
    /* The batch being built, whose buffer contains only the events, without the dictionaries. */
    EventBatch pending_batch;
    int64_t previous_time_us;
} BatchWriter;

[[nodiscard]] BatchWriter *batch_writer_new(Budget *budget);
void batch_writer_free(BatchWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BatchWriter, batch_writer_free)

/*
 * Returns the id of the raw name `text`, validating the name if it is new. Returns DICTIONARY_NONE
 * on failure.
 */
uint32_t batch_writer_intern_name(BatchWriter *writer, NameKind kind, const char *text,
                                  size_t length, GError **error);
void batch_writer_add(BatchWriter *writer, const BatchEvent *event);

/*
 * Returns true if the batch has reached the event count or size at which to call
 * batch_writer_finish().
 */
bool batch_writer_is_full(const BatchWriter *writer);

/*
 * Returns the events added so far as a batch owned by the caller. Resets the writer, which
 * invalidates all ids.
 */
EventBatch *batch_writer_finish(BatchWriter *writer, GError **error);

/*
 * Returns the name that replaces `text` in a copied batch, or "" to omit the name. The caller frees
 * the result with g_free().
 */
typedef char *(*NameMapper)(const void *context, NameKind kind, const char *text, GError **error);

typedef struct {
    Dictionary *names[N_NAME_KINDS];
    uint32_t n_events, n_read_events;
    BatchEvent event;
    NameMapper map_name; /* Optional. Maps names during batch_reader_translate(). */
    const void *context;
    /* Private fields. */
    Budget *budget;
    ByteReader in;
    int64_t previous_time_us;
    uint32_t name_counts[N_NAME_KINDS];
    /* Maps each reader id to the writer id plus FIRST_ID. Zero means not yet mapped. */
    uint32_t *id_maps[N_NAME_KINDS];
} BatchReader;

/* Creates a reader for `bytes`, which are untrusted and must outlive the reader. */
[[nodiscard]] BatchReader *batch_reader_new(const void *bytes, size_t size, Budget *budget,
                                            GError **error);
void batch_reader_free(BatchReader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BatchReader, batch_reader_free)

/*
 * Decodes the next event into reader->event. Returns false at the end of the batch or on a decoding
 * error; batch_reader_check() reports the error.
 */
bool batch_reader_next(BatchReader *reader);
bool batch_reader_check(const BatchReader *reader, GError **error);

/*
 * Converts the ids in reader->event to ids of `writer`. Call batch_reader_reset_id_map() before
 * passing a different writer.
 */
bool batch_reader_translate(BatchReader *reader, BatchWriter *writer, GError **error);
void batch_reader_reset_id_map(BatchReader *reader);

/* Adds all events of the serialized batch `bytes` to `writer`. */
bool batch_writer_add_all(BatchWriter *writer, const void *bytes, size_t size, GError **error);
