/* common/sources/cell_storage.h: extends the lifetime of the text of a typed cell. */
#pragma once

#include "common/base/arena.h"
#include "common/text/typed_cell.h"

/* Returns `cell` with any text copied to `storage`, or a null cell if the budget is exhausted. */
static inline TypedCell cell_storage_retain_text(Arena *storage, TypedCell cell)
{
    if (cell.type != CELL_TEXT)
        return cell;
    char *text = arena_alloc(storage, cell.text.length, 1);
    if (text == nullptr)
        return (TypedCell){};
    memcpy(text, cell.text.text, cell.text.length);
    return (TypedCell){.type = CELL_TEXT,
                       .dictionary_code = cell.dictionary_code,
                       .text = {text, cell.text.length}};
}
