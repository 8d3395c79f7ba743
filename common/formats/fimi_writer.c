#include "common/formats/fimi_writer.h"

#include "common/base/parallel.h"
#include "common/formats/fimi_lines.h"
#include "common/query/itemset_storage.h"
#include "common/query/tree.h"

enum { CHUNK_SIZE = 1 << 14 };

typedef struct {
    const QueryResult *result;
    FimiLines lines;
} FimiWriteJob;

static void write_chunk(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    FimiWriteJob *job = context;
    const QueryResult *result = job->result;
    bool has_consequent = query_result_has_consequent(result);
    g_auto(Buffer) out = {.budget = result->budget};
    size_t end = MIN((chunk + 1) * CHUNK_SIZE, query_result_get_size(result));
    for (size_t i = chunk * CHUNK_SIZE; i < end && !budget_is_stopped(result->budget); i++) {
        if (has_consequent) {
            Rule rule = query_result_get_rule(result, i);
            fimi_lines_add_rule(&job->lines, &out, &rule);
        } else {
            Itemset itemset = query_result_get_itemset(result, i);
            fimi_lines_add_itemset(&job->lines, &out, itemset.items, itemset.size, itemset.count);
        }
    }
    fimi_lines_flush(&job->lines, &out, true);
}

bool fimi_write_result(QueryResult *result, int fd, GError **error)
{
    unsigned n_threads = parallel_get_thread_count(result->query->threads);
    if (itemset_storage_get(result)->tree != nullptr) {
        g_autoptr(TreeSink) sink = fimi_sink_new(fd, result->budget);
        tree_replay(itemset_storage_get(result)->tree, result->items, sink, n_threads);
    } else if (query_result_get_size(result) > 0) {
        FimiWriteJob job = {.result = result};
        fimi_lines_init(&job.lines, fd, result->budget);
        if (fimi_lines_set_items(&job.lines, result->items))
            parallel_for(n_threads, (query_result_get_size(result) + CHUNK_SIZE - 1) / CHUNK_SIZE,
                         write_chunk, &job);
        fimi_lines_clear(&job.lines);
    }
    return budget_check(result->budget, error);
}
