#include "client/commands/watches/commands.h"

#include "client/cli/options.h"
#include "client/commands/watches/follow.h"
#include "client/commands/watches/summary.h"
#include "client/commands/watches/watches.h"

#define OUTPUT_OPTION_GROUPS (ACCEPTS_PROXY | ACCEPTS_OUTPUT)
#define QUERY_OPTION_GROUPS (OUTPUT_OPTION_GROUPS | ACCEPTS_QUERY | ACCEPTS_DATASET)
#define WATCH_ADD_USAGE "NAME --dataset NAME [options]"

static const Option watch_add_options[] = {
    {"every", "N", .help = "Report after every N new baskets; by default, at each change"},
    {"above", "SHARE", .help = "Alert when a pattern is in at least this fraction of the window"},
    {"below", "SHARE",
     .help = "Alert when a named itemset is in less than this fraction of the window"},
    {"false-alarms", "SHARE",
     .help = "Maximum probability that an update of a stationary stream reports drift (default "
             "0.0001)"},
    {0},
};

static const Option follow_options[] = {
    {"after", "CURSOR", .help = "Begin after this event, or with 0 at the oldest; by default, now"},
    {"wait", "SECONDS", .help = "Exit after this time; by default, run until interrupted"},
    {0},
};

static const Option summary_options[] = {
    {"sample", nullptr,
     .help = "Mine the sample of the history, which supports every itemset kind and rules"},
    {0},
};

#define WATCH_REJECTED_OPTIONS                                                                     \
    "allow-missing", "per-site", "level", "refresh", "max-age", "period-start", "period-end",      \
        "min-value", "show-value"
#define SUMMARY_REJECTED_OPTIONS                                                                   \
    WATCH_REJECTED_OPTIONS, "from", "before", "last", "within", "tumbling", "periods-back",        \
        "measures", "save"

static const char *const count_watch_rejected_options[] = {WATCH_REJECTED_OPTIONS, nullptr};
static const char *const pattern_watch_rejected_options[] = {WATCH_REJECTED_OPTIONS, "below",
                                                             nullptr};
static const char *const item_summary_rejected_options[] = {SUMMARY_REJECTED_OPTIONS, "min-size",
                                                            "max-size", nullptr};
static const char *const itemset_summary_rejected_options[] = {SUMMARY_REJECTED_OPTIONS, nullptr};
static const char *const rule_summary_rejected_options[] = {SUMMARY_REJECTED_OPTIONS, "min-count",
                                                            nullptr};

static const Command watch_add_subcommands[] = {
    {"watch add itemsets", "Watch the frequent itemsets of a window", WATCH_ADD_USAGE,
     "  fedmine watch add itemsets trends --dataset clicks --last 100000 --min-support 1%\n"
     "  fedmine watch add itemsets hourly --dataset clicks --tumbling 1h --top 50 --save hours\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_ITEMSETS, .run = watches_add_run, .options = watch_add_options,
     .rejected_options = pattern_watch_rejected_options},
    {"watch add rules", "Watch the association rules of a window", WATCH_ADD_USAGE,
     "  fedmine watch add rules offers --dataset clicks --within 1d --min-support 1% --every "
     "5000\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_RULES, .run = watches_add_run, .options = watch_add_options,
     .rejected_options = pattern_watch_rejected_options},
    {"watch add count", "Watch the counts of named itemsets in a window",
     "NAME --dataset NAME --itemset A,B... [options]",
     "  fedmine watch add count fraud --dataset pay --last 10000 --itemset new,abroad --above 2%\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_COUNT, .run = watches_add_run, .options = watch_add_options,
     .rejected_options = count_watch_rejected_options},
    {0},
};

const Command watch_subcommands[] = {
    {"watch add", "Register a continuous query", "itemsets|rules|count " WATCH_ADD_USAGE,
     "  fedmine watch add itemsets trends --dataset clicks --last 100000 --min-support 1%\n"
     "  fedmine watch add count --help\n",
     0, .subcommands = watch_add_subcommands},
    {"watch list", "List your watches", "[options]", "  fedmine watch list\n", OUTPUT_OPTION_GROUPS,
     .run = watches_list_run},
    {"watch show", "Compare a watch's current patterns with those of an earlier window",
     "NAME [options]", "  fedmine watch show trends --format csv\n", OUTPUT_OPTION_GROUPS,
     .run = watches_show_run},
    {"watch follow", "Print the events of one watch or of all, as they arrive", "[NAME] [options]",
     "  fedmine watch follow\n  fedmine watch follow trends --after 0 --wait 0 --format json\n",
     OUTPUT_OPTION_GROUPS, .run = follow_events_run, .options = follow_options,
     .formats = FORMATS_TABLE_JSON | FORMATS_JSON_LINES},
    {"watch remove", "Remove a watch", "NAME [options]", "  fedmine watch remove trends\n",
     OUTPUT_OPTION_GROUPS, .run = watches_remove_run},
    {0},
};

const Command summary_subcommands[] = {
    {"summary items", "Bound the counts of the most frequent items in a stream's full history",
     "--dataset NAME [options]", "  fedmine summary items --dataset clicks --top 10\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_ITEMSETS, .run = summary_items_run, .options = summary_options,
     .rejected_options = item_summary_rejected_options},
    {"summary itemsets", "Bound the counts of the frequent itemsets in a stream's full history",
     "--dataset NAME [options]",
     "  fedmine summary itemsets --dataset clicks --min-support 1%\n"
     "  fedmine summary itemsets --dataset clicks --min-support 1% --kind closed --sample\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_ITEMSETS, .run = summary_run, .options = summary_options,
     .rejected_options = itemset_summary_rejected_options},
    {"summary rules", "Estimate the rules of a stream's full history from its sample",
     "--sample --dataset NAME [options]",
     "  fedmine summary rules --sample --dataset clicks --min-support 2% --min-confidence 60%\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_RULES, .run = summary_run, .options = summary_options,
     .rejected_options = rule_summary_rejected_options},
    {0},
};
