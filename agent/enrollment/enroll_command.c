#include "agent/enrollment/enroll_command.h"

#include <errno.h>
#include <stdio.h>

#include "agent/enrollment/enroll_options.h"
#include "agent/enrollment/enrollment_client.h"
#include "agent/enrollment/proxy_dialer.h"
#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/crypto/secret.h"
#include "common/daemon/daemon.h"
#include "common/privacy/privacy_ledger.h"
#include "common/sources/source.h"

#define DEFAULT_FLOOR "5"

static bool check_source(const EnrollOptions *options, GError **error)
{
    if (options->dataset == nullptr)
        return true;
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GPtrArray) site_snapshots =
        source_read(options->spec, parallel_get_thread_count(0), budget, error);
    return site_snapshots != nullptr &&
           (site_snapshots->len == 1 ||
            error_set(error, ERROR_BAD_REQUEST,
                      "the source contains %u sites; select one with --site-value",
                      site_snapshots->len));
}

static ConfigFile *load_or_create_config(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, "agent.conf", nullptr);
    if (g_mkdir_with_parents(directory, 0700) != 0 || access(directory, W_OK) != 0) {
        error_set(error, ERROR_IO, "cannot write to %s: %s", directory, g_strerror(errno));
        return nullptr;
    }
    return g_file_test(path, G_FILE_TEST_EXISTS) ? config_file_read(path, error)
                                                 : config_file_new(path);
}

static const char *get_setting(const ConfigFile *file, const char *kind, const char *key)
{
    const ConfigSection *section = config_file_find(file, kind, nullptr);
    return section != nullptr ? config_section_get(section, key) : nullptr;
}

/*
 * Rejects a token from a different proxy: enrolling there would overwrite the key that identifies
 * the site to its current proxy.
 */
static bool check_same_proxy(const ConfigFile *file, const Token *token, GError **error)
{
    const char *url = get_setting(file, "home", "url");
    return url == nullptr || g_str_equal(url, token->url) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "%s is configured for the proxy at %s; specify another directory, or remove "
                     "[home] from the file",
                     file->path, url);
}

static bool save_in_config_directory(const ConfigFile *file, const char *name, const char *text,
                                     GError **error)
{
    g_autofree char *directory = g_path_get_dirname(file->path);
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return text == nullptr || config_save_private_file(path, text, error);
}

static char *derive_listen_url(const char *url)
{
    g_auto(Address) address = {0};
    if (url == nullptr || !address_parse(url, &address, nullptr))
        return g_strdup("none");
    const char *host = g_hostname_is_ip_address(address.host) ? address.host : "0.0.0.0";
    return g_uri_join(G_URI_FLAGS_NONE, "https", nullptr, host, address.port, "/", nullptr,
                      nullptr);
}

static void set_identity(ConfigFile *file, const EnrollOptions *options, const Token *token,
                         const EnrollmentResult *enrollment)
{
    g_autofree char *listen_url = derive_listen_url(enrollment->url);
    g_autofree char *version_key = secret_generate_token();
    bool has_external_certificate = options->certificate != nullptr;
    config_file_set(file, "server", "listen", listen_url);
    config_file_set(file, "server", "certificate",
                    has_external_certificate ? options->certificate : "site.crt");
    config_file_set(file, "server", "key", has_external_certificate ? options->key : "site.key");
    config_file_set(file, "home", "url", token->url);
    config_file_set(file, "home", "site", enrollment->site);
    config_file_set(file, "agent", "authority", "proxy-authority.crt");
    config_file_set(file, "agent", "proxy-name", enrollment->proxy_name);
    if (get_setting(file, "agent", "version-key") == nullptr)
        config_file_set(file, "agent", "version-key", version_key);
}

static void add_setting_values(ConfigFile *file, const char *kind, const char *key, GStrv values)
{
    for (GStrv value = values; *value != nullptr; value++) {
        ConfigSection *section = config_file_find(file, kind, nullptr);
        config_section_add(section != nullptr ? section : config_file_add(file, kind, nullptr), key,
                           *value);
    }
}

static void set_dataset_settings(ConfigFile *file, const EnrollOptions *options)
{
    add_setting_values(file, "agent", "accept-uploads", options->upload_datasets);
    add_setting_values(file, "collector", "accept", options->append_datasets);
    if (options->dataset == nullptr)
        return;
    ConfigSection *dataset = config_file_add(file, "dataset", options->dataset);
    g_auto(GStrv) pairs = source_spec_list_settings(options->spec);
    for (GStrv pair = pairs; *pair != nullptr; pair += 2)
        config_section_add(dataset, pair[0], pair[1]);
}

/* Applies --disclosure and --floor to `file` in memory, and validates the result. */
static bool set_disclosure(ConfigFile *file, const EnrollOptions *options, GError **error)
{
    bool had_differential_privacy = disclosure_is_differentially_private(file);
    bool has_floor = get_setting(file, "policy", "floor") != nullptr;
    if (!disclosure_write(file, &options->disclosure, error))
        return false;
    if (disclosure_is_differentially_private(file)) {
        if (has_floor)
            config_file_set(file, "policy", "floor", "1");
        return disclosure_check_other_sections(file, error);
    }
    if (options->floor != nullptr || !has_floor || had_differential_privacy)
        config_file_set(file, "policy", "floor",
                        options->floor != nullptr ? options->floor : DEFAULT_FLOOR);
    return true;
}

