/*
 * Prints a pattern tree without expanding the tree into a list. On dense data, printing costs more
 * than mining, so no item is formatted twice. Each line is the text of a shared prefix plus a few
 * preformatted fragments. The lines of a record are then duplicated once for each subset of the
 * optional items, with the cached text of that subset prepended.
 */
#include "common/formats/fimi_lines.h"
#include "common/formats/fimi_writer.h"
#include "common/query/tree_cursor.h"

enum {
    MAX_BATCH_OPTIONAL_ITEMS = 9,
    MAX_BATCH_LINES = 1 << MAX_BATCH_OPTIONAL_ITEMS,
    /* The number of chunks of a line that are held in registers while it is duplicated. */
    MAX_REGISTER_CHUNKS = 4,
    MAX_BATCH_BYTES = 32 << 10,
    COUNT_CACHE_SIZE = 4096,
    HALF_LATTICE_ITEMS = LATTICE_MAX_ITEMS / 2
};

typedef struct {
    uint32_t count, length;
    uint8_t text[FIMI_COUNT_BYTES];
} CountText;

/*
 * The formatted subsets of the optional items. Consecutive records share their first optional
 * items, whose subsets are the first entries.
 */
typedef struct {
    uint32_t items[MAX_BATCH_OPTIONAL_ITEMS];
    uint32_t n_items;
    uint32_t starts[MAX_BATCH_LINES + 1]; /* The offset of each subset in `text`. */
    uint8_t text[MAX_BATCH_BYTES + FIMI_PADDING];
} OptionalSubsets;

typedef struct {
    FimiLines *lines;
    TreeCursor cursor;
    Buffer out;
    Buffer prefix;         /* The formatted fixed items of the current path. */
    uint32_t *prefix_ends; /* Length of `prefix`, indexed by item count. */
    /* The formatted subsets of the lower and the upper half of a lattice's items. */
    Buffer subset_texts;
    FimiSpan low_spans[1 << HALF_LATTICE_ITEMS], high_spans[1 << HALF_LATTICE_ITEMS];
    size_t max_suffix_bytes;
    OptionalSubsets optional_subsets;
    CountText count_cache[COUNT_CACHE_SIZE];
} ItemsetPrinter;

typedef struct {
    TreeSink sink;
    FimiLines lines;
    SizeRange size_range;
    uint32_t n_items;
    ItemsetPrinter **printers;
    unsigned n_printers;
} FimiSink;

static inline uint8_t *put_count(ItemsetPrinter *printer, uint8_t *out, uint32_t count)
{
    CountText *cache_entry = &printer->count_cache[count % COUNT_CACHE_SIZE];
    if (G_UNLIKELY(cache_entry->count != count || cache_entry->length == 0)) {
        uint8_t *end = fimi_put_count(out, count);
        *cache_entry = (CountText){count, (uint32_t)(end - out), {0}};
        memcpy(cache_entry->text, out, cache_entry->length);
        return end;
    }
    memcpy(out, cache_entry->text, sizeof cache_entry->text);
    return out + cache_entry->length;
}

/*
 * Copies `length` bytes from `source` to `out`. Most lines fit in two chunks, and copying both
 * unconditionally is faster than branching on `length`.
 */
static inline uint8_t *copy_line(uint8_t *out, const uint8_t *source, size_t length)
{
    FimiChunk first_chunk = ((const FimiChunk *)source)[0];
    FimiChunk second_chunk = ((const FimiChunk *)source)[1];
    ((FimiChunk *)out)[0] = first_chunk;
    ((FimiChunk *)out)[1] = second_chunk;
    if (G_UNLIKELY(length > FIMI_PADDING))
        fimi_copy_chunked(out + FIMI_PADDING, source + FIMI_PADDING, length - FIMI_PADDING);
    return out + length;
}

/* Equivalent to fimi_copy_chunked(), with a smaller store for text that is usually short. */
static inline uint8_t *copy_short_text(uint8_t *out, const uint8_t *source, size_t length)
{
    enum { SHORT_TEXT_BYTES = FIMI_CHUNK_BYTES / 2 };
    memcpy(out, source, SHORT_TEXT_BYTES);
    if (G_UNLIKELY(length > SHORT_TEXT_BYTES))
        fimi_copy_chunked(out + SHORT_TEXT_BYTES, source + SHORT_TEXT_BYTES,
                          length - SHORT_TEXT_BYTES);
    return out + length;
}

