#include "agent/privacy/contributions.h"

#include <math.h>

#include "agent/privacy/candidate_bitmaps.h"
#include "common/protocol/noisy_steps.h"

constexpr uint32_t CANCELLATION_CHECK_INTERVAL = 1024;
/* Up to this number of candidates, bitmaps are faster than the trie even for sparse baskets. */
constexpr uint32_t MAX_SPARSE_BITMAP_CANDIDATES = 2048;

struct Contributions {
    const UnitTable *units;
    CandidateTrie trie;
    bool is_centered;
    uint32_t basket_weight;
    uint64_t *totals; /* The number of baskets that contain each candidate. */
    /* The remaining arrays are scratch memory. `unit_counts` is all zeros between units. */
    uint32_t *basket_positions, *matches, *unit_counts, *unit_candidates;
};

static uint32_t count_unit_baskets(const UnitTable *units, uint32_t unit)
{
    return units->unit_starts[unit + 1] - units->unit_starts[unit];
}

/* Fills `contributions->matches` with the candidates in `basket`, and returns their number. */
static size_t match_basket(const Contributions *contributions, uint32_t basket)
{
    const size_t *starts = contributions->units->basket_starts + basket;
    return candidate_trie_match_basket(
        &contributions->trie, contributions->units->entries + starts[0], starts[1] - starts[0],
        contributions->basket_positions, contributions->matches);
}

/*
 * Returns the squared norm of a unit's contribution, saturated at UINT64_MAX. `count_sum` and
 * `square_sum` are the sums of the unit's count of each candidate, and of that count's square.
 */
static inline uint64_t compute_squared_norm(const Contributions *contributions,
                                            uint32_t basket_count, unsigned __int128 count_sum,
                                            unsigned __int128 square_sum)
{
    unsigned __int128 squared_basket_count = (uint64_t)basket_count * basket_count;
    unsigned __int128 squared_norm = square_sum;
    if (contributions->is_centered)
        squared_norm = 4 * square_sum + squared_basket_count * contributions->trie.candidate_count -
                       4 * count_sum * basket_count;
    squared_norm +=
        squared_basket_count * contributions->basket_weight * contributions->basket_weight;
    return (uint64_t)MIN(squared_norm, UINT64_MAX);
}

/* Adds `unit` to the totals, and returns its squared norm. */
static uint64_t measure_unit(Contributions *contributions, uint32_t unit)
{
    uint32_t first_basket = contributions->units->unit_starts[unit];
    uint32_t basket_count = count_unit_baskets(contributions->units, unit);
    unsigned __int128 count_sum = 0;
    size_t distinct_count = 0;
    for (uint32_t basket = first_basket; basket < first_basket + basket_count; basket++) {
        size_t match_count = match_basket(contributions, basket);
        count_sum += match_count;
        for (size_t i = 0; i < match_count; i++)
            contributions->totals[contributions->matches[i]]++;
        for (size_t i = 0; basket_count > 1 && i < match_count; i++) {
            if (contributions->unit_counts[contributions->matches[i]]++ == 0)
                contributions->unit_candidates[distinct_count++] = contributions->matches[i];
        }
    }
    unsigned __int128 square_sum = basket_count > 1 ? 0 : count_sum;
    for (size_t i = 0; i < distinct_count; i++) {
        uint32_t *count = &contributions->unit_counts[contributions->unit_candidates[i]];
        square_sum += (uint64_t)*count * *count;
        *count = 0;
    }
    return compute_squared_norm(contributions, basket_count, count_sum, square_sum);
}

/* Adds each basket to the totals of the catalog's items, and stores its size in `basket_sizes`. */
static void count_catalog_items(const UnitTable *units, uint64_t *totals, uint64_t *basket_sizes)
{
    for (size_t i = 0, end = units->basket_starts[units->unit_count]; i < end; i++)
        totals[units->entries[i]]++;
    for (uint32_t basket = 0; basket < units->unit_count; basket++)
        basket_sizes[basket] = units->basket_starts[basket + 1] - units->basket_starts[basket];
}

/* Sets the totals and the squared norms without the trie, if each unit is one basket. */
static void measure_baskets(Contributions *contributions, bool is_catalog, Budget *budget)
{
    const UnitTable *units = contributions->units;
    uint64_t *match_counts = memset(units->squared_norms, 0, units->unit_count * sizeof(uint64_t));
    /* The norm of a centered basket does not depend on its matches. */
    if (is_catalog)
        count_catalog_items(units, contributions->totals, match_counts);
    else if (!candidate_bitmaps_count(&contributions->trie, units, contributions->totals,
                                      contributions->is_centered ? nullptr : match_counts, budget))
        return;
    uint64_t empty_squared_norm = compute_squared_norm(contributions, 1, 0, 0);
    uint64_t match_weight = !contributions->is_centered;
    for (uint32_t unit = 0, unit_count = units->unit_count; unit < unit_count; unit++)
        units->squared_norms[unit] = empty_squared_norm + match_weight * match_counts[unit];
}

