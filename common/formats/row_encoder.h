/*
 * common/formats/row_encoder.h: the interface of an output format that encodes batches of rows in
 * parallel. The rows may come from a ranked list, a compact tree, or a running miner.
 */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/formats/columns.h"

/*
 * Consecutive output rows. If `itemsets` and `rules` are both nullptr, the rows are the patterns of
 * the result from index `start`.
 */
typedef struct {
    size_t start, n_rows;
    /* Itemsets whose other columns are all numbers that depend only on Itemset.count. */
    const Itemset *itemsets;
    const Rule *rules;
} PatternBatch;

/* Fills `record` with row `row` of `batch`, whose patterns belong to `result`. */
static inline void pattern_batch_load_record(const PatternBatch *batch, const QueryResult *result,
                                             size_t row, PatternRecord *record)
{
    if (batch->itemsets != nullptr)
        record->rule =
            (Rule){batch->itemsets[row], .counts = {.joint_count = batch->itemsets[row].count,
                                                    .baskets = result->baskets}};
    else if (batch->rules != nullptr)
        record->rule = batch->rules[row];
    else
        result->query->type->load_record(result, batch->start + row, record);
}

/* Returns the end of the run of rows from `row` whose numeric columns are known to be equal. */
static inline size_t pattern_batch_find_run_end(const PatternBatch *batch, size_t row)
{
    size_t end = row + 1;
    while (batch->itemsets != nullptr && end < batch->n_rows &&
           batch->itemsets[end].count == batch->itemsets[row].count)
        end++;
    return end;
}

typedef struct RowEncoder RowEncoder;

/*
 * An implementation embeds this struct as its first member. On failure, a method records the error
 * in the result's budget, which cancels the job.
 */
struct RowEncoder {
    size_t batch_rows; /* The preferred number of rows in a batch. */
    /* Encodes the non-empty `batch` into memory of `worker`. Workers call this concurrently. */
    void (*encode_batch)(RowEncoder *encoder, unsigned worker, const PatternBatch *batch);
    /* Writes the batch that `worker` encoded last. Calls are never concurrent. */
    void (*write_batch)(RowEncoder *encoder, unsigned worker);
    /* Writes the bytes that follow the last row, given the metadata of the finished `result`. */
    void (*write_footer)(RowEncoder *encoder, const QueryResult *result);
    void (*free)(RowEncoder *encoder);
};

/*
 * Creates an encoder for the borrowed `result`, and writes the format's header to `sink`. If
 * `is_streamed` is set, the query is still running: `result` has its query, basket count and items,
 * but no patterns, and is valid only until write_footer is called. If the result's budget is
 * stopped afterwards, the encoder may only be freed.
 */
typedef RowEncoder *(*RowEncoderFactory)(const QueryResult *result, bool is_streamed,
                                         ByteSink sink);

static inline void row_encoder_free(RowEncoder *encoder)
{
    if (encoder != nullptr)
        encoder->free(encoder);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RowEncoder, row_encoder_free)

/*
 * Writes `size` `bytes` to `sink` unless `budget` is stopped. On failure, records the error in
 * `budget`, which cancels the job.
 */
static inline void row_encoder_write_bytes(ByteSink sink, const void *bytes, size_t size,
                                           Budget *budget)
{
    GError *error = nullptr;
    if (!budget_is_stopped(budget) && !sink.write(sink.context, bytes, size, &error))
        budget_stop(budget, error);
}
