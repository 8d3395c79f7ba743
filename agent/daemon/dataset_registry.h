/* agent/daemon/dataset_registry.h: a site's datasets by name, and the operations on their uploads.
 */
#pragma once

#include "agent/daemon/agent_config.h"
#include "agent/streams/stream.h"
#include "agent/summaries/snapshot_history.h"
#include "common/soap/service.h"

/* The datasets of a site, indexed by name. Thread-safe. */
typedef struct DatasetRegistry DatasetRegistry;

/*
 * Opens the registry. `config` must outlive it. The disk is not accessed if the site has never
 * accepted uploads.
 */
[[nodiscard]] DatasetRegistry *dataset_registry_open(const AgentConfig *config,
                                                     const char *state_directory, GError **error);
void dataset_registry_free(DatasetRegistry *registry);

/* Registers `streams`, so that uploads to a stream's name are rejected from now on. */
void dataset_registry_set_streams(DatasetRegistry *registry, Streams *streams);

/* Returns whether a source or an upload exists for `dataset`. */
bool dataset_registry_has_dataset(DatasetRegistry *registry, const char *dataset);

/* Fails with ERROR_NOT_FOUND unless a source or an upload exists for `dataset`. */
bool dataset_registry_check_exists(DatasetRegistry *registry, const char *dataset, GError **error);

/*
 * Validates `file` before a reload. Fails if a section conflicts with a stream or with existing
 * uploads.
 */
bool dataset_registry_check_datasets(DatasetRegistry *registry, const ConfigFile *file,
                                     GError **error);

/*
 * Replaces all sources with `sources`, which maps dataset name to Source. Running jobs retain their
 * old sources.
 */
void dataset_registry_set_sources(DatasetRegistry *registry, GHashTable *sources);

/* Adds the names of the datasets that have uploads to the set `names`. The strings are borrowed. */
void dataset_registry_add_names(DatasetRegistry *registry, GHashTable *names);

/*
 * Returns a new reference to the dataset's source if it is distributed over workers, otherwise
 * nullptr.
 */
Source *dataset_registry_get_distributed_source(DatasetRegistry *registry, const char *dataset);

/* Pins the dataset like source_pin(), including its uploads. */
bool dataset_registry_pin_snapshot(DatasetRegistry *registry, const char *dataset, Budget *budget,
                                   SourcePin *pin, GError **error);

bool dataset_registry_handle_upload(DatasetRegistry *registry, SnapshotHistory *snapshot_history,
                                    ServerCall *call, struct _fm__UploadResponse *response,
                                    GError **error);
void dataset_registry_list_uploads(DatasetRegistry *registry, ServerCall *call, const char *dataset,
                                   struct _site__ListFilesResponse *response);
bool dataset_registry_remove_upload(DatasetRegistry *registry,
                                    const struct _site__RemoveFile *request,
                                    struct _site__RemoveFileResponse *response, GError **error);

/*
 * Records in the removal log that the stream `dataset` is about to be erased. Does nothing if
 * `dataset` is nullptr or is not a stream.
 */
void dataset_registry_log_stream_removal(DatasetRegistry *registry, const char *dataset);

/*
 * Handles GetInventory: lists the datasets that have stored data and those that had data removed.
 * Allocates the strings of `response` in `soap`. Fails if the removal log cannot be read.
 */
[[nodiscard]] bool dataset_registry_get_inventory(DatasetRegistry *registry, struct soap *soap,
                                                  struct _site__GetInventoryResponse *response,
                                                  GError **error);
