#include "common/mining/sketches/delta_steps.h"

#include "common/crypto/sha256.h"
#include "common/mining/sketches/border_search.h"
#include "common/protocol/round.h"

void delta_steps_pack_itemsets(const Dictionary *items, const ItemsetList *list, Buffer *out)
{
    dictionary_pack(items, out);
    buffer_put_varint(out, list->length);
    for (size_t i = 0; i < list->length; i++)
        itemset_write(&list->sets[i], out);
}

char *delta_steps_hash_itemsets(const uint8_t *packed_itemsets, size_t size)
{
    g_autoptr(EVP_MD_CTX) context = sha256_create_context();
    EVP_DigestUpdate(context, packed_itemsets, size);
    return sha256_finish(context);
}

/* The counts of the tracked itemsets in the added or in the expired baskets of a site. */
typedef struct {
    ItemBitmaps bitmaps;
    /* For each nonzero count, the distance of its itemset from the previous one, and the count. */
    Buffer sparse_counts;
    uint32_t next_position;
} PartCounter;

static void clear_part_counter(PartCounter *counter)
{
    item_bitmaps_clear(&counter->bitmaps);
    buffer_clear(&counter->sparse_counts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PartCounter, clear_part_counter)

/* Records and returns the count of the tracked itemset at `position`. */
static uint32_t count_itemset(PartCounter *counter, uint32_t position, const uint32_t *items,
                              uint32_t size)
{
    uint32_t count = item_bitmaps_count_itemset(&counter->bitmaps, items, size);
    if (count > 0) {
        buffer_put_varint(&counter->sparse_counts, position + 1 - counter->next_position);
        buffer_put_varint(&counter->sparse_counts, count);
        counter->next_position = position + 1;
    }
    return count;
}

/* Appends the sparse counts of `counter` and a final distance of zero to `out`. */
static void write_sparse_counts(const PartCounter *counter, Buffer *out)
{
    buffer_append(out, counter->sparse_counts.data, counter->sparse_counts.size);
    buffer_put_varint(out, 0);
}

/* Counts the packed itemsets of `in` in both parts, and fills in `search->tracked_itemsets`. */
static void count_tracked_itemsets(ByteReader *in, PartCounter *added, PartCounter *expired,
                                   BorderSearch *search)
{
    uint32_t n_items = added->bitmaps.n_items;
    int64_t n_words = added->bitmaps.n_words + expired->bitmaps.n_words;
    uint32_t n_sets = byte_reader_read_length(in);
    for (uint32_t position = 0; position < n_sets; position++) {
        uint32_t items[BORDER_MAX_ITEMSET_SIZE];
        uint32_t size = byte_reader_read_bounded(in, MIN(n_items, BORDER_MAX_ITEMSET_SIZE));
        for (uint32_t i = 0; i < size; i++)
            items[i] = byte_reader_read_bounded(in, n_items - 1);
        if (size == 0 || in->has_failed) {
            byte_reader_set_failed(in);
            return;
        }
        search->remaining_work -= size * n_words;
        if (search->remaining_work < 0)
            continue;
        count_itemset(expired, position, items, size);
        uint32_t count = count_itemset(added, position, items, size);
        if (count > search->max_untracked_count)
            itemset_list_add(search->tracked_itemsets, items, size, count);
    }
}

/* Applies the output of write_sparse_counts() for `part` to `delta_count`. */
static void apply_sparse_counts(const WindowDelta *window_delta, WindowPart part,
                                DeltaCount *delta_count, ByteReader *in)
{
    ItemsetList *list = delta_count->tracked_itemsets;
    size_t next_position = 0;
    for (uint32_t distance = 0;
         (distance = byte_reader_read_bounded(in, list->length - next_position)) > 0 &&
         !in->has_failed;) {
        next_position += distance;
        uint32_t count = byte_reader_read_bounded(in, window_delta->basket_counts[part]);
        list->sets[next_position - 1].count += part == WINDOW_PART_ADDED ? count : -count;
    }
}

bool delta_steps_count_delta(WindowDelta *window_delta, DeltaCount *delta_count)
{
    SiteGroup *all_sites = federation_get_group(window_delta->federation);
    SiteGroup changed_sites = {(Site **)window_delta->changed_sites->pdata,
                               window_delta->changed_sites->len, .budget = all_sites->budget};
    if (changed_sites.n_sites == 0)
        return true;
    g_auto(Round) round;
    Buffer *step = history_steps_begin_step(&round, &changed_sites, HISTORY_COUNT_DELTA);
    buffer_put_varint(step, delta_count->max_size);
    buffer_put_varint(step, (uint64_t)delta_count->max_work / changed_sites.n_sites);
    buffer_append(step, delta_count->packed_itemsets->data, delta_count->packed_itemsets->size);
    bool is_complete = round_run(&round);
    history_steps_add_traffic(all_sites, &changed_sites);
    for (uint32_t i = 0; is_complete && i < changed_sites.n_sites; i++) {
        ByteReader *in = &round.readers[i];
        is_complete = byte_reader_read_bounded(in, 1) == 1;
        if (!is_complete)
            break;
        apply_sparse_counts(window_delta, WINDOW_PART_ADDED, delta_count, in);
        apply_sparse_counts(window_delta, WINDOW_PART_EXPIRED, delta_count, in);
        delta_count->max_untracked_count += byte_reader_read_bounded(
            in, window_delta->basket_counts[WINDOW_PART_ADDED] - delta_count->max_untracked_count);
    }
    return round_check_replies(&round) && is_complete;
}

void delta_steps_handle_count_delta(const Snapshot *added_baskets, const Snapshot *expired_baskets,
                                    const char *permitted_hash, ByteReader *step, Buffer *reply,
                                    Budget *budget)
{
    BorderSearch search = {.max_size = byte_reader_read_bounded(step, BORDER_MAX_ITEMSET_SIZE)};
    search.remaining_work = (int64_t)(byte_reader_read_varint(step) & INT64_MAX);
    if (permitted_hash != nullptr) {
        g_autofree char *hash =
            delta_steps_hash_itemsets(step->cursor, byte_reader_get_remaining(step));
        if (!g_str_equal(hash, permitted_hash))
            byte_reader_set_failed(step);
    }
    g_autoptr(Dictionary) items = dictionary_unpack(step, budget);
    if (items == nullptr || step->has_failed) {
        byte_reader_set_failed(step);
        return;
    }
    /* Clearing and filling the bitmaps costs about as much as this many passes over them. */
    constexpr int64_t LOAD_PASS_COUNT = 16;
    search.remaining_work -= LOAD_PASS_COUNT * dictionary_get_size(items) *
                             ((added_baskets->n_baskets + expired_baskets->n_baskets) / 64);
    if (search.remaining_work < 0) {
        step->cursor = step->end;
        buffer_put_varint(reply, false);
        return;
    }
    g_auto(PartCounter) added = {.sparse_counts.budget = budget};
    g_auto(PartCounter) expired = {.sparse_counts.budget = budget};
    if (!item_bitmaps_init(&added.bitmaps, added_baskets, items, budget) ||
        !item_bitmaps_init(&expired.bitmaps, expired_baskets, items, budget))
        return;
    g_autoptr(ItemsetList) tracked_itemsets = search.tracked_itemsets = itemset_list_new(budget);
    search.max_untracked_count = added.bitmaps.max_unlisted_item_count;
    count_tracked_itemsets(step, &added, &expired, &search);
    if (step->has_failed || !border_search_run(&search, &added.bitmaps, budget))
        return;
    buffer_put_varint(reply, search.remaining_work >= 0);
    if (search.remaining_work < 0)
        return;
    write_sparse_counts(&added, reply);
    write_sparse_counts(&expired, reply);
    buffer_put_varint(reply, search.max_untracked_count);
}
