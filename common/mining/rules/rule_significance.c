/*
 * Productive rules follow Webb, "Discovering significant patterns" (2007). False-discovery control
 * is the step-up procedure of Benjamini and Hochberg (1995), with the layer weights of
 * correction.h.
 */
#include "common/mining/rules/rule_significance.h"

#include <math.h>

#include "common/base/error.h"
#include "common/base/proportion.h"
#include "common/base/sort.h"
#include "common/query/subsets.h"

constexpr double DEFAULT_SIGNIFICANCE_LEVEL = 0.05;
constexpr size_t RULE_CHUNK_SIZE = 4096;

/* The rules that have passed all tests so far. */
typedef struct {
    const Query *query;
    const RuleSource *source;
    RuleList *rules;
    /* For each rule, the natural logarithm of its highest adjusted p-value, without the cap at 1.
     */
    double *adjusted_log_ps;
} RuleCandidates;

static bool check_error_rate(Bound rate, const char *option_name, GError **error)
{
    return !bound_is_set(rate) || (rate.value > 0 && rate.value <= 1) ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--%s must be greater than 0 and at most 100%%, such as 5%% or 0.05",
                     option_name);
}

bool rule_significance_check_query(const Query *query, GError **error)
{
    if (bound_is_set(query->significance_level) && bound_is_set(query->max_false_discovery_rate))
        return error_set(error, ERROR_BAD_REQUEST, "specify --significance or --max-fdr, not both");
    return check_error_rate(query->significance_level, "significance", error) &&
           check_error_rate(query->max_false_discovery_rate, "max-fdr", error);
}

double rule_significance_get_level(const Query *query)
{
    return bound_is_set(query->significance_level) ? (double)query->significance_level.value
                                                   : DEFAULT_SIGNIFICANCE_LEVEL;
}

bool rule_significance_describe_space(const Query *query, Miner *miner, const SearchSpec *search,
                                      RuleSpace *space)
{
    SearchSpec item_search = {
        KIND_ALL, search->min_count, {1, 1}, .excluded_items = search->excluded_items};
    g_autoptr(Tree) tree = tree_new(miner->budget);
    g_autoptr(Dictionary) items =
        miner->search(miner, &item_search, &tree->sink, &tree->n_itemsets);
    g_autoptr(ItemsetList) singletons =
        items != nullptr ? itemset_list_from_tree(tree, items, miner->n_threads) : nullptr;
    return singletons != nullptr &&
           rules_describe_space(query, singletons, items, search->sizes, miner->budget, space);
}

static Rule get_candidate_rule(const RuleCandidates *candidates, size_t index)
{
    return rule_list_get(candidates->rules, index, candidates->source->list,
                         candidates->source->miner->n_baskets);
}

/* Tests the rules of `chunk` for a positive association between antecedent and consequent. */
static void test_associations(void *context, size_t chunk, [[maybe_unused]] unsigned worker)
{
    const RuleCandidates *candidates = context;
    size_t end = MIN((chunk + 1) * RULE_CHUNK_SIZE, candidates->rules->length);
    for (size_t i = chunk * RULE_CHUNK_SIZE; i < end; i++) {
        RuleCounts counts = get_candidate_rule(candidates, i).counts;
        Proportion rule_sample = {counts.joint_count, counts.antecedent};
        Proportion other_baskets = {counts.consequent - counts.joint_count,
                                    counts.baskets - counts.antecedent};
        candidates->adjusted_log_ps[i] =
            counts.log_correction + proportion_compute_one_sided_log_p(rule_sample, other_baskets);
    }
}

/* Returns the logarithm of the highest adjusted p-value that the step-up procedure accepts. */
static double find_step_up_cutoff(const RuleCandidates *candidates)
{
    size_t rule_count = candidates->rules->length;
    double log_rate = (double)logl(candidates->query->max_false_discovery_rate.value);
    /* Element k counts the rules that are accepted only if k or more rules are accepted. */
    budget_auto size_t *rank_histogram =
        budget_alloc0(candidates->rules->budget, rule_count + 1, sizeof *rank_histogram);
    if (rank_histogram == nullptr)
        return -INFINITY;
    for (size_t i = 0; i < rule_count; i++) {
        double min_rank = fmax(ceil(exp(candidates->adjusted_log_ps[i] - log_rate)), 1);
        if (min_rank <= (double)rule_count)
            rank_histogram[(size_t)min_rank]++;
    }
    double cutoff = -INFINITY;
    for (size_t rank = 1, accepted_count = 0; rank <= rule_count; rank++) {
        accepted_count += rank_histogram[rank];
        if (accepted_count >= rank)
            cutoff = log_rate + log((double)rank);
    }
    return cutoff;
}

