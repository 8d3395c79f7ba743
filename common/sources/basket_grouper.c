#include "common/sources/basket_grouper.h"

#include "common/base/error.h"
#include "common/base/parallel.h"
#include "common/sources/export_artifacts.h"

constexpr size_t PREFETCH_DISTANCE = 16;
constexpr size_t MIN_ENTRIES_PER_THREAD = 50000;

/* One input of a merge. A local basket comprises the runs of one id in this input. */
typedef struct {
    const BasketGrouper *grouper;
    size_t n_local_baskets;
    /* The index of the first local basket in the concatenation of all inputs. */
    size_t first_basket_index;
    /* For each local basket, first its item count and then its offset in the merged entries. */
    uint32_t *offsets;
    uint32_t *merged_items; /* The merged id of each item of the grouper. */
} MergeInput;

/* State of a counting sort of all groupers' items by basket. */
typedef struct {
    BasketGrouper *const *groupers;
    unsigned n_groupers;
    Budget *budget;
    size_t n_runs, n_entries;
    uint32_t n_baskets;
    /* The merged basket number for each key of each grouper, if baskets have ids. */
    BasketIds ids;
    MergeInput *inputs; /* Has one element for each grouper. */
    uint32_t *entries;  /* The merged entry array, which the merged builder owns. */
    /* The current end offset of each basket's items in the merged entry array. */
    uint32_t *basket_end_offsets;
    int64_t *times_us;
    uint64_t *person_hashes; /* The person of each basket, or nullptr without a person column. */
    uint64_t *sequence_ids;  /* The sequence of each basket, or nullptr without such a column. */
    Decimal *values;         /* The value of each of `entries`, or nullptr without such a column. */
} MergeState;

BasketGrouper *basket_grouper_new(const ItemRules *rules, Budget *budget)
{
    BasketGrouper grouper = {
        .builder = segment_builder_new(rules, budget), .budget = budget, .ids = {budget}};
    return g_memdup2(&grouper, sizeof grouper);
}

void basket_grouper_free(BasketGrouper *grouper)
{
    if (grouper == nullptr)
        return;
    segment_builder_free(grouper->builder);
    segment_unref(grouper->segment);
    basket_ids_clear(&grouper->ids);
    g_free(grouper);
}

static void update_id_rank(BasketGrouper *grouper, Cell id)
{
    IdRank rank = MIN(id.length, UINT8_MAX);
    size_t n_bytes = MIN(id.length, sizeof rank - 1);
    for (size_t i = id.length - n_bytes; i < id.length; i++)
        rank = rank << 8 | (uint8_t)id.text[i];
    if (grouper->n_runs == 0)
        grouper->first_rank = rank;
    grouper->is_ascending = grouper->n_runs == 0 || rank > grouper->last_rank;
    grouper->last_rank = rank;
}

static inline bool has_repeated_id(const BasketGrouper *grouper)
{
    return grouper->ids.n_basket_numbers > grouper->ids.n_distinct_ids;
}

/*
 * Adds the pending items to the builder's open basket. After an id has repeated, a merge must
 * rebuild the segment, so the items are neither deduplicated nor counted, and may be
 * SEGMENT_NO_ITEM.
 */
static inline bool commit_pending_items(BasketGrouper *grouper, GError **error)
{
    SegmentBuilder *builder = grouper->builder;
    size_t n_items = grouper->n_pending_items;
    grouper->n_pending_items = 0;
    if (n_items > 0 && !has_repeated_id(grouper))
        return item_queue_flush(&grouper->item_queue, builder, error) &&
               segment_builder_put_items(builder, builder->entries + builder->n_entries, n_items,
                                         error);
    builder->n_entries += n_items;
    return true;
}

bool basket_grouper_reserve_entry(BasketGrouper *grouper, GError **error)
{
    return commit_pending_items(grouper, error) &&
           segment_builder_reserve(grouper->builder, 1, error);
}

/* Ends the open run, and reloads `n_runs` because the builder may have spilled some runs. */
static inline bool end_run(BasketGrouper *grouper, GError **error)
{
    if (grouper->n_runs > 0 && (!commit_pending_items(grouper, error) ||
                                !segment_builder_end_basket(grouper->builder, error)))
        return false;
    grouper->n_runs = grouper->builder->n_baskets;
    return true;
}

