#include "common/sources/table_inference.h"

#include "common/base/error.h"
#include "common/sources/cell_evidence.h"
#include "common/sources/onehot_cell.h"
#include "common/sources/reading_choices.h"
#include "common/sources/reading_fit.h"

enum { MAX_ID_CHOICES = 2, MAX_ITEM_CHOICES = 3, MIN_ROWS_FOR_UNIQUE_COLUMN = 10 };

typedef struct {
    const TableShape *shape;
    TableLayout specified_layout;
    ReadingFit fit;      /* The evidence that all of `readings` have. */
    GPtrArray *readings; /* The planned TableReadings that fit. */
    GError *plan_error;  /* The first failure to plan a reading, or nullptr. */
    /* Describes a column or an id that has two interpretations, without quoting data. Optional. */
    char *ambiguity_message;
    /* The first column that a one-hot reading excludes because it contains text, or NO_COLUMN. */
    size_t text_column;
} Inference;

static void clear_inference(Inference *inference)
{
    g_clear_pointer(&inference->readings, g_ptr_array_unref);
    g_clear_error(&inference->plan_error);
    g_free(inference->ambiguity_message);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Inference, clear_inference)

static bool has_blank_repeated_ids(const TableReading *reading)
{
    const TablePlan *plan = reading->plan;
    if (source_spec_uses_legacy_rules(reading->spec) ||
        source_option_get_string(reading->spec, SETTING_BLANK_IDS) != nullptr)
        return false;
    for (size_t i = 0; i < plan->n_basket_columns; i++) {
        if (cell_evidence_has_blank_repeats(&reading->body, plan->basket_columns[i]))
            return true;
    }
    return false;
}

/* Returns the first attribute column in which NA could be a code or missing, or NO_COLUMN. */
static size_t find_ambiguous_na_column(const TableReading *reading)
{
    const TablePlan *plan = reading->plan;
    TableBody body = reading->body;
    body.missing_value_rule = plan->missing_value_rule;
    for (const ItemColumn *item = plan->items; item < plan->items + plan->n_items; item++) {
        if (item->has_markers && item->bins == nullptr &&
            cell_evidence_has_ambiguous_na(&body, item->column))
            return item->column;
    }
    return NO_COLUMN;
}

static bool add_planned_reading(Inference *inference, const TableReading *candidate);

static void add_option_variant(Inference *inference, const TableReading *candidate,
                               const char *name, const char *value)
{
    g_autoptr(TableReading) variant = table_reading_copy(candidate);
    table_reading_add_option(variant, name, value);
    add_planned_reading(inference, variant);
}

/* Plans a copy of `candidate` and adds it to the readings. Returns false if planning fails. */
static bool add_planned_reading(Inference *inference, const TableReading *candidate)
{
    g_autoptr(TableReading) reading = table_reading_copy(candidate);
    if (!table_reading_build_plan(reading, inference->plan_error == nullptr ? &inference->plan_error
                                                                            : nullptr))
        return false;
    size_t na_column = find_ambiguous_na_column(reading);
    g_autofree char *message = nullptr;
    if (has_blank_repeated_ids(reading)) {
        message = g_strdup("rows with an empty basket id could continue the basket above, "
                           "or belong to no basket; specify --blank-ids fill or skip");
        add_option_variant(inference, candidate, "blank-ids", "fill");
        add_option_variant(inference, candidate, "blank-ids", "skip");
    } else if (na_column != NO_COLUMN) {
        message = g_strdup_printf("NA in column %zu could be a code or a missing value; "
                                  "specify --literal-value NA or --missing-value NA",
                                  na_column + 1);
        add_option_variant(inference, candidate, "literal-value", "NA");
        add_option_variant(inference, candidate, "missing-value", "NA");
    } else {
        g_ptr_array_add(inference->readings, g_steal_pointer(&reading));
    }
    if (inference->ambiguity_message == nullptr)
        inference->ambiguity_message = g_steal_pointer(&message);
    return true;
}

/* Returns whether `column` is plausible as the id or the item, which both repeat between rows. */
static bool is_role_candidate(const TableReading *reading, size_t column, ColumnRole role)
{
    const TableBody *body = &reading->body;
    bool has_named_column = false;
    for (size_t i = 0; i < body->names.n_cells; i++)
        has_named_column |= table_layout_get_column_role(row_get_cell(body->names, i)) == role;
    size_t n_values = table_body_count_distinct(body, column);
    return reading->columns[column].use == COLUMN_USE_ITEMS &&
           (has_named_column
                ? table_layout_get_column_role(row_get_cell(body->names, column)) == role
                : n_values > 1 && (n_values < body->n_rows || role == ROLE_ITEM) &&
                      !table_body_all_match(body, column, cell_is_boolean));
}

