#include "common/sources/table_reading.h"

#include "common/sources/cell_evidence.h"
#include "common/sources/row_items.h"

enum { MAX_DESCRIBED_COLUMNS = 6, MAX_DESCRIBED_NAME_BYTES = 40 };

static void mark_option_columns(TableReading *reading, SourceOptionId option, ColumnUse use)
{
    for (const char *const *name = source_option_get_list(reading->shape->spec, option);
         *name != nullptr; name++) {
        size_t column = column_is_position(*name)
                            ? g_ascii_strtoull(*name, nullptr, 10) - 1
                            : column_find(reading->body.names, *name, nullptr);
        if (column < reading->body.n_columns)
            reading->columns[column].use = use;
    }
}

TableReading *table_reading_new(const TableShape *shape, TableLayout layout, bool has_header)
{
    static const SourceOptionId role_options[] = {
        SETTING_BASKET_COLUMN,   SETTING_ITEM_COLUMN,  SETTING_LABEL_COLUMN,
        SETTING_SITE_COLUMN,     SETTING_VALUE_COLUMN, SETTING_PERSON_COLUMN,
        SETTING_SEQUENCE_COLUMN, SETTING_TIME_COLUMN,  SETTING_IGNORE_COLUMN};
    TableReading *reading = g_new(TableReading, 1);
    *reading = (TableReading){.shape = shape,
                              .layout = layout,
                              .body = table_shape_get_body(shape, has_header),
                              .options = g_ptr_array_new_with_free_func(g_free)};
    reading->columns = g_new0(ColumnEvidence, reading->body.n_columns + 1);
    for (size_t column = 0; has_header && column < reading->body.n_columns; column++) {
        if (table_shape_is_annotated_metadata(shape, column))
            reading->columns[column].use = COLUMN_USE_METADATA;
    }
    mark_option_columns(reading, SETTING_KEEP_COLUMN, COLUMN_USE_KEPT);
    for (size_t i = 0; i < G_N_ELEMENTS(role_options); i++)
        mark_option_columns(reading, role_options[i], COLUMN_USE_ASSIGNED);
    if (!source_spec_uses_legacy_rules(shape->spec) &&
        source_option_get_string(shape->spec, SETTING_ITEM_COLUMN) == nullptr)
        column_evidence_collect(&reading->body, layout, shape->sample->is_space_separated,
                                reading->columns);
    if (shape->sample->is_space_separated)
        table_reading_add_option(reading, "source-format", "fimi");
    table_reading_add_option(reading, "layout", table_layout_get_name(layout));
    if (!shape->sample->has_names && (layout <= LAYOUT_LONG || !has_header))
        table_reading_add_option(reading, "header", has_header ? "yes" : "no");
    return reading;
}

TableReading *table_reading_copy(const TableReading *reading)
{
    TableReading copy = {.shape = reading->shape,
                         .layout = reading->layout,
                         .body = reading->body,
                         .columns = g_memdup2(reading->columns,
                                              (reading->body.n_columns + 1) * sizeof *copy.columns),
                         .options = g_ptr_array_new_with_free_func(g_free)};
    for (guint i = 0; i < reading->options->len; i++)
        g_ptr_array_add(copy.options, g_strdup(reading->options->pdata[i]));
    return g_memdup2(&copy, sizeof copy);
}

void table_reading_free(TableReading *reading)
{
    if (reading == nullptr)
        return;
    table_plan_free(reading->plan);
    source_spec_free(reading->spec);
    g_ptr_array_unref(reading->options);
    g_free(reading->columns);
    g_free(reading);
}

void table_reading_add_option(TableReading *reading, const char *name, const char *value)
{
    g_ptr_array_add(reading->options, g_strdup(name));
    g_ptr_array_add(reading->options, g_strdup(value));
}

