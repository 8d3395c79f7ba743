#include "common/engine/label_resolution.h"

#include "common/protocol/label_round.h"
#include "common/query/case_folding.h"
#include "common/query/floor.h"
#include "common/query/unknown_item_warnings.h"

/*
 * Returns the entries of `items` whose count is at least the floor (minimum cell size). On failure,
 * records the error in `result->budget`, which cancels the job.
 */
static Dictionary *select_disclosable_items(const QueryResult *result, Miner *miner,
                                            const Dictionary *items)
{
    Dictionary *disclosable_items = dictionary_new(result->budget);
    g_autoptr(ItemsetList) singletons = itemset_list_new(result->budget);
    for (uint32_t item = 0; item < dictionary_get_size(items); item++)
        itemset_list_add(singletons, &item, 1, 0);
    if (budget_is_stopped(result->budget) ||
        !miner->count(miner, items, singletons->sets, singletons->length, nullptr))
        return disclosable_items;
    for (uint32_t item = 0; item < singletons->length; item++) {
        if (singletons->sets[item].count >= floor_get_min_threshold(result))
            dictionary_add(disclosable_items, dictionary_get_text(items, item),
                           dictionary_get_length(items, item));
    }
    return disclosable_items;
}

/* Adds to `candidate_items` every ITEM for which `name` has the form "LABEL [ITEM]". */
static void add_bracketed_items(Dictionary *candidate_items, const char *name)
{
    const char *end = name + strlen(name) - 1;
    for (const char *cursor = name; *end == ']' && (cursor = strstr(cursor, " [")) != nullptr;
         cursor += 2) {
        if (cursor + 2 < end)
            dictionary_add(candidate_items, cursor + 2, (size_t)(end - cursor - 2));
    }
}

/*
 * Returns the items that have one of `names` as a label at any site. On failure, records the error
 * in `group->budget`, which cancels the job.
 */
static Dictionary *find_candidate_items(SiteGroup *group, const Dictionary *names)
{
    Dictionary *candidate_items = dictionary_new(group->budget);
    g_auto(Round) round;
    round_init(&round, group);
    Buffer *step = round_begin(&round, STEP_FIND_LABELLED_ITEMS);
    for (uint32_t name = 0; name < dictionary_get_size(names); name++) {
        buffer_put_string(step, dictionary_get_text(names, name));
        add_bracketed_items(candidate_items, dictionary_get_text(names, name));
    }
    if (!round_run(&round))
        return candidate_items;
    for (uint32_t site = 0; site < group->n_sites; site++) {
        for (ByteReader *in = &round.readers[site];
             !in->has_failed && byte_reader_get_remaining(in) > 0;) {
            const char *item = byte_reader_read_string(in);
            dictionary_add(candidate_items, item, strlen(item));
        }
    }
    round_check_replies(&round);
    return candidate_items;
}

bool label_resolution_apply(QueryResult *result, SiteGroup *group, Miner *miner, GError **error)
{
    if (!label_round_is_available(group))
        return true;
    g_autoptr(Query) normalized_query = query_copy(result->query);
    if (result->is_case_folded)
        fold_query_items(normalized_query);
    g_autoptr(Dictionary) items = list_query_items(normalized_query, nullptr, result->budget);
    g_autoptr(Dictionary) known_items = select_disclosable_items(result, miner, items);
    if (budget_is_stopped(result->budget) ||
        dictionary_get_size(known_items) == dictionary_get_size(items))
        return budget_check(result->budget, error);

    g_autoptr(Dictionary) names = list_query_items(result->query, known_items, result->budget);
    uint64_t round_count = group->n_rounds;
    uint64_t wire_bytes = group->wire_bytes;
    g_autoptr(Dictionary) candidate_items = find_candidate_items(group, names);
    g_autoptr(Dictionary) disclosable_items =
        select_disclosable_items(result, miner, candidate_items);
    g_autoptr(ItemLabels) labels = label_round_run(group, disclosable_items, nullptr);
    /*
     * Restore the round and byte counters: the result reports both, and they would reveal a
     * candidate item whose count is below the minimum cell size.
     */
    if (result->floor > 1) {
        group->n_rounds = round_count;
        group->wire_bytes = wire_bytes;
    }
    return budget_check(result->budget, error) &&
           unknown_item_warnings_resolve_labels(
               result->query, labels,
               (KnownItems){known_items, .is_case_folded = result->is_case_folded}, error) &&
           query_check(result->query, error);
}
