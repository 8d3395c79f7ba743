#include "proxy/sites/policy_check.h"

#include "common/base/error.h"

bool policy_check_is_unavailable(const GError *failure)
{
    return failure->code == ERROR_UNREACHABLE || failure->code == ERROR_BUSY;
}

static void retain_most_severe_error(GError **most_severe_error, GError *failure)
{
    if (*most_severe_error == nullptr || policy_check_is_unavailable(*most_severe_error)) {
        g_clear_error(most_severe_error);
        *most_severe_error = failure;
    } else {
        g_error_free(failure);
    }
}

GPtrArray *policy_check_request(const Dataset *dataset, GStrv site_names, const JobSpec *spec,
                                const SiteQuery *site_query, uint64_t timeout_s, GError **failure)
{
    GPtrArray *sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func((GDestroyNotify)client_call_free);
    for (guint i = 0; i < dataset->site_clients->len; i++) {
        const SiteClient *site_client = dataset->site_clients->pdata[i];
        if (site_names != nullptr && *site_names != nullptr &&
            !g_strv_contains((const char *const *)site_names, site_client->name))
            continue;
        GError *error = nullptr;
        Site *site = soap_site_new(site_client, spec);
        ClientCall *call = soap_site_begin_policy_check(site, site_query, timeout_s, &error);
        if (call == nullptr) {
            retain_most_severe_error(failure, error);
            site_free(site);
            continue;
        }
        g_ptr_array_add(sites, site);
        g_ptr_array_add(calls, call);
    }
    for (guint i = sites->len; i-- > 0;) {
        GError *error = nullptr;
        bool is_authorized = soap_site_end_version_check(sites->pdata[i], calls->pdata[i], &error);
        g_ptr_array_remove_index(calls, i);
        if (!is_authorized) {
            retain_most_severe_error(failure, error);
            g_ptr_array_remove_index(sites, i);
        }
    }
    return sites;
}

bool policy_check_admission(const Dataset *dataset, const SiteClient *site_client, Budget *budget,
                            GError **error)
{
    JobSpec spec = {.dataset = dataset->name, .budget = budget};
    g_autoptr(GError) failure = nullptr;
    g_autoptr(GPtrArray) sites =
        policy_check_request(dataset, nullptr, &spec, nullptr, site_client->timeout_s, &failure);
    for (guint i = 0; i < sites->len; i++) {
        if (((const Site *)sites->pdata[i])->state.is_masked)
            return error_set(error, ERROR_FORBIDDEN,
                             "\"%s\" is a private dataset, whose member list is fixed and does not "
                             "include site %s; use another dataset name",
                             dataset->name, site_client->name);
    }
    if (sites->len > 0)
        return true;
    g_propagate_prefixed_error(error, g_steal_pointer(&failure),
                               "no site of \"%s\" confirmed that site %s may join: ", dataset->name,
                               site_client->name);
    return false;
}

uint64_t policy_check_get_timeout_s(const Dataset *dataset)
{
    uint64_t timeout_s = 1;
    for (guint i = 0; i < dataset->site_clients->len; i++)
        timeout_s =
            MAX(timeout_s, ((const SiteClient *)dataset->site_clients->pdata[i])->timeout_s);
    return timeout_s;
}
