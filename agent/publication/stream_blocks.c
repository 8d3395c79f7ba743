#include "agent/publication/stream_blocks.h"

#include "agent/publication/block_times.h"
#include "agent/streams/stream_store.h"
#include "common/base/error.h"
#include "common/query/window.h"

/* A selection of the published blocks in one state of a stream. */
typedef struct {
    StreamView *view;
    Budget *budget;
    StreamPublication publication;
    /* The sequence numbers of the blocks in the window, aligned to the block size. */
    SequenceRange sequence_range;
    /*
     * The rounded time interval of each block in `sequence_range`, or nullptr until the intervals
     * are needed.
     */
    TimeInterval *block_times;
    /* One flag per block in `sequence_range`, or nullptr if all blocks are selected. */
    bool *is_selected;
    BlockCoverage coverage;
} BlockWindow;

static void block_window_clear(BlockWindow *window)
{
    stream_view_free(window->view);
    budget_free(window->block_times);
    budget_free(window->is_selected);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BlockWindow, block_window_clear)

static bool open_window(BlockWindow *window, const PublishRequest *request, Stream *stream,
                        Budget *budget, GError **error)
{
    *window = (BlockWindow){stream_view_new(stream, budget), .budget = budget};
    const StreamState *state = stream_view_get_state(window->view, error);
    if (state == nullptr ||
        !publisher_publish_stream(request, stream, state, &window->publication, error))
        return false;
    window->sequence_range = window->publication.sequence_range;
    return true;
}

static size_t get_block_index(const BlockWindow *window, uint64_t sequence)
{
    return (sequence - window->sequence_range.first) / window->publication.block_size;
}

/* Returns the selected batches as an array of BatchMetadata, or nullptr with `error` set. */
static const GArray *select_batches(BlockWindow *window, GError **error)
{
    return stream_view_select_blocks(window->view, window->sequence_range,
                                     window->publication.block_size, window->is_selected, error);
}

/* Selects the published blocks that overlap `event_range`, and one adjacent block on each side. */
static void select_overlapping_blocks(BlockWindow *window, SequenceRange event_range)
{
    uint64_t block_size = window->publication.block_size;
    SequenceRange published_range = window->publication.sequence_range;
    uint64_t first_sequence = event_range.first / block_size * block_size;
    window->sequence_range = (SequenceRange){
        MAX(first_sequence - MIN(first_sequence, block_size), published_range.first),
        MIN((event_range.end + 2 * block_size - 1) / block_size * block_size, published_range.end)};
}

static bool add_event_time(void *context, const StreamEvent *event, [[maybe_unused]] GError **error)
{
    BlockWindow *window = context;
    block_times_add_time(&window->block_times[get_block_index(window, event->sequence)],
                         event->time_us);
    return true;
}

static bool read_block_times(BlockWindow *window, GError **error)
{
    size_t block_count = get_block_index(window, window->sequence_range.end);
    budget_free(window->block_times);
    window->block_times = budget_alloc(window->budget, block_count, sizeof *window->block_times);
    for (size_t i = 0; window->block_times != nullptr && i < block_count; i++)
        window->block_times[i] = BLOCK_TIMES_EMPTY;
    return budget_check(window->budget, error) && select_batches(window, error) != nullptr &&
           stream_view_visit_events(window->view, nullptr, add_event_time, window, error) &&
           (block_times_round_bounds(window->block_times, block_count,
                                     window->publication.snapshot_time_us, window->budget) ||
            budget_check(window->budget, error));
}

/*
 * Sets `newest_us` to the last microsecond of the newest published block, or to INT64_MIN if there
 * is none. Changes the selection of `window`.
 */
