#include "common/events/aggregate.h"

#include <math.h>
#include <stdlib.h>

#include "common/base/arena.h"
#include "common/base/dictionary.h"
#include "common/base/error.h"

/*
 * Upper bound on the number of partial sums: their bit ranges do not overlap, and the exponent
 * range of a double spans fewer bits than this bound.
 */
enum { MAX_PARTIAL_SUMS = 2200 };

typedef struct {
    uint32_t key;
    int64_t period_us;
    uint64_t count;
    double min, max;
    double *partial_sums; /* Partial sums, in ascending order of magnitude. */
    uint32_t n_partial_sums, capacity;
} Accumulator;

struct Aggregate {
    Budget *budget;
    Arena arena;
    Dictionary *keys;
    Dictionary *rows; /* Maps the bytes of a (key id, period) pair to a row index. */
    Accumulator *accumulators;
    size_t capacity;
};

Aggregate *aggregate_new(Budget *budget)
{
    Aggregate *aggregate = g_new(Aggregate, 1);
    *aggregate = (Aggregate){
        budget, {.budget = budget}, dictionary_new(budget), .rows = dictionary_new(budget)};
    return aggregate;
}

void aggregate_free(Aggregate *aggregate)
{
    if (aggregate == nullptr)
        return;
    arena_clear(&aggregate->arena);
    dictionary_free(aggregate->keys);
    dictionary_free(aggregate->rows);
    budget_free(aggregate->accumulators);
    g_free(aggregate);
}

static bool add_to_sum(Accumulator *accumulator, double value, Arena *arena)
{
    if (accumulator->n_partial_sums == accumulator->capacity) {
        double *partial_sums =
            arena_alloc(arena, 2 * (size_t)accumulator->capacity + 2, sizeof *partial_sums);
        if (partial_sums == nullptr)
            return false;
        for (uint32_t i = 0; i < accumulator->n_partial_sums; i++)
            partial_sums[i] = accumulator->partial_sums[i];
        accumulator->partial_sums = partial_sums;
        accumulator->capacity = 2 * accumulator->capacity + 2;
    }
    uint32_t n_retained = 0;
    for (uint32_t i = 0; i < accumulator->n_partial_sums; i++) {
        double partial_sum = accumulator->partial_sums[i];
        double sum = value + partial_sum;
        double rounded_part = sum - value;
        double rounding_error = (value - (sum - rounded_part)) + (partial_sum - rounded_part);
        if (rounding_error != 0)
            accumulator->partial_sums[n_retained++] = rounding_error;
        value = sum;
    }
    accumulator->partial_sums[n_retained] = value;
    accumulator->n_partial_sums = n_retained + (value != 0);
    return true;
}

/* Returns the double nearest to the exact sum. */
static double round_sum(const Accumulator *accumulator)
{
    double sum = 0;
    double rounding_error = 0;
    uint32_t n_remaining = accumulator->n_partial_sums;
    while (n_remaining > 0 && rounding_error == 0) {
        double partial_sum = accumulator->partial_sums[--n_remaining];
        double next_sum = sum + partial_sum;
        rounding_error = partial_sum - (next_sum - sum);
        sum = next_sum;
    }
    /*
     * An apparent rounding tie is not a tie if the remaining partial sums have the same sign as the
     * rounding error.
     */
    bool has_same_sign =
        n_remaining > 0 && (rounding_error < 0) == (accumulator->partial_sums[n_remaining - 1] < 0);
    return has_same_sign && (sum + 2 * rounding_error) - sum == 2 * rounding_error
               ? sum + 2 * rounding_error
               : sum;
}

static Accumulator *find_or_add_accumulator(Aggregate *aggregate, const char *key,
                                            int64_t period_us)
{
    int64_t row_key[] = {dictionary_add(aggregate->keys, key, strlen(key)), period_us};
    uint32_t row_count = dictionary_get_size(aggregate->rows);
    if (row_key[0] == DICTIONARY_NONE ||
        !budget_grow(aggregate->budget, &aggregate->accumulators, &aggregate->capacity,
                     (size_t)row_count + 1, sizeof(Accumulator)))
        return nullptr;
    uint32_t row = dictionary_add(aggregate->rows, (const char *)row_key, sizeof row_key);
    if (row == row_count)
        aggregate->accumulators[row] =
            (Accumulator){(uint32_t)row_key[0], period_us, .min = INFINITY, .max = -INFINITY};
    if (row == AGGREGATE_MAX_ROWS)
        budget_stop(aggregate->budget, g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                                   "the result exceeds the limit of %d rows; use a "
                                                   "longer --every period or a shorter window",
                                                   AGGREGATE_MAX_ROWS));
    return row < AGGREGATE_MAX_ROWS ? &aggregate->accumulators[row] : nullptr;
}

static bool merge_accumulator(Accumulator *accumulator, const Accumulator *source, Arena *arena)
{
    accumulator->count += source->count;
    accumulator->min = MIN(accumulator->min, source->min);
    accumulator->max = MAX(accumulator->max, source->max);
    for (uint32_t i = 0; i < source->n_partial_sums; i++) {
        if (!add_to_sum(accumulator, source->partial_sums[i], arena))
            return false;
    }
    return true;
}

