/* xml/result_writer.h: writes a result as XML that is valid against xml/answer.xsd. */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/query/query_result.h"

/* Writes `result`, which must be ranked, to `sink`. */
bool result_writer_write_document(const QueryResult *result, ByteSink sink, GError **error);

#define RESULT_XML_DECLARATION "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"

/* Writes only the root element, for embedding in another document. */
bool result_writer_write_element(const QueryResult *result, ByteSink sink, GError **error);
