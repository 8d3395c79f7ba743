#include "common/formats/row_stream.h"

#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"
#include "common/formats/row_writer.h"
#include "common/formats/table_writer.h"
#include "common/query/tree_expander.h"

typedef struct RowStream RowStream;

/* The rows that one worker has received but not yet written. */
typedef struct {
    RowStream *stream;
    unsigned worker;
    TreeExpander *expander;
    Buffer rules;      /* An array of Rule, whose item pointers are set only when it is flushed. */
    Buffer rule_items; /* The antecedent and consequent items of each entry of `rules`. */
} PendingRows;

struct RowStream {
    TreeSink sink;
    RowEncoderFactory new_encoder;
    ByteSink output;
    QueryResult result_view; /* A shallow copy of TreeSink.result, with the miner's items. */
    SizeRange sizes;
    RowEncoder *encoder;
    RuleSequence *rule_sequence; /* The ranked rules that the query provided, or nullptr. */
    pthread_mutex_t write_lock;
    PendingRows *pending_rows[PARALLEL_MAX_THREADS];
};

static void write_batch(const PendingRows *pending_rows, const PatternBatch *batch)
{
    RowStream *stream = pending_rows->stream;
    if (batch->n_rows == 0 || budget_is_stopped(stream->result_view.budget))
        return;
    stream->encoder->encode_batch(stream->encoder, pending_rows->worker, batch);
    MUTEX_LOCK_SCOPED(&stream->write_lock);
    stream->encoder->write_batch(stream->encoder, pending_rows->worker);
}

static void write_itemsets(void *pending_rows, const Itemset *itemsets, size_t n_itemsets)
{
    write_batch(pending_rows, &(PatternBatch){.n_rows = n_itemsets, .itemsets = itemsets});
}

static void flush_rules(PendingRows *pending_rows)
{
    Rule *rules = (Rule *)pending_rows->rules.data;
    size_t n_rules = pending_rows->rules.size / sizeof *rules;
    const uint32_t *items = (const uint32_t *)pending_rows->rule_items.data;
    for (size_t i = 0; i < n_rules; i++) {
        rules[i].antecedent.items = items;
        rules[i].consequent.items = items + rules[i].antecedent.size;
        items = rules[i].consequent.items + rules[i].consequent.size;
    }
    write_batch(pending_rows, &(PatternBatch){.n_rows = n_rules, .rules = rules});
    pending_rows->rules.size = pending_rows->rule_items.size = 0;
}

static PendingRows *get_pending_rows(RowStream *stream, unsigned worker)
{
    if (stream->pending_rows[worker] == nullptr) {
        Buffer empty_buffer = {.budget = stream->result_view.budget};
        stream->pending_rows[worker] =
            g_memdup2(&(PendingRows){stream, worker, nullptr, empty_buffer, empty_buffer},
                      sizeof(PendingRows));
    }
    return stream->pending_rows[worker];
}

/* The items of `rule` are copied, because the caller may move them before the batch is full. */
static void on_rule(TreeSink *sink, unsigned worker, const Rule *rule)
{
    RowStream *stream = (RowStream *)sink;
    PendingRows *pending_rows = get_pending_rows(stream, worker);
    size_t antecedent_bytes = rule->antecedent.size * sizeof(uint32_t);
    size_t consequent_bytes = rule->consequent.size * sizeof(uint32_t);
    uint8_t *items = buffer_reserve(&pending_rows->rule_items, antecedent_bytes + consequent_bytes);
    uint8_t *entry = buffer_reserve(&pending_rows->rules, sizeof *rule);
    if (items == nullptr || entry == nullptr)
        return;
    items = mempcpy(items, rule->antecedent.items, antecedent_bytes);
    buffer_commit(&pending_rows->rule_items,
                  mempcpy(items, rule->consequent.items, consequent_bytes));
    buffer_commit(&pending_rows->rules, mempcpy(entry, rule, sizeof *rule));
    if (pending_rows->rules.size >= stream->encoder->batch_rows * sizeof *rule)
        flush_rules(pending_rows);
}

