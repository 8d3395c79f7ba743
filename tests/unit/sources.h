/*
 * tests/unit/sources.h: writes sources to a temporary directory and formats the data read from
 * them.
 */
#pragma once

#include "common/sources/source.h"
#include "tests/unit/suite.h"

/*
 * A test case. A result is formatted as its baskets in lexicographic order, as in "a+b|c|". With
 * several sites, each appears as "name: baskets; ". Each note follows " # ". A failure is formatted
 * as "! " followed by the message.
 */
typedef struct {
    const char *file, *content;
    const char *options;  /* Options in the form "name=value&name=value". */
    const char *expected; /* A glob pattern in which * matches any text. */
} SourceTestCase;

/*
 * Returns the path of `name` in a temporary directory that is deleted at exit. The returned string
 * remains valid until the process exits.
 */
const char *sources_get_path(const char *name);

/*
 * Overwrites the file `name` in place and returns its path. If `size` is negative, `content` is
 * NUL-terminated.
 */
const char *sources_write(const char *name, const void *content, gssize size);

/*
 * Creates a source specification. Relative paths in `options` are resolved against the temporary
 * directory.
 */
SourceSpec *sources_create_spec(const char *name, const char *options);

/*
 * These functions return the data formatted as SourceTestCase describes. The caller frees the
 * string with g_free().
 */
char *sources_format_snapshot(const Snapshot *snapshot);
char *sources_read(const char *name, const char *options, unsigned thread_count);

/* Asserts that `actual` matches `pattern`, and frees `actual`. */
void sources_assert_matches(char *actual, const char *pattern);
void sources_check_cases(const SourceTestCase *cases, size_t n_cases);

/* Executes `sql` on the SQLite database file `name`. */
void sources_execute_sql(const char *name, const char *sql);

/* Asserts that `parts` has exactly one SourcePart, and returns the snapshot of that part. */
const Snapshot *sources_get_single_snapshot(const GPtrArray *parts);
