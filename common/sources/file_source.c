#include "common/sources/file_source.h"

#include "common/base/error.h"
#include "common/sources/explicit_reading.h"

enum { HEAD_BYTES = 4096, MAX_FENCE_BYTES = 32 };

#define FORMAT_ADDRESS(name) &name##_file_format,

/* The supported file formats, in the same order as the choices of the "source-format" option. */
static const FileFormat *const formats[] = {FOR_EACH_FILE_FORMAT(FORMAT_ADDRESS)};

/* The formats that release 0.1.0 detects; see source_spec_set_legacy_rules(). */
static const FileFormat *const legacy_formats[] = {&gspan_file_format, &graphml_file_format,
                                                   &xml_file_format, &csv_file_format,
                                                   &fimi_file_format};

/* These signatures are checked only if one of the `legacy_formats` would read the file. */
static const struct {
    const char *magic, *description;
} unsupported_formats[] = {
    {"SQLite format 3", "an SQLite database; convert it to graphs with `fedmine mapping`, or "
                        "specify a query with --sql"},
    {"\xd0\xcf\x11\xe0",
     "an xls or encrypted workbook; save it as xlsx without a password, or as CSV"},
};

bool file_format_has_extension(const char *path, const char *extension)
{
    g_autofree char *name = g_ascii_strdown(path, -1);
    const char *const compression_suffixes[] = {".gz", ".xz", ".zst", ".bz2", nullptr};
    char *last_suffix = strrchr(name, '.');
    if (last_suffix != nullptr && g_strv_contains(compression_suffixes, last_suffix))
        *last_suffix = '\0';
    return g_str_has_suffix(name, extension);
}

static bool has_format_extension(const char *path, const FileFormat *format)
{
    for (const char *const *extension = format->extensions;
         extension != nullptr && *extension != nullptr; extension++) {
        if (file_format_has_extension(path, *extension))
            return true;
    }
    return false;
}

bool file_source_is_text(const char *path)
{
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++) {
        if (has_format_extension(path, formats[i]))
            return true;
    }
    return file_format_has_extension(path, ".zip") || file_format_has_extension(path, ".dat") ||
           file_format_has_extension(path, ".txt") || strcmp(path, "-") == 0;
}

static FormatMatch match_format(const FileFormat *format, const FormatProbe *probe)
{
    if (format->signature != nullptr && g_str_has_prefix(probe->head->str, format->signature))
        return FORMAT_MATCH_SIGNATURE;
    FormatMatch match = format->detect != nullptr ? format->detect(probe) : FORMAT_MATCH_NONE;
    return has_format_extension(probe->file->name, format) ? MAX(match, FORMAT_MATCH_EXTENSION)
                                                           : match;
}

static const FileFormat *find_best_format(const FormatProbe *probe)
{
    unsigned choice = source_option_get_choice(probe->spec, SETTING_SOURCE_FORMAT);
    if (choice > 0)
        return formats[choice - 1];
    bool is_legacy = source_spec_uses_legacy_rules(probe->spec);
    const FileFormat *best_format = &fimi_file_format;
    FormatMatch best_match = FORMAT_MATCH_NONE;
    for (size_t i = 0; i < (is_legacy ? G_N_ELEMENTS(legacy_formats) : G_N_ELEMENTS(formats));
         i++) {
        const FileFormat *format = is_legacy ? legacy_formats[i] : formats[i];
        FormatMatch match = match_format(format, probe);
        best_format = match > best_match ? format : best_format;
        best_match = MAX(best_match, match);
    }
    return best_format;
}

static bool is_legacy_format(const FileFormat *format)
{
    for (size_t i = 0; i < G_N_ELEMENTS(legacy_formats); i++) {
        if (legacy_formats[i] == format)
            return true;
    }
    return false;
}

static bool check_file_signature(const FormatProbe *probe, const FileFormat *format, GError **error)
{
    const GString *head = probe->head;
    for (size_t i = 0; is_legacy_format(format) && i < G_N_ELEMENTS(unsupported_formats); i++) {
        if (g_str_has_prefix(head->str, unsupported_formats[i].magic))
            return error_set(error, ERROR_BAD_DATA, "%s is %s", probe->file->name,
                             unsupported_formats[i].description);
    }
    return format->is_binary || strlen(head->str) == head->len ||
           error_set(error, ERROR_BAD_DATA,
                     "%s contains NUL bytes; if it is text, specify --encoding, such as UTF-16LE",
                     probe->file->name);
}

