#include "common/query/query.h"

#include <stddef.h>
#include <string.h>

#include "common/base/error.h"
#include "common/query/query_time.h"
#include "common/query/query_value.h"

enum {
    SAFE_PATTERN_FLAGS = QUERY_OPTION_PATTERNS | QUERY_OPTION_PRIVACY_SAFE,
    DEFAULT_MEASURES = (1 << (MEASURE_LIFT + 1)) - 1,
};

typedef struct {
    Option option; /* The first member, so that a pointer to the binding points to the option. */
    const ValueType *type;
    size_t offset, size; /* The byte offset and size of the option's field in Query. */
    unsigned flags;      /* A bitwise OR of QueryOptionFlags values. */
} OptionBinding;

/* The parser of --sort sets two fields of the Query that contains `sort_measure_field`. */
static Query *get_owning_query(const void *sort_measure_field)
{
    return (void *)((char *)sort_measure_field - offsetof(Query, sort_measure));
}

static bool parse_sort_key([[maybe_unused]] const ValueType *type, const char *text, void *field,
                           GError **error)
{
    Query *query = get_owning_query(field);
    query->sort_measure = MEASURE_CONFIDENCE;
    query->value.is_sort_key = (query->type->option_groups & OPTIONS_SELECT_BY_VALUE) != 0 &&
                               g_ascii_strcasecmp(text, "value") == 0;
    if (query->value.is_sort_key)
        return true;
    if ((query->type->option_groups & (OPTIONS_MEASURES | OPTIONS_SEQUENCES)) != 0)
        return value_measure.parse(&value_measure, text, field, error);
    return g_ascii_strcasecmp(text, "count") == 0 || g_ascii_strcasecmp(text, "support") == 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "itemsets cannot be ranked by \"%s\"; specify count, support or value", text);
}

static void format_sort_key([[maybe_unused]] const ValueType *type, const void *field,
                            GPtrArray *formatted_values)
{
    if (get_owning_query(field)->value.is_sort_key)
        g_ptr_array_add(formatted_values, g_strdup("value"));
    else
        value_measure.format(&value_measure, field, formatted_values);
}

static const ValueType value_sort_key = {parse_sort_key, format_sort_key, nullptr};

static bool parse_minimum([[maybe_unused]] const ValueType *type, const char *text, void *field,
                          GError **error)
{
    ValueOptions *options = field;
    options->has_minimum = decimal_parse(text, strlen(text), &options->minimum);
    return options->has_minimum ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is not a number of at most 18 digits, such as 1500 or 99.95; omit "
                     "currency signs and thousands separators",
                     text);
}

static void format_minimum([[maybe_unused]] const ValueType *type, const void *field,
                           GPtrArray *formatted_values)
{
    const ValueOptions *options = field;
    char text[DECIMAL_TEXT_BYTES];
    if (options->has_minimum)
        g_ptr_array_add(
            formatted_values,
            g_strndup(text, (size_t)(decimal_format(text, options->minimum, 0) - text)));
}

static const ValueType value_minimum = {parse_minimum, format_minimum, nullptr};

#define FIELD(type, member) &value_##type, offsetof(Query, member), sizeof((Query){}.member)

