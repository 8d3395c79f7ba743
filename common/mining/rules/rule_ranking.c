/*
 * A sample sort. The first derivation counts the rules and samples their sort keys. Each pass then
 * derives all rules again, retains the keys between two sample keys, and sorts them in buckets.
 *
 * A key is a bit string of fixed width, from which the rule is decoded. Its fields are in the order
 * of rule_payload.c: the sort measure, confidence, consequent count, joint count, size and items.
 * Each item is stored as its id + 1, and a zero separates the antecedent from the consequent.
 */
#include "common/mining/rules/rule_ranking.h"

#include "common/base/key_sort.h"
#include "common/base/scoped_lock.h"
#include "common/mining/rules/tree_rules.h"

enum {
    /* Each pass repeats the derivation, so passes are either few or fill MIN_PASS_BYTES. */
    TARGET_PASS_COUNT = 12,
    MIN_PASS_BYTES = 18 << 20,
    BUCKETS_PER_PASS = 64,
    MAX_SAMPLE_KEYS = 1 << 16,
    CACHE_LINE_BYTES = 64,
};

typedef struct RuleRanking RuleRanking;

typedef struct {
    RuleRanking *ranking;
    Buffer keys;      /* The sample, or the keys that are not yet in their buckets. */
    uint64_t n_rules; /* The number of derived rules while sampling, and otherwise of `keys`. */
    unsigned sample_shift; /* The sample contains about one in 2^`sample_shift` rules. */
    uint8_t key_buckets[RULE_BATCH_SIZE];
    Buffer decoded_rules, decoded_items;
    uint8_t padding[CACHE_LINE_BYTES]; /* Prevents false sharing between workers. */
} RankingWorker;

struct RuleRanking {
    RuleSequence sequence;
    Tree *tree;
    TreeRules rules;
    /* The widths of the fields of a key. `measure_bits` is zero if the measure is confidence. */
    unsigned measure_bits, count_bits, size_bits, item_bits;
    size_t key_width;     /* The number of words in a key. */
    uint64_t prefix_mask; /* The bits of a key's first word that precede the size. */
    RankingWorker *workers;
    _Atomic uint64_t n_reported_rules;
    Buffer sample;
    bool is_sample_complete; /* Whether `sample` contains every rule. */
    size_t n_passes, next_pass;

    /* Bucket i has the keys from `bounds[i]` to before `bounds[i + 1]`. nullptr is unbounded. */
    const uint64_t *bounds[BUCKETS_PER_PASS + 1];
    Buffer buckets[BUCKETS_PER_PASS];
    pthread_mutex_t bucket_lock;
};

bool rule_ranking_applies(const Query *query)
{
    bool has_p_value = measure_is_p_value(query->sort_measure);
    for (guint i = 0; i < query->conditions->len; i++)
        has_p_value |= measure_is_p_value(g_array_index(query->conditions, Condition, i).measure);
    return !has_p_value && !query->omits_redundant_rules;
}

/* Writes the `width` bits of `value` to the zeroed `key` at `*offset`, which is advanced. */
static inline void put_bits(uint64_t *key, size_t *offset, uint64_t value, unsigned width)
{
    uint64_t aligned_value = value << (64 - width);
    key[*offset / 64] |= aligned_value >> *offset % 64;
    if (*offset % 64 > 0 && *offset % 64 + width > 64)
        key[*offset / 64 + 1] = aligned_value << (64 - *offset % 64);
    *offset += width;
}

static inline uint64_t read_bits(const uint64_t *key, size_t *offset, unsigned width)
{
    uint64_t aligned_value = key[*offset / 64] << *offset % 64;
    if (*offset % 64 > 0 && *offset % 64 + width > 64)
        aligned_value |= key[*offset / 64 + 1] >> (64 - *offset % 64);
    *offset += width;
    return aligned_value >> (64 - width);
}

/*
 * Returns `joint_count` * 2^(2 * `count_bits`) / `divisor`. The quotient orders confidences exactly
 * if `divisor` is the antecedent's count, and dividing by that quotient restores the count.
 */
static inline uint64_t divide_scaled_count(uint32_t joint_count, unsigned count_bits,
                                           uint64_t divisor)
{
    return 3 * count_bits <= 64
               ? ((uint64_t)joint_count << 2 * count_bits) / divisor
               : (uint64_t)(((unsigned __int128)joint_count << 2 * count_bits) / divisor);
}

