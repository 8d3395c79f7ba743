/* Tests configuration file parsing, and checks the samples in conf/ against the setting tables. */
#include <glib/gstdio.h>

#include "agent/daemon/agent_service.h"
#include "common/base/error.h"
#include "common/config/client_settings.h"
#include "common/sources/source_spec.h"
#include "proxy/daemon/proxy_service.h"
#include "tests/unit/suite.h"

static ConfigFile *parse_config_text(const char *text, GError **error)
{
    g_autofree char *path = nullptr;
    g_close(g_file_open_tmp(nullptr, &path, nullptr), nullptr);
    CU_ASSERT(config_save_private_file(path, text, nullptr));
    ConfigFile *file = config_file_read(path, error);
    g_unlink(path);
    return file;
}

static const char *find_sample_value(const ConfigFile *file, const char *kind, const char *key)
{
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (strcmp(section->kind, kind) == 0 && config_section_get(section, key) != nullptr)
            return config_section_get(section, key);
    }
    return nullptr;
}

static void check_settings_known(const ConfigSection *section, const Setting *table)
{
    g_autoptr(SourceSpec) spec = source_spec_new();
    for (guint i = 0; i < section->entries->len; i++) {
        const ConfigEntry *entry = section->entries->pdata[i];
        const Setting *setting = table;
        while (setting != nullptr && setting->name != nullptr &&
               strcmp(setting->name, entry->key) != 0)
            setting++;
        CU_ASSERT(setting != nullptr ? setting->name != nullptr
                                     : source_spec_set(spec, entry->key, entry->value, nullptr));
    }
}

static void check_sample_config(const char *path, const SectionKind *kinds)
{
    g_autofree char *text = nullptr;
    CU_ASSERT_FATAL(g_file_get_contents(path, &text, nullptr, nullptr));
    g_autoptr(GRegex) comment_regex = g_regex_new("^#(?=[a-z])", G_REGEX_MULTILINE, 0, nullptr);
    g_autofree char *uncommented_text = g_regex_replace(comment_regex, text, -1, 0, "", 0, nullptr);
    g_autoptr(ConfigFile) file = parse_config_text(uncommented_text, nullptr);
    CU_ASSERT_FATAL(file != nullptr && settings_check_sections(file, kinds, nullptr));
    for (const SectionKind *kind = kinds; kind->kind != nullptr; kind++) {
        for (const Setting *setting = kind->settings;
             setting != nullptr && setting->name != nullptr; setting++) {
            const char *documented_value = find_sample_value(file, kind->kind, setting->name);
            CU_ASSERT_PTR_NOT_NULL_FATAL(documented_value);
            if (setting->default_value != nullptr &&
                strcmp(setting->default_value, SETTING_REQUIRED) != 0)
                CU_ASSERT_EQUAL(g_strcmp0(documented_value, setting->default_value), 0);
        }
        for (guint i = 0; i < file->sections->len; i++) {
            const ConfigSection *section = file->sections->pdata[i];
            if (strcmp(section->kind, kind->kind) == 0)
                check_settings_known(section, kind->settings);
        }
    }
}

static void test_samples_match_setting_tables(void)
{
    check_sample_config("conf/agent.conf", agent_daemon.sections);
    check_sample_config("conf/proxy.conf", proxy_daemon.sections);
    check_sample_config("conf/client.conf", client_sections);
}

static void test_values_round_trip(void)
{
    static const char *const texts[] = {
        "plain",      " padded ",
        "\t",         "two\nlines",
        "\"quoted\"", "\"a\" or \"b\"",
        "C:\\new",    "a ; b # c",
        "a]b = c: d", "čaj 茶",
        "\\\"",       " é\\n",
        "\"",         "a name of well over fifty characters, which inih by itself would cut short"};
    g_autoptr(ConfigFile) file = parse_config_text("# kept\n[first]\n; this too\na = 1", nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        config_section_add(config_file_add(file, "kind", texts[i]), "key", texts[i]);
    CU_ASSERT(config_file_save(file, nullptr));
    g_autoptr(ConfigFile) reloaded_file = config_file_read(file->path, nullptr);
    g_unlink(file->path);
    CU_ASSERT_PTR_NOT_NULL_FATAL(reloaded_file);
    CU_ASSERT_STRING_EQUAL(reloaded_file->preamble->str, "# kept\n\n");
    CU_ASSERT_STRING_EQUAL(config_file_find(reloaded_file, "first", nullptr)->text->str,
                           "[first]\n; this too\na = 1\n\n");
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const ConfigSection *section = config_file_find(reloaded_file, "kind", texts[i]);
        CU_ASSERT_PTR_NOT_NULL_FATAL(section);
        CU_ASSERT_STRING_EQUAL(config_section_get(section, "key"), texts[i]);
    }
}

static bool read_server_settings(const char *text, ServerSettings *settings, GError **error)
{
    g_autoptr(ConfigFile) file = parse_config_text(text, error);
    return file != nullptr && settings_check_sections(file, agent_daemon.sections, error) &&
           settings_read_unnamed_section(server_settings, file, "server", settings, error);
}

static void test_accepts_bom_and_crlf(void)
{
    ServerSettings settings = {0};
    CU_ASSERT_FATAL(read_server_settings(
        "\xEF\xBB\xBF[server]\r\nlisten = x\r\n  max-request = 2m\r\n", &settings, nullptr));
    CU_ASSERT_EQUAL(g_strcmp0(settings.listen, "x"), 0);
    CU_ASSERT_EQUAL(settings.max_request_bytes, 2 << 20);
    CU_ASSERT_EQUAL(settings.request_timeout_s, 30);
    settings_clear(server_settings, &settings);
}

static void test_errors_include_line_number(void)
{
    static const char *const cases[][2] = {
        {"[server]\nlisten = x\nlisen = y\n", ":3: unknown setting in [server]: \"lisen\""},
        {"[server]\nlisten = x\nlisten = y\n", ":3: listen is set twice"},
        {"\n[server]\n", ":2: [server] requires a value for listen"},
        {"[server]\nmax-request = lots\n", ":2: max-request: \"lots\" is not a size"},
        {"[server]\nidle-timeout = 0\n", ":2: idle-timeout: \"0\" is not an integer"},
        {"[server]\nlisten\n", ":2: expected [section] or name = value"},
        {"[server]\n[server]\n", ":2: duplicate section"},
        {"[server]\n[sever]\n", ":2: unknown section [sever]"},
        {"[dataset]\n", ":1: this header must have the form [dataset NAME]"},
        {"listen = x\n", ":1: a setting precedes the first [section] header"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = nullptr;
        ServerSettings settings = {0};
        CU_ASSERT_FATAL(!read_server_settings(cases[i][0], &settings, &error));
        CU_ASSERT_EQUAL(error->code, ERROR_BAD_CONFIG);
        CU_ASSERT_PTR_NOT_NULL(strstr(error->message, cases[i][1]));
        settings_clear(server_settings, &settings);
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"sample configuration files match the setting tables", test_samples_match_setting_tables},
        {"arbitrary values round-trip through saving", test_values_round_trip},
        {"a file with a BOM and CRLF line endings is read", test_accepts_bom_and_crlf},
        {"errors include the line number", test_errors_include_line_number},
        CU_TEST_INFO_NULL,
    };
    return suite_run("settings", tests);
}
