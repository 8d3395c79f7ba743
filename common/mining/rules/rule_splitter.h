/* common/mining/rules/rule_splitter.h: splits one itemset into the rules that a query allows. */
#pragma once

#include "common/mining/rules/rule_constraints.h"
#include "common/mining/rules/rule_source.h"
#include "common/query/subsets.h"
#include "common/query/tree_count_index.h"

/* The number of rules that a worker accumulates before it reports or ranks them. */
enum { RULE_BATCH_SIZE = 256 };

typedef struct ItemsetSplit ItemsetSplit;

/* The antecedent or consequent of a rule. */
typedef struct {
    uint32_t list_index; /* The index in the ItemsetList, or zero with a TreeCountIndex. */
    uint32_t count;
} RuleSide;

/* The parameters that all threads of one derivation share. */
typedef struct {
    const Query *query;
    Budget *budget;
    uint32_t n_baskets, max_itemset_size;
    SizeRange antecedent_sizes, consequent_sizes;
    uint8_t *excluded_sides;
    uint8_t *selector_flags; /* The flags of each item; see search_selectors_flag_items(). */
    uint8_t required_selector_mask;
    bool has_all_subsets;
    bool has_unconstrained_items; /* Whether every item is optional and allowed on both sides. */
    Correction correction;
} RuleSplitter;

/* The state of one thread. The caller sets the members that precede `sides`. */
struct ItemsetSplit {
    const RuleSplitter *splitter;
    /* Receives each rule. The rule's items are those of `itemset`, divided by `sides`. */
    void (*add_rule)(const ItemsetSplit *split, const RuleCounts *counts, RuleSide antecedent,
                     RuleSide consequent);
    void *context;
    const RuleCutoff *cutoff; /* Optional. Rules that rank below `cutoff` are omitted. */
    /* Optional. Rules whose consequent count is outside this range may be omitted. */
    uint32_t min_consequent_count, max_consequent_count;
    /* The source of subset counts. Exactly one of these two members is set. */
    SubsetFinder *subset_finder;
    const TreeCountIndex *count_index;

    uint8_t *sides; /* The side of each item of `itemset` in the current rule. */
    uint32_t *subset_items;
    Itemset itemset;
    const uint64_t *item_hashes;
    uint64_t hash;
};

/*
 * Initializes `splitter` for the itemsets of `source`, which have at most `max_itemset_size` items.
 * On failure, records the error in the miner's budget. Call rule_splitter_clear() in either case.
 */
bool rule_splitter_init(RuleSplitter *splitter, const RuleSource *source, const Query *query,
                        uint32_t max_itemset_size);
void rule_splitter_clear(RuleSplitter *splitter);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(RuleSplitter, rule_splitter_clear)

/* Returns a copy of `settings` with scratch memory for one thread. Free it with g_free(). */
[[nodiscard]] ItemsetSplit *itemset_split_new(const ItemsetSplit *settings);

/* Calls `split->add_rule` for each rule of `itemset`. */
void itemset_split_visit_rules(ItemsetSplit *split, Itemset itemset);

/* Calls `split->add_rule` for each rule of `itemsets`. Requires `split->count_index`. */
void itemset_split_visit_batch(ItemsetSplit *split, const Itemset *itemsets, size_t n_itemsets);

/* Returns the rule that ItemsetSplit.add_rule received. Its items are valid during that call. */
static inline Rule itemset_split_get_rule(const ItemsetSplit *split, const RuleCounts *counts)
{
    uint32_t *antecedent_items = split->subset_items;
    uint32_t *consequent_items = antecedent_items + split->itemset.size;
    uint32_t antecedent_size = 0;
    for (uint32_t i = 0; i < split->itemset.size; i++) {
        antecedent_items[antecedent_size] = consequent_items[i - antecedent_size] =
            split->itemset.items[i];
        antecedent_size += split->sides[i] == SIDE_ANTECEDENT;
    }
    return (Rule){{antecedent_items, antecedent_size, counts->antecedent},
                  {consequent_items, split->itemset.size - antecedent_size, counts->consequent},
                  *counts};
}
