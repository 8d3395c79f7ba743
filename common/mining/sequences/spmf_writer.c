#include "common/mining/sequences/spmf_writer.h"

#include "common/formats/fimi_lines.h"
#include "common/formats/value_format.h"
#include "common/mining/sequences/pattern_counter.h"
#include "common/mining/sequences/sequence_codec.h"
#include "common/mining/sequences/sequence_storage.h"

enum { MEASURE_DECIMAL_DIGITS = 4, MAX_SUFFIX_BYTES = 32 + 3 * TEXT_NUMBER_BYTES };

/* An item of up to this size is copied with one instruction, which reads into the padding. */
enum { SHORT_ITEM_BYTES = 16 };
static_assert((int)SHORT_ITEM_BYTES <= FIMI_PADDING);

static constexpr char EVENT_TERMINATOR[] = "-1 ";
enum { EVENT_TERMINATOR_BYTES = sizeof EVENT_TERMINATOR - 1 };

typedef struct {
    alignas(64) Buffer text;
    uint32_t pending_pattern_count;
} WorkerOutput;

typedef struct {
    SequenceSink sequence_sink;
    TreeSink tree_sink;
    FimiLines lines;
    WorkerOutput *outputs;
    unsigned worker_count;
    _Atomic uint64_t pattern_count;
} SpmfSink;

static void init_lines(FimiLines *lines, int fd, Budget *budget)
{
    static const char *const reserved_tokens[] = {"-1", "-2", "==>", "#SUP:", nullptr};
    fimi_lines_init(lines, fd, budget);
    lines->reserved_tokens = reserved_tokens;
}

/*
 * Appends the events of `size` `elements` to `out` without committing them. Returns the end of the
 * text, which is followed by `extra_bytes` of capacity, or nullptr if allocation fails.
 */
static inline char *put_events(const FimiLines *lines, Buffer *out, const SequenceElement *elements,
                               uint32_t size, size_t extra_bytes)
{
    const FimiSpan *spans = lines->spans;
    const uint8_t *item_text = lines->text.data;
    size_t max_bytes = (size_t)size * EVENT_TERMINATOR_BYTES + extra_bytes + FIMI_PADDING;
    for (uint32_t i = 0; i < size; i++)
        max_bytes += spans[sequence_element_get_item(elements[i])].length;
    uint8_t *cursor = buffer_reserve(out, max_bytes);
    if (cursor == nullptr)
        return nullptr;
    for (uint32_t i = 0; i < size; i++) {
        /* Overwriting an unneeded terminator is faster than an unpredictable branch. */
        cursor -= sequence_element_is_event_start(elements[i]) ? 0 : EVENT_TERMINATOR_BYTES;
        FimiSpan span = spans[sequence_element_get_item(elements[i])];
        if (G_LIKELY(span.length <= SHORT_ITEM_BYTES))
            memcpy(cursor, item_text + span.start, SHORT_ITEM_BYTES);
        else
            memcpy(cursor, item_text + span.start, span.length);
        cursor += span.length;
        memcpy(cursor, EVENT_TERMINATOR, sizeof EVENT_TERMINATOR);
        cursor += EVENT_TERMINATOR_BYTES;
    }
    return (char *)cursor;
}

static inline void end_line(FimiLines *lines, Buffer *out, char *cursor)
{
    *cursor = '\n';
    buffer_commit(out, (uint8_t *)cursor + 1);
    if (out->size >= FIMI_FLUSH_BYTES)
        fimi_lines_flush(lines, out, false);
}

static inline bool write_pattern(FimiLines *lines, Buffer *out, const SequenceElement *elements,
                                 uint32_t size, uint32_t count)
{
    char *cursor = put_events(lines, out, elements, size, MAX_SUFFIX_BYTES);
    if (cursor != nullptr)
        end_line(lines, out, value_format_integer(stpcpy(cursor, "#SUP: "), count));
    return cursor != nullptr;
}