/* Returns the format that the options or the file name select, if its reader infers nothing. */
static const FileFormat *find_explicit_format(const FormatProbe *probe, GError **error)
{
    const char *name = probe->file->name;
    unsigned choice = source_option_get_choice(probe->spec, SETTING_SOURCE_FORMAT);
    const FileFormat *format = choice > 0 ? formats[choice - 1] : nullptr;
    for (size_t i = 0; format == nullptr && i < G_N_ELEMENTS(formats); i++)
        format = has_format_extension(name, formats[i]) ? formats[i] : nullptr;
    if (format == nullptr && source_option_get_string(probe->spec, SETTING_DELIMITER) != nullptr)
        format = &csv_file_format;
    if (format == nullptr && file_format_has_extension(name, ".dat"))
        format = &fimi_file_format;
    if (format == &csv_file_format || format == &fimi_file_format || format == &xml_file_format ||
        format == &parquet_file_format)
        return format;
    if (format == nullptr)
        explicit_reading_require_option(name, "source-format", error);
    else
        error_set(error, ERROR_BAD_REQUEST,
                  "%s: differential privacy does not support the %s format; convert the file to "
                  "CSV, FIMI, Parquet or XML",
                  name, format->display_name);
    return nullptr;
}

const FileFormat *file_source_detect_format(const TextFile *file, const SourceSpec *spec,
                                            GError **error)
{
    g_autoptr(GString) head = text_file_peek(file, file->begin, HEAD_BYTES, error);
    if (head == nullptr)
        return nullptr;
    FormatProbe probe = {file, head, head->str + strspn(head->str, " \t\r\n"), spec};
    const FileFormat *format = source_spec_allows_inference(spec)
                                   ? find_best_format(&probe)
                                   : find_explicit_format(&probe, error);
    return format != nullptr && check_file_signature(&probe, format, error) ? format : nullptr;
}

bool file_source_check_options(const FileFormat *format, const SourceSpec *spec, GError **error)
{
    const char *description =
        format->content == CONTENT_GRAPHS ? "a file of graphs" : format->display_name;
    SourceOptionId last_rejected_option =
        format->accepts_event_options ? SETTING_PERSON_COLUMN : SETTING_TIME_COLUMN;
    return format->content == CONTENT_TABLE ||
           (source_options_check_unset(spec, SETTING_SITE_COLUMN, last_rejected_option, description,
                                       error) &&
            source_options_check_unset(spec, SETTING_IGNORE_COLUMN, SETTING_WHERE, description,
                                       error) &&
            source_options_check_unset(spec, SETTING_MISSING_VALUE, SETTING_MISSING_VALUE,
                                       description, error));
}

static GPtrArray *read_with_format(const FileFormat *format, const TextFile *file,
                                   ReadContext *read_context, GError **error)
{
    /* A container format calls file_source_read() for its member, whose report then applies. */
    ReadReport *container_report = read_context->report;
    read_context->report = read_report_new(file->name, format->display_name);
    GPtrArray *parts = format->read(file, read_context, error);
    read_context->report->has_graphs |= format->content == CONTENT_GRAPHS;
    read_context_attach_report(read_context, parts);
    read_context->report = container_report;
    return parts;
}

/*
 * Excludes the lines of a Markdown code fence from the range of `file`, and returns whether it has
 * one. The first line terminator is retained, so that line numbers do not change.
 */
static bool exclude_code_fence(TextFile *file)
{
    g_autoptr(GString) head = text_file_peek(file, file->begin, MAX_FENCE_BYTES, nullptr);
    if (head == nullptr || !g_str_has_prefix(head->str, "```") ||
        !g_regex_match_simple("\\A```\\w*[\\r\\n]", head->str, G_REGEX_RAW, 0))
        return false;
    file->begin += strcspn(head->str, "\r\n");
    uint64_t tail_offset = file->end - MIN(MAX_FENCE_BYTES, file->end - file->begin);
    g_autoptr(GString) tail = text_file_peek(file, tail_offset, MAX_FENCE_BYTES, nullptr);
    if (tail != nullptr && g_str_has_suffix(g_strchomp(tail->str), "\n```"))
        file->end = tail_offset + strlen(tail->str) - strlen("```");
    return true;
}

GPtrArray *file_source_read_as(const FileFormat *format, const TextFile *file,
                               ReadContext *read_context, GError **error)
{
    if (!file_source_check_options(format, read_context->spec, error)) {
        g_prefix_error(error, "%s: ", file->name);
        return nullptr;
    }
    GPtrArray *parts = read_with_format(format, file, read_context, error);
    if (parts != nullptr || !read_context->should_retry)
        return parts;
    g_clear_error(error);
    return read_with_format(format, file, read_context, error);
}

GPtrArray *file_source_read(const TextFile *input_file, ReadContext *read_context, GError **error)
{
    TextFile content = *input_file;
    bool has_code_fence = !source_spec_uses_legacy_rules(read_context->spec) &&
                          source_spec_allows_inference(read_context->spec) &&
                          exclude_code_fence(&content);
    const TextFile *file = has_code_fence ? &content : input_file;
    const FileFormat *format = file_source_detect_format(file, read_context->spec, error);
    if (format == nullptr)
        return nullptr;
    GPtrArray *parts = file_source_read_as(format, file, read_context, error);
    if (has_code_fence && parts != nullptr && parts->len > 0)
        read_report_add_detail(((SourcePart *)parts->pdata[0])->snapshot->read_report,
                               "inside a Markdown code fence");
    return parts;
}
