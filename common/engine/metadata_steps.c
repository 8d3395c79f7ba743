#include "common/engine/metadata_steps.h"

static void write_item_labels(const Snapshot *snapshot, ByteReader *step, Buffer *reply)
{
    while (byte_reader_get_remaining(step) > 0 && !reply->has_failed) {
        g_autoptr(GArray) labels = snapshot_get_labels(snapshot, byte_reader_read_string(step));
        buffer_put_varint(reply, labels->len);
        for (guint i = 0; i < labels->len; i++) {
            buffer_put_string(reply, g_array_index(labels, LabelCount, i).label);
            buffer_put_varint(reply, g_array_index(labels, LabelCount, i).count);
        }
    }
}

static void find_labelled_items(const Snapshot *snapshot, ByteReader *step, Buffer *reply)
{
    while (byte_reader_get_remaining(step) > 0 && !reply->has_failed) {
        const char *label = byte_reader_read_string(step);
        for (size_t i = 0; i < snapshot->n_parts; i++) {
            if (snapshot->parts[i].segment->labels != nullptr)
                labels_find_items(snapshot->parts[i].segment->labels, label, reply);
        }
    }
}

static void describe_snapshot(const Snapshot *snapshot, Budget *budget, Buffer *reply)
{
    uint32_t n_items = dictionary_get_size(snapshot->items);
    budget_auto uint32_t *length_histogram =
        budget_alloc0(budget, (size_t)n_items + 1, sizeof *length_histogram);
    if (length_histogram == nullptr)
        return;
    uint32_t n_lengths = 0;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        const Segment *segment = snapshot->parts[i].segment;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
            uint32_t length = segment->starts[basket + 1] - segment->starts[basket];
            length_histogram[length]++;
            n_lengths = MAX(n_lengths, length + 1);
        }
    }
    buffer_put_varint(reply, n_lengths);
    for (uint32_t length = 0; length < n_lengths; length++)
        buffer_put_varint(reply, length_histogram[length]);
    for (uint32_t item = 0; item < n_items; item++) {
        if (snapshot->item_counts[item] > 0) {
            buffer_put_string(reply, dictionary_get_text(snapshot->items, item));
            buffer_put_varint(reply, snapshot->item_counts[item]);
        }
    }
}

void metadata_steps_run(const SiteData *data, const Snapshot *original_snapshot, Step *step)
{
    if (step->code == STEP_DESCRIBE)
        describe_snapshot(data->snapshot, data->budget, step->reply);
    else if (step->code == STEP_GET_LABELS)
        write_item_labels(original_snapshot, &step->fields, step->reply);
    else
        find_labelled_items(original_snapshot, &step->fields, step->reply);
}
