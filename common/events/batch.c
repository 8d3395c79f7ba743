#include "common/events/batch.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/item.h"

enum { EVENT_HAS_TIME = 1, EVENT_HAS_KEY = 2, EVENT_HAS_VALUES = 4, FLAG_BITS = 3 };
enum { ID_BYTES = 5, FLUSH_THRESHOLD_BYTES = 4 << 20, OMITTED_ID = 1, FIRST_ID = 2 };

/* With this bound, no sum of values can overflow to infinity. */
constexpr double MAX_ABSOLUTE_VALUE = 1e100;
constexpr int64_t YEAR_1000_US = -30610224000000000;

void batch_event_reset(BatchEvent *event)
{
    event->time_us = EVENT_NO_TIME;
    event->key = EVENT_NO_KEY;
    event->n_items = event->n_values = 0;
}

void batch_event_clear(BatchEvent *event)
{
    budget_free(event->items);
}

bool batch_event_check(const BatchEvent *event, int64_t now_us, GError **error)
{
    /* A local time without a time zone is less than one day ahead of UTC. */
    if (event->time_us > now_us + G_TIME_SPAN_DAY)
        return error_set(
            error, ERROR_BAD_DATA,
            "the event time is more than one day in the future; check the sender's clock");
    if (event->time_us != EVENT_NO_TIME && event->time_us < YEAR_1000_US)
        return error_set(error, ERROR_BAD_DATA, "the event time is before the year 1000");
    for (uint32_t i = 0; i < event->n_values; i++) {
        if (!(fabs(event->values[i]) <= MAX_ABSOLUTE_VALUE))
            return error_set(error, ERROR_BAD_DATA,
                             "a field value must be a number between -1e100 and 1e100");
        for (uint32_t j = 0; j < i; j++) {
            if (event->fields[j] == event->fields[i])
                return error_set(error, ERROR_BAD_DATA, "the event has a duplicate field");
        }
    }
    return true;
}

void batch_free(EventBatch *batch)
{
    if (batch != nullptr)
        buffer_clear(&batch->bytes);
    g_free(batch);
}

GPtrArray *batch_list_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)batch_free);
}

static void reset_writer(BatchWriter *writer)
{
    for (NameKind kind = 0; kind < N_NAME_KINDS; kind++) {
        dictionary_free(writer->names[kind]);
        writer->names[kind] = dictionary_new(writer->budget);
    }
    Buffer empty_buffer = writer->pending_batch.bytes;
    empty_buffer.size = 0;
    writer->pending_batch =
        (EventBatch){empty_buffer, .earliest_us = INT64_MAX, .latest_us = INT64_MIN};
    writer->previous_time_us = 0;
}

BatchWriter *batch_writer_new(Budget *budget)
{
    BatchWriter *writer = g_new0(BatchWriter, 1);
    writer->budget = writer->pending_batch.bytes.budget = budget_ref(budget);
    reset_writer(writer);
    return writer;
}

void batch_writer_free(BatchWriter *writer)
{
    if (writer == nullptr)
        return;
    for (NameKind kind = 0; kind < N_NAME_KINDS; kind++)
        dictionary_free(writer->names[kind]);
    buffer_clear(&writer->pending_batch.bytes);
    budget_unref(writer->budget);
    g_free(writer);
}

uint32_t batch_writer_intern_name(BatchWriter *writer, NameKind kind, const char *text,
                                  size_t length, GError **error)
{
    uint32_t id = dictionary_find(writer->names[kind], text, length);
    if (id != DICTIONARY_NONE)
        return id;
    g_autofree char *name = item_normalize(text, length, false, error);
    if (name == nullptr) {
        if (kind != NAME_ITEM)
            g_prefix_error(error, "%s: ", kind == NAME_KEY ? "the key" : "a field's name");
        return DICTIONARY_NONE;
    }
    id = dictionary_add(writer->names[kind], name, strlen(name));
    if (id == DICTIONARY_NONE)
        budget_check(writer->budget, error);
    return id;
}

