#include "proxy/soap/soap_query.h"

#include "common/base/error.h"

/*
 * A Query builder that retains the first error, so that several options can be set with one error
 * check at the end.
 */
typedef struct {
    SoapQuery soap_query;
    GError *error;
} SoapQueryBuilder;

static void set_option(SoapQueryBuilder *builder, const char *name, const char *value)
{
    if (value == nullptr || builder->error != nullptr)
        return;
    g_autofree char *trimmed_value = g_strstrip(g_strdup(value));
    query_set_option(builder->soap_query.query, name, trimmed_value, &builder->error);
}

/* The value of "sites" is a CSV line, so a name is quoted in case it contains a comma. */
static void read_text(SoapQueryBuilder *builder, const char *name, char *const *text)
{
    if (!g_str_equal(name, "sites")) {
        set_option(builder, name, *text);
        return;
    }
    g_autoptr(GString) quoted_name = g_string_new(*text);
    g_string_replace(quoted_name, "\"", "\"\"", 0);
    g_string_append_c(g_string_prepend_c(quoted_name, '"'), '"');
    set_option(builder, name, quoted_name->str);
}

static void read_flag(SoapQueryBuilder *builder, const char *name, enum xsd__boolean *const *flag)
{
    if (*flag != nullptr && **flag == xsd__boolean__true_)
        set_option(builder, name, "true");
}

static void read_itemset(SoapQueryBuilder *builder, const char *name,
                         const struct fm__Items *itemset)
{
    g_auto(GStrv) items = soap_types_to_strv(itemset->item, itemset->__sizeitem);
    if (builder->error == nullptr)
        query_add_itemset(builder->soap_query.query, name, (const char *const *)items,
                          &builder->error);
}

static void read_assignment(SoapQueryBuilder *builder, const char *name,
                            const struct fm__PluginParameter *parameter)
{
    g_autofree char *assignment = g_strconcat(parameter->name != nullptr ? parameter->name : "",
                                              "=", parameter->value, nullptr);
    set_option(builder, name, assignment);
}

/* Sets the option `name` from `value`, according to its type. */
#define READ_VALUE(builder, name, value)                                                           \
    _Generic((value),                                                                              \
        char *: read_text,                                                                         \
        enum xsd__boolean *: read_flag,                                                            \
        struct fm__Items: read_itemset,                                                            \
        struct fm__PluginParameter: read_assignment)(builder, name, &(value))

#define READ_FIELD(builder, name, owner, member) READ_VALUE(builder, name, (owner)->member)

#define READ_REPEATED_FIELD(builder, name, owner, member)                                          \
    for (int i = 0; i < (owner)->__size##member; i++)                                              \
    READ_VALUE(builder, name, (owner)->member[i])

/* Defines `readers`, indexed by QueryKind; see wsdl/generate_query_fields.py. */
#include "wsdl/query_readers.inc"

bool soap_query_read(QueryKind query_kind, const void *request, SoapQuery *soap_query,
                     GError **error)
{
    SoapQueryBuilder builder = {.soap_query.query = query_new(query_kind)};
    readers[query_kind](&builder, request);
    if (builder.error == nullptr && query_check(builder.soap_query.query, &builder.error)) {
        *soap_query = builder.soap_query;
        return true;
    }
    query_free(builder.soap_query.query);
    g_propagate_error(error, builder.error);
    return false;
}

size_t soap_query_count_elements(const void *const *elements)
{
    size_t count = 0;
    for (QueryKind kind = 0; kind < N_QUERY_KINDS; kind++)
        count += elements[kind] != nullptr;
    return count;
}

bool soap_query_read_single(const void *const *elements, SoapQuery *soap_query, GError **error)
{
    if (soap_query_count_elements(elements) != 1)
        return error_set(error, ERROR_BAD_REQUEST, "specify exactly one query, such as MineRules");
    QueryKind query_kind = 0;
    while (elements[query_kind] == nullptr)
        query_kind++;
    return soap_query_read(query_kind, elements[query_kind], soap_query, error);
}