static bool find_newest_time(BlockWindow *window, int64_t *newest_us, GError **error)
{
    *newest_us = INT64_MIN;
    const GArray *batches = select_batches(window, error);
    if (batches == nullptr || batches->len == 0)
        return batches != nullptr;
    /* The latest timestamp in the first or last batch may belong to an unpublished event. */
    const BatchMetadata *batch_array = (const BatchMetadata *)(void *)batches->data;
    const BatchMetadata *newest_batch = &batch_array[MIN(1, batches->len - 1)];
    for (const BatchMetadata *batch = newest_batch; batch < batch_array + batches->len - 1; batch++)
        newest_batch = batch->latest_us >= newest_batch->latest_us ? batch : newest_batch;
    const SequenceRange candidate_ranges[] = {batch_array->range, newest_batch->range,
                                              batch_array[batches->len - 1].range};
    for (size_t i = 0; i < G_N_ELEMENTS(candidate_ranges); i++) {
        select_overlapping_blocks(window, candidate_ranges[i]);
        if (!read_block_times(window, error))
            return false;
        for (size_t block = 0; block < get_block_index(window, window->sequence_range.end);
             block++) {
            /*
             * Skip the trailing adjacent block: its successor is not selected, so its rounded
             * interval may extend past the correct boundary.
             */
            uint64_t first_sequence =
                window->sequence_range.first + block * window->publication.block_size;
            if (first_sequence < candidate_ranges[i].end)
                *newest_us = MAX(*newest_us, window->block_times[block].before_us - 1);
        }
    }
    int64_t snapshot_time_us = window->publication.snapshot_time_us;
    *newest_us =
        MIN(*newest_us,
            calendar_get_enclosing_interval(snapshot_time_us, snapshot_time_us).before_us - 1);
    window->sequence_range = window->publication.sequence_range;
    return true;
}

static bool select_time_range(BlockWindow *window, TimeInterval range, GError **error)
{
    const GArray *batches = select_batches(window, error);
    if (batches == nullptr)
        return false;
    SequenceRange event_range = {UINT64_MAX, 0};
    for (guint i = 0; i < batches->len; i++) {
        const BatchMetadata *batch = &g_array_index(batches, BatchMetadata, i);
        if (batch->latest_us >= range.from_us && batch->earliest_us < range.before_us)
            event_range =
                (SequenceRange){MIN(event_range.first, batch->range.first), batch->range.end};
    }
    if (event_range.end > 0)
        select_overlapping_blocks(window, event_range);
    else
        window->sequence_range.first = window->sequence_range.end;
    size_t block_count = get_block_index(window, window->sequence_range.end);
    if (!read_block_times(window, error))
        return false;
    window->is_selected = budget_alloc(window->budget, block_count, sizeof *window->is_selected);
    if (window->is_selected == nullptr)
        return budget_check(window->budget, error);
    window->coverage =
        block_times_select_blocks(window->block_times, block_count, range, window->is_selected);
    window->coverage.is_partial |=
        stream_view_get_state(window->view, nullptr)->latest_dropped_us >=
        window->coverage.range.from_us;
    return true;
}

static bool select_last_events(BlockWindow *window, uint64_t event_count, GError **error)
{
    SequenceRange *sequence_range = &window->sequence_range;
    uint64_t block_size = window->publication.block_size;
    uint64_t first_sequence =
        sequence_range->end - MIN(event_count / block_size * block_size, sequence_range->end);
    if (first_sequence < sequence_range->first)
        return stream_reject_dropped_range(error);
    sequence_range->first = first_sequence;
    return true;
}

static bool select_query_window(BlockWindow *window, const Query *query, GError **error)
{
    /*
     * A shallow copy suffices, because window_resolve() does not modify the data that the copy
     * shares with `query`.
     */
    Query resolved_query = query != nullptr ? *query : (Query){};
    int64_t newest_us = INT64_MIN;
    if (window_is_relative(&resolved_query) && !(find_newest_time(window, &newest_us, error) &&
                                                 window_resolve(&resolved_query, newest_us, error)))
        return false;
    if (resolved_query.from.is_set || resolved_query.before.is_set)
        return select_time_range(window, block_times_get_range(&resolved_query), error);
    return resolved_query.window.last == 0 ||
           select_last_events(window, resolved_query.window.last, error);
}