static void write_rule(FimiLines *lines, Buffer *out, const QueryResult *result,
                       const SequencePattern *rule)
{
    char *cursor = put_events(lines, out, rule->elements, rule->size - 1,
                              MAX_SUFFIX_BYTES + lines->spans[rule->last_item].length);
    if (cursor == nullptr)
        return;
    RuleCounts counts = sequence_pattern_get_counts(rule, result);
    cursor =
        (char *)fimi_lines_put_items(lines, (uint8_t *)stpcpy(cursor, "==> "), &rule->last_item, 1);
    cursor = value_format_integer(stpcpy(cursor, "#SUP: "), rule->count);
    cursor =
        value_format_rounded(stpcpy(cursor, " #CONF: "),
                             measure_compute(MEASURE_CONFIDENCE, &counts), MEASURE_DECIMAL_DIGITS);
    cursor = value_format_rounded(stpcpy(cursor, " #LIFT: "),
                                  measure_compute(MEASURE_LIFT, &counts), MEASURE_DECIMAL_DIGITS);
    end_line(lines, out, cursor);
}

static void write_stored_patterns(FimiLines *lines, const QueryResult *result)
{
    const SequenceStorage *storage = sequence_storage_get(result);
    g_auto(Buffer) out = {.budget = result->budget};
    g_auto(SequenceCodec) codec = {.budget = result->budget};
    ByteReader in =
        byte_reader_from_bytes(storage->encoded_patterns.data, storage->encoded_patterns.size);
    while (byte_reader_get_remaining(&in) > 0 && !budget_is_stopped(result->budget) &&
           sequence_codec_decode(&codec, result, false, &in))
        write_pattern(lines, &out, codec.elements, codec.pattern.size, codec.pattern.count);
    for (size_t i = 0; i < storage->list.length && !budget_is_stopped(result->budget); i++) {
        const SequencePattern *pattern = &storage->list.patterns[i];
        if (pattern->antecedent_count > 0)
            write_rule(lines, &out, result, pattern);
        else
            write_pattern(lines, &out, pattern->elements, pattern->size, pattern->count);
    }
    fimi_lines_flush(lines, &out, true);
}

bool spmf_write_result(QueryResult *result, int fd, GError **error)
{
    FimiLines lines;
    init_lines(&lines, fd, result->budget);
    if (query_result_get_size(result) > 0 && fimi_lines_set_items(&lines, result->items))
        write_stored_patterns(&lines, result);
    fimi_lines_clear(&lines);
    return budget_check(result->budget, error);
}

static bool begin_output(SequenceSink *sequence_sink, const Dictionary *items,
                         unsigned worker_count)
{
    SpmfSink *sink = (SpmfSink *)sequence_sink;
    sink->outputs = g_aligned_alloc0(worker_count, sizeof(WorkerOutput), alignof(WorkerOutput));
    sink->worker_count = worker_count;
    for (unsigned worker = 0; worker < worker_count; worker++)
        sink->outputs[worker].text.budget = sink->lines.budget;
    return fimi_lines_set_items(&sink->lines, items);
}

static bool add_pattern(SequenceSink *sequence_sink, unsigned worker,
                        const SequenceElement *elements, uint32_t size, uint32_t count)
{
    SpmfSink *sink = (SpmfSink *)sequence_sink;
    WorkerOutput *output = &sink->outputs[worker];
    return pattern_counter_increment(&sink->pattern_count, &output->pending_pattern_count,
                                     sink->lines.budget) &&
           write_pattern(&sink->lines, &output->text, elements, size, count);
}

static bool end_output(TreeSink *tree_sink)
{
    SpmfSink *sink = tree_sink->payload_sink;
    for (unsigned worker = 0; worker < sink->worker_count; worker++)
        pattern_counter_flush(&sink->pattern_count, &sink->outputs[worker].pending_pattern_count,
                              sink->lines.budget);
    for (unsigned worker = 0; worker < sink->worker_count; worker++)
        fimi_lines_flush(&sink->lines, &sink->outputs[worker].text, true);
    return !budget_is_stopped(sink->lines.budget);
}

static void free_sink(TreeSink *tree_sink)
{
    SpmfSink *sink = tree_sink->payload_sink;
    for (unsigned worker = 0; worker < sink->worker_count; worker++)
        buffer_clear(&sink->outputs[worker].text);
    g_aligned_free(sink->outputs);
    fimi_lines_clear(&sink->lines);
    g_free(sink);
}

TreeSink *spmf_sink_new(int fd, Budget *budget)
{
    SpmfSink *sink = g_new0(SpmfSink, 1);
    sink->sequence_sink = (SequenceSink){begin_output, add_pattern};
    sink->tree_sink = (TreeSink){.end = end_output, .free = free_sink, .payload_sink = sink};
    init_lines(&sink->lines, fd, budget);
    return &sink->tree_sink;
}
