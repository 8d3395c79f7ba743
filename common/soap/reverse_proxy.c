#include "common/soap/reverse_proxy.h"

#include "common/base/error.h"

constexpr unsigned IPV4_BITS = 32;
constexpr unsigned IPV6_BITS = 128;

/* IPv4 networks are stored as IPv4-mapped IPv6 networks. */
typedef struct {
    struct in6_addr address;
    unsigned prefix_bits;
} Network;

struct ReverseProxyConfig {
    const Address *listen_address;
    /* The public URL with a trailing slash, or nullptr if `public-url` is not set. */
    char *public_url;
    char *path_prefix; /* The path of `public_url` without the trailing slash, or nullptr. */
    GArray *trusted_networks;
};

static bool parse_ip_address(const char *text, struct in6_addr *address)
{
    *address = (struct in6_addr){.s6_addr = {[10] = 0xFF, [11] = 0xFF}};
    return inet_pton(AF_INET, text, &address->s6_addr[12]) == 1 ||
           inet_pton(AF_INET6, text, address) == 1;
}

static bool parse_network(const char *text, Network *network)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    unsigned address_bits = strchr(text, ':') != nullptr ? IPV6_BITS : IPV4_BITS;
    guint64 prefix_bits = address_bits;
    bool is_valid =
        parts[0] != nullptr && parse_ip_address(parts[0], &network->address) &&
        (parts[1] == nullptr ||
         g_ascii_string_to_unsigned(parts[1], 10, 1, address_bits, &prefix_bits, nullptr));
    network->prefix_bits = IPV6_BITS - address_bits + (unsigned)prefix_bits;
    return is_valid;
}

static bool network_contains(const Network *network, const struct in6_addr *address)
{
    unsigned byte_count = network->prefix_bits / CHAR_BIT;
    unsigned extra_bits = network->prefix_bits % CHAR_BIT;
    const uint8_t *network_bytes = network->address.s6_addr;
    return memcmp(network_bytes, address->s6_addr, byte_count) == 0 &&
           (extra_bits == 0 ||
            (network_bytes[byte_count] ^ address->s6_addr[byte_count]) >> (CHAR_BIT - extra_bits) ==
                0);
}

static bool is_loopback_host(const char *host)
{
    struct in6_addr address;
    if (!parse_ip_address(host, &address))
        return g_ascii_strcasecmp(host, "localhost") == 0;
    return IN6_IS_ADDR_LOOPBACK(&address) ||
           (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET);
}

static char *append_slash(const char *url)
{
    return g_strconcat(url, g_str_has_suffix(url, "/") ? "" : "/", nullptr);
}

static bool set_public_url(ReverseProxyConfig *config, const char *url, GError **error)
{
    g_auto(Address) address = {};
    if (!address_parse(url, &address, nullptr) || *address.host == '\0' ||
        strpbrk(url, "?#@ ") != nullptr)
        return error_set(error, ERROR_BAD_CONFIG,
                         "public-url: \"%s\" is not a URL such as https://example.org/fedmine/, "
                         "without credentials, query or fragment",
                         url);
    if (!address.uses_tls && !is_loopback_host(address.host))
        return error_set(
            error, ERROR_BAD_CONFIG,
            "public-url: plain HTTP is allowed for loopback only; use https:// with %s",
            address.host);
    config->public_url = append_slash(url);
    const char *path = strchr(strstr(config->public_url, "://") + strlen("://"), '/');
    config->path_prefix = g_strndup(path, strlen(path) - 1);
    /*
     * Reject a prefix that matches a service path, because a request target would then be valid
     * both with and without the prefix.
     */
    return !(g_str_has_prefix(path, "/console/") || g_str_has_prefix(path, "/uploads/")) ||
           error_set(error, ERROR_BAD_CONFIG,
                     "public-url: the path prefix %s collides with the service's own paths", path);
}

