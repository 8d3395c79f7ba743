/* The allocation functions of budget.h, which charge both the budget and the memory pool. */
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/base/budget.h"
#include "common/base/error.h"
#include "common/base/memory_pool.h"

enum { HUGE_PAGE_BYTES = 2 << 20 };

/* The size range and the per-process count of the blocks that reallocate_memory() aligns. */
enum { MIN_ALIGNED_BYTES = 768 << 10, MAX_ALIGNED_BYTES = 16 << 20, MAX_ALIGNED_BLOCKS = 16 };

/*
 * The header that precedes each allocated block. The header's size preserves the block's alignment.
 */
typedef struct {
    Budget *budget;
    size_t bytes;
} BlockHeader;

static void reject_allocation(Budget *budget, bool is_over_limit)
{
    g_autofree char *limit_text =
        g_format_size_full(budget->memory_limit_bytes, G_FORMAT_SIZE_IEC_UNITS);
    budget_stop(budget,
                g_error_new(FEDMINE_ERROR, ERROR_MEMORY_LIMIT,
                            "%s %s (max-memory); raise --min-support or --min-count, set a size "
                            "limit or request closed or maximal patterns",
                            is_over_limit ? "the job exceeds its memory limit of"
                                          : "system memory was exhausted below the job's limit of",
                            limit_text));
}

/*
 * Requests transparent huge pages for `block`, because page faults on small pages can account for a
 * quarter of a short job's run time. Huge pages are requested only for large blocks, where they
 * waste little memory.
 */
static void advise_huge_pages(char *block, size_t bytes)
{
    if (bytes < HUGE_PAGE_BYTES + HUGE_PAGE_BYTES / 2)
        return;
    size_t page_offset = (uintptr_t)block % (size_t)getpagesize();
    madvise(block - page_offset, bytes + page_offset, MADV_HUGEPAGE);
}

/*
 * Resizes `memory` from `old_bytes` to `bytes`, like realloc(). The first medium-sized blocks of a
 * process are aligned and padded to whole huge pages, which saves a short job most of its page
 * faults and TLB misses. MAX_ALIGNED_BLOCKS bounds the padding, which no budget is charged for.
 */
static void *reallocate_memory(void *memory, size_t old_bytes, size_t bytes)
{
    static _Atomic uint64_t n_eligible_blocks;
    if (old_bytes >= MIN_ALIGNED_BYTES || bytes < MIN_ALIGNED_BYTES || bytes > MAX_ALIGNED_BYTES ||
        n_eligible_blocks++ >= MAX_ALIGNED_BLOCKS)
        return realloc(memory, bytes);
    size_t padded_bytes = (bytes + HUGE_PAGE_BYTES - 1) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    void *aligned_memory = aligned_alloc(HUGE_PAGE_BYTES, padded_bytes);
    if (aligned_memory == nullptr)
        return realloc(memory, bytes);
    madvise(aligned_memory, padded_bytes, MADV_HUGEPAGE);
    if (memory != nullptr)
        memcpy(aligned_memory, memory, old_bytes);
    free(memory);
    return aligned_memory;
}

/*
 * Returns the difference between `upper_bytes` and `lower_bytes` after rounding each down to a
 * multiple of MEMORY_POOL_UNIT_BYTES.
 */
static size_t compute_pool_charge_bytes(size_t lower_bytes, size_t upper_bytes)
{
    return (upper_bytes / MEMORY_POOL_UNIT_BYTES - lower_bytes / MEMORY_POOL_UNIT_BYTES) *
           MEMORY_POOL_UNIT_BYTES;
}

static void release_bytes(Budget *owner_budget, size_t bytes)
{
    size_t used_bytes = atomic_fetch_sub(&owner_budget->used_bytes, bytes);
    size_t unit_bytes = compute_pool_charge_bytes(used_bytes - bytes, used_bytes);
    if (unit_bytes > 0)
        memory_pool_release(unit_bytes);
}

/*
 * Charges `bytes` to `owner_budget` and to the memory pool. On failure, records the error in
 * `job_budget`, which cancels the job, and returns false.
 */
static bool charge_bytes(Budget *owner_budget, size_t bytes, Budget *job_budget)
{
    size_t used_bytes = owner_budget->used_bytes;
    do {
        if (used_bytes + bytes > owner_budget->memory_limit_bytes) {
            reject_allocation(job_budget, true);
            return false;
        }
    } while (
        !atomic_compare_exchange_weak(&owner_budget->used_bytes, &used_bytes, used_bytes + bytes));
    size_t unit_bytes = compute_pool_charge_bytes(used_bytes, used_bytes + bytes);
    if (unit_bytes == 0 || memory_pool_charge(unit_bytes, owner_budget, job_budget))
        return true;
    release_bytes(owner_budget, bytes);
    return false;
}

static void *resize_block(Budget *budget, void *block, size_t count, size_t size,
                          bool should_zero_fill)
{
    BlockHeader *old_header = block != nullptr ? (BlockHeader *)block - 1 : nullptr;
    size_t old_bytes = old_header != nullptr ? old_header->bytes : 0;
    Budget *owner_budget = old_header != nullptr ? old_header->budget : budget;
    size_t bytes = 0;
    if (ckd_mul(&bytes, count, size) || bytes > owner_budget->memory_limit_bytes) {
        reject_allocation(budget, true);
        return nullptr;
    }
    size_t growth_bytes = bytes - MIN(bytes, old_bytes);
    if (growth_bytes > 0 && !charge_bytes(owner_budget, growth_bytes, budget))
        return nullptr;
    BlockHeader *header =
        should_zero_fill
            ? calloc(1, sizeof *header + bytes)
            : reallocate_memory(old_header, sizeof *header + old_bytes, sizeof *header + bytes);
    if (header == nullptr) {
        release_bytes(owner_budget, growth_bytes);
        if (!memory_pool_stop_if_contended(owner_budget, budget))
            reject_allocation(budget, false);
        return nullptr;
    }
    if (bytes < old_bytes)
        release_bytes(owner_budget, old_bytes - bytes);
    advise_huge_pages((char *)header, sizeof *header + bytes);
    *header = (BlockHeader){block != nullptr ? owner_budget : budget_ref(owner_budget), bytes};
    return header + 1;
}

void *budget_alloc(Budget *budget, size_t count, size_t size)
{
    return resize_block(budget, nullptr, count, size, false);
}

void *budget_alloc0(Budget *budget, size_t count, size_t size)
{
    return resize_block(budget, nullptr, count, size, true);
}

void *budget_realloc(Budget *budget, void *block, size_t count, size_t size)
{
    return resize_block(budget, block, count, size, false);
}

void budget_free(void *block)
{
    if (block == nullptr)
        return;
    BlockHeader *header = (BlockHeader *)block - 1;
    release_bytes(header->budget, header->bytes);
    budget_unref(header->budget);
    free(header);
}

bool budget_grow(Budget *budget, void *array, size_t *capacity, size_t min_capacity, size_t size)
{
    void *block = nullptr;
    memcpy(&block, array, sizeof block);
    if (min_capacity <= *capacity && block != nullptr)
        return true;
    size_t new_capacity = MAX(MAX(min_capacity, 2 * *capacity), 16);
    block = budget_realloc(budget, block, new_capacity, size);
    if (block == nullptr)
        return false;
    memcpy(array, &block, sizeof block);
    *capacity = new_capacity;
    return true;
}

void budget_free_indirect(void *pointer_to_block)
{
    void *block = nullptr;
    memcpy(&block, pointer_to_block, sizeof block);
    budget_free(block);
}
