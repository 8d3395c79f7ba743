#include "agent/privacy/candidate_trie.h"

#include "common/base/sort.h"
#include "common/protocol/noisy_steps.h"

static bool add_row(CandidateTrie *trie, Budget *budget)
{
    size_t edge_count = (size_t)trie->row_count++ * trie->item_count;
    if (!budget_grow(budget, &trie->edges, &trie->edge_capacity, edge_count + trie->item_count + 1,
                     sizeof(TrieEdge)))
        return false;
    memset(trie->edges + edge_count, 0, trie->item_count * sizeof(TrieEdge));
    return true;
}

static void read_items(CandidateTrie *trie, ByteReader *fields, uint32_t catalog_size)
{
    memset(trie->positions, UINT8_MAX, catalog_size * sizeof(uint32_t));
    trie->item_count = byte_reader_read_bounded(fields, catalog_size);
    for (uint32_t position = 0; position < trie->item_count && !fields->has_failed; position++) {
        uint32_t catalog_index = byte_reader_read_bounded(fields, catalog_size - 1);
        if (trie->positions[catalog_index] != UINT32_MAX)
            byte_reader_set_failed(fields);
        trie->positions[catalog_index] = position;
    }
}

/* Inserts the next itemset of `fields`. Returns false if it is malformed or a duplicate. */
static bool read_itemset(CandidateTrie *trie, ByteReader *fields, uint32_t candidate,
                         Budget *budget)
{
    uint32_t size = byte_reader_read_bounded(fields, MIN(trie->item_count, NOISY_MAX_ITEMSET_SIZE));
    if (!budget_grow(budget, &trie->itemsets, &trie->itemsets_capacity,
                     trie->itemsets_length + size + 1, sizeof(uint32_t)))
        return false;
    trie->itemsets[trie->itemsets_length++] = size;
    trie->pair_count += size == 2;
    size_t row = 0;
    for (uint32_t i = 0, min_position = 0; i < size; i++) {
        uint32_t position = byte_reader_read_bounded(fields, trie->item_count - 1);
        size_t edge = row * trie->item_count + position;
        if (position < min_position)
            return false;
        min_position = position + 1;
        trie->itemsets[trie->itemsets_length++] = position;
        if (i + 1 == size) {
            bool is_new = trie->edges[edge].candidate_number == 0;
            trie->edges[edge].candidate_number = candidate + 1;
            return is_new;
        }
        if (trie->edges[edge].child_row == 0) {
            trie->edges[edge].child_row = trie->row_count;
            if (!add_row(trie, budget))
                return false;
        }
        row = trie->edges[edge].child_row;
    }
    return false;
}

bool candidate_trie_read(CandidateTrie *trie, ByteReader *fields, bool is_catalog,
                         uint32_t catalog_size, Budget *budget)
{
    *trie = (CandidateTrie){catalog_size, catalog_size,
                            .positions = budget_alloc(budget, catalog_size, sizeof(uint32_t))};
    if (trie->positions == nullptr)
        return false;
    if (!is_catalog) {
        read_items(trie, fields, catalog_size);
        trie->candidate_count = byte_reader_read_bounded(fields, NOISY_MAX_CANDIDATE_COUNT);
    }
    if (!add_row(trie, budget))
        return false;
    for (uint32_t candidate = 0; candidate < trie->candidate_count && !fields->has_failed;
         candidate++) {
        if (is_catalog) {
            trie->positions[candidate] = candidate;
            trie->edges[candidate].candidate_number = candidate + 1;
        } else if (!read_itemset(trie, fields, candidate, budget)) {
            byte_reader_set_failed(fields);
        }
    }
    return !fields->has_failed;
}

void candidate_trie_clear(CandidateTrie *trie)
{
    budget_free(trie->positions);
    budget_free(trie->edges);
    budget_free(trie->itemsets);
}

/* Appends the candidates below `row` that the positions from `position` to `end` contain. */
static uint32_t *match_row(const CandidateTrie *trie, size_t row, const uint32_t *position,
                           const uint32_t *end, uint32_t *matches)
{
    const TrieEdge *edges = trie->edges + row * trie->item_count;
    while (position < end) {
        TrieEdge edge = edges[*position++];
        *matches = edge.candidate_number - 1;
        matches += edge.candidate_number != 0;
        if (edge.child_row != 0 && position < end)
            matches = match_row(trie, edge.child_row, position, end, matches);
    }
    return matches;
}

/*
 * Appends the candidates among the pairs of the `size` unsorted `positions`, if all candidates are
 * pairs. One loop visits all pairs, because the ends of nested loops are mispredicted.
 */
static uint32_t *match_pairs(const CandidateTrie *trie, const uint32_t *positions, size_t size,
                             uint32_t *matches)
{
    const TrieEdge *edges = trie->edges;
    size_t item_count = trie->item_count;
    for (size_t i = 1, j = 0; i < size;) {
        /* An item without children selects the root row, which has no candidates. */
        size_t row = edges[MIN(positions[i], positions[j])].child_row;
        uint32_t number =
            edges[row * item_count + MAX(positions[i], positions[j])].candidate_number;
        *matches = number - 1;
        matches += number != 0;
        size_t is_row_complete = ++j == i;
        i += is_row_complete;
        j &= is_row_complete - 1;
    }
    return matches;
}

size_t candidate_trie_match_basket(const CandidateTrie *trie, const uint32_t *entries,
                                   size_t entry_count, uint32_t *scratch, uint32_t *matches)
{
    size_t size = 0;
    for (size_t i = 0; i < entry_count; i++) {
        uint32_t position = trie->positions[entries[i]];
        scratch[size] = position;
        size += position != UINT32_MAX;
    }
    if (trie->pair_count == trie->candidate_count)
        return (size_t)(match_pairs(trie, scratch, size, matches) - matches);
    if (trie->row_count > 1 && size > 1)
        sort_uint32_array(scratch, size);
    return (size_t)(match_row(trie, 0, scratch, scratch + size, matches) - matches);
}
