/* common/mining/recommendations/evaluation_steps.h: the site's side of `evaluate`. */
#pragma once

#include "common/protocol/site_data.h"
#include "common/protocol/step_executor.h"
#include "common/query/query_value.h"

enum {
    MAX_HIDDEN_ITEM_COUNT = 100,
    TIME_DIGIT_BITS = 16, /* STEP_COUNT_BASKET_TIMES has one bin for each value of a digit. */
};

/*
 * The layout of the counts that STEP_SCORE_HOLDOUT returns for one ranking. Each is a number of
 * test baskets, as count vectors require.
 */
enum {
    /* The number of baskets with at least one hit. */
    OFFSET_HIT_BASKETS = 0,
    /* For each i, the number of baskets with more than i hidden items. */
    OFFSET_HIDDEN_ITEMS = 1,
    /* For each i, the number of baskets whose hidden item i is recommended. */
    OFFSET_HIT_ITEMS = OFFSET_HIDDEN_ITEMS + MAX_HIDDEN_ITEM_COUNT,
    /* For each item of the model, the number of baskets for which it is recommended. */
    OFFSET_RECOMMENDED_ITEMS = OFFSET_HIT_ITEMS + MAX_HIDDEN_ITEM_COUNT,
};

/* The rankings whose counts the reply to STEP_SCORE_HOLDOUT contains, in order. */
constexpr Ranking EVALUATED_RANKINGS[] = {RANKING_COMBINED, RANKING_POPULARITY};

/* These functions implement PatternType.run_step and PatternType.free_site_state. */
void evaluation_steps_run_step(SiteData *data, void **state, Step *step);
void evaluation_steps_free_state(void *state);
