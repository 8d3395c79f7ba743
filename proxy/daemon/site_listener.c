#include "proxy/daemon/site_listener.h"

#include "common/base/log.h"
#include "common/base/steady_clock.h"

struct SiteListener {
    const SiteRegistry *site_registry;
    char *server_certificate_path; /* Path of the certificate presented to clients, or nullptr. */
    int64_t next_check_us;
    /* System boot time at the last check. A change indicates a step of the system clock. */
    int64_t boot_time_us;
    TlsAcceptor *acceptor;
};

SiteListener *site_listener_new(ConfigFile *file, const SiteRegistry *site_registry)
{
    const ConfigSection *server = config_file_find(file, "server", nullptr);
    const char *path = config_section_get(server, "certificate");
    SiteListener *listener = g_new(SiteListener, 1);
    *listener = (SiteListener){
        site_registry, .server_certificate_path =
                           path != nullptr ? config_section_resolve_path(server, path) : nullptr};
    return listener;
}

void site_listener_free(SiteListener *listener)
{
    if (listener == nullptr)
        return;
    tls_acceptor_close(listener->acceptor);
    g_free(listener->server_certificate_path);
    g_free(listener);
}

static void renew_certificate(const SiteRegistry *site_registry, const char *path)
{
    g_autoptr(GError) error = nullptr;
    g_autofree char *old_pem = path != nullptr ? pem_load(path, nullptr) : nullptr;
    g_autoptr(X509) old_certificate = pem_to_certificate(old_pem);
    g_autofree char *new_pem =
        old_certificate != nullptr
            ? certificate_renew(site_registry->signing_ca, old_certificate,
                                (int64_t)site_registry->certificate_lifetime_s)
            : nullptr;
    if (new_pem == nullptr)
        return;
    if (config_save_private_file(path, new_pem, &error))
        log_info("renewed certificate %s", path);
    else
        log_error("cannot renew %s: %s", path, error->message);
}

void site_listener_renew_certificates(SiteListener *listener)
{
    const SiteRegistry *site_registry = listener->site_registry;
    int64_t now_us = g_get_monotonic_time();
    int64_t boot_time_us = steady_clock_get_boot_time_us();
    bool has_clock_stepped = llabs(boot_time_us - listener->boot_time_us) > G_TIME_SPAN_MINUTE;
    if (site_registry->signing_ca == nullptr ||
        (now_us < listener->next_check_us && !has_clock_stepped))
        return;
    listener->boot_time_us = boot_time_us;
    listener->next_check_us =
        now_us + site_registry_get_renew_interval_s(site_registry) * G_USEC_PER_SEC;
    renew_certificate(site_registry, site_registry->certificate);
    renew_certificate(site_registry, listener->server_certificate_path);
}

bool site_listener_open(SiteListener *listener, ConnectionHandler handler, void *context,
                        GError **error)
{
    const SiteRegistry *site_registry = listener->site_registry;
    site_listener_renew_certificates(listener);
    if (site_registry->listen == nullptr)
        return true;
    listener->acceptor = tls_acceptor_open(site_registry->listen, site_registry->client_config.tls,
                                           handler, context, error);
    if (listener->acceptor != nullptr)
        log_info("accepting site connections at %s", site_registry->listen);
    return listener->acceptor != nullptr;
}
