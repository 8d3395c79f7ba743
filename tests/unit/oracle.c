#include "tests/unit/oracle.h"

#include <math.h>

#include "common/base/fisher.h"
#include "common/mining/rules/rules.h"
#include "tests/unit/result_text.h"

enum { MAX_ITEMSET_SIZE = 24, MAX_ITEMSET_COUNT = 1 << 20, NO_ITEM = UINT16_MAX };

typedef struct {
    uint16_t items[MAX_ITEMSET_SIZE]; /* Item ids in ascending order. */
    uint32_t size;
} OracleItemset;

typedef struct {
    OracleItemset itemset, antecedent, consequent;
    /*
     * For a contrast, the contingency table of "contains the itemset" against "belongs to the
     * site".
     */
    RuleCounts counts;
    uint32_t count, site;
} Pattern;

/* The dataset at one level of its hierarchy. */
typedef struct {
    const RandomBaskets *dataset;
    const Query *query;
    uint32_t min_count, n_sites;
    GPtrArray *item_names; /* Item names in lexicographic order. */
    size_t n_words;
    uint64_t *basket_bitmaps; /* For each item, a bitmap of the baskets that contain it. */
    bool *membership_matrix;  /* Group membership matrix, indexed by item and then group. */
} OracleState;

static void oracle_state_clear(OracleState *state)
{
    g_ptr_array_unref(state->item_names);
    g_free(state->basket_bitmaps);
    g_free(state->membership_matrix);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(OracleState, oracle_state_clear)

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static uint16_t find_item_id(const OracleState *state, const char *name)
{
    guint id = 0;
    return g_ptr_array_find_with_equal_func(state->item_names, name, g_str_equal, &id)
               ? (uint16_t)id
               : NO_ITEM;
}

/*
 * Stores the names that `item` maps to at `level` in `names`, most specific first. Returns the
 * number of names.
 */
static size_t get_names_at_level(const RandomBaskets *dataset, const char *level, size_t item,
                                 char **names)
{
    size_t n_names = 0;
    names[n_names++] = dataset->items[item];
    for (size_t i = 0; level != nullptr && i < HIERARCHY_LEVELS; i++) {
        char *group = dataset->groups[i][item];
        if (group != nullptr && strcmp(level, "all") == 0)
            names[n_names++] = group;
        else if (group != nullptr && strcmp(level, hierarchy_level_names[i]) == 0)
            names[0] = group;
    }
    return n_names;
}

static OracleState build_oracle_state(const RandomBaskets *dataset, const char *level)
{
    OracleState state = {dataset, .item_names = g_ptr_array_new(),
                         .n_words = dataset->n_baskets / 64 + 1};
    char *names[HIERARCHY_LEVELS + 1];
    for (size_t item = 0; item < dataset->n_items; item++) {
        for (size_t i = get_names_at_level(dataset, level, item, names); i-- > 0;) {
            if (find_item_id(&state, names[i]) == NO_ITEM)
                g_ptr_array_add(state.item_names, names[i]);
        }
    }
    g_ptr_array_sort(state.item_names, compare_strings);
    size_t n_ids = state.item_names->len;
    state.basket_bitmaps = g_new0(uint64_t, n_ids *state.n_words);
    state.membership_matrix = g_new0(bool, n_ids *n_ids);
    for (size_t item = 0; item < dataset->n_items; item++) {
        for (size_t i = get_names_at_level(dataset, level, item, names); i-- > 0;) {
            size_t id = find_item_id(&state, names[i]);
            for (size_t basket = 0; basket < dataset->n_baskets; basket++)
                state.basket_bitmaps[id * state.n_words + basket / 64] |=
                    (uint64_t)dataset->incidence_matrix[basket * dataset->n_items + item]
                    << basket % 64;
            for (size_t member = 0; member < i; member++)
                state.membership_matrix[find_item_id(&state, names[member]) * n_ids + id] = true;
        }
    }
    return state;
}

/*
 * Returns bitmap word `word` of the baskets that contain both `set` and `extra_item`. `extra_item`
 * is ignored if it equals NO_ITEM.
 */
static uint64_t get_basket_bits(const OracleState *state, const OracleItemset *set,
                                uint16_t extra_item, size_t word)
{
    uint64_t bits = extra_item != NO_ITEM
                        ? state->basket_bitmaps[extra_item * state->n_words + word]
                        : UINT64_MAX;
    for (uint32_t i = 0; i < set->size && bits != 0; i++)
        bits &= set->items[i] != NO_ITEM
                    ? state->basket_bitmaps[set->items[i] * state->n_words + word]
                    : 0;
    return bits;
}

static uint32_t count_baskets_with_item(const OracleState *state, const OracleItemset *set,
                                        uint16_t extra_item)
{
    if (set->size == 0 && extra_item == NO_ITEM)
        return state->dataset->n_baskets;
    uint32_t count = 0;
    for (size_t word = 0; word < state->n_words; word++)
        count += __builtin_popcountll(get_basket_bits(state, set, extra_item, word));
    return count;
}

static uint32_t count_baskets(const OracleState *state, OracleItemset set)
{
    return count_baskets_with_item(state, &set, NO_ITEM);
}

static uint32_t count_site_baskets(const OracleState *state, const OracleItemset *set,
                                   uint32_t site)
{
    if (state->n_sites == 1)
        return count_baskets(state, *set);
    uint32_t count = 0;
    for (size_t basket = state->dataset->starts[site]; basket < state->dataset->starts[site + 1];
         basket++)
        count += (get_basket_bits(state, set, NO_ITEM, basket / 64) >> basket % 64 & 1) != 0;
    return count;
}

static OracleItemset select_subset(const OracleItemset *set, uint32_t mask)
{
    OracleItemset subset = {0};
    for (uint32_t i = 0; i < set->size; i++) {
        if (mask >> i & 1)
            subset.items[subset.size++] = set->items[i];
    }
    return subset;
}

static bool is_group_member(const OracleState *state, size_t member, size_t group)
{
    return state->membership_matrix[member * state->item_names->len + group];
}

static void list_extensions(const OracleState *state, OracleItemset set, const uint16_t *items,
                            size_t n_items, GArray *sets, size_t max_itemsets)
{
    g_autofree uint16_t *frequent_items = g_new(uint16_t, n_items + 1);
    size_t n_frequent = 0;
    for (const uint16_t *item = items; item < items + n_items; item++) {
        bool has_ancestor_relation = false;
        for (uint32_t i = 0; i < set.size; i++)
            has_ancestor_relation |= is_group_member(state, *item, set.items[i]) ||
                                     is_group_member(state, set.items[i], *item);
        if (!has_ancestor_relation &&
            count_baskets_with_item(state, &set, *item) >= state->min_count)
            frequent_items[n_frequent++] = *item;
    }
    for (size_t i = 0; i < n_frequent && sets->len <= max_itemsets; i++) {
        /*
         * An itemset with more than MAX_ITEMSET_SIZE items has more subsets than any caller's
         * `max_itemsets`.
         */
        if (set.size == MAX_ITEMSET_SIZE) {
            g_array_set_size(sets, (guint)max_itemsets + 1);
            return;
        }
        OracleItemset extension = set;
        extension.items[extension.size++] = frequent_items[i];
        g_array_append_val(sets, extension);
        list_extensions(state, extension, frequent_items + i + 1, n_frequent - i - 1, sets,
                        max_itemsets);
    }
}

/*
 * Returns the frequent itemsets that do not contain both an item and its group. Stops once there
 * are more than `max_itemsets`.
 */
static GArray *list_frequent_itemsets(const OracleState *state, size_t max_itemsets)
{
    GArray *sets = g_array_new(FALSE, FALSE, sizeof(OracleItemset));
    g_autofree uint16_t *items = g_new(uint16_t, state->item_names->len);
    for (guint item = 0; item < state->item_names->len; item++)
        items[item] = (uint16_t)item;
    list_extensions(state, (OracleItemset){0}, items, state->item_names->len, sets, max_itemsets);
    return sets;
}

uint32_t oracle_find_threshold(const RandomBaskets *dataset, const char *level, size_t max_itemsets)
{
    g_auto(OracleState) state = build_oracle_state(dataset, level);
    uint32_t low = 1;
    for (uint32_t high = dataset->n_baskets + 1; low < high;) {
        state.min_count = (low + high) / 2;
        g_autoptr(GArray) sets = list_frequent_itemsets(&state, max_itemsets);
        if (sets->len > max_itemsets)
            low = state.min_count + 1;
        else
            high = state.min_count;
    }
    return low;
}

static bool matches_pattern_class(const OracleState *state, const OracleItemset *set,
                                  uint32_t count)
{
    PatternClass kind = state->query->pattern_class;
    for (uint32_t i = 0; kind == KIND_GENERATORS && i < set->size; i++) {
        if (count_baskets(state, select_subset(set, ~(1U << i))) == count)
            return false;
    }
    bool checks_extensions = kind == KIND_CLOSED || kind == KIND_MAXIMAL;
    for (uint16_t item = 0; checks_extensions && item < state->item_names->len; item++) {
        bool is_implied = false;
        for (uint32_t i = 0; i < set->size; i++)
            is_implied |= set->items[i] == item || is_group_member(state, set->items[i], item);
        if (!is_implied && count_baskets_with_item(state, set, item) >=
                               (kind == KIND_CLOSED ? count : state->min_count))
            return false;
    }
    return true;
}

static uint32_t count_named_items(const OracleState *state, const OracleItemset *set, GStrv names)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < set->size; i++)
        count +=
            g_strv_contains((const char *const *)names, state->item_names->pdata[set->items[i]]);
    return count;
}

