/*
 * common/mining/sketches/lossy_counter.h: bounds on the counts of patterns, in bounded memory.
 *
 * This is Lossy Counting (Manku and Motwani, 2002) by batches, in a mergeable form: the counter of
 * two sets of baskets is the sum of their counters, whether the sets are batches of one stream or
 * entire sites.
 */
#pragma once

#include "common/base/dictionary.h"

typedef struct {
    uint64_t low, high;
} CountBounds;

typedef struct {
    Dictionary *patterns; /* The patterns, in the format of pattern_text.h. */
    CountBounds *bounds;  /* The count bounds of each pattern, indexed by pattern id. */
    uint64_t n_baskets;
    /*
     * Upper bound on the count of any unlisted pattern, and on the width of any listed pattern's
     * bounds.
     */
    uint64_t max_error;
    /* The following fields are private. */
    size_t capacity;
    Budget *budget;
} LossyCounter;

[[nodiscard]] LossyCounter *lossy_counter_new(uint64_t n_baskets, uint64_t max_error,
                                              Budget *budget);
void lossy_counter_free(LossyCounter *counter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LossyCounter, lossy_counter_free)

/*
 * Sets the count bounds of `pattern`. On failure, this function and the following functions record
 * the error in the budget, which cancels the job.
 */
bool lossy_counter_add(LossyCounter *counter, const char *pattern, CountBounds bounds);

/*
 * Returns the sum of `a` and `b` with at most `max_patterns` patterns. Dropping patterns raises
 * `max_error`.
 */
LossyCounter *lossy_counter_sum(const LossyCounter *a, const LossyCounter *b, size_t max_patterns,
                                Budget *budget);

/*
 * These functions serialize and deserialize a counter. On malformed input, lossy_counter_unpack()
 * sets the error flag of `in`.
 */
void lossy_counter_pack(const LossyCounter *counter, Buffer *out);
[[nodiscard]] LossyCounter *lossy_counter_unpack(ByteReader *in, Budget *budget);
