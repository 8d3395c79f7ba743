/*
 * At a fixed joint count, every measure except chi-square, imbalance and the supports of the sides
 * is best when the counts of the antecedent and the consequent are lowest. Those measures are
 * quasi-convex in each count, so their maximum over one count is at an end of its range; see
 * Morishita and Sese, "Traversing itemset lattices with statistical metric pruning" (2000).
 */
#include "common/mining/rules/rule_cutoff.h"

#include "common/base/fisher.h"
#include "common/mining/rules/rule_filter.h"

/* The rounding error that a bound on a rank key allows for, in units in the last place. */
constexpr uint64_t ROUNDING_MARGIN_ULPS = 1 << 20;

/* Rounding errors dominate the logarithm of a p-value above this value, so it yields no bound. */
constexpr double MAX_BOUNDED_P_VALUE = 0.999;

bool rule_cutoff_copy(RuleCutoff *cutoff, const RuleCutoff *source, Budget *budget)
{
    *cutoff = *source;
    if (!source->query->type->is_recommendation)
        return true;
    cutoff->item_ranks = budget_alloc0(budget, source->n_items, sizeof(RuleRank));
    if (cutoff->item_ranks != nullptr && source->item_ranks != nullptr)
        memcpy(cutoff->item_ranks, source->item_ranks, source->n_items * sizeof(RuleRank));
    return cutoff->item_ranks != nullptr;
}

void rule_cutoff_clear(RuleCutoff *cutoff)
{
    g_clear_pointer(&cutoff->item_ranks, budget_free);
}

static inline RuleRank compute_rank(const Query *query, const RuleCounts *counts, uint32_t size)
{
    return (RuleRank){query->sort_measure != MEASURE_CONFIDENCE
                          ? measure_get_rank_key(query->sort_measure, counts)
                          : 0,
                      counts->joint_count, counts->antecedent, counts->consequent, size};
}

/* Returns whether `rank` follows `limit` in the order that rule_payload.c implements. */
static inline bool is_ranked_after(const RuleRank *rank, const RuleRank *limit)
{
    if (limit->size == 0)
        return false;
    if (rank->measure_key != limit->measure_key)
        return rank->measure_key > limit->measure_key;
    uint64_t scaled_confidence = (uint64_t)rank->joint_count * limit->antecedent_count;
    uint64_t scaled_limit = (uint64_t)limit->joint_count * rank->antecedent_count;
    if (scaled_confidence != scaled_limit)
        return scaled_confidence < scaled_limit;
    if (rank->consequent_count != limit->consequent_count)
        return rank->consequent_count > limit->consequent_count;
    if (rank->joint_count != limit->joint_count)
        return rank->joint_count < limit->joint_count;
    return rank->size > limit->size;
}

static void tighten_limit(RuleRank *limit, const RuleRank *rank)
{
    if (!is_ranked_after(rank, limit))
        *limit = *rank;
}

/* Returns the term that the sort measure of `query` adds to the logarithm of a p-value. */
static inline double get_log_correction(const Query *query, const RuleCounts *counts)
{
    return query->sort_measure == MEASURE_ADJUSTED_P ? counts->log_correction : 0;
}

static void tighten_p_value_limit(RuleCutoff *cutoff, const RuleCounts *counts)
{
    if (measure_is_p_value(cutoff->query->sort_measure))
        cutoff->max_log_p =
            fmin(cutoff->max_log_p, fisher_compute_log_p(counts->joint_count, counts->antecedent,
                                                         counts->consequent, counts->baskets) +
                                        get_log_correction(cutoff->query, counts));
}

/*
 * Returns true only if the p-value of `counts` exceeds that of `cutoff`, without Fisher's test. By
 * the method of types, the observed table alone has a probability of at least exp(-n I) / (n +
 * 1)^3. Its mutual information I is at most log(1 + chi-square / n).
 */
static inline bool exceeds_p_value_limit(const RuleCutoff *cutoff, const RuleCounts *counts)
{
    if (cutoff->max_log_p >= 0)
        return false;
    double n_baskets = counts->baskets;
    double chi_square = measure_compute(MEASURE_CHI_SQUARE, counts);
    double max_log_type_count = 3 * G_LN2 * g_bit_storage(counts->baskets) + 1;
    return get_log_correction(cutoff->query, counts) - n_baskets * log1p(chi_square / n_baskets) -
               max_log_type_count >
           cutoff->max_log_p;
}

void rule_cutoff_update(RuleCutoff *cutoff, const RuleList *ranked_rules,
                        const ItemsetList *side_itemsets, uint32_t n_baskets)
{
    size_t first_index = cutoff->item_ranks != nullptr ? 0 : cutoff->query->top - 1;
    for (size_t i = first_index; i < ranked_rules->length; i++) {
        Rule rule = rule_list_get(ranked_rules, i, side_itemsets, n_baskets);
        RuleRank rank =
            compute_rank(cutoff->query, &rule.counts, rule.antecedent.size + rule.consequent.size);
        if (cutoff->item_ranks != nullptr)
            tighten_limit(&cutoff->item_ranks[rule.consequent.items[0]], &rank);
        if (i + 1 == cutoff->query->top) {
            tighten_limit(&cutoff->last_rank, &rank);
            tighten_p_value_limit(cutoff, &rule.counts);
        }
    }
}