/* Writes the fields that precede the items to the zeroed `key`, and returns their width. */
static inline size_t encode_prefix(const RuleRanking *ranking, const RuleCounts *counts,
                                   uint32_t size, uint64_t *key)
{
    unsigned count_bits = ranking->count_bits;
    size_t offset = 0;
    if (ranking->measure_bits > 0)
        put_bits(key, &offset,
                 measure_get_rank_key(ranking->rules.splitter.query->sort_measure, counts), 64);
    put_bits(key, &offset,
             ~divide_scaled_count(counts->joint_count, count_bits, counts->antecedent),
             2 * count_bits + 1);
    put_bits(key, &offset, counts->consequent, count_bits);
    put_bits(key, &offset, ~counts->joint_count, count_bits);
    put_bits(key, &offset, size, ranking->size_bits);
    return offset;
}

/* Returns the bits within `prefix_mask` of the first word of the key of a rule with `counts`. */
static inline uint64_t compute_first_word(const RuleRanking *ranking, const RuleCounts *counts)
{
    if (ranking->measure_bits > 0)
        return measure_get_rank_key(ranking->rules.splitter.query->sort_measure, counts);
    unsigned count_bits = ranking->count_bits;
    uint64_t word = ~divide_scaled_count(counts->joint_count, count_bits, counts->antecedent)
                    << (63 - 2 * count_bits);
    uint64_t count_fields = ((uint64_t)counts->consequent << count_bits |
                             (~counts->joint_count & ((UINT64_C(1) << count_bits) - 1)))
                            << (64 - 2 * count_bits);
    return word | count_fields >> (2 * count_bits + 1);
}

/* Writes the key of the current rule of `split` after `worker->keys`. Returns it, or nullptr. */
static inline uint64_t *encode_key(RankingWorker *worker, const ItemsetSplit *split,
                                   const RuleCounts *counts)
{
    const RuleRanking *ranking = worker->ranking;
    size_t key_bytes = ranking->key_width * sizeof(uint64_t);
    uint64_t *key = (uint64_t *)buffer_reserve(&worker->keys, key_bytes);
    if (key == nullptr)
        return nullptr;
    memset(key, 0, key_bytes);
    size_t offset = encode_prefix(ranking, counts, split->itemset.size, key);
    unsigned item_bits = ranking->item_bits;
    Rule rule = itemset_split_get_rule(split, counts);
    for (uint32_t i = 0; i < rule.antecedent.size; i++)
        put_bits(key, &offset, rule.antecedent.items[i] + 1, item_bits);
    offset += item_bits;
    for (uint32_t i = 0; i < rule.consequent.size; i++)
        put_bits(key, &offset, rule.consequent.items[i] + 1, item_bits);
    return key;
}

/* Decodes the counts of `key`, and sets `*offset` to the index of the following bit. */
static inline RuleCounts decode_counts(const RuleRanking *ranking, const uint64_t *key,
                                       size_t *offset)
{
    unsigned count_bits = ranking->count_bits;
    uint64_t ratio_mask = UINT64_MAX >> (63 - 2 * count_bits);
    *offset = ranking->measure_bits;
    uint64_t confidence = read_bits(key, offset, 2 * count_bits + 1) ^ ratio_mask;
    RuleCounts counts = {.consequent = (uint32_t)read_bits(key, offset, count_bits),
                         .baskets = ranking->rules.splitter.n_baskets};
    counts.joint_count =
        (uint32_t)(read_bits(key, offset, count_bits) ^ ratio_mask >> (count_bits + 1));
    counts.antecedent = (uint32_t)divide_scaled_count(counts.joint_count, count_bits, confidence);
    return counts;
}

/* Decodes `key`, and stores the items of both sides in `items`. */
static inline Rule decode_key(const RuleRanking *ranking, const uint64_t *key, uint32_t *items)
{
    const RuleSplitter *splitter = &ranking->rules.splitter;
    unsigned item_bits = ranking->item_bits;
    size_t offset = 0;
    RuleCounts counts = decode_counts(ranking, key, &offset);
    uint32_t size = (uint32_t)read_bits(key, &offset, ranking->size_bits);
    counts.log_correction = correction_get_log_factor(&splitter->correction, size);
    uint32_t antecedent_size = 0;
    for (uint32_t i = 0; i <= size; i++) {
        items[i] = (uint32_t)read_bits(key, &offset, item_bits) - 1;
        antecedent_size = items[i] == UINT32_MAX ? i : antecedent_size;
    }
    return (Rule){{items, antecedent_size, counts.antecedent},
                  {items + antecedent_size + 1, size - antecedent_size, counts.consequent},
                  counts};
}

