/* common/mining/graphs/occurrence.h: the occurrence of a pattern in one graph. */
#pragma once

#include <stdint.h>

/*
 * The embeddings of a pattern in one graph. If there are too many to store, `n_embeddings` is zero
 * and the matcher is used instead.
 */
typedef struct {
    uint32_t graph, n_embeddings;
    const void *embeddings;
} Occurrence;
