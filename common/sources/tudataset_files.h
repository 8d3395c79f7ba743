/*
 * common/sources/tudataset_files.h: finds the files of a TUDataset, a graph collection that is
 * stored as NAME_A.txt, NAME_graph_indicator.txt and optional label files.
 */
#pragma once

#include <glib.h>

typedef enum {
    TUDATASET_EDGES,
    TUDATASET_GRAPH_INDICATOR,
    TUDATASET_VERTEX_LABELS,
    TUDATASET_EDGE_LABELS,
    TUDATASET_GRAPH_LABELS,
    N_TUDATASET_FILES,
} TudatasetFileKind;

/* The path or archive entry name of each file of a dataset, or nullptr for an absent file. */
typedef struct {
    char *paths[N_TUDATASET_FILES];
} TudatasetFiles;

void tudataset_files_clear(TudatasetFiles *files);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TudatasetFiles, tudataset_files_clear)

/*
 * Returns the number of datasets among the nullptr-terminated `paths`. If there is exactly one,
 * stores its files in `files`, which must be zeroed.
 */
unsigned tudataset_files_select(const char *const *paths, TudatasetFiles *files);

/*
 * Like tudataset_files_select(), for the local `path`, which is one file of a dataset or a
 * directory. A dataset may be nested two directories deep, as in NAME/NAME/raw.
 */
unsigned tudataset_files_find(const char *path, TudatasetFiles *files);

/* Returns whether the name and the NUL-terminated `head` of a file mark it as part of a dataset. */
bool tudataset_files_detect(const char *name, const char *head);