bool basket_grouper_start_run(BasketGrouper *grouper, GError **error)
{
    if (!end_run(grouper, error))
        return false;
    grouper->n_runs++;
    return true;
}

G_GNUC_NO_INLINE static bool start_named_run_slow_path(BasketGrouper *grouper, Cell id, TextKey key,
                                                       GError **error)
{
    if (!end_run(grouper, error) || !export_artifacts_check_id(id, error))
        return false;
    if (grouper->is_ascending || grouper->n_runs == 0)
        update_id_rank(grouper, id);
    grouper->n_runs++;
    if (G_UNLIKELY(grouper->builder->spill != nullptr)) {
        grouper->builder->spill->is_unsorted = !grouper->is_ascending;
        return grouper->is_ascending ||
               error_set(error, ERROR_BAD_DATA, "the basket ids are not in ascending order");
    }
    return (basket_ids_add(&grouper->ids, key) &&
            (grouper->is_ascending || basket_ids_flush_if_full(&grouper->ids))) ||
           budget_check(grouper->budget, error);
}

bool basket_grouper_start_named_run(BasketGrouper *grouper, Cell id, TextKey key, GError **error)
{
    SegmentBuilder *builder = grouper->builder;
    BasketIds *ids = &grouper->ids;
    size_t n_runs = grouper->n_runs;
    size_t n_entries = builder->n_entries + grouper->n_pending_items;
    grouper->last_id = key;
    if (!has_repeated_id(grouper) || MAX(n_entries, n_runs) >= INT32_MAX ||
        n_runs >= builder->starts_capacity || ids->n_keys == ids->keys_capacity ||
        ids->n_keys - ids->n_distinct_ids >= BASKET_IDS_BATCH_SIZE - 1 ||
        export_artifacts_is_rounded(id))
        return start_named_run_slow_path(grouper, id, key, error);
    /* In shuffled input each row starts a run, so this path avoids all function calls. */
    builder->starts[n_runs] = (uint32_t)n_entries;
    builder->n_baskets = (uint32_t)n_runs;
    builder->n_entries = n_entries;
    grouper->n_pending_items = 0;
    grouper->n_runs = n_runs + 1;
    ids->keys[ids->n_keys++] = key;
    return true;
}

bool basket_grouper_select_basket(BasketGrouper *grouper, Cell id, GError **error)
{
    TextKey key = text_key_from_text(id.text, id.length);
    return (text_key_equal(key, grouper->last_id) ||
            basket_grouper_start_named_run(grouper, id, key, error)) &&
           commit_pending_items(grouper, error) &&
           (grouper->item_queue.length == 0 ||
            item_queue_flush(&grouper->item_queue, grouper->builder, error));
}

bool basket_grouper_close(BasketGrouper *grouper, GError **error)
{
    if (!end_run(grouper, error) ||
        !item_queue_flush(&grouper->item_queue, grouper->builder, error))
        return false;
    if (!grouper->is_ascending && grouper->ids.n_keys > 0 && !basket_ids_flush(&grouper->ids))
        return budget_check(grouper->budget, error);
    basket_ids_close(&grouper->ids);
    grouper->segment = segment_builder_finish(grouper->builder, error);
    g_clear_pointer(&grouper->builder, segment_builder_free);
    return grouper->segment != nullptr;
}

static bool assign_basket_numbers(MergeState *merge_state)
{
    /* The ids of the first grouper are looked up together, which avoids growing the table. */
    for (unsigned i = 0; i < merge_state->n_groupers; i++) {
        const BasketIds *grouper_ids = &merge_state->groupers[i]->ids;
        for (size_t key = 0; key < grouper_ids->n_keys; key++) {
            if (!basket_ids_add(&merge_state->ids, grouper_ids->keys[key]) ||
                (i > 0 && !basket_ids_flush_if_full(&merge_state->ids)))
                return false;
        }
    }
    if (!basket_ids_flush(&merge_state->ids))
        return false;
    merge_state->n_baskets =
        (uint32_t)(merge_state->ids.n_keys > 0 ? merge_state->ids.n_keys : merge_state->n_runs);
    return true;
}

