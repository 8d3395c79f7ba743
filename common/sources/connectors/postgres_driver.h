/* common/sources/connectors/postgres_driver.h: executes statements that may modify PostgreSQL. */
#pragma once

#include "common/sources/connectors/driver.h"

/* One SQL statement with its bound parameters and its outputs. */
typedef struct {
    const char *sql;
    const char *const *parameters; /* The parameters as text; nullptr represents NULL. */
    int parameter_count;
    GStrvBuilder *column_names; /* Optional. Receives the names of the result's columns. */
    bool has_rows;              /* Set to whether the statement returned a row. */
} SqlStatement;

/*
 * Executes `statement` on `connection`, which postgres_driver.open returned, within the limits of
 * the request that opened `connection`. After a failure, `connection` may only be closed.
 */
bool postgres_driver_execute(void *connection, SqlStatement *statement, GError **error);
