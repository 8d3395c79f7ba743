#include "client/commands/admin/audit_list.h"

#include "client/cli/session.h"
#include "common/base/error.h"
#include "common/storage/audit.h"

const Option audit_list_options[] = {
    {"user", "NAME", .help = "Only this user's entries"},
    {"since", "TIME", .help = "Only entries at or after this date or time"},
    {"last", "N", .help = "Only the newest N entries (default 100)"},
    {0},
};

static void add_entry(DataTable *table, const struct fm__AuditEntry *entry)
{
    const char *cells[] = {entry->time,    entry->user, entry->address, entry->action,
                           entry->subject, entry->job,  entry->outcome};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        data_table_add_text(table, cells[i]);
    data_table_add_integer(table, (uint64_t)entry->times);
    data_table_add_integer(table, (uint64_t)entry->bytes);
    data_table_add_text(table, entry->detail);
}

bool audit_list_run(const Arguments *arguments, GError **error)
{
    int64_t max_entries = AUDIT_DEFAULT_MAX_ROWS;
    g_auto(Session) session = {0};
    if (!session_parse_integer("last", options_get_value(arguments, "last"), 1, &max_entries,
                               error) ||
        !session_start(&session, arguments, error))
        return false;
    struct _fm__ReadAudit request = {
        .dataset = soap_types_copy_string(session.soap, arguments->settings[OPTION_DATASET]),
        .user = soap_types_copy_string(session.soap, options_get_value(arguments, "user")),
        .since = soap_types_copy_string(session.soap, options_get_value(arguments, "since")),
        .last = &(int){(int)max_entries}};
    const struct _fm__ReadAuditResponse *response =
        SESSION_CALL(&session, ReadAudit, &request, error);
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("entries", audit_columns, session.budget);
    for (int i = 0; i < response->__sizeentry; i++)
        add_entry(table, &response->entry[i]);
    return session_print_table(&session, table, error);
}
