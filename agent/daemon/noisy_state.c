#include "agent/daemon/noisy_state.h"

#include "common/base/error.h"

PrivateDataset *noisy_state_find_dataset(ServerCall *call, const char *dataset, GError **error)
{
    const Agent *agent = call->context;
    server_call_set_audit_subject(call, dataset, nullptr);
    if (!policy_check(agent->config.policy, dataset, nullptr, error))
        return nullptr;
    PrivateDataset *private_dataset =
        private_datasets_find(agent->config.private_datasets, dataset);
    if (private_dataset == nullptr)
        error_set(error, ERROR_NOT_FOUND,
                  "the site uses differential privacy and has no catalogue for dataset \"%s\"; its "
                  "operator adds one with `fedmine-agent roster`",
                  dataset);
    return private_dataset;
}

static enum xsd__boolean *copy_boolean(ServerCall *call, bool value)
{
    return soap_types_copy(call->soap, &(enum xsd__boolean){soap_types_from_bool(value)},
                           sizeof(enum xsd__boolean));
}

struct site__State *noisy_state_build(ServerCall *call, const PrivateDataset *private_dataset)
{
    const Agent *agent = call->context;
    const AggregationGroup *group = private_dataset_get_group(private_dataset);
    DisclosureTerms terms = privacy_ledger_get_terms(agent->ledger);
    struct site__PrivacyTerms privacy = {
        .releaseRho = (LONG64)terms.release_rho,
        .remainingRho =
            (LONG64)disclosure_get_remaining_rho(&terms, privacy_ledger_get_spent(agent->ledger)),
        .delta = terms.delta,
        .perPerson = soap_types_from_bool(private_dataset_get_person_column(private_dataset))};
    g_autofree char *version = aggregation_group_compute_version(group, RELEASE_OPERATION);
    struct site__State state = {.version = soap_types_copy_string(call->soap, version),
                                .asOf = g_get_real_time(),
                                .folded = copy_boolean(call, group->is_case_folded),
                                .masked = copy_boolean(call, group->n_members > 0),
                                .privacy = soap_types_copy(call->soap, &privacy, sizeof privacy)};
    return soap_types_copy(call->soap, &state, sizeof state);
}

struct site__State *noisy_state_get(ServerCall *call, const char *dataset, GError **error)
{
    g_autoptr(PrivateDataset) private_dataset = noisy_state_find_dataset(call, dataset, error);
    return private_dataset != nullptr ? noisy_state_build(call, private_dataset) : nullptr;
}
