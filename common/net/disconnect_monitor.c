#include "common/net/disconnect_monitor.h"

#include <pthread.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "common/base/scoped_lock.h"

struct DisconnectMonitor {
    int epoll_fd;
    pthread_mutex_t lock;
    GHashTable *budgets; /* Maps each socket descriptor to its Budget. */
};

DisconnectMonitor *disconnect_monitor_new(void)
{
    DisconnectMonitor *monitor = g_new0(DisconnectMonitor, 1);
    monitor->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    pthread_mutex_init(&monitor->lock, nullptr);
    monitor->budgets =
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)budget_unref);
    return monitor;
}

void disconnect_monitor_free(DisconnectMonitor *monitor)
{
    close(monitor->epoll_fd);
    pthread_mutex_destroy(&monitor->lock);
    g_hash_table_unref(monitor->budgets);
    g_free(monitor);
}

int disconnect_monitor_get_fd(const DisconnectMonitor *monitor)
{
    return monitor->epoll_fd;
}

void disconnect_monitor_check(DisconnectMonitor *monitor)
{
    struct epoll_event event;
    /* While the lock is held, a watched descriptor number cannot be reused for another client. */
    MUTEX_LOCK_SCOPED(&monitor->lock);
    while (epoll_wait(monitor->epoll_fd, &event, 1, 0) == 1)
        budget_cancel(g_hash_table_lookup(monitor->budgets, GINT_TO_POINTER(event.data.fd)));
}

void disconnect_monitor_watch(DisconnectMonitor *monitor, int fd, Budget *budget)
{
    struct epoll_event event = {.events = EPOLLRDHUP | EPOLLONESHOT, .data.fd = fd};
    MUTEX_LOCK_SCOPED(&monitor->lock);
    bool is_new_fd = g_hash_table_insert(monitor->budgets, GINT_TO_POINTER(fd), budget_ref(budget));
    /*
     * Re-arming the descriptor repeats a disconnect event that was reported for the previous
     * budget.
     */
    epoll_ctl(monitor->epoll_fd, is_new_fd ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, &event);
}

void disconnect_monitor_unwatch(DisconnectMonitor *monitor, int fd)
{
    MUTEX_LOCK_SCOPED(&monitor->lock);
    epoll_ctl(monitor->epoll_fd, EPOLL_CTL_DEL, fd, nullptr);
    g_hash_table_remove(monitor->budgets, GINT_TO_POINTER(fd));
}
