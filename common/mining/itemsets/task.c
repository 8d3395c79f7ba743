#include "common/mining/itemsets/task.h"

enum { COST_PER_TASK = 96, COST_PER_ENTRY = 8 };

size_t task_estimate_root_cost(const void *context, uint32_t member)
{
    const Plan *plan = context;
    const PrefixClass *root = &plan->root;
    size_t width = prefix_class_get_width(plan->has_witnesses, root->n_columns, member);
    size_t row_bytes = plan->is_dense ? width * sizeof(uint32_t) : 0;
    /*
     * A root of at most MAX_DENSE_COLUMNS columns has one small count table, which the look-ahead
     * pruning of a maximal itemset search requires in full. A cost of zero assigns all root members
     * to one slice.
     */
    return root->n_columns <= MAX_DENSE_COLUMNS
               ? 0
               : COST_PER_TASK + row_bytes + (size_t)root->counts[member] * 16;
}

size_t task_estimate_cost(const Task *task, const Plan *plan)
{
    const PrefixClass *prefix_class = &task->prefix_class;
    size_t n_columns = prefix_class->n_columns;
    size_t cost =
        task->action == COUNTING_LATTICE ? 4 * prefix_class_get_lattice_size(prefix_class) : 0;
    if (task->action == COUNTING_PAIRS) {
        size_t n_entries = 0;
        for (size_t column = 0; column < n_columns; column++)
            n_entries += prefix_class->counts[column];
        size_t counter_bytes =
            n_columns * prefix_class->first_witness * (plan->has_witnesses ? 4 : 2);
        size_t bitmap_bytes = n_columns * prefix_class->count / 8 + counter_bytes;
        cost = plan->algorithm == ALGORITHM_APRIORI ? MIN(counter_bytes, n_entries * COST_PER_ENTRY)
               : plan->algorithm == ALGORITHM_AUTO  ? MIN(bitmap_bytes, n_entries * COST_PER_ENTRY)
                                                    : n_entries * COST_PER_ENTRY;
        cost = MAX(cost, plan->is_dense ? counter_bytes : 0) + n_columns * COST_PER_TASK;
    }
    return cost + COST_PER_TASK;
}
