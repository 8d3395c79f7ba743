#include "proxy/releases/release_builder.h"

#include <math.h>

#include "common/base/sort.h"
#include "proxy/releases/estimate_table.h"

/* A release has at most this many itemsets and items for each rank of `top`. */
constexpr uint32_t ITEMSETS_PER_RANK = 5;
constexpr uint32_t ITEMS_PER_RANK = 2;
/* The pairs of this many items are within NOISY_MAX_CANDIDATE_COUNT. */
constexpr uint32_t MAX_ITEM_COUNT = 1400;

/* The fractions of the remaining rho that the measurements up to the pairs spend. */
constexpr double BASKET_COUNT_SHARE = 0.015;
constexpr double CATALOG_SHARE = 0.12;
constexpr double ITEM_REFINEMENT_SHARE = 0.08;
constexpr double PAIR_SHARE = 0.15;

/* The squared z-score of the noise level, divided by the logarithm of the number of estimates. */
constexpr double NOISE_LEVEL_FACTOR = 1.5;

/* The assumed standard deviation of a pair's count, relative to its prediction. */
constexpr double PAIR_PRIOR_DEVIATION = 0.5;

/* A round measures at least this fraction of `top` itemsets again, if its plan allows any. */
constexpr double MIN_AMBIGUOUS_LENGTH = 0.2;
/* An itemset within this many standard errors of the count at rank `top` is measured again. */
constexpr double MAX_AMBIGUOUS_SCORE = 3;

/* One round after the pairs. Its lengths are multiples of `top`. */
typedef struct {
    double share;            /* The fraction of the remaining rho. */
    double border_length;    /* The number of itemsets that are predicted below the threshold. */
    double ambiguous_length; /* The number of measured itemsets that are measured again. */
} RoundPlan;

static const RoundPlan round_plans[] = {
    {0.25, 1, 0.3},
    {0.42, 0.3, 1.5},
    {1, 0, 0.7},
};

typedef struct {
    ReleaseSites *sites;
    uint32_t top;
    Rho unspent_rho;
    CountEstimate basket_count;
    double min_count; /* Itemsets below this count are unexplored or dominated by noise. */
    SelectedItems items;
    EstimateTable *table;
    double cutoff_count; /* The score at rank `top` in the latest ranking. */
} ReleaseBuilder;

static void clear_builder(ReleaseBuilder *builder)
{
    estimate_table_free(builder->table);
    dictionary_free(builder->items.names);
    budget_free(builder->items.catalog_indexes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReleaseBuilder, clear_builder)

static Rho allocate_rho(ReleaseBuilder *builder, double share)
{
    Rho rho = share < 1 ? (Rho)((double)builder->unspent_rho * share) : builder->unspent_rho;
    builder->unspent_rho -= rho;
    return rho;
}

/* Returns the count that noise of `variance` rarely reaches in any of `length` estimates. */
static double compute_noise_level(double variance, size_t length)
{
    return sqrt(NOISE_LEVEL_FACTOR * log((double)length + 1) * variance);
}

static int compare_descending(const void *left, const void *right)
{
    return (*(const double *)left < *(const double *)right) -
           (*(const double *)left > *(const double *)right);
}

/* Raises `builder->min_count` until few enough of the catalog's `estimates` reach it. */
static void limit_item_count(ReleaseBuilder *builder, const CountEstimate *estimates)
{
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(double));
    for (uint32_t i = 0; i < builder->sites->catalog_size; i++) {
        if (estimates[i].value >= builder->min_count)
            g_array_append_val(counts, estimates[i].value);
    }
    uint32_t max_item_count = MIN(ITEMS_PER_RANK * builder->top, MAX_ITEM_COUNT);
    g_array_sort(counts, compare_descending);
    if (counts->len > max_item_count)
        builder->min_count = floor(g_array_index(counts, double, max_item_count)) + 1;
}

/* Measures the catalog, and creates the table of the items that reach `builder->min_count`. */
static bool select_items(ReleaseBuilder *builder)
{
    const ReleaseSites *sites = builder->sites;
    budget_auto CountEstimate *estimates =
        budget_alloc(sites->budget, sites->catalog_size, sizeof *estimates);
    uint32_t *catalog_indexes = builder->items.catalog_indexes =
        budget_alloc(sites->budget, MAX_ITEM_COUNT, sizeof *catalog_indexes);
    if (budget_is_stopped(sites->budget) ||
        !measurement_count_catalog(sites, allocate_rho(builder, CATALOG_SHARE), builder->top,
                                   estimates))
        return false;
    double min_variance = INFINITY;
    for (uint32_t i = 0; i < sites->catalog_size; i++)
        min_variance = fmin(min_variance, estimates[i].variance);
    builder->min_count =
        fmax(builder->min_count, compute_noise_level(min_variance, sites->catalog_size));
    limit_item_count(builder, estimates);
    uint32_t item_count = 0;
    for (uint32_t i = 0; i < sites->catalog_size; i++) {
        if (estimates[i].value >= builder->min_count) {
            catalog_indexes[item_count] = i;
            estimates[item_count++] = estimates[i];
        }
    }
    builder->items.names = noisy_rounds_fetch_names(sites, catalog_indexes, item_count);
    if (builder->items.names != nullptr)
        builder->table = estimate_table_new(estimates, item_count, sites->budget);
    return builder->table != nullptr;
}

