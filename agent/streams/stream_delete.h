/* agent/streams/stream_delete.h: erases a stream from the site's memory and files. */
#pragma once

#include "agent/streams/stream.h"

/*
 * Deletes the stream `name`. A stream with a section in the configuration is recreated empty. An
 * unknown name is not an error. A failed or interrupted deletion may have dropped the oldest
 * baskets, and can be retried.
 */
bool stream_delete_run(Streams *streams, const char *name, GError **error);
