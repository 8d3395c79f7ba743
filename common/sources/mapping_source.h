/*
 * common/sources/mapping_source.h: reads graphs from the databases that a mapping file describes.
 */
#pragma once

#include "common/sources/read_context.h"

/* A mapping with its database connections. Not thread-safe. */
typedef struct MappingSource MappingSource;

/* Returns whether `path` has the extension of a mapping file. */
bool mapping_source_is_mapping_path(const char *path);

/* Creates a MappingSource. `spec` and `name` must outlive the source. */
[[nodiscard]] MappingSource *mapping_source_new(const SourceSpec *spec, const char *name);
void mapping_source_free(MappingSource *source);

/*
 * Sets `*fingerprint` to a string that changes whenever the graphs change, or to nullptr if changes
 * cannot be detected.
 */
bool mapping_source_get_fingerprint(MappingSource *source, Budget *budget, bool is_background,
                                    char **fingerprint, GError **error);

Snapshot *mapping_source_read(MappingSource *source, const ReadContext *read_context,
                              bool is_background, GError **error);

/*
 * Returns the paths of the database files that the mapping at `path` names, or an empty list if
 * `path` is not a mapping. Free the list with g_strfreev().
 */
GStrv mapping_source_list_files(const char *path);

/* Returns whether a [database] section accepts the source option `option`. */
bool mapping_source_accepts_option(const char *option);

/* Returns the tables of `database`, like catalog_read(). */
GPtrArray *mapping_source_read_catalog(const SourceSpec *database, const char *name, Budget *budget,
                                       GError **error);
