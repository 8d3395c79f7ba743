#include "xml/result_privacy_xml.h"

#include <float.h>

#include "common/base/error.h"
#include "common/formats/value_format.h"
#include "common/query/query_time.h"

static void append_number(GString *out, const char *name, double value)
{
    char text[TEXT_NUMBER_BYTES];
    g_string_append_printf(out, " %s=\"%.*s\"", name,
                           (int)(value_format_double(text, value) - text), text);
}

void result_privacy_xml_append(GString *out, const QueryResult *result)
{
    const ResultPrivacy *privacy = result->privacy;
    if (privacy == nullptr)
        return;
    g_autofree char *release_time = value_format_time(privacy->released_us);
    Interval baskets = estimate_compute_baskets_interval(result);
    append_number(g_string_append(out, "  <privacy"), "epsilon", privacy->epsilon);
    append_number(out, "delta", privacy->delta);
    g_string_append_printf(out,
                           " unit=\"%s\" release=\"%u\" released=\"%s\"\n           "
                           "min_count=\"%u\" baskets_low=\"%u\" baskets_high=\"%u\"",
                           estimate_get_unit_name(privacy), privacy->release_number, release_time,
                           privacy->min_count, (uint32_t)baskets.low, (uint32_t)baskets.high);
    append_number(out, "baskets_se", privacy->baskets_error);
    g_string_append(out, "/>\n");
}

static bool parse_magnitude(const Tag *tag, const char *name, double max_value, double *value,
                            GError **error)
{
    return tag_parse_double(tag, name, value, error) &&
           ((*value >= 0 && *value <= max_value) ||
            error_set(error, ERROR_BAD_DATA, "the %s of <%s> is not a number from 0 to %g", name,
                      tag->name, max_value));
}

static bool parse_standard_error(const Tag *tag, const char *name, float *value, GError **error)
{
    double parsed_value = 0;
    if (!parse_magnitude(tag, name, FLT_MAX, &parsed_value, error))
        return false;
    *value = (float)parsed_value;
    return true;
}

bool result_privacy_xml_read(QueryResult *result, const Tag *tag, GError **error)
{
    const PatternType *type = result->query->type;
    if (result->privacy != nullptr || query_result_get_size(result) > 0 ||
        !type->allows_private_data || type->itemset_strategy == nullptr)
        return error_set(error, ERROR_BAD_DATA,
                         "<privacy> may occur once, before the patterns, in a result of itemsets, "
                         "rules, recommend or count");
    ResultPrivacy *privacy = result->privacy = g_new0(ResultPrivacy, 1);
    g_autofree char *unit = tag_dup_value(tag, "unit");
    privacy->is_per_person = g_strcmp0(unit, "person") == 0;
    if (g_strcmp0(unit, estimate_get_unit_name(privacy)) != 0)
        return error_set(error, ERROR_BAD_DATA, "the unit of <privacy> must be basket or person");
    g_autofree char *time_text = tag_dup_required_value(tag, "released", error);
    g_autofree char *release_time = nullptr;
    return time_text != nullptr && save_target_parse_time(time_text, false, &release_time, error) &&
           query_time_parse(release_time, &privacy->released_us) &&
           parse_magnitude(tag, "epsilon", FLT_MAX, &privacy->epsilon, error) &&
           parse_magnitude(tag, "delta", 1, &privacy->delta, error) &&
           tag_parse_uint32(tag, "release", UINT32_MAX, &privacy->release_number, error) &&
           tag_parse_uint32(tag, "min_count", UINT32_MAX, &privacy->min_count, error) &&
           parse_standard_error(tag, "baskets_se", &privacy->baskets_error, error);
}

bool result_privacy_xml_read_errors(QueryResult *result, const Tag *tag, size_t index,
                                    size_t *capacity, GError **error)
{
    if (result->privacy == nullptr)
        return index > 0 || !tag_has_attribute(tag, "count_se") ||
               error_set(error, ERROR_BAD_DATA,
                         "<%s> has count_se, which requires a preceding <privacy> element",
                         tag->name);
    if (!budget_grow(result->budget, &result->standard_errors, capacity, index + 1,
                     sizeof(StandardErrors)))
        return budget_check(result->budget, error);
    StandardErrors *errors = &result->standard_errors[index];
    *errors = (StandardErrors){};
    return (index > 0 || estimate_check_measures(result->query, error)) &&
           parse_standard_error(tag, "count_se", &errors->count, error) &&
           (!query_result_has_consequent(result) ||
            (parse_standard_error(tag, "antecedent_se", &errors->antecedent, error) &&
             parse_standard_error(tag, "consequent_se", &errors->consequent, error)));
}
