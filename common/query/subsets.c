#include "common/query/subsets.h"

enum { CHUNK_SIZE = 512 };

typedef struct {
    const ItemsetIndex *index;
    SubsetVisitor visit;
    void *context;
    bool *is_visited;
    size_t n_itemsets;
    ItemsetList *missing_subsets[PARALLEL_MAX_THREADS];
} VisitPass;

static void visit_chunk(void *context, size_t chunk, unsigned worker)
{
    VisitPass *visit_pass = context;
    Budget *budget = visit_pass->index->list->arena.budget;
    if (visit_pass->missing_subsets[worker] == nullptr)
        visit_pass->missing_subsets[worker] = itemset_list_new(budget);
    size_t end = MIN((chunk + 1) * CHUNK_SIZE, visit_pass->n_itemsets);
    for (size_t itemset_index = chunk * CHUNK_SIZE;
         itemset_index < end && !budget_is_stopped(budget); itemset_index++) {
        if (visit_pass->is_visited[itemset_index])
            continue;
        SubsetFinder finder = {visit_pass->index, worker, visit_pass->missing_subsets[worker],
                               false};
        visit_pass->visit(visit_pass->context, (uint32_t)itemset_index, &finder);
        visit_pass->is_visited[itemset_index] = !finder.has_missing_subset;
    }
}

/* Appends the distinct itemsets of `missing_subsets` to `list`, with their counts. */
static bool count_missing_subsets(ItemsetList *list, ItemsetList *missing_subsets,
                                  const Dictionary *items, Miner *miner)
{
    size_t first_new_index = list->length;
    if (!itemset_list_rank(missing_subsets, dictionary_get_size(items), 0, miner->n_threads))
        return false;
    for (size_t i = 0; i < missing_subsets->length; i++) {
        const Itemset *itemset = &missing_subsets->sets[i];
        if ((i == 0 || itemset_compare(itemset, itemset - 1) != 0) &&
            !itemset_list_add(list, itemset->items, itemset->size, 0))
            return false;
    }
    return miner->count(miner, items, list->sets + first_new_index, list->length - first_new_index,
                        nullptr);
}

bool subsets_visit_itemsets(ItemsetList *list, const Dictionary *items, Miner *miner,
                            SubsetVisitor visit, void *context)
{
    g_autoptr(ItemsetIndex) index = itemset_index_new(list, dictionary_get_size(items));
    budget_auto bool *is_visited = budget_alloc0(miner->budget, list->length, sizeof *is_visited);
    VisitPass visit_pass = {index, visit, context, is_visited, list->length, {nullptr}};
    while (!budget_is_stopped(miner->budget) && itemset_index_update(index, miner->n_threads)) {
        parallel_for(miner->n_threads, (visit_pass.n_itemsets + CHUNK_SIZE - 1) / CHUNK_SIZE,
                     visit_chunk, &visit_pass);
        g_autoptr(ItemsetList) missing_subsets = itemset_list_new(miner->budget);
        for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
            g_autoptr(ItemsetList) worker_subsets =
                g_steal_pointer(&visit_pass.missing_subsets[worker]);
            if (worker_subsets != nullptr)
                itemset_list_append_all(missing_subsets, worker_subsets);
        }
        if (missing_subsets->length == 0)
            break;
        if (!count_missing_subsets(list, missing_subsets, items, miner))
            return false;
    }
    return !budget_is_stopped(miner->budget);
}
