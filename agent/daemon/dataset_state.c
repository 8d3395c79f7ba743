#include "agent/daemon/dataset_state.h"

#include "agent/daemon/noisy_state.h"
#include "agent/daemon/policy_enforcement.h"
#include "agent/privacy/allowlist.h"
#include "common/base/error.h"
#include "common/base/log.h"
#include "common/dataset/time_range.h"

struct site__State *dataset_state_from_pin(ServerCall *call, const SourcePin *pin)
{
    const Agent *agent = call->context;
    const GPtrArray *notes = pin->snapshot->notes;
    const GPtrArray *bins = pin->snapshot->bins;
    struct site__State *state = soap_types_alloc(call->soap, 1, sizeof *state);
    state->baskets = pin->snapshot->n_baskets;
    state->distinctItems = dictionary_get_size(pin->snapshot->items);
    state->version = soap_types_copy_string(call->soap, pin->version);
    state->asOf = pin->snapshot_time_us;
    state->note =
        soap_types_copy_strings(call->soap, (char **)notes->pdata, notes->len, &state->__sizenote);
    state->bins =
        soap_types_copy_strings(call->soap, (char **)bins->pdata, bins->len, &state->__sizebins);
    if (snapshot_has_labels(pin->snapshot))
        state->labelled = soap_types_copy(call->soap, &(enum xsd__boolean){xsd__boolean__true_},
                                          sizeof *state->labelled);
    if (!snapshot_is_case_sensitive(pin->snapshot))
        state->folded = soap_types_copy(call->soap, &(enum xsd__boolean){xsd__boolean__true_},
                                        sizeof *state->folded);
    return policy_filter_state(agent->config.policy, call, state);
}

bool dataset_state_pin(ServerCall *call, const char *dataset, const Query *query, Budget *budget,
                       SourcePin *pin, GError **error)
{
    const Agent *agent = call->context;
    PublishRequest request =
        policy_enforcement_begin_request(agent->config.policy, agent->publisher);
    g_autoptr(Budget) read_budget = budget_new(agent->config.max_memory_bytes, 0);
    server_call_cancel_on_disconnect(call, read_budget);
    if (!dataset_registry_pin_snapshot(agent->dataset_registry, dataset, read_budget, pin, error) ||
        !budget_check(read_budget, error))
        return policy_redact_error(agent->config.policy, error);
    if (query != nullptr) {
        if (!dataset_distributor_check_pin(pin, false, error))
            return false;
        server_call_cancel_on_disconnect(call, budget);
    }
    if (request.floor > 1)
        return publisher_publish_source(&request, dataset, query,
                                        query != nullptr ? budget : read_budget, pin, error);
    g_autoptr(Snapshot) full_snapshot = pin->snapshot;
    pin->snapshot = snapshot_select_for_query(full_snapshot, query, budget, error);
    return pin->snapshot != nullptr;
}

Stream *dataset_state_find_stream(const ServerCall *call, const char *dataset)
{
    const Agent *agent = call->context;
    return streams_find(stream_handlers_get_streams(agent->collector), dataset);
}

struct site__State *dataset_state_from_masked_pin(ServerCall *call, const SourcePin *public_pin)
{
    struct site__State *state = dataset_state_from_pin(call, public_pin);
    state->masked = soap_types_copy(call->soap, &(enum xsd__boolean){xsd__boolean__true_},
                                    sizeof *state->masked);
    state->folded = public_pin->snapshot->is_case_folded ? state->masked : nullptr;
    return state;
}

