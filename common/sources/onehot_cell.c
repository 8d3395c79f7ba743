#include "common/sources/onehot_cell.h"

#include "common/text/number.h"

bool onehot_cell_parse_slow_path(Cell cell, double *quantity)
{
    static const char *const true_values[] = {"true", "t", "yes", "y", "x", nullptr};
    static const char *const false_values[] = {"false", "f", "no", "n", nullptr};
    *quantity = 0;
    if (cell.length == 0 || cell_matches_keyword(cell, false_values))
        return true;
    *quantity = 1;
    /*
     * Either decimal mark is acceptable, because only the sign matters: 1,500 is positive as both
     * 1.5 and 1500.
     */
    return cell_matches_keyword(cell, true_values) ||
           number_parse(cell, DECIMAL_POINT, quantity, nullptr) ||
           number_parse(cell, DECIMAL_COMMA, quantity, nullptr);
}
