/* common/sources/graph_columns.h: the roles of the columns in a table of edges or vertices. */
#pragma once

#include "common/sources/source_spec.h"
#include "common/text/rows.h"

typedef enum { ROW_KIND_EDGE, ROW_KIND_VERTEX, N_GRAPH_ROW_KINDS } GraphRowKind;

typedef enum {
    COLUMN_USE_GRAPH,
    COLUMN_USE_SOURCE, /* The source vertex of an edge or, in a table of vertices, the vertex id. */
    COLUMN_USE_TARGET,
    COLUMN_USE_SOURCE_LABEL,
    COLUMN_USE_TARGET_LABEL,
    COLUMN_USE_LABEL,
    COLUMN_USE_CATEGORY,
    N_COLUMN_USES
} GraphColumnUse;

/* Returns whether the options specify that the source is a table of edges. */
bool graph_columns_are_specified(const SourceSpec *spec);

/*
 * Returns whether the header `names` includes the graph column and the endpoint or vertex columns,
 * under their configured or default names.
 */
bool graph_columns_match(const SourceSpec *spec, GraphRowKind row_kind, Row names);

/* Returns whether a table with the header `names` contains edges rather than baskets. */
bool graph_columns_is_edge_table(const SourceSpec *spec, Row names);

/*
 * Sets each entry of `columns` to a column index, or to NO_COLUMN for a label that the table lacks.
 */
bool graph_columns_find(const SourceSpec *spec, GraphRowKind row_kind, Row names,
                        size_t columns[N_COLUMN_USES], GError **error);