static inline bool add_to_prefix(ItemsetPrinter *printer, uint32_t item)
{
    FimiSpan span = printer->lines->spans[item];
    uint8_t *out = buffer_reserve(&printer->prefix, (size_t)span.length + FIMI_PADDING);
    if (out != nullptr)
        buffer_commit(&printer->prefix,
                      fimi_copy_chunked(out, printer->lines->text.data + span.start, span.length));
    return out != nullptr;
}

/*
 * Formats the subsets of the HALF_LATTICE_ITEMS lattice items from `first_index` on. Missing items
 * are formatted as empty text, so that the loops have fixed trip counts.
 */
static inline uint8_t *format_half_lattice(const ItemsetPrinter *printer, uint8_t *out,
                                           uint32_t first_index, FimiSpan *subset_spans)
{
    const TreeCursor *cursor = &printer->cursor;
    const uint8_t *text = printer->lines->text.data;
    const uint8_t *subset_texts = printer->subset_texts.data;
    FimiSpan item_spans[HALF_LATTICE_ITEMS];
#pragma GCC unroll 3
    for (uint32_t i = 0; i < HALF_LATTICE_ITEMS; i++) {
        uint32_t index = MIN(first_index + i, cursor->n_lattice_items - 1);
        item_spans[i] = printer->lines->spans[cursor->lattice_items[index]];
        item_spans[i].length *= index == first_index + i;
    }
#pragma GCC unroll 7
    for (uint32_t subset = 1; subset < 1U << HALF_LATTICE_ITEMS; subset++) {
        uint8_t *start = out;
#pragma GCC unroll 3
        for (uint32_t i = 0; i < HALF_LATTICE_ITEMS; i++) {
            if (subset >> i & 1)
                out = copy_short_text(out, text + item_spans[i].start, item_spans[i].length);
        }
        subset_spans[subset] =
            (FimiSpan){(uint32_t)(start - subset_texts), (uint32_t)(out - start)};
    }
    return out;
}

/* Formats the subsets of the record's lattice items. Requires reserve_lattice_text(). */
static inline void format_lattice(ItemsetPrinter *printer)
{
    uint8_t *out = printer->subset_texts.data;
    if (printer->cursor.n_lattice_items > 0)
        out = format_half_lattice(printer, out, 0, printer->low_spans);
    if (printer->cursor.n_lattice_items > HALF_LATTICE_ITEMS)
        format_half_lattice(printer, out, HALF_LATTICE_ITEMS, printer->high_spans);
}

static inline bool reserve_lattice_text(ItemsetPrinter *printer)
{
    const TreeCursor *cursor = &printer->cursor;
    size_t item_bytes =
        fimi_lines_get_items_size(printer->lines, cursor->lattice_items, cursor->n_lattice_items);
    printer->max_suffix_bytes = item_bytes + FIMI_COUNT_BYTES;
    return buffer_reserve(&printer->subset_texts,
                          (item_bytes << (HALF_LATTICE_ITEMS - 1)) + FIMI_PADDING) != nullptr;
}

/* Updates `printer->optional_subsets` to cover the record's first `n_items` optional items. */
static inline void format_optional_subsets(ItemsetPrinter *printer, uint32_t n_items)
{
    OptionalSubsets *subsets = &printer->optional_subsets;
    const uint32_t *items = printer->cursor.optional_items;
    uint32_t j = 0;
    while (j < MIN(n_items, subsets->n_items) && subsets->items[j] == items[j])
        j++;
    for (; j < n_items; j++) {
        FimiSpan span = printer->lines->spans[items[j]];
        const uint8_t *item = printer->lines->text.data + span.start;
        uint32_t *starts = subsets->starts;
        size_t n_subsets = (size_t)1 << j;
        uint8_t *out = subsets->text + starts[n_subsets];
        for (size_t subset = 0; subset < n_subsets; subset++) {
            out = fimi_copy_chunked(fimi_copy_chunked(out, item, span.length),
                                    subsets->text + starts[subset],
                                    starts[subset + 1] - starts[subset]);
            starts[n_subsets + subset + 1] = (uint32_t)(out - subsets->text);
        }
        subsets->items[j] = items[j];
        subsets->n_items = j + 1;
    }
}

