#include "common/query/query_time.h"

#include "common/base/error.h"
#include "common/text/timestamp.h"

char *query_time_format(TimeBound bound)
{
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) time = bound.is_set ? g_date_time_add(epoch, bound.unix_us) : nullptr;
    return time != nullptr ? g_date_time_format_iso8601(time) : nullptr;
}

bool query_time_parse(const char *text, int64_t *unix_us)
{
    if (g_regex_match_simple("^\\d{4}-\\d\\d-\\d\\d", text, 0, 0) &&
        timestamp_parse(cell_from_string(text), &(DateStyle){}, unix_us, nullptr))
        return true;
    /* GLib parses the remaining ISO 8601 forms: basic format, week dates and ordinal dates. */
    g_autofree char *date_time_text =
        g_strconcat(text, strpbrk(text, "Tt ") != nullptr ? "" : "T00:00:00", nullptr);
    g_autoptr(GTimeZone) utc = g_time_zone_new_utc();
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(date_time_text, utc);
    *unix_us = time != nullptr
                   ? g_date_time_to_unix(time) * G_USEC_PER_SEC + g_date_time_get_microsecond(time)
                   : 0;
    return time != nullptr;
}

/* Parses `text` into the TimeBound `field`. Years before 1000 are rejected. */
static bool parse_time([[maybe_unused]] const ValueType *type, const char *text, void *field,
                       GError **error)
{
    TimeBound bound = {.is_set = true};
    g_autofree char *canonical_text =
        *text != '0' && query_time_parse(text, &bound.unix_us) ? query_time_format(bound) : nullptr;
    if (canonical_text == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "\"%s\" is not a time such as 2024-03-01 or 2024-03-01T08:30:00+01:00",
                         text);
    *(TimeBound *)field = bound;
    return true;
}

static void format_time([[maybe_unused]] const ValueType *type, const void *field,
                        GPtrArray *formatted_values)
{
    if (((const TimeBound *)field)->is_set)
        g_ptr_array_add(formatted_values, query_time_format(*(const TimeBound *)field));
}

const ValueType value_time = {parse_time, format_time, nullptr};
