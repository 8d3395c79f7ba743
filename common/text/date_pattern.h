/* common/text/date_pattern.h: parses dates with a Java SimpleDateFormat pattern. */
#pragma once

#include <stdint.h>

/*
 * Parses `text` with `pattern`, such as "dd.MM.yyyy HH:mm", and sets `*time_us` to microseconds
 * since 1970. A time without a zone is UTC. Returns false if `text` does not match, or if `pattern`
 * uses a letter other than y, M, d, E, H, h, a, m, s, S, Z, X or z.
 */
[[nodiscard]] bool date_pattern_parse(const char *pattern, const char *text, int64_t *time_us);
