/*
 * agent/streams/group_commit.h: makes batches durable, with many batches per transaction.
 *
 * A thread that finds no commit in progress commits on behalf of all waiting threads. Each commit
 * also closes event groups, applies retention, and erases the baskets that the observer has
 * released.
 */
#pragma once

#include "agent/streams/registry.h"

typedef struct {
    /* Name of the stream, which is created if necessary. nullptr requests only maintenance. */
    const char *name;
    GPtrArray *batches; /* The output of batch_preprocessor_prepare(), or nullptr. */
    /* Event counts. If `id` is a duplicate, they are replaced with those of the first delivery. */
    AppendResult result;
    const char *id; /* Optional idempotency key. */
    uint64_t digest;
    const FilePosition *file_position; /* Position in the tailed log file, or nullptr. */
    uint64_t n_invalid_lines;
    /* Private fields. */
    Stream *stream;
    bool is_done;
    GError *failure;
} PendingAppend;

/* Commits `append` atomically, and returns once it is durable. */
bool group_commit_append(Streams *streams, PendingAppend *append, GError **error);
