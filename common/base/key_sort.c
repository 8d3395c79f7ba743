/*
 * A stable most-significant-digit radix sort. Stability preserves the ascending runs of the input,
 * so a range that consists of one run is recognized as sorted and is not split further.
 */
#include "common/base/key_sort.h"

#include "common/base/buffer.h"
#include "common/base/parallel.h"

enum {
    MAX_INSERTION_SORT_LENGTH = 24,
    MAX_DIGIT_BITS = 12,
    DIGIT_GROUP_SIZE = 8,
    /* The subranges of a longer range are sorted in the next round, by any thread. */
    MAX_TASK_LENGTH = 1 << 16,
    TASKS_PER_THREAD = 256,
    CACHE_LINE_BYTES = 64,
};

typedef struct {
    Buffer scratch;
    /* Arrays of KeyArray: the unsorted ranges of the current task, and of the next round. */
    Buffer range_stack, deferred_ranges;
    char padding[CACHE_LINE_BYTES];
} SortWorker;

typedef struct {
    const KeyArray *ranges;
    size_t n_ranges, ranges_per_task;
    Budget *budget;
    SortWorker *workers;
} SortRound;

/* The functions that take `width` are inlined, so that the common widths become constants. */
#define ALWAYS_INLINE [[gnu::always_inline]] static inline

ALWAYS_INLINE bool is_key_less(const uint64_t *left, const uint64_t *right, size_t width)
{
    if (width == 2)
        return ((unsigned __int128)left[0] << 64 | left[1]) <
               ((unsigned __int128)right[0] << 64 | right[1]);
    size_t word = 0;
    while (word + 1 < width && left[word] == right[word])
        word++;
    return left[word] < right[word];
}

ALWAYS_INLINE void copy_key(uint64_t *target, const uint64_t *source, size_t width)
{
    memcpy(target, source, width * sizeof *source);
}

/* Copies `length` keys from `source` to `target` by insertion. The arrays must not overlap. */
ALWAYS_INLINE void insert_keys(uint64_t *restrict target, const uint64_t *restrict source,
                               size_t length, size_t width)
{
    for (size_t i = 0; i < length; i++) {
        const uint64_t *key = source + i * width;
        uint64_t *position = target + i * width;
        for (; position > target && is_key_less(key, position - width, width); position -= width)
            copy_key(position, position - width, width);
        copy_key(position, key, width);
    }
}

ALWAYS_INLINE bool is_range_sorted(KeyArray range, size_t width)
{
    for (size_t i = 1; i < range.length; i++) {
        if (is_key_less(range.words + i * width, range.words + (i - 1) * width, width))
            return false;
    }
    return true;
}

/* The bits of a key by which a range is split. */
typedef struct {
    size_t word;
    unsigned shift;
    uint64_t mask;
} Digit;

/* Returns the digit that starts at the first varying bit of `range`, which must be unsorted. */
ALWAYS_INLINE Digit find_digit(KeyArray range, size_t width)
{
    for (size_t word = 0;; word++) {
        uint64_t varying_bits = 0;
        for (size_t i = 1; i < range.length; i++)
            varying_bits |= range.words[i * width + word] ^ range.words[word];
        if (varying_bits == 0)
            continue;
        unsigned end_bit = g_bit_storage(varying_bits);
        unsigned n_bits = MIN(MIN(g_bit_storage(range.length), MAX_DIGIT_BITS), end_bit);
        return (Digit){word, end_bit - n_bits, (UINT64_C(1) << n_bits) - 1};
    }
}

/*
 * Increments the element of `counters` for the digit of each key of `range`. If `target` is not
 * nullptr, also copies the key to the index that the counter had. Keys are processed in groups of
 * `group_size`, so that their loads overlap.
 */
ALWAYS_INLINE void count_digits(KeyArray range, size_t width, Digit digit, size_t *counters,
                                uint64_t *target, size_t group_size)
{
    for (const uint64_t *keys = range.words; keys < range.words + range.length * width;
         keys += group_size * width) {
        size_t digits[DIGIT_GROUP_SIZE];
#pragma GCC unroll DIGIT_GROUP_SIZE
        for (size_t i = 0; i < group_size; i++)
            digits[i] = keys[i * width + digit.word] >> digit.shift & digit.mask;
#pragma GCC unroll DIGIT_GROUP_SIZE
        for (size_t i = 0; i < group_size; i++)
            digits[i] = counters[digits[i]]++;
#pragma GCC unroll DIGIT_GROUP_SIZE
        for (size_t i = 0; target != nullptr && i < group_size; i++)
            copy_key(target + digits[i] * width, keys + i * width, width);
    }
}

/* Applies count_digits() to the complete groups of `range`, and then to its remaining keys. */
ALWAYS_INLINE void distribute_keys(KeyArray range, size_t width, Digit digit, size_t *counters,
                                   uint64_t *target)
{
    size_t n_grouped_keys = range.length - range.length % DIGIT_GROUP_SIZE;
    count_digits((KeyArray){range.words, n_grouped_keys, range.width}, width, digit, counters,
                 target, DIGIT_GROUP_SIZE);
    count_digits((KeyArray){range.words + n_grouped_keys * width, range.length - n_grouped_keys,
                            range.width},
                 width, digit, counters, target, 1);
}

