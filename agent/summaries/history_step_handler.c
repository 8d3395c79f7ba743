#include "agent/summaries/history_step_handler.h"

#include <malloc.h>

#include "common/mining/sketches/delta_steps.h"
#include "common/mining/sketches/segment_filter.h"
#include "common/mining/sketches/snapshot_diff.h"

enum { MALLOC_TRIM_MIN_ENTRIES = 1 << 21 };

typedef struct {
    SummaryStore *summary_store;
    char *dataset, *scope, *version;
    Snapshot *pinned_snapshot;
    uint64_t removal_count;
    /*
     * After HISTORY_COMPARE_VERSION, the hash of the only itemsets that may be counted in `parts`,
     * which may contain deleted baskets. Otherwise nullptr.
     */
    char *permitted_hash;
    bool uses_summaries;
    Budget *budget;
    Snapshot *parts[N_WINDOW_PARTS];
    Segment *sample;
    uint64_t n_history_baskets;
} HistoryStepHandler;

/* The inputs and outputs of the step that is being executed. */
typedef struct {
    Snapshot **snapshot;
    ByteReader *step;
    Buffer *reply;
    GError *error;
} StepContext;

static void free_handler(void *data)
{
    HistoryStepHandler *handler = data;
    const Snapshot *expired_baskets = handler->parts[WINDOW_PART_EXPIRED];
    bool is_large_window_change =
        expired_baskets != nullptr && expired_baskets->n_entries >= MALLOC_TRIM_MIN_ENTRIES;
    for (WindowPart part = 0; part < N_WINDOW_PARTS; part++)
        snapshot_unref(handler->parts[part]);
    /*
     * Return freed memory to the system: any thread may run the next job, so each thread's heap
     * would otherwise grow to the size of a full window.
     */
    if (is_large_window_change)
        malloc_trim(0);
    segment_unref(handler->sample);
    budget_unref(handler->budget);
    g_free(handler->dataset);
    g_free(handler->scope);
    g_free(handler->version);
    g_free(handler->permitted_hash);
    snapshot_unref(handler->pinned_snapshot);
    g_free(handler);
}

/* Selects the job's pinned baskets as WINDOW_PART_ALL. Each job can do so once. */
static bool begin_comparison(HistoryStepHandler *handler, StepContext *context)
{
    if (context->step->has_failed || handler->parts[WINDOW_PART_ALL] != nullptr ||
        *context->snapshot != handler->pinned_snapshot) {
        byte_reader_set_failed(context->step);
        return false;
    }
    handler->parts[WINDOW_PART_ALL] = snapshot_ref(*context->snapshot);
    return true;
}

/*
 * Computes the baskets that were added and have expired since `previous_window`, which may be
 * nullptr, and replies with their numbers. With `compares_content`, equal baskets from different
 * reads of a source are in neither part.
 */
static void report_change(HistoryStepHandler *handler, StepContext *context,
                          const Snapshot *previous_window, bool compares_content)
{
    Snapshot **parts = handler->parts;
    const Snapshot *current_window = parts[WINDOW_PART_ALL];
    const Snapshot *baseline_window = previous_window != nullptr ? previous_window : current_window;
    parts[WINDOW_PART_ADDED] =
        snapshot_diff_subtract(current_window, baseline_window, handler->budget, &context->error);
    if (parts[WINDOW_PART_ADDED] != nullptr)
        parts[WINDOW_PART_EXPIRED] = snapshot_diff_subtract(baseline_window, current_window,
                                                            handler->budget, &context->error);
    if (parts[WINDOW_PART_ADDED] == nullptr || parts[WINDOW_PART_EXPIRED] == nullptr ||
        (compares_content &&
         !snapshot_diff_remove_equal_baskets(&parts[WINDOW_PART_ADDED], &parts[WINDOW_PART_EXPIRED],
                                             handler->budget, &context->error)))
        return;
    buffer_put_varint(context->reply, previous_window != nullptr);
    buffer_put_varint(context->reply, parts[WINDOW_PART_ADDED]->n_baskets);
    buffer_put_varint(context->reply, parts[WINDOW_PART_EXPIRED]->n_baskets);
    buffer_put_varint(context->reply, snapshot_diff_get_last_position(current_window));
    buffer_put_varint(context->reply, handler->scope != nullptr);
}

