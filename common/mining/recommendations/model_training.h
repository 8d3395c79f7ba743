/* common/mining/recommendations/model_training.h: fits a ScoringModel to the sites' baskets. */
#pragma once

#include "common/mining/recommendations/scoring_model.h"
#include "common/query/miner.h"

/* Validates the options of `query` that affect training. Fails with ERROR_BAD_REQUEST. */
[[nodiscard]] bool model_training_check_query(const Query *query, GError **error);

/*
 * Fits the zeroed `model` for `result->query`, and sets `result->min_count`. A minimum support is
 * relative to `training_basket_count`. On failure, records the error in `miner->budget`. The caller
 * clears `model` in either case.
 */
[[nodiscard]] bool model_training_fit_model(ScoringModel *model, QueryResult *result, Miner *miner,
                                            uint32_t training_basket_count);