static inline size_t get_local_basket(const BasketGrouper *grouper, size_t run)
{
    return grouper->ids.basket_numbers != nullptr ? grouper->ids.basket_numbers[run] : run;
}

static uint32_t get_merged_basket(const MergeState *merge_state, const MergeInput *input,
                                  size_t local_basket)
{
    size_t index = input->first_basket_index + local_basket;
    return merge_state->ids.n_keys > 0 ? merge_state->ids.basket_numbers[index] : (uint32_t)index;
}

/* Adds the items and labels of the input's grouper to `builder`, and sets `input->merged_items`. */
static bool merge_items(MergeInput *input, SegmentBuilder *builder, GError **error)
{
    const Segment *segment = input->grouper->segment;
    for (uint32_t item = 0; item < dictionary_get_size(segment->items); item++) {
        input->merged_items[item] =
            segment_builder_intern_item(builder, dictionary_get_text(segment->items, item),
                                        dictionary_get_length(segment->items, item), error);
        if (input->merged_items[item] == SEGMENT_INVALID_ITEM)
            return false;
    }
    return segment_builder_copy_labels(builder, segment, error);
}

static bool prepare_inputs(MergeState *merge_state, SegmentBuilder *builder, GError **error)
{
    Budget *budget = merge_state->budget;
    merge_state->inputs = g_new0(MergeInput, merge_state->n_groupers);
    for (size_t i = 0, first_basket_index = 0; i < merge_state->n_groupers; i++) {
        const BasketGrouper *grouper = merge_state->groupers[i];
        size_t n_local_baskets = grouper->ids.n_keys > 0 ? grouper->ids.n_keys : grouper->n_runs;
        merge_state->inputs[i] = (MergeInput){
            grouper, n_local_baskets, first_basket_index,
            budget_alloc(budget, n_local_baskets, sizeof(uint32_t)),
            budget_alloc(budget, dictionary_get_size(grouper->segment->items), sizeof(uint32_t))};
        first_basket_index += n_local_baskets;
        if (!budget_check(budget, error) || !merge_items(&merge_state->inputs[i], builder, error))
            return false;
    }
    return true;
}

/* A ParallelTask that stores the item count of each local basket in the input's `offsets`. */
static void count_basket_items(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    const MergeInput *input = &((MergeState *)context)->inputs[index];
    const Segment *segment = input->grouper->segment;
    memset(input->offsets, 0, input->n_local_baskets * sizeof *input->offsets);
    for (size_t run = 0, n_runs = segment->n_baskets; run < n_runs; run++)
        input->offsets[get_local_basket(input->grouper, run)] +=
            segment->starts[run + 1] - segment->starts[run];
}

/* Replaces the item counts in each input's `offsets` with offsets in the merged entries. */
static bool compute_basket_offsets(MergeState *merge_state)
{
    uint32_t *end_offsets = merge_state->basket_end_offsets =
        budget_alloc0(merge_state->budget, (size_t)merge_state->n_baskets + 1, sizeof *end_offsets);
    if (end_offsets == nullptr)
        return false;
    const MergeInput *inputs_end = merge_state->inputs + merge_state->n_groupers;
    for (const MergeInput *input = merge_state->inputs; input < inputs_end; input++) {
        for (size_t i = 0; i < input->n_local_baskets; i++)
            end_offsets[get_merged_basket(merge_state, input, i) + 1] += input->offsets[i];
    }
    for (uint32_t i = 0; i < merge_state->n_baskets; i++)
        end_offsets[i + 1] += end_offsets[i];
    for (const MergeInput *input = merge_state->inputs; input < inputs_end; input++) {
        for (size_t i = 0; i < input->n_local_baskets; i++) {
            uint32_t *end_offset = &end_offsets[get_merged_basket(merge_state, input, i)];
            uint32_t item_count = input->offsets[i];
            input->offsets[i] = *end_offset;
            *end_offset += item_count;
        }
    }
    return true;
}

/* Computes each basket's earliest timestamp, person and sequence, if the source has such columns.
 */
