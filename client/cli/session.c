#include "client/cli/session.h"

#include "client/cli/diagnostics.h"
#include "client/cli/interrupt.h"
#include "common/base/error.h"

static void print_note([[maybe_unused]] void *context, const char *note)
{
    diagnostics_print("%s", note);
}

bool session_open(Session *session, const Arguments *arguments, GError **error)
{
    const char *const *settings = arguments->settings;
    session->format = arguments->format;
    /* The client sets no result limit, because the proxy has already applied its result limit. */
    session->budget = budget_new(0, UINT64_MAX);
    interrupt_install_handlers(session->budget);
    session->client = proxy_client_new(settings[OPTION_CONFIG], error);
    if (session->client == nullptr)
        return false;
    proxy_client_set_note_handler(session->client, (NoteHandler){.handle_note = print_note});
    session->output = output_open(settings[OPTION_OUTPUT], session->budget, error);
    return session->output != nullptr;
}

void session_clear(Session *session)
{
    client_call_free(session->call);
    output_free(session->output);
    proxy_client_free(session->client);
    budget_unref(session->budget);
}

bool session_begin_call(Session *session, GError **error)
{
    client_call_free(session->call);
    session->call = proxy_client_begin_call(session->client, session->budget, error);
    session->soap =
        session->call != nullptr ? client_call_get_channel(session->call)->soap : nullptr;
    return session->call != nullptr;
}

bool session_start(Session *session, const Arguments *arguments, GError **error)
{
    return session_open(session, arguments, error) && session_begin_call(session, error);
}

bool session_print_table(Session *session, const DataTable *table, GError **error)
{
    return budget_check(session->budget, error) &&
           format_write_table(session->format, table, output_get_sink(session->output), error) &&
           output_commit(session->output, error);
}

void session_add_strings(DataTable *table, const char *separator, char *const *strings,
                         int n_strings)
{
    g_auto(GStrv) list = soap_types_to_strv(strings, n_strings);
    g_autofree char *cell = g_strjoinv(separator, list);
    data_table_add_text(table, *list != nullptr ? cell : nullptr);
}

bool session_parse_integer(const char *option, const char *text, int64_t min_value, int64_t *number,
                           GError **error)
{
    return text == nullptr ||
           g_ascii_string_to_signed(text, 10, min_value, INT32_MAX, number, nullptr) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--%s: '%s' is not an integer from %" G_GINT64_FORMAT " to %d", option, text,
                     min_value, INT32_MAX);
}