static bool has_selected_item(const OracleState *state, const OracleItemset *set,
                              const ItemSelector *selector)
{
    for (GStrv wildcard = selector->wildcards; *wildcard != nullptr; wildcard++) {
        for (uint32_t i = 0; i < set->size; i++) {
            if (g_pattern_match_simple(*wildcard, state->item_names->pdata[set->items[i]]))
                return true;
        }
    }
    return count_named_items(state, set, selector->items) > 0;
}

static bool satisfies_constraints(const OracleState *state, const OracleItemset *set,
                                  const ItemConstraints *constraints)
{
    return set->size >= constraints->min_size &&
           (constraints->max_size == 0 || set->size <= constraints->max_size) &&
           count_named_items(state, set, constraints->required_items) ==
               g_strv_length(constraints->required_items) &&
           count_named_items(state, set, constraints->excluded_items) == 0 &&
           (item_selector_is_empty(&constraints->with_any) ||
            has_selected_item(state, set, &constraints->with_any)) &&
           !has_selected_item(state, set, &constraints->without_any);
}

static Rational subtract_rationals(Rational x, Rational y)
{
    return (Rational){x.numerator * y.denominator - y.numerator * x.denominator,
                      x.denominator * y.denominator};
}

static Rational divide_rationals(Rational x, Rational y)
{
    return (Rational){x.numerator * y.denominator, x.denominator * y.numerator};
}

