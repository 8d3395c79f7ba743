#include "agent/enrollment/proxy_dialer.h"

#include "common/base/error.h"

enum { CONNECT_TIMEOUT_S = 15, MAX_IDLE_CONNECTIONS = 64 };

const Setting proxy_link_settings[] = {
    {"url", SETTING_TEXT, offsetof(ProxyLinkSettings, url), SETTING_REQUIRED},
    {"site", SETTING_TEXT, offsetof(ProxyLinkSettings, site), SETTING_REQUIRED},
    {"spare-connections", SETTING_NUMBER, offsetof(ProxyLinkSettings, n_idle_connections), "8"},
    {0},
};

static bool validate_settings(const ProxyDialer *dialer, GError **error)
{
    g_auto(Address) address = {0};
    if (!address_parse(dialer->link_settings.url, &address, error))
        return false;
    if (!address.uses_tls)
        return error_set(error, ERROR_BAD_CONFIG, "%s must start with https://",
                         dialer->link_settings.url);
    if (dialer->server_settings.certificate == nullptr || dialer->server_settings.key == nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "[home] requires a certificate and key in [server]");
    return dialer->link_settings.n_idle_connections <= MAX_IDLE_CONNECTIONS ||
           error_set(error, ERROR_BAD_CONFIG, "spare-connections must be at most %d",
                     MAX_IDLE_CONNECTIONS);
}

ProxyDialer *proxy_dialer_new(ConfigFile *file, const char *authority, const char *proxy_name,
                              GError **error)
{
    g_autoptr(ProxyDialer) dialer = g_new0(ProxyDialer, 1);
    dialer->proxy_name = g_strdup(proxy_name);
    if (!settings_read_unnamed_section(proxy_link_settings, file, "home", &dialer->link_settings,
                                       error) ||
        !settings_read_unnamed_section(server_settings, file, "server", &dialer->server_settings,
                                       error))
        return nullptr;
    if (!validate_settings(dialer, error)) {
        config_add_line_context(file->path, config_file_find(file, "home", nullptr)->line, error);
        return nullptr;
    }
    dialer->tls = tls_reverse_context_new(
        &(TlsFiles){dialer->server_settings.certificate, dialer->server_settings.key, authority},
        error);
    return dialer->tls != nullptr ? g_steal_pointer(&dialer) : nullptr;
}

void proxy_dialer_free(ProxyDialer *dialer)
{
    if (dialer == nullptr)
        return;
    settings_clear(proxy_link_settings, &dialer->link_settings);
    settings_clear(server_settings, &dialer->server_settings);
    SSL_CTX_free(dialer->tls);
    g_free(dialer->proxy_name);
    g_free(dialer);
}

SocketStream *proxy_dialer_connect_to_url(const char *url, SSL_CTX *tls, const char *proxy_name,
                                          const Budget *budget)
{
    GError *failure = nullptr;
    g_auto(Address) address = {0};
    if (!address_parse(url, &address, &failure))
        return socket_stream_new_failed(failure);
    WaitOptions wait_options = {.timeout_s = CONNECT_TIMEOUT_S,
                                .setting_name = "connecting to the proxy",
                                .budget = budget};
    SocketStream *connection = socket_stream_connect(&address, &wait_options);
    if (connection->failure == nullptr)
        socket_stream_start_tls(connection, tls, address.host, proxy_name);
    return connection;
}

SocketStream *proxy_dialer_connect(const ProxyDialer *dialer, const Budget *budget)
{
    return proxy_dialer_connect_to_url(dialer->link_settings.url, dialer->tls, dialer->proxy_name,
                                       budget);
}
