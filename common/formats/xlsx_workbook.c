/*
 * Writes the SpreadsheetML parts of ECMA-376. Strings are inline, so a sheet is compressed as it is
 * written. Every cell has its reference, which the standard makes optional but Gnumeric requires.
 */
#include "common/formats/xlsx_workbook.h"

#include <math.h>

#include "common/formats/value_format.h"
#include "common/formats/zip_writer.h"

#define XML_DECLARATION "<?xml version='1.0' encoding='UTF-8' standalone='yes'?>\n"
#define SPREADSHEET_NAMESPACE "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
#define RELATIONSHIP_NAMESPACE "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
#define PACKAGE_NAMESPACE_PREFIX "http://schemas.openxmlformats.org/package/2006/"
#define CONTENT_TYPE_PREFIX "application/vnd.openxmlformats-officedocument.spreadsheetml."
#define RELATIONSHIPS_START_TAG "<Relationships xmlns='" PACKAGE_NAMESPACE_PREFIX "relationships'>"

enum { SHEET_BUFFER_BYTES = 64 << 10, MAX_COLUMN_WIDTH = 255, MAX_CELL_MARKUP_BYTES = 128 };

/* The cell format 0 is the default, and the cell format 1 is bold. */
static const char styles_xml[] =
    "<styleSheet xmlns='" SPREADSHEET_NAMESPACE "'><fonts count='2'>"
    "<font><sz val='11'/><name val='Calibri'/></font>"
    "<font><b/><sz val='11'/><name val='Calibri'/></font></fonts>"
    "<fills count='2'><fill><patternFill patternType='none'/></fill>"
    "<fill><patternFill patternType='gray125'/></fill></fills>"
    "<borders count='1'><border><left/><right/><top/><bottom/><diagonal/></border></borders>"
    "<cellStyleXfs count='1'><xf numFmtId='0' fontId='0' fillId='0' borderId='0'/></cellStyleXfs>"
    "<cellXfs count='2'><xf numFmtId='0' fontId='0' fillId='0' borderId='0' xfId='0'/>"
    "<xf numFmtId='0' fontId='1' fillId='0' borderId='0' xfId='0' applyFont='1'/></cellXfs>"
    "<cellStyles count='1'><cellStyle name='Normal' xfId='0' builtinId='0'/></cellStyles>"
    "</styleSheet>";

struct XlsxWorkbook {
    Budget *budget;
    ZipWriter *archive;
    unsigned sheet_number; /* The 1-based number of the current sheet. */
    GString *sheet_xml;    /* The markup of the current sheet that is not yet compressed. */
    GString *columns_xml;  /* The <col> elements of the current sheet. */
    uint32_t row_count;    /* The number of rows of the current sheet, or zero if it is unknown. */
    uint32_t row_index, column_index;   /* The position of the next cell. */
    char row_number[TEXT_NUMBER_BYTES]; /* The decimal text of `row_index` + 1. */
};

static void flush_sheet_xml(XlsxWorkbook *workbook)
{
    zip_writer_append(workbook->archive, workbook->sheet_xml->str, workbook->sheet_xml->len);
    g_string_truncate(workbook->sheet_xml, 0);
}

/*
 * Appends `markup`, which contains no user text, to the current part of `workbook`. Its apostrophes
 * become quotation marks, because some readers of workbooks accept no other attribute delimiter.
 */
static void append_markup(XlsxWorkbook *workbook, const char *markup)
{
    g_autofree char *quoted_markup = g_strdelimit(g_strdup(markup), "'", '"');
    zip_writer_append(workbook->archive, quoted_markup, strlen(quoted_markup));
}

G_GNUC_PRINTF(2, 3)
static void append_formatted_markup(XlsxWorkbook *workbook, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    append_markup(workbook, markup);
}

static void begin_part(XlsxWorkbook *workbook, const char *path, const char *initial_markup)
{
    zip_writer_begin_member(workbook->archive, path);
    append_markup(workbook, XML_DECLARATION);
    append_markup(workbook, initial_markup);
}

