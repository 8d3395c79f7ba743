#include "common/mining/graphs/characteristic.h"

#include <inttypes.h>
#include <math.h>

#include "common/base/error.h"
#include "common/base/fisher.h"
#include "common/graph/graph_space.h"
#include "common/mining/graphs/count_suppression.h"
#include "common/mining/graphs/graph_rounds.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/mining/graphs/pattern_relations.h"
#include "common/query/case_folding.h"
#include "common/query/floor.h"

constexpr double DEFAULT_SIGNIFICANCE = 0.05;
/*
 * The minimum ratio of a general pattern's p-value to the p-value of its specialization. Such a
 * ratio very rarely occurs by chance.
 */
constexpr double MIN_P_VALUE_RATIO = 1000.0;
/*
 * The minimum odds ratio of a specialization. An effect size threshold is required, because with a
 * million graphs even a negligible effect is statistically significant.
 */
constexpr double MIN_ODDS_RATIO = 1.1;

enum { DEFAULT_SUPPORT_PERCENT = 5, DEFAULT_MAX_EDGES = 4 };

typedef struct {
    CategoryScore score;
    /* Whether this pattern's score is attributable to a pattern with a more specific label. */
    _Atomic bool is_too_general;
    /* Whether this pattern adds no information to a more general pattern. */
    _Atomic bool is_too_specific;
} PatternStatus;

typedef struct {
    const GraphList *list;
    PatternStatus *statuses;
    double log_significance; /* Logarithm of the significance level of a single test. */
    uint32_t floor;
} RedundancyFilter;

/*
 * Rejects category names that differ only in case, because one category would then be compared with
 * itself.
 */
static bool check_case_conflicts(const Categories *categories, GError **error)
{
    g_autoptr(GHashTable) names_by_folded_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (uint32_t c = 0; c < categories->length; c++) {
        char *name = categories->entries[c].name;
        g_autofree char *folded_name = fold_item_case(name);
        const char *conflicting_name = g_hash_table_lookup(names_by_folded_name, folded_name);
        if (conflicting_name != nullptr)
            return error_set(error, ERROR_BAD_DATA,
                             "the categories \"%s\" and \"%s\" differ only in case; read the "
                             "sources with --fold-case to merge them, or rename one",
                             conflicting_name, name);
        g_hash_table_insert(names_by_folded_name, g_steal_pointer(&folded_name), name);
    }
    return true;
}

static bool check_categories(const Query *query, const Categories *categories, GError **error)
{
    g_autoptr(GString) names = g_string_new(nullptr);
    bool is_known_category = query->category == nullptr;
    for (uint32_t c = 0; c < categories->length; c++) {
        g_string_append_printf(names, "%s%s", c > 0 ? ", " : "", categories->entries[c].name);
        is_known_category |= g_strcmp0(query->category, categories->entries[c].name) == 0;
    }
    if (categories->length < 2)
        return error_set(error, ERROR_BAD_REQUEST,
                         "cannot compare categories: the graphs are in fewer than two categories; "
                         "for frequent patterns, use --ignore-categories");
    return is_known_category ||
           error_set(error, ERROR_BAD_REQUEST, "category: \"%s\" is not one of %s", query->category,
                     names->str);
}

static void set_category_thresholds(QueryResult *result, Categories *categories,
                                    GraphSearch *search)
{
    const Query *query = result->query;
    bool has_threshold = query_get_min_count(query, 1) > 0;
    search->categories = categories;
    search->min_count = UINT32_MAX;
    for (Category *category = categories->entries;
         category < categories->entries + categories->length; category++) {
        category->min_count =
            has_threshold ? query_get_min_count(query, category->n_graphs)
                          : (uint32_t)fraction_multiply_ceil(
                                (Fraction){DEFAULT_SUPPORT_PERCENT, 100}, category->n_graphs);
        category->min_count = MAX(category->min_count, floor_get_min_threshold(result));
        search->min_count = MIN(search->min_count, category->min_count);
    }
    result->min_count = search->min_count;
    if (categories->n_graphs < result->baskets)
        query_result_add_note(result, "excluded %u of %u graphs, which have no category",
                              result->baskets - categories->n_graphs, result->baskets);
    if (has_threshold)
        return;
    if (query->itemset.max_size == 0)
        search->max_edges = MAX(DEFAULT_MAX_EDGES, search->min_edges);
    query_result_add_note(result,
                          "using a default support of %d%% in some category and up to %u edges; "
                          "set them with --min-support and --max-edges",
                          DEFAULT_SUPPORT_PERCENT, search->max_edges);
}

