#include "common/formats/delivery_columns.h"

const DataTableColumn delivery_columns[N_DELIVERY_COLUMNS + 1] = {
    [DELIVERY_ID] = {"id", CELL_TYPE_TEXT},
    [DELIVERY_DESTINATION] = {"destination", CELL_TYPE_TEXT},
    [DELIVERY_USER] = {"user", CELL_TYPE_TEXT},
    [DELIVERY_SOURCE] = {"source", CELL_TYPE_TEXT},
    [DELIVERY_CREATED] = {"created", CELL_TYPE_TEXT},
    [DELIVERY_STATE] = {"state", CELL_TYPE_TEXT},
    [DELIVERY_ATTEMPTS] = {"attempts", CELL_TYPE_NUMBER},
    [DELIVERY_NEXT_ATTEMPT] = {"next_attempt", CELL_TYPE_TEXT},
    [DELIVERY_ERROR] = {"error", CELL_TYPE_TEXT},
};
