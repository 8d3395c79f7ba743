/* Reads each transaction of an SPMF file, and each event of a sequence, as one basket. */
#include <stdckdint.h>

#include "common/formats/value_format.h"
#include "common/sources/file_format.h"
#include "common/sources/table_layout.h"
#include "common/text/spmf_records.h"

/* The state of the reader of one part of the file. */
typedef struct {
    SpmfScan scan;
    SegmentBuilder *builder;
    /* The item id plus one for each item number, or zero if the number has not occurred yet. */
    uint32_t *items_by_number;
    size_t number_count, number_capacity;
    bool has_preallocated;
} SpmfReader;

static bool add_items(SegmentBuilder *builder, const SpmfItem *items, size_t item_count,
                      GError **error)
{
    for (size_t i = 0; i < item_count; i++) {
        if (!segment_builder_add_item(builder, items[i].name.text, items[i].name.length, error))
            return false;
    }
    return true;
}

static bool add_basket(void *context, const SpmfRecord *record, GError **error)
{
    SegmentBuilder *builder = ((SpmfReader *)context)->builder;
    return add_items(builder, record->items, record->n_items, error) &&
           segment_builder_end_basket(builder, error);
}

static bool add_valued_basket(void *context, const SpmfRecord *record, GError **error)
{
    SegmentBuilder *builder = ((SpmfReader *)context)->builder;
    for (const SpmfItem *item = record->items; item < record->items + record->n_items; item++) {
        uint32_t id =
            segment_builder_get_item_id(builder, item->name.text, item->name.length, error);
        Decimal value = {};
        if (id == SEGMENT_INVALID_ITEM)
            return false;
        if (!decimal_parse(item->utility.text, item->utility.length, &value))
            return decimal_set_overflow_error(error);
        if (id != SEGMENT_NO_ITEM && !segment_builder_add_valued_item(builder, id, value, error))
            return false;
    }
    return segment_builder_end_basket(builder, error);
}

static bool end_event(const SpmfReader *reader, uint64_t line_offset, GError **error)
{
    return segment_builder_set_sequence(reader->builder, line_offset + 1, error) &&
           segment_builder_end_basket(reader->builder, error);
}

/* SPMF does not define the unit of a timestamp, which is therefore read as a number of seconds. */
static bool set_event_time(const SpmfReader *reader, const SpmfEvent *event, GError **error)
{
    bool has_times = spmf_metadata_has_event_times(reader->scan.metadata);
    int64_t time_us = 0;
    if (event->n_items > 0 && event->has_timestamp != has_times)
        return error_set(error, ERROR_BAD_DATA,
                         "either every event or no event must start with a <timestamp>");
    if (ckd_mul(&time_us, event->timestamp, G_USEC_PER_SEC))
        return error_set(error, ERROR_BAD_DATA,
                         "a timestamp exceeds the limit of %" G_GINT64_FORMAT
                         "; convert the timestamps to seconds",
                         INT64_MAX / G_USEC_PER_SEC);
    return !has_times || segment_builder_set_time(reader->builder, time_us, error);
}

static bool add_sequence(void *context, const SpmfRecord *record, GError **error)
{
    const SpmfReader *reader = context;
    /* An empty sequence is stored as one empty event, so that it is counted. */
    const SpmfEvent *events = record->n_events > 0 ? record->events : &(SpmfEvent){};
    for (const SpmfEvent *event = events; event < events + MAX(record->n_events, 1); event++) {
        if ((event->n_items > 0 && !add_items(reader->builder, record->items + event->first_item,
                                              event->n_items, error)) ||
            !set_event_time(reader, event, error) || !end_event(reader, record->line_offset, error))
            return false;
    }
    return true;
}

[[gnu::noinline]] static bool intern_number(SpmfReader *reader, uint32_t number, GError **error)
{
    if (!budget_grow(reader->scan.budget, &reader->items_by_number, &reader->number_capacity,
                     (size_t)number + 1, sizeof *reader->items_by_number))
        return budget_check(reader->scan.budget, error);
    while (reader->number_count <= number)
        reader->items_by_number[reader->number_count++] = 0;
    char text[TEXT_NUMBER_BYTES];
    size_t length = (size_t)(value_format_integer(text, number) - text);
    uint32_t item = segment_builder_intern_item(reader->builder, text, length, error);
    reader->items_by_number[number] = item + 1;
    return item != SEGMENT_INVALID_ITEM;
}

/* Sizes the builder's arrays once, by extrapolating from the lines before `line_offset`. */
static bool preallocate_arrays(SpmfReader *reader, uint64_t line_offset, GError **error)
{
    constexpr uint64_t MIN_SAMPLE_BYTES = 32 << 10;
    uint64_t sample_bytes = line_offset - reader->scan.begin;
    if (reader->has_preallocated || sample_bytes < MIN_SAMPLE_BYTES)
        return true;
    reader->has_preallocated = true;
    return segment_builder_preallocate(
        reader->builder, (double)sample_bytes / (double)(reader->scan.end - reader->scan.begin),
        error);
}