static inline bool is_key_less(const uint64_t *left, const uint64_t *right, size_t key_width)
{
    size_t word = 0;
    while (word + 1 < key_width && left[word] == right[word])
        word++;
    return left[word] < right[word];
}

/* Returns a pseudo-random decision for element `index` that is true once in 2^`shift` times. */
static inline bool is_sampled(uint64_t index, unsigned shift)
{
    uint64_t hash = index * UINT64_C(0x9E3779B97F4A7C15);
    return (hash ^ hash >> 32) * UINT64_C(0xBF58476D1CE4E5B9) <= UINT64_MAX >> shift;
}

/* Discards about half of the sample of `worker`. */
static void halve_sample(RankingWorker *worker)
{
    size_t key_bytes = worker->ranking->key_width * sizeof(uint64_t);
    size_t n_keys = worker->keys.size / key_bytes;
    worker->sample_shift++;
    worker->keys.size = 0;
    for (size_t i = 0; i < n_keys; i++) {
        if (!is_sampled(i | (uint64_t)worker->sample_shift << 48, 1))
            continue;
        memmove(worker->keys.data + worker->keys.size, worker->keys.data + i * key_bytes,
                key_bytes);
        worker->keys.size += key_bytes;
    }
}

static void sample_rule(const ItemsetSplit *split, const RuleCounts *counts,
                        [[maybe_unused]] RuleSide antecedent, [[maybe_unused]] RuleSide consequent)
{
    RankingWorker *worker = split->context;
    RuleRanking *ranking = worker->ranking;
    if (++worker->n_rules % RULE_BATCH_SIZE == 0)
        budget_check_result_count(split->splitter->budget,
                                  ranking->n_reported_rules += RULE_BATCH_SIZE, "rules");
    if (!is_sampled(worker->n_rules, worker->sample_shift) ||
        encode_key(worker, split, counts) == nullptr)
        return;
    size_t key_bytes = ranking->key_width * sizeof(uint64_t);
    worker->keys.size += key_bytes;
    if (worker->keys.size * ranking->rules.n_threads > MAX_SAMPLE_KEYS * key_bytes)
        halve_sample(worker);
}

static void flush_keys(RankingWorker *worker)
{
    RuleRanking *ranking = worker->ranking;
    size_t key_bytes = ranking->key_width * sizeof(uint64_t);
    MUTEX_LOCK_SCOPED(&ranking->bucket_lock);
    for (size_t i = 0; i * key_bytes < worker->keys.size; i++)
        buffer_append(&ranking->buckets[worker->key_buckets[i]], worker->keys.data + i * key_bytes,
                      key_bytes);
    worker->keys.size = worker->n_rules = 0;
}

/* Retains the key of the current rule of `split` if it belongs to the current pass. */
static void collect_rule(const ItemsetSplit *split, const RuleCounts *counts,
                         [[maybe_unused]] RuleSide antecedent, [[maybe_unused]] RuleSide consequent)
{
    RankingWorker *worker = split->context;
    const RuleRanking *ranking = worker->ranking;
    const uint64_t *first_key = ranking->bounds[0];
    const uint64_t *end_key = ranking->bounds[BUCKETS_PER_PASS];
    uint64_t first_word = compute_first_word(ranking, counts);
    if ((first_key != nullptr && first_word < (*first_key & ranking->prefix_mask)) ||
        (end_key != nullptr && first_word > *end_key))
        return;
    size_t key_width = ranking->key_width;
    const uint64_t *key = encode_key(worker, split, counts);
    if (key == nullptr || (first_key != nullptr && is_key_less(key, first_key, key_width)) ||
        (end_key != nullptr && !is_key_less(key, end_key, key_width)))
        return;
    unsigned bucket = 0;
    for (unsigned step = BUCKETS_PER_PASS / 2; step > 0; step /= 2)
        bucket += is_key_less(key, ranking->bounds[bucket + step], key_width) ? 0 : step;
    worker->key_buckets[worker->n_rules] = (uint8_t)bucket;
    worker->keys.size += key_width * sizeof *key;
    if (++worker->n_rules == RULE_BATCH_SIZE)
        flush_keys(worker);
}

static bool derive_rules(RuleRanking *ranking, ItemsetSplit common_settings)
{
    g_autofree ItemsetSplit *settings = g_new(ItemsetSplit, ranking->rules.n_threads);
    for (unsigned i = 0; i < ranking->rules.n_threads; i++) {
        settings[i] = common_settings;
        settings[i].context = &ranking->workers[i];
    }
    return tree_rules_visit(&ranking->rules, settings);
}

