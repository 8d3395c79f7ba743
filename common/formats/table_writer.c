#include "common/formats/table_writer.h"

#include <inttypes.h>

#include "common/formats/row_writer.h"
#include "common/formats/text_encoder.h"
#include "common/formats/value_format.h"
#include "common/query/result_privacy.h"

/* The number of leading rows that determine the widths of the columns. */
enum { WIDTH_SAMPLE_ROWS = 5000 };

static const RowStyle table_row_style = {
    escape_terminal_item, escape_terminal, ", ", "", "inf", "-", true, " -> "};

static void add_aligned_column(RowTemplate *row_template, const Column *column,
                               const PatternBatch *sample, GString *header)
{
    g_autoptr(GString) title = g_string_new(column->kind == COLUMN_SITE_COUNT       ? "at "
                                            : column->kind == COLUMN_CATEGORY_COUNT ? "in "
                                                                                    : "");
    escape_terminal(title, column->name);
    size_t title_width = value_format_get_display_width(title->str);
    size_t width = row_template_get_column_width(row_template, column, sample);
    width = MAX(width, title_width);
    g_string_append_printf(header, "%*s%s  ", (int)(width - title_width), "", title->str);
    row_template_add_column(row_template, column, width);
    g_string_append(row_template_get_literal(row_template), "  ");
}

/* Adds the bounds in `columns` of the estimated count or measure `column`, if there are any. */
static void add_interval_columns(RowTemplate *row_template, const GArray *columns,
                                 const Column *column, const PatternBatch *sample, GString *header)
{
    for (guint i = 0; i < columns->len; i++) {
        Column bound = g_array_index(columns, Column, i);
        if (bound.estimated_result == nullptr || bound.index != column->index)
            continue;
        bound.name =
            bound.kind == COLUMN_COUNT_LOW || bound.kind == COLUMN_MEASURE_LOW ? "low" : "high";
        add_aligned_column(row_template, &bound, sample, header);
    }
}

/* Replaces the two spaces that follow the last aligned column of `line` with a newline. */
static void end_padded_line(GString *line)
{
    g_string_append_c(g_string_truncate(line, line->len - 2), '\n');
}

static void add_pattern_columns(RowTemplate *row_template, const QueryResult *result,
                                const Column *list_columns, GString *header)
{
    const TableStyle *table_style = &result->query->type->table_style;
    if (table_style->heading == nullptr) {
        end_padded_line(header);
        end_padded_line(row_template_get_literal(row_template));
        return;
    }
    row_template_add_column(row_template, &list_columns[table_style->first_list_index], 0);
    if (table_style->separator != nullptr && query_result_has_consequent(result)) {
        g_string_append(row_template_get_literal(row_template), table_style->separator);
        row_template_add_column(row_template, &list_columns[!table_style->first_list_index], 0);
    }
    g_string_append_printf(header, "%s\n", table_style->heading);
    g_string_append_c(row_template_get_literal(row_template), '\n');
}

static void append_count(GString *out, uint64_t count, const char *unit_name)
{
    g_string_append_printf(out, "%" PRIu64 " %s%s", count, unit_name, count == 1 ? "" : "s");
}

const char *table_writer_get_pattern_noun(const QueryResult *result)
{
    const PatternType *type = result->query->type;
    bool has_optional_rules =
        query_result_has_consequent(result) && !type->payload_type->has_consequent;
    return has_optional_rules ? "rule" : type->table_style.noun;
}

const char *table_writer_get_input_noun(const QueryResult *result)
{
    static const char *const input_nouns[] = {
        [INPUT_BASKETS] = "basket", [INPUT_GRAPHS] = "graph", [INPUT_SEQUENCES] = "sequence"};
    return input_nouns[result->query->type->input];
}

