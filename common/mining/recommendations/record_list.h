/*
 * common/mining/recommendations/record_list.h: the storage of scored recommendations and of
 * evaluations, which is a list of records in output order. PatternType.add_columns defines the
 * meaning of a record's fields: Column.index of each column that is not a list selects one field.
 */
#pragma once

#include "common/formats/columns.h"

enum { RECORD_MAX_FIELD_COUNT = 8 };

typedef struct {
    /* The antecedent and the consequent, as ids in QueryResult.items or DICTIONARY_NONE. */
    uint32_t items[2];
    double fields[RECORD_MAX_FIELD_COUNT];
} ResultRecord;

typedef struct {
    ResultRecord *records;
    size_t length, capacity;
} RecordList;

static inline RecordList *record_list_from_result(const QueryResult *result)
{
    return result->payload;
}

/* Appends `record` to `result`. On failure, records the error in `result->budget`. */
[[nodiscard]] bool record_list_add_record(QueryResult *result, const ResultRecord *record);

/* Returns whether `record`, which was read from untrusted input, is valid for `columns`. */
bool record_list_is_valid_record(const ResultRecord *record, const GArray *columns);

/* Implements PatternType.load_record, except for the counts of the rule. */
void record_list_load_record(const QueryResult *result, size_t index, PatternRecord *record);

/* Returns the Column array of the records of `result`. Free it with g_array_unref(). */
[[nodiscard]] GArray *record_list_get_columns(const QueryResult *result);
