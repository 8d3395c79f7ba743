#include "common/mining/sketches/segment_filter.h"

bool segment_filter_add(SegmentBuilder *builder, const Segment *source, const bool *is_selected,
                        Budget *budget, GError **error)
{
    /* Indexed by the segment's item id: the builder's id plus one, or zero before first use. */
    budget_auto uint32_t *builder_ids =
        budget_alloc0(budget, dictionary_get_size(source->items), sizeof *builder_ids);
    if (builder_ids == nullptr)
        return budget_check(budget, error);
    for (uint32_t basket = 0; basket < source->n_baskets; basket++) {
        if (is_selected != nullptr && !is_selected[basket])
            continue;
        uint32_t end = source->starts[basket + 1];
        if (!segment_builder_reserve(builder, end - source->starts[basket], error))
            return false;
        for (uint32_t position = source->starts[basket]; position < end; position++) {
            uint32_t item = source->entries[position];
            if (builder_ids[item] == 0)
                builder_ids[item] = 1 + segment_builder_intern_item(
                                            builder, dictionary_get_text(source->items, item),
                                            dictionary_get_length(source->items, item), error);
            if (builder_ids[item] - 1 == SEGMENT_INVALID_ITEM ||
                !segment_builder_copy_entry(builder, builder_ids[item] - 1, source, position,
                                            error))
                return false;
        }
        if (!segment_builder_end_basket(builder, error))
            return false;
    }
    return true;
}
