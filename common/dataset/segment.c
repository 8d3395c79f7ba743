#include "common/dataset/segment.h"

#include <stdckdint.h>
#include <xxhash.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/dataset/graph_store.h"

constexpr double PREALLOCATION_FACTOR = 1.2;
enum { PREALLOCATION_LIMIT_DIVISOR = 16 };

Segment *segment_ref(Segment *segment)
{
    segment->ref_count++;
    return segment;
}

void segment_unref(Segment *segment)
{
    if (segment == nullptr || --segment->ref_count > 0)
        return;
    dictionary_free(segment->items);
    budget_free(segment->item_counts);
    budget_free(segment->entries);
    budget_free(segment->starts);
    budget_free(segment->times_us);
    budget_free(segment->person_hashes);
    budget_free(segment->sequence_ids);
    budget_free(segment->values);
    budget_free(segment->positions);
    labels_free(segment->labels);
    graph_store_free(segment->graphs);
    g_free(segment);
}

SegmentBuilder *segment_builder_new(const ItemRules *rules, Budget *budget)
{
    bool fold_case = rules != nullptr && rules->fold_case;
    const char *const *ignored_items = rules != nullptr ? rules->ignored_items : nullptr;
    SegmentBuilder *builder = g_new0(SegmentBuilder, 1);
    builder->budget = budget_ref(budget);
    builder->fold_case = fold_case;
    builder->code_map = rules != nullptr ? rules->code_map : nullptr;
    builder->spill = rules != nullptr ? rules->spill : nullptr;
    builder->graph_label_rules = rules != nullptr ? rules->graph_label_rules : (GraphLabelRules){};
    builder->ignored_items = dictionary_new(budget);
    builder->items = dictionary_new(budget);

    for (; ignored_items != nullptr && *ignored_items != nullptr; ignored_items++) {
        /* A string that is not a valid item cannot match any item. */
        g_autofree char *item =
            item_normalize(*ignored_items, strlen(*ignored_items), fold_case, nullptr);
        if (item != nullptr)
            dictionary_add(builder->ignored_items, item, strlen(item));
    }
    return builder;
}

void segment_builder_free(SegmentBuilder *builder)
{
    if (builder == nullptr)
        return;
    dictionary_free(builder->ignored_items);
    dictionary_free(builder->items);
    key_table_clear(&builder->item_cache);
    budget_free(builder->counters);
    budget_free(builder->entries);
    budget_free(builder->starts);
    budget_free(builder->times_us);
    budget_free(builder->person_hashes);
    budget_free(builder->sequence_ids);
    budget_free(builder->values);
    budget_free(builder->entry_indexes);
    labels_free(builder->labels);
    graph_store_free(builder->graphs);
    budget_unref(builder->budget);
    g_free(builder);
}

static bool is_item_ignored(const SegmentBuilder *builder, const char *item)
{
    return *item == '\0' ||
           dictionary_find(builder->ignored_items, item, strlen(item)) != DICTIONARY_NONE;
}

static uint32_t intern_item(SegmentBuilder *builder, const char *local_code)
{
    const char *item =
        builder->code_map != nullptr ? code_map_apply(builder->code_map, local_code) : local_code;
    if (is_item_ignored(builder, local_code) || is_item_ignored(builder, item))
        return SEGMENT_NO_ITEM;
    uint32_t n_items = dictionary_get_size(builder->items);
    if (!budget_grow(builder->budget, &builder->counters, &builder->counters_capacity,
                     (size_t)n_items + 1, sizeof *builder->counters))
        return SEGMENT_INVALID_ITEM;
    builder->counters[n_items] = (ItemCounter){0};
    static_assert(DICTIONARY_NONE == SEGMENT_INVALID_ITEM);
    return dictionary_add(builder->items, item, strlen(item));
}

uint32_t segment_builder_intern_item(SegmentBuilder *builder, const char *text, size_t length,
                                     GError **error)
{
    g_autofree char *item = item_normalize(text, length, builder->fold_case, error);
    uint32_t id = item != nullptr ? intern_item(builder, item) : SEGMENT_INVALID_ITEM;
    if (item != nullptr && id == SEGMENT_INVALID_ITEM)
        budget_check(builder->budget, error);
    return id;
}

G_GNUC_NO_INLINE static uint32_t intern_and_cache_item(SegmentBuilder *builder, const char *text,
                                                       size_t length, GError **error)
{
    KeyTable *item_cache = &builder->item_cache;
    TextKey key = text_key_from_text(text, length);
    uint32_t id = segment_builder_intern_item(builder, text, length, error);
    if (id == SEGMENT_INVALID_ITEM ||
        ((item_cache->slots != nullptr || key_table_init(item_cache, 0, builder->budget)) &&
         key_table_insert(item_cache, key_table_find_slot(item_cache, key), key, id)))
        return id;
    budget_check(builder->budget, error);
    return SEGMENT_INVALID_ITEM;
}

