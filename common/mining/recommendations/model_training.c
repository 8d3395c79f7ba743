/*
 * Each item is predicted from its most similar items by a non-negative ridge regression, as in
 * fsSLIM (Ning and Karypis, "SLIM: Sparse Linear Methods for Top-N Recommender Systems", 2011). The
 * normal equations contain only item and pair counts, so the model is the same for any partition of
 * the baskets. Correlated antecedents share their weight, and the ridge penalty discounts rare
 * antecedents. docs/reference/recommendations.md describes how the constants were selected.
 */
#include "common/mining/recommendations/model_training.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/mining/recommendations/pair_counts.h"
#include "common/query/floor.h"

enum {
    DEFAULT_MIN_COUNT = 3,
    MAX_PREDICTOR_COUNT = 32,
    RIDGE_PENALTY = 20,
    DESCENT_PASS_COUNT = 20,
};

typedef struct {
    const PairCounts *pair_counts;
    /* The index in `rules` of the first rule of each consequent, followed by the number of rules.
     */
    const size_t *rule_starts;
    WeightedRule *rules;
    Budget *budget;
} TrainingJob;

bool model_training_check_query(const Query *query, GError **error)
{
    return g_strcmp0(query->level, "all") != 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--level all is not supported by evaluate or --ranking, because an item "
                     "implies its groups; specify one level");
}

/*
 * Fills `rules` with the rules for `consequent` whose antecedents have the highest regularized
 * cosine similarity, in descending order and then by item text.
 */
static void select_predictors(const PairCounts *pair_counts, uint32_t consequent,
                              WeightedRule *rules)
{
    double similarities[MAX_PREDICTOR_COUNT];
    size_t rule_count = 0;
    for (size_t i = pair_counts->row_starts[consequent];
         i < pair_counts->row_starts[consequent + 1]; i++) {
        PairCount pair = pair_counts->entries[i];
        double similarity = (double)pair.count * pair.count /
                            ((double)pair_counts->item_counts[pair.item] + RIDGE_PENALTY);
        if (rule_count == MAX_PREDICTOR_COUNT && similarity <= similarities[rule_count - 1])
            continue;
        rule_count += rule_count < MAX_PREDICTOR_COUNT;
        size_t index = rule_count - 1;
        for (; index > 0 && similarities[index - 1] < similarity; index--) {
            similarities[index] = similarities[index - 1];
            rules[index] = rules[index - 1];
        }
        similarities[index] = similarity;
        rules[index] = (WeightedRule){pair.item, consequent, pair.count, 0};
    }
}

/*
 * Sets the weights of the `rule_count` `rules` of one consequent by coordinate descent. No count or
 * weight is negative, so a weight never exceeds its rule's confidence.
 */
static void fit_weights(const PairCounts *pair_counts, WeightedRule *rules, size_t rule_count)
{
    double gram_matrix[MAX_PREDICTOR_COUNT][MAX_PREDICTOR_COUNT] = {};
    double residuals[MAX_PREDICTOR_COUNT] = {};
    double weights[MAX_PREDICTOR_COUNT] = {};
    for (size_t row = 0; row < rule_count; row++) {
        uint32_t item = rules[row].antecedent;
        residuals[row] = rules[row].count;
        gram_matrix[row][row] = (double)pair_counts->item_counts[item] + RIDGE_PENALTY;
        for (size_t column = 0; column < row; column++)
            gram_matrix[row][column] = gram_matrix[column][row] =
                pair_counts_get_count(pair_counts, item, rules[column].antecedent);
    }
    for (unsigned pass = 0; pass < DESCENT_PASS_COUNT; pass++) {
        for (size_t row = 0; row < rule_count; row++) {
            double increment = MAX(residuals[row] / gram_matrix[row][row], -weights[row]);
            if (increment == 0)
                continue;
            weights[row] += increment;
            for (size_t column = 0; column < MAX_PREDICTOR_COUNT; column++)
                residuals[column] -= increment * gram_matrix[row][column];
        }
    }
    for (size_t row = 0; row < rule_count; row++)
        rules[row].weight = (uint32_t)lround(MIN(weights[row], 1) * WEIGHT_SCALE);
}

static void fit_consequent(void *context, size_t consequent, [[maybe_unused]] unsigned worker)
{
    const TrainingJob *job = context;
    WeightedRule *rules = job->rules + job->rule_starts[consequent];
    size_t rule_count = job->rule_starts[consequent + 1] - job->rule_starts[consequent];
    if (rule_count == 0 || budget_is_stopped(job->budget))
        return;
    select_predictors(job->pair_counts, (uint32_t)consequent, rules);
    fit_weights(job->pair_counts, rules, rule_count);
}

static bool fit_rules(ScoringModel *model, const PairCounts *pair_counts, const Miner *miner)
{
    uint32_t item_count = dictionary_get_size(pair_counts->items);
    budget_auto size_t *rule_starts =
        budget_alloc0(miner->budget, (size_t)item_count + 1, sizeof *rule_starts);
    if (rule_starts == nullptr)
        return false;
    for (uint32_t item = 0; item < item_count; item++) {
        size_t row_length = pair_counts->row_starts[item + 1] - pair_counts->row_starts[item];
        rule_starts[item + 1] = rule_starts[item] + MIN(row_length, MAX_PREDICTOR_COUNT);
    }
    model->rules = budget_alloc(miner->budget, rule_starts[item_count], sizeof *model->rules);
    if (model->rules == nullptr)
        return false;
    parallel_for(miner->n_threads, item_count, fit_consequent,
                 &(TrainingJob){pair_counts, rule_starts, model->rules, miner->budget});
    if (budget_is_stopped(miner->budget))
        return false;
    for (size_t i = 0; i < rule_starts[item_count]; i++) {
        if (model->rules[i].weight > 0)
            model->rules[model->rule_count++] = model->rules[i];
    }
    return true;
}

bool model_training_fit_model(ScoringModel *model, QueryResult *result, Miner *miner,
                              uint32_t training_basket_count)
{
    result->min_count = query_get_min_count(result->query, training_basket_count);
    if (result->min_count == 0)
        result->min_count = MAX(floor_get_min_threshold(result), DEFAULT_MIN_COUNT);
    g_auto(PairCounts) pair_counts = {};
    if (!pair_counts_mine(&pair_counts, miner, result->query, result->min_count) ||
        !fit_rules(model, &pair_counts, miner))
        return false;
    model->basket_count = training_basket_count;
    model->items = g_steal_pointer(&pair_counts.items);
    model->item_counts = g_steal_pointer(&pair_counts.item_counts);
    if (!scoring_model_build_index(model, miner->budget))
        return false;
    if (model->popular_item_count == 0)
        query_result_add_note(result, "no item reaches the minimum count of %u", result->min_count);
    return true;
}