static void handle_advance_window(HistoryStepHandler *handler, StepContext *context)
{
    const char *name = byte_reader_read_string(context->step);
    uint64_t serial = byte_reader_read_varint(context->step);
    if (!begin_comparison(handler, context))
        return;
    g_autoptr(Snapshot) previous_window = snapshot_history_advance_checkpoint(
        summary_store_get_snapshot_history(handler->summary_store),
        &(CheckpointKey){handler->dataset, name, serial}, *context->snapshot,
        handler->removal_count);
    report_change(handler, context, previous_window, false);
}

static void handle_retain_version(HistoryStepHandler *handler, StepContext *context)
{
    SnapshotKey key = {handler->dataset, handler->scope, handler->version,
                       byte_reader_read_string(context->step)};
    if (context->step->has_failed || handler->scope == nullptr)
        byte_reader_set_failed(context->step);
    else
        snapshot_history_add(summary_store_get_snapshot_history(handler->summary_store), &key,
                             handler->pinned_snapshot, handler->removal_count);
}

static void handle_compare_version(HistoryStepHandler *handler, StepContext *context)
{
    SnapshotKey key = {handler->dataset, handler->scope,
                       .version = byte_reader_read_string(context->step)};
    key.itemsets_hash = byte_reader_read_string(context->step);
    if (!begin_comparison(handler, context))
        return;
    handler->permitted_hash = g_strdup(key.itemsets_hash);
    g_autoptr(Snapshot) previous_window =
        handler->scope != nullptr
            ? snapshot_history_find(summary_store_get_snapshot_history(handler->summary_store),
                                    &key)
            : nullptr;
    report_change(handler, context, previous_window, true);
}

static void handle_count_delta(HistoryStepHandler *handler, StepContext *context)
{
    Snapshot **parts = handler->parts;
    if (handler->scope == nullptr || parts[WINDOW_PART_ADDED] == nullptr ||
        parts[WINDOW_PART_EXPIRED] == nullptr)
        byte_reader_set_failed(context->step);
    else
        delta_steps_handle_count_delta(parts[WINDOW_PART_ADDED], parts[WINDOW_PART_EXPIRED],
                                       handler->permitted_hash, context->step, context->reply,
                                       handler->budget);
}

static void handle_select_after_position(HistoryStepHandler *handler, StepContext *context)
{
    uint64_t offset = byte_reader_read_varint(context->step);
    Snapshot **parts = handler->parts;
    if (parts[WINDOW_PART_ALL] == nullptr) {
        byte_reader_set_failed(context->step);
        return;
    }
    snapshot_unref(parts[WINDOW_PART_UNPROCESSED]);
    parts[WINDOW_PART_UNPROCESSED] = snapshot_diff_select_after(parts[WINDOW_PART_ALL], offset,
                                                                handler->budget, &context->error);
}

static void switch_snapshot(StepContext *context, Snapshot *snapshot)
{
    snapshot_unref(*context->snapshot);
    *context->snapshot = snapshot_ref(snapshot);
    buffer_put_varint(context->reply, snapshot->n_baskets);
}

static void handle_select_part(HistoryStepHandler *handler, StepContext *context)
{
    Snapshot *part = handler->parts[byte_reader_read_bounded(context->step, N_WINDOW_PARTS - 1)];
    if (part != nullptr && handler->permitted_hash == nullptr)
        switch_snapshot(context, part);
    else
        byte_reader_set_failed(context->step);
}

static void handle_get_counters(HistoryStepHandler *handler, StepContext *context)
{
    bool includes_itemsets = byte_reader_read_bounded(context->step, 1);
    Stream *stream =
        summary_store_find_stream(handler->summary_store, handler->dataset, &context->error);
    g_autoptr(LossyCounter) items = nullptr;
    g_autoptr(LossyCounter) itemsets = nullptr;
    if (stream != nullptr)
        summary_store_copy_counters(handler->summary_store, stream, &items,
                                    includes_itemsets ? &itemsets : nullptr, handler->budget);
    if (items != nullptr)
        lossy_counter_pack(items, context->reply);
    if (itemsets != nullptr)
        lossy_counter_pack(itemsets, context->reply);
}