static void append_summary(GString *out, const QueryResult *result, uint64_t n_rows)
{
    const PatternType *type = result->query->type;
    if (n_rows > 0)
        g_string_append_c(out, '\n');
    append_count(out, n_rows, table_writer_get_pattern_noun(result));
    g_string_append(out, " from ");
    append_count(out, result->baskets, table_writer_get_input_noun(result));
    uint32_t n_missing_sites = 0;
    for (uint32_t site = 0; site < result->n_sites; site++)
        n_missing_sites += result->sites[site].missing_reason != nullptr;
    g_string_append(out, " at ");
    append_count(out, result->n_sites - n_missing_sites, "site");
    const Categories *categories = query_result_get_categories(result);
    for (uint32_t c = 0; categories != nullptr && c < categories->length; c++) {
        const Category *category = &categories->entries[c];
        g_string_append_printf(out, "%s %u of %u in ", c > 0 ? "," : ", minimum count",
                               category->min_count, category->n_graphs);
        escape_terminal(out, category->name);
    }
    if (!type->has_explicit_patterns && categories == nullptr)
        g_string_append_printf(out, ", minimum count %u", result->min_count);
    if (!result->is_complete) {
        g_string_append(out, "; INCOMPLETE: ");
        append_count(out, n_missing_sites, "site");
        g_string_append(out, " missing");
    }
    if (result->privacy != nullptr)
        g_string_append_printf(out,
                               "\nESTIMATES: differential privacy with epsilon %g and delta %g; "
                               "low and high bound 95%% intervals",
                               result->privacy->epsilon, result->privacy->delta);
    g_string_append_c(out, '\n');
}

/*
 * Returns the row layout that fits `sample`, and sets `header` unless `sample` is empty. The items
 * are written in the last column, so that one long pattern does not affect the alignment of the
 * numeric columns.
 */
static RowTemplate *create_row_template(const QueryResult *result, const PatternBatch *sample,
                                        GString *header)
{
    RowTemplate *row_template = row_template_new(
        result, &table_row_style, list_formatter_new(result, LIST_SYNTAX_TABLE, result->budget));
    g_autoptr(GArray) columns = columns_from_result(result);
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = &g_array_index(columns, Column, i);
        if (column_is_list(column) || column->estimated_result != nullptr ||
            column->kind == COLUMN_COMPARISON_DENOMINATOR)
            continue;
        add_aligned_column(row_template, column, sample, header);
        add_interval_columns(row_template, columns, column, sample, header);
    }
    add_pattern_columns(row_template, result, &g_array_index(columns, Column, 0), header);
    if (sample->n_rows == 0)
        g_string_truncate(header, 0);
    return row_template;
}

bool table_writer_write(const QueryResult *result, ByteSink sink, GError **error)
{
    PatternBatch sample = {.n_rows = MIN(query_result_get_size(result), WIDTH_SAMPLE_ROWS)};
    g_autoptr(GString) header = g_string_new(nullptr);
    g_autoptr(GString) footer = g_string_new(nullptr);
    RowTemplate *row_template = create_row_template(result, &sample, header);
    append_summary(footer, result, query_result_get_size(result));
    return text_encoder_write(row_template, header->str, footer->str, sink, error);
}

bool table_writer_write_rule_sequence(const QueryResult *result, RuleSequence *rule_sequence,
                                      ByteSink sink, GError **error)
{
    /* The first pass contains either all rules or many more than WIDTH_SAMPLE_ROWS. */
    size_t n_pass_rules = rule_sequence->run_pass(rule_sequence);
    PatternBatch sample = {.n_rows = MIN(n_pass_rules, WIDTH_SAMPLE_ROWS)};
    sample.rules = rule_sequence->read_rules(rule_sequence, 0, 0, sample.n_rows);
    if (!budget_check(result->budget, error))
        return false;
    g_autoptr(GString) header = g_string_new(nullptr);
    RowTemplate *row_template = create_row_template(result, &sample, header);
    g_autoptr(RowEncoder) encoder =
        text_encoder_new(row_template, (TextFrame){header->str, "", nullptr}, false, sink);
    uint64_t n_rules = 0;
    for (; n_pass_rules > 0; n_pass_rules = rule_sequence->run_pass(rule_sequence)) {
        row_writer_write_rule_pass(result, rule_sequence, n_pass_rules, encoder);
        n_rules += n_pass_rules;
    }
    g_autoptr(GString) footer = g_string_new(nullptr);
    append_summary(footer, result, n_rules);
    return budget_check(result->budget, error) && byte_sink_write_string(sink, footer->str, error);
}
