#include "common/text/list_syntax.h"

static const char *const constructor_names[] = {"c",           "list",      "array", "WrappedArray",
                                                "ArrayBuffer", "ArraySeq",  "Seq",   "set",
                                                "Vector",      "frozenset", "tuple", nullptr};
static const char *const empty_vectors[] = {"character(0)", "integer(0)", "numeric(0)", nullptr};

static bool is_one_of(char byte, const char *bytes)
{
    return byte != '\0' && strchr(bytes, byte) != nullptr;
}

static Cell skip_bytes(Cell cell, size_t count)
{
    return (Cell){cell.text + count, cell.length - count};
}

static size_t count_leading_bytes(Cell cell, const char *bytes)
{
    size_t count = 0;
    while (count < cell.length && is_one_of(cell.text[count], bytes))
        count++;
    return count;
}

static bool contains_byte(Cell cell, char byte)
{
    return memchr(cell.text, byte, cell.length) != nullptr;
}

ListParser list_parser_start(Cell cell)
{
    if (cell.length < 2 || !is_one_of(cell.text[cell.length - 1], ")]}"))
        return (ListParser){};
    if (cell_matches_keyword(cell, empty_vectors))
        return (ListParser){.kind = LIST_EXPLICIT, .unread_text = cell_from_string("")};
    size_t name_length = 0;
    while (g_ascii_isalpha(cell.text[name_length]))
        name_length++;
    char opener = cell.text[name_length];
    char closer = cell.text[cell.length - 1];
    if (opener != (closer == ')'   ? '('
                   : closer == ']' ? '['
                                   : '{') ||
        (name_length > 0 &&
         !cell_matches_keyword((Cell){cell.text, name_length}, constructor_names)))
        return (ListParser){};
    Cell body = cell_trim((Cell){cell.text + name_length + 1, cell.length - name_length - 2});
    /* NumPy appends the element type, as in array(['a'], dtype=object). */
    const char *type_suffix = memmem(body.text, body.length, ", dtype=", strlen(", dtype="));
    if (name_length > 0 && type_suffix != nullptr)
        body.length = (size_t)(type_suffix - body.text);
    Cell first_element = skip_bytes(body, count_leading_bytes(body, "[{("));
    bool starts_with_quote = count_leading_bytes(first_element, "'\"") > 0;
    bool has_comma = contains_byte(body, ',');
    /* Text such as (none) or C(12) is a value. */
    if (opener == '(' && name_length <= 1 && !starts_with_quote && !has_comma && body.length > 0)
        return (ListParser){};
    return (ListParser){
        .kind = name_length > 1 || starts_with_quote ? LIST_EXPLICIT : LIST_BRACKETED,
        .unread_text = body,
        .has_quotes = contains_byte(body, '\'') || contains_byte(body, '"'),
        .is_space_separated =
            opener != '{' && count_leading_bytes(body, G_CSET_DIGITS "[]. \n") == body.length};
}

/* Parses `n_digits` hexadecimal digits at the start of `text`, or returns -1. */
static int32_t parse_hex_digits(Cell text, size_t n_digits)
{
    if (count_leading_bytes(text, G_CSET_DIGITS "abcdefABCDEF") < n_digits)
        return -1;
    uint32_t value = 0;
    for (size_t i = 0; i < n_digits; i++)
        value = value << 4 | (uint32_t)g_ascii_xdigit_value(text.text[i]);
    return (int32_t)value;
}

