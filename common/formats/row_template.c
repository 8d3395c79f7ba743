#include "common/formats/row_template.h"

#include <math.h>

#include "common/formats/row_template_private.h"

enum { ROWS_PER_ESCAPED_ITEM = 8 };

RowTemplate *row_template_new(const QueryResult *result, const RowStyle *style,
                              ListFormatter *list_formatter)
{
    const Categories *categories = query_result_get_categories(result);
    uint32_t n_names = result->n_sites + (categories != nullptr ? categories->length : 0);
    RowTemplate *row_template = g_new(RowTemplate, 1);
    *row_template = (RowTemplate){.result = result,

                                  .style = style,
                                  .list_formatter = list_formatter,
                                  .cells = g_array_new(FALSE, FALSE, sizeof(TemplateCell)),
                                  .pending_text = g_string_new(nullptr),
                                  .escaped_names = g_new0(char *, n_names + 1),
                                  .texts = {.budget = result->budget},
                                  .separator_bytes = strlen(style->item_separator),
                                  .fixed_bytes = COPY_CHUNK_BYTES};
    for (uint32_t i = 0; i < n_names; i++) {
        GString *name = g_string_new(nullptr);
        style->escape_site(name, categories == nullptr || i < result->n_sites
                                     ? result->sites[i].name
                                     : categories->entries[i - result->n_sites].name);
        row_template->fixed_bytes = MAX(row_template->fixed_bytes, name->len + COPY_CHUNK_BYTES);
        row_template->escaped_names[i] = g_string_free(name, FALSE);
    }
    row_template->escaped_ranking_names = g_new0(char *, N_RANKINGS + 1);
    for (Ranking ranking = 0; ranking < N_RANKINGS; ranking++) {
        GString *name = g_string_new(nullptr);
        style->escape_site(name, value_ranking.choices[ranking]);
        row_template->escaped_ranking_names[ranking] = g_string_free(name, FALSE);
    }
    return row_template;
}

void row_template_free(RowTemplate *row_template)
{
    if (row_template == nullptr)
        return;
    g_array_unref(row_template->cells);
    g_string_free(row_template->pending_text, TRUE);
    g_strfreev(row_template->escaped_names);
    g_strfreev(row_template->escaped_ranking_names);
    buffer_clear(&row_template->texts);
    budget_free(row_template->item_spans);
    budget_free(row_template->label_spans);
    list_formatter_free(row_template->list_formatter);
    g_free(row_template);
}

GString *row_template_get_literal(RowTemplate *row_template)
{
    return row_template->pending_text;
}

static Span commit_pending_text(RowTemplate *row_template)
{
    Span span = {row_template->texts.size, row_template->pending_text->len};
    buffer_append(&row_template->texts, row_template->pending_text->str, span.size);
    g_string_truncate(row_template->pending_text, 0);
    return span;
}

void row_template_add_column(RowTemplate *row_template, const Column *column, size_t width)
{
    TemplateCell cell = {commit_pending_text(row_template), *column, width, false};
    g_array_append_val(row_template->cells, cell);
    row_template->fixed_bytes += cell.prefix.size + width + TEXT_NUMBER_BYTES;
}

void row_template_add_prefixed_column(RowTemplate *row_template, const char *text, ColumnKind kind)
{
    g_string_append(row_template->pending_text, text);
    row_template_add_column(row_template, &(Column){.kind = kind}, 0);
}

void row_template_add_labels(RowTemplate *row_template, const Column *column)
{
    const QueryResult *result = row_template->result;
    row_template_add_column(row_template, column, 0);
    g_array_index(row_template->cells, TemplateCell, row_template->cells->len - 1).use_labels =
        true;
    if (row_template->label_spans == nullptr)
        row_template->label_spans =
            budget_alloc(result->budget, dictionary_get_size(result->items), sizeof(Span));
}

/*
 * Formats `value` through `cache`, because rows repeat values and formatting is slow. Overwrites
 * TEXT_NUMBER_BYTES at `out`.
 */
static inline char *put_double(char *out, double value, NumberText *cache)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    NumberText *entry = &cache[bits * UINT64_C(0x9e3779b97f4a7c15) >> (64 - NUMBER_CACHE_BITS)];
    if (entry->value == value && entry->size > 0)
        return (char *)memcpy(out, entry->text, sizeof entry->text) + entry->size;
    char *end = value_format_double(out, value);
    entry->value = value;
    entry->size = (uint8_t)(end - out);
    memcpy(entry->text, out, sizeof entry->text);
    return end;
}

/* The table format pads values with zeros to at most this number of decimal places. */
constexpr unsigned MAX_PADDED_SCALE = 6;

