/*
 * A bucket is the set of itemsets with one count and one size. A histogram gives the length of each
 * bucket, so that a pass can expand a range of buckets directly into their final positions. Each
 * itemset is stored only as its bit-packed item ids, which are also its sort key within the bucket.
 */
#include "common/query/tree_ranking.h"

#include "common/base/key_sort.h"
#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/query/tree_histogram.h"

enum {
    /* Each pass rereads the tree, so passes are either few or fill MIN_PASS_WORDS words. */
    TARGET_PASS_COUNT = 4,
    MIN_PASS_WORDS = 2 << 20,
    EXPANSION_BATCH_SIZE = 256,
    LISTING_BATCH_SIZE = 4096,
};

typedef struct {
    uint32_t count, size;
    size_t start; /* The index of the bucket's first itemset among the itemsets of the pass. */
} Bucket;

typedef struct {
    Buffer itemsets, items;
} DecodedItemsets;

struct TreeRanking {
    const Tree *tree;
    Budget *budget;
    uint32_t n_items;
    unsigned n_threads;
    unsigned item_bits, items_per_word;

    /* Partition p consists of every block whose index is p modulo `n_partitions`. */
    size_t n_partitions;
    TreeHistogram histograms[PARALLEL_MAX_THREADS];
    HistogramBin **bins; /* The bins of all partitions, in rank order. */
    size_t n_bins, next_bin;
    size_t max_pass_words;

    /* The buckets of the current pass, and the packed itemsets of each bucket. */
    RankInterval interval;
    Bucket *buckets;
    KeyArray *bucket_keys;
    size_t n_buckets;
    uint64_t *words;
    size_t word_capacity;
    DecodedItemsets decoded_itemsets[PARALLEL_MAX_THREADS];
};

static uint32_t get_key_width(const TreeRanking *ranking, const HistogramBin *bin)
{
    return ((uint32_t)bin->rank_key + ranking->items_per_word - 1) / ranking->items_per_word;
}

static void compute_histogram(void *context, size_t partition, [[maybe_unused]] unsigned worker)
{
    TreeRanking *ranking = context;
    ranking->histograms[partition] =
        tree_histogram_compute(ranking->tree, ranking->n_items, partition, ranking->n_partitions);
}

static bool get_bin_sort_key(const void *bins, uint32_t index, uint32_t depth, uint64_t *key)
{
    *key = ((HistogramBin *const *)bins)[index]->rank_key;
    return depth == 0;
}

/* Fills `ranking->bins`, and chooses the size of a pass. */
static void sort_bins(TreeRanking *ranking)
{
    size_t n_bins = 0;
    size_t n_words = 0;
    for (size_t partition = 0; partition < ranking->n_partitions; partition++)
        n_bins += ranking->histograms[partition].n_bins;
    ranking->bins = budget_alloc(ranking->budget, n_bins, sizeof(HistogramBin *));
    ranking->buckets = budget_alloc(ranking->budget, n_bins, sizeof *ranking->buckets);
    ranking->bucket_keys = budget_alloc(ranking->budget, n_bins, sizeof *ranking->bucket_keys);
    if (budget_is_stopped(ranking->budget))
        return;
    for (size_t partition = 0; partition < ranking->n_partitions; partition++) {
        const TreeHistogram *histogram = &ranking->histograms[partition];
        for (size_t slot = 0; slot < (size_t)1 << histogram->slot_bits; slot++) {
            HistogramBin *bin = &histogram->slots[slot];
            if (bin->rank_key == 0)
                continue;
            ranking->bins[ranking->n_bins++] = bin;
            n_words += bin->n_itemsets * get_key_width(ranking, bin);
        }
    }
    ranking->max_pass_words = MAX(n_words / TARGET_PASS_COUNT, MIN_PASS_WORDS);
    budget_auto uint32_t *permutation = sort_compute_permutation(
        n_bins, get_bin_sort_key, ranking->bins, ranking->n_threads, ranking->budget);
    if (permutation != nullptr)
        sort_apply_permutation(&ranking->bins, sizeof(HistogramBin *), permutation, n_bins,
                               ranking->budget);
}

TreeRanking *tree_ranking_new(const Tree *tree, uint32_t n_items, unsigned n_threads)
{
    TreeRanking *ranking = g_new(TreeRanking, 1);
    unsigned item_bits = g_bit_storage(MAX(n_items, 1) - 1);
    *ranking = (TreeRanking){.tree = tree,
                             .budget = tree->budget,
                             .n_items = n_items,
                             .n_threads = n_threads,
                             .item_bits = item_bits,
                             .items_per_word = 64 / item_bits,
                             .n_partitions = MIN(n_threads, tree->n_blocks)};
    parallel_for(n_threads, ranking->n_partitions, compute_histogram, ranking);
    sort_bins(ranking);
    return ranking;
}

