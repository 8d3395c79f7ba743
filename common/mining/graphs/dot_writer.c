#include "common/mining/graphs/dot_writer.h"

#include "common/formats/text_encoder.h"
#include "common/mining/graphs/graph_text.h"

static const RowStyle dot_row_style = {escape_dot, escape_dot, "", "", "inf", "", true, nullptr};

static const char graph_attributes[] =
    "  graph [rankdir=LR, labelloc=t, fontname=Helvetica, fontsize=13, pad=0.2];\n"
    "  node [shape=box, style=\"rounded,filled\", fillcolor=\"#e8f0fa\", color=\"#4a6f9c\", "
    "fontname=Helvetica, fontsize=12];\n"
    "  edge [color=\"#667080\", fontcolor=\"#404854\", fontname=Helvetica, fontsize=10];\n";

/* Graphviz concatenates strings joined by "+", so each name can be quoted separately. */
static void add_category_label(RowTemplate *row_template, const Categories *categories)
{
    GString *row = row_template_get_literal(row_template);
    row_template_add_prefixed_column(row_template, " {\n  label=", COLUMN_CATEGORY);
    row_template_add_prefixed_column(row_template, " + \": interestingness ",
                                     COLUMN_INTERESTINGNESS);
    row_template_add_prefixed_column(row_template, ", adjusted p ", COLUMN_ADJUSTED_P);
    for (uint32_t c = 0; c < categories->length; c++) {
        escape_dot(g_string_append(row, c > 0 ? ",  \" + " : "\\n\" + "),
                   categories->entries[c].name);
        g_string_append(row, " + \": ");
        row_template_add_column(row_template, &(Column){COLUMN_CATEGORY_COUNT, .index = c}, 0);
        g_string_append_printf(row, " of %u", categories->entries[c].n_graphs);
    }
}

bool dot_writer_write(const QueryResult *result, ByteSink sink, GError **error)
{
    bool is_directed = result->query->is_directed;
    const Categories *categories = query_result_get_categories(result);
    GraphFormats formats = {"  $v [label=$l];\n",
                            is_directed ? "  $v -> $w [label=$l];\n" : "  $v -- $w [label=$l];\n",
                            "", escape_dot};
    g_autoptr(RowTemplate) row_template =
        row_template_new(result, &dot_row_style, graph_text_new(result, formats, result->budget));
    row_template_add_prefixed_column(row_template, is_directed ? "digraph p" : "graph p",
                                     COLUMN_RANK);
    if (categories != nullptr)
        add_category_label(row_template, categories);
    else
        row_template_add_prefixed_column(row_template, " {\n  label=\"count ", COLUMN_COUNT);
    g_string_append(row_template_get_literal(row_template), "\";\n");
    row_template_add_prefixed_column(row_template, graph_attributes, COLUMN_VERTICES);
    row_template_add_prefixed_column(row_template, "", COLUMN_EDGES);
    g_string_append(row_template_get_literal(row_template), "}\n");
    return text_encoder_write(g_steal_pointer(&row_template), "", "", sink, error);
}
