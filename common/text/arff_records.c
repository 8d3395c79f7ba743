#include "common/text/arff_records.h"

#include <math.h>

#include "common/text/date_pattern.h"
#include "common/text/line_reader.h"
#include "common/text/timestamp.h"

typedef enum { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED, TOKEN_OPEN_BRACE, TOKEN_CLOSE_BRACE } TokenType;

/* Splits one line into tokens. As in Weka, both commas and white space separate tokens. */
typedef struct {
    const char *cursor, *end;
    char *output; /* Receives the unescaped, NUL-terminated text of each token. */
    TokenType type;
    Cell token;
} Tokenizer;

static bool is_separator(char character)
{
    return character == ' ' || character == ',' || character == '\t';
}

bool arff_line_is_empty(Cell line)
{
    line = cell_trim(line);
    return line.length == 0 || line.text[0] == '%';
}

static char unescape_character(char letter)
{
    return letter == 'n' ? '\n' : letter == 'r' ? '\r' : letter == 't' ? '\t' : letter;
}

static bool copy_quoted_text(Tokenizer *tokenizer, GError **error)
{
    char quote = *tokenizer->cursor++;
    while (tokenizer->cursor < tokenizer->end) {
        char character = *tokenizer->cursor++;
        if (character == quote)
            return true;
        bool is_escape = character == '\\' && tokenizer->cursor < tokenizer->end;
        *tokenizer->output++ = is_escape ? unescape_character(*tokenizer->cursor++) : character;
    }
    return error_set(error, ERROR_BAD_DATA, "a quoted value has no closing quotation mark");
}

/* Advances `tokenizer` to the next token. A comment ends the line. */
static bool read_token(Tokenizer *tokenizer, GError **error)
{
    while (tokenizer->cursor < tokenizer->end && is_separator(*tokenizer->cursor))
        tokenizer->cursor++;
    char first_character = tokenizer->cursor < tokenizer->end ? *tokenizer->cursor : '%';
    char *text = tokenizer->output;
    tokenizer->token = (Cell){"", 0};
    if (first_character == '%') {
        tokenizer->type = TOKEN_END;
        return true;
    }
    if (first_character == '{' || first_character == '}') {
        tokenizer->type = *tokenizer->cursor++ == '{' ? TOKEN_OPEN_BRACE : TOKEN_CLOSE_BRACE;
        return true;
    }
    tokenizer->type = first_character == '\'' || first_character == '"' ? TOKEN_QUOTED : TOKEN_WORD;
    if (tokenizer->type == TOKEN_QUOTED && !copy_quoted_text(tokenizer, error))
        return false;
    while (tokenizer->type == TOKEN_WORD && tokenizer->cursor < tokenizer->end &&
           !is_separator(*tokenizer->cursor) && *tokenizer->cursor != '%' &&
           *tokenizer->cursor != '{' && *tokenizer->cursor != '}')
        *tokenizer->output++ = *tokenizer->cursor++;
    tokenizer->token = (Cell){text, (size_t)(tokenizer->output - text)};
    *tokenizer->output++ = '\0';
    return true;
}

/* Initializes `tokenizer` for `line`, and reads the first token. */
static bool start_line(Tokenizer *tokenizer, Cell line, Buffer *scratch, GError **error)
{
    /* Each token consumes at least one byte of `line`, and adds at most one NUL. */
    *tokenizer = (Tokenizer){line.text, line.text + line.length,
                             .output = (char *)buffer_reserve(scratch, 2 * line.length + 1)};
    if (tokenizer->output != nullptr)
        return read_token(tokenizer, error);
    budget_check(scratch->budget, error);
    return false;
}

static bool has_value(const Tokenizer *tokenizer)
{
    return tokenizer->type == TOKEN_WORD || tokenizer->type == TOKEN_QUOTED;
}

static bool has_keyword(const Tokenizer *tokenizer, const char *keyword)
{
    return g_ascii_strcasecmp(tokenizer->token.text, keyword) == 0;
}

