/* common/storage/store_types.h: the types that store.h and store_private.h share. */
#pragma once

#include <glib.h>

typedef struct Store Store;
typedef struct Transaction Transaction;

/*
 * One migration from a format version to the next. Either member may be nullptr; `sql` runs before
 * `convert_rows`.
 */
typedef struct {
    const char *sql;
    /*
     * Converts the stored rows, without committing. On failure, either returns false with `error`
     * set, or leaves the error recorded in `transaction`.
     */
    bool (*convert_rows)(Transaction *transaction, GError **error);
} StoreMigration;

typedef struct {
    const char *name; /* The base name of the database file, without the ".db" suffix. */
    /*
     * The current format version: 1, or the value that STORE_MIGRATIONS sets. A file with a higher
     * version is rejected.
     */
    int format;
    /* The SQL that creates format version 1. This SQL must not change once released. */
    const char *create_sql;
    /* If set, a commit survives a power failure, and not only a crash of the daemon. */
    bool is_durable;
    /*
     * `migrations[i]` converts format i + 1 to i + 2; a released step never changes. store_open()
     * runs all pending steps in one transaction, on new files too, with foreign keys enforced.
     */
    const StoreMigration *migrations;
    /* Whether store_open() replaces a corrupt or missing file with an empty database. */
    bool is_rebuildable;
} StoreSchema;

/* Initializes `format` and `migrations` of a StoreSchema from an array of StoreMigration. */
#define STORE_MIGRATIONS(steps) .format = 1 + (int)G_N_ELEMENTS(steps), .migrations = (steps)

typedef enum {
    STORE_READ,
    STORE_WRITE,
    /*
     * A write transaction that mostly deletes rows. The transaction succeeds on a full disk, and
     * store_end_transaction() shrinks the file.
     */
    STORE_DELETE,
} StoreAccess;
