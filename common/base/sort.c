/*
 * A most-significant-digit radix sort that fetches an element's next key only when the preceding
 * keys are equal. Comparison sorts dereference two pointers per comparison, which is several times
 * slower.
 */
#include "common/base/sort.h"

#include <stdlib.h>
#include <string.h>

#include "common/base/parallel.h"

enum {
    INSERTION_SORT_THRESHOLD = 24,
    PREFETCH_DISTANCE = 16,
    DIGIT_BITS = 8,
    BUCKET_COUNT = 1 << DIGIT_BITS,
    PARALLEL_CHUNK_SIZE = 1 << 14
};

/* Two arrays of entries dominate the memory of a sort, so an entry has no padding. */
typedef struct [[gnu::packed, gnu::aligned(4)]] {
    uint64_t key;
    uint32_t element;
} SortEntry;

typedef struct {
    size_t start, count;
    uint32_t next_depth;
    bool has_keys; /* False if all keys fetched so far are equal. */
} SortRange;

typedef struct {
    SortKey get_key;
    const void *context;
    Budget *budget;
    SortEntry *entries, *scratch;
    size_t count;
    /*
     * Ranges with more elements than this threshold are split, and the subranges are distributed
     * among the threads.
     */
    size_t parallel_threshold;
    GArray *ranges;
    GArray *subranges[PARALLEL_MAX_THREADS];
} Sorter;

static void sort_range(Sorter *sorter, SortRange range, unsigned worker);

static void sort_short_range(Sorter *sorter, SortRange range, unsigned worker)
{
    SortEntry *entries = sorter->entries + range.start;
    for (size_t i = 1; i < range.count; i++) {
        SortEntry entry = entries[i];
        size_t position = i;
        for (; position > 0 && entries[position - 1].key > entry.key; position--)
            entries[position] = entries[position - 1];
        entries[position] = entry;
    }
    for (size_t start = 0, end = 0; start < range.count; start = end) {
        while (end < range.count && entries[end].key == entries[start].key)
            end++;
        if (end - start > 1)
            sort_range(sorter,
                       (SortRange){range.start + start, end - start, range.next_depth, false},
                       worker);
    }
}

static void split_range(Sorter *sorter, SortRange range, uint64_t varying_bits, unsigned worker)
{
    SortEntry *entries = sorter->entries + range.start;
    SortEntry *scratch = sorter->scratch + range.start;
    int shift = MAX(64 - __builtin_clzll(varying_bits) - DIGIT_BITS, 0);
    uint32_t bucket_ends[BUCKET_COUNT + 1] = {0};
    for (size_t i = 0; i < range.count; i++)
        bucket_ends[(entries[i].key >> shift) % BUCKET_COUNT + 1]++;
    for (int bucket = 1; bucket < BUCKET_COUNT; bucket++)
        bucket_ends[bucket] += bucket_ends[bucket - 1];
    for (size_t i = 0; i < range.count; i++)
        scratch[bucket_ends[(entries[i].key >> shift) % BUCKET_COUNT]++] = entries[i];
    memcpy(entries, scratch, range.count * sizeof *entries);

    for (uint32_t bucket = 0, start = 0; bucket < BUCKET_COUNT; start = bucket_ends[bucket++]) {
        SortRange subrange = {range.start + start, bucket_ends[bucket] - start, range.next_depth,
                              true};
        if (subrange.count > 1 && range.count > sorter->parallel_threshold)
            g_array_append_val(sorter->subranges[worker], subrange);
        else if (subrange.count > 1)
            sort_range(sorter, subrange, worker);
    }
}

static void sort_range(Sorter *sorter, SortRange range, unsigned worker)
{
    SortEntry *entries = sorter->entries + range.start;
    uint64_t varying_bits = 0;
    for (; varying_bits == 0 && !budget_is_stopped(sorter->budget); range.has_keys = false) {
        for (size_t i = 0; i < range.count && !range.has_keys; i++) {
            uint64_t key = 0;
            if (!sorter->get_key(sorter->context, entries[i].element, range.next_depth, &key))
                return;
            entries[i].key = key;
        }
        range.next_depth += !range.has_keys;
        for (size_t i = 1; i < range.count; i++)
            varying_bits |= entries[i].key ^ entries[0].key;
    }
    if (varying_bits != 0 && range.count <= INSERTION_SORT_THRESHOLD)
        sort_short_range(sorter, range, worker);
    else if (varying_bits != 0)
        split_range(sorter, range, varying_bits, worker);
}