Rational oracle_compute_measure(Measure measure, const RuleCounts *counts)
{
    __int128 n = counts->baskets;
    __int128 a = counts->antecedent;
    __int128 b = counts->consequent;
    __int128 joint_count = counts->joint_count;
    __int128 antecedent_only_count = a - joint_count;
    __int128 consequent_only_count = b - joint_count;
    __int128 union_count = joint_count + antecedent_only_count + consequent_only_count;
    __int128 cross_product_difference =
        joint_count * (n - union_count) - antecedent_only_count * consequent_only_count;
    Rational confidence = {joint_count, a};
    Rational consequent_absence_ratio = {n - b, n};
    Rational leverage = subtract_rationals((Rational){joint_count, n}, (Rational){a * b, n * n});
    const Rational values[N_MEASURES] = {
        [MEASURE_COUNT] = {joint_count, 1},
        [MEASURE_SUPPORT] = {joint_count, n},
        [MEASURE_ANTECEDENT_SUPPORT] = {a, n},
        [MEASURE_CONSEQUENT_SUPPORT] = {b, n},
        [MEASURE_CONFIDENCE] = confidence,
        [MEASURE_LIFT] = divide_rationals(confidence, (Rational){b, n}),
        [MEASURE_LEVERAGE] = leverage,
        [MEASURE_CONVICTION] =
            divide_rationals(consequent_absence_ratio, (Rational){antecedent_only_count, a}),
        [MEASURE_JACCARD] = {joint_count, union_count},
        [MEASURE_KULCZYNSKI] =
            subtract_rationals((Rational){joint_count, 2 * a}, (Rational){-joint_count, 2 * b}),
        [MEASURE_IMBALANCE] = {MAX(antecedent_only_count, consequent_only_count) -
                                   MIN(antecedent_only_count, consequent_only_count),
                               union_count},
        [MEASURE_CERTAINTY] = divide_rationals(subtract_rationals(confidence, (Rational){b, n}),
                                               consequent_absence_ratio),
        [MEASURE_ZHANG] = divide_rationals(
            leverage, (Rational){MAX(joint_count * (n - a), a * consequent_only_count), n * n}),
        [MEASURE_COSINE] = {joint_count * joint_count, a * b},
        [MEASURE_ODDS_RATIO] = {joint_count * (n - union_count),
                                antecedent_only_count * consequent_only_count},
        [MEASURE_CHI_SQUARE] = {n * cross_product_difference * cross_product_difference,
                                a * (n - a) * b * (n - b)},
    };
    return values[measure];
}

