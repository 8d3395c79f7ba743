#include "common/sources/event_parser.h"

#include <math.h>

#include "common/base/item.h"

/* A number of eight or more digits is a date, as in 20240301, or a Unix time. */
enum { MAX_NUMBER_DIGITS = 7, MAX_NUMBER_BYTES = 32 };

/* A spreadsheet stores the dates from 1970 to 2099 as these day numbers. */
enum { MIN_SERIAL_DATE = 25569, MAX_SERIAL_DATE = 73050 };

constexpr int64_t WEEK_US = 7 * G_TIME_SPAN_DAY;

EventParser event_parser_create(const SourceSpec *spec, bool allows_numbers)
{
    static const int64_t units_us[] = {
        0, G_TIME_SPAN_SECOND, G_TIME_SPAN_MINUTE, G_TIME_SPAN_HOUR, G_TIME_SPAN_DAY, WEEK_US};
    return (EventParser){.unit_us = units_us[source_option_get_choice(spec, SETTING_TIME_UNIT)],
                         .allows_numbers = allows_numbers,
                         .last_time_text = g_string_new(nullptr),
                         .last_key = g_string_new(nullptr)};
}

void event_parser_clear(EventParser *parser)
{
    g_string_free(parser->last_time_text, true);
    g_string_free(parser->last_key, true);
}

int64_t event_parser_round_time(const EventParser *parser, int64_t time_us)
{
    /* The Unix epoch was a Thursday, three days after the start of its week. */
    constexpr int64_t EPOCH_OFFSET_US = 3 * G_TIME_SPAN_DAY;
    int64_t unit_us = parser->unit_us;
    if (unit_us == 0 || time_us == SEGMENT_NO_TIME || time_us < INT64_MIN + unit_us)
        return time_us;
    return time_us - (time_us % unit_us + EPOCH_OFFSET_US + unit_us) % unit_us;
}

/* Returns whether `text` is a short decimal number, and if so sets `*number`. */
static bool parse_plain_number(Cell text, double *number)
{
    char buffer[MAX_NUMBER_BYTES] = "";
    if (text.length >= sizeof buffer)
        return false;
    memcpy(buffer, text.text, text.length);
    char *digits = buffer + (*buffer == '-');
    char *end = digits + strspn(digits, G_CSET_DIGITS);
    if (end == digits || end - digits > MAX_NUMBER_DIGITS)
        return false;
    if (*end == '.' || *end == ',') {
        *end++ = '.';
        end += strspn(end, G_CSET_DIGITS);
    }
    *number = g_ascii_strtod(buffer, nullptr);
    return end == buffer + text.length;
}

static bool convert_time(EventParser *parser, Cell text, DateStyle *date_style, GError **error)
{
    double number = 0;
    if (parser->allows_numbers && parse_plain_number(text, &number)) {
        parser->has_number = true;
        parser->has_non_serial_number |= number < MIN_SERIAL_DATE || number > MAX_SERIAL_DATE;
        parser->last_time_us = parser->unit_us != 0 ? (int64_t)floor(number) * parser->unit_us
                                                    : llround(number * G_USEC_PER_SEC);
        return true;
    }
    if (!timestamp_parse(text, date_style, &parser->last_time_us, error))
        return false;
    parser->has_date = true;
    parser->last_time_us = event_parser_round_time(parser, parser->last_time_us);
    return true;
}

static bool equals_cached_text(const GString *cached_text, Cell text)
{
    return cell_equal(text, (Cell){cached_text->str, cached_text->len});
}

static void cache_text(GString *cached_text, Cell text)
{
    g_string_append_len(g_string_truncate(cached_text, 0), text.text, (gssize)text.length);
}

bool event_parser_parse_time(EventParser *parser, Cell text, DateStyle *date_style,
                             int64_t *time_us, GError **error)
{
    if (!equals_cached_text(parser->last_time_text, text)) {
        if (!convert_time(parser, text, date_style, error))
            return false;
        cache_text(parser->last_time_text, text);
    }
    *time_us = parser->last_time_us;
    return true;
}

bool event_parser_parse_key(EventParser *parser, Cell key, uint64_t *sequence_id, GError **error)
{
    if (!equals_cached_text(parser->last_key, key)) {
        g_autofree char *normalized_key = item_normalize(key.text, key.length, false, error);
        if (normalized_key == nullptr)
            return false;
        parser->last_sequence_id = segment_hash_sequence_key(normalized_key);
        cache_text(parser->last_key, key);
    }
    *sequence_id = parser->last_sequence_id;
    return true;
}

void event_parser_merge(EventParser *parser, const EventParser *source)
{
    parser->has_number |= source->has_number;
    parser->has_non_serial_number |= source->has_non_serial_number;
    parser->has_date |= source->has_date;
}

bool event_parser_finish(const EventParser *parser, DateStyle *date_style,
                         ReadContext *read_context, GError **error)
{
    if (parser->has_number && parser->has_date)
        return error_set(error, ERROR_BAD_DATA,
                         "time-column contains both dates and plain numbers; if a number such as 0 "
                         "denotes an unknown time, specify it with --missing-value");
    if (parser->has_number && !parser->has_non_serial_number && parser->unit_us == 0)
        return error_set(error, ERROR_BAD_DATA,
                         "the numbers in time-column resemble a spreadsheet's serial dates; export "
                         "them as dates, or specify --time-unit day or second");
    if (!date_style_resolve(date_style, &read_context->should_retry, error))
        return false;
    read_context->date_order = date_style->order;
    return !read_context->should_retry ||
           error_set(error, ERROR_BAD_DATA,
                     "the dates have the month first; specify --date-order mdy");
}

void event_parser_add_note(const EventParser *parser, Snapshot *snapshot)
{
    if (parser->has_number && parser->unit_us == 0)
        g_ptr_array_add(snapshot->notes,
                        g_strdup("the times are plain numbers and are read as seconds; specify "
                                 "--time-unit to confirm or change the unit"));
}
