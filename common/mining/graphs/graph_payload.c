#include "common/mining/graphs/graph_payload.h"

#include "common/graph/graph_list.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/mining/graphs/graph_text.h"
#include "common/mining/graphs/graph_xml.h"

/* Payload encodings. These values appear in stored results, so they must not change. */
enum { ENCODING_TREE = 4, ENCODING_LIST };

static void init_graphs(QueryResult *result)
{
    graph_storage_get(result)->list = graph_list_new(result->budget);
}

static void clear_graphs(QueryResult *result)
{
    g_clear_pointer(&graph_storage_get(result)->tree, graph_tree_free);
    g_clear_pointer(&graph_storage_get(result)->list, graph_list_free);
}

static uint64_t get_pattern_count(const QueryResult *result)
{
    return graph_storage_get(result)->tree != nullptr ? graph_storage_get(result)->tree->n_patterns
           : graph_storage_get(result)->list != nullptr ? graph_storage_get(result)->list->length
                                                        : 0;
}

static bool rank_graphs(QueryResult *result, unsigned n_threads)
{
    if (graph_storage_get(result)->tree != nullptr) {
        graph_storage_get(result)->list = graph_list_from_tree(
            graph_storage_get(result)->tree, result->query->is_directed, n_threads);
        if (graph_storage_get(result)->list == nullptr)
            return false;
        g_clear_pointer(&graph_storage_get(result)->tree, graph_tree_free);
    }
    return graph_storage_get(result)->list == nullptr ||
           graph_list_rank(graph_storage_get(result)->list, result->query->top, n_threads);
}

static void slice_graphs(QueryResult *result, size_t start, size_t count)
{
    query_result_slice_array(graph_storage_get(result)->list->graphs, start, count, sizeof(Graph));
    graph_storage_get(result)->list->length = count;
}

static bool append_graphs(QueryResult *result, const QueryResult *source, size_t start,
                          size_t count)
{
    for (size_t i = start; i < start + count; i++) {
        if (!graph_list_add(graph_storage_get(result)->list,
                            &graph_storage_get(source)->list->graphs[i]))
            return false;
    }
    return true;
}

static void pack_graphs(const QueryResult *result, Buffer *out)
{
    buffer_put_varint(out,
                      graph_storage_get(result)->tree != nullptr ? ENCODING_TREE : ENCODING_LIST);
    buffer_put_varint(out, get_pattern_count(result));
    if (graph_storage_get(result)->tree != nullptr)
        graph_tree_pack(graph_storage_get(result)->tree, out);
    else
        graph_list_pack(graph_storage_get(result)->list, out);
}

static void unpack_graphs(QueryResult *result, ByteReader *in, uint64_t encoding,
                          [[maybe_unused]] uint64_t size)
{
    uint32_t n_labels = dictionary_get_size(result->items);
    if (encoding == ENCODING_TREE && !result->is_ranked)
        graph_storage_get(result)->tree = graph_tree_unpack(in, n_labels, result->budget);
    else if (encoding == ENCODING_LIST)
        graph_storage_get(result)->list = graph_list_unpack(in, n_labels, result->budget);
    else
        byte_reader_set_failed(in);
}

static Categories *get_categories(const QueryResult *result)
{
    return graph_storage_get(result)->list != nullptr ? graph_storage_get(result)->list->categories
                                                      : nullptr;
}

static const uint32_t *get_structured_list(const QueryResult *result, const Column *column,
                                           size_t index, size_t *length)
{
    static_assert(sizeof(GraphEdge) == 3 * sizeof(uint32_t));
    Graph graph = query_result_get_graph(result, index);
    *length = column->kind == COLUMN_EDGES ? graph.n_edges : graph.n_vertices;
    return column->kind == COLUMN_EDGES ? (const uint32_t *)graph.edges : graph.labels;
}

static uint32_t mark_labels_used(const QueryResult *result, size_t index, bool *is_used)
{
    Graph graph = query_result_get_graph(result, index);
    uint32_t n_newly_marked =
        columns_mark_items_used(is_used, (Itemset){graph.labels, graph.n_vertices, 0});
    for (uint32_t i = 0; i < graph.n_edges; i++)
        n_newly_marked += columns_mark_items_used(is_used, (Itemset){&graph.edges[i].label, 1, 0});
    return n_newly_marked;
}

const PayloadType graph_payload = {
    .noun = "graph",
    .formats = {"gspan", "graphml", "dot"},
    .storage_size = sizeof(GraphStorage),
    .key_column_index = 1,
    .xml_codec = &graph_xml_codec,
    .init = init_graphs,
    .clear = clear_graphs,
    .get_size = get_pattern_count,
    .rank = rank_graphs,
    .slice = slice_graphs,
    .append_range = append_graphs,
    .pack = pack_graphs,
    .unpack = unpack_graphs,
    .get_categories = get_categories,
    .new_list_formatter = graph_text_from_syntax,
    .get_structured_list = get_structured_list,
    .mark_items_used = mark_labels_used,
};