static bool parse_nominal_values(Tokenizer *tokenizer, ArffAttribute *attribute, Budget *budget,
                                 GError **error)
{
    *attribute = (ArffAttribute){ARFF_NOMINAL, .values = dictionary_new(budget)};
    while (read_token(tokenizer, error)) {
        if (!has_value(tokenizer))
            return tokenizer->type == TOKEN_CLOSE_BRACE ||
                   error_set(error, ERROR_BAD_DATA,
                             "the list of nominal values must end with \"}\" on the same line");
        if (dictionary_add(attribute->values, tokenizer->token.text, tokenizer->token.length) ==
            DICTIONARY_NONE)
            return budget_check(budget, error);
    }
    return false;
}

static bool parse_attribute_type(Tokenizer *tokenizer, ArffAttribute *attribute, Budget *budget,
                                 GError **error)
{
    if (tokenizer->type == TOKEN_OPEN_BRACE)
        return parse_nominal_values(tokenizer, attribute, budget, error);
    if (has_keyword(tokenizer, "relational"))
        return error_set(error, ERROR_BAD_DATA,
                         "relational attributes are not supported; flatten them with Weka's "
                         "MultiInstanceToPropositional filter");
    if (has_keyword(tokenizer, "date")) {
        attribute->type = ARFF_DATE;
        if (!read_token(tokenizer, error))
            return false;
        attribute->date_pattern = has_value(tokenizer) ? g_strdup(tokenizer->token.text) : nullptr;
        return true;
    }
    attribute->type = has_keyword(tokenizer, "string") ? ARFF_STRING : ARFF_NUMERIC;
    /* KEEL appends the range to a numeric type, as in real[0.0,1.0]. */
    Cell type_name = {tokenizer->token.text, strcspn(tokenizer->token.text, "[")};
    return cell_matches_keyword(
               type_name, (const char *[]){"string", "numeric", "real", "integer", nullptr}) ||
           error_set(error, ERROR_BAD_DATA,
                     "an attribute's type must be numeric, real, integer, string, date or "
                     "{VALUES}; quote an attribute name that contains spaces");
}

static bool parse_attribute(Tokenizer *tokenizer, ArffHeader *header, Budget *budget,
                            GError **error)
{
    if (!read_token(tokenizer, error))
        return false;
    if (header->n_attributes == ARFF_MAX_ATTRIBUTES)
        return error_set(error, ERROR_BAD_DATA, "the header exceeds the limit of %zu attributes",
                         ARFF_MAX_ATTRIBUTES);
    uint32_t index = dictionary_add(header->names, tokenizer->token.text, tokenizer->token.length);
    if (index == DICTIONARY_NONE ||
        !budget_grow(budget, &header->attributes, &header->capacity, header->n_attributes + 1,
                     sizeof *header->attributes))
        return budget_check(budget, error);
    if (index < header->n_attributes || tokenizer->token.length == 0)
        return error_set(error, ERROR_BAD_DATA,
                         "each attribute must have a unique, non-empty name");
    header->attributes[header->n_attributes++] = (ArffAttribute){};
    return read_token(tokenizer, error) &&
           parse_attribute_type(tokenizer, &header->attributes[index], budget, error);
}

/* Parses a header `line` that is not empty, and sets `*is_data_marker` if it is "@data". */
static bool parse_declaration(ArffHeader *header, Cell line, Buffer *scratch, bool *is_data_marker,
                              GError **error)
{
    /* KEEL files, which are otherwise ARFF, also declare their input and output attributes. */
    static const char *const ignored_keywords[] = {"@relation", "@inputs", "@input",
                                                   "@outputs",  "@output", nullptr};
    Tokenizer tokenizer;
    if (!start_line(&tokenizer, cell_trim(line), scratch, error))
        return false;
    if (has_keyword(&tokenizer, "@attribute"))
        return parse_attribute(&tokenizer, header, scratch->budget, error);
    *is_data_marker = has_keyword(&tokenizer, "@data");
    if (!*is_data_marker)
        return cell_matches_keyword(tokenizer.token, ignored_keywords) ||
               error_set(error, ERROR_BAD_DATA,
                         "a header line must start with @relation, @attribute, @data or %%");
    return read_token(&tokenizer, error) &&
           ((header->n_attributes > 0 && tokenizer.type == TOKEN_END) ||
            error_set(error, ERROR_BAD_DATA,
                      "@data must be alone on its line, and follow at least one @attribute"));
}