static bool merge_basket_attributes(MergeState *merge_state)
{
    bool has_times = merge_state->groupers[0]->segment->times_us != nullptr;
    bool has_persons = merge_state->groupers[0]->segment->person_hashes != nullptr;
    if (has_times)
        merge_state->times_us = budget_alloc(merge_state->budget, merge_state->n_baskets,
                                             sizeof *merge_state->times_us);
    if (has_persons)
        merge_state->person_hashes = budget_alloc(merge_state->budget, merge_state->n_baskets,
                                                  sizeof *merge_state->person_hashes);
    if (merge_state->groupers[0]->segment->sequence_ids != nullptr)
        merge_state->sequence_ids = budget_alloc(merge_state->budget, merge_state->n_baskets,
                                                 sizeof *merge_state->sequence_ids);
    for (unsigned i = 0; merge_state->values == nullptr && i < merge_state->n_groupers; i++) {
        if (merge_state->groupers[i]->segment->values != nullptr)
            merge_state->values = budget_alloc(merge_state->budget, merge_state->n_entries,
                                               sizeof *merge_state->values);
    }
    if (budget_is_stopped(merge_state->budget))
        return false;
    for (uint32_t i = 0; has_times && i < merge_state->n_baskets; i++)
        merge_state->times_us[i] = SEGMENT_NO_TIME;
    for (unsigned i = 0; (has_times || has_persons) && i < merge_state->n_groupers; i++) {
        const MergeInput *input = &merge_state->inputs[i];
        const Segment *segment = input->grouper->segment;
        for (size_t run = 0, n_runs = segment->n_baskets; run < n_runs; run++) {
            uint32_t basket =
                get_merged_basket(merge_state, input, get_local_basket(input->grouper, run));
            if (has_persons)
                merge_state->person_hashes[basket] = segment->person_hashes[run];
            if (merge_state->sequence_ids != nullptr)
                merge_state->sequence_ids[basket] = segment->sequence_ids[run];
            if (has_times)
                merge_state->times_us[basket] =
                    MIN(merge_state->times_us[basket], segment->times_us[run]);
        }
    }
    return true;
}

/* A ParallelTask that copies the items of one input to their baskets in the merged entries. */
static void scatter_items(void *context, size_t index, [[maybe_unused]] unsigned worker)
{
    const MergeState *merge_state = context;
    MergeInput input = merge_state->inputs[index];
    const Segment *segment = input.grouper->segment;
    uint32_t *entries = merge_state->entries;
    for (size_t run = 0, n_runs = segment->n_baskets; run < n_runs; run++) {
        size_t prefetched_run = MIN(run + 2 * PREFETCH_DISTANCE, n_runs - 1);
        __builtin_prefetch(&input.offsets[get_local_basket(input.grouper, prefetched_run)]);
        prefetched_run = MIN(run + PREFETCH_DISTANCE, n_runs - 1);
        __builtin_prefetch(entries + input.offsets[get_local_basket(input.grouper, prefetched_run)],
                           1);
        uint32_t *offset = &input.offsets[get_local_basket(input.grouper, run)];
        for (uint32_t start = segment->starts[run], position = start;
             segment->values != nullptr && position < segment->starts[run + 1]; position++)
            merge_state->values[*offset + position - start] =
                (Decimal){segment->values[position], segment->value_scale};
        for (uint32_t position = segment->starts[run], end = segment->starts[run + 1];
             position < end; position++) {
            uint32_t item = segment->entries[position];
            entries[(*offset)++] = item != SEGMENT_NO_ITEM ? input.merged_items[item] : item;
        }
    }
}

/* Adds the merged entries from offset `start` to `end` to the open basket of `builder`. */
static bool add_merged_entries(const MergeState *merge_state, SegmentBuilder *builder,
                               uint32_t start, uint32_t end, GError **error)
{
    if (merge_state->values == nullptr)
        return segment_builder_put_items(builder, builder->entries + start, end - start, error);
    for (uint32_t position = start; position < end; position++) {
        if (!segment_builder_add_valued_item(builder, builder->entries[position],
                                             merge_state->values[position], error))
            return false;
    }
    return true;
}

/*
 * Joins the runs of each basket into `merged_grouper`. The items are sorted directly into the
 * builder's entry array, which is safe because adding an item only moves it to a lower offset.
 */
