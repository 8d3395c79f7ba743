/*
 * proxy/knowledge/backup.h: serializes all stores of a state directory into one buffer.
 *
 * A backup consists of a line of text, a format number, each store's name and SQLite file, and a
 * checksum.
 */
#pragma once

#include "common/base/buffer.h"

typedef struct {
    const char *name;       /* File name of the store. */
    const char *delete_sql; /* SQL that deletes the rows to omit from the copy, or nullptr. */
} BackupSelection;

/*
 * Appends a snapshot of the stores to `out`, without blocking the daemon's writes. `selection` is
 * an optional list of the files to copy, terminated by an entry without a name.
 */
bool backup_create(const char *directory, const BackupSelection *selection, Buffer *out,
                   GError **error);

typedef struct {
    const char *name; /* File name of the store. */
    const uint8_t *bytes;
    size_t size;
} BackupPart;

/*
 * Splits `backup` into an array of BackupPart, which borrow the bytes of `backup`. Fails with
 * ERROR_BAD_DATA if a part is corrupt or incompatible with the store of the same name in
 * `directory`.
 */
GArray *backup_check(const Buffer *backup, const char *directory, GError **error);
