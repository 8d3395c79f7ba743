/* common/sources/xlsx_package.h: the sheet list, shared strings and styles of an xlsx file. */
#pragma once

#include "common/sources/xlsx_format.h"
#include "xml/push_parser.h"

typedef struct {
    char *name;
    char *path; /* The archive member that contains the cells. */
    bool is_hidden;
} XlsxSheetEntry;

typedef struct {
    const TextFile *file;
    TextOptions part_options;
    Budget *budget;
    GArray *sheets; /* An XlsxSheetEntry for each worksheet, in the order of the tabs. */
    bool uses_1904_epoch;
    Buffer styles;      /* An XlsxStyle for each cell style index. */
    Buffer string_text; /* The concatenated shared strings. */
    Buffer string_ends; /* For each shared string, its end in `string_text` as a size_t. */
} XlsxPackage;

/* Opens the workbook `file`, which must outlive the result. `max_bytes` limits each part. */
[[nodiscard]] XlsxPackage *xlsx_package_open(const TextFile *file, uint64_t max_bytes,
                                             Budget *budget, GError **error);
void xlsx_package_free(XlsxPackage *workbook);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(XlsxPackage, xlsx_package_free)

/* Returns the shared string `index`, or a cell whose `text` is nullptr if there is none. */
[[nodiscard]] Cell xlsx_package_get_string(const XlsxPackage *workbook, uint64_t index);

/* Returns the style `index`, or the general number style if there is none. */
[[nodiscard]] XlsxStyle xlsx_package_get_style(const XlsxPackage *workbook, uint64_t index);

/* Collects the character data of a value or a rich text string, without phonetic annotations. */
typedef struct {
    Buffer *output;
    bool is_in_value, is_in_annotation;
} XlsxTextCollector;

/*
 * Updates `collector` for the start tag (`is_start`) or end tag `name`. Makes `parser` fail if the
 * elements are nested too deeply.
 */
void xlsx_collector_track_element(XlsxTextCollector *collector, PushParser *parser,
                                  const char *name, bool is_start);

static inline void xlsx_collector_add_text(XlsxTextCollector *collector, Cell text)
{
    if (collector->is_in_value && !collector->is_in_annotation)
        buffer_append(collector->output, text.text, text.length);
}
