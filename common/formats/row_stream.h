/*
 * common/formats/row_stream.h: passes itemsets or rules to a RowEncoder in the order in which they
 * are mined, and retains only one batch per thread.
 */
#pragma once

#include "common/formats/row_encoder.h"
#include "common/query/tree_sink.h"

/*
 * Creates a sink that writes to `output` with an encoder from `new_encoder`. TreeSink.result must
 * be set before the first pattern arrives.
 */
[[nodiscard]] TreeSink *row_stream_new(RowEncoderFactory new_encoder, ByteSink output);

/*
 * Creates a sink for a rule query only, which row_stream_finish() writes in rank order. If the
 * query provides no RuleSequence, the caller must rank the result first. If `new_encoder` is
 * nullptr, the rules are written as an aligned table.
 */
[[nodiscard]] TreeSink *row_stream_new_for_ranked_rules(RowEncoderFactory new_encoder,
                                                        ByteSink output);

/*
 * Completes the output of the row stream `sink` for the finished `result`. If the query passed no
 * patterns to `sink`, writes the patterns of `result`, which must be a list or an itemset tree.
 */
bool row_stream_finish(TreeSink *sink, const QueryResult *result, GError **error);