static bool on_block(TreeSink *sink, unsigned worker, const uint8_t *block, size_t size)
{
    RowStream *stream = (RowStream *)sink;
    Budget *budget = stream->result_view.budget;
    PendingRows *pending_rows = get_pending_rows(stream, worker);
    if (pending_rows->expander == nullptr)
        pending_rows->expander = tree_expander_new(&(TreeExpanderConfig){
            dictionary_get_size(stream->result_view.items), stream->sizes, RANK_INTERVAL_ALL,
            stream->encoder->batch_rows, write_itemsets, pending_rows, budget});
    tree_expander_add_block(pending_rows->expander, block, size);
    return !budget_is_stopped(budget);
}

static bool on_begin(TreeSink *sink, const Dictionary *items, SizeRange sizes,
                     [[maybe_unused]] unsigned n_workers)
{
    RowStream *stream = (RowStream *)sink;
    stream->result_view = *sink->result;
    stream->result_view.items = (Dictionary *)items;
    stream->sizes = sizes;
    stream->encoder = stream->new_encoder(&stream->result_view, true, stream->output);
    return !budget_is_stopped(sink->result->budget);
}

static bool on_end(TreeSink *sink)
{
    RowStream *stream = (RowStream *)sink;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        PendingRows *pending_rows = stream->pending_rows[worker];
        if (pending_rows != nullptr && pending_rows->expander != nullptr)
            tree_expander_flush(pending_rows->expander);
        else if (pending_rows != nullptr)
            flush_rules(pending_rows);
    }
    return !budget_is_stopped(stream->result_view.budget);
}

static void free_sink(TreeSink *sink)
{
    RowStream *stream = (RowStream *)sink;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        g_autofree PendingRows *pending_rows = stream->pending_rows[worker];
        if (pending_rows == nullptr)
            continue;
        tree_expander_free(pending_rows->expander);
        buffer_clear(&pending_rows->rules);
        buffer_clear(&pending_rows->rule_items);
    }
    row_encoder_free(stream->encoder);
    if (stream->rule_sequence != nullptr)
        stream->rule_sequence->free(stream->rule_sequence);
    g_free(stream);
}

TreeSink *row_stream_new(RowEncoderFactory new_encoder, ByteSink output)
{
    RowStream *stream = g_new(RowStream, 1);
    *stream = (RowStream){.sink = {.begin = on_begin,
                                   .write_block = on_block,
                                   .end = on_end,
                                   .free = free_sink,
                                   .write_rule = on_rule,
                                   .writes_labels = true},
                          .new_encoder = new_encoder,
                          .output = output,
                          .write_lock = PTHREAD_MUTEX_INITIALIZER};
    return &stream->sink;
}

static void on_rule_sequence(TreeSink *sink, RuleSequence *rule_sequence)
{
    ((RowStream *)sink)->rule_sequence = rule_sequence;
}

TreeSink *row_stream_new_for_ranked_rules(RowEncoderFactory new_encoder, ByteSink output)
{
    TreeSink *sink = row_stream_new(new_encoder, output);
    sink->write_rule = nullptr;
    sink->set_rule_sequence = on_rule_sequence;
    return sink;
}

bool row_stream_finish(TreeSink *sink, const QueryResult *result, GError **error)
{
    RowStream *stream = (RowStream *)sink;
    if (stream->new_encoder == nullptr)
        return stream->rule_sequence != nullptr
                   ? table_writer_write_rule_sequence(result, stream->rule_sequence, stream->output,
                                                      error)
                   : table_writer_write(result, stream->output, error);
    if (stream->rule_sequence != nullptr)
        return row_writer_write_rule_sequence(result, stream->rule_sequence,
                                              stream->new_encoder(result, false, stream->output),
                                              error);
    const Tree *tree = query_result_get_itemset_tree(result);
    if (stream->encoder == nullptr && tree == nullptr)
        return row_writer_write(result, stream->new_encoder(result, false, stream->output), error);
    if (stream->encoder == nullptr) {
        sink->result = result;
        tree_replay(tree, result->items, sink, parallel_get_thread_count(result->query->threads));
    }
    if (!budget_is_stopped(result->budget))
        stream->encoder->write_footer(stream->encoder, result);
    return budget_check(result->budget, error);
}
