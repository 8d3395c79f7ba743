#include "client/commands/query/plugin_list.h"

#include "client/cli/session.h"
#include "common/base/error.h"

static const DataTableColumn columns[] = {
    {"name", CELL_TYPE_TEXT},    {"version", CELL_TYPE_TEXT},    {"lacking_at", CELL_TYPE_TEXT},
    {"summary", CELL_TYPE_TEXT}, {"parameters", CELL_TYPE_TEXT}, {0},
};

bool plugin_list_run(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    struct _fm__ListPlugins request = {
        soap_types_copy_string(session.soap, arguments->settings[OPTION_DATASET])};
    const struct _fm__ListPluginsResponse *response =
        SESSION_CALL(&session, ListPlugins, &request, error);
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("plugins", columns, session.budget);
    for (int i = 0; i < response->__sizeplugin; i++) {
        const struct fm__Plugin *plugin = &response->plugin[i];
        data_table_add_text(table, plugin->name);
        data_table_add_text(table, plugin->version);
        session_add_strings(table, ", ", plugin->lackingAt, plugin->__sizelackingAt);
        data_table_add_text(table, plugin->summary);
        session_add_strings(table, "; ", plugin->parameter, plugin->__sizeparameter);
    }
    return session_print_table(&session, table, error);
}
