/*
 * common/storage/audit.h: the audit log in audit.db: each request's user, action and response size.
 * Thread-safe.
 *
 * Entries are buffered in memory, where identical entries are merged, and are flushed once per
 * second. A write therefore costs one hash lookup, and a busy caller adds one row per second
 * instead of one per call.
 */
#pragma once

#include "common/config/settings.h"
#include "common/formats/data_table.h"

/*
 * One audit log entry. Only `action` is required. An entry without a user or subject inherits the
 * missing field from the first entry of the same job.
 */
typedef struct {
    const char *user, *address;
    const char *action;
    const char *subject; /* A dataset, a container as "/PATH", or a user. */
    const char *detail;
    const char *job;
    const GError *failure; /* Only the error code is stored, because a message may quote data. */
    uint64_t repeat_count; /* The number of occurrences; zero is treated as one. */
    uint64_t bytes;        /* The number of bytes sent. */
    /*
     * Whether the request is a periodic poll. Identical polls are merged into one row for up to an
     * hour.
     */
    bool is_poll;
} AuditEntry;

/* The settings of the [audit] section. */
extern const Setting audit_settings[];

typedef struct Audit Audit;

[[nodiscard]] Audit *audit_open(ConfigFile *file, const char *directory, GError **error);
void audit_free(Audit *audit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Audit, audit_free)

void audit_write(Audit *audit, const AuditEntry *entry);

/* Stores the buffered entries, and deletes the oldest rows beyond max-entries. Logs any failure. */
void audit_flush(Audit *audit);

/* Returns the number of rows that could not be stored. */
uint64_t audit_get_dropped_count(const Audit *audit);

enum { AUDIT_DEFAULT_MAX_ROWS = 100 };

/* The selection criteria for audit_read(). Each string may be nullptr. */
typedef struct {
    const char *user, *subject;
    const char *since; /* A date or time in ISO 8601 format. */
    int64_t max_rows;  /* The maximum number of rows, counted from the newest. */
} AuditFilter;

enum {
    AUDIT_TIME,
    AUDIT_USER,
    AUDIT_ADDRESS,
    AUDIT_ACTION,
    AUDIT_SUBJECT,
    AUDIT_JOB,
    AUDIT_OUTCOME,
    AUDIT_REPEAT_COUNT,
    AUDIT_BYTES,
    AUDIT_DETAIL
};
extern const DataTableColumn audit_columns[];

/* Returns the matching rows, oldest first, with the columns of `audit_columns`. */
DataTable *audit_read(Audit *audit, const AuditFilter *filter, Budget *budget, GError **error);
