/*
 * Dalby et al., "Description of several chemical structure file formats used by computer programs
 * developed at Molecular Design Limited" (1992). A record consists of three header lines, a counts
 * line, a connection table that ends with "M  END", data fields, and the delimiter "$$$$".
 * An atom becomes a vertex labelled with its symbol, and a bond an edge labelled with its type.
 */
#include "common/dataset/graph_builder.h"
#include "common/dataset/graph_store.h"
#include "common/sources/file_format.h"
#include "common/text/line_reader.h"

constexpr unsigned HEADER_LINE_COUNT = 3;
/* Some exporters write blank lines between records, which precede the header lines. */
constexpr unsigned MAX_HEADER_LINE_COUNT = 8;
constexpr size_t V2000_FIELD_WIDTH = 3;
constexpr size_t V2000_SYMBOL_OFFSET = 31;
constexpr size_t V2000_LAST_DECIMAL_POINT_OFFSET = 25;
constexpr size_t MAX_LISTED_FIELD_BYTES = 200;
static constexpr char V3000_PREFIX[] = "M  V30 ";

typedef struct {
    LineReader reader;
    Cell line; /* The current line. Its text is nullptr at the end of the file. */
    GraphBuilder *graphs;
    Buffer statement; /* The current V3000 statement, with its continuation lines joined. */
    const char *category_field;
    bool has_category_field; /* Whether any molecule so far has the field `category_field`. */
    GString *field_names;    /* The first data field names of the file, for an error message. */
} SdfParser;

typedef struct {
    uint64_t n_atoms, n_bonds;
} MoleculeSize;

static bool read_line(SdfParser *parser, GError **error)
{
    return line_reader_read_line(&parser->reader, &parser->line, error);
}

static bool is_record_end(Cell line)
{
    return line.text == nullptr || g_str_has_prefix(line.text, "$$$$");
}

/* Reads a line of the connection table, and fails if the record ends instead. */
static bool read_table_line(SdfParser *parser, GError **error)
{
    return read_line(parser, error) &&
           (!is_record_end(parser->line) ||
            error_set(error, ERROR_BAD_DATA,
                      "the molecule ends within its connection table; the file may be truncated"));
}

static bool report_malformed_line(const SdfParser *parser, const char *expected_content,
                                  GError **error)
{
    error_set(error, ERROR_BAD_DATA, "the line is not %s", expected_content);
    return error_append_cell(error, "line", parser->line);
}

/* Returns the trimmed fixed-width field of `line` that starts at `offset`. */
static Cell get_fixed_field(Cell line, size_t offset)
{
    offset = MIN(offset, line.length);
    return cell_trim((Cell){line.text + offset, MIN(V2000_FIELD_WIDTH, line.length - offset)});
}

static bool parse_counts_line(Cell line, MoleculeSize *size)
{
    return cell_parse_unsigned(get_fixed_field(line, 0), &size->n_atoms) &&
           cell_parse_unsigned(get_fixed_field(line, V2000_FIELD_WIDTH), &size->n_bonds);
}

static bool has_version(Cell line, const char *version)
{
    line = cell_trim(line);
    return line.length > strlen(version) &&
           g_ascii_strncasecmp(line.text + line.length - strlen(version), version,
                               strlen(version)) == 0;
}

static bool is_versioned_counts_line(Cell line)
{
    return (has_version(line, "V2000") || has_version(line, "V3000")) &&
           parse_counts_line(line, &(MoleculeSize){});
}

static FormatMatch detect_format(const FormatProbe *probe)
{
    return g_regex_match_simple("\\A([^\\r\\n]*+(\\r\\n|\\r|\\n)){3,8}[ \\d]{6}[ \\d]*V[23]000\\b",
                                probe->head->str, G_REGEX_RAW, 0)
               ? FORMAT_MATCH_CONTENT
               : FORMAT_MATCH_NONE;
}

