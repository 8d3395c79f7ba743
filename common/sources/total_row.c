#include "common/sources/total_row.h"

const char *const total_row_labels[] = {"total", "totals", "total:", "grand total",    "subtotal",
                                        "sum",   "summe",  "gesamt", "gesamtergebnis", "somme",
                                        "suma",  "totaal", "totale", nullptr};

bool total_row_has_label(Row row)
{
    Cell label = row_get_cell(row, 0);
    return label.length >= strlen("sum") && cell_matches_keyword(label, total_row_labels);
}

bool total_row_has_margin_label(Row row)
{
    return cell_equal(row_get_cell(row, 0), cell_from_string("All"));
}
