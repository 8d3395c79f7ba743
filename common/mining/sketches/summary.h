/*
 * common/mining/sketches/summary.h: summarizes the entire history of a stream in fixed memory. Not
 * thread-safe.
 */
#pragma once

#include "common/config/settings.h"
#include "common/mining/sketches/lossy_counter.h"
#include "common/mining/sketches/reservoir.h"

typedef struct {
    uint64_t error_ppm, max_patterns, sample_size;
} SummaryLimits;

/* The settings of the [summaries] section. */
extern const Setting summary_settings[];

typedef struct {
    /* A uniform sample of the stream, which also stores the total number of baskets added. */
    Reservoir sample;
    /* The following fields are private. */
    const SummaryLimits *limits;
    /* The counters of single items and of longer itemsets, excluding the open batch. */
    LossyCounter *counters[2];
    GPtrArray *batch; /* The Segments of the open batch. */
    size_t batch_basket_count, batch_entry_count;
} Summary;

[[nodiscard]] Summary *summary_new(const SummaryLimits *limits, uint64_t seed);
void summary_free(Summary *summary);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Summary, summary_free)

/*
 * Adds `baskets` to the open batch, and holds a reference to the segment until the batch is closed.
 */
void summary_add(Summary *summary, Segment *baskets);

/* Returns whether the open batch is large enough to be closed. */
bool summary_is_batch_full(const Summary *summary);

/*
 * Mines the open batch and adds its counts to the counters. If mining exceeds `memory_limit_bytes`,
 * the counters' error bounds are widened instead.
 */
void summary_close_batch(Summary *summary, size_t memory_limit_bytes);

/*
 * Returns the counter of single items or, if `should_count_itemsets` is true, of itemsets of two or
 * more items. Returns nullptr if `budget` is exhausted or the job is cancelled.
 */
LossyCounter *summary_compute_counter(const Summary *summary, bool should_count_itemsets,
                                      Budget *budget);

/*
 * These functions serialize and deserialize a summary. No batch may be open. summary_unpack()
 * requires a newly created summary, and sets the error flag of `in` on malformed input.
 */
void summary_pack(const Summary *summary, Buffer *out);
void summary_unpack(Summary *summary, ByteReader *in);
