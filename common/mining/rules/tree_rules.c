#include "common/mining/rules/tree_rules.h"

#include "common/mining/rules/rules.h"
#include "common/query/itemset_storage.h"
#include "common/query/tree_expander.h"

enum { EXPANSION_BATCH_SIZE = 256, CACHE_LINE_BYTES = 64 };

uint32_t tree_rules_find_max_itemset_size(const Tree *tree, uint32_t n_items)
{
    uint32_t max_size = 0;
    TreeCursor cursor;
    bool is_allocated = tree_cursor_init(&cursor, n_items, tree->budget);
    for (size_t i = 0; is_allocated && i < tree->n_blocks; i++) {
        tree_cursor_start(&cursor, tree->blocks[i].data, tree->blocks[i].size);
        while (tree_cursor_next(&cursor)) {
            for (uint64_t mask = cursor.subset_mask; mask != 0; mask &= mask - 1) {
                uint32_t base_size =
                    cursor.n_fixed + lattice_count_items((unsigned)__builtin_ctzll(mask));
                uint32_t size = MIN(base_size + cursor.n_optional_items, tree->sizes.max);
                if (size >= MAX(base_size, tree->sizes.min))
                    max_size = MAX(max_size, size);
            }
        }
    }
    tree_cursor_clear(&cursor);
    return max_size;
}

bool tree_rules_init(TreeRules *rules, const Tree *tree, const RuleSource *source,
                     const Query *query)
{
    uint32_t n_items = dictionary_get_size(source->items);
    *rules = (TreeRules){tree, source->items, source->miner->n_threads,
                         .count_index = rules->count_index};
    return rule_splitter_init(&rules->splitter, source, query,
                              tree_rules_find_max_itemset_size(tree, n_items)) &&
           (rules->count_index.slots != nullptr ||
            tree_count_index_init(&rules->count_index, tree, n_items));
}

void tree_rules_clear(TreeRules *rules)
{
    rule_splitter_clear(&rules->splitter);
    tree_count_index_clear(&rules->count_index);
}

typedef struct {
    const TreeRules *rules;
    const ItemsetSplit *worker_settings;
    ItemsetSplit *splits[PARALLEL_MAX_THREADS];
    TreeExpander *expanders[PARALLEL_MAX_THREADS];
} TreeTraversal;

static void split_itemsets(void *split, const Itemset *itemsets, size_t n_itemsets)
{
    itemset_split_visit_batch(split, itemsets, n_itemsets);
}

static void split_block(void *context, size_t block, unsigned worker)
{
    TreeTraversal *traversal = context;
    const TreeRules *rules = traversal->rules;
    const Tree *tree = rules->tree;
    if (traversal->splits[worker] == nullptr) {
        ItemsetSplit settings = traversal->worker_settings[worker];
        settings.splitter = &rules->splitter;
        settings.count_index = &rules->count_index;
        traversal->splits[worker] = itemset_split_new(&settings);
        traversal->expanders[worker] = tree_expander_new(&(TreeExpanderConfig){
            dictionary_get_size(rules->items), tree->sizes, RANK_INTERVAL_ALL, EXPANSION_BATCH_SIZE,
            split_itemsets, traversal->splits[worker], tree->budget});
    }
    tree_expander_add_block(traversal->expanders[worker], tree->blocks[block].data,
                            tree->blocks[block].size);
    tree_expander_flush(traversal->expanders[worker]);
}

bool tree_rules_visit(const TreeRules *rules, const ItemsetSplit *worker_settings)
{
    TreeTraversal traversal = {rules, .worker_settings = worker_settings};
    parallel_for(rules->n_threads, rules->tree->n_blocks, split_block, &traversal);
    for (unsigned worker = 0; worker < rules->n_threads; worker++) {
        tree_expander_free(traversal.expanders[worker]);
        g_free(traversal.splits[worker]);
    }
    return !budget_is_stopped(rules->tree->budget);
}

typedef struct {
    TreeSink *stream;
    unsigned index;
    uint64_t n_rules;
    _Atomic uint64_t *n_reported_rules; /* The rules of all workers, in whole batches. */
    uint8_t padding[CACHE_LINE_BYTES];  /* Prevents false sharing between workers. */
} StreamWorker;

static void write_rule(const ItemsetSplit *split, const RuleCounts *counts,
                       [[maybe_unused]] RuleSide antecedent, [[maybe_unused]] RuleSide consequent)
{
    StreamWorker *worker = split->context;
    Rule rule = itemset_split_get_rule(split, counts);
    worker->stream->write_rule(worker->stream, worker->index, &rule);
    if (++worker->n_rules % RULE_BATCH_SIZE == 0)
        budget_check_result_count(split->splitter->budget,
                                  *worker->n_reported_rules += RULE_BATCH_SIZE, "rules");
}

