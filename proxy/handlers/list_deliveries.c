#include "proxy/handlers/list_deliveries.h"

#include "proxy/delivery/delivery_service.h"

/* Converts a row that has the columns of `delivery_columns`. The result borrows from `cells`. */
static struct fm__Delivery convert_delivery_row(const char *const *cells)
{
    return (struct fm__Delivery){.id = (char *)cells[DELIVERY_ID],
                                 .destination = (char *)cells[DELIVERY_DESTINATION],
                                 .user = (char *)cells[DELIVERY_USER],
                                 .source = (char *)cells[DELIVERY_SOURCE],
                                 .created = (char *)cells[DELIVERY_CREATED],
                                 .state = (char *)cells[DELIVERY_STATE],
                                 .attempts = g_ascii_strtoll(cells[DELIVERY_ATTEMPTS], nullptr, 10),
                                 .nextAttempt = (char *)cells[DELIVERY_NEXT_ATTEMPT],
                                 .error = (char *)cells[DELIVERY_ERROR]};
}

bool list_deliveries(ServerCall *call, [[maybe_unused]] const struct _fm__ListDeliveries *request,
                     struct _fm__ListDeliveriesResponse *response, GError **error)
{
    const Proxy *proxy = call->context;
    Budget *budget = proxy_new_call_budget(call);
    bool is_administrator = accounts_check_administrator(proxy->accounts, call->user, nullptr);
    DataTable *table = delivery_service_list(
        proxy->deliveries, is_administrator ? nullptr : call->user, budget, error);
    if (table == nullptr)
        return false;
    server_call_take_ownership(call, table, (GDestroyNotify)data_table_free);
    size_t row_count = data_table_count_rows(table);
    response->delivery = server_call_take_ownership(
        call, budget_alloc(budget, row_count, sizeof *response->delivery), budget_free);
    for (size_t row = 0; response->delivery != nullptr && row < row_count; row++)
        response->delivery[response->__sizedelivery++] =
            convert_delivery_row(data_table_get_row(table, row));
    return budget_check(budget, error);
}