static uint8_t *put_time(BatchWriter *writer, uint8_t *out, int64_t time_us)
{
    uint64_t delta = (uint64_t)time_us - (uint64_t)writer->previous_time_us;
    writer->previous_time_us = time_us;
    writer->pending_batch.earliest_us = MIN(writer->pending_batch.earliest_us, time_us);
    writer->pending_batch.latest_us = MAX(writer->pending_batch.latest_us, time_us);
    return varint_encode(out, delta << 1 ^ -(delta >> 63));
}

void batch_writer_add(BatchWriter *writer, const BatchEvent *event)
{
    EventBatch *pending_batch = &writer->pending_batch;
    uint8_t *out = buffer_reserve(&pending_batch->bytes,
                                  (size_t)4 * VARINT_MAX_BYTES + (size_t)event->n_items * ID_BYTES +
                                      event->n_values * (ID_BYTES + sizeof(double)));
    if (out == nullptr)
        return;
    unsigned flags = (event->time_us != EVENT_NO_TIME ? EVENT_HAS_TIME : 0) |
                     (event->key != EVENT_NO_KEY ? EVENT_HAS_KEY : 0) |
                     (event->n_values > 0 ? EVENT_HAS_VALUES : 0);
    out = varint_encode(out, (uint64_t)event->n_items << FLAG_BITS | flags);
    if (flags & EVENT_HAS_TIME)
        out = put_time(writer, out, event->time_us);
    if (flags & EVENT_HAS_KEY)
        out = varint_encode(out, event->key);
    if (flags & EVENT_HAS_VALUES)
        out = varint_encode(out, event->n_values);
    for (uint32_t i = 0; i < event->n_values; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &event->values[i], sizeof bits);
        bits = GUINT64_TO_LE(bits);
        out = mempcpy(varint_encode(out, event->fields[i]), &bits, sizeof bits);
    }
    /* Branchless encoding: whether an id needs one byte or two is unpredictable. */
    for (const uint32_t *item = event->items, *end = item + event->n_items; item < end; item++) {
        uint32_t id = *item;
        uint32_t is_two_bytes = id >= 0x80;
        out[0] = (uint8_t)(id | is_two_bytes << 7);
        out[1] = (uint8_t)(id >> 7);
        out = G_LIKELY(id < 0x4000) ? out + 1 + is_two_bytes : varint_encode(out, id);
    }
    buffer_commit(&pending_batch->bytes, out);
    pending_batch->n_events++;
    pending_batch->n_entries += event->n_items;
}

bool batch_writer_is_full(const BatchWriter *writer)
{
    return writer->pending_batch.n_events >= BATCH_MAX_EVENTS ||
           writer->pending_batch.bytes.size >= FLUSH_THRESHOLD_BYTES;
}

EventBatch *batch_writer_finish(BatchWriter *writer, GError **error)
{
    g_autoptr(EventBatch) batch = g_memdup2(&writer->pending_batch, sizeof(EventBatch));
    batch->bytes = (Buffer){.budget = writer->budget};
    dictionary_pack(writer->names[NAME_ITEM], &batch->bytes);
    batch->items_size = batch->bytes.size;
    dictionary_pack(writer->names[NAME_KEY], &batch->bytes);
    dictionary_pack(writer->names[NAME_FIELD], &batch->bytes);
    buffer_put_varint(&batch->bytes, batch->n_events);
    if (batch->n_events > 0)
        buffer_append(&batch->bytes, writer->pending_batch.bytes.data,
                      writer->pending_batch.bytes.size);
    reset_writer(writer);
    return budget_check(writer->budget, error) ? g_steal_pointer(&batch) : nullptr;
}

static bool report_malformed_batch(const BatchReader *reader, GError **error)
{
    return budget_check(reader->budget, error) &&
           byte_reader_check_complete(&reader->in, error, ERROR_BAD_DATA, "event batch");
}