static void run_sort_task(void *context, size_t index, unsigned worker)
{
    Sorter *sorter = context;
    if (sorter->subranges[worker] == nullptr)
        sorter->subranges[worker] = g_array_new(FALSE, FALSE, sizeof(SortRange));
    sort_range(sorter, g_array_index(sorter->ranges, SortRange, index), worker);
}

/* Fetches key 0 for one chunk of elements. Either every element has a first key, or none has. */
static void fetch_first_keys(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const Sorter *sorter = context;
    for (size_t i = chunk * PARALLEL_CHUNK_SIZE;
         i < MIN((chunk + 1) * PARALLEL_CHUNK_SIZE, sorter->count); i++) {
        uint64_t key = 0;
        sorter->get_key(sorter->context, (uint32_t)i, 0, &key);
        sorter->entries[i] = (SortEntry){key, (uint32_t)i};
    }
}

uint32_t *sort_compute_permutation(size_t count, SortKey get_key, const void *context,
                                   unsigned n_threads, Budget *budget)
{
    budget_auto SortEntry *entries = budget_alloc(budget, count, sizeof *entries);
    SortEntry *scratch = budget_alloc(budget, count, sizeof *scratch);
    if (entries == nullptr || scratch == nullptr) {
        budget_free(scratch);
        return nullptr;
    }
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(SortRange));
    size_t parallel_threshold = MAX(count / 8 / n_threads, PARALLEL_CHUNK_SIZE);
    Sorter sorter = {get_key, context,  budget, entries, scratch, count, parallel_threshold,
                     ranges,  {nullptr}};
    parallel_for(n_threads, (count + PARALLEL_CHUNK_SIZE - 1) / PARALLEL_CHUNK_SIZE,
                 fetch_first_keys, &sorter);
    if (count > 1)
        g_array_append_vals(ranges, &(SortRange){0, count, 1, true}, 1);
    while (ranges->len > 0) {
        parallel_for(n_threads, ranges->len, run_sort_task, &sorter);
        g_array_set_size(ranges, 0);
        for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
            g_autoptr(GArray) subranges = g_steal_pointer(&sorter.subranges[worker]);
            if (subranges != nullptr)
                g_array_append_vals(ranges, subranges->data, subranges->len);
        }
    }
    budget_free(scratch);

    uint32_t *permutation =
        budget_is_stopped(budget) ? nullptr : budget_alloc(budget, count, sizeof *permutation);
    for (size_t i = 0; permutation != nullptr && i < count; i++)
        permutation[i] = entries[i].element;
    return permutation;
}

static bool get_text_sort_key(const void *texts, uint32_t id, uint32_t depth, uint64_t *key)
{
    size_t length = dictionary_get_length(texts, id);
    size_t start = depth * sizeof *key;
    if (start > length)
        return false;
    *key = 0;
    memcpy(key, dictionary_get_text(texts, id) + start, MIN(length - start, sizeof *key));
    *key = GUINT64_FROM_BE(*key);
    return true;
}

uint32_t *sort_dictionary_ids(const Dictionary *texts, Budget *budget)
{
    return sort_compute_permutation(dictionary_get_size(texts), get_text_sort_key, texts, 1,
                                    budget);
}

bool sort_apply_permutation(void *array, size_t size, const uint32_t *permutation, size_t count,
                            Budget *budget)
{
    char *source = nullptr;
    char *destination = budget_alloc(budget, count, size);
    if (destination == nullptr)
        return false;
    memcpy(&source, array, sizeof source);
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(source + permutation[MIN(i + PREFETCH_DISTANCE, count - 1)] * size);
        memcpy(destination + i * size, source + permutation[i] * size, size);
    }
    budget_free(source);
    memcpy(array, &destination, sizeof destination);
    return true;
}

int sort_compare_uint32(const void *a, const void *b)
{
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

void sort_uint32_array(uint32_t *values, size_t count)
{
    if (count <= 4 * (size_t)INSERTION_SORT_THRESHOLD)
        sort_with_insertion_sort(values, count);
    else
        qsort(values, count, sizeof *values, sort_compare_uint32);
}

int sort_compare_uint64(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a;
    uint64_t right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}