/* Returns the name of `column` if it is short and printable, or else nullptr. */
static char *copy_printable_name(const TableReading *reading, size_t column)
{
    Cell name = row_get_cell(reading->body.names, column);
    bool is_printable = name.length > 0 && name.length <= MAX_DESCRIBED_NAME_BYTES &&
                        g_utf8_validate_len(name.text, name.length, nullptr);
    for (size_t i = 0; i < name.length; i++)
        is_printable &= !g_ascii_iscntrl(name.text[i]);
    return is_printable ? g_strndup(name.text, name.length) : nullptr;
}

void table_reading_add_column_option(TableReading *reading, const char *name, size_t column)
{
    g_autofree char *column_name = copy_printable_name(reading, column);
    g_autofree char *position = g_strdup_printf("%zu", column + 1);
    bool is_identified = column_name != nullptr && *column_name != '-' &&
                         column_find(reading->body.names, column_name, nullptr) == column;
    table_reading_add_option(reading, name, is_identified ? column_name : position);
}

/* Expresses the evidence about each column as an option. */
static void add_evidence_options(TableReading *reading)
{
    bool has_basket_id = table_layout_has_basket_option(reading->shape->spec);
    for (size_t column = 0; column < reading->body.n_columns; column++) {
        ColumnUse use = reading->columns[column].use;
        if (use == COLUMN_USE_ITEMS || use == COLUMN_USE_ASSIGNED)
            continue;
        table_reading_add_column_option(reading,
                                        use == COLUMN_USE_KEPT                   ? "keep-column"
                                        : use == COLUMN_USE_ID && !has_basket_id ? "basket-column"
                                                                                 : "ignore-column",
                                        column);
        has_basket_id |= use == COLUMN_USE_ID;
    }
}

/* Returns the number of columns. Some programs end each line with a delimiter, which adds none. */
static size_t count_columns(const TableReading *reading)
{
    const TableSample *sample = reading->shape->sample;
    Row first_row = table_reading_has_header(reading) ? reading->body.names : reading->body.rows[0];
    size_t width = row_get_used_column_count(first_row);
    for (const Row *row = reading->body.rows; row < sample->rows + sample->n_rows; row++)
        width = MAX(width, reading->layout == LAYOUT_BASKETS
                               ? row_get_used_column_count(*row)
                               : MIN(row_get_used_column_count(*row), first_row.n_cells));
    return width;
}

static TablePlan *create_plan(const TableReading *reading, GError **error)
{
    size_t width = count_columns(reading);
    budget_auto Cell *names = budget_alloc(reading->body.budget, width, sizeof *names);
    if (names == nullptr) {
        budget_check(reading->body.budget, error);
        return nullptr;
    }
    /* The items of a one-hot table without a header are named by column position. */
    bool uses_positions = reading->layout == LAYOUT_ONEHOT && !table_reading_has_header(reading);
    g_autoptr(GStringChunk) positions = g_string_chunk_new(sizeof(ValueBuffer));
    for (size_t column = 0; column < width; column++) {
        g_autofree char *position = uses_positions ? g_strdup_printf("%zu", column + 1) : nullptr;
        names[column] = uses_positions
                            ? cell_from_string(g_string_chunk_insert(positions, position))
                            : row_get_cell(reading->body.names, column);
    }
    return table_plan_new(reading->spec, reading->layout, (Row){names, width}, error);
}

/* Fills down each filter column that is empty wherever the basket id is. */
static void plan_filled_filter_columns(const TableBody *body, TablePlan *plan)
{
    for (guint i = 0; plan->filled_columns != nullptr && i < plan->filters->len; i++) {
        size_t column = row_filter_get_column(plan->filters->pdata[i]);
        bool is_blank_with_id = true;
        for (size_t row = 0; row < body->n_rows; row++)
            is_blank_with_id &=
                table_body_get_cell(body, row, plan->basket_columns[plan->n_basket_columns - 1])
                        .length > 0 ||
                table_body_get_cell(body, row, column).length == 0;
        plan->filled_columns[column] |= is_blank_with_id;
    }
}

