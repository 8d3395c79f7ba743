#include "agent/publication/publication.h"

#include "agent/publication/block_times.h"
#include "agent/publication/published_labels.h"
#include "agent/publication/sequence_blocks.h"
#include "agent/publication/subset.h"
#include "common/dataset/time_range.h"
#include "common/query/window.h"

struct Publication {
    SourcePin pin;
    uint32_t *basket_blocks; /* For each basket of the snapshot, an index into `block_times`. */
    TimeInterval *block_times;
    size_t block_count;
};

static void publication_clear(void *pointer)
{
    Publication *publication = pointer;
    source_pin_clear(&publication->pin);
    budget_free(publication->basket_blocks);
    budget_free(publication->block_times);
}

Publication *publication_ref(Publication *publication)
{
    return publication != nullptr ? g_atomic_rc_box_acquire(publication) : nullptr;
}

void publication_unref(Publication *publication)
{
    if (publication != nullptr)
        g_atomic_rc_box_release_full(publication, publication_clear);
}

static void copy_basket_times(const Snapshot *snapshot, int64_t *times_us)
{
    for (size_t part = 0; part < snapshot->n_parts; part++) {
        const Segment *segment = snapshot->parts[part].segment;
        for (uint32_t i = 0; i < segment->n_baskets; i++)
            *times_us++ = segment->times_us != nullptr ? segment->times_us[i] : SEGMENT_NO_TIME;
    }
}

/*
 * Updates `partition` for `snapshot`, and stores in `publication` the published baskets, their
 * block indexes, and the unrounded time interval of each block.
 */
static bool select_published_baskets(Publication *publication, Partition *partition,
                                     const Snapshot *snapshot, const char *hash_key, uint32_t floor,
                                     Budget *budget, GError **error)
{
    uint32_t basket_count = snapshot->n_baskets;
    budget_auto uint64_t *hashes = snapshot_hash_each_basket(snapshot, hash_key, budget);
    budget_auto int64_t *times_us = budget_alloc(budget, basket_count, sizeof *times_us);
    budget_auto bool *is_published = budget_alloc(budget, basket_count, sizeof *is_published);
    uint32_t *blocks = publication->basket_blocks =
        budget_alloc(budget, basket_count, sizeof *blocks);
    if (!budget_check(budget, error))
        return false;
    copy_basket_times(snapshot, times_us);
    if (sequence_blocks_update_partition(partition, snapshot,
                                         (BasketKeys){hashes, times_us, basket_count}, floor,
                                         blocks, budget))
        publication->block_times =
            budget_alloc(budget, partition->block_count, sizeof(TimeInterval));
    if (!budget_check(budget, error))
        return false;
    while (publication->block_count < partition->block_count)
        publication->block_times[publication->block_count++] = BLOCK_TIMES_EMPTY;
    for (uint32_t basket = 0, published_count = 0; basket < basket_count; basket++) {
        is_published[basket] = blocks[basket] != PARTITION_NONE;
        if (!is_published[basket])
            continue;
        block_times_add_time(&publication->block_times[blocks[basket]], times_us[basket]);
        blocks[published_count++] = blocks[basket];
    }
    publication->pin.snapshot = subset_copy(snapshot, is_published, budget, error);
    return publication->pin.snapshot != nullptr;
}

static char *hash_baskets(const Snapshot *snapshot, const char *hash_key, uint32_t floor,
                          Budget *budget, GError **error)
{
    g_auto(GStrv) bins = snapshot_copy_strings(snapshot->bins);
    g_autofree char *bin_lines = g_strjoinv("\n", bins);
    g_autofree char *settings =
        g_strdup_printf("%u %d %s", floor, snapshot_is_case_sensitive(snapshot), bin_lines);
    return snapshot_compute_version(snapshot, hash_key, settings, budget, error);
}

/*
 * Copies display labels from `snapshot` to `published_snapshot`, and replaces `label_hashes` with
 * the hashes of those labels. Returns the new `content_id` for `state`, which the caller frees with
 * g_free(), or nullptr with `error` set.
 */
static char *assign_published_labels(Snapshot *published_snapshot, const Snapshot *snapshot,
                                     const PublicationState *state, uint32_t floor,
                                     Buffer *label_hashes, Budget *budget, GError **error)
{
    g_autofree char *basket_hash =
        hash_baskets(published_snapshot, state->hash_key, floor, budget, error);
    if (basket_hash == nullptr)
        return nullptr;
    PreviousLabels previous_labels = {label_hashes, state->hash_key, floor};
    bool has_same_baskets = g_str_has_prefix(state->content_id, basket_hash);
    if (!published_labels_copy(published_snapshot, snapshot,
                               has_same_baskets ? &previous_labels : nullptr, budget, error))
        return nullptr;
    label_hashes->size = 0;
    published_labels_hash(published_snapshot, state->hash_key, label_hashes);
    return budget_check(budget, error)
               ? g_strdup_printf("%s %" G_GINT64_FORMAT, basket_hash,
                                 store_compute_checksum(label_hashes->data, label_hashes->size))
               : nullptr;
}

