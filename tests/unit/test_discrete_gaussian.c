/* Tests the discrete Gaussian sampler against its exact distribution, and the zCDP accounting. */
#include <math.h>
#include <openssl/rand.h>

#include "common/privacy/discrete_gaussian.h"
#include "common/privacy/zcdp.h"
#include "tests/unit/suite.h"

constexpr size_t SAMPLE_COUNT = 400000;

static bool should_generator_fail;

/* Replaces OpenSSL's generator in this program with a seeded generator. */
int RAND_priv_bytes(unsigned char *buf, int num)
{
    static GRand *generator;
    if (generator == nullptr)
        generator = g_rand_new_with_seed(1);
    for (int i = 0; i < num; i += sizeof(uint32_t))
        memcpy(buf + i, &(uint32_t){g_rand_int(generator)}, sizeof(uint32_t));
    return !should_generator_fail;
}

/* Returns the probability that a sample of `scale` is below `limit`. */
static double compute_cumulative_probability(uint32_t scale, int64_t limit)
{
    /* For large scales, the sum differs from the integral by less than 1e-9. */
    if (scale > 10000)
        return erfc(-((double)limit - 0.5) / scale / sqrt(2)) / 2;
    double lower_weight = 0;
    double total_weight = 0;
    for (int64_t value = -10 * (int64_t)scale; value <= 10 * (int64_t)scale; value++) {
        double weight = exp(-pow((double)value / scale, 2) / 2);
        total_weight += weight;
        lower_weight += value < limit ? weight : 0;
    }
    return lower_weight / total_weight;
}

/* Returns the chi-square statistic of samples of `scale` against `expected_scale`, as a z-score. */
static double compute_fit_score(uint32_t scale, uint32_t expected_scale)
{
    g_autofree uint64_t *samples = g_new0(uint64_t, SAMPLE_COUNT);
    CU_ASSERT(discrete_gaussian_add_noise(samples, SAMPLE_COUNT, scale, nullptr));
    int64_t bin_width = MAX(expected_scale / 8, 1);
    int64_t max_bin = 4 * (int64_t)expected_scale / bin_width;
    g_autofree double *observed_counts = g_new0(double, 2 * max_bin + 1);
    for (size_t i = 0; i < SAMPLE_COUNT; i++) {
        int64_t bin = (int64_t)floor((double)(int64_t)samples[i] / (double)bin_width);
        observed_counts[CLAMP(bin, -max_bin, max_bin) + max_bin]++;
    }
    double chi_square = 0;
    double lower_probability = 0;
    for (int64_t bin = -max_bin; bin <= max_bin; bin++) {
        double upper_probability =
            bin < max_bin ? compute_cumulative_probability(expected_scale, (bin + 1) * bin_width)
                          : 1;
        double expected_count = (upper_probability - lower_probability) * SAMPLE_COUNT;
        chi_square += pow(observed_counts[bin + max_bin] - expected_count, 2) / expected_count;
        lower_probability = upper_probability;
    }
    return (chi_square - 2 * (double)max_bin) / sqrt(4 * (double)max_bin);
}

static void test_samples_follow_exact_distribution(void)
{
    static const uint32_t scales[] = {1, 2, 3, 7, 100, 65537, INT32_MAX};
    for (size_t i = 0; i < G_N_ELEMENTS(scales); i++)
        CU_ASSERT(compute_fit_score(scales[i], scales[i]) < 4);
    CU_ASSERT(compute_fit_score(98, 100) > 10);
}

/* A nonuniform residue would let the low bits of a fixed-point sum show through the noise. */
static void test_low_bits_are_uniform(void)
{
    constexpr size_t RESIDUE_COUNT = 4096;
    g_autofree uint64_t *samples = g_new0(uint64_t, SAMPLE_COUNT);
    CU_ASSERT(discrete_gaussian_add_noise(samples, SAMPLE_COUNT, 1 << 20, nullptr));
    double observed_counts[RESIDUE_COUNT] = {};
    for (size_t i = 0; i < SAMPLE_COUNT; i++)
        observed_counts[samples[i] % RESIDUE_COUNT]++;
    double expected_count = (double)SAMPLE_COUNT / RESIDUE_COUNT;
    double chi_square = 0;
    for (size_t i = 0; i < RESIDUE_COUNT; i++)
        chi_square += pow(observed_counts[i] - expected_count, 2) / expected_count;
    CU_ASSERT(fabs(chi_square - RESIDUE_COUNT) < 4 * sqrt(2 * RESIDUE_COUNT));
}

static void test_generator_failure_is_reported(void)
{
    g_autoptr(GError) error = nullptr;
    should_generator_fail = true;
    CU_ASSERT(!discrete_gaussian_add_noise(&(uint64_t){0}, 1, 100, &error) && error != nullptr);
    should_generator_fail = false;
}

/* Returns the exact delta at `epsilon` of a continuous Gaussian mechanism that costs `rho`. */
static double compute_gaussian_delta(double rho, double epsilon)
{
    double shift = sqrt(2 * rho);
    return (erfc((epsilon / shift - shift / 2) / sqrt(2)) -
            exp(epsilon) * erfc((epsilon / shift + shift / 2) / sqrt(2))) /
           2;
}

static void test_conversion_is_sound_and_reversible(void)
{
    static const double epsilons[] = {ZCDP_MIN_EPSILON, 0.5, 1, 2, 10, ZCDP_MAX_EPSILON};
    for (size_t i = 0; i < G_N_ELEMENTS(epsilons); i++) {
        Rho rho = zcdp_from_epsilon(epsilons[i], 1e-6);
        double real_rho = (double)rho / (double)RHO_SCALE;
        CU_ASSERT_DOUBLE_EQUAL(zcdp_to_epsilon(rho, 1e-6), epsilons[i], 1e-12);
        CU_ASSERT(compute_gaussian_delta(real_rho, epsilons[i]) < 1e-6);
        CU_ASSERT(real_rho + 2 * sqrt(real_rho * log(1e6)) > epsilons[i]);
    }
}

static void test_share_scale_covers_cost(void)
{
    /* Three shares of scale 100 have a variance of 30000, which costs 1/2 plus the correction. */
    CU_ASSERT_EQUAL(zcdp_compute_share_scale(30000, RHO_SCALE / 2 + 1, 3), 100);
    CU_ASSERT_EQUAL(zcdp_compute_share_scale(30000, RHO_SCALE / 2, 3), 101);
    CU_ASSERT_EQUAL(zcdp_compute_share_scale(1, UINT64_MAX, 3), 4);
    CU_ASSERT_EQUAL(zcdp_compute_share_scale(1, 1, 1), 0);
    CU_ASSERT_EQUAL(zcdp_compute_share_scale(UINT64_MAX, 2, 1), 0);
}

int main(void)
{
    static const CU_TestInfo tests[] = {
        {"samples follow the exact distribution", test_samples_follow_exact_distribution},
        {"low bits are uniform", test_low_bits_are_uniform},
        {"a generator failure is reported", test_generator_failure_is_reported},
        {"the conversion is sound and reversible", test_conversion_is_sound_and_reversible},
        {"the share scale covers the cost", test_share_scale_covers_cost},
        CU_TEST_INFO_NULL,
    };
    return suite_run("discrete_gaussian", tests);
}
