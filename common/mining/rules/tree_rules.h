/*
 * common/mining/rules/tree_rules.h: derives rules directly from a compact tree that contains every
 * subset of its itemsets. Only a TreeCountIndex is built, and no itemset is listed.
 *
 * On failure, each function records the error in the tree's budget, which cancels the job.
 */
#pragma once

#include "common/mining/rules/rule_splitter.h"

typedef struct {
    const Tree *tree;
    const Dictionary *items;
    unsigned n_threads;
    RuleSplitter splitter;
    TreeCountIndex count_index;
} TreeRules;

/*
 * Prepares the derivation from the borrowed `tree`. `rules->count_index` must be zeroed or already
 * index `tree`. `source->list` is ignored. Call tree_rules_clear() even if this function fails.
 */
bool tree_rules_init(TreeRules *rules, const Tree *tree, const RuleSource *source,
                     const Query *query);
void tree_rules_clear(TreeRules *rules);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TreeRules, tree_rules_clear)

/* Returns the size of the longest itemset of `tree`, whose item ids are below `n_items`. */
uint32_t tree_rules_find_max_itemset_size(const Tree *tree, uint32_t n_items);

/*
 * Derives all rules with `rules->n_threads` workers. Worker i uses the `add_rule`, `context` and
 * `cutoff` of `worker_settings[i]`.
 */
bool tree_rules_visit(const TreeRules *rules, const ItemsetSplit *worker_settings);

/* Writes all rules to `stream` in unspecified order, and stores their number in `n_rules`. */
bool tree_rules_write_stream(const TreeRules *rules, TreeSink *stream, uint64_t *n_rules);

/* Replaces the rules of `result` by the ranked rules that reach `cutoff`, which is tightened. */
bool tree_rules_find_top(const TreeRules *rules, RuleCutoff *cutoff, QueryResult *result);
