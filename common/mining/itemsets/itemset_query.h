/*
 * common/mining/itemsets/itemset_query.h: executes any itemset or rule query against a Miner,
 * independently of the miner's implementation.
 */
#pragma once

#include "common/mining/itemsets/site_count_table.h"
#include "common/query/miner.h"
#include "common/query/rule_space.h"

/* The state of one call of itemset_query_execute(). */
typedef struct {
    QueryResult *result;
    const Query *query;
    Miner *miner;
    /* The search for the itemsets from which the patterns are derived. */
    SearchSpec requested_search;
    uint64_t n_streamed_patterns;
    /*
     * Whether to recount the subsets of the generators instead of retaining them, which is faster
     * if the query requests only a few long generators.
     */
    bool recounts_subsets;
    /*
     * Whether the automatic threshold search reached its probe size limit before it found the
     * requested number of patterns.
     */
    bool has_reached_probe_limit;
    /* The per-site counts that the last search received, or nullptr. */
    SiteCountTable *site_count_table;
    bool has_rule_space;
    RuleSpace rule_space; /* The search space for adjusted_p, valid if `has_rule_space` is true. */
} QueryExecution;

enum { DEFAULT_PROBE_SIZE_FACTOR = 10 };

/*
 * The callbacks with which a pattern type derives its patterns from frequent itemsets. On failure,
 * they record the error in the result's budget, which cancels the job.
 */
typedef struct ItemsetStrategy {
    /*
     * The number of itemsets per requested pattern that the first automatically chosen threshold
     * yields.
     */
    size_t probe_size_factor;
    bool needs_subsets; /* Whether `derive_patterns` reads the counts of the itemsets' subsets. */
    /* Whether `derive_patterns` also accepts a result whose itemsets are still a tree. */
    bool accepts_tree;
    /*
     * Optional. Restricts `execution->requested_search` before mining. `min_count` is zero if the
     * query sets no threshold.
     */
    bool (*prepare_search)(QueryExecution *execution, uint32_t min_count);
    /*
     * Derives the patterns from the itemset list of the result, which `search` found. If this
     * callback is nullptr, the itemsets are the patterns.
     */
    bool (*derive_patterns)(QueryExecution *execution, const SearchSpec *search, TreeSink *stream);
} ItemsetStrategy;

/*
 * Adds the patterns, the threshold and notes to `result`. The query and the sites of `result` must
 * already be set. See SearchSpec.hierarchy for `hierarchy`, and federation_execute() for `stream`.
 */
bool itemset_query_execute(QueryResult *result, Miner *miner, const Hierarchy *hierarchy,
                           TreeSink *stream, GError **error);

typedef struct {
    uint32_t min_count; /* The minimum support count, or zero if the query sets no threshold. */
    /* Whether the query set neither a threshold nor `top`, so that the default `top` applies. */
    bool uses_default_top;
} Threshold;

Threshold itemset_query_resolve_threshold(QueryResult *result);

/*
 * Adds to `result` a note on the automatically chosen threshold. `is_exact_top_k` means that the
 * top K patterns do not depend on the threshold.
 */
void itemset_query_report_threshold(QueryResult *result, Threshold threshold, bool is_exact_top_k);