/*
 * If the table has an item column and exactly two others, adds the reading in which those two
 * identify a basket together, as a customer and a date do.
 */
static void add_composite_id_reading(Inference *inference, const TableReading *candidate)
{
    const TableBody *body = &candidate->body;
    size_t item_column = table_layout_find_unique_column(body->names, ROLE_ITEM);
    if (item_column == NO_COLUMN || body->n_columns != 3)
        return;
    g_autoptr(TableReading) variant = table_reading_copy(candidate);
    for (size_t column = 0; column < body->n_columns; column++) {
        if (column != item_column && !is_role_candidate(candidate, column, ROLE_BASKET))
            return;
        table_reading_add_column_option(
            variant, column == item_column ? "item-column" : "basket-column", column);
    }
    add_planned_reading(inference, variant);
}

/* Adds a long reading for each plausible choice of the columns that the options leave open. */
static void add_long_readings(Inference *inference, const TableReading *candidate)
{
    const SourceSpec *spec = inference->shape->spec;
    bool has_id = table_layout_has_basket_option(spec);
    bool has_item = source_option_get_string(spec, SETTING_ITEM_COLUMN) != nullptr;
    size_t n_columns = MIN(candidate->body.n_columns, MAX_TITLE_ROWS);
    if (!has_id && !has_item && !table_reading_has_header(candidate) &&
        reading_fit_has_grouped_rows(inference->shape)) {
        size_t width = inference->shape->top_row.n_cells;
        g_autoptr(TableReading) variant = table_reading_copy(candidate);
        table_reading_add_column_option(variant, "basket-column", width - 2);
        table_reading_add_column_option(variant, "item-column", width - 1);
        add_planned_reading(inference, variant);
        return;
    }
    if (!has_id && !has_item)
        add_composite_id_reading(inference, candidate);
    for (size_t id = 0, n_ids = 0; id < n_columns && n_ids < (has_id ? 1 : MAX_ID_CHOICES); id++) {
        if (!has_id && !is_role_candidate(candidate, id, ROLE_BASKET))
            continue;
        n_ids++;
        for (size_t item = 0, n_items = 0;
             item < n_columns && n_items < (has_item ? 1 : MAX_ITEM_CHOICES); item++) {
            if (!has_item &&
                ((!has_id && item == id) || !is_role_candidate(candidate, item, ROLE_ITEM)))
                continue;
            n_items++;
            g_autoptr(TableReading) variant = table_reading_copy(candidate);
            if (!has_id)
                table_reading_add_column_option(variant, "basket-column", id);
            if (!has_item)
                table_reading_add_column_option(variant, "item-column", item);
            add_planned_reading(inference, variant);
        }
    }
}

/* If one column has lists and the others are not numbered slots, only that column has items. */
static void select_list_column(TableReading *reading)
{
    const SourceSpec *spec = reading->shape->spec;
    size_t list_column = reading_fit_find_list_column(&reading->body);
    if (list_column == NO_COLUMN || source_spec_uses_legacy_rules(spec) ||
        source_option_get_string(spec, SETTING_ITEM_COLUMN) != nullptr ||
        source_option_get_string(spec, SETTING_ITEM_SYNTAX) != nullptr ||
        !column_evidence_has_items(reading->columns[list_column]))
        return;
    for (size_t column = 0; column < reading->body.n_columns; column++) {
        ColumnEvidence *evidence = &reading->columns[column];
        if (column != list_column && evidence->use == COLUMN_USE_ITEMS)
            evidence->use = COLUMN_USE_METADATA;
        evidence->is_uncertain &= evidence->use == COLUMN_USE_ID;
    }
}

/* Excludes the nearly unique columns, so that a suggested attributes reading succeeds. */
static void exclude_unique_attributes(TableReading *reading)
{
    const TableBody *body = &reading->body;
    for (size_t column = 0; column < body->n_columns; column++) {
        size_t n_cells = table_body_count_nonempty(body, column);
        if (reading->columns[column].use == COLUMN_USE_ITEMS &&
            n_cells >= MIN_ROWS_FOR_UNIQUE_COLUMN &&
            5 * table_body_count_distinct(body, column) >= 4 * n_cells)
            reading->columns[column].use = COLUMN_USE_METADATA;
    }
}

