/* common/sources/tudataset.h: reads the graphs of a TUDataset. */
#pragma once

#include "common/sources/read_context.h"
#include "common/sources/tudataset_files.h"

/* Opens the file or archive entry `path`. The caller frees the result with text_file_free(). */
typedef TextFile *(*TudatasetOpener)(void *context, const char *path, GError **error);

/*
 * Reads the dataset that consists of `files`, each of which is opened with `open_file`. Graph
 * labels become categories. If every edge is listed in both directions, each pair is one edge.
 * Returns the result for source_read().
 */
[[nodiscard]] GPtrArray *tudataset_read(const TudatasetFiles *files, TudatasetOpener open_file,
                                        void *open_context, const ReadContext *read_context,
                                        GError **error);