ArffHeader *arff_header_read(const TextFile *file, Budget *budget, GError **error)
{
    g_autoptr(ArffHeader) header = g_new0(ArffHeader, 1);
    header->names = dictionary_new(budget);
    g_auto(LineReader) reader = line_reader_from_range(file, file->begin, file->end, budget);
    g_auto(Buffer) scratch = {.budget = budget};
    bool has_data_marker = false;
    for (Cell line; line_reader_read_line(&reader, &line, error);) {
        if (has_data_marker && (line.text == nullptr || !arff_line_is_empty(line))) {
            header->data_offset = line.text != nullptr ? reader.line_offset : file->end;
            header->is_sparse = line.text != nullptr && cell_trim(line).text[0] == '{';
            return g_steal_pointer(&header);
        }
        if (line.text == nullptr) {
            error_set(error, ERROR_BAD_DATA, "the file ends before its @data line");
            break;
        }
        header->n_lines++;
        if (!arff_line_is_empty(line) &&
            !parse_declaration(header, line, &scratch, &has_data_marker, error)) {
            if (!budget_is_stopped(budget))
                error_append_cell(error, "line", line);
            break;
        }
    }
    line_reader_add_error_location(&reader, error);
    return nullptr;
}

void arff_header_free(ArffHeader *header)
{
    if (header == nullptr)
        return;
    for (size_t i = 0; i < header->n_attributes; i++) {
        dictionary_free(header->attributes[i].values);
        g_free(header->attributes[i].date_pattern);
    }
    budget_free(header->attributes);
    dictionary_free(header->names);
    g_free(header);
}

static TypedCell get_nominal_cell(const ArffAttribute *attribute, uint32_t value_index)
{
    return (TypedCell){CELL_TEXT, value_index + 1,
                       .text = {dictionary_get_text(attribute->values, value_index),
                                dictionary_get_length(attribute->values, value_index)}};
}

/* Parses the NUL-terminated `text`. An integer keeps all its digits, since it may be an id. */
static bool parse_number(Cell text, TypedCell *cell)
{
    uint64_t integer = 0;
    if (cell_parse_unsigned(text, &integer)) {
        *cell = (TypedCell){CELL_INTEGER, .integer = (int64_t)integer};
        return true;
    }
    char *end = nullptr;
    *cell = (TypedCell){CELL_NUMBER, .number = g_ascii_strtod(text.text, &end)};
    return text.length > 0 && *end == '\0' && !isinf(cell->number);
}

static bool parse_value(const ArffHeader *header, size_t index, const Tokenizer *tokenizer,
                        TypedCell *cell, GError **error)
{
    static const char *const expected_values[] = {
        [ARFF_NUMERIC] = "a finite number",
        [ARFF_NOMINAL] = "one of its declared values",
        [ARFF_DATE] = "a date in its declared format",
    };
    const ArffAttribute *attribute = &header->attributes[index];
    Cell text = tokenizer->token;
    bool is_valid = true;
    if (tokenizer->type == TOKEN_WORD && cell_equal(text, cell_from_string("?"))) {
        *cell = (TypedCell){};
    } else if (attribute->type == ARFF_NOMINAL) {
        uint32_t value_index = dictionary_find(attribute->values, text.text, text.length);
        is_valid = value_index != DICTIONARY_NONE;
        *cell = is_valid ? get_nominal_cell(attribute, value_index) : (TypedCell){};
    } else if (attribute->type == ARFF_NUMERIC) {
        is_valid = parse_number(text, cell);
    } else if (attribute->type == ARFF_DATE) {
        *cell = (TypedCell){.type = CELL_TIMESTAMP};
        is_valid = attribute->date_pattern != nullptr
                       ? date_pattern_parse(attribute->date_pattern, text.text, &cell->time_us)
                       : timestamp_parse(text, &(DateStyle){.order = DATE_ORDER_YMD},
                                         &cell->time_us, nullptr);
    } else {
        *cell = (TypedCell){CELL_TEXT, .text = text};
    }
    if (is_valid)
        return true;
    error_set(error, ERROR_BAD_DATA, "the value of attribute %zu must be %s, or \"?\"", index + 1,
              expected_values[attribute->type]);
    error_append_cell(error, "attribute",
                      cell_from_string(dictionary_get_text(header->names, (uint32_t)index)));
    return error_append_cell(error, "value", text);
}

