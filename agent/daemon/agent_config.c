#include "agent/daemon/agent_config.h"

#include "agent/enrollment/proxy_dialer.h"
#include "agent/streams/stream_config.h"
#include "common/base/error.h"
#include "common/base/memory_pool.h"
#include "common/base/parallel.h"
#include "common/crypto/secret.h"
#include "common/daemon/daemon.h"
#include "common/daemon/worker_settings.h"
#include "common/mining/sketches/summary.h"
#include "common/soap/server.h"

#define FIELD(type, member) SETTING_##type, offsetof(AgentConfig, member)

static const Setting agent_settings[] = {
    {"authority", FIELD(PATH, authority_path), SETTING_REQUIRED},
    {"proxy-name", FIELD(TEXT, proxy_name), "proxy"},
    {"version-key", FIELD(TEXT, version_key), nullptr},
    {"threads", FIELD(NUMBER, thread_count), nullptr},
    {"max-memory", FIELD(BYTES, max_memory_bytes), nullptr},
    {"max-jobs", FIELD(NUMBER, max_jobs), "256"},
    {"job-expiry", FIELD(NUMBER, job_expiry_s), "900"},
    {"accept-uploads", FIELD(LIST, upload_datasets), nullptr},
    {"max-upload", FIELD(BYTES, max_upload_bytes), "32G"},
    {"max-stored", FIELD(BYTES, max_stored_bytes), "256G"},
    {0},
};

const SectionKind agent_sections[] = {
    {"server", false, server_settings},
    {"agent", false, agent_settings},
    {"home", false, proxy_link_settings},
    {"policy", false, policy_settings},
    {"audit", false, audit_settings},
    {"dataset", true, nullptr},
    {"collector", false, collector_settings},
    {"stream", true, stream_settings},
    {"sender", true, sender_settings},
    {"plugins", false, plugin_settings},
    {"private", true, group_settings},
    {"summaries", false, summary_settings},
    {"workers", false, worker_settings},
    {"disclosure", false, disclosure_settings},
    {0},
};

ConfigFile *agent_config_read_file(const char *path, GError **error)
{
    ServerSettings settings = {};
    ConfigFile *file = daemon_read_config(agent_sections, path, &settings, error);
    settings_clear(server_settings, &settings);
    return file;
}

static bool read_source_settings(const ConfigSection *section, SourceSpec *spec, GError **error)
{
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        g_autofree char *value = source_spec_is_path(entry->key, entry->value)
                                     ? config_section_resolve_path(section, entry->value)
                                     : g_strdup(entry->value);
        if (!source_spec_set(spec, entry->key, value, error))
            return config_add_line_context(section->path, entry->line, error);
    }
    if (config_section_get(section, "source") == nullptr) {
        error_set(error, ERROR_BAD_CONFIG, "[dataset] requires a value for source");
        return config_add_line_context(section->path, section->line, error);
    }
    return true;
}

SourceSpec *agent_config_read_source_spec(const ConfigSection *section, GError **error)
{
    g_autoptr(SourceSpec) spec = source_spec_new();
    return read_source_settings(section, spec, error) ? g_steal_pointer(&spec) : nullptr;
}

static bool add_dataset(const AgentConfig *config, const ConfigFile *file,
                        const ConfigSection *section, GHashTable *sources, GError **error)
{
    g_autoptr(SourceSpec) spec = agent_config_read_source_spec(section, error);
    if (spec == nullptr)
        return false;
    if (disclosure_is_differentially_private(file))
        source_spec_disable_inference(spec);
    g_hash_table_insert(sources, g_strdup(section->name),
                        source_new(spec, config->version_key, (unsigned)config->thread_count,
                                   config->max_memory_bytes));
    return true;
}

bool agent_config_read_datasets(const AgentConfig *config, const ConfigFile *file,
                                DatasetSections *datasets, GError **error)
{
    if (disclosure_is_differentially_private(file) && !disclosure_check_other_sections(file, error))
        return false;
    datasets->sources =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)source_unref);
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, "dataset") == 0 &&
            !add_dataset(config, file, section, datasets->sources, error))
            return false;
    }
    datasets->private_datasets =
        private_datasets_read(file, datasets->sources, config->max_memory_bytes, error);
    return datasets->private_datasets != nullptr;
}

void dataset_sections_clear(DatasetSections *datasets)
{
    private_datasets_free(datasets->private_datasets);
    g_clear_pointer(&datasets->sources, g_hash_table_unref);
}

bool agent_config_read(AgentConfig *config, ConfigFile *file, GError **error)
{
    if (!disclosure_read(file, &(DisclosureTerms){}, error) ||
        !settings_read_unnamed_section(agent_settings, file, "agent", config, error) ||
        !settings_read_unnamed_section(plugin_settings, file, "plugins", &config->plugins, error))
        return false;
    config->policy = policy_open(file, error);
    if (config->policy == nullptr)
        return false;
    memory_pool_configure(config->max_memory_bytes);
    config->thread_count =
        parallel_get_thread_count((unsigned)MIN(config->thread_count, PARALLEL_MAX_THREADS));
    if (config->version_key == nullptr)
        config->version_key = secret_generate_token();
    else if (!config_check_file_permissions(file->path, error))
        return false;
    DatasetSections datasets = {0};
    bool ok = agent_config_read_datasets(config, file, &datasets, error);
    config->sources = datasets.sources;
    config->private_datasets = datasets.private_datasets;
    return ok;
}

void agent_config_clear(AgentConfig *config)
{
    dataset_sections_clear(&(DatasetSections){config->sources, config->private_datasets});
    policy_free(config->policy);
    settings_clear(plugin_settings, &config->plugins);
    settings_clear(agent_settings, config);
}
