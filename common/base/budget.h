/*
 * common/base/budget.h: the resource limits and the cancellation flag of one job.
 *
 * All memory that grows with the input size is allocated through a Budget. A failed allocation
 * cancels the job and records the error in the budget, so inner functions only return nullptr or
 * false, and the nearest caller with a GError parameter calls budget_check(). All functions are
 * thread-safe.
 */
#pragma once

#include <glib.h>
#include <stdatomic.h>
#include <stdint.h>

constexpr uint64_t BUDGET_DEFAULT_RESULT_LIMIT = 100000000;

typedef struct Budget {
    size_t memory_limit_bytes;
    uint64_t result_limit;
    /* Counters for progress reporting. */
    _Atomic uint64_t pattern_count;
    _Atomic uint64_t round_count;
    /* The following fields are private. */
    _Atomic size_t used_bytes;
    _Atomic(GError *) stop_reason;
    _Atomic size_t ref_count;
    _Atomic(struct Budget *) last_child;
    struct Budget *previous_sibling; /* The previously created child of the same parent. */
} Budget;

/*
 * Creates a budget. A zero argument selects the default: half of physical memory for
 * `memory_limit_bytes`, and BUDGET_DEFAULT_RESULT_LIMIT for `result_limit`.
 */
[[nodiscard]] Budget *budget_new(size_t memory_limit_bytes, uint64_t result_limit);
Budget *budget_ref(Budget *budget);
void budget_unref(Budget *budget);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Budget, budget_unref)

/*
 * Creates a child budget that has the separate memory limit `memory_limit_bytes` and is cancelled
 * whenever `parent` is cancelled. Calls with the same `parent` must not be concurrent.
 */
Budget *budget_new_child(Budget *parent, size_t memory_limit_bytes);

/*
 * Cancels the job of `budget` by recording the error `reason`, and takes ownership of `reason`.
 * Only the first reason is retained. Always returns false, for use in error paths.
 */
bool budget_stop(Budget *budget, GError *reason);

/* Cancels the job of `budget` with ERROR_CANCELLED. */
void budget_cancel(Budget *budget);

static inline bool budget_is_stopped(const Budget *budget)
{
    return atomic_load_explicit(&budget->stop_reason, memory_order_relaxed) != nullptr;
}

/*
 * Returns true if no error is recorded in `budget`. Otherwise copies the recorded error into
 * `error` and returns false.
 */
bool budget_check(const Budget *budget, GError **error);

/*
 * Returns true if `result_count` is within the result limit; otherwise cancels the job with an
 * error message that contains `result_type_name`.
 */
bool budget_check_result_count(Budget *budget, uint64_t result_count, const char *result_type_name);

/*
 * Allocates `count` elements of `size` bytes. On failure, records the error in `budget`, which
 * cancels the job, and returns nullptr. The block holds a reference to `budget` until
 * budget_free().
 */
void *budget_alloc(Budget *budget, size_t count, size_t size);
void *budget_alloc0(Budget *budget, size_t count, size_t size);

/* Resizes a block like realloc(): `block` may be nullptr, and remains valid on failure. */
void *budget_realloc(Budget *budget, void *block, size_t count, size_t size);
void budget_free(void *block);

/*
 * Grows the array at `*array` to at least `min_capacity` elements. Each reallocation at least
 * doubles `*capacity`.
 */
bool budget_grow(Budget *budget, void *array, size_t *capacity, size_t min_capacity, size_t size);

/* Equivalent of g_autofree for blocks allocated from a budget. */
#define budget_auto __attribute__((cleanup(budget_free_indirect)))
void budget_free_indirect(void *pointer_to_block);