static struct site__State *get_current_state(ServerCall *call, const char *dataset,
                                             bool should_count_items, GError **error)
{
    const Agent *agent = call->context;
    if (agent->ledger != nullptr)
        return noisy_state_get(call, dataset, error);
    g_autoptr(PrivateDataset) private_dataset =
        private_datasets_find(agent->config.private_datasets, dataset);
    g_auto(SourcePin) pin = {0};
    server_call_set_audit_subject(call, dataset, nullptr);
    if (!policy_check(agent->config.policy, dataset, nullptr, error))
        return nullptr;
    Stream *stream =
        private_dataset == nullptr ? dataset_state_find_stream(call, dataset) : nullptr;
    if (stream != nullptr)
        return stream_handlers_get_state(agent->collector, call, stream, should_count_items, error);
    if (private_dataset == nullptr)
        return dataset_state_pin(call, dataset, nullptr, nullptr, &pin, error)
                   ? dataset_state_from_pin(call, &pin)
                   : nullptr;
    g_autoptr(Budget) read_budget = budget_new(agent->config.max_memory_bytes, 0);
    server_call_cancel_on_disconnect(call, read_budget);
    PublishRequest request =
        policy_enforcement_begin_request(agent->config.policy, agent->publisher);
    return private_dataset_pin_metadata(private_dataset, &request, read_budget, &pin, error)
               ? dataset_state_from_masked_pin(call, &pin)
               : nullptr;
}

bool dataset_state_describe(ServerCall *call, const struct _site__Describe *request,
                            struct _site__DescribeResponse *response, GError **error)
{
    response->state = get_current_state(call, string_or_empty(request->dataset), true, error);
    return response->state != nullptr;
}

/*
 * Checks each query in `request` against the allowlist: a private dataset rejects a disallowed
 * query even if its result is cached.
 */
static bool check_private_queries(const Agent *agent, const struct _site__Confirm *request,
                                  GError **error)
{
    if (!private_datasets_contains(agent->config.private_datasets,
                                   string_or_empty(request->dataset)))
        return true;
    for (int i = 0; i < request->__sizeasker; i++) {
        g_autoptr(Query) query = soap_types_decode_query(request->asker[i].query, error);
        if (query == nullptr || !allowlist_check_query(query, error))
            return false;
    }
    return true;
}

static struct site__State *get_policy_state(ServerCall *call, const char *dataset, GError **error)
{
    const Agent *agent = call->context;
    if (agent->ledger != nullptr)
        return noisy_state_get(call, dataset, error);
    server_call_set_audit_subject(call, dataset, nullptr);
    if (!policy_check(agent->config.policy, dataset, nullptr, error))
        return nullptr;
    bool is_masked = private_datasets_contains(agent->config.private_datasets, dataset);
    if (!is_masked && dataset_state_find_stream(call, dataset) == nullptr &&
        !dataset_registry_check_exists(agent->dataset_registry, dataset, error))
        return nullptr;
    struct site__State state = {
        .version = "",
        .masked = soap_types_copy(call->soap, &(enum xsd__boolean){soap_types_from_bool(is_masked)},
                                  sizeof *state.masked)};
    return policy_filter_state(agent->config.policy, call,
                               soap_types_copy(call->soap, &state, sizeof state));
}

bool dataset_state_confirm_version(ServerCall *call, const struct _site__Confirm *request,
                                   struct _site__ConfirmResponse *response, GError **error)
{
    const Agent *agent = call->context;
    const char *dataset = string_or_empty(request->dataset);
    bool is_policy_check_only =
        request->termsOnly != nullptr && *request->termsOnly == xsd__boolean__true_;
    if (policy_authorize_requesters(agent->config.policy, request, error) &&
        check_private_queries(agent, request, error))
        response->state = is_policy_check_only ? get_policy_state(call, dataset, error)
                                               : get_current_state(call, dataset, false, error);
    policy_audit_requesters(agent->audit, request, *error);
    g_autofree char *outcome = response->state != nullptr ? nullptr : log_format_status(*error);
    for (int i = 0; i < request->__sizeasker; i++) {
        const struct site__Asker *requester = &request->asker[i];
        log_write(
            LOG_LEVEL_INFO, (LogFields){.user = requester->user},
            "cache: %s of %s for %s, %d time%s: %s",
            string_or_empty(requester->query != nullptr ? requester->query->question : nullptr),
            dataset, string_or_empty(requester->user), requester->times,
            requester->times == 1 ? "" : "s", outcome != nullptr ? outcome : "checked");
    }
    return response->state != nullptr;
}
