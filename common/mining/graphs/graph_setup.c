#include "common/mining/graphs/graph_setup.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/mining/itemsets/frequent_items.h"

/*
 * The thresholds for projecting by label, which adds about 12 rounds per label and is therefore
 * faster only for large numbers of graphs.
 */
enum { MIN_GRAPHS_FOR_PROJECTION = 30000, MIN_GRAPHS_PER_LABEL = 100 };

void graph_properties_clear(GraphProperties *properties)
{
    g_clear_pointer(&properties->categories, categories_free);
}

void graph_search_setup_clear(GraphSearchSetup *start)
{
    g_clear_pointer(&start->table, arc_table_free);
    g_clear_pointer(&start->label_parents, budget_free);
}

/*
 * Reads one site's reply from `in` into `properties`. Returns whether the site's graphs have
 * categories.
 */
static bool read_graph_properties(ByteReader *in, uint64_t n_graphs, GraphProperties *properties,
                                  Budget *budget)
{
    if (byte_reader_get_remaining(in) == 0)
        return false;
    properties->has_mixed_levels |= byte_reader_read_bounded(in, 1);
    if (!byte_reader_read_bounded(in, 1))
        return false;
    if (properties->categories == nullptr)
        properties->categories = g_new0(Categories, 1);
    while (byte_reader_get_remaining(in) > 0) {
        const char *name = byte_reader_read_string(in);
        uint32_t size = byte_reader_read_bounded(in, n_graphs);
        n_graphs -= size;
        if (size > 0 && categories_add(properties->categories, name, size) == nullptr)
            budget_stop(budget, categories_new_limit_error());
    }
    return true;
}

bool graph_setup_prepare(SiteGroup *group, const Query *query, const Hierarchy *hierarchy,
                         GraphProperties *properties, GError **error)
{
    g_auto(Round) round;
    round_init(&round, group);
    Buffer *step = round_begin(&round, STEP_USE_EDGE_TYPES);
    buffer_put_varint(step, query->is_directed);
    frequent_items_pack_names((const char *const *)query->itemset.required_items, step);
    /*
     * Closedness and maximality are determined over all labels, so the sites exclude no label for
     * those pattern classes.
     */
    frequent_items_pack_names(query->pattern_class == KIND_ALL
                                  ? (const char *const *)query->itemset.excluded_items
                                  : nullptr,
                              step);
    buffer_put_varint(step, !query->ignores_categories);
    uint32_t level = 0;
    if (query->level != nullptr) {
        if (!hierarchy_find_level(hierarchy, query->level, &level, error))
            return false;
        hierarchy_pack(hierarchy, step);
        buffer_put_varint(step, level);
    }
    if (!round_run(&round))
        return budget_check(group->budget, error);
    const Site *uncategorized_site = nullptr;
    for (uint32_t s = 0; s < group->n_sites; s++) {
        uint64_t n_graphs = group->sites[s]->state.n_baskets;
        if (!read_graph_properties(&round.readers[s], n_graphs, properties, group->budget) &&
            n_graphs > 0)
            uncategorized_site = group->sites[s];
    }
    if (!round_check_replies(&round) || properties->categories == nullptr ||
        uncategorized_site == nullptr)
        return budget_check(group->budget, error);
    error_set(error, ERROR_BAD_DATA,
              "the site's graphs have no categories, unlike those of other sites; add categories "
              "to the site's source, or use --ignore-categories");
    error_set_site(error, uncategorized_site->name);
    return false;
}

static bool get_frequency_key(const void *counts, uint32_t type, uint32_t depth, uint64_t *key)
{
    *key = (uint64_t)((const uint32_t *)counts)[type] << 32 | type;
    return depth == 0;
}

static Dictionary *find_frequent_edge_types(SiteGroup *group, uint32_t min_count)
{
    g_auto(FrequentItems) frequent_items = {0};
    if (!frequent_items_find(group, &(SearchSpec){.min_count = min_count}, &frequent_items))
        return nullptr;
    uint32_t n_types = dictionary_get_size(frequent_items.items);
    budget_auto uint32_t *order = sort_compute_permutation(n_types, get_frequency_key,
                                                           frequent_items.counts, 1, group->budget);
    Dictionary *names = dictionary_new(group->budget);
    for (uint32_t i = 0; order != nullptr && i < n_types; i++)
        dictionary_add(names, dictionary_get_text(frequent_items.items, order[i]),
                       dictionary_get_length(frequent_items.items, order[i]));
    return names;
}

