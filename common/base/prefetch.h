/* common/base/prefetch.h: software prefetching of a memory range. */
#pragma once

#include <stddef.h>

enum { CACHE_LINE_BYTES = 64 };

static inline void prefetch_bytes(const void *start, size_t bytes)
{
    for (size_t offset = 0; offset < bytes; offset += CACHE_LINE_BYTES)
        __builtin_prefetch((const char *)start + offset);
    /*
     * This barrier prevents GCC from eliminating calls to this function: GCC treats a function that
     * only prefetches as free of side effects.
     */
    __asm__ volatile("");
}