#define COMPARE(x, y) (((x) > (y)) - ((x) < (y)))

static bool is_undefined(Rational x)
{
    return x.numerator == 0 && x.denominator == 0;
}

static int compare_rationals(Rational x, Rational y)
{
    return COMPARE(x.numerator * y.denominator, y.numerator * x.denominator);
}

static double compute_log_p(Measure measure, const RuleCounts *rule_counts)
{
    double unadjusted_log_p =
        fisher_compute_log_p(rule_counts->joint_count, rule_counts->antecedent,
                             rule_counts->consequent, rule_counts->baskets);
    return measure == MEASURE_P_VALUE ? unadjusted_log_p
                                      : fmin(0, unadjusted_log_p + rule_counts->log_correction);
}

static bool satisfies_condition(const RuleCounts *counts, Condition condition)
{
    Rational bound = {condition.bound.exact_value.numerator,
                      condition.bound.exact_value.denominator};
    Rational value = oracle_compute_measure(condition.measure, counts);
    if (condition.measure == MEASURE_COSINE)
        bound = (Rational){bound.numerator * MAX(bound.numerator, -bound.numerator),
                           bound.denominator * bound.denominator};
    int comparison = compare_rationals(value, bound);
    if (measure_is_p_value(condition.measure)) {
        double log_p_difference = compute_log_p(condition.measure, counts) -
                                  log(fmax(fraction_to_double(condition.bound.exact_value), 0));
        comparison = (log_p_difference > 1e-11) - (log_p_difference < -1e-11);
    } else if (is_undefined(value)) {
        return false;
    }
    return comparison < 0   ? condition.accepts_less
           : comparison > 0 ? condition.accepts_greater
                            : condition.accepts_equal;
}

