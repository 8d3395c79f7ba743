/*
 * common/query/query_line.h: converts a query to and from command-line syntax, which is also the
 * format in which queries are stored.
 */
#pragma once

#include "common/query/query.h"

/*
 * Formats `query` as a line such as "rules --min-support 0.02 --with 'green tea'". Equal queries
 * produce equal lines.
 */
char *query_to_line(const Query *query);

/* Appends one name and value of query_get_settings() to `line`. */
void query_line_append_option(GString *line, const char *name, const char *value);

/* Parses and validates the output of query_to_line(). */
[[nodiscard]] Query *query_line_parse(const char *line, GError **error);
