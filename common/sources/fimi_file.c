/*
 * Parsing takes up to a third of the mining time, so bytes are not examined individually: a bit
 * mask marks the separators in each 64-byte block, and a token of up to 7 bytes is looked up as one
 * integer.
 */
#include "common/sources/fimi_file.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/base/out_of_memory.h"
#include "common/sources/comment_row.h"
#include "common/sources/file_format.h"
#include "common/sources/title_detection.h"
#include "common/sources/word_table.h"
#include "common/text/byte_mask.h"

enum {
    BLOCK_BYTES = BYTE_MASK_BYTES,
    CHUNK_BYTES = TEXT_FILE_CHUNK_BYTES,
    MAX_TOKEN_PROBES = 16,
    MIN_SLOT_INDEX_BITS = 10,
    /* In a table with fewer index bits than this, collisions cost more than cache misses. */
    MAX_SPARSE_BITS = 15,
};

typedef struct {
    /* A short token and its length, packed into 64 bits. Zero marks an empty slot. */
    uint64_t packed_token;
    uint32_t item;
} TokenSlot;

typedef struct {
    const TextFile *file;
    SegmentBuilder *builder;
    Budget *budget;
    /*
     * A hash table that caches the item ids of short tokens, to avoid lookups in the builder's
     * dictionary.
     */
    TokenSlot *slots;
    unsigned slot_index_bits;
    size_t n_cached_tokens;
    char *chunk;
    uint64_t offset;   /* File offset of `chunk`. */
    uint32_t *items;   /* The items of the current line that lie in this chunk. */
    bool is_line_open; /* True if an earlier chunk contained tokens of the current line. */
} Scanner;

typedef struct {
    const TextFile *file;
    uint64_t begin; /* File offset after any leading comments. */
    Budget *budget;
} FimiJob;

static inline uint64_t pack_token(const char *token, size_t length)
{
    uint64_t bytes = 0;
    memcpy(&bytes, token, sizeof bytes);
    return GUINT64_FROM_LE(bytes) << (-8 * length & 63) | length;
}

static inline size_t get_home_slot(uint64_t packed_token, unsigned slot_index_bits)
{
    return (packed_token ^ packed_token >> 29) * UINT64_C(0x9e3779b97f4a7c15) >>
           (64 - slot_index_bits);
}

/*
 * Returns the slot of `packed_token` or an empty slot. Returns nullptr after MAX_TOKEN_PROBES
 * probes, which bounds the cost of collisions.
 */
static TokenSlot *probe_cache(const Scanner *scanner, uint64_t packed_token)
{
    TokenSlot *slot = &scanner->slots[get_home_slot(packed_token, scanner->slot_index_bits)];
    for (const TokenSlot *end = slot + MAX_TOKEN_PROBES; slot < end; slot++) {
        if (slot->packed_token == packed_token || slot->packed_token == 0)
            return slot;
    }
    return nullptr;
}

static bool resize_cache(Scanner *scanner, unsigned slot_index_bits, GError **error)
{
    budget_auto TokenSlot *old_slots = scanner->slots;
    size_t n_old_slots =
        old_slots != nullptr ? ((size_t)1 << scanner->slot_index_bits) + MAX_TOKEN_PROBES : 0;
    scanner->slot_index_bits = slot_index_bits;
    scanner->slots = budget_alloc(
        scanner->budget, ((size_t)1 << slot_index_bits) + MAX_TOKEN_PROBES, sizeof *old_slots);
    if (scanner->slots == nullptr) {
        budget_check(scanner->budget, error);
        return false;
    }
    memset(scanner->slots, 0,
           (((size_t)1 << slot_index_bits) + MAX_TOKEN_PROBES) * sizeof *old_slots);
    for (size_t i = 0; i < n_old_slots; i++) {
        TokenSlot *slot = old_slots[i].packed_token != 0
                              ? probe_cache(scanner, old_slots[i].packed_token)
                              : nullptr;
        if (slot != nullptr)
            *slot = old_slots[i];
    }
    return true;
}

