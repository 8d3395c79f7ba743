/*
 * common/query/save_target.h: the container path and period under which a result is saved, and
 * their normalization.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

enum { SAVE_TARGET_MAX_DEPTH = 32, SAVE_TARGET_MAX_PATH_BYTES = 1024 };

/* The container path and period as the user entered them. Each field may be nullptr. */
typedef struct {
    char *path;
    char *period_start, *period_end;
} SaveTarget;

/*
 * Validates the path and period of `save_target`. All save_target functions fail with
 * ERROR_BAD_REQUEST, and the strings that they allocate are freed with g_free().
 */
bool save_target_check(const SaveTarget *save_target, GError **error);
SaveTarget save_target_copy(const SaveTarget *save_target);
void save_target_clear(SaveTarget *save_target);

/*
 * Returns the canonical form of the container path `text`: trimmed NFC names separated by "/", or
 * "" for the root. A non-null `version_number` receives N from a suffix "@N", or zero if there is
 * no suffix.
 */
char *save_target_parse_path(const char *text, int64_t *version_number, GError **error);

/*
 * Normalizes the ISO 8601 date or time `text` to the form "2024-03-01T00:00:00Z", which sorts
 * lexicographically. A date means the first second of the day, or the last second if
 * `is_period_end` is set. If `text` is nullptr, succeeds and sets `*time` to nullptr.
 */
bool save_target_parse_time(const char *text, bool is_period_end, char **time, GError **error);

/*
 * Normalizes the two ends of a period and checks their order. The caller frees `start` and `end`,
 * also on failure.
 */
bool save_target_parse_period(const char *start_text, const char *end_text, char **start,
                              char **end, GError **error);

/* Returns a pointer to the last component of `path`. */
const char *save_target_get_name(const char *path);
