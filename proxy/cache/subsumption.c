#include "proxy/cache/subsumption.h"

#include "common/base/parallel.h"
#include "common/mining/itemsets/itemset_query.h"
#include "common/query/case_folding.h"
#include "common/query/itemset_filter.h"
#include "common/query/itemset_index.h"
#include "common/query/itemset_storage.h"
#include "proxy/cache/tree_filter.h"

/* Throughputs on the machine of the "cache" benchmark; only their order of magnitude matters. */
enum { SCANNED_BYTES_PER_US = 300, ENUMERATED_ITEMSETS_PER_US = 8, CHUNK_SIZE = 1024 };

/*
 * The minimum time limit for a derivation. Below this estimated cost, a result is derived even if
 * mining would be faster, to reduce the load on the sites.
 */
enum { MIN_TIME_LIMIT_US = 30000 };

typedef struct {
    Miner miner;
    const QueryResult *basis_result;
    int64_t mining_us;
    /*
     * The budget for allocations that only the derivation requires. Exhausting this budget does not
     * fail the query.
     */
    Budget *scratch_budget;
    /*
     * Estimated derivation time so far, and estimated fraction of the basis that the query selects.
     */
    double estimated_cost_us, basis_fraction;
    bool is_rejected;
} Derivation;

static bool is_subset(GStrv items, const char *const *superset)
{
    for (; *items != nullptr; items++) {
        if (superset == nullptr || !g_strv_contains(superset, *items))
            return false;
    }
    return true;
}

bool subsumption_can_derive(const Query *basis_query, const Query *query, uint32_t basket_count)
{
    uint32_t min_count = query_get_min_count(query, basket_count);
    uint32_t max_size = query->itemset.max_size;
    if (!query->type->supports_subsumption || query->has_per_site_counts || query->value.is_shown ||
        (basis_query->pattern_class != KIND_ALL &&
         basis_query->pattern_class != query->pattern_class))
        return false;
    if (query->type->has_explicit_patterns)
        return true;
    return (min_count == 0 || min_count >= query_get_min_count(basis_query, basket_count)) &&
           is_subset(basis_query->itemset.required_items,
                     (const char *const *)query->itemset.required_items) &&
           is_subset(basis_query->itemset.excluded_items,
                     (const char *const *)query->itemset.excluded_items) &&
           (query->type->itemset_strategy->prepare_search != nullptr ||
            basis_query->itemset.max_size == 0 ||
            (max_size > 0 && max_size <= basis_query->itemset.max_size));
}

/*
 * Adds `cost_us` to the estimated cost of `derivation` and returns whether deriving is still
 * cheaper than mining. Mining a fraction of the basis is assumed to take the same fraction of its
 * mining time.
 */
static bool try_add_estimated_cost(Derivation *derivation, double cost_us)
{
    derivation->estimated_cost_us += cost_us;
    return derivation->estimated_cost_us <=
           MAX(MIN_TIME_LIMIT_US, (double)derivation->mining_us * derivation->basis_fraction);
}

static bool try_add_scan_cost(Derivation *derivation)
{
    return try_add_estimated_cost(
        derivation, (double)tree_count_bytes(itemset_storage_get(derivation->basis_result)->tree) /
                        SCANNED_BYTES_PER_US);
}

static ItemsetList *list_matching_itemsets(Derivation *derivation, const SearchSpec *search)
{
    const QueryResult *basis_result = derivation->basis_result;
    unsigned threads = derivation->miner.n_threads;
    g_autoptr(Tree) tree = tree_new(derivation->scratch_budget);
    if (!try_add_scan_cost(derivation) ||
        !tree_filter_apply(itemset_storage_get(basis_result)->tree, basis_result->items, search,
                           &tree->sink, threads, derivation->scratch_budget, &tree->n_itemsets) ||
        !try_add_estimated_cost(derivation, (double)tree->n_itemsets / ENUMERATED_ITEMSETS_PER_US))
        return nullptr;
    return itemset_list_from_tree(tree, basis_result->items, threads);
}

static bool covers_search(const QueryResult *basis_result, const SearchSpec *search)
{
    const ItemConstraints *constraints = &basis_result->query->itemset;
    SizeRange sizes = itemset_storage_get(basis_result)->tree->sizes;
    return search->hierarchy == nullptr &&
           is_subset(constraints->required_items, search->required_items) &&
           is_subset(constraints->excluded_items, search->excluded_items) &&
           MAX(search->sizes.min, 1) >= sizes.min && MIN(search->sizes.max, INT32_MAX) <= sizes.max;
}