/* Returns whether `reading` has items, and every item cell is in single quotation marks. */
static bool has_single_quoted_items(const TableReading *reading)
{
    const TablePlan *plan = reading->plan;
    size_t n_quoted_cells = 0;
    for (const ItemColumn *item = plan->items; item < plan->items + plan->n_items; item++) {
        size_t count =
            table_body_count_matches(&reading->body, item->column, cell_is_single_quoted);
        if (count < table_body_count_nonempty(&reading->body, item->column))
            return false;
        n_quoted_cells += count;
    }
    return n_quoted_cells > 0 && !reading->shape->sample->has_names;
}

PaddingEvidence table_reading_collect_padding_evidence(const TableReading *reading)
{
    PaddingEvidence evidence = {.plan = reading->plan,
                                .has_header = table_reading_has_header(reading)};
    for (size_t row = 0; row < reading->body.n_rows; row++)
        padding_evidence_add_row(&evidence, reading->body.rows[row]);
    return evidence;
}

void table_reading_set_padding(TableReading *reading, const char *value)
{
    g_strlcpy(reading->padding_text, value, sizeof reading->padding_text);
    reading->plan->padding = cell_from_string(reading->padding_text);
}

static void plan_padding(TableReading *reading)
{
    PaddingEvidence evidence = table_reading_collect_padding_evidence(reading);
    for (size_t i = 0; i < evidence.candidate_count && reading->plan->padding.length == 0; i++) {
        if (padding_evidence_classify_candidate(&evidence, &evidence.candidates[i]) ==
            PADDING_CONFIRMED)
            table_reading_set_padding(reading, evidence.candidates[i].text);
    }
}

static void plan_cell_syntax(TableReading *reading)
{
    TablePlan *plan = reading->plan;
    const TableBody *body = &reading->body;
    bool infers_syntax = source_option_get_string(reading->spec, SETTING_ITEM_SYNTAX) == nullptr &&
                         plan->layout != LAYOUT_ONEHOT;
    for (ItemColumn *item = plan->items; item < plan->items + plan->n_items; item++) {
        if (infers_syntax && item->bins == nullptr)
            item->has_lists =
                cell_evidence_has_lists(body, item->column, plan->layout, plan->n_items == 1);
        item->has_markers = plan->layout == LAYOUT_ATTRIBUTES;
        item->is_na_code = item->has_markers && cell_evidence_is_geographic(body, item->column);
    }
    plan->has_single_quotes = infers_syntax && has_single_quoted_items(reading);
    if (plan->layout != LAYOUT_BASKETS || !plan->allows_extra_item_columns)
        return;
    plan->has_quantities |= infers_syntax && (reading->shape->is_orange_basket_file ||
                                              cell_evidence_has_quantities(body));
    plan_padding(reading);
}

/* Makes the plan verify the inferred index and size columns in the rows after the sample. */
static void plan_column_checks(const TableReading *reading)
{
    TablePlan *plan = reading->plan;
    const TableBody *body = &reading->body;
    for (size_t column = 0; plan->layout == LAYOUT_BASKETS && column < body->n_columns; column++) {
        ColumnUse use = reading->columns[column].use;
        if (use == COLUMN_USE_SIZE)
            plan->size_column = column;
        if (use == COLUMN_USE_INDEX && column < CHAR_BIT && !table_reading_has_header(reading))
            plan->index_column_mask |= (uint8_t)(1U << column);
    }
    /* The size may also count a column that the reading excludes from the items. */
    for (size_t row = 0; plan->size_column != NO_COLUMN && row < body->n_rows; row++) {
        if (!row_items_has_expected_size(plan, body->rows[row]))
            plan->size_column = NO_COLUMN;
    }
}

bool table_reading_build_plan(TableReading *reading, GError **error)
{
    add_evidence_options(reading);
    reading->spec = source_spec_copy(reading->shape->spec);
    for (guint i = 0; i < reading->options->len; i += 2) {
        if (!source_spec_set(reading->spec, reading->options->pdata[i],
                             reading->options->pdata[i + 1], error))
            return false;
    }
    reading->plan = create_plan(reading, error);
    if (reading->plan == nullptr)
        return false;
    plan_filled_filter_columns(&reading->body, reading->plan);
    if (!source_spec_uses_legacy_rules(reading->spec))
        plan_cell_syntax(reading);
    plan_column_checks(reading);
    return true;
}