BatchReader *batch_reader_new(const void *bytes, size_t size, Budget *budget, GError **error)
{
    g_autoptr(BatchReader) reader = g_new0(BatchReader, 1);
    reader->budget = budget;
    reader->in = byte_reader_from_bytes(bytes, size);
    for (NameKind kind = 0; kind < N_NAME_KINDS && !reader->in.has_failed; kind++) {
        reader->names[kind] = dictionary_unpack(&reader->in, budget);
        if (reader->names[kind] == nullptr)
            break;
        reader->name_counts[kind] = dictionary_get_size(reader->names[kind]);
        reader->id_maps[kind] = budget_alloc0(budget, reader->name_counts[kind], sizeof(uint32_t));
    }
    reader->n_events = byte_reader_read_length(&reader->in);
    if (!reader->in.has_failed && !budget_is_stopped(budget))
        return g_steal_pointer(&reader);
    report_malformed_batch(reader, error);
    return nullptr;
}

void batch_reader_free(BatchReader *reader)
{
    if (reader == nullptr)
        return;
    for (NameKind kind = 0; kind < N_NAME_KINDS; kind++) {
        dictionary_free(reader->names[kind]);
        budget_free(reader->id_maps[kind]);
    }
    batch_event_clear(&reader->event);
    g_free(reader);
}

static inline uint32_t read_id(ByteReader *in, uint32_t n_ids)
{
    uint64_t id = 0;
    if (G_LIKELY(byte_reader_get_remaining(in) >= 2 && (in->cursor[0] & in->cursor[1]) < 0x80)) {
        uint32_t is_two_bytes = in->cursor[0] >> 7;
        id = (in->cursor[0] & 0x7fU) | ((uint32_t)in->cursor[1] << 7 & -is_two_bytes);
        in->cursor += 1 + is_two_bytes;
    } else {
        id = byte_reader_read_varint(in);
    }
    if (G_UNLIKELY(id >= n_ids))
        byte_reader_set_failed(in);
    return (uint32_t)id;
}

static void read_values(ByteReader *in, BatchEvent *event, uint32_t n_fields)
{
    event->n_values = byte_reader_read_bounded(in, EVENT_MAX_VALUES);
    for (uint32_t i = 0; i < event->n_values; i++) {
        event->fields[i] = read_id(in, n_fields);
        uint64_t bits = 0;
        const uint8_t *bytes = byte_reader_read_bytes(in, sizeof bits);
        if (bytes != nullptr)
            memcpy(&bits, bytes, sizeof bits);
        bits = GUINT64_FROM_LE(bits);
        memcpy(&event->values[i], &bits, sizeof bits);
    }
}

bool batch_reader_next(BatchReader *reader)
{
    if (reader->n_read_events == reader->n_events)
        return false;
    BatchEvent *event = &reader->event;
    uint64_t header = byte_reader_read_varint(&reader->in);
    batch_event_reset(event);
    if (header & EVENT_HAS_TIME) {
        uint64_t delta = byte_reader_read_varint(&reader->in);
        event->time_us = reader->previous_time_us =
            (int64_t)((uint64_t)reader->previous_time_us + (delta >> 1 ^ -(delta & 1)));
    }
    if (header & EVENT_HAS_KEY)
        event->key = read_id(&reader->in, reader->name_counts[NAME_KEY]);
    if (header & EVENT_HAS_VALUES)
        read_values(&reader->in, event, reader->name_counts[NAME_FIELD]);
    uint64_t n_items = header >> FLAG_BITS;
    if (n_items > MIN(byte_reader_get_remaining(&reader->in), INT32_MAX) ||
        (n_items > event->items_capacity &&
         !budget_grow(reader->budget, &event->items, &event->items_capacity, n_items,
                      sizeof *event->items))) {
        byte_reader_set_failed(&reader->in);
        return false;
    }
    /* A local copy of the reader cannot be aliased by stores, so it stays in registers. */
    ByteReader in = reader->in;
    uint32_t n_ids = reader->name_counts[NAME_ITEM];
    for (uint32_t i = 0; i < n_items; i++)
        event->items[i] = read_id(&in, n_ids);
    event->n_items = (uint32_t)n_items;
    reader->in = in;
    reader->n_read_events++;
    return !in.has_failed;
}