typedef struct {
    const ItemsetIndex *index;
    PatternClass kind;
    _Atomic bool *is_covered;
} CoverContext;

/* Marks the immediate subsets that the itemsets of one chunk make non-closed or non-maximal. */
static void mark_covered_chunk(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const CoverContext *cover_context = context;
    const ItemsetIndex *index = cover_context->index;
    const ItemsetList *list = index->list;
    g_autoptr(GArray) scratch = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (size_t i = chunk * CHUNK_SIZE; i < MIN((chunk + 1) * CHUNK_SIZE, list->length); i++) {
        const Itemset *set = &list->sets[i];
        uint32_t size = set->size - 1;
        uint32_t *subset = (uint32_t *)(void *)g_array_set_size(scratch, set->size)->data;
        memcpy(subset, set->items + 1, size * sizeof *subset);
        uint64_t hash = itemset_index_hash(index, set->items, set->size);
        for (uint32_t omitted_index = 0; omitted_index <= size; omitted_index++)
            itemset_index_prefetch(index, hash - index->item_hashes[set->items[omitted_index]]);
        for (uint32_t omitted_index = 0; omitted_index <= size; omitted_index++) {
            uint32_t item = set->items[omitted_index];
            const IndexSlot *slot =
                itemset_index_find(index, hash - index->item_hashes[item], subset, size);
            if (slot != nullptr &&
                (cover_context->kind == KIND_MAXIMAL || slot->count == set->count))
                atomic_store_explicit(&cover_context->is_covered[slot->position], true,
                                      memory_order_relaxed);
            subset[omitted_index] = item;
        }
    }
}

/* Computes the closed or maximal itemsets from all itemsets with up to one more item. */
static ItemsetList *list_condensed_itemsets(Derivation *derivation, const SearchSpec *search)
{
    const Dictionary *items = derivation->basis_result->items;
    SearchSpec full_search = {.kind = KIND_ALL,
                              .min_count = search->min_count,
                              .sizes = {search->sizes.min, MIN(search->sizes.max, INT32_MAX) + 1},
                              .required_items = search->required_items};
    g_autoptr(ItemsetList) list = covers_search(derivation->basis_result, &full_search)
                                      ? list_matching_itemsets(derivation, &full_search)
                                      : nullptr;
    if (list == nullptr)
        return nullptr;
    g_autoptr(ItemsetIndex) index = itemset_index_new(list, dictionary_get_size(items));
    budget_auto _Atomic bool *is_covered =
        budget_alloc0(derivation->scratch_budget, list->length, sizeof *is_covered);
    if (index == nullptr || is_covered == nullptr ||
        !itemset_index_update(index, derivation->miner.n_threads))
        return nullptr;
    parallel_for(derivation->miner.n_threads, (list->length + CHUNK_SIZE - 1) / CHUNK_SIZE,
                 mark_covered_chunk, &(CoverContext){index, search->kind, is_covered});
    size_t length = list->length;
    list->length = 0;
    for (size_t i = 0; i < length; i++) {
        if (!is_covered[i])
            list->sets[list->length++] = list->sets[i];
    }
    return itemset_filter_apply_constraints(list, items, search) ? g_steal_pointer(&list) : nullptr;
}

/* Returns whether `search` selects every itemset of `basis_result`, whose kind it has. */
static bool selects_whole_basis(const QueryResult *basis_result, const SearchSpec *search)
{
    SizeRange sizes = itemset_storage_get(basis_result)->tree->sizes;
    return search->min_count == basis_result->min_count && search->sizes.min == sizes.min &&
           search->sizes.max == sizes.max && search->core_items == nullptr &&
           (search->required_items == nullptr || *search->required_items == nullptr) &&
           (search->excluded_items == nullptr || *search->excluded_items == nullptr) &&
           !search_selectors_are_set(&search->selectors);
}

static bool copy_basis(const Derivation *derivation, TreeSink *sink, uint64_t *n_itemsets)
{
    const QueryResult *basis_result = derivation->basis_result;
    const Tree *tree = itemset_storage_get(basis_result)->tree;
    sink->min_count = basis_result->min_count;
    *n_itemsets = tree->n_itemsets;
    return budget_check_result_count(derivation->miner.budget, tree->n_itemsets, "itemsets") &&
           tree_replay(tree, basis_result->items, sink, 1);
}

