#include "common/mining/itemsets/candidate_rows.h"

#include "common/mining/itemsets/bitmaps.h"

enum { MAX_VARINT32_BYTES = 5 };

/*
 * Counts are retained for the first INITIAL_RETAINED_ROWS root rows, and then while one root row in
 * RETENTION_RECOUNT_RATIO is recounted. One range of members retains at most MAX_RETAINED_BYTES,
 * and a small share of the memory limit.
 */
enum {
    INITIAL_RETAINED_ROWS = 1024,
    RETENTION_RECOUNT_RATIO = 4,
    MAX_RETAINED_BYTES = 8 << 20,
    RETAINED_MEMORY_DIVISOR = 256
};

struct RetainedRows {
    RecountStatistics *statistics;
    Arena *arena;
    size_t available_bytes;
    /* `selections` holds the counts of `n_members` consecutive members from `first_member` on. */
    uint32_t first_member, n_members;
    Selection selections[];
};

RetainedRows *retained_rows_new(RecountStatistics *statistics, uint32_t first_member,
                                uint32_t end_member, Arena *arena)
{
    bool should_retain =
        statistics->n_recounted_rows * RETENTION_RECOUNT_RATIO + INITIAL_RETAINED_ROWS >
        statistics->n_proposed_rows;
    size_t capacity = should_retain ? end_member - first_member : 0;
    RetainedRows *rows = arena_alloc(arena, 1, sizeof *rows + capacity * sizeof *rows->selections);
    if (rows == nullptr)
        return nullptr;
    size_t max_bytes =
        MIN(MAX_RETAINED_BYTES, arena->budget->memory_limit_bytes / RETAINED_MEMORY_DIVISOR);
    *rows = (RetainedRows){statistics, arena, should_retain ? max_bytes : 0, first_member, 0};
    return rows;
}

static void pack_selection(const Selection *selection, Buffer *reply)
{
    uint8_t *out = buffer_reserve(reply, (2 * (size_t)selection->length + 1) * MAX_VARINT32_BYTES);
    if (out == nullptr)
        return;
    const uint32_t *columns = selection->columns;
    const uint32_t *counts = selection->counts;
    out = varint_encode(out, selection->length);
    for (uint32_t i = 0, next_column = 0, length = selection->length; i < length; i++) {
        uint32_t column = columns[i];
        out = varint_encode(varint_encode(out, column - next_column), counts[i]);
        next_column = column + 1;
    }
    buffer_commit(reply, out);
}

/* Sets the selection of `workspace` to the columns of `row` with at least `min_count`. */
static Selection *select_row_columns(CandidateRow row, uint32_t min_count, Workspace *workspace)
{
    workspace->selection.length = 0;
    if (!bitmaps_is_member_absent(row.projection, row.member))
        row.projection->class->select_columns(row.projection, row.member, row.width, min_count,
                                              workspace);
    return &workspace->selection;
}

/* Copies `selection` to `rows` as the counts of the next member. */
static void retain_selection(RetainedRows *rows, const Selection *selection)
{
    uint32_t length = selection->length;
    size_t array_bytes = length * sizeof(uint32_t);
    uint32_t *columns = arena_alloc(rows->arena, 2, array_bytes);
    if (columns == nullptr)
        return;
    rows->available_bytes -= MIN(rows->available_bytes, 2 * array_bytes);
    rows->selections[rows->n_members++] =
        (Selection){memcpy(columns, selection->columns, array_bytes),
                    memcpy(columns + length, selection->counts, array_bytes), length};
}

void candidate_row_pack(CandidateRow row, uint32_t local_slack, Workspace *workspace, Buffer *reply)
{
    RetainedRows *rows = row.retained_rows;
    if (rows != nullptr)
        rows->statistics->n_proposed_rows++;
    if (rows == nullptr || rows->available_bytes == 0 ||
        row.member != rows->first_member + rows->n_members) {
        pack_selection(select_row_columns(row, local_slack + 1, workspace), reply);
        return;
    }
    const Selection *selection = select_row_columns(row, 1, workspace);
    retain_selection(rows, selection);
    Selection candidates = {workspace->row, workspace->counts, 0};
    candidates.length =
        workspace->kernels->select_counts(selection->counts, selection->length, local_slack + 1,
                                          candidates.columns, candidates.counts);
    for (uint32_t i = 0; i < candidates.length; i++)
        candidates.columns[i] = selection->columns[candidates.columns[i]];
    pack_selection(&candidates, reply);
}

/* Returns the count of `column` in `selection`, by a binary search without branches. */
static uint32_t find_column_count(const Selection *selection, uint64_t column)
{
    if (selection->length == 0)
        return 0;
    uint32_t index = 0;
    for (uint32_t length = selection->length; length > 1; length -= length / 2)
        index += (selection->columns[index + length / 2] <= column) * (length / 2);
    return selection->columns[index] == column ? selection->counts[index] : 0;
}

void candidate_row_recount(CandidateRow row, ByteReader *step, uint32_t length, uint32_t *counts,
                           Workspace *workspace)
{
    const RetainedRows *rows = row.retained_rows;
    if (rows != nullptr)
        rows->statistics->n_recounted_rows++;
    const Selection *selection =
        rows != nullptr && row.member - rows->first_member < rows->n_members
            ? &rows->selections[row.member - rows->first_member]
            : select_row_columns(row, 1, workspace);
    uint64_t column = 0;
    for (uint32_t i = 0; i < length; i++, column++) {
        column += byte_reader_read_bounded(step, row.width);
        counts[i] = find_column_count(selection, column);
    }
}