/* Adds the parts that describe the sheets. File type detectors expect them before the sheets. */
static void add_package_parts(XlsxWorkbook *workbook, const char *const *sheet_names)
{
    unsigned sheet_count = g_strv_length((GStrv)sheet_names);
    begin_part(workbook, "[Content_Types].xml",
               "<Types xmlns='" PACKAGE_NAMESPACE_PREFIX "content-types'><Default Extension='rels' "
               "ContentType='application/vnd.openxmlformats-package.relationships+xml'/>"
               "<Default Extension='xml' ContentType='application/xml'/>"
               "<Override PartName='/xl/workbook.xml' ContentType='" CONTENT_TYPE_PREFIX
               "sheet.main+xml'/><Override PartName='/xl/styles.xml' "
               "ContentType='" CONTENT_TYPE_PREFIX "styles+xml'/>");
    for (unsigned sheet_number = 1; sheet_number <= sheet_count; sheet_number++)
        append_formatted_markup(workbook,
                                "<Override PartName='/xl/worksheets/sheet%u.xml' "
                                "ContentType='" CONTENT_TYPE_PREFIX "worksheet+xml'/>",
                                sheet_number);
    append_markup(workbook, "</Types>");
    begin_part(workbook, "_rels/.rels",
               RELATIONSHIPS_START_TAG "<Relationship Id='rId1' Type='" RELATIONSHIP_NAMESPACE
                                       "/officeDocument' Target='xl/workbook.xml'/>"
                                       "</Relationships>");
    begin_part(workbook, "xl/_rels/workbook.xml.rels", RELATIONSHIPS_START_TAG);
    for (unsigned sheet_number = 1; sheet_number <= sheet_count; sheet_number++)
        append_formatted_markup(workbook,
                                "<Relationship Id='rId%u' Type='" RELATIONSHIP_NAMESPACE
                                "/worksheet' Target='worksheets/sheet%u.xml'/>",
                                sheet_number, sheet_number);
    append_formatted_markup(workbook,
                            "<Relationship Id='rId%u' Type='" RELATIONSHIP_NAMESPACE
                            "/styles' Target='styles.xml'/></Relationships>",
                            sheet_count + 1);
    begin_part(workbook, "xl/workbook.xml",
               "<workbook xmlns='" SPREADSHEET_NAMESPACE "' xmlns:r='" RELATIONSHIP_NAMESPACE
               "'><bookViews><workbookView/></bookViews><sheets>");
    for (unsigned sheet_number = 1; sheet_number <= sheet_count; sheet_number++)
        append_formatted_markup(workbook, "<sheet name='%s' sheetId='%u' r:id='rId%u'/>",
                                sheet_names[sheet_number - 1], sheet_number, sheet_number);
    append_markup(workbook, "</sheets></workbook>");
    begin_part(workbook, "xl/styles.xml", styles_xml);
}

XlsxWorkbook *xlsx_workbook_new(const char *const *sheet_names, Budget *budget)
{
    XlsxWorkbook *workbook = g_new(XlsxWorkbook, 1);
    *workbook = (XlsxWorkbook){.budget = budget,
                               .archive = zip_writer_new(budget),
                               .sheet_xml = g_string_new(nullptr),
                               .columns_xml = g_string_new(nullptr)};
    add_package_parts(workbook, sheet_names);
    return workbook;
}

void xlsx_workbook_free(XlsxWorkbook *workbook)
{
    if (workbook == nullptr)
        return;
    zip_writer_free(workbook->archive);
    g_string_free(workbook->sheet_xml, TRUE);
    g_string_free(workbook->columns_xml, TRUE);
    g_free(workbook);
}