ReverseProxyConfig *reverse_proxy_config_new(const Address *listen_address, const char *public_url,
                                             char *const *trusted_proxies, GError **error)
{
    g_autoptr(ReverseProxyConfig) config = g_new0(ReverseProxyConfig, 1);
    config->listen_address = listen_address;
    config->trusted_networks = g_array_new(false, false, sizeof(Network));
    for (size_t i = 0; trusted_proxies != nullptr && trusted_proxies[i] != nullptr; i++) {
        Network network;
        if (!parse_network(trusted_proxies[i], &network)) {
            error_set(error, ERROR_BAD_CONFIG,
                      "trusted-proxy: \"%s\" is not an IP address or a CIDR range such as "
                      "10.1.0.0/16; specify one per line",
                      trusted_proxies[i]);
            return nullptr;
        }
        g_array_append_val(config->trusted_networks, network);
    }
    return public_url == nullptr || set_public_url(config, public_url, error)
               ? g_steal_pointer(&config)
               : nullptr;
}

void reverse_proxy_config_free(ReverseProxyConfig *config)
{
    if (config == nullptr)
        return;
    g_free(config->public_url);
    g_free(config->path_prefix);
    g_array_unref(config->trusted_networks);
    g_free(config);
}

bool reverse_proxy_is_trusted(const ReverseProxyConfig *config, const char *address)
{
    struct in6_addr parsed_address;
    if (!parse_ip_address(address, &parsed_address))
        return false;
    for (guint i = 0; i < config->trusted_networks->len; i++) {
        if (network_contains(&g_array_index(config->trusted_networks, Network, i), &parsed_address))
            return true;
    }
    return false;
}

void reverse_proxy_strip_prefix(const ReverseProxyConfig *config, char *path)
{
    if (config->path_prefix == nullptr || !g_str_has_prefix(path, config->path_prefix))
        return;
    const char *suffix = path + strlen(config->path_prefix);
    if (*suffix == '/')
        memmove(path, suffix, strlen(suffix) + 1);
}

/*
 * Writes the IP address in the X-Forwarded-For `entry` to `canonical_address`, without a port. Some
 * load balancers append the client's port, as in "192.0.2.1:4711" or "[2001:db8::1]:4711".
 */
static bool canonicalize_forwarded_address(const char *entry,
                                           char canonical_address[INET6_ADDRSTRLEN])
{
    struct in6_addr address;
    bool is_bracketed = *entry == '[';
    g_autofree char *address_without_port =
        g_strndup(entry + is_bracketed, strcspn(entry + is_bracketed, is_bracketed ? "]" : ":"));
    if (!parse_ip_address(entry, &address) && !parse_ip_address(address_without_port, &address))
        return false;
    if (IN6_IS_ADDR_V4MAPPED(&address))
        return inet_ntop(AF_INET, &address.s6_addr[12], canonical_address, INET6_ADDRSTRLEN) !=
               nullptr;
    return inet_ntop(AF_INET6, &address, canonical_address, INET6_ADDRSTRLEN) != nullptr;
}

/*
 * Updates `route->client_address` from an X-Forwarded-For value. Each proxy appends its peer's
 * address, so the client is the last entry that is not a trusted proxy. Entries before the client's
 * entry, or before an invalid entry, may be forged.
 */
static void add_forwarded_addresses(RequestRoute *route, const char *header_value)
{
    g_auto(GStrv) entries = g_strsplit(header_value, ",", -1);
    for (GStrv entry = entries; *entry != nullptr; entry++) {
        char address[INET6_ADDRSTRLEN];
        if (!canonicalize_forwarded_address(g_strstrip(*entry), address))
            *route->client_address = '\0';
        else if (*route->client_address == '\0' ||
                 !reverse_proxy_is_trusted(route->config, address))
            g_strlcpy(route->client_address, address, sizeof route->client_address);
    }
}

/*
 * Stores the first comma-separated element of `header_value` in `*first_value`, unless already set.
 * In a chain of proxies, the first value comes from the proxy nearest to the client.
 */
