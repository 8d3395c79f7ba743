/* common/mining/recommendations/scoring_model.h: the weighted rules of the combined ranking. */
#pragma once

#include "common/base/dictionary.h"

/* Weights are integers, so that a score does not depend on the order of its summation. */
enum { WEIGHT_SCALE = 1000000 };

/* A rule with one item on each side. */
typedef struct {
    uint32_t antecedent, consequent;
    uint32_t count;  /* The number of baskets that contain both items. */
    uint32_t weight; /* The contribution to the consequent's score, in units of 1 / WEIGHT_SCALE. */
} WeightedRule;

/* The struct owns all its members. */
typedef struct {
    Dictionary *items;     /* The items, in lexicographic order. */
    uint32_t *item_counts; /* The count of each item. An item of count 0 is never recommended. */
    WeightedRule *rules;   /* The rules, sorted by antecedent once the model is indexed. */
    size_t rule_count;
    uint32_t basket_count; /* The number of training baskets. */
    /* The following members are set by scoring_model_build_index(). */
    size_t *rule_starts; /* The offset in `rules` for each antecedent, followed by `rule_count`. */
    uint32_t *popular_items; /* The recommendable items, by descending count and then by text. */
    uint32_t popular_item_count;
} ScoringModel;

void scoring_model_clear(ScoringModel *model);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScoringModel, scoring_model_clear)

/* Sorts the rules and the popular items of `model`. Returns false if `budget` is exhausted. */
[[nodiscard]] bool scoring_model_build_index(ScoringModel *model, Budget *budget);

/* Serializes the items and the weights of `model` to `out`, without WeightedRule.count. */
void scoring_model_pack(const ScoringModel *model, Buffer *out);

/*
 * Reads the zeroed `model` from `in`, and indexes it. Returns false if the input is malformed or
 * `budget` is exhausted. The caller clears `model` in either case.
 */
[[nodiscard]] bool scoring_model_unpack(ScoringModel *model, ByteReader *in, Budget *budget);
