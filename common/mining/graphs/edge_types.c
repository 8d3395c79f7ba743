#include "common/mining/graphs/edge_types.h"

#include "common/base/error.h"
#include "common/dataset/graph_store.h"
#include "common/graph/categories.h"

#define SELF_LOOP UINT32_MAX

typedef struct {
    uint32_t from, label, to, copy_number;
} EdgeTypeKey;

/* The number of occurrences of one edge in the current graph. */
typedef struct {
    uint32_t from, to, label, count;
} EdgeCountSlot;

typedef struct {
    EdgeTypes *edge_types;
    Budget *budget;
    Segment *frequent_items;
    ItemCounter *counters;
    size_t counters_capacity;
    GString *name;
    EdgeCountSlot *edge_counts;
    size_t edge_counts_capacity;
    Dictionary *keys;
    uint32_t *key_types;
    size_t keys_capacity;
    const SiteLabel *labels;
    uint32_t n_required_labels;
    /* For each label, the 1-based index of the last graph that contained the label. */
    uint32_t *last_graph_by_label;
    size_t n_edges;
    const uint32_t *site_label_ids; /* Maps the labels of the current segment to site label ids. */
} EdgeClassifier;

static uint32_t intern_type_name(EdgeClassifier *classifier, const char *name, size_t length)
{
    uint32_t next_id = dictionary_get_size(classifier->frequent_items->items);
    if (!budget_grow(classifier->budget, &classifier->counters, &classifier->counters_capacity,
                     (size_t)next_id + 1, sizeof *classifier->counters))
        return DICTIONARY_NONE;
    classifier->counters[next_id] = (ItemCounter){0};
    return dictionary_add(classifier->frequent_items->items, name, length);
}

static uint32_t intern_type_key(EdgeClassifier *classifier, EdgeTypeKey key)
{
    uint32_t next_id = dictionary_get_size(classifier->keys);
    uint32_t id = dictionary_add(classifier->keys, (const char *)&key, sizeof key);
    if (id < next_id)
        return classifier->key_types[id];
    if (id == DICTIONARY_NONE ||
        !budget_grow(classifier->budget, &classifier->key_types, &classifier->keys_capacity,
                     (size_t)id + 1, sizeof *classifier->key_types))
        return DICTIONARY_NONE;
    const Dictionary *texts = classifier->edge_types->labels->texts;
    arc_format_type_name(classifier->name, dictionary_get_text(texts, key.from),
                         dictionary_get_text(texts, key.label),
                         key.to != SELF_LOOP ? dictionary_get_text(texts, key.to) : nullptr,
                         key.copy_number);
    return classifier->key_types[id] =
               intern_type_name(classifier, classifier->name->str, classifier->name->len);
}

static bool count_edge_type(EdgeClassifier *classifier, uint32_t type)
{
    if (type == DICTIONARY_NONE)
        return false;
    uint32_t graph = classifier->edge_types->bag.n_graphs + 1;
    classifier->counters[type].count += classifier->counters[type].last_basket != graph;
    classifier->counters[type].last_basket = graph;
    return true;
}

/*
 * Increments the count of the edge (`from`, `to`, `label`) in the hash table `edge_counts`, and
 * returns the new count.
 */
static uint32_t increment_edge_count(EdgeCountSlot *edge_counts, size_t mask, uint32_t from,
                                     uint32_t to, uint32_t label)
{
    uint64_t hash = (((uint64_t)from << 32 | to) * 0x9e3779b97f4a7c15 + label) * 0xbf58476d1ce4e5b9;
    for (size_t index = hash >> 32;; index++) {
        EdgeCountSlot *slot = &edge_counts[index & mask];
        if (slot->count == 0)
            *slot = (EdgeCountSlot){from, to, label, 0};
        if (slot->from == from && slot->to == to && slot->label == label)
            return ++slot->count;
    }
}

static bool visit_required_label(EdgeClassifier *classifier, uint32_t label)
{
    uint32_t graph = classifier->edge_types->bag.n_graphs + 1;
    bool is_new = classifier->last_graph_by_label[label] != graph;
    classifier->last_graph_by_label[label] = graph;
    return is_new && classifier->labels[label].is_required;
}

