/* common/query/hierarchy_file.h: reads an item hierarchy from a CSV file. */
#pragma once

#include "common/query/hierarchy.h"

/*
 * Reads a hierarchy from the CSV file at `path`, which must have a header. The columns are the item
 * and then its groups, from specific to general. If the first column holds row numbers and the
 * second column holds unique values, the second column is the item; if the row number column has a
 * name, the number is also an alias of the item.
 */
Hierarchy *hierarchy_read(const char *path, Budget *budget, GError **error);
