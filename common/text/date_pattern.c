#include "common/text/date_pattern.h"

#include <glib.h>
#include <string.h>
#include <time.h>

typedef struct {
    struct tm fields;
    unsigned milliseconds;
    bool is_afternoon;
} ParsedDate;

/* Returns the strptime() format for a run of `run_length` times `letter`, or nullptr. */
static const char *get_field_format(char letter, size_t run_length)
{
    static const char *const formats[128] = {['y'] = "%Y", ['M'] = "%m", ['d'] = "%d", ['E'] = "%a",
                                             ['H'] = "%H", ['h'] = "%I", ['m'] = "%M", ['s'] = "%S",
                                             ['Z'] = "%z", ['X'] = "%z", ['z'] = "UTC"};
    if (letter == 'y' && run_length == 2)
        return "%y";
    return letter == 'M' && run_length > 2 ? "%b" : formats[(unsigned char)letter];
}

/* Parses one field at `text`. Returns the end of the field, or nullptr if `text` does not match. */
static const char *parse_field(char letter, size_t run_length, const char *text, ParsedDate *date)
{
    if (letter == 'S') {
        size_t n_digits = MIN(strspn(text, G_CSET_DIGITS), 3);
        date->milliseconds = 0;
        for (size_t i = 0; i < n_digits; i++)
            date->milliseconds = date->milliseconds * 10 + (unsigned)(text[i] - '0');
        return n_digits > 0 ? text + strspn(text, G_CSET_DIGITS) : nullptr;
    }
    if (letter == 'a') {
        date->is_afternoon = g_ascii_strncasecmp(text, "PM", 2) == 0;
        return date->is_afternoon || g_ascii_strncasecmp(text, "AM", 2) == 0 ? text + 2 : nullptr;
    }
    const char *format = get_field_format(letter, run_length);
    return format != nullptr ? strptime(text, format, &date->fields) : nullptr;
}

bool date_pattern_parse(const char *pattern, const char *text, int64_t *time_us)
{
    ParsedDate date = {.fields = {.tm_year = 70, .tm_mday = 1}};
    bool is_quoted = false;
    while (*pattern != '\0' && text != nullptr) {
        if (!is_quoted && g_ascii_isalpha(*pattern)) {
            size_t run_length = strspn(pattern, (const char[]){*pattern, '\0'});
            text = parse_field(*pattern, run_length, text, &date);
            pattern += run_length;
        } else if (*pattern == '\'' && pattern[1] != '\'') {
            is_quoted = !is_quoted;
            pattern++;
        } else {
            text = *text == *pattern ? text + 1 : nullptr;
            pattern += *pattern == '\'' ? 2 : 1;
        }
    }
    const struct tm *fields = &date.fields;
    int hour = fields->tm_hour + (date.is_afternoon && fields->tm_hour < 12 ? 12 : 0);
    g_autoptr(GDateTime) local_time =
        g_date_time_new_utc(fields->tm_year + 1900, fields->tm_mon + 1, fields->tm_mday, hour,
                            fields->tm_min, fields->tm_sec);
    if (text == nullptr || *text != '\0' || local_time == nullptr)
        return false;
    *time_us = (g_date_time_to_unix(local_time) - fields->tm_gmtoff) * G_TIME_SPAN_SECOND +
               date.milliseconds * G_TIME_SPAN_MILLISECOND;
    return true;
}
