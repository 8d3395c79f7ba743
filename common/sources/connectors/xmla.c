/* A Tabular response lists its columns in an inline schema, and omits empty cells from its rows. */
#include "common/sources/connectors/xmla.h"

#include <inttypes.h>

#include "common/base/dictionary.h"
#include "common/base/error.h"
#include "common/sources/connectors/driver.h"
#include "common/sources/connectors/http.h"
#include "common/text/number.h"
#include "xml/push_parser.h"

#define XMLA_NAMESPACE "urn:schemas-microsoft-com:xml-analysis"

/* A regular expression for one white space character or comment in MDX. */
#define MDX_SPACE "(?:\\s|(?:--|//).*+|/\\*(?s:.*?)\\*/)"

typedef struct {
    /*
     * The byte range, in the text buffer, of the current cell or, before the first row, of the
     * column name.
     */
    size_t start, length;
    bool is_measure;
    ValueKind kind; /* The xsi:type of the current cell. */
    ValueBuffer buffer;
} XmlaColumn;

typedef struct {
    PushParser parser;
    const SourceRequest *source_request;
    XmlaQuery *query;
    const RowSink *sink;
    Dictionary *column_elements; /* Maps element name to column index. */
    XmlaColumn *columns;
    Cell *cells;
    size_t columns_capacity, cells_capacity;
    Buffer text;
    uint32_t current_column;
    uint64_t n_emitted_rows;
    bool in_row_type, in_row, has_fault;
} XmlaParser;

/*
 * Appends the simplified column name: "[Product].[Name].[MEMBER_CAPTION]" becomes "Product.Name".
 */
static void append_column_name(Buffer *text, const char *field, size_t length)
{
    const char *caption = ".[MEMBER_CAPTION]";
    if (length > strlen(caption) &&
        memcmp(field + length - strlen(caption), caption, strlen(caption)) == 0)
        length -= strlen(caption);
    for (size_t i = 0; i < length; i++) {
        bool is_escaped = field[i] == ']' && i + 1 < length && field[i + 1] == ']';
        i += is_escaped;
        if (is_escaped || (field[i] != ']' && (field[i] != '[' || (i > 0 && field[i - 1] != '.'))))
            buffer_append(text, &field[i], 1);
    }
}

static void add_column(XmlaParser *state, const Tag *tag)
{
    Cell name = tag_get_value(tag, "name");
    Cell field = tag_get_value(tag, "field");
    size_t index = dictionary_get_size(state->column_elements);
    Budget *budget = state->source_request->budget;
    if (name.text == nullptr || field.text == nullptr ||
        !budget_grow(budget, &state->columns, &state->columns_capacity, index + 1,
                     sizeof(XmlaColumn)) ||
        !budget_grow(budget, &state->cells, &state->cells_capacity, index + 1, sizeof(Cell)) ||
        dictionary_add(state->column_elements, name.text, name.length) != index)
        return;
    size_t start = state->text.size;
    append_column_name(&state->text, field.text, field.length);
    state->columns[index] =
        (XmlaColumn){.start = start,
                     .length = state->text.size - start,
                     .is_measure = cell_matches_keyword(
                         (Cell){field.text, MIN(field.length, strlen("[Measures]"))},
                         (const char *[]){"[Measures]", nullptr})};
}

static bool is_zero_row(const XmlaParser *state)
{
    bool has_measures = false;
    for (uint32_t i = 0; i < dictionary_get_size(state->column_elements); i++) {
        double number = 0;
        Cell cell = state->cells[i];
        has_measures |= state->columns[i].is_measure;
        if (state->columns[i].is_measure && cell.length > 0 &&
            (!number_parse(cell, DECIMAL_POINT, &number, nullptr) || number != 0))
            return false;
    }
    return has_measures;
}

static ValueKind parse_cell_type(Cell type)
{
    if (cell_matches_keyword(type,
                             (const char *[]){"xsd:double", "xsd:float", "xsd:decimal", nullptr}))
        return VALUE_FLOAT64;
    return cell_equal(type, cell_from_string("xsd:boolean")) ? VALUE_BOOLEAN : VALUE_TEXT;
}

