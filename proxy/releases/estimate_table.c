#include "proxy/releases/estimate_table.h"

#include <math.h>

#include "common/protocol/noisy_steps.h"

constexpr int ISOTONIC_ITERATIONS = 40;
/* The lowest score of a border itemset, relative to RankOptions.min_score. */
constexpr double MIN_BORDER_RATIO = 0.4;

/* The constraint that the estimate at `superset` is at most the estimate at `subset`. */
typedef struct {
    CountEstimate *subset, *superset;
    double multiplier;
} OrderConstraint;

static uint32_t *get_pair_position(const EstimateTable *table, uint32_t first, uint32_t second)
{
    return &table->pair_positions[(size_t)first * table->item_count + second];
}

/* Appends `itemset` to `table`, and returns its position, or UINT32_MAX on failure. */
static uint32_t add_itemset(EstimateTable *table, Itemset itemset)
{
    uint32_t position = (uint32_t)table->itemsets->length;
    if (!budget_grow(table->budget, &table->entries, &table->entry_capacity, (size_t)position + 1,
                     sizeof(TableEntry)) ||
        !itemset_list_add(table->itemsets, itemset.items, itemset.size, 0) ||
        (itemset.size > 2 && !itemset_index_update(table->index, 1)))
        return UINT32_MAX;
    table->entries[position] = (TableEntry){};
    if (itemset.size == 2)
        *get_pair_position(table, itemset.items[0], itemset.items[1]) =
            *get_pair_position(table, itemset.items[1], itemset.items[0]) = position;
    return position;
}

/*
 * Returns the position of the itemset of `size` `items`, or UINT32_MAX if the table lacks it. An
 * itemset of over two items is identified by its 64-bit hash.
 */
static uint32_t find_position(const EstimateTable *table, const uint32_t *items, uint32_t size)
{
    if (size == 1)
        return items[0];
    if (size == 2) {
        uint32_t position = *get_pair_position(table, items[0], items[1]);
        return position > 0 ? position : UINT32_MAX;
    }
    const IndexSlot *slot =
        itemset_index_find(table->index, itemset_index_hash(table->index, items, size), nullptr, 0);
    return slot != nullptr ? slot->position : UINT32_MAX;
}

