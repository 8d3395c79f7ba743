#include "proxy/releases/measurement.h"

#include <math.h>

#include "common/protocol/noisy_steps.h"

/* The histogram of norms receives 1 / HISTOGRAM_COST_DIVISOR of a measurement's rho. */
constexpr Rho HISTOGRAM_COST_DIVISOR = 12;
/* A bin is significant if it exceeds this many standard deviations of the noise. */
constexpr double SIGNIFICANT_BIN_SCORE = 3.5;
/*
 * A bin that lies at least MAX_BIN_GAP bins beyond the last significant bin requires a higher
 * score, because a false positive at a large norm would multiply the clipping bound and the noise.
 */
constexpr uint32_t MAX_BIN_GAP = 4;
constexpr double SIGNIFICANT_ISOLATED_BIN_SCORE = 5.5;
/* The assumed ratio of consecutive bins beyond the last significant bin. */
constexpr double TAIL_DECAY = 0.4;
/* The standard deviation of a candidate's loss from clipping, relative to the mean loss. */
constexpr double LOSS_DEVIATION = 1;
/* From this mean support, centering reduces the norms of the contributions. */
constexpr double MIN_CENTERED_SUPPORT = 0.12;

/* The header and the encoded form of a candidate list. */
typedef struct {
    Buffer encoding;
    uint32_t candidate_count, basket_weight;
    bool is_centered;
    /* If `reference_count` is zero, the total count divided by `reference_divisor` replaces it. */
    double reference_count, reference_divisor;
} CandidateList;

typedef struct {
    uint32_t squared_bound;
    double loss; /* The expected fraction of a count that clipping removes. */
} Clipping;

void count_estimate_add_measurement(CountEstimate *estimate, CountEstimate measurement)
{
    if (estimate->variance == 0) {
        *estimate = measurement;
        return;
    }
    double weight = estimate->variance / (estimate->variance + measurement.variance);
    estimate->value += weight * (measurement.value - estimate->value);
    estimate->variance = weight * measurement.variance;
}

/* Replaces the bins that the noise dominates by a geometric tail. */
static void denoise_histogram(double *bins, uint32_t bin_count, double variance)
{
    uint32_t tail_start = 1;
    for (uint32_t bin = 1; bin < bin_count; bin++) {
        double min_score =
            bin < tail_start + MAX_BIN_GAP ? SIGNIFICANT_BIN_SCORE : SIGNIFICANT_ISOLATED_BIN_SCORE;
        if (bins[bin] >= min_score * sqrt(variance))
            tail_start = bin + 1;
    }
    for (uint32_t bin = 0; bin < bin_count; bin++) {
        if (bin < tail_start)
            bins[bin] = fmax(bins[bin], 0);
        else
            bins[bin] = fmin(bins[bin - 1] * TAIL_DECAY, 2 * sqrt(variance));
    }
}

/* Returns the bound that minimizes the sum of the noise variance and the squared clipping error. */
static Clipping choose_clipping(const ReleaseSites *sites, const CandidateList *list, Rho rho,
                                const double *bins, uint32_t bin_count)
{
    /* A unit's share of the counts is its squared norm if it has one basket, and less otherwise. */
    double mass_exponent = list->candidate_count == 0 ? 0.5 : sites->has_persons ? 0.75 : 1;
    double squared_norms[NOISY_MAX_BIN_COUNT];
    double masses[NOISY_MAX_BIN_COUNT];
    double total_mass = 0;
    for (uint32_t bin = 0; bin < bin_count; bin++) {
        double min_squared_norm = bin > 0 ? noisy_steps_get_bin_bound(bin - 1) + 1 : 1;
        squared_norms[bin] = sqrt(min_squared_norm * noisy_steps_get_bin_bound(bin));
        masses[bin] = bins[bin] * pow(squared_norms[bin], mass_exponent);
        total_mass += masses[bin];
    }
    double reference_count =
        list->reference_count > 0 ? list->reference_count : total_mass / list->reference_divisor;
    Clipping best_clipping = {1, 0};
    double min_error = INFINITY;
    for (uint32_t bound_bin = 0; bound_bin < bin_count && total_mass > 0; bound_bin++) {
        Clipping clipping = {noisy_steps_get_bin_bound(bound_bin), 0};
        for (uint32_t bin = bound_bin + 1; bin < bin_count; bin++)
            clipping.loss +=
                masses[bin] / total_mass * (1 - sqrt(clipping.squared_bound / squared_norms[bin]));
        double squared_error = (noisy_rounds_get_variance(sites, rho, clipping.squared_bound) +
                                pow(LOSS_DEVIATION * clipping.loss * reference_count, 2)) /
                               pow(1 - clipping.loss, 2);
        if (squared_error < min_error) {
            min_error = squared_error;
            best_clipping = clipping;
        }
    }
    return best_clipping;
}