/* clang-format off */
static const OptionBinding option_table[] = {
    {{"min-support", "SHARE", "Minimum support, as 2% or 0.02", .scope = OPTIONS_THRESHOLD},
     FIELD(fraction, min_support), QUERY_OPTION_THRESHOLD | SAFE_PATTERN_FLAGS},
    {{"min-count", "N", "Minimum support as a number of baskets", .scope = OPTIONS_THRESHOLD},
     FIELD(number, min_count), QUERY_OPTION_THRESHOLD | SAFE_PATTERN_FLAGS},
    {{"top", "K", "Return only the first K; requires no threshold", .scope = OPTIONS_THRESHOLD},
     FIELD(number, top), SAFE_PATTERN_FLAGS},
    {{"kind", "KIND", "Pattern class: all, closed, maximal or, for itemsets, generators",
      .scope = OPTIONS_PATTERN_CLASS}, FIELD(kind, pattern_class), SAFE_PATTERN_FLAGS},
    {{"min-size", "N", "Minimum total number of items", .scope = OPTIONS_MIN_SIZE},
     FIELD(number, itemset.min_size), SAFE_PATTERN_FLAGS},
    {{"max-size", "N", "Maximum total number of items", .scope = OPTIONS_MAX_SIZE},
     FIELD(number, itemset.max_size), SAFE_PATTERN_FLAGS},
    {{"directed", nullptr, "Treat edges as directed", .scope = OPTIONS_GRAPHS},
     FIELD(flag, is_directed), 0},
    {{"min-edges", "N", "Minimum number of edges", .scope = OPTIONS_GRAPHS},
     FIELD(number, itemset.min_size), 0},
    {{"max-edges", "N", "Maximum number of edges", .scope = OPTIONS_GRAPHS},
     FIELD(number, itemset.max_size), 0},
    {{"category", "NAME", "Only patterns that characterize this category", .scope = OPTIONS_GRAPHS},
     FIELD(name, category), 0},
    {{"min-interestingness", "X", "Minimum ratio of a category's support to the mean, as 1.5",
      .scope = OPTIONS_GRAPHS}, FIELD(fraction, min_interestingness), 0},
    {{"significance", "SHARE", "Maximum adjusted p-value, as 5% (the default for graphs)",
      .scope = OPTIONS_GRAPHS | OPTIONS_RULE_TESTS | OPTIONS_COMPARE},
     FIELD(bound, significance_level), SAFE_PATTERN_FLAGS},
    {{"keep-redundant", nullptr, "Include trivial variants, and patterns with more general labels",
      .scope = OPTIONS_GRAPHS}, FIELD(flag, includes_redundant_graphs), 0},
    {{"ignore-categories", nullptr, "Ignore the graphs' categories and find frequent patterns",
      .scope = OPTIONS_GRAPHS}, FIELD(flag, ignores_categories), 0},
    {{"min-gap", "GAP", "Minimum distance between adjacent events: N events, or a duration as 1d",
      .scope = OPTIONS_SEQUENCES}, FIELD(event_distance, sequence.min_gap), QUERY_OPTION_PRIVACY_SAFE},
    {{"max-gap", "GAP", "Maximum distance between adjacent events; 1 means consecutive",
      .scope = OPTIONS_SEQUENCES}, FIELD(event_distance, sequence.max_gap), QUERY_OPTION_PRIVACY_SAFE},
    {{"max-span", "GAP", "Maximum distance from the first to the last event",
      .scope = OPTIONS_SEQUENCES}, FIELD(event_distance, sequence.max_span), QUERY_OPTION_PRIVACY_SAFE},
    {{"starts-with", "ITEM", "Only patterns whose first event contains this item",
      .scope = OPTIONS_SEQUENCES, .is_repeatable = true},
     FIELD(items, sequence.first_items), QUERY_OPTION_PRIVACY_SAFE},
    {{"ends-with", "ITEM", "Only patterns whose last event contains this item",
      .scope = OPTIONS_SEQUENCES, .is_repeatable = true},
     FIELD(items, sequence.last_items), QUERY_OPTION_PRIVACY_SAFE},
    {{"rules", nullptr, "Return rules instead of sequences or itemsets",
      .scope = OPTIONS_SEQUENCES | OPTIONS_COMPARE},
     FIELD(flag, sequence.generates_rules), QUERY_OPTION_PRIVACY_SAFE},
    {{"history", "A,B", "Recommend the next item after these events, each a line of CSV",
      .scope = OPTIONS_SEQUENCES, .is_repeatable = true},
     FIELD(itemsets, sequence.history_events), QUERY_OPTION_PRIVACY_SAFE},
    {{"with", "ITEM", "Only patterns that contain this item or label",
      .scope = OPTIONS_REQUIRED_ITEMS, .is_repeatable = true},
     FIELD(items, itemset.required_items), SAFE_PATTERN_FLAGS},
    {{"without", "ITEM", "Only patterns without this item or label",
      .scope = OPTIONS_EXCLUDED_ITEMS, .is_repeatable = true},
     FIELD(items, itemset.excluded_items), SAFE_PATTERN_FLAGS},
    {{"with-any", "PATTERN", "Only patterns with any of these items; * matches any text",
      .scope = OPTIONS_REQUIRED_SELECTOR, .is_repeatable = true},
     FIELD(selector, itemset.with_any), SAFE_PATTERN_FLAGS},
    {{"without-any", "PATTERN", "Only patterns with none of these items; * matches any text",
      .scope = OPTIONS_EXCLUDED_SELECTOR, .is_repeatable = true},
     FIELD(selector, itemset.without_any), SAFE_PATTERN_FLAGS},
    {{"antecedent", "ITEM", "Require this item in the antecedent",
      .scope = OPTIONS_RULES, .is_repeatable = true}, FIELD(items, antecedent.required_items), SAFE_PATTERN_FLAGS},
    {{"not-antecedent", "ITEM", "Exclude this item from the antecedent",
      .scope = OPTIONS_RULES, .is_repeatable = true}, FIELD(items, antecedent.excluded_items), SAFE_PATTERN_FLAGS},
    {{"antecedent-any", "PATTERN", "Require any of these items in the antecedent",
      .scope = OPTIONS_RULES, .is_repeatable = true},
     FIELD(selector, antecedent.with_any), SAFE_PATTERN_FLAGS},
    {{"not-antecedent-any", "PATTERN", "Exclude these items from the antecedent",
      .scope = OPTIONS_RULES, .is_repeatable = true},
     FIELD(selector, antecedent.without_any), SAFE_PATTERN_FLAGS},
    {{"min-antecedent", "N", "Minimum number of items in the antecedent",
      .scope = OPTIONS_MEASURES | OPTIONS_COMPARE},
     FIELD(number, antecedent.min_size), SAFE_PATTERN_FLAGS},
    {{"max-antecedent", "N", "Maximum number of items in the antecedent",
      .scope = OPTIONS_MEASURES | OPTIONS_COMPARE},
     FIELD(number, antecedent.max_size), SAFE_PATTERN_FLAGS},
    {{"consequent", "ITEM", "Require this item in the consequent",
      .scope = OPTIONS_RULES, .is_repeatable = true}, FIELD(items, consequent.required_items), SAFE_PATTERN_FLAGS},
    {{"not-consequent", "ITEM", "Exclude this item from the consequent",
      .scope = OPTIONS_RULES, .is_repeatable = true}, FIELD(items, consequent.excluded_items), SAFE_PATTERN_FLAGS},
    {{"consequent-any", "PATTERN", "Require any of these items in the consequent",
      .scope = OPTIONS_RULES, .is_repeatable = true},
     FIELD(selector, consequent.with_any), SAFE_PATTERN_FLAGS},
    {{"not-consequent-any", "PATTERN", "Exclude these items from the consequent",
      .scope = OPTIONS_RULES, .is_repeatable = true},
     FIELD(selector, consequent.without_any), SAFE_PATTERN_FLAGS},
    {{"min-consequent", "N", "Minimum number of items in the consequent", .scope = OPTIONS_RULES},
     FIELD(number, consequent.min_size), SAFE_PATTERN_FLAGS},
    {{"max-consequent", "N", "Maximum number of items in the consequent (default 1)",
      .scope = OPTIONS_RULES}, FIELD(number, consequent.max_size), SAFE_PATTERN_FLAGS},
    {{"min-confidence", "SHARE", "Minimum confidence, as 80% or 0.8",
      .scope = OPTIONS_MEASURES | OPTIONS_SEQUENCES | OPTIONS_COMPARE},
     FIELD(fraction, min_confidence), SAFE_PATTERN_FLAGS},
    {{"min-lift", "X", "Minimum lift", .scope = OPTIONS_MEASURES | OPTIONS_SEQUENCES | OPTIONS_COMPARE},
     FIELD(fraction, min_lift), SAFE_PATTERN_FLAGS},
    {{"filter", "TEST", "A condition on any measure, such as 'leverage>=0.01'",
      .scope = OPTIONS_MEASURES, .is_repeatable = true}, FIELD(conditions, conditions), SAFE_PATTERN_FLAGS},
    {{"non-redundant", nullptr, "Drop a rule if a subset of its antecedent is as confident",
      .scope = OPTIONS_RULES}, FIELD(flag, omits_redundant_rules), SAFE_PATTERN_FLAGS},
    {{"productive", nullptr, "Only rules in which every antecedent item adds significantly",
      .scope = OPTIONS_RULE_TESTS}, FIELD(flag, requires_productive_rules), SAFE_PATTERN_FLAGS},
    {{"max-fdr", "SHARE", "Maximum false discovery rate among the rules, as 5%",
      .scope = OPTIONS_RULE_TESTS}, FIELD(bound, max_false_discovery_rate), SAFE_PATTERN_FLAGS},
    {{"intervals", nullptr, "Show 95% confidence intervals of support and confidence",
      .scope = OPTIONS_RULE_TESTS}, FIELD(flag, has_confidence_intervals), SAFE_PATTERN_FLAGS},
    {{"sort", "MEASURE", "Rank by this measure first, or by value",
      .scope = OPTIONS_MEASURES | OPTIONS_SEQUENCES | OPTIONS_SELECT_BY_VALUE},
     FIELD(sort_key, sort_measure), SAFE_PATTERN_FLAGS},
    {{"min-value", "X", "Minimum value: the sum of the items' amounts in the pattern's baskets",
      .scope = OPTIONS_SELECT_BY_VALUE}, FIELD(minimum, value), QUERY_OPTION_PRIVACY_SAFE},
    {{"show-value", nullptr, "Show the value of each pattern", .scope = OPTIONS_SHOW_VALUE},
     FIELD(flag, value.is_shown), QUERY_OPTION_PRIVACY_SAFE},
    {{"measures", "A,B", "Additional measures to show, or all",
      .scope = OPTIONS_MEASURES, .is_repeatable = true}, FIELD(measures, measures), SAFE_PATTERN_FLAGS},
    {{"basket", "ITEM", "An item that is in the basket already",
      .scope = OPTIONS_RECOMMEND, .is_repeatable = true}, FIELD(items, basket), SAFE_PATTERN_FLAGS},
    {{"ranking", "NAME", "confidence (default), combined (more accurate) or popularity",
      .scope = OPTIONS_RECOMMEND}, FIELD(ranking, recommendation.ranking),
     QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_NOT_IN_CONSOLE},
    {{"for-basket", "A,B", "One of several baskets to score, as a line of CSV; requires --ranking",
      .scope = OPTIONS_RECOMMEND, .is_repeatable = true},
     FIELD(itemsets, recommendation.baskets), QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_NOT_IN_CONSOLE},
    {{"split", "METHOD", "Select the held-out baskets by hash (default) or by time",
      .scope = OPTIONS_EVALUATE}, FIELD(split_method, evaluation.split_method), 0},
    {{"holdout", "SHARE", "The fraction of baskets to hold out (default 20%)",
      .scope = OPTIONS_EVALUATE}, FIELD(fraction, evaluation.holdout_share), 0},
    {{"holdout-from", "TIME", "Hold out the baskets at or after this time",
      .scope = OPTIONS_EVALUATE}, FIELD(time, evaluation.holdout_start), 0},
    {{"hide", "N", "The number of items to hide from each held-out basket (default 1)",
      .scope = OPTIONS_EVALUATE}, FIELD(number, evaluation.max_hidden_count), 0},
    {{"seed", "N", "The seed of the hash that selects baskets and hidden items",
      .scope = OPTIONS_EVALUATE}, FIELD(number, evaluation.seed), 0},
    {{"itemset", "A,B", "An itemset to count, as one line of CSV",
      .scope = OPTIONS_COUNT, .is_repeatable = true},
     FIELD(itemsets, itemsets_to_count), SAFE_PATTERN_FLAGS},
    {{"site", "SITE", "The site to compare with the others (default: each site)",
      .scope = OPTIONS_CONTRAST}, FIELD(name, contrast_site), QUERY_OPTION_PATTERNS},
    {{"group", "A,B", "The sites to examine", .scope = OPTIONS_COMPARE, .is_repeatable = true},
     FIELD(names, comparison.group_sites), 0},
    {{"against", "C,D", "The sites of the baseline (default: all other sites)",
      .scope = OPTIONS_COMPARE, .is_repeatable = true}, FIELD(names, comparison.baseline_sites), 0},
    {{"split-at", "TIME", "Compare the baskets from this time on with the earlier baskets",
      .scope = OPTIONS_COMPARE}, FIELD(time, comparison.split_time), 0},
    {{"name", "NAME", "The plug-in's name or, when mining files, its library",
      .scope = OPTIONS_PLUGIN}, FIELD(name, plugin.name), 0},
    {{"plugin-version", "V", "The plug-in's version (default: the newest that all sites have)",
      .scope = OPTIONS_PLUGIN}, FIELD(name, plugin.version), 0},
    {{"set", "NAME=VALUE", "A parameter of the plug-in",
      .scope = OPTIONS_PLUGIN, .is_repeatable = true}, FIELD(assignments, plugin.parameters), 0},
    {{"per-site", nullptr, "Show each pattern's count at each site", .scope = OPTIONS_PER_SITE},
     FIELD(flag, has_per_site_counts), QUERY_OPTION_PATTERNS},
    {{"level", "LEVEL", "Mine the groups of one level of the hierarchy, or all levels",
      .scope = OPTIONS_COMMON}, FIELD(name, level), QUERY_OPTION_PRIVACY_SAFE},
    {{"from", "TIME", "Only baskets at or after this time, such as 2024-03-01",
      .scope = OPTIONS_WINDOW}, FIELD(time, from), QUERY_OPTION_DATA},
    {{"before", "TIME", "Only baskets earlier than this time", .scope = OPTIONS_WINDOW},
     FIELD(time, before), QUERY_OPTION_DATA},
    {{"last", "N", "Stream window: each site's last N baskets", .scope = OPTIONS_WINDOW},
     FIELD(number, window.last), QUERY_OPTION_DATA},
    {{"within", "TIME",
      "Stream window: this duration up to the newest basket, as 30s, 5m, 2h or 1d",
      .scope = OPTIONS_WINDOW}, FIELD(span, window.sliding_span_s), QUERY_OPTION_DATA},
    {{"tumbling", "TIME", "Stream window: the last complete period of this duration",
      .scope = OPTIONS_WINDOW}, FIELD(span, window.tumbling_span_s), QUERY_OPTION_DATA},
    {{"periods-back", "N", "With --tumbling, the Nth complete period from the end",
      .scope = OPTIONS_WINDOW}, FIELD(number, window.period_offset), QUERY_OPTION_DATA},
    {{"algorithm", "NAME", "Counting algorithm: auto, apriori or fp-growth",
      .scope = OPTIONS_ALGORITHM},
     FIELD(algorithm, algorithm), QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_EXECUTION},
    {{"threads", "N", "Threads to use (default: all processors)", .scope = OPTIONS_COMMON},
     FIELD(number, threads),
     QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_EXECUTION | QUERY_OPTION_NOT_IN_CONSOLE},
    {{"sites", "A,B", "Query only these sites", .scope = OPTIONS_COMMON, .is_repeatable = true},
     FIELD(names, sites), QUERY_OPTION_DATA},
    {{"allow-missing", nullptr, "Return a result for the other sites if one is down",
      .scope = OPTIONS_COMMON},
     FIELD(flag, allows_missing_sites), QUERY_OPTION_DATA | QUERY_OPTION_EXECUTION},
    {{"refresh", nullptr, "Bypass the result cache", .scope = OPTIONS_COMMON},
     FIELD(flag, bypasses_cache), QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_EXECUTION},
    {{"max-age", "TIME",
      "Accept a cached result up to this age without revalidation, as 30s, 5m, 2h or 1d",
      .scope = OPTIONS_COMMON},
     FIELD(seconds, max_age_s), QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_EXECUTION},
    {{"save", "PATH", "Save the result as a new version of this container",
      .scope = OPTIONS_COMMON},
     FIELD(name, save_target.path), QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_NOT_IN_CONSOLE},
    {{"period-start", "TIME",
      "Start of the data's period, saved with the result, such as 2024-03-01",
      .scope = OPTIONS_COMMON}, FIELD(name, save_target.period_start),
     QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_NOT_IN_CONSOLE},
    {{"period-end", "TIME",
      "End of the data's period, saved with the result; a date includes that day",
      .scope = OPTIONS_COMMON},
     FIELD(name, save_target.period_end), QUERY_OPTION_PRIVACY_SAFE | QUERY_OPTION_NOT_IN_CONSOLE},
};
/* clang-format on */

