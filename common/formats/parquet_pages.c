/*
 * Levels and dictionary indexes use Parquet's hybrid encoding: a sequence of runs, each of which
 * repeats one value or bit-packs groups of eight values. Items are already dictionary ids, so no
 * string is hashed, and the pages are compact without a compression codec.
 */
#include "common/formats/parquet_pages.h"

#include <math.h>

enum { BIT_PACKED_GROUP_SIZE = 8, MIN_DICTIONARY_RUN_LENGTH = 2 };

void parquet_page_encoder_init(ParquetPageEncoder *encoder, const QueryResult *result)
{
    Buffer empty_buffer = {.budget = result->budget};
    uint32_t *item_entries =
        budget_alloc0(result->budget, dictionary_get_size(result->items), sizeof *item_entries);
    *encoder =
        (ParquetPageEncoder){result, empty_buffer, empty_buffer, 0, item_entries, empty_buffer};
}

void parquet_page_encoder_clear(ParquetPageEncoder *encoder)
{
    buffer_clear(&encoder->dictionary);
    buffer_clear(&encoder->page);
    buffer_clear(&encoder->dictionary_items);
    budget_free(encoder->item_entries);
}

static inline void store_little_endian(uint8_t *out, uint64_t value)
{
    memcpy(out, &(uint64_t){GUINT64_TO_LE(value)}, sizeof value);
}

/* Appends to `out` the lowest `n_bytes` bytes of `value`. */
static inline void put_integer(Buffer *out, uint64_t value, size_t n_bytes)
{
    uint8_t *cursor = buffer_reserve(out, sizeof value);
    if (cursor == nullptr)
        return;
    store_little_endian(cursor, value);
    out->size += n_bytes;
}

static void put_string(Buffer *out, const char *text)
{
    put_integer(out, strlen(text), sizeof(uint32_t));
    buffer_append(out, text, strlen(text));
}

/* Appends to `out` a run that repeats `value`, of `bit_width` bits, `length` times. */
static inline void put_repeated_run(Buffer *out, uint32_t value, unsigned bit_width, size_t length)
{
    buffer_put_varint(out, length << 1);
    put_integer(out, value, (bit_width + 7) / 8);
}

/*
 * Appends to `out` a bit-packed run of `length` values of `bit_width` bits, with every byte set to
 * `fill_byte`. Returns the address of the values, followed by eight writable bytes, or nullptr.
 */
static uint8_t *put_bit_packed_run(Buffer *out, size_t length, unsigned bit_width, int fill_byte)
{
    size_t n_groups = (length + BIT_PACKED_GROUP_SIZE - 1) / BIT_PACKED_GROUP_SIZE;
    buffer_put_varint(out, n_groups << 1 | 1);
    uint8_t *values = buffer_reserve(out, n_groups * bit_width + sizeof(uint64_t));
    if (values == nullptr)
        return nullptr;
    out->size += n_groups * bit_width;
    return memset(values, fill_byte, n_groups * bit_width);
}

/* Reserves the length prefix of a sequence of levels, and returns its offset in `page`. */
static size_t begin_levels(Buffer *page)
{
    size_t offset = page->size;
    put_integer(page, 0, sizeof(uint32_t));
    return offset;
}

static void end_levels(Buffer *page, size_t prefix_offset)
{
    uint32_t length = GUINT32_TO_LE(page->size - prefix_offset - sizeof length);
    if (!page->has_failed)
        memcpy(page->data + prefix_offset, &length, sizeof length);
}

/* Moves the dictionary page, if it has entries, and the data page from `encoder` to `out`. */
static ParquetChunk flush_pages(ParquetPageEncoder *encoder, size_t n_values, Buffer *out)
{
    size_t start = out->size;
    bool has_dictionary = encoder->n_dictionary_entries > 0;
    if (MAX(MAX(encoder->dictionary.size, encoder->page.size), n_values) > INT32_MAX)
        budget_stop(out->budget, g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                             "a Parquet page exceeds the format's limit of 2 GiB; "
                                             "set --max-size, or use --format csv"));
    if (has_dictionary) {
        parquet_put_dictionary_page_header(out, (uint32_t)encoder->dictionary.size,
                                           encoder->n_dictionary_entries);
        buffer_append(out, encoder->dictionary.data, encoder->dictionary.size);
    }
    size_t dictionary_page_bytes = out->size - start;
    parquet_put_data_page_header(out, (uint32_t)encoder->page.size, (uint32_t)n_values,
                                 has_dictionary ? PARQUET_RLE_DICTIONARY : PARQUET_PLAIN);
    buffer_append(out, encoder->page.data, encoder->page.size);
    encoder->dictionary.size = encoder->page.size = encoder->n_dictionary_entries = 0;
    return (ParquetChunk){n_values, dictionary_page_bytes, out->size - start};
}

