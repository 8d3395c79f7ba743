#include "proxy/sites/removal_tracker.h"

#include "common/base/error.h"

/*
 * Number of counter buckets. Datasets are assigned to buckets by hash; a collision causes at most
 * an unnecessary retry.
 */
constexpr size_t BUCKET_COUNT = 256;
constexpr unsigned long POLL_INTERVAL_US = 2000;

typedef struct RemovalCounters {
    _Atomic uint64_t start_counts[REMOVAL_KIND_COUNT], end_counts[REMOVAL_KIND_COUNT];
} RemovalCounters;

struct RemovalTracker {
    RemovalCounters buckets[BUCKET_COUNT];
    RemovalCounters total_counters;
};

RemovalTracker *removal_tracker_new(void)
{
    return g_new0(RemovalTracker, 1);
}

static size_t get_bucket_index(const char *dataset)
{
    return g_str_hash(dataset) % BUCKET_COUNT;
}

void removal_tracker_begin(RemovalTracker *tracker, const char *dataset, RemovalKind kind)
{
    tracker->buckets[get_bucket_index(dataset)].start_counts[kind]++;
    tracker->total_counters.start_counts[kind]++;
}

void removal_tracker_end(RemovalTracker *tracker, const char *dataset, RemovalKind kind)
{
    tracker->buckets[get_bucket_index(dataset)].end_counts[kind]++;
    tracker->total_counters.end_counts[kind]++;
}

static RemovalCheckpoint read_checkpoint(const RemovalCounters *counters, unsigned retry_count)
{
    RemovalCheckpoint checkpoint = {counters, .retry_count = retry_count};
    for (RemovalKind kind = 0; kind < REMOVAL_KIND_COUNT; kind++)
        checkpoint.end_counts[kind] = counters->end_counts[kind];
    return checkpoint;
}

RemovalCheckpoint removal_tracker_get_checkpoint(const RemovalTracker *tracker, const char *dataset)
{
    return read_checkpoint(dataset != nullptr ? &tracker->buckets[get_bucket_index(dataset)]
                                              : &tracker->total_counters,
                           0);
}

bool removal_checkpoint_has_overlap(RemovalCheckpoint checkpoint, RemovalKind kind)
{
    return checkpoint.counters->start_counts[kind] != checkpoint.end_counts[kind];
}

bool removal_checkpoint_wait_for_retry(RemovalCheckpoint checkpoint, bool has_failed,
                                       const Budget *budget)
{
    bool may_be_inconsistent =
        removal_checkpoint_has_overlap(checkpoint, REMOVAL_INCREMENTAL) ||
        (has_failed && removal_checkpoint_has_overlap(checkpoint, REMOVAL_ATOMIC));
    if (!may_be_inconsistent || (has_failed && budget_is_stopped(budget)))
        return false;
    for (RemovalKind kind = 0; kind < REMOVAL_KIND_COUNT; kind++) {
        uint64_t start_count = checkpoint.counters->start_counts[kind];
        while (checkpoint.counters->end_counts[kind] < start_count && !budget_is_stopped(budget))
            g_usleep(POLL_INTERVAL_US);
    }
    return true;
}

bool removal_checkpoint_prepare_retry(RemovalCheckpoint *checkpoint, const Budget *budget,
                                      GError **error)
{
    if (!removal_checkpoint_wait_for_retry(*checkpoint, *error != nullptr, budget))
        return false;
    g_clear_error(error);
    *checkpoint = read_checkpoint(checkpoint->counters, checkpoint->retry_count + 1);
    return budget_check(budget, error) &&
           (checkpoint->retry_count <= REMOVAL_MAX_RETRY_COUNT ||
            error_set(error, ERROR_BUSY,
                      "a concurrent data removal invalidated the query and each of its %u retries; "
                      "retry later",
                      REMOVAL_MAX_RETRY_COUNT));
}
