#include "common/knowledge/recount.h"

#include "common/base/sort.h"
#include "common/query/itemset_storage.h"

/* A count query under construction, which lists each itemset once. */
typedef struct {
    Query *query;
    const Dictionary *items;
    Dictionary *itemset_keys; /* The ids are the indexes of the itemsets in `query`. */
} CountQueryBuilder;

/* Returns whether a count query on the data of `result` can reproduce the counts of `result`. */
static bool has_reproducible_counts(const QueryResult *result)
{
    /* The site versions do not cover the hierarchy, which may have changed. */
    return result->query->type->itemset_strategy != nullptr && result->query->level == nullptr &&
           result->privacy == nullptr && result->is_complete;
}

/* Returns a count query for the baskets that `saved_query` selects, without itemsets. */
static Query *create_count_query(const Query *saved_query)
{
    Query *query = query_new(QUERY_KIND_COUNT);
    g_auto(GStrv) settings = query_get_settings(saved_query);
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if ((query_get_option_flags(pair[0]) & QUERY_OPTION_DATA) != 0)
            query_set_option(query, pair[0], pair[1], nullptr);
    }
    return query;
}

/* Returns the index in the query of the union of the two itemsets, and adds it if it is new. */
static uint32_t add_itemset(const CountQueryBuilder *builder, Itemset first_itemset,
                            Itemset second_itemset)
{
    uint32_t size = first_itemset.size + second_itemset.size;
    g_autofree uint32_t *item_ids = g_new(uint32_t, size);
    for (uint32_t i = 0; i < size; i++)
        item_ids[i] = i < first_itemset.size ? first_itemset.items[i]
                                             : second_itemset.items[i - first_itemset.size];
    sort_with_insertion_sort(item_ids, size);
    uint32_t index =
        dictionary_add(builder->itemset_keys, (const char *)item_ids, size * sizeof *item_ids);
    if (index != builder->query->itemsets_to_count->len)
        return index;
    GStrv item_names = g_new0(char *, size + 1);
    for (uint32_t i = 0; i < size; i++)
        item_names[i] = g_strdup(dictionary_get_text(builder->items, item_ids[i]));
    g_ptr_array_add(builder->query->itemsets_to_count, item_names);
    return index;
}

static bool has_same_data(const QueryResult *saved_result, const QueryResult *count_result)
{
    if (count_result->privacy != nullptr || count_result->baskets != saved_result->baskets ||
        count_result->n_sites != saved_result->n_sites)
        return false;
    for (uint32_t i = 0; i < saved_result->n_sites; i++) {
        if (!g_str_equal(count_result->sites[i].name, saved_result->sites[i].name) ||
            !g_str_equal(count_result->sites[i].version, saved_result->sites[i].version))
            return false;
    }
    return true;
}

bool recount_patterns(const RecountSource *source, const QueryResult *pattern_result,
                      Rule *patterns, size_t pattern_count, Budget *budget)
{
    if (source->runner == nullptr || source->dataset == nullptr || pattern_count == 0 ||
        !has_reproducible_counts(source->result) || !has_reproducible_counts(pattern_result))
        return false;
    g_autoptr(Budget) child_budget = budget_new_child(budget, budget->memory_limit_bytes);
    child_budget->result_limit = budget->result_limit;
    g_autoptr(Query) query = create_count_query(source->result->query);
    g_autoptr(Dictionary) itemset_keys = dictionary_new(child_budget);
    const CountQueryBuilder builder = {query, pattern_result->items, itemset_keys};
    budget_auto uint32_t (*itemset_indexes)[3] =
        budget_alloc0(child_budget, pattern_count, sizeof *itemset_indexes);
    bool has_rules = query_result_has_consequent(pattern_result);
    for (size_t i = 0; i < pattern_count && !budget_is_stopped(child_budget); i++) {
        itemset_indexes[i][0] =
            add_itemset(&builder, patterns[i].antecedent, patterns[i].consequent);
        if (has_rules) {
            itemset_indexes[i][1] = add_itemset(&builder, patterns[i].antecedent, (Itemset){});
            itemset_indexes[i][2] = add_itemset(&builder, patterns[i].consequent, (Itemset){});
        }
    }
    g_autoptr(QueryResult) count_result =
        budget_is_stopped(child_budget)
            ? nullptr
            : source->runner->run_query(source->runner, source->dataset, query, child_budget);
    if (count_result == nullptr || !has_same_data(source->result, count_result))
        return false;
    for (size_t i = 0; i < pattern_count; i++)
        patterns[i].counts =
            (RuleCounts){query_result_get_itemset(count_result, itemset_indexes[i][0]).count,
                         query_result_get_itemset(count_result, itemset_indexes[i][1]).count,
                         query_result_get_itemset(count_result, itemset_indexes[i][2]).count,
                         .baskets = count_result->baskets};
    return true;
}