/* Writes the letters of the 0-based `column_index` to `out`, and returns their end. */
static char *format_column_name(char *out, uint32_t column_index)
{
    enum { LETTER_COUNT = 26 };
    uint32_t first_index = 0, name_count = LETTER_COUNT;
    char *end = out + 1;
    for (; column_index - first_index >= name_count; name_count *= LETTER_COUNT, end++)
        first_index += name_count;
    column_index -= first_index;
    for (char *letter = end; letter > out; column_index /= LETTER_COUNT)
        *--letter = (char)('A' + column_index % LETTER_COUNT);
    return end;
}

/* Writes the unclosed start tag of the next cell to `out`, and returns the end of the text. */
static char *begin_cell(XlsxWorkbook *workbook, char *out)
{
    out = format_column_name(stpcpy(out, "<c r=\""), workbook->column_index++);
    return stpcpy(stpcpy(out, workbook->row_number), "\"");
}

/* Writes the markup that precedes the first row's cells, which depends on that row's headings. */
static void write_sheet_header(XlsxWorkbook *workbook)
{
    g_autofree char *path = g_strdup_printf("xl/worksheets/sheet%u.xml", workbook->sheet_number);
    begin_part(workbook, path, "<worksheet xmlns='" SPREADSHEET_NAMESPACE "'>");
    char last_column_name[TEXT_NUMBER_BYTES] = {};
    format_column_name(last_column_name, MAX(workbook->column_index, 1) - 1);
    if (workbook->row_count > 0)
        append_formatted_markup(workbook, "<dimension ref='A1:%s%u'/>", last_column_name,
                                workbook->row_count);
    append_formatted_markup(workbook,
                            "<sheetViews><sheetView workbookViewId='0'><pane ySplit='1' "
                            "topLeftCell='A2' activePane='bottomLeft' state='frozen'/>"
                            "<selection pane='bottomLeft'/></sheetView></sheetViews>"
                            "<cols>%s</cols><sheetData><row r='1'>",
                            workbook->columns_xml->str);
    g_string_truncate(workbook->columns_xml, 0);
}

void xlsx_workbook_begin_sheet(XlsxWorkbook *workbook, uint32_t row_count)
{
    workbook->sheet_number++;
    workbook->row_index = workbook->column_index = 0;
    g_strlcpy(workbook->row_number, "1", sizeof workbook->row_number);
    workbook->row_count = row_count;
}

void xlsx_workbook_end_sheet(XlsxWorkbook *workbook)
{
    if (workbook->row_index == 0)
        write_sheet_header(workbook);
    g_string_append(workbook->sheet_xml, "</row></sheetData></worksheet>");
    flush_sheet_xml(workbook);
}

/* Returns whether `text` starts with _xHHHH_, which spreadsheets decode as a UTF-16 code unit. */
static bool starts_with_escape_sequence(const char *text)
{
    return text[0] == '_' && text[1] == 'x' && strspn(text + 2, "0123456789abcdefABCDEF") == 4 &&
           text[6] == '_';
}

/* Appends the character at `cursor` to `xml`, and returns its length in UTF-16 code units. */
static size_t append_escaped_character(GString *xml, const char *cursor)
{
    gunichar character = g_utf8_get_char(cursor);
    bool is_control_character = character < ' ' && character != '\t' && character != '\n';
    if (is_control_character || starts_with_escape_sequence(cursor) || character == 0xfffe ||
        character == 0xffff) {
        g_string_append_printf(xml, "_x%04X_", character);
        return strlen("_xHHHH_");
    }
    if (character == '&' || character == '<' || character == '>')
        g_string_append(xml, character == '&' ? "&amp;" : character == '<' ? "&lt;" : "&gt;");
    else
        g_string_append_len(xml, cursor, g_utf8_next_char(cursor) - cursor);
    return 1U + (character > 0xffff);
}

