/*
 * common/storage/page_index.h: stores a ranked result in chunks of rows, so that reading a page
 * costs only the chunks that the page overlaps.
 *
 * The store must have a table page(owner, number, bytes, checksum) with the key (owner, number).
 */
#pragma once

#include "common/query/query_result.h"
#include "common/storage/store.h"

/* A range of patterns in rank order. */
typedef struct PageRange {
    uint64_t offset, limit;
} PageRange;

/* Consecutive patterns of a ranked result that has `total_count` patterns. */
typedef struct {
    QueryResult *result;
    uint64_t first_index, total_count;
    bool is_from_index;
} ResultPage;

static inline void result_page_clear(ResultPage *page)
{
    g_clear_pointer(&page->result, query_result_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ResultPage, result_page_clear)

/* Returns whether `result` is large enough to require an index, and of a kind that supports one. */
bool page_index_is_applicable(const QueryResult *result);

/*
 * Writes the index of the ranked `result` under the key `owner`. Returns false, after which the
 * caller must roll back `transaction`, if the index exceeds `max_bytes`, a statement fails or
 * `budget` is exhausted.
 */
[[nodiscard]] bool page_index_write(Transaction *transaction, const char *owner,
                                    const QueryResult *result, uint64_t max_bytes, Budget *budget);

/*
 * Loads the patterns of `range` from the index of `owner` into `page`. Returns false if the index
 * is missing or corrupt, or if `budget` is exhausted.
 */
[[nodiscard]] bool page_index_read(Transaction *transaction, const char *owner, PageRange range,
                                   Budget *budget, ResultPage *page);
