#include "proxy/sites/soap_site.h"

#include "common/base/error.h"
#include "proxy/sites/agent_request.h"

enum { CLOSE_TIMEOUT_S = 1 };

typedef struct {
    Site site;
    AgentRequest agent_request;
    const JobSpec *spec;
    bool is_open;
    /* The job parameters of a site that soap_site_duplicate() created, which owns the job name. */
    JobSpec duplicate_spec;
    char *duplicate_job_name;
} SoapSite;

static PrivacyTerms read_privacy_terms(const struct site__PrivacyTerms *soap_terms)
{
    if (soap_terms == nullptr)
        return (PrivacyTerms){};
    return (PrivacyTerms){.is_enabled = true,
                          .is_per_person = soap_terms->perPerson == xsd__boolean__true_,
                          .release_rho = (uint64_t)MAX(soap_terms->releaseRho, 0),
                          .remaining_rho = (uint64_t)MAX(soap_terms->remainingRho, 0),
                          .delta = soap_terms->delta};
}

static bool read_site_state(const struct site__State *soap_state, SiteState *state, GError **error)
{
    if (soap_state == nullptr || soap_state->version == nullptr || soap_state->baskets < 0 ||
        soap_state->distinctItems < 0)
        return error_set(error, ERROR_PROTOCOL,
                         "malformed site state from the agent: missing version or negative count");
    *state = (SiteState){
        .n_baskets = (uint64_t)soap_state->baskets,
        .version = g_strdup(soap_state->version),
        .snapshot_time_us = soap_state->asOf,
        .notes = soap_types_to_strv(soap_state->note, soap_state->__sizenote),
        .bins = soap_types_to_strv(soap_state->bins, soap_state->__sizebins),
        .floor = soap_state->floor != nullptr ? (uint32_t)MAX(*soap_state->floor, 0) : 0,
        .slice_bytes =
            soap_state->sliceBytes != nullptr ? (uint64_t)MAX(*soap_state->sliceBytes, 0) : 0,
        .has_labels =
            soap_state->labelled != nullptr && *soap_state->labelled == xsd__boolean__true_,
        .is_masked = soap_state->masked != nullptr && *soap_state->masked == xsd__boolean__true_,
        .privacy = read_privacy_terms(soap_state->privacy),
        .is_case_folded =
            soap_state->folded != nullptr && *soap_state->folded == xsd__boolean__true_};
    return true;
}

/*
 * Returns `ok`. If `ok` is false, adds the site's name to `error`, unless the job was cancelled at
 * the proxy.
 */
static bool add_site_to_error(bool ok, const SoapSite *self, GError **error)
{
    if (!ok && !budget_is_stopped(self->agent_request.budget))
        error_set_site(error, self->site.name);
    return ok;
}

/* Returns whether the agent responds to a ping, and lacks one of the proxy's capabilities. */
static bool is_agent_outdated(SoapSite *self)
{
    g_autoptr(ClientCall) client_call = agent_request_begin(&self->agent_request, nullptr);
    if (client_call == nullptr ||
        !client_call_send(client_call, SOAP_TYPE__site__Ping, &(struct _site__Ping){}, nullptr))
        return false;
    const struct _site__PingResponse *response =
        client_call_receive(client_call, SOAP_TYPE__site__PingResponse, nullptr);
    return response != nullptr && capabilities_parse_names(response->capabilities) !=
                                      capabilities_parse_names(capabilities_get_names());
}

/*
 * Appends the upgrade step to `error` if an outdated agent rejected the query. An agent rejects an
 * unknown query type or option before it can list its capabilities in the OpenJob response.
 */
static void add_upgrade_step(SoapSite *self, GError **error)
{
    if (error == nullptr || !g_error_matches(*error, FEDMINE_ERROR, ERROR_BAD_REQUEST) ||
        !is_agent_outdated(self))
        return;
    g_autoptr(GError) cause = g_steal_pointer(error);
    error_set(error, ERROR_BAD_REQUEST,
              "%s; the agent is older than the proxy, so " CAPABILITY_UPGRADE_STEP, cause->message);
}

