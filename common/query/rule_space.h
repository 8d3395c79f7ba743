/* common/query/rule_space.h: the search space of a rule query, for adjusted p-values. */
#pragma once

#include "common/base/correction.h"
#include "common/query/search_selectors.h"
#include "common/query/tree_sink.h"

/* A set of items that all constraints of a rule query treat alike. */
typedef struct {
    uint32_t n_items;
    bool is_required, allows_antecedent, allows_consequent;
    uint8_t selector_flags; /* The required selectors that contain the items. */
} RuleItemClass;

/* There is one class for each combination of three booleans and the selector flags. */
constexpr size_t N_RULE_ITEM_CLASSES = 8 << N_SELECTOR_SCOPES;

/*
 * The search space of a rule query: the number of usable items, grouped by the side of a rule on
 * which they may appear, and the size limits.
 */
typedef struct {
    /*
     * The numbers of items that every rule must contain in the antecedent, in the consequent, or on
     * either side.
     */
    uint32_t n_required_antecedent, n_required_consequent, n_required_either_side;
    /*
     * The numbers of optional items that may appear only in the antecedent, only in the consequent,
     * or on either side.
     */
    uint32_t n_optional_antecedent, n_optional_consequent, n_optional_either_side;
    SizeRange antecedent_sizes, consequent_sizes, rule_sizes;
    /* The selectors that a rule must satisfy. If there are none, `item_classes` is unused. */
    uint8_t required_selector_mask;
    RuleItemClass item_classes[N_RULE_ITEM_CLASSES];
} RuleSpace;

/*
 * Fills `correction` for the rules of up to `max_size` items. The correction factors count every
 * rule of `space`, frequent or not. Returns false if `budget` holds an error or the job was
 * canceled.
 */
[[nodiscard]] bool rule_space_compute_correction(const RuleSpace *space, uint32_t max_size,
                                                 Budget *budget, Correction *correction);
