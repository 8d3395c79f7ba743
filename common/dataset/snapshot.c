#include "common/dataset/snapshot.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/error.h"
#include "common/dataset/graph_store.h"

static bool add_part(Snapshot *snapshot, Segment *segment, size_t *counts_capacity, Budget *budget)
{
    SnapshotPart *part = &snapshot->parts[snapshot->n_parts++];
    uint32_t n_items = dictionary_get_size(segment->items);
    part->segment = segment_ref(segment);
    part->items = budget_alloc(budget, n_items, sizeof *part->items);
    if (part->items == nullptr ||
        !budget_grow(budget, &snapshot->item_counts, counts_capacity,
                     (size_t)dictionary_get_size(snapshot->items) + n_items, sizeof(uint32_t)))
        return false;
    if (snapshot->n_parts == 1) {
        /* The first part keeps its item ids, so its dictionary is copied without rehashing. */
        Dictionary *items = dictionary_copy(segment->items, budget);
        if (items == nullptr)
            return false;
        dictionary_free(snapshot->items);
        snapshot->items = items;
        for (uint32_t item = 0; item < n_items; item++) {
            snapshot->item_counts[item] = segment->item_counts[item];
            part->items[item] = item;
        }
        return true;
    }
    for (uint32_t item = 0; item < n_items; item++) {
        uint32_t next_id = dictionary_get_size(snapshot->items);
        uint32_t id = dictionary_add(snapshot->items, dictionary_get_text(segment->items, item),
                                     dictionary_get_length(segment->items, item));
        if (id == DICTIONARY_NONE)
            return false;
        if (id == next_id)
            snapshot->item_counts[id] = 0;
        snapshot->item_counts[id] += segment->item_counts[item];
        part->items[item] = id;
    }
    return true;
}

Snapshot *snapshot_new(Segment *const *segments, size_t n_segments, Budget *budget, GError **error)
{
    g_autoptr(Snapshot) snapshot = g_new0(Snapshot, 1);
    snapshot->ref_count = 1;
    snapshot->parts = g_new0(SnapshotPart, n_segments);
    snapshot->items = dictionary_new(budget);
    snapshot->notes = g_ptr_array_new_with_free_func(g_free);
    snapshot->bins = g_ptr_array_new_with_free_func(g_free);
    size_t counts_capacity = 0;
    size_t n_baskets = 0;
    SpillTotals spill_totals = {0};
    for (size_t i = 0; i < n_segments; i++) {
        if (!add_part(snapshot, segments[i], &counts_capacity, budget)) {
            budget_check(budget, error);
            return nullptr;
        }
        n_baskets += segments[i]->n_baskets;
        spill_totals.n_baskets += segments[i]->spill_totals.n_baskets;
        spill_totals.n_entries += segments[i]->spill_totals.n_entries;
        snapshot->is_case_folded |= segments[i]->is_case_folded;
        snapshot->n_entries += segments[i]->starts[segments[i]->n_baskets];
    }
    /* The mining kernels address a basket's weight, items and terminator with 32-bit offsets. */
    if (snapshot->n_entries + 2 * n_baskets > INT32_MAX ||
        n_baskets + spill_totals.n_baskets > INT32_MAX) {
        error_set(error, ERROR_BAD_DATA,
                  "baskets and their items exceed the limit of %d entries; split the data into "
                  "several sites",
                  INT32_MAX);
        return nullptr;
    }
    snapshot->n_baskets = (uint32_t)(n_baskets + spill_totals.n_baskets);
    snapshot->n_entries += spill_totals.n_entries;
    return g_steal_pointer(&snapshot);
}

Snapshot *snapshot_ref(Snapshot *snapshot)
{
    snapshot->ref_count++;
    return snapshot;
}

void snapshot_unref(Snapshot *snapshot)
{
    if (snapshot == nullptr || --snapshot->ref_count > 0)
        return;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        segment_unref(snapshot->parts[i].segment);
        budget_free(snapshot->parts[i].items);
    }
    if (snapshot->partitioned_snapshot != nullptr)
        snapshot->free_partitioned_snapshot(snapshot->partitioned_snapshot);
    g_free(snapshot->parts);
    dictionary_free(snapshot->items);
    budget_free(snapshot->item_counts);
    g_ptr_array_unref(snapshot->notes);
    g_ptr_array_unref(snapshot->bins);
    read_report_free(snapshot->read_report);
    g_free(snapshot);
}

GStrv snapshot_copy_strings(const GPtrArray *texts)
{
    GStrv copy = g_new0(char *, texts->len + 1);
    for (guint i = 0; i < texts->len; i++)
        copy[i] = g_strdup(texts->pdata[i]);
    return copy;
}

static void *copy_text(const void *text, [[maybe_unused]] void *context)
{
    return g_strdup(text);
}

void snapshot_copy_notes_and_bins(Snapshot *snapshot, const Snapshot *source)
{
    g_ptr_array_extend(snapshot->notes, source->notes, copy_text, nullptr);
    g_ptr_array_extend(snapshot->bins, source->bins, copy_text, nullptr);
}

bool snapshot_has_labels(const Snapshot *snapshot)
{
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (snapshot->parts[i].segment->labels != nullptr)
            return true;
    }
    return false;
}

bool snapshot_is_case_sensitive(const Snapshot *snapshot)
{
    return !snapshot->is_case_folded && dictionary_get_size(snapshot->items) > 0;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(((const LabelCount *)a)->label, ((const LabelCount *)b)->label);
}

static int compare_counts(const void *a, const void *b)
{
    uint64_t left = ((const LabelCount *)a)->count;
    uint64_t right = ((const LabelCount *)b)->count;
    return (left < right) - (left > right);
}

