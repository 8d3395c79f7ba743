/*
 * common/protocol/step_executor.h: the site side of one job, which decodes steps and replies to
 * them.
 *
 * It is implemented by SiteJob, by the masked job of a private dataset, and by the job of a dataset
 * that is distributed over workers.
 */
#pragma once

#include <pthread.h>

#include "common/protocol/count_vector.h"
#include "common/protocol/steps.h"

/*
 * A step that is being executed. A handler reports a malformed step by setting the error flag of
 * `fields`, and any other error by recording it in `budget`, which cancels the job.
 */
typedef struct Step {
    const Buffer *bytes; /* The complete encoded step. */
    StepCode code;
    ByteReader fields; /* The unread part of `bytes`. */
    Buffer *reply;
    Budget *budget;
    unsigned
        masked_width; /* The size of a masked count in bytes, if a STEP_MASKED wraps the step. */
    CountEncoding count_encoding; /* The encoding for the count vectors in `reply`. */
} Step;

/*
 * Records ERROR_PROTOCOL in `step->budget`, which cancels the job, unless `step->fields` was
 * decoded completely. Returns whether the job can continue.
 */
bool step_check_decoded(const Step *step);

typedef struct StepExecutor StepExecutor;

typedef struct {
    /* Executes `step` under the lock that its type requires. */
    void (*run)(StepExecutor *executor, Step *step);
    /* Releases the implementation's own fields. */
    void (*clear)(StepExecutor *executor);
    /*
     * Optional. Runs before locking, and replaces `step->code` with the code of the wrapped step.
     */
    void (*unwrap_step)(StepExecutor *executor, Step *step);
} StepExecutorClass;

/* The first member of each implementation, which is allocated with g_new(). */
struct StepExecutor {
    const StepExecutorClass *class;
    /*
     * An owned reference to the job's budget. Once it records an error, running and later steps
     * fail.
     */
    Budget *budget;
    uint64_t
        slice_bytes; /* The step size to request from the coordinator, or zero for its default. */
    pthread_rwlock_t lock;
    CapabilitySet coordinator_capabilities; /* Empty unless the coordinator is a proxy. */
};

#define STEP_EXECUTOR_INIT(class, budget)                                                          \
    {class, budget_ref(budget), .lock = PTHREAD_RWLOCK_INITIALIZER}

/*
 * Executes the `size` bytes of a step and appends the step's output to `reply`. Thread-safe. A
 * malformed step fails with ERROR_PROTOCOL. The error of a malformed or rejected step is also
 * recorded in the job's budget, which cancels the job.
 */
bool step_executor_execute(StepExecutor *executor, const uint8_t *bytes, size_t size, Buffer *reply,
                           GError **error);

/* Frees `executor`, which may be nullptr. No step may be running. */
void step_executor_free(StepExecutor *executor);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(StepExecutor, step_executor_free)