/*
 * Measures the histogram of norms, deducts its cost from `counts_step->rho`, and stores the chosen
 * bound in `clipping`. No squared norm exceeds `max_squared_norm`.
 */
static bool measure_clipping(const ReleaseSites *sites, const CandidateList *list,
                             uint32_t max_squared_norm, NoisyStep *counts_step, Clipping *clipping)
{
    uint32_t bin_count = 1;
    while (bin_count < NOISY_MAX_BIN_COUNT &&
           noisy_steps_get_bin_bound(bin_count - 1) < max_squared_norm)
        bin_count++;
    Rho rho = counts_step->rho / (list->candidate_count > 0 ? HISTOGRAM_COST_DIVISOR : 2);
    double bins[NOISY_MAX_BIN_COUNT];
    if (!noisy_rounds_sum(sites, (NoisyStep){STEP_NOISY_NORMS, rho, bin_count, &list->encoding},
                          bin_count, bins))
        return false;
    counts_step->rho -= rho;
    counts_step->candidate_list = nullptr;
    denoise_histogram(bins, bin_count, noisy_rounds_get_variance(sites, rho, 1));
    *clipping = choose_clipping(sites, list, counts_step->rho, bins, bin_count);
    clipping->squared_bound = MIN(clipping->squared_bound, max_squared_norm);
    return true;
}

static CountEstimate correct_for_clipping(double clipped_count, double noise_variance, double loss)
{
    double count = clipped_count / (1 - loss);
    double loss_error = LOSS_DEVIATION * loss * count;
    return (CountEstimate){count,
                           (noise_variance + loss_error * loss_error) / (1 - loss) / (1 - loss)};
}

/* Measures `list` at the differentially private sites. */
static bool measure_list(const ReleaseSites *sites, const CandidateList *list, Rho rho,
                         CountEstimate *estimates, CountEstimate *basket_count)
{
    uint32_t length = list->candidate_count + 1;
    budget_auto double *totals = budget_alloc(sites->budget, length, sizeof *totals);
    uint32_t max_squared_norm =
        sites->has_persons ? UINT32_MAX
                           : list->candidate_count + list->basket_weight * list->basket_weight;
    /* If every unit has the maximum norm, then that norm is the bound and nothing is clipped. */
    bool is_norm_constant = !sites->has_persons && (list->is_centered || length == 1);
    Clipping clipping = {max_squared_norm, 0};
    NoisyStep step = {STEP_NOISY_COUNTS, rho, .candidate_list = &list->encoding};
    if (totals == nullptr ||
        (!is_norm_constant && !measure_clipping(sites, list, max_squared_norm, &step, &clipping)))
        return false;
    step.bin_count_or_bound = clipping.squared_bound;
    if (!noisy_rounds_sum(sites, step, length, totals))
        return false;
    double variance = noisy_rounds_get_variance(sites, step.rho, clipping.squared_bound);
    double clipped_baskets = 0;
    if (list->basket_weight > 0) {
        clipped_baskets = totals[length - 1] / list->basket_weight;
        double basket_variance = variance / pow(list->basket_weight, 2);
        CountEstimate measured_baskets =
            correct_for_clipping(clipped_baskets, basket_variance, clipping.loss);
        measured_baskets.value += sites->exact_miner != nullptr ? sites->exact_miner->n_baskets : 0;
        count_estimate_add_measurement(basket_count, measured_baskets);
        variance = (variance + basket_variance) / 4;
    }
    for (uint32_t i = 0; i < list->candidate_count; i++)
        estimates[i] =
            correct_for_clipping(list->is_centered ? (totals[i] + clipped_baskets) / 2 : totals[i],
                                 variance, clipping.loss);
    return true;
}

static void begin_encoding(CandidateList *list, CandidateKind kind, Budget *budget)
{
    list->encoding = (Buffer){.budget = budget};
    buffer_put_varint(&list->encoding, kind);
    buffer_put_varint(&list->encoding, list->is_centered);
    buffer_put_varint(&list->encoding, list->basket_weight);
}

static void clear_candidate_list(CandidateList *list)
{
    buffer_clear(&list->encoding);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CandidateList, clear_candidate_list)

