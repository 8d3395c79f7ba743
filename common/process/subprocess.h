/*
 * common/process/subprocess.h: isolates work in a child process that re-executes this program.
 *
 * The child has one socket as its standard input and output, and inherits only explicitly passed
 * descriptors. Its main() recognizes the child role from the arguments. See sandbox.h for the
 * restrictions that the child can then apply.
 */
#pragma once

#include <sys/types.h>

#include "common/base/buffer.h"

enum { CHILD_INHERITED_FD = 3 };

/* A handle to a child process. Not thread-safe. */
typedef struct {
    pid_t pid;
    int socket;
    /*
     * The job's budget. Every wait for the child process is aborted when this budget is cancelled.
     */
    Budget *budget;
    /*
     * Set when the child has closed its socket. The child's exit status is then more informative
     * than the I/O error.
     */
    bool is_disconnected;
} ChildProcess;

/*
 * Starts a child process. `arguments` and `environment` (NAME=VALUE strings) are
 * nullptr-terminated. The child inherits only LD_LIBRARY_PATH and `inherited_fd`, which becomes
 * descriptor CHILD_INHERITED_FD; pass -1 for no descriptor. After success, call
 * subprocess_finish().
 */
bool subprocess_start(ChildProcess *child, const char *const *arguments,
                      const char *const *environment, int inherited_fd, Budget *budget,
                      GError **error);

/*
 * Unframed I/O. subprocess_write() has the signature of a ByteSink callback. subprocess_read_all()
 * reads until the child disconnects.
 */
bool subprocess_write(void *child, const void *bytes, size_t size, GError **error);
bool subprocess_read_all(ChildProcess *child, Buffer *out, GError **error);

/*
 * These functions send and receive length-prefixed messages. A received message replaces the
 * contents of `message`.
 */
bool subprocess_send(ChildProcess *child, const Buffer *message, GError **error);
bool subprocess_receive(ChildProcess *child, Buffer *message, GError **error);

/* Kills `child` if it is still running, and returns the waitpid() status. */
int subprocess_finish(ChildProcess *child);

/*
 * Sends a message from the child to the parent. The child-side functions exit the process if the
 * parent has disconnected.
 */
void subprocess_send_to_parent(const void *bytes, size_t size);

/*
 * Waits for the next message and returns its size. The caller must then read the entire message
 * with subprocess_read_from_parent().
 */
size_t subprocess_receive_message_size(void);
void subprocess_read_from_parent(void *bytes, size_t size);
