/* Tests the conversion of database values to canonical text. */
#include "common/sources/connectors/column_type.h"
#include "tests/unit/suite.h"

static void test_strips_only_insignificant_zeros(void)
{
    static const char *const cases[][2] = {
        {"5.00", "5"}, {"-.50", "-0.5"}, {"100", "100"}, {"1.5E+10", "1.5E+10"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        ValueBuffer buffer;
        Cell actual = value_normalize(VALUE_DECIMAL, cell_from_string(cases[i][0]), &buffer);
        CU_ASSERT(cell_equal(actual, cell_from_string(cases[i][1])));
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"decimals lose only insignificant zeros", test_strips_only_insignificant_zeros},
        CU_TEST_INFO_NULL,
    };
    return suite_run("column types", tests);
}
