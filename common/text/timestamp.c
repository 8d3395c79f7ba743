/* strptime() would need a format string for each date format, and cannot detect ambiguous dates. */
#include "common/text/timestamp.h"

#include "common/base/error.h"

enum {
    TEXT_MAX_BYTES = 64,
    EPOCH_JULIAN_DAY = 719163,
    CENTURY_PIVOT = 69,
    MONTHS_PER_YEAR = 12,
    SECONDS_PER_YEAR = 365 * 86400
};

static const char *const month_names[] = {"january",  "february", "march",  "april",     "may",
                                          "june",     "july",     "august", "september", "october",
                                          "november", "december", nullptr};
static const char *const day_names[] = {"monday", "tuesday",  "wednesday", "thursday",
                                        "friday", "saturday", "sunday",    nullptr};

typedef struct {
    int value;
    size_t n_digits; /* The number of digits in the field, or zero if the field is a month name. */
} DateField;

static bool skip_token(const char **cursor, const char *token)
{
    bool is_match = g_ascii_strncasecmp(*cursor, token, strlen(token)) == 0;
    *cursor += is_match ? strlen(token) : 0;
    return is_match;
}

static DateField parse_digits(const char **cursor, size_t max_digits)
{
    DateField field = {0};
    for (; field.n_digits < max_digits && g_ascii_isdigit(**cursor); field.n_digits++)
        field.value = 10 * field.value + (*(*cursor)++ - '0');
    return field;
}

/*
 * Parses a full or abbreviated name, and returns its 1-based index in `names`, or zero if there is
 * none.
 */
static int parse_name(const char **cursor, const char *const *names)
{
    size_t length = strspn(*cursor, G_CSET_a_2_z G_CSET_A_2_Z);
    for (int i = 0; length >= 3 && names[i] != nullptr; i++) {
        if (g_ascii_strncasecmp(*cursor, names[i], length) == 0) {
            *cursor += length;
            return i + 1;
        }
    }
    return 0;
}

static bool parse_date_fields(const char **cursor, DateField *fields)
{
    parse_name(cursor, day_names);
    bool is_basic_iso_format = strspn(*cursor, G_CSET_DIGITS) >= strlen("YYYYMMDD");
    for (size_t i = 0; i < 3; i++) {
        *cursor += strspn(*cursor, " ,./-");
        fields[i] = parse_digits(cursor, is_basic_iso_format && i > 0 ? 2 : 4);
        if (fields[i].n_digits == 0 && (fields[i].value = parse_name(cursor, month_names)) == 0)
            return false;
        /*
         * Reject a digit directly after the field, so that the spreadsheet serial date 45353.5 is
         * not parsed as 5 March 4535.
         */
        if (!is_basic_iso_format && fields[i].n_digits > 0 && g_ascii_isdigit(**cursor))
            return false;
        (void)(skip_token(cursor, "st") || skip_token(cursor, "nd") || skip_token(cursor, "rd") ||
               skip_token(cursor, "th"));
    }
    return true;
}

static DateOrder detect_date_order(const DateField *fields, bool is_dot_separated, DateStyle *style)
{
    if (fields[0].n_digits == 4)
        return DATE_ORDER_YMD;
    if (fields[0].n_digits == 0)
        return DATE_ORDER_MDY;
    if (fields[1].n_digits == 0 && style->order != DATE_ORDER_YMD)
        return DATE_ORDER_DMY;
    if (style->order != DATE_ORDER_UNKNOWN || fields[2].n_digits != 4)
        return style->order;
    if (fields[1].value > MONTHS_PER_YEAR) {
        style->has_month_first_date = true;
        return DATE_ORDER_MDY;
    }
    if (fields[0].value > MONTHS_PER_YEAR || is_dot_separated)
        style->has_day_first_date = true;
    else if (fields[0].value != fields[1].value && style->ambiguous_date[0] == '\0')
        g_snprintf(style->ambiguous_date, sizeof style->ambiguous_date, "%d/%d/%d", fields[0].value,
                   fields[1].value, fields[2].value);
    return DATE_ORDER_DMY;
}

