/* common/sources/number_cell.h: converts the number literals of JSON and xlsx files to cells. */
#pragma once

#include "common/text/typed_cell.h"

/*
 * Converts `literal` to an integer or number cell. A literal that such a cell cannot represent
 * exactly, such as a 20-digit id, becomes a text cell that borrows `literal`.
 */
[[nodiscard]] TypedCell number_cell_parse_literal(Cell literal);
