#include "proxy/handlers/user_cleanup.h"

#include "proxy/delivery/delivery_service.h"
#include "proxy/scripts/processes.h"
#include "proxy/watches/events.h"
#include "proxy/watches/watches.h"

static bool discard_watches(const Proxy *proxy, const char *user, GError **error)
{
    g_autoptr(GPtrArray) watches = watches_list(proxy->watches, user);
    for (guint i = 0; i < watches->len; i++) {
        if (!watches_remove(proxy->watches, watches->pdata[i], error))
            return false;
    }
    return events_erase_user(proxy->events, user, error);
}

static bool discard_jobs(Queue *queue, const char *user, GError **error)
{
    g_autoptr(GPtrArray) jobs = queue_list(queue, user, nullptr);
    for (guint i = 0; i < jobs->len; i++) {
        const Job *job = jobs->pdata[i];
        /* A job with `run_task` set is a stopped script run, which the queue is about to remove. */
        if (job->run_task != nullptr)
            continue;
        g_autoptr(Job) deleted_job = queue_delete(queue, user, job->id, error);
        if (deleted_job == nullptr)
            return false;
    }
    return true;
}

bool user_cleanup_discard(void *context, const char *user, GError **error)
{
    const Proxy *proxy = context;
    /* Remove processes before events, because a running process may raise alerts. */
    return processes_remove_all(proxy->processes, user, error) &&
           discard_watches(proxy, user, error) && discard_jobs(proxy->queue, user, error) &&
           delivery_service_discard_user(proxy->deliveries, user, error) &&
           cache_delete_user_usage_records(proxy->cache, user, error);
}
