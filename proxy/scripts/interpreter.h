/*
 * proxy/scripts/interpreter.h: the sandboxed child process in which one script runs.
 *
 * The child's arguments are its CPU limit in seconds and its memory limit in bytes. Every message
 * is a list of strings in buffer_put_string() format; library.lua and script.c define their
 * meaning. Each message to the child is preceded by a JSON text, which may be empty. The JSON text
 * is sent as raw messages and terminated by an empty message.
 */
#pragma once

#define INTERPRETER_ARGUMENT "--script-worker"

/* Exit statuses of the interpreter child process. */
enum { INTERPRETER_OUT_OF_MEMORY = 10, INTERPRETER_SANDBOX_FAILED };

/*
 * Runs the interpreter and exits if argv[1] is INTERPRETER_ARGUMENT; otherwise returns. Call this
 * function first in main().
 */
void interpreter_run_if_child(int argc, char **argv);
