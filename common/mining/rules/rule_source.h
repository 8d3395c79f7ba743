/* common/mining/rules/rule_source.h: the itemsets from which rules are derived. */
#pragma once

#include "common/mining/rules/rule_cutoff.h"
#include "common/query/miner.h"
#include "common/query/rule_space.h"

typedef struct {
    ItemsetList *list; /* The itemsets, each of which contains all items that the query requires. */
    const Dictionary *items;
    bool has_all_subsets; /* Whether `list` contains every subset of its itemsets. */
    /*
     * The miner that counts the subsets missing from `list`. Those subsets are then appended to
     * `list`.
     */
    Miner *miner;
    /* The search space for adjusted_p, or nullptr if it is not needed. */
    const RuleSpace *rule_space;
    /* The size of the longest frequent itemset, or zero if `list` contains all frequent itemsets.
     */
    uint32_t max_itemset_size;
    /* Optional. Rules that rank below `cutoff` are omitted, and the returned rules tighten it. */
    RuleCutoff *cutoff;
} RuleSource;
