/* common/formats/row_writer.h: passes the patterns of a result to a RowEncoder in order. */
#pragma once

#include "common/formats/row_encoder.h"
#include "common/query/rule_sequence.h"

/*
 * Writes the rows and the footer of `result` with `encoder`, and frees `encoder`. A compact itemset
 * tree is written in rank order without being expanded to a list. Other patterns are written in the
 * order of the result's list.
 */
bool row_writer_write(const QueryResult *result, RowEncoder *encoder, GError **error);

/*
 * Writes the `n_rules` rules of the current pass of `rule_sequence` with `encoder`. On failure,
 * records the error in the budget of `result`.
 */
void row_writer_write_rule_pass(const QueryResult *result, RuleSequence *rule_sequence,
                                size_t n_rules, RowEncoder *encoder);

/* Writes the rules of `rule_sequence` with the metadata of `result`, and frees `encoder`. */
bool row_writer_write_rule_sequence(const QueryResult *result, RuleSequence *rule_sequence,
                                    RowEncoder *encoder, GError **error);
