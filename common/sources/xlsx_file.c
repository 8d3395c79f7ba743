/* common/sources/xlsx_file.c: reads one sheet of an Office Open XML workbook as a table. */
#include <inttypes.h>

#include "common/sources/file_format.h"
#include "common/sources/xlsx_ranges.h"
#include "common/sources/xlsx_sheet.h"
#include "common/text/option_choices.h"

/* A workbook with more candidate sheets requires --sheet, because each test extracts a sheet. */
constexpr guint MAX_TESTED_SHEETS = 32;

/* A selected sheet. `part` is the extracted XML of `entry`. */
typedef struct {
    const XlsxSheetEntry *entry;
    TextFile *part;
} SheetSelection;

static void clear_selection(SheetSelection *selection)
{
    text_file_free(selection->part);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SheetSelection, clear_selection)

static const XlsxSheetEntry *get_sheet_entry(const XlsxPackage *workbook, size_t index)
{
    return &g_array_index(workbook->sheets, XlsxSheetEntry, index);
}

static bool open_sheet(const XlsxPackage *workbook, size_t index, SheetSelection *selection,
                       GError **error)
{
    clear_selection(selection);
    selection->entry = get_sheet_entry(workbook, index);
    selection->part = text_file_open_member(workbook->file, selection->entry->path,
                                            workbook->part_options, workbook->budget, error);
    return selection->part != nullptr;
}

/* Selects the sheet that has the name `name`, ignoring case, or else the 1-based position `name`.
 */
static bool select_named_sheet(const XlsxPackage *workbook, const char *name,
                               SheetSelection *selection, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_autofree char *valid_name = g_utf8_make_valid(name, -1);
    g_autofree char *key = g_utf8_casefold(valid_name, -1);
    for (guint i = 0; i < workbook->sheets->len; i++) {
        g_autofree char *sheet_name = g_utf8_make_valid(get_sheet_entry(workbook, i)->name, -1);
        g_autofree char *sheet_key = g_utf8_casefold(sheet_name, -1);
        if (strcmp(key, sheet_key) == 0)
            return open_sheet(workbook, i, selection, error);
        g_ptr_array_add(names, get_sheet_entry(workbook, i)->name);
    }
    guint64 position = 0;
    if (g_ascii_string_to_unsigned(name, 10, 1, workbook->sheets->len, &position, nullptr))
        return open_sheet(workbook, position - 1, selection, error);
    error_set(error, ERROR_BAD_DATA, "%s has no sheet \"%s\"; correct --sheet",
              workbook->file->name, valid_name);
    return option_choices_append(error, "--sheet", names);
}

/*
 * Appends to `names` the name of each non-empty sheet whose `is_hidden` field has the given value,
 * and moves the last of those sheets to `selection`.
 */
static bool list_filled_sheets(const XlsxPackage *workbook, bool is_hidden, GPtrArray *names,
                               SheetSelection *selection, GError **error)
{
    guint tested_count = 0;
    for (guint i = 0; i < workbook->sheets->len; i++) {
        const XlsxSheetEntry *entry = get_sheet_entry(workbook, i);
        if (entry->is_hidden != is_hidden)
            continue;
        if (names->len > 1 || ++tested_count > MAX_TESTED_SHEETS) {
            g_ptr_array_add(names, entry->name);
            g_clear_pointer(&selection->part, text_file_free);
            continue;
        }
        g_auto(SheetSelection) candidate = {};
        if (!open_sheet(workbook, i, &candidate, error))
            return false;
        XlsxSheet sheet = {.workbook = workbook, .part = candidate.part};
        if (!xlsx_sheet_scan_rows(&sheet, nullptr, error))
            return false;
        if (!sheet.has_value)
            continue;
        g_ptr_array_add(names, entry->name);
        clear_selection(selection);
        *selection = (SheetSelection){entry, g_steal_pointer(&candidate.part)};
    }
    return true;
}

/* Selects the only non-empty sheet. Hidden sheets count only if all visible sheets are empty. */
static bool select_only_sheet(const XlsxPackage *workbook, SheetSelection *selection,
                              GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    if (!list_filled_sheets(workbook, false, names, selection, error) ||
        (names->len == 0 && !list_filled_sheets(workbook, true, names, selection, error)))
        return false;
    if (names->len == 0)
        return open_sheet(workbook, 0, selection, error);
    if (names->len == 1 && selection->part != nullptr)
        return true;
    error_set(error, ERROR_BAD_DATA, "%s has several sheets; select one with --sheet",
              workbook->file->name);
    return option_choices_append(error, "--sheet", names);
}

static GPtrArray *read_workbook(const TextFile *file, ReadContext *read_context, GError **error)
{
    g_autoptr(XlsxPackage) workbook = xlsx_package_open(
        file, read_context_get_text_options(read_context).max_bytes, read_context->budget, error);
    const char *name = source_option_get_string(read_context->spec, SETTING_SHEET);
    g_auto(SheetSelection) selection = {};
    if (workbook == nullptr ||
        !(name != nullptr ? select_named_sheet(workbook, name, &selection, error)
                          : select_only_sheet(workbook, &selection, error)))
        return nullptr;
    read_report_add_detail(read_context->report, "sheet \"%s\"", selection.entry->name);
    XlsxSheet sheet = {
        .workbook = workbook, .part = selection.part, .merges = {.budget = read_context->budget}};
    RowSource source = {.scan_rows = xlsx_sheet_scan_rows, .context = &sheet};
    GPtrArray *parts = xlsx_ranges_read_merges(sheet.part, &sheet.merges, error)
                           ? row_source_read(&source, read_context, error)
                           : nullptr;
    buffer_clear(&sheet.merges);
    if (parts != nullptr && sheet.error_cell_count > 0)
        g_ptr_array_add(((SourcePart *)parts->pdata[0])->snapshot->notes,
                        g_strdup_printf("%" PRIu64 " %s an error value such as #N/A; read as empty",
                                        sheet.error_cell_count,
                                        sheet.error_cell_count == 1 ? "cell had" : "cells had"));
    return parts;
}

/* Opening a file unpacks every zip archive except an Office file. */
const FileFormat xlsx_file_format = {.display_name = "xlsx",
                                     .extensions = (const char *const[]){".xlsx", ".xlsm", nullptr},
                                     .signature = "PK\3\4",
                                     .content = CONTENT_TABLE,
                                     .is_binary = true,
                                     .read = read_workbook};
