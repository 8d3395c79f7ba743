/* common/sources/xml_file.c: reads baskets from transaction XML. */
#include <inttypes.h>
#include <pthread.h>

#include "common/base/error.h"
#include "common/sources/event_parser.h"
#include "common/sources/file_format.h"
#include "xml/transactions.h"

typedef struct {
    const TextFile *file;
    TransactionNames names;
    ReadContext *read_context;
    bool use_fast_parser;
    /* The attributes that contain a transaction's time and sequence key; nullptr if not read. */
    const char *time_attribute, *sequence_attribute;
    bool has_default_attributes; /* True if the user has named neither attribute. */
    pthread_mutex_t lock;        /* The lock protects the following totals of all parts. */
    EventParser event_parser;
    DateStyle date_style;
    uint64_t n_other_elements, event_count;
    bool has_attribute_error;
} XmlJob;

typedef struct {
    const XmlJob *job;
    SegmentBuilder *builder;
    EventParser event_parser;
    DateStyle date_style;
    uint64_t event_count; /* The number of transactions that have all attributes of the job. */
    bool has_attribute_error;
} XmlPart;

static bool add_item(void *part, const char *text, size_t length, GError **error)
{
    return segment_builder_add_item(((XmlPart *)part)->builder, text, length, error);
}

static bool end_basket(void *part, GError **error)
{
    return segment_builder_end_basket(((XmlPart *)part)->builder, error);
}

static Cell get_attribute(const Tag *tag, const char *name)
{
    Cell value = name != nullptr ? tag_get_value(tag, name) : (Cell){};
    return value.length > 0 ? cell_trim(value) : value;
}

static bool read_attributes(void *context, const Tag *tag, GError **error)
{
    XmlPart *part = context;
    const XmlJob *job = part->job;
    Cell time = get_attribute(tag, job->time_attribute);
    Cell key = get_attribute(tag, job->sequence_attribute);
    if (time.length == 0 || (key.length == 0 && job->has_default_attributes))
        return true;
    int64_t time_us = 0;
    uint64_t sequence_id = SEGMENT_NO_SEQUENCE;
    if (!event_parser_parse_time(&part->event_parser, time, &part->date_style, &time_us, error) ||
        (key.length > 0 &&
         !event_parser_parse_key(&part->event_parser, key, &sequence_id, error))) {
        part->has_attribute_error = true;
        return false;
    }
    part->event_count += key.length > 0 || job->sequence_attribute == nullptr;
    return segment_builder_set_time(part->builder, time_us, error) &&
           (key.length == 0 || segment_builder_set_sequence(part->builder, sequence_id, error));
}

static EventParser create_event_parser(const XmlJob *job)
{
    return event_parser_create(job->read_context->spec, job->sequence_attribute != nullptr);
}

static bool read_part(void *context, size_t index, size_t n_parts, SegmentBuilder *builder,
                      GError **error)
{
    XmlJob *job = context;
    Budget *budget = job->read_context->budget;
    XmlPart part = {job, builder, create_event_parser(job),
                    .date_style.order = job->read_context->date_order};
    TransactionSink sink = {.on_item = add_item,
                            .on_transaction_end = end_basket,
                            .on_attributes = read_attributes,
                            .context = &part};
    bool ok =
        job->use_fast_parser
            ? transactions_read_part(job->file, &job->names, index, n_parts, &sink, budget, error)
            : transactions_read(job->file, &job->names, &sink, budget, error);
    pthread_mutex_lock(&job->lock);
    job->n_other_elements += sink.n_other_elements;
    job->event_count += part.event_count;
    job->has_attribute_error |= part.has_attribute_error;
    event_parser_merge(&job->event_parser, &part.event_parser);
    date_style_merge(&job->date_style, &part.date_style);
    pthread_mutex_unlock(&job->lock);
    event_parser_clear(&part.event_parser);
    return ok;
}

/* Allocates the arrays that `segment` lacks because none of its transactions had the attribute. */
static void add_missing_arrays(const XmlJob *job, Segment *segment)
{
    Budget *budget = job->read_context->budget;
    static_assert(SEGMENT_NO_SEQUENCE == 0);
    if (segment->sequence_ids == nullptr && job->sequence_attribute != nullptr)
        segment->sequence_ids = budget_alloc0(budget, segment->n_baskets, sizeof(uint64_t));
    if (segment->times_us != nullptr)
        return;
    segment->times_us = budget_alloc(budget, segment->n_baskets, sizeof(int64_t));
    for (uint32_t i = 0; segment->times_us != nullptr && i < segment->n_baskets; i++)
        segment->times_us[i] = SEGMENT_NO_TIME;
}

