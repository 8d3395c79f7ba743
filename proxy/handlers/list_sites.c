#include "proxy/handlers/list_sites.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/privacy/zcdp.h"
#include "proxy/handlers/recovery.h"
#include "proxy/sites/soap_site.h"
#include "proxy/soap/authorization.h"
#include "proxy/soap/proxy.h"
#include "proxy/soap/soap_result.h"

constexpr unsigned MAX_CONNECTIONS_PER_SITE = 4;

typedef struct {
    const Dataset *dataset;
    const SiteClient *site_client;
    Budget *budget;
    SiteDescription description;
    GError *failure;
} SiteDataset;

static void site_dataset_clear(void *pointer)
{
    SiteDataset *site_dataset = pointer;
    site_description_clear(&site_dataset->description);
    g_clear_error(&site_dataset->failure);
}

/*
 * Requests the descriptions of one site's datasets with a stride of MAX_CONNECTIONS_PER_SITE,
 * sequentially over one connection.
 */
static void describe_site_datasets(void *sites, size_t index, [[maybe_unused]] unsigned worker)
{
    const GPtrArray *datasets = ((GPtrArray **)sites)[index / MAX_CONNECTIONS_PER_SITE];
    const GError *previous_error = nullptr;
    for (size_t i = index % MAX_CONNECTIONS_PER_SITE; i < datasets->len;
         i += MAX_CONNECTIONS_PER_SITE) {
        SiteDataset *site_dataset = datasets->pdata[i];
        /*
         * Reuse the error of an unreachable site, so that the timeout elapses once rather than once
         * per dataset.
         */
        if (g_error_matches(previous_error, FEDMINE_ERROR, ERROR_UNREACHABLE))
            site_dataset->failure = g_error_copy(previous_error);
        else
            soap_site_describe(site_dataset->site_client, site_dataset->dataset->name,
                               site_dataset->budget, &site_dataset->description,
                               &site_dataset->failure);
        previous_error = site_dataset->failure;
    }
}

static void describe_datasets(GArray *datasets)
{
    g_autoptr(GHashTable) datasets_by_site = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < datasets->len; i++) {
        SiteDataset *site_dataset = &g_array_index(datasets, SiteDataset, i);
        if (!g_hash_table_contains(datasets_by_site, site_dataset->site_client)) {
            g_ptr_array_add(sites, g_ptr_array_new());
            g_hash_table_insert(datasets_by_site, (void *)site_dataset->site_client,
                                sites->pdata[sites->len - 1]);
        }
        g_ptr_array_add(g_hash_table_lookup(datasets_by_site, site_dataset->site_client),
                        site_dataset);
    }
    /* The tasks are I/O-bound, so use one thread per connection. */
    unsigned task_count = sites->len * MAX_CONNECTIONS_PER_SITE;
    parallel_for(MIN(task_count, datasets->len), task_count, describe_site_datasets,
                 (void *)sites->pdata);
}

static struct fm__SiteTerms *build_terms(struct soap *soap, const SiteState *state)
{
    const PrivacyTerms *privacy = &state->privacy;
    struct fm__SiteTerms *terms = soap_types_alloc(soap, 1, sizeof *terms);
    if (!privacy->is_enabled) {
        terms->disclosure = state->is_masked ? "masked" : "exact";
        terms->floor = soap_types_copy(soap, &(LONG64){MAX(state->floor, 1)}, sizeof(LONG64));
        return terms;
    }
    double epsilon = zcdp_to_epsilon(privacy->release_rho, privacy->delta);
    LONG64 release_count = (LONG64)(privacy->remaining_rho / MAX(privacy->release_rho, 1));
    terms->disclosure = "dp";
    terms->epsilon = soap_types_copy(soap, &epsilon, sizeof epsilon);
    terms->delta = soap_types_copy(soap, &privacy->delta, sizeof privacy->delta);
    terms->unit = privacy->is_per_person ? "person" : "basket";
    terms->releasesLeft = soap_types_copy(soap, &release_count, sizeof release_count);
    return terms;
}

static void fill_site(struct soap *soap, const SiteDataset *site_dataset, bool includes_terms,
                      struct fm__Site *site)
{
    const SiteState *state = &site_dataset->description.state;
    site->name = soap_types_copy_string(soap, site_dataset->site_client->name);
    site->dataset = soap_types_copy_string(soap, site_dataset->dataset->name);
    if (site_dataset->failure != nullptr) {
        site->problem = soap_types_copy_string(soap, site_dataset->failure->message);
        return;
    }
    soap_result_set_site_state(soap, site, state->n_baskets, state->version,
                               state->snapshot_time_us);
    LONG64 item_count = (LONG64)site_dataset->description.item_count;
    site->distinctItems = soap_types_copy(soap, &item_count, sizeof item_count);
    if (includes_terms)
        site->terms = build_terms(soap, state);
    if (state->is_masked || state->privacy.is_enabled)
        site->baskets = site->distinctItems = nullptr;
    site->note =
        soap_types_copy_strings(soap, state->notes, g_strv_length(state->notes), &site->__sizenote);
}

bool list_sites(ServerCall *call, const struct _fm__ListSites *request,
                struct _fm__ListSitesResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    const Dataset *requested_dataset = nullptr;
    if (request->dataset != nullptr) {
        requested_dataset =
            authorization_get_dataset(call, request->dataset, PERMISSION_READ, error);
        if (requested_dataset == nullptr)
            return false;
    }
    Budget *budget = proxy_new_call_budget(call);
    recovery_retry(proxy->recovery, budget);
    g_autoptr(GArray) site_datasets = g_array_new(FALSE, FALSE, sizeof(SiteDataset));
    g_array_set_clear_func(site_datasets, site_dataset_clear);
    const GPtrArray *datasets = proxy->site_registry->datasets;
    for (guint d = 0; d < datasets->len; d++) {
        const Dataset *dataset = datasets->pdata[d];
        bool is_listed = requested_dataset != nullptr
                             ? g_str_equal(requested_dataset->name, dataset->name)
                             : authorization_can_read(call, dataset->name);
        for (guint m = 0; is_listed && m < dataset->site_clients->len; m++) {
            SiteDataset site_dataset = {dataset, dataset->site_clients->pdata[m], .budget = budget};
            g_array_append_val(site_datasets, site_dataset);
        }
    }
    describe_datasets(site_datasets);
    bool includes_terms =
        request->withTerms != nullptr && *request->withTerms == xsd__boolean__true_;
    response->__sizesite = (int)site_datasets->len;
    response->site = soap_types_alloc(call->soap, site_datasets->len, sizeof *response->site);
    for (guint i = 0; i < site_datasets->len; i++)
        fill_site(call->soap, &g_array_index(site_datasets, SiteDataset, i), includes_terms,
                  &response->site[i]);
    return budget_check(budget, error);
}
