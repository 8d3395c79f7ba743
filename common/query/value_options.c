#include "common/query/value_options.h"

bool value_options_use_search(const Query *query)
{
    return query_selects_by_value(query) && !query->type->payload_type->has_consequent &&
           query->pattern_class == KIND_ALL &&
           (query->level == nullptr || g_ascii_strcasecmp(query->level, "all") != 0);
}

bool value_options_check(const Query *query, GError **error)
{
    return !query_selects_by_value(query) || value_options_use_search(query) ||
           fraction_is_set(query->min_support) || query->min_count != 0 ||
           error_set(error, ERROR_BAD_REQUEST,
                     "--min-value and --sort value require --min-support or --min-count for rules, "
                     "for --level all, and for a --kind other than all");
}
