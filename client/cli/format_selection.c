#include "client/cli/format_selection.h"

#include <string.h>

#include "common/base/error.h"

/* The extensions that name a file format, besides the formats' own names. */
static const struct {
    const char *extensions; /* The file name extensions, separated by "|". */
    /* The bit set of formats that a file with one of `extensions` may contain. */
    unsigned formats;
} file_types[] = {
    {"xml", FORMATS_DOCUMENT | 1 << FORMAT_PMML | 1 << FORMAT_GRAPHML},
    {"dat", 1 << FORMAT_FIMI},
    {"tlf", 1 << FORMAT_GSPAN},
    {"gv", 1 << FORMAT_DOT},
    {"htm", 1 << FORMAT_HTML},
    {"jsonl|ndjson", FORMATS_JSON_LINES},
    {"xlsm|xls|ods|arrow|feather|avro|orc|sqlite|sqlite3|db|duckdb|sql|tsv|"
     "arff|gml|gexf|yaml|yml|pdf|docx|svg|png|jpg|jpeg|gz|bz2|xz|zst|zip|tar",
     0},
};

/*
 * Returns whether `extension` denotes a file format. If so, sets `*formats` to the bit set of
 * formats that a file with this extension may contain.
 */
static bool find_file_type(const char *extension, unsigned *formats)
{
    g_autofree char *lowercase_extension = g_ascii_strdown(extension, -1);
    for (size_t i = 0; i < G_N_ELEMENTS(file_types); i++) {
        g_auto(GStrv) extensions = g_strsplit(file_types[i].extensions, "|", -1);
        if (g_strv_contains((const char *const *)extensions, lowercase_extension)) {
            *formats = file_types[i].formats;
            return true;
        }
    }
    const Format *format = format_find(extension);
    if (format != nullptr)
        *formats = 1U << format->id;
    return format != nullptr;
}

static const Format *get_default_format(unsigned formats)
{
    return format_get((FormatId)__builtin_ctz(formats));
}

const Format *format_selection_resolve(unsigned formats, const char *name, const char *output_path,
                                       GError **error)
{
    g_autofree char *format_names = format_list_names(formats);
    const Format *named_format = name != nullptr ? format_find(name) : nullptr;
    if (name != nullptr && (named_format == nullptr || (formats >> named_format->id & 1) == 0)) {
        error_set(error, ERROR_BAD_REQUEST, "--format: '%s' is not one of %s", name, format_names);
        return nullptr;
    }
    unsigned candidate_formats =
        named_format != nullptr ? 1U << named_format->id : formats & ~FORMATS_JSON_LINES;
    const char *dot_position = output_path != nullptr ? strrchr(output_path, '.') : nullptr;
    unsigned compatible_formats = 0;
    if (dot_position == nullptr || !find_file_type(dot_position + 1, &compatible_formats))
        return get_default_format(candidate_formats);
    if (compatible_formats & formats & FORMATS_JSON_LINES)
        compatible_formats = 1U << FORMAT_JSON;
    if (candidate_formats & compatible_formats)
        return get_default_format(candidate_formats & compatible_formats);
    if (named_format != nullptr)
        error_set(error, ERROR_BAD_REQUEST,
                  "--output: the extension %s conflicts with --format %s; rename the file or "
                  "change --format",
                  dot_position, named_format->name);
    else
        error_set(error, ERROR_BAD_REQUEST,
                  "--output: this command does not support the format of extension %s; supported "
                  "formats: %s",
                  dot_position, formats == FORMATS_TEXT ? "plain text" : format_names);
    return nullptr;
}

char *format_selection_describe(unsigned formats)
{
    g_autofree char *format_names = format_list_names(formats);
    return g_strdup_printf("%s; by default inferred from the output file's extension, or %s",
                           format_names, get_default_format(formats)->name);
}
