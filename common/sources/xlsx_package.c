#include "common/sources/xlsx_package.h"

constexpr int MAX_ELEMENT_DEPTH = 100;
/* These limits bound the memory that is not charged to the budget. */
constexpr guint MAX_TABLE_ENTRIES = 10000;
constexpr size_t MAX_ATTRIBUTE_BYTES = 1024;

/* The parser state for all parts of a workbook except its sheets. */
typedef struct {
    PushParser parser;
    XlsxPackage *workbook;
    char *directory; /* The absolute directory to which relationship targets are relative. */
    /* The relationships of the package and of the workbook part. */
    char *workbook_path, *strings_path, *styles_path;
    GHashTable *sheet_paths_by_id;
    GHashTable *format_codes_by_id;
    bool is_in_cell_styles, is_in_format_list;
    XlsxTextCollector collector;
    size_t string_start;
} WorkbookReader;

static void clear_reader(WorkbookReader *reader)
{
    g_free(reader->directory);
    g_free(reader->workbook_path);
    g_free(reader->strings_path);
    g_free(reader->styles_path);
    g_hash_table_unref(reader->sheet_paths_by_id);
    g_hash_table_unref(reader->format_codes_by_id);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkbookReader, clear_reader)

void xlsx_collector_track_element(XlsxTextCollector *collector, PushParser *parser,
                                  const char *name, bool is_start)
{
    if (parser->context->nameNr > MAX_ELEMENT_DEPTH)
        push_parser_reject(parser, "elements are nested deeper than the limit of 100 levels",
                           nullptr, nullptr);
    collector->is_in_value = is_start && (name[0] == 't' || name[0] == 'v') && name[1] == '\0';
    if (name[0] == 'r' && strcmp(name, "rPh") == 0)
        collector->is_in_annotation = is_start;
}

/* Returns a truncated copy of the attribute `name`, which is empty if the attribute is missing. */
static char *copy_attribute(const Tag *tag, const char *name)
{
    Cell value = tag_get_value(tag, name);
    return g_strndup(value.text != nullptr ? value.text : "",
                     MIN(value.length, MAX_ATTRIBUTE_BYTES));
}

static void add_relationship(WorkbookReader *reader, const Tag *tag)
{
    g_autofree char *type = copy_attribute(tag, "Type");
    g_autofree char *target = copy_attribute(tag, "Target");
    g_autofree char *absolute_path = g_canonicalize_filename(target, reader->directory);
    const char *path = absolute_path + strspn(absolute_path, "/");
    char **destination = g_str_has_suffix(type, "/officeDocument")  ? &reader->workbook_path
                         : g_str_has_suffix(type, "/sharedStrings") ? &reader->strings_path
                         : g_str_has_suffix(type, "/styles")        ? &reader->styles_path
                                                                    : nullptr;
    if (destination != nullptr && *destination == nullptr)
        *destination = g_strdup(path);
    else if (g_str_has_suffix(type, "/worksheet"))
        g_hash_table_insert(reader->sheet_paths_by_id, copy_attribute(tag, "Id"), g_strdup(path));
}

static void add_sheet(WorkbookReader *reader, const Tag *tag)
{
    g_autofree char *id = copy_attribute(tag, "id");
    const char *path = g_hash_table_lookup(reader->sheet_paths_by_id, id);
    /* Chart sheets and macro sheets have no worksheet relationship. */
    if (path == nullptr)
        return;
    XlsxSheetEntry sheet = {
        copy_attribute(tag, "name"), g_strdup(path),
        cell_matches_keyword(tag_get_value(tag, "state"),
                             (const char *[]){"hidden", "veryHidden", nullptr})};
    g_array_append_val(reader->workbook->sheets, sheet);
}

static void add_cell_style(WorkbookReader *reader, const Tag *tag)
{
    g_autofree char *id = copy_attribute(tag, "numFmtId");
    XlsxStyle style = xlsx_format_get_style((uint32_t)g_ascii_strtoull(id, nullptr, 10),
                                            g_hash_table_lookup(reader->format_codes_by_id, id));
    buffer_append(&reader->workbook->styles, &style, sizeof style);
}

static void track_element(WorkbookReader *reader, const char *name, bool is_start)
{
    xlsx_collector_track_element(&reader->collector, &reader->parser, name, is_start);
    if (strcmp(name, "cellXfs") == 0)
        reader->is_in_cell_styles = is_start;
    else if (strcmp(name, "numFmts") == 0)
        reader->is_in_format_list = is_start;
}

static void on_start(void *context, const Tag *tag)
{
    WorkbookReader *reader = context;
    XlsxPackage *workbook = reader->workbook;
    track_element(reader, tag->name, true);
    if (strcmp(tag->name, "si") == 0)
        workbook->string_text.size = reader->string_start;
    else if (strcmp(tag->name, "Relationship") == 0)
        add_relationship(reader, tag);
    else if (strcmp(tag->name, "sheet") == 0)
        add_sheet(reader, tag);
    else if (strcmp(tag->name, "workbookPr") == 0)
        workbook->uses_1904_epoch |= cell_matches_keyword(tag_get_value(tag, "date1904"),
                                                          (const char *[]){"1", "true", nullptr});
    else if (reader->is_in_format_list && strcmp(tag->name, "numFmt") == 0)
        g_hash_table_insert(reader->format_codes_by_id, copy_attribute(tag, "numFmtId"),
                            copy_attribute(tag, "formatCode"));
    else if (reader->is_in_cell_styles && strcmp(tag->name, "xf") == 0)
        add_cell_style(reader, tag);
    if (workbook->sheets->len > MAX_TABLE_ENTRIES ||
        g_hash_table_size(reader->sheet_paths_by_id) > MAX_TABLE_ENTRIES ||
        g_hash_table_size(reader->format_codes_by_id) > MAX_TABLE_ENTRIES)
        push_parser_reject(
            &reader->parser,
            "the workbook has more than the limit of 10,000 sheets or number formats", nullptr,
            nullptr);
}