const Option *query_get_option(size_t index)
{
    return index < G_N_ELEMENTS(option_table) ? &option_table[index].option : nullptr;
}

bool query_kind_from_name(const char *name, QueryKind *query_kind, GError **error)
{
    for (*query_kind = 0; *query_kind < N_QUERY_KINDS; ++*query_kind) {
        if (strcmp(name, pattern_types[*query_kind]->name) == 0)
            return true;
    }
    return error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not a query kind", name);
}

static void *get_field(const Query *query, const OptionBinding *binding)
{
    return (char *)query + binding->offset;
}

static bool is_list_option(const OptionBinding *binding)
{
    return binding->type == &value_items || binding->type == &value_names ||
           binding->type == &value_assignments;
}

Query *query_new(QueryKind query_kind)
{
    Query *query = g_new0(Query, 1);
    query->type = pattern_types[query_kind];
    query->sort_measure = MEASURE_CONFIDENCE;
    query->measures = DEFAULT_MEASURES;
    query->has_per_site_counts = query->type->get_contrast != nullptr;
    query->conditions = g_array_new(FALSE, FALSE, sizeof(Condition));
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        if (is_list_option(&option_table[i]))
            *(GStrv *)get_field(query, &option_table[i]) = g_new0(char *, 1);
        else if (option_table[i].type == &value_selector)
            *(ItemSelector *)get_field(query, &option_table[i]) =
                (ItemSelector){g_new0(char *, 1), g_new0(char *, 1)};
        else if (option_table[i].type == &value_itemsets)
            *(GPtrArray **)get_field(query, &option_table[i]) =
                g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    }
    return query;
}