static bool compute_epoch_days(const DateField *fields, DateOrder order, int64_t *days)
{
    DateField year = fields[order == DATE_ORDER_YMD ? 0 : 2];
    DateField month = fields[order == DATE_ORDER_MDY ? 0 : 1];
    DateField day = fields[order == DATE_ORDER_YMD ? 2 : order == DATE_ORDER_MDY];
    if (year.n_digits == 2)
        year.value += year.value < CENTURY_PIVOT ? 2000 : 1900;
    if ((year.n_digits != 2 && year.n_digits != 4) || day.n_digits == 0 || day.n_digits > 2 ||
        !g_date_valid_dmy((GDateDay)day.value, month.value, (GDateYear)year.value))
        return false;
    GDate date;
    g_date_clear(&date, 1);
    g_date_set_dmy(&date, (GDateDay)day.value, month.value, (GDateYear)year.value);
    *days = (int64_t)g_date_get_julian(&date) - EPOCH_JULIAN_DAY;
    return true;
}

static bool parse_time_zone(const char **cursor, int64_t *time_us)
{
    *cursor += strspn(*cursor, " ");
    (void)(skip_token(cursor, "Z") || skip_token(cursor, "UTC") || skip_token(cursor, "GMT"));
    int64_t sign = **cursor == '-' ? -1 : 1;
    if (!skip_token(cursor, "+") && !skip_token(cursor, "-"))
        return true;
    DateField hours = parse_digits(cursor, 2);
    skip_token(cursor, ":");
    DateField minutes = parse_digits(cursor, 2);
    *time_us -= sign * (hours.value * G_TIME_SPAN_HOUR + minutes.value * G_TIME_SPAN_MINUTE);
    return hours.n_digits > 0 && hours.value < 24 && minutes.value < 60;
}

static bool parse_time_of_day(const char **cursor, int64_t *time_us)
{
    /* An xs:date may have a time zone without a time. */
    if (**cursor != '\0' && strchr("Zz+-", **cursor) != nullptr)
        return (strlen(*cursor) == 1 ||
                (strlen(*cursor) == strlen("+01:00") && (*cursor)[3] == ':')) &&
               parse_time_zone(cursor, time_us);
    *cursor += strspn(*cursor, " ,Tt");
    if (**cursor == '\0')
        return true;
    int64_t midnight_us = *time_us;
    DateField hour = parse_digits(cursor, 2);
    skip_token(cursor, ":");
    DateField minute = parse_digits(cursor, 2);
    skip_token(cursor, ":");
    DateField second = parse_digits(cursor, 2);
    if (second.n_digits == 2 && (skip_token(cursor, ".") || skip_token(cursor, ","))) {
        for (int64_t unit = G_TIME_SPAN_SECOND / 10; g_ascii_isdigit(**cursor); unit /= 10)
            *time_us += unit * (*(*cursor)++ - '0');
    }
    *cursor += strspn(*cursor, " ");
    skip_token(cursor, "\u202f");
    bool is_pm = skip_token(cursor, "pm") || skip_token(cursor, "p.m.");
    bool is_twelve_hour = is_pm || skip_token(cursor, "am") || skip_token(cursor, "a.m.");
    /* In ISO 8601 and XML Schema, 24:00:00 is the midnight that ends the day. */
    int max_hour = minute.value == 0 && second.value == 0 && *time_us == midnight_us ? 24 : 23;
    if (hour.n_digits == 0 || hour.value > (is_twelve_hour ? 12 : max_hour) || minute.value > 59 ||
        second.value > 60 || (minute.n_digits != 2 && !is_twelve_hour))
        return false;
    if (is_twelve_hour)
        hour.value = hour.value % 12 + (is_pm ? 12 : 0);
    *time_us += hour.value * G_TIME_SPAN_HOUR + minute.value * G_TIME_SPAN_MINUTE +
                second.value * G_TIME_SPAN_SECOND;
    return parse_time_zone(cursor, time_us);
}

