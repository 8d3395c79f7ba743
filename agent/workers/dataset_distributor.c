#include "agent/workers/dataset_distributor.h"

#include "agent/workers/partitioned_snapshot.h"
#include "common/base/error.h"
#include "common/base/log.h"

struct DatasetDistributor {
    WorkerSettings settings;
    Pool *pool;
    GPtrArray *spills;
    const char *version_key;
    size_t memory_limit_bytes;
};

static bool check_datasets_distributable(const WorkerSettings *settings, const ConfigFile *file,
                                         GHashTable *sources, GError **error)
{
    for (GStrv name = settings->datasets; name != nullptr && *name != nullptr; name++) {
        if (config_file_find(file, "private", *name) != nullptr)
            return error_set(error, ERROR_BAD_CONFIG,
                             "[workers]: dataset %s is private, and masks are not applied to the "
                             "sums of workers",
                             *name);
        if (!g_hash_table_contains(sources, *name))
            return error_set(error, ERROR_BAD_CONFIG,
                             "[workers]: [dataset %s] not found; streams and uploads cannot be "
                             "distributed to workers",
                             *name);
    }
    return true;
}

void dataset_distributor_add_sources(DatasetDistributor *distributor, GHashTable *sources)
{
    const WorkerSettings *settings = &distributor->settings;
    GHashTableIter iter;
    void *name = nullptr;
    void *source = nullptr;
    g_hash_table_iter_init(&iter, sources);
    while (distributor->pool != nullptr && g_hash_table_iter_next(&iter, &name, &source)) {
        if (settings->datasets != nullptr &&
            !g_strv_contains((const char *const *)settings->datasets, name))
            continue;
        Spill *spill = partitioned_snapshot_spill_new(distributor->pool, distributor->version_key,
                                                      distributor->memory_limit_bytes);
        g_ptr_array_add(distributor->spills, spill);
        source_set_spill(source, spill, partitioned_snapshot_spill_finish);
    }
}

DatasetDistributor *dataset_distributor_open(ConfigFile *file, GHashTable *sources,
                                             const char *version_key, size_t memory_limit_bytes,
                                             GError **error)
{
    DatasetDistributor *distributor = g_new0(DatasetDistributor, 1);
    WorkerSettings *settings = &distributor->settings;
    distributor->spills =
        g_ptr_array_new_with_free_func((GDestroyNotify)partitioned_snapshot_spill_free);
    if (config_file_find(file, "workers", nullptr) == nullptr)
        return distributor;
    if (!worker_settings_read(settings, file, error) ||
        !check_datasets_distributable(settings, file, sources, error)) {
        dataset_distributor_free(distributor);
        return nullptr;
    }
    distributor->pool = pool_new(settings);
    g_autoptr(Budget) default_budget = budget_new(memory_limit_bytes, 0);
    distributor->version_key = version_key;
    distributor->memory_limit_bytes = default_budget->memory_limit_bytes;
    dataset_distributor_add_sources(distributor, sources);
    return distributor;
}

void dataset_distributor_free(DatasetDistributor *distributor)
{
    if (distributor == nullptr)
        return;
    g_ptr_array_unref(distributor->spills);
    pool_free(distributor->pool);
    worker_settings_clear(&distributor->settings);
    g_free(distributor);
}

bool dataset_distributor_check_pin(const SourcePin *pin, bool is_distributed, GError **error)
{
    return (pin->snapshot->partitioned_snapshot != nullptr) == is_distributed ||
           error_set(error, ERROR_BUSY,
                     "the dataset was reconfigured during the query; retry the query");
}

static bool restore_lost_buckets(Source *source, SourcePin *pin, Budget *budget, GError **error)
{
    const PartitionedSnapshot *partitions = pin->snapshot->partitioned_snapshot;
    if (blob_store_check_stream(pool_get_broker(partitions->pool), partitions->stream_id,
                                partitions->n_messages, budget, error))
        return true;
    if (!g_error_matches(*error, FEDMINE_ERROR, ERROR_NOT_FOUND))
        return false;
    g_clear_error(error);
    log_warning("buckets are missing from the broker; reloading them from the source");
    source_invalidate(source, pin->snapshot);
    source_pin_clear(pin);
    g_autoptr(Budget) read_budget = budget_new_child(budget, budget->memory_limit_bytes);
    return source_pin(source, read_budget, pin, error);
}

StepExecutor *dataset_distributor_open_job(Source *source, SourcePin *pin, const Query *query,
                                           Budget *budget, GError **error)
{
    if (query->plugin.name != nullptr) {
        error_set(error, ERROR_BAD_REQUEST,
                  "a plug-in requires all of a site's baskets in one process, and this dataset is "
                  "distributed over workers");
        return nullptr;
    }
    return dataset_distributor_check_pin(pin, true, error) &&
                   restore_lost_buckets(source, pin, budget, error)
               ? distributed_job_new(&pin->snapshot, query, budget, error)
               : nullptr;
}
