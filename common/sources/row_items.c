#include "common/sources/row_items.h"

#include <math.h>

#include "common/base/error.h"
#include "common/sources/cell_evidence.h"
#include "common/sources/onehot_cell.h"
#include "common/sources/typed_cell_text.h"
#include "common/text/list_syntax.h"

enum { MIN_SAMPLE_SIZE = 10, HIGH_CARDINALITY_PERCENT = 80 };

static bool count_missing_cell(RowItems *items)
{
    items->n_missing_cells++;
    return true;
}

static bool add_valued_item(RowItems *items, uint32_t item, SegmentBuilder *builder, GError **error)
{
    if (items->is_row_value_used)
        return error_set(error, ERROR_BAD_DATA,
                         "the row has several items, but value-column requires one item per row; "
                         "export one row for each item");
    items->is_row_value_used = true;
    return segment_builder_add_valued_item(builder, item, items->row_value, error);
}

static bool add_item_text(RowItems *items, const char *prefix, Cell text, Cell label,
                          SegmentBuilder *builder, GError **error)
{
    const TablePlan *plan = items->plan;
    double quantity = 1;
    if (G_UNLIKELY(*plan->missing_value_rule.missing_values != nullptr) &&
        missing_value_is_declared(&plan->missing_value_rule, text))
        return count_missing_cell(items);
    if (G_UNLIKELY(plan->has_quantities) && cell_remove_quantity(&text, &quantity) &&
        quantity <= 0) {
        items->n_negative_cells += quantity < 0;
        return true;
    }
    if (prefix != nullptr && text.length > 0) {
        items->scratch.size = 0;
        buffer_append(&items->scratch, prefix, strlen(prefix));
        buffer_append(&items->scratch, text.text, text.length);
        if (items->scratch.has_failed)
            return budget_check(items->scratch.budget, error);
        text = (Cell){(const char *)items->scratch.data, items->scratch.size};
    }
    uint32_t item = segment_builder_get_item_id(builder, text.text, text.length, error);
    if (item == SEGMENT_NO_ITEM)
        return true;
    if (item == SEGMENT_INVALID_ITEM || !segment_builder_reserve(builder, 1, error))
        return false;
    if (plan->value_column_count == 0)
        segment_builder_put_item(builder, item);
    else if (!add_valued_item(items, item, builder, error))
        return false;
    return label.length == 0 ||
           segment_builder_add_label(builder, item, label.text, label.length, error);
}

static bool add_cell_items(RowItems *items, const char *prefix, Cell cell, Cell label,
                           SegmentBuilder *builder, GError **error)
{
    while (items->separator != nullptr) {
        size_t separator_length = strlen(items->separator);
        const char *next_separator =
            memmem(cell.text, cell.length, items->separator, separator_length);
        if (next_separator == nullptr)
            break;
        size_t length = (size_t)(next_separator - cell.text);
        if (!add_item_text(items, prefix, cell_trim((Cell){cell.text, length}), label, builder,
                           error))
            return false;
        cell = (Cell){next_separator + separator_length, cell.length - length - separator_length};
    }
    return add_item_text(items, prefix, cell_trim(cell), label, builder, error);
}

/* Adds the item for `number`, which is a one-hot quantity or the value of a binned attribute. */
static bool add_column_number(RowItems *items, const ItemColumn *column, double number,
                              SegmentBuilder *builder, GError **error)
{
    if (column->bins != nullptr)
        return add_item_text(items, column->name,
                             cell_from_string(bins_get_name(column->bins, number)), (Cell){},
                             builder, error);
    items->n_negative_cells += number < 0;
    items->column_sums[column - items->plan->items] += number;
    return number <= 0 ||
           segment_builder_add_item(builder, column->name, strlen(column->name), error);
}

