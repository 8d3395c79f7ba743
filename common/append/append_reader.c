#include "common/append/append_reader.h"

#include "common/base/error.h"
#include "common/dataset/sequence_key.h"
#include "common/sources/upload_file.h"
#include "common/text/csv_sample.h"

enum { MAX_BUFFERED_BYTES = 4 << 20 };

bool append_reader_flush(BatchWriter *writer, const BatchSink *sink, GError **error)
{
    EventBatch *batch = batch_writer_finish(writer, error);
    return batch != nullptr && sink->on_batch(sink->context, batch, error);
}

static bool check_baskets(const Snapshot *snapshot, const char *name, GError **error)
{
    if (snapshot_has_labels(snapshot))
        return error_set(error, ERROR_BAD_REQUEST,
                         "a stream does not store labels; omit --label-column");
    uint64_t position = 0;
    int64_t now_us = g_get_real_time();
    BatchEvent event = {0};
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        const Segment *segment = snapshot->parts[i].segment;
        if (segment->graphs != nullptr)
            return error_set(
                error, ERROR_BAD_DATA,
                "%s contains graphs, but a stream stores only baskets; upload the file instead",
                name);
        if (segment->has_anonymous_sequences)
            return error_set(
                error, ERROR_BAD_DATA,
                "%s contains sequences without keys, but a stream identifies sequences "
                "by key; upload the file, or specify --layout baskets",
                name);
        for (uint32_t basket = 0; segment->times_us != nullptr && basket < segment->n_baskets;
             basket++) {
            event.time_us = segment->times_us[basket];
            if (event.time_us == SEGMENT_NO_TIME)
                error_set(error, ERROR_BAD_DATA, "the basket has no timestamp");
            else if (batch_event_check(&event, now_us, error))
                continue;
            g_prefix_error(error, "%s, basket %" G_GUINT64_FORMAT ": ", name,
                           position + basket + 1);
            return false;
        }
        position += segment->n_baskets;
    }
    return true;
}

/*
 * Writes basket `basket` of `segment` as an event. `writer_item_ids` maps each item of `segment` to
 * one plus the item's id in `writer`, or to zero if the item has no id yet.
 */
static void write_basket(const Segment *segment, uint32_t basket, uint32_t *writer_item_ids,
                         BatchEvent *event, BatchWriter *writer)
{
    batch_event_reset(event);
    event->time_us = segment->times_us != nullptr ? segment->times_us[basket] : EVENT_NO_TIME;
    if (segment->sequence_ids != nullptr && segment->sequence_ids[basket] != SEGMENT_NO_SEQUENCE) {
        SequenceKey key = sequence_key_from_id(segment->sequence_ids[basket]);
        event->key = dictionary_add(writer->names[NAME_KEY], key.text, strlen(key.text));
    }
    for (uint32_t position = segment->starts[basket]; position < segment->starts[basket + 1];
         position++) {
        uint32_t item = segment->entries[position];
        if (G_UNLIKELY(writer_item_ids[item] == 0))
            writer_item_ids[item] = 1 + dictionary_add(writer->names[NAME_ITEM],
                                                       dictionary_get_text(segment->items, item),
                                                       dictionary_get_length(segment->items, item));
        batch_event_add_item(event, writer_item_ids[item] - 1, writer->budget);
    }
    batch_writer_add(writer, event);
}

static bool write_segment(const Segment *segment, BatchWriter *writer, const BatchSink *sink,
                          GError **error)
{
    uint32_t n_items = dictionary_get_size(segment->items);
    budget_auto uint32_t *writer_item_ids =
        budget_alloc0(writer->budget, n_items, sizeof *writer_item_ids);
    g_auto(BatchEvent) event = {0};
    for (uint32_t basket = 0; writer_item_ids != nullptr && basket < segment->n_baskets; basket++) {
        if (batch_writer_is_full(writer)) {
            if (!append_reader_flush(writer, sink, error))
                return false;
            memset(writer_item_ids, 0, n_items * sizeof *writer_item_ids);
        }
        write_basket(segment, basket, writer_item_ids, &event, writer);
    }
    return budget_check(writer->budget, error);
}

typedef struct {
    const char *name;
    BatchWriter *writer;
    const BatchSink *sink;
    GPtrArray *notes;   /* The distinct warnings of all chunks. */
    ReadReport *report; /* The report of the first chunk, with the counts of all chunks. */
} ChunkContext;

