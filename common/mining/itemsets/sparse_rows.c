#include "common/mining/itemsets/sparse_rows.h"

#include "common/base/sort.h"

bool sparse_rows_init(SparseRows *rows, const SiteGroup *group, Slack slack, uint32_t n_columns)
{
    *rows = (SparseRows){
        .readers = g_new0(ByteReader, group->n_sites),
        .site_slacks = g_new(uint32_t, group->n_sites),
        .n_sites = group->n_sites,
        .accumulators = budget_alloc0(group->budget, n_columns, sizeof *rows->accumulators),
        .updated_columns =
            budget_alloc(group->budget, (size_t)n_columns + 1, sizeof *rows->updated_columns),
    };
    for (uint32_t s = 0; s < group->n_sites; s++) {
        rows->site_slacks[s] = slack_get_site_allocation(slack, group->sites[s]->state.n_baskets);
        rows->total_slack += rows->site_slacks[s];
    }
    return rows->accumulators != nullptr && rows->updated_columns != nullptr;
}

void sparse_rows_clear(SparseRows *rows)
{
    g_free(rows->readers);
    g_free(rows->site_slacks);
    budget_free(rows->accumulators);
    budget_free(rows->updated_columns);
}

void sparse_rows_start(SparseRows *rows, Round *round)
{
    for (uint32_t s = 0; s < rows->n_sites; s++) {
        uint64_t size = 0;
        const uint8_t *bytes = byte_reader_read_bytes(&round->readers[s], sizeof size);
        if (bytes != nullptr)
            memcpy(&size, bytes, sizeof size);
        bytes = byte_reader_read_bytes(&round->readers[s], GUINT64_FROM_LE(size));
        rows->readers[s] =
            byte_reader_from_bytes(bytes, bytes != nullptr ? GUINT64_FROM_LE(size) : 0);
    }
}

static inline uint32_t accumulate_site_row(SparseRows *rows, uint32_t site, uint32_t width,
                                           uint32_t n_updated_columns)
{
    ByteReader *reader = &rows->readers[site];
    if (reader->cursor < reader->end && *reader->cursor == 0) {
        reader->cursor++;
        return n_updated_columns;
    }
    ByteReader in = *reader;
    uint64_t shifted_slack = (uint64_t)rows->site_slacks[site] << 32;
    uint64_t *restrict accumulators = rows->accumulators;
    uint32_t *restrict updated_columns = rows->updated_columns;
    uint64_t column = 0;
    for (uint32_t n_remaining_columns = byte_reader_read_bounded(&in, width);
         n_remaining_columns > 0; n_remaining_columns--, column++) {
        column += byte_reader_read_bounded(&in, width);
        uint64_t count = byte_reader_read_bounded(&in, INT32_MAX);
        if (G_UNLIKELY(column >= width || count == 0)) {
            byte_reader_set_failed(&in);
            break;
        }
        updated_columns[n_updated_columns] = (uint32_t)column;
        n_updated_columns += accumulators[column] == 0;
        accumulators[column] += shifted_slack + count;
    }
    *reader = in;
    return n_updated_columns;
}

/* Sorts `columns`, by scanning `accumulators` if the list is long relative to `width`. */
static void sort_columns(uint32_t *columns, uint32_t length, const uint64_t *accumulators,
                         uint32_t width)
{
    if ((size_t)length * length < 16 * (size_t)width) {
        sort_uint32_array(columns, length);
        return;
    }
    for (uint32_t column = 0, n_sorted = 0; n_sorted < length; column++) {
        columns[n_sorted] = column;
        n_sorted += accumulators[column] != 0;
    }
}

bool sparse_rows_merge(SparseRows *rows, uint32_t width, uint32_t min_count, Selection *selection)
{
    uint32_t n_updated_columns = 0;
    for (uint32_t s = 0; s < rows->n_sites; s++)
        n_updated_columns = accumulate_site_row(rows, s, width, n_updated_columns);

    uint64_t *accumulators = rows->accumulators;
    uint32_t length = 0;
    for (uint32_t i = 0; i < n_updated_columns; i++) {
        uint32_t column = rows->updated_columns[i];
        uint64_t accumulator = accumulators[column];
        bool is_possibly_frequent =
            (uint32_t)accumulator + rows->total_slack - (uint32_t)(accumulator >> 32) >= min_count;
        accumulators[column] = is_possibly_frequent ? accumulator : 0;
        selection->columns[length] = column;
        length += is_possibly_frequent;
    }
    sort_columns(selection->columns, length, accumulators, width);

    bool has_exact_counts = true;
    for (uint32_t i = 0; i < length; i++) {
        uint64_t *accumulator = &accumulators[selection->columns[i]];
        selection->counts[i] = (uint32_t)*accumulator;
        has_exact_counts &= *accumulator >> 32 == rows->total_slack;
        *accumulator = 0;
    }
    selection->length = length;
    return has_exact_counts;
}

void sparse_rows_finish(const SparseRows *rows, Round *round)
{
    for (uint32_t s = 0; s < rows->n_sites; s++) {
        if (rows->readers[s].has_failed || byte_reader_get_remaining(&rows->readers[s]) > 0)
            byte_reader_set_failed(&round->readers[s]);
    }
}
