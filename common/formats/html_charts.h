/* common/formats/html_charts.h: the charts of an HTML report, drawn with inline SVG. */
#pragma once

#include "common/formats/html_cells.h"

/*
 * Appends to `out` a bar chart of the first patterns of `report`, and a scatter plot if the
 * patterns are rules. `report` must have at least one row.
 */
void html_charts_append(GString *out, const HtmlReport *report);
