/* common/sources/membership_condition.h: parses row conditions such as "Country IN (FR, 'U K')". */
#pragma once

#include <glib.h>

typedef struct {
    size_t column_length;   /* The length of the column name at the start of the condition. */
    bool is_negated;        /* True for NOT IN. */
    const char *value_list; /* The part of the condition after the opening parenthesis. */
} MembershipCondition;

/* Returns whether `condition` uses IN or NOT IN, and if so fills `*membership`. */
bool membership_condition_detect(const char *condition, MembershipCondition *membership);

/*
 * Returns the values of `membership`. A quoted value retains its enclosing quotation marks, but a
 * doubled quotation mark within the value is reduced to one. Free the list with g_strfreev(). Fails
 * with ERROR_BAD_REQUEST.
 */
[[nodiscard]] GStrv membership_condition_split_values(const MembershipCondition *membership,
                                                      GError **error);
