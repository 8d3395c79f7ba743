#include "proxy/handlers/site_handlers.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "proxy/handlers/purge.h"
#include "proxy/knowledge/knowledge_service.h"
#include "proxy/soap/authorization.h"

enum { DEFAULT_TOKEN_LIFETIME_S = 24 * 3600, MAX_TOKEN_LIFETIME_S = 30 * 24 * 3600 };

/*
 * Fails if `value`, the element `field_name`, is nullptr. Even a required SOAP element can be
 * xsi:nil.
 */
static bool check_required_field(const char *field_name, const char *value, GError **error)
{
    return value != nullptr ||
           error_set(error, ERROR_BAD_REQUEST, "the %s is required", field_name);
}

static void audit_site_change(ServerCall *call, const char *site, const char *detail)
{
    server_call_set_audit_subject(call, site, detail);
    authorization_flush_audit_on_end(call);
}

static char **strv_to_soap(ServerCall *call, GStrv strings, int *size)
{
    return soap_types_copy_strings(call->soap, strings, g_strv_length(strings), size);
}

/*
 * Returns one note for each of `datasets` that lists its current sites, because a site may have
 * created a dataset with the same name without an invitation.
 */
static GStrv describe_dataset_sites(const SiteRegistry *site_registry, GStrv datasets)
{
    g_autoptr(GStrvBuilder) notes = g_strv_builder_new();
    for (; *datasets != nullptr; datasets++) {
        const Dataset *dataset = site_registry_find_dataset(site_registry, *datasets, nullptr);
        g_autoptr(GString) note = g_string_new(nullptr);
        g_string_printf(note, "dataset %s has %s", *datasets,
                        dataset != nullptr ? "" : "no site yet");
        for (guint i = 0; dataset != nullptr && i < dataset->site_clients->len; i++)
            g_string_append_printf(note, "%s%s", i > 0 ? ", " : "",
                                   ((const SiteClient *)dataset->site_clients->pdata[i])->name);
        g_strv_builder_add(notes, note->str);
    }
    return g_strv_builder_end(notes);
}

bool site_handlers_invite(ServerCall *call, const struct _fm__InviteSite *request,
                          struct _fm__InviteSiteResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    int lifetime_s =
        request->validSeconds != nullptr ? *request->validSeconds : DEFAULT_TOKEN_LIFETIME_S;
    if (lifetime_s < 1 || lifetime_s > MAX_TOKEN_LIFETIME_S)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the token lifetime must be from 1 to %d seconds (30 days)",
                         MAX_TOKEN_LIFETIME_S);
    g_auto(GStrv) datasets = soap_types_to_strv(request->dataset, request->__sizedataset);
    Invitation invitation = {request->site, request->url, datasets,
                             g_get_real_time() + lifetime_s * (int64_t)G_USEC_PER_SEC};
    g_autofree char *token =
        check_required_field("site", request->site, error)
            ? enrollment_service_invite(proxy->enrollment_service, &invitation, error)
            : nullptr;
    if (token == nullptr)
        return false;
    g_autofree char *dataset_list = g_strjoinv(", ", datasets);
    audit_site_change(call, request->site, dataset_list);
    log_write(LOG_LEVEL_INFO, (LogFields){.site = request->site, .user = call->user},
              "site %s was invited by %s", request->site, call->user);
    g_auto(GStrv) notes = describe_dataset_sites(proxy->site_registry, datasets);
    response->token = soap_types_copy_string(call->soap, token);
    response->expires = invitation.expires_us / G_USEC_PER_SEC;
    response->note = strv_to_soap(call, notes, &response->__sizenote);
    return true;
}

static GStrv query_names(Transaction *transaction, const char *sql, const char *site)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    sqlite3_stmt *rows = store_query(transaction, sql, site != nullptr ? "t" : "", site);
    while (store_next_row(transaction, rows))
        g_strv_builder_add(names, store_get_text(rows, 0));
    return g_strv_builder_end(names);
}

static void fill_datasets(ServerCall *call, Transaction *transaction, const char *site,
                          struct fm__Enrolment *entry)
{
    const SiteRegistry *site_registry = ((const Proxy *)call->context)->site_registry;
    const GPtrArray *datasets = site_registry->datasets;
    entry->dataset = soap_types_alloc(call->soap, datasets->len, sizeof(char *));
    for (guint i = 0; i < datasets->len; i++) {
        const char *name = ((const Dataset *)datasets->pdata[i])->name;
        if (site_registry_has_membership(site_registry, name, site))
            entry->dataset[entry->__sizedataset++] = soap_types_copy_string(call->soap, name);
    }
    g_auto(GStrv) granted_datasets = query_names(
        transaction, "SELECT dataset FROM memberships WHERE site = ? AND state = 'granted'", site);
    entry->granted = strv_to_soap(call, granted_datasets, &entry->__sizegranted);
    g_auto(GStrv) advertised_datasets =
        query_names(transaction, "SELECT dataset FROM offers WHERE site = ?", site);
    entry->offered =
        soap_types_alloc(call->soap, g_strv_length(advertised_datasets), sizeof(char *));
    for (GStrv name = advertised_datasets; *name != nullptr; name++) {
        if (!site_registry_has_membership(site_registry, *name, site))
            entry->offered[entry->__sizeoffered++] = soap_types_copy_string(call->soap, *name);
    }
}

