#include "common/sources/connectors/concurrency_limiter.h"

#include <pthread.h>
#include <string.h>

#include "common/base/scoped_lock.h"
#include "common/base/timed_wait.h"

enum { CHECK_INTERVAL_US = 100000 };

struct ConcurrencyPermit {
    const SourceRequest *request;
    bool is_running;
};

/*
 * The running and waiting permits for all addresses, in order of arrival. The number of threads
 * bounds the queue length.
 */
static GQueue permits = G_QUEUE_INIT;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t permits_condition = PTHREAD_COND_INITIALIZER;

static bool can_run_request(const ConcurrencyPermit *permit)
{
    const SourceRequest *request = permit->request;
    unsigned n_preceding_requests = 0;
    bool is_preceding_request = true;
    for (const GList *link = permits.head; link != nullptr; link = link->next) {
        const ConcurrencyPermit *other_permit = link->data;
        is_preceding_request &= other_permit != permit;
        if (strcmp(other_permit->request->endpoint->address, request->endpoint->address) == 0)
            n_preceding_requests += other_permit->is_running ||
                                    (other_permit->request->is_background == request->is_background
                                         ? is_preceding_request
                                         : request->is_background);
    }
    return n_preceding_requests < request->endpoint->max_queries;
}

ConcurrencyPermit *concurrency_limiter_acquire(const SourceRequest *request, GError **error)
{
    g_autoptr(ConcurrencyPermit) permit =
        g_memdup2(&(ConcurrencyPermit){.request = request}, sizeof(ConcurrencyPermit));
    pthread_mutex_lock(&lock);
    g_queue_push_tail(&permits, permit);
    while (!(permit->is_running = can_run_request(permit)) && source_request_check(request, error))
        timed_wait_on_condition(&permits_condition, &lock, CHECK_INTERVAL_US);
    pthread_mutex_unlock(&lock);
    if (permit->is_running)
        return g_steal_pointer(&permit);
    g_prefix_error(error, "while waiting for other queries (max-queries): ");
    return nullptr;
}

void concurrency_limiter_release(ConcurrencyPermit *permit)
{
    pthread_mutex_lock(&lock);
    g_queue_remove(&permits, permit);
    pthread_cond_broadcast(&permits_condition);
    pthread_mutex_unlock(&lock);
    g_free(permit);
}

unsigned concurrency_limiter_count_requests(const char *address)
{
    unsigned n_permits = 0;
    MUTEX_LOCK_SCOPED(&lock);
    for (const GList *link = permits.head; link != nullptr; link = link->next)
        n_permits += strcmp(((const ConcurrencyPermit *)link->data)->request->endpoint->address,
                            address) == 0;
    return n_permits;
}