Query *query_copy(const Query *query)
{
    Query *copy = query_new(query->type->id);
    g_auto(GStrv) name_value_pairs = query_get_settings(query);
    for (GStrv pair = name_value_pairs; *pair != nullptr; pair += 2)
        query_set_option(copy, pair[0], pair[1], nullptr);
    return copy;
}

void query_copy_options(Query *target, const Query *source, QueryOptionFlags flags)
{
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        const OptionBinding *binding = &option_table[i];
        if ((binding->flags & flags) == 0)
            continue;
        g_assert(!binding->option.is_repeatable && binding->type != &value_name);
        memcpy(get_field(target, binding), get_field(source, binding), binding->size);
    }
}

void query_free(Query *query)
{
    if (query == nullptr)
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        if (is_list_option(&option_table[i]))
            g_strfreev(*(GStrv *)get_field(query, &option_table[i]));
        else if (option_table[i].type == &value_selector)
            item_selector_clear(get_field(query, &option_table[i]));
        else if (option_table[i].type == &value_name)
            g_free(*(char **)get_field(query, &option_table[i]));
        else if (option_table[i].type == &value_itemsets)
            g_ptr_array_unref(*(GPtrArray **)get_field(query, &option_table[i]));
    }
    g_array_unref(query->conditions);
    g_free(query);
}

