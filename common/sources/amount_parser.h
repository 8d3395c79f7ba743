/* common/sources/amount_parser.h: converts the value columns of a row to an exact amount. */
#pragma once

#include "common/sources/table_plan.h"

enum { CURRENCY_NAME_BYTES = 8 };

/* The evidence that one thread collects about the value columns. It starts zeroed. */
typedef struct {
    unsigned mark_evidence; /* A bitwise OR of the NUMBER_HAS flags of number.h. */
    /* The first currency sign or code of each value column, or an empty string. */
    char currencies[PLAN_MAX_VALUE_COLUMNS][CURRENCY_NAME_BYTES];
    bool has_mixed_currencies;
} AmountParser;

/*
 * Sets `*amount` to the product of the value columns of `row`. If one of those cells is empty or a
 * missing-value marker, the amount is zero and `*is_missing` is set. Fails with ERROR_BAD_DATA.
 */
bool amount_parser_parse_row(AmountParser *parser, const TablePlan *plan,
                             const ValueFormat *value_format, Row row, Decimal *amount,
                             bool *is_missing, GError **error);

/* Adds the evidence of `other_parser` to `parser`. */
void amount_parser_merge(AmountParser *parser, const AmountParser *other_parser);

/* Fails with ERROR_BAD_DATA if the parsed amounts disagree in currency or decimal mark. */
bool amount_parser_check_consistency(const AmountParser *parser, GError **error);
