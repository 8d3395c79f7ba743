#include "proxy/cache/basis_update.h"

#include "common/protocol/capabilities.h"
#include "common/protocol/round.h"
#include "common/query/itemset_storage.h"
#include "proxy/cache/incremental_miner.h"

enum {
    /* The cost of an update on the machine of the "incremental" benchmark. */
    UPDATE_NS_PER_ITEMSET = 500,
    /*
     * A tree with fewer bytes per itemset consists mostly of perfect extensions, which an update
     * must enumerate but mining does not.
     */
    MIN_TREE_BYTES_PER_ITEMSET = 2,
    /* A basis of up to this many itemsets is updated regardless of its mining time. */
    UNCONDITIONAL_UPDATE_MAX_ITEMSETS = 5000,
    /* The limit on a basis of which the query needs only a part, which may be faster to mine. */
    PARTIAL_USE_MAX_ITEMSETS = 120000,
};

bool basis_update_check_sites(Federation *federation)
{
    const SiteGroup *group = federation_get_group(federation);
    if (group->is_masked || federation_get_floor(federation) > 1 ||
        group->n_sites != federation_get_sites(federation)->len)
        return false;
    for (uint32_t i = 0; i < group->n_sites; i++) {
        if (group->sites[i]->state.slice_bytes > 0 ||
            !site_has_capability(group->sites[i], CAPABILITY_INCREMENTAL_UPDATES))
            return false;
    }
    return federation_check_bins(federation, nullptr);
}

bool basis_update_uses_whole_basis(const Query *query, uint32_t min_count, uint32_t n_baskets)
{
    uint32_t query_min_count = query_get_min_count(query, n_baskets);
    return query_min_count <= min_count + min_count / 32 && query_min_count > 0 &&
           *query->basket == nullptr && *query->itemset.required_items == nullptr &&
           *query->antecedent.required_items == nullptr &&
           *query->consequent.required_items == nullptr && query->pattern_class == KIND_ALL;
}

bool basis_update_is_cheaper(const QueryResult *basis, int64_t mining_time_us,
                             bool uses_whole_basis)
{
    uint64_t n_itemsets = query_result_get_size(basis);
    return n_itemsets <= UNCONDITIONAL_UPDATE_MAX_ITEMSETS ||
           ((uses_whole_basis || n_itemsets <= PARTIAL_USE_MAX_ITEMSETS) &&
            (int64_t)(n_itemsets * UPDATE_NS_PER_ITEMSET / 1000) <= mining_time_us &&
            n_itemsets * MIN_TREE_BYTES_PER_ITEMSET <=
                tree_count_bytes(query_result_get_itemset_tree(basis)));
}

bool basis_update_retain_data(Federation *federation, const QueryResult *basis)
{
    g_autoptr(IncrementalMiner) incremental_miner = incremental_miner_new_from_basis(basis, 0);
    g_autofree char *itemsets_hash =
        incremental_miner != nullptr ? incremental_miner_hash_itemsets(incremental_miner) : nullptr;
    return itemsets_hash != nullptr && history_steps_retain_versions(federation, itemsets_hash);
}

static bool has_same_sites(const SiteGroup *group, const QueryResult *basis)
{
    bool is_equal = group->n_sites == basis->n_sites;
    for (uint32_t i = 0; is_equal && i < group->n_sites; i++)
        is_equal = g_str_equal(group->sites[i]->name, basis->sites[i].name);
    return is_equal;
}

QueryResult *basis_update_apply_delta(Federation *federation, const QueryResult *stale_basis,
                                      int64_t mining_time_us, const Query *query)
{
    uint32_t min_count = query_get_min_count(query, federation_get_miner(federation)->n_baskets);
    TrackingThreshold threshold = {min_count > 0 ? min_count : UINT32_MAX,
                                   itemset_storage_get(stale_basis)->tree->sizes.max};
    if (!has_same_sites(federation_get_group(federation), stale_basis) ||
        threshold.min_count < stale_basis->min_count)
        return nullptr;
    g_autoptr(IncrementalMiner) incremental_miner =
        incremental_miner_new_from_basis(stale_basis, mining_time_us);
    if (incremental_miner == nullptr)
        return nullptr;
    g_autofree char *itemsets_hash = incremental_miner_hash_itemsets(incremental_miner);
    g_auto(WindowDelta) window_delta = {};
    return history_steps_compare_versions(&window_delta, federation, stale_basis->sites,
                                          itemsets_hash) &&
                   incremental_miner_apply_delta(incremental_miner, &window_delta, threshold)
               ? incremental_miner_build_basis(incremental_miner, &window_delta, min_count)
               : nullptr;
}
