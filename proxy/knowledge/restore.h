/*
 * proxy/knowledge/restore.h: atomically replaces the stores of a state directory.
 *
 * The new files are first staged in the state directory, and a single rename commits the restore.
 * The files are installed at the next start, while no store is open; an installation that a crash
 * interrupts resumes at the following start.
 */
#pragma once

#include "common/base/buffer.h"

/* Validates `backup` and stages it on disk. Thread-safe. */
bool restore_prepare(const char *directory, const Buffer *backup, GError **error);

bool restore_is_pending(const char *directory);

/*
 * Moves the store files that restore_prepare() staged into `directory`. Does nothing unless a
 * restore is pending.
 */
bool restore_finish(const char *directory, GError **error);
