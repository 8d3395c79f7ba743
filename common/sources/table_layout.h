/*
 * common/sources/table_layout.h: the four table layouts for baskets, and layout detection from
 * column names.
 */
#pragma once

#include "common/sources/source_spec.h"
#include "common/text/rows.h"

/* The table layouts, in the same order as the choices of the "layout" option. */
typedef enum {
    LAYOUT_UNKNOWN,
    LAYOUT_BASKETS,
    LAYOUT_LONG,
    LAYOUT_ONEHOT,
    LAYOUT_ATTRIBUTES,
    LAYOUT_EDGES /* A table of graph edges. See graph_columns.h. */
} TableLayout;

typedef enum {
    ROLE_OTHER,
    ROLE_BASKET,        /* A basket id column, such as "Order ID" or "InvoiceNo". */
    ROLE_ID,            /* A column named "id", which may identify either the basket or the row. */
    ROLE_ITEM,          /* An item column, such as "Product" or "SKU". */
    ROLE_NUMBERED_ITEM, /* One of several numbered item columns, such as "Item 1" and "Item 2". */
} ColumnRole;

/* Returns the role that `name` suggests. A nested field, such as lines.sku, has that of its end. */
ColumnRole table_layout_get_column_role(Cell name);

/* Returns whether `name` only numbers its column, as "Item 2", "V2" and "2" do. */
bool table_layout_is_numbered_name(Cell name);

/* Returns the value of the "layout" option for `layout`, which must not be LAYOUT_UNKNOWN. */
const char *table_layout_get_name(TableLayout layout);

/*
 * Returns the index of the only column with `role`, or NO_COLUMN if there is none or more than one.
 */
size_t table_layout_find_unique_column(Row names, ColumnRole role);

/* Returns the layout that the options specify or imply. */
TableLayout table_layout_from_spec(const SourceSpec *spec);

/*
 * Returns the layout that the options of `spec` specify, or else the layout that the column `names`
 * unambiguously indicate.
 */
TableLayout table_layout_from_names(const SourceSpec *spec, Row names);

/*
 * Sets `error` to report that the layout is ambiguous and must be specified with an option. Returns
 * false.
 */
bool table_layout_set_unknown_error(GError **error);

/* Returns whether `spec` determines the basket id, by a basket column or a sequence column. */
bool table_layout_has_basket_option(const SourceSpec *spec);
