#include "common/privacy/discrete_gaussian.h"

#include <openssl/crypto.h>
#include <openssl/rand.h>

#include "common/base/error.h"

constexpr size_t RANDOM_BUFFER_WORDS = 4096;

/* A buffer of uniformly random 16-bit words. */
typedef struct {
    uint16_t words[RANDOM_BUFFER_WORDS];
    size_t unread_count;
    bool has_failed;
} RandomSource;

G_GNUC_NO_INLINE static void refill_words(RandomSource *source)
{
    source->unread_count = RANDOM_BUFFER_WORDS;
    if (RAND_priv_bytes((uint8_t *)source->words, sizeof source->words) == 1)
        return;
    /* The rejection loops terminate only on varying words. Their samples are then discarded. */
    source->has_failed = true;
    for (size_t i = 0; i < RANDOM_BUFFER_WORDS; i++)
        source->words[i] = (uint16_t)g_random_int();
}

static inline uint32_t read_word(RandomSource *source)
{
    if (G_UNLIKELY(source->unread_count == 0))
        refill_words(source);
    return source->words[--source->unread_count];
}

/* Returns a uniform integer below `bound`, by Lemire's multiplication with rejection. */
static inline uint32_t sample_uniform(RandomSource *source, uint32_t bound)
{
    for (;;) {
        uint64_t random_bits = read_word(source) << 16;
        uint64_t product = (random_bits | read_word(source)) * bound;
        if ((uint32_t)product >= bound || (uint32_t)product >= -bound % bound)
            return (uint32_t)(product >> 32);
    }
}

/*
 * Returns true with the probability `numerator` / `denominator`, by comparing that fraction with a
 * uniform real number whose base-65536 digits are generated until they decide the comparison.
 */
static inline bool sample_bernoulli(RandomSource *source, unsigned __int128 numerator,
                                    unsigned __int128 denominator)
{
    for (;;) {
        unsigned __int128 lower_bound = denominator * read_word(source);
        numerator <<= 16;
        /* The subtraction wraps around to a large value if `numerator` is below `lower_bound`. */
        if (G_LIKELY(numerator - lower_bound >= denominator))
            return numerator > lower_bound;
        numerator -= lower_bound;
    }
}

/* Returns true with the probability exp(-`numerator` / `denominator`), for a fraction up to 1. */
static inline bool sample_bernoulli_exp(RandomSource *source, uint64_t numerator,
                                        uint64_t denominator)
{
    uint32_t trial_count = 1;
    while (sample_bernoulli(source, numerator, (unsigned __int128)denominator * trial_count))
        trial_count++;
    return trial_count % 2 == 1;
}

/*
 * Returns true with the probability exp(-1), like sample_bernoulli_exp() with equal arguments. Its
 * first k trials all succeed with the probability 1 / k!, so one uniform integer decides seven
 * trials without a branch.
 */
static inline bool sample_bernoulli_inverse_e(RandomSource *source)
{
    uint32_t sample = sample_uniform(source, 5040);
    uint32_t trial_count = 2 + (sample < 2520) + (sample < 840) + (sample < 210) + (sample < 42) +
                           (sample < 7) + (sample < 1);
    while (G_UNLIKELY(sample == 0) && sample_bernoulli(source, 1, trial_count))
        trial_count++;
    return trial_count % 2 == 1;
}

/* Returns an integer x >= 0 with a probability proportional to exp(-x / `scale`). */
static inline uint64_t sample_geometric(RandomSource *source, uint32_t scale)
{
    uint64_t sample = 0;
    do
        sample = sample_uniform(source, scale);
    while (!sample_bernoulli_exp(source, sample, scale));
    while (sample_bernoulli_inverse_e(source))
        sample += scale;
    return sample;
}

/* Returns true with the probability exp(-(`magnitude` - `scale`)^2 / (2 `scale`^2)). */
static inline bool accept_magnitude(RandomSource *source, uint64_t magnitude, uint32_t scale)
{
    uint64_t distance = magnitude > scale ? magnitude - scale : scale - magnitude;
    unsigned __int128 numerator = (unsigned __int128)distance * distance;
    uint64_t denominator = 2 * (uint64_t)scale * scale;
    for (; numerator > denominator; numerator -= denominator) {
        if (!sample_bernoulli_inverse_e(source))
            return false;
    }
    return sample_bernoulli_exp(source, (uint64_t)numerator, denominator);
}

/* Samples by rejection from a discrete Laplace distribution with the same `scale`. */
static int64_t sample_gaussian(RandomSource *source, uint32_t scale)
{
    for (;;) {
        uint64_t magnitude = sample_geometric(source, scale);
        int64_t sign = 1 - 2 * (int64_t)(read_word(source) % 2);
        if ((magnitude > 0 || sign > 0) && accept_magnitude(source, magnitude, scale))
            return sign * (int64_t)magnitude;
    }
}

bool discrete_gaussian_add_noise(uint64_t *values, size_t length, uint32_t scale, GError **error)
{
    RandomSource source = {};
    for (size_t i = 0; i < length && !source.has_failed; i++)
        values[i] += (uint64_t)sample_gaussian(&source, scale);
    OPENSSL_cleanse(source.words, sizeof source.words);
    return !source.has_failed ||
           error_set(error, ERROR_INTERNAL, "OpenSSL cannot generate random bytes for the noise");
}
