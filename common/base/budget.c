#include "common/base/budget.h"

#include <inttypes.h>

#include "common/base/error.h"
#include "common/base/system_limits.h"

Budget *budget_new(size_t memory_limit_bytes, uint64_t result_limit)
{
    Budget *budget = g_new0(Budget, 1);
    budget->memory_limit_bytes =
        memory_limit_bytes > 0 ? memory_limit_bytes : system_limits_get_default_memory();
    budget->result_limit = result_limit > 0 ? result_limit : BUDGET_DEFAULT_RESULT_LIMIT;
    budget->ref_count = 1;
    return budget;
}

Budget *budget_ref(Budget *budget)
{
    budget->ref_count++;
    return budget;
}

void budget_unref(Budget *budget)
{
    if (budget == nullptr || --budget->ref_count > 0)
        return;
    if (budget->stop_reason != nullptr)
        g_error_free(budget->stop_reason);
    for (Budget *child = budget->last_child, *previous = nullptr; child != nullptr;
         child = previous) {
        previous = child->previous_sibling;
        budget_unref(child);
    }
    g_free(budget);
}

Budget *budget_new_child(Budget *parent, size_t memory_limit_bytes)
{
    Budget *child = budget_new(memory_limit_bytes, parent->result_limit);
    child->previous_sibling = parent->last_child;
    parent->last_child = budget_ref(child);
    const GError *reason = parent->stop_reason;
    if (reason != nullptr)
        budget_stop(child, g_error_copy(reason));
    return child;
}

bool budget_stop(Budget *budget, GError *reason)
{
    GError *expected = nullptr;
    if (!atomic_compare_exchange_strong(&budget->stop_reason, &expected, reason)) {
        g_error_free(reason);
        return false;
    }
    for (Budget *child = budget->last_child; child != nullptr; child = child->previous_sibling)
        budget_stop(child, g_error_copy(reason));
    return false;
}

void budget_cancel(Budget *budget)
{
    budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_CANCELLED, "the job was cancelled"));
}

bool budget_check(const Budget *budget, GError **error)
{
    const GError *reason = budget->stop_reason;
    if (reason != nullptr)
        g_propagate_error(error, g_error_copy(reason));
    return reason == nullptr;
}

bool budget_check_result_count(Budget *budget, uint64_t result_count, const char *result_type_name)
{
    if (result_count <= budget->result_limit)
        return true;
    return budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                           "the result exceeds the limit of %" PRIu64
                                           " %s (max-results); request closed or maximal patterns, "
                                           "set a size limit or raise the threshold",
                                           budget->result_limit, result_type_name));
}
