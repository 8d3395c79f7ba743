/*
 * common/storage/disk_reserve.h: preallocated disk space that allows a daemon to delete data on a
 * full disk.
 *
 * SQLite must write to its write-ahead log before it can delete rows. The file `reserve` in a state
 * directory preallocates space for those log writes. All functions are thread-safe and best-effort:
 * insufficient space is reported by the write that requires the space.
 */
#pragma once

#include <stdint.h>

/* Returns the bytes that are available on the file system of `directory`, or 0 if unknown. */
uint64_t disk_get_free_bytes(const char *directory);

/*
 * Creates the reserve file in `directory` at startup or, on a full disk, releases enough reserved
 * space to open the databases.
 */
void disk_reserve_prepare(const char *directory);

/*
 * Moves space from the reserve file in `directory`, if that file exists, to the existing file
 * `log_path`. The last half of the reserve is available only if `is_deletion` is set. Returns the
 * number of bytes moved.
 */
int64_t disk_reserve_transfer(const char *directory, const char *log_path, bool is_deletion);

/*
 * Returns `transferred_bytes` to the reserve file in `directory`, and grows the file to its full
 * size if the disk has enough free space.
 */
void disk_reserve_refill(const char *directory, int64_t transferred_bytes);
