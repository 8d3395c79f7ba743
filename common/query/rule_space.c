/*
 * Rule counts are stored as logarithms, since the number of long rules exceeds the range of a
 * double.
 */
#include "common/query/rule_space.h"

#include <math.h>

#include "common/base/fisher.h"

static double compute_log_sum_exp(double a, double b)
{
    return isinf(a) ? b : fmax(a, b) + log1p(exp(-fabs(a - b)));
}

/*
 * Returns the logarithm of the number of ways to choose `antecedent_slots` optional items for the
 * antecedent and `consequent_slots` for the consequent.
 */
static double compute_log_combination_count(const RuleSpace *space, int64_t antecedent_slots,
                                            int64_t consequent_slots)
{
    double log_count = -INFINITY;
    /*
     * `n_shared_items` of the optional items that may be on either side are assigned to the
     * consequent.
     */
    for (int64_t n_shared_items = MAX(consequent_slots - space->n_optional_consequent, 0);
         n_shared_items <= MIN(consequent_slots, space->n_optional_either_side); n_shared_items++) {
        int64_t n_antecedent_candidates =
            space->n_optional_antecedent + (space->n_optional_either_side - n_shared_items);
        if (antecedent_slots < 0 || antecedent_slots > n_antecedent_candidates)
            break;
        log_count = compute_log_sum_exp(
            log_count,
            fisher_compute_log_binomial(space->n_optional_either_side, (double)n_shared_items) +
                fisher_compute_log_binomial(space->n_optional_consequent,
                                            (double)(consequent_slots - n_shared_items)) +
                fisher_compute_log_binomial((double)n_antecedent_candidates,
                                            (double)antecedent_slots));
    }
    return log_count;
}

/* Returns the logarithm of the number of rules with `size` items on both sides together. */
static double compute_log_rule_count(const RuleSpace *space, int64_t size)
{
    double log_count = -INFINITY;
    int64_t min_consequent_size =
        MAX(space->consequent_sizes.min, size - space->antecedent_sizes.max);
    int64_t max_consequent_size =
        MIN(space->consequent_sizes.max, size - space->antecedent_sizes.min);
    for (int64_t consequent_size = min_consequent_size; consequent_size <= max_consequent_size;
         consequent_size++) {
        int64_t consequent_slots = consequent_size - space->n_required_consequent;
        int64_t antecedent_slots =
            size - consequent_size - space->n_required_antecedent - space->n_required_either_side;
        /*
         * `n_moved_items` of the required items that may be on either side are assigned to the
         * consequent.
         */
        for (int64_t n_moved_items = 0;
             n_moved_items <= MIN(consequent_slots, space->n_required_either_side);
             n_moved_items++) {
            double log_combination_count = compute_log_combination_count(
                space, antecedent_slots + n_moved_items, consequent_slots - n_moved_items);
            log_count = compute_log_sum_exp(
                log_count,
                fisher_compute_log_binomial(space->n_required_either_side, (double)n_moved_items) +
                    log_combination_count);
        }
    }
    return log_count;
}

constexpr unsigned N_SELECTOR_MASKS = 1 << N_SELECTOR_SCOPES;

/*
 * The logarithm of the number of partial rules for each antecedent size, consequent size and mask
 * of satisfied selectors. Inclusion-exclusion would be simpler, but loses all precision when the
 * selectors are small relative to the number of items.
 */
typedef struct {
    uint32_t max_antecedent_size, max_consequent_size;
    size_t n_cells;
    double *log_counts;
} RuleCountTable;

static double *get_table_row(const RuleCountTable *table, size_t antecedent_size,
                             size_t consequent_size)
{
    return table->log_counts +
           (antecedent_size * (table->max_consequent_size + 1) + consequent_size) *
               N_SELECTOR_MASKS;
}

/* Replaces the counts of `table` with a new array of empty cells. The caller frees the old one. */
static bool allocate_table_cells(RuleCountTable *table, Budget *budget)
{
    table->log_counts = budget_alloc(budget, table->n_cells, sizeof *table->log_counts);
    for (size_t i = 0; table->log_counts != nullptr && i < table->n_cells; i++)
        table->log_counts[i] = -INFINITY;
    return table->log_counts != nullptr;
}

/*
 * Adds to `target` the rules of `source`, extended by `n_antecedent_items` and `n_consequent_items`
 * items of `item_class`.
 */
