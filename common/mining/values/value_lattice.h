/*
 * common/mining/values/value_lattice.h: evaluates all subsets of a few columns at once, with a
 * superset-sum transform, which is faster than projecting each of them.
 */
#pragma once

#include "common/mining/values/value_node.h"

constexpr uint32_t VALUE_LATTICE_MAX_COLUMNS = 6;

/*
 * Passes to the sink the results that consist of the prefix of `node`, its `column`, and a nonempty
 * subset of `candidates`. That prefix and `column` must include the required items. `projection`
 * has the baskets of `node`, and `column_map` is that of a ValueWorkspace.
 */
void value_lattice_mine(const ValueNode *node, const ValueProjection *projection, uint32_t column,
                        ColumnList candidates, uint32_t *column_map, ValueWorker *worker);
