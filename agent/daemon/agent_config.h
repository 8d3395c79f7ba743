/* agent/daemon/agent_config.h: an agent's settings and dataset definitions. */
#pragma once

#include "agent/policy/policy.h"
#include "agent/privacy/private_datasets.h"
#include "common/config/settings.h"
#include "common/plugins/plugin_directory.h"
#include "common/privacy/disclosure.h"
#include "common/sources/source.h"

typedef struct {
    char *authority_path, *proxy_name;
    char *version_key;
    uint64_t thread_count, max_memory_bytes;
    uint64_t max_jobs, job_expiry_s;
    /* Names of the datasets that accept uploads, or "*" for all. nullptr means none. */
    GStrv upload_datasets;
    uint64_t max_upload_bytes, max_stored_bytes;
    Policy *policy;
    PluginDirectory plugins;
    /*
     * Maps dataset name to Source, excluding private datasets. dataset_registry_open() empties it.
     */
    GHashTable *sources;
    PrivateDatasets *private_datasets;
} AgentConfig;

extern const SectionKind agent_sections[];

/* Parses the agent's configuration file at `path`, and validates its sections and [server]. */
ConfigFile *agent_config_read_file(const char *path, GError **error);

/* Returns the source options of the [dataset] `section`, with absolute paths. */
SourceSpec *agent_config_read_source_spec(const ConfigSection *section, GError **error);

/*
 * Reads the agent's settings from `file`. `config` must be zero-initialized, and must be cleared
 * even on failure.
 */
bool agent_config_read(AgentConfig *config, ConfigFile *file, GError **error);
void agent_config_clear(AgentConfig *config);

/* The parsed [dataset] and [private] sections of a configuration file. */
typedef struct {
    GHashTable *sources; /* Maps dataset name to Source, excluding private datasets. */
    PrivateDatasets *private_datasets;
} DatasetSections;

/*
 * Reads only the dataset sections of `file`, for a reload. `datasets` must be zero-initialized, and
 * must be cleared even on failure.
 */
bool agent_config_read_datasets(const AgentConfig *config, const ConfigFile *file,
                                DatasetSections *datasets, GError **error);
void dataset_sections_clear(DatasetSections *datasets);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(DatasetSections, dataset_sections_clear)