static void add_extended_rules(const RuleCountTable *source, const RuleItemClass *item_class,
                               uint32_t n_antecedent_items, uint32_t n_consequent_items,
                               RuleCountTable *target)
{
    double log_choice_count =
        fisher_compute_log_binomial(item_class->n_items, n_antecedent_items) +
        fisher_compute_log_binomial(item_class->n_items - n_antecedent_items, n_consequent_items);
    unsigned satisfied_mask = item_class->selector_flags &
                              ((n_antecedent_items + n_consequent_items > 0) << SELECTOR_ITEMSET |
                               (n_antecedent_items > 0) << SELECTOR_ANTECEDENT |
                               (n_consequent_items > 0) << SELECTOR_CONSEQUENT);
    for (uint32_t antecedent_size = n_antecedent_items;
         antecedent_size <= source->max_antecedent_size; antecedent_size++) {
        for (uint32_t consequent_size = n_consequent_items;
             consequent_size <= source->max_consequent_size; consequent_size++) {
            const double *source_row = get_table_row(source, antecedent_size - n_antecedent_items,
                                                     consequent_size - n_consequent_items);
            double *target_row = get_table_row(target, antecedent_size, consequent_size);
            for (unsigned mask = 0; mask < N_SELECTOR_MASKS; mask++) {
                if (!isinf(source_row[mask]))
                    target_row[mask | satisfied_mask] = compute_log_sum_exp(
                        target_row[mask | satisfied_mask], source_row[mask] + log_choice_count);
            }
        }
    }
}

static bool add_item_class(RuleCountTable *table, const RuleItemClass *item_class, Budget *budget)
{
    RuleCountTable source = *table;
    uint32_t n_items = item_class->n_items;
    uint32_t max_antecedent_items =
        item_class->allows_antecedent ? MIN(n_items, table->max_antecedent_size) : 0;
    uint32_t max_consequent_items = item_class->allows_consequent ? table->max_consequent_size : 0;
    allocate_table_cells(table, budget);
    for (uint32_t n_antecedent_items = 0; n_antecedent_items <= max_antecedent_items;
         n_antecedent_items++) {
        uint32_t n_remaining_items = n_items - n_antecedent_items;
        for (uint32_t n_consequent_items = item_class->is_required ? n_remaining_items : 0;
             n_consequent_items <= MIN(n_remaining_items, max_consequent_items) &&
             !budget_is_stopped(budget);
             n_consequent_items++)
            add_extended_rules(&source, item_class, n_antecedent_items, n_consequent_items, table);
    }
    budget_free(source.log_counts);
    return !budget_is_stopped(budget);
}

/* Counts the rules of `space` with up to `max_size` items by dynamic programming. */
static bool fill_rule_count_table(RuleCountTable *table, const RuleSpace *space, uint32_t max_size,
                                  Budget *budget)
{
    table->max_antecedent_size = MIN(space->antecedent_sizes.max, max_size);
    table->max_consequent_size = MIN(space->consequent_sizes.max, max_size);
    table->n_cells = ((size_t)table->max_antecedent_size + 1) * (table->max_consequent_size + 1) *
                     N_SELECTOR_MASKS;
    if (!allocate_table_cells(table, budget))
        return false;
    table->log_counts[0] = 0;
    for (size_t i = 0; i < N_RULE_ITEM_CLASSES; i++) {
        if (space->item_classes[i].n_items > 0 &&
            !add_item_class(table, &space->item_classes[i], budget))
            return false;
    }
    return true;
}

/* Returns the logarithm of the number of rules with `size` items that satisfy all selectors. */
static double sum_table_layer(const RuleCountTable *table, const RuleSpace *space, uint32_t size)
{
    double log_count = -INFINITY;
    for (uint32_t consequent_size = space->consequent_sizes.min;
         consequent_size <= MIN(table->max_consequent_size, size); consequent_size++) {
        uint32_t antecedent_size = size - consequent_size;
        if (antecedent_size >= space->antecedent_sizes.min &&
            antecedent_size <= table->max_antecedent_size)
            log_count = compute_log_sum_exp(
                log_count, get_table_row(table, antecedent_size,
                                         consequent_size)[space->required_selector_mask]);
    }
    return log_count;
}

bool rule_space_compute_correction(const RuleSpace *space, uint32_t max_size, Budget *budget,
                                   Correction *correction)
{
    uint32_t required_count =
        space->n_required_antecedent + space->n_required_consequent + space->n_required_either_side;
    uint32_t item_count = required_count + space->n_optional_antecedent +
                          space->n_optional_consequent + space->n_optional_either_side;
    SizeRange sizes = {MAX(space->rule_sizes.min, required_count),
                       MIN(space->rule_sizes.max, item_count)};
    if (!correction_reset(correction, MAX(max_size, 1), budget))
        return false;
    RuleCountTable table = {};
    bool has_table = space->required_selector_mask != 0 &&
                     fill_rule_count_table(&table, space, max_size, budget);
    for (uint32_t size = sizes.min; size <= MIN(sizes.max, max_size) && !budget_is_stopped(budget);
         size++)
        correction_set_layer(correction, size,
                             has_table ? sum_table_layer(&table, space, size)
                                       : compute_log_rule_count(space, size),
                             sizes.min, sizes.max);
    budget_free(table.log_counts);
    return !budget_is_stopped(budget);
}
