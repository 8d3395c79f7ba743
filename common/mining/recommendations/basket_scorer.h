/*
 * common/mining/recommendations/basket_scorer.h: ranks the items to recommend for a basket. Both
 * `recommend` and `evaluate` use this module.
 */
#pragma once

#include "common/mining/recommendations/scoring_model.h"
#include "common/query/query_value.h"

typedef struct {
    uint32_t item;
    uint64_t score; /* The item's weighted support plus the weights of the matching rules. */
    /* The matching rule of the highest weight, or nullptr for a best seller. */
    const WeightedRule *strongest_rule;
} ScoredItem;

/* The working memory for scoring baskets on one thread. */
typedef struct {
    const ScoringModel *model;
    uint32_t max_item_count;
    ScoredItem *ranked_items; /* The output of the last basket_scorer_rank_items(). */
    /* The following members are private. The arrays indexed by item are zero between calls. */
    ScoredItem *scores_by_item;
    bool *is_in_basket;
    uint32_t *candidate_items;
} BasketScorer;

/*
 * Prepares `scorer` to return up to `max_item_count` items per basket. `model` is borrowed. Returns
 * false if `budget` is exhausted. The caller clears `scorer` in either case.
 */
[[nodiscard]] bool basket_scorer_init(BasketScorer *scorer, const ScoringModel *model,
                                      uint32_t max_item_count, Budget *budget);
void basket_scorer_clear(BasketScorer *scorer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(BasketScorer, basket_scorer_clear)

/*
 * Fills `scorer->ranked_items` with the best items that are not in `basket`, and returns their
 * number. `basket` has `basket_size` distinct ids in the model's dictionary. Items rank by score,
 * then by count, then by text. With RANKING_POPULARITY, no rule matches.
 */
uint32_t basket_scorer_rank_items(BasketScorer *scorer, Ranking ranking, const uint32_t *basket,
                                  size_t basket_size);