static bool fill_sink(Derivation *derivation, const SearchSpec *search, TreeSink *sink,
                      uint64_t *n_itemsets)
{
    const QueryResult *basis_result = derivation->basis_result;
    PatternClass basis_kind = basis_result->query->pattern_class;
    if (!covers_search(basis_result, search) ||
        (basis_kind != KIND_ALL && basis_kind != search->kind) ||
        (basis_kind == KIND_MAXIMAL && search->min_count != basis_result->min_count))
        return false;
    if (basis_kind == search->kind && !sink->is_top_k &&
        selects_whole_basis(basis_result, search)) {
        derivation->basis_fraction = 1;
        return copy_basis(derivation, sink, n_itemsets);
    }
    derivation->basis_fraction = tree_filter_estimate_fraction(
        itemset_storage_get(basis_result)->tree, dictionary_get_size(basis_result->items),
        search->min_count, derivation->scratch_budget);
    if (basis_kind == search->kind)
        return try_add_scan_cost(derivation) &&
               tree_filter_apply(itemset_storage_get(basis_result)->tree, basis_result->items,
                                 search, sink, derivation->miner.n_threads,
                                 derivation->miner.budget, n_itemsets);
    g_autoptr(ItemsetList) list = search->kind == KIND_GENERATORS
                                      ? list_matching_itemsets(derivation, search)
                                      : list_condensed_itemsets(derivation, search);
    return list != nullptr && tree_filter_list(list, basis_result->items, search, sink,
                                               derivation->miner.budget, n_itemsets);
}

static Dictionary *search_basis(Miner *miner, const SearchSpec *requested_search, TreeSink *sink,
                                uint64_t *n_itemsets)
{
    Derivation *derivation = (Derivation *)miner;
    const QueryResult *basis_result = derivation->basis_result;
    SearchSpec search = *requested_search;
    search.min_count = MAX(requested_search->min_count, basis_result->min_count);
    /*
     * With a top-k sink, the result is complete if the basis contains at least k matching itemsets,
     * even below the basis's minimum count.
     */
    bool is_below_basis_threshold = requested_search->min_count < basis_result->min_count;
    search.min_count -= is_below_basis_threshold;
    derivation->is_rejected =
        derivation->is_rejected ||
        (is_below_basis_threshold && (!sink->is_top_k || search.kind == KIND_MAXIMAL)) ||
        !fill_sink(derivation, &search, sink, n_itemsets) ||
        sink->min_count < basis_result->min_count;
    if (derivation->is_rejected)
        return nullptr;
    return dictionary_copy(basis_result->items, miner->budget);
}

/*
 * Lists the basis itemsets that contain only items of `sets`. Writes the basis id of each item to
 * `ids`.
 */
static ItemsetList *list_relevant_itemsets(Derivation *derivation, const Dictionary *items,
                                           const Itemset *sets, size_t n_sets, uint32_t *ids)
{
    const Dictionary *basis_items = derivation->basis_result->items;
    uint32_t n_basis_items = dictionary_get_size(basis_items);
    budget_auto const char **unused_items =
        budget_alloc(derivation->scratch_budget, n_basis_items + 1, sizeof *unused_items);
    if (unused_items == nullptr)
        return nullptr;
    for (uint32_t id = 0; id < n_basis_items; id++)
        unused_items[id] = dictionary_get_text(basis_items, id);
    for (uint32_t id = 0; id < dictionary_get_size(items); id++)
        ids[id] = dictionary_find(basis_items, dictionary_get_text(items, id),
                                  dictionary_get_length(items, id));
    SizeRange sizes = {UINT32_MAX, 0};
    for (const Itemset *set = sets; set < sets + n_sets; set++) {
        sizes = (SizeRange){MIN(sizes.min, set->size), MAX(sizes.max, set->size)};
        for (uint32_t i = 0; i < set->size; i++) {
            if (ids[set->items[i]] == DICTIONARY_NONE)
                return nullptr;
            unused_items[ids[set->items[i]]] = nullptr;
        }
    }
    uint32_t n_unused_items = 0;
    for (uint32_t id = 0; id < n_basis_items; id++) {
        if (unused_items[id] != nullptr)
            unused_items[n_unused_items++] = unused_items[id];
    }
    unused_items[n_unused_items] = nullptr;
    SizeRange basis_sizes = itemset_storage_get(derivation->basis_result)->tree->sizes;
    sizes = (SizeRange){MAX(sizes.min, basis_sizes.min), MIN(sizes.max, basis_sizes.max)};
    return list_matching_itemsets(derivation, &(SearchSpec){.kind = KIND_ALL,
                                                            .min_count = 1,
                                                            .sizes = sizes,
                                                            .excluded_items = unused_items});
}

