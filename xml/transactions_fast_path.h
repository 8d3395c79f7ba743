/*
 * xml/transactions_fast_path.h: a fast path that bypasses libxml2 for transactions in the simplest
 * syntax.
 *
 * The fast path accepts only input that is certainly well-formed: exact element names, an id of
 * printable ASCII, and items without markup or references. It stops before any other transaction
 * and emits no item of that transaction. See the "readers" benchmark.
 */
#pragma once

#include "common/text/text_file.h"
#include "xml/transaction_sink.h"

/*
 * Reads transactions from `*offset` up to `end`, and advances `*offset` past the transactions read.
 * `*offset` must lie between transactions in UTF-8 text. Of the fields of `names`, only
 * `item_attribute` may be nullptr. Sets `*saw_item` if an item was read.
 */
bool transactions_fast_path_read(const TextFile *file, const TransactionNames *names,
                                 uint64_t *offset, uint64_t end, const TransactionSink *sink,
                                 bool *saw_item, Budget *budget, GError **error);