static void remove_insignificant_rules(RuleCandidates *candidates)
{
    double level = rule_significance_get_level(candidates->query);
    double cutoff = bound_is_set(candidates->query->max_false_discovery_rate)
                        ? find_step_up_cutoff(candidates)
                    : level < 1 ? log(level)
                                : INFINITY;
    RuleList *rules = candidates->rules;
    size_t retained_count = 0;
    for (size_t i = 0; i < rules->length; i++) {
        if (candidates->adjusted_log_ps[i] > cutoff)
            continue;
        candidates->adjusted_log_ps[retained_count] = candidates->adjusted_log_ps[i];
        rules->entries[retained_count++] = rules->entries[i];
    }
    rules->length = retained_count;
}

static const IndexSlot *find_subset(SubsetFinder *finder, const uint32_t *items, uint32_t size)
{
    return subsets_find_slot(finder, itemset_index_hash(finder->index, items, size), items, size);
}

/*
 * Returns the logarithm of the p-value for the hypothesis that the antecedent item at `position`
 * does not raise the confidence of `rule`, or -INFINITY if `finder` lacks a count. `item_buffer`
 * must have room for the items of `rule`.
 */
static double test_antecedent_item(const Rule *rule, uint32_t position, SubsetFinder *finder,
                                   uint32_t *item_buffer)
{
    uint32_t size = 0;
    for (uint32_t i = 0; i < rule->antecedent.size; i++) {
        if (i != position)
            item_buffer[size++] = rule->antecedent.items[i];
    }
    const IndexSlot *antecedent_slot = find_subset(finder, item_buffer, size);
    for (uint32_t i = 0; i < rule->consequent.size; i++)
        item_buffer[size++] = rule->consequent.items[i];
    sort_with_insertion_sort(item_buffer, size);
    const IndexSlot *union_slot = find_subset(finder, item_buffer, size);
    if (antecedent_slot == nullptr || union_slot == nullptr)
        return -INFINITY;
    Proportion with_item = {rule->counts.joint_count, rule->counts.antecedent};
    Proportion without_item = {union_slot->count - with_item.success_count,
                               antecedent_slot->count - with_item.trial_count};
    return proportion_compute_one_sided_log_p(with_item, without_item);
}

/* Raises the p-value of each candidate to the highest p-value of its antecedent items. */
static void test_antecedent_items(const RuleCandidates *candidates, SubsetFinder *finder,
                                  uint32_t *item_buffer)
{
    for (size_t i = 0;
         i < candidates->rules->length && !budget_is_stopped(candidates->rules->budget); i++) {
        Rule rule = get_candidate_rule(candidates, i);
        /* For an antecedent of one item, this test equals that of test_associations(). */
        for (uint32_t position = 0; rule.antecedent.size > 1 && position < rule.antecedent.size;
             position++)
            candidates->adjusted_log_ps[i] =
                fmax(candidates->adjusted_log_ps[i],
                     rule.counts.log_correction +
                         test_antecedent_item(&rule, position, finder, item_buffer));
    }
}

/* Runs test_antecedent_items(), and repeats it after counting any subsets that were not mined. */
static bool test_productivity(const RuleCandidates *candidates)
{
    const RuleSource *source = candidates->source;
    Miner *miner = source->miner;
    uint32_t item_count = dictionary_get_size(source->items);
    g_autoptr(ItemsetIndex) index = itemset_index_new(source->list, item_count);
    budget_auto uint32_t *item_buffer = budget_alloc(miner->budget, item_count, sizeof(uint32_t));
    while (!budget_is_stopped(miner->budget) && itemset_index_update(index, miner->n_threads)) {
        g_autoptr(ItemsetList) missing_subsets = itemset_list_new(miner->budget);
        test_antecedent_items(
            candidates, &(SubsetFinder){index, .missing_subsets = missing_subsets}, item_buffer);
        if (missing_subsets->length == 0 ||
            !miner->count(miner, source->items, missing_subsets->sets, missing_subsets->length,
                          nullptr) ||
            !itemset_list_append_all(source->list, missing_subsets))
            break;
    }
    return !budget_is_stopped(miner->budget);
}

RuleList *rule_significance_derive_rules(const RuleSource *source, const Query *query)
{
    Query unlimited_query = *query;
    unlimited_query.top = 0;
    uint64_t rule_count = 0;
    g_autoptr(RuleList) rules = rules_derive(source, &unlimited_query, nullptr, &rule_count);
    Miner *miner = source->miner;
    budget_auto double *adjusted_log_ps =
        rules != nullptr ? budget_alloc(miner->budget, rules->length, sizeof(double)) : nullptr;
    if (adjusted_log_ps == nullptr)
        return nullptr;
    RuleCandidates candidates = {query, source, rules, adjusted_log_ps};
    parallel_for(miner->n_threads, (rules->length + RULE_CHUNK_SIZE - 1) / RULE_CHUNK_SIZE,
                 test_associations, &candidates);
    remove_insignificant_rules(&candidates);
    if (query->requires_productive_rules && test_productivity(&candidates))
        remove_insignificant_rules(&candidates);
    return budget_is_stopped(miner->budget) ? nullptr : g_steal_pointer(&rules);
}
