#include "common/mining/graphs/gspan_writer.h"

#include "common/base/parallel.h"
#include "common/formats/fimi_lines.h"
#include "common/formats/value_format.h"
#include "common/graph/graph_list.h"
#include "common/mining/graphs/graph_storage.h"

enum { CHUNK_SIZE = 4096, LINE_BYTES = 16 };

typedef struct {
    char text[7]; /* The vertex number, followed by a space. */
    uint8_t length;
} VertexText;

typedef struct {
    const QueryResult *result;
    FimiLines lines;
    size_t max_label_bytes;
    size_t *first_pattern_ids; /* The id of the first pattern of each chunk. */
    VertexText vertices[PATTERN_MAX_VERTICES];
} GspanWriter;

static inline uint8_t *put_vertex(const GspanWriter *writer, uint8_t *out, uint32_t vertex)
{
    memcpy(out, &writer->vertices[vertex], sizeof(VertexText));
    return out + writer->vertices[vertex].length;
}

static inline uint8_t *end_line(const GspanWriter *writer, uint8_t *out, const uint32_t *label)
{
    out = fimi_lines_put_items(&writer->lines, out, label, 1);
    out[-1] = '\n';
    return out;
}

static void put_graph(GspanWriter *writer, const Graph *graph, size_t pattern_id, Buffer *buffer)
{
    size_t n_lines = (size_t)graph->n_vertices + graph->n_edges;
    uint8_t *out = buffer_reserve(buffer, n_lines * (LINE_BYTES + writer->max_label_bytes) +
                                              3 * (size_t)TEXT_NUMBER_BYTES + FIMI_PADDING);
    if (out == nullptr)
        return;
    char *header_end = value_format_integer(mempcpy(out, "t # ", 4), pattern_id);
    out = mempcpy(value_format_integer(mempcpy(header_end, " * ", 3), graph->count), "\n", 1);
    for (uint32_t vertex = 0; vertex < graph->n_vertices; vertex++)
        out = end_line(writer, put_vertex(writer, mempcpy(out, "v ", 2), vertex),
                       &graph->labels[vertex]);
    for (const GraphEdge *edge = graph->edges; edge < graph->edges + graph->n_edges; edge++) {
        out = put_vertex(writer, put_vertex(writer, mempcpy(out, "e ", 2), edge->from), edge->to);
        out = end_line(writer, out, &edge->label);
    }
    buffer_commit(buffer, out);
    fimi_lines_flush(&writer->lines, buffer, false);
}

/*
 * Returns the number of nodes in GraphStorage.tree, or the number of patterns if `result` has no
 * graph tree.
 */
static size_t count_entries(const QueryResult *result)
{
    return graph_storage_get(result)->tree != nullptr ? graph_storage_get(result)->tree->n_nodes
                                                      : query_result_get_size(result);
}

static bool is_pattern_entry(const QueryResult *result, size_t entry_index)
{
    return graph_storage_get(result)->tree == nullptr ||
           graph_storage_get(result)->tree->nodes[entry_index].count > 0;
}

static void write_chunk(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    GspanWriter *writer = context;
    const QueryResult *result = writer->result;
    g_auto(Buffer) out = {.budget = result->budget};
    g_autofree GraphBuffer *scratch = g_new(GraphBuffer, 1);
    size_t pattern_id = writer->first_pattern_ids[chunk];
    size_t end = MIN((chunk + 1) * CHUNK_SIZE, count_entries(result));
    for (size_t i = chunk * CHUNK_SIZE; i < end && !budget_is_stopped(result->budget); i++) {
        if (!is_pattern_entry(result, i))
            continue;
        Graph graph = graph_storage_get(result)->tree != nullptr
                          ? graph_tree_get_pattern(graph_storage_get(result)->tree, i, scratch)
                          : query_result_get_graph(result, i);
        put_graph(writer, &graph, pattern_id++, &out);
    }
    fimi_lines_flush(&writer->lines, &out, true);
}

bool gspan_write_result(QueryResult *result, int fd, GError **error)
{
    size_t n_entries = count_entries(result);
    size_t n_chunks = (n_entries + CHUNK_SIZE - 1) / CHUNK_SIZE;
    g_autofree size_t *first_pattern_ids = g_new(size_t, n_chunks);
    g_autofree GspanWriter *writer = g_new0(GspanWriter, 1);
    writer->result = result;
    writer->first_pattern_ids = first_pattern_ids;
    for (size_t i = 0, pattern_id = 0; i < n_entries; pattern_id += is_pattern_entry(result, i++)) {
        if (i % CHUNK_SIZE == 0)
            first_pattern_ids[i / CHUNK_SIZE] = pattern_id;
    }
    for (uint32_t vertex = 0; vertex < PATTERN_MAX_VERTICES; vertex++) {
        VertexText *text = &writer->vertices[vertex];
        text->length = (uint8_t)g_snprintf(text->text, sizeof text->text, "%u ", vertex);
    }
    fimi_lines_init(&writer->lines, fd, result->budget);
    if (fimi_lines_set_items(&writer->lines, result->items)) {
        for (uint32_t label = 0; label < dictionary_get_size(result->items); label++)
            writer->max_label_bytes =
                MAX(writer->max_label_bytes, writer->lines.spans[label].length);
        parallel_for(parallel_get_thread_count(result->query->threads), n_chunks, write_chunk,
                     writer);
    }
    fimi_lines_clear(&writer->lines);
    return budget_check(result->budget, error);
}
