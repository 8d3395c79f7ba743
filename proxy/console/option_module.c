#include "proxy/console/option_module.h"

#include "common/query/query.h"

static const char operations_json[] =
#include "wsdl/query_console.inc"
    ;

/* Option names and placeholders contain no character that JavaScript strings must escape. */
static void *format_module([[maybe_unused]] void *argument)
{
    GString *text = g_string_new("export const OPTIONS = [\n");
    const Option *option = nullptr;
    for (size_t i = 0; (option = query_get_option(i)) != nullptr; i++) {
        if ((query_get_option_flags(option->name) & QUERY_OPTION_NOT_IN_CONSOLE) != 0)
            continue;
        g_string_append_printf(text, "{name: '%s', argument: '%s', queryKinds: [", option->name,
                               option->argument != nullptr ? option->argument : "");
        for (QueryKind kind = 0; kind < N_QUERY_KINDS; kind++) {
            if ((option->scope & pattern_types[kind]->option_groups) != 0)
                g_string_append_printf(text, "'%s',", pattern_types[kind]->name);
        }
        g_string_append(text, "]},\n");
    }
    g_string_append_printf(text, "];\nexport const OPERATIONS = %s;\n", operations_json);
    return g_string_free(text, FALSE);
}

const char *option_module_get_text(void)
{
    static GOnce init_once = G_ONCE_INIT;
    return g_once(&init_once, format_module, nullptr);
}