static bool add_bond(SdfParser *parser, Cell from, Cell to, Cell type, GError **error)
{
    static const char *const type_names[] = {"unspecified",
                                             "single",
                                             "double",
                                             "triple",
                                             "aromatic",
                                             "single or double",
                                             "single or aromatic",
                                             "double or aromatic",
                                             "any",
                                             "coordination",
                                             "hydrogen"};
    uint64_t type_number = 0;
    if (!cell_parse_unsigned(type, &type_number) || type_number >= G_N_ELEMENTS(type_names) ||
        !cell_parse_unsigned(from, &(uint64_t){}) || !cell_parse_unsigned(to, &(uint64_t){}))
        return report_malformed_line(
            parser, "a bond with two atom numbers and a bond type from 0 to 10", error);
    return graph_builder_add_edge(parser->graphs, from, to,
                                  cell_from_string(type_names[type_number]),
                                  parser->reader.line_offset, error);
}

static bool add_atom(SdfParser *parser, Cell id, Cell symbol, GError **error)
{
    if (symbol.length == 0 || g_ascii_isdigit(symbol.text[0]))
        return report_malformed_line(parser, "an atom with three coordinates and a symbol", error);
    return graph_builder_add_vertex(parser->graphs, id, symbol, error);
}

static Cell get_v2000_atom_symbol(Cell line)
{
    /* Coordinates of ten characters are not separated, so the standard columns take precedence. */
    if (line.length > V2000_SYMBOL_OFFSET && line.text[V2000_LAST_DECIMAL_POINT_OFFSET] == '.' &&
        line.text[V2000_SYMBOL_OFFSET - 1] == ' ')
        return get_fixed_field(line, V2000_SYMBOL_OFFSET);
    for (int coordinate = 0; coordinate < 3; coordinate++)
        cell_pop_token(&line);
    return cell_pop_token(&line);
}

static bool read_v2000_table(SdfParser *parser, MoleculeSize size, GError **error)
{
    for (uint32_t atom = 1; atom <= size.n_atoms; atom++) {
        char id[GRAPH_VERTEX_ID_BYTES];
        if (!read_table_line(parser, error) ||
            !add_atom(parser, graph_format_vertex_id(atom, id), get_v2000_atom_symbol(parser->line),
                      error))
            return false;
    }
    for (uint64_t bond = 0; bond < size.n_bonds; bond++) {
        if (!read_table_line(parser, error) ||
            !add_bond(parser, get_fixed_field(parser->line, 0),
                      get_fixed_field(parser->line, V2000_FIELD_WIDTH),
                      get_fixed_field(parser->line, 2 * V2000_FIELD_WIDTH), error))
            return false;
    }
    if (!read_line(parser, error))
        return false;
    /* An atom list line also starts with a number, but has a letter in its fifth column. */
    return is_record_end(parser->line) || !parse_counts_line(parser->line, &size) ||
           error_set(error, ERROR_BAD_DATA,
                     "the molecule has more bond lines than its counts line declares");
}

/* Reads the next V3000 statement into `*statement`, without the prefix of its lines. */
static bool read_v3000_statement(SdfParser *parser, Cell *statement, GError **error)
{
    Buffer *text = &parser->statement;
    text->size = 0;
    for (bool is_continued = true; is_continued;) {
        if (!read_table_line(parser, error))
            return false;
        Cell line = cell_trim(parser->line);
        if (line.length <= strlen(V3000_PREFIX) || !g_str_has_prefix(line.text, V3000_PREFIX))
            return report_malformed_line(parser, "a V3000 statement that starts with \"M  V30\"",
                                         error);
        is_continued = line.text[line.length - 1] == '-';
        buffer_append(text, line.text + strlen(V3000_PREFIX),
                      line.length - strlen(V3000_PREFIX) - is_continued);
    }
    *statement = (Cell){(const char *)text->data, text->size};
    return budget_check(text->budget, error);
}

static bool is_keyword(Cell token, const char *keyword)
{
    return cell_matches_keyword(token, (const char *[]){keyword, nullptr});
}

