#include "common/mining/graphs/graphml_writer.h"

#include "common/formats/text_encoder.h"
#include "common/mining/graphs/graph_text.h"
#include "xml/result_writer.h"

static const RowStyle row_style = {escape_xml, escape_xml, "", "", "INF", "NaN", false, nullptr};

/*
 * Output templates for vertices and edges. A node id includes the pattern number ($n), because
 * GraphML requires ids to be unique across the document.
 */
static const GraphFormats graph_formats = {
    "    <node id=\"p$nv$v\"><data key=\"v\">$l</data></node>\n",
    "    <edge source=\"p$nv$v\" target=\"p$nv$w\"><data key=\"e\">$l</data></edge>\n", "",
    escape_xml};

static const char document_prefix[] = RESULT_XML_DECLARATION
    "<graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n"
    "  <key id=\"v\" for=\"node\" attr.name=\"label\" attr.type=\"string\"/>\n"
    "  <key id=\"e\" for=\"edge\" attr.name=\"label\" attr.type=\"string\"/>\n";

/* Declares a key for `column` in `header`, and adds its value to the template of each graph. */
static void add_graph_attribute(RowTemplate *row_template, const Column *column, GString *header)
{
    bool is_grouped_count = column_get_grouping_name(column) != nullptr;
    g_autofree char *id =
        is_grouped_count ? g_strdup_printf("count%u", column->index) : g_strdup(column->name);
    g_string_append_printf(header, "  <key id=\"%s\" for=\"graph\" attr.name=\"%s", id,
                           is_grouped_count ? "count_" : "");
    escape_xml(header, column->name);
    g_string_append_printf(header, "\" attr.type=\"%s\"/>\n",
                           column->kind == COLUMN_CATEGORY ? "string"
                           : column->kind < COLUMN_MEASURE ? "long"
                                                           : "double");
    g_string_append_printf(row_template_get_literal(row_template), "<data key=\"%s\">", id);
    row_template_add_column(row_template, column, 0);
    g_string_append(row_template_get_literal(row_template), "</data>");
}

bool graphml_write(const QueryResult *result, ByteSink sink, GError **error)
{
    g_autoptr(RowTemplate) row_template =
        row_template_new(result, &row_style, graph_text_new(result, graph_formats, result->budget));
    g_autoptr(GArray) columns = columns_from_result(result);
    g_autoptr(GString) header = g_string_new(document_prefix);
    GString *row = row_template_get_literal(row_template);
    g_string_append_printf(row, "  <graph edgedefault=\"%s\"",
                           result->query->is_directed ? "directed" : "undirected");
    row_template_add_prefixed_column(row_template, " id=\"p", COLUMN_RANK);
    g_string_append(row, "\">\n    ");
    for (guint i = 0; i < columns->len; i++) {
        if (!column_is_list(&g_array_index(columns, Column, i)))
            add_graph_attribute(row_template, &g_array_index(columns, Column, i), header);
    }
    row_template_add_prefixed_column(row_template, "\n", COLUMN_VERTICES);
    row_template_add_prefixed_column(row_template, "", COLUMN_EDGES);
    g_string_append(row, "  </graph>\n");
    return text_encoder_write(g_steal_pointer(&row_template), header->str, "</graphml>\n", sink,
                              error);
}
