#include "proxy/scripts/schedule.h"

#include <string.h>

#include "common/base/error.h"
#include "common/query/query_value.h"

/*
 * The search for the next scheduled day spans eight years, the longest interval between two
 * occurrences of February 29.
 */
enum { MAX_SEARCH_DAYS = 8 * 366 + 1, NAME_LENGTH = 3, SUNDAY = 7 };
enum { MINUTE, HOUR, DAY, MONTH, WEEKDAY, N_FIELDS };

typedef struct {
    const char *label;
    unsigned min_value, max_value;
    const char *names; /* Concatenated three-letter names, starting at `min_value`. */
} CronField;

static const CronField cron_fields[N_FIELDS] = {
    {"minute", 0, 59, ""},
    {"hour", 0, 23, ""},
    {"day", 1, 31, ""},
    {"month", 1, 12, "janfebmaraprmayjunjulaugsepoctnovdec"},
    {"weekday", 0, SUNDAY, "sunmontuewedthufrisat"},
};

typedef struct {
    uint64_t allowed_mask[N_FIELDS];
    /*
     * Whether both the day and weekday fields are restricted. As in cron, a date then matches if
     * either field matches.
     */
    bool uses_day_or_weekday;
} CronSchedule;

static bool parse_field_value(const CronField *field, const char *text, guint64 *value)
{
    for (size_t i = 0; strlen(text) == NAME_LENGTH && field->names[i] != '\0'; i += NAME_LENGTH) {
        *value = field->min_value + i / NAME_LENGTH;
        if (g_ascii_strncasecmp(text, field->names + i, NAME_LENGTH) == 0)
            return true;
    }
    return g_ascii_string_to_unsigned(text, 10, field->min_value, field->max_value, value, nullptr);
}

/* Parses "*", "A" or "A-B", with an optional "/STEP". Modifies `step_text` in place. */
static bool parse_field_range(const CronField *field, char *step_text, uint64_t *allowed_mask)
{
    char *last_text = strsep(&step_text, "/");
    const char *first_text = strsep(&last_text, "-");
    guint64 first_value = field->min_value;
    guint64 last_value = field->max_value;
    guint64 step = 1;
    bool is_wildcard = g_str_equal(first_text, "*") && last_text == nullptr;
    if ((!is_wildcard && !parse_field_value(field, first_text, &first_value)) ||
        (last_text != nullptr && !parse_field_value(field, last_text, &last_value)) ||
        (step_text != nullptr &&
         !g_ascii_string_to_unsigned(step_text, 10, 1, field->max_value - field->min_value + 1,
                                     &step, nullptr)))
        return false;
    if (!is_wildcard && last_text == nullptr && step_text == nullptr)
        last_value = first_value;
    if (field == &cron_fields[WEEKDAY] && last_value == 0 && first_value > 0)
        last_value = SUNDAY;
    for (guint64 value = first_value; value <= last_value; value += step)
        *allowed_mask |= UINT64_C(1) << value;
    return first_value <= last_value;
}

static bool parse_cron_fields(char *const *tokens, CronSchedule *cron_schedule, GError **error)
{
    for (size_t i = 0; i < N_FIELDS; i++) {
        g_auto(GStrv) ranges = g_strsplit(tokens[i], ",", -1);
        for (GStrv range = ranges; *range != nullptr; range++) {
            if (!parse_field_range(&cron_fields[i], *range, &cron_schedule->allowed_mask[i]))
                return error_set(error, ERROR_BAD_REQUEST,
                                 "the %s \"%s\" is not *, or numbers and ranges from %u to %u",
                                 cron_fields[i].label, tokens[i], cron_fields[i].min_value,
                                 cron_fields[i].max_value);
        }
    }
    cron_schedule->allowed_mask[WEEKDAY] |= (cron_schedule->allowed_mask[WEEKDAY] & 1) << SUNDAY;
    cron_schedule->uses_day_or_weekday = *tokens[DAY] != '*' && *tokens[WEEKDAY] != '*';
    return true;
}

/*
 * Returns the time zone `name`, which must be "UTC" or have the form Area/Location. GLib alone
 * would also accept a file path, and would interpret "UTC+2" in the POSIX sense (west of UTC).
 */
static GTimeZone *find_time_zone(const char *name, GError **error)
{
    if (name == nullptr || g_str_equal(name, "UTC"))
        return g_time_zone_new_utc();
    GTimeZone *time_zone = g_regex_match_simple("^[A-Za-z]+(/[A-Za-z0-9_+-]+)+$", name, 0, 0)
                               ? g_time_zone_new_identifier(name)
                               : nullptr;
    if (time_zone == nullptr)
        error_set(error, ERROR_BAD_REQUEST,
                  "\"%s\" is not a time zone such as Europe/Berlin or UTC", name);
    return time_zone;
}

static bool matches_field(const CronSchedule *cron_schedule, int field, unsigned value)
{
    return cron_schedule->allowed_mask[field] >> value & 1;
}

