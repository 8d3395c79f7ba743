#include "common/mining/compare/comparison_query.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/mining/compare/comparison_storage.h"
#include "common/mining/compare/pattern_union.h"
#include "common/mining/itemsets/itemset_query.h"
#include "common/mining/rules/rule_significance.h"
#include "common/query/floor.h"
#include "common/query/itemset_storage.h"
#include "common/query/unknown_item_warnings.h"

enum {
    /* The number of itemsets per requested pattern that an automatic threshold yields on a side. */
    PROBE_SIZE_FACTOR = 100,
    MIN_PROBE_SIZE = 2000,
    MAX_PROBE_SIZE = 1 << 20,
    P_VALUE_CHUNK_SIZE = 4096,
};

/*
 * Returns a query of `kind` with the options of the comparison `query` that select patterns. If
 * `error` is not nullptr, fails if `kind` does not accept one of the rule options of `query`.
 */
static Query *create_side_query(const Query *query, QueryKind kind, GError **error)
{
    g_autoptr(Query) side_query = query_new(kind);
    g_auto(GStrv) settings = query_get_settings(query);
    for (GStrv pair = settings; *pair != nullptr; pair += 2) {
        if ((query_get_option_flags(pair[0]) & QUERY_OPTION_PATTERNS) == 0 ||
            g_str_equal(pair[0], "significance"))
            continue;
        if (!query_set_option(side_query, pair[0], pair[1], nullptr) && error != nullptr) {
            error_set(error, ERROR_BAD_REQUEST, "--%s applies only to rules; add --rules", pair[0]);
            return nullptr;
        }
    }
    side_query->top = 0;
    side_query->threads = query->threads;
    return g_steal_pointer(&side_query);
}

static QueryKind get_side_query_kind(const Query *query)
{
    return comparison_is_rule_query(query) ? QUERY_KIND_RULES : QUERY_KIND_ITEMSETS;
}

static bool check_site_groups(const Query *query, GError **error)
{
    const char *const *group_sites = (const char *const *)query->comparison.group_sites;
    const char *const *baseline_sites = (const char *const *)query->comparison.baseline_sites;
    for (const char *const *name = baseline_sites; *name != nullptr; name++) {
        if (g_strv_contains(group_sites, *name))
            return error_set(error, ERROR_BAD_REQUEST,
                             "site \"%s\" is in both --group and --against; remove it from one",
                             *name);
    }
    for (GStrv name = query->sites; *baseline_sites != nullptr && *name != nullptr; name++) {
        if (!g_strv_contains(group_sites, *name) && !g_strv_contains(baseline_sites, *name))
            return error_set(error, ERROR_BAD_REQUEST,
                             "site \"%s\" of --sites is in neither --group nor --against; add it "
                             "to one of them, or omit --sites",
                             *name);
    }
    return true;
}

static bool check_split_time(const Query *query, GError **error)
{
    if (*query->comparison.baseline_sites != nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--against requires --group; to compare the periods of selected sites, "
                         "use --sites with --split-at");
    if (query->window.last != 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "--split-at cannot divide the window of --last, which has no time range; "
                         "use --from and --before");
    /* The query of one period has a bound that equals the split time. */
    int64_t split_us = query->comparison.split_time.unix_us;
    return ((!query->from.is_set || query->from.unix_us <= split_us) &&
            (!query->before.is_set || split_us <= query->before.unix_us)) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--split-at is outside the selected time range; specify a time between "
                     "--from and --before");
}

bool comparison_query_check(const Query *query, GError **error)
{
    bool has_periods = query->comparison.split_time.is_set;
    if (has_periods == (*query->comparison.group_sites != nullptr))
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify either --group A,B (and optionally --against C,D) to compare "
                         "sites, or --split-at TIME to compare periods");
    if (!(has_periods ? check_split_time : check_site_groups)(query, error) ||
        !rule_significance_check_query(query, error))
        return false;
    g_autoptr(GError) option_error = nullptr;
    g_autoptr(Query) side_query =
        create_side_query(query, get_side_query_kind(query), &option_error);
    if (side_query != nullptr)
        return query_check(side_query, error);
    g_propagate_error(error, g_steal_pointer(&option_error));
    return false;
}

