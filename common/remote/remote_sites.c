#include "common/remote/remote_sites.h"

#include <math.h>

#include "common/formats/value_format.h"
#include "common/soap/rpc_client.h"

static void read_site_terms(const struct fm__SiteTerms *terms, RemoteSite *site)
{
    site->disclosure_mode = g_strdup(terms->disclosure);
    site->protected_unit = g_strdup(terms->unit);
    site->floor = terms->floor != nullptr ? (double)*terms->floor : NAN;
    site->epsilon = terms->epsilon != nullptr ? *terms->epsilon : NAN;
    site->delta = terms->delta != nullptr ? *terms->delta : NAN;
    site->remaining_release_count =
        terms->releasesLeft != nullptr ? (double)*terms->releasesLeft : NAN;
}

static RemoteSite *remote_site_from_soap(const struct fm__Site *soap_site)
{
    RemoteSite *site = g_new(RemoteSite, 1);
    *site = (RemoteSite){
        .dataset = g_strdup(soap_site->dataset != nullptr ? soap_site->dataset : ""),
        .name = g_strdup(soap_site->name != nullptr ? soap_site->name : ""),
        .error_message = g_strdup(soap_site->problem),
        .basket_count = soap_site->baskets != nullptr ? (uint64_t)*soap_site->baskets : 0,
        .item_count = soap_site->distinctItems != nullptr ? (uint64_t)*soap_site->distinctItems : 0,
        .is_masked = soap_site->baskets == nullptr,
        .version = g_strdup(soap_site->version != nullptr ? soap_site->version : ""),
        .snapshot_time_us = soap_site->asOf != nullptr ? *soap_site->asOf * G_USEC_PER_SEC : 0,
        .notes = soap_types_to_strv(soap_site->note, soap_site->__sizenote)};
    read_site_terms(soap_site->terms != nullptr ? soap_site->terms : &(struct fm__SiteTerms){},
                    site);
    return site;
}

static void remote_site_free(void *pointer)
{
    RemoteSite *site = pointer;
    g_free(site->dataset);
    g_free(site->name);
    g_free(site->error_message);
    g_free(site->version);
    g_free(site->disclosure_mode);
    g_free(site->protected_unit);
    g_strfreev(site->notes);
    g_free(site);
}

GPtrArray *remote_sites_list(ProxyClient *client, const char *dataset, Budget *budget,
                             GError **error)
{
    g_autoptr(ClientCall) call = proxy_client_begin_call(client, budget, error);
    if (call == nullptr)
        return nullptr;
    struct _fm__ListSites request = {
        soap_types_copy_string(client_call_get_channel(call)->soap, dataset),
        &(enum xsd__boolean){xsd__boolean__true_}};
    const struct _fm__ListSitesResponse *response =
        CLIENT_CALL_INVOKE(call, fm__ListSites, &request, error);
    if (response == nullptr)
        return nullptr;
    GPtrArray *sites = g_ptr_array_new_with_free_func(remote_site_free);
    for (int i = 0; i < response->__sizesite; i++)
        g_ptr_array_add(sites, remote_site_from_soap(&response->site[i]));
    return sites;
}

static const DataTableColumn columns[] = {
    {"dataset", CELL_TYPE_TEXT},
    {"name", CELL_TYPE_TEXT},
    {"state", CELL_TYPE_TEXT},
    {"baskets", CELL_TYPE_NUMBER},
    {"items", CELL_TYPE_NUMBER},
    {"as_of", CELL_TYPE_TEXT},
    {"version", CELL_TYPE_TEXT},
    {"problem", CELL_TYPE_TEXT},
    {"disclosure", CELL_TYPE_TEXT},
    {"floor", CELL_TYPE_NUMBER},
    {"epsilon", CELL_TYPE_NUMBER},
    {"delta", CELL_TYPE_NUMBER},
    {"unit", CELL_TYPE_TEXT},
    {"releases_left", CELL_TYPE_NUMBER},
    {0},
};

static void add_site(DataTable *table, const RemoteSite *site)
{
    bool is_reachable = site->error_message == nullptr;
    g_autofree char *snapshot_time =
        is_reachable ? value_format_time(site->snapshot_time_us) : nullptr;
    data_table_add_text(table, site->dataset);
    data_table_add_text(table, site->name);
    data_table_add_text(table, is_reachable ? "up" : "down");
    data_table_add_double(table,
                          is_reachable && !site->is_masked ? (double)site->basket_count : NAN);
    data_table_add_double(table, is_reachable && !site->is_masked ? (double)site->item_count : NAN);
    data_table_add_text(table, snapshot_time);
    data_table_add_text(table, is_reachable ? site->version : nullptr);
    data_table_add_text(table, site->error_message);
    data_table_add_text(table, site->disclosure_mode);
    data_table_add_double(table, site->floor);
    data_table_add_double(table, site->epsilon);
    data_table_add_double(table, site->delta);
    data_table_add_text(table, site->protected_unit);
    data_table_add_double(table, site->remaining_release_count);
}

DataTable *remote_sites_list_as_table(ProxyClient *client, const char *dataset, Budget *budget,
                                      GError **error)
{
    g_autoptr(GPtrArray) sites = remote_sites_list(client, dataset, budget, error);
    if (sites == nullptr)
        return nullptr;
    DataTable *table = data_table_new("sites", columns, budget);
    for (guint i = 0; i < sites->len; i++) {
        const RemoteSite *site = sites->pdata[i];
        add_site(table, site);
        for (char **note = site->notes; *note != nullptr; note++)
            proxy_client_report_note(client, "site %s: %s", site->name, *note);
    }
    return table;
}