static bool look_up_counts(Derivation *derivation, const Dictionary *items, Itemset *sets,
                           size_t n_sets)
{
    uint32_t n_items = dictionary_get_size(items);
    budget_auto uint32_t *ids = budget_alloc(derivation->scratch_budget, n_items, 2 * sizeof *ids);
    g_autoptr(ItemsetList) list =
        ids != nullptr ? list_relevant_itemsets(derivation, items, sets, n_sets, ids) : nullptr;
    g_autoptr(ItemsetIndex) index =
        list != nullptr
            ? itemset_index_new(list, dictionary_get_size(derivation->basis_result->items))
            : nullptr;
    if (index == nullptr || !itemset_index_update(index, derivation->miner.n_threads))
        return false;
    /* Both dictionaries are sorted by text, so the mapped ids remain ascending. */
    uint32_t *basis_ids = ids + n_items;
    for (Itemset *set = sets; set < sets + n_sets; set++) {
        for (uint32_t i = 0; i < set->size; i++)
            basis_ids[i] = ids[set->items[i]];
        const IndexSlot *slot = itemset_index_find(
            index, itemset_index_hash(index, basis_ids, set->size), basis_ids, set->size);
        if (slot == nullptr)
            return false;
        set->count = slot->count;
    }
    return true;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): Miner.count requires this signature. */
static bool count_in_basis(Miner *miner, const Dictionary *items, Itemset *sets, size_t n_sets,
                           uint32_t *counts_by_site)
{
    Derivation *derivation = (Derivation *)miner;
    derivation->is_rejected = derivation->is_rejected || counts_by_site != nullptr ||
                              (n_sets > 0 && !look_up_counts(derivation, items, sets, n_sets));
    return !derivation->is_rejected;
}

static QueryResult *copy_result_metadata(const QueryResult *basis_result, const Query *query,
                                         Budget *budget)
{
    QueryResult *result = query_result_new(query, budget);
    result->baskets = basis_result->baskets;
    result->is_case_folded = basis_result->is_case_folded;
    result->floor = basis_result->floor;
    result->labels = item_labels_copy(basis_result->labels, budget);
    result->n_sites = basis_result->n_sites;
    result->sites =
        g_memdup2(basis_result->sites, basis_result->n_sites * sizeof *basis_result->sites);
    for (ResultSite *site = result->sites; site < result->sites + result->n_sites; site++) {
        site->name = g_strdup(site->name);
        site->version = g_strdup(site->version);
    }
    for (guint i = 0; i < basis_result->notes->len; i++)
        query_result_add_note(result, "%s", (const char *)basis_result->notes->pdata[i]);
    return result;
}

QueryResult *subsumption_derive_result(const QueryResult *basis_result, int64_t mining_us,
                                       const Query *query, Budget *budget)
{
    if (query_result_get_itemset_tree(basis_result) == nullptr)
        return nullptr;
    g_autoptr(Budget) scratch = budget_new(budget->memory_limit_bytes, UINT64_MAX);
    Derivation derivation = {.miner = {.search = search_basis,
                                       .count = count_in_basis,
                                       .n_baskets = basis_result->baskets,
                                       .n_sites = basis_result->n_sites,
                                       .n_threads = parallel_get_thread_count(query->threads),
                                       .budget = budget},
                             .basis_result = basis_result,
                             .mining_us = mining_us,
                             .scratch_budget = scratch};
    g_autoptr(QueryResult) result = copy_result_metadata(basis_result, query, budget);
    if (result->is_case_folded) {
        fold_query_items(result->query);
        if (!query_check(result->query, nullptr))
            return nullptr;
    }
    bool ok = itemset_query_execute(result, &derivation.miner, nullptr, nullptr, nullptr);
    return ok && !derivation.is_rejected ? g_steal_pointer(&result) : nullptr;
}
