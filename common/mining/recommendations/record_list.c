#include "common/mining/recommendations/record_list.h"

#include <math.h>

bool record_list_add_record(QueryResult *result, const ResultRecord *record)
{
    RecordList *list = record_list_from_result(result);
    if (!budget_check_result_count(result->budget, list->length + 1, "recommendations") ||
        !budget_grow(result->budget, &list->records, &list->capacity, list->length + 1,
                     sizeof *record))
        return false;
    list->records[list->length++] = *record;
    return true;
}

bool record_list_is_valid_record(const ResultRecord *record, const GArray *columns)
{
    for (guint i = 0; i < columns->len; i++) {
        const Column *column = &g_array_index(columns, Column, i);
        if (column->kind == COLUMN_CONSEQUENT && record->items[1] == DICTIONARY_NONE)
            return false;
        if (column_is_list(column))
            continue;
        double value = record->fields[column->index];
        double max_value = column->kind == COLUMN_RANKING ? N_RANKINGS - 1
                           : column_is_ratio(column)      ? 1
                                                          : INT32_MAX;
        if (isnan(value) || value < 0 || value > max_value ||
            (column->kind < COLUMN_MEASURE && value != trunc(value)))
            return false;
    }
    return true;
}

void record_list_load_record(const QueryResult *result, size_t index, PatternRecord *record)
{
    const ResultRecord *source = &record_list_from_result(result)->records[index];
    *record = (PatternRecord){.rule = {{&source->items[0], source->items[0] != DICTIONARY_NONE, 0},
                                       {&source->items[1], source->items[1] != DICTIONARY_NONE, 0},
                                       {.baskets = result->baskets}},
                              .index = index,
                              .fields = source->fields};
}

GArray *record_list_get_columns(const QueryResult *result)
{
    GArray *columns = g_array_new(FALSE, FALSE, sizeof(Column));
    result->query->type->add_columns(result, columns);
    return columns;
}