/*
 * Writes a copy of each of `n_lines` lines after each nonempty one of the first `n_subsets`
 * `subsets`. `n_chunks` is the constant number of chunks that holds any line, or zero for no limit.
 */
[[gnu::always_inline]] static inline uint8_t *
duplicate_lines(uint8_t *out, uint8_t *const *line_starts, size_t n_lines,
                const OptionalSubsets *subsets, size_t n_subsets, size_t n_chunks)
{
    for (size_t line = 0; line < n_lines; line++) {
        const uint8_t *source = line_starts[line];
        size_t length = (size_t)(line_starts[line + 1] - source);
        FimiChunk chunks[MAX_REGISTER_CHUNKS];
#pragma GCC unroll 4
        for (size_t i = 0; i < n_chunks; i++)
            chunks[i] = ((const FimiChunk *)source)[i];
        for (size_t subset = 1, start = 0; subset < n_subsets; subset++) {
            size_t end = subsets->starts[subset + 1];
            out = copy_short_text(out, subsets->text + start, end - start);
            start = end;
#pragma GCC unroll 4
            for (size_t i = 0; i < n_chunks; i++)
                ((FimiChunk *)out)[i] = chunks[i];
            out = n_chunks > 0 ? out + length : fimi_copy_chunked(out, source, length);
        }
    }
    return out;
}

/* Prints the record's itemsets with every subset of the first `n_optional_items` optional items. */
static inline void print_subsets_by_copy(ItemsetPrinter *printer, uint32_t n_optional_items,
                                         size_t max_bytes)
{
    const TreeCursor *cursor = &printer->cursor;
    uint8_t *out =
        buffer_reserve(&printer->out, max_bytes + (size_t)MAX_REGISTER_CHUNKS * FIMI_CHUNK_BYTES);
    if (out == nullptr)
        return;
    format_lattice(printer);
    const uint8_t *prefix = printer->prefix.data;
    const uint8_t *subset_texts = printer->subset_texts.data;
    size_t prefix_length = printer->prefix.size;
    uint8_t *line_starts[LATTICE_MAX_SETS + 1];
    size_t max_length = 0;
    size_t n_lines = 0;
    for (uint64_t remaining_bits = cursor->subset_mask; remaining_bits != 0;
         remaining_bits &= remaining_bits - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(remaining_bits);
        FimiSpan low_span = printer->low_spans[subset % (1 << HALF_LATTICE_ITEMS)];
        FimiSpan high_span = printer->high_spans[subset >> HALF_LATTICE_ITEMS];
        uint8_t *line_start = line_starts[n_lines++] = out;
        out = copy_line(out, prefix, prefix_length);
        out = copy_short_text(out, subset_texts + low_span.start, low_span.length);
        out = copy_short_text(out, subset_texts + high_span.start, high_span.length);
        out = put_count(printer, out, cursor->counts[subset]);
        max_length = MAX(max_length, (size_t)(out - line_start));
    }
    if (n_optional_items > 0) {
        const OptionalSubsets *subsets = &printer->optional_subsets;
        size_t n_subsets = (size_t)1 << n_optional_items;
        format_optional_subsets(printer, n_optional_items);
        line_starts[n_lines] = out;
        switch ((max_length + FIMI_CHUNK_BYTES - 1) / FIMI_CHUNK_BYTES) {
        case 1:
            out = duplicate_lines(out, line_starts, n_lines, subsets, n_subsets, 1);
            break;
        case 2:
            out = duplicate_lines(out, line_starts, n_lines, subsets, n_subsets, 2);
            break;
        case 3:
            out = duplicate_lines(out, line_starts, n_lines, subsets, n_subsets, 3);
            break;
        case MAX_REGISTER_CHUNKS:
            out =
                duplicate_lines(out, line_starts, n_lines, subsets, n_subsets, MAX_REGISTER_CHUNKS);
            break;
        default:
            out = duplicate_lines(out, line_starts, n_lines, subsets, n_subsets, 0);
        }
    }
    buffer_commit(&printer->out, out);
    if (printer->out.size >= FIMI_FLUSH_BYTES)
        fimi_lines_flush(printer->lines, &printer->out, false);
}