bool stream_blocks_pin(const PublishRequest *request, Stream *stream, const Query *query,
                       Budget *budget, SourcePin *pin, GError **error)
{
    if (query != nullptr && query->type->input == INPUT_SEQUENCES)
        return error_set(error, ERROR_FORBIDDEN,
                         "a stream under a floor does not allow sequence queries, because two "
                         "windows may differ by the events of a single sequence; upload the events "
                         "or configure them as a source");
    g_auto(BlockWindow) window = {};
    if (!open_window(&window, request, stream, budget, error) ||
        !select_query_window(&window, query, error) || select_batches(&window, error) == nullptr)
        return false;
    *pin = (SourcePin){stream_view_read_snapshot(window.view, error),
                       g_strdup(window.publication.version), window.publication.snapshot_time_us};
    if (pin->snapshot == nullptr)
        return false;
    if (window.is_selected != nullptr)
        block_times_add_note(pin->snapshot, window.coverage);
    return true;
}

bool stream_blocks_count_items(const PublishRequest *request, Stream *stream, Budget *budget,
                               StreamPublication *publication, uint64_t *item_count, GError **error)
{
    g_auto(BlockWindow) window = {};
    bool ok = open_window(&window, request, stream, budget, error) &&
              select_batches(&window, error) != nullptr &&
              stream_view_count_items(window.view, item_count, error);
    *publication = window.publication;
    return ok;
}

bool stream_blocks_get_state(const PublishRequest *request, Stream *stream, Budget *budget,
                             StreamState *state, GError **error)
{
    g_auto(BlockWindow) window = {};
    *state = STREAM_EMPTY;
    if (!open_window(&window, request, stream, budget, error) ||
        !find_newest_time(&window, &state->newest_us, error))
        return false;
    const StreamState *exact_state = stream_view_get_state(window.view, nullptr);
    uint64_t block_size = window.publication.block_size;
    state->retained_range = window.publication.sequence_range;
    state->n_filtered = exact_state->n_filtered / block_size * block_size;
    state->n_late = exact_state->n_late / block_size * block_size;
    state->n_overload_dropped = exact_state->n_overload_dropped / block_size * block_size;
    state->n_invalid = exact_state->n_invalid / block_size * block_size;
    return true;
}

typedef struct {
    const BlockWindow *window;
    const AggregateSpec *spec;
    uint32_t floor;
    Aggregate *aggregate;
    uint64_t value_count; /* The number of events with a value in the current block. */
} BlockAggregation;

static bool aggregate_event(void *context, const StreamEvent *event, GError **error)
{
    BlockAggregation *aggregation = context;
    const BlockWindow *window = aggregation->window;
    int64_t period_us = aggregation->spec->period_us;
    if (event->has_value) {
        size_t block = get_block_index(window, event->sequence);
        int64_t start_us =
            period_us != 0 ? window_get_period_start(window->block_times[block].from_us, period_us)
                           : 0;
        if (!aggregate_add(aggregation->aggregate, "", start_us, event->value))
            return budget_check(window->budget, error);
        aggregation->value_count++;
    }
    if ((event->sequence + 1) % window->publication.block_size != 0)
        return true;
    uint64_t value_count = aggregation->value_count;
    aggregation->value_count = 0;
    return value_count == 0 || value_count >= aggregation->floor ||
           error_set(error, ERROR_FORBIDDEN,
                     "a block of the window has field \"%s\" in fewer events than the site's floor "
                     "of %u; append the events with that field to a separate stream",
                     aggregation->spec->field, aggregation->floor);
}

bool stream_blocks_aggregate(const PublishRequest *request, Stream *stream, const Query *query,
                             const AggregateSpec *spec, Aggregate *aggregate,
                             TimeInterval *covered_interval, Budget *budget, GError **error)
{
    if (spec->is_grouped_by_key)
        return error_set(error, ERROR_FORBIDDEN,
                         "the site's floor of %u forbids --per-key: the difference of a key's rows "
                         "for two windows could reveal single events",
                         request->floor);
    g_auto(BlockWindow) window = {};
    BlockAggregation aggregation = {&window, spec, request->floor, .aggregate = aggregate};
    if (!open_window(&window, request, stream, budget, error) ||
        !select_query_window(&window, query, error))
        return false;
    *covered_interval = window.coverage.range;
    return (spec->period_us == 0 || window.is_selected != nullptr ||
            read_block_times(&window, error)) &&
           select_batches(&window, error) != nullptr &&
           stream_view_visit_events(window.view, spec->field, aggregate_event, &aggregation, error);
}
