/* common/sources/json_shape.h: determines where the records of a JSON file are. */
#pragma once

#include "common/sources/read_context.h"
#include "common/text/json_events.h"

typedef enum {
    JSON_SHAPE_VALUES,   /* Each top-level value is a record, as in JSON Lines. */
    JSON_SHAPE_ELEMENTS, /* Each element of one array is a record. */
    JSON_SHAPE_INDEX,    /* Each member of one object is a record. */
    JSON_SHAPE_COLUMNS,  /* Each member of one object is a column. */
    JSON_SHAPE_SPLIT, /* An array of rows, with separate arrays of column names and row labels. */
} JsonShapeKind;

typedef struct {
    JsonShapeKind kind;
    JsonRange range; /* The values, the array or the object that `kind` refers to. */
    /* True if the row labels may carry data, in which case they become the column "(index)". */
    bool has_row_labels;
    uint64_t names_offset, labels_offset; /* The file offsets of the arrays of JSON_SHAPE_SPLIT. */
} JsonShape;

/*
 * Determines the shape of `file` from its content and the options "json-path" and "json-orient",
 * and describes the shape in `read_context->report`. Fails if several shapes fit.
 */
[[nodiscard]] bool json_shape_detect(const TextFile *file, const ReadContext *read_context,
                                     JsonShape *shape, GError **error);
