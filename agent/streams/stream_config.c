#include "agent/streams/stream_config.h"

#include "agent/streams/stream_transforms.h"
#include "common/append/event_lines.h"
#include "common/base/error.h"

#define COLLECTOR_FIELD(type, member) SETTING_##type, offsetof(StreamConfig, member)
#define STREAM_FIELD(type, member) SETTING_##type, offsetof(StreamRules, member)

const Setting sender_settings[] = {
    {"password", SETTING_TEXT, offsetof(SenderAccount, password),
     .default_value = SETTING_REQUIRED},
    {"stream", SETTING_LIST, offsetof(SenderAccount, allowed_streams),
     .default_value = SETTING_REQUIRED},
    {0},
};

const Setting collector_settings[] = {
    {"accept", COLLECTOR_FIELD(LIST, accepted_streams), .default_value = nullptr},
    {"listen", COLLECTOR_FIELD(TEXT, listen_url), .default_value = nullptr},
    {"certificate", COLLECTOR_FIELD(PATH, certificate), .default_value = nullptr},
    {"key", COLLECTOR_FIELD(PATH, key), .default_value = nullptr},
    {"max-stored", COLLECTOR_FIELD(BYTES, max_stored_bytes), .default_value = "256G"},
    {"max-pending", COLLECTOR_FIELD(BYTES, max_pending_bytes), .default_value = "64M"},
    {"max-streams", COLLECTOR_FIELD(NUMBER, max_streams), .default_value = "1000"},
    {"cache", COLLECTOR_FIELD(BYTES, cache_bytes), .default_value = "256M"},
    {"keep-ids", COLLECTOR_FIELD(NUMBER, max_retained_ids), .default_value = "1000000"},
    {0},
};

const Setting stream_settings[] = {
    {"keep-baskets", STREAM_FIELD(NUMBER, retention_baskets), .default_value = nullptr},
    {"keep-bytes", STREAM_FIELD(BYTES, retention_bytes), .default_value = nullptr},
    {"keep-seconds", STREAM_FIELD(NUMBER, retention_s), .default_value = nullptr},
    {"keep-sample", STREAM_FIELD(TEXT, retain_sample_setting), .default_value = nullptr},
    {"max-lateness", STREAM_FIELD(NUMBER, max_lateness_s), .default_value = nullptr},
    {"max-rate", STREAM_FIELD(NUMBER, max_rate), .default_value = nullptr},
    {"on-overload", STREAM_FIELD(TEXT, overload_policy), .default_value = "refuse"},
    {"step", STREAM_FIELD(LIST, step_lines), .default_value = nullptr},
    {"group-from", STREAM_FIELD(LIST, group_inputs), .default_value = nullptr},
    {"group-gap", STREAM_FIELD(NUMBER, group_gap_s), .default_value = "1800"},
    {"group-idle", STREAM_FIELD(NUMBER, group_idle_s), .default_value = nullptr},
    {"follow", STREAM_FIELD(PATH, tailed_log_path), .default_value = nullptr},
    {"delimiter", STREAM_FIELD(TEXT, format.delimiter), .default_value = nullptr},
    {"columns", STREAM_FIELD(TEXT, format.columns), .default_value = nullptr},
    {"key-column", STREAM_FIELD(TEXT, format.key_column), .default_value = nullptr},
    {"time-column", STREAM_FIELD(TEXT, format.time_column), .default_value = nullptr},
    {"item-column", STREAM_FIELD(LIST, format.item_columns), .default_value = nullptr},
    {"field-column", STREAM_FIELD(LIST, format.field_columns), .default_value = nullptr},
    {"item-separator", STREAM_FIELD(TEXT, format.item_separator), .default_value = nullptr},
    {"where", STREAM_FIELD(LIST, format.filter_conditions), .default_value = nullptr},
    {"date-order", STREAM_FIELD(TEXT, format.date_order), .default_value = nullptr},
    {"decimal-mark", STREAM_FIELD(TEXT, format.decimal_mark), .default_value = nullptr},
    {0},
};

static void rules_free(void *pointer)
{
    StreamRules *rules = pointer;
    settings_clear(stream_settings, rules);
    g_ptr_array_unref(rules->steps);
    g_free(rules);
}

static StreamRules *add_rules(StreamConfig *config, const char *name)
{
    StreamRules *rules = g_new0(StreamRules, 1);
    rules->steps = g_ptr_array_new_with_free_func((GDestroyNotify)stream_step_free);
    g_hash_table_insert(config->rules, g_strdup(name), rules);
    return rules;
}