/*
 * Distributes `range` by its first varying digit, and sorts the short subranges. Appends the other
 * subranges to `long_ranges`.
 */
ALWAYS_INLINE void split_range(KeyArray range, size_t width, uint64_t *scratch, Buffer *long_ranges)
{
    Digit digit = find_digit(range, width);
    size_t ends[(1 << MAX_DIGIT_BITS) + 1];
    memset(ends, 0, (digit.mask + 2) * sizeof *ends);
    distribute_keys(range, width, digit, ends + 1, nullptr);
    uint16_t long_digits[1 << MAX_DIGIT_BITS];
    size_t n_long_digits = 0;
    for (size_t value = 0, end = 0; value <= digit.mask; value++) {
        long_digits[n_long_digits] = (uint16_t)value;
        n_long_digits += ends[value + 1] > MAX_INSERTION_SORT_LENGTH;
        ends[value + 1] = end += ends[value + 1];
    }
    distribute_keys(range, width, digit, ends, scratch);

    /* One insertion pass sorts all the short subranges between two long ones. */
    size_t position = 0;
    for (size_t i = 0; i < n_long_digits; i++) {
        size_t start = long_digits[i] > 0 ? ends[long_digits[i] - 1] : 0;
        insert_keys(range.words + position * width, scratch + position * width, start - position,
                    width);
        position = ends[long_digits[i]];
        KeyArray subrange = {range.words + start * width, position - start, range.width};
        memcpy(subrange.words, scratch + start * width, subrange.length * width * sizeof *scratch);
        buffer_append(long_ranges, &subrange, sizeof subrange);
    }
    insert_keys(range.words + position * width, scratch + position * width, range.length - position,
                width);
}

/* Sorts `range` except for its long subranges, which are appended to `long_ranges`. */
ALWAYS_INLINE void refine_range(SortWorker *worker, KeyArray range, size_t width,
                                Buffer *long_ranges)
{
    if (is_range_sorted(range, width))
        return;
    size_t n_bytes = range.length * width * sizeof *range.words;
    uint64_t *scratch = (uint64_t *)buffer_reserve(&worker->scratch, n_bytes);
    if (scratch != nullptr && range.length <= MAX_INSERTION_SORT_LENGTH)
        insert_keys(range.words, memcpy(scratch, range.words, n_bytes), range.length, width);
    else if (scratch != nullptr)
        split_range(range, width, scratch, long_ranges);
}

static void sort_range(SortWorker *worker, KeyArray range)
{
    for (Buffer *stack = &worker->range_stack;;) {
        Buffer *long_ranges = range.length > MAX_TASK_LENGTH ? &worker->deferred_ranges : stack;
        if (range.width == 1)
            refine_range(worker, range, 1, long_ranges);
        else if (range.width == 2)
            refine_range(worker, range, 2, long_ranges);
        else if (range.width == 3)
            refine_range(worker, range, 3, long_ranges);
        else if (range.width == 4)
            refine_range(worker, range, 4, long_ranges);
        else
            refine_range(worker, range, range.width, long_ranges);
        if (stack->size == 0)
            return;
        stack->size -= sizeof range;
        memcpy(&range, stack->data + stack->size, sizeof range);
    }
}

static void run_sort_task(void *context, size_t task, unsigned worker)
{
    const SortRound *round = context;
    size_t end = MIN((task + 1) * round->ranges_per_task, round->n_ranges);
    for (size_t i = task * round->ranges_per_task; i < end && !budget_is_stopped(round->budget);
         i++)
        sort_range(&round->workers[worker], round->ranges[i]);
}

void key_sort_arrays(const KeyArray *arrays, size_t n_arrays, unsigned n_threads, Budget *budget)
{
    g_auto(Buffer) next_ranges = {.budget = budget};
    g_autofree SortWorker *workers = g_new(SortWorker, n_threads);
    for (unsigned i = 0; i < n_threads; i++)
        workers[i] = (SortWorker){next_ranges, next_ranges, next_ranges, {}};
    SortRound round = {arrays, n_arrays, 1, budget, workers};
    while (round.n_ranges > 0) {
        round.ranges_per_task = 1 + round.n_ranges / TASKS_PER_THREAD / n_threads;
        parallel_for(n_threads, (round.n_ranges - 1) / round.ranges_per_task + 1, run_sort_task,
                     &round);
        next_ranges.size = 0;
        for (unsigned i = 0; i < n_threads; i++) {
            buffer_append(&next_ranges, workers[i].deferred_ranges.data,
                          workers[i].deferred_ranges.size);
            workers[i].deferred_ranges.size = 0;
        }
        round.ranges = (const KeyArray *)next_ranges.data;
        round.n_ranges = next_ranges.size / sizeof(KeyArray);
    }
    for (unsigned i = 0; i < n_threads; i++) {
        buffer_clear(&workers[i].scratch);
        buffer_clear(&workers[i].range_stack);
        buffer_clear(&workers[i].deferred_ranges);
    }
}