bool batch_reader_check(const BatchReader *reader, GError **error)
{
    bool has_trailing_bytes =
        reader->n_read_events == reader->n_events && byte_reader_get_remaining(&reader->in) > 0;
    return reader->in.has_failed || has_trailing_bytes ? report_malformed_batch(reader, error)
                                                       : budget_check(reader->budget, error);
}

G_GNUC_NO_INLINE static uint32_t add_id_mapping(BatchReader *reader, BatchWriter *writer,
                                                NameKind kind, uint32_t id, GError **error)
{
    const char *text = dictionary_get_text(reader->names[kind], id);
    g_autofree char *mapped_name = reader->map_name != nullptr
                                       ? reader->map_name(reader->context, kind, text, error)
                                       : nullptr;
    text = reader->map_name != nullptr ? mapped_name : text;
    if (text == nullptr)
        return 0;
    if (*text == '\0')
        return reader->id_maps[kind][id] = OMITTED_ID;
    uint32_t writer_id = dictionary_add(writer->names[kind], text, strlen(text));
    if (writer_id == DICTIONARY_NONE)
        return budget_check(writer->budget, error);
    return reader->id_maps[kind][id] = writer_id + FIRST_ID;
}

/*
 * Returns the entry of reader->id_maps for `id`, creating the entry if necessary. Returns zero on
 * failure.
 */
static inline uint32_t map_id(BatchReader *reader, BatchWriter *writer, NameKind kind, uint32_t id,
                              GError **error)
{
    uint32_t mapped_id = reader->id_maps[kind][id];
    return G_LIKELY(mapped_id != 0) ? mapped_id : add_id_mapping(reader, writer, kind, id, error);
}

bool batch_reader_translate(BatchReader *reader, BatchWriter *writer, GError **error)
{
    BatchEvent *event = &reader->event;
    uint32_t n_retained = 0;
    for (uint32_t i = 0, n_items = event->n_items; i < n_items; i++) {
        uint32_t id = map_id(reader, writer, NAME_ITEM, event->items[i], error);
        if (id == 0)
            return false;
        event->items[n_retained] = id - FIRST_ID;
        n_retained += id != OMITTED_ID;
    }
    event->n_items = n_retained;
    for (uint32_t i = 0; i < event->n_values; i++) {
        uint32_t id = map_id(reader, writer, NAME_FIELD, event->fields[i], error);
        if (id < FIRST_ID)
            return id != 0 && error_set(error, ERROR_BAD_DATA, "a field has no name");
        event->fields[i] = id - FIRST_ID;
    }
    if (event->key == EVENT_NO_KEY)
        return true;
    uint32_t id = map_id(reader, writer, NAME_KEY, event->key, error);
    event->key = id >= FIRST_ID ? id - FIRST_ID : EVENT_NO_KEY;
    return id != 0;
}

void batch_reader_reset_id_map(BatchReader *reader)
{
    for (NameKind kind = 0; kind < N_NAME_KINDS; kind++)
        memset(reader->id_maps[kind], 0, reader->name_counts[kind] * sizeof(uint32_t));
}

bool batch_writer_add_all(BatchWriter *writer, const void *bytes, size_t size, GError **error)
{
    g_autoptr(BatchReader) reader = batch_reader_new(bytes, size, writer->budget, error);
    if (reader == nullptr)
        return false;
    while (batch_reader_next(reader)) {
        if (!batch_reader_translate(reader, writer, error))
            return false;
        batch_writer_add(writer, &reader->event);
    }
    return batch_reader_check(reader, error);
}
