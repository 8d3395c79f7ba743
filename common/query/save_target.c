#include "common/query/save_target.h"

#include <string.h>

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/query/query_time.h"

static bool append_name(GString *path, const char *text, GError **error)
{
    g_autofree char *name = item_normalize(text, strlen(text), false, nullptr);
    if (name == nullptr || strpbrk(name, "@\t\r\n") != nullptr || g_str_equal(name, ".") ||
        g_str_equal(name, ".."))
        return error_set(error, ERROR_BAD_REQUEST,
                         "a container name must be text without \"@\" or control characters, and "
                         "not \".\" or \"..\"");
    if (*name != '\0')
        g_string_append(g_string_append(path, path->len > 0 ? "/" : ""), name);
    return path->len <= SAVE_TARGET_MAX_PATH_BYTES ||
           error_set(error, ERROR_BAD_REQUEST, "a path exceeds the limit of %d bytes",
                     SAVE_TARGET_MAX_PATH_BYTES);
}

char *save_target_parse_path(const char *text, int64_t *version_number, GError **error)
{
    const char *at_sign = version_number != nullptr ? strrchr(text, '@') : nullptr;
    if (version_number != nullptr)
        *version_number = 0;
    if (at_sign != nullptr &&
        !g_ascii_string_to_signed(at_sign + 1, 10, 1, INT32_MAX, version_number, nullptr)) {
        error_set(error, ERROR_BAD_REQUEST,
                  "a version must have the form PATH@N, where N is at least 1");
        return nullptr;
    }
    g_autofree char *path_text =
        g_strndup(text, at_sign != nullptr ? (size_t)(at_sign - text) : strlen(text));
    g_auto(GStrv) names =
        g_strsplit(path_text + strspn(path_text, "/"), "/", SAVE_TARGET_MAX_DEPTH + 1);
    g_autoptr(GString) path = g_string_new(nullptr);
    for (size_t i = 0; names[i] != nullptr; i++) {
        if (i == SAVE_TARGET_MAX_DEPTH) {
            error_set(error, ERROR_BAD_REQUEST, "container nesting exceeds the limit of %d",
                      SAVE_TARGET_MAX_DEPTH);
            return nullptr;
        }
        if (!append_name(path, names[i], error))
            return nullptr;
    }
    return g_string_free(g_steal_pointer(&path), FALSE);
}

bool save_target_parse_time(const char *text, bool is_period_end, char **time, GError **error)
{
    *time = nullptr;
    if (text == nullptr)
        return true;
    g_autofree char *trimmed_text = g_strstrip(g_strdup(text));
    /* A period that ends at a date without a time of day includes that day. */
    int64_t offset_us = is_period_end && strpbrk(trimmed_text, "Tt ") == nullptr
                            ? G_TIME_SPAN_DAY - G_TIME_SPAN_SECOND
                            : 0;
    int64_t time_us = 0;
    g_autoptr(GDateTime) epoch = g_date_time_new_from_unix_utc(0);
    g_autoptr(GDateTime) utc_time = query_time_parse(trimmed_text, &time_us)
                                        ? g_date_time_add(epoch, time_us + offset_us)
                                        : nullptr;
    if (utc_time == nullptr)
        return error_set(error, ERROR_BAD_REQUEST,
                         "\"%s\" is not a date or time; expected a value such as 2024-03-01 or "
                         "2024-03-01T08:30:00+01:00",
                         text);
    *time = g_date_time_format(utc_time, "%C%y-%m-%dT%H:%M:%SZ");
    return true;
}

bool save_target_parse_period(const char *start_text, const char *end_text, char **start,
                              char **end, GError **error)
{
    *end = nullptr;
    if (!save_target_parse_time(start_text, false, start, error) ||
        !save_target_parse_time(end_text, true, end, error))
        return false;
    return *start == nullptr || *end == nullptr || strcmp(*start, *end) <= 0 ||
           error_set(error, ERROR_BAD_REQUEST, "the period end %s is before the period start",
                     *end);
}

bool save_target_check(const SaveTarget *save_target, GError **error)
{
    g_autofree char *start = nullptr;
    g_autofree char *end = nullptr;
    if (!save_target_parse_period(save_target->period_start, save_target->period_end, &start, &end,
                                  error))
        return false;
    if (save_target->path == nullptr)
        return true;
    g_autofree char *path = save_target_parse_path(save_target->path, nullptr, error);
    return path != nullptr &&
           (*path != '\0' ||
            error_set(
                error, ERROR_BAD_REQUEST,
                "specify a non-empty container path for the saved result, such as shop/rules"));
}

SaveTarget save_target_copy(const SaveTarget *save_target)
{
    return (SaveTarget){g_strdup(save_target->path), g_strdup(save_target->period_start),
                        g_strdup(save_target->period_end)};
}

void save_target_clear(SaveTarget *save_target)
{
    g_clear_pointer(&save_target->path, g_free);
    g_clear_pointer(&save_target->period_start, g_free);
    g_clear_pointer(&save_target->period_end, g_free);
}

const char *save_target_get_name(const char *path)
{
    const char *last_slash = strrchr(path, '/');
    return last_slash != nullptr ? last_slash + 1 : path;
}
