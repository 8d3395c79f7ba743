#include "common/process/sandbox.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/system_limits.h"

/* Address space reserved for a library and its dependencies. */
enum { LIBRARY_ADDRESS_SPACE_BYTES = 1 << 30 };

/* longjmp() and the sanitizers need the signal-related calls, and qsort() needs sysinfo. */
static const int always_allowed_syscalls[] = {
    SCMP_SYS(brk),
    SCMP_SYS(munmap),
    SCMP_SYS(mremap),
    SCMP_SYS(madvise),
    SCMP_SYS(clock_gettime),
    SCMP_SYS(gettimeofday),
    SCMP_SYS(time),
    SCMP_SYS(getrandom),
    SCMP_SYS(sysinfo),
    SCMP_SYS(futex),
    SCMP_SYS(sigaltstack),
    SCMP_SYS(exit_group),
    SCMP_SYS(rt_sigprocmask),
};

/* Sets the limits of `resource`, capped at the current hard limit. */
static bool lower_rlimit(int resource, uint64_t soft_limit, uint64_t hard_limit)
{
    struct rlimit current_limit;
    return getrlimit(resource, &current_limit) == 0 &&
           setrlimit(resource, &(struct rlimit){MIN(soft_limit, current_limit.rlim_max),
                                                MIN(hard_limit, current_limit.rlim_max)}) == 0;
}

static bool limit_resources(uint64_t cpu_limit_s, uint64_t max_growth_bytes)
{
    g_autofree char *statm_text = nullptr;
    if (!g_file_get_contents("/proc/self/statm", &statm_text, nullptr, nullptr))
        return false;
    uint64_t address_space_bytes =
        g_ascii_strtoull(statm_text, nullptr, 10) * (uint64_t)getpagesize() + max_growth_bytes;
    return lower_rlimit(RLIMIT_CORE, 0, 0) &&
           lower_rlimit(RLIMIT_CPU, cpu_limit_s, cpu_limit_s + 1) &&
           lower_rlimit(RLIMIT_AS, address_space_bytes, address_space_bytes);
}

/* A system call that is allowed only if one of its arguments satisfies `condition`. */
typedef struct {
    int call;
    struct scmp_arg_cmp condition;
} ConditionalSyscall;

/* Allows `syscalls` unconditionally. Returns zero or a negated errno. */
static int allow_syscalls(scmp_filter_ctx filter, const int *syscalls, size_t n_syscalls)
{
    int result = 0;
    for (size_t i = 0; i < n_syscalls && result == 0; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, syscalls[i], 0);
    return result;
}

static int allow_conditional_syscalls(scmp_filter_ctx filter, const ConditionalSyscall *syscalls,
                                      size_t n_syscalls)
{
    int result = 0;
    for (size_t i = 0; i < n_syscalls && result == 0; i++)
        result =
            seccomp_rule_add(filter, SCMP_ACT_ALLOW, syscalls[i].call, 1, syscalls[i].condition);
    return result;
}

static int allow_compute_syscalls(scmp_filter_ctx filter)
{
    const ConditionalSyscall conditional_syscalls[] = {
        {SCMP_SYS(read), SCMP_A0(SCMP_CMP_EQ, STDIN_FILENO, 0)},
        {SCMP_SYS(write), SCMP_A0(SCMP_CMP_EQ, STDOUT_FILENO, 0)},
        {SCMP_SYS(mmap), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
        {SCMP_SYS(mprotect), SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0)},
    };
    return allow_conditional_syscalls(filter, conditional_syscalls,
                                      G_N_ELEMENTS(conditional_syscalls));
}

/* Allows the system calls needed by the dynamic loader and by a subsequent sandbox_enter(). */
static int allow_loader_syscalls(scmp_filter_ctx filter)
{
    static const int syscalls[] = {
        SCMP_SYS(read),  SCMP_SYS(pread64), SCMP_SYS(fstat),    SCMP_SYS(newfstatat),
        SCMP_SYS(close), SCMP_SYS(mmap),    SCMP_SYS(mprotect), SCMP_SYS(seccomp),
    };
    const ConditionalSyscall conditional_syscalls[] = {
        {SCMP_SYS(openat), SCMP_A2(SCMP_CMP_MASKED_EQ, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY)},
        {SCMP_SYS(write), SCMP_A0(SCMP_CMP_EQ, STDOUT_FILENO, 0)},
        {SCMP_SYS(fcntl), SCMP_A1(SCMP_CMP_EQ, F_GETFL, 0)},
        {SCMP_SYS(prlimit64), SCMP_A0(SCMP_CMP_EQ, 0, 0)},
        {SCMP_SYS(prctl), SCMP_A0(SCMP_CMP_EQ, PR_SET_NO_NEW_PRIVS, 0)},
        {SCMP_SYS(prctl), SCMP_A0(SCMP_CMP_EQ, PR_SET_PDEATHSIG, 0)},
    };
    int result = allow_syscalls(filter, syscalls, G_N_ELEMENTS(syscalls));
    return result == 0 ? allow_conditional_syscalls(filter, conditional_syscalls,
                                                    G_N_ELEMENTS(conditional_syscalls))
                       : result;
}

static bool apply_restrictions(int (*add_rules)(scmp_filter_ctx), uint32_t default_action,
                               uint64_t cpu_limit_s, uint64_t max_growth_bytes, GError **error)
{
    /*
     * Cache the system limits now: the first call of system_limits_get() opens files, which the
     * seccomp filter forbids.
     */
    system_limits_get();
    if (!limit_resources(cpu_limit_s, max_growth_bytes))
        return error_set(error, ERROR_INTERNAL,
                         "cannot set resource limits for the child process: %s", g_strerror(errno));
    scmp_filter_ctx filter = seccomp_init(default_action);
    int result = filter != nullptr ? allow_syscalls(filter, always_allowed_syscalls,
                                                    G_N_ELEMENTS(always_allowed_syscalls))
                                   : -ENOMEM;
    result = result == 0 ? add_rules(filter) : result;
    result = result == 0 ? seccomp_load(filter) : result;
    seccomp_release(filter);
    return result == 0 ||
           error_set(error, ERROR_INTERNAL, "the kernel rejected the seccomp filter: %s",
                     g_strerror(-result));
}

bool sandbox_enter_for_loading(uint64_t cpu_limit_s, uint64_t max_growth_bytes, GError **error)
{
    return apply_restrictions(allow_loader_syscalls, SCMP_ACT_ERRNO(EPERM), cpu_limit_s,
                              max_growth_bytes + LIBRARY_ADDRESS_SPACE_BYTES, error);
}

bool sandbox_enter_persistent(uint64_t cpu_limit_s, uint64_t max_growth_bytes, GError **error)
{
    return apply_restrictions(allow_compute_syscalls, SCMP_ACT_KILL_PROCESS, cpu_limit_s,
                              max_growth_bytes, error);
}

bool sandbox_enter(uint64_t cpu_limit_s, uint64_t max_growth_bytes, GError **error)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return sandbox_enter_persistent(cpu_limit_s, max_growth_bytes, error);
}