static bool create_ledger(ConfigFile *file, GError **error)
{
    g_autofree char *state_directory = daemon_get_state_directory(file);
    return privacy_ledger_create_if_absent(file, state_directory, error);
}

static void print_summary(const ConfigFile *file, const char *site, const char *url)
{
    g_autofree char *quoted_path = g_shell_quote(file->path);
    printf("Enrolled as site %s at %s, with ", site, url);
    if (disclosure_is_differentially_private(file))
        printf("differential privacy at epsilon %s.\n"
               "A dataset is served after it has a catalogue: see `fedmine-agent roster --help`.\n",
               get_setting(file, "disclosure", "epsilon"));
    else
        printf("a floor of %s.\n", get_setting(file, "policy", "floor"));
    printf("To start it: fedmine-agent --config %s\n", quoted_path);
}

static bool run_enroll(const Invocation *invocation, GError **error)
{
    g_auto(EnrollOptions) options = {0};
    g_auto(Token) token = {0};
    g_auto(EnrollmentResult) enrollment = {0};
    /*
     * The token is single-use, so the options and configuration are validated before the token is
     * redeemed.
     */
    if (!enroll_options_parse(invocation, &options, error) ||
        !token_parse(options.token, &token, error) || !check_source(&options, error))
        return false;
    g_autoptr(ConfigFile) file = load_or_create_config(options.directory, error);
    TlsFiles tls_files = {options.certificate, options.key, options.authority};
    bool had_differential_privacy = disclosure_is_differentially_private(file);
    if (file == nullptr || !check_same_proxy(file, &token, error) ||
        !set_disclosure(file, &options, error) ||
        !enrollment_client_enroll(&token, tls_files.certificate != nullptr ? &tls_files : nullptr,
                                  &enrollment, error))
        return false;
    set_identity(file, &options, &token, &enrollment);
    set_dataset_settings(file, &options);
    /* Enrolling again must not replace a lost ledger with an unspent one. */
    bool needs_ledger = !had_differential_privacy && disclosure_is_differentially_private(file);
    if ((needs_ledger && !create_ledger(file, error)) ||
        !save_in_config_directory(file, "proxy-authority.crt", enrollment.authority, error) ||
        !save_in_config_directory(file, "site.key", enrollment.key, error) ||
        !save_in_config_directory(file, "site.crt", enrollment.certificate, error) ||
        !config_file_save(file, error))
        return false;
    print_summary(file, enrollment.site, token.url);
    return true;
}

static ProxyDialer *load_proxy_dialer(const char *directory, GError **error)
{
    g_autofree char *path = g_build_filename(directory, "agent.conf", nullptr);
    g_autoptr(ConfigFile) file = config_file_read(path, error);
    if (file == nullptr)
        return nullptr;
    const char *authority = get_setting(file, "agent", "authority");
    const char *proxy_name = get_setting(file, "agent", "proxy-name");
    if (authority == nullptr || get_setting(file, "home", "url") == nullptr) {
        error_set(error, ERROR_BAD_CONFIG, "%s is not the configuration of an enrolled site", path);
        return nullptr;
    }
    g_autofree char *authority_path =
        config_section_resolve_path(config_file_find(file, "agent", nullptr), authority);
    return proxy_dialer_new(file, authority_path, proxy_name != nullptr ? proxy_name : "proxy",
                            error);
}

static bool run_unenroll(const Invocation *invocation, GError **error)
{
    g_autoptr(ProxyDialer) dialer = load_proxy_dialer(invocation->operands[0], error);
    if (dialer == nullptr)
        return false;
    g_autoptr(SocketStream) connection = proxy_dialer_connect(dialer, nullptr);
    g_auto(GStrv) reply = control_protocol_request(
        connection, (const char *[]){"leave", dialer->link_settings.site, nullptr}, 0, error);
    if (reply == nullptr) {
        g_prefix_error(error, "%s: ", dialer->link_settings.url);
        return false;
    }
    printf("Site %s has left %s, which has purged the site's cached results.\n",
           dialer->link_settings.site, dialer->link_settings.url);
    return true;
}

const Command enroll_command = {
    .name = "enrol",
    .summary = "Join a proxy with a token from `fedmine site invite`, and write DIR/agent.conf",
    .usage = "DIR TOKEN --disclosure exact|dp [--dataset NAME --source FILE] [options]"
             "\nDIR - [options] < TOKEN-FILE",
    .examples =
        "  fedmine-agent enrol north fedmine1.aHR0... --disclosure exact --dataset shop "
        "--source sales.xml\n"
        "  fedmine-agent enrol north - --disclosure dp --epsilon 1 < token.txt\n"
        "  fedmine-agent enrol north - --disclosure exact --accept-uploads shop < token.txt\n",
    .add_options = enroll_options_add,
    .min_operands = 2,
    .max_operands = 2,
    .invoke = run_enroll,
    .directory_operand_number = 1,
};

const Command unenroll_command = {
    .name = "leave",
    .summary = "Withdraw the site whose agent.conf is in DIR from its proxy",
    .usage = "DIR",
    .examples = "  fedmine-agent leave north\n",
    .min_operands = 1,
    .max_operands = 1,
    .invoke = run_unenroll,
    .directory_operand_number = 1,
};