/* Runs `side_query` on `miner` under the floor of `result`. Returns nullptr on failure. */
static QueryResult *run_side_query(const QueryResult *result, const Query *side_query, Miner *miner,
                                   const Hierarchy *hierarchy)
{
    g_autoptr(QueryResult) side_result = query_result_new(side_query, result->budget);
    side_result->baskets = miner->n_baskets;
    side_result->floor = result->floor;
    if (!itemset_query_execute(side_result, miner, hierarchy, nullptr, nullptr))
        return nullptr;
    ItemsetStorage *storage = itemset_storage_get(side_result);
    if (storage->tree != nullptr) {
        storage->itemsets =
            itemset_list_from_tree(storage->tree, side_result->items, miner->n_threads);
        g_clear_pointer(&storage->tree, tree_free);
    }
    return budget_is_stopped(result->budget) ? nullptr : g_steal_pointer(&side_result);
}

static SizeRange get_pattern_sizes(const Query *query)
{
    return (SizeRange){MAX(query->itemset.min_size, 1),
                       query->itemset.max_size > 0 ? query->itemset.max_size : UINT32_MAX};
}

/* Restricts `itemset_query` to the itemsets from which `rule_query` can derive a rule. */
static void restrict_to_rule_itemsets(Query *itemset_query, const Query *rule_query)
{
    ItemConstraints *constraints = &itemset_query->itemset;
    SizeRange sizes = rules_restrict_sizes(rule_query, get_pattern_sizes(rule_query));
    constraints->min_size = sizes.min;
    constraints->max_size = sizes.max < INT32_MAX ? sizes.max : 0;
    GStrv item_lists[] = {rule_query->antecedent.required_items,
                          rule_query->consequent.required_items};
    for (size_t i = 0; i < G_N_ELEMENTS(item_lists); i++) {
        for (GStrv item = item_lists[i]; *item != nullptr; item++)
            query_value_add_item(&constraints->required_items, *item, nullptr);
    }
}

/*
 * Returns the lowest minimum count at which `miner` yields a bounded number of itemsets, in
 * proportion to the query's --top. Returns zero on failure.
 */
static uint32_t choose_min_count(const QueryResult *result, Miner *miner,
                                 const Hierarchy *hierarchy)
{
    g_autoptr(Query) probe_query = create_side_query(result->query, QUERY_KIND_ITEMSETS, nullptr);
    probe_query->top = (uint32_t)CLAMP((uint64_t)result->query->top * PROBE_SIZE_FACTOR,
                                       MIN_PROBE_SIZE, MAX_PROBE_SIZE);
    if (comparison_is_rule_query(result->query))
        restrict_to_rule_itemsets(probe_query, result->query);
    if (probe_query->pattern_class == KIND_MAXIMAL)
        probe_query->pattern_class = KIND_CLOSED;
    g_autoptr(QueryResult) probe_result = run_side_query(result, probe_query, miner, hierarchy);
    if (probe_result == nullptr)
        return 0;
    /* The count of the last itemset is excluded, since any number of itemsets may share it. */
    return query_result_get_size(probe_result) < probe_query->top
               ? floor_get_min_threshold(result)
               : query_result_get_itemset(probe_result, probe_query->top - 1).count + 1;
}

/* Mines both sides, and stores the union of their patterns in `result`. Sets `min_counts`. */
static bool mine_sides(QueryResult *result, const ExecutionContext *context, uint32_t *min_counts)
{
    const Query *query = result->query;
    g_autoptr(GPtrArray) side_results =
        g_ptr_array_new_with_free_func((GDestroyNotify)query_result_free);
    g_autoptr(Query) side_query = create_side_query(query, get_side_query_kind(query), nullptr);
    side_query->min_support = (Fraction){};
    for (ComparisonSide side = 0; side < N_COMPARISON_SIDES; side++) {
        Miner *miner = context->side_miners[side];
        uint32_t min_count = query_get_min_count(query, miner->n_baskets);
        if (min_count == 0)
            min_count = choose_min_count(result, miner, context->hierarchy);
        side_query->min_count = min_counts[side] = MAX(min_count, floor_get_min_threshold(result));
        QueryResult *side_result =
            min_count > 0 ? run_side_query(result, side_query, miner, context->hierarchy) : nullptr;
        if (side_result == nullptr)
            return false;
        g_ptr_array_add(side_results, side_result);
    }
    return pattern_union_build(result, (QueryResult *const *)side_results->pdata,
                               context->side_miners);
}

/*
 * Computes the correction for all patterns over the items whose pooled count reaches `min_count`.
 * Fisher's test conditions on pooled counts, so this family of tests is independent of the side on
 * which a basket lies, although the reported patterns are selected by their count on one side.
 */
