/*
 * common/sources/connectors/xmla.h: executes an MDX query over XML for Analysis (XMLA) and returns
 * the result as rows.
 */
#pragma once

#include "common/sources/connectors/source_request.h"
#include "common/text/rows.h"

typedef struct {
    const char *mdx;
    const char *catalog, *data_source_info; /* Optional XMLA properties; each may be nullptr. */
    uint64_t max_bytes;
    /*
     * If true, skips rows whose measures are all zero or empty. NON EMPTY alone retains cells whose
     * value is zero.
     */
    bool should_skip_zero_rows;
    /* Output: the number of rows skipped because of `should_skip_zero_rows`. */
    uint64_t n_zero_rows;
} XmlaQuery;

/*
 * Executes `query` and sends its rows to `sink`. A level's column is named like "Product.Name", and
 * a measure's like "Measures.Quantity".
 */
bool xmla_execute_query(const SourceRequest *source_request, XmlaQuery *query, const RowSink *sink,
                        GError **error);
