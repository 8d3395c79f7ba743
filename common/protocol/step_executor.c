#include "common/protocol/step_executor.h"

bool step_check_decoded(const Step *step)
{
    GError *error = nullptr;
    if (!byte_reader_check_complete(&step->fields, &error, ERROR_PROTOCOL, "%s request",
                                    step_get_type(step->code)->name))
        budget_stop(step->budget, error);
    return !budget_is_stopped(step->budget);
}

bool step_executor_execute(StepExecutor *executor, const uint8_t *bytes, size_t size, Buffer *reply,
                           GError **error)
{
    const Buffer step_bytes = {.budget = executor->budget, .data = (uint8_t *)bytes, .size = size};
    Step step = {&step_bytes, .fields = byte_reader_from_bytes(bytes, size), reply,
                 executor->budget};
    if (capability_set_contains(executor->coordinator_capabilities, CAPABILITY_BIT_PACKED_COUNTS))
        step.count_encoding = COUNT_ENCODING_BIT_PACKED;
    step.code = byte_reader_read_bounded(&step.fields, UINT32_MAX);
    if (executor->class->unwrap_step != nullptr)
        executor->class->unwrap_step(executor, &step);
    if (!step.fields.has_failed && !budget_is_stopped(step.budget)) {
        (step_get_type(step.code)->is_exclusive ? pthread_rwlock_wrlock
                                                : pthread_rwlock_rdlock)(&executor->lock);
        executor->class->run(executor, &step);
        pthread_rwlock_unlock(&executor->lock);
    }
    return (!reply->has_failed || budget_check(reply->budget, error)) &&
           (step_check_decoded(&step) || budget_check(step.budget, error));
}

void step_executor_free(StepExecutor *executor)
{
    if (executor == nullptr)
        return;
    executor->class->clear(executor);
    budget_unref(executor->budget);
    g_free(executor);
}