static bool on_chunk(void *context, const Snapshot *snapshot, GError **error)
{
    ChunkContext *chunk_context = context;
    if (chunk_context->report != nullptr) {
        chunk_context->report->n_rows += snapshot->n_baskets;
        chunk_context->report->n_baskets += snapshot->n_baskets;
    } else if (snapshot->read_report != nullptr) {
        chunk_context->report = read_report_copy(snapshot->read_report);
    }
    if (!check_baskets(snapshot, chunk_context->name, error))
        return false;
    for (guint i = 0; i < snapshot->notes->len; i++) {
        const char *note = snapshot->notes->pdata[i];
        if (!g_ptr_array_find_with_equal_func(chunk_context->notes, note, g_str_equal, nullptr))
            g_ptr_array_add(chunk_context->notes, g_strdup(note));
    }
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (!write_segment(snapshot->parts[i].segment, chunk_context->writer, chunk_context->sink,
                           error))
            return false;
    }
    return true;
}

bool append_reader_read_baskets(int fd, const char *name, const SourceSpec *spec,
                                const BatchSink *sink, GStrv *notes, Budget *budget, GError **error)
{
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_autoptr(GPtrArray) all_warnings = g_ptr_array_new_with_free_func(g_free);
    ChunkContext chunk_context = {name, writer, sink, all_warnings, nullptr};
    ChunkSink chunk_sink = {on_chunk, &chunk_context};
    bool is_successful = upload_file_read_chunks(fd, name, spec, &chunk_sink, budget, error) &&
                         append_reader_flush(writer, sink, error);
    if (chunk_context.report != nullptr)
        g_ptr_array_insert(all_warnings, 0, read_report_format_line(chunk_context.report));
    read_report_free(chunk_context.report);
    *notes = snapshot_copy_strings(all_warnings);
    return is_successful;
}

/*
 * The batches of the first (validation) pass over a file, which are retained only while their total
 * size is at most MAX_BUFFERED_BYTES.
 */
typedef struct {
    GPtrArray *batches;
    size_t total_bytes;
} BatchBuffer;

static bool buffer_batch(void *context, EventBatch *batch, [[maybe_unused]] GError **error)
{
    BatchBuffer *batch_buffer = context;
    batch_buffer->total_bytes += batch->bytes.size;
    g_ptr_array_add(batch_buffer->batches, batch);
    if (batch_buffer->total_bytes > MAX_BUFFERED_BYTES)
        g_ptr_array_set_size(batch_buffer->batches, 0);
    return true;
}

typedef struct {
    EventRows *rows;
    BatchWriter *writer;
    const BatchSink *sink;
    GError *sink_error; /* The sink's error, which must not be attributed to the current row. */
} EventScan;

static bool on_row(void *context, Row row, GError **error)
{
    EventScan *scan = context;
    if (batch_writer_is_full(scan->writer) &&
        !append_reader_flush(scan->writer, scan->sink, &scan->sink_error)) {
        g_propagate_error(error, g_error_copy(scan->sink_error));
        return false;
    }
    return event_rows_add(scan->rows, row, error);
}

static bool scan_events(const TextFile *file, const CsvSample *sample, const EventFormat *format,
                        const BatchSink *sink, Budget *budget, GError **error)
{
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_autoptr(EventRows) rows = event_rows_new(format, writer);
    size_t header_row = csv_sample_find_table_start(sample);
    if (!event_rows_set_header(rows, sample->rows[header_row], error)) {
        text_file_add_error_location(file, sample->row_offsets[header_row], error);
        return false;
    }
    EventScan scan = {rows, writer, sink, nullptr};
    if (csv_sample_scan_from(sample, header_row + 1, file,
                             &(RowSink){.on_row = on_row, .context = &scan}, budget, error))
        return append_reader_flush(writer, sink, error);
    if (scan.sink_error != nullptr) {
        g_clear_error(error);
        g_propagate_error(error, scan.sink_error);
    }
    return false;
}

bool append_reader_read_events(int fd, const char *name, const char *encoding,
                               const EventFormat *format, const BatchSink *sink, Budget *budget,
                               GError **error)
{
    char delimiter = '\0';
    g_autoptr(TextFile) file =
        text_file_from_fd(fd, name, (TextOptions){.encoding = encoding}, budget, error);
    if (file == nullptr || !event_format_check(format, &delimiter, error))
        return false;
    g_autoptr(CsvSample) sample =
        csv_sample_new(file, delimiter, format->item_separator, budget, error);
    if (sample == nullptr)
        return false;
    if (sample->n_rows == row_list_count_comments(sample->rows, sample->n_rows))
        return error_set(error, ERROR_BAD_DATA, "%s is empty; rows of events require a header",
                         name);
    g_autoptr(GPtrArray) batches = batch_list_new();
    BatchBuffer batch_buffer = {batches, 0};
    bool ok =
        scan_events(file, sample, format, &(BatchSink){buffer_batch, &batch_buffer}, budget, error);
    if (ok && batch_buffer.total_bytes > MAX_BUFFERED_BYTES)
        return scan_events(file, sample, format, sink, budget, error);
    for (guint i = 0; ok && i < batches->len; i++)
        ok = sink->on_batch(sink->context, g_steal_pointer(&batches->pdata[i]), error);
    return ok;
}
