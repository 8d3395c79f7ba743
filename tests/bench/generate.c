/*
 * tests/bench/generate.c: writes seeded random baskets in FIMI format to standard output.
 *
 *   generate BASKETS ITEMS LENGTH PATTERNS SKEW numbers|text
 *
 * As in Agrawal and Srikant (1994), a basket is filled from a pool of patterns, each with a few
 * items omitted, and with single items as noise. A SKEW of 1 makes all items and patterns equally
 * likely; a larger value skews the distribution. The output for a smaller BASKETS is a prefix of
 * the output for a larger one.
 */
#include <glib.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SEED = 1994, PATTERN_MIN_ITEMS = 2, PATTERN_MAX_ITEMS = 8 };
static const double NOISE_PROBABILITY = 0.7, RETAIN_PROBABILITY = 0.85;

typedef struct {
    uint32_t size;
    uint32_t items[PATTERN_MAX_ITEMS];
} Pattern;

typedef struct {
    GRand *random;
    uint32_t n_items, mean_length, n_patterns;
    double skew;
    Pattern *patterns;
    GStrv item_names;
    /* The last basket that contained each item, used to avoid duplicates within a basket. */
    uint32_t *last_basket_by_item;
} Generator;

static uint32_t generate_skewed_index(const Generator *generator, uint32_t n)
{
    return (uint32_t)(n * pow(g_rand_double(generator->random), generator->skew));
}

/*
 * Returns `n_items` item names in shuffled order, so that the sort order of the names is
 * independent of item frequency.
 */
static GStrv make_item_names(GRand *random, uint32_t n_items, bool use_text_names)
{
    static const char *const kinds[] = {"organic", "frozen", "smoked", "süß", "family-size"};
    static const char *const product_names[] = {
        "wholemeal-bread",   "crème-fraîche", "tea", "cat-food",
        "washing-up-liquid", "salmon",        "緑茶"};
    GStrv item_names = g_new0(char *, (size_t)n_items + 1);
    for (uint32_t i = 0; i < n_items; i++) {
        uint32_t swap_index = (uint32_t)g_rand_int_range(random, 0, (gint32)i + 1);
        item_names[i] = item_names[swap_index];
        item_names[swap_index] =
            use_text_names ? g_strdup_printf("%s-%s-%u ", kinds[i % G_N_ELEMENTS(kinds)],
                                             product_names[i % G_N_ELEMENTS(product_names)], i)
                           : g_strdup_printf("%u ", i);
    }
    return item_names;
}

static void make_patterns(Generator *generator)
{
    generator->patterns = g_new(Pattern, generator->n_patterns);
    for (uint32_t i = 0; i < generator->n_patterns; i++) {
        Pattern *pattern = &generator->patterns[i];
        pattern->size =
            (uint32_t)g_rand_int_range(generator->random, PATTERN_MIN_ITEMS, PATTERN_MAX_ITEMS + 1);
        for (uint32_t k = 0; k < pattern->size; k++)
            pattern->items[k] = generate_skewed_index(generator, generator->n_items);
    }
}

static bool print_item(Generator *generator, uint32_t basket, uint32_t item)
{
    if (generator->last_basket_by_item[item] == basket)
        return false;
    generator->last_basket_by_item[item] = basket;
    (void)fputs_unlocked(generator->item_names[item], stdout);
    return true;
}

static void print_basket(Generator *generator, uint32_t basket)
{
    double target_length =
        generator->mean_length * g_rand_double_range(generator->random, 0.5, 1.5);
    for (uint32_t length = 0; length < target_length;) {
        if (g_rand_double(generator->random) < NOISE_PROBABILITY) {
            length +=
                print_item(generator, basket, generate_skewed_index(generator, generator->n_items));
            continue;
        }
        const Pattern *pattern =
            &generator->patterns[generate_skewed_index(generator, generator->n_patterns)];
        for (uint32_t k = 0; k < pattern->size; k++) {
            if (g_rand_double(generator->random) < RETAIN_PROBABILITY)
                length += print_item(generator, basket, pattern->items[k]);
        }
    }
    putchar_unlocked('\n');
}

int main(int argc, char **argv)
{
    uint64_t numeric_arguments[5] = {0};
    bool is_valid = argc == 7;
    for (size_t i = 0; is_valid && i < G_N_ELEMENTS(numeric_arguments); i++)
        is_valid = g_ascii_string_to_unsigned(argv[i + 1], 10, 1, INT32_MAX, &numeric_arguments[i],
                                              nullptr);
    if (!is_valid || 2 * numeric_arguments[2] > numeric_arguments[1]) {
        (void)fputs("usage: generate BASKETS ITEMS LENGTH PATTERNS SKEW numbers|text\n"
                    "LENGTH is at most half of ITEMS.\n",
                    stderr);
        return EXIT_FAILURE;
    }
    g_autoptr(GRand) random = g_rand_new_with_seed(SEED);
    g_auto(GStrv) item_names =
        make_item_names(random, (uint32_t)numeric_arguments[1], g_str_equal(argv[6], "text"));
    g_autofree uint32_t *last_basket_by_item = g_new0(uint32_t, numeric_arguments[1]);
    Generator generator = {.random = random,
                           .n_items = (uint32_t)numeric_arguments[1],
                           .mean_length = (uint32_t)numeric_arguments[2],
                           .n_patterns = (uint32_t)numeric_arguments[3],
                           .skew = (double)numeric_arguments[4],
                           .item_names = item_names,
                           .last_basket_by_item = last_basket_by_item};
    make_patterns(&generator);
    for (uint32_t basket = 1; basket <= numeric_arguments[0]; basket++)
        print_basket(&generator, basket);
    g_free(generator.patterns);
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
