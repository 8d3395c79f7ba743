/*
 * common/sources/graph_mapping/mapping_generator.h: generates a skeleton mapping from the tables
 * and keys of databases.
 */
#pragma once

#include "common/sources/connectors/catalog.h"

typedef struct {
    const char *name;
    GStrv settings;    /* The connection settings, as alternating names and values. */
    GPtrArray *tables; /* The tables of the database, as CatalogTable pointers. */
} DatabaseDescription;

/*
 * Returns the text of a mapping in which only the class kinds remain to be filled in. Free it with
 * g_free().
 */
char *mapping_generator_generate(const DatabaseDescription *databases, size_t n_databases);
