#include "common/mining/graphs/graph_text.h"

#include "common/formats/data_table.h"
#include "common/formats/value_format.h"
#include "common/mining/graphs/graph_storage.h"

/* The human-readable edge format, such as (0:C)-[single]-(1:O). */
#define READABLE_EDGE_FORMAT "($v:$V)-[$l]-$>($w:$W)"

typedef struct {
    ListFormatter formatter;
    const QueryResult *result;
    GraphFormats formats;
    Buffer labels; /* The concatenated labels, each escaped once. */
    size_t *label_offsets;
} GraphText;

static inline size_t get_label_size(const GraphText *text, uint32_t label)
{
    return text->label_offsets[label + 1] - text->label_offsets[label];
}

static inline char *put_label(char *out, const GraphText *text, uint32_t label)
{
    return mempcpy(out, text->labels.data + text->label_offsets[label],
                   get_label_size(text, label));
}

static inline char *put_field(char *out, const GraphText *text, char field, size_t index,
                              const uint32_t *labels, GraphEdge edge)
{
    switch (field) {
    case 'n':
        return value_format_integer(out, index + 1);
    case 'v':
        return value_format_integer(out, edge.from);
    case 'w':
        return value_format_integer(out, edge.to);
    case 'V':
        return put_label(out, text, labels[edge.from]);
    case 'W':
        return put_label(out, text, labels[edge.to]);
    case 'l':
        return put_label(out, text, edge.label);
    default:
        *out = '>';
        return out + text->result->query->is_directed;
    }
}

/*
 * Appends to `buffer` all vertices of pattern `index` if `kind` is COLUMN_VERTICES, and otherwise
 * all edges. A vertex is formatted as a self-loop with the vertex's label.
 */
static void append_elements(const ListFormatter *formatter, ColumnKind kind, size_t index,
                            Buffer *buffer)
{
    const GraphText *text = (const GraphText *)formatter;
    bool is_vertex_list = kind == COLUMN_VERTICES;
    Graph graph = query_result_get_graph(text->result, index);
    const char *format = is_vertex_list ? text->formats.vertex : text->formats.edge;
    size_t fixed_bytes = strlen(text->formats.separator) + strlen(format);
    size_t n_fields = 0;
    for (const char *cursor = format; *cursor != '\0'; cursor++)
        n_fields += *cursor == '$';
    for (uint32_t i = 0; i < (is_vertex_list ? graph.n_vertices : graph.n_edges); i++) {
        GraphEdge edge = is_vertex_list ? (GraphEdge){i, i, graph.labels[i]} : graph.edges[i];
        size_t field_bytes = TEXT_NUMBER_BYTES + get_label_size(text, edge.label) +
                             get_label_size(text, graph.labels[edge.from]) +
                             get_label_size(text, graph.labels[edge.to]);
        char *out = (char *)buffer_reserve(buffer, fixed_bytes + n_fields * field_bytes);
        if (out == nullptr)
            return;
        out = stpcpy(out, i > 0 ? text->formats.separator : "");
        for (const char *cursor = format; *cursor != '\0'; cursor++) {
            if (*cursor == '$')
                out = put_field(out, text, *++cursor, index, graph.labels, edge);
            else
                *out++ = *cursor;
        }
        buffer_commit(buffer, (uint8_t *)out);
    }
}

static void free_graph_text(ListFormatter *formatter)
{
    buffer_clear(&((GraphText *)formatter)->labels);
    budget_free(((GraphText *)formatter)->label_offsets);
    g_free(formatter);
}

ListFormatter *graph_text_new(const QueryResult *result, GraphFormats formats, Budget *budget)
{
    uint32_t n_labels = dictionary_get_size(result->items);
    GraphText text = {{append_elements, free_graph_text},
                      result,
                      formats,
                      {.budget = budget},
                      budget_alloc0(budget, (size_t)n_labels + 1, sizeof(size_t))};
    g_autoptr(GString) escaped_label = g_string_new(nullptr);
    buffer_reserve(&text.labels, 1);
    for (uint32_t label = 0; text.label_offsets != nullptr && label < n_labels; label++) {
        formats.escape(g_string_truncate(escaped_label, 0),
                       dictionary_get_text(result->items, label));
        buffer_append(&text.labels, escaped_label->str, escaped_label->len);
        text.label_offsets[label + 1] = text.labels.size;
    }
    return g_memdup2(&text, sizeof text);
}

ListFormatter *graph_text_from_syntax(const QueryResult *result, ListSyntax syntax, Budget *budget)
{
    static const GraphFormats formats[] = {
        [LIST_SYNTAX_TABLE] = {"", READABLE_EDGE_FORMAT, ", ", escape_terminal_label},
        [LIST_SYNTAX_CSV] = {"$l", "$v-$>$w:$l", ",", escape_csv_entry},
        [LIST_SYNTAX_JSON] = {"$l", "{\"from\": $v, \"to\": $w, \"label\": $l}", ", ", escape_json},
        [LIST_SYNTAX_XML] = {"<vertex>$l</vertex>", "<edge from=\"$v\" to=\"$w\">$l</edge>", "",
                             escape_xml},
        [LIST_SYNTAX_CELL] = {"", READABLE_EDGE_FORMAT, DATA_TABLE_ITEM_SEPARATOR,
                              escape_terminal_label},
    };
    return graph_text_new(result, formats[syntax], budget);
}
