#include "proxy/daemon/init.h"

#include <errno.h>
#include <stdio.h>

#include "common/base/error.h"
#include "common/daemon/proxy_bootstrap.h"

enum { DEFAULT_CLIENT_PORT = 8700, DEFAULT_SITE_PORT = 8702 };

typedef struct {
    const char *host, *bind_address, *authority, *authority_key;
    int port, site_port;
} InitOptions;

static const Option init_options[] = {
    {"host", "HOST", "The name or address by which clients and sites reach this machine",
     .is_required = true},
    {"port", "N", .help = "The port for clients (default 8700)"},
    {"site-port", "N", .help = "The port for sites (default 8702)"},
    {"bind", "ADDRESS",
     .help = "The address to listen on (default: HOST if it is an IP address, otherwise all "
             "addresses)"},
    {"authority", "FILE", .help = "Sign with this certificate authority instead of creating one"},
    {"authority-key", "FILE", .help = "The private key of --authority; it is not copied"},
    {0},
};

static bool check_host(const char *host, GError **error)
{
    return g_hostname_is_ip_address(host) ||
           g_regex_match_simple("^[a-zA-Z0-9][-a-zA-Z0-9.]{0,252}\\z", host, G_REGEX_RAW, 0) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is not a host name or address; omit https:// and the port", host);
}

static bool parse_options(const Invocation *invocation, InitOptions *options, GError **error)
{
    *options = (InitOptions){invocation_get_value(invocation, "host"),
                             invocation_get_value(invocation, "bind"),
                             invocation_get_value(invocation, "authority"),
                             invocation_get_value(invocation, "authority-key"),
                             DEFAULT_CLIENT_PORT,
                             DEFAULT_SITE_PORT};
    if (!invocation_parse_integer(invocation, "port", G_MAXUINT16, &options->port, error) ||
        !invocation_parse_integer(invocation, "site-port", G_MAXUINT16, &options->site_port, error))
        return false;
    if ((options->authority == nullptr) != (options->authority_key == nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "--authority and --authority-key must be used together");
    if (options->port == options->site_port)
        return error_set(error, ERROR_BAD_REQUEST, "--port and --site-port must differ");
    if (options->bind_address == nullptr)
        options->bind_address = g_hostname_is_ip_address(options->host) ? options->host : "0.0.0.0";
    return check_host(options->host, error) && check_host(options->bind_address, error);
}

static char *format_url(const char *host, int port)
{
    return g_uri_join(G_URI_FLAGS_NONE, "https", nullptr, host, port, "/", nullptr, nullptr);
}

/*
 * Creates `directory` and requires it to be empty, so that keys and passwords are never
 * overwritten.
 */
static bool make_empty_directory(const char *directory, GError **error)
{
    if (g_mkdir_with_parents(directory, 0700) != 0)
        return error_set(error, ERROR_IO, "cannot create %s: %s", directory, g_strerror(errno));
    g_autoptr(GDir) listing = g_dir_open(directory, 0, error);
    return listing != nullptr && (g_dir_read_name(listing) == nullptr ||
                                  error_set(error, ERROR_BAD_REQUEST,
                                            "%s is not empty; specify a new directory", directory));
}

static bool run_init(const Invocation *invocation, GError **error)
{
    const char *directory = invocation->operands[0];
    InitOptions options;
    if (!parse_options(invocation, &options, error) || !make_empty_directory(directory, error))
        return false;
    g_autofree char *listen_url = format_url(options.bind_address, options.port);
    g_autofree char *url = format_url(options.host, options.port);
    g_autofree char *sites_listen_url = format_url(options.bind_address, options.site_port);
    g_autofree char *sites_url = format_url(options.host, options.site_port);
    g_autofree char *path = g_build_filename(directory, "proxy.conf", nullptr);
    g_autofree char *client_path = g_build_filename(directory, "client.conf", nullptr);
    g_autoptr(ConfigFile) proxy_config = config_file_new(path);
    BootstrapOptions bootstrap_options = {
        listen_url, url, sites_listen_url, sites_url, options.authority, options.authority_key,
        client_path};
    if (!proxy_bootstrap_create(&bootstrap_options, proxy_config, error) ||
        !config_file_save(proxy_config, error))
        return false;
    g_autofree char *quoted_path = g_shell_quote(path);
    g_autofree char *quoted_client_path = g_shell_quote(client_path);
    printf("Clients will call %s, and sites %s.\n"
           "To start it:       fedmine-proxy --config %s\n"
           "To invite a site:  fedmine site invite SITE DATASET --config %s\n",
           url, sites_url, quoted_path, quoted_client_path);
    return true;
}

const Command init_command = {
    .name = "init",
    .summary = "Create a proxy's CA, keys, first administrator, proxy.conf and client.conf",
    .usage = "DIR --host HOST [options]",
    .examples = "  fedmine-proxy init hub --host hub.example.org\n",
    .options = init_options,
    .min_operands = 1,
    .max_operands = 1,
    .invoke = run_init,
    .directory_operand_number = 1,
};
