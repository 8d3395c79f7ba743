/*
 * proxy/handlers/aggregate_handler.h: the Aggregate operation, which aggregates a stream's field
 * across sites.
 */
#pragma once

#include "common/soap/service.h"

bool aggregate_handler_execute(ServerCall *call, const struct _fm__Aggregate *request,
                               struct _fm__AggregateResponse *response, GError **error);
