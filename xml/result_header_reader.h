/*
 * xml/result_header_reader.h: reads the elements that precede the patterns of an XML result, for
 * xml/result_reader.h.
 */
#pragma once

#include "common/query/query_result.h"
#include "xml/tag.h"

typedef struct {
    QueryResult *result;
    /*
     * Array of the ResultSite elements read so far. result_header_reader_close() transfers their
     * ownership to the result.
     */
    GArray *sites;
    size_t used_bytes;
} ResultHeaderReader;

/*
 * Creates a result without patterns from the <answer> tag. Call result_header_reader_clear() even
 * on failure.
 */
bool result_header_reader_start(ResultHeaderReader *header, const Tag *tag, Budget *budget,
                                GError **error);
void result_header_reader_clear(ResultHeaderReader *header);

bool result_header_reader_add_site(ResultHeaderReader *header, const Tag *tag, GError **error);
bool result_header_reader_add_option(ResultHeaderReader *header, const char *name, const char *text,
                                     GError **error);
bool result_header_reader_add_label(const ResultHeaderReader *header, const char *key,
                                    const char *text, GError **error);
bool result_header_reader_add_note(ResultHeaderReader *header, const char *text, GError **error);

/* Handles a <category> element, which precedes the patterns. */
bool result_header_reader_add_category(const ResultHeaderReader *header, const Tag *tag,
                                       GError **error);

/* Validates the sites that were read and moves them to `header->result`. Later calls do nothing. */
bool result_header_reader_close(ResultHeaderReader *header, GError **error);
