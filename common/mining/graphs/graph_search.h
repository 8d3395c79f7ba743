/*
 * common/mining/graphs/graph_search.h: the site side of the search for graph patterns; see steps.h.
 */
#pragma once

#include "common/mining/graphs/edge_types.h"
#include "common/protocol/count_vector.h"

typedef struct SiteGraphSearch SiteGraphSearch;

/*
 * Each of these functions handles one step. If `step` is malformed, they set its error flag. Other
 * errors are recorded in the budget, which cancels the job.
 */
[[nodiscard]] SiteGraphSearch *graph_search_new(const EdgeTypes *edge_types, ByteReader *step,
                                                Buffer *reply, unsigned n_threads, Budget *budget);
void graph_search_count_arcs(SiteGraphSearch *search, ByteReader *step, CountEncoding encoding,
                             Buffer *reply);
void graph_search_retain_arcs(SiteGraphSearch *search, ByteReader *step);

/* These functions handle STEP_GROW and STEP_COUNT_EXTENSIONS. Only they are thread-safe. */
void graph_search_extend_patterns(SiteGraphSearch *search, ByteReader *step, CountEncoding encoding,
                                  Buffer *reply);
void graph_search_count_extensions(SiteGraphSearch *search, ByteReader *step, Buffer *reply);

void graph_search_free(SiteGraphSearch *search);