static bool join_runs(MergeState *merge_state, BasketGrouper *merged_grouper, unsigned max_threads,
                      GError **error)
{
    SegmentBuilder *builder = merged_grouper->builder;
    unsigned n_threads =
        (unsigned)CLAMP(merge_state->n_entries / MIN_ENTRIES_PER_THREAD, 1, max_threads);
    if (!prepare_inputs(merge_state, builder, error))
        return false;
    parallel_for(n_threads, merge_state->n_groupers, count_basket_items, merge_state);
    if (!compute_basket_offsets(merge_state) || !merge_basket_attributes(merge_state) ||
        !segment_builder_reserve(builder, merge_state->n_entries + 1, nullptr))
        return budget_check(merge_state->budget, error);
    merge_state->entries = builder->entries;
    parallel_for(n_threads, merge_state->n_groupers, scatter_items, merge_state);
    for (uint32_t basket = 0, start = 0; basket < merge_state->n_baskets;
         start = merge_state->basket_end_offsets[basket++]) {
        if (!basket_grouper_start_run(merged_grouper, error) ||
            !add_merged_entries(merge_state, builder, start,
                                merge_state->basket_end_offsets[basket], error) ||
            (merge_state->person_hashes != nullptr &&
             !segment_builder_set_person(builder, merge_state->person_hashes[basket], error)) ||
            (merge_state->sequence_ids != nullptr &&
             !segment_builder_set_sequence(builder, merge_state->sequence_ids[basket], error)) ||
            (merge_state->times_us != nullptr &&
             !segment_builder_set_time(builder, merge_state->times_us[basket], error)))
            return false;
    }
    if (!basket_grouper_close(merged_grouper, error))
        return false;
    merged_grouper->ids.n_keys = merge_state->ids.n_keys;
    merged_grouper->ids.keys = g_steal_pointer(&merge_state->ids.keys);
    merged_grouper->segment->is_case_folded = merge_state->groupers[0]->segment->is_case_folded;
    return true;
}

static void merge_state_clear(MergeState *merge_state)
{
    for (unsigned i = 0; merge_state->inputs != nullptr && i < merge_state->n_groupers; i++) {
        budget_free(merge_state->inputs[i].offsets);
        budget_free(merge_state->inputs[i].merged_items);
    }
    g_free(merge_state->inputs);
    basket_ids_clear(&merge_state->ids);
    budget_free(merge_state->basket_end_offsets);
    budget_free(merge_state->times_us);
    budget_free(merge_state->person_hashes);
    budget_free(merge_state->sequence_ids);
    budget_free(merge_state->values);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MergeState, merge_state_clear)

bool basket_grouper_merge(GPtrArray *groupers, unsigned max_groupers, unsigned max_threads,
                          GError **error)
{
    g_auto(MergeState) merge_state = {.groupers = (BasketGrouper *const *)groupers->pdata,
                                      .n_groupers = groupers->len};
    if (groupers->len == 0 ||
        (merge_state.groupers[0]->ids.n_keys == 0 && groupers->len <= max_groupers))
        return true;
    merge_state.budget = merge_state.ids.budget = merge_state.groupers[0]->budget;
    bool is_ascending = true;
    for (unsigned i = 0; i < groupers->len; i++) {
        is_ascending &= merge_state.groupers[i]->is_ascending &&
                        (i == 0 || merge_state.groupers[i]->first_rank >
                                       merge_state.groupers[i - 1]->last_rank);
        merge_state.n_runs += merge_state.groupers[i]->n_runs;
        merge_state.n_entries +=
            merge_state.groupers[i]->segment->starts[merge_state.groupers[i]->n_runs];
    }
    if (MAX(merge_state.n_runs, merge_state.n_entries) > INT32_MAX)
        return error_set(error, ERROR_BAD_DATA,
                         "the data exceeds the limit of %d rows; split the data into several sites",
                         INT32_MAX);
    if (is_ascending && groupers->len <= max_groupers)
        return true;
    if (!assign_basket_numbers(&merge_state))
        return budget_check(merge_state.budget, error);
    if (merge_state.n_baskets == merge_state.n_runs && groupers->len <= max_groupers)
        return true;
    g_autoptr(BasketGrouper) merged_grouper = basket_grouper_new(nullptr, merge_state.budget);
    if (!join_runs(&merge_state, merged_grouper, max_threads, error))
        return false;
    g_ptr_array_set_size(groupers, 0);
    g_ptr_array_add(groupers, g_steal_pointer(&merged_grouper));
    return true;
}
