#include "agent/streams/windows.h"

#include "agent/streams/registry.h"
#include "common/base/error.h"
#include "common/dataset/sequence_key.h"
#include "common/query/window.h"

#define LOOKBACK_EXPIRY_US (10 * G_TIME_SPAN_MINUTE)

/* A consistent read view of a stream, and the range of baskets selected from it. */
typedef struct StreamView {
    Stream *stream;
    Budget *budget;
    Transaction *transaction;
    StreamState state;
    SequenceRange range;
    int64_t from_us, before_us;
    GArray *batches; /* The BatchMetadata of the batches that may contain selected baskets. */
    Buffer bytes;
    uint64_t block_size;
    /* One flag per block from the start of `range`, or nullptr if all blocks are selected. */
    const bool *selected_blocks;
} StreamView;

static void stream_view_clear(StreamView *view)
{
    store_end_transaction(view->transaction);
    g_clear_pointer(&view->batches, g_array_unref);
    buffer_clear(&view->bytes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(StreamView, stream_view_clear)

static StreamView open_view(Stream *stream, Budget *budget)
{
    Transaction *transaction = store_begin_transaction(stream->streams->store, STORE_READ);
    g_autofree char *secret = nullptr;
    StreamState state = stream_store_load_state(transaction, stream->name, &secret);
    if (g_strcmp0(secret, stream->secret) != 0)
        state = STREAM_EMPTY;
    return (StreamView){stream,
                        budget,
                        transaction,
                        state,
                        state.retained_range,
                        INT64_MIN,
                        INT64_MAX,
                        nullptr,
                        .bytes = {.budget = budget}};
}

/*
 * Checks that `view->batches` have valid headers, and that no retained basket is missing from them.
 */
static bool verify_batch_list(const StreamView *view, bool is_complete, GError **error)
{
    const char *name = view->stream->name;
    uint64_t covered_end_offset = MAX(view->range.first, view->state.retained_range.first);
    for (guint i = 0; i < view->batches->len; i++) {
        const BatchMetadata *metadata = &g_array_index(view->batches, BatchMetadata, i);
        if (!metadata->is_header_valid)
            return stream_store_report_corruption(name, metadata, error);
        if (metadata->range.first > covered_end_offset)
            return stream_store_report_corruption(name, nullptr, error);
        covered_end_offset = MAX(covered_end_offset, metadata->range.end);
    }
    return !is_complete || covered_end_offset >= view->range.end ||
           stream_store_report_corruption(name, nullptr, error);
}

static bool list_batches(StreamView *view, int64_t max_count, GError **error)
{
    view->batches =
        stream_store_list_batches(view->transaction, view->stream->name, view->range, max_count);
    if (!store_check_status(view->transaction, error) ||
        !verify_batch_list(view, view->batches->len != max_count, error))
        return false;
    BatchMetadata *batches = (BatchMetadata *)(void *)view->batches->data;
    guint n_retained = 0;
    for (guint i = 0; i < view->batches->len; i++) {
        if (batches[i].latest_us >= view->from_us && batches[i].earliest_us < view->before_us)
            batches[n_retained++] = batches[i];
    }
    g_array_set_size(view->batches, n_retained);
    return true;
}

bool stream_reject_dropped_range(GError **error)
{
    return error_set(error, ERROR_BAD_REQUEST,
                     "the window includes baskets that retention has dropped; use a shorter "
                     "window, or omit the window to query all retained baskets");
}

static bool restrict_to_query(StreamView *view, const Query *query, GError **error)
{
    const StreamState *state = &view->state;
    /* A shallow copy is safe, because window_resolve() modifies no shared data. */
    Query resolved_query = query != nullptr ? *query : (Query){0};
    if (!window_resolve(&resolved_query, state->newest_us, error))
        return false;
    if (resolved_query.window.last != 0)
        view->range.first =
            state->retained_range.end - MIN(resolved_query.window.last, state->retained_range.end);
    view->from_us = resolved_query.from.is_set ? resolved_query.from.unix_us : INT64_MIN;
    view->before_us = resolved_query.before.is_set ? resolved_query.before.unix_us : INT64_MAX;
    if (view->range.first < state->retained_range.first ||
        (resolved_query.from.is_set && resolved_query.from.unix_us <= state->latest_dropped_us))
        return stream_reject_dropped_range(error);
    return list_batches(view, -1, error);
}

static BatchReader *open_batch(StreamView *view, const BatchMetadata *metadata, Budget *budget,
                               GError **error)
{
    return stream_store_read_batch(view->transaction, view->stream->name, metadata, metadata->size,
                                   &view->bytes, error)
               ? batch_reader_new(view->bytes.data, view->bytes.size, budget, error)
               : nullptr;
}

static bool is_in_window(const StreamView *view, uint64_t sequence, int64_t time_us)
{
    return sequence >= view->range.first && sequence < view->range.end &&
           time_us >= view->from_us && time_us < view->before_us &&
           (view->selected_blocks == nullptr ||
            view->selected_blocks[(sequence - view->range.first) / view->block_size]);
}

static bool is_entire_batch_selected(const StreamView *view, const BatchMetadata *metadata)
{
    if (!is_in_window(view, metadata->range.first, metadata->earliest_us) ||
        !is_in_window(view, metadata->range.end - 1, metadata->latest_us))
        return false;
    for (uint64_t sequence = metadata->range.first;
         view->selected_blocks != nullptr && sequence < metadata->range.end;
         sequence += view->block_size) {
        if (!is_in_window(view, sequence, metadata->earliest_us))
            return false;
    }
    return true;
}

/*
 * Adds the reader's current event as a basket. `item_id_map` maps each item of the batch to its id
 * in `builder` plus one, or to zero if it has no id yet.
 */
static bool add_basket(SegmentBuilder *builder, BatchReader *reader, uint32_t *item_id_map,
                       GError **error)
{
    BatchEvent *event = &reader->event;
    const Dictionary *items = reader->names[NAME_ITEM];
    for (uint32_t i = 0; i < event->n_items; i++) {
        uint32_t item = event->items[i];
        if (G_UNLIKELY(item_id_map[item] == 0))
            item_id_map[item] =
                1 + segment_builder_intern_item(builder, dictionary_get_text(items, item),
                                                dictionary_get_length(items, item), error);
        if (G_UNLIKELY(item_id_map[item] == 0))
            return false;
        event->items[i] = item_id_map[item] - 1;
    }
    if (event->key != EVENT_NO_KEY &&
        !segment_builder_set_sequence(
            builder, sequence_key_to_id(dictionary_get_text(reader->names[NAME_KEY], event->key)),
            error))
        return false;
    return segment_builder_put_items(builder, event->items, event->n_items, error) &&
           segment_builder_set_time(builder, event->time_us, error) &&
           segment_builder_end_basket(builder, error);
}

static Segment *unpack_segment(StreamView *view, const BatchMetadata *metadata, Budget *budget,
                               GError **error)
{
    g_autoptr(BatchReader) reader = open_batch(view, metadata, view->budget, error);
    if (reader == nullptr)
        return nullptr;
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    budget_auto uint32_t *item_id_map = budget_alloc0(
        view->budget, dictionary_get_size(reader->names[NAME_ITEM]), sizeof *item_id_map);
    budget_auto uint64_t *positions = budget_alloc(budget, reader->n_events, sizeof *positions);
    if (!budget_check(view->budget, error) || !budget_check(budget, error) ||
        !segment_builder_reserve(builder, metadata->n_entries, error))
        return nullptr;
    for (uint64_t sequence = metadata->range.first; batch_reader_next(reader); sequence++) {
        if (!is_in_window(view, sequence, reader->event.time_us))
            continue;
        positions[builder->n_baskets] = sequence + 1;
        if (!add_basket(builder, reader, item_id_map, error))
            return nullptr;
    }
    Segment *segment =
        batch_reader_check(reader, error) ? segment_builder_finish(builder, error) : nullptr;
    if (segment == nullptr || segment->n_baskets == 0)
        return segment;
    segment->is_case_folded = view->stream->rules->folds_case;
    segment->first_position = positions[0];
    if (positions[segment->n_baskets - 1] - positions[0] >= segment->n_baskets)
        segment->positions = g_steal_pointer(&positions);
    return segment;
}

/*
 * Returns the selected baskets of a batch. A fully selected batch is cached under a separate
 * budget, because it outlives the job.
 */
static Segment *load_segment(StreamView *view, const BatchMetadata *metadata, GError **error)
{
    Streams *streams = view->stream->streams;
    if (!is_entire_batch_selected(view, metadata))
        return unpack_segment(view, metadata, view->budget, error);
    Segment *segment = segment_cache_find(streams->cache, view->stream, metadata->range);
    if (segment != nullptr)
        return segment;
    g_autoptr(Budget) segment_budget = budget_new(streams->memory_limit_bytes, 0);
    segment = unpack_segment(view, metadata, segment_budget, error);
    if (segment != nullptr)
        segment_cache_put(streams->cache, view->stream, metadata->range, segment,
                          segment_budget->used_bytes);
    return segment;
}

static bool check_window_fits_memory(const StreamView *view, GError **error)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < view->batches->len; i++) {
        const BatchMetadata *metadata = &g_array_index(view->batches, BatchMetadata, i);
        bytes +=
            metadata->n_entries * sizeof(uint32_t) + metadata->items_size +
            (metadata->range.end - metadata->range.first) * (sizeof(uint32_t) + sizeof(int64_t));
    }
    return bytes <= view->budget->memory_limit_bytes ||
           error_set(error, ERROR_MEMORY_LIMIT,
                     "the window exceeds the site's max-memory; use a shorter window, for example "
                     "with --last N");
}

