#include "proxy/sites/window_resolver.h"

#include "common/base/error.h"
#include "common/base/memory_pool.h"
#include "common/query/window.h"

GPtrArray *stream_select_sites(const Dataset *dataset, const Query *query, GError **error)
{
    g_autoptr(GPtrArray) selected_sites = g_ptr_array_new();
    g_autoptr(GString) names = g_string_new(nullptr);
    for (guint i = 0; i < dataset->site_clients->len; i++) {
        SiteClient *site_client = dataset->site_clients->pdata[i];
        g_string_append_printf(names, "%s%s", i > 0 ? ", " : "", site_client->name);
        if (*query->sites == nullptr ||
            g_strv_contains((const char *const *)query->sites, site_client->name))
            g_ptr_array_add(selected_sites, site_client);
    }
    if (selected_sites->len >= g_strv_length(query->sites))
        return g_steal_pointer(&selected_sites);
    error_set(error, ERROR_NOT_FOUND,
              "not all of the requested sites have the dataset; its sites are %s", names->str);
    return nullptr;
}

bool stream_can_skip_site(const Query *query, const GError *failure)
{
    return query->allows_missing_sites && !memory_pool_is_contention(failure) &&
           (g_error_matches(failure, FEDMINE_ERROR, ERROR_UNREACHABLE) ||
            g_error_matches(failure, FEDMINE_ERROR, ERROR_IO) ||
            g_error_matches(failure, FEDMINE_ERROR, ERROR_BUSY));
}

const struct _site__DescribeStreamResponse *stream_describe_at_site(AgentRequest *agent_request,
                                                                    const char *dataset,
                                                                    ClientCall **client_call,
                                                                    GError **error)
{
    struct _site__DescribeStream request = {(char *)dataset};
    *client_call = agent_request_begin(agent_request, error);
    return CLIENT_CALL_INVOKE(*client_call, site__DescribeStream, &request, error);
}

static bool update_newest_time(AgentRequest *agent_request, const char *dataset, int64_t *newest_us,
                               GError **error)
{
    g_autoptr(ClientCall) client_call = nullptr;
    const struct _site__DescribeStreamResponse *response =
        stream_describe_at_site(agent_request, dataset, &client_call, error);
    if (response == nullptr)
        return false;
    if (response->stream == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "within and tumbling require a stream, and \"%s\" is not a stream at this "
                         "site; specify a time range with from and before",
                         dataset);
    if (response->newestTime == nullptr)
        return true;
    if (*response->newestTime > g_get_real_time() + 2 * G_TIME_SPAN_DAY)
        return error_set(
            error, ERROR_BAD_DATA,
            "the site's newest basket is dated more than two days in the future; check its clock");
    *newest_us = MAX(*newest_us, *response->newestTime);
    return true;
}

bool window_resolver_resolve_bounds(const Dataset *dataset, Query *query, Budget *budget,
                                    GError **error)
{
    if (!window_is_relative(query))
        return true;
    g_autoptr(GPtrArray) site_clients = stream_select_sites(dataset, query, error);
    int64_t newest_us = INT64_MIN;
    for (guint i = 0; site_clients != nullptr && i < site_clients->len; i++) {
        AgentRequest agent_request = {site_clients->pdata[i], budget};
        g_autoptr(GError) failure = nullptr;
        if (update_newest_time(&agent_request, dataset->name, &newest_us, &failure) ||
            stream_can_skip_site(query, failure))
            continue;
        if (!budget_is_stopped(budget))
            error_set_site(&failure, agent_request.site_client->name);
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    return site_clients != nullptr && window_resolve(query, newest_us, error);
}