static bool is_proportion(Fraction fraction)
{
    return fraction.numerator >= 0 && fraction.numerator <= fraction.denominator;
}

/*
 * Validates min-support. `text` is needed because "1" is ambiguous, while "1.0" and "100%" are not.
 */
static bool check_support(Fraction support, const char *text, GError **error)
{
    if (support.numerator == 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "min-support must be greater than 0; to list every itemset that occurs, "
                         "use --min-count 1");
    if (support.numerator == support.denominator && strpbrk(text, ".%") == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "1 is ambiguous; use --min-count 1 for one basket, --min-support 1%% for "
                         "one basket in a hundred, or --min-support 100%% for all baskets");
    return is_proportion(support) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "\"%s\" is not between 0 and 100%%; specify a fraction as 2%% or 0.02, and a "
                     "number of baskets as --min-count N",
                     text);
}

/* Adds the sites of both sides to `query->sites`, so that no other site is opened. */
static void select_compared_sites(Query *query)
{
    GStrv site_lists[] = {query->comparison.group_sites, query->comparison.baseline_sites};
    for (size_t i = 0; i < G_N_ELEMENTS(site_lists); i++) {
        for (GStrv name = site_lists[i]; *name != nullptr; name++)
            value_names.parse(&value_names, *name, &query->sites, nullptr);
    }
}

