#include "common/formats/row_writer.h"

#include "common/base/parallel.h"
#include "common/formats/parallel_writer.h"
#include "common/query/tree_ranking.h"

/* A decoded and encoded rule occupies about 300 bytes in each thread. */
enum { MAX_RULE_BATCH_ROWS = 1 << 14 };

typedef struct {
    const QueryResult *result;
    RowEncoder *encoder;
    size_t n_rows; /* The number of rows in the result's list, or in the current pass. */
    /* The source of the rows. Both members are nullptr if the rows come from the result's list. */
    TreeRanking *ranking;
    RuleSequence *rule_sequence;
} RowWriter;

static void encode_chunk(void *context, size_t chunk, unsigned worker)
{
    const RowWriter *writer = context;
    PatternBatch batch = {.start = chunk * writer->encoder->batch_rows};
    batch.n_rows = MIN(writer->encoder->batch_rows, writer->n_rows - batch.start);
    if (writer->ranking != nullptr)
        batch.itemsets = tree_ranking_read(writer->ranking, worker, batch.start, batch.n_rows);
    if (writer->rule_sequence != nullptr)
        batch.rules = writer->rule_sequence->read_rules(writer->rule_sequence, worker, batch.start,
                                                        batch.n_rows);
    if (!budget_is_stopped(writer->result->budget))
        writer->encoder->encode_batch(writer->encoder, worker, &batch);
}

static void write_chunk(void *context, unsigned worker)
{
    const RowWriter *writer = context;
    writer->encoder->write_batch(writer->encoder, worker);
}

static void write_rows(RowWriter *writer, unsigned n_threads)
{
    size_t batch_rows = writer->encoder->batch_rows;
    parallel_writer_run(&(ChunkWriteJob){encode_chunk, write_chunk, writer,
                                         (writer->n_rows + batch_rows - 1) / batch_rows, n_threads,
                                         writer->result->budget});
}

bool row_writer_write(const QueryResult *result, RowEncoder *encoder, GError **error)
{
    g_autoptr(RowEncoder) owned_encoder = encoder;
    unsigned n_threads = parallel_get_thread_count(result->query->threads);
    const Tree *tree = query_result_get_itemset_tree(result);
    g_autoptr(TreeRanking) ranking =
        tree != nullptr ? tree_ranking_new(tree, dictionary_get_size(result->items), n_threads)
                        : nullptr;
    RowWriter writer = {result, owned_encoder, query_result_get_size(result), ranking, nullptr};
    if (ranking == nullptr)
        write_rows(&writer, n_threads);
    while (ranking != nullptr && (writer.n_rows = tree_ranking_run_pass(ranking)) > 0)
        write_rows(&writer, n_threads);
    if (!budget_is_stopped(result->budget))
        encoder->write_footer(encoder, result);
    return budget_check(result->budget, error);
}

void row_writer_write_rule_pass(const QueryResult *result, RuleSequence *rule_sequence,
                                size_t n_rules, RowEncoder *encoder)
{
    encoder->batch_rows = MIN(encoder->batch_rows, MAX_RULE_BATCH_ROWS);
    write_rows(&(RowWriter){result, encoder, n_rules, .rule_sequence = rule_sequence},
               parallel_get_thread_count(result->query->threads));
}

bool row_writer_write_rule_sequence(const QueryResult *result, RuleSequence *rule_sequence,
                                    RowEncoder *encoder, GError **error)
{
    g_autoptr(RowEncoder) owned_encoder = encoder;
    for (size_t n_rules = 0; (n_rules = rule_sequence->run_pass(rule_sequence)) > 0;)
        row_writer_write_rule_pass(result, rule_sequence, n_rules, owned_encoder);
    if (!budget_is_stopped(result->budget))
        encoder->write_footer(encoder, result);
    return budget_check(result->budget, error);
}
