#include "common/query/hierarchy_file.h"

#include "common/base/error.h"
#include "common/text/csv_sample.h"

typedef struct {
    Hierarchy *hierarchy;
    Row header;
    size_t item_column, first_group_column, n_columns;
    bool is_alias_pass; /* True while the names beside the items' ids are added. */
} HierarchyLoader;

static GStrv copy_cells(Row row, size_t first_column, size_t end_column)
{
    GStrv cell_strings = g_new0(char *, end_column - first_column + 1);
    for (size_t column = first_column; column < end_column; column++)
        cell_strings[column - first_column] =
            g_strndup(row_get_cell(row, column).text, row_get_cell(row, column).length);
    return cell_strings;
}

/*
 * Detects a missing header row. In that case the groups of the first row were read as level names,
 * and those names recur as groups in `row`.
 */
static bool check_header(const HierarchyLoader *loader, Row row, GError **error)
{
    static const char *const item_column_names[] = {"item",  "product", "article", "sku",
                                                    "label", "",        nullptr};
    for (size_t column = loader->first_group_column; column < loader->n_columns; column++) {
        if (cell_equal(row_get_cell(row, column), row_get_cell(loader->header, column)) &&
            !cell_matches_keyword(row_get_cell(loader->header, 0), item_column_names))
            return error_set(error, ERROR_BAD_DATA,
                             "a group has the same name as its level; if the file has no header, "
                             "add one such as item,aisle, or else name its first column item");
    }
    return true;
}

static bool add_row(void *context, Row row, GError **error)
{
    const HierarchyLoader *loader = context;
    if (row_get_used_column_count(row) > loader->n_columns) {
        error_set(error, ERROR_BAD_DATA, "the row has %zu cells, but the header has %zu",
                  row_get_used_column_count(row), loader->n_columns);
        return error_append_row(error, "row", row);
    }
    if (cell_equal(row_get_cell(row, 0), row_get_cell(loader->header, 0)) &&
        cell_equal(row_get_cell(row, 1), row_get_cell(loader->header, 1)))
        return true;
    if (!check_header(loader, row, error))
        return false;
    g_auto(GStrv) cell_strings = copy_cells(row, 0, loader->n_columns);
    const char *const *groups = (const char *const *)cell_strings + loader->first_group_column;
    const char *item = cell_strings[loader->item_column];
    /* A name is only an alias of a row number, so the row with that number takes precedence. */
    if (loader->is_alias_pass && item[strspn(item, G_CSET_DIGITS)] == '\0' &&
        hierarchy_contains(loader->hierarchy, item))
        return true;
    return hierarchy_add(loader->hierarchy, item, groups, error);
}

static bool has_row_number_column(const CsvSample *sample, size_t first_row, Budget *budget)
{
    g_autoptr(Dictionary) names = dictionary_new(budget);
    size_t first_number =
        cell_equal(row_get_cell(sample->rows[first_row], 0), cell_from_string("0")) ? 0 : 1;
    for (size_t i = first_row; i < sample->n_rows; i++) {
        g_autofree char *number = g_strdup_printf("%zu", first_number + i - first_row);
        Cell name = row_get_cell(sample->rows[i], 1);
        if (!cell_equal(row_get_cell(sample->rows[i], 0), cell_from_string(number)) ||
            dictionary_add(names, name.text, name.length) != i - first_row)
            return false;
    }
    return true;
}

Hierarchy *hierarchy_read(const char *path, Budget *budget, GError **error)
{
    g_autoptr(TextFile) file = text_file_open(path, path, (TextOptions){0}, budget, error);
    g_autoptr(CsvSample) sample =
        file != nullptr ? csv_sample_new(file, 0, nullptr, budget, error) : nullptr;
    if (sample == nullptr)
        return nullptr;
    size_t header_index = csv_sample_find_table_start(sample);
    HierarchyLoader loader = {.header = sample->rows[header_index], .first_group_column = 1};
    loader.n_columns = row_get_used_column_count(loader.header);
    if (loader.n_columns < 2 || header_index + 1 >= sample->n_rows) {
        error_set(error, ERROR_BAD_DATA,
                  "%s: a hierarchy file requires a header row, followed by rows that each list an "
                  "item and its groups",
                  path);
        return nullptr;
    }
    bool is_first_column_unnamed = row_get_cell(loader.header, 0).length == 0;
    if (loader.n_columns > 2 &&
        (is_first_column_unnamed || has_row_number_column(sample, header_index + 1, budget))) {
        loader.item_column = is_first_column_unnamed ? 1 : 0;
        loader.first_group_column = 2;
    }
    g_auto(GStrv) levels = copy_cells(loader.header, loader.first_group_column, loader.n_columns);
    g_autoptr(Hierarchy) hierarchy = hierarchy_new((const char *const *)levels, budget, error);
    if (hierarchy == nullptr) {
        text_file_add_error_location(file, sample->row_offsets[header_index], error);
        return nullptr;
    }
    loader.hierarchy = hierarchy;
    RowSink sink = {.on_row = add_row, .context = &loader};
    if (!csv_sample_scan_from(sample, header_index + 1, file, &sink, budget, error))
        return nullptr;
    loader.is_alias_pass = ++loader.item_column < loader.first_group_column;
    if (loader.is_alias_pass &&
        !csv_sample_scan_from(sample, header_index + 1, file, &sink, budget, error))
        return nullptr;
    return g_steal_pointer(&hierarchy);
}