/* Appends the UTF-8 `text` to `xml`, and returns its length in UTF-16 code units. */
static size_t append_escaped_text(GString *xml, const char *text)
{
    for (size_t length = 0;; text = g_utf8_next_char(text)) {
        const char *run_start = text;
        while (g_ascii_isprint(*text) && *text != '&' && *text != '<' && *text != '>' &&
               !starts_with_escape_sequence(text))
            text++;
        g_string_append_len(xml, run_start, text - run_start);
        length += (size_t)(text - run_start);
        if (*text == '\0')
            return length;
        length += append_escaped_character(xml, text);
    }
}

static void add_text_cell(XlsxWorkbook *workbook, const char *text, bool is_bold)
{
    GString *xml = workbook->sheet_xml;
    if (*text == '\0') {
        workbook->column_index++;
        return;
    }
    g_autofree char *valid_text =
        g_utf8_validate(text, -1, nullptr) ? nullptr : g_utf8_make_valid(text, -1);
    bool has_outer_space = g_ascii_isspace(*text) || g_ascii_isspace(text[strlen(text) - 1]);
    char start_tag[MAX_CELL_MARKUP_BYTES];
    g_string_append_len(xml, start_tag, begin_cell(workbook, start_tag) - start_tag);
    g_string_append(xml, is_bold ? " s=\"1\" t=\"inlineStr\"><is>" : " t=\"inlineStr\"><is>");
    g_string_append(xml, has_outer_space ? "<t xml:space=\"preserve\">" : "<t>");
    size_t length = append_escaped_text(xml, valid_text != nullptr ? valid_text : text);
    g_string_append(xml, "</t></is></c>");
    if (length > XLSX_MAX_TEXT_LENGTH)
        budget_stop(workbook->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                "row %u has a cell of %zu characters, which exceeds the xlsx limit "
                                "of %d; set --max-size, or use --format parquet or csv",
                                workbook->row_index + 1, length, XLSX_MAX_TEXT_LENGTH));
}

void xlsx_workbook_add_heading(XlsxWorkbook *workbook, const char *text, size_t width)
{
    uint32_t column_number = workbook->column_index + 1;
    if (column_number > XLSX_MAX_COLUMNS)
        budget_stop(workbook->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_RESULT_LIMIT,
                                "the result exceeds the xlsx limit of %d columns; use --format "
                                "parquet or csv",
                                XLSX_MAX_COLUMNS));
    g_string_append_printf(workbook->columns_xml,
                           "<col min='%u' max='%u' width='%zu' customWidth='1'/>", column_number,
                           column_number, MIN(width, MAX_COLUMN_WIDTH));
    add_text_cell(workbook, text, true);
}

void xlsx_workbook_add_text(XlsxWorkbook *workbook, const char *text)
{
    add_text_cell(workbook, text, false);
}

void xlsx_workbook_add_number(XlsxWorkbook *workbook, double value)
{
    if (!isfinite(value)) {
        xlsx_workbook_add_text(workbook, isnan(value) ? "" : value > 0 ? "inf" : "-inf");
        return;
    }
    char cell_xml[MAX_CELL_MARKUP_BYTES];
    char *end = stpcpy(value_format_double(stpcpy(begin_cell(workbook, cell_xml), "><v>"), value),
                       "</v></c>");
    g_string_append_len(workbook->sheet_xml, cell_xml, end - cell_xml);
}

void xlsx_workbook_end_row(XlsxWorkbook *workbook)
{
    if (workbook->row_index++ == 0)
        write_sheet_header(workbook);
    if (workbook->sheet_xml->len >= SHEET_BUFFER_BYTES)
        flush_sheet_xml(workbook);
    workbook->column_index = 0;
    *value_format_integer(workbook->row_number, workbook->row_index + 1) = '\0';
    g_string_append(workbook->sheet_xml, "</row><row r=\"");
    g_string_append(workbook->sheet_xml, workbook->row_number);
    g_string_append(workbook->sheet_xml, "\">");
}

bool xlsx_workbook_write(XlsxWorkbook *workbook, ByteSink sink, GError **error)
{
    return zip_writer_write(workbook->archive, sink, error);
}
