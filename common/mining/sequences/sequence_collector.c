#include "common/mining/sequences/sequence_collector.h"

#include "common/mining/sequences/pattern_counter.h"
#include "common/mining/sequences/sequence_codec.h"
#include "common/mining/sequences/sequence_search.h"
#include "common/mining/sequences/sequence_storage.h"

typedef struct {
    alignas(64) SequenceCodec codec;
    Buffer encoded_patterns;
    uint32_t pending_pattern_count;
} WorkerPatterns;

typedef struct {
    SequenceSink sink;
    Budget *budget;
    WorkerPatterns *workers;
    unsigned worker_count;
    _Atomic uint64_t pattern_count;
} SequenceCollector;

static bool begin_output(SequenceSink *sink, [[maybe_unused]] const Dictionary *items,
                         unsigned worker_count)
{
    SequenceCollector *collector = (SequenceCollector *)sink;
    collector->workers =
        g_aligned_alloc(worker_count, sizeof(WorkerPatterns), alignof(WorkerPatterns));
    collector->worker_count = worker_count;
    for (unsigned worker = 0; worker < worker_count; worker++)
        collector->workers[worker] = (WorkerPatterns){.codec.budget = collector->budget,
                                                      .encoded_patterns.budget = collector->budget};
    return true;
}

static bool add_pattern(SequenceSink *sink, unsigned worker, const SequenceElement *elements,
                        uint32_t size, uint32_t count)
{
    SequenceCollector *collector = (SequenceCollector *)sink;
    WorkerPatterns *patterns = &collector->workers[worker];
    SequencePattern pattern = {.elements = elements, .size = size, .count = count};
    return pattern_counter_increment(&collector->pattern_count, &patterns->pending_pattern_count,
                                     collector->budget) &&
           sequence_codec_encode(&patterns->codec, &pattern, &patterns->encoded_patterns);
}

bool sequence_collector_run(QueryResult *result, const Query *query, SiteGroup *group,
                            GError **error)
{
    SequenceStorage *storage = sequence_storage_get(result);
    SequenceCollector collector = {{begin_output, add_pattern}, .budget = result->budget};
    query_result_clear_patterns(result);
    bool is_complete = sequence_search_run(result, query, group, &collector.sink, error);
    for (unsigned worker = 0; worker < collector.worker_count; worker++) {
        WorkerPatterns *patterns = &collector.workers[worker];
        if (is_complete && pattern_counter_flush(&collector.pattern_count,
                                                 &patterns->pending_pattern_count, result->budget))
            buffer_append(&storage->encoded_patterns, patterns->encoded_patterns.data,
                          patterns->encoded_patterns.size);
        buffer_clear(&patterns->encoded_patterns);
        sequence_codec_clear(&patterns->codec);
    }
    g_aligned_free(collector.workers);
    storage->encoded_pattern_count = collector.pattern_count;
    return is_complete && budget_check(result->budget, error);
}
