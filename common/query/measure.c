/*
 * Definitions follow Tan, Kumar and Srivastava, "Selecting the right objective measure for
 * association analysis" (2004). Each measure is a ratio of integers, so comparisons can be exact,
 * and all edge cases follow from one rule: x/0 is infinite and 0/0 is undefined.
 */
#include "common/query/measure.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/base/error.h"
#include "common/base/fisher.h"
#include "common/base/sort.h"

/* Doubles whose relative difference exceeds this margin differ by more than rounding error. */
constexpr double ROUNDING_MARGIN = 1e-13;

/*
 * A p-value within this relative margin of a bound is treated as equal to the bound, so that 1/20
 * compares equal to 0.05.
 */
constexpr double P_VALUE_MARGIN = 1e-11;

enum { N_FACTORS = 3, PRODUCT_WORDS = 2 * N_FACTORS + 1 };

/*
 * An exact ratio whose numerator and denominator are each a product of integer factors. Only the
 * first factor of the numerator may be negative.
 */
typedef struct {
    int64_t numerator[N_FACTORS], denominator[N_FACTORS];
} Ratio;

static const struct {
    const char *name, *definition;
} measure_descriptions[N_MEASURES] = {
    [MEASURE_COUNT] = {"count", "baskets that contain both sides"},
    [MEASURE_SUPPORT] = {"support", "P(AB)"},
    [MEASURE_CONFIDENCE] = {"confidence", "P(AB) / P(A)"},
    [MEASURE_LIFT] = {"lift", "P(AB) / (P(A) P(B))"},
    [MEASURE_LEVERAGE] = {"leverage", "P(AB) - P(A) P(B)"},
    [MEASURE_CONVICTION] = {"conviction", "(1 - P(B)) / (1 - confidence)"},
    [MEASURE_JACCARD] = {"jaccard", "P(AB) / P(A or B)"},
    [MEASURE_KULCZYNSKI] = {"kulczynski", "the mean of the confidences in both directions"},
    [MEASURE_IMBALANCE] = {"imbalance", "|P(A) - P(B)| / P(A or B)"},
    [MEASURE_CERTAINTY] = {"certainty", "(confidence - P(B)) / (1 - P(B))"},
    [MEASURE_ZHANG] = {"zhang", "leverage / max(P(AB) (1 - P(A)), P(A) (P(B) - P(AB)))"},
    [MEASURE_COSINE] = {"cosine", "P(AB) / sqrt(P(A) P(B))"},
    [MEASURE_ODDS_RATIO] = {"odds_ratio", "P(AB) P(neither) / (P(only A) P(only B))"},
    [MEASURE_CHI_SQUARE] = {"chi_square", "Pearson's statistic, without continuity correction"},
    [MEASURE_P_VALUE] = {"p_value", "Fisher's exact test, one-sided, for a positive association"},
    [MEASURE_ADJUSTED_P] = {"adjusted_p",
                            "p_value corrected for the whole search space (family-wise)"},
    [MEASURE_ANTECEDENT_SUPPORT] = {"antecedent_support", "P(A)"},
    [MEASURE_CONSEQUENT_SUPPORT] = {"consequent_support", "P(B)"},
};

static Ratio make_ratio(int64_t numerator, int64_t denominator)
{
    return (Ratio){{numerator, 1, 1}, {denominator, 1, 1}};
}

/*
 * Returns `measure` as an exact ratio, or the square of the measure for MEASURE_COSINE. Counts are
 * below 2^31, so no factor overflows.
 */
static inline Ratio compute_ratio(Measure measure, const RuleCounts *counts)
{
    int64_t c = counts->joint_count;
    int64_t a = counts->antecedent;
    int64_t b = counts->consequent;
    int64_t n = counts->baskets;
    int64_t leverage_numerator = c * n - a * b;
    switch (measure) {
    case MEASURE_SUPPORT:
        return make_ratio(c, n);
    case MEASURE_ANTECEDENT_SUPPORT:
        return make_ratio(a, n);
    case MEASURE_CONSEQUENT_SUPPORT:
        return make_ratio(b, n);
    case MEASURE_CONFIDENCE:
        return make_ratio(c, a);
    case MEASURE_LIFT:
        return make_ratio(c * n, a * b);
    case MEASURE_LEVERAGE:
        return make_ratio(leverage_numerator, n * n);
    case MEASURE_CONVICTION:
        return make_ratio(a * (n - b), n * (a - c));
    case MEASURE_JACCARD:
        return make_ratio(c, a + b - c);
    case MEASURE_KULCZYNSKI:
        return make_ratio(c * (a + b), 2 * a * b);
    case MEASURE_IMBALANCE:
        return make_ratio(imaxabs(a - b), a + b - c);
    case MEASURE_CERTAINTY:
        return make_ratio(leverage_numerator, a * (n - b));
    case MEASURE_ZHANG:
        return make_ratio(leverage_numerator, MAX(c * (n - a), a * (b - c)));
    case MEASURE_COSINE:
        return make_ratio(c * c, a * b);
    case MEASURE_ODDS_RATIO:
        return make_ratio(c * (n - a - b + c), (a - c) * (b - c));
    case MEASURE_CHI_SQUARE:
        return (Ratio){{n, imaxabs(leverage_numerator), imaxabs(leverage_numerator)},
                       {a * (n - a), b * (n - b), 1}};
    default:
        return make_ratio(c, 1);
    }
}

