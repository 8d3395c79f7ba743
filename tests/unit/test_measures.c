/*
 * Tests each measure against its definition on every small contingency table, and on tables of
 * maximum size.
 */
#include <math.h>
#include <stdckdint.h>

#include "tests/unit/oracle.h"
#include "tests/unit/suite.h"

enum { MAX_SMALL_BASKETS = 14, PASCAL_ROWS = 120 };

static GArray *generate_small_tables(void)
{
    GArray *tables = g_array_new(FALSE, FALSE, sizeof(RuleCounts));
    for (uint32_t n = 1; n <= MAX_SMALL_BASKETS; n++) {
        for (uint32_t a = 1; a <= n; a++) {
            for (uint32_t b = 1; b <= n; b++) {
                for (uint32_t joint_count = a + b > n ? a + b - n : 1; joint_count <= MIN(a, b);
                     joint_count++)
                    g_array_append_val(tables, ((RuleCounts){joint_count, a, b, n, log(7)}));
            }
        }
    }
    return tables;
}

static bool is_approximately_equal(double actual, double expected, double relative_tolerance)
{
    return actual == expected || (isnan(actual) && isnan(expected)) ||
           (isfinite(expected) && fabs(actual - expected) <= relative_tolerance * fabs(expected));
}

static void check_measure_on_table(Measure measure, const RuleCounts *counts)
{
    Rational exact_value = oracle_compute_measure(measure, counts);
    double value = exact_value.denominator != 0
                       ? (double)exact_value.numerator / (double)exact_value.denominator
                   : exact_value.numerator != 0 ? INFINITY
                                                : NAN;
    CU_ASSERT(is_approximately_equal(measure_compute(measure, counts),
                                     measure == MEASURE_COSINE ? sqrt(value) : value, 1e-14));
    if (exact_value.denominator <= 0) {
        CU_ASSERT_EQUAL(measure_compare_bound(measure, counts, (Fraction){INT64_MAX, 1}),
                        isnan(value) ? MEASURE_UNORDERED : 1);
        return;
    }
    /* Tests bounds that differ from the exact value by less than double precision can represent. */
    int64_t scale =
        (INT64_C(1) << 61) /
        (int64_t)MAX(MAX(exact_value.numerator, -exact_value.numerator), exact_value.denominator);
    for (int64_t offset = -1; offset <= 1 && measure != MEASURE_COSINE; offset++) {
        Fraction bound = {(int64_t)exact_value.numerator * scale + offset,
                          (int64_t)exact_value.denominator * scale};
        CU_ASSERT_EQUAL(measure_compare_bound(measure, counts, bound), -offset);
    }
}

static void test_measures_match_definitions(void)
{
    g_autoptr(GArray) tables = generate_small_tables();
    for (Measure measure = 0; measure < MEASURE_P_VALUE; measure++) {
        for (guint i = 0; i < tables->len; i++)
            check_measure_on_table(measure, &g_array_index(tables, RuleCounts, i));
    }
}

static void test_large_counts_do_not_overflow(void)
{
    g_autoptr(GArray) tables = generate_small_tables();
    const uint32_t scale = INT32_MAX / MAX_SMALL_BASKETS;
    for (guint i = 0; i < tables->len; i++) {
        RuleCounts small_rule_counts = g_array_index(tables, RuleCounts, i);
        RuleCounts scaled_rule_counts = {
            small_rule_counts.joint_count * scale, small_rule_counts.antecedent * scale,
            small_rule_counts.consequent * scale, small_rule_counts.baskets * scale, 1};
        for (Measure measure = 0; measure < MEASURE_P_VALUE; measure++) {
            bool scales_with_size = measure == MEASURE_COUNT || measure == MEASURE_CHI_SQUARE;
            Fraction half_fraction = {1, 2};
            CU_ASSERT(is_approximately_equal(measure_compute(measure, &scaled_rule_counts),
                                             measure_compute(measure, &small_rule_counts) *
                                                 (scales_with_size ? scale : 1),
                                             1e-14));
            CU_ASSERT_EQUAL(measure_compare_bound(measure, &scaled_rule_counts,
                                                  (Fraction){scales_with_size ? scale : 1, 2}),
                            measure_compare_bound(measure, &small_rule_counts, half_fraction));
        }
    }
}

