#include "client/cli/soap_options.h"

static bool is_data_selection_option(const char *name)
{
    return (query_get_option_flags(name) & QUERY_OPTION_DATA) != 0;
}

/*
 * Returns the values of the option `name` and stores their number in `*count`. Returns no values
 * unless `name` is a data selection option.
 */
static char **copy_values(struct soap *soap, const Query *query, const char *name, int *count)
{
    /* The value of "sites" is a CSV line, but the schema has one element for each site. */
    if (g_str_equal(name, "sites"))
        return soap_types_copy_strings(soap, query->sites, g_strv_length(query->sites), count);
    g_auto(GStrv) pairs = query_get_settings(query);
    g_autoptr(GPtrArray) values = g_ptr_array_new();
    for (GStrv pair = pairs; *pair != nullptr && is_data_selection_option(name); pair += 2) {
        if (g_str_equal(pair[0], name))
            g_ptr_array_add(values, pair[1]);
    }
    return soap_types_copy_strings(soap, (char **)values->pdata, values->len, count);
}

static char *copy_text(struct soap *soap, const Query *query, const char *name)
{
    int count = 0;
    char **values = copy_values(soap, query, name, &count);
    return count > 0 ? values[0] : nullptr;
}

static enum xsd__boolean *copy_flag(struct soap *soap, const Query *query, const char *name)
{
    enum xsd__boolean flag = soap_types_from_bool(copy_text(soap, query, name) != nullptr);
    return is_data_selection_option(name) ? soap_types_copy(soap, &flag, sizeof flag) : nullptr;
}

#define WRITE_FIELD(name, member)                                                                  \
    options->member =                                                                              \
        _Generic(options->member, char *: copy_text, enum xsd__boolean *: copy_flag)(soap, query,  \
                                                                                     name)

#define WRITE_REPEATED_FIELD(name, member)                                                         \
    options->member = copy_values(soap, query, name, &options->__size##member)

struct fm__Options *soap_options_from_query(struct soap *soap, const Query *query)
{
    struct fm__Options *options = soap_types_alloc(soap, 1, sizeof *options);
    /* One assignment for each member; see wsdl/generate_query_fields.py. */
#include "wsdl/query_writer.inc"
    return options;
}