static bool is_redundant_rule(const OracleState *state, const Pattern *rule)
{
    for (uint32_t mask = 1; mask + 1 < 1U << rule->antecedent.size; mask++) {
        OracleItemset subset = select_subset(&rule->antecedent, mask);
        uint64_t antecedent_count = count_baskets(state, subset);
        for (uint32_t i = 0; i < rule->consequent.size; i++)
            subset.items[subset.size++] = rule->consequent.items[i];
        if ((uint64_t)count_baskets(state, subset) * rule->counts.antecedent >=
            rule->count * antecedent_count)
            return true;
    }
    return false;
}

static bool is_expected_rule(const OracleState *state, const Pattern *rule)
{
    const Query *query = state->query;
    const Condition minimum_conditions[] = {
        {MEASURE_CONFIDENCE, {query->min_confidence, 0}, false, true, true},
        {MEASURE_LIFT, {query->min_lift, 0}, false, true, true}};
    bool expected = true;
    for (size_t i = 0; i < G_N_ELEMENTS(minimum_conditions); i++)
        expected &= !fraction_is_set(minimum_conditions[i].bound.exact_value) ||
                    satisfies_condition(&rule->counts, minimum_conditions[i]);
    for (guint i = 0; i < query->conditions->len; i++)
        expected &=
            satisfies_condition(&rule->counts, g_array_index(query->conditions, Condition, i));
    return expected && !(query->omits_redundant_rules && is_redundant_rule(state, rule));
}

/* Maps the query's basket to the same hierarchy level as the data. */
static GStrv map_basket_to_level(const OracleState *state)
{
    g_autoptr(GStrvBuilder) basket = g_strv_builder_new();
    g_strv_builder_addv(basket, (const char **)state->query->basket);
    for (size_t item = 0; item < state->dataset->n_items; item++) {
        char *names[HIERARCHY_LEVELS + 2] = {nullptr};
        get_names_at_level(state->dataset, state->query->level, item, names);
        char *item_names[] = {state->dataset->items[item], state->dataset->groups[0][item]};
        for (size_t i = 0; i < G_N_ELEMENTS(item_names); i++) {
            if (item_names[i] != nullptr &&
                g_strv_contains((const char **)state->query->basket, item_names[i]))
                g_strv_builder_addv(basket, (const char **)names + (names[1] != nullptr ? i : 0));
        }
    }
    return g_strv_builder_end(basket);
}

static void add_rules(const OracleState *state, Pattern rule, GStrv basket, GArray *patterns)
{
    const Query *query = state->query;
    ItemConstraints consequent = query->consequent;
    if (consequent.max_size == 0)
        consequent.max_size =
            MAX(MAX(consequent.min_size, g_strv_length(consequent.required_items)), 1);
    for (uint32_t mask = 1; mask + 1 < 1U << rule.itemset.size; mask++) {
        if ((uint32_t)__builtin_popcount(mask) > consequent.max_size)
            continue;
        rule.consequent = select_subset(&rule.itemset, mask);
        rule.antecedent = select_subset(&rule.itemset, ~mask);
        if (!satisfies_constraints(state, &rule.antecedent, &query->antecedent) ||
            !satisfies_constraints(state, &rule.consequent, &consequent) ||
            (query->type->id == QUERY_KIND_RECOMMEND &&
             (count_named_items(state, &rule.antecedent, basket) < rule.antecedent.size ||
              count_named_items(state, &rule.consequent, basket) > 0)))
            continue;
        rule.counts =
            (RuleCounts){rule.count, count_baskets(state, rule.antecedent),
                         count_baskets(state, rule.consequent), state->dataset->n_baskets, 0};
        g_array_append_val(patterns, rule);
    }
}