static bool has_required_labels(EdgeClassifier *classifier, const Graph *graph)
{
    uint32_t n_found_labels = 0;
    for (uint32_t v = 0; v < graph->n_vertices; v++) {
        for (uint32_t label =
                 classifier->labels[classifier->site_label_ids[graph->labels[v]]].first_match;
             label != DICTIONARY_NONE; label = classifier->labels[label].parent)
            n_found_labels += visit_required_label(classifier, label);
    }
    for (uint32_t e = 0; e < graph->n_edges; e++)
        n_found_labels +=
            visit_required_label(classifier, classifier->site_label_ids[graph->edges[e].label]);
    return n_found_labels == classifier->n_required_labels;
}

static inline bool add_typed_edge(EdgeClassifier *classifier, GraphEdge edge, EdgeTypeKey key)
{
    if (!classifier->edge_types->is_directed && key.to != SELF_LOOP &&
        classifier->labels[key.from].rank > classifier->labels[key.to].rank) {
        edge = (GraphEdge){edge.to, edge.from, edge.label};
        key = (EdgeTypeKey){key.to, key.label, key.from, key.copy_number};
    }
    uint32_t type = intern_type_key(classifier, key);
    classifier->edge_types->bag.edges[classifier->n_edges++] =
        (TypedEdge){edge.from, edge.to, type};
    return count_edge_type(classifier, type);
}

static bool add_generalized_edges(EdgeClassifier *classifier, GraphEdge edge,
                                  EdgeTypeKey most_specific_key)
{
    const SiteLabel *labels = classifier->labels;
    for (EdgeTypeKey key = most_specific_key; key.from != DICTIONARY_NONE;
         key.from = labels[key.from].parent) {
        key.to = edge.from == edge.to ? SELF_LOOP : most_specific_key.to;
        do {
            if (!add_typed_edge(classifier, edge, key))
                return false;
        } while (key.to != SELF_LOOP && (key.to = labels[key.to].parent) != DICTIONARY_NONE);
    }
    return true;
}

static bool add_edges(EdgeClassifier *classifier, const Graph *graph)
{
    size_t n_slots = (size_t)4 << g_bit_storage(graph->n_edges);
    if (!budget_grow(classifier->budget, &classifier->edge_counts,
                     &classifier->edge_counts_capacity, n_slots, sizeof(EdgeCountSlot)))
        return false;
    memset(classifier->edge_counts, 0, n_slots * sizeof(EdgeCountSlot));
    bool has_parallel_edges = false;
    for (uint32_t e = 0; e < graph->n_edges; e++) {
        GraphEdge edge = graph->edges[e];
        if (!classifier->edge_types->is_directed && edge.from > edge.to)
            edge = (GraphEdge){edge.to, edge.from, edge.label};
        EdgeTypeKey key = {
            classifier->labels[classifier->site_label_ids[graph->labels[edge.from]]].first_match,
            classifier->site_label_ids[edge.label],
            classifier->labels[classifier->site_label_ids[graph->labels[edge.to]]].first_match, 0};
        if (key.from == DICTIONARY_NONE || key.to == DICTIONARY_NONE ||
            classifier->labels[key.label].is_excluded)
            continue;
        has_parallel_edges |=
            increment_edge_count(classifier->edge_counts, n_slots - 1, MIN(edge.from, edge.to),
                                 MAX(edge.from, edge.to), UINT32_MAX) > 1;
        key.copy_number = increment_edge_count(classifier->edge_counts, n_slots - 1, edge.from,
                                               edge.to, edge.label);
        if (!add_generalized_edges(classifier, edge, key))
            return false;
    }
    return !has_parallel_edges ||
           count_edge_type(classifier, intern_type_name(classifier, ARC_PARALLEL_NAME,
                                                        strlen(ARC_PARALLEL_NAME)));
}

static size_t get_label_depth(const EdgeClassifier *classifier, uint32_t local_label)
{
    size_t depth = 0;
    for (uint32_t label = classifier->labels[classifier->site_label_ids[local_label]].first_match;
         label != DICTIONARY_NONE; label = classifier->labels[label].parent)
        depth++;
    return depth;
}

/* Returns an upper bound on the number of edges that add_segment() adds. */
static size_t count_edges(EdgeClassifier *classifier, const Segment *segment)
{
    if (!classifier->edge_types->labels->has_parents)
        return segment->graphs->edge_starts[segment->n_baskets];
    budget_auto uint32_t *ids = site_labels_map_ids(classifier->edge_types->labels,
                                                    segment->graphs->labels, classifier->budget);
    size_t n_edges = 0;
    classifier->site_label_ids = ids;
    for (uint32_t index = 0; index < segment->n_baskets && !budget_is_stopped(classifier->budget);
         index++) {
        Graph graph = graph_store_get_graph(segment->graphs, index);
        for (const GraphEdge *edge = graph.edges; edge < graph.edges + graph.n_edges; edge++)
            n_edges += get_label_depth(classifier, graph.labels[edge->from]) *
                       get_label_depth(classifier, graph.labels[edge->to]);
    }
    return n_edges;
}