static bool apply_option(Query *query, const OptionBinding *binding, const char *value,
                         GError **error)
{
    if ((binding->option.scope & query->type->option_groups) == 0)
        return error_set(error, ERROR_BAD_REQUEST, "the option does not apply to %s",
                         query->type->name);
    if (value == nullptr && binding->type != &value_flag)
        return error_set(error, ERROR_BAD_REQUEST, "the option requires a value");
    const char *text = value != nullptr ? value : "true";
    void *field = get_field(query, binding);
    if (!binding->type->parse(binding->type, text, field, error))
        return false;
    if (field == &query->min_support)
        return check_support(query->min_support, text, error);
    if (field == &query->min_confidence && !is_proportion(query->min_confidence))
        return error_set(error, ERROR_BAD_REQUEST,
                         "\"%s\" is not between 0 and 100%%; specify the confidence as 80%% or 0.8",
                         text);
    const PatternType *base_type = pattern_types[query->type->id];
    if (base_type->select_variant != nullptr)
        query->type = base_type->select_variant(query);
    /* Measures that sort or filter the rules are added to the output. */
    query->measures |= 1U << query->sort_measure;
    for (guint i = 0; field == &query->conditions && i < query->conditions->len; i++)
        query->measures |= 1U << g_array_index(query->conditions, Condition, i).measure;
    if (query_has_rule_tests(query))
        query->measures |= 1U << MEASURE_ADJUSTED_P;
    if (*query->comparison.baseline_sites != nullptr)
        select_compared_sites(query);
    query->has_per_site_counts |= query->type->get_contrast != nullptr;
    query->value.is_shown |= query_selects_by_value(query);
    return true;
}

