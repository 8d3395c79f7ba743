#include "common/base/memory_pool.h"

#include <malloc.h>
#include <sys/resource.h>

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/base/scoped_lock.h"
#include "common/base/system_limits.h"
#include "common/base/timed_wait.h"

#define CONTENTION_MESSAGE                                                                         \
    "the daemon's memory is in use by concurrent requests (max-memory); retry later"

/*
 * Allocations of a budget that uses at most this many bytes are never rejected, so that pings and
 * cache hits succeed when the pool is full.
 */
constexpr size_t EXEMPT_BUDGET_BYTES = 256 << 10;
/*
 * The memory reserved for code, libraries and connections, whose size does not depend on the memory
 * limit.
 */
constexpr size_t MIN_RESERVE_BYTES = 32 << 20;
constexpr int64_t POLL_INTERVAL_US = 10'000;
constexpr int64_t LEASED_TIMEOUT_US = 30'000'000;
constexpr int64_t UNLEASED_TIMEOUT_US = 1'000'000;
/*
 * The time to wait for short-lived unleased memory to be freed, before an allocation fails with
 * ERROR_MEMORY_LIMIT.
 */
constexpr int64_t GRACE_PERIOD_US = 200'000;

struct MemoryLease {
    GList link;
    Budget *budget;
    bool is_restartable;
};

typedef struct {
    void *cache;
    MemoryEvictor evict;
} RegisteredCache;

static struct {
    _Atomic size_t limit_bytes, capacity_bytes, used_bytes;
    /* Bytes freed since the last malloc_trim(), which may still be resident. */
    _Atomic size_t untrimmed_bytes;
    pthread_mutex_t lease_lock;
    GQueue leases;
    GQueue waiters;     /* The budgets of the allocations that are waiting. */
    GQueue queued_jobs; /* The budgets of the jobs that wait for other jobs to end. */
    pthread_mutex_t cache_lock;
    GQueue caches;
} pool = {.capacity_bytes = SIZE_MAX,
          .lease_lock = PTHREAD_MUTEX_INITIALIZER,
          .cache_lock = PTHREAD_MUTEX_INITIALIZER};

void memory_pool_configure_malloc(size_t limit_bytes)
{
    constexpr size_t ARENA_ADDRESS_BYTES = 64 << 20;
    constexpr size_t MIN_THRESHOLD_BYTES = 128 << 10;
    /*
     * Larger blocks are mapped, so that they grow without a copy and are returned when freed. In
     * the heap, the arena of every thread that has run a large job would retain them.
     */
    constexpr size_t MAX_MMAP_THRESHOLD_BYTES = 8 << 20;
    constexpr size_t MAX_TRIM_THRESHOLD_BYTES = 256 << 20;
    size_t max_arena_count = system_limits_get_rlimit(RLIMIT_AS) / 16 / ARENA_ADDRESS_BYTES;
    size_t arena_count = CLAMP(max_arena_count, 1, 8 * (size_t)parallel_get_thread_count(0));
    size_t retained_bytes = MAX(limit_bytes / 8 / arena_count, 2 * MIN_THRESHOLD_BYTES);
    mallopt(M_ARENA_MAX, (int)arena_count);
    mallopt(M_TRIM_THRESHOLD, (int)MIN(retained_bytes, MAX_TRIM_THRESHOLD_BYTES));
    mallopt(M_MMAP_THRESHOLD, (int)MIN(retained_bytes / 2, MAX_MMAP_THRESHOLD_BYTES));
    mallopt(M_TOP_PAD, (int)MIN(retained_bytes / 2, MAX_MMAP_THRESHOLD_BYTES));
}

void memory_pool_configure(size_t max_memory_bytes)
{
    size_t limit_bytes = max_memory_bytes > 0
                             ? MIN(max_memory_bytes, system_limits_get().memory_bytes)
                             : system_limits_get_default_memory();
    pool.limit_bytes = limit_bytes;
    pool.capacity_bytes =
        limit_bytes - MAX(limit_bytes / 4, MIN(limit_bytes / 2, MIN_RESERVE_BYTES));
    memory_pool_configure_malloc(limit_bytes);
}

size_t memory_pool_get_capacity(void)
{
    return pool.capacity_bytes;
}

size_t memory_pool_get_used_bytes(void)
{
    return pool.used_bytes;
}

bool memory_pool_has_waiters(void)
{
    MUTEX_LOCK_SCOPED(&pool.lease_lock);
    return pool.waiters.length > 0;
}

MemoryLease *memory_lease_new(Budget *budget, bool is_restartable)
{
    MemoryLease *lease = g_new(MemoryLease, 1);
    *lease = (MemoryLease){{.data = lease}, budget_ref(budget), is_restartable};
    MUTEX_LOCK_SCOPED(&pool.lease_lock);
    g_queue_push_tail_link(&pool.leases, &lease->link);
    return lease;
}