/* Returns a negative value if `x` ranks before `y`. */
static int compare_by_measure(Measure measure, const RuleCounts *x, const RuleCounts *y)
{
    if (measure_is_p_value(measure))
        return COMPARE(compute_log_p(measure, x), compute_log_p(measure, y));
    Rational left = oracle_compute_measure(measure, x);
    Rational right = oracle_compute_measure(measure, y);
    return is_undefined(left) || is_undefined(right) ? is_undefined(left) - is_undefined(right)
                                                     : compare_rationals(right, left);
}

static void add_contrast(const OracleState *state, Pattern pattern, GArray *patterns)
{
    const RandomBaskets *dataset = state->dataset;
    const char *requested_site = state->query->contrast_site;
    for (uint32_t site = 0; site < dataset->n_sites; site++) {
        RuleCounts table = {count_site_baskets(state, &pattern.itemset, site), pattern.count,
                            dataset->starts[site + 1] - dataset->starts[site], dataset->n_baskets,
                            0};
        if ((requested_site == nullptr || requested_site[1] == (char)('0' + site)) &&
            oracle_compute_measure(MEASURE_LEVERAGE, &table).numerator > 0 &&
            (pattern.counts.joint_count == 0 ||
             compare_by_measure(MEASURE_CHI_SQUARE, &table, &pattern.counts) < 0)) {
            pattern.counts = table;
            pattern.site = site;
        }
    }
    if (pattern.counts.joint_count > 0)
        g_array_append_val(patterns, pattern);
}

static int compare_items(const OracleItemset *x, const OracleItemset *y)
{
    for (uint32_t i = 0; i < MIN(x->size, y->size); i++) {
        if (x->items[i] != y->items[i])
            return COMPARE(x->items[i], y->items[i]);
    }
    return COMPARE(x->size, y->size);
}

static int compare_patterns(const void *left, const void *right, void *context)
{
    const Pattern *x = left;
    const Pattern *y = right;
    const Query *query = context;
    const Measure measures[] = {query->sort_measure, MEASURE_CONFIDENCE, MEASURE_LIFT};
    bool has_rules = x->consequent.size > 0;
    int order = query->type->id == QUERY_KIND_CONTRAST
                    ? compare_by_measure(MEASURE_CHI_SQUARE, &x->counts, &y->counts)
                    : 0;
    for (size_t i = 0; has_rules && order == 0 && i < G_N_ELEMENTS(measures); i++)
        order = compare_by_measure(measures[i], &x->counts, &y->counts);
    order = order != 0 ? order : COMPARE(y->count, x->count);
    order = order != 0 ? order : COMPARE(x->itemset.size, y->itemset.size);
    order = order != 0 ? order : compare_items(&x->antecedent, &y->antecedent);
    order = order != 0 ? order : compare_items(&x->consequent, &y->consequent);
    return order != 0 ? order : compare_items(&x->itemset, &y->itemset);
}

/*
 * Computes the multiple-testing correction. Determines, independently of the miner, whether each
 * item may occur in an antecedent or a consequent. test_significance.c checks the rule counts.
 */
