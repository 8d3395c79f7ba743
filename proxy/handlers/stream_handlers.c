#include "proxy/handlers/stream_handlers.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/soap/soap_events.h"
#include "proxy/handlers/purge.h"
#include "proxy/sites/window_resolver.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"

static const SiteClient *find_target_site(ServerCall *call, const char *dataset, const char *site,
                                          const char *id, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_audit_parameter(call, "site", site);
    if (!soap_events_check_names(dataset, id, error) ||
        !authorization_check_dataset(call, dataset, PERMISSION_WRITE, error))
        return nullptr;
    if (site != nullptr)
        return site_registry_find_site(proxy->site_registry, site, error);
    error_set(error, ERROR_BAD_REQUEST, "an append through the proxy requires a site");
    return nullptr;
}

typedef struct {
    AgentRequest *agent_request;
    const char *dataset;
} AppendTarget;

static bool is_stream_deleted(void *context)
{
    const AppendTarget *target = context;
    g_autoptr(ClientCall) client_call = nullptr;
    g_autoptr(GError) failure = nullptr;
    const struct _site__DescribeStreamResponse *response =
        stream_describe_at_site(target->agent_request, target->dataset, &client_call, &failure);
    return response != nullptr && response->stream == nullptr;
}

/*
 * Forwards `batch` to the site and adds the site to `dataset`. If the proxy crashes after the
 * site's commit but before the membership is recorded, the sender's retry records the membership.
 */
static struct fm__Receipt *forward_batch(ServerCall *call, const SiteClient *site_client,
                                         char *dataset, char *id, const Buffer *batch,
                                         GError **error)
{
    const Proxy *proxy = call->context;
    Budget *budget = proxy_new_call_budget(call);
    if (!memberships_check_admission(proxy->memberships, dataset, site_client, budget, error))
        return nullptr;
    AgentRequest agent_request = {site_client, budget};
    g_autoptr(ClientCall) client_call = agent_request_begin(&agent_request, error);
    struct _site__Collect request = {dataset, soap_types_copy_string(call->soap, call->user), id,
                                     nullptr};
    if (client_call != nullptr)
        request.batch =
            channel_attach(client_call_get_channel(client_call), batch->data, batch->size);
    const struct _site__CollectResponse *response =
        CLIENT_CALL_INVOKE(client_call, site__Collect, &request, error);
    if (response != nullptr && response->receipt != nullptr) {
        struct fm__Receipt *append_result =
            soap_types_copy(call->soap, response->receipt, sizeof *append_result);
        /*
         * Release the connection first: a reverse-connected site has few connections, and a removal
         * may be waiting for one.
         */
        g_clear_pointer(&client_call, client_call_free);
        return memberships_join_unless_deleted(proxy->memberships, dataset, site_client,
                                               is_stream_deleted,
                                               &(AppendTarget){&agent_request, dataset}, error)
                   ? append_result
                   : nullptr;
    }
    if (response != nullptr)
        error_set(error, ERROR_PROTOCOL, "malformed reply to Collect: the receipt is missing");
    if (!budget_is_stopped(budget))
        error_set_site(error, site_client->name);
    return nullptr;
}

bool stream_handlers_append(ServerCall *call, const struct _fm__Append *request,
                            struct _fm__AppendResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    const SiteClient *site_client =
        find_target_site(call, request->dataset, request->site, request->id, error);
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    g_autoptr(EventBatch) batch =
        site_client != nullptr ? soap_events_pack(request, budget, error) : nullptr;
    if (batch != nullptr)
        response->receipt =
            forward_batch(call, site_client, request->dataset, request->id, &batch->bytes, error);
    return response->receipt != nullptr;
}

bool stream_handlers_append_packed(ServerCall *call, const struct _fm__AppendPacked *request,
                                   struct _fm__AppendPackedResponse *response, GError **error)
{
    const SiteClient *site_client =
        find_target_site(call, request->dataset, request->site, request->id, error);
    g_autoptr(Budget) batch_budget = budget_new(BATCH_MAX_BYTES, 0);
    g_auto(Buffer) batch = {.budget = batch_budget};
    if (site_client != nullptr &&
        server_call_receive_attachment(call, request->batch, &batch, error))
        response->receipt =
            forward_batch(call, site_client, request->dataset, request->id, &batch, error);
    return response->receipt != nullptr;
}

/* One site's DescribeStreams call. */
typedef struct {
    AgentRequest agent_request;
    GPtrArray *dataset_names;
    ClientCall *client_call; /* Owns the values of `statuses`. */
    GHashTable *statuses;    /* Maps a dataset name to its fm__StreamStatus. */
    GError *failure;
} SiteListing;

static void site_listing_free(void *pointer)
{
    g_autofree SiteListing *listing = pointer;
    g_ptr_array_unref(listing->dataset_names);
    g_hash_table_unref(listing->statuses);
    client_call_free(listing->client_call);
    g_clear_error(&listing->failure);
}

static void request_listing(void *listings, size_t index, [[maybe_unused]] unsigned worker)
{
    SiteListing *listing = ((SiteListing **)listings)[index];
    struct _site__DescribeStreams request = {(int)listing->dataset_names->len,
                                             (char **)listing->dataset_names->pdata};
    listing->client_call = agent_request_begin(&listing->agent_request, &listing->failure);
    const struct _site__DescribeStreamsResponse *response = CLIENT_CALL_INVOKE(
        listing->client_call, site__DescribeStreams, &request, &listing->failure);
    for (int i = 0; response != nullptr && i < response->__sizestream; i++) {
        if (response->stream[i].dataset != nullptr)
            g_hash_table_insert(listing->statuses, response->stream[i].dataset,
                                &response->stream[i]);
    }
}

