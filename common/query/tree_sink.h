/* common/query/tree_sink.h: the interface that receives a miner's itemsets. */
#pragma once

#include "common/base/dictionary.h"
#include "common/query/rule_sequence.h"

typedef struct TreeSink TreeSink;

/*
 * The sizes of the itemsets in a result. Blocks may also contain itemsets of other sizes, which
 * readers skip.
 */
typedef struct {
    uint32_t min, max;
} SizeRange;

/*
 * The receiver of a miner's itemsets or rules. On failure, a method records the error in the job's
 * budget, which cancels the job.
 */
struct TreeSink {
    /* Called once, before the first block. `items` stays valid until after the last block. */
    bool (*begin)(TreeSink *sink, const Dictionary *items, SizeRange sizes, unsigned n_workers);
    /*
     * Consumes one block in the format of tree.h. Different workers call this method concurrently.
     */
    bool (*write_block)(TreeSink *sink, unsigned worker, const uint8_t *block, size_t size);
    /* Called once after the last block, unless the job has stopped. */
    bool (*end)(TreeSink *sink);
    void (*free)(TreeSink *sink);
    /* Optional. If set, the sink accepts rules instead of blocks. */
    void (*write_rule)(TreeSink *sink, unsigned worker, const Rule *rule);
    /*
     * Optional. If set, a rule query may pass all its rules as `sequence` instead of storing them
     * in the result. The sink takes ownership of `sequence`.
     */
    void (*set_rule_sequence)(TreeSink *sink, RuleSequence *sequence);
    /*
     * Optional. The sink interface of a payload other than itemsets and rules, which only that
     * payload's code casts. If it is set, the sink accepts no blocks.
     */
    void *payload_sink;
    /*
     * Whether the sink retains only the top-ranked itemsets, and raises `min_count` as itemsets
     * arrive.
     */
    bool is_top_k;
    _Atomic uint32_t min_count;
    /*
     * Whether the sink writes item labels. Labels are fetched after mining, so the patterns of
     * labelled data are not streamed to such a sink.
     */
    bool writes_labels;
    /* The result of the running query. Set by federation_execute() if the sink is its stream. */
    const struct QueryResult *result;
};

static inline void tree_sink_free(TreeSink *sink)
{
    if (sink != nullptr)
        sink->free(sink);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TreeSink, tree_sink_free)
