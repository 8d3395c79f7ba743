/*
 * common/sources/missing_values.h: the rule for missing values.
 *
 * A marker such as NA is missing wherever the table must have a cell: in an id, a number, a time,
 * an attribute or the padding of a short row. In a cell that names an item, it is an item.
 */
#pragma once

#include "common/sources/source_spec.h"
#include "common/text/rows.h"

typedef struct {
    const char *const *missing_values; /* The values of the "missing-value" option. */
    const char *const *literal_values; /* The values of the "literal-value" option. */
    bool uses_legacy_rules;
} MissingValueRule;

/* Returns the rule that the options of `spec` define. `spec` must outlive the rule. */
MissingValueRule missing_value_rule_from_spec(const SourceSpec *spec);

/* Returns whether the "missing-value" option lists `cell`, which is then missing in any column. */
bool missing_value_is_declared(const MissingValueRule *rule, Cell cell);

/* Returns whether the "literal-value" option lists `cell`. */
bool missing_value_is_literal(const MissingValueRule *rule, Cell cell);

/* Returns whether `cell` is a marker such as NA, NULL or ?, and is not declared as literal. */
bool missing_value_is_marker(const MissingValueRule *rule, Cell cell);

/*
 * Returns whether `cell` is a marker in an attribute column. There, None and - are ordinary
 * categories, and so is NA if `is_na_code` is true.
 */
bool missing_value_is_attribute_marker(const MissingValueRule *rule, Cell cell, bool is_na_code);

/* A fast test that returns true for every empty cell and marker, and false for most ids. */
static inline bool missing_value_is_possible(Cell cell)
{
    if (cell.length == 0)
        return true;
    char first_byte = cell.text[0];
    if (cell.length > 4)
        return first_byte == '#' && !g_ascii_isdigit(cell.text[1]);
    return (first_byte | 0x20) == 'n' || first_byte == '\\' || first_byte == '#' ||
           first_byte == '-' || first_byte == '?' || first_byte == '<';
}
