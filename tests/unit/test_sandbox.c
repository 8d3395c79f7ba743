/* Tests which system calls the kernel allows in a sandboxed process. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/process/sandbox.h"
#include "tests/unit/suite.h"

typedef enum {
    ACTION_COMPUTE,
    ACTION_OPEN_FILE,
    ACTION_CREATE_SOCKET,
    ACTION_START_PROCESS,
    ACTION_READ_OTHER_FD,
    N_ACTIONS
} SandboxAction;

static bool perform_action(SandboxAction action)
{
    switch (action) {
    case ACTION_OPEN_FILE:
        return open("/dev/null", O_RDONLY | O_CLOEXEC) >= 0;
    case ACTION_CREATE_SOCKET:
        return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0) >= 0;
    case ACTION_START_PROCESS:
        return fork() >= 0;
    case ACTION_READ_OTHER_FD:
        return read(STDERR_FILENO, &action, 0) == 0;
    default:
        g_free(g_malloc0(1 << 20));
        return g_get_real_time() > 0;
    }
}

static void test_allows_only_computation(void)
{
    for (SandboxAction action = 0; action < N_ACTIONS; action++) {
        pid_t child_pid = fork();
        if (child_pid == 0)
            _exit(sandbox_enter(10, 64 << 20, nullptr) && perform_action(action) ? EXIT_SUCCESS
                                                                                 : EXIT_FAILURE);
        int status = 0;
        CU_ASSERT_EQUAL_FATAL(waitpid(child_pid, &status, 0), child_pid);
        CU_ASSERT(action == ACTION_COMPUTE ? status == 0
                                           : WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS);
    }
}

int main(void)
{
    static const CU_TestInfo tests[] = {
        {"the sandbox allows only computation", test_allows_only_computation}, CU_TEST_INFO_NULL};
    return suite_run("confine", tests);
}