static bool add_numbers(void *context, const SpmfNumbers *sequence, GError **error)
{
    SpmfReader *reader = context;
    if (!preallocate_arrays(reader, sequence->line_offset, error) ||
        !segment_builder_reserve(reader->builder, sequence->length, error))
        return false;
    for (size_t i = 0; i < sequence->length; i++) {
        uint32_t number = sequence->numbers[i];
        if (number == SPMF_EVENT_END) {
            if (!end_event(reader, sequence->line_offset, error))
                return false;
            continue;
        }
        if ((number >= reader->number_count || reader->items_by_number[number] == 0) &&
            !intern_number(reader, number, error))
            return false;
        uint32_t item = reader->items_by_number[number] - 1;
        if (item != SEGMENT_NO_ITEM)
            segment_builder_put_item(reader->builder, item);
    }
    return true;
}

static bool add_valued_numbers(void *context, const SpmfNumbers *transaction, GError **error)
{
    SpmfReader *reader = context;
    for (size_t i = 0; i < transaction->length; i++) {
        uint32_t number = transaction->numbers[i];
        if ((number >= reader->number_count || reader->items_by_number[number] == 0) &&
            !intern_number(reader, number, error))
            return false;
        uint32_t item = reader->items_by_number[number] - 1;
        if (item != SEGMENT_NO_ITEM &&
            !segment_builder_add_valued_item(reader->builder, item,
                                             (Decimal){transaction->utilities[i], 0}, error))
            return false;
    }
    return segment_builder_end_basket(reader->builder, error);
}

static bool read_part(void *context, size_t index, size_t n_parts, SegmentBuilder *builder,
                      GError **error)
{
    SpmfReader reader = *(const SpmfReader *)context;
    SpmfScan *scan = &reader.scan;
    scan->begin = text_file_find_part_start(scan->file, scan->file->begin, index, n_parts);
    scan->end = text_file_find_part_start(scan->file, scan->file->begin, index + 1, n_parts);
    scan->context = &reader;
    reader.builder = builder;
    bool is_complete = spmf_records_scan(scan, error);
    budget_free(reader.items_by_number);
    return is_complete;
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    static const char *const variant_descriptions[] = {
        [SPMF_TRANSACTIONS] = "transactions",
        [SPMF_UTILITY_TRANSACTIONS] = "transactions with utilities",
        [SPMF_SEQUENCES] = "each sequence as one basket",
    };
    g_autoptr(SpmfMetadata) metadata = spmf_metadata_read(file, read_context->budget, error);
    if (metadata == nullptr)
        return nullptr;
    SpmfVariant variant = spmf_metadata_get_variant(metadata);
    bool has_events =
        variant == SPMF_SEQUENCES && table_layout_from_spec(read_context->spec) != LAYOUT_BASKETS;
    read_report_add_detail(read_context->report, "%s",
                           has_events ? "sequences, with each event as one basket"
                                      : variant_descriptions[variant]);
    if (spmf_metadata_get_name_count(metadata) > 0)
        read_report_add_detail(read_context->report, "%u item names from @ITEM lines",
                               spmf_metadata_get_name_count(metadata));
    SpmfReader reader = {.scan = {file, metadata, .handler = has_events ? add_sequence : add_basket,
                                  .budget = read_context->budget}};
    if (variant == SPMF_UTILITY_TRANSACTIONS) {
        reader.scan.handler = add_valued_basket;
        reader.scan.handle_numbers = add_valued_numbers;
    }
    if (has_events && !spmf_metadata_has_event_times(metadata))
        reader.scan.handle_numbers = add_numbers;
    Snapshot *snapshot = read_context_read_parts(
        read_context, text_file_count_parts(file, file->begin, read_context->threads), read_part,
        &reader, error);
    for (size_t i = 0; snapshot != nullptr && i < snapshot->n_parts; i++)
        snapshot->parts[i].segment->has_anonymous_sequences = has_events;
    return read_context_wrap_snapshot(snapshot);
}

static FormatMatch detect_format(const FormatProbe *probe)
{
    return spmf_records_detect(probe->text) ? FORMAT_MATCH_CONTENT : FORMAT_MATCH_NONE;
}

const FileFormat spmf_file_format = {.display_name = "SPMF",
                                     .extensions = (const char *const[]){".spmf", nullptr},
                                     .signature = "@CONVERTED_FROM_",
                                     .detect = detect_format,
                                     .content = CONTENT_BASKETS,
                                     .read = read_file};
