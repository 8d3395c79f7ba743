#include "common/soap/soap_types.h"

#include "common/base/error.h"
#include "common/base/out_of_memory.h"

/*
 * The XML namespace table, which gSOAP finds by the symbol name `namespaces`. The third column
 * matches input only, so a response declares those namespaces only if the request did.
 */
[[gnu::visibility("default")]] struct Namespace namespaces[] = {
    {"SOAP-ENV", SOAP11_NAMESPACE, SOAP12_NAMESPACE, nullptr},
    {"SOAP-ENC", "http://schemas.xmlsoap.org/soap/encoding/", "http://www.w3.org/*/soap-encoding",
     nullptr},
    {"xsi", "http://www.w3.org/2001/XMLSchema-instance", nullptr, nullptr},
    {"xsd", "http://www.w3.org/2001/XMLSchema", nullptr, nullptr},
    {"wsse", "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd",
     nullptr, nullptr},
    {"wsu", nullptr, WSU_NAMESPACE, nullptr},
    {"fm", "urn:fedmine:1", nullptr, nullptr},
    {"site", "urn:fedmine:site:1", nullptr, nullptr},
    {nullptr, nullptr, nullptr, nullptr},
};

static const char fedmine_wsdl[] = {
#embed "wsdl/fedmine.wsdl"
    , 0};
static const char site_wsdl[] = {
#embed "wsdl/site.wsdl"
    , 0};
static const char transactions_xsd[] = {
#embed "xml/transactions.xsd"
    , 0};

char *soap_types_render_wsdl(const char *name, const char *url)
{
    if (strcmp(name, "transactions.xsd") == 0)
        return g_strdup(transactions_xsd);
    bool is_site_wsdl = strcmp(name, "site.wsdl") == 0;
    if (!is_site_wsdl && strcmp(name, "fedmine.wsdl") != 0)
        return nullptr;
    GString *text = g_string_new(is_site_wsdl ? site_wsdl : fedmine_wsdl);
    g_autofree char *escaped_url = g_markup_escape_text(url, -1);
    g_string_replace(text, "https://fedmine.invalid/", escaped_url, 0);
    return g_string_free(text, FALSE);
}

void *soap_types_alloc(struct soap *soap, size_t count, size_t size)
{
    /*
     * This function is used only for small allocations, so it aborts on failure as g_malloc() does.
     */
    void *block = soap_malloc(soap, MAX(count, 1) * size);
    if (block == nullptr)
        g_error("out of memory");
    return memset(block, 0, count * size);
}

void *soap_types_copy(struct soap *soap, const void *value, size_t size)
{
    return memcpy(soap_types_alloc(soap, 1, size), value, size);
}

static char *sanitize_for_xml(char *valid_utf8)
{
    for (char *cursor = valid_utf8; *cursor != '\0'; cursor = g_utf8_next_char(cursor)) {
        gunichar character = g_utf8_get_char(cursor);
        if (character < ' ' && strchr("\t\r\n", *cursor) == nullptr)
            *cursor = '?';
        else if (character == 0xFFFE || character == 0xFFFF)
            g_unichar_to_utf8(0xFFFD, cursor);
    }
    return valid_utf8;
}

char *soap_types_copy_string(struct soap *soap, const char *text)
{
    if (text == nullptr)
        return nullptr;
    g_autofree char *valid_utf8 = g_utf8_make_valid(text, -1);
    return sanitize_for_xml(soap_types_copy(soap, valid_utf8, strlen(valid_utf8) + 1));
}

char *soap_types_try_copy_string(struct soap *soap, const char *text, GError **error)
{
    char *copy = soap_strdup(soap, text);
    if (copy == nullptr) {
        soap->error = SOAP_OK;
        out_of_memory_report(error, "the response");
        return nullptr;
    }
    for (const char *invalid_byte = copy; !g_utf8_validate(invalid_byte, -1, &invalid_byte);)
        *(char *)invalid_byte = '?';
    return sanitize_for_xml(copy);
}

char **soap_types_copy_strings(struct soap *soap, char *const *strings, size_t count, int *size)
{
    char **copies = soap_types_alloc(soap, count, sizeof *copies);
    for (size_t i = 0; i < count; i++)
        copies[i] = soap_types_copy_string(soap, strings[i]);
    *size = (int)count;
    return copies;
}

GStrv soap_types_to_strv(char *const *strings, int size)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (int i = 0; i < size; i++) {
        if (strings[i] != nullptr)
            g_strv_builder_add(builder, strings[i]);
    }
    return g_strv_builder_end(builder);
}

struct fm__Query *soap_types_encode_query(struct soap *soap, const Query *query)
{
    g_auto(GStrv) name_value_pairs = query_get_settings(query);
    size_t count = g_strv_length(name_value_pairs) / 2;
    struct fm__Query *soap_query = soap_types_alloc(soap, 1, sizeof *soap_query);
    soap_query->question = soap_types_copy_string(soap, query->type->name);
    soap_query->__sizesetting = (int)count;
    soap_query->setting = soap_types_alloc(soap, count, sizeof *soap_query->setting);
    for (size_t i = 0; i < count; i++) {
        soap_query->setting[i].name = soap_types_copy_string(soap, name_value_pairs[2 * i]);
        soap_query->setting[i].value = soap_types_copy_string(soap, name_value_pairs[2 * i + 1]);
    }
    return soap_query;
}

Query *soap_types_decode_query(const struct fm__Query *soap_query, GError **error)
{
    QueryKind query_kind = QUERY_KIND_ITEMSETS;
    if (!query_kind_from_name(
            soap_query != nullptr && soap_query->question != nullptr ? soap_query->question : "",
            &query_kind, error))
        return nullptr;
    g_autoptr(Query) query = query_new(query_kind);
    for (int i = 0; soap_query != nullptr && i < soap_query->__sizesetting; i++) {
        const struct fm__Setting *setting = &soap_query->setting[i];
        if (!query_set_option(query, setting->name != nullptr ? setting->name : "", setting->value,
                              error))
            return nullptr;
    }
    return query_check(query, error) ? g_steal_pointer(&query) : nullptr;
}