static inline uint32_t find_item(SegmentBuilder *builder, const char *text, size_t length,
                                 GError **error)
{
    if (length == 0)
        return SEGMENT_NO_ITEM;
    const KeySlot *slot =
        builder->item_cache.slots != nullptr
            ? key_table_find_slot(&builder->item_cache, text_key_from_text(text, length))
            : nullptr;
    return slot != nullptr && slot->key.high != 0
               ? slot->value
               : intern_and_cache_item(builder, text, length, error);
}

uint32_t segment_builder_get_item_id(SegmentBuilder *builder, const char *text, size_t length,
                                     GError **error)
{
    return find_item(builder, text, length, error);
}

bool segment_builder_preallocate(SegmentBuilder *builder, double fraction_read, GError **error)
{
    double factor = PREALLOCATION_FACTOR / fraction_read;
    size_t n_entries = (size_t)MIN(factor * (double)builder->n_entries, INT32_MAX);
    size_t n_starts = (size_t)MIN(factor * builder->n_baskets, INT32_MAX);
    /*
     * The size estimate may be too high, so preallocation is skipped if it would use a large part
     * of the memory limit.
     */
    if (builder->spill != nullptr ||
        (n_entries + n_starts) * sizeof(uint32_t) * PREALLOCATION_LIMIT_DIVISOR >
            builder->budget->memory_limit_bytes)
        return true;
    return (budget_grow(builder->budget, &builder->entries, &builder->entries_capacity, n_entries,
                        sizeof(uint32_t)) &&
            budget_grow(builder->budget, &builder->starts, &builder->starts_capacity, n_starts,
                        sizeof(uint32_t)) &&
            (builder->sequence_ids == nullptr ||
             budget_grow(builder->budget, &builder->sequence_ids, &builder->sequence_id_capacity,
                         n_starts, sizeof(uint64_t)))) ||
           budget_check(builder->budget, error);
}

bool segment_builder_reserve(SegmentBuilder *builder, size_t n_entries, GError **error)
{
    size_t min_capacity = builder->n_entries + n_entries;
    if (min_capacity <= builder->entries_capacity)
        return true;
    return budget_grow(builder->budget, &builder->entries, &builder->entries_capacity, min_capacity,
                       sizeof *builder->entries) ||
           budget_check(builder->budget, error);
}

bool segment_builder_add_item(SegmentBuilder *builder, const char *text, size_t length,
                              GError **error)
{
    uint32_t item = find_item(builder, text, length, error);
    if (item == SEGMENT_NO_ITEM)
        return true;
    if (item == SEGMENT_INVALID_ITEM || (builder->n_entries == builder->entries_capacity &&
                                         !segment_builder_reserve(builder, 1, error)))
        return false;
    segment_builder_put_item(builder, item);
    return true;
}

bool segment_builder_put_items(SegmentBuilder *builder, const uint32_t *items, size_t n_items,
                               GError **error)
{
    if (!segment_builder_reserve(builder, n_items, error))
        return false;
    /* A local copy cannot be aliased by stores, so its fields stay in registers. */
    SegmentBuilder local_copy = {.counters = builder->counters,
                                 .entries = builder->entries,
                                 .n_entries = builder->n_entries,
                                 .n_baskets = builder->n_baskets};
    for (size_t i = 0; i < n_items; i++) {
        if (items[i] != SEGMENT_NO_ITEM)
            segment_builder_put_item(&local_copy, items[i]);
    }
    builder->n_entries = local_copy.n_entries;
    return true;
}

/* Converts the values of `builder` to the greater scale `scale`. Returns false on overflow. */
static bool increase_value_scale(SegmentBuilder *builder, unsigned scale)
{
    for (size_t i = 0; i < builder->value_count; i++) {
        if (!decimal_to_units((Decimal){builder->values[i], builder->value_scale}, scale,
                              &builder->values[i]))
            return false;
    }
    builder->value_scale = scale;
    return true;
}

bool segment_builder_add_valued_item(SegmentBuilder *builder, uint32_t item, Decimal value,
                                     GError **error)
{
    size_t entry_count = builder->n_entries;
    if (!segment_builder_reserve(builder, 1, error))
        return false;
    segment_builder_put_item(builder, item);
    if (builder->value_count != entry_count) {
        builder->value_count = SIZE_MAX;
        return true;
    }
    if ((entry_count >= builder->value_capacity &&
         !budget_grow(builder->budget, &builder->values, &builder->value_capacity,
                      builder->entries_capacity, sizeof *builder->values)) ||
        (item >= builder->entry_index_capacity &&
         !budget_grow(builder->budget, &builder->entry_indexes, &builder->entry_index_capacity,
                      (size_t)item + 1, sizeof *builder->entry_indexes)))
        return budget_check(builder->budget, error);
    if (builder->n_entries > entry_count) {
        builder->entry_indexes[item] = (uint32_t)entry_count;
        builder->values[builder->value_count++] = 0;
    }
    if (G_UNLIKELY(value.scale != builder->value_scale)) {
        value = decimal_normalize(value);
        if ((value.scale > builder->value_scale && !increase_value_scale(builder, value.scale)) ||
            !decimal_to_units(value, builder->value_scale, &value.units))
            return decimal_set_overflow_error(error);
    }
    int64_t *total = &builder->values[builder->entry_indexes[item]];
    return !ckd_add(total, *total, value.units) || decimal_set_overflow_error(error);
}

