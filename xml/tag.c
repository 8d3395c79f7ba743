#include "xml/tag.h"

#include "common/base/error.h"

Cell tag_get_value(const Tag *tag, const char *name)
{
    enum {
        ATTRIBUTE_LOCAL_NAME,
        ATTRIBUTE_PREFIX,
        ATTRIBUTE_URI,
        ATTRIBUTE_VALUE,
        ATTRIBUTE_VALUE_END,
        N_FIELDS
    };
    const xmlChar **fields = tag->attributes;
    for (int i = 0; i < tag->n_attributes; i++, fields += N_FIELDS) {
        if (g_ascii_strcasecmp((const char *)fields[ATTRIBUTE_LOCAL_NAME], name) == 0)
            return (Cell){(const char *)fields[ATTRIBUTE_VALUE],
                          (size_t)(fields[ATTRIBUTE_VALUE_END] - fields[ATTRIBUTE_VALUE])};
    }
    return (Cell){0};
}

char *tag_dup_value(const Tag *tag, const char *name)
{
    Cell value = tag_get_value(tag, name);
    return g_strndup(value.text, value.length);
}

bool tag_has_attribute(const Tag *tag, const char *name)
{
    return tag_get_value(tag, name).text != nullptr;
}

char *tag_dup_required_value(const Tag *tag, const char *name, GError **error)
{
    char *text = tag_dup_value(tag, name);
    if (text == nullptr)
        error_set(error, ERROR_BAD_DATA, "<%s> lacks the attribute \"%s\"", tag->name, name);
    return text;
}

bool tag_parse_uint64(const Tag *tag, const char *name, uint64_t max_value, uint64_t *value,
                      GError **error)
{
    g_autofree char *text = tag_dup_required_value(tag, name, error);
    return text != nullptr &&
           (g_ascii_string_to_unsigned(g_strstrip(text), 10, 0, max_value, value, nullptr) ||
            error_set(error, ERROR_BAD_DATA,
                      "the %s of <%s> is not an integer from 0 to %" G_GUINT64_FORMAT, name,
                      tag->name, max_value));
}

bool tag_parse_uint32(const Tag *tag, const char *name, uint32_t max_value, uint32_t *value,
                      GError **error)
{
    uint64_t uint64_value = 0;
    bool ok = tag_parse_uint64(tag, name, max_value, &uint64_value, error);
    *value = (uint32_t)uint64_value;
    return ok;
}

bool tag_parse_double(const Tag *tag, const char *name, double *value, GError **error)
{
    g_autofree char *text = tag_dup_required_value(tag, name, error);
    if (text == nullptr)
        return false;
    char *end = nullptr;
    *value = g_ascii_strtod(g_strstrip(text), &end);
    return (end > text && *end == '\0') ||
           error_set(error, ERROR_BAD_DATA, "the %s of <%s> is not a number", name, tag->name);
}

bool tag_parse_bool(const Tag *tag, const char *name, bool *value, GError **error)
{
    g_autofree char *text = tag_dup_required_value(tag, name, error);
    if (text == nullptr)
        return false;
    *value = g_ascii_strcasecmp(g_strstrip(text), "true") == 0 || g_str_equal(text, "1");
    return *value || g_ascii_strcasecmp(text, "false") == 0 || g_str_equal(text, "0") ||
           error_set(error, ERROR_BAD_DATA, "the %s of <%s> is not true or false", name, tag->name);
}
