/* common/sources/connectors/catalog.h: a database's tables, with their columns and keys. */
#pragma once

#include "common/sources/connectors/database.h"

typedef struct {
    /* The schema name, or an empty string if the table is accessible by its unqualified name. */
    char *schema;
    char *name;
    /* Column names of the table and of its primary key. The primary key may be empty. */
    GPtrArray *columns, *primary_key;
    /* Array of ForeignKey, sorted by the position of each key's first column. */
    GPtrArray *foreign_keys;
} CatalogTable;

typedef struct {
    const CatalogTable *target;
    GPtrArray *columns, *target_columns;
} ForeignKey;

/*
 * Returns an array of CatalogTable pointers. Views are omitted, as are foreign keys to unlisted
 * tables.
 */
GPtrArray *catalog_read(Database *database, const SourceRequest *request, GError **error);
