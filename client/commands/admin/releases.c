#include "client/commands/admin/releases.h"

#include "client/cli/session.h"
#include "common/base/error.h"

static bool print_releases(Session *session, const struct fm__Release *releases, int release_count,
                           GError **error)
{
    static const DataTableColumn columns[] = {
        {"dataset", CELL_TYPE_TEXT},    {"release", CELL_TYPE_NUMBER},
        {"created", CELL_TYPE_TEXT},    {"epsilon", CELL_TYPE_NUMBER},
        {"delta", CELL_TYPE_NUMBER},    {"unit", CELL_TYPE_TEXT},
        {"baskets", CELL_TYPE_NUMBER},  {"min_count", CELL_TYPE_NUMBER},
        {"itemsets", CELL_TYPE_NUMBER}, {0},
    };
    g_autoptr(DataTable) table = data_table_new("releases", columns, session->budget);
    for (int i = 0; i < release_count; i++) {
        const struct fm__Release *release = &releases[i];
        data_table_add_text(table, release->dataset);
        data_table_add_integer(table, (uint64_t)release->number);
        data_table_add_time(table, &release->created);
        data_table_add_double(table, release->epsilon);
        data_table_add_double(table, release->delta);
        data_table_add_text(table, release->perPerson == xsd__boolean__true_ ? "person" : "basket");
        data_table_add_integer(table, (uint64_t)release->baskets);
        data_table_add_integer(table, (uint64_t)release->minCount);
        data_table_add_integer(table, (uint64_t)release->itemsets);
    }
    return session_print_table(session, table, error);
}

static bool create_release(const Arguments *arguments, GError **error)
{
    const char *epsilon_text = options_get_value(arguments, "epsilon");
    char *epsilon_end = nullptr;
    double epsilon = epsilon_text != nullptr ? g_ascii_strtod(epsilon_text, &epsilon_end) : 0;
    if (epsilon_text != nullptr && (epsilon_end == epsilon_text || *epsilon_end != '\0'))
        return error_set(error, ERROR_BAD_REQUEST, "--epsilon: \"%s\" is not a number",
                         epsilon_text);
    int64_t top = 0;
    g_auto(Session) session = {0};
    if (!session_parse_integer("top", options_get_value(arguments, "top"), 1, &top, error) ||
        !session_start(&session, arguments, error))
        return false;
    struct _fm__CreateRelease request = {
        .dataset = soap_types_copy_string(session.soap, arguments->settings[OPTION_DATASET]),
        .epsilon = epsilon_text != nullptr ? &epsilon : nullptr,
        .top = top > 0 ? &(int){(int)top} : nullptr};
    const struct _fm__CreateReleaseResponse *response =
        SESSION_CALL(&session, CreateRelease, &request, error);
    return response != nullptr &&
           print_releases(&session, response->release, response->release != nullptr, error);
}

static bool list_releases(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    struct _fm__ListReleases request = {
        .dataset = soap_types_copy_string(session.soap, arguments->settings[OPTION_DATASET])};
    const struct _fm__ListReleasesResponse *response =
        SESSION_CALL(&session, ListReleases, &request, error);
    return response != nullptr &&
           print_releases(&session, response->release, response->__sizerelease, error);
}

static const Option create_options[] = {
    {"epsilon", "E",
     .help = "Privacy cost of the release (default: the most that the sites allow)"},
    {"top", "K", .help = "Rank around which the estimates are most accurate (default 100)"},
    {0},
};

constexpr unsigned OPTION_GROUPS =
    ACCEPTS_PROXY | ACCEPTS_DATASET | ACCEPTS_OUTPUT | ACCEPTS_NO_OPERAND;

const Command release_subcommands[] = {
    {"create", "Spend privacy budget on a new release of the sites' current data",
     "[--dataset NAME] [--epsilon E] [--top K]",
     "  fedmine release create --dataset patients\n"
     "  fedmine release create --dataset patients --epsilon 0.5 --top 300\n",
     OPTION_GROUPS, .run = create_release, .options = create_options},
    {"list", "List the current release of each differentially private dataset", "[--dataset NAME]",
     "  fedmine release list\n", OPTION_GROUPS, .run = list_releases},
    {0},
};
