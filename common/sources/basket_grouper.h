/*
 * common/sources/basket_grouper.h: groups rows into baskets by id. Rows may arrive in any order and
 * on any thread.
 *
 * Adjacent rows with the same id form a run, which is stored like a basket. Merging joins the runs
 * of each id, so rows that are already grouped are never copied.
 */
#pragma once

#include "common/dataset/item_queue.h"
#include "common/sources/basket_ids.h"
#include "common/text/rows.h"

/* A sort key that orders ids numerically: by length, then by their last 15 bytes. */
typedef unsigned __int128 IdRank;

typedef struct {
    /* The builder that receives the items. Valid until basket_grouper_close(). */
    SegmentBuilder *builder;
    Segment *segment; /* The finished segment, which basket_grouper_close() sets. */
    /*
     * The budget that the grouper allocates from. This field and the following fields are private.
     */
    Budget *budget;
    /*
     * The basket id of each run. Empty if baskets have no ids. The ids are not assigned numbers
     * while they arrive in ascending order.
     */
    BasketIds ids;
    TextKey last_id;
    size_t n_runs;
    /* The number of items of the open run that are buffered after the builder's last entry. */
    size_t n_pending_items;
    ItemQueue item_queue;
    /* True while the ids are strictly ascending, which implies that none repeats. */
    bool is_ascending;
    IdRank first_rank, last_rank;
} BasketGrouper;

[[nodiscard]] BasketGrouper *basket_grouper_new(const ItemRules *rules, Budget *budget);
void basket_grouper_free(BasketGrouper *grouper);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BasketGrouper, basket_grouper_free)

/* Starts a new basket, in a grouper whose baskets have no ids. */
bool basket_grouper_start_run(BasketGrouper *grouper, GError **error);

/*
 * Selects the basket with `id` as the builder's open basket, and starts a new run if `id` differs
 * from the previous id. `id` must not be empty.
 */
bool basket_grouper_select_basket(BasketGrouper *grouper, Cell id, GError **error);

/* The slow paths of basket_grouper_append_entry(). `key` is the TextKey of `id`. */
bool basket_grouper_start_named_run(BasketGrouper *grouper, Cell id, TextKey key, GError **error);
bool basket_grouper_reserve_entry(BasketGrouper *grouper, GError **error);

/*
 * Appends an entry to the basket with the non-empty `id`, and stores its index in `*entry_index`.
 * The caller must set that element of `builder->entries` to an item id or SEGMENT_NO_ITEM. Items
 * are counted when their run ends, because a counter update would wait for the item's hash lookup.
 */
[[gnu::always_inline]] static inline bool
basket_grouper_append_entry(BasketGrouper *grouper, Cell id, size_t *entry_index, GError **error)
{
    const SegmentBuilder *builder = grouper->builder;
    TextKey key = text_key_from_text(id.text, id.length);
    if (!text_key_equal(key, grouper->last_id) &&
        !basket_grouper_start_named_run(grouper, id, key, error))
        return false;
    if (G_UNLIKELY(builder->n_entries + grouper->n_pending_items == builder->entries_capacity) &&
        !basket_grouper_reserve_entry(grouper, error))
        return false;
    *entry_index = builder->n_entries + grouper->n_pending_items++;
    return true;
}

/* Adds the item with the raw text `item` to the basket with the non-empty `id`. */
[[gnu::always_inline]] static inline bool basket_grouper_add_item(BasketGrouper *grouper, Cell id,
                                                                  Cell item, GError **error)
{
    size_t entry_index = 0;
    return basket_grouper_append_entry(grouper, id, &entry_index, error) &&
           item_queue_add(&grouper->item_queue, grouper->builder, item.text, item.length,
                          entry_index, error);
}

bool basket_grouper_close(BasketGrouper *grouper, GError **error);

/*
 * Replaces the closed `groupers` with at most `max_groupers` groupers, such that no basket is split
 * between runs or groupers. Uses at most `max_threads` threads.
 */
bool basket_grouper_merge(GPtrArray *groupers, unsigned max_groupers, unsigned max_threads,
                          GError **error);