static void add_error_location(const Scanner *scanner, const char *token, GError **error)
{
    text_file_add_error_location(scanner->file,
                                 scanner->offset + (uint64_t)(token - scanner->chunk), error);
}

G_GNUC_NO_INLINE static uint32_t look_up_token(Scanner *scanner, const char *token, size_t length,
                                               GError **error)
{
    TokenSlot *slot =
        length < sizeof(uint64_t) ? probe_cache(scanner, pack_token(token, length)) : nullptr;
    if (slot != nullptr && slot->packed_token != 0)
        return slot->item;
    uint32_t item = (slot != nullptr ? segment_builder_intern_item : segment_builder_get_item_id)(
        scanner->builder, token, length, error);
    if (item == SEGMENT_INVALID_ITEM) {
        add_error_location(scanner, token, error);
    } else if (slot != nullptr) {
        *slot = (TokenSlot){pack_token(token, length), item};
        unsigned load_shift = scanner->slot_index_bits < MAX_SPARSE_BITS ? 4 : 1;
        if (++scanner->n_cached_tokens > (size_t)1 << (scanner->slot_index_bits - load_shift) &&
            !resize_cache(scanner, scanner->slot_index_bits + (load_shift > 1 ? 2 : 1), error))
            return SEGMENT_INVALID_ITEM;
    }
    return item;
}

static bool end_line(Scanner *scanner, size_t n_items, GError **error)
{
    if (n_items == 0 && !scanner->is_line_open)
        return true;
    scanner->is_line_open = false;
    return segment_builder_put_items(scanner->builder, scanner->items, n_items, error) &&
           segment_builder_end_basket(scanner->builder, error);
}

/*
 * Scans `size` bytes. Returns the start of the token that is truncated by the end of the chunk, or
 * nullptr on failure.
 */
static const char *scan_chunk(Scanner *scanner, size_t size, GError **error)
{
    const char *token = scanner->chunk;
    uint32_t *out = scanner->items;
    const TokenSlot *slots = scanner->slots;
    unsigned slot_index_bits = scanner->slot_index_bits;
    memset(scanner->chunk + size, 'x', BLOCK_BYTES);
    for (const char *block = token, *end = token + size; block < end; block += BLOCK_BYTES) {
        for (uint64_t mask = byte_mask_find_separators(block, ' ', '\t'); mask != 0;
             mask &= mask - 1) {
            const char *separator = block + __builtin_ctzll(mask);
            size_t length = (size_t)(separator - token);
            if (G_LIKELY(length > 0)) {
                uint64_t packed_token = pack_token(token, length);
                const TokenSlot *slot = &slots[get_home_slot(packed_token, slot_index_bits)];
                *out = slot->item;
                if (G_UNLIKELY(slot->packed_token != packed_token ||
                               length >= sizeof packed_token)) {
                    *out = look_up_token(scanner, token, length, error);
                    if (*out == SEGMENT_INVALID_ITEM)
                        return nullptr;
                    slots = scanner->slots;
                    slot_index_bits = scanner->slot_index_bits;
                }
                out++;
            }
            token = separator + 1;
            if (G_UNLIKELY(*separator != ' ') && (*separator == '\n' || *separator == '\r')) {
                if (!end_line(scanner, (size_t)(out - scanner->items), error))
                    return nullptr;
                out = scanner->items;
            }
        }
    }
    size_t n_items = (size_t)(out - scanner->items);
    scanner->is_line_open |= n_items > 0;
    return segment_builder_put_items(scanner->builder, scanner->items, n_items, error) ? token
                                                                                       : nullptr;
}

