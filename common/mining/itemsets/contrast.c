#include "common/mining/itemsets/contrast.h"

#include "common/base/key_sort.h"
#include "common/base/parallel.h"
#include "common/base/sort.h"
#include "common/query/rule_itemsets.h"

enum { CHUNK_SIZE = 4096 };

/* Stores the per-site counts of `list` in `counts`. Counts only the itemsets that `table` lacks. */
static bool count_with_table(const QueryResult *result, Miner *miner, const SiteCountTable *table,
                             const ItemsetList *list, uint32_t *counts)
{
    budget_auto bool *is_missing = budget_alloc(result->budget, list->length, sizeof *is_missing);
    if (is_missing == nullptr)
        return false;
    site_count_table_look_up(table, list, counts, is_missing, miner->n_threads);
    g_autoptr(ItemsetList) missing_itemsets = itemset_list_new(result->budget);
    for (size_t i = 0; i < list->length; i++) {
        if (is_missing[i])
            itemset_list_add(missing_itemsets, list->sets[i].items, list->sets[i].size, 0);
    }
    size_t row_bytes = miner->n_sites * sizeof *counts;
    budget_auto uint32_t *missing_counts =
        budget_alloc(result->budget, missing_itemsets->length, row_bytes);
    if (budget_is_stopped(result->budget) ||
        !miner->count(miner, result->items, missing_itemsets->sets, missing_itemsets->length,
                      missing_counts))
        return false;
    for (size_t i = 0, n_copied_rows = 0; i < list->length; i++) {
        if (is_missing[i])
            memcpy(counts + i * miner->n_sites, missing_counts + n_copied_rows++ * miner->n_sites,
                   row_bytes);
    }
    return true;
}

static bool count_available_sites(const QueryResult *result, Miner *miner,
                                  const SiteCountTable *table, ItemsetList *list, uint32_t *counts)
{
    if (table != nullptr)
        return count_with_table(result, miner, table, list, counts);
    if (miner->n_sites > 1 || result->query->type->has_explicit_patterns)
        return miner->count(miner, result->items, list->sets, list->length, counts);
    for (size_t i = 0; i < list->length; i++)
        counts[i] = list->sets[i].count;
    return true;
}

bool contrast_count_sites(QueryResult *result, Miner *miner, const SiteCountTable *table)
{
    g_autoptr(ItemsetList) rule_itemsets =
        itemset_storage_get(result)->rules != nullptr ? rule_itemsets_list(result) : nullptr;
    ItemsetList *list =
        rule_itemsets != nullptr ? rule_itemsets : itemset_storage_get(result)->itemsets;
    uint32_t *counts = budget_alloc(result->budget, list->length, result->n_sites * sizeof *counts);
    result->site_counts = counts;
    if (budget_is_stopped(result->budget) ||
        !count_available_sites(result, miner, table, list, counts))
        return false;
    /*
     * The miner returns counts only for the available sites, so zeros for the missing sites are
     * inserted in place, from the end.
     */
    size_t source_index = list->length * miner->n_sites;
    for (size_t destination_index = list->length * result->n_sites;
         destination_index > source_index;) {
        destination_index--;
        counts[destination_index] =
            result->sites[destination_index % result->n_sites].missing_reason != nullptr
                ? 0
                : counts[--source_index];
    }
    return true;
}

/* Returns the contrast of an itemset with the total `count` and the per-site `site_counts`. */
static inline Contrast compute_contrast(const QueryResult *result, uint32_t count,
                                        const uint32_t *site_counts)
{
    Contrast best_contrast = {0};
    for (uint32_t site = 0; site < result->n_sites; site++) {
        const char *requested_site = result->query->contrast_site;
        /* The contingency table of "contains the itemset" against "is at the site". */
        RuleCounts table = {site_counts[site], count, result->sites[site].baskets, result->baskets,
                            0};
        if ((requested_site != nullptr && strcmp(requested_site, result->sites[site].name) != 0) ||
            (uint64_t)table.joint_count * table.baskets <=
                (uint64_t)table.antecedent * table.consequent)
            continue;
        double chi_square = measure_compute(MEASURE_CHI_SQUARE, &table);
        if (chi_square > best_contrast.chi_square)
            best_contrast = (Contrast){site, (double)table.joint_count / table.consequent,
                                       (double)(table.antecedent - table.joint_count) /
                                           (table.baskets - table.consequent),
                                       chi_square};
    }
    return best_contrast;
}

