#include "client/commands/admin/site_list.h"

#include "client/cli/session.h"
#include "common/remote/remote_sites.h"

bool site_list_run(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!session_open(&session, arguments, error))
        return false;
    g_autoptr(DataTable) table = remote_sites_list_as_table(
        session.client, arguments->settings[OPTION_DATASET], session.budget, error);
    return table != nullptr && session_print_table(&session, table, error);
}
