#include "common/mining/recommendations/holdout.h"

#include <stdlib.h>

#include "common/base/error.h"

typedef struct {
    uint64_t hash;
    uint32_t item;
} HashedItem;

typedef struct {
    Holdout *holdout;
    HoldoutSpec spec;
    const uint64_t *item_hashes; /* The hash of each item of the snapshot. */
    HashedItem *sort_buffer;     /* Working memory with one element per item of the snapshot. */
    Budget *budget;
} SplitJob;

void holdout_clear(Holdout *holdout)
{
    snapshot_unref(holdout->snapshot);
    budget_free(holdout->entries);
    budget_free(holdout->starts);
    *holdout = (Holdout){};
}

bool holdout_check_times(const Snapshot *snapshot, GError **error)
{
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        if (segment->n_baskets > 0 && segment->times_us == nullptr)
            return error_set(error, ERROR_BAD_REQUEST,
                             "a split by time requires timestamps; set --time-column on the "
                             "source, or specify --split hash");
    }
    return true;
}

/* Applies the finalizer of SplitMix64, which is a bijection. */
static uint64_t mix_bits(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* Returns the mixed 64-bit FNV-1a hash of `text`. */
static uint64_t hash_item(const char *text)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (; *text != '\0'; text++)
        hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
    return mix_bits(hash);
}

static int64_t get_basket_time(const Segment *segment, uint32_t basket)
{
    return segment->times_us != nullptr ? segment->times_us[basket] : SEGMENT_NO_TIME;
}

static uint64_t hash_basket(const SplitJob *job, const SnapshotPart *part, uint32_t basket)
{
    const Segment *segment = part->segment;
    int64_t time_us = get_basket_time(segment, basket);
    uint64_t sum = mix_bits(job->spec.seed) + (time_us != SEGMENT_NO_TIME ? (uint64_t)time_us : 0);
    for (uint32_t i = segment->starts[basket]; i < segment->starts[basket + 1]; i++)
        sum += job->item_hashes[part->items[segment->entries[i]]];
    return mix_bits(sum);
}

static int compare_hashed_items(const void *a, const void *b)
{
    uint64_t first_hash = ((const HashedItem *)a)->hash;
    uint64_t second_hash = ((const HashedItem *)b)->hash;
    return (first_hash > second_hash) - (first_hash < second_hash);
}

static void add_test_basket(const SplitJob *job, const SnapshotPart *part, uint32_t basket)
{
    const Segment *segment = part->segment;
    Holdout *holdout = job->holdout;
    uint32_t size = segment->starts[basket + 1] - segment->starts[basket];
    if (size < MIN_TEST_BASKET_SIZE)
        return;
    uint64_t basket_hash = hash_basket(job, part, basket);
    for (uint32_t i = 0; i < size; i++) {
        uint32_t item = part->items[segment->entries[segment->starts[basket] + i]];
        job->sort_buffer[i] = (HashedItem){mix_bits(basket_hash ^ job->item_hashes[item]), item};
    }
    qsort(job->sort_buffer, size, sizeof *job->sort_buffer, compare_hashed_items);
    size_t start = holdout->starts[holdout->test_basket_count];
    for (uint32_t i = 0; i < size; i++)
        holdout->entries[start + i] = job->sort_buffer[i].item;
    holdout->starts[++holdout->test_basket_count] = start + size;
}

/* Adds the test baskets of `part` to the holdout, and returns the segment of training baskets. */
static Segment *split_segment(const SplitJob *job, const SnapshotPart *part, GError **error)
{
    const Segment *segment = part->segment;
    uint32_t item_count = dictionary_get_size(segment->items);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, job->budget);
    budget_auto uint32_t *item_ids = budget_alloc(job->budget, item_count, sizeof *item_ids);
    if (!budget_check(job->budget, error))
        return nullptr;
    for (uint32_t item = 0; item < item_count; item++) {
        item_ids[item] =
            segment_builder_intern_item(builder, dictionary_get_text(segment->items, item),
                                        dictionary_get_length(segment->items, item), error);
        if (item_ids[item] == SEGMENT_INVALID_ITEM)
            return nullptr;
    }
    bool is_time_split = job->spec.method == SPLIT_TIME;
    for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
        int64_t time_us = get_basket_time(segment, basket);
        bool is_held_out = is_time_split
                               ? holdout_encode_time(time_us) >= job->spec.boundary
                               : hash_basket(job, part, basket) >> 32 < job->spec.boundary;
        if (is_held_out && !(is_time_split && time_us == SEGMENT_NO_TIME))
            add_test_basket(job, part, basket);
        job->holdout->training_basket_count += !is_held_out;
        const uint32_t *entries = segment->entries + segment->starts[basket];
        uint32_t size = is_held_out ? 0 : segment->starts[basket + 1] - segment->starts[basket];
        if (!segment_builder_reserve(builder, size, error))
            return nullptr;
        for (uint32_t i = 0; i < size; i++) {
            if (item_ids[entries[i]] != SEGMENT_NO_ITEM)
                segment_builder_put_item(builder, item_ids[entries[i]]);
        }
        if (!segment_builder_end_basket(builder, error))
            return nullptr;
    }
    return segment_builder_finish(builder, error);
}

Snapshot *holdout_split_snapshot(Holdout *holdout, Snapshot *snapshot, HoldoutSpec spec,
                                 Budget *budget, GError **error)
{
    uint32_t item_count = dictionary_get_size(snapshot->items);
    budget_auto uint64_t *item_hashes = budget_alloc(budget, item_count, sizeof *item_hashes);
    budget_auto HashedItem *sort_buffer = budget_alloc(budget, item_count, sizeof *sort_buffer);
    *holdout = (Holdout){
        snapshot_ref(snapshot), budget_alloc(budget, snapshot->n_entries, sizeof(uint32_t)),
        .starts = budget_alloc0(budget, (size_t)snapshot->n_baskets + 1, sizeof(size_t))};
    if (!budget_check(budget, error) ||
        (spec.method == SPLIT_TIME && !holdout_check_times(snapshot, error)))
        return nullptr;
    for (uint32_t item = 0; item < item_count; item++)
        item_hashes[item] = hash_item(dictionary_get_text(snapshot->items, item));
    SplitJob job = {holdout, spec, item_hashes, sort_buffer, budget};
    g_autoptr(GPtrArray) segments = g_ptr_array_new_with_free_func((GDestroyNotify)segment_unref);
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        Segment *segment = split_segment(&job, &snapshot->parts[part], error);
        if (segment == nullptr)
            return nullptr;
        g_ptr_array_add(segments, segment);
    }
    return snapshot_new((Segment *const *)segments->pdata, segments->len, budget, error);
}