static bool open_job(SoapSite *self, GError **error)
{
    g_autoptr(ClientCall) client_call = agent_request_begin(&self->agent_request, error);
    if (client_call == nullptr)
        return false;
    struct soap *soap = client_call_get_channel(client_call)->soap;
    const JobSpec *spec = self->spec;
    struct _site__OpenJob request = {.job = (char *)spec->name,
                                     .dataset = soap_types_copy_string(soap, spec->dataset),
                                     .user = soap_types_copy_string(soap, spec->user),
                                     .query = soap_types_encode_query(soap, spec->query),
                                     .operation = (char *)spec->operation,
                                     .capabilities = (char *)capabilities_get_names()};
    if (!client_call_send(client_call, SOAP_TYPE__site__OpenJob, &request, error))
        return false;
    const struct _site__OpenJobResponse *response =
        client_call_receive(client_call, SOAP_TYPE__site__OpenJobResponse, error);
    /*
     * If the call was cancelled before the response arrived, the agent may still have opened the
     * job.
     */
    self->is_open = response != nullptr || budget_is_stopped(spec->budget);
    if (response == nullptr)
        return false;
    self->site.capabilities = capabilities_parse_names(response->capabilities);
    return read_site_state(response->state, &self->site.state, error);
}

static bool soap_site_open(Site *site, GError **error)
{
    SoapSite *self = (SoapSite *)site;
    bool is_open = open_job(self, error);
    if (!is_open)
        add_upgrade_step(self, error);
    return add_site_to_error(is_open, self, error);
}

static SiteCall *soap_site_send(Site *site, const uint8_t *step, size_t size, GError **error)
{
    SoapSite *self = (SoapSite *)site;
    g_autoptr(ClientCall) client_call = agent_request_begin(&self->agent_request, error);
    struct _site__Step request = {.job = (char *)self->spec->name};
    if (client_call != nullptr)
        request.step = channel_attach(client_call_get_channel(client_call), step, size);
    bool is_sent = client_call != nullptr &&
                   client_call_send(client_call, SOAP_TYPE__site__Step, &request, error);
    return add_site_to_error(is_sent, self, error) ? (SiteCall *)g_steal_pointer(&client_call)
                                                   : nullptr;
}

static bool soap_site_receive(Site *site, SiteCall *call, Buffer *reply, GError **error)
{
    g_autoptr(ClientCall) client_call = (ClientCall *)call;
    const struct _site__StepResponse *response =
        client_call_receive(client_call, SOAP_TYPE__site__StepResponse, error);
    return add_site_to_error(response != nullptr && client_call_receive_attachment(
                                                        client_call, response->reply, reply, error),
                             (SoapSite *)site, error);
}

/* Sends CloseJob without waiting for the reply. If that fails, the job expires at the agent. */
static void soap_site_free(Site *site)
{
    const SoapSite *self = (SoapSite *)site;
    [[maybe_unused]] g_autofree char *owned_job_name = self->duplicate_job_name;
    if (!self->is_open)
        return;
    WaitOptions wait_options = {.timeout_s = CLOSE_TIMEOUT_S, .setting_name = "closing a job"};
    g_autoptr(ClientCall) client_call = rpc_client_begin_call(
        self->agent_request.site_client->reserved_endpoint, &wait_options, nullptr);
    struct _site__CloseJob request = {.job = (char *)self->spec->name};
    if (client_call != nullptr &&
        client_call_send(client_call, SOAP_TYPE__site__CloseJob, &request, nullptr))
        client_call_ignore_response(client_call);
}

static Site *soap_site_duplicate(const Site *site, const Query *query, const char *job_suffix)
{
    const SoapSite *self = (const SoapSite *)site;
    SoapSite *duplicate = (SoapSite *)soap_site_new(self->agent_request.site_client, self->spec);
    duplicate->duplicate_job_name = g_strdup_printf("%s-%s", self->spec->name, job_suffix);
    duplicate->duplicate_spec = *self->spec;
    duplicate->duplicate_spec.name = duplicate->duplicate_job_name;
    duplicate->duplicate_spec.query = query;
    duplicate->spec = &duplicate->duplicate_spec;
    return &duplicate->site;
}