static Correction compute_correction(const OracleState *state, GStrv basket)
{
    const Query *query = state->query;
    SizeRange antecedent_sizes = rules_get_antecedent_sizes(query);
    SizeRange consequent_sizes = rules_get_consequent_sizes(query);
    RuleSpace space = {
        .antecedent_sizes = antecedent_sizes,
        .consequent_sizes = consequent_sizes,
        .rule_sizes = {MAX(query->itemset.min_size, antecedent_sizes.min + consequent_sizes.min),
                       MIN(query->itemset.max_size > 0 ? query->itemset.max_size : UINT32_MAX,
                           antecedent_sizes.max + consequent_sizes.max)}};
    SearchSelectors selectors = search_selectors_from_query(query);
    space.required_selector_mask = search_selectors_get_required_mask(&selectors);
    bool is_recommend_query = query->type->id == QUERY_KIND_RECOMMEND;
    uint32_t min_count = query_get_min_count(query, 1) > 0 ? state->min_count : 1;
    for (guint id = 0; id < state->item_names->len; id++) {
        OracleItemset item = {{(uint16_t)id}, 1};
        if (count_baskets(state, item) < min_count ||
            count_named_items(state, &item, query->itemset.excluded_items) > 0 ||
            has_selected_item(state, &item, &query->itemset.without_any))
            continue;
        bool in_basket = count_named_items(state, &item, basket) > 0;
        bool in_antecedent = count_named_items(state, &item, query->antecedent.required_items) > 0;
        bool in_consequent = count_named_items(state, &item, query->consequent.required_items) > 0;
        bool is_required_item = in_antecedent || in_consequent ||
                                count_named_items(state, &item, query->itemset.required_items) > 0;
        bool is_allowed_in_antecedent =
            !in_consequent && (!is_recommend_query || in_basket) &&
            count_named_items(state, &item, query->antecedent.excluded_items) == 0 &&
            !has_selected_item(state, &item, &query->antecedent.without_any);
        bool is_allowed_in_consequent =
            !in_antecedent && !in_basket &&
            count_named_items(state, &item, query->consequent.excluded_items) == 0 &&
            !has_selected_item(state, &item, &query->consequent.without_any);
        uint8_t selector_flags = 0;
        for (SelectorScope scope = 0; scope < N_SELECTOR_SCOPES; scope++) {
            if (selectors.required[scope] != nullptr &&
                has_selected_item(state, &item, selectors.required[scope]))
                selector_flags |= (uint8_t)(1 << scope);
        }
        RuleItemClass *item_class =
            &space.item_classes[selector_flags * 8 + is_required_item * 4 +
                                is_allowed_in_antecedent * 2 + is_allowed_in_consequent];
        *item_class =
            (RuleItemClass){item_class->n_items + 1, is_required_item, is_allowed_in_antecedent,
                            is_allowed_in_consequent, selector_flags};
        if (is_allowed_in_antecedent && is_allowed_in_consequent)
            ++*(is_required_item ? &space.n_required_either_side : &space.n_optional_either_side);
        else if (is_allowed_in_antecedent)
            ++*(is_required_item ? &space.n_required_antecedent : &space.n_optional_antecedent);
        else if (is_allowed_in_consequent)
            ++*(is_required_item ? &space.n_required_consequent : &space.n_optional_consequent);
    }
    g_autoptr(Budget) budget = budget_new(0, 0);
    Correction correction = {};
    g_assert_true(rule_space_compute_correction(&space, MAX_ITEMSET_SIZE, budget, &correction));
    return correction;
}

static GArray *find_patterns(const OracleState *state)
{
    const Query *query = state->query;
    g_autoptr(GArray) sets = list_frequent_itemsets(state, MAX_ITEMSET_COUNT);
    g_auto(GStrv) basket = map_basket_to_level(state);
    GArray *patterns = g_array_new(FALSE, FALSE, sizeof(Pattern));
    bool has_rules = query->type->id == QUERY_KIND_RULES || query->type->id == QUERY_KIND_RECOMMEND;
    g_assert(sets->len <= MAX_ITEMSET_COUNT);
    for (guint i = 0; i < sets->len; i++) {
        Pattern pattern = {g_array_index(sets, OracleItemset, i), .count = 0};
        pattern.count = count_baskets(state, pattern.itemset);
        if (!satisfies_constraints(state, &pattern.itemset, &query->itemset) ||
            !matches_pattern_class(state, &pattern.itemset, pattern.count))
            continue;
        if (has_rules)
            add_rules(state, pattern, basket, patterns);
        else if (query->type->id == QUERY_KIND_CONTRAST)
            add_contrast(state, pattern, patterns);
        else
            g_array_append_val(patterns, pattern);
    }
    Correction correction = has_rules ? compute_correction(state, basket) : (Correction){};
    guint n_retained = 0;
    for (guint i = 0; i < patterns->len; i++) {
        Pattern *pattern = &g_array_index(patterns, Pattern, i);
        pattern->counts.log_correction =
            correction_get_log_factor(&correction, pattern->itemset.size);
        if (!has_rules || is_expected_rule(state, pattern))
            g_array_index(patterns, Pattern, n_retained++) = *pattern;
    }
    correction_clear(&correction);
    g_array_sort_with_data(g_array_set_size(patterns, n_retained), compare_patterns, (void *)query);
    return patterns;
}