/* Returns the atom type at the start of `text`, which may be quoted or a negated atom list. */
static Cell get_v3000_atom_type(Cell text)
{
    Cell type = cell_pop_token(&text);
    if (is_keyword(type, "NOT") || is_keyword(type, "\"NOT")) {
        Cell atom_list = cell_pop_token(&text);
        type.length = (size_t)(atom_list.text + atom_list.length - type.text);
    }
    bool is_quoted = type.length >= 2 && type.text[0] == '"' && type.text[type.length - 1] == '"';
    return is_quoted ? (Cell){type.text + 1, type.length - 2} : type;
}

/* Reads the statements of an atom or bond block, and adds their number to `*n_statements`. */
static bool read_v3000_block(SdfParser *parser, bool is_atom_block, uint64_t *n_statements,
                             GError **error)
{
    for (Cell statement = {"", 0}; read_v3000_statement(parser, &statement, error);
         ++*n_statements) {
        Cell id = cell_pop_token(&statement);
        if (is_keyword(id, "END"))
            return true;
        Cell type = is_atom_block ? get_v3000_atom_type(statement) : cell_pop_token(&statement);
        Cell from = cell_pop_token(&statement);
        if (!(is_atom_block ? add_atom(parser, id, type, error)
                            : add_bond(parser, from, cell_pop_token(&statement), type, error)))
            return false;
    }
    return false;
}

/* Reads the first V3000 connection table. Later tables define R-groups and templates. */
static bool read_v3000_table(SdfParser *parser, GError **error)
{
    MoleculeSize declared_size = {};
    MoleculeSize size = {};
    for (Cell statement = {"", 0}; read_v3000_statement(parser, &statement, error);) {
        Cell keyword = cell_pop_token(&statement);
        Cell argument = cell_pop_token(&statement);
        bool is_atom_block = is_keyword(argument, "ATOM");
        if (is_keyword(keyword, "COUNTS") &&
            !(cell_parse_unsigned(argument, &declared_size.n_atoms) &&
              cell_parse_unsigned(cell_pop_token(&statement), &declared_size.n_bonds)))
            return report_malformed_line(parser, "a COUNTS statement with two numbers", error);
        if (is_keyword(keyword, "BEGIN") && (is_atom_block || is_keyword(argument, "BOND")) &&
            !read_v3000_block(parser, is_atom_block, is_atom_block ? &size.n_atoms : &size.n_bonds,
                              error))
            return false;
        if (is_keyword(keyword, "END") && is_keyword(argument, "CTAB"))
            return (size.n_atoms == declared_size.n_atoms &&
                    size.n_bonds == declared_size.n_bonds) ||
                   error_set(error, ERROR_BAD_DATA,
                             "the numbers of atoms and bonds differ from the molecule's COUNTS "
                             "statement");
    }
    return false;
}

/* Returns the field name in the data header `line`, such as "> <NAME> (1)", or an empty cell. */
static Cell get_field_name(Cell line)
{
    const char *start = strchr(line.text, '<');
    const char *end = strrchr(line.text, '>');
    return line.text[0] == '>' && start != nullptr && end > start
               ? cell_trim((Cell){start + 1, (size_t)(end - start - 1)})
               : (Cell){};
}

/* Reads the remainder of the record, from the current line on, and sets the graph's category. */
static bool read_data_fields(SdfParser *parser, GError **error)
{
    bool is_category_line = false;
    if (parser->category_field != nullptr &&
        !graph_builder_set_category(parser->graphs, cell_from_string(""), error))
        return false;
    while (!is_record_end(parser->line)) {
        if (is_versioned_counts_line(parser->line))
            return error_set(error, ERROR_BAD_DATA,
                             "a second molecule starts within this record; separate molecules "
                             "with a \"$$$$\" line");
        if (is_category_line && !graph_builder_set_category(parser->graphs, parser->line, error))
            return false;
        Cell name = parser->category_field != nullptr ? get_field_name(parser->line) : (Cell){};
        is_category_line = name.length > 0 && is_keyword(name, parser->category_field);
        parser->has_category_field |= is_category_line;
        if (name.length > 0 && parser->field_names->len < MAX_LISTED_FIELD_BYTES &&
            memmem(parser->field_names->str, parser->field_names->len, name.text, name.length) ==
                nullptr)
            g_string_append_printf(parser->field_names, "<%.*s> ", (int)name.length, name.text);
        if (!read_line(parser, error))
            return false;
    }
    return true;
}

