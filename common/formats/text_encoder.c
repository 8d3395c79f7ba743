#include "common/formats/text_encoder.h"

#include "common/base/parallel.h"
#include "common/formats/row_template_private.h"
#include "common/formats/row_writer.h"
#include "common/query/itemset_storage.h"

enum {
    /* A streamed batch fits in the processor's cache. An ordered batch amortizes its wait. */
    STREAMED_BATCH_ROWS = 1024,
    ORDERED_BATCH_ROWS = 8192,
    MIN_SLOT_BYTES = 8,
    MAX_SLOT_BYTES = 16,
    COUNT_CACHE_SIZE = 4096,
    COUNT_COPY_BYTES = 32, /* The size of the fixed-size copy of a CountText. */
    MAX_COUNT_TEXT_BYTES = 512 << 10,
    N_SHORT_COUNTS = 2048,
};

/* The decimal digits of a count below N_SHORT_COUNTS. */
typedef struct {
    char digits[7];
    uint8_t size;
} ShortCount;

/* The text that follows the items of every itemset with `count`. Unused if `size` is zero. */
typedef struct {
    uint32_t count, size;
    size_t start; /* The offset in TextWorker.count_texts. */
} CountText;

typedef struct {
    Buffer out, count_texts;
    CountText count_cache[COUNT_CACHE_SIZE];
    NumberText number_cache[1 << NUMBER_CACHE_BITS];
} TextWorker;

typedef struct {
    RowEncoder encoder;
    RowTemplate *row_template;
    TextFrame frame;
    ByteSink sink;
    Budget *budget;
    bool has_written_rows;
    /*
     * One slot of `slot_bytes` per item id: the item's text and separator, with their size in the
     * last byte. `slot_bytes` is zero if an item is too long for a slot.
     */
    uint8_t *item_slots;
    size_t slot_bytes;
    /* The index of the first per-site cell if put_site_count_rows() applies, and otherwise zero. */
    guint first_site_cell;
    ShortCount *short_counts; /* Indexed by count. Allocated only for put_site_count_rows(). */
    TextWorker *workers[PARALLEL_MAX_THREADS];
} TextEncoder;

/*
 * Formats the text between the items of row `row` of `batch` and their labels, or the end of the
 * row, and stores it in the count cache of `worker`. Returns false if allocation fails.
 */
[[gnu::noinline]] static bool cache_count_text(const RowTemplate *row_template, TextWorker *worker,
                                               const PatternBatch *batch, size_t row)
{
    if (worker->count_texts.size > MAX_COUNT_TEXT_BYTES) {
        worker->count_texts.size = 0;
        memset(worker->count_cache, 0, sizeof worker->count_cache);
    }
    char *start = (char *)buffer_reserve(&worker->count_texts, row_template->fixed_bytes);
    if (start == nullptr)
        return false;
    PatternRecord record;
    pattern_batch_load_record(batch, row_template->result, row, &record);
    char *out = start;
    for (guint i = 1; i < row_template->cells->len; i++) {
        const TemplateCell *cell = &g_array_index(row_template->cells, TemplateCell, i);
        out = span_copy(out, row_template->texts.data, cell->prefix);
        if (!cell->use_labels)
            out = row_template_put_cell(out, row_template, cell, &record, worker->number_cache);
    }
    if (row_template->label_spans == nullptr)
        out = span_copy(out, row_template->texts.data, row_template->row_end);
    uint32_t count = batch->itemsets[row].count;
    worker->count_cache[count % COUNT_CACHE_SIZE] =
        (CountText){count, (uint32_t)(out - start), worker->count_texts.size};
    buffer_commit(&worker->count_texts, (uint8_t *)out);
    return true;
}

/* Writes `itemset`, including a trailing separator, with one fixed-size copy per item. */
static inline char *put_item_slots(char *out, const uint8_t *item_slots, size_t slot_bytes,
                                   Itemset itemset)
{
    for (size_t i = 0; i < itemset.size; i++) {
        const uint8_t *slot = item_slots + itemset.items[i] * slot_bytes;
        size_t size = slot[slot_bytes - 1];
        out = (char *)memcpy(out, slot, slot_bytes) + size;
    }
    return out;
}

/*
 * Appends PatternBatch.itemsets to `worker->out`, formatting the numbers once per distinct count.
 * The function is inlined so that `slot_bytes` is a constant.
 */
