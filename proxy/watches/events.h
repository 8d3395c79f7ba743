/*
 * proxy/watches/events.h: the log of watch reports and alerts, read from a cursor.
 *
 * Events are numbered from 1 in commit order, so a reader that resumes from its cursor sees each
 * exactly once. To subscribe, call events_read() in a loop. Thread-safe.
 */
#pragma once

#include "common/query/pattern_text.h"
#include "common/storage/store.h"

typedef enum {
    EVENT_CHANGE,  /* Patterns were added to or removed from a watch's result. */
    EVENT_DRIFT,   /* The support of a pattern has changed significantly. */
    EVENT_ALERT,   /* A threshold was crossed, or a script raised an alert. */
    EVENT_CLEARED, /* Patterns that triggered an alert have returned to within their thresholds. */
    EVENT_ERROR,   /* A watch failed to update. */
    EVENT_RESUMED,
    N_EVENT_KINDS
} EventKind;

enum { COUNT_UNKNOWN = -1 };

typedef struct {
    /*
     * The change type: "emerged", "faded", "stable", "rose", "fell", "above", "below" or "within".
     */
    const char *status;
    const char *pattern; /* The itemset or rule, in the text format of pattern_text.h. */
    /*
     * The pattern's count and the number of baskets in the window. `count` and `previous_count` may
     * be COUNT_UNKNOWN.
     */
    int64_t count, baskets;
    int64_t previous_count, previous_basket_count;
} PatternChange;

/* One entry of the event log. The struct does not own the data that its pointers refer to. */
typedef struct {
    /* The event's sequence number and timestamp, which events_add() assigns. */
    int64_t cursor, time_us;
    EventKind kind;
    const char *user;    /* The user who may read the event. */
    const char *source;  /* Name of the watch or script. */
    const char *dataset; /* The dataset that the event concerns, or nullptr. */
    const char *site;    /* The site that the event concerns, or nullptr. */
    const char *message;
    const PatternChange *changes;
    size_t n_changes;
} Event;

typedef struct EventLog EventLog;

const char *event_kind_get_name(EventKind kind);

/* Opens the log, which discards its oldest events when it exceeds `max_bytes`. */
[[nodiscard]] EventLog *events_open(const char *directory, uint64_t max_bytes, GError **error);
void events_free(EventLog *events);

/* Appends `event` to the log and commits it to disk before returning. */
bool events_post(EventLog *events, const Event *event, GError **error);

/*
 * The individual steps of events_post(). A caller uses them to commit events and a watch's state in
 * one transaction.
 */
Store *events_get_store(const EventLog *events);
void events_add(EventLog *events, Transaction *transaction, const Event *event);
bool events_commit(EventLog *events, Transaction *transaction, GError **error);

/* Returns the cursor of the newest event. */
int64_t events_get_end_cursor(EventLog *events);

typedef struct {
    /* Optional filters on Event.user and Event.source; nullptr matches any value. */
    const char *user, *source;
    /* Cursor of the last event read, or zero to start at the oldest retained event. */
    int64_t cursor;
    size_t max_count;
    /*
     * The timeout in seconds for waiting for the first event. Cancelling `budget` aborts the wait.
     */
    int wait_s;
    Budget *budget;
    /* Callback for each event that is read. The callback may post new events. */
    void (*visit)(void *context, const Event *event);
    void *context;
} EventReadRequest;

/*
 * Calls `request->visit` for each matching event after `request->cursor`, and advances that cursor.
 * Fails with ERROR_NOT_FOUND if the cursor is not in the log.
 */
bool events_read(EventLog *events, EventReadRequest *request, GError **error);

/* Erases the patterns from the events of `dataset`. The events retain their cursors. */
void events_erase_dataset(Transaction *transaction, const char *dataset);

/* Erases the content and owner of the events of `user`. The events retain their cursors. */
bool events_erase_user(EventLog *events, const char *user, GError **error);
