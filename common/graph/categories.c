#include "common/graph/categories.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/fisher.h"

/* The maximum factor by which the correction for selection bias increases a p-value. */
constexpr double MAX_SELECTION_FACTOR = 1000.0;

/*
 * An unsigned integer wide enough for the product of all category sizes, a count, and a numerator
 * or denominator.
 */
typedef struct {
    uint32_t digits[GRAPH_MAX_CATEGORIES + 4];
} BigUint;

void categories_free(Categories *categories)
{
    for (uint32_t c = 0; categories != nullptr && c < categories->length; c++)
        g_free(categories->entries[c].name);
    if (categories != nullptr)
        correction_clear(&categories->correction);
    g_free(categories);
}

GError *categories_new_limit_error(void)
{
    return g_error_new(
        FEDMINE_ERROR, ERROR_BAD_DATA,
        "the number of categories exceeds the limit of %d; group the values into fewer",
        GRAPH_MAX_CATEGORIES);
}

Category *categories_add(Categories *categories, const char *name, uint32_t n_graphs)
{
    Category *cursor = categories->entries;
    Category *end = cursor + categories->length;
    while (cursor < end && strcmp(cursor->name, name) < 0)
        cursor++;
    bool is_new = cursor == end || strcmp(cursor->name, name) != 0;
    if (n_graphs == 0 || n_graphs > INT32_MAX - categories->n_graphs ||
        (is_new && categories->length == GRAPH_MAX_CATEGORIES))
        return nullptr;
    if (is_new) {
        memmove(cursor + 1, cursor, (size_t)(end - cursor) * sizeof *cursor);
        *cursor = (Category){g_strdup(name), 0, 1};
        categories->length++;
    }
    cursor->n_graphs += n_graphs;
    categories->n_graphs += n_graphs;
    return cursor;
}

bool categories_has_valid_counts(const Categories *categories, const Graph *pattern)
{
    uint64_t total = 0;
    for (uint32_t c = 0; c < categories->length; c++) {
        if (pattern->category_counts[c] > categories->entries[c].n_graphs)
            return false;
        total += pattern->category_counts[c];
    }
    return total > 0 && total == pattern->count &&
           categories_is_pattern_frequent(categories, pattern->category_counts);
}

/* Returns the logarithm of the factor that turns the p-value for `category` into adjusted_p. */
static double get_log_correction_factor(const Categories *categories, const Graph *pattern,
                                        const Category *category)
{
    if (categories->correction.length > 0)
        return correction_get_log_factor(&categories->correction, pattern->n_edges);
    /*
     * Use the formula of version 0.1.0, so that a result stored by that version retains its
     * p-values and its pattern order.
     */
    double selection_log_p = fisher_compute_log_p(category->min_count, pattern->count,
                                                  category->n_graphs, categories->n_graphs);
    return log((double)MAX(categories->n_tests, 1)) -
           MAX(selection_log_p, -log(MAX_SELECTION_FACTOR));
}

CategoryScore categories_score_pattern(const Categories *categories, const Graph *pattern)
{
    const uint32_t *counts = pattern->category_counts;
    const Category *entries = categories->entries;
    uint32_t best_category = UINT32_MAX;
    double support_sum = 0;
    for (uint32_t c = 0; c < categories->length; c++) {
        support_sum += (double)counts[c] / entries[c].n_graphs;
        if (counts[c] >= entries[c].min_count &&
            (best_category == UINT32_MAX ||
             (uint64_t)counts[c] * entries[best_category].n_graphs >
                 (uint64_t)counts[best_category] * entries[c].n_graphs))
            best_category = c;
    }
    if (best_category == UINT32_MAX)
        return (CategoryScore){0, 0, INFINITY, 0};
    double log_p = fisher_compute_log_p(counts[best_category], pattern->count,
                                        entries[best_category].n_graphs, categories->n_graphs);
    return (CategoryScore){
        best_category,
        (double)counts[best_category] / entries[best_category].n_graphs * categories->length /
            support_sum,
        log_p + get_log_correction_factor(categories, pattern, &entries[best_category]), log_p};
}

/* Adds `term` times `factor` to `sum`. */
static void add_product(BigUint *sum, const BigUint *term, uint64_t factor)
{
    __extension__ unsigned __int128 carry = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(sum->digits); i++) {
        carry += (__typeof__(carry))term->digits[i] * factor + sum->digits[i];
        sum->digits[i] = (uint32_t)carry;
        carry >>= 32;
    }
}

/* Returns the support in `category`, scaled to the common denominator of all categories. */
static BigUint compute_scaled_support(const Categories *categories, uint64_t count,
                                      uint32_t category)
{
    BigUint product = {{(uint32_t)count, (uint32_t)(count >> 32)}};
    for (uint32_t c = 0; c < categories->length; c++) {
        BigUint next = {0};
        add_product(&next, &product, c != category ? categories->entries[c].n_graphs : 1);
        product = next;
    }
    return product;
}

bool categories_meets_interestingness(const Categories *categories, const Graph *pattern,
                                      uint32_t category, Fraction min_interestingness)
{
    const uint32_t *counts = pattern->category_counts;
    BigUint category_support = compute_scaled_support(
        categories, (uint64_t)counts[category] * categories->length, category);
    BigUint left = {0};
    BigUint right = {0};
    add_product(&left, &category_support, (uint64_t)min_interestingness.denominator);
    for (uint32_t c = 0; c < categories->length; c++) {
        BigUint support = compute_scaled_support(categories, counts[c], c);
        add_product(&right, &support, (uint64_t)MAX(min_interestingness.numerator, 0));
    }
    size_t digit = G_N_ELEMENTS(left.digits) - 1;
    while (digit > 0 && left.digits[digit] == right.digits[digit])
        digit--;
    return left.digits[digit] >= right.digits[digit];
}

void categories_pack(const Categories *categories, Buffer *out)
{
    buffer_put_varint(out, categories != nullptr ? categories->length : 0);
    if (categories == nullptr || categories->length == 0)
        return;
    for (uint32_t c = 0; c < categories->length; c++) {
        buffer_put_string(out, categories->entries[c].name);
        buffer_put_varint(out, categories->entries[c].n_graphs);
        buffer_put_varint(out, categories->entries[c].min_count);
    }
    buffer_put_varint(out, categories->n_tests);
}

Categories *categories_unpack(ByteReader *in)
{
    uint32_t length = byte_reader_read_bounded(in, GRAPH_MAX_CATEGORIES);
    if (length == 0)
        return nullptr;
    Categories *categories = g_new0(Categories, 1);
    for (uint32_t c = 0; c < length && !in->has_failed; c++) {
        const char *name = byte_reader_read_string(in);
        if (categories_add(categories, name, byte_reader_read_bounded(in, INT32_MAX)) !=
            &categories->entries[c])
            byte_reader_set_failed(in);
        categories->entries[c].min_count = byte_reader_read_bounded(in, UINT32_MAX);
    }
    categories->n_tests = byte_reader_read_varint(in);
    return categories;
}