static bool add_onehot_cell(RowItems *items, const ItemColumn *column, Cell cell,
                            SegmentBuilder *builder, GError **error)
{
    double quantity = 0;
    if (!onehot_cell_parse(cell, &quantity)) {
        if (missing_value_is_marker(&items->plan->missing_value_rule, cell))
            return count_missing_cell(items);
        error_set(error, ERROR_BAD_DATA,
                  "a one-hot cell must be a number, true, false, yes or no; if the column is not "
                  "an item, specify --ignore-column %zu",
                  column->column + 1);
        return error_append_cell(error, "value", cell);
    }
    return add_column_number(items, column, quantity, builder, error);
}

static bool add_column_value(RowItems *items, const ItemColumn *column, Cell cell, Cell label,
                             SegmentBuilder *builder, GError **error)
{
    double number = 0;
    if (cell.length == 0)
        return true;
    if (items->plan->layout == LAYOUT_ONEHOT)
        return add_onehot_cell(items, column, cell, builder, error);
    const MissingValueRule *rule = &items->plan->missing_value_rule;
    if (column->bins != nullptr ? missing_value_is_marker(rule, cell)
                                : column->has_markers && missing_value_is_attribute_marker(
                                                             rule, cell, column->is_na_code))
        return count_missing_cell(items);
    if (column->bins == nullptr)
        return add_cell_items(items, column->name, cell, label, builder, error);
    return number_parse(cell, items->value_format.decimal_mark, &number, error) &&
           add_column_number(items, column, number, builder, error);
}

static bool add_array_elements(RowItems *items, const ItemColumn *column, Cell literal, Cell label,
                               SegmentBuilder *builder, GError **error)
{
    g_autofree char *unescaped_text = g_malloc(literal.length);
    ValueBuffer buffer;
    for (Cell element;
         array_pop_element(&literal, column->type.array_delimiter, unescaped_text, &element);) {
        if (!add_column_value(items, column, value_normalize(column->type.kind, element, &buffer),
                              label, builder, error))
            return false;
    }
    return true;
}

/* Adds the elements of `cell` if it is a list, and otherwise `cell` itself. */
static bool add_list_elements(RowItems *items, const ItemColumn *column, Cell cell, Cell label,
                              SegmentBuilder *builder, GError **error)
{
    const MissingValueRule *rule = &items->plan->missing_value_rule;
    ListParser parser = list_parser_start(cell);
    if (parser.kind == LIST_NONE)
        return missing_value_is_marker(rule, cell)
                   ? count_missing_cell(items)
                   : add_column_value(items, column, cell, label, builder, error);
    char *buffer = (char *)buffer_reserve(&items->list_element, cell.length);
    if (buffer == nullptr)
        return budget_check(items->list_element.budget, error);
    Cell element;
    for (ElementKind kind;
         (kind = list_parser_read_element(&parser, buffer, &element)) != ELEMENT_END;) {
        if (kind == ELEMENT_MALFORMED) {
            error_set(error, ERROR_BAD_DATA,
                      "a list is abbreviated, or contains records instead of items; export "
                      "complete lists of items, or specify --item-syntax text");
            return error_append_cell(error, "value", cell);
        }
        /* An unquoted marker is an item only in a list that quotes none of its elements. */
        if (kind == ELEMENT_UNQUOTED && missing_value_is_marker(rule, element) &&
            (parser.has_quotes || cell_matches_keyword(element, (const char *[]){"NULL", nullptr})))
            count_missing_cell(items);
        else if (kind == ELEMENT_QUOTED
                     ? !add_item_text(items, column->name, cell_trim(element), label, builder,
                                      error)
                     : !add_cell_items(items, column->name, element, label, builder, error))
            return false;
    }
    return true;
}

