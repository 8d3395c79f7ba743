/* common/mining/graphs/graph_storage.h: the payload of a result whose patterns are graphs. */
#pragma once

#include "common/graph/graph_list.h"
#include "common/query/query_result.h"

typedef struct {
    GraphTree *tree; /* The patterns until they are listed or ranked; otherwise nullptr. */
    GraphList *list;
} GraphStorage;

/* Returns the storage of `result`, whose PayloadType must be that of graphs. */
static inline GraphStorage *graph_storage_get(const QueryResult *result)
{
    return result->payload;
}

/*
 * Returns graph pattern `index` of a result of graphs. Labels are ids in QueryResult.items.
 * The vertex numbering and edge order depend only on the pattern and its labels' text, so equal
 * patterns have equal representations.
 */
static inline Graph query_result_get_graph(const QueryResult *result, size_t index)
{
    return graph_storage_get(result)->list->graphs[index];
}
