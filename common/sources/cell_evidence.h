/* common/sources/cell_evidence.h: finds lists, quantities and codes in sampled cells. */
#pragma once

#include "common/sources/column_evidence.h"

/* Returns whether the bracketed `cell` is an interval such as [18,65] in a table with `layout`. */
bool cell_is_attribute_interval(Cell cell, TableLayout layout);

/*
 * Returns whether `column` contains lists, in a table with `layout`. If `is_only_item_column` is
 * true, lists of one element each are sufficient.
 */
bool cell_evidence_has_lists(const TableBody *body, size_t column, TableLayout layout,
                             bool is_only_item_column);

/* Returns whether an item occurs both alone and with a quantity, as "tea" and "tea=2". */
bool cell_evidence_has_quantities(const TableBody *body);

/* Splits a quantity such as "=2" off `*item`. Returns false if `*item` has no quantity. */
bool cell_remove_quantity(Cell *item, double *quantity);

/*
 * Returns whether the name of `column` denotes a region or a country, for which NA is a code. The
 * values are not examined, so that the result is independent of how rows are split among sites.
 */
bool cell_evidence_is_geographic(const TableBody *body, size_t column);

/*
 * Returns whether `column` contains NA, and its other values contradict its name: they are
 * upper-case codes although the name is not geographic, or the reverse.
 */
bool cell_evidence_has_ambiguous_na(const TableBody *body, size_t column);

/* Returns whether single quotation marks enclose `cell`, which contains no third one. */
bool cell_is_single_quoted(Cell cell);

/* Returns `cell` without its enclosing single quotation marks, if it is single-quoted. */
Cell cell_remove_single_quotes(Cell cell);

/* Returns whether `column` is filled only where a group of rows starts, as in a printed report. */
bool cell_evidence_has_blank_repeats(const TableBody *body, size_t column);
