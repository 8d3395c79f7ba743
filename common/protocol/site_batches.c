#include "common/protocol/site_batches.h"

#include <pthread.h>

#include "common/base/scoped_lock.h"

struct SiteBatches {
    pthread_mutex_t lock;
    GHashTable *batches_by_number;
    GPtrArray *idle_scratch_buffers;
};

SiteBatch *site_batch_new(Budget *budget)
{
    SiteBatch *batch = g_atomic_rc_box_new0(SiteBatch);
    batch->arena.budget = budget;
    return batch;
}

static void clear_batch(void *data)
{
    SiteBatch *batch = data;
    arena_clear(&batch->arena);
    budget_free(batch->entries);
}

void site_batch_unref(SiteBatch *batch)
{
    if (batch != nullptr)
        g_atomic_rc_box_release_full(batch, clear_batch);
}

SiteBatches *site_batches_new(GDestroyNotify free_scratch)
{
    SiteBatches *batches = g_new(SiteBatches, 1);
    *batches = (SiteBatches){
        PTHREAD_MUTEX_INITIALIZER,
        g_hash_table_new_full(nullptr, nullptr, nullptr, (GDestroyNotify)site_batch_unref),
        g_ptr_array_new_with_free_func(free_scratch)};
    return batches;
}

void site_batches_free(SiteBatches *batches)
{
    if (batches == nullptr)
        return;
    g_hash_table_unref(batches->batches_by_number);
    g_ptr_array_unref(batches->idle_scratch_buffers);
    g_free(batches);
}

static SiteBatch *lookup_batch(SiteBatches *batches, ByteReader *step, bool should_remove)
{
    void *batch_number = GUINT_TO_POINTER(byte_reader_read_bounded(step, UINT32_MAX));
    pthread_mutex_lock(&batches->lock);
    SiteBatch *batch = g_hash_table_lookup(batches->batches_by_number, batch_number);
    if (batch != nullptr && should_remove)
        g_hash_table_steal(batches->batches_by_number, batch_number);
    else if (batch != nullptr)
        g_atomic_rc_box_acquire(batch);
    pthread_mutex_unlock(&batches->lock);
    if (batch == nullptr)
        byte_reader_set_failed(step);
    return batch;
}

uint32_t site_batches_begin_step(SiteBatches *batches, ByteReader *step)
{
    uint32_t batch_number = byte_reader_read_bounded(step, UINT32_MAX);
    for (uint32_t n_remaining_batches = byte_reader_read_length(step);
         n_remaining_batches > 0 && !step->has_failed; n_remaining_batches--)
        site_batch_unref(lookup_batch(batches, step, true));
    return batch_number;
}

SiteBatch *site_batches_find(SiteBatches *batches, ByteReader *step)
{
    return lookup_batch(batches, step, false);
}

void site_batches_insert(SiteBatches *batches, uint32_t batch_number, SiteBatch *batch)
{
    MUTEX_LOCK_SCOPED(&batches->lock);
    g_hash_table_insert(batches->batches_by_number, GUINT_TO_POINTER(batch_number), batch);
}

void *site_batches_acquire_scratch(SiteBatches *batches)
{
    MUTEX_LOCK_SCOPED(&batches->lock);
    GPtrArray *idle_scratch_buffers = batches->idle_scratch_buffers;
    return idle_scratch_buffers->len > 0
               ? g_ptr_array_steal_index_fast(idle_scratch_buffers, idle_scratch_buffers->len - 1)
               : nullptr;
}

void site_batches_release_scratch(SiteBatches *batches, void *scratch)
{
    MUTEX_LOCK_SCOPED(&batches->lock);
    g_ptr_array_add(batches->idle_scratch_buffers, scratch);
}
