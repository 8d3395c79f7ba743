#include "common/formats/escape.h"

#include <string.h>

enum { REPLACEMENT_CHARACTER = 0xfffd };

/* Returns the next character and advances `*text`. Returns zero at the end of the string. */
static gunichar read_next_char(const char **text)
{
    gunichar c = g_utf8_get_char_validated(*text, -1);
    bool is_valid = g_unichar_validate(c);
    *text = is_valid ? g_utf8_next_char(*text) : *text + 1;
    return is_valid ? c : REPLACEMENT_CHARACTER;
}

static bool is_char_in_set(gunichar c, const char *set)
{
    return g_utf8_strchr(set, -1, c) != nullptr;
}

void escape_terminal(GString *out, const char *text)
{
    for (gunichar c = read_next_char(&text); c != 0; c = read_next_char(&text)) {
        bool is_layout_control = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
        if (is_layout_control || g_unichar_iscntrl(c))
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
}

void escape_terminal_item(GString *out, const char *text)
{
    if (strpbrk(text, ",\"") == nullptr && strstr(text, "=>") == nullptr &&
        strstr(text, "<=") == nullptr && strstr(text, " -> ") == nullptr) {
        escape_terminal(out, text);
        return;
    }
    g_autoptr(GString) text_with_doubled_quotes = g_string_new(text);
    g_string_replace(text_with_doubled_quotes, "\"", "\"\"", 0);
    g_string_append_c(out, '"');
    escape_terminal(out, text_with_doubled_quotes->str);
    g_string_append_c(out, '"');
}

void escape_terminal_label(GString *out, const char *text)
{
    g_autoptr(GString) quoted_text = g_string_new(nullptr);
    if (strpbrk(text, "()[],\"\\") != nullptr)
        escape_json(quoted_text, text);
    escape_terminal(out, quoted_text->len > 0 ? quoted_text->str : text);
}

void escape_dot(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (gunichar c = read_next_char(&text); c != 0; c = read_next_char(&text)) {
        if (c == '"' || c == '\\')
            g_string_append_c(out, '\\');
        /* Graphviz interprets character references in labels. */
        if (c == '&' || c < ' ')
            g_string_append_printf(out, "&#%u;", c);
        else
            g_string_append_unichar(out, c);
    }
    g_string_append_c(out, '"');
}

void escape_json(GString *out, const char *text)
{
    g_string_append_c(out, '"');
    for (gunichar c = read_next_char(&text); c != 0; c = read_next_char(&text)) {
        if (c == '"' || c == '\\')
            g_string_append_c(out, '\\');
        if (c < ' ')
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
    g_string_append_c(out, '"');
}

void escape_xml(GString *out, const char *text)
{
    for (gunichar c = read_next_char(&text); c != 0; c = read_next_char(&text)) {
        if (c == '&')
            g_string_append(out, "&amp;");
        else if (c == '<' || c == '>')
            g_string_append(out, c == '<' ? "&lt;" : "&gt;");
        else if (c == '"')
            g_string_append(out, "&quot;");
        /* An XML parser would normalize tabs and line breaks to spaces in an attribute value. */
        else if (c == '\t' || c == '\n' || c == '\r')
            g_string_append_printf(out, "&#%u;", c);
        else
            g_string_append_unichar(
                out, c < ' ' || c == 0xfffe || c == 0xffff ? REPLACEMENT_CHARACTER : c);
    }
}

static void append_csv(GString *out, const char *text, const char *special_chars)
{
    /*
     * A spreadsheet configured for another delimiter ignores the quotes and starts a new cell after
     * that delimiter.
     */
    bool is_possible_cell_start = false;
    for (gunichar c = read_next_char(&text); c != 0; c = read_next_char(&text)) {
        if (is_possible_cell_start || is_char_in_set(c, special_chars))
            g_string_append_c(out, '\\');
        if (c == '"')
            g_string_append_c(out, '"');
        g_string_append_unichar(out, c);
        is_possible_cell_start = is_char_in_set(c, ";\t\r\n");
    }
}

void escape_csv(GString *out, const char *text)
{
    const char *start = text;
    /* Spreadsheets in East Asian locales treat the full-width operators like the ASCII ones. */
    g_string_append(out,
                    is_char_in_set(read_next_char(&start), "=+-@ \t\r\n＝＋－＠") ? "\"\\" : "\"");
    append_csv(out, text, "\\");
    g_string_append_c(out, '"');
}

void escape_csv_entry(GString *out, const char *text)
{
    append_csv(out, text, "\\,");
}

void escape_csv_nested_entry(GString *out, const char *text)
{
    append_csv(out, text, "\\,{}");
}
