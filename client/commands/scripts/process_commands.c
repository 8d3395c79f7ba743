#include "client/commands/scripts/process_commands.h"

#include "client/cli/options.h"
#include "client/commands/scripts/process_runs.h"
#include "client/commands/scripts/scripts.h"

#define LIST_OPTION_GROUPS (ACCEPTS_PROXY | ACCEPTS_OUTPUT)

static const Option deploy_options[] = {
    {"name", "NAME", .help = "The process name; by default the file name without .lua"},
    /* The following options also apply to `fedmine process trigger`. */
    {"schedule", "WHEN",
     .help =
         "Run at these times: 'every 15m', or cron's five fields and a time zone (default UTC), "
         "as in '30 2 * * mon-fri Europe/Berlin'",
     .is_repeatable = true},
    {"on-change", "DATASET", .help = "Run when this dataset's data changes", .is_repeatable = true},
    {"on-alert", "WATCH", .help = "Run for each alert or drift of this watch, or with '*' of any",
     .is_repeatable = true},
    {"param", "NAME=VALUE", .help = "A parameter's default value for every run",
     .is_repeatable = true},
    {"clear", nullptr,
     .help = "Remove the triggers and parameters that are not specified; by default each "
             "option replaces only its own kind"},
    {0},
};

static const Option run_options[] = {
    {"param", "NAME=VALUE", .help = "A parameter, which the script reads as fedmine.params.NAME",
     .is_repeatable = true},
    {"submit", nullptr, .help = "Print the run's id, and do not wait"},
    {"priority", "N", .help = "Runs and jobs of higher priority start first (default 0)"},
    {0},
};

static const Option owner_options[] = {
    {"owner", "USER",
     .help = "For an administrator: select this user's runs, or with '*' all users' runs"},
    {0},
};

const Command process_commands[] = {
    {"process deploy", "Validate a Lua script, and store it at the proxy as a new version",
     "NAME.lua [options]",
     "  fedmine process deploy report.lua\n"
     "  fedmine process deploy nightly.lua --schedule '0 2 * * *' --param dataset=shop\n",
     LIST_OPTION_GROUPS, .run = scripts_deploy, .options = deploy_options},
    {"process trigger", "Change when a process runs, and with which parameters", "NAME [options]",
     "  fedmine process trigger report --on-change shop --on-alert '*'\n"
     "  fedmine process trigger report --clear        # on demand only\n",
     LIST_OPTION_GROUPS, .run = scripts_set_triggers, .options = deploy_options + 1},
    {"process list", "List your processes, with their triggers and last runs", "[options]",
     "  fedmine process list --format json\n", LIST_OPTION_GROUPS | ACCEPTS_NO_OPERAND,
     .run = scripts_list},
    {"process fetch", "Print a script; without @N, the latest version", "NAME[@N]",
     "  fedmine process fetch nightly@2 > nightly.lua\n", ACCEPTS_PROXY, .run = scripts_fetch},
    {"process versions", "List a script's versions", "NAME [options]",
     "  fedmine process versions nightly\n", LIST_OPTION_GROUPS, .run = scripts_list_versions},
    {"process remove", "Stop a process, and delete it with its versions and history",
     "NAME [options]", "  fedmine process remove nightly\n", LIST_OPTION_GROUPS,
     .run = scripts_remove},
    {"process run", "Run a process and show its output; Ctrl-C stops the run", "NAME[@N] [options]",
     "  fedmine process run enough_rules --param rules=50\n"
     "  fedmine process run nightly@1 --submit\n",
     ACCEPTS_PROXY, .run = process_runs_start, .options = run_options},
    {"process history", "List the runs of one process, or of all", "[NAME] [options]",
     "  fedmine process history nightly\n  fedmine process history --owner '*'\n",
     LIST_OPTION_GROUPS, .run = process_runs_list_history, .options = owner_options},
    {"process output", "Show a run's output until it ends; a name selects the latest run",
     "NAME|ID", "  fedmine process output nightly\n  fedmine process output 5f0c2a9e41d7\n",
     ACCEPTS_PROXY, .run = process_runs_show_output},
    {"process stop", "Stop one run, or all runs of a process; its triggers remain",
     "NAME|ID [options]",
     "  fedmine process stop nightly\n  fedmine process stop nightly --owner ann\n",
     LIST_OPTION_GROUPS, .run = process_runs_stop, .options = owner_options},
    {0},
};
