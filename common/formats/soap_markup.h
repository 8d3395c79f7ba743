/*
 * common/formats/soap_markup.h: appends the pattern elements of fedmine.wsdl to a buffer.
 *
 * The XML is written directly, because gSOAP's serializer takes almost a millisecond per hundred
 * rules. The functions are inline so that the length of each tag is a constant.
 */
#pragma once

#include <math.h>

#include "common/formats/escape.h"
#include "common/formats/value_format.h"
#include "common/query/query_result.h"

/* The SOAP envelope declares the fm namespace prefix. */
#define OPEN_TAG(name) "<fm:" name ">"
#define CLOSE_TAG(name) "</fm:" name ">"
#define ELEMENT_TAGS(name) OPEN_TAG(name), CLOSE_TAG(name)
/* These macros also open or close the element `parent`, around its first or last child `name`. */
#define FIRST_CHILD_TAGS(parent, name) OPEN_TAG(parent) OPEN_TAG(name), CLOSE_TAG(name)
#define LAST_CHILD_TAGS(parent, name) OPEN_TAG(name), CLOSE_TAG(name) CLOSE_TAG(parent)

static inline void soap_markup_put_markup(Buffer *out, const char *markup)
{
    size_t length = strlen(markup);
    uint8_t *cursor = buffer_reserve(out, length);
    if (cursor != nullptr)
        buffer_commit(out, mempcpy(cursor, markup, length));
}

static inline bool soap_markup_is_safe(const char *text)
{
    /* The characters that XML cannot carry are below a space, or start with 0xEF. */
    const unsigned char *cursor = (const unsigned char *)text;
    while (*cursor >= ' ' && *cursor != '&' && *cursor != '<' && *cursor != '>' && *cursor != 0xEF)
        cursor++;
    return *cursor == '\0';
}

static inline void soap_markup_put_text(Buffer *out, const char *open_tag, const char *close_tag,
                                        const char *text)
{
    g_autoptr(GString) escaped_text = soap_markup_is_safe(text) ? nullptr : g_string_new(nullptr);
    if (escaped_text != nullptr)
        escape_xml(escaped_text, text);
    soap_markup_put_markup(out, open_tag);
    soap_markup_put_markup(out, escaped_text != nullptr ? escaped_text->str : text);
    soap_markup_put_markup(out, close_tag);
}

static inline void soap_markup_put_integer(Buffer *out, const char *open_tag, const char *close_tag,
                                           uint64_t value)
{
    soap_markup_put_markup(out, open_tag);
    char *cursor = (char *)buffer_reserve(out, TEXT_NUMBER_BYTES);
    if (cursor != nullptr)
        buffer_commit(out, (uint8_t *)value_format_integer(cursor, value));
    soap_markup_put_markup(out, close_tag);
}

static inline void soap_markup_put_double(Buffer *out, const char *open_tag, const char *close_tag,
                                          double value)
{
    soap_markup_put_markup(out, open_tag);
    char *cursor = (char *)buffer_reserve(out, TEXT_NUMBER_BYTES);
    if (!isfinite(value))
        soap_markup_put_markup(out, isnan(value) ? "NaN" : value > 0 ? "INF" : "-INF");
    else if (cursor != nullptr)
        buffer_commit(out, (uint8_t *)value_format_double(cursor, value));
    soap_markup_put_markup(out, close_tag);
}

static inline void soap_markup_put_items(Buffer *out, const char *open_tag, const char *close_tag,
                                         const QueryResult *result, Itemset set)
{
    for (uint32_t i = 0; i < set.size; i++)
        soap_markup_put_text(out, open_tag, close_tag,
                             dictionary_get_text(result->items, set.items[i]));
}

/* Appends the value element of pattern `index`, if `result` has values. */
static inline void soap_markup_put_value(Buffer *out, const QueryResult *result, size_t index)
{
    if (result->values == nullptr)
        return;
    char text[DECIMAL_TEXT_BYTES];
    *decimal_format(text, result->values[index], 0) = '\0';
    soap_markup_put_text(out, ELEMENT_TAGS("value"), text);
}

/* Appends the siteCount elements of pattern `index`, if the query sets per-site. */
void soap_markup_put_site_counts(Buffer *out, const QueryResult *result, size_t index);

/* Appends the interval element of pattern `index` of the differentially private `result`. */
void soap_markup_put_intervals(Buffer *out, const QueryResult *result, size_t index);

/*
 * Appends the labels of the items in `count` patterns starting at `offset`, if `result` has labels.
 * Structured lists are not labelled.
 */
void soap_markup_put_labels(Buffer *out, const QueryResult *result, size_t offset, size_t count);
