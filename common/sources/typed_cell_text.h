/* common/sources/typed_cell_text.h: the canonical text of typed cells, for items and basket ids. */
#pragma once

#include "common/sources/connectors/column_type.h"
#include "common/text/typed_cell.h"

/*
 * Returns the text of `cell`, which must not be a list. The result may point into `buffer`. A null
 * cell is empty, and a timestamp is "2024-03-01 08:30:00", or "2024-03-01" at midnight.
 */
[[nodiscard]] Cell typed_cell_format_scalar(const TypedCell *cell, ValueBuffer *buffer);

/* Appends the list `cell` to `text` in the form ['a', 'b']. */
void typed_cell_append_list(GString *text, const TypedCell *cell);
