#include "common/sources/graph_mapping/scanner.h"

#include <string.h>

#include "common/base/error.h"

enum { EXCERPT_CHARACTERS = 24 };

static size_t get_identifier_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_' || (signed char)text[length] < 0)
        length++;
    return length;
}

char scanner_peek(Scanner *scanner)
{
    while (g_ascii_isspace(*scanner->cursor))
        scanner->cursor++;
    return *scanner->cursor;
}

bool scanner_accept(Scanner *scanner, const char *token)
{
    size_t length = strlen(token);
    scanner_peek(scanner);
    if (g_ascii_strncasecmp(scanner->cursor, token, length) != 0 ||
        (g_ascii_isalpha(*token) && get_identifier_length(scanner->cursor) != length))
        return false;
    scanner->cursor += length;
    return true;
}

/* Sets a syntax error that names the `expected` token. Returns false. */
static bool report_expected_token(Scanner *scanner, const char *expected, GError **error)
{
    if (scanner_peek(scanner) == '\0')
        return error_set(error, ERROR_BAD_CONFIG, "expected %s at the end of the line", expected);
    g_autofree char *remaining_text = g_utf8_make_valid(scanner->cursor, -1);
    g_autofree char *excerpt = g_utf8_substring(
        remaining_text, 0, MIN(g_utf8_strlen(remaining_text, -1), EXCERPT_CHARACTERS));
    return error_set(error, ERROR_BAD_CONFIG, "expected %s before \"%s\"", expected, excerpt);
}

bool scanner_expect(Scanner *scanner, const char *token, GError **error)
{
    return scanner_accept(scanner, token) || report_expected_token(scanner, token, error);
}

bool scanner_expect_end(Scanner *scanner, GError **error)
{
    return scanner_peek(scanner) == '\0' ||
           report_expected_token(scanner, "the end of the line", error);
}

static char *read_delimited_text(Scanner *scanner, const char *closing_delimiter, GError **error)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    for (scanner->cursor++; *scanner->cursor != '\0'; scanner->cursor++) {
        if (*scanner->cursor == *closing_delimiter && *++scanner->cursor != *closing_delimiter)
            return g_string_free(g_steal_pointer(&text), false);
        g_string_append_c(text, *scanner->cursor);
    }
    report_expected_token(scanner, closing_delimiter, error);
    return nullptr;
}

char *scanner_read_name(Scanner *scanner, GError **error)
{
    if (scanner_peek(scanner) == '[')
        return read_delimited_text(scanner, "]", error);
    size_t length = get_identifier_length(scanner->cursor);
    if (length == 0) {
        report_expected_token(scanner, "a name", error);
        return nullptr;
    }
    scanner->cursor += length;
    return g_strndup(scanner->cursor - length, length);
}

char *scanner_read_string(Scanner *scanner, GError **error)
{
    if (scanner_peek(scanner) == '\'')
        return read_delimited_text(scanner, "'", error);
    report_expected_token(scanner, "text in quotes", error);
    return nullptr;
}

void scanner_write_name(GString *out, const char *name)
{
    g_autoptr(GString) escaped_name = g_string_new(name);
    g_string_replace(escaped_name, "]", "]]", 0);
    bool is_bare_identifier = *name != '\0' && name[get_identifier_length(name)] == '\0';
    g_string_append_printf(out, is_bare_identifier ? "%s" : "[%s]", escaped_name->str);
}
