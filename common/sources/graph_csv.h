/*
 * common/sources/graph_csv.h: reads graphs from a CSV file of edges and an optional CSV file of
 * vertices.
 */
#pragma once

#include "common/sources/read_context.h"
#include "common/text/csv_sample.h"

/*
 * Returns the path of the vertex file: the "vertex-file" option, or else a file in the source's
 * directory whose name has "vertices" or "nodes" instead of "edges". Returns nullptr if there is
 * none. Free it with g_free().
 */
char *graph_csv_find_vertex_path(const SourceSpec *spec);

/* Returns whether the sampled file is a table of edges. */
bool graph_csv_is_edge_table(const CsvSample *sample, const SourceSpec *spec);

/*
 * Reads the graphs. `delimiter` is the configured delimiter or zero, and also applies to the vertex
 * file.
 */
Snapshot *graph_csv_read(const TextFile *file, const CsvSample *sample, char delimiter,
                         const ReadContext *read_context, GError **error);
