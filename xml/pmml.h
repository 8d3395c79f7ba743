/* xml/pmml.h: writes a result as a PMML 4.4 association model. */
#pragma once

#include "common/formats/byte_sink.h"
#include "common/query/query_result.h"

/* Writes `result`, which must be ranked, to `sink`. */
bool pmml_write(const QueryResult *result, ByteSink sink, GError **error);