void memory_lease_free(MemoryLease *lease)
{
    if (lease == nullptr)
        return;
    pthread_mutex_lock(&pool.lease_lock);
    g_queue_unlink(&pool.leases, &lease->link);
    pthread_mutex_unlock(&pool.lease_lock);
    budget_unref(lease->budget);
    g_free(lease);
}

bool memory_pool_is_contention(const GError *error)
{
    return g_error_matches(error, FEDMINE_ERROR, ERROR_BUSY) &&
           strstr(error->message, CONTENTION_MESSAGE) != nullptr;
}

void memory_pool_add_cache(void *cache, MemoryEvictor evict)
{
    MUTEX_LOCK_SCOPED(&pool.cache_lock);
    g_queue_push_tail(&pool.caches,
                      g_memdup2(&(RegisteredCache){cache, evict}, sizeof(RegisteredCache)));
}

void memory_pool_remove_cache(void *cache)
{
    MUTEX_LOCK_SCOPED(&pool.cache_lock);
    GList *link = pool.caches.head;
    while (link != nullptr && ((const RegisteredCache *)link->data)->cache != cache)
        link = link->next;
    if (link != nullptr) {
        g_free(link->data);
        g_queue_delete_link(&pool.caches, link);
    }
}

/*
 * Evicts cache entries until the pool's usage, excluding `leased_bytes`, is within the pool's
 * capacity.
 */
static void evict_caches(size_t leased_bytes)
{
    MUTEX_LOCK_SCOPED(&pool.cache_lock);
    for (const GList *link = pool.caches.head; link != nullptr;) {
        const RegisteredCache *registered_cache = link->data;
        if (pool.used_bytes <= pool.capacity_bytes + leased_bytes)
            break;
        if (!registered_cache->evict(registered_cache->cache))
            link = link->next;
    }
}

/* A summary of all memory leases, relative to the budget of one allocation. */
typedef struct {
    /* Whether the allocating budget is covered by a lease, and by a restartable lease. */
    bool is_leased, is_restartable;
    size_t other_leased_bytes; /* The leased bytes of other jobs. */
    /* The part of `other_leased_bytes` that belongs to jobs that are queued or wait for memory. */
    size_t waiting_bytes;
} LeaseSummary;

/* NOLINTNEXTLINE(misc-no-recursion): child budgets are nested only a few levels deep. */
static void collect_budget_tree(Budget *budget, GHashTable *budgets)
{
    g_hash_table_add(budgets, budget);
    for (Budget *child = budget->last_child; child != nullptr; child = child->previous_sibling)
        collect_budget_tree(child, budgets);
}

static size_t sum_used_bytes(GHashTable *budgets, GHashTable *excluded_budgets)
{
    size_t bytes = 0;
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, budgets);
    for (void *budget = nullptr; g_hash_table_iter_next(&iterator, &budget, nullptr);)
        bytes +=
            g_hash_table_contains(excluded_budgets, budget) ? 0 : ((Budget *)budget)->used_bytes;
    return bytes;
}

static bool contains_any_budget(GHashTable *budgets, const GQueue *candidates)
{
    const GList *link = candidates->head;
    while (link != nullptr && !g_hash_table_contains(budgets, link->data))
        link = link->next;
    return link != nullptr;
}

/*
 * Summarizes all leases relative to `owner_budget`. Leases may overlap, so budgets are collected in
 * sets to count each budget once.
 */
static LeaseSummary summarize_leases(const Budget *owner_budget)
{
    g_autoptr(GHashTable) owner_budgets = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) other_budgets = g_hash_table_new(nullptr, nullptr);
    g_autoptr(GHashTable) waiting_budgets = g_hash_table_new(nullptr, nullptr);
    LeaseSummary summary = {};
    pthread_mutex_lock(&pool.lease_lock);
    for (const GList *link = pool.leases.head; link != nullptr; link = link->next) {
        const MemoryLease *lease = link->data;
        g_autoptr(GHashTable) lease_budgets = g_hash_table_new(nullptr, nullptr);
        collect_budget_tree(lease->budget, lease_budgets);
        bool is_owner_lease = g_hash_table_contains(lease_budgets, owner_budget);
        summary.is_leased |= is_owner_lease;
        summary.is_restartable |= is_owner_lease && lease->is_restartable;
        collect_budget_tree(lease->budget, is_owner_lease ? owner_budgets : other_budgets);
        if (contains_any_budget(lease_budgets, &pool.waiters) ||
            contains_any_budget(lease_budgets, &pool.queued_jobs))
            collect_budget_tree(lease->budget, waiting_budgets);
    }
    summary.other_leased_bytes = sum_used_bytes(other_budgets, owner_budgets);
    summary.waiting_bytes = sum_used_bytes(waiting_budgets, owner_budgets);
    pthread_mutex_unlock(&pool.lease_lock);
    return summary;
}