static inline size_t count_keys(const RuleRanking *ranking, const Buffer *keys)
{
    return keys->size / (ranking->key_width * sizeof(uint64_t));
}

/* Sorts the `n_buffers` `key_buffers`, at most BUCKETS_PER_PASS. Returns the number of keys. */
static size_t sort_keys(const RuleRanking *ranking, const Buffer *key_buffers, size_t n_buffers)
{
    KeyArray arrays[BUCKETS_PER_PASS];
    size_t n_keys = 0;
    for (size_t i = 0; i < n_buffers; i++) {
        arrays[i] = (KeyArray){(uint64_t *)key_buffers[i].data,
                               count_keys(ranking, &key_buffers[i]), (uint32_t)ranking->key_width};
        n_keys += arrays[i].length;
    }
    key_sort_arrays(arrays, n_buffers, ranking->rules.n_threads, ranking->tree->budget);
    return n_keys;
}

/* Fills the sorted `ranking->sample`, chooses the number of passes, and counts the rules. */
static uint64_t sample_rules(RuleRanking *ranking)
{
    derive_rules(ranking, (ItemsetSplit){.add_rule = sample_rule});
    uint64_t n_rules = 0;
    unsigned sample_shift = 0;
    for (unsigned i = 0; i < ranking->rules.n_threads; i++)
        sample_shift = MAX(sample_shift, ranking->workers[i].sample_shift);
    for (unsigned i = 0; i < ranking->rules.n_threads; i++) {
        RankingWorker *worker = &ranking->workers[i];
        while (worker->sample_shift < sample_shift)
            halve_sample(worker);
        buffer_append(&ranking->sample, worker->keys.data, worker->keys.size);
        buffer_clear(&worker->keys);
        worker->keys = (Buffer){.budget = ranking->tree->budget};
        n_rules += worker->n_rules;
        worker->n_rules = 0;
    }
    sort_keys(ranking, &ranking->sample, 1);
    ranking->is_sample_complete = sample_shift == 0;
    size_t n_full_passes = n_rules * ranking->key_width * sizeof(uint64_t) / MIN_PASS_BYTES;
    ranking->n_passes = ranking->is_sample_complete ? 1 : MIN(n_full_passes + 1, TARGET_PASS_COUNT);
    budget_check_result_count(ranking->tree->budget, n_rules, "rules");
    return n_rules;
}

/*
 * Returns the settings that derive the rules of the current pass. Rules of equal confidence are
 * ordered by their consequent's count, so a pass within one confidence skips most consequents.
 */
static ItemsetSplit make_pass_settings(const RuleRanking *ranking)
{
    ItemsetSplit settings = {.add_rule = collect_rule};
    const uint64_t *first_key = ranking->bounds[0];
    const uint64_t *end_key = ranking->bounds[BUCKETS_PER_PASS];
    if (ranking->measure_bits > 0 || end_key == nullptr)
        return settings;
    size_t offset = 0;
    RuleCounts end_counts = decode_counts(ranking, end_key, &offset);
    /* The first pass starts at a confidence of 1. */
    RuleCounts first_counts = first_key != nullptr
                                  ? decode_counts(ranking, first_key, &offset)
                                  : (RuleCounts){.joint_count = 1, .antecedent = 1};
    if ((uint64_t)first_counts.joint_count * end_counts.antecedent ==
        (uint64_t)end_counts.joint_count * first_counts.antecedent) {
        settings.min_consequent_count = first_counts.consequent;
        settings.max_consequent_count = end_counts.consequent;
    }
    return settings;
}

/* Fills the buckets with the unsorted keys of pass `pass`. */
static void fill_buckets(RuleRanking *ranking, size_t pass)
{
    if (ranking->is_sample_complete) {
        ranking->buckets[0] = ranking->sample;
        ranking->sample = (Buffer){};
        return;
    }
    size_t n_buckets = ranking->n_passes * BUCKETS_PER_PASS;
    for (size_t i = 0; i <= BUCKETS_PER_PASS; i++) {
        size_t bucket = pass * BUCKETS_PER_PASS + i;
        size_t sample_index = count_keys(ranking, &ranking->sample) * bucket / n_buckets;
        ranking->bounds[i] =
            bucket > 0 && bucket < n_buckets
                ? (const uint64_t *)ranking->sample.data + sample_index * ranking->key_width
                : nullptr;
    }
    for (size_t i = 0; i < BUCKETS_PER_PASS; i++)
        ranking->buckets[i].size = 0;
    derive_rules(ranking, make_pass_settings(ranking));
    for (unsigned i = 0; i < ranking->rules.n_threads; i++)
        flush_keys(&ranking->workers[i]);
}

