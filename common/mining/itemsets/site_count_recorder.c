#include "common/mining/itemsets/site_count_recorder.h"

#include "common/mining/itemsets/site_count_table.h"

void site_count_recorder_clear(SiteCountRecorder *recorder)
{
    for (uint32_t site = 0; site < recorder->n_sites; site++)
        count_vector_clear(&recorder->site_vectors[site]);
    g_free(recorder->site_vectors);
    g_free(recorder->row_readers);
    budget_free(recorder->column_counts);
}

bool site_count_recorder_read_vectors(SiteCountRecorder *recorder, const Round *round,
                                      size_t length)
{
    if (recorder->n_sites == 0) {
        recorder->n_sites = round->group->n_sites;
        recorder->site_vectors = g_new0(CountVector, recorder->n_sites);
        recorder->row_readers = g_new0(ByteReader, recorder->n_sites);
    }
    for (uint32_t site = 0; site < recorder->n_sites; site++) {
        CountVector *vector = &recorder->site_vectors[site];
        vector->budget = round->group->budget;
        if (!count_vector_reset(vector, length))
            return false;
        /* The caller's round_sum() validates the same bytes. */
        ByteReader in = round->readers[site];
        count_vector_add(vector, &in, UINT32_MAX);
    }
    return true;
}

static uint64_t hash_path(const PathNode *node)
{
    uint64_t hash = 0;
    for (; node != nullptr; node = node->parent)
        hash += site_count_table_hash_items(node->items, node->n_fixed);
    return hash;
}

/* Adds a table row for each column of `selection` that becomes a node below `member`. */
static bool add_columns(SiteCountRecorder *recorder, const PrefixClass *prefix_class,
                        uint32_t member, const Selection *selection)
{
    const Plan *plan = recorder->plan;
    if (selection->length == 0 ||
        !budget_grow(plan->output.budget, &recorder->column_counts, &recorder->column_capacity,
                     selection->length, sizeof(uint32_t *)))
        return false;
    uint32_t member_count = prefix_class->counts[member];
    uint64_t hash =
        hash_path(&prefix_class->branch) + site_count_table_hash_item(prefix_class->items[member]);
    for (uint32_t i = 0; plan->has_witnesses && i < selection->length; i++) {
        uint32_t column = selection->columns[i];
        if (selection->counts[i] == member_count && column > member)
            return false;
        if (selection->counts[i] == member_count && column < member)
            hash += site_count_table_hash_item(prefix_class->items[column]);
    }
    for (uint32_t i = 0; i < selection->length; i++) {
        uint32_t column = selection->columns[i];
        bool is_node = column < member && selection->counts[i] >= plan_get_min_count(plan) &&
                       (selection->counts[i] < member_count || plan->ancestors != nullptr);
        recorder->column_counts[i] =
            is_node ? site_count_table_add(
                          plan->site_count_table, recorder->worker,
                          hash + site_count_table_hash_item(prefix_class->items[column]))
                    : nullptr;
    }
    return true;
}

static inline void copy_site_counts(const SiteCountRecorder *recorder, size_t offset,
                                    uint32_t *counts)
{
    for (uint32_t site = 0; counts != nullptr && site < recorder->n_sites; site++)
        counts[site] = recorder->site_vectors[site].counts[offset];
}

void site_count_recorder_add_row(SiteCountRecorder *recorder, const PrefixClass *prefix_class,
                                 uint32_t member, const Selection *selection, size_t offset,
                                 const uint32_t *row_columns)
{
    if (!add_columns(recorder, prefix_class, member, selection))
        return;
    for (uint32_t i = 0, position = 0; i < selection->length; i++) {
        while (row_columns != nullptr && row_columns[position] != selection->columns[i])
            position++;
        copy_site_counts(recorder,
                         offset + (row_columns != nullptr ? position : selection->columns[i]),
                         recorder->column_counts[i]);
    }
}

void site_count_recorder_mark_sparse_row(SiteCountRecorder *recorder, const ByteReader *readers)
{
    memcpy(recorder->row_readers, readers, recorder->n_sites * sizeof *readers);
}

void site_count_recorder_add_sparse_row(SiteCountRecorder *recorder,
                                        const PrefixClass *prefix_class, uint32_t member,
                                        const Selection *selection)
{
    if (!add_columns(recorder, prefix_class, member, selection))
        return;
    for (uint32_t site = 0; site < recorder->n_sites; site++) {
        ByteReader *in = &recorder->row_readers[site];
        uint64_t n_remaining_columns = byte_reader_read_varint(in);
        uint64_t next_column = 0;
        uint32_t count = 0;
        for (uint32_t i = 0; i < selection->length; i++) {
            uint32_t column = selection->columns[i];
            for (; next_column <= column && n_remaining_columns > 0 && !in->has_failed;
                 n_remaining_columns--) {
                next_column += byte_reader_read_varint(in) + 1;
                count = (uint32_t)byte_reader_read_varint(in);
            }
            if (recorder->column_counts[i] != nullptr)
                recorder->column_counts[i][site] = next_column == column + 1 ? count : 0;
        }
    }
}

void site_count_recorder_add_lattice(SiteCountRecorder *recorder, const PrefixClass *prefix_class,
                                     uint64_t frequent_mask, size_t offset)
{
    uint64_t hashes[LATTICE_MAX_SETS];
    hashes[0] = hash_path(&prefix_class->branch);
    for (uint32_t i = 0; i < prefix_class->first_witness; i++) {
        uint64_t item_hash = site_count_table_hash_item(prefix_class->items[i]);
        for (unsigned subset = 0; subset < 1U << i; subset++)
            hashes[subset | 1U << i] = hashes[subset] + item_hash;
    }
    for (uint64_t mask = frequent_mask; mask != 0; mask &= mask - 1) {
        unsigned subset = (unsigned)__builtin_ctzll(mask);
        /* The subsets of fewer than two members were recorded with the parent's rows. */
        if ((subset & (subset - 1)) != 0)
            copy_site_counts(recorder, offset + subset,
                             site_count_table_add(recorder->plan->site_count_table,
                                                  recorder->worker, hashes[subset]));
    }
}