static bool matches_date(const CronSchedule *cron_schedule, const GDate *date)
{
    bool matches_day = matches_field(cron_schedule, DAY, g_date_get_day(date));
    bool matches_weekday = matches_field(cron_schedule, WEEKDAY, g_date_get_weekday(date));
    return matches_field(cron_schedule, MONTH, g_date_get_month(date)) &&
           (cron_schedule->uses_day_or_weekday ? matches_day || matches_weekday
                                               : matches_day && matches_weekday);
}

static bool find_time_on_date(const CronSchedule *cron_schedule, GTimeZone *time_zone,
                              const GDate *date, int64_t start_time_s, int64_t *next_time_s)
{
    for (int minutes = 0; minutes < 24 * 60; minutes++) {
        if (!matches_field(cron_schedule, HOUR, minutes / 60) ||
            !matches_field(cron_schedule, MINUTE, minutes % 60))
            continue;
        g_autoptr(GDateTime) time =
            g_date_time_new(time_zone, g_date_get_year(date), g_date_get_month(date),
                            g_date_get_day(date), minutes / 60, minutes % 60, 0);
        *next_time_s = time != nullptr ? g_date_time_to_unix(time) : start_time_s;
        if (*next_time_s > start_time_s)
            return true;
    }
    return false;
}

static bool find_next_cron_time(char *const *tokens, int64_t start_time_s, int64_t *next_time_s,
                                GError **error)
{
    CronSchedule cron_schedule = {0};
    g_autoptr(GTimeZone) time_zone = parse_cron_fields(tokens, &cron_schedule, error)
                                         ? find_time_zone(tokens[N_FIELDS], error)
                                         : nullptr;
    if (time_zone == nullptr)
        return false;
    g_autoptr(GDateTime) utc_time = g_date_time_new_from_unix_utc(start_time_s);
    g_autoptr(GDateTime) local_time = g_date_time_to_timezone(utc_time, time_zone);
    GDate date = {0};
    g_date_set_dmy(&date, (GDateDay)g_date_time_get_day_of_month(local_time),
                   (GDateMonth)g_date_time_get_month(local_time),
                   (GDateYear)g_date_time_get_year(local_time));
    for (int i = 0; i < MAX_SEARCH_DAYS; i++, g_date_add_days(&date, 1)) {
        if (matches_date(&cron_schedule, &date) &&
            find_time_on_date(&cron_schedule, time_zone, &date, start_time_s, next_time_s))
            return true;
    }
    return error_set(error, ERROR_BAD_REQUEST,
                     "invalid schedule: no date matches the day, month and weekday fields");
}

static bool find_next_interval_time(const char *text, int64_t start_time_s, int64_t *next_time_s,
                                    GError **error)
{
    uint32_t interval_s = 0;
    if (!value_seconds.parse(&value_seconds, text, &interval_s, error))
        return false;
    if (interval_s == 0)
        return error_set(error, ERROR_BAD_REQUEST, "the interval must be at least 1s");
    *next_time_s = (start_time_s / interval_s + 1) * interval_s;
    return true;
}

/* Returns `schedule` with a leading cron macro replaced by its five fields. Free with g_free(). */
static char *expand_macro(const char *schedule)
{
    static const char *const macros[][2] = {
        {"@hourly", "0 * * * *"},   {"@daily", "0 0 * * *"},   {"@midnight", "0 0 * * *"},
        {"@weekly", "0 0 * * 0"},   {"@monthly", "0 0 1 * *"}, {"@yearly", "0 0 1 1 *"},
        {"@annually", "0 0 1 1 *"}, {"@every", "every"},
    };
    g_autofree char *first_token = g_strndup(schedule, strcspn(schedule, " \t"));
    for (size_t i = 0; i < G_N_ELEMENTS(macros); i++) {
        if (g_ascii_strcasecmp(first_token, macros[i][0]) == 0)
            return g_strconcat(macros[i][1], schedule + strlen(first_token), nullptr);
    }
    return g_strdup(schedule);
}

bool schedule_get_next_time(const char *schedule, int64_t start_time_s, int64_t *next_time_s,
                            GError **error)
{
    g_autofree char *trimmed_schedule = g_strstrip(g_utf8_make_valid(schedule, -1));
    g_autofree char *expanded_schedule = expand_macro(trimmed_schedule);
    g_auto(GStrv) tokens = g_regex_split_simple("\\s+", expanded_schedule, 0, 0);
    guint n_tokens = g_strv_length(tokens);
    bool ok = false;
    if (n_tokens == 2 && g_str_equal(tokens[0], "every"))
        ok = find_next_interval_time(tokens[1], start_time_s, next_time_s, error);
    else if (n_tokens == N_FIELDS || n_tokens == N_FIELDS + 1)
        ok = find_next_cron_time(tokens, start_time_s, next_time_s, error);
    else
        error_set(error, ERROR_BAD_REQUEST,
                  "expected 'every 15m', '@daily', or 'MINUTE HOUR DAY MONTH WEEKDAY [ZONE]' as in "
                  "'30 2 * * * Europe/Berlin'");
    if (!ok)
        g_prefix_error(error, "schedule \"%s\": ", schedule);
    return ok;
}