[[gnu::flatten]] static void print_batch_portable(ItemsetPrinter *printer,
                                                  uint32_t n_optional_items, size_t max_bytes)
{
    print_subsets_by_copy(printer, n_optional_items, max_bytes);
}

#ifdef __x86_64__
/* With AVX2, a FimiChunk is copied with one load and one store. */
[[gnu::flatten, gnu::target("avx2")]] static void
print_batch_avx2(ItemsetPrinter *printer, uint32_t n_optional_items, size_t max_bytes)
{
    print_subsets_by_copy(printer, n_optional_items, max_bytes);
}
#endif

static inline void print_batch(ItemsetPrinter *printer, uint32_t n_optional_items, size_t max_bytes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2")) {
        print_batch_avx2(printer, n_optional_items, max_bytes);
        return;
    }
#endif
    print_batch_portable(printer, n_optional_items, max_bytes);
}

/*
 * Prints the itemsets of the current tree record. Optional items that would make a batch exceed
 * MAX_BATCH_LINES or MAX_BATCH_BYTES are enumerated recursively as part of the prefix.
 */
static void print_record(ItemsetPrinter *printer, uint32_t n_optional_items, size_t n_lines)
{
    const uint32_t *optional_items = printer->cursor.optional_items;
    size_t max_line_bytes =
        printer->prefix.size + printer->max_suffix_bytes +
        fimi_lines_get_items_size(printer->lines, optional_items, n_optional_items);
    size_t total_lines = n_lines << MIN(n_optional_items, 32);
    if (n_optional_items == 0 ||
        (total_lines <= MAX_BATCH_LINES && total_lines * max_line_bytes <= MAX_BATCH_BYTES)) {
        print_batch(printer, n_optional_items, total_lines * max_line_bytes);
        return;
    }
    size_t prefix_length = printer->prefix.size;
    print_record(printer, n_optional_items - 1, n_lines);
    if (!budget_is_stopped(printer->lines->budget) &&
        add_to_prefix(printer, optional_items[n_optional_items - 1]))
        print_record(printer, n_optional_items - 1, n_lines);
    printer->prefix.size = prefix_length;
}

static bool print_itemset(void *context, const uint32_t *items, uint32_t size, uint32_t count)
{
    ItemsetPrinter *printer = context;
    fimi_lines_add_itemset(printer->lines, &printer->out, items, size, count);
    return !budget_is_stopped(printer->lines->budget);
}

static void printer_free(ItemsetPrinter *printer)
{
    if (printer == nullptr)
        return;
    tree_cursor_clear(&printer->cursor);
    buffer_clear(&printer->out);
    buffer_clear(&printer->prefix);
    buffer_clear(&printer->subset_texts);
    budget_free(printer->prefix_ends);
    g_free(printer);
}

static ItemsetPrinter *printer_new(FimiSink *fimi_sink)
{
    Budget *budget = fimi_sink->lines.budget;
    ItemsetPrinter *printer = g_new0(ItemsetPrinter, 1);
    printer->lines = &fimi_sink->lines;
    printer->out.budget = printer->prefix.budget = printer->subset_texts.budget = budget;
    printer->prefix_ends = budget_alloc0(budget, (size_t)fimi_sink->n_items + 1, sizeof(uint32_t));
    buffer_reserve(&printer->prefix, FIMI_PADDING);
    tree_cursor_init(&printer->cursor, fimi_sink->n_items, budget);
    return printer;
}

/*
 * Returns whether the current record is within the result limit. The miner has already checked the
 * limit, but the block may have been corrupted since.
 */
static bool is_within_result_limit(const ItemsetPrinter *printer)
{
    uint32_t n_optional_items = printer->cursor.n_optional_items;
    return n_optional_items < 16 ||
           budget_check_result_count(printer->lines->budget,
                                     UINT64_C(1) << MIN(n_optional_items - 1, 63), "itemsets");
}