EstimateTable *estimate_table_new(const CountEstimate *item_estimates, uint32_t item_count,
                                  Budget *budget)
{
    g_autoptr(EstimateTable) table = g_new(EstimateTable, 1);
    *table = (EstimateTable){budget, item_count, itemset_list_new(budget),
                             .ranking = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    table->index = itemset_index_new(table->itemsets, item_count);
    table->pair_positions =
        budget_alloc0(budget, (size_t)item_count * item_count, sizeof(uint32_t));
    if (budget_is_stopped(budget) || !itemset_index_update(table->index, 1))
        return nullptr;
    for (uint32_t item = 0; item < item_count; item++) {
        if (add_itemset(table, (Itemset){&item, 1, 0}) == UINT32_MAX)
            return nullptr;
        table->entries[item].estimate = item_estimates[item];
    }
    return g_steal_pointer(&table);
}

void estimate_table_free(EstimateTable *table)
{
    if (table == nullptr)
        return;
    itemset_index_free(table->index);
    itemset_list_free(table->itemsets);
    budget_free(table->entries);
    budget_free(table->pair_positions);
    g_array_unref(table->ranking);
    g_free(table);
}

/*
 * Returns the entry of `itemset` without its items at the indexes `first` and `second`, which may
 * be equal, or nullptr if the table lacks that subset.
 */
static TableEntry *find_subset(const EstimateTable *table, Itemset itemset, uint32_t first,
                               uint32_t second)
{
    if (itemset.size == 2)
        return &table->entries[itemset.items[1 - first]];
    uint32_t items[NOISY_MAX_ITEMSET_SIZE];
    uint32_t size = 0;
    items[0] = 0;
    for (uint32_t i = 0; i < itemset.size; i++) {
        if (i != first && i != second)
            items[size++] = itemset.items[i];
    }
    uint32_t position = find_position(table, items, size);
    return position != UINT32_MAX ? &table->entries[position] : nullptr;
}

/*
 * Predicts the count of `itemset` as the highest count that results if two of its items are
 * independent given the others. `subset_scores` has the score of the itemset without each item.
 */
static double predict_count(const EstimateTable *table, Itemset itemset,
                            const double *subset_scores, double basket_count)
{
    if (itemset.size == 2)
        return subset_scores[0] * subset_scores[1] / basket_count;
    double prediction = 0;
    for (uint32_t i = 1; i < itemset.size; i++) {
        for (uint32_t j = 0; j < i; j++) {
            double count =
                subset_scores[i] * subset_scores[j] / find_subset(table, itemset, i, j)->score;
            prediction = MAX(count, prediction);
        }
    }
    return prediction;
}

/* Orders table positions by descending score, and then by position. */
static int compare_scores(const void *left, const void *right, void *context)
{
    const TableEntry *entries = ((const EstimateTable *)context)->entries;
    double left_score = entries[GPOINTER_TO_UINT(left)].score;
    double right_score = entries[GPOINTER_TO_UINT(right)].score;
    return left_score != right_score ? (left_score < right_score) - (left_score > right_score)
                                     : (left > right) - (left < right);
}

/* Scores `itemset` and adds it to `queue`, provided that all its subsets are ranked. */
static void enqueue_itemset(EstimateTable *table, const RankOptions *options, Itemset itemset,
                            GTree *queue)
{
    double subset_scores[NOISY_MAX_ITEMSET_SIZE];
    double upper_bound = INFINITY;
    for (uint32_t i = 0; i < itemset.size; i++) {
        const TableEntry *subset = find_subset(table, itemset, i, i);
        if (subset == nullptr || !subset->is_ranked)
            return;
        subset_scores[i] = subset->score;
        upper_bound = MIN(upper_bound, subset->score);
    }
    uint32_t position = find_position(table, itemset.items, itemset.size);
    if (position == UINT32_MAX && (position = add_itemset(table, itemset)) == UINT32_MAX)
        return;
    TableEntry *entry = &table->entries[position];
    bool is_measured = entry->estimate.variance > 0;
    bool has_value = is_measured || entry->estimate.value != 0;
    entry->score = fmin(upper_bound, has_value ? entry->estimate.value
                                               : predict_count(table, itemset, subset_scores,
                                                               options->basket_count));
    bool may_be_in_border = !is_measured && options->border != nullptr;
    if ((is_measured || options->includes_predictions) &&
        entry->score >= options->min_score * (may_be_in_border ? MIN_BORDER_RATIO : 1))
        g_tree_insert(queue, GUINT_TO_POINTER(position), nullptr);
}

static bool is_pair_ranked(const EstimateTable *table, uint32_t first, uint32_t second)
{
    uint32_t position = *get_pair_position(table, first, second);
    return position > 0 && table->entries[position].is_ranked;
}

/* Returns whether a pair has an estimate that is too low for enqueue_itemset() to enqueue it. */
static bool is_pair_negligible(const EstimateTable *table, const RankOptions *options,
                               uint32_t first, uint32_t second)
{
    uint32_t position = *get_pair_position(table, first, second);
    double value = table->entries[position].estimate.value;
    return position > 0 && value != 0 &&
           value < options->min_score * (options->border != nullptr ? MIN_BORDER_RATIO : 1);
}

/* Enqueues the supersets that the newly ranked `itemset` forms with one ranked item. */
static void enqueue_supersets(EstimateTable *table, const RankOptions *options, Itemset itemset,
                              GTree *queue)
{
    uint32_t items[NOISY_MAX_ITEMSET_SIZE];
    if (itemset.size == NOISY_MAX_ITEMSET_SIZE)
        return;
    /* The added item is at `items[slot]`, which moves right past each item of `itemset`. */
    memcpy(items + 1, itemset.items, itemset.size * sizeof *items);
    for (uint32_t item = 0, slot = 0; item < table->item_count; item++) {
        items[slot] = item;
        if (slot < itemset.size && itemset.items[slot] == item)
            slot++;
        else if (table->entries[item].is_ranked &&
                 (itemset.size == 1 ? !is_pair_negligible(table, options, itemset.items[0], item)
                                    : is_pair_ranked(table, itemset.items[0], item)))
            enqueue_itemset(table, options, (Itemset){items, itemset.size + 1, 0}, queue);
    }
}

bool estimate_table_rank(EstimateTable *table, const RankOptions *options)
{
    for (guint i = 0; i < table->ranking->len; i++)
        table->entries[g_array_index(table->ranking, uint32_t, i)].is_ranked = false;
    g_array_set_size(table->ranking, 0);
    g_autoptr(GTree) queue = g_tree_new_with_data(compare_scores, table);
    for (uint32_t item = 0; item < table->item_count; item++) {
        table->entries[item].score =
            fmin(table->entries[item].estimate.value, options->basket_count);
        g_tree_insert(queue, GUINT_TO_POINTER(item), nullptr);
    }
    while (g_tree_nnodes(queue) > 0 && !budget_is_stopped(table->budget)) {
        uint32_t position = GPOINTER_TO_UINT(g_tree_node_key(g_tree_node_first(queue)));
        g_tree_remove(queue, GUINT_TO_POINTER(position));
        TableEntry *entry = &table->entries[position];
        if (table->ranking->len < options->max_length && entry->score >= options->min_score) {
            entry->is_ranked = true;
            g_array_append_val(table->ranking, position);
            enqueue_supersets(table, options, table->itemsets->sets[position], queue);
        } else if (options->border == nullptr ||
                   options->border->len == options->max_border_length) {
            break;
        } else if (entry->estimate.variance == 0) {
            g_array_append_val(options->border, position);
        }
    }
    return !budget_is_stopped(table->budget);
}

/* Uses Hildreth's method, which is coordinate ascent on the multipliers of the constraints. */
void estimate_table_make_monotonic(EstimateTable *table)
{
    g_autoptr(GArray) constraints = g_array_new(FALSE, FALSE, sizeof(OrderConstraint));
    for (guint i = 0; i < table->ranking->len; i++) {
        uint32_t position = g_array_index(table->ranking, uint32_t, i);
        Itemset itemset = table->itemsets->sets[position];
        for (uint32_t omitted = 0; itemset.size > 1 && omitted < itemset.size; omitted++) {
            OrderConstraint constraint = {&find_subset(table, itemset, omitted, omitted)->estimate,
                                          &table->entries[position].estimate, 0};
            g_array_append_val(constraints, constraint);
        }
    }
    for (int iteration = 0; iteration < ISOTONIC_ITERATIONS; iteration++) {
        for (guint i = 0; i < constraints->len; i++) {
            OrderConstraint *constraint = &g_array_index(constraints, OrderConstraint, i);
            CountEstimate *subset = constraint->subset;
            CountEstimate *superset = constraint->superset;
            double change =
                fmax((superset->value - subset->value) / (superset->variance + subset->variance),
                     -constraint->multiplier);
            constraint->multiplier += change;
            subset->value += change * subset->variance;
            superset->value -= change * superset->variance;
        }
    }
}