GArray *snapshot_get_labels(const Snapshot *snapshot, const char *item)
{
    GArray *counts = g_array_new(false, false, sizeof(LabelCount));
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (snapshot->parts[i].segment->labels != nullptr)
            labels_collect_counts(snapshot->parts[i].segment->labels, item, counts);
    }
    g_array_sort(counts, compare_labels);
    LabelCount *entries = (LabelCount *)(void *)counts->data;
    unsigned n_distinct = 0;
    for (unsigned i = 0; i < counts->len; i++) {
        if (n_distinct > 0 && compare_labels(&entries[n_distinct - 1], &entries[i]) == 0)
            entries[n_distinct - 1].count += entries[i].count;
        else
            entries[n_distinct++] = entries[i];
    }
    /* g_array_sort() is stable, so labels with equal counts stay in alphabetical order. */
    g_array_sort(g_array_set_size(counts, n_distinct), compare_counts);
    return counts;
}

/*
 * Returns a hash of each item name or graph label of `segment`, or nullptr if the allocation fails.
 * Free the result with budget_free().
 */
static uint64_t *hash_item_names(const Segment *segment, uint64_t seed, Budget *budget)
{
    const Dictionary *texts = segment->graphs != nullptr ? segment->graphs->labels : segment->items;
    uint32_t n_items = dictionary_get_size(texts);
    uint64_t *hashes = budget_alloc(budget, n_items, sizeof *hashes);
    for (uint32_t item = 0; hashes != nullptr && item < n_items; item++)
        hashes[item] = XXH3_64bits_withSeed(dictionary_get_text(texts, item),
                                            dictionary_get_length(texts, item), seed);
    return hashes;
}

/* Returns a hash of the items and values of `basket`, which is independent of the value scale. */
static uint64_t hash_valued_entries(const Segment *segment, uint32_t basket, const uint64_t *hashes)
{
    uint64_t sum = 0;
    for (uint32_t position = segment->starts[basket]; position < segment->starts[basket + 1];
         position++) {
        Decimal value =
            decimal_normalize((Decimal){segment->values[position], segment->value_scale});
        int64_t fields[] = {value.units, value.scale};
        sum += XXH3_64bits_withSeed(fields, sizeof fields, hashes[segment->entries[position]]);
    }
    return sum;
}

static inline XXH128_hash_t hash_basket(const Segment *segment, uint32_t basket,
                                        const uint64_t *hashes, uint64_t seed)
{
    uint64_t sum = segment->times_us != nullptr ? (uint64_t)segment->times_us[basket] : 0;
    if (segment->graphs != nullptr) {
        sum += graph_store_hash(segment->graphs, basket, hashes);
    } else if (segment->values != nullptr) {
        sum += hash_valued_entries(segment, basket, hashes);
    } else {
        for (uint32_t position = segment->starts[basket]; position < segment->starts[basket + 1];
             position++)
            sum += hashes[segment->entries[position]];
    }
    return XXH3_128bits_withSeed(&sum, sizeof sum, seed);
}

uint64_t *snapshot_hash_each_basket(const Snapshot *snapshot, const char *key, Budget *budget)
{
    uint64_t seed = XXH3_64bits(key, strlen(key));
    budget_auto uint64_t *baskets = budget_alloc(budget, snapshot->n_baskets, sizeof *baskets);
    for (size_t part = 0, count = 0; baskets != nullptr && part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        budget_auto uint64_t *hashes = hash_item_names(segment, seed, budget);
        if (hashes == nullptr)
            return nullptr;
        for (uint32_t basket = 0; basket < segment->n_baskets; basket++)
            baskets[count++] = hash_basket(segment, basket, hashes, seed).low64;
    }
    return g_steal_pointer(&baskets);
}

/*
 * Summing makes the hash order-independent; rehashing each basket's sum preserves basket
 * boundaries.
 */
bool snapshot_hash_baskets(const Segment *segment, const char *key, uint64_t total[2],
                           Budget *budget)
{
    uint64_t seed = XXH3_64bits(key, strlen(key));
    budget_auto uint64_t *hashes = hash_item_names(segment, seed, budget);
    if (hashes == nullptr)
        return false;
    const uint64_t *sequence_ids = segment->sequence_ids;
    for (uint32_t basket = 0, sequence_start = 0; basket < segment->n_baskets; basket++) {
        XXH128_hash_t hash = hash_basket(segment, basket, hashes, seed);
        if (sequence_ids != nullptr && sequence_ids[basket] != SEGMENT_NO_SEQUENCE) {
            /* Without times, only the storage order determines the order of the events. */
            if (segment->times_us != nullptr ||
                sequence_ids[basket] != sequence_ids[sequence_start])
                sequence_start = basket;
            uint64_t event[] = {hash.low64, sequence_ids[basket], basket - sequence_start};
            hash = XXH3_128bits_withSeed(event, sizeof event, seed);
        }
        total[0] += hash.low64;
        total[1] += hash.high64;
    }
    total[0] += segment->spill_totals.hash[0];
    total[1] += segment->spill_totals.hash[1];
    if (segment->labels != nullptr)
        total[0] += labels_hash(segment->labels, seed);
    return true;
}

char *snapshot_compute_version(const Snapshot *snapshot, const char *key, const char *settings,
                               Budget *budget, GError **error)
{
    uint64_t total[2] = {0};
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (!snapshot_hash_baskets(snapshot->parts[i].segment, key, total, budget)) {
            budget_check(budget, error);
            return nullptr;
        }
    }
    g_autoptr(GHmac) mac = g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)key, strlen(key));
    g_hmac_update(mac, (const guchar *)total, sizeof total);
    g_hmac_update(mac, (const guchar *)settings, -1);
    return g_strndup(g_hmac_get_string(mac), SNAPSHOT_VERSION_DIGITS);
}
