/* common/formats/list_formatter.h: the interface that writes a result's structured list columns. */
#pragma once

#include "common/formats/columns.h"

/* An implementation embeds this struct as its first member. */
typedef struct ListFormatter ListFormatter;

struct ListFormatter {
    /* Appends to `out` the list column of `kind` of pattern `index`. Thread-safe. */
    void (*append_list)(const ListFormatter *formatter, ColumnKind kind, size_t index, Buffer *out);
    void (*free)(ListFormatter *formatter);
};

/*
 * Creates the formatter for the ranked `result`, or returns nullptr if its patterns have no
 * structured lists. If `budget` is exceeded, the formatter may only be freed.
 */
[[nodiscard]] static inline ListFormatter *list_formatter_new(const QueryResult *result,
                                                              ListSyntax syntax, Budget *budget)
{
    const PayloadType *payload_type = result->query->type->payload_type;
    return payload_type->new_list_formatter != nullptr
               ? payload_type->new_list_formatter(result, syntax, budget)
               : nullptr;
}

static inline void list_formatter_free(ListFormatter *formatter)
{
    if (formatter != nullptr)
        formatter->free(formatter);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ListFormatter, list_formatter_free)
