/* xml/transactions.h: reads transaction XML, which xml/transactions.xsd describes. */
#pragma once

#include "common/text/text_file.h"
#include "xml/transaction_sink.h"

/* Reads the entire file with libxml2. Errors include the file name, line number and cause. */
bool transactions_read(const TextFile *file, const TransactionNames *names, TransactionSink *sink,
                       Budget *budget, GError **error);

/*
 * Reads part `index` of `n_parts` of `file`; threads may read different parts concurrently. If all
 * parts succeed, each transaction was passed to `sink` exactly once. If a part fails, the file may
 * be valid but impossible to split, so retry with transactions_read().
 */
bool transactions_read_part(const TextFile *file, const TransactionNames *names, size_t index,
                            size_t n_parts, TransactionSink *sink, Budget *budget, GError **error);
