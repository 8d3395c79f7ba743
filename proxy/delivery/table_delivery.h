/* proxy/delivery/table_delivery.h: inserts a delivery into an SQLite or PostgreSQL table. */
#pragma once

#include "proxy/delivery/destination.h"
#include "proxy/delivery/outbox.h"

/*
 * Inserts the rows of `delivery` into the table of `destination` in one transaction, unless the
 * table already has rows with the id of `delivery`. Fails with ERROR_BAD_DATA if no retry can
 * succeed. Cancelling `budget` rolls the transaction back.
 */
bool table_delivery_send(const Destination *destination, const Delivery *delivery, Budget *budget,
                         GError **error);