static const OptionBinding *find_binding(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        if (strcmp(name, option_table[i].option.name) == 0)
            return &option_table[i];
    }
    return nullptr;
}

const Option *query_find_option(const char *name)
{
    return (const Option *)find_binding(name);
}

QueryOptionFlags query_get_option_flags(const char *name)
{
    const OptionBinding *binding = find_binding(name);
    return binding != nullptr ? binding->flags : 0;
}

bool query_set_option(Query *query, const char *name, const char *value, GError **error)
{
    const OptionBinding *binding = find_binding(name);
    if (binding == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "%s: unknown option", name);
    if (apply_option(query, binding, value, error))
        return true;
    g_prefix_error(error, "%s: ", name);
    return false;
}

bool query_add_itemset(Query *query, const char *name, const char *const *items, GError **error)
{
    g_auto(GStrv) itemset = g_new0(char *, 1);
    if (*items == nullptr)
        return error_set(error, ERROR_BAD_REQUEST, "%s: the itemset has no items", name);
    for (; *items != nullptr; items++) {
        if (!query_value_add_item(&itemset, *items, error)) {
            g_prefix_error(error, "%s: ", name);
            return false;
        }
    }
    g_ptr_array_add(*(GPtrArray **)get_field(query, find_binding(name)), g_steal_pointer(&itemset));
    return true;
}