static bool scan_range(Scanner *scanner, uint64_t end, GError **error)
{
    uint64_t begin = scanner->offset;
    while (scanner->offset < end) {
        size_t size = MIN(CHUNK_BYTES, end - scanner->offset);
        if (!text_file_read(scanner->file, scanner->offset, scanner->chunk, size, error))
            return false;
        if (scanner->offset + size == end)
            scanner->chunk[size++] = '\n';
        const char *unconsumed_text = scan_chunk(scanner, size, error);
        if (unconsumed_text == nullptr || !budget_check(scanner->budget, error))
            return false;
        if (unconsumed_text == scanner->chunk) {
            error_set(error, ERROR_BAD_DATA, "an item exceeds the limit of %d bytes",
                      ITEM_MAX_BYTES);
            add_error_location(scanner, unconsumed_text, error);
            return false;
        }
        if (scanner->offset == begin &&
            !segment_builder_preallocate(scanner->builder, (double)size / (double)(end - begin),
                                         error))
            return false;
        scanner->offset += (uint64_t)(unconsumed_text - scanner->chunk);
    }
    return true;
}

static bool read_part(void *context, size_t index, size_t n_parts, SegmentBuilder *builder,
                      GError **error)
{
    const FimiJob *job = context;
    const TextFile *file = job->file;
    g_autofree char *chunk = g_malloc(CHUNK_BYTES + 1 + BLOCK_BYTES);
    g_autofree uint32_t *items = g_try_new(uint32_t, CHUNK_BYTES / 2 + 1);
    if (items == nullptr)
        return out_of_memory_report(error, "reading the file");
    Scanner scanner = {.file = file,
                       .builder = builder,
                       .budget = job->budget,
                       .chunk = chunk,
                       .offset = text_file_find_part_start(file, job->begin, index, n_parts),
                       .items = items};
    bool ok = resize_cache(&scanner, MIN_SLOT_INDEX_BITS, error) &&
              scan_range(&scanner, text_file_find_part_start(file, job->begin, index + 1, n_parts),
                         error);
    budget_free(scanner.slots);
    return ok;
}

static Snapshot *read_from_offset(const TextFile *file, size_t skipped_bytes,
                                  const ReadContext *read_context, GError **error)
{
    FimiJob job = {file, file->begin + skipped_bytes, read_context->budget};
    return read_context_read_parts(read_context,
                                   text_file_count_parts(file, job.begin, read_context->threads),
                                   read_part, &job, error);
}

static Snapshot *read_baskets(const TextFile *file, const ReadContext *read_context, GError **error)
{
    g_autoptr(GString) head = text_file_peek(file, file->begin, ITEM_MAX_BYTES, error);
    if (head == nullptr)
        return nullptr;
    const char *start = head->str;
    while (!comment_row_is_mark_literal(read_context->spec) && g_str_has_prefix(start, "# ") &&
           strpbrk(start, "\r\n") != nullptr) {
        start += strcspn(start, "\r\n");
        start += strspn(start, "\r\n");
    }
    const char *note = start > head->str ? "the comment lines at the top were skipped" : nullptr;
    Snapshot *snapshot = read_from_offset(file, (size_t)(start - head->str), read_context, error);
    size_t n_title_lines =
        snapshot != nullptr
            ? title_detection_count_lines(snapshot, file, file->begin + (size_t)(start - head->str),
                                          read_context->spec)
            : 0;
    for (size_t i = 0; start != nullptr && i < n_title_lines; i++)
        start = strpbrk(start + strspn(start, " \t\r\n"), "\r\n");
    if (n_title_lines > 0 && start != nullptr) {
        snapshot_unref(snapshot);
        snapshot = read_from_offset(file, (size_t)(start - head->str), read_context, error);
        note = FIMI_FILE_TITLE_NOTE;
    }
    if (snapshot != nullptr && note != nullptr)
        g_ptr_array_add(snapshot->notes, g_strdup(note));
    return snapshot;
}

/*
 * Returns whether an item starts with a quotation mark or contains a no-break space, which has been
 * normalized to a space. The fast scanner handles neither.
 */