/*
 * Returns the parent of `label` that the sites report. If the sites report different parents,
 * records an error in the group's budget, which cancels the job.
 */
static uint32_t read_label_parent(Round *round, const ArcTable *table, uint32_t label)
{
    SiteGroup *group = round->group;
    uint32_t common_parent = PARENT_UNKNOWN;
    const Site *first_site = nullptr;
    for (uint32_t s = 0; s < group->n_sites; s++) {
        uint32_t reported_parent =
            byte_reader_read_bounded(&round->readers[s], PARENT_INFREQUENT + table->n_labels);
        if (reported_parent == PARENT_UNKNOWN || reported_parent == common_parent)
            continue;
        if (first_site != nullptr)
            budget_stop(
                group->budget,
                g_error_new(FEDMINE_ERROR, ERROR_BAD_DATA,
                            "sites %s and %s assign the label \"%s\" to different parent labels; "
                            "use the same parent in both sources",
                            first_site->name, group->sites[s]->name,
                            dictionary_get_text(table->texts, table->labels[label].text_id)));
        common_parent = reported_parent;
        first_site = group->sites[s];
    }
    return common_parent;
}

static uint32_t *read_label_parents(Round *round, const ArcTable *table)
{
    uint32_t n_texts = dictionary_get_size(table->texts);
    uint32_t *parents = budget_alloc(round->group->budget, n_texts, sizeof *parents);
    if (parents == nullptr)
        return nullptr;
    memset(parents, 0xff, n_texts * sizeof *parents);
    for (uint32_t label = 0; label < table->n_labels; label++) {
        uint32_t reported_parent = read_label_parent(round, table, label);
        if (reported_parent > PARENT_INFREQUENT)
            parents[table->labels[label].text_id] =
                table->labels[reported_parent - PARENT_INFREQUENT - 1].text_id;
    }
    return parents;
}

bool graph_setup_start(SiteGroup *group, const GraphSearch *search, bool allows_projection,
                       GraphSearchSetup *start)
{
    g_autoptr(Dictionary) names = find_frequent_edge_types(group, search->min_count);
    start->table =
        names != nullptr ? arc_table_new(names, search->is_directed, group->budget) : nullptr;
    if (start->table == nullptr)
        return budget_stop(group->budget, g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                                                      "malformed edge type names from the sites"));
    start->is_projected_by_label =
        allows_projection && group->n_baskets >= MIN_GRAPHS_FOR_PROJECTION &&
        group->n_baskets / MIN_GRAPHS_PER_LABEL >= start->table->n_labels;
    g_auto(Round) round;
    round_init(&round, group);
    Buffer *step = round_begin(&round, STEP_START_GRAPH_SEARCH);
    dictionary_pack(names, step);
    uint32_t n_categories = search->categories != nullptr ? search->categories->length : 0;
    buffer_put_varint(step, n_categories);
    for (uint32_t c = 0; c < n_categories; c++)
        buffer_put_string(step, search->categories->entries[c].name);
    buffer_put_varint(step, search->has_mixed_levels);
    buffer_put_varint(step, start->is_projected_by_label);
    if (!round_run(&round))
        return false;
    if (search->has_mixed_levels)
        start->label_parents = read_label_parents(&round, start->table);
    start->can_count_extensions = !search->has_mixed_levels;
    for (uint32_t s = 0; s < group->n_sites; s++)
        start->can_count_extensions &=
            site_has_capability(group->sites[s], CAPABILITY_GRAPH_EXTENSION_COUNTS);
    return round_check_replies(&round);
}

bool graph_setup_check_edge_count(size_t n_edges, Budget *budget)
{
    return n_edges <= PATTERN_MAX_EDGES ||
           budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                           "a pattern exceeds the limit of %d edges; set "
                                           "--max-edges or raise the threshold",
                                           PATTERN_MAX_EDGES));
}
