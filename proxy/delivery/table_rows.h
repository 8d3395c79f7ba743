/* proxy/delivery/table_rows.h: maps the JSON body of a delivery to the columns of a table. */
#pragma once

#include "proxy/delivery/outbox.h"

/* The column that identifies the rows of a delivery, so that a retry inserts no duplicates. */
#define DELIVERY_ID_COLUMN "delivery_id"

/*
 * Returns the rows of `delivery`, with those of `column_names` for which the body has a field. A
 * list or object becomes JSON text. Fails with ERROR_BAD_DATA if the body does not consist of rows,
 * and with ERROR_BAD_CONFIG if `column_names` lacks a required column.
 */
[[nodiscard]] DataTable *table_rows_build(const Delivery *delivery, GStrv column_names,
                                          Budget *budget, GError **error);
