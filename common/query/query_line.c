#include "common/query/query_line.h"

#include <string.h>

#include "common/base/error.h"

static bool is_flag_option(const char *name)
{
    const Option *option = query_find_option(name);
    return option != nullptr && option->argument == nullptr;
}

void query_line_append_option(GString *line, const char *name, const char *value)
{
    static const char safe_characters[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "%+,-./:=_";
    g_string_append(g_string_append(line, " --"), name);
    if (is_flag_option(name))
        return;
    bool is_shell_safe = *value != '\0' && value[strspn(value, safe_characters)] == '\0';
    g_autofree char *quoted_value = is_shell_safe ? nullptr : g_shell_quote(value);
    g_string_append(g_string_append_c(line, ' '), is_shell_safe ? value : quoted_value);
}

char *query_to_line(const Query *query)
{
    GString *line = g_string_new(query->type->name);
    g_auto(GStrv) name_value_pairs = query_get_settings(query);
    for (GStrv pair = name_value_pairs; *pair != nullptr; pair += 2)
        query_line_append_option(line, pair[0], pair[1]);
    return g_string_free(line, FALSE);
}

Query *query_line_parse(const char *line, GError **error)
{
    g_auto(GStrv) arguments = nullptr;
    QueryKind query_kind = QUERY_KIND_ITEMSETS;
    if (!g_shell_parse_argv(line, nullptr, &arguments, error) ||
        !query_kind_from_name(arguments[0], &query_kind, error))
        return nullptr;
    g_autoptr(Query) query = query_new(query_kind);
    for (GStrv argument = arguments + 1; *argument != nullptr; argument++) {
        const char *name = *argument + strspn(*argument, "-");
        const char *value = is_flag_option(name) || argument[1] == nullptr ? nullptr : *++argument;
        if (!query_set_option(query, name, value, error))
            return nullptr;
    }
    return query_check(query, error) ? g_steal_pointer(&query) : nullptr;
}
