#include "agent/workers/affinity_table.h"

#include "common/daemon/worker_settings.h"

typedef enum {
    CLAIM_NONE,
    CLAIM_STALLED,
    CLAIM_REBALANCE,
    CLAIM_UNOWNED,
    CLAIM_OWNED
} ClaimPriority;

void affinity_table_pack(const GArray *table, Buffer *out)
{
    for (guint queue = 0; queue < table->len; queue++) {
        const QueueAffinity *entry = &g_array_index(table, QueueAffinity, queue);
        buffer_put_varint(out, entry->owner_id);
        buffer_put_varint(out, entry->size_kib);
        buffer_put_varint(out, entry->state);
    }
}

void affinity_table_unpack(ByteReader in, GArray *table)
{
    g_array_set_size(table, 0);
    while (byte_reader_get_remaining(&in) > 0 && table->len < WORKERS_MAX_QUEUES) {
        QueueAffinity entry = {.owner_id = byte_reader_read_bounded(&in, UINT32_MAX)};
        entry.size_kib = byte_reader_read_bounded(&in, UINT32_MAX);
        entry.state = byte_reader_read_bounded(&in, BACKLOG_STALLED);
        g_array_append_val(table, entry);
    }
    if (in.has_failed)
        g_array_set_size(table, 0);
}

static size_t get_load(GHashTable *loads, uint32_t worker_id)
{
    return GPOINTER_TO_SIZE(g_hash_table_lookup(loads, GUINT_TO_POINTER(worker_id)));
}

static ClaimPriority compute_claim_priority(const QueueAffinity *entry, uint32_t worker_id,
                                            GHashTable *loads)
{
    if (entry->state == BACKLOG_IDLE)
        return CLAIM_NONE;
    if (entry->owner_id == worker_id || entry->owner_id == 0)
        return entry->owner_id == worker_id ? CLAIM_OWNED : CLAIM_UNOWNED;
    /*
     * Reassigning a queue requires a bucket fetch and a replay, so the reassignment must improve
     * the load balance significantly.
     */
    if (get_load(loads, entry->owner_id) >
        get_load(loads, worker_id) + entry->size_kib + entry->size_kib / 4)
        return CLAIM_REBALANCE;
    return entry->state == BACKLOG_STALLED ? CLAIM_STALLED : CLAIM_NONE;
}

bool affinity_table_choose_queue(const GArray *table, uint32_t worker_id, uint32_t *queue)
{
    g_autoptr(GHashTable) loads = g_hash_table_new(nullptr, nullptr);
    for (guint i = 0; i < table->len; i++) {
        const QueueAffinity *entry = &g_array_index(table, QueueAffinity, i);
        g_hash_table_insert(loads, GUINT_TO_POINTER(entry->owner_id),
                            GSIZE_TO_POINTER(get_load(loads, entry->owner_id) + entry->size_kib));
    }
    /* Starting from the previous queue serves the worker's own queues round-robin. */
    uint32_t start_index = *queue;
    ClaimPriority best_priority = CLAIM_NONE;
    for (guint i = 0; i < table->len && best_priority != CLAIM_OWNED; i++) {
        uint32_t index = (start_index % table->len + i) % table->len;
        ClaimPriority priority =
            compute_claim_priority(&g_array_index(table, QueueAffinity, index), worker_id, loads);
        if (priority > best_priority) {
            best_priority = priority;
            *queue = index;
        }
    }
    return best_priority != CLAIM_NONE;
}