/*
 * Returns whether `bytes` exceeds 1/64 of the pool's capacity. A loaded daemon always has some
 * leased memory, and treating a smaller amount as contention would retry a job indefinitely.
 */
static bool exceeds_contention_threshold(size_t bytes)
{
    return bytes > pool.capacity_bytes / 64;
}

static bool cancel_job_on_contention(Budget *job_budget)
{
    return budget_stop(job_budget,
                       g_error_new_literal(FEDMINE_ERROR, ERROR_BUSY, CONTENTION_MESSAGE));
}

static bool cancel_job_on_memory_limit(Budget *job_budget)
{
    g_autofree char *limit_text = g_format_size_full(pool.limit_bytes, G_FORMAT_SIZE_IEC_UNITS);
    return budget_stop(
        job_budget,
        g_error_new(
            FEDMINE_ERROR, ERROR_MEMORY_LIMIT,
            "the job and the loaded data exceed the daemon's limit of %s (max-memory); raise "
            "--min-support or --min-count, set a size limit or request closed or maximal patterns",
            limit_text));
}

static void set_membership(GQueue *budgets, const Budget *budget, bool is_member)
{
    MUTEX_LOCK_SCOPED(&pool.lease_lock);
    if (is_member)
        g_queue_push_tail(budgets, (void *)budget);
    else
        g_queue_remove(budgets, budget);
}

void memory_pool_set_queued(const Budget *job_budget, bool is_queued)
{
    set_membership(&pool.queued_jobs, job_budget, is_queued);
}

/*
 * Waits until the pool's usage is within its capacity. On failure, records the error in
 * `job_budget` and returns false. The caller's bytes remain charged during the wait, so that later
 * allocations cannot starve the caller.
 */
static bool wait_for_capacity(const Budget *owner_budget, Budget *job_budget)
{
    bool is_exempt_from_limit = owner_budget->used_bytes <= EXEMPT_BUDGET_BYTES;
    if (owner_budget->used_bytes > pool.capacity_bytes && !is_exempt_from_limit)
        return cancel_job_on_memory_limit(job_budget);
    int64_t start_us = g_get_monotonic_time();
    int64_t last_contention_us = start_us;
    for (;; g_usleep(POLL_INTERVAL_US)) {
        LeaseSummary lease_summary = summarize_leases(owner_budget);
        size_t other_leased_bytes = exceeds_contention_threshold(lease_summary.other_leased_bytes)
                                        ? lease_summary.other_leased_bytes
                                        : 0;
        /* If all other jobs are also waiting, only eviction or a failed allocation frees memory. */
        bool is_deadlocked = !exceeds_contention_threshold(
            other_leased_bytes - MIN(lease_summary.waiting_bytes, other_leased_bytes));
        evict_caches(is_deadlocked ? 0 : other_leased_bytes);
        if (pool.used_bytes <= pool.capacity_bytes || is_exempt_from_limit)
            return true;
        int64_t now_us = g_get_monotonic_time();
        if (budget_is_stopped(job_budget))
            return false;
        if (other_leased_bytes == 0) {
            if (now_us - last_contention_us > GRACE_PERIOD_US)
                return cancel_job_on_memory_limit(job_budget);
            continue;
        }
        int64_t timeout_us =
            lease_summary.is_leased && !is_deadlocked ? LEASED_TIMEOUT_US : UNLEASED_TIMEOUT_US;
        if (lease_summary.is_restartable || now_us - start_us > timeout_us)
            return cancel_job_on_contention(job_budget);
        last_contention_us = now_us;
    }
}

bool memory_pool_charge(size_t bytes, const Budget *owner_budget, Budget *job_budget)
{
    size_t capacity_bytes = pool.capacity_bytes;
    if (atomic_fetch_add(&pool.used_bytes, bytes) + bytes > capacity_bytes) {
        set_membership(&pool.waiters, owner_budget, true);
        bool has_capacity = wait_for_capacity(owner_budget, job_budget);
        set_membership(&pool.waiters, owner_budget, false);
        if (!has_capacity)
            return false;
    }
    size_t untrimmed_bytes = pool.untrimmed_bytes;
    if (untrimmed_bytes > capacity_bytes / 16 &&
        pool.used_bytes + untrimmed_bytes > capacity_bytes &&
        atomic_exchange(&pool.untrimmed_bytes, 0) > capacity_bytes / 16)
        malloc_trim(0);
    return true;
}

void memory_pool_release(size_t bytes)
{
    pool.used_bytes -= bytes;
    pool.untrimmed_bytes += bytes;
}

bool memory_pool_stop_if_contended(const Budget *owner_budget, Budget *job_budget)
{
    return exceeds_contention_threshold(summarize_leases(owner_budget).other_leased_bytes) &&
           !cancel_job_on_contention(job_budget);
}