static ItemsetPrinter *get_worker_printer(FimiSink *fimi_sink, unsigned worker)
{
    if (fimi_sink->printers[worker] == nullptr)
        fimi_sink->printers[worker] = printer_new(fimi_sink);
    return fimi_sink->printers[worker];
}

static void on_rule(TreeSink *sink, unsigned worker, const Rule *rule)
{
    FimiSink *fimi_sink = (FimiSink *)sink;
    fimi_lines_add_rule(&fimi_sink->lines, &get_worker_printer(fimi_sink, worker)->out, rule);
}

static bool on_block(TreeSink *sink, unsigned worker, const uint8_t *block, size_t size)
{
    FimiSink *fimi_sink = (FimiSink *)sink;
    ItemsetPrinter *printer = get_worker_printer(fimi_sink, worker);
    TreeCursor *cursor = &printer->cursor;
    tree_cursor_start(cursor, block, size);
    while (!budget_is_stopped(fimi_sink->lines.budget) && tree_cursor_next(cursor)) {
        printer->prefix.size = printer->prefix_ends[cursor->n_inherited_items];
        for (uint32_t i = cursor->n_inherited_items; i < cursor->n_fixed; i++) {
            if (!add_to_prefix(printer, cursor->fixed_items[i]))
                return false;
            printer->prefix_ends[i + 1] = (uint32_t)printer->prefix.size;
        }
        if (cursor->subset_mask == 0)
            continue;
        uint32_t min_size = cursor->n_fixed + (cursor->n_lattice_items > 0);
        uint32_t max_size = cursor->n_fixed + cursor->n_lattice_items + cursor->n_optional_items;
        /* Without optional items, a record contains only itemsets of the requested sizes. */
        if (cursor->n_optional_items > 0 &&
            (min_size < fimi_sink->size_range.min || max_size > fimi_sink->size_range.max))
            tree_cursor_expand(cursor, fimi_sink->size_range, print_itemset, printer);
        else if (is_within_result_limit(printer) && reserve_lattice_text(printer))
            print_record(printer, cursor->n_optional_items, (size_t)1 << cursor->n_lattice_items);
    }
    return !budget_is_stopped(fimi_sink->lines.budget);
}

static bool on_begin(TreeSink *sink, const Dictionary *items, SizeRange sizes, unsigned n_workers)
{
    FimiSink *fimi_sink = (FimiSink *)sink;
    fimi_sink->size_range = sizes;
    fimi_sink->n_items = dictionary_get_size(items);
    fimi_sink->printers = g_new0(ItemsetPrinter *, n_workers);
    fimi_sink->n_printers = n_workers;
    return fimi_lines_set_items(&fimi_sink->lines, items);
}

static bool on_end(TreeSink *sink)
{
    FimiSink *fimi_sink = (FimiSink *)sink;
    for (unsigned worker = 0; worker < fimi_sink->n_printers; worker++) {
        if (fimi_sink->printers[worker] != nullptr)
            fimi_lines_flush(&fimi_sink->lines, &fimi_sink->printers[worker]->out, true);
    }
    return !budget_is_stopped(fimi_sink->lines.budget);
}

static void free_sink(TreeSink *sink)
{
    FimiSink *fimi_sink = (FimiSink *)sink;
    for (unsigned worker = 0; worker < fimi_sink->n_printers; worker++)
        printer_free(fimi_sink->printers[worker]);
    g_free(fimi_sink->printers);
    fimi_lines_clear(&fimi_sink->lines);
    g_free(fimi_sink);
}

TreeSink *fimi_sink_new(int fd, Budget *budget)
{
    FimiSink *fimi_sink = g_new0(FimiSink, 1);
    fimi_sink->sink = (TreeSink){.begin = on_begin,
                                 .write_block = on_block,
                                 .end = on_end,
                                 .free = free_sink,
                                 .write_rule = on_rule};
    fimi_lines_init(&fimi_sink->lines, fd, budget);
    return &fimi_sink->sink;
}