static double get_score_at_rank(const EstimateTable *table, size_t rank)
{
    return table->entries[g_array_index(table->ranking, uint32_t, rank - 1)].score;
}

/* Returns the maximum number of itemsets in the release. */
static size_t get_max_length(const ReleaseBuilder *builder)
{
    return (size_t)ITEMSETS_PER_RANK * builder->top;
}

/* Ranks the table with `options`, whose limits and basket count are taken from `builder`. */
static bool rank_itemsets(ReleaseBuilder *builder, RankOptions options)
{
    EstimateTable *table = builder->table;
    options.max_length = get_max_length(builder);
    options.min_score = builder->min_count;
    options.basket_count = fmax(builder->basket_count.value, 1);
    if (!estimate_table_rank(table, &options))
        return false;
    builder->cutoff_count = table->ranking->len >= builder->top
                                ? get_score_at_rank(table, builder->top)
                                : builder->min_count;
    return true;
}

/* Spends `share` of the remaining rho on the itemsets at the table's `positions`. */
static bool measure_itemsets(ReleaseBuilder *builder, const GArray *positions, double share)
{
    EstimateTable *table = builder->table;
    if (positions->len == 0)
        return true;
    budget_auto Itemset *itemsets = budget_alloc(table->budget, positions->len, sizeof *itemsets);
    budget_auto CountEstimate *estimates =
        budget_alloc(table->budget, positions->len, sizeof *estimates);
    if (budget_is_stopped(table->budget))
        return false;
    ItemsetMeasurement measurement = {allocate_rho(builder, share), &builder->items, itemsets,
                                      positions->len, .mean_support = 0};
    for (guint i = 0; i < positions->len; i++) {
        uint32_t position = g_array_index(positions, uint32_t, i);
        itemsets[i] = table->itemsets->sets[position];
        measurement.mean_support +=
            table->entries[position].score / fmax(builder->basket_count.value, 1) / positions->len;
    }
    measurement.reference_count =
        fmax(builder->cutoff_count, measurement.mean_support * builder->basket_count.value);
    if (!measurement_count_itemsets(builder->sites, &measurement, estimates,
                                    &builder->basket_count))
        return false;
    for (guint i = 0; i < positions->len; i++)
        count_estimate_add_measurement(
            &table->entries[g_array_index(positions, uint32_t, i)].estimate, estimates[i]);
    return true;
}

/*
 * Ranks the itemsets as if items were independent. If only a few items can occur in the release, as
 * in dense data, measures them again, because they determine which combinations are considered.
 */
static bool rank_by_item_counts(ReleaseBuilder *builder)
{
    const EstimateTable *table = builder->table;
    if (!rank_itemsets(builder, (RankOptions){.includes_predictions = true}))
        return false;
    if (table->ranking->len < get_max_length(builder))
        return true;
    double threshold = get_score_at_rank(table, table->ranking->len);
    g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t item = 0; item < table->item_count; item++) {
        CountEstimate estimate = table->entries[item].estimate;
        if (estimate.value + sqrt(estimate.variance) >= threshold)
            g_array_append_val(positions, item);
    }
    return positions->len > builder->top / 2 ||
           (measure_itemsets(builder, positions, ITEM_REFINEMENT_SHARE) &&
            rank_itemsets(builder, (RankOptions){.includes_predictions = true}));
}

/*
 * Turns each measurement of the pairs at `positions` that noise alone could explain into a
 * prediction. Otherwise the noise in the many rare pairs would displace the frequent itemsets.
 */
static void demote_insignificant_pairs(EstimateTable *table, const GArray *positions)
{
    double min_variance = INFINITY;
    double product_sum = 0;
    double square_sum = 0;
    for (guint i = 0; i < positions->len; i++) {
        const TableEntry *entry = &table->entries[g_array_index(positions, uint32_t, i)];
        min_variance = fmin(min_variance, entry->estimate.variance);
        product_sum += entry->score * entry->estimate.value;
        square_sum += entry->score * entry->score;
    }
    double noise_level = compute_noise_level(min_variance, positions->len);
    /* The scores still assume independence, so this least-squares slope is the typical lift. */
    double lift = fmax(product_sum / square_sum, 1);
    for (guint i = 0; i < positions->len; i++) {
        TableEntry *entry = &table->entries[g_array_index(positions, uint32_t, i)];
        if (entry->estimate.value >= noise_level)
            continue;
        double prior_count = lift * entry->score;
        double prior_error = PAIR_PRIOR_DEVIATION * prior_count;
        CountEstimate posterior = {prior_count, prior_error * prior_error};
        count_estimate_add_measurement(&posterior, entry->estimate);
        entry->estimate = (CountEstimate){posterior.value, 0};
    }
}

