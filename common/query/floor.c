#include "common/query/floor.h"

#include "common/base/error.h"

bool floor_check_count(uint32_t floor, uint64_t count, const char *subject, GError **error)
{
    return !floor_suppresses_count(floor, count) ||
           error_set(error, ERROR_FORBIDDEN, "%s is withheld: it is below the sites' floor of %u",
                     subject, floor);
}

static bool check_min_count(const QueryResult *result, uint32_t min_count, GError **error)
{
    return !floor_suppresses_count(result->floor, min_count) ||
           error_set(error, ERROR_FORBIDDEN,
                     "the threshold is a count of %u, which is below the sites' floor of %u; use "
                     "--min-count %u or more",
                     min_count, result->floor, result->floor);
}

bool floor_check_threshold(const QueryResult *result, GError **error)
{
    uint32_t min_count = query_get_min_count(result->query, result->baskets);
    return (result->baskets == 0 ||
            floor_check_count(result->floor, result->baskets, "the number of baskets", error)) &&
           (min_count == 0 || check_min_count(result, min_count, error));
}

/*
 * Rejects `result` if any per-site count is below the floor. Suppressing only that count is
 * insufficient, since it equals the total minus the other sites' counts.
 */
static bool check_site_counts(const QueryResult *result, GError **error)
{
    for (size_t i = 0; result->site_counts != nullptr && i < query_result_get_size(result); i++) {
        const uint32_t *counts = query_result_get_site_counts(result, i);
        for (uint32_t site = 0; site < result->n_sites; site++) {
            if (result->sites[site].baskets > 0 &&
                floor_suppresses_count(result->floor, counts[site]))
                return error_set(
                    error, ERROR_FORBIDDEN,
                    "the per-site counts are withheld: at least one count is below the sites' "
                    "floor of %u; raise --min-support or --min-count, or request totals only",
                    result->floor);
        }
    }
    return true;
}

/*
 * Omitting a small category is insufficient, since its size equals the total number of graphs minus
 * the sizes of the other categories.
 */
bool floor_check_categories(const QueryResult *result, const Categories *categories, GError **error)
{
    uint32_t uncategorized_count = result->baskets - categories->n_graphs;
    uint32_t min_category_size = uncategorized_count > 0 ? uncategorized_count : UINT32_MAX;
    for (uint32_t c = 0; c < categories->length; c++)
        min_category_size = MIN(min_category_size, categories->entries[c].n_graphs);
    return !floor_suppresses_count(result->floor, min_category_size) ||
           error_set(error, ERROR_FORBIDDEN,
                     "one category, or the set of graphs without a category, is smaller than the "
                     "sites' floor of %u; merge it with another category at the sites, or use "
                     "--ignore-categories",
                     result->floor);
}

bool floor_check_min_count(const QueryResult *result, GError **error)
{
    return check_min_count(result, result->min_count, error);
}

bool floor_check_result(const QueryResult *result, GError **error)
{
    if (result->floor <= 1)
        return true;
    return result->query->type->check_disclosure(result, error) && check_site_counts(result, error);
}

bool floor_check_holdout(uint32_t floor, GError **error)
{
    return floor <= 1 ||
           error_set(error, ERROR_FORBIDDEN,
                     "evaluate is not allowed under a floor of %u, because two splits can differ "
                     "by a single basket, which allows a differencing attack; evaluate on the "
                     "site's own files, or select other sites with --sites",
                     floor);
}

void floor_add_note(QueryResult *result)
{
    query_result_add_note(result, "any patterns below the sites' floor of %u are withheld",
                          result->floor);
}

void floor_add_note_if_truncated(QueryResult *result)
{
    if (result->floor > 1 && query_result_get_size(result) < result->query->top)
        floor_add_note(result);
}