static bool parse_dense_values(const ArffHeader *header, Tokenizer *tokenizer, TypedCell *cells,
                               GError **error)
{
    size_t n_values = 0;
    for (; has_value(tokenizer); n_values++) {
        if ((n_values < header->n_attributes &&
             !parse_value(header, n_values, tokenizer, &cells[n_values], error)) ||
            !read_token(tokenizer, error))
            return false;
    }
    return n_values == header->n_attributes ||
           error_set(error, ERROR_BAD_DATA,
                     "the row has %zu values, but the header declares %zu attributes; write a "
                     "missing value as \"?\", and quote a value that contains spaces or commas",
                     n_values, header->n_attributes);
}

/* Returns the value of an attribute that a sparse row omits: zero, or the first nominal value. */
static TypedCell get_implicit_cell(const ArffAttribute *attribute)
{
    if (attribute->type == ARFF_NOMINAL && dictionary_get_size(attribute->values) > 0)
        return get_nominal_cell(attribute, 0);
    return (TypedCell){.type = attribute->type == ARFF_NUMERIC ? CELL_INTEGER
                               : attribute->type == ARFF_DATE  ? CELL_TIMESTAMP
                                                               : CELL_NULL};
}

static bool is_single_valued(const ArffAttribute *attribute)
{
    return attribute->type == ARFF_NOMINAL && dictionary_get_size(attribute->values) == 1;
}

static bool parse_sparse_values(const ArffHeader *header, Tokenizer *tokenizer, TypedCell *cells,
                                GError **error)
{
    size_t n_omitted_single_values = 0;
    bool has_listed_single_value = false;
    for (size_t i = 0; i < header->n_attributes; i++) {
        cells[i] = get_implicit_cell(&header->attributes[i]);
        n_omitted_single_values += is_single_valued(&header->attributes[i]);
    }
    for (uint64_t index = 0; read_token(tokenizer, error);) {
        if (tokenizer->type == TOKEN_CLOSE_BRACE) {
            /* The author of such a row probably meant the omitted attributes to be absent. */
            if (has_listed_single_value && n_omitted_single_values > 0)
                return error_set(error, ERROR_BAD_DATA,
                                 "the sparse row omits an attribute with only one declared value, "
                                 "which in ARFF means that the value is present; if it is absent, "
                                 "declare the attributes as {f,t}");
            return read_token(tokenizer, error);
        }
        bool has_index =
            cell_parse_unsigned(tokenizer->token, &index) && index < header->n_attributes;
        if (!read_token(tokenizer, error))
            return false;
        if (!has_index || !has_value(tokenizer))
            return error_set(error, ERROR_BAD_DATA,
                             "a sparse row must have the form {INDEX VALUE, ...}, with each index "
                             "from 0 to %zu",
                             header->n_attributes - 1);
        if (!parse_value(header, index, tokenizer, &cells[index], error))
            return false;
        if (is_single_valued(&header->attributes[index]) && n_omitted_single_values > 0) {
            n_omitted_single_values--;
            has_listed_single_value |= cells[index].type != CELL_NULL;
        }
    }
    return false;
}

/* Checks that the remainder of the row is empty or the instance weight {1}. */
static bool check_row_end(Tokenizer *tokenizer, GError **error)
{
    if (tokenizer->type == TOKEN_OPEN_BRACE) {
        if (!read_token(tokenizer, error))
            return false;
        if (g_ascii_strtod(tokenizer->token.text, nullptr) != 1)
            return error_set(error, ERROR_BAD_DATA,
                             "instance weights other than {1} are not supported; remove the "
                             "weights, or repeat the rows");
        if (!read_token(tokenizer, error) ||
            (tokenizer->type == TOKEN_CLOSE_BRACE && !read_token(tokenizer, error)))
            return false;
    }
    return tokenizer->type == TOKEN_END ||
           error_set(error, ERROR_BAD_DATA, "unexpected text follows the last value of the row");
}

bool arff_row_parse(const ArffHeader *header, Cell line, Buffer *scratch, TypedCell *cells,
                    GError **error)
{
    Tokenizer tokenizer;
    return start_line(&tokenizer, cell_trim(line), scratch, error) &&
           (tokenizer.type == TOKEN_OPEN_BRACE ? parse_sparse_values : parse_dense_values)(
               header, &tokenizer, cells, error) &&
           check_row_end(&tokenizer, error);
}
