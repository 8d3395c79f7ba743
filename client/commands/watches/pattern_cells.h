/*
 * client/commands/watches/pattern_cells.h: formats the patterns of watch and summary responses as
 * table cells.
 */
#pragma once

#include "client/cli/session.h"
#include "common/soap/soap_types.h"

/*
 * Appends one cell to `table`. The cell contains the consequent of `pattern` if `is_consequent` is
 * set, and otherwise the pattern's items (for a rule, the antecedent).
 */
void pattern_cells_add_items(DataTable *table, const struct fm__Pattern *pattern,
                             bool is_consequent);
