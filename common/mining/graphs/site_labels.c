#include "common/mining/graphs/site_labels.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/dataset/graph_store.h"

static void reject_data(Budget *budget, const char *message)
{
    budget_stop(budget, g_error_new_literal(FEDMINE_ERROR, ERROR_BAD_DATA, message));
}

static uint32_t add_label(SiteLabels *site_labels, const char *text, Budget *budget)
{
    uint32_t next_id = dictionary_get_size(site_labels->texts);
    if (!budget_grow(budget, &site_labels->labels, &site_labels->capacity, (size_t)next_id + 1,
                     sizeof(SiteLabel)))
        return DICTIONARY_NONE;
    site_labels->labels[next_id] = (SiteLabel){next_id, .parent = DICTIONARY_NONE};
    return dictionary_add(site_labels->texts, text, strlen(text));
}

static void add_store_labels(SiteLabels *site_labels, const GraphStore *store,
                             bool includes_parents, Budget *budget)
{
    for (uint32_t local_id = 0;
         local_id < dictionary_get_size(store->labels) && !budget_is_stopped(budget); local_id++) {
        uint32_t id = add_label(site_labels, dictionary_get_text(store->labels, local_id), budget);
        uint32_t ancestor =
            includes_parents ? graph_store_get_parent(store, local_id) : DICTIONARY_NONE;
        if (id == DICTIONARY_NONE || ancestor == DICTIONARY_NONE)
            continue;
        uint32_t parent =
            add_label(site_labels, dictionary_get_text(store->labels, ancestor), budget);
        if (site_labels->labels[id].parent != DICTIONARY_NONE &&
            site_labels->labels[id].parent != parent)
            reject_data(budget, "a label has two parent labels, but may have only one");
        site_labels->labels[id].parent = parent;
    }
}

static const char *find_hierarchy_group(const LabelRules *rules, const char *label_text)
{
    if (rules->level != HIERARCHY_ALL_LEVELS)
        return hierarchy_get_group(rules->hierarchy, label_text, rules->level);
    const char *group = nullptr;
    for (uint32_t level = 0;
         group == nullptr && level < hierarchy_get_level_count(rules->hierarchy); level++)
        group = hierarchy_get_group(rules->hierarchy, label_text, level);
    return group;
}

/*
 * Links each label to its hierarchy group. The groups are appended to the label dictionary during
 * the iteration, so each group is also linked to its parent group.
 */
static void add_hierarchy_groups(SiteLabels *site_labels, const LabelRules *rules, Budget *budget)
{
    uint32_t n_data_labels = dictionary_get_size(site_labels->texts);
    for (uint32_t id = 0;
         id < dictionary_get_size(site_labels->texts) && !budget_is_stopped(budget); id++) {
        const char *text = dictionary_get_text(site_labels->texts, id);
        if (id < n_data_labels && hierarchy_is_group(rules->hierarchy, text))
            reject_data(budget, "a label has the same name as a group of the hierarchy, in the "
                                "form \"level:name\"; rename that level");
        const char *group = find_hierarchy_group(rules, text);
        if (group == nullptr)
            continue;
        if (strlen(group) > GRAPH_LABEL_MAX_BYTES)
            reject_data(budget, "the name of a hierarchy group exceeds the maximum label length");
        uint32_t group_id = add_label(site_labels, group, budget);
        SiteLabel *label = &site_labels->labels[id];
        *(rules->level == HIERARCHY_ALL_LEVELS ? &label->parent : &label->first_match) = group_id;
    }
}

static void check_ancestor_depths(SiteLabels *site_labels, Budget *budget)
{
    for (uint32_t id = 0;
         id < dictionary_get_size(site_labels->texts) && !budget_is_stopped(budget); id++) {
        uint32_t ancestor = site_labels->labels[id].parent;
        site_labels->has_parents |= ancestor != DICTIONARY_NONE;
        for (int depth = 0; ancestor != DICTIONARY_NONE && depth < GRAPH_MAX_ANCESTORS; depth++)
            ancestor = site_labels->labels[ancestor].parent;
        if (ancestor != DICTIONARY_NONE)
            reject_data(budget, "a label is its own ancestor, or exceeds the ancestor count limit");
    }
}

static uint32_t skip_excluded_labels(const SiteLabels *site_labels, uint32_t id)
{
    while (id != DICTIONARY_NONE && site_labels->labels[id].is_excluded)
        id = site_labels->labels[id].parent;
    return id;
}

static void apply_label_rules(SiteLabels *site_labels, const LabelRules *rules, Budget *budget)
{
    budget_auto uint32_t *order = sort_dictionary_ids(site_labels->texts, budget);
    uint32_t n_labels = budget_is_stopped(budget) ? 0 : dictionary_get_size(site_labels->texts);
    for (uint32_t rank = 0; rank < n_labels; rank++) {
        const char *text = dictionary_get_text(site_labels->texts, order[rank]);
        SiteLabel *label = &site_labels->labels[order[rank]];
        label->rank = rank;
        label->is_required =
            dictionary_find(rules->required_labels, text, strlen(text)) != DICTIONARY_NONE;
        label->is_excluded =
            dictionary_find(rules->excluded_labels, text, strlen(text)) != DICTIONARY_NONE;
    }
    for (uint32_t id = 0; id < n_labels; id++) {
        site_labels->labels[id].first_match =
            skip_excluded_labels(site_labels, site_labels->labels[id].first_match);
        site_labels->labels[id].parent =
            skip_excluded_labels(site_labels, site_labels->labels[id].parent);
    }
}

SiteLabels *site_labels_new(const Snapshot *snapshot, const LabelRules *rules, Budget *budget)
{
    SiteLabels *site_labels = g_new0(SiteLabels, 1);
    site_labels->texts = dictionary_new(budget);
    site_labels->labels =
        budget_alloc(budget, ++site_labels->capacity, sizeof *site_labels->labels);
    if (site_labels->labels == nullptr)
        return site_labels;
    for (size_t p = 0; p < snapshot->n_parts; p++) {
        if (snapshot->parts[p].segment->graphs != nullptr)
            add_store_labels(site_labels, snapshot->parts[p].segment->graphs,
                             rules->hierarchy == nullptr, budget);
    }
    if (rules->hierarchy != nullptr)
        add_hierarchy_groups(site_labels, rules, budget);
    check_ancestor_depths(site_labels, budget);
    apply_label_rules(site_labels, rules, budget);
    return site_labels;
}

void site_labels_free(SiteLabels *labels)
{
    if (labels == nullptr)
        return;
    dictionary_free(labels->texts);
    budget_free(labels->labels);
    g_free(labels);
}

uint32_t *site_labels_map_ids(const SiteLabels *labels, const Dictionary *texts, Budget *budget)
{
    uint32_t *ids = budget_alloc(budget, dictionary_get_size(texts), sizeof *ids);
    for (uint32_t local_id = 0; ids != nullptr && local_id < dictionary_get_size(texts); local_id++)
        ids[local_id] = dictionary_find(labels->texts, dictionary_get_text(texts, local_id),
                                        dictionary_get_length(texts, local_id));
    return ids;
}
