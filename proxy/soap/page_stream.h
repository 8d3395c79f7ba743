/*
 * proxy/soap/page_stream.h: formats the rows of a page while the response is being sent.
 *
 * The XML of a page is many times larger than its patterns, and would remain in memory until a slow
 * client has read it. Therefore only the first rows are buffered, while the memory pool has free
 * capacity. The remaining rows are formatted twice, in chunks: once to compute Content-Length and
 * once for sending.
 */
#pragma once

#include "common/query/query_result.h"
#include "common/soap/service.h"

/*
 * Returns a placeholder string that is replaced, when the response to `call` is sent, by the XML of
 * `count` patterns starting at `offset` and their labels. Replaces any earlier page of `call`.
 * `result` must remain valid until the call ends. Allocates from `budget`; call budget_check()
 * afterwards.
 */
char *page_stream_attach(ServerCall *call, const QueryResult *result, size_t offset, size_t count,
                         Budget *budget);
