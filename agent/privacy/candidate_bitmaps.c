#include "agent/privacy/candidate_bitmaps.h"

#include "common/protocol/noisy_steps.h"

constexpr uint32_t BLOCK_WORDS = 16;
constexpr uint32_t BLOCK_BASKETS = 64 * BLOCK_WORDS;
/* The number of binary digits of NOISY_MAX_CANDIDATE_COUNT. */
constexpr uint32_t COUNTER_BITS = 21;
static_assert(NOISY_MAX_CANDIDATE_COUNT < 1 << COUNTER_BITS);

/* One bit for each basket of a block. */
typedef struct {
    uint64_t words[BLOCK_WORDS];
} Bitmap;

/*
 * Fills `bitmaps` with the bitmap of each item of `trie`, for the `basket_count` baskets from
 * `first_basket`. One further bitmap receives the other items, which avoids a branch.
 */
static void fill_bitmaps(const CandidateTrie *trie, const UnitTable *units, uint32_t first_basket,
                         uint32_t basket_count, Bitmap *bitmaps)
{
    const size_t *starts = units->basket_starts + first_basket;
    const uint32_t *positions = trie->positions;
    uint32_t item_count = trie->item_count;
    memset(bitmaps, 0, item_count * sizeof *bitmaps);
    for (uint32_t basket = 0; basket < basket_count; basket++) {
        const uint32_t *end = units->entries + starts[basket + 1];
        uint64_t bit = (uint64_t)1 << basket % 64;
        for (const uint32_t *entry = units->entries + starts[basket]; entry < end; entry++)
            bitmaps[MIN(positions[*entry], item_count)].words[basket / 64] |= bit;
    }
}

/* Counts the set bits in each byte position, which vectorizes without a popcount instruction. */
static uint64_t count_set_bits(const Bitmap *bitmap)
{
    static_assert(8 * BLOCK_WORDS <= UINT8_MAX);
    uint64_t sums = 0;
    for (uint32_t i = 0; i < BLOCK_WORDS; i++) {
        uint64_t word = bitmap->words[i] - (bitmap->words[i] >> 1 & 0x5555555555555555);
        word = (word & 0x3333333333333333) + (word >> 2 & 0x3333333333333333);
        sums += (word + (word >> 4)) & 0x0f0f0f0f0f0f0f0f;
    }
    sums = (sums & 0x00ff00ff00ff00ff) + (sums >> 8 & 0x00ff00ff00ff00ff);
    return sums * 0x0001000100010001 >> 48;
}

/* Adds one to the counter of each basket in `carries`. `digits` has a bitmap per binary digit. */
static void increment_counters(Bitmap *digits, Bitmap carries)
{
    for (uint64_t carry_bits = 1; carry_bits != 0; digits++) {
        carry_bits = 0;
        for (uint32_t i = 0; i < BLOCK_WORDS; i++) {
            uint64_t word = digits->words[i];
            digits->words[i] = word ^ carries.words[i];
            carries.words[i] &= word;
            carry_bits |= carries.words[i];
        }
    }
}

/* Adds the counters that `digits` encodes to the `match_counts` of a block. */
static void add_counters(const Bitmap *digits, uint64_t *match_counts)
{
    for (uint32_t digit = 0; digit < COUNTER_BITS; digit++) {
        for (uint32_t i = 0; i < BLOCK_WORDS; i++) {
            for (uint64_t word = digits[digit].words[i]; word != 0; word &= word - 1)
                match_counts[64 * i + (uint32_t)__builtin_ctzll(word)] += 1U << digit;
        }
    }
}

static void count_block(const CandidateTrie *trie, const Bitmap *bitmaps, uint64_t *totals,
                        uint64_t *match_counts)
{
    Bitmap digits[COUNTER_BITS] = {};
    const uint32_t *cursor = trie->itemsets;
    for (uint32_t candidate = 0; candidate < trie->candidate_count; candidate++) {
        const uint32_t *end = cursor + 1 + cursor[0];
        Bitmap matches = bitmaps[cursor[1]];
        for (cursor += 2; cursor < end; cursor++) {
            for (uint32_t i = 0; i < BLOCK_WORDS; i++)
                matches.words[i] &= bitmaps[*cursor].words[i];
        }
        totals[candidate] += count_set_bits(&matches);
        if (match_counts != nullptr)
            increment_counters(digits, matches);
    }
    if (match_counts != nullptr)
        add_counters(digits, match_counts);
}

bool candidate_bitmaps_count(const CandidateTrie *trie, const UnitTable *units, uint64_t *totals,
                             uint64_t *match_counts, Budget *budget)
{
    budget_auto Bitmap *bitmaps =
        budget_alloc0(budget, (size_t)trie->item_count + 1, sizeof *bitmaps);
    uint32_t basket_count = trie->candidate_count > 0 ? units->unit_starts[units->unit_count] : 0;
    for (uint64_t basket = 0; basket < basket_count && !budget_is_stopped(budget);
         basket += BLOCK_BASKETS) {
        fill_bitmaps(trie, units, (uint32_t)basket,
                     (uint32_t)MIN(basket_count - basket, BLOCK_BASKETS), bitmaps);
        count_block(trie, bitmaps, totals,
                    match_counts != nullptr ? match_counts + basket : nullptr);
    }
    return !budget_is_stopped(budget);
}
