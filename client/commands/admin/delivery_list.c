#include "client/commands/admin/delivery_list.h"

#include "client/cli/session.h"
#include "common/formats/delivery_columns.h"

static void add_delivery_row(DataTable *table, const struct fm__Delivery *delivery)
{
    const char *cells[] = {delivery->id,     delivery->destination, delivery->user,
                           delivery->source, delivery->created,     delivery->state};
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        data_table_add_text(table, cells[i]);
    data_table_add_integer(table, (uint64_t)delivery->attempts);
    data_table_add_text(table, delivery->nextAttempt);
    data_table_add_text(table, delivery->error);
}

bool delivery_list_run(const Arguments *arguments, GError **error)
{
    g_auto(Session) session = {0};
    if (!session_start(&session, arguments, error))
        return false;
    struct _fm__ListDeliveries request = {};
    const struct _fm__ListDeliveriesResponse *response =
        SESSION_CALL(&session, ListDeliveries, &request, error);
    if (response == nullptr)
        return false;
    g_autoptr(DataTable) table = data_table_new("deliveries", delivery_columns, session.budget);
    for (int i = 0; i < response->__sizedelivery; i++)
        add_delivery_row(table, &response->delivery[i]);
    return session_print_table(&session, table, error);
}
