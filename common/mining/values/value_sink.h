/* common/mining/values/value_sink.h: the receiver of the itemsets of a high-utility search. */
#pragma once

#include "common/base/dictionary.h"
#include "common/query/pattern.h"

/* An itemset that consists of a prefix and `item`. */
typedef struct {
    uint32_t item, count;
    int64_t value;
} ValuedExtension;

/*
 * An implementation embeds this struct as its first member. A method that fails records the error
 * in the job's budget, which cancels the job.
 */
typedef struct ValueSink ValueSink;

struct ValueSink {
    /* Called once, first. Values are in units of 10^-`scale`. `items` outlives the search. */
    void (*begin_output)(ValueSink *sink, const Dictionary *items, unsigned scale,
                         unsigned worker_count);
    /*
     * Receives `extension_count` `extensions` of `prefix`, whose items are in any order. Calls with
     * different values of `worker` may be concurrent.
     */
    void (*add_itemsets)(ValueSink *sink, unsigned worker, Itemset prefix,
                         const ValuedExtension *extensions, uint32_t extension_count);
    /* The value below which itemsets are discarded. A top-K sink raises it during the search. */
    _Atomic int64_t min_value;
    bool is_top_k;
};
