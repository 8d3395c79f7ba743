/*
 * common/mining/graphs/vertex_sets.h: embeddings stored as bit sets, for small graphs with few edge
 * types.
 *
 * An embedding consists of the set of vertices that it uses and the images of the rightmost path,
 * which is all that later edges depend on. Embeddings that differ only by a symmetry outside the
 * path are therefore merged. Testing a candidate costs one AND per embedding, and stops at the
 * first match. `n_words` is the graph's bit set size, and is a compile-time constant in the common
 * case.
 */
#pragma once

#include "common/graph/pattern_extension.h"
#include "common/mining/graphs/graph_index.h"
#include "common/mining/graphs/occurrence.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { DEDUP_CACHE_BITS = 8 };

static inline size_t count_path_words(uint32_t path_length)
{
    return ((size_t)path_length + 7) / 8;
}

ALWAYS_INLINE uint8_t get_path_image(const uint64_t *embedding, size_t n_words, size_t position)
{
    return (uint8_t)(embedding[n_words + position / 8] >> position % 8 * 8);
}

ALWAYS_INLINE bool is_vertex_in_set(const uint64_t *set, size_t n_words, uint8_t vertex)
{
    return set[n_words > 1 ? vertex / 64 : 0] >> vertex % 64 & 1;
}

ALWAYS_INLINE bool vertex_sets_has_extension(const IndexedGraph *graph,
                                             const Occurrence *occurrence,
                                             const Candidate *candidate, uint32_t path_length,
                                             size_t n_words)
{
    const ArcSlot *slot = indexed_graph_find_slot(graph, candidate->arc);
    if (slot == nullptr)
        return false;
    size_t stride = n_words + count_path_words(path_length);
    const uint64_t *embedding = occurrence->embeddings;
    const uint64_t *end = embedding + occurrence->n_embeddings * stride;
    size_t from = candidate->is_backward ? path_length - 1 : candidate->path_index;
    for (; embedding < end; embedding += stride) {
        const uint64_t *set =
            &graph->adjacency_sets[slot->offset +
                                   (ptrdiff_t)(get_path_image(embedding, n_words, from) * n_words)];
        uint64_t unused_neighbours = 0;
        for (size_t word = 0; word < n_words; word++)
            unused_neighbours |= set[word] & ~embedding[word];
        if (candidate->is_backward
                ? is_vertex_in_set(set, n_words,
                                   get_path_image(embedding, n_words, candidate->path_index))
                : unused_neighbours != 0)
            return true;
    }
    return false;
}

/*
 * Writes to `out` the embeddings of `parent` that contain the back edge `added_candidate`, and
 * returns their count.
 */
ALWAYS_INLINE uint32_t vertex_sets_close_cycle(const IndexedGraph *graph, const Occurrence *parent,
                                               const Candidate *added_candidate,
                                               uint32_t path_length, size_t n_words,
                                               uint64_t *restrict out)
{
    ptrdiff_t offset = indexed_graph_find_slot(graph, added_candidate->arc)->offset;
    size_t stride = n_words + count_path_words(path_length);
    uint32_t length = 0;
    const uint64_t *embedding = parent->embeddings;
    for (uint32_t i = 0; i < parent->n_embeddings; i++, embedding += stride) {
        const uint64_t *set =
            &graph->adjacency_sets[offset +
                                   (ptrdiff_t)(get_path_image(embedding, n_words, path_length - 1) *
                                               n_words)];
        for (size_t word = 0; word < stride; word++)
            out[length * stride + word] = embedding[word];
        length += is_vertex_in_set(set, n_words,
                                   get_path_image(embedding, n_words, added_candidate->path_index));
    }
    return length;
}

/*
 * Returns whether the embedding at index `length` equals an embedding in `dedup_cache`. An
 * undetected duplicate increases the run time, but does not affect the result.
 */
ALWAYS_INLINE bool is_recent_duplicate(const uint64_t *embeddings, uint32_t length, size_t stride,
                                       uint16_t *dedup_cache)
{
    const uint64_t *embedding = embeddings + length * stride;
    uint64_t hash = 0;
    for (size_t word = 0; word < stride; word++)
        hash = (hash + embedding[word]) * 0x9e3779b97f4a7c15;
    uint16_t *slot = &dedup_cache[hash >> (64 - DEDUP_CACHE_BITS)];
    uint32_t cached_index = MIN(*slot, length);
    uint64_t difference = cached_index == length;
    for (size_t word = 0; word < stride; word++)
        difference |= embedding[word] ^ embeddings[cached_index * stride + word];
    *slot = (uint16_t)(difference != 0 ? length : cached_index);
    return difference == 0;
}

/*
 * Writes to `out` every extension of the embeddings of `parent` by the forward edge
 * `added_candidate`. Returns the number of extensions, or zero if that number exceeds `max_count`.
 */
ALWAYS_INLINE uint32_t vertex_sets_add_vertex(const IndexedGraph *graph, const Occurrence *parent,
                                              const Candidate *added_candidate,
                                              uint32_t path_length, size_t n_words,
                                              uint16_t *dedup_cache, uint32_t max_count,
                                              uint64_t *restrict out, bool *are_embeddings_complete)
{
    ptrdiff_t offset = indexed_graph_find_slot(graph, added_candidate->arc)->offset;
    size_t position = added_candidate->path_index + 1U;
    size_t parent_stride = n_words + count_path_words(path_length);
    size_t last_word = n_words + position / 8;
    unsigned shift = position % 8 * 8;
    uint64_t prefix_mask = (UINT64_C(1) << shift) - 1;
    /* Two embeddings can become equal only if the rightmost path becomes shorter. */
    bool may_have_duplicates = position < path_length && parent->n_embeddings > 1;
    uint32_t length = 0;
    const uint64_t *embedding = parent->embeddings;
    for (uint32_t i = 0; i < parent->n_embeddings; i++, embedding += parent_stride) {
        const uint64_t *set =
            &graph
                 ->adjacency_sets[offset + (ptrdiff_t)(get_path_image(embedding, n_words,
                                                                      added_candidate->path_index) *
                                                       n_words)];
        uint64_t unused_neighbour_bits = 0;
        for (size_t word = 0; word < n_words; word++) {
            unused_neighbour_bits |= set[word] & ~embedding[word];
            for (uint64_t unused_neighbours = set[word] & ~embedding[word]; unused_neighbours != 0;
                 unused_neighbours &= unused_neighbours - 1) {
                uint64_t *child = out + length * (last_word + 1);
                for (size_t w = 0; w < last_word; w++)
                    child[w] = embedding[w];
                child[word] = embedding[word] | (unused_neighbours & -unused_neighbours);
                child[last_word] = (embedding[MIN(last_word, parent_stride - 1)] & prefix_mask) |
                                   (64 * word + (size_t)__builtin_ctzll(unused_neighbours))
                                       << shift;
                length += !may_have_duplicates ||
                          !is_recent_duplicate(out, length, last_word + 1, dedup_cache);
                if (G_UNLIKELY(length > max_count))
                    return 0;
            }
        }
        *are_embeddings_complete &= unused_neighbour_bits != 0;
    }
    return length;
}
