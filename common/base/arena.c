#include "common/base/arena.h"

/* The largest chunks are backed by huge pages; otherwise TLB misses dominate random reads. */
enum { FIRST_CHUNK_BYTES = 16 << 10, MAX_CHUNK_BYTES = 8 << 20 };

struct ArenaChunk {
    ArenaChunk *next;
    size_t bytes;
    char data[];
};

void arena_clear(Arena *arena)
{
    while (arena->first_chunk != nullptr) {
        ArenaChunk *chunk = arena->first_chunk;
        arena->first_chunk = chunk->next;
        budget_free(chunk);
    }
    arena->position = (ArenaMark){0};
}

bool arena_grow(Arena *arena, size_t bytes)
{
    ArenaChunk *current_chunk = arena->position.chunk;
    ArenaChunk **link = current_chunk != nullptr ? &current_chunk->next : &arena->first_chunk;
    /*
     * Free unused chunks that are too small, which would otherwise accumulate behind larger ones.
     */
    while (*link != nullptr && (*link)->bytes <= bytes) {
        ArenaChunk *unused_chunk = *link;
        *link = unused_chunk->next;
        budget_free(unused_chunk);
    }
    if (*link == nullptr) {
        size_t default_bytes = current_chunk != nullptr
                                   ? MIN(2 * current_chunk->bytes, MAX_CHUNK_BYTES)
                                   : FIRST_CHUNK_BYTES;
        size_t chunk_bytes = MAX(default_bytes, bytes + bytes / 8 + 8);
        *link = budget_alloc(arena->budget, 1, sizeof **link + chunk_bytes);
        if (*link == nullptr)
            return false;
        (*link)->next = nullptr;
        (*link)->bytes = chunk_bytes;
    }
    arena->position = (ArenaMark){*link, (*link)->data, (*link)->data + (*link)->bytes};
    return true;
}

void arena_adopt_chunks(Arena *arena, Arena *source)
{
    if (source->first_chunk == nullptr)
        return;
    ArenaChunk *last_chunk = source->first_chunk;
    while (last_chunk->next != nullptr)
        last_chunk = last_chunk->next;
    last_chunk->next = arena->first_chunk;
    arena->first_chunk = source->first_chunk;
    if (arena->position.chunk == nullptr)
        arena->position = source->position;
    *source = (Arena){.budget = source->budget};
}
