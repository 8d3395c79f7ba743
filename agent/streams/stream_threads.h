/* agent/streams/stream_threads.h: the background threads of a site's streams. */
#pragma once

#include "agent/streams/stream.h"

/*
 * Threads that tail log files, feed the observer, and once per second close event groups and
 * reclaim disk space.
 */
typedef struct StreamThreads StreamThreads;

StreamThreads *stream_threads_start(Streams *streams, GError **error);
void stream_threads_stop(StreamThreads *threads);
