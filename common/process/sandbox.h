/*
 * common/process/sandbox.h: the seccomp filter and resource limits that a child process applies
 * before it runs user code.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/*
 * Restricts the process to computing, allocating memory, reading the clock and communicating with
 * its parent. The kernel kills the process with SIGSYS on any other system call, with SIGXCPU after
 * `cpu_limit_s` seconds of CPU time, and with SIGKILL when the thread that started the process
 * exits. Allocations fail once the address space has grown by `max_growth_bytes`.
 */
bool sandbox_enter(uint64_t cpu_limit_s, uint64_t max_growth_bytes, GError **error);

/*
 * Applies the restrictions of sandbox_enter() without the parent-death signal, for a child that
 * several threads use sequentially and that must outlive the thread that started it.
 */
bool sandbox_enter_persistent(uint64_t cpu_limit_s, uint64_t max_growth_bytes, GError **error);

/*
 * Applies a preliminary sandbox for loading a library, whose initializers run immediately. The
 * process may additionally read files and map executable code; any other system call fails with
 * EPERM. sandbox_enter() or sandbox_enter_persistent() may be called afterwards.
 */
bool sandbox_enter_for_loading(uint64_t cpu_limit_s, uint64_t max_growth_bytes, GError **error);