Site *soap_site_new(const SiteClient *site_client, const JobSpec *spec)
{
    static const SiteClass class = {.open = soap_site_open,
                                    .send = soap_site_send,
                                    .receive = soap_site_receive,
                                    .free = soap_site_free,
                                    .duplicate = soap_site_duplicate};
    SoapSite *self = g_new(SoapSite, 1);
    *self = (SoapSite){
        .site = {.class = &class, .name = g_strdup(site_client->name), .is_remote = true},
        .agent_request = {site_client, spec->budget},
        .spec = spec};
    return &self->site;
}

GPtrArray *soap_sites_new(const Dataset *dataset, const JobSpec *spec)
{
    GPtrArray *sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    for (guint i = 0; i < dataset->site_clients->len; i++)
        g_ptr_array_add(sites, soap_site_new(dataset->site_clients->pdata[i], spec));
    return sites;
}

/*
 * Sends a Confirm request with `site_queries` on `started_call`. Takes ownership of `started_call`,
 * which is nullptr if starting the call failed.
 */
static ClientCall *send_version_check(const SoapSite *self, ClientCall *started_call,
                                      const GList *site_queries, bool is_policy_check_only,
                                      GError **error)
{
    g_autoptr(ClientCall) client_call = started_call;
    if (!add_site_to_error(client_call != nullptr, self, error))
        return nullptr;
    struct soap *soap = client_call_get_channel(client_call)->soap;
    struct _site__Confirm request = {
        .termsOnly = is_policy_check_only ? &(enum xsd__boolean){xsd__boolean__true_} : nullptr,
        .dataset = soap_types_copy_string(soap, self->spec->dataset),
        .asker =
            soap_types_alloc(soap, g_list_length((GList *)site_queries), sizeof *request.asker)};
    for (; site_queries != nullptr; site_queries = site_queries->next) {
        const SiteQuery *site_query = site_queries->data;
        request.asker[request.__sizeasker++] = (struct site__Asker){
            soap_types_copy_string(soap, site_query->user),
            soap_types_encode_query(soap, site_query->query), site_query->request_count};
    }
    bool is_sent = client_call_send(client_call, SOAP_TYPE__site__Confirm, &request, error);
    return add_site_to_error(is_sent, self, error) ? g_steal_pointer(&client_call) : nullptr;
}

ClientCall *soap_site_begin_version_check(Site *site, const GList *site_queries, GError **error)
{
    SoapSite *self = (SoapSite *)site;
    return send_version_check(self, agent_request_begin(&self->agent_request, error), site_queries,
                              false, error);
}

ClientCall *soap_site_begin_policy_check(Site *site, const SiteQuery *site_query,
                                         uint64_t timeout_s, GError **error)
{
    const SoapSite *self = (SoapSite *)site;
    WaitOptions wait_options = {.timeout_s = timeout_s,
                                .setting_name = "site-timeout",
                                .budget = self->agent_request.budget};
    GList single_query = {.data = (void *)site_query};
    return send_version_check(
        self,
        rpc_client_begin_call(self->agent_request.site_client->reserved_endpoint, &wait_options,
                              error),
        site_query != nullptr ? &single_query : nullptr, true, error);
}

bool soap_site_end_version_check(Site *site, ClientCall *client_call, GError **error)
{
    const struct _site__ConfirmResponse *response =
        client_call_receive(client_call, SOAP_TYPE__site__ConfirmResponse, error);
    return add_site_to_error(response != nullptr &&
                                 read_site_state(response->state, &site->state, error),
                             (SoapSite *)site, error);
}

bool soap_site_describe(const SiteClient *site_client, const char *dataset, Budget *budget,
                        SiteDescription *description, GError **error)
{
    AgentRequest agent_request = {site_client, budget};
    g_autoptr(ClientCall) client_call = agent_request_begin(&agent_request, error);
    struct _site__Describe request = {.dataset = (char *)dataset};
    if (client_call == nullptr ||
        !client_call_send(client_call, SOAP_TYPE__site__Describe, &request, error))
        return false;
    const struct _site__DescribeResponse *response =
        client_call_receive(client_call, SOAP_TYPE__site__DescribeResponse, error);
    if (response == nullptr || !read_site_state(response->state, &description->state, error))
        return false;
    description->item_count = (uint64_t)response->state->distinctItems;
    return true;
}

void site_description_clear(SiteDescription *description)
{
    site_state_clear(&description->state);
}
