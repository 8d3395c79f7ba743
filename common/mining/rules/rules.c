#include "common/mining/rules/rules.h"

#include "common/mining/rules/rule_splitter.h"
#include "common/query/itemset_storage.h"

typedef struct {
    ItemsetSplit *split;
    RuleList *rules;
    /* Number of entries of `rules` already counted against the result limit. */
    size_t n_reported_rules;
    RuleCutoff cutoff;
    size_t n_retained_rules; /* The length of `rules` after it was last ranked and truncated. */
} RuleWorker;

typedef struct {
    RuleSplitter splitter;
    ItemsetList *list;
    const Dictionary *items;
    TreeSink *stream;
    RuleCutoff *cutoff; /* The initial cutoff of each worker, or nullptr if no cutoff applies. */
    _Atomic uint64_t n_rules;
    RuleWorker *rule_workers[PARALLEL_MAX_THREADS];
} RuleDerivation;

static void add_rule(const ItemsetSplit *split, const RuleCounts *counts, RuleSide antecedent,
                     RuleSide consequent)
{
    RuleEntry entry = {antecedent.list_index, consequent.list_index, counts->joint_count};
    rule_list_add(split->context, &entry, 1);
}

static RuleWorker *get_rule_worker(RuleDerivation *derivation, unsigned worker)
{
    if (derivation->rule_workers[worker] != nullptr)
        return derivation->rule_workers[worker];
    RuleWorker *rule_worker = g_new0(RuleWorker, 1);
    rule_worker->rules = rule_list_new(derivation->splitter.budget);
    rule_worker->split = itemset_split_new(
        &(ItemsetSplit){&derivation->splitter, add_rule, .context = rule_worker->rules});
    if (derivation->cutoff != nullptr &&
        rule_cutoff_copy(&rule_worker->cutoff, derivation->cutoff, derivation->splitter.budget))
        rule_worker->split->cutoff = &rule_worker->cutoff;
    return derivation->rule_workers[worker] = rule_worker;
}

/*
 * Counts a worker's new rules against the result limit, and writes the rules to
 * `derivation->stream` unless that is nullptr.
 */
static void report_rules(RuleDerivation *derivation, unsigned worker)
{
    RuleWorker *rule_worker = derivation->rule_workers[worker];
    RuleList *rules = rule_worker->rules;
    uint64_t n_new_rules = rules->length - rule_worker->n_reported_rules;
    uint64_t total = atomic_fetch_add(&derivation->n_rules, n_new_rules) + n_new_rules;
    if (budget_check_result_count(derivation->splitter.budget, total, "rules") &&
        derivation->stream != nullptr) {
        for (size_t i = 0; i < rules->length; i++)
            __builtin_prefetch(&derivation->list->sets[rules->entries[i].antecedent]);
        for (size_t i = 0; i < rules->length; i++)
            __builtin_prefetch(derivation->list->sets[rules->entries[i].antecedent].items);
        for (size_t i = 0; i < rules->length; i++) {
            Rule rule = rule_list_get(rules, i, derivation->list, derivation->splitter.n_baskets);
            rule.counts.log_correction = correction_get_log_factor(
                &derivation->splitter.correction, rule.antecedent.size + rule.consequent.size);
            derivation->stream->write_rule(derivation->stream, worker, &rule);
        }
        rules->length = 0;
    }
    rule_worker->n_reported_rules = rules->length;
}

void rules_retain_top(QueryResult *partial_result, const Correction *correction, RuleCutoff *cutoff)
{
    const ItemsetStorage *storage = itemset_storage_get(partial_result);
    storage->rules->correction = *correction;
    if (partial_result->query->type->payload_type->rank(partial_result, 1))
        rule_cutoff_update(cutoff, storage->rules, storage->itemsets, partial_result->baskets);
    storage->rules->correction = (Correction){};
}

static void retain_top_rules(const RuleDerivation *derivation, RuleList *rules, RuleCutoff *cutoff)
{
    const RuleSplitter *splitter = &derivation->splitter;
    QueryResult partial_result = {
        .query = (Query *)splitter->query,
        .budget = splitter->budget,
        .baskets = splitter->n_baskets,
        .items = (Dictionary *)derivation->items,
        .payload = &(ItemsetStorage){.itemsets = derivation->list, .rules = rules}};
    rules_retain_top(&partial_result, &splitter->correction, cutoff);
}