static size_t run_pass(RuleSequence *sequence)
{
    RuleRanking *ranking = (RuleRanking *)sequence;
    size_t n_rules = 0;
    while (n_rules == 0 && ranking->next_pass < ranking->n_passes) {
        fill_buckets(ranking, ranking->next_pass++);
        n_rules = sort_keys(ranking, ranking->buckets, BUCKETS_PER_PASS);
    }
    return budget_is_stopped(ranking->tree->budget) ? 0 : n_rules;
}

static const Rule *read_rules(RuleSequence *sequence, unsigned worker_index, size_t start,
                              size_t n_rules)
{
    const RuleRanking *ranking = (const RuleRanking *)sequence;
    RankingWorker *worker = &ranking->workers[worker_index];
    size_t max_items = n_rules * (ranking->rules.splitter.max_itemset_size + 1);
    Rule *rules = (Rule *)buffer_reserve(&worker->decoded_rules, n_rules * sizeof *rules);
    uint32_t *items = (uint32_t *)buffer_reserve(&worker->decoded_items, max_items * sizeof *items);
    if (rules == nullptr || items == nullptr)
        return nullptr;
    size_t n_decoded_rules = 0;
    for (const Buffer *bucket = ranking->buckets; n_decoded_rules < n_rules; bucket++) {
        size_t n_keys = count_keys(ranking, bucket);
        for (size_t i = start; i < n_keys && n_decoded_rules < n_rules; i++) {
            Rule rule =
                decode_key(ranking, (const uint64_t *)bucket->data + i * ranking->key_width, items);
            rules[n_decoded_rules++] = rule;
            items += rule.antecedent.size + 1 + rule.consequent.size;
        }
        start -= MIN(start, n_keys);
    }
    return rules;
}

static void free_ranking(RuleSequence *sequence)
{
    RuleRanking *ranking = (RuleRanking *)sequence;
    for (unsigned i = 0; i < ranking->rules.n_threads; i++) {
        buffer_clear(&ranking->workers[i].keys);
        buffer_clear(&ranking->workers[i].decoded_rules);
        buffer_clear(&ranking->workers[i].decoded_items);
    }
    for (size_t i = 0; i < BUCKETS_PER_PASS; i++)
        buffer_clear(&ranking->buckets[i]);
    buffer_clear(&ranking->sample);
    tree_rules_clear(&ranking->rules);
    tree_free(ranking->tree);
    g_free(ranking->workers);
    g_free(ranking);
}

static void set_key_layout(RuleRanking *ranking)
{
    const RuleSplitter *splitter = &ranking->rules.splitter;
    ranking->measure_bits = splitter->query->sort_measure != MEASURE_CONFIDENCE ? 64 : 0;
    ranking->count_bits = g_bit_storage(splitter->n_baskets);
    ranking->size_bits = g_bit_storage(splitter->max_itemset_size);
    ranking->item_bits = g_bit_storage(dictionary_get_size(ranking->rules.items));
    size_t prefix_bits = ranking->measure_bits + 4 * ranking->count_bits + 1;
    size_t item_list_bits = ((size_t)splitter->max_itemset_size + 1) * ranking->item_bits;
    ranking->key_width = (prefix_bits + ranking->size_bits + item_list_bits + 63) / 64;
    ranking->prefix_mask = UINT64_MAX << (64 - MIN(prefix_bits, 64));
}

RuleSequence *rule_ranking_new(Tree *tree, const RuleSource *source, const Query *query,
                               uint64_t *n_rules)
{
    Buffer empty_buffer = {.budget = tree->budget};
    RuleRanking *ranking = g_new(RuleRanking, 1);
    *ranking = (RuleRanking){{run_pass, read_rules, free_ranking},
                             tree,
                             .workers = g_new(RankingWorker, source->miner->n_threads),
                             .sample = empty_buffer,
                             .bucket_lock = PTHREAD_MUTEX_INITIALIZER};
    for (unsigned i = 0; i < source->miner->n_threads; i++)
        ranking->workers[i] = (RankingWorker){ranking, empty_buffer, .decoded_rules = empty_buffer,
                                              .decoded_items = empty_buffer};
    for (size_t i = 0; i < BUCKETS_PER_PASS; i++)
        ranking->buckets[i] = empty_buffer;
    if (tree_rules_init(&ranking->rules, tree, source, query)) {
        set_key_layout(ranking);
        *n_rules = sample_rules(ranking);
    }
    return &ranking->sequence;
}