/* Adds a phrase that consists of `prefix`, the name or position of `column`, and `suffix`. */
static void describe_column(const TableReading *reading, ReadReport *report, const char *prefix,
                            size_t column, const char *suffix)
{
    if (column == NO_COLUMN)
        return;
    g_autofree char *name = copy_printable_name(reading, column);
    if (name != nullptr)
        read_report_add_detail(report, "%s \"%s\"%s", prefix, name, suffix);
    else
        read_report_add_detail(report, "%s column %zu%s", prefix, column + 1, suffix);
}

static void describe_items(const TableReading *reading, ReadReport *report)
{
    const TablePlan *plan = reading->plan;
    size_t n_described_columns = 0;
    if (!plan->allows_extra_item_columns && plan->layout <= LAYOUT_LONG)
        describe_column(reading, report, plan->items[0].has_lists ? "item lists in" : "items in",
                        plan->items[0].column, "");
    else if (plan->layout != LAYOUT_BASKETS)
        read_report_add_detail(report, "%zu item column%s", plan->n_items,
                               plan->n_items == 1 ? "" : "s");
    for (size_t i = 0;
         i < plan->n_items && (plan->allows_extra_item_columns || plan->layout > LAYOUT_LONG);
         i++) {
        const ItemColumn *item = &plan->items[i];
        if (item->has_lists && n_described_columns++ < MAX_DESCRIBED_COLUMNS)
            describe_column(reading, report, "item lists in", item->column, "");
    }
    if (plan->has_single_quotes)
        read_report_add_detail(report, "single-quoted items");
    if (plan->has_quantities)
        read_report_add_detail(report, "quantities after \"=\"");
    if (plan->padding.length > 0)
        read_report_add_detail(report, "padded with %.*s", (int)plan->padding.length,
                               plan->padding.text);
}

void table_reading_describe(const TableReading *reading, ReadReport *report)
{
    const TablePlan *plan = reading->plan;
    if (report == nullptr)
        return;
    report->layout = table_layout_get_name(plan->layout);
    if (!reading->shape->sample->has_names)
        read_report_add_detail(report, table_reading_has_header(reading) ? "header" : "no header");
    for (size_t i = 0; i < plan->n_basket_columns; i++)
        describe_column(
            reading, report, plan->has_time_in_basket_id ? "sequence id in" : "basket id in",
            plan->basket_columns[i], plan->filled_columns != nullptr ? " (filled down)" : "");
    if (!plan->has_time_in_basket_id)
        describe_column(reading, report, "sequence id in", plan->sequence_column, "");
    describe_items(reading, report);
    describe_column(reading, report, "labels in", plan->label_column, "");
    for (size_t i = 0; i < plan->value_column_count; i++)
        describe_column(reading, report, i == 0 ? "values in" : "multiplied by",
                        plan->value_columns[i], "");
    describe_column(reading, report, "sites in", plan->site_column, "");
    for (size_t i = 0; i < plan->n_time_columns; i++)
        describe_column(reading, report, "times in", plan->time_columns[i], "");
    size_t n_described_columns = 0;
    for (size_t column = 0; column < reading->body.n_columns; column++) {
        ColumnUse use = reading->columns[column].use;
        if (use < COLUMN_USE_INDEX ||
            (plan->n_basket_columns > 0 && plan->basket_columns[0] == column))
            continue;
        g_autofree char *reason = g_strdup_printf(" (%s)", column_evidence_get_noun(use));
        if (n_described_columns++ < MAX_DESCRIBED_COLUMNS)
            describe_column(reading, report, "ignored", column, reason);
    }
    if (n_described_columns > MAX_DESCRIBED_COLUMNS)
        read_report_add_detail(report, "ignored %zu more columns",
                               n_described_columns - MAX_DESCRIBED_COLUMNS);
}
