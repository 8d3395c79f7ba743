/*
 * agent/workers/reducers.h: sums the replies of buckets. Each reducers_add_ function is a
 * ReplyHandler.
 */
#pragma once

#include "common/base/dictionary.h"
#include "common/protocol/count_vector.h"

/* The accumulator for the replies to one step. Initialize it with reducers_init(). */
typedef struct {
    /*
     * Depending on the step: summed counts, basket counts by length, or the parent of each label.
     */
    CountVector counts;
    Dictionary *names;
    CountVector named_counts; /* Counts indexed by id in `names`. */
    uint64_t n_baskets;
    bool is_initialized, has_mixed_edge_types, has_categories;
} ReplySums;

ReplySums reducers_init(Budget *budget);
void reducers_clear(ReplySums *sums);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReplySums, reducers_clear)

/* Adds a reply that is, or ends with, a count vector. */
void reducers_add_counts(void *context, uint32_t n_baskets, ByteReader *reply);
void reducers_put_counts(ReplySums *sums, Buffer *reply);

/*
 * Adds a reply to a STEP_SELECT_CANDIDATE_ITEMS with zero slack. reducers_put_items() writes the
 * items whose count exceeds `local_slack`.
 */
void reducers_add_items(void *context, uint32_t n_baskets, ByteReader *reply);
void reducers_put_items(const ReplySums *sums, uint32_t local_slack, Buffer *reply);

void reducers_add_description(void *context, uint32_t n_baskets, ByteReader *reply);
void reducers_put_description(ReplySums *sums, Buffer *reply);

/* Adds a reply to STEP_USE_EDGE_TYPES. */
void reducers_add_graph_properties(void *context, uint32_t n_baskets, ByteReader *reply);
void reducers_put_graph_properties(ReplySums *sums, Buffer *reply);

/* Adds a reply to STEP_START_GRAPH_SEARCH. */
void reducers_add_parents(void *context, uint32_t n_baskets, ByteReader *reply);
void reducers_put_parents(ReplySums *sums, Buffer *reply);