/*
 * Evicts the batches that are older than all recent windows, so that the cache stays about as large
 * as those windows.
 */
static void evict_old_segments(const StreamView *view)
{
    Stream *stream = view->stream;
    uint64_t end = view->state.retained_range.end;
    uint64_t lookback_baskets =
        view->batches->len > 0 ? end - g_array_index(view->batches, BatchMetadata, 0).range.first
                               : 0;
    int64_t now_us = g_get_monotonic_time();
    pthread_mutex_lock(&stream->streams->lock);
    if (lookback_baskets >= stream->max_lookback_baskets ||
        now_us - stream->max_lookback_time_us > LOOKBACK_EXPIRY_US) {
        stream->max_lookback_baskets = lookback_baskets;
        stream->max_lookback_time_us = now_us;
    }
    lookback_baskets = stream->max_lookback_baskets;
    pthread_mutex_unlock(&stream->streams->lock);
    segment_cache_evict(stream->streams->cache, stream, end - MIN(lookback_baskets, end));
}

static Snapshot *build_snapshot(StreamView *view, GError **error)
{
    if (!check_window_fits_memory(view, error))
        return nullptr;
    evict_old_segments(view);
    g_autoptr(GPtrArray) segments = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    for (guint i = 0; i < view->batches->len; i++) {
        g_autoptr(Segment) segment =
            load_segment(view, &g_array_index(view->batches, BatchMetadata, i), error);
        if (segment == nullptr)
            return nullptr;
        if (segment->n_baskets > 0)
            g_ptr_array_add(segments, g_steal_pointer(&segment));
    }
    return snapshot_new((Segment **)segments->pdata, segments->len, view->budget, error);
}