/*
 * The repetition level is 0 for the first element of a list, and the definition level of an element
 * is 1. An empty list has one entry in which both levels are 0.
 */
static void put_list_levels(Buffer *page, const Itemset *lists, size_t n_rows, size_t level_count)
{
    size_t prefix_offset = begin_levels(page);
    uint8_t *levels = put_bit_packed_run(page, level_count, 1, UINT8_MAX);
    for (size_t row = 0, position = 0; levels != nullptr && row < n_rows;
         position += MAX(lists[row].size, 1), row++)
        levels[position / 8] &= (uint8_t)~(1U << position % 8);
    end_levels(page, prefix_offset);
    prefix_offset = begin_levels(page);
    for (size_t row = 0; row < n_rows;) {
        bool has_elements = lists[row].size > 0;
        size_t run_length = 0;
        for (; row < n_rows && (lists[row].size > 0) == has_elements; row++)
            run_length += MAX(lists[row].size, 1);
        put_repeated_run(page, has_elements, 1, run_length);
    }
    end_levels(page, prefix_offset);
}

/*
 * In a list of lists, the repetition level is 0 for the first item of a row, 1 for the first item
 * of another inner list, and otherwise 2. Every definition level is 2.
 */
static void put_nested_list_levels(Buffer *page, const Itemset *lists, size_t n_rows,
                                   size_t n_values)
{
    enum { MAX_LEVEL = 2, LEVEL_BITS = 2 };
    size_t prefix_offset = begin_levels(page);
    uint8_t *levels = put_bit_packed_run(page, n_values, LEVEL_BITS, 0);
    for (size_t row = 0, bit = 0; levels != nullptr && row < n_rows; row++) {
        for (uint32_t i = 0; i < lists[row].size; i++, bit += LEVEL_BITS) {
            unsigned level =
                i == 0 ? 0 : MAX_LEVEL - sequence_element_is_event_start(lists[row].items[i]);
            levels[bit / 8] |= (uint8_t)(level << bit % 8);
        }
    }
    end_levels(page, prefix_offset);
    prefix_offset = begin_levels(page);
    put_repeated_run(page, MAX_LEVEL, LEVEL_BITS, n_values);
    end_levels(page, prefix_offset);
}

[[gnu::noinline]] static uint32_t add_dictionary_item(ParquetPageEncoder *encoder,
                                                      const ParquetLeaf *leaf, uint32_t item)
{
    put_string(&encoder->dictionary,
               flat_column_get_item_text(leaf->flat_column, encoder->result, item));
    buffer_append(&encoder->dictionary_items, &item, sizeof item);
    return encoder->item_entries[item] = ++encoder->n_dictionary_entries;
}

/* Appends the dictionary indexes of the items in `lists`. The dictionary has only those items. */
static void put_item_indexes(ParquetPageEncoder *encoder, const ParquetLeaf *leaf,
                             const Itemset *lists, size_t n_rows, size_t n_values)
{
    unsigned bit_width = g_bit_storage(MIN(dictionary_get_size(encoder->result->items), n_values));
    put_integer(&encoder->page, bit_width, 1);
    uint8_t *cursor = put_bit_packed_run(&encoder->page, n_values, bit_width, 0);
    uint32_t *item_entries = encoder->item_entries;
    size_t stride = leaf->n_members;
    bool is_nested = parquet_leaf_is_nested(leaf);
    uint64_t pending_bits = 0;
    unsigned n_pending_bits = 0;
    for (size_t row = 0; cursor != nullptr && row < n_rows; row++) {
        const uint32_t *items = lists[row].items + leaf->member_index;
        for (size_t i = 0, end = lists[row].size * stride; i < end; i += stride) {
            uint32_t item = is_nested ? sequence_element_get_item(items[i]) : items[i];
            uint32_t entry = item_entries[item];
            if (G_UNLIKELY(entry == 0))
                entry = add_dictionary_item(encoder, leaf, item);
            pending_bits |= (uint64_t)(entry - 1) << n_pending_bits;
            n_pending_bits += bit_width;
            store_little_endian(cursor, pending_bits);
            cursor += n_pending_bits / 8;
            pending_bits >>= n_pending_bits & ~7U;
            n_pending_bits %= 8;
        }
    }
    const uint32_t *dictionary_items = (const uint32_t *)encoder->dictionary_items.data;
    for (size_t i = 0; i < encoder->dictionary_items.size / sizeof *dictionary_items; i++)
        item_entries[dictionary_items[i]] = 0;
    encoder->dictionary_items.size = 0;
}

