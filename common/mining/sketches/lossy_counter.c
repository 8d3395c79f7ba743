#include "common/mining/sketches/lossy_counter.h"

#include "common/base/sort.h"

LossyCounter *lossy_counter_new(uint64_t n_baskets, uint64_t max_error, Budget *budget)
{
    LossyCounter *counter = g_new(LossyCounter, 1);
    *counter = (LossyCounter){dictionary_new(budget), nullptr, n_baskets, max_error, 0, budget};
    return counter;
}

void lossy_counter_free(LossyCounter *counter)
{
    if (counter == nullptr)
        return;
    budget_free(counter->bounds);
    dictionary_free(counter->patterns);
    g_free(counter);
}

bool lossy_counter_add(LossyCounter *counter, const char *pattern, CountBounds bounds)
{
    if (!budget_grow(counter->budget, &counter->bounds, &counter->capacity,
                     (size_t)dictionary_get_size(counter->patterns) + 1, sizeof bounds))
        return false;
    uint32_t id = dictionary_add(counter->patterns, pattern, strlen(pattern));
    if (id != DICTIONARY_NONE)
        counter->bounds[id] = bounds;
    return id != DICTIONARY_NONE;
}

typedef struct {
    const char *pattern;
    CountBounds bounds;
} PatternBounds;

/*
 * Writes the summed bounds of each pattern of `a` or `b` to `sums`, and returns the number of
 * patterns.
 */
static size_t sum_bounds(const LossyCounter *a, const LossyCounter *b, PatternBounds *sums)
{
    size_t length = dictionary_get_size(a->patterns);
    for (uint32_t id = 0; id < length; id++)
        sums[id] = (PatternBounds){dictionary_get_text(a->patterns, id),
                                   {a->bounds[id].low, a->bounds[id].high + b->max_error}};
    for (uint32_t id = 0; id < dictionary_get_size(b->patterns); id++) {
        const char *pattern = dictionary_get_text(b->patterns, id);
        uint32_t left_id =
            dictionary_find(a->patterns, pattern, dictionary_get_length(b->patterns, id));
        CountBounds left_bounds =
            left_id != DICTIONARY_NONE ? a->bounds[left_id] : (CountBounds){0, a->max_error};
        sums[left_id != DICTIONARY_NONE ? left_id : length++] = (PatternBounds){
            pattern, {b->bounds[id].low + left_bounds.low, b->bounds[id].high + left_bounds.high}};
    }
    return length;
}

static bool get_upper_bound_key(const void *sums, uint32_t id, uint32_t depth, uint64_t *key)
{
    *key = ~((const PatternBounds *)sums)[id].bounds.high;
    return depth == 0;
}

LossyCounter *lossy_counter_sum(const LossyCounter *a, const LossyCounter *b, size_t max_patterns,
                                Budget *budget)
{
    budget_auto PatternBounds *sums = budget_alloc(
        budget, (size_t)dictionary_get_size(a->patterns) + dictionary_get_size(b->patterns),
        sizeof *sums);
    if (sums == nullptr)
        return nullptr;
    size_t length = sum_bounds(a, b, sums);
    g_autoptr(LossyCounter) counter =
        lossy_counter_new(a->n_baskets + b->n_baskets, a->max_error + b->max_error, budget);
    if (length > max_patterns) {
        budget_auto uint32_t *order =
            sort_compute_permutation(length, get_upper_bound_key, sums, 1, budget);
        if (order == nullptr)
            return nullptr;
        counter->max_error = MAX(counter->max_error, sums[order[max_patterns]].bounds.high);
    }
    for (const PatternBounds *sum = sums; sum < sums + length; sum++) {
        if ((length <= max_patterns || sum->bounds.high > counter->max_error) &&
            !lossy_counter_add(counter, sum->pattern, sum->bounds))
            return nullptr;
    }
    return g_steal_pointer(&counter);
}

void lossy_counter_pack(const LossyCounter *counter, Buffer *out)
{
    buffer_put_varint(out, counter->n_baskets);
    buffer_put_varint(out, counter->max_error);
    buffer_put_varint(out, dictionary_get_size(counter->patterns));
    for (uint32_t id = 0; id < dictionary_get_size(counter->patterns); id++) {
        buffer_put_string(out, dictionary_get_text(counter->patterns, id));
        buffer_put_varint(out, counter->bounds[id].low);
        buffer_put_varint(out, counter->bounds[id].high - counter->bounds[id].low);
    }
}

LossyCounter *lossy_counter_unpack(ByteReader *in, Budget *budget)
{
    uint64_t n_baskets = byte_reader_read_varint(in);
    g_autoptr(LossyCounter) counter =
        lossy_counter_new(n_baskets, byte_reader_read_varint(in), budget);
    /* Limiting the basket count to 2^52 prevents overflow in sums over sites. */
    if (n_baskets > UINT64_C(1) << 52 || counter->max_error > n_baskets)
        byte_reader_set_failed(in);
    for (uint32_t n_remaining_patterns = byte_reader_read_length(in);
         n_remaining_patterns > 0 && !in->has_failed; n_remaining_patterns--) {
        const char *pattern = byte_reader_read_string(in);
        uint64_t low = byte_reader_read_varint(in);
        uint64_t width = byte_reader_read_varint(in);
        if (low > n_baskets || width > counter->max_error ||
            !lossy_counter_add(counter, pattern, (CountBounds){low, low + width}))
            byte_reader_set_failed(in);
    }
    return in->has_failed ? nullptr : g_steal_pointer(&counter);
}
