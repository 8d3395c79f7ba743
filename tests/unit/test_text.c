#include <math.h>

#include "common/formats/value_format.h"
#include "tests/unit/suite.h"

static const char *format_double(double value)
{
    static char text[TEXT_NUMBER_BYTES + 1];
    *value_format_double(text, value) = '\0';
    return text;
}

static const char *format_rounded(double value, unsigned decimals)
{
    static char text[TEXT_NUMBER_BYTES + 1];
    *value_format_rounded(text, value, decimals) = '\0';
    return text;
}

static void test_formats_shortest_decimal(void)
{
    CU_ASSERT_STRING_EQUAL(format_double(0), "0");
    CU_ASSERT_STRING_EQUAL(format_double(1), "1");
    CU_ASSERT_STRING_EQUAL(format_double(1200), "1200");
    CU_ASSERT_STRING_EQUAL(format_double(0.07), "0.07");
    CU_ASSERT_STRING_EQUAL(format_double(-0.00125), "-0.00125");
    CU_ASSERT_STRING_EQUAL(format_double(2.0 / 3), "0.6666666666666666");
}

static void test_doubles_round_trip(void)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned mismatch_count = 0;
    for (int i = 0; i < 200000; i++) {
        double power = pow(10, g_rand_int_range(random, -9, 16));
        double ratio =
            (double)g_rand_int_range(random, -999, 999) / g_rand_int_range(random, 1, 999);
        const double values[] = {ratio * power, g_rand_double(random) * power, nextafter(power, 0)};
        mismatch_count += g_ascii_strtod(format_double(values[i % 3]), nullptr) != values[i % 3];
    }
    CU_ASSERT_EQUAL(mismatch_count, 0);
}

static void test_nonzero_never_rounds_to_zero(void)
{
    CU_ASSERT_STRING_EQUAL(format_rounded(0, 2), "0.00");
    CU_ASSERT_STRING_EQUAL(format_rounded(99.996, 2), "100.00");
    CU_ASSERT_STRING_EQUAL(format_rounded(-0.05, 4), "-0.0500");
    CU_ASSERT_STRING_EQUAL(format_rounded(0.00031, 2), "3.1e-04");
}

static void test_width_counts_terminal_columns(void)
{
    CU_ASSERT_EQUAL(value_format_get_display_width("čaj"), 3);
    CU_ASSERT_EQUAL(value_format_get_display_width("茶"), 2);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"numbers use the shortest decimal notation", test_formats_shortest_decimal},
        {"doubles round-trip", test_doubles_round_trip},
        {"a nonzero value is never rounded to zero", test_nonzero_never_rounds_to_zero},
        {"width counts terminal columns", test_width_counts_terminal_columns},
        CU_TEST_INFO_NULL,
    };
    return suite_run("text", tests);
}