static void add_segment(EdgeClassifier *classifier, const Segment *segment)
{
    EdgeTypes *edge_types = classifier->edge_types;
    GraphBag *bag = &edge_types->bag;
    budget_auto uint32_t *ids =
        site_labels_map_ids(edge_types->labels, segment->graphs->labels, classifier->budget);
    classifier->site_label_ids = ids;
    for (uint32_t index = 0; index < segment->n_baskets && !budget_is_stopped(classifier->budget);
         index++) {
        Graph graph = graph_store_get_graph(segment->graphs, index);
        if ((edge_types->categories == nullptr || edge_types->categories[bag->n_graphs] > 0) &&
            (classifier->n_required_labels == 0 || has_required_labels(classifier, &graph)))
            add_edges(classifier, &graph);
        bag->max_vertices = MAX(bag->max_vertices, graph.n_vertices);
        bag->starts[++bag->n_graphs] = classifier->n_edges;
    }
}

static void add_categories(EdgeTypes *edge_types, const Segment *segment, uint8_t *categories,
                           Budget *budget)
{
    const Dictionary *names = segment->graphs->category_names;
    uint32_t ids[GRAPH_MAX_CATEGORIES];
    for (uint32_t local_id = 0; local_id < dictionary_get_size(names); local_id++)
        ids[local_id] =
            dictionary_add(edge_types->category_names, dictionary_get_text(names, local_id),
                           dictionary_get_length(names, local_id));
    if (dictionary_get_size(edge_types->category_names) > GRAPH_MAX_CATEGORIES)
        budget_stop(budget, categories_new_limit_error());
    for (uint32_t index = 0; index < segment->n_baskets; index++) {
        uint32_t local_id = graph_store_get_category(segment->graphs, index);
        categories[index] = local_id != DICTIONARY_NONE ? (uint8_t)(ids[local_id] + 1) : 0;
    }
}

static void collect_categories(EdgeTypes *edge_types, const Snapshot *snapshot, Budget *budget)
{
    size_t first = 0;
    for (size_t p = 0; p < snapshot->n_parts; first += snapshot->parts[p++].segment->n_baskets) {
        const Segment *segment = snapshot->parts[p].segment;
        if (segment->graphs == nullptr || segment->graphs->category_names == nullptr)
            continue;
        if (edge_types->category_names == nullptr) {
            edge_types->category_names = dictionary_new(budget);
            edge_types->categories = budget_alloc0(budget, snapshot->n_baskets, 1);
        }
        if (!budget_is_stopped(budget))
            add_categories(edge_types, segment, edge_types->categories + first, budget);
    }
}

static void pack_graph_properties(const EdgeTypes *edge_types, Buffer *reply)
{
    if (edge_types->categories == nullptr && !edge_types->labels->has_parents)
        return;
    buffer_put_varint(reply, edge_types->labels->has_parents);
    buffer_put_varint(reply, edge_types->categories != nullptr);
    if (edge_types->categories == nullptr)
        return;
    uint32_t sizes[GRAPH_MAX_CATEGORIES + 1] = {0};
    for (uint32_t graph = 0; graph < edge_types->bag.n_graphs; graph++)
        sizes[edge_types->categories[graph]]++;
    for (uint32_t id = 0; id < dictionary_get_size(edge_types->category_names); id++) {
        buffer_put_string(reply, dictionary_get_text(edge_types->category_names, id));
        buffer_put_varint(reply, sizes[id + 1]);
    }
}

static void finish_frequent_items(EdgeClassifier *classifier)
{
    Segment *segment = classifier->frequent_items;
    uint32_t n_types = dictionary_get_size(segment->items);
    segment->n_baskets = classifier->edge_types->bag.n_graphs;
    segment->item_counts = budget_alloc(classifier->budget, n_types, sizeof(uint32_t));
    segment->starts =
        budget_alloc0(classifier->budget, (size_t)segment->n_baskets + 1, sizeof(uint32_t));
    if (budget_is_stopped(classifier->budget))
        return;
    for (uint32_t type = 0; classifier->counters != nullptr && type < n_types; type++)
        segment->item_counts[type] = classifier->counters[type].count;
    GError *error = nullptr;
    classifier->edge_types->frequent_items = snapshot_new(&segment, 1, classifier->budget, &error);
    if (error != nullptr)
        budget_stop(classifier->budget, error);
}

