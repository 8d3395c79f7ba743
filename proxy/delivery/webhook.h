/*
 * proxy/delivery/webhook.h: sends a delivery as an HTTP POST request, signed according to the
 * Standard Webhooks specification.
 */
#pragma once

#include "proxy/delivery/destination.h"
#include "proxy/delivery/outbox.h"

/*
 * Posts `delivery` to the URL of `destination`. Fails unless the response has a 2xx status, and
 * does not follow redirects. Cancelling `budget` aborts the request.
 */
bool webhook_send(const Destination *destination, const Delivery *delivery, Budget *budget,
                  GError **error);