static void on_end(void *context, const char *name)
{
    WorkbookReader *reader = context;
    XlsxPackage *workbook = reader->workbook;
    track_element(reader, name, false);
    if (strcmp(name, "si") != 0)
        return;
    xlsx_format_unescape_text(&workbook->string_text, reader->string_start);
    reader->string_start = workbook->string_text.size;
    buffer_append(&workbook->string_ends, &reader->string_start, sizeof reader->string_start);
}

static void on_text(void *context, Cell text)
{
    xlsx_collector_add_text(&((WorkbookReader *)context)->collector, text);
}

/* Parses the archive member `path`. Has no effect if `path` is nullptr. */
static bool parse_part(WorkbookReader *reader, const char *path, GError **error)
{
    const XlsxPackage *workbook = reader->workbook;
    if (path == nullptr)
        return true;
    g_autoptr(TextFile) part = text_file_open_member(workbook->file, path, workbook->part_options,
                                                     workbook->budget, error);
    if (part == nullptr)
        return false;
    push_parser_init(&reader->parser, (PushHandlers){on_start, on_end, on_text, nullptr}, part,
                     workbook->budget);
    bool ok = push_parser_read(&reader->parser, error);
    push_parser_clear(&reader->parser);
    return ok;
}

static bool parse_parts(WorkbookReader *reader, GError **error)
{
    if (!parse_part(reader, "_rels/.rels", error))
        return false;
    const char *path = reader->workbook_path;
    if (path == nullptr || !g_str_has_suffix(path, ".xml"))
        return error_set(error, ERROR_BAD_DATA,
                         "%s is an Office file in a format other than xlsx; save it as xlsx or CSV",
                         reader->workbook->file->name);
    const char *base_name = strrchr(path, '/') != nullptr ? strrchr(path, '/') + 1 : path;
    g_free(reader->directory);
    reader->directory = g_strdup_printf("/%.*s", (int)(base_name - path), path);
    g_autofree char *relationships_path =
        g_strconcat(reader->directory + 1, "_rels/", base_name, ".rels", nullptr);
    return parse_part(reader, relationships_path, error) && parse_part(reader, path, error) &&
           (reader->workbook->sheets->len > 0 ||
            error_set(error, ERROR_BAD_DATA, "%s is an Office file without worksheets",
                      reader->workbook->file->name)) &&
           parse_part(reader, reader->styles_path, error) &&
           parse_part(reader, reader->strings_path, error);
}

static void clear_sheet_entry(void *data)
{
    XlsxSheetEntry *sheet = data;
    g_free(sheet->name);
    g_free(sheet->path);
}

XlsxPackage *xlsx_package_open(const TextFile *file, uint64_t max_bytes, Budget *budget,
                               GError **error)
{
    g_autoptr(XlsxPackage) workbook = g_new(XlsxPackage, 1);
    *workbook = (XlsxPackage){.file = file,
                              .part_options = {.max_bytes = max_bytes},
                              .budget = budget,
                              .sheets = g_array_new(false, false, sizeof(XlsxSheetEntry)),
                              .styles = {.budget = budget},
                              .string_text = {.budget = budget},
                              .string_ends = {.budget = budget}};
    g_array_set_clear_func(workbook->sheets, clear_sheet_entry);
    g_auto(WorkbookReader) reader = {
        .workbook = workbook,
        .directory = g_strdup("/"),
        .sheet_paths_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .format_codes_by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .collector = {.output = &workbook->string_text}};
    return parse_parts(&reader, error) ? g_steal_pointer(&workbook) : nullptr;
}

void xlsx_package_free(XlsxPackage *workbook)
{
    if (workbook == nullptr)
        return;
    g_array_unref(workbook->sheets);
    buffer_clear(&workbook->styles);
    buffer_clear(&workbook->string_text);
    buffer_clear(&workbook->string_ends);
    g_free(workbook);
}

Cell xlsx_package_get_string(const XlsxPackage *workbook, uint64_t index)
{
    const size_t *ends = (const size_t *)workbook->string_ends.data;
    if (index >= workbook->string_ends.size / sizeof *ends)
        return (Cell){};
    size_t start = index > 0 ? ends[index - 1] : 0;
    return start == ends[index]
               ? cell_from_string("")
               : (Cell){(const char *)workbook->string_text.data + start, ends[index] - start};
}

XlsxStyle xlsx_package_get_style(const XlsxPackage *workbook, uint64_t index)
{
    const XlsxStyle *styles = (const XlsxStyle *)workbook->styles.data;
    return index < workbook->styles.size / sizeof *styles ? styles[index] : (XlsxStyle){};
}
