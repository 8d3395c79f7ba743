/* proxy/handlers/list_deliveries.h: the ListDeliveries operation. */
#pragma once

#include "common/soap/service.h"

bool list_deliveries(ServerCall *call, const struct _fm__ListDeliveries *request,
                     struct _fm__ListDeliveriesResponse *response, GError **error);
