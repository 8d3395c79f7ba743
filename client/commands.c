#include "client/commands.h"

#include "client/commands/admin/audit_list.h"
#include "client/commands/admin/delivery_list.h"
#include "client/commands/admin/releases.h"
#include "client/commands/admin/site_admin.h"
#include "client/commands/admin/site_list.h"
#include "client/commands/admin/users.h"
#include "client/commands/ingest/append.h"
#include "client/commands/ingest/mapping.h"
#include "client/commands/ingest/streams.h"
#include "client/commands/ingest/uploads.h"
#include "client/commands/knowledge/backup.h"
#include "client/commands/knowledge/commands.h"
#include "client/commands/query/cache_list.h"
#include "client/commands/query/describe.h"
#include "client/commands/query/jobs.h"
#include "client/commands/query/plugin_list.h"
#include "client/commands/query/query_command.h"
#include "client/commands/scripts/process_commands.h"
#include "client/commands/watches/commands.h"
#include "client/deployment/deployment_commands.h"

#define QUERY_OPTION_GROUPS                                                                        \
    (ACCEPTS_QUERY | ACCEPTS_SOURCES | ACCEPTS_DATASET | ACCEPTS_PROXY | ACCEPTS_OUTPUT |          \
     ACCEPTS_LIMITS | ACCEPTS_CONTAINER | ACCEPTS_SUBMIT | ACCEPTS_UNSORTED)
#define LIST_OPTION_GROUPS (ACCEPTS_DATASET | ACCEPTS_PROXY | ACCEPTS_OUTPUT | ACCEPTS_NO_OPERAND)
#define QUERY_USAGE "[SITE=]SOURCE... [options]\n--dataset NAME [options]"

static const char *const graphs_rejected_options[] = {
    "site-column",       "site-value",     "where",
    "increasing-column", "basket-column",  "item-column",
    "item-separator",    "label-column",   "time-column",
    "keep-column",       "bins",           "transaction-element",
    "item-element",      "item-attribute", "sequence-column",
    "value-column",      nullptr};
static const char *const append_rejected_options[] = {
    "label-column", "value-column", "vertex-label", "edge-label", "graph-column",
    "from-column",  "to-column",    "from-label",   "to-label",   nullptr};

