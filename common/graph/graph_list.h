/* common/graph/graph_list.h: a list of fully expanded patterns, each in its canonical numbering. */
#pragma once

#include "common/graph/categories.h"
#include "common/graph/graph_tree.h"

typedef struct GraphList {
    Graph *graphs;
    size_t length, capacity;
    Arena arena; /* Storage for the labels and edges of `graphs`. */
    /* The graph categories, or nullptr unless the patterns are counted by category. */
    Categories *categories;
} GraphList;

[[nodiscard]] GraphList *graph_list_new(Budget *budget);
void graph_list_free(GraphList *list);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GraphList, graph_list_free)

/*
 * Appends a copy of `graph` to `list`. On failure, this function, graph_list_from_tree() and
 * graph_list_rank() record the error in the budget, which cancels the job.
 */
bool graph_list_add(GraphList *list, const Graph *graph);

/* Expands the patterns of `tree` into a new list, in node order. */
GraphList *graph_list_from_tree(const GraphTree *tree, bool is_directed, unsigned n_threads);

/*
 * Sorts `list` by significance if there are categories, then by descending count, ascending edge
 * count, and lexicographically by labels and edges. Retains the first `max_count` patterns, or all
 * patterns if `max_count` is 0.
 */
bool graph_list_rank(GraphList *list, size_t max_count, unsigned n_threads);

/* Removes from `list` the patterns whose count has been set to zero. */
void graph_list_remove_zero_counts(GraphList *list);

void graph_list_pack(const GraphList *list, Buffer *out);
[[nodiscard]] GraphList *graph_list_unpack(ByteReader *in, uint32_t n_labels, Budget *budget);
