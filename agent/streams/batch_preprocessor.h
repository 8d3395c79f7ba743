/*
 * agent/streams/batch_preprocessor.h: converts a sender's batch into the batches that the stream
 * stores.
 */
#pragma once

#include "agent/streams/stream_config.h"

/* Event counts of a batch, by outcome. */
typedef struct {
    uint64_t n_accepted, n_filtered, n_late, n_overload_dropped;
    /* True if the batch was received before. The counts are then those of the first delivery. */
    bool is_duplicate;
} AppendResult;

/*
 * Validates each event, timestamps those without a time, drops late events, and applies the
 * stream's filters and transforms. `stream_time_us` is the stream's current event time.
 *
 * Returns a list of non-empty batches of bounded size, and adds the counts to `result`. One invalid
 * event fails the entire batch with ERROR_BAD_DATA, and the message gives its position.
 */
GPtrArray *batch_preprocessor_prepare(const StreamRules *rules, const Buffer *input,
                                      int64_t stream_time_us, AppendResult *result, Budget *budget,
                                      GError **error);