static bool add_typed_cell(RowItems *items, const ItemColumn *column, const TypedCell *cell,
                           Cell label, SegmentBuilder *builder, GError **error)
{
    if (cell->type == CELL_NUMBER &&
        (column->bins != nullptr || items->plan->layout == LAYOUT_ONEHOT))
        return isnan(cell->number) ||
               add_column_number(items, column, cell->number, builder, error);
    if (cell->type != CELL_LIST)
        return add_column_value(items, column,
                                cell_trim(typed_cell_format_scalar(cell, &(ValueBuffer){})), label,
                                builder, error);
    for (size_t i = 0; i < cell->list.n_elements; i++) {
        if (!add_typed_cell(items, column, &cell->list.elements[i], label, builder, error))
            return false;
    }
    return true;
}

static bool add_column_items(RowItems *items, const ItemColumn *column, Row row,
                             SegmentBuilder *builder, GError **error)
{
    Cell cell = row_get_cell(row, column->column);
    Cell label = row_get_cell(row, items->plan->label_column);
    const TypedCell *typed_cells = items->value_format.typed_cells;
    if (cell.length == 0)
        return true;
    if (typed_cells != nullptr && (typed_cells[column->column].type == CELL_LIST ||
                                   typed_cells[column->column].type == CELL_NUMBER))
        return add_typed_cell(items, column, &typed_cells[column->column], label, builder, error);
    if (column->has_lists && column->type.array_delimiter == '\0' && column->bins == nullptr &&
        items->plan->layout != LAYOUT_ONEHOT)
        return add_list_elements(items, column, cell, label, builder, error);
    return column->type.array_delimiter != '\0'
               ? add_array_elements(items, column, cell, label, builder, error)
               : add_column_value(items, column, cell, label, builder, error);
}

/* Returns the number of item cells that precede the padding at the end of `row`. */
static size_t count_unpadded_cells(RowItems *items, Row row)
{
    const TablePlan *plan = items->plan;
    size_t count = table_plan_count_item_cells(plan, row);
    for (; count > 0; count--) {
        Cell cell = table_plan_get_item_cell(plan, row, count - 1);
        if (cell.length > 0 && !cell_equal(cell, plan->padding))
            break;
        items->n_missing_cells += cell.length > 0;
    }
    return count;
}

static bool is_item_cell(const TablePlan *plan, Cell cell)
{
    return cell.length > 0 && !missing_value_is_marker(&plan->missing_value_rule, cell) &&
           !missing_value_is_declared(&plan->missing_value_rule, cell);
}

bool row_items_has_expected_size(const TablePlan *plan, Row row)
{
    size_t n_items = 0;
    size_t n_cells = 0;
    for (size_t i = 0; i < table_plan_count_item_cells(plan, row); i++) {
        Cell cell = table_plan_get_item_cell(plan, row, i);
        n_cells += cell.length > 0;
        n_items += is_item_cell(plan, cell);
    }
    /* A marker such as NA may be an item or padding. */
    Cell size = row_get_cell(row, plan->size_column);
    return size.length == 0 || (cell_is_integer(size) && cell_extract_number(size) >= n_items &&
                                cell_extract_number(size) <= n_cells);
}

/* Fails if `row` contradicts the inference that a column is a row index or a basket size. */
static bool check_excluded_columns(const TablePlan *plan, Row row, GError **error)
{
    size_t column = plan->size_column;
    if (column != NO_COLUMN && row_items_has_expected_size(plan, row))
        column = NO_COLUMN;
    for (size_t i = 0; plan->index_column_mask >> i != 0; i++) {
        Cell cell = row_get_cell(row, i);
        if ((plan->index_column_mask >> i & 1) != 0 && cell.length > 0 && !cell_has_digit(cell))
            column = i;
    }
    if (column == NO_COLUMN)
        return true;
    error_set(error, ERROR_BAD_DATA,
              "column %zu contains the %s in the first rows, but not in this row; correct the row, "
              "or specify --layout baskets with --ignore-column %zu or --keep-column %zu",
              column + 1, column == plan->size_column ? "basket size" : "row index", column + 1,
              column + 1);
    return error_append_row(error, "row", row);
}

