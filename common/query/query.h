/*
 * common/query/query.h: a query and the table of its options.
 *
 * The command line, SOAP and stored results all set a query through the same table of named
 * options, so they share names, validation and error messages.
 */
#pragma once

#include "common/base/decimal.h"
#include "common/base/option.h"
#include "common/query/comparison.h"
#include "common/query/item_selector.h"
#include "common/query/pattern_type.h"
#include "common/query/query_value.h"
#include "common/query/save_target.h"

/* Size bounds and required or excluded items, for an itemset or one side of a rule. */
typedef struct {
    uint32_t min_size;
    uint32_t max_size; /* The maximum number of items, or zero for no limit. */
    /*
     * The required items. Each string list in a query is sorted, free of duplicates and never
     * nullptr.
     */
    GStrv required_items;
    GStrv excluded_items;
    ItemSelector with_any;    /* Unless it is empty, at least one of its items is required. */
    ItemSelector without_any; /* All items of this selector are excluded. */
} ItemConstraints;

/* The stream window that a query selects; see window.h. */
typedef struct {
    uint32_t last;
    uint32_t sliding_span_s;
    uint32_t tumbling_span_s, period_offset;
} Window;

typedef struct {
    char *name, *version;
    GStrv parameters; /* The plug-in's parameters, each in the form NAME=VALUE. */
    /*
     * The loaded plug-in, borrowed from the caller that runs the query. This field is not an
     * option, so query_copy() does not copy it.
     */
    const struct Plugin *library;
} PluginCall;

/* The options of a query for sequential patterns. All limits are inclusive. */
typedef struct {
    /* The limits on the distance between the occurrences of adjacent events of a pattern. */
    EventDistance min_gap, max_gap;
    /* The limit on the distance between the occurrences of a pattern's first and last event. */
    EventDistance max_span;
    GStrv first_items, last_items; /* The items that the first and the last event must contain. */
    bool generates_rules;
    GPtrArray *history_events; /* Array of GStrv: the events to recommend for, oldest first. */
} SequenceOptions;

/* The options that concern the values of patterns; see docs/reference/values.md. */
typedef struct {
    bool is_shown; /* Whether the result has values. The other value options imply this one. */
    bool is_sort_key, has_minimum;
    Decimal minimum;
} ValueOptions;

/* The options of `recommend` that select the ranking and a list of baskets. */
typedef struct {
    Ranking ranking;
    GPtrArray *baskets; /* Array of GStrv: the baskets to score instead of Query.basket. */
} RecommendationOptions;

/* The options of `evaluate`. */
typedef struct {
    SplitMethod split_method;
    Fraction holdout_share;
    TimeBound holdout_start; /* If set, it replaces `split_method` and `holdout_share`. */
    uint32_t seed, max_hidden_count;
} EvaluationOptions;

typedef struct Query {
    const PatternType *type;
    Fraction min_support;
    /* The minimum support as a number of baskets. Like all numeric options, zero when not set. */
    uint32_t min_count;
    uint32_t top;
    PatternClass pattern_class;
    ItemConstraints itemset;

    ItemConstraints antecedent, consequent;
    Fraction min_confidence, min_lift;
    GArray *conditions; /* Array of Condition, one per --filter option. */
    bool omits_redundant_rules;
    bool requires_productive_rules;
    Bound max_false_discovery_rate;
    bool has_confidence_intervals;
    Measure sort_measure;
    /*
     * The measures to output: bit m selects Measure m. The bits for count, support, confidence and
     * lift are always set.
     */
    uint32_t measures;

    bool is_directed;
    char *category;
    Fraction min_interestingness;
    Bound significance_level;
    bool includes_redundant_graphs, ignores_categories;

    SequenceOptions sequence;
    ComparisonOptions comparison;
    ValueOptions value;

    GStrv basket;
    RecommendationOptions recommendation;
    EvaluationOptions evaluation;
    /* Array of GStrv: the itemsets to count, in the order in which they were specified. */
    GPtrArray *itemsets_to_count;
    char *contrast_site;
    bool has_per_site_counts;
    PluginCall plugin;
    /* The hierarchy level to mine, "all" for every level at once, or nullptr to mine items only. */
    char *level;
    TimeBound from, before;
    Window window;

    Algorithm algorithm;
    uint32_t threads;
    GStrv sites;
    bool allows_missing_sites;
    bool bypasses_cache;
    uint32_t max_age_s;

    /*
     * The container path and period under which to save the result. The caller that saves the
     * result clears this field before mining.
     */
    SaveTarget save_target;
} Query;

