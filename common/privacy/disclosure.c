#include "common/privacy/disclosure.h"

#include "common/base/error.h"

#define SECTION_KIND "disclosure"
#define DEFAULT_DELTA "1e-6"
#define DEFAULT_CHECKPOINT_NAME "ledger.checkpoint"

static constexpr double MIN_DELTA = 1e-15;
static constexpr double MAX_DELTA = 1e-3;

typedef struct {
    DisclosureOptions options;
    char *checkpoint_path;
} DisclosureSettings;

#define FIELD(type, member) SETTING_##type, offsetof(DisclosureSettings, member)

const Setting disclosure_settings[] = {
    {"mode", FIELD(TEXT, options.mode), nullptr},
    {"epsilon", SETTING_RELOADABLE | FIELD(TEXT, options.epsilon), nullptr},
    {"delta", SETTING_RELOADABLE | FIELD(TEXT, options.delta), DEFAULT_DELTA},
    {"lifetime-epsilon", SETTING_RELOADABLE | FIELD(TEXT, options.lifetime_epsilon), nullptr},
    {"checkpoint", FIELD(PATH, checkpoint_path), DEFAULT_CHECKPOINT_NAME},
    {},
};

bool disclosure_parse_number(const char *name, const char *text, double min_value, double max_value,
                             double *number, GError **error)
{
    char *end = nullptr;
    *number = g_ascii_strtod(text, &end);
    return (end != text && *end == '\0' && *number >= min_value && *number <= max_value) ||
           error_set(error, ERROR_BAD_REQUEST, "%s must be a number from %g to %g, not \"%s\"",
                     name, min_value, max_value, text);
}

bool disclosure_parse(const DisclosureOptions *options, DisclosureTerms *terms, GError **error)
{
    *terms = (DisclosureTerms){.is_differentially_private = g_strcmp0(options->mode, "dp") == 0};
    if (options->mode != nullptr && g_str_equal(options->mode, "exact"))
        return true;
    if (options->mode != nullptr && !terms->is_differentially_private)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the disclosure mode must be exact or dp, not \"%s\"", options->mode);
    if (options->mode == nullptr)
        return (options->epsilon == nullptr && options->lifetime_epsilon == nullptr) ||
               error_set(error, ERROR_BAD_REQUEST,
                         "epsilon and lifetime-epsilon require the disclosure mode dp");
    if (options->epsilon == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the disclosure mode dp requires epsilon, the privacy loss of one "
                         "release; 1 is a common value");
    const char *lifetime_text =
        options->lifetime_epsilon != nullptr ? options->lifetime_epsilon : options->epsilon;
    double epsilon = 0;
    double lifetime_epsilon = 0;
    if (!disclosure_parse_number("epsilon", options->epsilon, ZCDP_MIN_EPSILON, ZCDP_MAX_EPSILON,
                                 &epsilon, error) ||
        !disclosure_parse_number("lifetime-epsilon", lifetime_text, epsilon, ZCDP_MAX_EPSILON,
                                 &lifetime_epsilon, error) ||
        !disclosure_parse_number("delta",
                                 options->delta != nullptr ? options->delta : DEFAULT_DELTA,
                                 MIN_DELTA, MAX_DELTA, &terms->delta, error))
        return false;
    terms->release_rho = zcdp_from_epsilon(epsilon, terms->delta);
    terms->lifetime_rho = zcdp_from_epsilon(lifetime_epsilon, terms->delta);
    return true;
}

bool disclosure_read(ConfigFile *file, DisclosureTerms *terms, GError **error)
{
    DisclosureSettings settings = {};
    bool is_valid =
        settings_read_unnamed_section(disclosure_settings, file, SECTION_KIND, &settings, error);
    if (is_valid && !disclosure_parse(&settings.options, terms, error))
        is_valid = config_add_line_context(
            file->path, config_file_find(file, SECTION_KIND, nullptr)->line, error);
    settings_clear(disclosure_settings, &settings);
    return is_valid;
}

static const char *get_setting(const ConfigFile *file, const char *key)
{
    const ConfigSection *section = config_file_find(file, SECTION_KIND, nullptr);
    return section != nullptr ? config_section_get(section, key) : nullptr;
}

const char *disclosure_get_mode(const ConfigFile *file)
{
    return get_setting(file, "mode");
}

bool disclosure_is_differentially_private(const ConfigFile *file)
{
    return file != nullptr && g_strcmp0(disclosure_get_mode(file), "dp") == 0;
}

static void update_setting(ConfigFile *file, const char *key, const char *value)
{
    if (value != nullptr && g_strcmp0(get_setting(file, key), value) != 0)
        config_file_set(file, SECTION_KIND, key, value);
}

bool disclosure_write(ConfigFile *file, const DisclosureOptions *options, GError **error)
{
    update_setting(file, "mode", options->mode);
    update_setting(file, "epsilon", options->epsilon);
    update_setting(file, "delta", options->delta);
    update_setting(file, "lifetime-epsilon", options->lifetime_epsilon);
    return disclosure_read(file, &(DisclosureTerms){}, error);
}

bool disclosure_check_other_sections(const ConfigFile *file, GError **error)
{
    static const char *const exact_kinds[] = {"stream", "sender", "workers", nullptr};
    static const char *const exact_keys[] = {"accept-uploads", "accept", nullptr};
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        for (guint j = 0; j < section->entries->len; j++) {
            const ConfigEntry *entry = section->entries->pdata[j];
            bool is_floor = g_str_equal(entry->key, "floor") && !g_str_equal(entry->value, "1");
            if (!is_floor && !g_strv_contains(exact_kinds, section->kind) &&
                !g_strv_contains(exact_keys, entry->key))
                continue;
            error_set(error, ERROR_BAD_CONFIG,
                      "%s in [%s] conflicts with mode = dp in [disclosure]: %s; remove the setting",
                      entry->key, section->kind,
                      is_floor ? DISCLOSURE_FLOOR_CONFLICT
                               : "uploads, streams and workers disclose exact data");
            return config_add_line_context(section->path, entry->line, error);
        }
    }
    return true;
}

char *disclosure_get_checkpoint_path(const ConfigFile *file)
{
    const char *path = get_setting(file, "checkpoint");
    g_autofree char *config_directory = g_path_get_dirname(file->path);
    return g_canonicalize_filename(path != nullptr ? path : DEFAULT_CHECKPOINT_NAME,
                                   config_directory);
}
