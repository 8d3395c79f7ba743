/* client/deployment/placement.h: assigns the sources of a dataset to sites, after reading them. */
#pragma once

#include "common/base/dictionary.h"
#include "common/privacy/disclosure.h"
#include "common/sources/source_spec.h"

typedef struct {
    /* The site name. Ignored if `spec` has a site column, whose values are the site names. */
    const char *site;
    const SourceSpec *spec;
} DeploymentSource;

typedef struct {
    const char *name;
    /* The dataset's sources. Relative paths are resolved against the working directory. */
    const DeploymentSource *sources;
    size_t n_sources;
    const char *hierarchy_path; /* Optional path of the item hierarchy file. */
    /* If true, the agents open reverse connections to the proxy and do not listen on a port. */
    bool uses_reverse_connection;
    bool is_private; /* If true, the sites mask their counts (--private). */
    /* The [disclosure] settings of every site. `disclosure.mode` is nullptr without --epsilon. */
    DisclosureOptions disclosure;
    const char *catalog_path; /* Optional. Replaces the catalog of all items in the sources. */
    /*
     * The minimum cell size ([policy] floor) to set at every site; nullptr leaves the current
     * setting unchanged.
     */
    const char *floor;
    /* If not nullptr, each site gets a worker pool on this NATS broker. */
    const char *nats_url;
    const char *nats_config; /* Optional file with additional worker settings. */
    unsigned n_workers;      /* The number of workers per site. */
} DeploymentDataset;

typedef struct {
    char *site;
    /*
     * The source options for agent.conf, as alternating names and values. All paths are absolute.
     */
    GStrv options;
    Dictionary *items; /* The site's items, for a private dataset's catalog; otherwise nullptr. */
} Placement;

/*
 * Reads every source and the hierarchy, so that invalid data fails early. Returns an array of
 * Placement pointers.
 */
GPtrArray *placements_plan(const DeploymentDataset *dataset, GError **error);

/* Adds each of `items` to `destination`. */
void placement_add_items(Dictionary *destination, const Dictionary *items);