/* Writes the numeric `column` of `record`. `number_cache` may be nullptr. */
static inline char *put_number(char *out, const RowStyle *style, const Column *column,
                               const PatternRecord *record, NumberText *number_cache)
{
    if (G_UNLIKELY(column->kind == COLUMN_VALUE))
        return decimal_format(out, column->values[record->index],
                              style->is_human_readable ? MIN(column->index, MAX_PADDED_SCALE) : 0);
    double value = column_get_value(column, record);
    if (column->kind < COLUMN_MEASURE)
        return value_format_integer(out, (uint64_t)value);
    if (!isfinite(value))
        return stpcpy(out, isnan(value) ? style->nan_text : style->infinity_text);
    if (!style->is_human_readable)
        return number_cache != nullptr ? put_double(out, value, number_cache)
                                       : value_format_double(out, value);
    if ((column->kind == COLUMN_ADJUSTED_P || column->kind == COLUMN_COMPARISON_P_VALUE) &&
        value < 1e-300)
        return stpcpy(out, "<1e-300");
    if (column_is_ratio(column))
        return stpcpy(value_format_rounded(out, 100 * value, 2), "%");
    bool is_lift = column->kind == COLUMN_INTERESTINGNESS ||
                   (column->kind == COLUMN_MEASURE && column->index == MEASURE_LIFT);
    return value_format_rounded(out, value, is_lift || fabs(value) >= 100 ? 2 : 4);
}

/* Returns the escaped site, category or ranking name for `column`, or nullptr for a numeric column.
 */
static inline const char *get_name_value(const RowTemplate *row_template, const Column *column,
                                         const PatternRecord *record)
{
    if (column->kind == COLUMN_RANKING)
        return row_template->escaped_ranking_names[(size_t)record->fields[column->index]];
    if (column->kind == COLUMN_CATEGORY)
        return row_template
            ->escaped_names[row_template->result->n_sites + record->category_score.category];
    return column->kind == COLUMN_SITE ? row_template->escaped_names[record->contrast.site]
                                       : nullptr;
}

size_t row_template_get_column_width(const RowTemplate *row_template, const Column *column,
                                     const PatternBatch *sample)
{
    size_t max_width = 0;
    for (size_t row = 0; row < sample->n_rows; row++) {
        PatternRecord record;
        pattern_batch_load_record(sample, row_template->result, row, &record);
        char number[TEXT_NUMBER_BYTES];
        const char *name = get_name_value(row_template, column, &record);
        size_t width =
            name != nullptr
                ? value_format_get_display_width(name)
                : (size_t)(put_number(number, row_template->style, column, &record, nullptr) -
                           number);
        max_width = MAX(max_width, width);
    }
    return max_width;
}

char *row_template_put_cell(char *out, const RowTemplate *row_template, const TemplateCell *cell,
                            const PatternRecord *record, NumberText *number_cache)
{
    const Column *column = &cell->column;
    if (column_is_list(column))
        return row_template_put_items(
            out, row_template,
            cell->use_labels ? row_template->label_spans : row_template->item_spans,
            column->kind == COLUMN_CONSEQUENT ? record->rule.consequent : record->rule.antecedent);
    const char *name = get_name_value(row_template, column, record);
    char *end = name != nullptr
                    ? stpcpy(out, name)
                    : put_number(out, row_template->style, column, record, number_cache);
    if (cell->width == 0)
        return end;
    size_t size = (size_t)(end - out);
    size_t width = name != nullptr ? value_format_get_display_width(out) : size;
    if (width >= cell->width)
        return end;
    size_t padding = cell->width - width;
    memmove(out + padding, out, size);
    memset(out, ' ', padding);
    return end + padding;
}

/* Appends to `buffer` the itemsets of the COLUMN_EVENTS `cell` of `record`. */
static void put_events(const RowTemplate *row_template, const TemplateCell *cell,
                       const PatternRecord *record, Buffer *buffer)
{
    Itemset events = column_get_list(&cell->column, row_template->result, record);
    const Span *spans = cell->use_labels ? row_template->label_spans : row_template->item_spans;
    const char *separator = row_template->style->event_separator;
    size_t separator_bytes = strlen(separator);
    for (uint32_t i = 0; i < events.size; i++) {
        Span span = spans[sequence_element_get_item(events.items[i])];
        char *out = (char *)buffer_reserve(buffer, span.size + separator_bytes + COPY_CHUNK_BYTES);
        if (out == nullptr)
            return;
        out = span_copy(out, row_template->texts.data, span);
        if (i + 1 == events.size)
            out -= row_template->separator_bytes;
        else if (sequence_element_is_event_start(events.items[i + 1]))
            out = mempcpy(out - row_template->separator_bytes, separator, separator_bytes);
        buffer_commit(buffer, (uint8_t *)out);
    }
}

/*
 * Appends the structured list column `cell` to `buffer`. Returns reserved space for the remainder
 * of the row, or nullptr if allocation fails.
 */
