/* common/text/json_events.h: streams the tokens of JSON text in bounded memory, with YAJL. */
#pragma once

#include "common/text/rows.h"
#include "common/text/text_file.h"

constexpr unsigned JSON_MAX_DEPTH = 64;

typedef enum : uint8_t {
    JSON_NULL,
    JSON_FALSE,
    JSON_TRUE,
    JSON_NUMBER,
    JSON_STRING,
    JSON_OBJECT_START,
    JSON_ARRAY_START,
    JSON_OBJECT_END,
    JSON_ARRAY_END,
    JSON_KEY,
} JsonEventKind;

typedef struct {
    JsonEventKind kind;
    Cell text; /* The unescaped string or key, or the literal of a number. Borrowed. */
    /* The number of enclosing containers. The brackets of a top-level container have depth 0. */
    unsigned depth;
    uint64_t offset; /* For the start of a container, the file offset of its bracket. */
} JsonEvent;

static inline bool json_event_starts_container(JsonEventKind kind)
{
    return kind == JSON_OBJECT_START || kind == JSON_ARRAY_START;
}

static inline bool json_event_starts_value(JsonEventKind kind)
{
    return kind <= JSON_ARRAY_START;
}

static inline bool json_event_ends_value(JsonEventKind kind)
{
    return kind != JSON_KEY && !json_event_starts_container(kind);
}

/* Handles `event`. Returns false to end the scan, which fails only if the handler sets `error`. */
typedef bool (*JsonHandler)(void *context, const JsonEvent *event, GError **error);

typedef struct {
    const TextFile *file;
    uint64_t begin, end;  /* The byte range, which contains any number of top-level values. */
    bool is_single_value; /* If set, the scan ends after the first top-level value. */
    Budget *budget;
} JsonRange;

/*
 * Passes the tokens in `range` to `handler`. The file name and line number are added to every error
 * whose message does not already start with the file name.
 */
[[nodiscard]] bool json_events_scan(const JsonRange *range, JsonHandler handler, void *context,
                                    GError **error);