bool row_items_add(RowItems *items, Row row, SegmentBuilder *builder, GError **error)
{
    const TablePlan *plan = items->plan;
    if (G_UNLIKELY(plan->size_column != NO_COLUMN || plan->index_column_mask != 0) &&
        items->value_format.typed_cells == nullptr && !check_excluded_columns(plan, row, error))
        return false;
    size_t item_cell_count = plan->padding.length > 0 ? count_unpadded_cells(items, row)
                                                      : table_plan_count_item_cells(plan, row);
    size_t n_item_columns = MIN(item_cell_count, plan->n_items);
    for (size_t i = 0; i < n_item_columns && plan->items[i].column < row.n_cells; i++) {
        if (!add_column_items(items, &plan->items[i], row, builder, error)) {
            g_prefix_error(error, "column %zu: ", plan->items[i].column + 1);
            return false;
        }
    }
    for (size_t i = plan->n_items; plan->allows_extra_item_columns && i < item_cell_count; i++) {
        Cell cell = table_plan_get_item_cell(plan, row, i);
        /* An extra column has the syntax of the last item column. */
        const ItemColumn *last_column =
            plan->n_items > 0 ? &plan->items[plan->n_items - 1] : nullptr;
        if (!(last_column != nullptr && last_column->has_lists
                  ? add_list_elements(items, last_column, cell, (Cell){}, builder, error)
                  : add_cell_items(items, nullptr, cell, (Cell){}, builder, error)))
            return false;
    }
    return true;
}

typedef struct {
    uint64_t n_values, n_occurrences;
} ValueCardinality;

static bool has_high_cardinality(const ItemColumn *column, ValueCardinality cardinality)
{
    if (cardinality.n_occurrences >= MIN_SAMPLE_SIZE)
        return 100 * cardinality.n_values >= HIGH_CARDINALITY_PERCENT * cardinality.n_occurrences;
    /*
     * The row count is too small to classify the column by its cardinality alone, so the column
     * name is also checked.
     */
    return cardinality.n_occurrences > 0 && cardinality.n_values == cardinality.n_occurrences &&
           g_regex_match_simple(
               "(^|[^a-z]|patient|customer|user|member|record)(id|no|nr|number)\\.?=$",
               column->name, 0, 0);
}

bool row_items_check_attributes(const TablePlan *plan, const Snapshot *snapshot, GError **error)
{
    g_autofree ValueCardinality *cardinalities = g_new0(ValueCardinality, plan->n_items);
    g_autoptr(GHashTable) cardinalities_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < plan->n_items; i++)
        g_hash_table_insert(cardinalities_by_name, plan->items[i].name, &cardinalities[i]);
    for (uint32_t item = 0; item < dictionary_get_size(snapshot->items); item++) {
        const char *text = dictionary_get_text(snapshot->items, item);
        ValueCardinality *cardinality = nullptr;
        for (const char *cursor = text;
             cardinality == nullptr && (cursor = strchr(cursor, '=')) != nullptr;) {
            g_autofree char *name = g_strndup(text, (size_t)(++cursor - text));
            cardinality = g_hash_table_lookup(cardinalities_by_name, name);
        }
        if (cardinality != nullptr)
            *cardinality =
                (ValueCardinality){cardinality->n_values + 1,
                                   cardinality->n_occurrences + snapshot->item_counts[item]};
    }
    for (size_t i = 0; i < plan->n_items; i++) {
        const ItemColumn *column = &plan->items[i];
        if (column->allows_unique_values || !has_high_cardinality(column, cardinalities[i]))
            continue;
        error_set(error, ERROR_BAD_DATA,
                  "column %zu has a different value in nearly every row, so it would identify "
                  "records; specify --ignore-column, --bins or --keep-column for the column",
                  column->column + 1);
        return error_append_cell(error, "name", (Cell){column->name, strlen(column->name) - 1});
    }
    return true;
}