static Cell get_cell(const XmlaParser *state, XmlaColumn *column)
{
    if (column->length == 0)
        return cell_from_string("");
    Cell cell = {(char *)state->text.data + column->start, column->length};
    /* Mondrian uses the caption "#null" for the member whose key is NULL. */
    if (cell_equal(cell, cell_from_string("#null")))
        return cell_from_string("");
    return value_normalize(column->kind, cell, &column->buffer);
}

/* Delivers the column names on the first call, and one row on each later call. */
static void deliver_row(XmlaParser *state)
{
    Row row = {state->cells, dictionary_get_size(state->column_elements)};
    if (!budget_check(state->source_request->budget, &state->parser.error))
        return;
    for (size_t i = 0; i < row.n_cells; i++) {
        XmlaColumn *column = &state->columns[i];
        state->cells[i] = get_cell(state, column);
        column->length = 0;
    }
    state->text.size = 0;
    if (state->n_emitted_rows > 0 && state->query->should_skip_zero_rows && is_zero_row(state))
        state->query->n_zero_rows++;
    else
        driver_emit_row(state->source_request, state->sink, state->n_emitted_rows++, row,
                        &state->parser.error);
}

static void on_element_start(void *context, const Tag *tag)
{
    XmlaParser *state = context;
    const char *name = tag->name;
    if (g_str_equal(name, "Fault") || g_str_equal(name, "Exception") ||
        g_str_equal(name, "Error") || state->has_fault) {
        /* After a fault, all further text is collected as the server's error message. */
        state->text.size = state->has_fault ? state->text.size : 0;
        state->has_fault = true;
        Cell description = tag_get_value(tag, "Description");
        buffer_append(&state->text, " ", 1);
        if (description.text != nullptr)
            buffer_append(&state->text, description.text, description.length);
    } else if (state->in_row) {
        state->current_column = dictionary_find(state->column_elements, name, strlen(name));
        if (state->current_column == DICTIONARY_NONE) {
            push_parser_reject(&state->parser, "a cell belongs to none of the response's columns",
                               "element", name);
            return;
        }
        state->columns[state->current_column].start = state->text.size;
        state->columns[state->current_column].kind = parse_cell_type(tag_get_value(tag, "type"));
    } else if (g_str_equal(name, "complexType") && state->n_emitted_rows == 0) {
        state->in_row_type = cell_equal(tag_get_value(tag, "name"), cell_from_string("row"));
    } else if (g_str_equal(name, "element") && state->in_row_type) {
        add_column(state, tag);
    } else {
        state->in_row = g_str_equal(name, "row") && state->n_emitted_rows > 0;
    }
}

static void on_element_end(void *context, const char *name)
{
    XmlaParser *state = context;
    if (state->has_fault)
        return;
    if (state->current_column != DICTIONARY_NONE) {
        XmlaColumn *column = &state->columns[state->current_column];
        column->length = state->text.size - column->start;
        state->current_column = DICTIONARY_NONE;
    } else if (state->in_row || (state->in_row_type && g_str_equal(name, "complexType"))) {
        state->in_row = state->in_row_type = false;
        deliver_row(state);
    }
}

static void on_text(void *context, Cell text)
{
    XmlaParser *state = context;
    if (state->current_column != DICTIONARY_NONE)
        buffer_append(&state->text, text.text, text.length);
    else if (state->has_fault) {
        Cell trimmed_text = cell_trim(text);
        buffer_append(&state->text, trimmed_text.text, trimmed_text.length);
    }
}

static char *build_request_body(const XmlaQuery *query)
{
    g_autofree char *catalog =
        query->catalog == nullptr
            ? g_strdup("")
            : g_markup_printf_escaped("<Catalog>%s</Catalog>", query->catalog);
    g_autofree char *data_source_element =
        query->data_source_info == nullptr
            ? g_strdup("")
            : g_markup_printf_escaped("<DataSourceInfo>%s</DataSourceInfo>",
                                      query->data_source_info);
    g_autofree char *mdx = g_markup_escape_text(query->mdx, -1);
    return g_strdup_printf(
        "<Envelope xmlns='http://schemas.xmlsoap.org/soap/envelope/'><Body>"
        "<Execute xmlns='" XMLA_NAMESPACE "'><Command><Statement>%s</Statement></Command>"
        "<Properties><PropertyList>%s%s<Format>Tabular</Format><Content>SchemaData</Content>"
        "</PropertyList></Properties></Execute></Body></Envelope>",
        mdx, data_source_element, catalog);
}

