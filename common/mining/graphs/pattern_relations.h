/*
 * common/mining/graphs/pattern_relations.h: enumerates the pairs of patterns in a list that differ
 * by one edge or one label level.
 */
#pragma once

#include "common/graph/graph_list.h"

typedef enum { RELATION_EDGE_REMOVED, RELATION_LABEL_GENERALIZED } PatternRelation;

typedef struct {
    const GraphList *list;
    bool is_directed;
    unsigned n_threads;
    bool includes_edge_removal;
    /* Optional. The parent of each label, for relating patterns by label. */
    const uint32_t *label_parents;
    /*
     * Receives the list indexes of each related pair. May be called from any thread, and more than
     * once per pair.
     */
    void (*on_related_pair)(void *context, size_t specific_index, size_t general_index,
                            PatternRelation relation);
    void *context;
} PatternRelationWalk;

/*
 * Calls `options->on_related_pair` for each related pair. On failure, records the error in the
 * list's budget, which cancels the job.
 */
bool pattern_relations_walk(const PatternRelationWalk *options);

enum { PATTERN_KEY_MAX_WORDS = 1 + PATTERN_MAX_VERTICES + 3 * PATTERN_MAX_EDGES };

/* Serializes `graph` into the dictionary key `key`, and returns the key's size in bytes. */
size_t pattern_relations_write_key(const Graph *graph, uint32_t *key);
