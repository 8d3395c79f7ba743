/* common/sources/onehot_cell.h: the values of a one-hot table. */
#pragma once

#include "common/text/rows.h"

bool onehot_cell_parse_slow_path(Cell cell, double *quantity);

/*
 * Parses a number, a boolean or a mark such as x. An empty `cell` is zero. Returns false for any
 * other text.
 */
static inline bool onehot_cell_parse(Cell cell, double *quantity)
{
    if (cell.length != 1 || !g_ascii_isdigit(cell.text[0]))
        return onehot_cell_parse_slow_path(cell, quantity);
    *quantity = cell.text[0] - '0';
    return true;
}
