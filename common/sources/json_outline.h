/* common/sources/json_outline.h: summarizes the structure of the first value in a JSON range. */
#pragma once

#include "common/text/json_events.h"

/* The members of an object that pandas writes with orient="split" or orient="table". */
typedef enum {
    PANDAS_DATA,
    PANDAS_COLUMNS,
    PANDAS_INDEX,
    PANDAS_SCHEMA,
    N_PANDAS_MEMBERS
} PandasMember;

typedef struct {
    JsonEventKind kind;        /* The first token of the value. */
    bool has_following_value;  /* False if the value is the last one, or is a very long array. */
    bool can_hold_records;     /* True for an array that is empty or starts with a container. */
    uint64_t requested_offset; /* The offset of the container at the requested path, or zero. */
    /* The remaining fields apply to an object. */
    GPtrArray *list_paths;      /* The paths of the first arrays that start with a container. */
    uint64_t first_list_offset; /* The offset of the array at the first of `list_paths`. */
    uint64_t pandas_offsets[N_PANDAS_MEMBERS]; /* The offset of each container, or zero. */
    bool has_irregular_index; /* True unless the member "index" has only increasing integers. */
    uint64_t member_count, object_member_count, array_member_count;
    bool has_text_keys;       /* True if a key of the object is not an integer. */
    bool has_text_inner_keys; /* True if a key of a member is not an integer. */
    bool has_uneven_members;  /* True if two members differ in their keys or their length. */
    bool has_mixed_member;    /* True if the values within a member differ in type. */
    bool has_differently_typed_members;
} JsonOutline;

/*
 * Scans the first value of `range` into the zero-initialized `outline`, which must be cleared even
 * on failure. `requested_path` is a dotted path of object keys, or nullptr.
 */
[[nodiscard]] bool json_outline_scan(const JsonRange *range, const char *requested_path,
                                     JsonOutline *outline, GError **error);
void json_outline_clear(JsonOutline *outline);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JsonOutline, json_outline_clear)
