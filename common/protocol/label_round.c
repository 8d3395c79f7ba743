#include "common/protocol/label_round.h"

#include "common/formats/columns.h"

bool label_round_is_available(const SiteGroup *group)
{
    for (uint32_t site = 0; site < group->n_sites; site++) {
        if (group->sites[site]->state.has_labels)
            return true;
    }
    return false;
}

/*
 * Reads each site's labels for the next item and returns the most frequent label. `label_counts` is
 * scratch space.
 */
static const char *select_label(Round *round, GHashTable *label_counts)
{
    const char *best_label = nullptr;
    size_t max_count = 0;
    g_hash_table_remove_all(label_counts);
    for (uint32_t site = 0; site < round->group->n_sites; site++) {
        ByteReader *in = &round->readers[site];
        for (uint32_t n_remaining_labels = byte_reader_read_length(in);
             n_remaining_labels > 0 && !in->has_failed; n_remaining_labels--) {
            const char *label = byte_reader_read_string(in);
            size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(label_counts, label)) +
                           byte_reader_read_varint(in);
            g_hash_table_insert(label_counts, (void *)label, GSIZE_TO_POINTER(count));
            if (best_label == nullptr || count > max_count ||
                (count == max_count && strcmp(label, best_label) < 0)) {
                best_label = label;
                max_count = count;
            }
        }
    }
    return best_label;
}

ItemLabels *label_round_run(SiteGroup *group, const Dictionary *items, const bool *is_requested)
{
    if (!label_round_is_available(group))
        return nullptr;
    g_auto(Round) round;
    round_init(&round, group);
    Buffer *step = round_begin(&round, STEP_GET_LABELS);
    for (uint32_t item = 0; item < dictionary_get_size(items); item++) {
        if (is_requested == nullptr || is_requested[item])
            buffer_put_string(step, dictionary_get_text(items, item));
    }
    if (!round_run(&round))
        return nullptr;
    ItemLabels *labels = item_labels_new(group->budget);
    g_autoptr(GHashTable) label_counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t item = 0; item < dictionary_get_size(items); item++) {
        const char *label = is_requested == nullptr || is_requested[item]
                                ? select_label(&round, label_counts)
                                : nullptr;
        if (label != nullptr)
            item_labels_set(labels, dictionary_get_text(items, item), label);
    }
    round_check_replies(&round);
    return labels;
}

bool label_round_add_result_labels(SiteGroup *group, QueryResult *result, GError **error)
{
    if (!label_round_is_available(group) || result->items == nullptr)
        return true;
    /*
     * An itemset tree is not expanded to find which items it uses, since its dictionary contains
     * only frequent items.
     */
    budget_auto bool *is_item_used = query_result_get_itemset_tree(result) == nullptr
                                         ? columns_find_used_items(result)
                                         : nullptr;
    result->labels = label_round_run(group, result->items, is_item_used);
    return budget_check(group->budget, error);
}
