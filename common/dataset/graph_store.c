#include "common/dataset/graph_store.h"

#include <xxhash.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/graph/categories.h"

void graph_store_free(GraphStore *store)
{
    if (store == nullptr)
        return;
    dictionary_free(store->labels);
    budget_free(store->vertex_labels);
    budget_free(store->edges);
    budget_free(store->vertex_starts);
    budget_free(store->edge_starts);
    budget_free(store->parents);
    dictionary_free(store->category_names);
    budget_free(store->categories);
    g_free(store);
}

static bool grow_zeroed_array(void *array, size_t *length, size_t min_length, size_t size,
                              Budget *budget)
{
    size_t old_length = *length;
    if (min_length <= old_length)
        return true;
    if (!budget_grow(budget, array, length, min_length, size))
        return false;
    memset(*(char **)array + old_length * size, 0, (*length - old_length) * size);
    return true;
}

bool graph_store_set_category(GraphStore *store, uint32_t index, const char *name, size_t length,
                              bool fold_case, Budget *budget, GError **error)
{
    if (store->category_names == nullptr)
        store->category_names = dictionary_new(budget);
    uint32_t id = dictionary_find(store->category_names, name, length);
    if (id == DICTIONARY_NONE) {
        g_autofree char *normalized = item_normalize(name, length, fold_case, error);
        if (normalized == nullptr)
            return false;
        if (*normalized != '\0')
            id = dictionary_add(store->category_names, normalized, strlen(normalized));
    }
    if (dictionary_get_size(store->category_names) > GRAPH_MAX_CATEGORIES) {
        g_propagate_error(error, categories_new_limit_error());
        return false;
    }
    if (grow_zeroed_array(&store->categories, &store->n_categorized_graphs, (size_t)index + 1, 1,
                          budget))
        store->categories[index] = (uint8_t)(id + 1);
    return budget_check(budget, error);
}

bool graph_store_set_parent(GraphStore *store, uint32_t label, uint32_t parent, Budget *budget,
                            GError **error)
{
    uint32_t existing_parent = graph_store_get_parent(store, label);
    if (existing_parent == parent)
        return true;
    const Dictionary *label_names = store->labels;
    if (existing_parent != DICTIONARY_NONE)
        return error_set(error, ERROR_BAD_DATA,
                         "a label has two parent labels, but may have only one\n\"%s\" is under "
                         "both \"%s\" and \"%s\"",
                         dictionary_get_text(label_names, label),
                         dictionary_get_text(label_names, existing_parent),
                         dictionary_get_text(label_names, parent));
    uint32_t depth = 0;
    for (uint32_t ancestor = parent; ancestor != DICTIONARY_NONE;
         ancestor = graph_store_get_parent(store, ancestor)) {
        if (ancestor == label || ++depth > GRAPH_MAX_ANCESTORS)
            return error_set(error, ERROR_BAD_DATA,
                             "a label is its own ancestor, or its ancestor count exceeds the limit "
                             "of %d\nthe label is \"%s\"",
                             GRAPH_MAX_ANCESTORS, dictionary_get_text(label_names, label));
    }
    if (grow_zeroed_array(&store->parents, &store->n_parents, (size_t)label + 1, sizeof parent,
                          budget))
        store->parents[label] = parent + 1;
    return budget_check(budget, error);
}

static uint64_t hash_edge(uint32_t from, uint32_t to, uint64_t seed)
{
    const uint32_t endpoints[] = {from, to};
    return XXH3_64bits_withSeed(endpoints, sizeof endpoints, seed);
}

bool graph_store_has_symmetric_edges(const GraphStore *store, uint32_t n_graphs)
{
    bool has_edges = false;
    uint64_t edge_hash_difference = 0;
    for (uint32_t index = 0; index < n_graphs && edge_hash_difference == 0; index++) {
        Graph graph = graph_store_get_graph(store, index);
        for (const GraphEdge *edge = graph.edges; edge < graph.edges + graph.n_edges; edge++) {
            has_edges |= edge->from != edge->to;
            edge_hash_difference += hash_edge(edge->from, edge->to, edge->label) -
                                    hash_edge(edge->to, edge->from, edge->label);
        }
    }
    return has_edges && edge_hash_difference == 0;
}

uint64_t graph_store_hash(const GraphStore *store, uint32_t index, const uint64_t *label_hashes)
{
    Graph graph = graph_store_get_graph(store, index);
    uint64_t sum = 0;
    uint32_t category = graph_store_get_category(store, index);
    if (category != DICTIONARY_NONE)
        sum = XXH3_64bits(dictionary_get_text(store->category_names, category),
                          dictionary_get_length(store->category_names, category));
    for (uint32_t v = 0; v < graph.n_vertices; v++) {
        uint64_t hash = v;
        for (uint32_t label = graph.labels[v]; label != DICTIONARY_NONE;
             label = graph_store_get_parent(store, label))
            hash = XXH3_64bits_withSeed(&hash, sizeof hash, label_hashes[label]);
        sum += hash;
    }
    for (const GraphEdge *edge = graph.edges; edge < graph.edges + graph.n_edges; edge++)
        sum += hash_edge(edge->from, edge->to, label_hashes[edge->label]);
    return sum;
}