Snapshot *stream_read_window(Stream *stream, const Query *query, Budget *budget, StreamState *state,
                             GError **error)
{
    g_auto(StreamView) view = open_view(stream, budget);
    if (!restrict_to_query(&view, query, error))
        return nullptr;
    if (state != nullptr)
        *state = view.state;
    return build_snapshot(&view, error);
}

static Segment *read_next_batch(StreamView *view, GError **error)
{
    if (!list_batches(view, 1, error))
        return nullptr;
    const BatchMetadata *batch =
        view->batches->len > 0 ? &g_array_index(view->batches, BatchMetadata, 0) : nullptr;
    uint64_t first = view->range.first;
    if (first > 0 && first < (batch != nullptr ? batch->range.first : view->range.end))
        stream_store_report_summary_gap(view->stream->name, error);
    else if (batch == nullptr)
        error_set(error, ERROR_NOT_FOUND, "end of stream: no baskets after the requested position");
    else
        return unpack_segment(view, batch, view->budget, error);
    return nullptr;
}

Segment *stream_read_next_batch(Stream *stream, uint64_t first, Budget *budget, bool *is_corrupt,
                                GError **error)
{
    g_auto(StreamView) view = open_view(stream, budget);
    view.range.first = first;
    GError *failure = nullptr;
    Segment *segment = read_next_batch(&view, &failure);
    /*
     * SQLite errors are recorded in the transaction, so an I/O error without a recorded SQLite
     * error indicates corruption.
     */
    *is_corrupt = g_error_matches(failure, FEDMINE_ERROR, ERROR_IO) &&
                  store_check_status(view.transaction, nullptr);
    if (failure != nullptr)
        g_propagate_error(error, failure);
    return segment;
}