[[gnu::always_inline]] static inline void put_itemsets(const TextEncoder *text_encoder,
                                                       size_t slot_bytes, TextWorker *worker,
                                                       const PatternBatch *batch)
{
    /* A local copy cannot alias the output, so that its members stay in registers. */
    const RowTemplate row_template = *text_encoder->row_template;
    const uint8_t *item_slots = text_encoder->item_slots;
    const uint8_t *texts = row_template.texts.data;
    const Itemset *itemsets = batch->itemsets;
    size_t n_rows = batch->n_rows;
    size_t max_bytes = n_rows * row_template.fixed_bytes;
    for (size_t row = 0; row < n_rows; row++)
        max_bytes += row_template_get_items_size(&row_template, itemsets[row]);
    char *out = (char *)buffer_reserve(&worker->out, max_bytes);
    if (out == nullptr)
        return;
    for (size_t row = 0; row < n_rows; row++) {
        Itemset itemset = itemsets[row];
        const CountText *count_text = &worker->count_cache[itemset.count % COUNT_CACHE_SIZE];
        if (G_UNLIKELY(count_text->count != itemset.count || count_text->size == 0) &&
            !cache_count_text(text_encoder->row_template, worker, batch, row))
            return;
        const uint8_t *numbers = worker->count_texts.data + count_text->start;
        size_t number_bytes = count_text->size;
        out = span_copy(out, texts, row_template.row_start);
        out = slot_bytes > 0
                  ? put_item_slots(out, item_slots, slot_bytes, itemset) -
                        row_template.separator_bytes
                  : row_template_put_items(out, &row_template, row_template.item_spans, itemset);
        memcpy(out, numbers, COUNT_COPY_BYTES);
        for (size_t offset = COUNT_COPY_BYTES; offset < number_bytes; offset += COUNT_COPY_BYTES)
            memcpy(out + offset, numbers + offset, COUNT_COPY_BYTES);
        out += number_bytes;
        if (G_UNLIKELY(row_template.label_spans != nullptr)) {
            out = row_template_put_items(out, &row_template, row_template.label_spans, itemset);
            out = span_copy(out, texts, row_template.row_end);
        }
    }
    buffer_commit(&worker->out, (uint8_t *)out);
}

/* Writes `count`, and may overwrite the size of a ShortCount at `out`. */
static inline char *put_count(char *out, uint32_t count, const ShortCount *short_counts)
{
    if (count >= N_SHORT_COUNTS)
        return value_format_integer(out, count);
    return (char *)memcpy(out, &short_counts[count], sizeof *short_counts) +
           short_counts[count].size;
}

/*
 * Appends to `worker->out` the rows of `batch`, which are itemsets with per-site counts. The text
 * between the items and the per-site counts is copied from the previous row if it is the same.
 */
static void put_site_count_rows(const TextEncoder *text_encoder, TextWorker *worker,
                                const PatternBatch *batch)
{
    const RowTemplate row_template = *text_encoder->row_template;
    const QueryResult *result = row_template.result;
    const uint8_t *texts = row_template.texts.data;
    const TemplateCell *cells = (const TemplateCell *)row_template.cells->data;
    const TemplateCell *site_cells = cells + text_encoder->first_site_cell;
    const TemplateCell *cells_end = cells + row_template.cells->len;
    const Itemset *itemsets = itemset_storage_get(result)->itemsets->sets + batch->start;
    const uint32_t *site_counts = query_result_get_site_counts(result, batch->start);
    size_t n_sites = result->n_sites;
    size_t n_compared_sites = result->query->type->get_contrast != nullptr ? n_sites : 0;
    size_t max_bytes = batch->n_rows * row_template.fixed_bytes;
    for (size_t row = 0; row < batch->n_rows; row++) {
        __builtin_prefetch(itemsets[row].items);
        max_bytes += row_template_get_items_size(&row_template, itemsets[row]);
    }
    char *out = (char *)buffer_reserve(&worker->out, max_bytes);
    uint8_t *measure_text = buffer_reserve(&worker->count_texts, row_template.fixed_bytes);
    if (out == nullptr || measure_text == nullptr)
        return;
    Span measure_span = {};
    for (size_t row = 0; row < batch->n_rows; row++, site_counts += n_sites) {
        bool has_same_measures = row > 0 && itemsets[row].count == itemsets[row - 1].count;
        for (size_t site = 0; has_same_measures && site < n_compared_sites; site++)
            has_same_measures = site_counts[site] == (site_counts - n_sites)[site];
        if (!has_same_measures) {
            PatternRecord record;
            pattern_batch_load_record(batch, result, row, &record);
            char *end = (char *)measure_text;
            for (const TemplateCell *cell = cells + 1; cell < site_cells; cell++)
                end = row_template_put_cell(span_copy(end, texts, cell->prefix),
                                            text_encoder->row_template, cell, &record,
                                            worker->number_cache);
            measure_span.size = (size_t)(end - (char *)measure_text);
        }
        out = span_copy(out, texts, row_template.row_start);
        out = text_encoder->slot_bytes == MIN_SLOT_BYTES
                  ? put_item_slots(out, text_encoder->item_slots, MIN_SLOT_BYTES, itemsets[row]) -
                        row_template.separator_bytes
                  : row_template_put_items(out, &row_template, row_template.item_spans,
                                           itemsets[row]);
        out = span_copy(out, measure_text, measure_span);
        for (const TemplateCell *cell = site_cells; cell < cells_end; cell++)
            out = put_count(span_copy(out, texts, cell->prefix), site_counts[cell->column.index],
                            text_encoder->short_counts);
        out = span_copy(out, texts, row_template.row_end);
    }
    buffer_commit(&worker->out, (uint8_t *)out);
}

