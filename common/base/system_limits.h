/*
 * common/base/system_limits.h: the memory and CPU limits that the system imposes on this process.
 */
#pragma once

#include <stdint.h>

/* The resource limits of a process. A field is UINT64_MAX if the resource is unlimited. */
typedef struct {
    /* The minimum of the physical memory size, the cgroup limits and the rlimits. */
    uint64_t memory_bytes;
    uint64_t cpu_count; /* The cgroup CPU quota, rounded up to whole processors. */
} SystemLimits;

/*
 * Returns the limits of this process, which are read on the first call and then cached.
 * Thread-safe.
 */
SystemLimits system_limits_get(void);

/*
 * Returns the lowest cgroup v1 or v2 limits among a process's cgroup and its ancestors.
 * `proc_directory` contains the process's `cgroup` and `mountinfo` files. Unreadable files impose
 * no limit.
 */
SystemLimits system_limits_read_cgroups(const char *proc_directory);

/* Returns the soft limit on `resource`, such as RLIMIT_AS, or UINT64_MAX. */
uint64_t system_limits_get_rlimit(int resource);

/* Returns the default for max-memory: half of the memory that the system allows the process. */
uint64_t system_limits_get_default_memory(void);