void tree_ranking_free(TreeRanking *ranking)
{
    if (ranking == nullptr)
        return;
    for (size_t i = 0; i < PARALLEL_MAX_THREADS; i++) {
        budget_free(ranking->histograms[i].slots);
        buffer_clear(&ranking->decoded_itemsets[i].itemsets);
        buffer_clear(&ranking->decoded_itemsets[i].items);
    }
    budget_free(ranking->bins);
    budget_free(ranking->buckets);
    budget_free(ranking->bucket_keys);
    budget_free(ranking->words);
    g_free(ranking);
}

/* Returns whether bin `index` is the first of its bucket. `index` must be positive. */
static bool starts_bucket(const TreeRanking *ranking, size_t index)
{
    return ranking->bins[index]->rank_key != ranking->bins[index - 1]->rank_key;
}

/*
 * Selects the buckets of the next pass, and sets HistogramBin.write_position to the end of the
 * words reserved for each bin. Returns the number of itemsets, or zero if allocation fails.
 */
static size_t plan_pass(TreeRanking *ranking)
{
    size_t first_bin = ranking->next_bin;
    size_t end_bin = first_bin;
    size_t n_words = 0;
    for (; end_bin < ranking->n_bins &&
           (n_words < ranking->max_pass_words || !starts_bucket(ranking, end_bin));
         end_bin++)
        n_words +=
            ranking->bins[end_bin]->n_itemsets * get_key_width(ranking, ranking->bins[end_bin]);
    if (n_words > ranking->word_capacity) {
        budget_free(ranking->words);
        ranking->word_capacity = n_words + n_words / 16;
        ranking->words = budget_alloc(ranking->budget, ranking->word_capacity, sizeof(uint64_t));
    }
    if (ranking->words == nullptr)
        return 0;
    uint64_t *position = ranking->words;
    size_t n_itemsets = 0;
    ranking->n_buckets = 0;
    for (size_t i = first_bin; i < end_bin; i++) {
        HistogramBin *bin = ranking->bins[i];
        uint32_t width = get_key_width(ranking, bin);
        if (i == first_bin || starts_bucket(ranking, i)) {
            ranking->bucket_keys[ranking->n_buckets] = (KeyArray){position, 0, width};
            ranking->buckets[ranking->n_buckets++] =
                (Bucket){~(uint32_t)(bin->rank_key >> 32), (uint32_t)bin->rank_key, n_itemsets};
        }
        ranking->bucket_keys[ranking->n_buckets - 1].length += bin->n_itemsets;
        n_itemsets += bin->n_itemsets;
        bin->write_position = position += bin->n_itemsets * width;
    }
    ranking->interval =
        (RankInterval){ranking->bins[first_bin]->rank_key, ranking->bins[end_bin - 1]->rank_key};
    ranking->next_bin = end_bin;
    return n_itemsets;
}

typedef struct {
    TreeHistogram histogram;
    unsigned item_bits, items_per_word;
} ItemsetPacker;

/*
 * Stores the keys of `itemsets` in their bins. A bin is filled backwards, which turns the
 * descending runs of the expander into ascending runs.
 */
static void pack_itemsets(void *context, const Itemset *itemsets, size_t n_itemsets)
{
    const ItemsetPacker packer = *(const ItemsetPacker *)context;
    /* A separate loop lets the hash lookups and cache misses of several itemsets overlap. */
    HistogramBin *bins[EXPANSION_BATCH_SIZE + TREE_EXPANDER_MAX_EXCESS];
    for (size_t i = 0; i < n_itemsets; i++) {
        bins[i] = tree_histogram_find(&packer.histogram,
                                      rank_key_from_itemset(itemsets[i].count, itemsets[i].size));
        __builtin_prefetch(bins[i]->write_position - 1, 1);
    }
    for (const Itemset *itemset = itemsets; itemset < itemsets + n_itemsets; itemset++) {
        HistogramBin *bin = bins[itemset - itemsets];
        uint64_t *position = bin->write_position;
        /* The last items fill whole words, so that only the first word of a key may be partial. */
        for (uint32_t end = itemset->size; end > 0;) {
            uint32_t start = end - MIN(end, packer.items_per_word);
            uint64_t word = 0;
            for (uint32_t i = start; i < end; i++)
                word = word << packer.item_bits | itemset->items[i];
            *--position = word;
            end = start;
        }
        bin->write_position = position;
    }
}

static void expand_partition(void *context, size_t partition, [[maybe_unused]] unsigned worker)
{
    const TreeRanking *ranking = context;
    const Tree *tree = ranking->tree;
    ItemsetPacker packer = {ranking->histograms[partition], ranking->item_bits,
                            ranking->items_per_word};
    g_autoptr(TreeExpander) expander = tree_expander_new(
        &(TreeExpanderConfig){ranking->n_items, tree->sizes, ranking->interval,
                              EXPANSION_BATCH_SIZE, pack_itemsets, &packer, ranking->budget});
    for (size_t block = partition; block < tree->n_blocks; block += ranking->n_partitions)
        tree_expander_add_block(expander, tree->blocks[block].data, tree->blocks[block].size);
    tree_expander_flush(expander);
}