static double get_log_significance_level(const Query *query)
{
    return (double)logl(bound_is_set(query->significance_level) ? query->significance_level.value
                                                                : DEFAULT_SIGNIFICANCE);
}

static bool meets_min_interestingness(const Query *query, const Categories *categories,
                                      const Graph *pattern, CategoryScore score)
{
    Fraction min_interestingness = query->min_interestingness;
    if (query->category != nullptr &&
        strcmp(query->category, categories->entries[score.category].name) != 0)
        return false;
    if (!fraction_is_set(min_interestingness))
        return true;
    double interestingness_delta = score.interestingness - fraction_to_double(min_interestingness);
    return fabs(interestingness_delta) > 1e-9
               ? interestingness_delta > 0
               : categories_meets_interestingness(categories, pattern, score.category,
                                                  min_interestingness);
}

/*
 * Retains the patterns that match `query`, and returns how many failed only the significance test.
 */
static uint64_t select_patterns(const Query *query, GraphList *list, PatternStatus *statuses)
{
    const Categories *categories = list->categories;
    size_t n_candidates = list->length;
    uint64_t n_insignificant_patterns = 0;
    list->length = 0;
    for (size_t i = 0; i < n_candidates && !budget_is_stopped(list->arena.budget); i++) {
        Graph pattern = list->graphs[i];
        if (!categories_has_valid_counts(categories, &pattern)) {
            budget_stop(list->arena.budget,
                        g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                                    "inconsistent per-category counts from the sites"));
            break;
        }
        CategoryScore score = categories_score_pattern(categories, &pattern);
        if (!meets_min_interestingness(query, categories, &pattern, score))
            continue;
        if (MIN(score.log_p, 0) > get_log_significance_level(query)) {
            n_insignificant_patterns++;
            continue;
        }
        statuses[list->length].score = score;
        list->graphs[list->length++] = pattern;
    }
    return n_insignificant_patterns;
}

/*
 * Returns whether the pattern at `specific_index` still discriminates its category among the graphs
 * that contain the pattern at `general_index`.
 */
static bool is_significant_refinement(const RedundancyFilter *filter, size_t specific_index,
                                      size_t general_index)
{
    const Graph *specific_pattern = &filter->list->graphs[specific_index];
    const Graph *general_pattern = &filter->list->graphs[general_index];
    CategoryScore score = filter->statuses[specific_index].score;
    uint32_t specific_count = specific_pattern->category_counts[score.category];
    uint32_t general_count = general_pattern->category_counts[score.category];
    if (specific_count > general_count || specific_pattern->count >= general_pattern->count ||
        (double)specific_count * (general_pattern->count - general_count) <
            MIN_ODDS_RATIO * general_count * (specific_pattern->count - specific_count))
        return false;
    return score.uncorrected_log_p + log(MIN_P_VALUE_RATIO) <
               filter->statuses[general_index].score.uncorrected_log_p ||
           fisher_compute_log_p(specific_count, specific_pattern->count, general_count,
                                general_pattern->count) <= filter->log_significance;
}

static bool has_same_category(const RedundancyFilter *filter, size_t specific_index,
                              size_t general_index)
{
    return filter->statuses[specific_index].score.category ==
           filter->statuses[general_index].score.category;
}

static void flag_too_general_pattern(void *context, size_t specific_index, size_t general_index,
                                     [[maybe_unused]] PatternRelation relation)
{
    const RedundancyFilter *filter = context;
    const Graph *graphs = filter->list->graphs;
    /*
     * A reported pattern must not be removed as redundant with a pattern whose counts are
     * suppressed.
     */
    if (count_suppression_is_required(filter->list, specific_index, filter->floor) &&
        !count_suppression_is_required(filter->list, general_index, filter->floor))
        return;
    if (has_same_category(filter, specific_index, general_index) &&
        (graphs[specific_index].count == graphs[general_index].count ||
         is_significant_refinement(filter, specific_index, general_index)))
        filter->statuses[general_index].is_too_general = true;
}

