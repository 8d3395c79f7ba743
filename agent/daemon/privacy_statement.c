#include "agent/daemon/privacy_statement.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/formats/escape.h"
#include "common/privacy/privacy_ledger.h"

static const char disclosure_text[] =
    "\nWhat leaves the site\n"
    "  - In each release, counts of catalogue items, of their combinations and of\n"
    "    baskets. The site adds random noise to every count before sending it.\n"
    "  - The dataset names, catalogues and rosters below, the budget above, and\n"
    "    whether item names are case-folded.\n"
    "  - No record, exact count, label, item outside a catalogue, data version, time\n"
    "    of change or parser message. Uploads, streams and exact queries are rejected.\n"
    "\nWho sees it\n"
    "  - The proxy's operator sees the noisy counts; in a roster, only their totals.\n"
    "  - Users who may read the dataset at the proxy see estimates derived from a\n"
    "    release. Any number of queries reveals no more than the release itself.\n"
    "\nAssumptions\n"
    "  - In a roster, each site adds a share of the noise. The guarantee holds against\n"
    "    the proxy together with any one other member, provided that the remaining\n"
    "    members run this software unmodified, and that their keys were obtained\n"
    "    directly from them and stay secret. Outside a roster, no party is trusted.\n"
    "  - Catalogues and source settings were chosen without regard to any individual.\n"
    "    A catalogue drafted from the data reveals which items occur in it.\n"
    "  - A source's SQL or MDX query derives each row from one protected unit.\n"
    "  - The same records are not disclosed by another agent or by other means. A\n"
    "    person with records at k sites of a roster is protected like a group of k\n"
    "    people, so epsilon is about k times as large. Outside a roster, the sites'\n"
    "    losses add up.\n"
    "  - The ledger and its checkpoint file are not both reverted to older copies.\n"
    "  - The guarantee excludes response times, memory exhaustion, and the fact that\n"
    "    a source is unreadable. It does not hide what is true of a whole population.\n";

static void append_budget(GString *text, PrivacyLedger *ledger)
{
    DisclosureTerms terms = privacy_ledger_get_terms(ledger);
    Rho spent_rho = privacy_ledger_get_spent(ledger);
    double lifetime_epsilon = zcdp_to_epsilon(terms.lifetime_rho, terms.delta);
    Rho remaining_rho = disclosure_get_remaining_rho(&terms, spent_rho);
    g_string_append_printf(
        text,
        "Disclosure: differential privacy\n"
        "\nGuarantee\n"
        "  Adding or removing one protected unit changes the probability of any outcome\n"
        "  of all releases together by at most a factor of exp(epsilon), plus delta.\n"
        "\nBudget, shared by all datasets of this site, at delta %g\n"
        "  Lifetime limit:  epsilon %g\n"
        "  One release:     epsilon %g\n"
        "  Spent:           epsilon %g\n"
        "  Left:            epsilon %g, enough for %" PRIu64 " full release(s)\n",
        terms.delta, lifetime_epsilon, zcdp_to_epsilon(terms.release_rho, terms.delta),
        zcdp_to_epsilon(spent_rho, terms.delta), zcdp_to_epsilon(remaining_rho, terms.delta),
        remaining_rho / terms.release_rho);
    if (remaining_rho < terms.release_rho)
        g_string_append_printf(text, "  One more release requires lifetime-epsilon = %g.\n",
                               zcdp_to_epsilon(spent_rho + terms.release_rho, terms.delta));
}

static void append_protected_unit(GString *text, const char *person_column)
{
    g_string_append(text, "  Protected unit:  ");
    if (person_column == nullptr) {
        g_string_append(text,
                        "one basket. A person with several baskets is protected\n"
                        "                   less; person-column makes the person the unit.\n");
        return;
    }
    g_string_append(text, "one person, with all rows that share a value of ");
    escape_terminal(text, person_column);
    g_string_append_c(text, '\n');
}

static void append_dataset(GString *text, const AgentConfig *config, const char *dataset)
{
    g_autoptr(PrivateDataset) private_dataset =
        private_datasets_find(config->private_datasets, dataset);
    g_string_append(text, "\nDataset ");
    escape_terminal(text, dataset);
    if (!policy_check(config->policy, dataset, nullptr, nullptr)) {
        g_string_append(text, " is not offered.\n");
        return;
    }
    if (private_dataset == nullptr) {
        g_string_append(text,
                        " has no catalogue, so nothing leaves; see `fedmine-agent roster`.\n");
        return;
    }
    const AggregationGroup *group = private_dataset_get_group(private_dataset);
    g_autofree char *fingerprint = aggregation_group_compute_version(group, RELEASE_OPERATION);
    g_string_append_c(text, '\n');
    append_protected_unit(text, private_dataset_get_person_column(private_dataset));
    g_string_append_printf(text, "  Catalogue:       %u items\n  Roster:          ",
                           dictionary_get_size(group->catalog->items));
    for (uint32_t i = 0; i < group->n_members; i++) {
        g_string_append(text, i > 0 ? ", " : "");
        escape_terminal(text, group->members[i].pinned_key.site);
    }
    g_string_append_printf(text, "%s\n  Fingerprint:     %s\n",
                           group->n_members > 0 ? "" : "none; this site adds all of the noise",
                           fingerprint);
}

char *privacy_statement_format(const AgentConfig *config, ConfigFile *file,
                               const char *state_directory, const char *requested_dataset,
                               GError **error)
{
    if (requested_dataset != nullptr &&
        config_file_find(file, "dataset", requested_dataset) == nullptr) {
        error_set(error, ERROR_NOT_FOUND, "--dataset: %s has no section [dataset %s]", file->path,
                  requested_dataset);
        return nullptr;
    }
    g_autoptr(PrivacyLedger) ledger = privacy_ledger_open(file, state_directory, error);
    if (ledger == nullptr)
        return nullptr;
    GString *text = g_string_new(nullptr);
    append_budget(text, ledger);
    g_string_append(text, disclosure_text);
    for (guint i = 0; i < file->sections->len; i++) {
        const ConfigSection *section = file->sections->pdata[i];
        if (g_str_equal(section->kind, "dataset") &&
            (requested_dataset == nullptr || g_str_equal(section->name, requested_dataset)))
            append_dataset(text, config, section->name);
    }
    return g_string_free(text, FALSE);
}
