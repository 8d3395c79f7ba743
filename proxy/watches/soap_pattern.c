#include "proxy/watches/soap_pattern.h"

#include "common/base/error.h"
#include "common/query/pattern_text.h"

struct fm__Pattern *soap_pattern_from_text(struct soap *soap, const char *text)
{
    struct fm__Pattern *pattern = soap_types_alloc(soap, 1, sizeof *pattern);
    g_auto(GStrv) items = pattern_text_get_side(text, false);
    g_auto(GStrv) consequent = pattern_text_get_side(text, true);
    pattern->item =
        soap_types_copy_strings(soap, items, g_strv_length(items), &pattern->__sizeitem);
    pattern->consequent = soap_types_copy_strings(soap, consequent, g_strv_length(consequent),
                                                  &pattern->__sizeconsequent);
    return pattern;
}

bool soap_query_from_request(const void *const *query_elements, const char *dataset,
                             const struct fm__Query *query, SoapQuery *soap_query, GError **error)
{
    if (query != nullptr && soap_query_count_elements(query_elements) == 0) {
        *soap_query =
            (SoapQuery){.query = soap_types_decode_query(query, error), .dataset = dataset};
        return soap_query->query != nullptr;
    }
    if (query != nullptr)
        return error_set(
            error, ERROR_BAD_REQUEST,
            "specify either one query element, such as MineItemsets, or query, not both");
    if (!soap_query_read_single(query_elements, soap_query, error))
        return false;
    if (soap_query->dataset == nullptr)
        soap_query->dataset = dataset;
    if (dataset == nullptr || g_str_equal(dataset, soap_query->dataset))
        return true;
    g_clear_pointer(&soap_query->query, query_free);
    return error_set(error, ERROR_BAD_REQUEST,
                     "dataset: the request specifies two different datasets");
}
