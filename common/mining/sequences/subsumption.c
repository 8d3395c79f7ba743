/*
 * Patterns are visited by descending size. The retained patterns are in an inverted index on their
 * ordered item pairs, and a pattern is compared only with the shortest posting list of its pairs.
 */
#include "common/mining/sequences/subsumption.h"

#include "common/base/arena.h"
#include "common/base/sort.h"

/* A pattern with more items is indexed by its single items, to avoid a quadratic cost. */
enum { MAX_PAIR_INDEXED_SIZE = 16 };
enum { MAX_LIST_BITS = 18 };

/* The second halves of the keys under which short and long patterns index a single item. */
constexpr uint32_t SHORT_PATTERN_KEY = UINT32_MAX;
constexpr uint32_t LONG_PATTERN_KEY = UINT32_MAX - 1;

typedef struct {
    uint64_t signature; /* A Bloom filter of the pattern's items. */
    const CollectedPattern *pattern;
} Posting;

typedef struct {
    Posting *postings;
    uint32_t length, capacity;
} PostingList;

typedef struct {
    PostingList *lists;
    unsigned list_bits;
    bool is_contiguous;
    Arena arena;
} InvertedIndex;

static inline uint32_t get_item(const CollectedPattern *pattern, uint32_t position)
{
    return sequence_element_get_item(pattern->elements[position]);
}

/* Returns the exclusive end of the event of `pattern` that starts at `start`. */
static inline uint32_t find_event_end(const CollectedPattern *pattern, uint32_t start)
{
    do
        start++;
    while (start < pattern->size && !sequence_element_is_event_start(pattern->elements[start]));
    return start;
}

/*
 * Returns whether the events of `pattern` are subsets of events of `candidate` from the position
 * `start`, which must be consecutive events if `is_contiguous` is set.
 */
static bool matches_from(const CollectedPattern *pattern, const CollectedPattern *candidate,
                         uint32_t start, bool is_contiguous)
{
    uint32_t event_start = 0;
    while (event_start < pattern->size && candidate->size - start >= pattern->size - event_start) {
        uint32_t event_end = find_event_end(pattern, event_start);
        uint32_t position = event_start;
        for (uint32_t end = find_event_end(candidate, start); start < end; start++)
            position +=
                position < event_end && get_item(candidate, start) == get_item(pattern, position);
        if (position == event_end)
            event_start = event_end;
        else if (is_contiguous)
            return false;
    }
    return event_start == pattern->size;
}

static bool is_proper_subpattern(const CollectedPattern *pattern, const CollectedPattern *candidate,
                                 bool is_contiguous)
{
    if (candidate->size <= pattern->size)
        return false;
    if (!is_contiguous)
        return matches_from(pattern, candidate, 0, false);
    for (uint32_t start = 0; start < candidate->size; start = find_event_end(candidate, start)) {
        if (matches_from(pattern, candidate, start, true))
            return true;
    }
    return false;
}

static inline PostingList *get_list(const InvertedIndex *index, uint32_t first, uint32_t second)
{
    uint64_t hash = ((uint64_t)first << 32 | second) * UINT64_C(0x9e3779b97f4a7c15);
    return &index->lists[hash >> (64 - index->list_bits)];
}

static bool has_super_pattern_in(const InvertedIndex *index, const PostingList *list, Posting entry)
{
    for (uint32_t i = list->length; i-- > 0;) {
        if ((entry.signature & ~list->postings[i].signature) == 0 &&
            is_proper_subpattern(entry.pattern, list->postings[i].pattern, index->is_contiguous))
            return true;
    }
    return false;
}

static bool has_super_pattern(const InvertedIndex *index, Posting entry)
{
    const CollectedPattern *pattern = entry.pattern;
    const PostingList *short_list = get_list(index, get_item(pattern, 0), SHORT_PATTERN_KEY);
    const PostingList *long_list = get_list(index, get_item(pattern, 0), LONG_PATTERN_KEY);
    for (uint32_t i = 1; i < pattern->size; i++) {
        const PostingList *list = get_list(index, get_item(pattern, i - 1), get_item(pattern, i));
        short_list = list->length < short_list->length ? list : short_list;
        list = get_list(index, get_item(pattern, i), LONG_PATTERN_KEY);
        long_list = list->length < long_list->length ? list : long_list;
    }
    return has_super_pattern_in(index, short_list, entry) ||
           has_super_pattern_in(index, long_list, entry);
}