bool tree_rules_write_stream(const TreeRules *rules, TreeSink *stream, uint64_t *n_rules)
{
    _Atomic uint64_t n_reported_rules = 0;
    g_autofree StreamWorker *workers = g_new(StreamWorker, rules->n_threads);
    g_autofree ItemsetSplit *settings = g_new(ItemsetSplit, rules->n_threads);
    for (unsigned i = 0; i < rules->n_threads; i++) {
        workers[i] = (StreamWorker){stream, i, .n_reported_rules = &n_reported_rules};
        settings[i] = (ItemsetSplit){.add_rule = write_rule, .context = &workers[i]};
    }
    if (!stream->begin(stream, rules->items, (SizeRange){0}, rules->n_threads) ||
        !tree_rules_visit(rules, settings))
        return false;
    *n_rules = 0;
    for (unsigned i = 0; i < rules->n_threads; i++)
        *n_rules += workers[i].n_rules;
    return budget_check_result_count(rules->tree->budget, *n_rules, "rules") && stream->end(stream);
}

/* The best rules that one worker has found. Each rule has its own copies of both sides. */
typedef struct {
    QueryResult partial_result; /* Its payload is `storage`. */
    ItemsetStorage storage;
    RuleCutoff cutoff;
    size_t n_retained_rules;
} TopWorker;

/* Ranks and truncates the rules of `worker`, and frees the sides of the discarded rules. */
static void compact_rules(TopWorker *worker, const Correction *correction)
{
    QueryResult *partial_result = &worker->partial_result;
    const PayloadType *payload_type = partial_result->query->type->payload_type;
    rules_retain_top(partial_result, correction, &worker->cutoff);
    ItemsetStorage ranked_storage = worker->storage;
    QueryResult ranked_result = *partial_result;
    ranked_result.payload = &ranked_storage;
    worker->n_retained_rules = ranked_storage.rules->length;
    payload_type->init(partial_result);
    payload_type->append_range(partial_result, &ranked_result, 0, worker->n_retained_rules);
    payload_type->clear(&ranked_result);
}

static void add_top_rule(const ItemsetSplit *split, const RuleCounts *counts,
                         [[maybe_unused]] RuleSide antecedent, [[maybe_unused]] RuleSide consequent)
{
    TopWorker *worker = split->context;
    ItemsetList *sides = worker->storage.itemsets;
    Rule rule = itemset_split_get_rule(split, counts);
    RuleEntry entry = {(uint32_t)sides->length, (uint32_t)sides->length + 1, counts->joint_count};
    if (itemset_list_add(sides, rule.antecedent.items, rule.antecedent.size, counts->antecedent) &&
        itemset_list_add(sides, rule.consequent.items, rule.consequent.size, counts->consequent) &&
        rule_list_add(worker->storage.rules, &entry, 1) &&
        worker->storage.rules->length >= 2 * worker->n_retained_rules + RULE_BATCH_SIZE)
        compact_rules(worker, &split->splitter->correction);
}

bool tree_rules_find_top(const TreeRules *rules, RuleCutoff *cutoff, QueryResult *result)
{
    const PayloadType *payload_type = result->query->type->payload_type;
    g_autofree TopWorker *workers = g_new0(TopWorker, rules->n_threads);
    g_autofree ItemsetSplit *settings = g_new(ItemsetSplit, rules->n_threads);
    for (unsigned i = 0; i < rules->n_threads; i++) {
        workers[i].partial_result = (QueryResult){.query = result->query,
                                                  .budget = result->budget,
                                                  .baskets = result->baskets,
                                                  .items = result->items,
                                                  .payload = &workers[i].storage};
        payload_type->init(&workers[i].partial_result);
        rule_cutoff_copy(&workers[i].cutoff, cutoff, result->budget);
        settings[i] = (ItemsetSplit){
            .add_rule = add_top_rule, .context = &workers[i], .cutoff = &workers[i].cutoff};
    }
    payload_type->clear(result);
    payload_type->init(result);
    bool is_complete = tree_rules_visit(rules, settings);
    for (unsigned i = 0; i < rules->n_threads; i++) {
        is_complete =
            is_complete && payload_type->append_range(result, &workers[i].partial_result, 0,
                                                      workers[i].storage.rules->length);
        payload_type->clear(&workers[i].partial_result);
        rule_cutoff_clear(&workers[i].cutoff);
    }
    if (!is_complete)
        return false;
    RuleList *top_rules = itemset_storage_get(result)->rules;
    const Correction *correction = &rules->splitter.correction;
    rules_retain_top(result, correction, cutoff);
    if (correction->length > 0 &&
        correction_reset(&top_rules->correction, correction->length, result->budget))
        memcpy(top_rules->correction.log_factors, correction->log_factors,
               correction->length * sizeof(double));
    return budget_check_result_count(result->budget, top_rules->length, "rules") &&
           !budget_is_stopped(result->budget);
}
