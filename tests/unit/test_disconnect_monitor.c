/*
 * Tests that a client disconnect cancels both the call's current budget and any budget that is
 * registered later.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "common/net/disconnect_monitor.h"
#include "tests/unit/suite.h"

static void test_disconnect_cancels_next_budget(void)
{
    int sockets[2];
    CU_ASSERT_EQUAL_FATAL(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets), 0);
    DisconnectMonitor *disconnect_monitor = disconnect_monitor_new();
    g_autoptr(Budget) first_budget = budget_new(0, 0);
    g_autoptr(Budget) second_budget = budget_new(0, 0);
    disconnect_monitor_watch(disconnect_monitor, sockets[0], first_budget);
    disconnect_monitor_check(disconnect_monitor);
    CU_ASSERT(!budget_is_stopped(first_budget));
    close(sockets[1]);
    disconnect_monitor_check(disconnect_monitor);
    CU_ASSERT(budget_is_stopped(first_budget));

    disconnect_monitor_watch(disconnect_monitor, sockets[0], second_budget);
    disconnect_monitor_check(disconnect_monitor);
    CU_ASSERT(budget_is_stopped(second_budget));
    disconnect_monitor_unwatch(disconnect_monitor, sockets[0]);
    disconnect_monitor_free(disconnect_monitor);
    close(sockets[0]);
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"a disconnect also cancels a later budget", test_disconnect_cancels_next_budget},
        CU_TEST_INFO_NULL,
    };
    return suite_run("hangups", tests);
}
