/*
 * common/text/spmf_records.h: tokenizes the transaction and sequence formats of the SPMF library.
 *
 *     1 2 3                        a transaction
 *     1 2 3|17                     a transaction with a timestamp
 *     1 2 3:60:10 20 30            items, total utility and item utilities; ":17" adds a timestamp
 *     <0> 1 2 -1 <5> 3 -1 -2       a sequence of two events; the timestamps are optional
 *     1[4] -1 3[2] -1 -2 SUtility:6   a sequence with item utilities
 *
 * Lines that start with "#", "%" or "@" are not records. "@ITEM=1=bread" names an item, and may
 * appear anywhere in the file.
 */
#pragma once

#include "common/base/budget.h"
#include "common/text/rows.h"
#include "common/text/text_file.h"

typedef enum { SPMF_TRANSACTIONS, SPMF_UTILITY_TRANSACTIONS, SPMF_SEQUENCES } SpmfVariant;

typedef struct {
    Cell name;    /* The item's "@ITEM" name, or its id if the file does not name the item. */
    Cell utility; /* A validated decimal number, or an empty cell if the item has no utility. */
} SpmfItem;

typedef struct {
    size_t first_item, n_items; /* The range of the event's items in SpmfRecord.items. */
    bool has_timestamp;
    uint64_t timestamp; /* The format does not define the unit of a timestamp. */
} SpmfEvent;

/* One transaction or sequence. A transaction is a record with one event. */
typedef struct {
    const SpmfItem *items;
    size_t n_items;
    const SpmfEvent *events;
    size_t n_events;
    Cell total_utility;   /* A validated decimal number, or an empty cell. */
    uint64_t line_offset; /* The file offset of the record's line. */
} SpmfRecord;

/* Handles `record`, which is valid only during the call. Returns false to stop the scan. */
typedef bool (*SpmfRecordHandler)(void *context, const SpmfRecord *record, GError **error);

/* The item names and the variant of one file. Immutable, and therefore thread-safe. */
typedef struct SpmfMetadata SpmfMetadata;

/* Returns whether a file that starts with the NUL-terminated text `head` is in an SPMF format. */
bool spmf_records_detect(const char *head);

/* Reads the "@ITEM" lines of `file`, and determines its variant from the first record. */
[[nodiscard]] SpmfMetadata *spmf_metadata_read(const TextFile *file, Budget *budget,
                                               GError **error);
void spmf_metadata_free(SpmfMetadata *metadata);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SpmfMetadata, spmf_metadata_free)

SpmfVariant spmf_metadata_get_variant(const SpmfMetadata *metadata);
uint32_t spmf_metadata_get_name_count(const SpmfMetadata *metadata);

/* Returns whether the first record of the file is a sequence with timestamps. */
bool spmf_metadata_has_event_times(const SpmfMetadata *metadata);

/* The value in SpmfNumbers.numbers that ends an event. */
constexpr uint32_t SPMF_EVENT_END = UINT32_MAX;

/* All item numbers in SpmfNumbers are below this limit. */
constexpr uint32_t SPMF_NUMBER_LIMIT = 1'000'000;

/*
 * A sequence whose items are unnamed numbers without leading zeros. Each event has at least one
 * number, and is followed by SPMF_EVENT_END.
 */
typedef struct {
    const uint32_t *numbers;
    size_t length;
    uint64_t line_offset; /* The file offset of the sequence's line. */
    /* For a transaction, which has no SPMF_EVENT_END, the utility of each number; else nullptr. */
    const uint32_t *utilities;
} SpmfNumbers;

typedef struct {
    const TextFile *file;
    const SpmfMetadata *metadata;
    uint64_t begin, end; /* The byte range to scan. Both offsets must be line boundaries. */
    SpmfRecordHandler handler;
    void *context;
    Budget *budget;
    /* Optional. The fast path, which replaces `handler` for each record that it can represent. */
    bool (*handle_numbers)(void *context, const SpmfNumbers *sequence, GError **error);
} SpmfScan;

/* Passes each record in the range to the handler. Data errors include the file name and line. */
[[nodiscard]] bool spmf_records_scan(const SpmfScan *scan, GError **error);
