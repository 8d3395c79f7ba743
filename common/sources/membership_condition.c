#include "common/sources/membership_condition.h"

#include <string.h>

#include "common/base/error.h"

bool membership_condition_detect(const char *condition, MembershipCondition *membership)
{
    /* The lookahead excludes a comparison on a column such as "Weight in (kg)". */
    g_autoptr(GRegex) regex =
        g_regex_new("^([^=!<>^~]+?)\\s+(NOT\\s+)?IN\\s*\\((?![^()'\"]*\\)[^()]*[=<>~])",
                    G_REGEX_CASELESS | G_REGEX_RAW, 0, nullptr);
    g_autoptr(GMatchInfo) match = nullptr;
    if (!g_regex_match(regex, condition, 0, &match))
        return false;
    int column_end = 0;
    int negation_start = -1;
    int match_end = 0;
    g_match_info_fetch_pos(match, 0, nullptr, &match_end);
    g_match_info_fetch_pos(match, 1, nullptr, &column_end);
    g_match_info_fetch_pos(match, 2, &negation_start, nullptr);
    *membership =
        (MembershipCondition){(size_t)column_end, negation_start >= 0, condition + match_end};
    return true;
}

static const char *skip_blanks(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Appends the value at `cursor` to `value`. Returns its end, or nullptr for an unclosed quote. */
static const char *read_value(const char *cursor, GString *value)
{
    char quote = *cursor;
    if (quote != '\'' && quote != '"') {
        size_t length = strcspn(cursor, ",()");
        g_string_append_len(value, cursor, (gssize)length);
        return cursor + length;
    }
    g_string_append_c(value, *cursor++);
    for (; *cursor != '\0'; cursor++) {
        g_string_append_c(value, *cursor);
        if (*cursor == quote && *++cursor != quote)
            return cursor;
    }
    return nullptr;
}

GStrv membership_condition_split_values(const MembershipCondition *membership, GError **error)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (const char *cursor = membership->value_list;;) {
        g_autoptr(GString) value = g_string_new(nullptr);
        cursor = read_value(skip_blanks(cursor), value);
        if (cursor == nullptr || value->len == 0)
            break;
        g_strv_builder_add(values, g_strchomp(value->str));
        cursor = skip_blanks(cursor);
        if (*cursor == ')' && *skip_blanks(cursor + 1) == '\0')
            return g_strv_builder_end(values);
        if (*cursor++ != ',')
            break;
    }
    error_set(error, ERROR_BAD_REQUEST,
              "IN requires a parenthesized list such as (FR, 'Korea, South'); quote a value that "
              "is empty or contains a comma or parenthesis");
    return nullptr;
}
