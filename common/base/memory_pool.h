/*
 * common/base/memory_pool.h: the process-wide memory limit of a daemon, which all budgets share.
 *
 * An allocation that exceeds the pool's capacity has one of three outcomes:
 *
 * - If other running jobs hold leased memory, the allocation is contended. A restartable job stops
 * immediately, so that it never waits while holding memory at this or another site. Any other
 * allocation waits until a timeout, and then stops its job with ERROR_BUSY.
 * - Otherwise the registered caches evict entries until the allocation fits.
 * - Otherwise the job exceeds the capacity by itself, and stops with ERROR_MEMORY_LIMIT.
 *
 * The pool is unlimited until memory_pool_configure() is called. All functions are thread-safe.
 */
#pragma once

#include "common/base/budget.h"

/*
 * Sets the process's memory limit to `max_memory_bytes`, or to the default if `max_memory_bytes` is
 * zero, and tunes malloc for that limit. The limit is capped at the system's memory limit.
 */
void memory_pool_configure(size_t max_memory_bytes);

/*
 * Configures malloc to retain free memory at the top of its arenas, up to an eighth of
 * `limit_bytes` in total, because reusing pages is cheaper than mapping new ones.
 * memory_pool_configure() calls this function.
 */
void memory_pool_configure_malloc(size_t limit_bytes);

/*
 * Returns the number of bytes that budgets may allocate. The remainder of the memory limit is
 * reserved for code, stacks and malloc overhead.
 */
size_t memory_pool_get_capacity(void);

size_t memory_pool_get_used_bytes(void);

/* Returns whether an allocation is waiting for other jobs to free memory. */
bool memory_pool_has_waiters(void);

/*
 * Records whether the job of `job_budget` is queued behind other jobs. A queued job frees nothing,
 * so an allocation of a running job evicts cache entries instead of waiting for its leased memory.
 */
void memory_pool_set_queued(const Budget *job_budget, bool is_queued);

/*
 * Marks the memory of a budget and its descendants as temporary: the memory will be freed without
 * further requests, so other allocations can block until it is freed.
 */
typedef struct MemoryLease MemoryLease;

/*
 * Creates a lease that holds a reference to `budget`. `is_restartable` means that the caller
 * retries the job after memory contention.
 */
[[nodiscard]] MemoryLease *memory_lease_new(Budget *budget, bool is_restartable);
void memory_lease_free(MemoryLease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MemoryLease, memory_lease_free)

/*
 * Returns whether `error` is an ERROR_BUSY caused by memory contention, in this process or at a
 * site.
 */
bool memory_pool_is_contention(const GError *error);

/*
 * Evicts one entry of `cache`, or returns false if no entry can be evicted. The callback runs
 * during an allocation, while the allocating thread may hold any lock, so it must neither block nor
 * allocate from a budget.
 */
typedef bool (*MemoryEvictor)(void *cache);

/*
 * Registers `cache` for eviction under memory pressure. Caches are evicted in registration order.
 * Call memory_pool_remove_cache() before freeing `cache`.
 */
void memory_pool_add_cache(void *cache, MemoryEvictor evict);
void memory_pool_remove_cache(void *cache);

/* Only budget_alloc.c uses the following declarations. */

/*
 * Budgets are charged to the pool in multiples of this size, so that most allocations update no
 * shared counter.
 */
constexpr size_t MEMORY_POOL_UNIT_BYTES = 4096;

/*
 * Charges the pool with `bytes`, which `owner_budget` has already added to its used_bytes. On
 * failure, records the error in `job_budget`, which cancels the job, and returns false; `bytes`
 * remain charged in either case.
 */
[[nodiscard]] bool memory_pool_charge(size_t bytes, const Budget *owner_budget, Budget *job_budget);
void memory_pool_release(size_t bytes);

/*
 * Handles a failed malloc(). If other jobs hold enough leased memory to have caused the failure,
 * records ERROR_BUSY in `job_budget`, which cancels the job, and returns true.
 */
bool memory_pool_stop_if_contended(const Budget *owner_budget, Budget *job_budget);
