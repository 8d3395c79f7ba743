/*
 * A library preloaded into the daemons to fail their Nth large allocation or Nth file write. The
 * daemons share one FaultPlan with the test through the file named by FAULT_INJECTION_PLAN.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* The minimum size of a block that the C library allocates with mmap(). */
enum { LARGE_ALLOCATION_BYTES = 128 << 10 };

typedef enum { FAULT_NONE, FAULT_OUT_OF_MEMORY, FAULT_DISK_FULL } FaultKind;

typedef struct {
    /* The kind of fault to inject, and the 1-based inclusive range of calls that fail. */
    _Atomic int fault_kind, first_call, last_call;
    _Atomic int call_count;
} FaultPlan;

static FaultPlan *fault_plan;

__attribute__((constructor)) static void map_fault_plan(void)
{
    if (strcmp(program_invocation_short_name, "fedmine") == 0)
        return;
    const char *plan_path = getenv("FAULT_INJECTION_PLAN");
    if (plan_path == nullptr)
        abort();
    int fd = open(plan_path, O_RDWR | O_CLOEXEC);
    fault_plan = mmap(nullptr, sizeof *fault_plan, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (fault_plan == MAP_FAILED)
        abort();
    close(fd);
}

static bool should_fail_call(FaultKind fault_kind, int error_number)
{
    if (fault_plan == nullptr || fault_plan->fault_kind != (int)fault_kind)
        return false;
    int call_number = ++fault_plan->call_count;
    if (call_number < fault_plan->first_call || call_number > fault_plan->last_call)
        return false;
    errno = error_number;
    return true;
}

static bool should_fail_allocation(size_t bytes)
{
    return bytes >= LARGE_ALLOCATION_BYTES && should_fail_call(FAULT_OUT_OF_MEMORY, ENOMEM);
}

static bool should_fail_write(int fd)
{
    struct stat file_stat;
    return fstat(fd, &file_stat) == 0 &&
           (S_ISREG(file_stat.st_mode) || S_ISDIR(file_stat.st_mode)) &&
           should_fail_call(FAULT_DISK_FULL, ENOSPC);
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl*,readability-*) */
/*
 * The allocator wrappers call glibc's __libc_ functions directly, because dlsym() allocates memory.
 */
typeof(malloc) __libc_malloc;
typeof(calloc) __libc_calloc;
typeof(realloc) __libc_realloc;

#define REAL_FUNCTION(function) ((typeof(function) *)dlsym(RTLD_NEXT, #function))

void *malloc(size_t bytes)
{
    return should_fail_allocation(bytes) ? nullptr : __libc_malloc(bytes);
}

void *calloc(size_t count, size_t size)
{
    return should_fail_allocation(count * size) ? nullptr : __libc_calloc(count, size);
}

void *realloc(void *block, size_t bytes)
{
    return should_fail_allocation(bytes) ? nullptr : __libc_realloc(block, bytes);
}

ssize_t write(int fd, const void *bytes, size_t size)
{
    return should_fail_write(fd) ? -1 : REAL_FUNCTION(write)(fd, bytes, size);
}

ssize_t pwrite64(int fd, const void *bytes, size_t size, off64_t offset)
{
    return should_fail_write(fd) ? -1 : REAL_FUNCTION(pwrite64)(fd, bytes, size, offset);
}

/* Skips the real sync to speed up the test: killing a daemon does not lose unsynced data. */
int fsync(int fd)
{
    return should_fail_write(fd) ? -1 : 0;
}

int fdatasync(int fd)
{
    return fsync(fd);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl*,readability-*) */