/*
 * The groups of query options. Option.scope is the group of an option, and
 * PatternType.option_groups is the set of groups that a pattern type accepts.
 */
enum {
    /* The options for the hierarchy level, site selection, thread count, cache and saving. */
    OPTIONS_COMMON = 1 << 0,
    OPTIONS_THRESHOLD = 1 << 1,
    OPTIONS_PATTERN_CLASS = 1 << 2,
    OPTIONS_MIN_SIZE = 1 << 3,
    OPTIONS_MAX_SIZE = 1 << 4,
    OPTIONS_REQUIRED_ITEMS = 1 << 5,
    OPTIONS_EXCLUDED_ITEMS = 1 << 6,
    OPTIONS_PER_SITE = 1 << 7,
    OPTIONS_WINDOW = 1 << 8,
    OPTIONS_ALGORITHM = 1 << 9,
    OPTIONS_MEASURES = 1 << 10, /* Rule measures, and the size of the antecedent. */
    OPTIONS_RULES = 1 << 11,
    OPTIONS_RECOMMEND = 1 << 12,
    OPTIONS_COUNT = 1 << 13,
    OPTIONS_CONTRAST = 1 << 14,
    OPTIONS_GRAPHS = 1 << 15,
    OPTIONS_PLUGIN = 1 << 16,
    OPTIONS_SEQUENCES = 1 << 17,
    OPTIONS_SHOW_VALUE = 1 << 18,
    OPTIONS_SELECT_BY_VALUE = 1 << 19,
    OPTIONS_COMPARE = 1 << 20,
    OPTIONS_RULE_TESTS = 1 << 21, /* The statistical tests and intervals of rules. */
    OPTIONS_EVALUATE = 1 << 22,
    OPTIONS_REQUIRED_SELECTOR = 1 << 24,
    OPTIONS_EXCLUDED_SELECTOR = 1 << 25,
    /* The groups that every pattern type with a support threshold and item constraints accepts. */
    OPTIONS_SEARCH = OPTIONS_COMMON | OPTIONS_THRESHOLD | OPTIONS_PATTERN_CLASS |
                     OPTIONS_REQUIRED_ITEMS | OPTIONS_EXCLUDED_ITEMS,
    /* The groups that every pattern type that runs on an itemset Miner accepts. */
    OPTIONS_MINER = OPTIONS_COMMON | OPTIONS_PER_SITE | OPTIONS_WINDOW | OPTIONS_ALGORITHM,
    OPTIONS_ITEMSET_SEARCH = OPTIONS_SEARCH | OPTIONS_MINER | OPTIONS_MIN_SIZE | OPTIONS_MAX_SIZE |
                             OPTIONS_REQUIRED_SELECTOR | OPTIONS_EXCLUDED_SELECTOR,
    /* The groups of `recommend` and of its variant. */
    OPTIONS_RECOMMEND_QUERY = OPTIONS_MINER | OPTIONS_THRESHOLD | OPTIONS_MAX_SIZE |
                              OPTIONS_EXCLUDED_ITEMS | OPTIONS_EXCLUDED_SELECTOR |
                              OPTIONS_MEASURES | OPTIONS_RECOMMEND,
};

/*
 * Flags that control how the result cache, private datasets, the client and the console handle an
 * option. An option without flags is part of every cache key, is rejected by private datasets, and
 * appears in the console.
 */