Contrast contrast_compute(const QueryResult *result, size_t index)
{
    return compute_contrast(result, query_result_get_itemset(result, index).count,
                            query_result_get_site_counts(result, index));
}

uint64_t contrast_get_rank_key(const QueryResult *result, uint32_t count,
                               const uint32_t *site_counts)
{
    /* The bit patterns of positive doubles have the same order as their values. */
    double chi_square = compute_contrast(result, count, site_counts).chi_square;
    uint64_t bits = 0;
    memcpy(&bits, &chi_square, sizeof bits);
    return ~bits;
}

/* The sort key of one itemset. Its words are compared in order. */
typedef struct {
    uint64_t contrast_key;
    /* The first 96 bits of itemset_get_rank_key(), followed by the index in the itemset list. */
    uint64_t itemset_key[2];
} CandidateKey;

/* The itemsets of `result` that can be in its ranking, with the rank keys of their contrasts. */
typedef struct {
    const QueryResult *result;
    uint64_t *keys; /* The key of each itemset, or UINT64_MAX if it has no contrast. */
    CandidateKey *sort_keys;
    size_t length; /* The number of `sort_keys`. */
} ContrastCandidates;

static void compute_keys(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const ContrastCandidates *candidates = context;
    const QueryResult *result = candidates->result;
    size_t end = MIN((chunk + 1) * CHUNK_SIZE, itemset_storage_get(result)->itemsets->length);
    for (size_t i = chunk * CHUNK_SIZE; i < end; i++)
        candidates->keys[i] =
            contrast_get_rank_key(result, itemset_storage_get(result)->itemsets->sets[i].count,
                                  query_result_get_site_counts(result, i));
}

/* Returns an upper bound, below UINT64_MAX, on the `top` lowest of the `n_keys` `keys`. */
static uint64_t find_max_key(const uint64_t *keys, size_t n_keys, size_t top, Budget *budget)
{
    constexpr unsigned BIN_SHIFT = 48;
    constexpr size_t N_BINS = (size_t)1 << (64 - BIN_SHIFT);
    budget_auto uint32_t *histogram =
        top > 0 && n_keys > N_BINS ? budget_alloc0(budget, N_BINS, sizeof *histogram) : nullptr;
    if (histogram == nullptr)
        return UINT64_MAX - 1;
    for (size_t i = 0; i < n_keys; i++)
        histogram[keys[i] >> BIN_SHIFT]++;
    uint64_t n_bins = 0;
    for (size_t n_covered_keys = 0; n_covered_keys < top && n_bins < N_BINS; n_bins++)
        n_covered_keys += histogram[n_bins];
    return MIN((n_bins << BIN_SHIFT) - 1, UINT64_MAX - 1);
}

static inline uint32_t get_list_index(const CandidateKey *sort_key)
{
    return (uint32_t)sort_key->itemset_key[1];
}

/* Completes one chunk of sort keys. They are in list order, so the items are read sequentially. */
static void add_itemset_keys(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const ContrastCandidates *candidates = context;
    const Itemset *itemsets = itemset_storage_get(candidates->result)->itemsets->sets;
    uint32_t n_items = dictionary_get_size(candidates->result->items);
    for (size_t i = chunk * CHUNK_SIZE; i < MIN((chunk + 1) * CHUNK_SIZE, candidates->length);
         i++) {
        uint32_t index = get_list_index(&candidates->sort_keys[i]);
        uint64_t *words = candidates->sort_keys[i].itemset_key;
        itemset_get_rank_key(&itemsets[index], n_items, 0, &words[0]);
        itemset_get_rank_key(&itemsets[index], n_items, 1, &words[1]);
        words[1] = words[1] >> 32 << 32 | index;
    }
}

