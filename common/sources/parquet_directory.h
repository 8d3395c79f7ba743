/*
 * common/sources/parquet_directory.h: lists the part files of a Parquet dataset, as Spark, pandas
 * and DuckDB write it.
 */
#pragma once

#include <glib.h>

/*
 * Returns the sorted paths, relative to `directory`, of the part files in it and its
 * subdirectories. Names that start with _ or . are skipped. Fails if there is no part file or any
 * other file; `name` identifies `directory` in the message. Free the list with g_strfreev().
 */
[[nodiscard]] GStrv parquet_directory_list_parts(const char *directory, const char *name,
                                                 GError **error);
