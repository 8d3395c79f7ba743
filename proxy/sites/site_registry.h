/*
 * proxy/sites/site_registry.h: the registry of the proxy's sites and of each dataset's member
 * sites.
 */
#pragma once

#include <pthread.h>

#include "common/config/settings.h"
#include "proxy/sites/removal_tracker.h"
#include "proxy/sites/site_client.h"

typedef struct {
    char *name;
    GStrv site_names;
    char *hierarchy_path;    /* Path of the item hierarchy, or nullptr. */
    GPtrArray *site_clients; /* The dataset's member sites, as borrowed SiteClient pointers. */
} Dataset;

typedef struct {
    /* Settings of the [sites] section. */
    /*
     * The listen address and public URL for site connections. Both are nullptr if the proxy does
     * not accept site connections.
     */
    char *listen, *url;
    char *authority, *authority_key, *certificate, *key;
    uint64_t certificate_lifetime_s;
    SiteClientConfig client_config;

    char *authority_pem, *proxy_name;
    CertificateAuthority *signing_ca; /* The signing CA, or nullptr if authority-key is not set. */
    RemovalTracker *removal_tracker;
    /*
     * The site and dataset lists are copy-on-write arrays. A reader must load each pointer only
     * once, because an update replaces the pointer.
     */
    GPtrArray *_Atomic site_clients;
    GPtrArray *_Atomic datasets;
    /*
     * Private. All site clients, datasets and lists that were ever published. They are retained
     * until the registry is freed, because readers do not acquire a lock.
     */
    GPtrArray *all_site_clients, *all_datasets, *all_lists;
    pthread_mutex_t write_lock;
} SiteRegistry;

/* Settings of the [sites], [site NAME] and [dataset NAME] sections. */
extern const Setting site_registry_settings[], site_settings[], dataset_settings[];

/*
 * Creates the registry from `file`. Any thread may read it; the objects that lookups return are
 * immutable and remain valid until the registry is freed.
 */
SiteRegistry *site_registry_read(ConfigFile *file, GError **error);
void site_registry_free(SiteRegistry *site_registry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteRegistry, site_registry_free)

/*
 * Builds a staged registry for site_registry_commit() from the [site] and [dataset] sections of
 * `file` and the [sites] settings of `site_registry`.
 */
SiteRegistry *site_registry_stage(const SiteRegistry *site_registry, const ConfigFile *file,
                                  GError **error);

/*
 * Moves the sites and datasets of `staged_registry` into `site_registry`; `staged_registry` may
 * then only be freed. Unchanged sites retain their connections; removed or changed sites are
 * disconnected.
 */
void site_registry_commit(SiteRegistry *site_registry, SiteRegistry *staged_registry);

/*
 * Returns the dataset `name`, or the only dataset if `name` is nullptr. The error does not reveal
 * other datasets.
 */
const Dataset *site_registry_find_dataset(const SiteRegistry *site_registry, const char *name,
                                          GError **error);

/* Returns the client of the site `name`. The error lists the known sites. */
const SiteClient *site_registry_find_site(const SiteRegistry *site_registry, const char *name,
                                          GError **error);

/* Returns whether `site` is a member of `dataset`. A placeholder does not count as a member. */
bool site_registry_has_membership(const SiteRegistry *site_registry, const char *dataset,
                                  const char *site);

bool site_registry_has_placeholder(const SiteRegistry *site_registry, const char *dataset,
                                   const char *site);

/*
 * Adds a placeholder for `site`, whose membership is unknown, unless `dataset` already includes the
 * site. Queries treat a placeholder as an unreachable site and send no request to it.
 * site_registry_set_membership() replaces or removes the placeholder.
 */
void site_registry_add_placeholder(SiteRegistry *site_registry, const char *dataset,
                                   const char *site);

/* Returns the interval, in seconds, between checks for certificate renewal. */
int64_t site_registry_get_renew_interval_s(const SiteRegistry *site_registry);

/* Adds `site` to `dataset` or removes it. A dataset exists while it has at least one site. */
void site_registry_set_membership(SiteRegistry *site_registry, const char *dataset,
                                  const char *site, bool is_member);

/*
 * Takes ownership of `site_client`, which replaces `site` in all datasets. If `site_client` is
 * nullptr, removes the site.
 */
void site_registry_put_site(SiteRegistry *site_registry, const char *site, SiteClient *site_client);
