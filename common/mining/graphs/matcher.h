/*
 * common/mining/graphs/matcher.h: subgraph isomorphism test by backtracking.
 *
 * The matcher replaces stored embeddings in graphs that have too many embeddings of a pattern. In
 * such graphs the first match is usually found immediately.
 */
#pragma once

#include "common/graph/pattern_extension.h"
#include "common/mining/graphs/graph_index.h"

typedef struct MatchPlan MatchPlan;

/*
 * Orders the vertices of `pattern` plus `edge` so that an unsuccessful search fails early. Returns
 * nullptr if the budget is exhausted.
 */
const MatchPlan *matcher_build_plan(const ArcTable *table, const ExtendablePattern *pattern,
                                    CodeEdge edge, Arena *arena);

typedef struct {
    /* For each graph vertex, whether it is mapped. All flags are false between calls. */
    bool *is_vertex_used;
    /*
     * Total steps of the job's long backtracking searches. Exceeding the step limit records an
     * error in `budget`, which cancels the job.
     */
    _Atomic uint64_t *total_steps;
    Budget *budget;
} Matcher;

bool matcher_has_match(const Matcher *matcher, const MatchPlan *plan, const IndexedGraph *graph);
