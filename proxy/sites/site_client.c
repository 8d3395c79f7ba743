#include "proxy/sites/site_client.h"

#include "common/base/error.h"

bool site_client_authenticate(SiteClient *client, const SocketStream *connection, GError **error)
{
    if (!tls_verify_site_certificate(connection->ssl, client->ca_store, client->certificate_name,
                                     error))
        return false;
    const X509 *peer_certificate = SSL_get0_peer_certificate(connection->ssl);
    const char *revocation_reason = client->revocation_reason;
    if (revocation_reason != nullptr)
        return error_set(error, ERROR_UNAUTHORIZED, "%s", revocation_reason);
    if ((client->key != nullptr &&
         EVP_PKEY_eq(client->key, X509_get0_pubkey(peer_certificate)) != 1) ||
        certificate_get_not_before(peer_certificate) < client->min_not_before_s)
        return error_set(error, ERROR_UNAUTHORIZED,
                         "the site's certificate was revoked by a later enrolment");
    client->certificate_expiry_s = certificate_get_not_after(peer_certificate);
    return true;
}

static SocketStream *connect_to_site(void *context, const WaitOptions *wait_options)
{
    SiteClient *client = context;
    g_autoptr(GError) auth_error = nullptr;
    SocketStream *connection = socket_stream_connect(&client->address, wait_options);
    if (connection->failure == nullptr &&
        socket_stream_start_tls(connection, client->tls, client->address.host,
                                client->certificate_name) &&
        !site_client_authenticate(client, connection, &auth_error))
        socket_stream_fail(connection, ERROR_UNREACHABLE, "%s", auth_error->message);
    if (connection->failure == nullptr)
        socket_stream_set_user_timeout(connection);
    return connection;
}

static SocketStream *acquire_idle_connection(void *connection_pool, const WaitOptions *wait_options)
{
    return reverse_connection_pool_acquire(connection_pool, false, wait_options);
}

static SocketStream *acquire_reserved_connection(void *connection_pool,
                                                 const WaitOptions *wait_options)
{
    return reverse_connection_pool_acquire(connection_pool, true, wait_options);
}

static void on_connection_lost(void *connection_pool)
{
    reverse_connection_pool_on_close(connection_pool);
}

static RpcClient *make_endpoint(SiteClient *client, bool is_reserved, GError **error)
{
    EndpointSettings settings = {.url = client->url,
                                 .peer_name = client->certificate_name,
                                 .connect = connect_to_site,
                                 .context = client};
    if (client->url == nullptr) {
        settings.url = "https://fedmine.invalid/";
        settings.label = "reverse connection";
        settings.connect = is_reserved ? acquire_reserved_connection : acquire_idle_connection;
        settings.on_disconnect = on_connection_lost;
        settings.context = client->connection_pool;
    }
    return rpc_client_new(&settings, error);
}

static bool load_trust_settings(SiteClient *client, const SiteClientConfig *config,
                                const Credentials *credentials, GError **error)
{
    if (credentials->authority != nullptr)
        client->ca_store = pem_to_trust_store(credentials->authority);
    else if (X509_STORE_up_ref(config->ca_store))
        client->ca_store = config->ca_store;
    if (client->ca_store == nullptr)
        return error_set(error, ERROR_BAD_CONFIG, "the site's authority is not a PEM certificate");
    client->key = pem_to_public_key(credentials->key);
    return client->key != nullptr || credentials->key == nullptr ||
           error_set(error, ERROR_BAD_CONFIG, "the site's key is not a PEM public key");
}

SiteClient *site_client_new(const SiteClientConfig *config, const Credentials *credentials,
                            GError **error)
{
    const char *expected_name = credentials->certificate_name != nullptr
                                    ? credentials->certificate_name
                                    : credentials->name;
    g_autoptr(SiteClient) client = g_new(SiteClient, 1);
    *client = (SiteClient){.name = g_strdup(credentials->name),
                           .url = g_strdup(credentials->url),
                           .timeout_s = config->timeout_s,
                           .is_enrolled = credentials->is_enrolled,
                           .certificate_name = g_strdup(expected_name),
                           .authority = g_strdup(credentials->authority),
                           .min_not_before_s = credentials->min_not_before_s,
                           .tls = config->tls,
                           .connection_pool = reverse_connection_pool_new(config->timeout_s)};
    if (!load_trust_settings(client, config, credentials, error) ||
        (client->url != nullptr && !address_parse(client->url, &client->address, error)))
        return nullptr;
    client->endpoint = make_endpoint(client, false, error);
    if (client->endpoint != nullptr)
        client->reserved_endpoint = make_endpoint(client, true, error);
    return client->reserved_endpoint != nullptr ? g_steal_pointer(&client) : nullptr;
}

void site_client_free(SiteClient *client)
{
    if (client == nullptr)
        return;
    site_client_free(client->placeholder);
    rpc_client_free(client->endpoint);
    rpc_client_free(client->reserved_endpoint);
    reverse_connection_pool_free(client->connection_pool);
    address_clear(&client->address);
    X509_STORE_free(client->ca_store);
    EVP_PKEY_free(client->key);
    g_free(client->certificate_name);
    g_free(client->authority);
    g_free(client->url);
    g_free(client->name);
    g_free(client);
}

const SiteClient *site_client_get_placeholder(SiteClient *client, const SiteClientConfig *config)
{
    if (client->placeholder != nullptr)
        return client->placeholder;
    /*
     * site_client_new() cannot fail here, because credentials with only a name contain no URL or
     * PEM text to parse.
     */
    client->placeholder = site_client_new(config, &(Credentials){.name = client->name}, nullptr);
    g_assert(client->placeholder != nullptr);
    client->placeholder->is_placeholder = true;
    site_client_revoke(
        client->placeholder,
        "the proxy was restored from a backup, and this site may have joined the dataset since; "
        "start its agent, or run `fedmine site grant` or `fedmine site withdraw`");
    return client->placeholder;
}

bool site_client_equal(const SiteClient *client, const SiteClient *other_client)
{
    return g_str_equal(client->name, other_client->name) &&
           g_strcmp0(client->url, other_client->url) == 0 &&
           g_str_equal(client->certificate_name, other_client->certificate_name) &&
           g_strcmp0(client->authority, other_client->authority) == 0 &&
           client->is_enrolled == other_client->is_enrolled &&
           client->min_not_before_s == other_client->min_not_before_s &&
           (client->key == other_client->key || EVP_PKEY_eq(client->key, other_client->key) == 1);
}

void site_client_add_connection(SiteClient *client, SocketStream *connection, bool is_reserved)
{
    socket_stream_set_user_timeout(connection);
    reverse_connection_pool_put(client->connection_pool, is_reserved, connection);
}

bool site_client_has_idle_connection(const SiteClient *client)
{
    return reverse_connection_pool_has_idle(client->connection_pool);
}

void site_client_revoke(SiteClient *client, const char *reason)
{
    client->revocation_reason = reason;
    rpc_client_close(client->endpoint, reason);
    rpc_client_close(client->reserved_endpoint, reason);
    reverse_connection_pool_close(client->connection_pool);
}