static bool read_steps(StreamRules *rules, const ConfigSection *section, GError **error)
{
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        if (strcmp(entry->key, "step") != 0)
            continue;
        StreamStep *step = stream_step_new(entry->value, error);
        if (step == nullptr)
            return config_add_line_context(section->path, entry->line, error);
        rules->folds_case |= stream_step_folds_case(step);
        g_ptr_array_add(rules->steps, step);
    }
    return true;
}

static bool check_format(const StreamRules *rules, GError **error)
{
    if (rules->tailed_log_path == nullptr &&
        (event_format_has_columns(&rules->format) || rules->format.delimiter != nullptr ||
         rules->format.item_separator != nullptr))
        return error_set(error, ERROR_BAD_CONFIG,
                         "column and delimiter settings require the follow setting");
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    g_autoptr(EventLines) lines = event_lines_new(&rules->format, writer, error);
    return lines != nullptr;
}

static bool check_rules(StreamRules *rules, const ConfigFile *file, const char *name,
                        GError **error)
{
    rules->drops_on_overload = strcmp(rules->overload_policy, "shed") == 0;
    if (!rules->drops_on_overload && strcmp(rules->overload_policy, "refuse") != 0)
        return error_set(error, ERROR_BAD_CONFIG, "on-overload must be refuse or shed");
    /*
     * The size limits only bound disk usage, but keep-seconds requires that expired baskets be
     * deleted, including sampled baskets.
     */
    rules->forbids_sample = rules->retain_sample_setting != nullptr
                                ? strcmp(rules->retain_sample_setting, "yes") != 0
                                : rules->retention_s != 0;
    if (rules->forbids_sample && rules->retain_sample_setting != nullptr &&
        strcmp(rules->retain_sample_setting, "no") != 0)
        return error_set(error, ERROR_BAD_CONFIG, "keep-sample must be yes or no");
    if (MAX(MAX(rules->retention_s, rules->max_lateness_s),
            MAX(rules->group_gap_s, rules->group_idle_s)) > INT32_MAX)
        return error_set(error, ERROR_BAD_CONFIG, "a duration must be at most %d seconds",
                         INT32_MAX);
    if ((rules->tailed_log_path != nullptr) + (rules->group_inputs != nullptr) +
            (strcmp(name, "*") == 0) >
        1)
        return error_set(
            error, ERROR_BAD_CONFIG,
            "follow and group-from are mutually exclusive, and cannot be used in [stream *]");
    if (config_file_find(file, "dataset", name) != nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "the stream name is already used by a [dataset] section");
    for (GStrv input = rules->group_inputs; input != nullptr && *input != nullptr; input++) {
        const ConfigSection *section = config_file_find(file, "stream", *input);
        if (section != nullptr && config_section_get(section, "group-from") != nullptr)
            return error_set(error, ERROR_BAD_CONFIG, "group-from: %s is itself a grouped stream",
                             *input);
    }
    return check_format(rules, error);
}

bool stream_config_read(StreamConfig *config, ConfigFile *file, GError **error)
{
    config->rules = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, rules_free);
    add_rules(config, "*");
    if (!settings_read_unnamed_section(collector_settings, file, "collector", config, error))
        return false;
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, "stream") != 0)
            continue;
        StreamRules *rules = add_rules(config, section->name);
        if (!settings_read(stream_settings, section, rules, error) ||
            !read_steps(rules, section, error))
            return false;
        if (!check_rules(rules, file, section->name, error))
            return config_add_line_context(section->path, section->line, error);
    }
    return true;
}

void stream_config_clear(StreamConfig *config)
{
    g_clear_pointer(&config->rules, g_hash_table_unref);
    settings_clear(collector_settings, config);
}

const StreamRules *stream_config_get_rules(const StreamConfig *config, const char *name)
{
    const StreamRules *rules = g_hash_table_lookup(config->rules, name);
    return rules != nullptr ? rules : g_hash_table_lookup(config->rules, "*");
}

bool stream_config_is_accepted(const StreamConfig *config, const char *name)
{
    const char *const *accepted_streams = (const char *const *)config->accepted_streams;
    return accepted_streams != nullptr &&
           (g_strv_contains(accepted_streams, "*") || g_strv_contains(accepted_streams, name));
}

bool stream_config_check_append(const StreamConfig *config, const char *name, GError **error)
{
    if (!stream_config_is_accepted(config, name))
        return error_set(error, ERROR_FORBIDDEN,
                         "the site does not accept appends to \"%s\" (accept in [collector])",
                         name);
    GStrv inputs = stream_config_get_rules(config, name)->group_inputs;
    return inputs == nullptr || error_set(error, ERROR_FORBIDDEN,
                                          "stream \"%s\" is derived from other streams "
                                          "(group-from); append to an input stream such as \"%s\"",
                                          name, *inputs);
}
