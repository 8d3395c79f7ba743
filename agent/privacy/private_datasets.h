/*
 * agent/privacy/private_datasets.h: an agent's private datasets.
 *
 * Their sources are stored here, separately from the other sources, so their baskets are accessible
 * only through a masked job or a release job. Thread-safe.
 */
#pragma once

#include "agent/privacy/masked_job.h"
#include "agent/publication/publisher.h"

typedef struct PrivateDataset PrivateDataset;
typedef struct PrivateDatasets PrivateDatasets;

/*
 * Moves each dataset that has a [private] section in `file` out of `sources`, which maps name to
 * Source.
 */
PrivateDatasets *private_datasets_read(const ConfigFile *file, GHashTable *sources,
                                       size_t memory_limit_bytes, GError **error);
void private_datasets_free(PrivateDatasets *datasets);

/*
 * Swaps the contents of `datasets` and `new_datasets`. No other thread may be using `new_datasets`.
 */
void private_datasets_swap(PrivateDatasets *datasets, PrivateDatasets *new_datasets);

/* Returns a new reference to the private dataset named `dataset`, or nullptr if there is none. */
PrivateDataset *private_datasets_find(PrivateDatasets *datasets, const char *dataset);
void private_dataset_unref(PrivateDataset *private_dataset);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PrivateDataset, private_dataset_unref)

/* Returns the member list and catalog, borrowed from `private_dataset`. */
AggregationGroup *private_dataset_get_group(const PrivateDataset *private_dataset);

/* Returns the source's person-column setting, or nullptr if the protected unit is a basket. */
const char *private_dataset_get_person_column(const PrivateDataset *private_dataset);

/*
 * Returns a reference to all baskets of the source, for a release job. Parser notes, items outside
 * the catalog and the cause of a failure are only logged.
 */
Snapshot *private_dataset_read_all(PrivateDataset *private_dataset, Budget *read_budget,
                                   GError **error);

bool private_datasets_contains(PrivateDatasets *datasets, const char *dataset);

/* Fails if `dataset` is private. `operation_name` is passed to allowlist_reject_operation(). */
bool private_datasets_check_public(PrivateDatasets *datasets, const char *dataset,
                                   const char *operation_name, GError **error);

/*
 * Pins the dataset like source_pin(), but stores in `public_pin` only what may be disclosed: the
 * version, the as-of time, and an empty snapshot with the case-folding and binning settings. Error
 * details are logged instead of returned. If a floor is set, the version identifies the published
 * blocks.
 */
bool private_dataset_pin_metadata(PrivateDataset *private_dataset, const PublishRequest *request,
                                  Budget *read_budget, SourcePin *public_pin, GError **error);

/* Pins the dataset like private_dataset_pin_metadata(), and starts a masked job on that version. */
StepExecutor *private_dataset_open_job(PrivateDataset *private_dataset,
                                       const PublishRequest *request, const Query *query,
                                       unsigned thread_count, Budget *read_budget, Budget *budget,
                                       SourcePin *public_pin, GError **error);
