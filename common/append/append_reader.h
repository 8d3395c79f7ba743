/*
 * common/append/append_reader.h: splits an input file into event batches for appending to a stream.
 */
#pragma once

#include "common/append/event_rows.h"
#include "common/sources/source_spec.h"

typedef struct {
    /*
     * Takes ownership of `batch`, and may return before it is delivered. If `batch` is nullptr,
     * waits until the previous batch is delivered.
     */
    bool (*on_batch)(void *context, EventBatch *batch, GError **error);
    void *context;
} BatchSink;

/* Sends the events in `writer` to `sink` as one batch. */
bool append_reader_flush(BatchWriter *writer, const BatchSink *sink, GError **error);

/*
 * append_reader_read_baskets() and append_reader_read_events() validate all of `fd` before sending
 * anything to `sink`, so an invalid file produces no batch. A valid file produces at least one
 * batch, and always the same batches. A large file of whitespace-separated items or of events is
 * read twice, so that it need not fit in memory. Both close `fd`. `notes` receives the reader's
 * warnings.
 */
bool append_reader_read_baskets(int fd, const char *name, const SourceSpec *spec,
                                const BatchSink *sink, GStrv *notes, Budget *budget,
                                GError **error);
bool append_reader_read_events(int fd, const char *name, const char *encoding,
                               const EventFormat *format, const BatchSink *sink, Budget *budget,
                               GError **error);