static void add_itemset_addresses(GPtrArray *item_lists, GPtrArray *itemsets)
{
    for (guint i = 0; i < itemsets->len; i++)
        g_ptr_array_add(item_lists, &itemsets->pdata[i]);
}

GPtrArray *query_get_item_lists(Query *query)
{
    GPtrArray *item_lists = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        if (option_table[i].type == &value_items)
            g_ptr_array_add(item_lists, get_field(query, &option_table[i]));
        else if (option_table[i].type == &value_selector)
            g_ptr_array_add(item_lists,
                            &((ItemSelector *)get_field(query, &option_table[i]))->items);
        else if (option_table[i].type == &value_itemsets)
            add_itemset_addresses(item_lists, *(GPtrArray **)get_field(query, &option_table[i]));
    }
    return item_lists;
}

GPtrArray *query_get_wildcard_lists(Query *query)
{
    GPtrArray *wildcard_lists = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        if (option_table[i].type == &value_selector)
            g_ptr_array_add(wildcard_lists,
                            &((ItemSelector *)get_field(query, &option_table[i]))->wildcards);
    }
    return wildcard_lists;
}

uint32_t query_get_min_count(const Query *query, uint32_t n_baskets)
{
    if (!fraction_is_set(query->min_support))
        return query->min_count;
    return MAX((uint32_t)fraction_multiply_ceil(query->min_support, n_baskets), 1);
}

bool query_check_constraints(const ItemConstraints *constraints, const char *subject,
                             GError **error)
{
    if (constraints->max_size != 0 &&
        MAX(constraints->min_size, g_strv_length(constraints->required_items)) >
            constraints->max_size)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the constraints on the %s require more items than its size limit of %u",
                         subject, constraints->max_size);
    for (GStrv item = constraints->required_items; *item != nullptr; item++) {
        if (g_strv_contains((const char *const *)constraints->excluded_items, *item))
            return error_set(error, ERROR_BAD_REQUEST,
                             "the %s cannot both require and exclude \"%s\"", subject, *item);
    }
    return true;
}

static bool check_window(const Query *query, GError **error)
{
    const Window *window = &query->window;
    bool has_time_range = query->from.is_set || query->before.is_set;
    if ((window->last != 0) + (window->sliding_span_s != 0) + (window->tumbling_span_s != 0) +
            has_time_range >
        1)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "specify only one window: --last, --within, --tumbling, or --from and --before");
    return window->period_offset == 0 || window->tumbling_span_s != 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "periods-back requires tumbling, such as --tumbling 1h");
}

bool query_check(const Query *query, GError **error)
{
    if (fraction_is_set(query->min_support) && query->min_count != 0)
        return error_set(error, ERROR_BAD_REQUEST,
                         "specify --min-support or --min-count, not both");
    if (query->bypasses_cache && query->max_age_s != 0)
        return error_set(error, ERROR_BAD_REQUEST, "specify --refresh or --max-age, not both");
    if (!save_target_check(&query->save_target, error) || !check_window(query, error))
        return false;
    if (query->from.is_set && query->before.is_set && query->from.unix_us >= query->before.unix_us)
        return error_set(error, ERROR_BAD_REQUEST,
                         "the time range is empty; --before is exclusive, so to select one day, "
                         "set it to the next day");
    return query->type->check_query(query, error);
}

GStrv query_get_settings(const Query *query)
{
    g_autoptr(GStrvBuilder) name_value_pairs = g_strv_builder_new();
    for (size_t i = 0; i < G_N_ELEMENTS(option_table); i++) {
        /* Options of different query kinds may share a field. */
        if ((option_table[i].option.scope & query->type->option_groups) == 0)
            continue;
        g_autoptr(GPtrArray) formatted_values = g_ptr_array_new_with_free_func(g_free);
        option_table[i].type->format(option_table[i].type, get_field(query, &option_table[i]),
                                     formatted_values);
        for (guint t = 0; t < formatted_values->len; t++)
            g_strv_builder_add_many(name_value_pairs, option_table[i].option.name,
                                    formatted_values->pdata[t], nullptr);
    }
    return g_strv_builder_end(name_value_pairs);
}
