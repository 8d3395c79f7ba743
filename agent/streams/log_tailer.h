/*
 * agent/streams/log_tailer.h: appends the lines of a growing log file to a stream, across log
 * rotation.
 *
 * The file position is committed together with the events, so a crash neither loses nor duplicates
 * a line.
 */
#pragma once

#include "agent/streams/stream.h"

/* Tails the file named in the rules of `stream` until shutdown. */
void log_tailer_run(Stream *stream);