static bool has_onehot_text(const TableBody *body, size_t column)
{
    for (size_t row = 0; row < body->n_rows; row++) {
        Cell cell = table_body_get_cell(body, row, column);
        if (!table_body_is_missing(body, cell) && !onehot_cell_parse(cell, &(double){}))
            return true;
    }
    return false;
}

/* Adds `candidate` and, if the use of some columns is uncertain, also the opposite reading. */
static bool add_column_variants(Inference *inference, TableReading *candidate)
{
    g_autoptr(TableReading) opposite = table_reading_copy(candidate);
    bool has_opposite = false;
    for (size_t column = 0; column < candidate->body.n_columns; column++) {
        ColumnEvidence *evidence = &candidate->columns[column];
        if (!evidence->is_uncertain)
            continue;
        /* Text cannot be a quantity. If the user chose the layout, reading reports the cell. */
        if (candidate->layout == LAYOUT_ONEHOT && has_onehot_text(&candidate->body, column)) {
            if (inference->specified_layout != LAYOUT_UNKNOWN &&
                inference->ambiguity_message == nullptr)
                *evidence = opposite->columns[column] = (ColumnEvidence){};
            else if (inference->text_column == NO_COLUMN)
                inference->text_column = column;
            continue;
        }
        bool is_repeated_id = candidate->layout == LAYOUT_BASKETS && evidence->use == COLUMN_USE_ID;
        opposite->columns[column].use = is_repeated_id ? COLUMN_USE_METADATA : COLUMN_USE_KEPT;
        has_opposite = true;
        if (inference->ambiguity_message == nullptr)
            inference->ambiguity_message =
                is_repeated_id
                    ? g_strdup_printf("column %zu could be a basket id that merges rows; specify "
                                      "--basket-column %zu or --ignore-column %zu",
                                      column + 1, column + 1, column + 1)
                    : g_strdup_printf(
                          "column %zu may not contain items; specify --%s-column %zu to exclude it "
                          "from the items, or --layout %s --keep-column %zu",
                          column + 1, evidence->use == COLUMN_USE_ID ? "basket" : "ignore",
                          column + 1, table_layout_get_name(candidate->layout), column + 1);
    }
    return add_planned_reading(inference, candidate) &&
           (!has_opposite || add_planned_reading(inference, opposite));
}

static void add_candidate(Inference *inference, TableLayout layout, bool has_header)
{
    g_autoptr(TableReading) candidate = table_reading_new(inference->shape, layout, has_header);
    if (inference->fit == FIT_POSSIBLE && inference->specified_layout == LAYOUT_UNKNOWN &&
        !reading_fit_is_possible(candidate))
        return;
    if (layout == LAYOUT_BASKETS)
        select_list_column(candidate);
    if (layout == LAYOUT_ATTRIBUTES && inference->specified_layout == LAYOUT_UNKNOWN)
        exclude_unique_attributes(candidate);
    bool had_plan_error = inference->plan_error != nullptr;
    if (!add_column_variants(inference, candidate) && layout == LAYOUT_LONG) {
        /* Without evidence for the long layout, its missing columns are not the cause of failure.
         */
        if (!had_plan_error && inference->specified_layout == LAYOUT_UNKNOWN &&
            !table_reading_has_header(candidate) && inference->fit == FIT_POSSIBLE)
            g_clear_error(&inference->plan_error);
        inference->fit = FIT_POSSIBLE;
        add_long_readings(inference, candidate);
    }
}

static ReadingFit test_candidate(const Inference *inference, TableLayout layout, bool has_header)
{
    if (inference->specified_layout == LAYOUT_UNKNOWN)
        return MAX(reading_fit_find_support(inference->shape, layout, has_header), FIT_POSSIBLE);
    if (layout != inference->specified_layout)
        return FIT_NONE;
    HeaderState header = table_shape_detect_header(inference->shape, layout);
    return header == HEADER_UNKNOWN                   ? FIT_POSSIBLE
           : has_header == (header == HEADER_PRESENT) ? FIT_SHAPE
                                                      : FIT_NONE;
}

