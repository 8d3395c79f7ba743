#include "common/privacy/item_catalog.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/base/sort.h"
#include "common/text/csv_records.h"

enum { MAX_EXAMPLES = 10 };

typedef struct {
    Dictionary *items;
    bool fold_case;
    Budget *budget;
} CatalogLoader;

static bool add_row(void *context, Row row, GError **error)
{
    const CatalogLoader *loader = context;
    if (row_get_used_column_count(row) > 1)
        return error_set(
            error, ERROR_BAD_DATA,
            "a catalogue must have one item per line; quote an item that contains a comma");
    Cell cell = row_get_cell(row, 0);
    g_autofree char *item = item_normalize(cell.text, cell.length, loader->fold_case, error);
    if (item != nullptr && *item != '\0')
        dictionary_add(loader->items, item, strlen(item));
    return item != nullptr && budget_check(loader->budget, error);
}

static Snapshot *finish_snapshot(SegmentBuilder *builder, Budget *budget, GError **error)
{
    g_autoptr(Segment) segment = segment_builder_finish(builder, error);
    return segment != nullptr ? snapshot_new(&segment, 1, budget, error) : nullptr;
}

Snapshot *item_catalog_read(const char *path, bool fold_case, Budget *budget, GError **error)
{
    g_autoptr(TextFile) file = text_file_open(path, path, (TextOptions){0}, budget, error);
    if (file == nullptr)
        return nullptr;
    g_autoptr(Dictionary) items = dictionary_new(budget);
    CatalogLoader loader = {items, fold_case, budget};
    CsvScan scan = {file, ',', file->begin, file->end, add_row, &loader, .budget = budget};
    if (!csv_records_scan(&scan, error))
        return nullptr;
    if (dictionary_get_size(items) == 0) {
        error_set(error, ERROR_BAD_DATA, "%s: the catalogue lists no item", path);
        return nullptr;
    }
    budget_auto uint32_t *sorted_ids = sort_dictionary_ids(items, budget);
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    if (!budget_check(budget, error))
        return nullptr;
    for (uint32_t i = 0; i < dictionary_get_size(items); i++) {
        if (!segment_builder_add_item(builder, dictionary_get_text(items, sorted_ids[i]),
                                      dictionary_get_length(items, sorted_ids[i]), error))
            return nullptr;
    }
    return segment_builder_end_basket(builder, error) ? finish_snapshot(builder, budget, error)
                                                      : nullptr;
}

char *item_catalog_to_csv(const Dictionary *items, Budget *budget, GError **error)
{
    budget_auto uint32_t *sorted_ids = sort_dictionary_ids(items, budget);
    if (!budget_check(budget, error))
        return nullptr;
    GString *text = g_string_new(nullptr);
    for (uint32_t i = 0; i < dictionary_get_size(items); i++) {
        g_auto(GStrv) parts = g_strsplit(dictionary_get_text(items, sorted_ids[i]), "\"", -1);
        g_autofree char *escaped_item = g_strjoinv("\"\"", parts);
        g_string_append_printf(text, "\"%s\"\n", escaped_item);
    }
    return g_string_free(text, FALSE);
}

static bool is_in_catalog(const Snapshot *catalog, const Dictionary *items, uint32_t item)
{
    return dictionary_find(catalog->items, dictionary_get_text(items, item),
                           dictionary_get_length(items, item)) != DICTIONARY_NONE;
}

uint32_t item_catalog_count_unknown_items(const Snapshot *catalog, const Snapshot *data,
                                          GString *examples)
{
    uint32_t n_unknown_items = 0;
    for (uint32_t item = 0; item < dictionary_get_size(data->items); item++) {
        if (data->item_counts[item] == 0 || is_in_catalog(catalog, data->items, item))
            continue;
        if (n_unknown_items < MAX_EXAMPLES)
            g_string_append_printf(examples, "%s\"%s\"", n_unknown_items > 0 ? ", " : "",
                                   dictionary_get_text(data->items, item));
        n_unknown_items++;
    }
    if (n_unknown_items > MAX_EXAMPLES)
        g_string_append_printf(examples, " and %u more", n_unknown_items - MAX_EXAMPLES);
    return n_unknown_items;
}

static bool copy_catalog_items(const Snapshot *catalog, const Segment *segment,
                               SegmentBuilder *builder, Budget *budget, GError **error)
{
    const Dictionary *items = segment->items;
    budget_auto uint32_t *builder_item_ids =
        budget_alloc(budget, dictionary_get_size(items), sizeof *builder_item_ids);
    if (!budget_check(budget, error))
        return false;
    for (uint32_t item = 0; item < dictionary_get_size(items); item++) {
        builder_item_ids[item] =
            is_in_catalog(catalog, items, item)
                ? segment_builder_intern_item(builder, dictionary_get_text(items, item),
                                              dictionary_get_length(items, item), error)
                : SEGMENT_NO_ITEM;
        if (builder_item_ids[item] == SEGMENT_INVALID_ITEM)
            return false;
    }
    for (uint32_t basket = 0; basket < segment->n_baskets; basket++) {
        for (uint32_t position = segment->starts[basket]; position < segment->starts[basket + 1];
             position++) {
            uint32_t item = builder_item_ids[segment->entries[position]];
            if (item != SEGMENT_NO_ITEM &&
                (!segment_builder_reserve(builder, 1, error) ||
                 !segment_builder_copy_entry(builder, item, segment, position, error)))
                return false;
        }
        if ((segment->sequence_ids != nullptr &&
             !segment_builder_copy_event(builder, segment, basket, error)) ||
            !segment_builder_end_basket(builder, error))
            return false;
    }
    return true;
}

Snapshot *item_catalog_filter(const Snapshot *catalog, const Snapshot *data, Budget *budget,
                              GError **error)
{
    g_autoptr(SegmentBuilder) builder = segment_builder_new(nullptr, budget);
    for (size_t i = 0; i < data->n_parts; i++) {
        if (!copy_catalog_items(catalog, data->parts[i].segment, builder, budget, error))
            return nullptr;
    }
    return finish_snapshot(builder, budget, error);
}

void item_catalog_write_names(const Snapshot *catalog, ByteReader *indexes, Buffer *reply)
{
    g_autoptr(Dictionary) names = dictionary_new(reply->budget);
    while (byte_reader_get_remaining(indexes) > 0) {
        uint32_t index = byte_reader_read_bounded(indexes, dictionary_get_size(catalog->items) - 1);
        dictionary_add(names, dictionary_get_text(catalog->items, index),
                       dictionary_get_length(catalog->items, index));
    }
    dictionary_pack(names, reply);
}
