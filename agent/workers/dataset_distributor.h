/*
 * agent/workers/dataset_distributor.h: distributes an agent's datasets to the worker pool named in
 * its [workers] section.
 */
#pragma once

#include "agent/workers/distributed_job.h"
#include "common/config/config_file.h"
#include "common/sources/source.h"

typedef struct DatasetDistributor DatasetDistributor;

/*
 * Configures the selected `sources`, a table keyed by name, to spill their baskets to the pool. The
 * result must outlive the sources and all their snapshots, and `version_key` must outlive their
 * reads. Does nothing if there is no [workers] section.
 */
[[nodiscard]] DatasetDistributor *dataset_distributor_open(ConfigFile *file, GHashTable *sources,
                                                           const char *version_key,
                                                           size_t memory_limit_bytes,
                                                           GError **error);
void dataset_distributor_free(DatasetDistributor *distributor);

/* Configures the `sources` of a reload, like dataset_distributor_open(). */
void dataset_distributor_add_sources(DatasetDistributor *distributor, GHashTable *sources);

/*
 * Fails if `pin` does not match `is_distributed`, which happens when a reload has just replaced the
 * dataset's source.
 */
bool dataset_distributor_check_pin(const SourcePin *pin, bool is_distributed, GError **error);

/*
 * Opens a job on `pin`, which must come from a spilling source. If the broker has lost the buckets,
 * the source is read again. The snapshot in `pin` is replaced with the job's item counts.
 */
StepExecutor *dataset_distributor_open_job(Source *source, SourcePin *pin, const Query *query,
                                           Budget *budget, GError **error);