static const char *get_site_state(Transaction *transaction, const char *site,
                                  const SiteClient *site_client)
{
    if (site_client != nullptr && site_client->revocation_reason == nullptr)
        return site_client->url != nullptr                    ? "listening"
               : site_client_has_idle_connection(site_client) ? "connected"
                                                              : "away";
    int64_t expires_us = store_execute_sql(
        transaction, "SELECT expires_us FROM tokens WHERE site = ? AND state = 'open'", "t", site);
    if (expires_us != 0)
        return expires_us > g_get_real_time() ? "invited" : "expired";
    return store_execute_sql(transaction, "SELECT state = 'withdrawn' FROM sites WHERE name = ?",
                             "t", site)
               ? "withdrawn"
               : "revoked";
}

static void fill_enrollment_entry(ServerCall *call, Transaction *transaction, const char *site,
                                  const SiteClient *site_client, struct fm__Enrolment *entry)
{
    entry->site = soap_types_copy_string(call->soap, site);
    entry->state =
        soap_types_copy_string(call->soap, get_site_state(transaction, site, site_client));
    entry->url =
        soap_types_copy_string(call->soap, site_client != nullptr ? site_client->url : nullptr);
    time_t expiry_time = site_client != nullptr && site_client->revocation_reason == nullptr
                             ? site_client->certificate_expiry_s
                             : 0;
    entry->certificateExpires =
        expiry_time != 0 ? soap_types_copy(call->soap, &expiry_time, sizeof expiry_time) : nullptr;
    fill_datasets(call, transaction, site, entry);
}

bool site_handlers_list(ServerCall *call,
                        [[maybe_unused]] const struct _fm__ListEnrolments *request,
                        struct _fm__ListEnrolmentsResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    const GPtrArray *site_clients = proxy->site_registry->site_clients;
    g_autoptr(Transaction) transaction =
        store_begin_transaction(proxy->enrollment_service->store, STORE_READ);
    g_auto(GStrv) stored_names = query_names(
        transaction, "SELECT name FROM sites UNION SELECT site FROM tokens ORDER BY 1", nullptr);
    struct fm__Enrolment *entry = response->enrolment = soap_types_alloc(
        call->soap, site_clients->len + g_strv_length(stored_names), sizeof *entry);
    for (guint i = 0; i < site_clients->len; i++) {
        const SiteClient *site_client = site_clients->pdata[i];
        fill_enrollment_entry(call, transaction, site_client->name, site_client, entry++);
    }
    for (GStrv name = stored_names; *name != nullptr; name++) {
        if (site_registry_find_site(proxy->site_registry, *name, nullptr) == nullptr)
            fill_enrollment_entry(call, transaction, *name, nullptr, entry++);
    }
    response->__sizeenrolment = (int)(entry - response->enrolment);
    return store_check_status(transaction, error);
}

bool site_handlers_grant(ServerCall *call, const struct _fm__GrantDataset *request,
                         struct _fm__GrantDatasetResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    audit_site_change(call, request->site, request->dataset);
    if (!check_required_field("site", request->site, error) ||
        !check_required_field("dataset", request->dataset, error) ||
        !certificate_check_name("dataset", request->dataset, error) ||
        !enrollment_service_check_site_exists(proxy->enrollment_service, request->site, error) ||
        !memberships_grant(proxy->memberships, request->dataset, request->site, error))
        return false;
    log_write(LOG_LEVEL_INFO, (LogFields){.site = request->site, .user = call->user},
              "site %s was granted %s by %s", request->site, request->dataset, call->user);
    response->joined = soap_types_from_bool(
        site_registry_has_membership(proxy->site_registry, request->dataset, request->site));
    return true;
}

bool site_handlers_revoke(ServerCall *call, const struct _fm__RevokeSite *request,
                          [[maybe_unused]] struct _fm__RevokeSiteResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    audit_site_change(call, request->site, nullptr);
    if (!check_required_field("site", request->site, error) ||
        !enrollment_service_revoke(proxy->enrollment_service, request->site, error))
        return false;
    log_write(LOG_LEVEL_INFO, (LogFields){.site = request->site, .user = call->user},
              "site %s was revoked by %s", request->site, call->user);
    return true;
}

GStrv site_handlers_withdraw_and_purge(const Proxy *proxy, const char *site, const char *dataset,
                                       GError **error)
{
    g_auto(GStrv) datasets =
        enrollment_service_withdraw(proxy->enrollment_service, site, dataset, error);
    for (GStrv name = datasets; name != nullptr && *name != nullptr; name++) {
        if (!purge_dataset(proxy, *name, error))
            return nullptr;
    }
    return g_steal_pointer(&datasets);
}

bool site_handlers_withdraw(ServerCall *call, const struct _fm__WithdrawSite *request,
                            struct _fm__WithdrawSiteResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    audit_site_change(call, request->site, request->dataset);
    g_auto(GStrv) datasets =
        check_required_field("site", request->site, error)
            ? site_handlers_withdraw_and_purge(proxy, request->site, request->dataset, error)
            : nullptr;
    if (datasets == nullptr)
        return false;
    if (request->dataset != nullptr && *datasets == nullptr)
        return error_set(error, ERROR_NOT_FOUND, "site \"%s\" is not a member of dataset \"%s\"",
                         request->site, request->dataset);
    log_write(LOG_LEVEL_INFO, (LogFields){.site = request->site, .user = call->user},
              "site %s was withdrawn from %s by %s", request->site,
              request->dataset != nullptr ? request->dataset : "all datasets", call->user);
    Budget *budget = proxy_new_call_budget(call);
    g_auto(GStrv) containers = knowledge_list_site_versions(
        proxy->knowledge_service->knowledge, request->site, request->dataset, budget, error);
    if (containers == nullptr) {
        g_prefix_error(
            error,
            "the site is withdrawn, but the containers derived from its data cannot be listed: ");
        return false;
    }
    response->purged = strv_to_soap(call, datasets, &response->__sizepurged);
    response->container = strv_to_soap(call, containers, &response->__sizecontainer);
    return true;
}