/*
 * Returns whether the ten `digits` are more likely YYYYMMDDHH than Unix seconds. As Unix seconds,
 * 2024030210 is in 2034, implausibly far in the future.
 */
static bool is_possible_date_and_hour(const char *digits)
{
    return (g_str_has_prefix(digits, "19") || g_str_has_prefix(digits, "20")) &&
           g_ascii_strtoll(digits, nullptr, 10) >
               g_get_real_time() / G_USEC_PER_SEC + SECONDS_PER_YEAR;
}

/*
 * Parses the `length` bytes of `text`, which start with `digit_count` digits, as a Unix time with
 * an optional fraction. The number of digits determines the unit.
 */
static bool parse_unix_time(const char *text, size_t digit_count, size_t length, int64_t *time_us)
{
    constexpr size_t MICROSECOND_DIGITS = 16;
    bool is_seconds = digit_count == 9 || (digit_count == 10 && !is_possible_date_and_hour(text));
    bool is_subsecond =
        digit_count == 13 || (*text == '1' && text[1] != '9' &&
                              (digit_count == MICROSECOND_DIGITS || digit_count == 19));
    const char *fraction = text + digit_count + (text[digit_count] == '.');
    if ((!is_seconds && !is_subsecond) ||
        fraction + strspn(fraction, G_CSET_DIGITS) != text + length)
        return false;
    *time_us = 0;
    for (size_t i = 0; i < MICROSECOND_DIGITS - (digit_count == 9); i++) {
        text += *text == '.';
        *time_us = 10 * *time_us + (*text != '\0' ? *text++ - '0' : 0);
    }
    return true;
}

bool timestamp_parse(Cell cell, DateStyle *style, int64_t *time_us, GError **error)
{
    char text[TEXT_MAX_BYTES] = "";
    if (cell.length < sizeof text)
        memcpy(text, cell.text, cell.length);
    size_t n_digits = strspn(text, G_CSET_DIGITS);
    if (parse_unix_time(text, n_digits, cell.length, time_us))
        return true;
    const char *cursor = text;
    const char *message = "a value is not a date in a known format, such as 2024-03-01 08:30";
    DateField fields[3];
    if (parse_date_fields(&cursor, fields)) {
        DateOrder order = detect_date_order(fields, text[n_digits] == '.', style);
        int64_t days = 0;
        if (order == DATE_ORDER_UNKNOWN) {
            message = "a date has a two-digit year; specify --date-order dmy, mdy or ymd";
        } else if (compute_epoch_days(fields, order, &days)) {
            *time_us = days * G_TIME_SPAN_DAY;
            if (parse_time_of_day(&cursor, time_us) && cursor == text + cell.length)
                return true;
        }
    }
    error_set(error, ERROR_BAD_DATA, "%s", message);
    return error_append_cell(error, "value", cell);
}

void date_style_merge(DateStyle *style, const DateStyle *source)
{
    style->has_day_first_date |= source->has_day_first_date;
    style->has_month_first_date |= source->has_month_first_date;
    if (style->ambiguous_date[0] == '\0')
        memcpy(style->ambiguous_date, source->ambiguous_date, sizeof style->ambiguous_date);
}

bool date_style_resolve(DateStyle *style, bool *needs_reparse, GError **error)
{
    bool is_ambiguous = style->ambiguous_date[0] != '\0';
    *needs_reparse = false;
    if (style->has_day_first_date && style->has_month_first_date)
        return error_set(error, ERROR_BAD_DATA,
                         "some dates have the day first and others the month; specify --date-order "
                         "to find the inconsistent dates");
    if (!style->has_day_first_date && !style->has_month_first_date) {
        if (!is_ambiguous)
            return true;
        error_set(error, ERROR_BAD_DATA,
                  "ambiguous date order: the dates could have the day or the month first; specify "
                  "--date-order dmy or mdy");
        return error_append_cell(error, "value", cell_from_string(style->ambiguous_date));
    }
    *needs_reparse = is_ambiguous && style->has_month_first_date;
    *style = (DateStyle){.order = style->has_day_first_date ? DATE_ORDER_DMY : DATE_ORDER_MDY};
    return true;
}