static void add_posting(InvertedIndex *index, PostingList *list, Posting entry)
{
    if (list->length > 0 && list->postings[list->length - 1].pattern == entry.pattern)
        return;
    if (list->length == list->capacity) {
        uint32_t capacity = MAX(2 * list->capacity, 2);
        Posting *postings = arena_alloc(&index->arena, capacity, sizeof *postings);
        if (postings == nullptr)
            return;
        if (list->length > 0)
            memcpy(postings, list->postings, list->length * sizeof *postings);
        *list = (PostingList){postings, list->length, capacity};
    }
    list->postings[list->length++] = entry;
}

static void index_pattern(InvertedIndex *index, Posting entry)
{
    const CollectedPattern *pattern = entry.pattern;
    bool is_short = pattern->size <= MAX_PAIR_INDEXED_SIZE;
    for (uint32_t i = 0; i < pattern->size; i++) {
        uint32_t item = get_item(pattern, i);
        add_posting(index, get_list(index, item, is_short ? SHORT_PATTERN_KEY : LONG_PATTERN_KEY),
                    entry);
        for (uint32_t j = i + 1; is_short && j < pattern->size; j++)
            add_posting(index, get_list(index, item, get_item(pattern, j)), entry);
    }
}

/*
 * Copies to `out` those of the `length` `patterns`, which are sorted by descending size, that have
 * no super-pattern among them. `out` may precede and overlap `patterns`. Returns the end of `out`.
 */
static const CollectedPattern **select_patterns(InvertedIndex *index,
                                                const CollectedPattern **patterns, size_t length,
                                                const CollectedPattern **out)
{
    ArenaMark mark = index->arena.position;
    index->list_bits = MIN(g_bit_storage(length) + 3, MAX_LIST_BITS);
    index->lists = arena_alloc(&index->arena, (size_t)1 << index->list_bits, sizeof(PostingList));
    if (index->lists == nullptr)
        return out;
    memset(index->lists, 0, sizeof(PostingList) << index->list_bits);
    for (size_t i = 0; i < length && !budget_is_stopped(index->arena.budget); i++) {
        Posting entry = {0, patterns[i]};
        for (uint32_t position = 0; position < entry.pattern->size; position++)
            entry.signature |= UINT64_C(1) << get_item(entry.pattern, position) % 64;
        if (!has_super_pattern(index, entry)) {
            index_pattern(index, entry);
            *out++ = entry.pattern;
        }
    }
    arena_rewind(&index->arena, mark);
    return out;
}

typedef struct {
    const CollectedPattern **patterns;
    PatternClass kind;
} SortContext;

static bool get_sort_key(const void *context, uint32_t element, uint32_t depth, uint64_t *key)
{
    const SortContext *sort_context = context;
    const CollectedPattern *pattern = sort_context->patterns[element];
    *key = (uint64_t)(sort_context->kind == KIND_CLOSED ? pattern->count : 0) << 32 |
           (uint32_t)~pattern->size;
    return depth == 0;
}

bool subsumption_remove_patterns(PatternCollector *collector, PatternClass kind, bool is_contiguous)
{
    size_t length = collector->pattern_count;
    if (length == 0)
        return true;
    budget_auto uint32_t *order = sort_compute_permutation(
        length, get_sort_key, &(SortContext){collector->patterns, kind}, 1, collector->budget);
    if (order == nullptr ||
        !sort_apply_permutation((void *)&collector->patterns, sizeof(CollectedPattern *), order,
                                length, collector->budget))
        return false;
    collector->pattern_capacity = length;
    const CollectedPattern **patterns = collector->patterns;
    const CollectedPattern **out = patterns;
    InvertedIndex index = {.is_contiguous = is_contiguous, .arena = {.budget = collector->budget}};
    for (size_t start = 0, end = 0; start < length; start = end) {
        while (end < length &&
               (kind != KIND_CLOSED || patterns[end]->count == patterns[start]->count))
            end++;
        out = select_patterns(&index, patterns + start, end - start, out);
    }
    arena_clear(&index.arena);
    collector->pattern_count = (size_t)(out - patterns);
    return !budget_is_stopped(collector->budget);
}
