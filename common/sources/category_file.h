/*
 * common/sources/category_file.h: reads a file that lists the category of each graph, one per line.
 */
#pragma once

#include "common/dataset/snapshot.h"

/*
 * Assigns the lines of `path` to the graphs of `snapshots`, in order. The snapshots must not be
 * shared yet.
 */
bool category_file_apply(const char *path, Snapshot *const *snapshots, size_t n_snapshots,
                         Budget *budget, GError **error);