static inline double ratio_to_double(const Ratio *ratio)
{
    double numerator =
        (double)ratio->numerator[0] * (double)ratio->numerator[1] * (double)ratio->numerator[2];
    double denominator = (double)ratio->denominator[0] * (double)ratio->denominator[1] *
                         (double)ratio->denominator[2];
    if (denominator == 0)
        return numerator == 0 ? NAN : INFINITY;
    return numerator / denominator;
}

/* Computes the absolute value of the product of both factor lists, least significant word first. */
static void multiply_factors(const int64_t *left_factors, const int64_t *right_factors,
                             uint64_t product[PRODUCT_WORDS])
{
    memset(product, 0, PRODUCT_WORDS * sizeof *product);
    product[0] = 1;
    for (int i = 0; i < 2 * N_FACTORS; i++) {
        uint64_t factor =
            (uint64_t)imaxabs(i < N_FACTORS ? left_factors[i] : right_factors[i - N_FACTORS]);
        unsigned __int128 carry = 0;
        for (int word = 0; word <= i + 1 && factor != 1; word++, carry >>= 64) {
            carry += (unsigned __int128)product[word] * factor;
            product[word] = (uint64_t)carry;
        }
    }
}

/* Compares `x` and `y` exactly, and returns -1, 0 or 1. Neither ratio may be 0/0. */
static int compare_ratios(const Ratio *x, const Ratio *y)
{
    double left = ratio_to_double(x);
    double right = ratio_to_double(y);
    if (isinf(left) || isinf(right) || fabs(left - right) >= ROUNDING_MARGIN * fabs(left))
        return (left > right) - (left < right);

    uint64_t left_product[PRODUCT_WORDS];
    uint64_t right_product[PRODUCT_WORDS];
    multiply_factors(x->numerator, y->denominator, left_product);
    multiply_factors(y->numerator, x->denominator, right_product);
    for (int word = PRODUCT_WORDS - 1; word >= 0; word--) {
        if (left_product[word] != right_product[word])
            return (left_product[word] > right_product[word]) == (left > 0) ? 1 : -1;
    }
    return 0;
}

static double compute_log_p(Measure measure, const RuleCounts *counts)
{
    double unadjusted_log_p = fisher_compute_log_p(counts->joint_count, counts->antecedent,
                                                   counts->consequent, counts->baskets);
    return measure == MEASURE_P_VALUE ? unadjusted_log_p
                                      : fmin(0, unadjusted_log_p + counts->log_correction);
}

const char *measure_get_name(Measure measure)
{
    return measure_descriptions[measure].name;
}

const char *measure_get_definition(Measure measure)
{
    return measure_descriptions[measure].definition;
}

bool measure_from_name(const char *name, Measure *measure, GError **error)
{
    g_autofree char *normalized_name =
        g_strdelimit(g_strstrip(g_ascii_strdown(name, -1)), "-", '_');
    g_autoptr(GString) valid_names = g_string_new(nullptr);
    for (Measure m = 0; m < N_MEASURES; m++) {
        if (strcmp(normalized_name, measure_descriptions[m].name) == 0) {
            *measure = m;
            return true;
        }
        g_string_append_printf(valid_names, "%s%s", m > 0 ? ", " : "",
                               measure_descriptions[m].name);
    }
    return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not a measure; expected one of %s", name,
                     valid_names->str);
}

bool measure_is_p_value(Measure measure)
{
    return measure == MEASURE_P_VALUE || measure == MEASURE_ADJUSTED_P;
}

double measure_compute(Measure measure, const RuleCounts *counts)
{
    if (measure_is_p_value(measure))
        return exp(compute_log_p(measure, counts));
    Ratio ratio = compute_ratio(measure, counts);
    return measure == MEASURE_COSINE ? sqrt(ratio_to_double(&ratio)) : ratio_to_double(&ratio);
}

uint64_t measure_get_rank_key(Measure measure, const RuleCounts *counts)
{
    /*
     * Distinct ratios of 31-bit counts differ by at least 2^-62, so this sort key orders confidence
     * values exactly.
     */
    if (measure == MEASURE_CONFIDENCE)
        return ~(uint64_t)(((unsigned __int128)counts->joint_count << 63) / counts->antecedent);
    double value = measure_is_p_value(measure) ? compute_log_p(measure, counts)
                                               : -measure_compute(measure, counts);
    return isnan(value) ? UINT64_MAX : sort_get_double_key(value);
}

int measure_compare_float(Measure measure, const RuleCounts *counts, long double bound)
{
    if (measure_is_p_value(measure)) {
        double value = compute_log_p(measure, counts);
        double limit = bound > 0 ? (double)logl(bound) : -INFINITY;
        return (value > limit + P_VALUE_MARGIN) - (value < limit - P_VALUE_MARGIN);
    }
    double value = measure_compute(measure, counts);
    /*
     * Round `bound` to a double, so that a bound copied from the output equals the value that was
     * printed.
     */
    long double limit = isnormal((double)bound) ? (double)bound : bound;
    return isnan(value) ? MEASURE_UNORDERED : (value > limit) - (value < limit);
}

int measure_compare_bound(Measure measure, const RuleCounts *counts, Fraction bound)
{
    if (measure_is_p_value(measure))
        return measure_compare_float(measure, counts, fraction_to_double(bound));
    Ratio ratio = compute_ratio(measure, counts);
    Ratio limit = make_ratio(bound.numerator, bound.denominator);
    if (measure == MEASURE_COSINE) {
        limit.numerator[1] = imaxabs(bound.numerator);
        limit.denominator[1] = bound.denominator;
    }
    return isnan(ratio_to_double(&ratio)) ? MEASURE_UNORDERED : compare_ratios(&ratio, &limit);
}
