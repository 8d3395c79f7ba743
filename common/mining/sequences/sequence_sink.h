/* common/mining/sequences/sequence_sink.h: the receiver of the patterns of a sequence search. */
#pragma once

#include "common/query/query_result.h"
#include "common/query/sequence_element.h"

/*
 * An implementation embeds this struct as its first member. A method that fails records the error
 * in the job's budget, which cancels the job.
 */
typedef struct SequenceSink SequenceSink;

struct SequenceSink {
    /* Called once before `add_pattern`. `items` is sorted by text, and outlives the sink. */
    bool (*begin_output)(SequenceSink *sink, const Dictionary *items, unsigned worker_count);
    /*
     * Receives the pattern of `size` `elements` that `count` sequences support, and applies the
     * result limit. Calls with different values of `worker` may be concurrent. Patterns may arrive
     * in any order; depth-first order is the fastest.
     */
    bool (*add_pattern)(SequenceSink *sink, unsigned worker, const SequenceElement *elements,
                        uint32_t size, uint32_t count);
};