static void store_first_value(struct soap *soap, const char *header_value, const char **first_value)
{
    if (*first_value != nullptr)
        return;
    char *copy = soap_types_copy_string(soap, header_value);
    *strchrnul(copy, ',') = '\0';
    *first_value = g_strstrip(copy);
}

void request_route_add_header(RequestRoute *route, struct soap *soap, const char *name,
                              const char *value)
{
    static constexpr char FORWARDED_PREFIX[] = "X-Forwarded-";
    if (g_ascii_strncasecmp(name, FORWARDED_PREFIX, strlen(FORWARDED_PREFIX)) != 0) {
        if (g_ascii_strcasecmp(name, "Host") == 0)
            route->host = soap_strdup(soap, value);
        route->is_proxied |= g_ascii_strcasecmp(name, "Forwarded") == 0 ||
                             g_ascii_strcasecmp(name, "Via") == 0 ||
                             g_ascii_strcasecmp(name, "X-Real-IP") == 0;
        return;
    }
    route->is_proxied = true;
    if (!reverse_proxy_is_trusted(route->config, route->peer_address))
        return;
    const char *field = name + strlen(FORWARDED_PREFIX);
    if (g_ascii_strcasecmp(field, "For") == 0)
        add_forwarded_addresses(route, value);
    else if (g_ascii_strcasecmp(field, "Proto") == 0)
        store_first_value(soap, value, &route->forwarded_proto);
    else if (g_ascii_strcasecmp(field, "Host") == 0)
        store_first_value(soap, value, &route->forwarded_host);
    else if (g_ascii_strcasecmp(field, "Prefix") == 0)
        store_first_value(soap, value, &route->forwarded_prefix);
}

/*
 * Returns whether the client is known to have used plain HTTP. A listener without TLS is bound to
 * loopback, so a request for another `host` or `port` has passed through an intermediary.
 */
static bool is_plain_http(const RequestRoute *route, const char *host, int port)
{
    const Address *listen_address = route->config->listen_address;
    if (route->forwarded_proto != nullptr)
        return g_ascii_strcasecmp(route->forwarded_proto, "http") == 0;
    return !listen_address->uses_tls && !route->is_proxied &&
           (port < 0 ? 80 : port) == listen_address->port &&
           (is_loopback_host(host) || g_ascii_strcasecmp(host, listen_address->host) == 0);
}

static char *build_request_url(const RequestRoute *route)
{
    const char *authority = route->forwarded_host != nullptr ? route->forwarded_host : route->host;
    g_autofree char *authority_url = g_strconcat("http://", authority, nullptr);
    g_autofree char *host = nullptr;
    int port = -1;
    if (!g_uri_split_network(authority_url, G_URI_FLAGS_NONE, nullptr, &host, &port, nullptr) ||
        *host == '\0') {
        g_free(host);
        host = g_strdup("localhost");
        port = route->config->listen_address->port > 0 ? route->config->listen_address->port : -1;
    }
    const char *prefix = route->forwarded_prefix;
    g_autofree char *path = append_slash(prefix != nullptr && *prefix == '/' ? prefix : "");
    return g_uri_join(G_URI_FLAGS_ENCODED_PATH, is_plain_http(route, host, port) ? "http" : "https",
                      nullptr, host, port, path, nullptr, nullptr);
}

char *request_route_get_service_url(const RequestRoute *route)
{
    const char *public_url = route->config->public_url;
    return public_url != nullptr ? g_strdup(public_url) : build_request_url(route);
}

static bool has_origin(const char *url, const Address *origin)
{
    g_auto(Address) address = {};
    return url != nullptr && address_parse(url, &address, nullptr) &&
           address.uses_tls == origin->uses_tls && address.port == origin->port &&
           g_ascii_strcasecmp(address.host, origin->host) == 0;
}

bool request_route_matches_origin(const RequestRoute *route, const char *origin)
{
    g_auto(Address) address = {};
    g_autofree char *request_url = build_request_url(route);
    return address_parse(origin, &address, nullptr) &&
           (has_origin(route->config->public_url, &address) || has_origin(request_url, &address));
}