char *stream_format_version(const Stream *stream, const StreamState *state)
{
    g_autoptr(GString) hash_input = g_string_new(nullptr);
    g_string_printf(hash_input, "%" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " %d",
                    state->retained_range.first, state->retained_range.end,
                    stream->rules->folds_case);
    /*
     * A zero digest is omitted, so that a migrated stream retains its version and cached results
     * until the next append.
     */
    if (state->content_digest != 0)
        g_string_append_printf(hash_input, " %" G_GUINT64_FORMAT, state->content_digest);
    g_autofree char *digest =
        g_compute_hmac_for_string(G_CHECKSUM_SHA256, (const guchar *)stream->secret,
                                  strlen(stream->secret), hash_input->str, -1);
    return g_strndup(digest, SNAPSHOT_VERSION_DIGITS);
}

bool stream_folds_case(const Stream *stream)
{
    return stream->rules->folds_case;
}

static bool add_batch_items(StreamView *view, const BatchMetadata *metadata, Dictionary *items,
                            GError **error)
{
    if (!is_entire_batch_selected(view, metadata)) {
        g_autoptr(Segment) segment = unpack_segment(view, metadata, view->budget, error);
        for (uint32_t id = 0; segment != nullptr && id < dictionary_get_size(segment->items); id++)
            dictionary_add(items, dictionary_get_text(segment->items, id),
                           dictionary_get_length(segment->items, id));
        return segment != nullptr;
    }
    if (!stream_store_read_batch(view->transaction, view->stream->name, metadata,
                                 metadata->items_size, &view->bytes, error))
        return false;
    ByteReader in = byte_reader_from_bytes(view->bytes.data, view->bytes.size);
    for (uint32_t n_remaining = byte_reader_read_length(&in); n_remaining > 0; n_remaining--) {
        const char *item = byte_reader_read_string(&in);
        dictionary_add(items, item, strlen(item));
    }
    return true;
}

bool stream_view_count_items(StreamView *view, uint64_t *item_count, GError **error)
{
    g_autoptr(Dictionary) items = dictionary_new(view->budget);
    for (guint i = 0; i < view->batches->len && !budget_is_stopped(view->budget); i++) {
        if (!add_batch_items(view, &g_array_index(view->batches, BatchMetadata, i), items, error))
            return false;
    }
    *item_count = dictionary_get_size(items);
    return budget_check(view->budget, error);
}

