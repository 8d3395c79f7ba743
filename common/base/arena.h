/*
 * common/base/arena.h: a bump allocator whose memory is charged to a budget, and is freed all at
 * once or back to a saved position (ArenaMark).
 */
#pragma once

#include "common/base/budget.h"

typedef struct ArenaChunk ArenaChunk;

typedef struct {
    ArenaChunk *chunk;
    char *cursor, *end;
} ArenaMark;

/* A bump allocator. Initialize it with `{.budget = budget}`. Not thread-safe. */
typedef struct {
    Budget *budget;
    ArenaMark position;
    ArenaChunk *first_chunk;
} Arena;

void arena_clear(Arena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)

/* Advances to a chunk that has capacity for `bytes`, allocating one if necessary. */
bool arena_grow(Arena *arena, size_t bytes);

/* Allocates `count` elements aligned to 8 bytes. Returns nullptr if the budget is exhausted. */
static inline void *arena_alloc(Arena *arena, size_t count, size_t size)
{
    size_t bytes = (count * size + 7) & ~(size_t)7;
    if (G_UNLIKELY((size_t)(arena->position.end - arena->position.cursor) <= bytes) &&
        !arena_grow(arena, bytes))
        return nullptr;
    arena->position.cursor += bytes;
    return arena->position.cursor - bytes;
}

/* Allocates `bytes` aligned to a cache line. */
static inline void *arena_alloc_cache_aligned(Arena *arena, size_t bytes)
{
    char *block = arena_alloc(arena, bytes + 56, 1);
    return block != nullptr ? block + (-(uintptr_t)block & 63) : nullptr;
}

/* Shrinks the most recent allocation to end at `end`. */
static inline void arena_trim(Arena *arena, void *end)
{
    arena->position.cursor = (char *)end + (-(uintptr_t)end & 7);
}

/*
 * Frees everything allocated since `arena->top` equalled `mark`, and retains the chunks for reuse.
 */
static inline void arena_rewind(Arena *arena, ArenaMark mark)
{
    arena->position = mark;
}

/*
 * Transfers the chunks of `source` to `arena`. Afterwards, neither arena may be rewound to an
 * earlier mark.
 */
void arena_adopt_chunks(Arena *arena, Arena *source);