static void flag_too_specific_pattern(void *context, size_t specific_index, size_t general_index,
                                      PatternRelation relation)
{
    const RedundancyFilter *filter = context;
    if (!filter->statuses[specific_index].is_too_specific &&
        has_same_category(filter, specific_index, general_index) &&
        (relation == RELATION_EDGE_REMOVED || !filter->statuses[general_index].is_too_general) &&
        !is_significant_refinement(filter, specific_index, general_index))
        filter->statuses[specific_index].is_too_specific = true;
}

static bool remove_redundant_patterns(QueryResult *result, const GraphSearch *search,
                                      const uint32_t *parents, PatternStatus *statuses)
{
    GraphList *list = graph_storage_get(result)->list;
    RedundancyFilter filter = {
        list, statuses,
        fmin(get_log_significance_level(result->query), log(DEFAULT_SIGNIFICANCE)) -
            log((double)MAX(list->categories->n_tests, 1)),
        result->floor};
    PatternRelationWalk walk = {
        list,   search->is_directed, search->n_threads, false, parents, flag_too_general_pattern,
        &filter};
    if (parents != nullptr && !pattern_relations_walk(&walk))
        return false;
    walk.includes_edge_removal = true;
    walk.on_related_pair = flag_too_specific_pattern;
    if (!pattern_relations_walk(&walk))
        return false;
    size_t n_unfiltered_patterns = list->length;
    for (size_t i = 0; i < n_unfiltered_patterns; i++)
        list->graphs[i].count *= !statuses[i].is_too_general && !statuses[i].is_too_specific;
    graph_list_remove_zero_counts(list);
    if (list->length < n_unfiltered_patterns)
        query_result_add_note(result,
                              "omitted %zu patterns that add no information to a related pattern; "
                              "--keep-redundant shows them",
                              n_unfiltered_patterns - list->length);
    return true;
}

bool characteristic_mine_patterns(QueryResult *result, SiteGroup *group, GraphSearch search,
                                  Categories *categories)
{
    const Query *query = result->query;
    g_autoptr(Categories) owned_categories = categories;
    GError *error = nullptr;
    if (!floor_check_categories(result, categories, &error) ||
        !check_case_conflicts(categories, &error) || !check_categories(query, categories, &error))
        return budget_stop(result->budget, error);
    set_category_thresholds(result, categories, &search);
    query_result_clear_patterns(result);
    g_autoptr(GraphTree) tree =
        graph_rounds_search(group, &search, &result->items, &(GraphSearchOutcome){});
    GraphList *list = graph_storage_get(result)->list =
        tree != nullptr ? graph_list_from_tree(tree, search.is_directed, search.n_threads)
                        : nullptr;
    if (list == nullptr)
        return false;
    size_t n_candidates = list->length;
    list->categories = g_steal_pointer(&owned_categories);
    categories->n_tests = (uint64_t)n_candidates * categories->length;
    uint32_t max_size = 0;
    for (size_t i = 0; i < n_candidates; i++)
        max_size = MAX(max_size, list->graphs[i].n_edges);
    if (!graph_space_compute_correction(tree, search.min_edges, search.max_edges, max_size,
                                        categories))
        return false;
    budget_auto PatternStatus *statuses =
        budget_alloc0(result->budget, n_candidates, sizeof *statuses);
    if (statuses == nullptr || !count_suppression_clamp_counts(list, result->floor))
        return false;
    uint64_t n_insignificant_patterns = select_patterns(query, list, statuses);
    query_result_add_note(
        result, "of %zu patterns that are frequent in some category, %zu are characteristic",
        n_candidates, list->length);
    if (list->length == 0 && n_insignificant_patterns > 0)
        query_result_add_note(result,
                              "%" PRIu64 " patterns do not differ significantly between "
                              "categories; --significance 100%% shows them",
                              n_insignificant_patterns);
    return !budget_is_stopped(result->budget) &&
           (query->includes_redundant_graphs ||
            remove_redundant_patterns(result, &search, tree->label_parents, statuses)) &&
           count_suppression_remove_patterns(result, search.n_threads) &&
           query_result_rank(result, nullptr);
}