bool aggregate_add(Aggregate *aggregate, const char *key, int64_t period_us, double value)
{
    Accumulator *accumulator = find_or_add_accumulator(aggregate, key, period_us);
    value = value == 0 ? 0 : value; /* Normalizes -0 to +0. */
    Accumulator single_value = {
        .count = 1, .min = value, .max = value, .partial_sums = &value, .n_partial_sums = 1};
    return accumulator != nullptr &&
           merge_accumulator(accumulator, &single_value, &aggregate->arena);
}

static void put_double(Buffer *out, double value)
{
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    buffer_put_varint(out, GUINT64_SWAP_LE_BE(bits));
}

static double read_double(ByteReader *in)
{
    uint64_t swapped_bits = byte_reader_read_varint(in);
    uint64_t bits = GUINT64_SWAP_LE_BE(swapped_bits);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    if (!(fabs(value) < 1e200))
        byte_reader_set_failed(in);
    return value;
}

void aggregate_pack(const Aggregate *aggregate, Buffer *out)
{
    for (uint32_t row = 0; row < dictionary_get_size(aggregate->rows); row++) {
        const Accumulator *accumulator = &aggregate->accumulators[row];
        buffer_put_string(out, dictionary_get_text(aggregate->keys, accumulator->key));
        buffer_put_varint(out, (uint64_t)accumulator->period_us);
        buffer_put_varint(out, accumulator->count);
        put_double(out, accumulator->min);
        put_double(out, accumulator->max);
        buffer_put_varint(out, accumulator->n_partial_sums);
        for (uint32_t i = 0; i < accumulator->n_partial_sums; i++)
            put_double(out, accumulator->partial_sums[i]);
    }
}

bool aggregate_merge(Aggregate *aggregate, ByteReader *in, GError **error)
{
    g_autofree double *partial_sums = g_new(double, MAX_PARTIAL_SUMS);
    while (byte_reader_get_remaining(in) > 0) {
        const char *key = byte_reader_read_string(in);
        int64_t period_us = (int64_t)byte_reader_read_varint(in);
        Accumulator received_accumulator = {.count = byte_reader_read_varint(in),
                                            .partial_sums = partial_sums};
        received_accumulator.min = read_double(in);
        received_accumulator.max = read_double(in);
        received_accumulator.n_partial_sums = byte_reader_read_bounded(in, MAX_PARTIAL_SUMS);
        for (uint32_t i = 0; i < received_accumulator.n_partial_sums; i++)
            partial_sums[i] = read_double(in);
        if (received_accumulator.count == 0 || period_us < INT64_MIN / 4 ||
            period_us > INT64_MAX / 4)
            byte_reader_set_failed(in);
        if (in->has_failed)
            return byte_reader_check_complete(in, error, ERROR_PROTOCOL, "aggregate");
        Accumulator *accumulator = find_or_add_accumulator(aggregate, key, period_us);
        if (accumulator == nullptr ||
            !merge_accumulator(accumulator, &received_accumulator, &aggregate->arena))
            break;
    }
    return budget_check(aggregate->budget, error);
}

static int compare_accumulators(const void *a, const void *b, void *keys)
{
    const Accumulator *left = a;
    const Accumulator *right = b;
    if (left->key != right->key)
        return strcmp(dictionary_get_text(keys, left->key), dictionary_get_text(keys, right->key));
    return (left->period_us > right->period_us) - (left->period_us < right->period_us);
}

AggregateRow *aggregate_compute_rows(Aggregate *aggregate, int64_t lookback_us, size_t *n_rows)
{
    *n_rows = dictionary_get_size(aggregate->rows);
    budget_auto Accumulator *sorted_accumulators =
        budget_alloc(aggregate->budget, *n_rows, sizeof *sorted_accumulators);
    budget_auto AggregateRow *rows = budget_alloc(aggregate->budget, *n_rows, sizeof *rows);
    if (sorted_accumulators == nullptr || rows == nullptr)
        return nullptr;
    for (size_t i = 0; i < *n_rows; i++)
        sorted_accumulators[i] = aggregate->accumulators[i];
    qsort_r(sorted_accumulators, *n_rows, sizeof *sorted_accumulators, compare_accumulators,
            aggregate->keys);
    Accumulator window_total = {0};
    for (size_t last_index = 0, first_index = 0; last_index < *n_rows; last_index++) {
        while (sorted_accumulators[first_index].key != sorted_accumulators[last_index].key ||
               sorted_accumulators[last_index].period_us -
                       sorted_accumulators[first_index].period_us >
                   lookback_us)
            first_index++;
        window_total = (Accumulator){.min = INFINITY,
                                     .max = -INFINITY,
                                     .partial_sums = window_total.partial_sums,
                                     .capacity = window_total.capacity};
        for (size_t i = first_index; i <= last_index; i++)
            merge_accumulator(&window_total, &sorted_accumulators[i], &aggregate->arena);
        if (budget_is_stopped(aggregate->budget))
            return nullptr;
        rows[last_index] = (AggregateRow){
            dictionary_get_text(aggregate->keys, sorted_accumulators[last_index].key),
            sorted_accumulators[last_index].period_us,
            window_total.count,
            round_sum(&window_total),
            window_total.min,
            window_total.max};
    }
    return g_steal_pointer(&rows);
}