static void append_item_names(GString *out, const OracleState *state, const OracleItemset *set)
{
    for (uint32_t i = 0; i < set->size; i++)
        g_string_append_c(g_string_append(out, state->item_names->pdata[set->items[i]]), ' ');
}

static void append_site_counts(GString *out, const OracleState *state, const OracleItemset *set)
{
    for (uint32_t site = 0; state->query->has_per_site_counts && site < state->n_sites; site++)
        g_string_append_printf(out, " %u", count_site_baskets(state, set, site));
    g_string_append_c(out, '\n');
}

static void append_pattern(GString *out, const OracleState *state, const Pattern *pattern)
{
    const RuleCounts *rule_counts = &pattern->counts;
    if (pattern->consequent.size > 0) {
        append_item_names(out, state, &pattern->antecedent);
        append_item_names(g_string_append(out, "=> "), state, &pattern->consequent);
        result_text_append_rule_counts(out, state->query, rule_counts);
    } else {
        append_item_names(out, state, &pattern->itemset);
        g_string_append_printf(out, "(%u)", pattern->count);
    }
    if (state->query->type->id == QUERY_KIND_CONTRAST) {
        Rational chi_square = oracle_compute_measure(MEASURE_CHI_SQUARE, rule_counts);
        result_text_append_contrast(
            out,
            (Contrast){pattern->site, (double)rule_counts->joint_count / rule_counts->consequent,
                       (double)(rule_counts->antecedent - rule_counts->joint_count) /
                           (rule_counts->baskets - rule_counts->consequent),
                       (double)chi_square.numerator / (double)chi_square.denominator});
    }
    append_site_counts(out, state, &pattern->itemset);
}

static void append_counted_itemset(GString *out, const OracleState *state, GStrv names)
{
    OracleItemset set = {0};
    for (; *names != nullptr; names++) {
        set.items[set.size++] = find_item_id(state, *names);
        g_string_append_printf(out, "%s ", *names);
    }
    g_string_append_printf(out, "(%u)", count_baskets(state, set));
    append_site_counts(out, state, &set);
}

char *oracle_compute_result(const RandomBaskets *dataset, const Query *query, uint32_t min_count,
                            bool is_pooled)
{
    g_auto(OracleState) state = build_oracle_state(dataset, query->level);
    state.query = query;
    state.min_count = min_count;
    state.n_sites = is_pooled ? 1 : dataset->n_sites;
    GString *out = g_string_new(nullptr);
    for (guint i = 0; i < query->itemsets_to_count->len; i++)
        append_counted_itemset(out, &state, query->itemsets_to_count->pdata[i]);
    if (query->type->id == QUERY_KIND_COUNT)
        return g_string_free(out, FALSE);

    g_autoptr(GArray) patterns = find_patterns(&state);
    g_autofree bool *is_item_recommended = g_new0(bool, state.item_names->len);
    for (guint i = 0, n_emitted = 0;
         i < patterns->len && (query->top == 0 || n_emitted < query->top); i++) {
        const Pattern *pattern = &g_array_index(patterns, Pattern, i);
        if (is_item_recommended[pattern->consequent.items[0]])
            continue;
        is_item_recommended[pattern->consequent.items[0]] = query->type->id == QUERY_KIND_RECOMMEND;
        append_pattern(out, &state, pattern);
        n_emitted++;
    }
    return g_string_free(out, FALSE);
}