bool stream_count_items(Stream *stream, Budget *budget, StreamState *state, uint64_t *n_items,
                        GError **error)
{
    g_auto(StreamView) view = open_view(stream, budget);
    *state = view.state;
    return list_batches(&view, -1, error) && stream_view_count_items(&view, n_items, error);
}

static bool visit_batch(StreamView *view, const BatchMetadata *metadata, const char *field_name,
                        StreamVisitor visit, void *context, GError **error)
{
    g_autoptr(BatchReader) reader = open_batch(view, metadata, view->budget, error);
    if (reader == nullptr)
        return false;
    const BatchEvent *event = &reader->event;
    uint32_t field = field_name != nullptr ? dictionary_find(reader->names[NAME_FIELD], field_name,
                                                             strlen(field_name))
                                           : DICTIONARY_NONE;
    for (uint64_t sequence = metadata->range.first; batch_reader_next(reader); sequence++) {
        if (!is_in_window(view, sequence, event->time_us))
            continue;
        uint32_t index = 0;
        while (index < event->n_values && event->fields[index] != field)
            index++;
        StreamEvent stream_event = {sequence,
                                    event->time_us,
                                    reader->names[NAME_KEY],
                                    event->key,
                                    field_name == nullptr || index < event->n_values,
                                    index < event->n_values ? event->values[index] : 0};
        if (!visit(context, &stream_event, error))
            return false;
    }
    return batch_reader_check(reader, error);
}

bool stream_view_visit_events(StreamView *view, const char *field, StreamVisitor visit,
                              void *context, GError **error)
{
    for (guint i = 0; i < view->batches->len; i++) {
        if (!visit_batch(view, &g_array_index(view->batches, BatchMetadata, i), field, visit,
                         context, error))
            return false;
    }
    return true;
}

typedef struct {
    const AggregateSpec *spec;
    Aggregate *aggregate;
    Budget *budget;
} Aggregation;

static bool aggregate_event(void *context, const StreamEvent *event, GError **error)
{
    const Aggregation *aggregation = context;
    const AggregateSpec *spec = aggregation->spec;
    bool has_key = spec->is_grouped_by_key && event->key != EVENT_NO_KEY;
    return !event->has_value ||
           aggregate_add(
               aggregation->aggregate, has_key ? dictionary_get_text(event->keys, event->key) : "",
               spec->period_us != 0 ? window_get_period_start(event->time_us, spec->period_us) : 0,
               event->value) ||
           budget_check(aggregation->budget, error);
}

bool stream_aggregate(Stream *stream, const Query *query, const AggregateSpec *spec,
                      Aggregate *aggregate, Budget *budget, GError **error)
{
    g_auto(StreamView) view = open_view(stream, budget);
    return restrict_to_query(&view, query, error) &&
           stream_view_visit_events(&view, spec->field, aggregate_event,
                                    &(Aggregation){spec, aggregate, budget}, error);
}

StreamView *stream_view_new(Stream *stream, Budget *budget)
{
    StreamView view = open_view(stream, budget);
    return g_memdup2(&view, sizeof view);
}

void stream_view_free(StreamView *view)
{
    if (view != nullptr)
        stream_view_clear(view);
    g_free(view);
}

const StreamState *stream_view_get_state(const StreamView *view, GError **error)
{
    return store_check_status(view->transaction, error) ? &view->state : nullptr;
}

const GArray *stream_view_select_blocks(StreamView *view, SequenceRange range, uint64_t block_size,
                                        const bool *selected_blocks, GError **error)
{
    view->range = range;
    view->block_size = block_size;
    view->selected_blocks = selected_blocks;
    g_clear_pointer(&view->batches, g_array_unref);
    return list_batches(view, -1, error) ? view->batches : nullptr;
}

Snapshot *stream_view_read_snapshot(StreamView *view, GError **error)
{
    return build_snapshot(view, error);
}
