#include "common/mining/values/utility_writer.h"

#include "common/formats/fimi_lines.h"
#include "common/formats/value_format.h"
#include "common/mining/values/value_sink.h"
#include "common/query/itemset_storage.h"

static constexpr char UTILITY_TAG[] = "#UTIL: ";
enum { MAX_SUFFIX_BYTES = sizeof UTILITY_TAG + DECIMAL_TEXT_BYTES };

typedef struct {
    uint32_t item;
    size_t text_end; /* The end offset of the item in WorkerOutput.prefix_text. */
} PrefixItem;

typedef struct {
    alignas(64) Buffer text;
    Buffer prefix_text; /* The text of the previous prefix, most of which the next one shares. */
    PrefixItem *prefix_items;
    size_t prefix_size, prefix_capacity;
} WorkerOutput;

typedef struct {
    ValueSink value_sink;
    TreeSink tree_sink;
    FimiLines lines;
    WorkerOutput *outputs;
    unsigned worker_count, scale;
} UtilitySink;

static void init_lines(FimiLines *lines, int fd, Budget *budget)
{
    static const char *const reserved_tokens[] = {"#UTIL:", "#SUP:", nullptr};
    fimi_lines_init(lines, fd, budget);
    lines->reserved_tokens = reserved_tokens;
}

/* Appends `itemset` to `out` without committing it, and returns the end of the text or nullptr. */
static inline uint8_t *put_items(const FimiLines *lines, Buffer *out, Itemset itemset)
{
    uint8_t *cursor =
        buffer_reserve(out, fimi_lines_get_items_size(lines, itemset.items, itemset.size) +
                                MAX_SUFFIX_BYTES + FIMI_PADDING);
    return cursor != nullptr ? fimi_lines_put_items(lines, cursor, itemset.items, itemset.size)
                             : nullptr;
}

static inline void end_line(Buffer *out, uint8_t *cursor, const char *tag, Decimal number)
{
    char *start = stpcpy((char *)cursor, tag);
    char *end = number.scale == 0 && number.units >= 0
                    ? value_format_integer(start, (uint64_t)number.units)
                    : decimal_format(start, number, 0);
    *end = '\n';
    buffer_commit(out, (uint8_t *)end + 1);
}

static void write_stored_itemsets(FimiLines *lines, const QueryResult *result)
{
    g_auto(Buffer) out = {.budget = result->budget};
    for (size_t i = 0; i < query_result_get_size(result) && !budget_is_stopped(out.budget); i++) {
        Itemset itemset = query_result_get_itemset(result, i);
        uint8_t *cursor = put_items(lines, &out, itemset);
        if (cursor != nullptr && result->values != nullptr)
            end_line(&out, cursor, UTILITY_TAG, result->values[i]);
        else if (cursor != nullptr)
            end_line(&out, cursor, "#SUP: ", (Decimal){itemset.count, 0});
        fimi_lines_flush(lines, &out, false);
    }
    fimi_lines_flush(lines, &out, true);
}

bool utility_writer_write(QueryResult *result, int fd, GError **error)
{
    FimiLines lines;
    init_lines(&lines, fd, result->budget);
    if (query_result_get_size(result) > 0 && query_result_rank(result, nullptr) &&
        fimi_lines_set_items(&lines, result->items))
        write_stored_itemsets(&lines, result);
    fimi_lines_clear(&lines);
    return budget_check(result->budget, error);
}

static void begin_output(ValueSink *value_sink, const Dictionary *items, unsigned scale,
                         unsigned worker_count)
{
    UtilitySink *sink = (UtilitySink *)value_sink;
    sink->outputs = g_aligned_alloc0(worker_count, sizeof(WorkerOutput), alignof(WorkerOutput));
    sink->worker_count = worker_count;
    sink->scale = scale;
    for (WorkerOutput *output = sink->outputs; output < sink->outputs + worker_count; output++)
        output->text.budget = output->prefix_text.budget = sink->lines.budget;
    fimi_lines_set_items(&sink->lines, items);
}

/* Updates `output->prefix_text` to the text of `prefix`. Returns false if allocation fails. */
static inline bool update_prefix_text(const FimiLines *lines, WorkerOutput *output, Itemset prefix)
{
    if (prefix.size > output->prefix_capacity &&
        !budget_grow(lines->budget, &output->prefix_items, &output->prefix_capacity, prefix.size,
                     sizeof *output->prefix_items))
        return false;
    PrefixItem *items = output->prefix_items;
    Buffer *text = &output->prefix_text;
    size_t index = 0;
    while (index < MIN(prefix.size, output->prefix_size) &&
           items[index].item == prefix.items[index])
        index++;
    text->size = index > 0 ? items[index - 1].text_end : 0;
    for (; index < prefix.size; index++) {
        uint8_t *end = put_items(lines, text, (Itemset){&prefix.items[index], 1, 0});
        if (end == nullptr)
            return false;
        buffer_commit(text, end);
        items[index] = (PrefixItem){prefix.items[index], text->size};
    }
    output->prefix_size = prefix.size;
    return buffer_reserve(text, FIMI_PADDING) != nullptr;
}

static void add_itemsets(ValueSink *value_sink, unsigned worker, Itemset prefix,
                         const ValuedExtension *extensions, uint32_t extension_count)
{
    UtilitySink *sink = (UtilitySink *)value_sink;
    WorkerOutput *output = &sink->outputs[worker];
    if (!update_prefix_text(&sink->lines, output, prefix))
        return;
    size_t prefix_bytes = output->prefix_text.size;
    for (const ValuedExtension *extension = extensions; extension < extensions + extension_count;
         extension++) {
        uint8_t *cursor =
            buffer_reserve(&output->text, prefix_bytes + sink->lines.spans[extension->item].length +
                                              MAX_SUFFIX_BYTES + FIMI_PADDING);
        if (cursor == nullptr)
            return;
        cursor = fimi_copy_chunked(cursor, output->prefix_text.data, prefix_bytes);
        end_line(&output->text, fimi_lines_put_items(&sink->lines, cursor, &extension->item, 1),
                 UTILITY_TAG, decimal_normalize((Decimal){extension->value, sink->scale}));
    }
    if (output->text.size >= FIMI_FLUSH_BYTES)
        fimi_lines_flush(&sink->lines, &output->text, false);
}

static bool end_output(TreeSink *tree_sink)
{
    UtilitySink *sink = tree_sink->payload_sink;
    for (unsigned worker = 0; worker < sink->worker_count; worker++)
        fimi_lines_flush(&sink->lines, &sink->outputs[worker].text, true);
    return !budget_is_stopped(sink->lines.budget);
}

static void free_sink(TreeSink *tree_sink)
{
    UtilitySink *sink = tree_sink->payload_sink;
    for (unsigned worker = 0; worker < sink->worker_count; worker++) {
        buffer_clear(&sink->outputs[worker].text);
        buffer_clear(&sink->outputs[worker].prefix_text);
        budget_free(sink->outputs[worker].prefix_items);
    }
    g_aligned_free(sink->outputs);
    fimi_lines_clear(&sink->lines);
    g_free(sink);
}

TreeSink *utility_writer_new_sink(int fd, Budget *budget)
{
    UtilitySink *sink = g_new0(UtilitySink, 1);
    sink->value_sink = (ValueSink){.begin_output = begin_output, .add_itemsets = add_itemsets};
    sink->tree_sink = (TreeSink){.end = end_output, .free = free_sink, .payload_sink = sink};
    init_lines(&sink->lines, fd, budget);
    return &sink->tree_sink;
}