static bool parse_response(XmlaParser *state, GError **error)
{
    if (!push_parser_read(&state->parser, error))
        return false;
    if (!state->has_fault)
        return state->n_emitted_rows > 0 ||
               source_request_set_error(state->source_request, ERROR_IO,
                                        "the response is not an XMLA table", nullptr, error);
    g_autofree char *server_message = g_strndup((const char *)state->text.data, state->text.size);
    return source_request_set_error(state->source_request, ERROR_BAD_CONFIG, "the query failed",
                                    server_message, error);
}

/*
 * Checks that `mdx` is a read-only statement. Sets `*max_rows` to the MAXROWS of a DRILLTHROUGH, or
 * to UINT64_MAX for a SELECT.
 */
static bool validate_statement(const SourceRequest *source_request, const char *mdx,
                               uint64_t *max_rows, GError **error)
{
    g_autoptr(GRegex) regex =
        g_regex_new("^" MDX_SPACE "*+(?:select|with|(drillthrough)(?:" MDX_SPACE
                    "++maxrows" MDX_SPACE "++(\\d+))?)\\b",
                    G_REGEX_CASELESS, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    if (!g_regex_match(regex, mdx, 0, &match))
        return source_request_set_error(source_request, ERROR_BAD_CONFIG,
                                        "mdx must start with SELECT, WITH or DRILLTHROUGH", nullptr,
                                        error);
    *max_rows = UINT64_MAX;
    if (g_match_info_get_match_count(match) == 1)
        return true;
    g_autofree char *digits = g_match_info_fetch(match, 2);
    *max_rows = digits != nullptr ? g_ascii_strtoull(digits, nullptr, 10) : 0;
    return *max_rows > 0 ||
           source_request_set_error(source_request, ERROR_BAD_CONFIG,
                                    "a server may truncate a DRILLTHROUGH without notice; use "
                                    "DRILLTHROUGH MAXROWS N, with N above the number of rows",
                                    nullptr, error);
}

static bool validate_row_count(const XmlaParser *state, uint64_t max_rows, GError **error)
{
    uint64_t row_count = state->n_emitted_rows - 1 + state->query->n_zero_rows;
    return row_count < max_rows || error_set(error, ERROR_BAD_CONFIG,
                                             "%s: the result reached MAXROWS %" PRIu64
                                             " and may be truncated; raise MAXROWS",
                                             state->source_request->endpoint->name, max_rows);
}

bool xmla_execute_query(const SourceRequest *source_request, XmlaQuery *query, const RowSink *sink,
                        GError **error)
{
    uint64_t max_rows = 0;
    if (!validate_statement(source_request, query->mdx, &max_rows, error))
        return false;
    g_autofree char *body = build_request_body(query);
    HttpRequest request = {.soap_action = "\"" XMLA_NAMESPACE ":Execute\"",
                           .soap_body = body,
                           .text_options = {.max_bytes = query->max_bytes}};
    g_autoptr(TextFile) file = http_fetch(source_request, &request, error);
    g_free(request.etag);
    if (file == nullptr)
        return false;
    g_autoptr(Dictionary) elements = dictionary_new(source_request->budget);
    XmlaParser state = {.source_request = source_request,
                        .query = query,
                        .sink = sink,
                        .column_elements = elements,
                        .text = {.budget = source_request->budget},
                        .current_column = DICTIONARY_NONE};
    query->n_zero_rows = 0;
    push_parser_init(
        &state.parser,
        (PushHandlers){.on_start = on_element_start, .on_end = on_element_end, .on_text = on_text},
        file, source_request->budget);
    bool ok = parse_response(&state, error) && validate_row_count(&state, max_rows, error);
    push_parser_clear(&state.parser);
    buffer_clear(&state.text);
    budget_free(state.columns);
    budget_free(state.cells);
    return ok;
}
