#include "common/mining/recommendations/basket_scorer.h"

/* The weight of an item's support in its score. See model_training.c for the other constants. */
constexpr uint64_t SUPPORT_WEIGHT = WEIGHT_SCALE / 2;

bool basket_scorer_init(BasketScorer *scorer, const ScoringModel *model, uint32_t max_item_count,
                        Budget *budget)
{
    uint32_t item_count = dictionary_get_size(model->items);
    max_item_count = MIN(max_item_count, item_count);
    *scorer = (BasketScorer){model,
                             max_item_count,
                             budget_alloc(budget, max_item_count, sizeof(ScoredItem)),
                             budget_alloc0(budget, item_count, sizeof(ScoredItem)),
                             budget_alloc0(budget, item_count, sizeof(bool)),
                             budget_alloc(budget, item_count, sizeof(uint32_t))};
    return !budget_is_stopped(budget);
}

void basket_scorer_clear(BasketScorer *scorer)
{
    g_clear_pointer(&scorer->ranked_items, budget_free);
    g_clear_pointer(&scorer->scores_by_item, budget_free);
    g_clear_pointer(&scorer->is_in_basket, budget_free);
    g_clear_pointer(&scorer->candidate_items, budget_free);
}

/* Returns the score of `item` for a basket that matches none of its rules. */
static uint64_t compute_prior_score(const ScoringModel *model, uint32_t item)
{
    return SUPPORT_WEIGHT * model->item_counts[item] / MAX(model->basket_count, 1);
}

static bool is_stronger_rule(const WeightedRule *rule, const WeightedRule *other_rule)
{
    return rule->weight != other_rule->weight ? rule->weight > other_rule->weight
                                              : rule->antecedent < other_rule->antecedent;
}

/* Adds the rules that match `basket` to the scores, and returns the number of candidate items. */
static uint32_t accumulate_scores(BasketScorer *scorer, const uint32_t *basket, size_t basket_size)
{
    const ScoringModel *model = scorer->model;
    uint32_t candidate_count = 0;
    for (size_t i = 0; i < basket_size; i++) {
        const WeightedRule *end = model->rules + model->rule_starts[basket[i] + 1];
        for (const WeightedRule *rule = model->rules + model->rule_starts[basket[i]]; rule < end;
             rule++) {
            ScoredItem *candidate = &scorer->scores_by_item[rule->consequent];
            if (scorer->is_in_basket[rule->consequent])
                continue;
            if (candidate->strongest_rule == nullptr) {
                scorer->candidate_items[candidate_count++] = rule->consequent;
                *candidate = (ScoredItem){rule->consequent,
                                          compute_prior_score(model, rule->consequent), rule};
            } else if (is_stronger_rule(rule, candidate->strongest_rule)) {
                candidate->strongest_rule = rule;
            }
            candidate->score += rule->weight;
        }
    }
    return candidate_count;
}

/*
 * Appends to the `candidate_count` candidates the items without a matching rule that can rank among
 * the best, which are the most frequent ones. Returns the new number of candidates.
 */
static uint32_t add_popular_candidates(BasketScorer *scorer, uint32_t candidate_count)
{
    const ScoringModel *model = scorer->model;
    uint64_t max_candidate_count = (uint64_t)candidate_count + scorer->max_item_count;
    for (uint32_t i = 0; i < model->popular_item_count && candidate_count < max_candidate_count;
         i++) {
        uint32_t item = model->popular_items[i];
        if (scorer->is_in_basket[item] || scorer->scores_by_item[item].strongest_rule != nullptr)
            continue;
        scorer->scores_by_item[item] =
            (ScoredItem){item, compute_prior_score(model, item), nullptr};
        scorer->candidate_items[candidate_count++] = item;
    }
    return candidate_count;
}

static bool is_ranked_before(const ScoringModel *model, const ScoredItem *a, const ScoredItem *b)
{
    if (a->score != b->score)
        return a->score > b->score;
    return model->item_counts[a->item] != model->item_counts[b->item]
               ? model->item_counts[a->item] > model->item_counts[b->item]
               : a->item < b->item;
}

/* Inserts the best of the `candidate_count` candidates in rank order, and returns their number. */
static uint32_t select_best_candidates(BasketScorer *scorer, uint32_t candidate_count)
{
    ScoredItem *ranked_items = scorer->ranked_items;
    uint32_t ranked_count = 0;
    for (uint32_t i = 0; i < candidate_count; i++) {
        const ScoredItem *candidate = &scorer->scores_by_item[scorer->candidate_items[i]];
        uint32_t index = ranked_count;
        for (; index > 0 && is_ranked_before(scorer->model, candidate, &ranked_items[index - 1]);
             index--) {
            if (index < scorer->max_item_count)
                ranked_items[index] = ranked_items[index - 1];
        }
        if (index < scorer->max_item_count)
            ranked_items[index] = *candidate;
        ranked_count += ranked_count < scorer->max_item_count;
    }
    return ranked_count;
}

uint32_t basket_scorer_rank_items(BasketScorer *scorer, Ranking ranking, const uint32_t *basket,
                                  size_t basket_size)
{
    for (size_t i = 0; i < basket_size; i++)
        scorer->is_in_basket[basket[i]] = true;
    uint32_t candidate_count =
        ranking == RANKING_POPULARITY ? 0 : accumulate_scores(scorer, basket, basket_size);
    candidate_count = add_popular_candidates(scorer, candidate_count);
    uint32_t ranked_count = select_best_candidates(scorer, candidate_count);
    for (uint32_t i = 0; i < candidate_count; i++)
        scorer->scores_by_item[scorer->candidate_items[i]] = (ScoredItem){};
    for (size_t i = 0; i < basket_size; i++)
        scorer->is_in_basket[basket[i]] = false;
    return ranked_count;
}