ParquetChunk parquet_encode_lists(ParquetPageEncoder *encoder, const ParquetLeaf *leaf,
                                  const Itemset *lists, size_t n_rows, Buffer *out)
{
    size_t n_values = 0;
    size_t level_count = 0;
    for (size_t row = 0; row < n_rows; row++) {
        n_values += lists[row].size;
        level_count += MAX(lists[row].size, 1);
    }
    (parquet_leaf_is_nested(leaf) ? put_nested_list_levels : put_list_levels)(&encoder->page, lists,
                                                                              n_rows, level_count);
    if (leaf->type == PARQUET_BYTE_ARRAY && n_values > 0)
        put_item_indexes(encoder, leaf, lists, n_rows, n_values);
    for (size_t row = 0; leaf->type == PARQUET_INT32 && row < n_rows; row++) {
        for (size_t i = 0; i < lists[row].size; i++)
            put_integer(&encoder->page, lists[row].items[i * leaf->n_members + leaf->member_index],
                        sizeof(uint32_t));
    }
    return flush_pages(encoder, level_count, out);
}

/* Appends to `out` the plain encoding of `value` in the type of `leaf`. */
static inline void put_value(Buffer *out, const QueryResult *result, const ParquetLeaf *leaf,
                             double value)
{
    uint64_t bits = 0;
    if (leaf->type == PARQUET_DOUBLE)
        memcpy(&bits, &value, sizeof bits);
    else
        bits = (uint64_t)(int64_t)value;
    if (leaf->type == PARQUET_BYTE_ARRAY)
        put_string(out, column_get_name_by_index(&leaf->flat_column->column, result, bits));
    else
        put_integer(out, bits, sizeof bits);
}

/* The definition level is 0 for a null, and otherwise 1. */
static void put_null_levels(Buffer *page, const ValueRun *runs, size_t n_runs)
{
    size_t prefix_offset = begin_levels(page);
    for (size_t i = 0; i < n_runs;) {
        bool is_null = isnan(runs[i].value);
        size_t length = 0;
        for (; i < n_runs && (bool)isnan(runs[i].value) == is_null; i++)
            length += runs[i].length;
        put_repeated_run(page, !is_null, 1, length);
    }
    end_levels(page, prefix_offset);
}

ParquetChunk parquet_encode_runs(ParquetPageEncoder *encoder, const ParquetLeaf *leaf,
                                 const ValueRun *runs, size_t n_runs, size_t n_rows, Buffer *out)
{
    if (leaf->type == PARQUET_DOUBLE)
        put_null_levels(&encoder->page, runs, n_runs);
    /* Each run has its own dictionary entry, which avoids a hash lookup. */
    bool use_dictionary = n_runs * MIN_DICTIONARY_RUN_LENGTH <= n_rows;
    unsigned bit_width = g_bit_storage(n_runs);
    for (size_t i = 0; i < n_runs; i++) {
        if (isnan(runs[i].value))
            continue;
        for (size_t row = 0; !use_dictionary && row < runs[i].length; row++)
            put_value(&encoder->page, encoder->result, leaf, runs[i].value);
        if (!use_dictionary)
            continue;
        if (encoder->n_dictionary_entries == 0)
            put_integer(&encoder->page, bit_width, 1);
        put_value(&encoder->dictionary, encoder->result, leaf, runs[i].value);
        put_repeated_run(&encoder->page, encoder->n_dictionary_entries++, bit_width,
                         runs[i].length);
    }
    return flush_pages(encoder, n_rows, out);
}
