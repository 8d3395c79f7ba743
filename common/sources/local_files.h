/* common/sources/local_files.h: reads a local source, which may consist of several files. */
#pragma once

#include "common/sources/read_context.h"

/*
 * Returns the paths of the files that currently make up the local source of `spec`: one file, an
 * edge table and its vertex table, the files of a TUDataset, or the parts of a Parquet dataset.
 * Free the list with g_strfreev().
 */
[[nodiscard]] GStrv local_files_list_paths(const SourceSpec *spec);

/* Reads the file or directory `path`, and returns the result for source_read(). */
[[nodiscard]] GPtrArray *local_files_read(const char *path, ReadContext *read_context,
                                          GError **error);