static Labels *get_or_create_labels(SegmentBuilder *builder)
{
    if (builder->labels == nullptr)
        builder->labels = labels_new(builder->budget);
    return builder->labels;
}

bool segment_builder_add_label(SegmentBuilder *builder, uint32_t item, const char *text,
                               size_t length, GError **error)
{
    return labels_add(get_or_create_labels(builder), dictionary_get_text(builder->items, item),
                      text, length, 1, error);
}

static bool extend_times(SegmentBuilder *builder, size_t n_times)
{
    if (!budget_grow(builder->budget, &builder->times_us, &builder->times_capacity, n_times,
                     sizeof *builder->times_us))
        return false;
    while (builder->n_times < n_times)
        builder->times_us[builder->n_times++] = SEGMENT_NO_TIME;
    return true;
}

bool segment_builder_set_person(SegmentBuilder *builder, uint64_t person_hash, GError **error)
{
    if (!budget_grow(builder->budget, &builder->person_hashes, &builder->person_capacity,
                     (size_t)builder->n_baskets + 1, sizeof person_hash))
        return budget_check(builder->budget, error);
    builder->person_hashes[builder->n_baskets] = person_hash;
    return true;
}

bool segment_builder_set_time(SegmentBuilder *builder, int64_t time_us, GError **error)
{
    if (!extend_times(builder, (size_t)builder->n_baskets + 1))
        return budget_check(builder->budget, error);
    int64_t *earliest_us = &builder->times_us[builder->n_baskets];
    *earliest_us = MIN(*earliest_us, time_us);
    return true;
}

static bool extend_sequence_ids(SegmentBuilder *builder, size_t id_count)
{
    if (id_count > builder->sequence_id_capacity &&
        !budget_grow(builder->budget, &builder->sequence_ids, &builder->sequence_id_capacity,
                     id_count, sizeof *builder->sequence_ids))
        return false;
    while (builder->sequence_id_count < id_count)
        builder->sequence_ids[builder->sequence_id_count++] = SEGMENT_NO_SEQUENCE;
    return true;
}

bool segment_builder_set_sequence(SegmentBuilder *builder, uint64_t sequence_id, GError **error)
{
    if (!extend_sequence_ids(builder, (size_t)builder->n_baskets + 1))
        return budget_check(builder->budget, error);
    builder->sequence_ids[builder->n_baskets] = sequence_id;
    return true;
}

bool segment_builder_copy_event(SegmentBuilder *builder, const Segment *source, uint32_t basket,
                                GError **error)
{
    return (source->times_us == nullptr ||
            segment_builder_set_time(builder, source->times_us[basket], error)) &&
           (source->sequence_ids == nullptr ||
            segment_builder_set_sequence(builder, source->sequence_ids[basket], error));
}

uint64_t segment_hash_sequence_key(const char *key)
{
    uint64_t hash = XXH3_64bits(key, strlen(key));
    return hash != SEGMENT_NO_SEQUENCE ? hash : ~SEGMENT_NO_SEQUENCE;
}

bool segment_builder_copy_labels(SegmentBuilder *builder, const Segment *source, GError **error)
{
    return source->labels == nullptr ||
           labels_merge(get_or_create_labels(builder), source->labels, error);
}

bool segment_builder_end_basket(SegmentBuilder *builder, GError **error)
{
    if (builder->n_entries > INT32_MAX || builder->n_baskets == INT32_MAX)
        return error_set(error, ERROR_BAD_DATA,
                         "the data exceeds the limit of %d baskets or basket items; split the data "
                         "into several sites",
                         INT32_MAX);
    size_t min_capacity = (size_t)builder->n_baskets + 2;
    if (min_capacity > builder->starts_capacity &&
        !budget_grow(builder->budget, &builder->starts, &builder->starts_capacity, min_capacity,
                     sizeof *builder->starts))
        return budget_check(builder->budget, error);
    builder->starts[++builder->n_baskets] = (uint32_t)builder->n_entries;
    if (G_UNLIKELY(builder->spill != nullptr) && builder->graphs == nullptr &&
        !segment_builder_spill_if_full(builder, error))
        return false;
    return !budget_is_stopped(builder->budget) || budget_check(builder->budget, error);
}

