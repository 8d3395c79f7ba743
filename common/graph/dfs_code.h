/*
 * common/graph/dfs_code.h: the canonical depth-first numbering of a pattern (minimum DFS code).
 *
 * For each vertex, the code of a numbering lists its parent (a deeper parent sorts first), the key
 * of the edge from the parent, and its back edges to earlier vertices. The minimum code identifies
 * the pattern.
 */
#pragma once

#include "common/graph/pattern_extension.h"

typedef struct DfsCanonicalizer DfsCanonicalizer;

/*
 * Creates a canonicalizer, which is not thread-safe. If a pattern is too symmetric to canonicalize
 * within the step limit, the canonicalizer records an error in `budget`, which cancels the job.
 */
[[nodiscard]] DfsCanonicalizer *dfs_code_new(Budget *budget);
void dfs_code_free(DfsCanonicalizer *canonicalizer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DfsCanonicalizer, dfs_code_free)

/* Loads the pattern that dfs_code_is_minimal() extends. */
void dfs_code_load(DfsCanonicalizer *self, const ArcTable *table, const ExtendablePattern *pattern);

/*
 * Returns whether the loaded pattern plus `edge` has the minimum DFS code. The search generates
 * each pattern only from its minimum DFS code, which avoids duplicates.
 */
bool dfs_code_is_minimal(DfsCanonicalizer *self, const ArcTable *table, CodeEdge edge);

/*
 * Returns the connected `graph` in its minimum numbering by label id, with the edges in code order.
 * The result is valid until the next call.
 */
Graph dfs_code_canonicalize(DfsCanonicalizer *self, const Graph *graph, bool is_directed);
