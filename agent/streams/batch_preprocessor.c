#include "agent/streams/batch_preprocessor.h"

#include "agent/streams/stream_transforms.h"
#include "common/base/item.h"

/* Normalizes a name. Field names are case-folded, because column names match case-insensitively. */
static char *normalize_name([[maybe_unused]] const void *context, NameKind kind, const char *text,
                            GError **error)
{
    return item_normalize(text, strlen(text), kind == NAME_FIELD, error);
}

static bool finish_batch(const StreamRules *rules, BatchWriter *writer, int64_t now_us,
                         GPtrArray *batches, AppendResult *result, GError **error)
{
    uint32_t n_events = writer->pending_batch.n_events;
    g_autoptr(EventBatch) batch = batch_writer_finish(writer, error);
    for (guint i = 0; batch != nullptr && i < rules->steps->len; i++) {
        g_autoptr(EventBatch) previous_batch = batch;
        batch = stream_step_apply(rules->steps->pdata[i], previous_batch, now_us, writer->budget,
                                  error);
    }
    if (batch == nullptr)
        return false;
    result->n_accepted += batch->n_events;
    result->n_filtered += n_events - batch->n_events;
    if (batch->n_events > 0)
        g_ptr_array_add(batches, g_steal_pointer(&batch));
    return true;
}

GPtrArray *batch_preprocessor_prepare(const StreamRules *rules, const Buffer *input,
                                      int64_t stream_time_us, AppendResult *result, Budget *budget,
                                      GError **error)
{
    g_autoptr(BatchReader) reader = batch_reader_new(input->data, input->size, budget, error);
    if (reader == nullptr)
        return nullptr;
    reader->map_name = normalize_name;
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_autoptr(GPtrArray) batches = batch_list_new();
    int64_t now_us = g_get_real_time();
    int64_t min_time_us = rules->max_lateness_s != 0 && stream_time_us != INT64_MIN
                              ? stream_time_us - (int64_t)rules->max_lateness_s * G_USEC_PER_SEC
                              : INT64_MIN;
    BatchEvent *event = &reader->event;
    while (batch_reader_next(reader)) {
        event->time_us = event->time_us != EVENT_NO_TIME ? event->time_us : now_us;
        if (event->time_us < min_time_us) {
            result->n_late++;
            continue;
        }
        if (!batch_reader_translate(reader, writer, error) ||
            !batch_event_check(event, now_us, error)) {
            g_prefix_error(error, "event %u: ", reader->n_read_events);
            return nullptr;
        }
        batch_writer_add(writer, event);
        if (!batch_writer_is_full(writer))
            continue;
        if (!finish_batch(rules, writer, now_us, batches, result, error))
            return nullptr;
        batch_reader_reset_id_map(reader);
    }
    return batch_reader_check(reader, error) &&
                   finish_batch(rules, writer, now_us, batches, result, error)
               ? g_steal_pointer(&batches)
               : nullptr;
}
