#include "common/dataset/code_map.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/text/csv_sample.h"

struct CodeMap {
    Budget *budget;
    bool fold_case;
    size_t local_column, common_column, n_columns;
    Dictionary *local_codes, *common_codes;
    uint32_t *common_ids; /* The id of each common code, indexed by the id of the local code. */
    size_t capacity;
    _Atomic bool has_matched_item;
};

static char *normalize_code(const CodeMap *map, Row row, size_t column, GError **error)
{
    Cell cell = row_get_cell(row, column);
    return item_normalize(cell.text, cell.length, map->fold_case, error);
}

static bool add_code_mapping(void *context, Row row, GError **error)
{
    CodeMap *map = context;
    g_autofree char *local_code = normalize_code(map, row, map->local_column, error);
    g_autofree char *common_code =
        local_code != nullptr ? normalize_code(map, row, map->common_column, error) : nullptr;
    if (common_code == nullptr)
        return false;
    if (row_get_used_column_count(row) > map->n_columns || *local_code == '\0' ||
        *common_code == '\0') {
        error_set(error, ERROR_BAD_DATA,
                  "a row must contain a local code and a common code; if there are more columns, "
                  "name those two \"local\" and \"common\"");
        return error_append_row(error, "row", row);
    }
    uint32_t n_local_codes = dictionary_get_size(map->local_codes);
    uint32_t local_id = dictionary_add(map->local_codes, local_code, strlen(local_code));
    uint32_t common_id = dictionary_add(map->common_codes, common_code, strlen(common_code));
    if (local_id == DICTIONARY_NONE || common_id == DICTIONARY_NONE ||
        !budget_grow(map->budget, &map->common_ids, &map->capacity, (size_t)n_local_codes + 1,
                     sizeof common_id))
        return budget_check(map->budget, error);
    if (local_id < n_local_codes && map->common_ids[local_id] != common_id) {
        error_set(error, ERROR_BAD_DATA, "a local code is mapped to two different common codes");
        return error_append_row(error, "row", row);
    }
    map->common_ids[local_id] = common_id;
    return true;
}

CodeMap *code_map_read(const char *path, const char *name, bool fold_case, Budget *budget,
                       GError **error)
{
    g_autoptr(TextFile) file = text_file_open(path, name, (TextOptions){0}, budget, error);
    g_autoptr(CsvSample) sample =
        file != nullptr ? csv_sample_new(file, 0, nullptr, budget, error) : nullptr;
    if (sample != nullptr && sample->n_rows == 0)
        error_set(error, ERROR_BAD_DATA, "%s is empty; a code map requires at least its header",
                  name);
    if (sample == nullptr || sample->n_rows == 0)
        return nullptr;
    g_autoptr(CodeMap) map = g_new(CodeMap, 1);
    *map = (CodeMap){.budget = budget,
                     .fold_case = fold_case,
                     .local_codes = dictionary_new(budget),
                     .common_codes = dictionary_new(budget)};
    size_t first_row = csv_sample_find_table_start(sample);
    map->local_column = column_find(sample->rows[first_row], "local", nullptr);
    map->common_column = column_find(sample->rows[first_row], "common", nullptr);
    if (map->local_column != NO_COLUMN && map->common_column != NO_COLUMN) {
        map->n_columns = sample->rows[first_row++].n_cells;
    } else {
        map->local_column = 0;
        map->common_column = 1;
        map->n_columns = 2;
    }
    RowSink sink = {.on_row = add_code_mapping, .context = map};
    if (!csv_sample_scan_from(sample, first_row, file, &sink, budget, error))
        return nullptr;
    return g_steal_pointer(&map);
}

void code_map_free(CodeMap *map)
{
    if (map == nullptr)
        return;
    dictionary_free(map->local_codes);
    dictionary_free(map->common_codes);
    budget_free(map->common_ids);
    g_free(map);
}

const char *code_map_apply(const CodeMap *map, const char *item)
{
    uint32_t id = dictionary_find(map->local_codes, item, strlen(item));
    if (id == DICTIONARY_NONE)
        return item;
    ((CodeMap *)map)->has_matched_item = true;
    return dictionary_get_text(map->common_codes, map->common_ids[id]);
}

bool code_map_has_matched_item(const CodeMap *map)
{
    return map->has_matched_item;
}
