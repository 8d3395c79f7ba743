#include "common/sources/upload_file.h"

#include "common/base/error.h"
#include "common/sources/connectors/file_fingerprint.h"
#include "common/sources/file_source.h"
#include "common/sources/fimi_file.h"
#include "common/sources/table_layout.h"

bool upload_file_accepts_option(const char *option)
{
    for (SourceOptionId setting = SETTING_SOURCE_FORMAT; setting <= SETTING_TO_LABEL; setting++) {
        if (strcmp(source_spec_get_option(setting)->name, option) == 0)
            return !source_spec_get_option(setting)->is_path;
    }
    return false;
}

SourceSpec *upload_file_parse_spec(const GPtrArray *settings, GError **error)
{
    g_autoptr(SourceSpec) spec = source_spec_new();
    for (guint i = 0; i < settings->len; i += 2) {
        const char *name = settings->pdata[i];
        if (!upload_file_accepts_option(name)) {
            error_set(error, ERROR_BAD_REQUEST, "\"%s\" is not an option of an upload", name);
            return nullptr;
        }
        if (!source_spec_set(spec, name, settings->pdata[i + 1], error))
            return nullptr;
    }
    return g_steal_pointer(&spec);
}

/*
 * Copies the options from `first` to `last` of `site_spec` into `spec`. With `should_override`,
 * repeatable options are extended and others are overwritten; otherwise only unset options are
 * filled in.
 */
static void merge_options(SourceSpec *spec, const SourceSpec *site_spec, SourceOptionId first,
                          SourceOptionId last, bool should_override)
{
    for (SourceOptionId setting = first; site_spec != nullptr && setting <= last; setting++) {
        if (!should_override && source_option_get_string(spec, setting) != nullptr)
            continue;
        for (const char *const *value = source_option_get_list(site_spec, setting);
             *value != nullptr; value++)
            source_spec_set(spec, source_spec_get_option(setting)->name, *value, nullptr);
    }
}

static bool has_conflicting_layout(const SourceSpec *sender_spec, const SourceSpec *site_spec)
{
    return site_spec != nullptr &&
           source_option_get_string(sender_spec, SETTING_LAYOUT) != nullptr &&
           table_layout_from_spec(site_spec) != LAYOUT_UNKNOWN &&
           table_layout_from_spec(site_spec) != table_layout_from_spec(sender_spec);
}

static Snapshot *read_snapshot(const TextFile *file, const SourceSpec *spec, unsigned threads,
                               Budget *budget, GError **error)
{
    if (source_option_get_string(spec, SETTING_SITE_COLUMN) != nullptr &&
        source_option_get_string(spec, SETTING_SITE_VALUE) == nullptr) {
        error_set(error, ERROR_BAD_REQUEST,
                  "site-column requires site-value, because an upload targets one site");
        return nullptr;
    }
    g_autoptr(ReadContext) read_context =
        read_context_new(spec, file->name, threads, budget, error);
    if (read_context == nullptr) {
        /* Errors may quote the sender's own rows, but not the rows of the site's code map. */
        if (error != nullptr)
            error_strip_data_lines(*error);
        return nullptr;
    }
    g_autoptr(GPtrArray) parts = file_source_read(file, read_context, error);
    Snapshot *snapshot =
        parts != nullptr ? snapshot_ref(((SourcePart *)parts->pdata[0])->snapshot) : nullptr;
    if (snapshot != nullptr && source_option_get_string(spec, SETTING_SITE_VALUE) != nullptr)
        g_ptr_array_add(snapshot->notes,
                        g_strdup("only the rows that match this site's site-value are imported"));
    return snapshot;
}

Snapshot *upload_file_read(int fd, const char *name, const SourceSpec *sender_spec,
                           const SourceSpec *site_spec, unsigned threads, Budget *budget,
                           GError **error)
{
    g_autoptr(SourceSpec) spec = source_spec_copy(sender_spec);
    merge_options(spec, site_spec, SETTING_IGNORE_ITEM, SETTING_CODE_MAP, true);
    merge_options(spec, site_spec, SETTING_TRANSACTION_ELEMENT, SETTING_EDGE_LABEL, false);
    merge_options(spec, site_spec, SETTING_MAX_SOURCE_MIB, SETTING_MAX_SOURCE_MIB, true);
    g_autoptr(TextFile) file = text_file_from_fd(
        fd, name, read_context_get_text_options(&(ReadContext){.spec = spec}), budget, error);
    if (file == nullptr)
        return nullptr;
    const FileFormat *format = file_source_detect_format(file, spec, error);
    if (format == nullptr)
        return nullptr;
    if (format->content == CONTENT_TABLE && format != &fimi_file_format &&
        !has_conflicting_layout(sender_spec, site_spec)) {
        merge_options(spec, site_spec, SETTING_DELIMITER, SETTING_ITEM_SYNTAX, false);
        merge_options(spec, site_spec, SETTING_GRAPH_COLUMN, SETTING_TO_LABEL, false);
    }
    return read_snapshot(file, spec, threads, budget, error);
}

