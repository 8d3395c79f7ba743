#include "client/commands/query/basket_file.h"

#include "common/base/error.h"
#include "common/text/csv_records.h"

static bool add_basket(void *query, Row row, GError **error)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (size_t i = 0; i < row.n_cells; i++) {
        Cell cell = cell_trim(row.cells[i]);
        g_autofree char *item = g_strndup(cell.text, cell.length);
        if (cell.length > 0)
            g_strv_builder_add(builder, item);
    }
    g_auto(GStrv) items = g_strv_builder_end(builder);
    return *items == nullptr ||
           query_add_itemset(query, "for-basket", (const char *const *)items, error);
}

bool basket_file_add_baskets(const char *path, Query *query, GError **error)
{
    if (path == nullptr)
        return true;
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(TextFile) file = text_file_open(path, path, (TextOptions){}, budget, error);
    if (file == nullptr)
        return false;
    CsvScan scan = {file, ',', file->begin, file->end, add_basket, query, .budget = budget};
    return csv_records_scan(&scan, error) &&
           (query->recommendation.baskets->len > 0 ||
            error_set(error, ERROR_BAD_DATA,
                      "--basket-file: %s contains no baskets; write one basket per line", path));
}
