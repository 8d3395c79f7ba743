/* common/remote/append_input.h: reads the file or pipe of an append as batches. */
#pragma once

#include "common/append/append_reader.h"
#include "common/remote/proxy_client.h"

/* The input of an append, and the options for reading it. All members are borrowed. */
typedef struct {
    const char *path;         /* The file or pipe to read, or "-" for standard input. */
    const char *display_name; /* Optional. The name of the input in messages, instead of `path`. */
    const char *id;           /* Optional. The idempotency key. */
    const SourceSpec *source_spec;
    /* Whether each row is one event, which `key_column` and `field_columns` also imply. */
    bool has_event_rows;
    const char *key_column; /* Optional. The column with each event's key. */
    GStrv field_columns;    /* The names of the numeric columns to store; may be empty. */
} AppendInput;

/* Returns whether any option of `input` makes each row one event. */
bool append_input_has_event_rows(const AppendInput *input);

/*
 * Reads `input` into `sink`, and reports warnings as notes of `client`. Clears `*is_repeatable` if
 * another run could split the same input into different batches.
 */
bool append_input_read(const AppendInput *input, const ProxyClient *client, const BatchSink *sink,
                       bool *is_repeatable, Budget *budget, GError **error);
