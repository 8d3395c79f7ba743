#include "client/commands/ingest/streams.h"

#include <stdio.h>

#include "client/cli/diagnostics.h"
#include "client/cli/options.h"
#include "client/cli/session.h"
#include "client/cli/soap_options.h"
#include "common/base/error.h"
#include "common/query/query_value.h"
#include "common/query/window.h"

const Option aggregate_options[] = {
    {"field", "NAME", .help = "The field to aggregate; by default events are only counted"},
    {"per-key", nullptr, .help = "Group the rows by key"},
    {"every", "TIME",
     .help = "Group the rows by periods of this length, such as 30s, 5m, 2h or 1d"},
    {"moving", "N", .help = "Aggregate each row over a moving window of the last N periods"},
    {0},
};

static void add_number_cell(DataTable *table, const char *text)
{
    data_table_add_text(table, text != nullptr && data_table_is_number(text) ? text : nullptr);
}

bool streams_show(const Arguments *arguments, GError **error)
{
    static const DataTableColumn columns[] = {
        {"dataset", CELL_TYPE_TEXT},    {"site", CELL_TYPE_TEXT},    {"baskets", CELL_TYPE_NUMBER},
        {"bytes", CELL_TYPE_NUMBER},    {"newest", CELL_TYPE_TEXT},  {"dropped", CELL_TYPE_NUMBER},
        {"filtered", CELL_TYPE_NUMBER}, {"late", CELL_TYPE_NUMBER},  {"shed", CELL_TYPE_NUMBER},
        {"bad", CELL_TYPE_NUMBER},      {"problem", CELL_TYPE_TEXT}, {0},
    };
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    struct _fm__ListStreams request = {
        soap_types_copy_string(session.soap, arguments->settings[OPTION_DATASET])};
    const struct _fm__ListStreamsResponse *response =
        SESSION_CALL(&session, ListStreams, &request, error);
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("streams", columns, session.budget);
    for (int i = 0; i < response->__sizestream; i++) {
        const struct fm__StreamStatus *entry = &response->stream[i];
        const char *const cells[] = {entry->dataset, entry->site,    entry->baskets,  entry->bytes,
                                     entry->newest,  entry->dropped, entry->filtered, entry->late,
                                     entry->shed,    entry->bad,     entry->problem};
        for (size_t c = 0; c < G_N_ELEMENTS(cells); c++)
            (columns[c].type == CELL_TYPE_TEXT ? data_table_add_text : add_number_cell)(table,
                                                                                        cells[c]);
    }
    return session_print_table(&session, table, error);
}

static bool remove_stream(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    if (settings[OPTION_DATASET] == nullptr || settings[OPTION_SITE] == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "usage: fedmine streams remove --dataset NAME --site SITE");
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    struct _fm__RemoveStream request = {
        soap_types_copy_string(session.soap, settings[OPTION_DATASET]),
        soap_types_copy_string(session.soap, settings[OPTION_SITE])};
    const struct _fm__RemoveStreamResponse *response =
        SESSION_CALL(&session, RemoveStream, &request, error);
    if (response == nullptr)
        return false;
    if (response->removed != xsd__boolean__true_)
        return error_set(error, ERROR_NOT_FOUND,
                         "stream \"%s\" not found at the site; see `fedmine streams`",
                         request.dataset);
    puts("removed");
    return true;
}

const Command stream_subcommands[] = {
    {"streams remove", "Delete a stream at one site, with its summaries and cached results",
     "--dataset NAME --site SITE", "  fedmine streams remove --dataset clicks --site north\n",
     ACCEPTS_DATASET | ACCEPTS_SITE | ACCEPTS_PROXY | ACCEPTS_NO_OPERAND, .run = remove_stream},
    {0},
};

static DataTable *build_aggregate_table(const struct _fm__Aggregate *request,
                                        const struct _fm__AggregateResponse *response,
                                        Budget *budget)
{
    static const DataTableColumn columns[] = {
        {"key", CELL_TYPE_TEXT},     {"period", CELL_TYPE_TEXT}, {"count", CELL_TYPE_NUMBER},
        {"sum", CELL_TYPE_NUMBER},   {"min", CELL_TYPE_NUMBER},  {"max", CELL_TYPE_NUMBER},
        {"mean", CELL_TYPE_MEASURE},
    };
    bool has_field = request->field != nullptr;
    const bool is_visible[] = {request->perKey != nullptr,
                               request->every != nullptr,
                               true,
                               has_field,
                               has_field,
                               has_field,
                               has_field};
    DataTable *table = data_table_new("aggregates", nullptr, budget);
    for (size_t c = 0; c < G_N_ELEMENTS(columns); c++) {
        if (is_visible[c])
            data_table_add_column(table, columns[c].name, columns[c].type);
    }
    for (int i = 0; i < response->__sizerow; i++) {
        const struct fm__AggregateRow *entry = &response->row[i];
        const char *const cells[] = {entry->key,  entry->period, entry->count, entry->sum,
                                     entry->min_, entry->max_,   entry->mean};
        for (size_t c = 0; c < G_N_ELEMENTS(cells); c++) {
            if (is_visible[c])
                (columns[c].type == CELL_TYPE_TEXT ? data_table_add_text
                                                   : add_number_cell)(table, cells[c]);
        }
    }
    return table;
}

bool streams_aggregate(const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    uint32_t period_s = 0;
    if (options_get_value(arguments, "every") != nullptr &&
        !value_span.parse(&value_span, options_get_value(arguments, "every"), &period_s, error)) {
        g_prefix_error(error, "every: ");
        return false;
    }
    if (arguments->query->top != 0)
        return error_set(error, ERROR_BAD_REQUEST, "top: the option does not apply to aggregates");
    g_auto(Session) session = {0};
    if (!query_check(arguments->query, error) || !session_start(&session, arguments, error))
        return false;
    g_autofree char *period_text = period_s != 0 ? g_strdup_printf("%u", period_s) : nullptr;
    enum xsd__boolean soap_true = xsd__boolean__true_;
    struct _fm__Aggregate request = {
        soap_types_copy_string(session.soap, settings[OPTION_DATASET]),
        soap_types_copy_string(session.soap, options_get_value(arguments, "field")),
        options_get_value(arguments, "per-key") != nullptr ? &soap_true : nullptr,
        period_text,
        soap_types_copy_string(session.soap, options_get_value(arguments, "moving")),
        soap_options_from_query(session.soap, arguments->query)};
    const struct _fm__AggregateResponse *response =
        SESSION_CALL(&session, Aggregate, &request, error);
    if (response == nullptr)
        return false;
    g_auto(GStrv) missing_sites =
        soap_types_to_strv(response->missingSite, response->__sizemissingSite);
    for (GStrv site = missing_sites; *site != nullptr; site++)
        diagnostics_print("site %s is missing, so these aggregates are incomplete", *site);
    if (window_is_relative(arguments->query) && response->from != nullptr &&
        response->before != nullptr)
        diagnostics_print("the window is from %s and before %s", response->from, response->before);
    if (response->__sizerow == 0 && request.field != nullptr)
        diagnostics_print("no event in the window has the field \"%s\"", request.field);
    g_autoptr(DataTable) table = build_aggregate_table(&request, response, session.budget);
    return session_print_table(&session, table, error);
}