/* Validates the times that `job` has read into `snapshot`, and reports incomplete transactions. */
static bool finish_events(XmlJob *job, Snapshot *snapshot, GError **error)
{
    if (job->time_attribute == nullptr || (job->event_count == 0 && job->has_default_attributes))
        return true;
    g_autofree char *attribute_names =
        job->sequence_attribute != nullptr
            ? g_strdup_printf("attributes \"%s\" and \"%s\"", job->sequence_attribute,
                              job->time_attribute)
            : g_strdup_printf("attribute \"%s\"", job->time_attribute);
    if (job->event_count == 0 && snapshot->n_baskets > 0)
        return error_set(error, ERROR_BAD_DATA,
                         "no transaction has the %s; correct --sequence-column or --time-column",
                         attribute_names);
    if (!event_parser_finish(&job->event_parser, &job->date_style, job->read_context, error)) {
        job->has_attribute_error = !job->read_context->should_retry;
        return false;
    }
    for (size_t i = 0; i < snapshot->n_parts; i++)
        add_missing_arrays(job, snapshot->parts[i].segment);
    event_parser_add_note(&job->event_parser, snapshot);
    read_report_add_detail(job->read_context->report, "%s", attribute_names);
    if (job->event_count < snapshot->n_baskets)
        g_ptr_array_add(snapshot->notes,
                        g_strdup_printf("%" PRIu64 " of the transactions did not have the %s",
                                        snapshot->n_baskets - job->event_count, attribute_names));
    return budget_check(job->read_context->budget, error);
}

static Snapshot *read_in_parts(XmlJob *job, bool use_fast_parser, GError **error)
{
    const TextFile *file = job->file;
    const ReadContext *read_context = job->read_context;
    unsigned n_parts =
        use_fast_parser ? text_file_count_parts(file, file->begin, read_context->threads) : 1;
    job->use_fast_parser = use_fast_parser;
    job->n_other_elements = job->event_count = 0;
    job->has_attribute_error = false;
    job->date_style = (DateStyle){.order = read_context->date_order};
    Snapshot *snapshot = read_context_read_parts(read_context, n_parts, read_part, job, error);
    if (snapshot != nullptr && job->n_other_elements > 0)
        g_ptr_array_add(
            snapshot->notes,
            g_strdup_printf("%" PRIu64 " %s neither a transaction nor an item; skipped",
                            job->n_other_elements,
                            job->n_other_elements == 1 ? "element was" : "elements were"));
    return snapshot;
}

static Snapshot *read_snapshot(XmlJob *job, GError **error)
{
    job->event_parser = create_event_parser(job);
    g_autoptr(Snapshot) snapshot = read_in_parts(job, true, nullptr);
    if (snapshot == nullptr)
        snapshot = read_in_parts(job, false, error);
    if (snapshot != nullptr && !finish_events(job, snapshot, error)) {
        g_prefix_error(error, "%s: ", job->file->name);
        g_clear_pointer(&snapshot, snapshot_unref);
    }
    event_parser_clear(&job->event_parser);
    return g_steal_pointer(&snapshot);
}

/* The default attributes do not apply to the uploads of release 0.1.0, or without inference. */
static void select_attributes(XmlJob *job, const SourceSpec *spec)
{
    job->sequence_attribute = source_option_get_string(spec, SETTING_SEQUENCE_COLUMN);
    job->time_attribute = source_option_get_string(spec, SETTING_TIME_COLUMN);
    job->has_default_attributes =
        job->sequence_attribute == nullptr && job->time_attribute == nullptr &&
        !source_spec_uses_legacy_rules(spec) && source_spec_allows_inference(spec);
    if (job->has_default_attributes)
        job->sequence_attribute = "sequence";
    if (job->sequence_attribute != nullptr && job->time_attribute == nullptr)
        job->time_attribute = "time";
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    const SourceSpec *spec = read_context->spec;
    if (file->begin == file->end) {
        error_set(error, ERROR_BAD_DATA, "%s is empty", file->name);
        return nullptr;
    }
    if (g_strv_length((GStrv)source_option_get_list(spec, SETTING_TIME_COLUMN)) > 1) {
        error_set(error, ERROR_BAD_REQUEST, "%s: time-column: specify one attribute for XML",
                  file->name);
        return nullptr;
    }
    XmlJob job = {.file = file,
                  .names = {source_option_get_string(spec, SETTING_TRANSACTION_ELEMENT),
                            source_option_get_string(spec, SETTING_ITEM_ELEMENT),
                            source_option_get_string(spec, SETTING_ITEM_ATTRIBUTE)},
                  .read_context = read_context,
                  .lock = PTHREAD_MUTEX_INITIALIZER};
    select_attributes(&job, spec);
    Snapshot *snapshot = read_snapshot(&job, error);
    if (snapshot != nullptr || !job.has_default_attributes || !job.has_attribute_error)
        return read_context_wrap_snapshot(snapshot);

    /* A file of baskets remains valid if it uses the default attribute names for other purposes. */
    g_clear_error(error);
    job.time_attribute = job.sequence_attribute = nullptr;
    snapshot = read_snapshot(&job, error);
    if (snapshot != nullptr)
        g_ptr_array_add(snapshot->notes,
                        g_strdup("the attributes \"sequence\" and \"time\" have invalid or "
                                 "ambiguous values and are ignored; to require them, specify "
                                 "--sequence-column sequence"));
    return read_context_wrap_snapshot(snapshot);
}

static FormatMatch detect_format(const FormatProbe *probe)
{
    if (g_str_has_prefix(probe->text, "<?xml") || g_str_has_prefix(probe->text, "<!"))
        return FORMAT_MATCH_SIGNATURE;
    return probe->text[0] == '<' && g_ascii_isalpha(probe->text[1]) ? FORMAT_MATCH_CONTENT
                                                                    : FORMAT_MATCH_NONE;
}

const FileFormat xml_file_format = {.display_name = "XML",
                                    .extensions = (const char *const[]){".xml", nullptr},
                                    .detect = detect_format,
                                    .content = CONTENT_BASKETS,
                                    .accepts_event_options = true,
                                    .read = read_file};