/*
 * Advances to the counts line of the next record and parses that line into `*size`. At the end of
 * the file, the text of the current line is nullptr.
 */
static bool read_header(SdfParser *parser, MoleculeSize *size, GError **error)
{
    uint64_t error_offset = 0;
    bool is_blank_header = true;
    for (unsigned index = 0; is_blank_header || index <= MAX_HEADER_LINE_COUNT; index++) {
        if (!read_line(parser, error))
            return false;
        if (index <= HEADER_LINE_COUNT || is_blank_header)
            error_offset = parser->reader.line_offset;
        if (parser->line.text == nullptr && is_blank_header)
            return true;
        if (is_record_end(parser->line))
            break;
        /* The counts lines of early molfiles have no version. */
        if ((index == HEADER_LINE_COUNT || is_versioned_counts_line(parser->line)) &&
            parse_counts_line(parser->line, size))
            return true;
        is_blank_header &= cell_trim(parser->line).length == 0;
    }
    parser->reader.line_offset = error_offset;
    return error_set(error, ERROR_BAD_DATA,
                     "a molecule must start with three header lines, followed by a counts line "
                     "with the numbers of atoms and bonds");
}

static bool read_molecules(SdfParser *parser, GError **error)
{
    for (MoleculeSize size = {}; read_header(parser, &size, error);) {
        if (parser->line.text == nullptr)
            return true;
        if (!(has_version(parser->line, "V3000") ? read_v3000_table(parser, error)
                                                 : read_v2000_table(parser, size, error)) ||
            !read_data_fields(parser, error) ||
            !graph_builder_end_graph(parser->graphs, &parser->reader.line_offset, error))
            return false;
    }
    return false;
}

static bool read_part(void *context, [[maybe_unused]] size_t index, [[maybe_unused]] size_t n_parts,
                      SegmentBuilder *builder, GError **error)
{
    SdfParser *parser = context;
    g_autoptr(GraphBuilder) graphs = graph_builder_new(builder);
    parser->graphs = graphs;
    builder->graphs->is_undirected = true;
    if (!read_molecules(parser, error))
        return line_reader_add_error_location(&parser->reader, error);
    if (parser->category_field == nullptr || parser->has_category_field)
        return true;
    error_set(error, ERROR_BAD_DATA,
              "%s: no molecule has the data field \"%s\" that --category-column specifies",
              parser->reader.file->name, parser->category_field);
    return error_append_cell(error, "fields", cell_from_string(parser->field_names->str));
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    g_autoptr(GString) field_names = g_string_new(nullptr);
    SdfParser parser = {
        .reader = line_reader_from_range(file, file->begin, file->end, read_context->budget),
        .statement = {.budget = read_context->budget},
        .category_field = source_option_get_string(read_context->spec, SETTING_CATEGORY_COLUMN),
        .field_names = field_names};
    Snapshot *snapshot = read_context_read_parts(read_context, 1, read_part, &parser, error);
    line_reader_clear(&parser.reader);
    buffer_clear(&parser.statement);
    return read_context_wrap_snapshot(snapshot);
}

const FileFormat sdf_file_format = {.display_name = "SDF",
                                    .extensions =
                                        (const char *const[]){".sdf", ".sd", ".mol", nullptr},
                                    .detect = detect_format,
                                    .content = CONTENT_GRAPHS,
                                    .read = read_file};