/*
 * Measures all pairs of the ranked items, since the counts of two items do not predict their
 * correlation.
 */
static bool measure_pairs(ReleaseBuilder *builder)
{
    EstimateTable *table = builder->table;
    g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t position = table->item_count; position < table->itemsets->length; position++) {
        Itemset itemset = table->itemsets->sets[position];
        if (itemset.size == 2 && table->entries[itemset.items[0]].is_ranked &&
            table->entries[itemset.items[1]].is_ranked)
            g_array_append_val(positions, position);
    }
    if (!measure_itemsets(builder, positions, PAIR_SHARE))
        return false;
    demote_insignificant_pairs(table, positions);
    return true;
}

/* Returns the distance of an estimate from the cutoff count, in standard errors. */
static double get_cutoff_distance(const ReleaseBuilder *builder, uint32_t position)
{
    CountEstimate estimate = builder->table->entries[position].estimate;
    return fabs(estimate.value - builder->cutoff_count) / sqrt(estimate.variance);
}

static int compare_cutoff_distances(const void *left, const void *right, void *builder)
{
    double left_distance = get_cutoff_distance(builder, *(const uint32_t *)left);
    double right_distance = get_cutoff_distance(builder, *(const uint32_t *)right);
    return (left_distance > right_distance) - (left_distance < right_distance);
}

/* Measures the promising unmeasured itemsets, and those whose rank is the most ambiguous. */
static bool run_round(ReleaseBuilder *builder, const RoundPlan *plan)
{
    const EstimateTable *table = builder->table;
    g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(GArray) ambiguous_positions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    if (!rank_itemsets(builder, (RankOptions){.includes_predictions = true,
                                              .border = positions,
                                              .max_border_length =
                                                  (size_t)(plan->border_length * builder->top)}))
        return false;
    for (guint i = 0; i < table->ranking->len; i++) {
        uint32_t position = g_array_index(table->ranking, uint32_t, i);
        const TableEntry *entry = &table->entries[position];
        if (entry->estimate.variance == 0)
            g_array_append_val(positions, position);
        else
            g_array_append_val(ambiguous_positions, position);
    }
    g_array_sort_with_data(ambiguous_positions, compare_cutoff_distances, builder);
    for (guint i = 0; i < ambiguous_positions->len && i < plan->ambiguous_length * builder->top;
         i++) {
        uint32_t position = g_array_index(ambiguous_positions, uint32_t, i);
        if (i < builder->top * MIN_AMBIGUOUS_LENGTH ||
            get_cutoff_distance(builder, position) < MAX_AMBIGUOUS_SCORE)
            g_array_append_val(positions, position);
    }
    return measure_itemsets(builder, positions, plan->share);
}

static uint32_t round_count(double count)
{
    return (uint32_t)lround(fmin(fmax(count, 0), INT32_MAX));
}

/* Copies the ranked itemsets, their items and the basket count to `release`. */
static bool fill_release(const ReleaseBuilder *builder, Release *release, GError **error)
{
    const EstimateTable *table = builder->table;
    size_t length = table->ranking->len;
    release->min_count = round_count(ceil(builder->min_count));
    if (length == get_max_length(builder))
        release->min_count =
            MAX(release->min_count, round_count(get_score_at_rank(table, length)) + 1);
    release->basket_count = round_count(builder->basket_count.value);
    release->basket_count_error = (float)sqrt(builder->basket_count.variance);
    release->items = dictionary_copy(builder->items.names, release->budget);
    release->standard_errors = budget_alloc(release->budget, length, sizeof(float));
    for (size_t i = 0; i < length && release->standard_errors != nullptr; i++) {
        uint32_t position = g_array_index(table->ranking, uint32_t, i);
        Itemset itemset = table->itemsets->sets[position];
        uint32_t count = round_count(table->entries[position].score);
        release->standard_errors[i] = (float)sqrt(table->entries[position].estimate.variance);
        if (count >= release->min_count && count <= release->basket_count)
            itemset_list_add(release->itemsets, itemset.items, itemset.size, count);
    }
    return budget_check(release->budget, error) && release_build_index(release, error);
}

bool release_builder_run(ReleaseSites *sites, uint32_t top, Release *release, GError **error)
{
    g_auto(ReleaseBuilder)
        builder = {sites, top, release->rho, .min_count = MAX(release->floor, 1)};
    bool ok = noisy_rounds_open(sites, release->rho) &&
              measurement_count_baskets(sites, allocate_rho(&builder, BASKET_COUNT_SHARE),
                                        &builder.basket_count) &&
              select_items(&builder) && rank_by_item_counts(&builder) && measure_pairs(&builder);
    for (size_t i = 0; i < G_N_ELEMENTS(round_plans) && ok; i++)
        ok = run_round(&builder, &round_plans[i]);
    if (!ok || !rank_itemsets(&builder, (RankOptions){}))
        return budget_check(sites->budget, error);
    estimate_table_make_monotonic(builder.table);
    return rank_itemsets(&builder, (RankOptions){}) ? fill_release(&builder, release, error)
                                                    : budget_check(sites->budget, error);
}
