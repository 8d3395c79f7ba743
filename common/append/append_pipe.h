/*
 * common/append/append_pipe.h: splits the lines of an input pipe into event batches as they arrive.
 */
#pragma once

#include "common/append/append_reader.h"

/*
 * An input pipe and its read buffer. Owns `fd`. Cancelling the budget of `read_buffer` aborts any
 * wait for input.
 */
typedef struct {
    int fd;
    const char *name;
    Buffer read_buffer;
    bool is_eof;
} AppendPipe;

void append_pipe_clear(AppendPipe *pipe);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(AppendPipe, append_pipe_clear)

/* Reads until `pipe->read_buffer` contains a non-blank line, or until end of file. */
bool append_pipe_await_line(AppendPipe *pipe, GError **error);

/*
 * Sends the events of each line to `sink` shortly after the line arrives. On an invalid line, sends
 * the preceding lines and then returns false.
 */
bool append_pipe_send_lines(AppendPipe *pipe, const EventFormat *format, const BatchSink *sink,
                            GError **error);

/*
 * Copies the remaining input to an unnamed temporary file. Returns the file's descriptor, or -1 on
 * failure.
 */
int append_pipe_copy_to_file(AppendPipe *pipe, GError **error);
