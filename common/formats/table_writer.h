/* common/formats/table_writer.h: writes a result as a human-readable table with aligned columns. */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/query/query_result.h"
#include "common/query/rule_sequence.h"

/* Writes `result`, which must be ranked, to `sink` as a table. */
bool table_writer_write(const QueryResult *result, ByteSink sink, GError **error);

/* Writes the rules of `rule_sequence` to `sink` as a table, with the metadata of `result`. */
bool table_writer_write_rule_sequence(const QueryResult *result, RuleSequence *rule_sequence,
                                      ByteSink sink, GError **error);

/* Returns the singular noun for a pattern of `result`, such as "rule". */
const char *table_writer_get_pattern_noun(const QueryResult *result);

/* Returns the singular noun for the records that `result` was mined from, such as "basket". */
const char *table_writer_get_input_noun(const QueryResult *result);