[[gnu::noinline]] static char *put_structured_list(const char *out, const RowTemplate *row_template,
                                                   const TemplateCell *cell,
                                                   const PatternRecord *record, size_t row,
                                                   Buffer *buffer)
{
    buffer_commit(buffer, (const uint8_t *)out);
    if (cell->column.kind == COLUMN_EVENTS)
        put_events(row_template, cell, record, buffer);
    else
        row_template->list_formatter->append_list(row_template->list_formatter, cell->column.kind,
                                                  row, buffer);
    return (char *)buffer_reserve(
        buffer, row_template->fixed_bytes +
                    row_template_get_items_size(row_template, record->rule.consequent));
}

static inline void put_row(const RowTemplate *row_template, const PatternRecord *record,
                           size_t index, NumberText *number_cache, Buffer *buffer)
{
    const uint8_t *texts = row_template->texts.data;
    char *out = (char *)buffer_reserve(
        buffer, row_template->fixed_bytes +
                    row_template_get_items_size(row_template, record->rule.antecedent) +
                    row_template_get_items_size(row_template, record->rule.consequent));
    for (guint i = 0; out != nullptr && i < row_template->cells->len; i++) {
        const TemplateCell *cell = &g_array_index(row_template->cells, TemplateCell, i);
        out = span_copy(out, texts, i > 0 ? cell->prefix : row_template->row_start);
        out = column_is_structured_list(&cell->column)
                  ? put_structured_list(out, row_template, cell, record, index, buffer)
                  : row_template_put_cell(out, row_template, cell, record, number_cache);
    }
    if (out != nullptr)
        buffer_commit(buffer, (uint8_t *)span_copy(out, texts, row_template->row_end));
}

[[gnu::flatten]] void row_template_put_rows(const RowTemplate *row_template,
                                            const PatternBatch *batch, NumberText *number_cache,
                                            Buffer *buffer)
{
    for (size_t row = 0; row < batch->n_rows && !budget_is_stopped(buffer->budget); row++) {
        PatternRecord record;
        pattern_batch_load_record(batch, row_template->result, row, &record);
        put_row(row_template, &record, batch->start + row, number_cache, buffer);
    }
}

static Span commit_item_text(RowTemplate *row_template, const char *text)
{
    row_template->style->escape_item(row_template->pending_text, text);
    g_string_append(row_template->pending_text, row_template->style->item_separator);
    return commit_pending_text(row_template);
}

static void escape_items(RowTemplate *row_template, bool is_streamed)
{
    const QueryResult *result = row_template->result;
    uint32_t n_items = dictionary_get_size(result->items);
    /*
     * Finding the used items requires a pass over the rows, which is faster than escaping all items
     * only if there are few rows. A result without rows may be followed by a RuleSequence.
     */
    budget_auto bool *is_used =
        !is_streamed && query_result_get_size(result) > 0 &&
                query_result_get_size(result) / ROWS_PER_ESCAPED_ITEM <= n_items
            ? columns_find_used_items(result)
            : nullptr;
    row_template->item_spans =
        budget_alloc0(result->budget, n_items, sizeof *row_template->item_spans);
    for (uint32_t item = 0; !budget_is_stopped(result->budget) && item < n_items; item++) {
        if (is_used != nullptr && !is_used[item])
            continue;
        const char *text = dictionary_get_text(result->items, item);
        const char *label = query_result_get_label(result, item);
        g_autofree char *labelled_item =
            label != nullptr && row_template->style->is_human_readable && strcmp(label, text) != 0
                ? item_labels_format(label, text)
                : nullptr;
        size_t previous_bytes = row_template->texts.size;
        row_template->item_spans[item] =
            commit_item_text(row_template, labelled_item != nullptr ? labelled_item : text);
        if (row_template->label_spans != nullptr)
            row_template->label_spans[item] =
                commit_item_text(row_template, label != nullptr ? label : text);
        row_template->max_item_bytes =
            MAX(row_template->max_item_bytes, row_template->texts.size - previous_bytes);
    }
}

void row_template_complete(RowTemplate *row_template, bool is_streamed)
{
    row_template->row_end = commit_pending_text(row_template);
    Span first_prefix = g_array_index(row_template->cells, TemplateCell, 0).prefix;
    g_string_append(row_template->pending_text, row_template->style->row_separator);
    if (first_prefix.size > 0 && !row_template->texts.has_failed)
        g_string_append_len(row_template->pending_text,
                            (const char *)row_template->texts.data + first_prefix.start,
                            (gssize)first_prefix.size);
    row_template->row_start = commit_pending_text(row_template);
    row_template->fixed_bytes += row_template->row_start.size + row_template->row_end.size;
    if (row_template->list_formatter == nullptr)
        escape_items(row_template, is_streamed);
    buffer_append(&row_template->texts, (const char[COPY_CHUNK_BYTES]){0}, COPY_CHUNK_BYTES);
}