/* Fills `inference->readings` with the candidates that have the strongest evidence. */
static bool find_best_readings(Inference *inference, TableShape *shape, TableLayout default_layout,
                               GError **error)
{
    TableLayout specified_layout = table_layout_from_spec(shape->spec);
    *inference = (Inference){
        .shape = shape,
        .text_column = NO_COLUMN,
        .specified_layout = specified_layout != LAYOUT_UNKNOWN ? specified_layout : default_layout,
        .readings = g_ptr_array_new_with_free_func((GDestroyNotify)table_reading_free)};
    /* No test of a FIMI file's baskets compares values, which takes most of the time. */
    if ((!shape->sample->is_space_separated || specified_layout > LAYOUT_BASKETS) &&
        !table_shape_compare_values(shape, error))
        return false;
    ReadingFit fits[LAYOUT_EDGES][2] = {};
    ReadingFit best_fit = FIT_POSSIBLE;
    for (TableLayout layout = LAYOUT_BASKETS; layout < LAYOUT_EDGES; layout++) {
        for (int has_header = 0; has_header <= 1; has_header++) {
            fits[layout][has_header] = test_candidate(inference, layout, has_header);
            best_fit = MAX(best_fit, fits[layout][has_header]);
        }
    }
    inference->fit = best_fit;
    for (TableLayout layout = LAYOUT_BASKETS; layout < LAYOUT_EDGES; layout++) {
        for (int has_header = 1; has_header >= 0; has_header--) {
            if (fits[layout][has_header] == best_fit)
                add_candidate(inference, layout, has_header);
        }
    }
    return budget_check(shape->sample->budget, error);
}

static void append_reading(const TableReading *reading, GError **error)
{
    ReadReport *report = read_report_new("", "");
    table_reading_describe(reading, report);
    g_ptr_array_insert(report->details, 0, g_strconcat(report->layout, " layout", nullptr));
    g_ptr_array_add(report->details, nullptr);
    g_autofree char *description = g_strjoinv(", ", (char **)report->details->pdata);
    read_report_free(report);
    reading_choices_append(error, description, reading->options);
}

static void set_ambiguity_error(Inference *inference, GError **error)
{
    const GPtrArray *readings = inference->readings;
    bool has_one_layout =
        readings->len > 0 && ((TableReading *)readings->pdata[0])->layout ==
                                 ((TableReading *)readings->pdata[readings->len - 1])->layout;
    bool is_layout_known = inference->specified_layout != LAYOUT_UNKNOWN ||
                           (inference->fit > FIT_POSSIBLE && has_one_layout);
    if (inference->plan_error != nullptr && (is_layout_known || readings->len == 0)) {
        g_propagate_error(error, g_steal_pointer(&inference->plan_error));
    } else {
        if (!is_layout_known && inference->text_column != NO_COLUMN &&
            reading_fit_has_mostly_flags(inference->shape))
            error_set(error, ERROR_BAD_DATA,
                      "the table resembles a one-hot table, but column %zu contains text; correct "
                      "the column, or specify --layout onehot --ignore-column %zu or --layout "
                      "attributes",
                      inference->text_column + 1, inference->text_column + 1);
        else if (!is_layout_known)
            table_layout_set_unknown_error(error);
        else
            error_set(
                error, ERROR_BAD_DATA, "%s",
                inference->fit > FIT_POSSIBLE
                    ? inference->ambiguity_message
                    : "the first row could be column names or data; specify --header yes or no");
        row_list_append_to_error(inference->shape->sample->rows, inference->shape->sample->n_rows,
                                 error);
    }
    for (guint i = 0; i < readings->len; i++)
        append_reading(readings->pdata[i], error);
}

TableReading *table_inference_choose_reading(TableShape *shape, TableLayout default_layout,
                                             GError **error)
{
    g_auto(Inference) inference = {};
    if (!find_best_readings(&inference, shape, default_layout, error))
        return nullptr;
    if (inference.fit > FIT_POSSIBLE && inference.readings->len == 1)
        return g_ptr_array_steal_index(inference.readings, 0);
    set_ambiguity_error(&inference, error);
    return nullptr;
}

void table_inference_append_readings(TableShape *shape, const char *name, const char *value,
                                     GError **error)
{
    g_auto(Inference) inference = {};
    if (!find_best_readings(&inference, shape, LAYOUT_UNKNOWN, nullptr))
        return;
    for (guint i = 0; i < inference.readings->len; i++) {
        table_reading_add_option(inference.readings->pdata[i], name, value);
        append_reading(inference.readings->pdata[i], error);
    }
}
