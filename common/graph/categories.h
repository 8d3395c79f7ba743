/*
 * common/graph/categories.h: the categories (class labels) of graphs, and the scores that measure
 * the association between a pattern and a category.
 */
#pragma once

#include "common/base/buffer.h"
#include "common/base/correction.h"
#include "common/base/fraction.h"
#include "common/graph/graph.h"

typedef struct {
    char *name;
    uint32_t n_graphs, min_count;
} Category;

typedef struct Categories {
    Category entries[GRAPH_MAX_CATEGORIES]; /* The non-empty categories, sorted by name. */
    uint32_t length;
    uint32_t n_graphs; /* Total number of graphs in all categories. */
    uint64_t n_tests;  /* Number of statistical tests: candidate patterns times categories. */
    /* The multiple-testing correction. Empty only in a result stored by version 0.1.0. */
    Correction correction;
} Categories;

void categories_free(Categories *categories);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Categories, categories_free)

GError *categories_new_limit_error(void);

/*
 * Adds `n_graphs` to the category `name`, creating it if necessary. Returns nullptr if `n_graphs`
 * is zero or a limit would be exceeded.
 */
Category *categories_add(Categories *categories, const char *name, uint32_t n_graphs);

/* Returns whether `counts` meet the minimum count in at least one category. */
static inline bool categories_is_pattern_frequent(const Categories *categories,
                                                  const uint32_t *counts)
{
    bool is_frequent = false;
    for (uint32_t c = 0; c < categories->length; c++)
        is_frequent |= counts[c] >= categories->entries[c].min_count;
    return is_frequent;
}

/* Returns whether the untrusted counts of `pattern` are consistent with those of a candidate. */
bool categories_has_valid_counts(const Categories *categories, const Graph *pattern);

typedef struct {
    /* The first category with the highest support, among those in which the pattern is frequent. */
    uint32_t category;
    double interestingness;
    /* The log p-value, corrected for multiple testing and therefore possibly positive. */
    double log_p;
    double uncorrected_log_p;
} CategoryScore;

CategoryScore categories_score_pattern(const Categories *categories, const Graph *pattern);

/*
 * Returns whether the interestingness of `pattern` in `category` is at least `min_interestingness`,
 * using exact arithmetic.
 */
bool categories_meets_interestingness(const Categories *categories, const Graph *pattern,
                                      uint32_t category, Fraction min_interestingness);

/*
 * These functions serialize and deserialize `categories`, which is nullptr if there are no
 * categories. On malformed input, categories_unpack() sets the error flag of `in`.
 */
void categories_pack(const Categories *categories, Buffer *out);
[[nodiscard]] Categories *categories_unpack(ByteReader *in);
