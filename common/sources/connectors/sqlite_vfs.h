/*
 * common/sources/connectors/sqlite_vfs.h: a read-only SQLite VFS that does not block a database's
 * writers.
 *
 * The VFS creates no -wal or -shm file, since the database's owner might be unable to write such a
 * file. A long read of a rollback-journal database continues without the shared lock. Where no lock
 * protects a read, the read is optimistic: sqlite_vfs_validate_read() fails if the file has
 * changed.
 */
#pragma once

#include <sqlite3.h>

#include "common/sources/connectors/source_request.h"

/* Registers the VFS on first use, and returns its name for sqlite3_open_v2(). Thread-safe. */
[[nodiscard]] const char *sqlite_vfs_get_name(void);

/* Returns whether SQLite has read the clock on this thread since the previous call. */
bool sqlite_vfs_consume_clock_flag(void);

/*
 * Sets the request whose deadline and budget limit lock waits and file copies. `request` must be
 * valid whenever `db` runs a statement.
 */
void sqlite_vfs_set_request(sqlite3 *db, const SourceRequest *request);

/*
 * Releases the shared lock of `db` if the lock has blocked writers for too long. Call this function
 * periodically during a read. Returns false if the read must be aborted; sqlite_vfs_validate_read()
 * then reports the cause.
 */
[[nodiscard]] bool sqlite_vfs_yield_lock(sqlite3 *db);

/*
 * Fails if the data read from `db` must be discarded. The error is ERROR_BUSY if the file was
 * modified, in which case the read can be retried on a new connection.
 */
[[nodiscard]] bool sqlite_vfs_validate_read(sqlite3 *db, GError **error);