bool measurement_count_baskets(const ReleaseSites *sites, Rho rho, CountEstimate *basket_count)
{
    g_auto(CandidateList) list = {.basket_weight = 1, .reference_divisor = 1};
    begin_encoding(&list, CANDIDATES_LISTED, sites->budget);
    /* The lists of items and of itemsets are both empty. */
    buffer_put_varint(&list.encoding, 0);
    buffer_put_varint(&list.encoding, 0);
    return measure_list(sites, &list, rho, nullptr, basket_count);
}

/* Adds to `estimates` the counts of `itemsets` at the exact sites. */
static bool add_exact_counts(Miner *miner, const Dictionary *items, Itemset *itemsets,
                             size_t itemset_count, CountEstimate *estimates)
{
    if (!miner->count(miner, items, itemsets, itemset_count, nullptr))
        return false;
    for (size_t i = 0; i < itemset_count; i++)
        estimates[i].value += itemsets[i].count;
    return true;
}

static bool add_exact_item_counts(const ReleaseSites *sites, CountEstimate *estimates)
{
    budget_auto uint32_t *items = budget_alloc(sites->budget, sites->catalog_size, sizeof *items);
    budget_auto Itemset *singletons =
        budget_alloc(sites->budget, sites->catalog_size, sizeof *singletons);
    if (budget_is_stopped(sites->budget))
        return false;
    for (uint32_t item = 0; item < sites->catalog_size; item++) {
        items[item] = item;
        singletons[item] = (Itemset){&items[item], 1, 0};
    }
    g_autoptr(Dictionary) names = noisy_rounds_fetch_names(sites, items, sites->catalog_size);
    return names != nullptr &&
           add_exact_counts(sites->exact_miner, names, singletons, sites->catalog_size, estimates);
}

bool measurement_count_catalog(const ReleaseSites *sites, Rho rho, uint32_t top,
                               CountEstimate *estimates)
{
    g_auto(CandidateList) list = {.candidate_count = sites->catalog_size,
                                  .reference_divisor = MIN(2 * top, sites->catalog_size)};
    begin_encoding(&list, CANDIDATES_CATALOG, sites->budget);
    return measure_list(sites, &list, rho, estimates, &(CountEstimate){}) &&
           (sites->exact_miner == nullptr || add_exact_item_counts(sites, estimates));
}

/* Appends to `out` the items that the itemsets of `measurement` use, and then the itemsets. */
static void encode_itemsets(const ItemsetMeasurement *measurement, Buffer *out)
{
    const Itemset *end = measurement->itemsets + measurement->itemset_count;
    uint32_t item_count = dictionary_get_size(measurement->items->names);
    g_autofree uint32_t *positions = g_new0(uint32_t, item_count);
    uint32_t used_item_count = 0;
    for (const Itemset *itemset = measurement->itemsets; itemset < end; itemset++) {
        for (uint32_t i = 0; i < itemset->size; i++)
            used_item_count += positions[itemset->items[i]]++ == 0;
    }
    buffer_put_varint(out, used_item_count);
    for (uint32_t item = 0, position = 0; item < item_count; item++) {
        if (positions[item] > 0) {
            buffer_put_varint(out, measurement->items->catalog_indexes[item]);
            positions[item] = position++;
        }
    }
    buffer_put_varint(out, measurement->itemset_count);
    for (const Itemset *itemset = measurement->itemsets; itemset < end; itemset++) {
        buffer_put_varint(out, itemset->size);
        for (uint32_t i = 0; i < itemset->size; i++)
            buffer_put_varint(out, positions[itemset->items[i]]);
    }
}

bool measurement_count_itemsets(const ReleaseSites *sites, const ItemsetMeasurement *measurement,
                                CountEstimate *estimates, CountEstimate *basket_count)
{
    g_auto(CandidateList) list = {.candidate_count = (uint32_t)measurement->itemset_count,
                                  .is_centered = measurement->mean_support >= MIN_CENTERED_SUPPORT,
                                  .reference_count = fmax(measurement->reference_count, 1)};
    /* For k centered candidates, a basket weight of k^(1/4) minimizes the variance of a count. */
    if (list.is_centered)
        list.basket_weight = (uint32_t)lround(pow(list.candidate_count, 0.25));
    begin_encoding(&list, CANDIDATES_LISTED, sites->budget);
    encode_itemsets(measurement, &list.encoding);
    return measure_list(sites, &list, measurement->rho, estimates, basket_count) &&
           (sites->exact_miner == nullptr ||
            add_exact_counts(sites->exact_miner, measurement->items->names, measurement->itemsets,
                             measurement->itemset_count, estimates));
}