static void encode_batch(RowEncoder *encoder, unsigned worker_index, const PatternBatch *batch)
{
    TextEncoder *text_encoder = (TextEncoder *)encoder;
    TextWorker *worker = text_encoder->workers[worker_index];
    if (worker == nullptr) {
        worker = text_encoder->workers[worker_index] =
            budget_alloc0(text_encoder->budget, 1, sizeof *worker);
        if (worker == nullptr)
            return;
        worker->out.budget = worker->count_texts.budget = text_encoder->budget;
    }
    worker->out.size = 0;
    if (batch->itemsets != nullptr && text_encoder->slot_bytes == MIN_SLOT_BYTES)
        put_itemsets(text_encoder, MIN_SLOT_BYTES, worker, batch);
    else if (batch->itemsets != nullptr && text_encoder->slot_bytes == MAX_SLOT_BYTES)
        put_itemsets(text_encoder, MAX_SLOT_BYTES, worker, batch);
    else if (batch->itemsets != nullptr)
        put_itemsets(text_encoder, 0, worker, batch);
    else if (text_encoder->first_site_cell > 0)
        put_site_count_rows(text_encoder, worker, batch);
    else
        row_template_put_rows(text_encoder->row_template, batch, worker->number_cache,
                              &worker->out);
}

static void write_batch(RowEncoder *encoder, unsigned worker_index)
{
    TextEncoder *text_encoder = (TextEncoder *)encoder;
    if (text_encoder->workers[worker_index] == nullptr)
        return;
    const Buffer *out = &text_encoder->workers[worker_index]->out;
    /* The first row of the output has no separator. */
    size_t offset = text_encoder->has_written_rows
                        ? 0
                        : strlen(text_encoder->row_template->style->row_separator);
    text_encoder->has_written_rows = true;
    if (out->size > offset)
        row_encoder_write_bytes(text_encoder->sink, out->data + offset, out->size - offset,
                                text_encoder->budget);
}

static void write_footer(RowEncoder *encoder, const QueryResult *result)
{
    const TextEncoder *text_encoder = (TextEncoder *)encoder;
    g_autoptr(GString) footer = g_string_new(text_encoder->frame.footer);
    if (text_encoder->frame.append_trailer != nullptr)
        text_encoder->frame.append_trailer(footer, result);
    row_encoder_write_bytes(text_encoder->sink, footer->str, footer->len, text_encoder->budget);
}

static void free_encoder(RowEncoder *encoder)
{
    TextEncoder *text_encoder = (TextEncoder *)encoder;
    for (unsigned i = 0; i < PARALLEL_MAX_THREADS; i++) {
        budget_auto TextWorker *worker = text_encoder->workers[i];
        if (worker == nullptr)
            continue;
        buffer_clear(&worker->out);
        buffer_clear(&worker->count_texts);
    }
    row_template_free(text_encoder->row_template);
    budget_free(text_encoder->item_slots);
    g_free(text_encoder->short_counts);
    g_free(text_encoder);
}