/* Shrinks `*array` to `count` elements and transfers its ownership to the caller. */
static uint32_t *shrink_and_steal_array(Budget *budget, uint32_t **array, size_t count)
{
    uint32_t *resized_array = budget_realloc(budget, *array, count, sizeof **array);
    if (resized_array != nullptr)
        *array = nullptr;
    return resized_array;
}

Segment *segment_builder_finish(SegmentBuilder *builder, GError **error)
{
    g_autoptr(Segment) segment = g_new0(Segment, 1);
    uint32_t n_items = dictionary_get_size(builder->items);
    segment->ref_count = 1;
    segment->n_baskets = builder->n_baskets;
    segment->spill_totals = builder->spill_totals;
    segment->is_case_folded = builder->fold_case;
    segment->items = g_steal_pointer(&builder->items);
    segment->item_counts = budget_alloc(builder->budget, n_items, sizeof *segment->item_counts);
    segment->entries =
        shrink_and_steal_array(builder->budget, &builder->entries, builder->n_entries);
    segment->starts =
        shrink_and_steal_array(builder->budget, &builder->starts, (size_t)builder->n_baskets + 1);
    segment->person_hashes = g_steal_pointer(&builder->person_hashes);
    if (builder->times_us != nullptr && extend_times(builder, builder->n_baskets))
        segment->times_us = g_steal_pointer(&builder->times_us);
    if (builder->sequence_ids != nullptr && extend_sequence_ids(builder, builder->n_baskets))
        segment->sequence_ids = g_steal_pointer(&builder->sequence_ids);
    if (builder->value_count == builder->n_entries) {
        segment->values = g_steal_pointer(&builder->values);
        segment->value_scale = builder->value_scale;
    }
    segment->labels = g_steal_pointer(&builder->labels);
    segment->graphs = g_steal_pointer(&builder->graphs);
    if (!budget_check(builder->budget, error))
        return nullptr;
    segment->starts[0] = 0;
    for (uint32_t item = 0; item < n_items; item++)
        segment->item_counts[item] = builder->counters[item].count;
    return g_steal_pointer(&segment);
}

size_t segment_get_basket_bytes(const Segment *segment)
{
    const GraphStore *graphs = segment->graphs;
    size_t n_baskets = segment->n_baskets;
    size_t bytes = (segment->starts[n_baskets] + n_baskets) * sizeof(uint32_t) +
                   (segment->times_us != nullptr ? n_baskets * sizeof(int64_t) : 0) +
                   (segment->sequence_ids != nullptr ? n_baskets * sizeof(uint64_t) : 0);
    return graphs == nullptr ? bytes
                             : bytes + graphs->vertex_starts[n_baskets] * sizeof(uint32_t) +
                                   graphs->edge_starts[n_baskets] * sizeof(GraphEdge);
}

/*
 * Spills all buffered baskets except the first, because readers determine only at the end of the
 * input whether the first basket was a header row.
 */
static bool flush_chunk(SegmentBuilder *builder, GError **error)
{
    Segment chunk = {.items = builder->items,
                     .entries = builder->entries,
                     .starts = builder->starts + 1,
                     .times_us = builder->times_us != nullptr ? builder->times_us + 1 : nullptr,
                     .n_baskets = builder->n_baskets - 1};
    GraphStore graphs;
    if (builder->graphs != nullptr) {
        graphs = *builder->graphs;
        graphs.vertex_starts++;
        graphs.edge_starts++;
        chunk.graphs = &graphs;
    }
    if (!builder->spill->write_chunk(builder->spill, &chunk, &builder->spill_totals,
                                     builder->budget, error))
        return false;
    builder->spill_totals.n_baskets += chunk.n_baskets;
    builder->spill_totals.n_entries += builder->n_entries - builder->starts[1];
    builder->n_baskets = 1;
    builder->n_entries = builder->starts[1];
    builder->n_times = MIN(builder->n_times, 1);
    for (uint32_t item = 0; item < dictionary_get_size(builder->items); item++)
        builder->counters[item].last_basket = 0;
    return true;
}

bool segment_builder_spill_if_full(SegmentBuilder *builder, GError **error)
{
    /* A later basket may belong to any sequence, and a sequence must not span several chunks. */
    if (builder->spill == nullptr || builder->n_baskets < 2 || builder->sequence_ids != nullptr ||
        (builder->graphs != nullptr && builder->graphs->category_names != nullptr))
        return true;
    Segment buffered_segment = {.starts = builder->starts,
                                .times_us = builder->times_us,
                                .graphs = builder->graphs,
                                .n_baskets = builder->n_baskets};
    return segment_get_basket_bytes(&buffered_segment) < builder->spill->chunk_bytes ||
           flush_chunk(builder, error);
}
