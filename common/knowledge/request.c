#include "common/knowledge/request.h"

#include "common/base/error.h"
#include "common/query/query_value.h"

enum {
    SCOPE_LIST = 1 << VERB_LIST,
    SCOPE_QUERY = 1 << VERB_QUERY,
    SCOPE_COMPARE = 1 << VERB_COMPARE,
    SCOPE_PATTERN_HISTORY = 1 << VERB_PATTERN_HISTORY,
    SCOPE_STORE = 1 << VERB_STORE,
    MAX_SETTINGS = 10000,
};

static const Option request_options[] = {
    {"path", "PATH", nullptr, .scope = ~0U},
    {"other", "PATH", nullptr, .scope = SCOPE_COMPARE},
    {"xpath", "XPATH", nullptr, .scope = SCOPE_QUERY},
    {"question", "NAME", "Only results of this query type, such as rules, or table for tables",
     .scope = SCOPE_LIST},
    {"algorithm", "NAME", "Only versions mined with this algorithm: auto, apriori or fp-growth",
     .scope = SCOPE_LIST},
    {"parameter", "NAME[=VALUE]", "Only versions mined with this option, such as min-support=2%",
     .scope = SCOPE_LIST, .is_repeatable = true},
    {"item", "ITEM", "Only versions with a pattern that contains this item", .scope = SCOPE_LIST,
     .is_repeatable = true},
    {"item", "ITEM", "An item of the itemset, or of the rule's antecedent",
     .scope = SCOPE_PATTERN_HISTORY, .is_repeatable = true},
    {"consequent", "ITEM", "An item of the rule's consequent", .scope = SCOPE_PATTERN_HISTORY,
     .is_repeatable = true},
    {"since", "TIME", "Only versions saved at or after this time, such as 2024-03-01",
     .scope = SCOPE_LIST},
    {"until", "TIME", "Only versions saved at or before this time", .scope = SCOPE_LIST},
    {"covers", "TIME", "Only versions whose period overlaps this day or time", .scope = SCOPE_LIST},
    {"latest", nullptr, "Only the latest version of each container",
     .scope = SCOPE_LIST | SCOPE_QUERY | 1 << VERB_EXPORT},
    {"measure", "MEASURE",
     "Measure to compare patterns by; by default confidence for rules, otherwise support",
     .scope = SCOPE_COMPARE},
    {"period-start", "TIME", "Start of the period that the table's data covers",
     .scope = SCOPE_STORE},
    {"period-end", "TIME", "End of the period that the table's data covers", .scope = SCOPE_STORE},
    {"recursive", nullptr, "Also delete nested containers", .scope = 1 << VERB_DELETE},
};

static const char *const verb_names[N_VERBS] = {"list",   "show",  "query",     "compare",
                                                "follow", "store", "delete",    "export",
                                                "import", "add",   "container", "recommend"};

const Option *request_get_option(size_t index)
{
    return index < G_N_ELEMENTS(request_options) ? &request_options[index] : nullptr;
}

const char *request_get_verb_name(KnowledgeOperation verb)
{
    return verb_names[verb];
}

bool request_verb_from_name(const char *name, KnowledgeOperation *verb, GError **error)
{
    for (*verb = 0; *verb < N_VERBS; ++*verb) {
        if (g_strcmp0(name, verb_names[*verb]) == 0)
            return true;
    }
    return error_set(error, ERROR_BAD_REQUEST, "unknown knowledge base command");
}

bool request_verb_is_write(KnowledgeOperation verb)
{
    return verb == VERB_STORE || verb == VERB_DELETE || verb == VERB_IMPORT || verb == VERB_ADD;
}

Request *request_new(KnowledgeOperation verb)
{
    Request *request = g_new(Request, 1);
    *request = (Request){verb, .settings = g_ptr_array_new_with_free_func(g_free)};
    return request;
}

void request_free(Request *request)
{
    if (request != nullptr)
        g_ptr_array_unref(request->settings);
    g_free(request);
}

void request_add_setting(Request *request, const char *name, const char *value)
{
    if (value == nullptr)
        return;
    g_ptr_array_add(request->settings, g_strdup(name));
    g_ptr_array_add(request->settings, g_strdup(value));
}

static bool check_setting(const Request *request, const char *name, const char *value,
                          GError **error)
{
    for (const Option *option = request_options;
         option < request_options + G_N_ELEMENTS(request_options); option++) {
        if (g_strcmp0(option->name, name) != 0 || (option->scope >> request->verb & 1) == 0)
            continue;
        if (option->argument == nullptr && !g_str_equal(value, "true") &&
            !g_str_equal(value, "false"))
            return error_set(error, ERROR_BAD_REQUEST, "%s must be true or false", name);
        return option->is_repeatable || request_get_value(request, name) == value ||
               error_set(error, ERROR_BAD_REQUEST, "%s is specified more than once", name);
    }
    return error_set(error, ERROR_BAD_REQUEST,
                     "the request has a setting that does not apply to the %s command",
                     verb_names[request->verb]);
}

bool request_check(const Request *request, GError **error)
{
    const GPtrArray *settings = request->settings;
    if (settings->len / 2 > MAX_SETTINGS)
        return error_set(error, ERROR_BAD_REQUEST, "the request exceeds the limit of %d settings",
                         MAX_SETTINGS);
    for (guint i = 0; i < settings->len; i += 2) {
        if (!check_setting(request, settings->pdata[i], settings->pdata[i + 1], error))
            return false;
    }
    return true;
}

const char *request_get_value(const Request *request, const char *name)
{
    for (guint i = 0; i < request->settings->len; i += 2) {
        if (g_strcmp0(request->settings->pdata[i], name) == 0)
            return request->settings->pdata[i + 1];
    }
    return nullptr;
}

bool request_get_flag(const Request *request, const char *name)
{
    return g_strcmp0(request_get_value(request, name), "true") == 0;
}

GStrv request_get_values(const Request *request, const char *name)
{
    g_autoptr(GStrvBuilder) values = g_strv_builder_new();
    for (guint i = 0; i < request->settings->len; i += 2) {
        if (g_strcmp0(request->settings->pdata[i], name) == 0)
            g_strv_builder_add(values, request->settings->pdata[i + 1]);
    }
    return g_strv_builder_end(values);
}

GStrv request_get_items(const Request *request, const char *name, GError **error)
{
    g_auto(GStrv) values = request_get_values(request, name);
    g_auto(GStrv) items = g_new0(char *, 1);
    for (GStrv value = values; *value != nullptr; value++) {
        if (!query_value_add_item(&items, *value, error)) {
            g_prefix_error(error, "%s: ", name);
            return nullptr;
        }
    }
    return g_steal_pointer(&items);
}