/* Sets TextEncoder.item_slots from the completed row template, if every item is short enough. */
static void fill_item_slots(TextEncoder *text_encoder)
{
    const RowTemplate *row_template = text_encoder->row_template;
    uint32_t n_items = dictionary_get_size(row_template->result->items);
    if (budget_is_stopped(text_encoder->budget) || row_template->max_item_bytes >= MAX_SLOT_BYTES)
        return;
    size_t slot_bytes =
        row_template->max_item_bytes < MIN_SLOT_BYTES ? MIN_SLOT_BYTES : MAX_SLOT_BYTES;
    text_encoder->slot_bytes = slot_bytes;
    text_encoder->item_slots = budget_alloc(text_encoder->budget, n_items, slot_bytes);
    for (uint32_t item = 0; text_encoder->item_slots != nullptr && item < n_items; item++) {
        Span span = row_template->item_spans[item];
        uint8_t *slot = memcpy(text_encoder->item_slots + item * slot_bytes,
                               row_template->texts.data + span.start, slot_bytes);
        slot[slot_bytes - 1] = (uint8_t)span.size;
    }
}

/*
 * Returns the index of the first per-site cell if a row of `row_template` consists of an itemset,
 * its measures and unpadded per-site counts, in that order. Otherwise returns zero.
 */
static guint find_first_site_cell(const RowTemplate *row_template)
{
    const TemplateCell *cells = (const TemplateCell *)row_template->cells->data;
    const QueryResult *result = row_template->result;
    bool has_itemset_payload = result->query->type->payload_type->get_itemset_tree != nullptr;
    if (result->site_counts == nullptr || !has_itemset_payload ||
        cells[0].column.kind != COLUMN_ITEMS)
        return 0;
    guint first_site_cell = row_template->cells->len;
    while (cells[first_site_cell - 1].column.kind == COLUMN_SITE_COUNT &&
           cells[first_site_cell - 1].width == 0)
        first_site_cell--;
    for (guint i = 1; i < first_site_cell; i++) {
        ColumnKind kind = cells[i].column.kind;
        if (kind != COLUMN_COUNT && kind != COLUMN_MEASURE && kind != COLUMN_SITE &&
            kind != COLUMN_SITE_SUPPORT && kind != COLUMN_OTHER_SITES_SUPPORT &&
            kind != COLUMN_CONTRAST)
            return 0;
    }
    return first_site_cell;
}

static ShortCount *format_short_counts()
{
    ShortCount *short_counts = g_new0(ShortCount, N_SHORT_COUNTS);
    for (uint32_t count = 0; count < N_SHORT_COUNTS; count++) {
        char digits[TEXT_NUMBER_BYTES];
        size_t size = (size_t)(value_format_integer(digits, count) - digits);
        memcpy(short_counts[count].digits, digits, size);
        short_counts[count].size = (uint8_t)size;
    }
    return short_counts;
}

RowEncoder *text_encoder_new(RowTemplate *row_template, TextFrame frame, bool is_streamed,
                             ByteSink sink)
{
    TextEncoder *text_encoder = g_new(TextEncoder, 1);
    *text_encoder =
        (TextEncoder){.encoder = {is_streamed ? STREAMED_BATCH_ROWS : ORDERED_BATCH_ROWS,
                                  encode_batch, write_batch, write_footer, free_encoder},
                      .row_template = row_template,
                      .frame = frame,
                      .sink = sink,
                      .budget = row_template->result->budget};
    row_template->fixed_bytes += COUNT_COPY_BYTES;
    row_template_complete(row_template, is_streamed);
    text_encoder->first_site_cell = find_first_site_cell(row_template);
    if (text_encoder->first_site_cell > 0)
        text_encoder->short_counts = format_short_counts();
    if (is_streamed || text_encoder->first_site_cell > 0 ||
        query_result_get_itemset_tree(row_template->result) != nullptr)
        fill_item_slots(text_encoder);
    row_encoder_write_bytes(sink, frame.header, strlen(frame.header), text_encoder->budget);
    return &text_encoder->encoder;
}

bool text_encoder_write(RowTemplate *row_template, const char *header, const char *footer,
                        ByteSink sink, GError **error)
{
    return row_writer_write(
        row_template->result,
        text_encoder_new(row_template, (TextFrame){header, footer, nullptr}, false, sink), error);
}
