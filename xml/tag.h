/* xml/tag.h: the start tag passed to a SAX callback, and typed access to its attributes. */
#pragma once

#include <libxml/xmlstring.h>

#include "common/text/rows.h"

typedef struct {
    const char *name;
    const xmlChar **attributes;
    int n_attributes;
} Tag;

/*
 * Returns the value of the attribute with the local name `name`, ignoring case. The returned cell's
 * `text` is nullptr if the attribute is missing.
 */
Cell tag_get_value(const Tag *tag, const char *name);

/* Returns a copy of the attribute's value, or nullptr if it is missing. Free it with g_free(). */
char *tag_dup_value(const Tag *tag, const char *name);

/* These functions fail with ERROR_BAD_DATA if the attribute is missing or invalid. */
char *tag_dup_required_value(const Tag *tag, const char *name, GError **error);
bool tag_parse_uint64(const Tag *tag, const char *name, uint64_t max_value, uint64_t *value,
                      GError **error);
bool tag_parse_uint32(const Tag *tag, const char *name, uint32_t max_value, uint32_t *value,
                      GError **error);
bool tag_parse_double(const Tag *tag, const char *name, double *value, GError **error);
bool tag_parse_bool(const Tag *tag, const char *name, bool *value, GError **error);

bool tag_has_attribute(const Tag *tag, const char *name);
