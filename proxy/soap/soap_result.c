#include "proxy/soap/soap_result.h"

#include "common/query/estimate.h"
#include "proxy/soap/page_stream.h"
#include "xml/pattern_codec.h"

char *soap_result_format_rules(ServerCall *call, const QueryResult *result, Budget *budget)
{
    Buffer rows = {.budget = budget};
    result->query->type->payload_type->xml_codec->put_soap_elements(&rows, result, 0,
                                                                    query_result_get_size(result));
    buffer_append(&rows, "", 1);
    return server_call_take_ownership(call, rows.data, budget_free);
}

void soap_result_set_site_state(struct soap *soap, struct fm__Site *site, uint64_t basket_count,
                                const char *version, int64_t snapshot_time_us)
{
    site->baskets = soap_types_copy(soap, &(LONG64){(LONG64)basket_count}, sizeof *site->baskets);
    site->version = soap_types_copy_string(soap, version);
    site->asOf =
        soap_types_copy(soap, &(time_t){snapshot_time_us / G_USEC_PER_SEC}, sizeof *site->asOf);
}

struct fm__ResultPrivacy *soap_result_build_privacy(struct soap *soap, const QueryResult *result)
{
    const ResultPrivacy *privacy = result->privacy;
    if (privacy == nullptr)
        return nullptr;
    Interval baskets = estimate_compute_baskets_interval(result);
    struct fm__ResultPrivacy element = {
        .epsilon = privacy->epsilon,
        .delta = privacy->delta,
        .unit = soap_types_copy_string(soap, estimate_get_unit_name(privacy)),
        .release = privacy->release_number,
        .released = privacy->released_us / G_USEC_PER_SEC,
        .minCount = privacy->min_count,
        .basketsLow = (LONG64)baskets.low,
        .basketsHigh = (LONG64)baskets.high};
    return soap_types_copy(soap, &element, sizeof element);
}

static void add_categories(struct soap *soap, const Categories *categories,
                           struct fm__Result *result)
{
    result->__sizecategory = (int)categories->length;
    result->category = soap_types_alloc(soap, categories->length, sizeof *result->category);
    for (uint32_t c = 0; c < categories->length; c++) {
        const Category *category = &categories->entries[c];
        result->category[c] =
            (struct fm__Category){.name = soap_types_copy_string(soap, category->name),
                                  .graphs = category->n_graphs,
                                  .minCount = category->min_count};
    }
}

static struct fm__Result *build_summary(struct soap *soap, const QueryResult *query_result)
{
    struct fm__Result *result = soap_types_alloc(soap, 1, sizeof *result);
    *result = (struct fm__Result){
        .baskets = query_result->baskets,
        .minCount = query_result->min_count,
        .complete = soap_types_from_bool(query_result->is_complete),
        .cached = soap_types_from_bool(query_result->is_cached),
        .accessCount = (LONG64)query_result->access_count,
        .rounds = (LONG64)query_result->n_rounds,
        .wireBytes = (LONG64)query_result->wire_bytes,
        .__sizesite = (int)query_result->n_sites,
        .site = soap_types_alloc(soap, query_result->n_sites, sizeof *result->site),
        .privacy = soap_result_build_privacy(soap, query_result),
        .total = (LONG64)query_result_get_size(query_result)};
    result->note = soap_types_copy_strings(soap, (char **)query_result->notes->pdata,
                                           query_result->notes->len, &result->__sizenote);
    for (uint32_t i = 0; i < query_result->n_sites; i++) {
        const ResultSite *site = &query_result->sites[i];
        result->site[i].name = soap_types_copy_string(soap, site->name);
        result->site[i].problem = soap_types_copy_string(soap, site->missing_reason);
        if (site->missing_reason == nullptr)
            soap_result_set_site_state(soap, &result->site[i], site->baskets, site->version,
                                       site->snapshot_time_us);
        if (site->is_masked)
            result->site[i].baskets = nullptr;
    }
    if (query_result_get_categories(query_result) != nullptr)
        add_categories(soap, query_result_get_categories(query_result), result);
    return result;
}

struct fm__Result *soap_result_build_page(ServerCall *call, const QueryResult *query_result,
                                          size_t offset, size_t limit, Budget *budget,
                                          GError **error)
{
    struct fm__Result *result = build_summary(call->soap, query_result);
    result->offset = (LONG64)offset;
    result->__any =
        page_stream_attach(call, query_result, offset,
                           MIN(limit, query_result_get_size(query_result) - offset), budget);
    return budget_check(budget, error) ? result : nullptr;
}
