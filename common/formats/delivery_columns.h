/* common/formats/delivery_columns.h: the columns of a list of deliveries. */
#pragma once

#include "common/formats/data_table.h"

/* The indexes of the entries of `delivery_columns`. */
enum {
    DELIVERY_ID,
    DELIVERY_DESTINATION,
    DELIVERY_USER,
    DELIVERY_SOURCE,
    DELIVERY_CREATED,
    DELIVERY_STATE,
    DELIVERY_ATTEMPTS,
    DELIVERY_NEXT_ATTEMPT,
    DELIVERY_ERROR,
    N_DELIVERY_COLUMNS
};

extern const DataTableColumn delivery_columns[N_DELIVERY_COLUMNS + 1];
