#include "common/base/background_thread.h"

#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"

int background_thread_start(BackgroundThread *thread, void *(*run)(void *), void *context)
{
    *thread = (BackgroundThread){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .state_condition = PTHREAD_COND_INITIALIZER};
    int error_number = pthread_create(&thread->thread, nullptr, run, context);
    thread->is_started = error_number == 0;
    return error_number;
}

void background_thread_stop(BackgroundThread *thread)
{
    if (!thread->is_started)
        return;
    pthread_mutex_lock(&thread->lock);
    thread->is_stopping = true;
    if (thread->budget != nullptr)
        budget_cancel(thread->budget);
    pthread_cond_signal(&thread->state_condition);
    pthread_mutex_unlock(&thread->lock);
    pthread_join(thread->thread, nullptr);
    thread->is_started = false;
    g_clear_pointer(&thread->budget, budget_unref);
}

void background_thread_wake(BackgroundThread *thread)
{
    MUTEX_LOCK_SCOPED(&thread->lock);
    thread->is_wakeup_pending = true;
    pthread_cond_signal(&thread->state_condition);
}

bool background_thread_sleep(BackgroundThread *thread, int64_t timeout_us)
{
    MUTEX_LOCK_SCOPED(&thread->lock);
    if (!thread->is_wakeup_pending && !thread->is_stopping)
        timed_wait_on_condition(&thread->state_condition, &thread->lock, timeout_us);
    return !thread->is_stopping;
}

bool background_thread_consume_wakeup(BackgroundThread *thread)
{
    MUTEX_LOCK_SCOPED(&thread->lock);
    bool is_wakeup_pending = thread->is_wakeup_pending;
    thread->is_wakeup_pending = false;
    return is_wakeup_pending;
}

Budget *background_thread_set_budget(BackgroundThread *thread, Budget *budget)
{
    MUTEX_LOCK_SCOPED(&thread->lock);
    budget_unref(thread->budget);
    thread->budget = budget;
    if (thread->is_stopping)
        budget_cancel(budget);
    return budget;
}