static bool compute_correction(QueryResult *result, Miner *pooled_miner, uint32_t min_count)
{
    ComparisonStorage *storage = comparison_storage_get(result);
    const Query *query = result->query;
    uint32_t max_size = 1;
    for (size_t i = 0; i < storage->length; i++) {
        Rule rule = comparison_storage_get_items(result, &storage->patterns[i]);
        max_size = MAX(max_size, rule.antecedent.size + rule.consequent.size);
    }
    SearchSpec search = {.min_count = min_count,
                         .sizes = get_pattern_sizes(query),
                         .excluded_items = (const char *const *)query->itemset.excluded_items};
    bool has_rules = comparison_is_rule_query(query);
    if (has_rules)
        search.sizes = rules_restrict_sizes(query, search.sizes);
    RuleSpace space = {};
    if (!rule_significance_describe_space(query, pooled_miner, &search, &space))
        return false;
    /* An itemset is counted as a rule with an empty consequent. */
    if (!has_rules)
        space.consequent_sizes = (SizeRange){0, 0};
    return rule_space_compute_correction(&space, max_size, result->budget, &storage->correction);
}

static void compute_p_values(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const ComparisonStorage *storage = context;
    size_t end = MIN((chunk + 1) * P_VALUE_CHUNK_SIZE, storage->length);
    for (size_t i = chunk * P_VALUE_CHUNK_SIZE; i < end; i++)
        compared_pattern_update_p_value(&storage->patterns[i]);
}

/* Removes the patterns whose count on either side is below the floor of `result`. */
static void remove_suppressed_patterns(QueryResult *result)
{
    ComparisonStorage *storage = comparison_storage_get(result);
    size_t retained_count = 0;
    for (size_t i = 0; i < storage->length; i++) {
        const Proportion *samples = storage->patterns[i].samples;
        if (!floor_suppresses_count(result->floor, MIN(samples[COMPARISON_GROUP].success_count,
                                                       samples[COMPARISON_BASELINE].success_count)))
            storage->patterns[retained_count++] = storage->patterns[i];
    }
    storage->length = retained_count;
    query_result_add_note(result,
                          "any patterns below the sites' floor of %u on either side are withheld",
                          result->floor);
}

/* Reports the number of significant patterns, and removes the others if --significance is set. */
static void apply_significance_level(QueryResult *result)
{
    ComparisonStorage *storage = comparison_storage_get(result);
    double level = rule_significance_get_level(result->query);
    double max_log_p = log(level);
    bool is_filter = bound_is_set(result->query->significance_level);
    size_t significant_count = 0;
    for (size_t i = 0; i < storage->length; i++) {
        if (fmin(0, comparison_storage_get_adjusted_log_p(result, &storage->patterns[i])) >
            max_log_p)
            continue;
        if (is_filter)
            storage->patterns[significant_count] = storage->patterns[i];
        significant_count++;
    }
    query_result_add_note(result, "%zu of %zu patterns differ significantly (adjusted_p <= %g)",
                          significant_count, storage->length, level);
    if (is_filter)
        storage->length = significant_count;
}

bool comparison_query_execute(QueryResult *result, const ExecutionContext *context, GError **error)
{
    Threshold threshold = itemset_query_resolve_threshold(result);
    result->query->type->payload_type->init(result);
    uint32_t min_counts[N_COMPARISON_SIDES] = {};
    if (!mine_sides(result, context, min_counts))
        return budget_check(result->budget, error);
    result->min_count = MIN(min_counts[COMPARISON_GROUP], min_counts[COMPARISON_BASELINE]);
    query_result_add_note(
        result, "the %sminimum count is %u in the group and %u in the baseline%s",
        threshold.min_count == 0 ? "automatic " : "", min_counts[COMPARISON_GROUP],
        min_counts[COMPARISON_BASELINE],
        threshold.min_count == 0 ? "; override with --min-support, --min-count or --top" : "");
    if (result->floor > 1)
        remove_suppressed_patterns(result);
    /* An automatic threshold depends on the sides' counts, so it must not limit the family. */
    if (!compute_correction(result, context->miner,
                            threshold.min_count > 0 ? result->min_count
                                                    : floor_get_min_threshold(result)))
        return budget_check(result->budget, error);
    ComparisonStorage *storage = comparison_storage_get(result);
    parallel_for(context->miner->n_threads,
                 (storage->length + P_VALUE_CHUNK_SIZE - 1) / P_VALUE_CHUNK_SIZE, compute_p_values,
                 storage);
    apply_significance_level(result);
    if (query_result_rank(result, nullptr))
        warn_about_unknown_items(result, context->miner);
    return budget_check(result->budget, error);
}