static unsigned __int128 compute_binomial(uint32_t n, uint32_t k)
{
    static unsigned __int128 pascal_triangle[PASCAL_ROWS + 1][PASCAL_ROWS + 1];
    for (size_t row = 0; pascal_triangle[PASCAL_ROWS][PASCAL_ROWS] == 0; row++) {
        pascal_triangle[row][0] = 1;
        for (size_t i = 1; i <= row; i++)
            pascal_triangle[row][i] = pascal_triangle[row - 1][i - 1] + pascal_triangle[row - 1][i];
    }
    return pascal_triangle[n][k];
}

static void check_fisher_p_value(const RuleCounts *rule_counts)
{
    unsigned __int128 total_combinations =
        compute_binomial(rule_counts->baskets, rule_counts->consequent);
    unsigned __int128 tail_combinations = 0;
    for (uint32_t k = rule_counts->joint_count;
         k <= MIN(rule_counts->antecedent, rule_counts->consequent); k++)
        tail_combinations += compute_binomial(rule_counts->antecedent, k) *
                             compute_binomial(rule_counts->baskets - rule_counts->antecedent,
                                              rule_counts->consequent - k);
    double p_value = (double)tail_combinations / (double)total_combinations;
    CU_ASSERT(
        is_approximately_equal(measure_compute(MEASURE_P_VALUE, rule_counts), p_value, 1e-11));
    CU_ASSERT(is_approximately_equal(measure_compute(MEASURE_ADJUSTED_P, rule_counts),
                                     fmin(1, p_value * exp(rule_counts->log_correction)), 1e-11));
    if (total_combinations <= INT64_MAX)
        CU_ASSERT_EQUAL(measure_compare_bound(
                            MEASURE_P_VALUE, rule_counts,
                            (Fraction){(int64_t)tail_combinations, (int64_t)total_combinations}),
                        0);
}

static void test_fisher_matches_exact_sums(void)
{
    g_autoptr(GArray) tables = generate_small_tables();
    for (guint i = 0; i < tables->len; i++)
        check_fisher_p_value(&g_array_index(tables, RuleCounts, i));
    const uint32_t n = PASCAL_ROWS;
    for (uint32_t a = 1; a <= n; a += 7) {
        for (uint32_t b = 1; b <= n; b += 5) {
            for (uint32_t joint_count = a + b > n ? a + b - n : 1; joint_count <= MIN(a, b);
                 joint_count++)
                check_fisher_p_value(&(RuleCounts){joint_count, a, b, n, log(1000)});
        }
    }
}

static void test_ranks_underflowing_p_values(void)
{
    RuleCounts low_p_value_counts = {900000, 1000000, 1000000, 100000000, 1};
    RuleCounts lower_p_value_counts = {900001, 1000000, 1000000, 100000000, 1};
    CU_ASSERT_EQUAL(measure_compute(MEASURE_P_VALUE, &low_p_value_counts), 0);
    CU_ASSERT(measure_get_rank_key(MEASURE_P_VALUE, &lower_p_value_counts) <
              measure_get_rank_key(MEASURE_P_VALUE, &low_p_value_counts));
    CU_ASSERT_EQUAL(measure_compare_bound(MEASURE_P_VALUE, &low_p_value_counts, (Fraction){0, 1}),
                    1);
    /*
     * For independent items, the joint count exceeds its expected value with a probability of about
     * 0.5.
     */
    RuleCounts independent_rule_counts = {250000000, 500000000, 1000000000, 2000000000, 1};
    CU_ASSERT(is_approximately_equal(measure_compute(MEASURE_P_VALUE, &independent_rule_counts),
                                     0.5, 1e-3));
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"definitions and edge values", test_measures_match_definitions},
        {"two billion baskets", test_large_counts_do_not_overflow},
        {"Fisher's test against exact sums", test_fisher_matches_exact_sums},
        {"p-values too small for a double", test_ranks_underflowing_p_values},
        CU_TEST_INFO_NULL,
    };
    return suite_run("measures", tests);
}