/*
 * The default chunk size. A snapshot uses up to 16 times the size of its text, if all items are
 * distinct.
 */
constexpr size_t UPLOAD_CHUNK_BYTES = 256 << 10;
/*
 * The chunk size if the first line may be a title. A line is a title only if its items never recur,
 * which cannot be determined from a small chunk.
 */
constexpr size_t TITLE_DETECTION_CHUNK_BYTES = 16 << 20;
constexpr uint32_t MIN_TITLE_DETECTION_BASKETS = 16;

/*
 * Reads about `chunk_bytes` of complete lines starting at `*offset`, and advances `*offset`. The
 * read is single-threaded, which preserves the file order of the baskets in every layout.
 */
static Snapshot *read_chunk(const TextFile *file, const ReadContext *read_context,
                            size_t chunk_bytes, uint64_t *offset, GError **error)
{
    uint64_t begin = *offset;
    TextFile truncated_file = *file;
    *offset = truncated_file.end =
        text_file_find_part_start(file, begin, 1, (file->end - begin) / chunk_bytes + 1);
    return begin == file->begin
               ? read_snapshot(&truncated_file, read_context->spec, 1, read_context->budget, error)
               : fimi_file_read_from(&truncated_file, begin, read_context, error);
}

static size_t select_chunk_size(const TextFile *file, const ReadContext *read_context)
{
    if (file->end < UPLOAD_CHUNK_BYTES ||
        file_source_detect_format(file, read_context->spec, nullptr) != &fimi_file_format)
        return SIZE_MAX;
    g_autoptr(Snapshot) first_chunk =
        read_chunk(file, read_context, UPLOAD_CHUNK_BYTES, &(uint64_t){file->begin}, nullptr);
    /* Chunks after the first are read as plain baskets, whose report has no details. */
    if (first_chunk != nullptr && first_chunk->read_report->details->len > 0)
        return SIZE_MAX;
    bool may_have_title = first_chunk == nullptr ||
                          first_chunk->n_baskets < MIN_TITLE_DETECTION_BASKETS ||
                          g_ptr_array_find_with_equal_func(first_chunk->notes, FIMI_FILE_TITLE_NOTE,
                                                           g_str_equal, nullptr);
    return may_have_title ? TITLE_DETECTION_CHUNK_BYTES : UPLOAD_CHUNK_BYTES;
}

/*
 * Reads `file` in chunks of `chunk_bytes` and passes each chunk to `sink`. If `sink` is nullptr,
 * only validates the file.
 */
static bool scan_chunks(const TextFile *file, const ReadContext *read_context, size_t chunk_bytes,
                        const ChunkSink *sink, GError **error)
{
    uint64_t offset = file->begin;
    do {
        g_autoptr(Snapshot) chunk = read_chunk(file, read_context, chunk_bytes, &offset, error);
        if (chunk == nullptr || (sink != nullptr && !sink->consume(sink->context, chunk, error)))
            return false;
    } while (offset < file->end);
    return true;
}

bool upload_file_read_chunks(int fd, const char *name, const SourceSpec *spec,
                             const ChunkSink *sink, Budget *budget, GError **error)
{
    g_autoptr(TextFile) file = text_file_from_fd(
        fd, name, read_context_get_text_options(&(ReadContext){.spec = spec}), budget, error);
    g_autoptr(ReadContext) read_context =
        file != nullptr ? read_context_new(spec, name, 1, budget, error) : nullptr;
    if (read_context == nullptr)
        return false;
    size_t chunk_bytes = select_chunk_size(file, read_context);
    return (file->end < chunk_bytes ||
            scan_chunks(file, read_context, chunk_bytes, nullptr, error)) &&
           scan_chunks(file, read_context, chunk_bytes, sink, error);
}

char *upload_file_get_map_fingerprint(const SourceSpec *site_spec)
{
    const char *map_path =
        site_spec != nullptr ? source_option_get_string(site_spec, SETTING_CODE_MAP) : nullptr;
    return map_path != nullptr ? file_fingerprint_compute_stable(map_path) : g_strdup("");
}