/* Consumes the non-empty escape sequence `*text`, which follows a backslash, into `output`. */
static size_t decode_escape(Cell *text, char *output)
{
    char code = text->text[0];
    *text = skip_bytes(*text, 1);
    size_t n_digits = code == 'x' ? 2 : code == 'u' ? 4 : code == 'U' ? 8 : 0;
    int32_t character = n_digits > 0 ? parse_hex_digits(*text, n_digits) : -1;
    if (character < 0 || character > 0x10ffff) {
        *output = code == 'n' ? '\n' : code == 't' ? '\t' : code;
        return 1;
    }
    *text = skip_bytes(*text, n_digits);
    /* JSON writes a character beyond U+FFFF as a surrogate pair. */
    int32_t low_surrogate = character >> 10 == 0x36 && text->length > 2 && text->text[0] == '\\'
                                ? parse_hex_digits(skip_bytes(*text, 2), 4)
                                : -1;
    if (low_surrogate >> 10 == 0x37) {
        character = 0x10000 + ((character & 0x3ff) << 10 | (low_surrogate & 0x3ff));
        *text = skip_bytes(*text, strlen("\\udc00"));
    }
    return (size_t)g_unichar_to_utf8((gunichar)character, output);
}

/* Consumes the quoted string at the start of `*text`. Returns false if it is never closed. */
static bool read_quoted_text(Cell *text, char *buffer, Cell *element)
{
    char quote = text->text[0];
    size_t length = 0;
    for (Cell rest = skip_bytes(*text, 1); rest.length > 0;) {
        char byte = rest.text[0];
        rest = skip_bytes(rest, 1);
        if (byte == '\\' && rest.length > 0) {
            length += decode_escape(&rest, buffer + length);
            continue;
        }
        if (byte == quote && (rest.length == 0 || rest.text[0] != quote)) {
            *text = rest;
            *element = (Cell){buffer, length};
            return true;
        }
        /* SQL doubles a quotation mark inside a string. */
        rest = skip_bytes(rest, byte == quote);
        buffer[length++] = byte;
    }
    return false;
}

/* Returns the length of a prefix that Python or NumPy prints before a quoted string. */
static size_t measure_string_prefix(Cell text)
{
    static const char *const prefixes[] = {"u", "b", "np.str_("};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        size_t length = strlen(prefixes[i]);
        if (text.length > length && memcmp(text.text, prefixes[i], length) == 0 &&
            is_one_of(text.text[length], "'\""))
            return length;
    }
    return 0;
}

/* Returns the length of the unquoted element at the start of `text`. */
static size_t measure_unquoted_element(Cell text, bool is_space_separated)
{
    size_t length = 0;
    for (size_t depth = 0; length < text.length; length++) {
        char byte = text.text[length];
        if (depth == 0 && is_one_of(byte, is_space_separated ? " \n]" : ",]}"))
            break;
        depth += is_one_of(byte, "[{");
        depth -= is_one_of(byte, "]}");
    }
    return length;
}

ElementKind list_parser_read_element(ListParser *parser, char *buffer, Cell *element)
{
    Cell *text = &parser->unread_text;
    for (size_t previous_length = SIZE_MAX; text->length < previous_length;) {
        previous_length = text->length;
        *text = skip_bytes(*text, count_leading_bytes(*text, ", \t\r\n[]{}"));
        if (text->length >= 2 && memcmp(text->text, "\u00a0", 2) == 0)
            *text = skip_bytes(*text, 2);
    }
    if (text->length == 0)
        return ELEMENT_END;
    Cell quoted_text = skip_bytes(*text, measure_string_prefix(*text));
    if (is_one_of(quoted_text.text[0], "'\"") && read_quoted_text(&quoted_text, buffer, element)) {
        *text = skip_bytes(quoted_text, count_leading_bytes(quoted_text, ")"));
        return text->length == 0 || is_one_of(text->text[0], ", \t\r\n]}") ? ELEMENT_QUOTED
                                                                           : ELEMENT_MALFORMED;
    }
    size_t length = measure_unquoted_element(*text, parser->is_space_separated);
    *element = cell_trim((Cell){text->text, length});
    *text = skip_bytes(*text, length);
    /* A tuple inside a list is a record, and "..." marks a list that was abbreviated in print. */
    bool is_record =
        element->length > 1 && element->text[0] == '(' && is_one_of(element->text[1], "'\"");
    return is_record || (element->length >= 3 && memcmp(element->text, "...", 3) == 0)
               ? ELEMENT_MALFORMED
               : ELEMENT_UNQUOTED;
}
