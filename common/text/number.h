/*
 * common/text/number.h: parses numeric cells with decimal points, decimal commas and thousands
 * separators.
 */
#pragma once

#include "common/base/decimal.h"
#include "common/text/rows.h"

typedef enum {
    DECIMAL_PREFER_POINT, /* Accepts 1,5 as a decimal, but rejects 1,500 as ambiguous. */
    DECIMAL_UNKNOWN,      /* Rejects both 1,500 and 1.500 as ambiguous. */
    DECIMAL_POINT,
    DECIMAL_COMMA,
} DecimalMark;

/*
 * Parses a number such as "-3", "2.5e3", "2,5", "1,234.5", "1.234,5" or "1 234". Fails with
 * ERROR_BAD_DATA.
 */
bool number_parse(Cell cell, DecimalMark mark, double *number, GError **error);

/* The evidence that the text of a number provides about the decimal mark of its source. */
enum {
    NUMBER_HAS_DECIMAL_COMMA = 1 << 0,
    /* The number was read with a decimal point, which could be a thousands separator: 1.500. */
    NUMBER_HAS_AMBIGUOUS_POINT = 1 << 1,
};

/*
 * Parses the syntax of number_parse() into an exact, normalized `*number`, and adds the NUMBER_HAS
 * flags that apply to `*mark_evidence`.
 */
bool number_parse_decimal(Cell cell, DecimalMark mark, Decimal *number, unsigned *mark_evidence,
                          GError **error);