static void split_itemset(void *context, uint32_t position, SubsetFinder *subset_finder)
{
    RuleDerivation *derivation = context;
    RuleWorker *rule_worker = get_rule_worker(derivation, subset_finder->worker);
    size_t initial_length = rule_worker->rules->length;
    rule_worker->split->subset_finder = subset_finder;
    itemset_split_visit_rules(rule_worker->split, derivation->list->sets[position]);
    if (subset_finder->has_missing_subset)
        rule_worker->rules->length = initial_length;
    if (derivation->cutoff == nullptr) {
        if (rule_worker->rules->length - rule_worker->n_reported_rules >= RULE_BATCH_SIZE)
            report_rules(derivation, subset_finder->worker);
    } else if (rule_worker->rules->length >= 2 * rule_worker->n_retained_rules + RULE_BATCH_SIZE) {
        /* Truncating only after the list has doubled is cheaper than maintaining a heap. */
        retain_top_rules(derivation, rule_worker->rules, &rule_worker->cutoff);
        rule_worker->n_retained_rules = rule_worker->rules->length;
    }
}

/* Frees the workers of `derivation`, and returns their rules. */
static RuleList *merge_worker_rules(RuleDerivation *derivation)
{
    RuleList *all_rules = nullptr;
    for (unsigned worker = 0; worker < PARALLEL_MAX_THREADS; worker++) {
        g_autofree RuleWorker *rule_worker = derivation->rule_workers[worker];
        if (rule_worker == nullptr)
            continue;
        if (derivation->cutoff == nullptr)
            report_rules(derivation, worker);
        rule_cutoff_clear(&rule_worker->cutoff);
        g_free(rule_worker->split);
        g_autoptr(RuleList) worker_rules = rule_worker->rules;
        if (all_rules == nullptr)
            all_rules = g_steal_pointer(&worker_rules);
        else
            rule_list_add(all_rules, worker_rules->entries, worker_rules->length);
    }
    return all_rules != nullptr ? all_rules : rule_list_new(derivation->splitter.budget);
}

RuleList *rules_derive(const RuleSource *source, const Query *query, TreeSink *stream,
                       uint64_t *n_rules)
{
    ItemsetList *list = source->list;
    const Dictionary *items = source->items;
    Miner *miner = source->miner;
    RuleDerivation derivation = {
        .list = list, .items = items, .stream = stream, .cutoff = source->cutoff};
    RuleCutoff open_cutoff = {query, .n_items = dictionary_get_size(items)};
    if (derivation.cutoff == nullptr && rule_cutoff_applies(query))
        derivation.cutoff = &open_cutoff;
    uint32_t max_itemset_size = source->max_itemset_size;
    for (size_t i = 0; i < list->length; i++)
        max_itemset_size = MAX(max_itemset_size, list->sets[i].size);
    if (!rule_splitter_init(&derivation.splitter, source, query, max_itemset_size) ||
        (stream != nullptr && !stream->begin(stream, items, (SizeRange){0}, miner->n_threads))) {
        rule_splitter_clear(&derivation.splitter);
        return nullptr;
    }
    bool is_complete = subsets_visit_itemsets(list, items, miner, split_itemset, &derivation);
    g_autoptr(RuleList) all_rules = merge_worker_rules(&derivation);
    if (derivation.cutoff != nullptr && is_complete) {
        retain_top_rules(&derivation, all_rules, derivation.cutoff);
        budget_check_result_count(miner->budget, all_rules->length, "rules");
    }
    all_rules->correction = derivation.splitter.correction;
    derivation.splitter.correction = (Correction){};
    rule_splitter_clear(&derivation.splitter);
    *n_rules = derivation.n_rules;
    if (stream != nullptr)
        stream->end(stream);
    return is_complete && !budget_is_stopped(miner->budget) ? g_steal_pointer(&all_rules) : nullptr;
}