static bool load_stored_publication(Store *store, const char *dataset, PublicationState *state,
                                    Partition *partition, Buffer *label_hashes, Budget *budget,
                                    GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_READ);
    *state = block_store_load_state(transaction, dataset);
    return block_store_load_partition(transaction, dataset, partition, label_hashes, budget, error);
}

/*
 * Saves `state`, `label_hashes` and `partition` in one transaction. `partition` is nullptr if it is
 * unchanged.
 */
static bool save_changes(Store *store, const char *dataset, const PublicationState *state,
                         const Partition *partition, const Buffer *label_hashes, GError **error)
{
    g_autoptr(Transaction) transaction = store_begin_transaction(store, STORE_WRITE);
    block_store_save_state(transaction, dataset, state);
    block_store_save_labels(transaction, dataset, label_hashes);
    if (partition != nullptr)
        block_store_save_partition(transaction, dataset, partition);
    return store_commit(transaction, error);
}

Publication *publication_update(Store *store, const char *dataset, const Snapshot *snapshot,
                                uint32_t floor, Publication *previous_publication, Budget *budget,
                                GError **error)
{
    g_autoptr(Publication) publication = g_atomic_rc_box_new0(Publication);
    g_auto(PublicationState) state = {};
    g_auto(Partition) partition = {};
    g_auto(Buffer) label_hashes = {.budget = budget};
    if (!load_stored_publication(store, dataset, &state, &partition, &label_hashes, budget, error))
        return nullptr;
    size_t stored_block_count = partition.block_count;
    if (!select_published_baskets(publication, &partition, snapshot, state.hash_key, floor, budget,
                                  error))
        return nullptr;
    g_autofree char *content_id = assign_published_labels(
        publication->pin.snapshot, snapshot, &state, floor, &label_hashes, budget, error);
    if (content_id == nullptr)
        return nullptr;
    bool has_new_blocks = partition.block_count != stored_block_count;
    if (has_new_blocks || !g_str_equal(content_id, state.content_id)) {
        publication_state_set_content_id(&state, content_id);
        if (!save_changes(store, dataset, &state, has_new_blocks ? &partition : nullptr,
                          &label_hashes, error))
            return nullptr;
    }
    publication->pin.version = publication_state_get_version(&state);
    publication->pin.snapshot_time_us = state.snapshot_time_us;
    if (previous_publication != nullptr &&
        g_str_equal(previous_publication->pin.version, publication->pin.version))
        return publication_ref(previous_publication);
    return block_times_round_bounds(publication->block_times, publication->block_count,
                                    state.snapshot_time_us, budget) ||
                   budget_check(budget, error)
               ? g_steal_pointer(&publication)
               : nullptr;
}

static Snapshot *copy_time_range(const Publication *publication, const Query *query, Budget *budget,
                                 GError **error)
{
    const Snapshot *snapshot = publication->pin.snapshot;
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        if (!segment_check_times(snapshot->parts[i].segment, error))
            return nullptr;
    }
    budget_auto bool *is_block_selected =
        budget_alloc(budget, publication->block_count, sizeof *is_block_selected);
    budget_auto bool *is_basket_selected =
        budget_alloc(budget, snapshot->n_baskets, sizeof *is_basket_selected);
    if (!budget_check(budget, error))
        return nullptr;
    BlockCoverage coverage =
        block_times_select_blocks(publication->block_times, publication->block_count,
                                  block_times_get_range(query), is_block_selected);
    for (uint32_t i = 0; i < snapshot->n_baskets; i++)
        is_basket_selected[i] = is_block_selected[publication->basket_blocks[i]];
    g_autoptr(Snapshot) range_snapshot = subset_copy(snapshot, is_basket_selected, budget, error);
    if (range_snapshot == nullptr ||
        !published_labels_copy(range_snapshot, snapshot, nullptr, budget, error))
        return nullptr;
    block_times_add_note(range_snapshot, coverage);
    return g_steal_pointer(&range_snapshot);
}

bool publication_pin(const Publication *publication, const Query *query, Budget *budget,
                     SourcePin *pin, GError **error)
{
    bool has_time_range =
        query != nullptr && !window_is_set(query) && (query->from.is_set || query->before.is_set);
    source_pin_clear(pin);
    *pin = (SourcePin){
        has_time_range ? copy_time_range(publication, query, budget, error)
                       : snapshot_select_for_query(publication->pin.snapshot, query, budget, error),
        g_strdup(publication->pin.version), publication->pin.snapshot_time_us};
    return pin->snapshot != nullptr;
}
