#include "client/commands/watches/watches.h"

#include "client/cli/diagnostics.h"
#include "client/cli/options.h"
#include "client/commands/watches/pattern_cells.h"
#include "common/base/error.h"

static void add_optional_count(DataTable *table, const LONG64 *number)
{
    if (number != nullptr)
        data_table_add_integer(table, (uint64_t)*number);
    else
        data_table_add_text(table, nullptr);
}

static bool print_watches(Session *session, const struct fm__Watch *watches, int n_watches,
                          GError **error)
{
    static const DataTableColumn columns[] = {
        {"name", CELL_TYPE_TEXT},       {"dataset", CELL_TYPE_TEXT},
        {"updated", CELL_TYPE_TEXT},    {"baskets", CELL_TYPE_NUMBER},
        {"patterns", CELL_TYPE_NUMBER}, {"updates", CELL_TYPE_NUMBER},
        {"minings", CELL_TYPE_NUMBER},  {"question", CELL_TYPE_TEXT},
        {"problem", CELL_TYPE_TEXT},    {0},
    };
    g_autoptr(DataTable) table = data_table_new("watches", columns, session->budget);
    for (int i = 0; watches != nullptr && i < n_watches; i++) {
        const struct fm__Watch *watch = &watches[i];
        data_table_add_text(table, watch->name);
        data_table_add_text(table, watch->dataset);
        data_table_add_time(table, watch->updated);
        add_optional_count(table, watch->baskets);
        add_optional_count(table, watch->patterns);
        add_optional_count(table, &watch->updates);
        add_optional_count(table, &watch->minings);
        data_table_add_text(table, watch->question);
        data_table_add_text(table, watch->problem);
    }
    return session_print_table(session, table, error);
}

/* Starts the session. Fails with `usage` unless there are exactly `n_operands` operands. */
static bool start_session(Session *session, const Arguments *arguments, size_t n_operands,
                          const char *usage, GError **error)
{
    if (arguments->n_operands != n_operands)
        return error_set(error, ERROR_BAD_REQUEST, "usage: fedmine watch %s", usage);
    return session_start(session, arguments, error);
}

bool watches_add_run(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    int64_t report_interval = 0;
    g_auto(Session) session = {0};
    if (!session_parse_integer("every", options_get_value(arguments, "every"), 1, &report_interval,
                               error) ||
        !start_session(&session, arguments, 1, "add itemsets|rules|count NAME [options]", error))
        return false;
    struct soap *soap = session.soap;
    struct _fm__AddWatch request = {
        .name = soap_types_copy_string(soap, arguments->operands[0]),
        .dataset = soap_types_copy_string(soap, settings[OPTION_DATASET]),
        .query = soap_types_encode_query(soap, arguments->query),
        .every = &(LONG64){report_interval},
        .above = soap_types_copy_string(soap, options_get_value(arguments, "above")),
        .below = soap_types_copy_string(soap, options_get_value(arguments, "below")),
        .falseAlarms = soap_types_copy_string(soap, options_get_value(arguments, "false-alarms"))};
    const struct _fm__AddWatchResponse *response =
        SESSION_CALL(&session, AddWatch, &request, error);
    return response != nullptr && print_watches(&session, response->watch, 1, error);
}

bool watches_list_run(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, 0, "list", error))
        return false;
    const struct _fm__ListWatchesResponse *response =
        SESSION_CALL(&session, ListWatches, &(struct _fm__ListWatches){}, error);
    return response != nullptr &&
           print_watches(&session, response->watch, response->__sizewatch, error);
}

bool watches_show_run(const Arguments *arguments, GError **error)
{
    static const DataTableColumn columns[] = {{"status", CELL_TYPE_TEXT},
                                              {"count", CELL_TYPE_NUMBER},
                                              {"earlier_count", CELL_TYPE_NUMBER},
                                              {0}};
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, 1, "show NAME", error))
        return false;
    struct _fm__GetWatch request = {soap_types_copy_string(session.soap, arguments->operands[0])};
    const struct _fm__GetWatchResponse *response =
        SESSION_CALL(&session, GetWatch, &request, error);
    if (response == nullptr)
        return false;
    const struct fm__Watch *watch = response->watch;
    if (watch == nullptr || watch->question == nullptr)
        return error_set(error, ERROR_PROTOCOL,
                         "malformed response from the proxy: it contains no watch");
    g_autofree char *type_name = g_strndup(watch->question, strcspn(watch->question, " "));
    QueryKind query_kind = 0;
    bool is_rule_query = query_kind_from_name(type_name, &query_kind, nullptr) &&
                         pattern_types[query_kind]->payload_type->has_consequent;
    g_autoptr(DataTable) table = data_table_new("patterns", columns, session.budget);
    data_table_add_column(table, is_rule_query ? "antecedent" : "items", CELL_TYPE_ITEMS);
    if (is_rule_query)
        data_table_add_column(table, "consequent", CELL_TYPE_ITEMS);
    for (int i = 0; i < response->__sizemovement; i++) {
        const struct fm__Movement *change = &response->movement[i];
        data_table_add_text(table, change->status);
        add_optional_count(table, change->count);
        add_optional_count(table, change->earlierCount);
        pattern_cells_add_items(table, change->pattern, false);
        if (is_rule_query)
            pattern_cells_add_items(table, change->pattern, true);
    }
    if (!session_print_table(&session, table, error))
        return false;
    if (response->__sizemovement > 0)
        diagnostics_print(
            "%" G_GINT64_FORMAT " baskets, against an earlier window of %" G_GINT64_FORMAT,
            (int64_t)response->movement->baskets, (int64_t)response->movement->earlierBaskets);
    if (watch->problem != nullptr)
        diagnostics_print("this result is stale: %s", watch->problem);
    return true;
}

bool watches_remove_run(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!start_session(&session, arguments, 1, "remove NAME", error))
        return false;
    struct _fm__RemoveWatch request = {
        soap_types_copy_string(session.soap, arguments->operands[0])};
    const struct _fm__RemoveWatchResponse *response =
        SESSION_CALL(&session, RemoveWatch, &request, error);
    return response != nullptr && print_watches(&session, response->watch, 1, error);
}