Contributions *contributions_read(ByteReader *fields, UnitTable *units, Budget *budget)
{
    g_autoptr(Contributions) contributions = g_new(Contributions, 1);
    *contributions = (Contributions){.units = units};
    bool is_catalog = byte_reader_read_bounded(fields, CANDIDATES_LISTED) == CANDIDATES_CATALOG;
    contributions->is_centered = byte_reader_read_bounded(fields, 1);
    contributions->basket_weight = byte_reader_read_bounded(fields, NOISY_MAX_BASKET_WEIGHT);
    if (!candidate_trie_read(&contributions->trie, fields, is_catalog, units->catalog_size, budget))
        return nullptr;
    size_t length = contributions_get_length(contributions);
    contributions->totals = budget_alloc0(budget, length, sizeof(uint64_t));
    contributions->basket_positions =
        budget_alloc(budget, (size_t)contributions->trie.item_count + 1, sizeof(uint32_t));
    contributions->matches = budget_alloc(budget, length, sizeof(uint32_t));
    contributions->unit_counts = budget_alloc0(budget, length, sizeof(uint32_t));
    contributions->unit_candidates = budget_alloc(budget, length, sizeof(uint32_t));
    if (budget_is_stopped(budget))
        return nullptr;
    if (!units->has_persons &&
        (is_catalog || contributions->is_centered ||
         contributions->trie.candidate_count <= MAX_SPARSE_BITMAP_CANDIDATES)) {
        measure_baskets(contributions, is_catalog, budget);
    } else {
        for (uint32_t unit = 0; unit < units->unit_count; unit++) {
            if (unit % CANCELLATION_CHECK_INTERVAL == 0 && budget_is_stopped(budget))
                break;
            units->squared_norms[unit] = measure_unit(contributions, unit);
        }
    }
    return budget_is_stopped(budget) ? nullptr : g_steal_pointer(&contributions);
}

void contributions_free(Contributions *contributions)
{
    if (contributions == nullptr)
        return;
    candidate_trie_clear(&contributions->trie);
    budget_free(contributions->totals);
    budget_free(contributions->basket_positions);
    budget_free(contributions->matches);
    budget_free(contributions->unit_counts);
    budget_free(contributions->unit_candidates);
    g_free(contributions);
}

size_t contributions_get_length(const Contributions *contributions)
{
    return (size_t)contributions->trie.candidate_count + 1;
}

void contributions_count_norms(const Contributions *contributions, uint64_t *bins,
                               uint32_t bin_count)
{
    const UnitTable *units = contributions->units;
    for (uint32_t unit = 0; unit < units->unit_count; unit++) {
        uint64_t squared_norm = units->squared_norms[unit];
        /* The bin follows from the two leading bits of the squared norm minus one. */
        uint64_t excess = squared_norm - 1;
        uint32_t shift = 62 - (uint32_t)__builtin_clzll(excess | 2);
        uint64_t bin = 2 * (uint64_t)shift + (excess >> shift);
        bins[MIN(bin, bin_count - 1)] += NOISY_WEIGHT_SCALE * (squared_norm != 0);
    }
}

/* Returns the largest integer whose square times `squared_norm` is within `squared_sensitivity`. */
static uint64_t compute_clipped_weight(uint64_t squared_norm, uint64_t squared_sensitivity)
{
    uint64_t max_squared_weight = squared_sensitivity / squared_norm;
    uint64_t weight = (uint64_t)sqrt((double)max_squared_weight);
    while (weight * weight > max_squared_weight)
        weight--;
    return weight;
}

void contributions_sum_clipped(Contributions *contributions, uint32_t squared_bound, uint64_t *sums)
{
    const UnitTable *units = contributions->units;
    uint32_t candidate_count = contributions->trie.candidate_count;
    uint64_t basket_sum = NOISY_WEIGHT_SCALE * units->unit_starts[units->unit_count];
    for (uint32_t i = 0; i < candidate_count; i++)
        sums[i] = NOISY_WEIGHT_SCALE * contributions->totals[i];
    /* Few units exceed the bound, so their excess weight is subtracted from the unclipped sums. */
    for (uint32_t unit = 0; unit < units->unit_count; unit++) {
        uint64_t squared_norm = units->squared_norms[unit];
        if (squared_norm <= squared_bound)
            continue;
        uint64_t weight = compute_clipped_weight(
            squared_norm, noisy_steps_get_squared_sensitivity(squared_bound));
        uint64_t excess_weight = NOISY_WEIGHT_SCALE - weight;
        for (uint32_t basket = units->unit_starts[unit]; basket < units->unit_starts[unit + 1];
             basket++) {
            basket_sum -= excess_weight;
            for (size_t match = match_basket(contributions, basket); match-- > 0;)
                sums[contributions->matches[match]] -= excess_weight;
        }
    }
    for (uint32_t i = 0; contributions->is_centered && i < candidate_count; i++)
        sums[i] = 2 * sums[i] - basket_sum;
    sums[candidate_count] = contributions->basket_weight * basket_sum;
}
