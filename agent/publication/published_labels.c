#include "agent/publication/published_labels.h"

#include <stdlib.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/sort.h"

static uint64_t hash_label(const char *hash_key, const char *item, const char *label)
{
    uint64_t seed = XXH3_64bits(hash_key, strlen(hash_key));
    return XXH3_64bits_withSeed(label, strlen(label),
                                XXH3_64bits_withSeed(item, strlen(item), seed));
}

static bool was_published(const PreviousLabels *previous_labels, const char *item,
                          const char *label)
{
    uint64_t hash = hash_label(previous_labels->hash_key, item, label);
    size_t count = previous_labels->hashes->size / sizeof hash;
    return count > 0 && bsearch(&hash, previous_labels->hashes->data, count, sizeof hash,
                                sort_compare_uint64) != nullptr;
}

/* Returns the display label of `item`, which `snapshot` owns, or nullptr if there is none. */
static const char *choose_label(const Snapshot *snapshot, const char *item,
                                const PreviousLabels *previous_labels)
{
    g_autoptr(GArray) label_counts = snapshot_get_labels(snapshot, item);
    const LabelCount *labels = (const void *)label_counts->data;
    for (guint i = 0; previous_labels != nullptr && i < label_counts->len; i++) {
        if (was_published(previous_labels, item, labels[i].label))
            return labels[i].label;
    }
    return label_counts->len > 0 &&
                   (previous_labels == nullptr || labels->count >= previous_labels->floor)
               ? labels->label
               : nullptr;
}

bool published_labels_copy(Snapshot *subset, const Snapshot *snapshot,
                           const PreviousLabels *previous_labels, Budget *budget, GError **error)
{
    uint32_t item_count = snapshot_has_labels(snapshot) ? dictionary_get_size(subset->items) : 0;
    for (uint32_t id = 0; id < item_count; id++) {
        const char *item = dictionary_get_text(subset->items, id);
        const char *label = choose_label(snapshot, item, previous_labels);
        if (label == nullptr)
            continue;
        Segment *segment = subset->parts[0].segment;
        if (segment->labels == nullptr)
            segment->labels = labels_new(budget);
        if (!labels_add(segment->labels, item, label, strlen(label), subset->item_counts[id],
                        error))
            return false;
    }
    return true;
}

void published_labels_hash(const Snapshot *subset, const char *hash_key, Buffer *hashes)
{
    uint32_t item_count = snapshot_has_labels(subset) ? dictionary_get_size(subset->items) : 0;
    for (uint32_t id = 0; id < item_count; id++) {
        const char *item = dictionary_get_text(subset->items, id);
        const char *label = choose_label(subset, item, nullptr);
        if (label != nullptr)
            buffer_append(hashes, &(uint64_t){hash_label(hash_key, item, label)}, sizeof(uint64_t));
    }
    if (hashes->size > 0)
        qsort(hashes->data, hashes->size / sizeof(uint64_t), sizeof(uint64_t), sort_compare_uint64);
}
