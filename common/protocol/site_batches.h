/*
 * common/protocol/site_batches.h: the state that a site retains between the steps of a search; see
 * frontier.h.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"
#include "common/crypto/digest.h"

/*
 * The patterns that one step created. A batch is reference-counted, so it remains valid while any
 * step reads it.
 */
typedef struct {
    Arena arena;
    void *entries;
    size_t length, capacity;
    /* In a masked job, the digest of the steps that produced the batch. */
    Digest provenance_digest;
} SiteBatch;

[[nodiscard]] SiteBatch *site_batch_new(Budget *budget);
void site_batch_unref(SiteBatch *batch);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SiteBatch, site_batch_unref)

/*
 * Appends an uninitialized entry of `size` bytes and returns it, or nullptr if the budget is
 * exhausted. All entries of a batch have the same size.
 */
static inline void *site_batch_add(SiteBatch *batch, size_t size)
{
    if (batch->length == batch->capacity && !budget_grow(batch->arena.budget, &batch->entries,
                                                         &batch->capacity, batch->length + 1, size))
        return nullptr;
    return (char *)batch->entries + size * batch->length++;
}

/*
 * A thread-safe table of SiteBatch objects keyed by batch number, with a pool of per-step scratch
 * buffers.
 */
typedef struct SiteBatches SiteBatches;

[[nodiscard]] SiteBatches *site_batches_new(GDestroyNotify free_scratch);
void site_batches_free(SiteBatches *batches);

/*
 * Reads the header of `step`, frees the finished batches that the header lists, and returns the
 * number of the step's new batch.
 */
uint32_t site_batches_begin_step(SiteBatches *batches, ByteReader *step);

/*
 * Reads a batch number from `step` and returns a new reference to that batch. If the number is
 * unknown, sets the error flag of `step` and returns nullptr.
 */
SiteBatch *site_batches_find(SiteBatches *batches, ByteReader *step);

/* Stores `batch` under `batch_number`, and takes ownership of the caller's reference. */
void site_batches_insert(SiteBatches *batches, uint32_t batch_number, SiteBatch *batch);

/* Returns an idle scratch buffer, or nullptr if there is none. */
void *site_batches_acquire_scratch(SiteBatches *batches);
void site_batches_release_scratch(SiteBatches *batches, void *scratch);