static bool requires_quote_parsing(const Snapshot *snapshot, const SourceSpec *spec)
{
    for (uint32_t id = 0; id < dictionary_get_size(snapshot->items); id++) {
        const char *item = dictionary_get_text(snapshot->items, id);
        if (item[0] == '"' || item[0] == '\'' || strchr(item, ' ') != nullptr)
            return !source_spec_uses_legacy_rules(spec);
    }
    return false;
}

/* Sets `*is_plain` to whether every word of `file` is an item, as the fast scanner assumes. */
static bool verify_plain_items(const TextFile *file, Snapshot *snapshot,
                               const ReadContext *read_context, bool *is_plain, GError **error)
{
    const SourceSpec *spec = read_context->spec;
    *is_plain = !requires_quote_parsing(snapshot, spec);
    return !*is_plain || source_spec_uses_legacy_rules(spec) ||
           !source_spec_allows_inference(spec) ||
           word_table_verify_plain(file, snapshot, read_context, is_plain, error);
}

Snapshot *fimi_file_read_from(const TextFile *file, uint64_t begin, const ReadContext *read_context,
                              GError **error)
{
    g_autoptr(Snapshot) snapshot = read_from_offset(file, begin - file->begin, read_context, error);
    if (snapshot == nullptr)
        return nullptr;
    TextFile remaining_text = *file;
    remaining_text.begin = begin;
    bool is_plain = true;
    if (!verify_plain_items(&remaining_text, snapshot, read_context, &is_plain, error))
        return nullptr;
    if (is_plain)
        return g_steal_pointer(&snapshot);
    g_autoptr(SourceSpec) spec = source_spec_copy(read_context->spec);
    source_spec_set(spec, "layout", "baskets", nullptr);
    source_spec_set(spec, "header", "no", nullptr);
    ReadContext basket_context = *read_context;
    basket_context.spec = spec;
    g_autoptr(GPtrArray) parts = word_table_read(&remaining_text, &basket_context, error);
    return parts != nullptr ? snapshot_ref(((SourcePart *)parts->pdata[0])->snapshot) : nullptr;
}

static bool check_settings(const SourceSpec *spec, GError **error)
{
    const char *description = "a FIMI file; if the file is a table, specify --delimiter";
    return source_options_check_unset(spec, SETTING_ITEM_SEPARATOR, SETTING_TIME_COLUMN,
                                      description, error) &&
           source_options_check_unset(spec, SETTING_BINS, SETTING_WHERE, description, error);
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    if (!check_settings(read_context->spec, error)) {
        g_prefix_error(error, "%s: ", file->name);
        return nullptr;
    }
    bool is_plain = true;
    if (!source_spec_uses_legacy_rules(read_context->spec) &&
        !word_table_test_plain(file, read_context, &is_plain, error))
        return nullptr;
    if (!is_plain)
        return word_table_read(file, read_context, error);
    g_autoptr(Snapshot) snapshot = read_baskets(file, read_context, error);
    if (snapshot == nullptr || !verify_plain_items(file, snapshot, read_context, &is_plain, error))
        return nullptr;
    if (!is_plain) {
        if (requires_quote_parsing(snapshot, read_context->spec))
            read_report_add_detail(read_context->report, "quoted items");
        g_clear_pointer(&snapshot, snapshot_unref);
        return word_table_read(file, read_context, error);
    }
    if (!title_detection_check_first_basket(snapshot, read_context, true, error))
        return nullptr;
    read_context->report->layout = "baskets";
    read_context->report->n_rows = snapshot->n_baskets;
    return read_context_wrap_snapshot(g_steal_pointer(&snapshot));
}

/* FIMI has no `detect` function, because it is the format of every file that matches no other. */
const FileFormat fimi_file_format = {
    .display_name = "FIMI", .content = CONTENT_TABLE, .read = read_file};