static const Command query_commands[] = {
    {"itemsets", "Find the sets of items that frequently occur together", QUERY_USAGE,
     "  fedmine itemsets north.xml south.csv --min-support 2%\n"
     "  fedmine itemsets baskets.dat --min-count 50 --kind closed --format fimi\n"
     "  fedmine itemsets --dataset shop --top 20 --with coffee\n"
     "  fedmine itemsets sales.csv --value-column amount --top 20 --sort value\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_ITEMSETS, .run = query_command_run,
     .formats = FORMATS_BASKETS | 1 << FORMAT_SPMF},
    {"rules", "Find association rules: items that predict another item in a basket", QUERY_USAGE,
     "  fedmine rules north.xml south.csv --min-support 1% --min-confidence 60%\n"
     "  fedmine rules sales.csv --basket-column invoice --item-column product --top 20\n"
     "  fedmine rules --dataset shop --min-support 1% --non-redundant --output rules.pmml\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_RULES, .run = query_command_run, .formats = FORMATS_BASKETS},
    {"recommend", "Rank the items to recommend for a basket, each with its rule", QUERY_USAGE,
     "  fedmine recommend north.xml south.csv --basket pasta --basket garlic\n"
     "  fedmine recommend --dataset shop --basket coffee --top 5\n"
     "  fedmine recommend --dataset shop --ranking combined --basket-file carts.csv\n"
     "  fedmine recommend --saved shop/rules --basket coffee\n",
     QUERY_OPTION_GROUPS | ACCEPTS_SAVED_RESULT, QUERY_KIND_RECOMMEND, .run = query_command_run,
     .formats = FORMATS_BASKETS},
    {"evaluate", "Measure the accuracy of recommendations on held-out baskets", QUERY_USAGE,
     "  fedmine evaluate north.xml south.csv --top 5\n"
     "  fedmine evaluate sales.csv --time-column date --split time --holdout 10%\n"
     "  fedmine evaluate --dataset shop --holdout-from 2025-03-01 --hide 2\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_EVALUATE, .run = query_command_run,
     .formats = FORMATS_GENERIC},
    {"count", "Count the baskets that contain given itemsets, in total or per site", QUERY_USAGE,
     "  fedmine count north.xml south.csv --itemset bread,butter --itemset jam --per-site\n"
     "  fedmine count --dataset shop --itemset 'tea,\"milk, whole\"'\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_COUNT, .run = query_command_run, .formats = FORMATS_BASKETS},
    {"contrast", "Find the itemsets that distinguish one site from the others", QUERY_USAGE,
     "  fedmine contrast north.xml south.csv --min-support 1%\n"
     "  fedmine contrast --dataset shop --top 10\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_CONTRAST, .run = query_command_run,
     .formats = FORMATS_BASKETS},
    {"compare", "Test how itemsets or rules differ between sites or periods", QUERY_USAGE,
     "  fedmine compare north.xml south.csv --group north --min-support 1%\n"
     "  fedmine compare --dataset shop --group north,east --against south --rules --top 10\n"
     "  fedmine compare --dataset shop --split-at 2024-07-01 --min-count 20 --significance 5%\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_COMPARE, .run = query_command_run, .formats = FORMATS_GENERIC},
    {"sequences", "Find frequent sequences of events, and predict the next item", QUERY_USAGE,
     "  fedmine sequences sales.csv --sequence-column customer --time-column date --top 20\n"
     "  fedmine sequences north.spmf south.spmf --min-support 1% --max-gap 1 --format spmf\n"
     "  fedmine sequences --dataset shop --min-count 50 --max-gap 30d --rules --sort lift\n"
     "  fedmine sequences --dataset shop --history printer,paper --history paper --top 5\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_SEQUENCES, .run = query_command_run,
     .formats = FORMATS_SEQUENCES},
    {"graphs", "Find the connected subgraphs that occur in many graphs", QUERY_USAGE,
     "  fedmine graphs lab1.tlf lab2.graphml --min-support 10%\n"
     "  fedmine graphs flows.tlf --directed --min-count 20 --kind closed --format gspan\n"
     "  fedmine graphs deals.tlf --categories deals.labels --min-support 5% --max-edges 4\n"
     "  fedmine graphs --dataset molecules --top 20 --min-edges 4 --with N\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_GRAPHS, .run = query_command_run, .formats = FORMATS_GRAPHS,
     .rejected_options = graphs_rejected_options},
    {"plugin", "Mine with an algorithm that has been added as a plug-in", QUERY_USAGE,
     "  fedmine plugin --dataset shop --name hypercliques --set min-cohesion=40%\n"
     "  fedmine plugin north.xml south.csv --name ./hypercliques.so --top 10\n",
     QUERY_OPTION_GROUPS, QUERY_KIND_PLUGIN, .run = query_command_run, .formats = FORMATS_BASKETS},
    {"plugins", "List a proxy's plug-ins and their parameters", "[--dataset NAME]",
     "  fedmine plugins --dataset shop\n", LIST_OPTION_GROUPS, .run = plugin_list_run},
    {"describe", "Show basket counts, lengths, top items, and items missing at some sites",
     QUERY_USAGE,
     "  fedmine describe north.xml south.csv\n"
     "  fedmine describe --dataset shop --top 30 --format json\n",
     (QUERY_OPTION_GROUPS & ~(ACCEPTS_CONTAINER | ACCEPTS_SUBMIT)) | ACCEPTS_ONLY_SCOPE,
     QUERY_KIND_ITEMSETS, .run = describe_run, .formats = FORMATS_TABLE_JSON},
    {0},
};

static const Command data_commands[] = {
    {"mapping", "Generate a mapping that converts database tables into graphs",
     "[NAME=]DATABASE... [options]",
     "  fedmine mapping erp.sqlite tickets.sqlite --output erp.mapping\n"
     "  fedmine mapping erp=postgresql://db/erp --source-user miner --source-password-file secret\n"
     "  fedmine graphs erp.mapping --directed --min-support 5%   # once its classes are marked\n",
     ACCEPTS_DATABASES, .run = mapping_run},
    {"upload", "Upload a file to a dataset at one site; creates a missing dataset",
     "--dataset NAME --site SITE FILE [options]",
     "  fedmine upload --dataset shop --site north march.xml.gz\n"
     "  fedmine upload --dataset shop --site north --id april --replace april.csv\n",
     ACCEPTS_DATASET | ACCEPTS_SITE | ACCEPTS_UPLOAD | ACCEPTS_PROXY, .run = uploads_send},
    {"uploads", "List a dataset's uploads, or remove one",
     "[--dataset NAME] [--site SITE]\nremove ID --dataset NAME --site SITE",
     "  fedmine uploads --dataset shop\n"
     "  fedmine uploads remove april --dataset shop --site north\n",
     LIST_OPTION_GROUPS | ACCEPTS_SITE, .run = uploads_list, .subcommands = upload_subcommands},
    {"append", "Append a file, or lines as they arrive, to a stream at one site",
     "--dataset NAME --site SITE FILE [options]",
     "  fedmine append --dataset clicks --site north monday.dat\n"
     "  tail -F till.log | fedmine append --dataset clicks --site north -\n"
     "  fedmine append --dataset heat --site north heat.csv --key-column room \\\n"
     "      --time-column at --field-column degrees\n",
     ACCEPTS_DATASET | ACCEPTS_SITE | ACCEPTS_LAYOUT | ACCEPTS_PROXY, .run = append_run,
     .options = append_options, .rejected_options = append_rejected_options},
    {"streams", "Show each site's retained and discarded stream data",
     "[--dataset NAME]\nremove --dataset NAME --site SITE",
     "  fedmine streams\n"
     "  fedmine streams --dataset clicks --format json\n",
     LIST_OPTION_GROUPS, .run = streams_show, .subcommands = stream_subcommands},
    {"aggregate", "Count a stream's events and aggregate a field, by key and period",
     "--dataset NAME [options]",
     "  fedmine aggregate --dataset heat --field degrees --per-key --every 1h --within 1d\n"
     "  fedmine aggregate --dataset heat --field degrees --every 1m --moving 15\n",
     ACCEPTS_QUERY | ACCEPTS_ONLY_SCOPE | LIST_OPTION_GROUPS, QUERY_KIND_ITEMSETS,
     .run = streams_aggregate, .options = aggregate_options,
     .rejected_options = (const char *const[]){"top", nullptr}},
    {"watch", "Run a continuous query on a stream, and follow its changes",
     "add itemsets|rules|count NAME --dataset NAME [options]\nlist\nshow NAME\nfollow [NAME]\n"
     "remove NAME",
     "  fedmine watch add itemsets trends --dataset clicks --last 100000 --min-support 1%\n"
     "  fedmine watch follow trends\n",
     0, .subcommands = watch_subcommands},
    {"summary", "Estimate the patterns of a stream's full history, with error bounds",
     "items|itemsets|rules --dataset NAME [options]",
     "  fedmine summary items --dataset clicks --top 10\n"
     "  fedmine summary rules --sample --dataset clicks --min-support 2%\n",
     0, .subcommands = summary_subcommands},
    {0},
};

static const Command knowledge_commands[] = {
    {"knowledge", "List, query, compare, follow, export and import saved results",
     "list [PATH]\nshow [PATH[@N]]\nquery XPATH [PATH[@N]]\ncompare [PATH[@N] [LATER[@N]]]\n"
     "follow [PATH] --item ITEM...\nstore FILE PATH\ndelete PATH[@N]\nexport [PATH[@N]]\n"
     "import FILE [PATH]",
     "  fedmine rules --dataset shop --min-support 1% --save shop/rules\n"
     "  fedmine knowledge compare shop/rules\n"
     "  fedmine knowledge list --help\n",
     0, .subcommands = knowledge_subcommands},
    {"cache", "List a proxy's most frequently requested queries and items", "[--dataset NAME]",
     "  fedmine cache\n"
     "  fedmine cache --dataset shop --top 5 --format json\n",
     LIST_OPTION_GROUPS | ACCEPTS_TOP_OPTION, .run = cache_list_run},
    {"jobs", "List the jobs queued at a proxy with --submit", "[--dataset NAME]",
     "  fedmine rules --dataset shop --min-count 3 --submit --priority 5\n"
     "  fedmine jobs\n",
     LIST_OPTION_GROUPS, .run = jobs_list},
    {"job", "Monitor a submitted job, fetch its result, or cancel it",
     "show|wait|cancel|delete ID\nfetch ID [options]",
     "  fedmine job wait 5f0c2a9e41d7\n"
     "  fedmine job fetch 5f0c2a9e41d7 --output rules.csv\n"
     "  fedmine job fetch --help\n",
     0, .subcommands = job_subcommands},
    {"process", "Deploy Lua scripts at a proxy, and run them on demand or by triggers",
     "deploy NAME.lua\ntrigger NAME\nlist\nfetch NAME[@N]\nversions NAME\nremove NAME\n"
     "run NAME[@N]\nhistory [NAME]\noutput NAME|ID\nstop NAME|ID",
     "  fedmine process deploy nightly.lua --schedule '0 2 * * *'\n"
     "  fedmine process run nightly --param dataset=shop\n"
     "  fedmine process deploy --help\n",
     0, .subcommands = process_commands},
    {0},
};

static const Command admin_commands[] = {
    {"sites", "Show the status and data size of a proxy's sites", "[--dataset NAME]",
     "  fedmine sites --config run/client.conf\n"
     "  fedmine sites --dataset shop --format json\n",
     LIST_OPTION_GROUPS, .run = site_list_run},
    {"site", "Invite a site to enrol, grant it a dataset, revoke it or withdraw it",
     "invite SITE [DATASET...]\nlist\ngrant SITE DATASET\nrevoke SITE\nwithdraw SITE [DATASET]",
     "  fedmine site invite north shop\n"
     "  fedmine site withdraw --help\n",
     0, .subcommands = site_admin_subcommands},
    {"release", "Create or list the releases of differentially private datasets",
     "create [--dataset NAME] [--epsilon E] [--top K]\nlist [--dataset NAME]",
     "  fedmine release create --dataset patients\n"
     "  fedmine release create --help\n",
     0, .subcommands = release_subcommands},
    {"users", "List a proxy's users and their permissions", "[options]", "  fedmine users\n",
     LIST_OPTION_GROUPS & ~ACCEPTS_DATASET, .run = users_list},
    {"user", "Add or revoke a user, or change permissions or a password",
     "add|grant|withdraw NAME [read|write|administer|share=DATASET|/PATH]... [max-rate=N]\n"
     "password|revoke NAME",
     "  fedmine user add ann read=shop write=/shop/ann\n"
     "  fedmine user grant --help\n",
     0, .subcommands = user_subcommands},
    {"deliveries", "List the deliveries to webhooks and tables, with their state", "[options]",
     "  fedmine deliveries\n", ACCEPTS_PROXY | ACCEPTS_OUTPUT | ACCEPTS_NO_OPERAND,
     .run = delivery_list_run},
    {"audit", "Show a proxy's audit log", "[options]",
     "  fedmine audit --dataset shop --last 20\n"
     "  fedmine audit --user ann --since 2025-03-01 --format csv\n",
     LIST_OPTION_GROUPS, .run = audit_list_run, .options = audit_list_options},
    {"backup", "Copy a running proxy's knowledge base, cache and jobs to a file", "FILE",
     "  fedmine backup monday.backup\n", ACCEPTS_PROXY, .run = backup_run},
    {"restore", "Replace a running proxy's state with a backup", "FILE",
     "  fedmine restore monday.backup\n", ACCEPTS_PROXY, .run = backup_restore},
    {"up", "Start a proxy and one agent for each source on this machine",
     "DIR --dataset NAME [SITE=]SOURCE... [options]\nDIR",
     "  fedmine up run --dataset shop north=north.xml south=south.csv\n"
     "  fedmine up run --dataset patients --private north.csv south.csv west.csv\n"
     "  fedmine up run --dataset big big.dat --nats nats://127.0.0.1:4222 --workers 4\n"
     "  export FEDMINE_CONFIG=run/client.conf\n"
     "  fedmine up run        # restarts whatever is down\n",
     ACCEPTS_DATASET | ACCEPTS_SOURCES | ACCEPTS_PRIVATE_OPTION, .run = deployment_commands_start,
     .options = deployment_start_options},
    {"down", "Stop the daemons that `up` started", "DIR", "  fedmine down run\n", 0,
     .run = deployment_commands_stop},
    {0},
};

const CommandGroup command_groups[] = {
    {"Commands for queries", query_commands},
    {"Commands for data and streams", data_commands},
    {"Commands for knowledge and jobs", knowledge_commands},
    {"Commands for administration", admin_commands},
    {0},
};