static inline bool admits_rank(const RuleCutoff *cutoff, const RuleRank *rank,
                               uint32_t consequent_item)
{
    return !is_ranked_after(rank, &cutoff->last_rank) &&
           (cutoff->item_ranks == nullptr ||
            !is_ranked_after(rank, &cutoff->item_ranks[consequent_item]));
}

bool rule_cutoff_admits_rule(const RuleCutoff *cutoff, const RuleCounts *counts, uint32_t size,
                             uint32_t consequent_item)
{
    if (exceeds_p_value_limit(cutoff, counts))
        return false;
    RuleRank rank = compute_rank(cutoff->query, counts, size);
    return admits_rank(cutoff, &rank, consequent_item);
}

static bool is_monotonic_measure(Measure measure)
{
    return measure != MEASURE_CHI_SQUARE && measure != MEASURE_IMBALANCE &&
           measure != MEASURE_ANTECEDENT_SUPPORT && measure != MEASURE_CONSEQUENT_SUPPORT;
}

/* Returns the counts at the corner of `bounds` where `measure` has its best value. */
static RuleCounts find_best_corner(Measure measure, const RuleBounds *bounds)
{
    RuleCounts best_counts = bounds->min_counts;
    if (is_monotonic_measure(measure))
        return best_counts;
    /*
     * If both counts vary, a negative association can exceed the chi-square of every corner. The
     * bound is then the maximum of chi-square, which a perfect association attains.
     */
    if (measure == MEASURE_CHI_SQUARE && best_counts.antecedent < bounds->max_antecedent_count &&
        best_counts.consequent < bounds->max_consequent_count) {
        best_counts.antecedent = best_counts.consequent = best_counts.joint_count;
        return best_counts;
    }
    /* The baskets of the antecedent and those of the consequent must fit in the dataset. */
    uint32_t max_sum = best_counts.baskets + best_counts.joint_count;
    const uint32_t antecedent_counts[] = {
        best_counts.antecedent,
        MIN(bounds->max_antecedent_count, max_sum - best_counts.consequent)};
    const uint32_t consequent_counts[] = {
        best_counts.consequent,
        MIN(bounds->max_consequent_count, max_sum - best_counts.antecedent)};
    uint64_t best_key = UINT64_MAX;
    for (unsigned corner = 0; corner < 4; corner++) {
        RuleCounts counts = bounds->min_counts;
        counts.antecedent = antecedent_counts[corner / 2];
        counts.consequent = consequent_counts[corner % 2];
        uint64_t key = measure_get_rank_key(measure, &counts);
        if (key < best_key) {
            best_key = key;
            best_counts = counts;
        }
    }
    return best_counts;
}

static bool can_pass_filters(const Query *query, const RuleBounds *bounds)
{
    if (!rule_filter_meets_min_confidence(query, bounds->min_counts.joint_count,
                                          bounds->min_counts.antecedent) ||
        !rule_filter_meets_min_lift(query, &bounds->min_counts))
        return false;
    for (guint i = 0; i < query->conditions->len; i++) {
        const Condition *condition = &g_array_index(query->conditions, Condition, i);
        Measure measure = condition->measure;
        RuleCounts counts = find_best_corner(measure, bounds);
        if (measure == MEASURE_COUNT || measure == MEASURE_SUPPORT) {
            if (!rule_filter_meets_condition(condition, &counts))
                return false;
            continue;
        }
        bool is_p_value = measure_is_p_value(measure);
        bool accepts_worse_values =
            is_p_value ? condition->accepts_greater : condition->accepts_less;
        if (!accepts_worse_values &&
            rule_filter_compare_to_bound(condition, &counts) == (is_p_value ? 1 : -1))
            return false;
    }
    return true;
}

/* Returns a rank key of the sort measure that no rule within `bounds` precedes. */
static uint64_t compute_best_measure_key(Measure measure, const RuleBounds *bounds)
{
    RuleCounts counts = find_best_corner(measure, bounds);
    uint64_t key = measure_get_rank_key(measure, &counts);
    bool is_exact = bounds->min_counts.antecedent == bounds->max_antecedent_count &&
                    bounds->min_counts.consequent == bounds->max_consequent_count;
    if (is_exact || (measure != MEASURE_CHI_SQUARE && !measure_is_p_value(measure)))
        return key;
    /* A p-value near 1 is replaced by the key of an association that is certainly stronger. */
    if (measure_is_p_value(measure) && measure_compute(measure, &counts) > MAX_BOUNDED_P_VALUE)
        return measure_get_rank_key(MEASURE_P_VALUE, &(RuleCounts){1, 1, 1, 2, 0});
    return key - MIN(key, ROUNDING_MARGIN_ULPS);
}

bool rule_cutoff_admits_bounds(const RuleCutoff *cutoff, const RuleBounds *bounds)
{
    const RuleCounts *counts = &bounds->min_counts;
    Measure measure = cutoff->query->sort_measure;
    RuleRank best_rank = {
        measure != MEASURE_CONFIDENCE ? compute_best_measure_key(measure, bounds) : 0,
        counts->joint_count, counts->antecedent, counts->consequent, bounds->min_size};
    return admits_rank(cutoff, &best_rank, bounds->consequent_item) &&
           can_pass_filters(cutoff->query, bounds);
}