static void classify_edges(EdgeTypes *edge_types, const Snapshot *snapshot,
                           uint32_t n_required_labels, Budget *budget)
{
    g_autoptr(Segment) frequent_items = g_new0(Segment, 1);
    g_autoptr(GString) name = g_string_new(nullptr);
    g_autoptr(Dictionary) keys = dictionary_new(budget);
    budget_auto uint32_t *last_graph_by_label = budget_alloc0(
        budget, dictionary_get_size(edge_types->labels->texts), sizeof *last_graph_by_label);
    frequent_items->ref_count = 1;
    frequent_items->items = dictionary_new(budget);
    EdgeClassifier classifier = {edge_types,        budget,
                                 frequent_items,    .name = name,
                                 .keys = keys,      .labels = edge_types->labels->labels,
                                 n_required_labels, last_graph_by_label};
    size_t n_edges = 0;
    for (size_t p = 0; p < snapshot->n_parts && !budget_is_stopped(budget); p++) {
        const Segment *segment = snapshot->parts[p].segment;
        if (segment->graphs != nullptr && segment->graphs->is_undirected && edge_types->is_directed)
            budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_BAD_REQUEST,
                                            "--directed does not apply to a source with undirected "
                                            "edges, such as an SDF file or a "
                                            "symmetric TUDataset; omit the option"));
        else if (segment->graphs != nullptr && segment->n_baskets > 0)
            n_edges += count_edges(&classifier, segment);
        else if (segment->n_baskets > 0)
            budget_stop(
                budget,
                g_error_new(FEDMINE_ERROR, ERROR_BAD_REQUEST,
                            "the data contains baskets, not graphs; query its itemsets or rules"));
    }
    edge_types->bag.edges = budget_alloc(budget, n_edges, sizeof(TypedEdge));
    edge_types->bag.starts = budget_alloc0(budget, (size_t)snapshot->n_baskets + 1, sizeof(size_t));
    edge_types->bag.width = 1;
    for (size_t p = 0; p < snapshot->n_parts && !budget_is_stopped(budget); p++) {
        if (snapshot->parts[p].segment->graphs != nullptr)
            add_segment(&classifier, snapshot->parts[p].segment);
    }
    finish_frequent_items(&classifier);
    budget_free(classifier.counters);
    budget_free(classifier.edge_counts);
    budget_free(classifier.key_types);
}

EdgeTypes *edge_types_new(const Snapshot *snapshot, ByteReader *step, Buffer *reply, Budget *budget)
{
    g_autoptr(EdgeTypes) edge_types = g_new0(EdgeTypes, 1);
    edge_types->is_directed = byte_reader_read_bounded(step, 1);
    g_autoptr(Dictionary) required_labels = dictionary_unpack(step, budget);
    g_autoptr(Dictionary) excluded_labels = dictionary_unpack(step, budget);
    bool is_grouped_by_category = byte_reader_read_bounded(step, 1);
    bool has_level = byte_reader_get_remaining(step) > 0;
    g_autoptr(Hierarchy) hierarchy = has_level ? hierarchy_unpack(step, budget) : nullptr;
    LabelRules rules = {required_labels, excluded_labels, hierarchy,
                        has_level ? byte_reader_read_bounded(step, UINT32_MAX) : 0};
    if (has_level &&
        (hierarchy == nullptr || (rules.level != HIERARCHY_ALL_LEVELS &&
                                  rules.level >= hierarchy_get_level_count(hierarchy))))
        byte_reader_set_failed(step);
    if (step->has_failed || budget_is_stopped(budget))
        return nullptr;
    edge_types->labels = site_labels_new(snapshot, &rules, budget);
    if (is_grouped_by_category)
        collect_categories(edge_types, snapshot, budget);
    classify_edges(edge_types, snapshot, dictionary_get_size(required_labels), budget);
    if (budget_is_stopped(budget))
        return nullptr;
    pack_graph_properties(edge_types, reply);
    return g_steal_pointer(&edge_types);
}

void edge_types_free(EdgeTypes *edge_types)
{
    if (edge_types == nullptr)
        return;
    snapshot_unref(edge_types->frequent_items);
    graph_bag_clear(&edge_types->bag);
    site_labels_free(edge_types->labels);
    dictionary_free(edge_types->category_names);
    budget_free(edge_types->categories);
    g_free(edge_types);
}
