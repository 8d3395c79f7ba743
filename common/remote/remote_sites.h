/* common/remote/remote_sites.h: lists the sites of a proxy's datasets. */
#pragma once

#include "common/formats/data_table.h"
#include "common/remote/proxy_client.h"

/* The status of one dataset at one site. */
typedef struct {
    char *dataset;
    char *name;
    /*
     * The reason why the site cannot serve the dataset. The remaining fields are set only if
     * `error_message` is nullptr.
     */
    char *error_message;
    uint64_t basket_count;
    uint64_t item_count;
    /* True if the dataset is private, in which case `basket_count` and `item_count` are unknown. */
    bool is_masked;
    char *version;
    int64_t snapshot_time_us;
    GStrv notes; /* The site's warnings about the dataset. The array is never nullptr. */
    /* The members of fm:SiteTerms. An absent string is nullptr, and an absent number is NAN. */
    char *disclosure_mode, *protected_unit;
    double floor, epsilon, delta, remaining_release_count;
} RemoteSite;

/*
 * Returns the status of the sites of `dataset`, or of all datasets if `dataset` is nullptr. The
 * returned array owns its RemoteSite elements.
 */
GPtrArray *remote_sites_list(ProxyClient *client, const char *dataset, Budget *budget,
                             GError **error);

/* Returns the sites of remote_sites_list() as a table, and reports their warnings as notes. */
DataTable *remote_sites_list_as_table(ProxyClient *client, const char *dataset, Budget *budget,
                                      GError **error);
