#include "agent/daemon/ledger_command.h"

#include "agent/daemon/agent_config.h"
#include "agent/daemon/standard_output.h"
#include "common/base/error.h"
#include "common/daemon/daemon.h"
#include "common/privacy/privacy_ledger.h"
#include "common/storage/state_directory.h"

static bool declare_spent_epsilon(ConfigFile *file, const char *state_directory,
                                  const char *epsilon_text, GError **error)
{
    DisclosureTerms terms;
    double epsilon = 0;
    return disclosure_read(file, &terms, error) &&
           disclosure_parse_number("--spent-epsilon", epsilon_text, 0, ZCDP_MAX_EPSILON, &epsilon,
                                   error) &&
           state_directory_lock(state_directory, error) &&
           privacy_ledger_declare_spent(file, state_directory,
                                        epsilon > 0 ? zcdp_from_epsilon(epsilon, terms.delta) : 0,
                                        error);
}

static bool run_ledger(const Invocation *invocation, GError **error)
{
    const char *epsilon_text = invocation_get_value(invocation, "spent-epsilon");
    g_autoptr(ConfigFile) file =
        agent_config_read_file(invocation_get_value(invocation, "config"), error);
    if (file == nullptr)
        return false;
    if (!disclosure_is_differentially_private(file))
        return error_set(error, ERROR_BAD_CONFIG,
                         "a ledger requires mode = dp in the section [disclosure] of %s",
                         file->path);
    g_autofree char *state_directory = daemon_get_state_directory(file);
    if (epsilon_text == nullptr)
        state_directory_begin_inspection();
    else if (!declare_spent_epsilon(file, state_directory, epsilon_text, error))
        return false;
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(PrivacyLedger) ledger = privacy_ledger_open(file, state_directory, error);
    g_autoptr(DataTable) table =
        ledger != nullptr ? privacy_ledger_list_entries(ledger, budget, error) : nullptr;
    return table != nullptr && data_table_write_aligned(table, stdout_sink, error);
}

static const Option ledger_options[] = {
    {"config", "FILE", "The agent's configuration file", .is_required = true},
    {"spent-epsilon", "E",
     .help = "Declare the total of all past releases; a higher recorded total is kept"},
    {},
};

const Command ledger_command = {
    .name = "ledger",
    .summary = "List the charges against the privacy budget, or declare them after a lost ledger",
    .usage = "--config FILE [--spent-epsilon E]",
    .examples = "  fedmine-agent ledger --config north/agent.conf\n",
    .options = ledger_options,
    .invoke = run_ledger,
};