size_t tree_ranking_run_pass(TreeRanking *ranking)
{
    if (budget_is_stopped(ranking->budget) || ranking->next_bin == ranking->n_bins)
        return 0;
    size_t n_itemsets = plan_pass(ranking);
    if (n_itemsets == 0)
        return 0;
    parallel_for(ranking->n_threads, ranking->n_partitions, expand_partition, ranking);
    key_sort_arrays(ranking->bucket_keys, ranking->n_buckets, ranking->n_threads, ranking->budget);
    return budget_is_stopped(ranking->budget) ? 0 : n_itemsets;
}

/* Returns the index of the bucket that contains itemset `index` of the current pass. */
static size_t find_bucket(const TreeRanking *ranking, size_t index)
{
    size_t low = 0;
    for (size_t high = ranking->n_buckets; high - low > 1;) {
        size_t middle = (low + high) / 2;
        *(ranking->buckets[middle].start <= index ? &low : &high) = middle;
    }
    return low;
}

/* Decodes the `n_keys` keys of `size` items each that precede `keys_end` into `items`. */
static void unpack_items(const TreeRanking *ranking, const uint64_t *keys_end, size_t n_keys,
                         uint32_t size, uint32_t *items)
{
    unsigned item_bits = ranking->item_bits;
    unsigned items_per_word = ranking->items_per_word;
    uint64_t item_mask = (UINT64_C(1) << item_bits) - 1;
    for (uint32_t *cursor = items + n_keys * size; cursor > items;) {
        for (uint32_t n_remaining = size; n_remaining > 0;) {
            uint32_t n_word_items = MIN(n_remaining, items_per_word);
            uint64_t word = *--keys_end;
            for (uint32_t i = 0; i < n_word_items; i++, word >>= item_bits)
                *--cursor = (uint32_t)(word & item_mask);
            n_remaining -= n_word_items;
        }
    }
}

const Itemset *tree_ranking_read(TreeRanking *ranking, unsigned worker, size_t start,
                                 size_t n_itemsets)
{
    DecodedItemsets decoded = ranking->decoded_itemsets[worker];
    decoded.itemsets.budget = decoded.items.budget = ranking->budget;
    decoded.items.size = 0;
    Itemset *itemsets = (Itemset *)buffer_reserve(&decoded.itemsets, n_itemsets * sizeof(Itemset));
    size_t first_bucket = find_bucket(ranking, start);
    size_t last_bucket = find_bucket(ranking, start + n_itemsets - 1);
    size_t n_items = 0;
    for (size_t i = first_bucket; i <= last_bucket; i++)
        n_items += MIN(ranking->bucket_keys[i].length, n_itemsets) * ranking->buckets[i].size;
    uint32_t *items = (uint32_t *)buffer_reserve(&decoded.items, n_items * sizeof *items);
    ranking->decoded_itemsets[worker] = decoded;
    if (itemsets == nullptr || items == nullptr)
        return nullptr;
    for (size_t i = first_bucket, row = 0; i <= last_bucket; i++) {
        Bucket bucket = ranking->buckets[i];
        const KeyArray *keys = &ranking->bucket_keys[i];
        size_t first_key = start + row - bucket.start;
        size_t n_keys = MIN(keys->length - first_key, n_itemsets - row);
        unpack_items(ranking, keys->words + (first_key + n_keys) * keys->width, n_keys, bucket.size,
                     items);
        for (; n_keys > 0; n_keys--, items += bucket.size)
            itemsets[row++] = (Itemset){items, bucket.size, bucket.count};
    }
    return itemsets;
}

ItemsetList *tree_ranking_list_itemsets(const Tree *tree, uint32_t n_items, size_t max_count,
                                        unsigned n_threads)
{
    g_autoptr(TreeRanking) ranking = tree_ranking_new(tree, n_items, n_threads);
    g_autoptr(ItemsetList) list = itemset_list_new(tree->budget);
    size_t n_remaining = max_count > 0 ? max_count : SIZE_MAX;
    while (n_remaining > 0) {
        size_t n_pass_itemsets = tree_ranking_run_pass(ranking);
        if (n_pass_itemsets == 0)
            break;
        n_pass_itemsets = MIN(n_pass_itemsets, n_remaining);
        n_remaining -= n_pass_itemsets;
        for (size_t start = 0; start < n_pass_itemsets; start += LISTING_BATCH_SIZE) {
            size_t n_itemsets = MIN(LISTING_BATCH_SIZE, n_pass_itemsets - start);
            const Itemset *itemsets = tree_ranking_read(ranking, 0, start, n_itemsets);
            if (budget_is_stopped(tree->budget))
                return nullptr;
            for (size_t i = 0; i < n_itemsets; i++)
                itemset_list_add(list, itemsets[i].items, itemsets[i].size, itemsets[i].count);
        }
    }
    return budget_is_stopped(tree->budget) ? nullptr : g_steal_pointer(&list);
}
