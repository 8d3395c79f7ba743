/*
 * common/mining/graphs/embeddings.h: the embeddings of a pattern at this site, and the candidate
 * extensions that occur with them.
 *
 * Embeddings use the representation of vertex_sets.h in graphs that have adjacency bit sets, and
 * that of vertex_lists.h otherwise.
 */
#pragma once

#include "common/mining/graphs/matcher.h"
#include "common/mining/graphs/occurrence.h"

typedef struct {
    ExtendablePattern extendable_pattern;
    const Occurrence *occurrences; /* One entry per graph in which at least one candidate occurs. */
    /* For each occurrence, the bit set of the candidates that occur in its graph. */
    const uint64_t *candidate_sets;
    uint32_t n_occurrences;
    size_t size_bytes; /* Total size of the embeddings, in bytes. */
} PatternEmbeddings;

/* Per-thread state for computing embeddings. */
typedef struct {
    const GraphIndex *index;
    const ArcTable *table;
    Arena scratch;
    Matcher matcher;
    /* Counts for the most recent pattern, indexed by candidate and category. */
    const uint32_t *counts;
} Embedder;

/*
 * Computes the embeddings of the single-vertex `pattern`. This function and embeddings_extend()
 * fill in all fields except `extendable_pattern`, which the caller sets. On failure, both record
 * the error in the budget of `arena`, which cancels the job.
 */
bool embeddings_init_vertex(Embedder *embedder, PatternEmbeddings *pattern, Arena *arena);

/*
 * Computes the embeddings of `child`. A candidate that is missing from more than `max_misses`
 * graphs is pruned, so its count may be too low.
 */
bool embeddings_extend(Embedder *embedder, const PatternEmbeddings *parent,
                       uint32_t candidate_index, uint32_t max_misses, PatternEmbeddings *child,
                       Arena *arena);