/* Fills and sorts `candidates->sort_keys`. On failure, records the error in the result's budget. */
static void sort_candidates(ContrastCandidates *candidates, unsigned n_threads)
{
    Budget *budget = candidates->result->budget;
    size_t n_itemsets = itemset_storage_get(candidates->result)->itemsets->length;
    uint64_t *keys = candidates->keys = budget_alloc(budget, n_itemsets, sizeof *keys);
    if (keys == nullptr)
        return;
    parallel_for(n_threads, (n_itemsets + CHUNK_SIZE - 1) / CHUNK_SIZE, compute_keys, candidates);
    uint64_t max_key = find_max_key(keys, n_itemsets, candidates->result->query->top, budget);
    size_t n_candidates = 0;
    for (size_t i = 0; i < n_itemsets; i++)
        n_candidates += keys[i] <= max_key;
    candidates->sort_keys = budget_alloc(budget, n_candidates, sizeof(CandidateKey));
    for (size_t i = 0; candidates->sort_keys != nullptr && i < n_itemsets; i++) {
        if (keys[i] <= max_key)
            candidates->sort_keys[candidates->length++] = (CandidateKey){keys[i], {0, i}};
    }
    g_clear_pointer(&candidates->keys, budget_free);
    parallel_for(n_threads, (candidates->length + CHUNK_SIZE - 1) / CHUNK_SIZE, add_itemset_keys,
                 candidates);
    key_sort_arrays(&(KeyArray){(uint64_t *)candidates->sort_keys, candidates->length,
                                sizeof(CandidateKey) / sizeof(uint64_t)},
                    1, n_threads, budget);
}

/* Returns whether the sort keys `left` and `right` differ at most in their list indexes. */
static inline bool are_keys_tied(const CandidateKey *left, const CandidateKey *right)
{
    return left->contrast_key == right->contrast_key &&
           left->itemset_key[0] == right->itemset_key[0] &&
           (left->itemset_key[1] ^ right->itemset_key[1]) >> 32 == 0;
}

static int compare_itemsets_by_index(const void *left, const void *right, void *itemset_list)
{
    const Itemset *itemsets = ((const ItemsetList *)itemset_list)->sets;
    return itemset_compare(&itemsets[*(const uint32_t *)left], &itemsets[*(const uint32_t *)right]);
}

/*
 * Returns the list indexes of the candidates of `result` in rank order, and stores their number in
 * `n_candidates`. Returns nullptr on failure. Free the result with budget_free().
 */
static uint32_t *rank_candidates(const QueryResult *result, unsigned n_threads,
                                 size_t *n_candidates)
{
    ContrastCandidates candidates = {.result = result};
    sort_candidates(&candidates, n_threads);
    budget_auto CandidateKey *sort_keys = candidates.sort_keys;
    size_t length = *n_candidates = candidates.length;
    uint32_t *order = !budget_is_stopped(result->budget)
                          ? budget_alloc(result->budget, length, sizeof *order)
                          : nullptr;
    for (size_t start = 0, end = 0; order != nullptr && start < length; start = end) {
        for (; end < length && are_keys_tied(&sort_keys[start], &sort_keys[end]); end++)
            order[end] = get_list_index(&sort_keys[end]);
        if (end - start > 1)
            qsort_r(order + start, end - start, sizeof *order, compare_itemsets_by_index,
                    itemset_storage_get(result)->itemsets);
    }
    return order;
}

bool contrast_rank(QueryResult *result, unsigned n_threads)
{
    ItemsetList *list = itemset_storage_get(result)->itemsets;
    size_t top = result->query->top;
    size_t n_candidates = 0;
    budget_auto uint32_t *order = rank_candidates(result, n_threads, &n_candidates);
    size_t retained_count = top > 0 ? MIN(top, n_candidates) : n_candidates;
    if (order == nullptr ||
        !sort_apply_permutation(&list->sets, sizeof(Itemset), order, retained_count,
                                result->budget) ||
        !sort_apply_permutation(&result->site_counts, result->n_sites * sizeof(uint32_t), order,
                                retained_count, result->budget))
        return false;
    list->length = list->capacity = retained_count;
    result->is_ranked = true;
    return true;
}