/*
 * Calls DescribeStreams once on each site of `datasets`, in parallel. Returns a table that maps
 * each SiteClient to its SiteListing.
 */
static GHashTable *request_listings(const GPtrArray *datasets, Budget *budget)
{
    GHashTable *listings_by_site =
        g_hash_table_new_full(nullptr, nullptr, nullptr, site_listing_free);
    g_autoptr(GPtrArray) listings = g_ptr_array_new();
    for (guint d = 0; d < datasets->len; d++) {
        const Dataset *dataset = datasets->pdata[d];
        for (guint i = 0; i < dataset->site_clients->len; i++) {
            SiteClient *site_client = dataset->site_clients->pdata[i];
            SiteListing *listing = g_hash_table_lookup(listings_by_site, site_client);
            if (listing == nullptr) {
                listing = g_new(SiteListing, 1);
                *listing = (SiteListing){.agent_request = {site_client, budget},
                                         .dataset_names = g_ptr_array_new(),
                                         .statuses = g_hash_table_new(g_str_hash, g_str_equal)};
                g_hash_table_insert(listings_by_site, site_client, listing);
                g_ptr_array_add(listings, listing);
            }
            g_ptr_array_add(listing->dataset_names, (void *)dataset->name);
        }
    }
    parallel_for(listings->len, listings->len, request_listing, (void *)listings->pdata);
    return listings_by_site;
}

/*
 * Appends the stream status of `dataset` in `listing` to `statuses`. An unreachable site may store
 * the dataset as a stream, so that site is listed with its error.
 */
static void append_stream_status(struct soap *soap, const SiteListing *listing, const char *dataset,
                                 GArray *statuses)
{
    const struct fm__StreamStatus *site_status = g_hash_table_lookup(listing->statuses, dataset);
    if (site_status == nullptr && listing->failure == nullptr)
        return;
    struct fm__StreamStatus status =
        site_status != nullptr ? *site_status
                               : (struct fm__StreamStatus){.problem = soap_types_copy_string(
                                                               soap, listing->failure->message)};
    status.dataset = soap_types_copy_string(soap, dataset);
    status.site = soap_types_copy_string(soap, listing->agent_request.site_client->name);
    g_array_append_val(statuses, status);
}

bool stream_handlers_list(ServerCall *call, const struct _fm__ListStreams *request,
                          struct _fm__ListStreamsResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    if (request->dataset != nullptr &&
        authorization_get_dataset(call, request->dataset, PERMISSION_READ, error) == nullptr)
        return false;
    const GPtrArray *datasets = proxy->site_registry->datasets;
    g_autoptr(GPtrArray) selected_datasets = g_ptr_array_new();
    for (guint d = 0; d < datasets->len; d++) {
        const Dataset *dataset = datasets->pdata[d];
        if (request->dataset != nullptr ? g_str_equal(request->dataset, dataset->name)
                                        : authorization_can_read(call, dataset->name))
            g_ptr_array_add(selected_datasets, datasets->pdata[d]);
    }
    Budget *budget = proxy_new_call_budget(call);
    GHashTable *listings = server_call_take_ownership(
        call, request_listings(selected_datasets, budget), (GDestroyNotify)g_hash_table_unref);
    GArray *statuses = server_call_take_ownership(
        call, g_array_new(false, false, sizeof *response->stream), (GDestroyNotify)g_array_unref);
    for (guint d = 0; d < selected_datasets->len; d++) {
        const Dataset *dataset = selected_datasets->pdata[d];
        for (guint i = 0; i < dataset->site_clients->len; i++)
            append_stream_status(call->soap,
                                 g_hash_table_lookup(listings, dataset->site_clients->pdata[i]),
                                 dataset->name, statuses);
    }
    response->__sizestream = (int)statuses->len;
    response->stream = (struct fm__StreamStatus *)(void *)statuses->data;
    return budget_check(budget, error);
}

typedef struct {
    AgentRequest agent_request;
    struct _site__EraseStream request;
    struct _fm__RemoveStreamResponse *response;
} RemoveCall;

static bool remove_stream_at_site(void *context, bool *is_empty, GError **error)
{
    RemoveCall *remove_call = context;
    g_autoptr(ClientCall) client_call = agent_request_begin(&remove_call->agent_request, error);
    const struct _site__EraseStreamResponse *site_response =
        CLIENT_CALL_INVOKE(client_call, site__EraseStream, &remove_call->request, error);
    if (site_response == nullptr) {
        error_set_site(error, remove_call->agent_request.site_client->name);
        return false;
    }
    remove_call->response->removed = site_response->removed;
    *is_empty = site_response->remains != xsd__boolean__true_;
    return true;
}

bool stream_handlers_remove(ServerCall *call, const struct _fm__RemoveStream *request,
                            struct _fm__RemoveStreamResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    server_call_audit_parameter(call, "site", request->site);
    if (request->dataset == nullptr || request->site == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "the dataset and the site are required");
    const SiteClient *site_client =
        authorization_check_dataset(call, request->dataset, PERMISSION_ADMINISTER, error)
            ? site_registry_find_site(proxy->site_registry, request->site, error)
            : nullptr;
    /* The removal and its purge run to completion even if the client disconnects. */
    g_autoptr(Budget) budget = runner_new_budget(proxy->runner);
    RemoveCall remove_call = {{site_client, budget},
                              {request->dataset, soap_types_copy_string(call->soap, call->user)},
                              response};
    return site_client != nullptr &&
           purge_after_removal(proxy, request->dataset, site_client, REMOVAL_INCREMENTAL,
                               remove_stream_at_site, &remove_call, error);
}