typedef enum : unsigned {
    /*
     * The option sets the minimum support. Cached results that differ only in minimum support form
     * one group.
     */
    QUERY_OPTION_THRESHOLD = 1 << 0,
    /* The option selects or presents itemsets and rules, and changes no itemset's count. */
    QUERY_OPTION_PATTERNS = 1 << 1,
    /*
     * The option selects baskets or sites, so it also applies to dataset descriptions and
     * aggregates.
     */
    QUERY_OPTION_DATA = 1 << 2,
    /*
     * The option controls how the result is obtained, so cache keys omit it. The option's Query
     * field must be a scalar.
     */
    QUERY_OPTION_EXECUTION = 1 << 3,
    /*
     * The option discloses only totals over all baskets of all sites, so private datasets accept
     * it.
     */
    QUERY_OPTION_PRIVACY_SAFE = 1 << 4,
    /*
     * The web console omits the option. Required for an option with side effects, because a URL can
     * prefill the console's form.
     */
    QUERY_OPTION_NOT_IN_CONSOLE = 1 << 5,
} QueryOptionFlags;

/* Returns whether `query` filters or ranks its patterns by value. */
static inline bool query_selects_by_value(const Query *query)
{
    return query->value.has_minimum || query->value.is_sort_key;
}

/* Returns the flags of the option `name`, or zero if there is no such option. */
QueryOptionFlags query_get_option_flags(const char *name);

/*
 * Copies from `source` to `target` the options that have any of `flags`. The Query fields of those
 * options must not own memory.
 */
void query_copy_options(Query *target, const Query *source, QueryOptionFlags flags);

/* Returns option `index` in help order, or nullptr if `index` is out of range. */
const Option *query_get_option(size_t index);

/* Returns the option called `name`, or nullptr. */
const Option *query_find_option(const char *name);

/* Finds the kind whose PatternType.name is `name`. Fails with ERROR_BAD_REQUEST. */
bool query_kind_from_name(const char *name, QueryKind *query_kind, GError **error);

[[nodiscard]] Query *query_new(QueryKind query_kind);
[[nodiscard]] Query *query_copy(const Query *query);
void query_free(Query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

/*
 * Sets the option `name` to `value`, or appends `value` if the option is repeatable. A flag accepts
 * "true", "false" or nullptr for true. The value of "itemset" is one CSV record. Fails with
 * ERROR_BAD_REQUEST, naming the option.
 */
bool query_set_option(Query *query, const char *name, const char *value, GError **error);

/* Appends `items` to the option `name`, whose values must be itemsets. */
bool query_add_itemset(Query *query, const char *name, const char *const *items, GError **error);

/*
 * Returns the address of each GStrv in `query` that lists items. The caller frees the returned
 * array, but not its elements.
 */
GPtrArray *query_get_item_lists(Query *query);

/* Like query_get_item_lists(), for each GStrv in `query` that lists wildcard patterns. */
GPtrArray *query_get_wildcard_lists(Query *query);

/*
 * Returns the minimum support of `query` as a count out of `n_baskets`, or zero if no minimum is
 * set.
 */
uint32_t query_get_min_count(const Query *query, uint32_t n_baskets);

/* Returns whether `query` selects its rules by --significance, --max-fdr or --productive. */
static inline bool query_has_rule_tests(const Query *query)
{
    return (query->type->option_groups & OPTIONS_RULE_TESTS) != 0 &&
           (query->requires_productive_rules || bound_is_set(query->significance_level) ||
            bound_is_set(query->max_false_discovery_rate));
}

/*
 * Checks that `constraints` can be satisfied. `subject` names the constrained itemset or rule side
 * in the error message.
 */
bool query_check_constraints(const ItemConstraints *constraints, const char *subject,
                             GError **error);

/* Validates the combination of options in `query`. Must be called after the last
 * query_set_option(). */
bool query_check(const Query *query, GError **error);

/*
 * Returns alternating names and values of the options that differ from their defaults, in canonical
 * form and order. Passing each pair to query_set_option() on a new query reproduces `query`. Free
 * the list with g_strfreev().
 */
GStrv query_get_settings(const Query *query);