static void handle_get_history_size(HistoryStepHandler *handler, StepContext *context)
{
    Stream *stream =
        summary_store_find_stream(handler->summary_store, handler->dataset, &context->error);
    g_clear_pointer(&handler->sample, segment_unref);
    if (stream != nullptr)
        handler->sample =
            summary_store_copy_sample(handler->summary_store, stream, &handler->n_history_baskets,
                                      handler->budget, &context->error);
    buffer_put_varint(context->reply, handler->n_history_baskets);
    buffer_put_varint(context->reply, handler->sample != nullptr ? handler->sample->n_baskets : 0);
}

static void handle_select_sample(HistoryStepHandler *handler, StepContext *context)
{
    uint64_t numerator = byte_reader_read_bounded(context->step, UINT32_MAX);
    uint64_t denominator = byte_reader_read_varint(context->step);
    const Segment *sample = handler->sample;
    if (sample == nullptr || denominator == 0) {
        byte_reader_set_failed(context->step);
        return;
    }
    unsigned __int128 n_requested =
        ((unsigned __int128)handler->n_history_baskets * numerator + denominator / 2) / denominator;
    Budget *budget = handler->budget;
    budget_auto bool *is_selected = budget_alloc0(budget, sample->n_baskets, sizeof *is_selected);
    if (is_selected == nullptr)
        return;
    memset(is_selected, true, (size_t)MIN(n_requested, sample->n_baskets));
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    g_autoptr(Segment) selected_segment =
        segment_filter_add(builder, sample, is_selected, budget, &context->error)
            ? segment_builder_finish(builder, &context->error)
            : nullptr;
    g_autoptr(Snapshot) snapshot = selected_segment != nullptr
                                       ? snapshot_new(&selected_segment, 1, budget, &context->error)
                                       : nullptr;
    if (snapshot != nullptr)
        switch_snapshot(context, snapshot);
}

static void run_step(void *data, Snapshot **snapshot, ByteReader *step, Buffer *reply)
{
    HistoryStepHandler *handler = data;
    static const struct {
        void (*run)(HistoryStepHandler *handler, StepContext *context);
        bool needs_summaries;
    } step_handlers[] = {
        [HISTORY_ADVANCE_WINDOW] = {handle_advance_window, false},
        [HISTORY_SELECT_PART] = {handle_select_part, false},
        [HISTORY_GET_COUNTERS] = {handle_get_counters, true},
        [HISTORY_GET_SIZE] = {handle_get_history_size, true},
        [HISTORY_SELECT_SAMPLE] = {handle_select_sample, true},
        [HISTORY_SELECT_AFTER_POSITION] = {handle_select_after_position, false},
        [HISTORY_COMPARE_VERSION] = {handle_compare_version, false},
        [HISTORY_COUNT_DELTA] = {handle_count_delta, false},
        [HISTORY_RETAIN_VERSION] = {handle_retain_version, false},
    };
    uint32_t code = byte_reader_read_bounded(step, G_N_ELEMENTS(step_handlers) - 1);
    StepContext context = {snapshot, step, reply, nullptr};
    if (step->has_failed || step_handlers[code].needs_summaries != handler->uses_summaries)
        byte_reader_set_failed(step);
    else
        step_handlers[code].run(handler, &context);
    if (context.error != nullptr)
        budget_stop(handler->budget, context.error);
}

HistoryHandler history_step_handler_new(SummaryStore *summary_store, const HistoryJob *job,
                                        Budget *budget)
{
    HistoryStepHandler *handler = g_new(HistoryStepHandler, 1);
    *handler = (HistoryStepHandler){.summary_store = summary_store,
                                    .dataset = g_strdup(job->dataset),
                                    .scope = g_strdup(job->scope),
                                    .version = g_strdup(job->version),
                                    .pinned_snapshot = snapshot_ref(job->snapshot),
                                    .removal_count = job->removal_count,
                                    .uses_summaries = job->uses_summaries,
                                    .budget = budget_ref(budget)};
    return (HistoryHandler){run_step, handler, free_handler};
}
