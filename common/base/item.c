#include "common/base/item.h"

#include "common/base/error.h"

static bool is_padding(gunichar character)
{
    return g_unichar_isspace(character) || character == 0xfeff;
}

static bool is_valid_xml_char(gunichar character)
{
    if (character < ' ')
        return character == '\t' || character == '\n' || character == '\r';
    return character != 0xfffe && character != 0xffff;
}

static bool is_trimmed_ascii(const char *text, size_t length)
{
    bool is_valid =
        length > 0 && length <= ITEM_MAX_BYTES && text[0] != ' ' && text[length - 1] != ' ';
    for (size_t i = 0; is_valid && i < length; i++)
        is_valid = text[i] >= ' ' && text[i] <= '~';
    return is_valid;
}

/* Replaces each no-break space in `text` with an ASCII space, which is displayed identically. */
static void replace_no_break_spaces(char *text)
{
    char *out = text;
    for (const char *cursor = text; *cursor != '\0';) {
        gunichar character = g_utf8_get_char(cursor);
        cursor = g_utf8_next_char(cursor);
        bool is_no_break_space = character == 0xa0 || character == 0x2007 || character == 0x202f;
        out += g_unichar_to_utf8(is_no_break_space ? ' ' : character, out);
    }
    *out = '\0';
}

bool item_has_no_break_space(const char *text)
{
    return strpbrk(text, "\xc2\xe2") != nullptr &&
           (strstr(text, "\u00a0") != nullptr || strstr(text, "\u2007") != nullptr ||
            strstr(text, "\u202f") != nullptr);
}

bool item_dictionary_has_no_break_space(const Dictionary *items)
{
    for (uint32_t id = 0; id < dictionary_get_size(items); id++) {
        if (item_has_no_break_space(dictionary_get_text(items, id)))
            return true;
    }
    return false;
}

char *item_normalize(const char *text, size_t length, bool fold_case, GError **error)
{
    if (is_trimmed_ascii(text, length))
        return fold_case ? g_ascii_strdown(text, (gssize)length) : g_strndup(text, length);
    if (!g_utf8_validate_len(text, length, nullptr)) {
        error_set(
            error, ERROR_BAD_DATA,
            "an item is not valid UTF-8; convert the file to UTF-8, or set the source's encoding");
        return nullptr;
    }
    const char *end = text + length;
    while (text < end && is_padding(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    while (text < end && is_padding(g_utf8_get_char(g_utf8_prev_char(end))))
        end = g_utf8_prev_char(end);
    if (end - text > ITEM_MAX_BYTES) {
        error_set(error, ERROR_BAD_DATA, "an item exceeds the limit of %d bytes", ITEM_MAX_BYTES);
        return nullptr;
    }

    for (const char *cursor = text; cursor < end; cursor = g_utf8_next_char(cursor)) {
        gunichar character = g_utf8_get_char(cursor);
        if (!is_valid_xml_char(character)) {
            error_set(error, ERROR_BAD_DATA, "an item contains the control character U+%04X",
                      character);
            return nullptr;
        }
    }
    g_autofree char *composed_text = g_utf8_normalize(text, end - text, G_NORMALIZE_NFC);
    replace_no_break_spaces(composed_text);
    if (!fold_case)
        return g_steal_pointer(&composed_text);
    g_autofree char *folded_text = g_utf8_casefold(composed_text, -1);
    return g_utf8_normalize(folded_text, -1, G_NORMALIZE_NFC);
}
