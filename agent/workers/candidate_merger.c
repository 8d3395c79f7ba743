#include "agent/workers/candidate_merger.h"

#include "common/base/error.h"
#include "common/base/sort.h"
#include "common/mining/itemsets/prefix_class.h"

enum { INITIAL_TABLE_BITS = 6 };

/* One member of a prefix class with more than MAX_DENSE_COLUMNS columns. */
typedef struct {
    uint32_t position, member, width;
} CandidateRow;

typedef struct {
    uint32_t row, column;
    uint32_t count; /* The cell's count. Zero marks an empty hash table slot. */
    /* Sum of the slack of the buckets that reported this cell as a candidate. */
    uint32_t reported_slack;
} CandidateCell;

struct CandidateMerger {
    DistributedPlan plan;
    Budget *budget;
    uint32_t batch;
    CandidateRow *rows;
    size_t n_rows, rows_capacity;
    /* A hash table, which candidate_merger_plan_recount() converts to a sorted array. */
    CandidateCell *cells;
    size_t n_cells;
    unsigned table_bits;
    uint32_t total_slack;
    ReplySums dense_sums;
};

static void reject_malformed_step(Budget *budget)
{
    budget_stop(budget, g_error_new(FEDMINE_ERROR, ERROR_PROTOCOL,
                                    "malformed step: inconsistent column range or recount length"));
}

static void list_rows(CandidateMerger *merger, const ParsedTask *task, uint32_t position)
{
    const DistributedPlan *plan = &merger->plan;
    uint32_t n_columns = task->n_columns == PARSED_ROOT_COLUMNS ? plan->n_columns : task->n_columns;
    if (task->first_member > task->end_member || task->end_member > n_columns) {
        reject_malformed_step(merger->budget);
        return;
    }
    if (n_columns <= MAX_DENSE_COLUMNS ||
        !budget_grow(merger->budget, &merger->rows, &merger->rows_capacity,
                     merger->n_rows + task->end_member - task->first_member, sizeof(CandidateRow)))
        return;
    for (uint32_t member = task->first_member; member < task->end_member; member++)
        merger->rows[merger->n_rows++] = (CandidateRow){
            position, member, prefix_class_get_width(plan->has_witnesses, n_columns, member)};
}

CandidateMerger *candidate_merger_new(const DistributedPlan *plan, const ParsedStep *step,
                                      Budget *budget)
{
    g_autoptr(CandidateMerger) merger = g_new(CandidateMerger, 1);
    *merger = (CandidateMerger){
        *plan,
        budget,
        step->batch,
        .cells = budget_alloc0(budget, 1 << INITIAL_TABLE_BITS, sizeof(CandidateCell)),
        .table_bits = INITIAL_TABLE_BITS,
        .dense_sums = reducers_init(budget)};
    uint32_t position = 0;
    for (size_t i = 0; i < step->n_tasks; i++) {
        if (step->tasks[i].creates_pattern)
            list_rows(merger, &step->tasks[i], position++);
    }
    return budget_is_stopped(budget) ? nullptr : g_steal_pointer(&merger);
}

void candidate_merger_free(CandidateMerger *merger)
{
    if (merger == nullptr)
        return;
    budget_free(merger->rows);
    budget_free(merger->cells);
    reducers_clear(&merger->dense_sums);
    g_free(merger);
}

static inline uint64_t make_cell_key(const CandidateCell *cell)
{
    return (uint64_t)cell->row << 32 | cell->column;
}

static inline CandidateCell *find_cell(CandidateCell *cells, unsigned table_bits,
                                       const CandidateCell *search_key)
{
    size_t mask = ((size_t)1 << table_bits) - 1;
    size_t slot = make_cell_key(search_key) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - table_bits);
    while (cells[slot].count != 0 && make_cell_key(&cells[slot]) != make_cell_key(search_key))
        slot = (slot + 1) & mask;
    return &cells[slot];
}

static bool grow_table(CandidateMerger *merger)
{
    size_t n_slots = (size_t)1 << merger->table_bits;
    CandidateCell *cells = budget_alloc0(merger->budget, 2 * n_slots, sizeof *cells);
    if (cells == nullptr)
        return false;
    merger->table_bits++;
    for (const CandidateCell *old_cell = merger->cells; old_cell < merger->cells + n_slots;
         old_cell++) {
        if (old_cell->count != 0)
            *find_cell(cells, merger->table_bits, old_cell) = *old_cell;
    }
    budget_free(merger->cells);
    merger->cells = cells;
    return true;
}

static bool add_row(CandidateMerger *merger, uint32_t index, uint32_t local_slack,
                    uint32_t n_baskets, ByteReader *in)
{
    const CandidateRow *row = &merger->rows[index];
    uint64_t column = 0;
    for (uint32_t n_remaining = byte_reader_read_bounded(in, row->width); n_remaining > 0;
         n_remaining--, column++) {
        column += byte_reader_read_bounded(in, row->width);
        CandidateCell cell = {index, (uint32_t)column, byte_reader_read_bounded(in, n_baskets),
                              local_slack};
        if (column >= row->width || cell.count == 0)
            return false;
        /* Skip the member's own column, which only some projection formats count. */
        if (column == row->member)
            continue;
        if (merger->n_cells * 3 > (size_t)2 << merger->table_bits && !grow_table(merger))
            return false;
        CandidateCell *sum = find_cell(merger->cells, merger->table_bits, &cell);
        merger->n_cells += sum->count == 0;
        *sum = (CandidateCell){index, cell.column, sum->count + cell.count,
                               sum->reported_slack + local_slack};
    }
    return !in->has_failed;
}

void candidate_merger_add_reply(void *context, uint32_t n_baskets, ByteReader *reply)
{
    CandidateMerger *merger = context;
    uint32_t local_slack = slack_get_site_allocation(merger->plan.slack, n_baskets);
    merger->total_slack += local_slack;
    uint64_t size = 0;
    const uint8_t *bytes = byte_reader_read_bytes(reply, sizeof size);
    if (bytes != nullptr)
        memcpy(&size, bytes, sizeof size);
    bytes = byte_reader_read_bytes(reply, GUINT64_FROM_LE(size));
    ByteReader sparse_counts =
        byte_reader_from_bytes(bytes, bytes != nullptr ? GUINT64_FROM_LE(size) : 0);
    uint32_t row = 0;
    while (row < merger->n_rows && add_row(merger, row, local_slack, n_baskets, &sparse_counts))
        row++;
    if (row < merger->n_rows || byte_reader_get_remaining(&sparse_counts) > 0)
        byte_reader_set_failed(reply);
    reducers_add_counts(&merger->dense_sums, n_baskets, reply);
}

static bool get_cell_sort_key(const void *cells, uint32_t cell, uint32_t depth, uint64_t *key)
{
    *key = make_cell_key((const CandidateCell *)cells + cell);
    return depth == 0;
}

static bool has_exact_count(const CandidateMerger *merger, const CandidateCell *cell)
{
    return cell->reported_slack == merger->total_slack;
}

static const CandidateCell *find_row_end(const CandidateMerger *merger, const CandidateCell *cell,
                                         uint32_t row)
{
    while (cell < merger->cells + merger->n_cells && cell->row == row)
        cell++;
    return cell;
}

static void write_recount_row(const CandidateMerger *merger, const CandidateCell *first,
                              const CandidateCell *end, Buffer *step)
{
    uint32_t n_inexact_cells = 0;
    for (const CandidateCell *cell = first; cell < end; cell++)
        n_inexact_cells += !has_exact_count(merger, cell);
    if (n_inexact_cells == 0)
        return;
    if (step->size == 0) {
        buffer_put_varint(step, STEP_RECOUNT);
        buffer_put_varint(step, merger->batch);
    }
    buffer_put_varint(step, merger->rows[first->row].position);
    buffer_put_varint(step, merger->rows[first->row].member);
    buffer_put_varint(step, n_inexact_cells);
    for (uint32_t next_column = 0; first < end; first++) {
        if (has_exact_count(merger, first))
            continue;
        buffer_put_varint(step, first->column - next_column);
        next_column = first->column + 1;
    }
}

void candidate_merger_plan_recount(CandidateMerger *merger, Buffer *recount)
{
    size_t n_retained = 0;
    for (size_t slot = 0; slot < (size_t)1 << merger->table_bits; slot++) {
        CandidateCell cell = merger->cells[slot];
        uint64_t upper_bound = (uint64_t)cell.count + merger->total_slack - cell.reported_slack;
        if (cell.count != 0 && upper_bound > merger->plan.local_slack)
            merger->cells[n_retained++] = cell;
    }
    merger->n_cells = 0;
    budget_auto uint32_t *permutation =
        sort_compute_permutation(n_retained, get_cell_sort_key, merger->cells, 1, merger->budget);
    if (permutation == nullptr || !sort_apply_permutation(&merger->cells, sizeof(CandidateCell),
                                                          permutation, n_retained, merger->budget))
        return;
    merger->n_cells = n_retained;
    for (const CandidateCell *first = merger->cells, *end = nullptr;
         first < merger->cells + n_retained; first = end) {
        end = find_row_end(merger, first, first->row);
        write_recount_row(merger, first, end, recount);
    }
}

/*
 * Applies the recounted values, and retains only the cells whose count exceeds the site's local
 * slack.
 */
static void apply_recount(CandidateMerger *merger, const CountVector *recount_sums)
{
    size_t n_retained = 0;
    size_t n_inexact_cells = 0;
    for (size_t i = 0; i < merger->n_cells; i++) {
        CandidateCell cell = merger->cells[i];
        if (!has_exact_count(merger, &cell) && n_inexact_cells++ < recount_sums->length)
            cell.count = recount_sums->counts[n_inexact_cells - 1];
        if (cell.count > merger->plan.local_slack)
            merger->cells[n_retained++] = cell;
    }
    merger->n_cells = n_retained;
    if (n_inexact_cells != recount_sums->length)
        reject_malformed_step(merger->budget);
}

void candidate_merger_write_reply(CandidateMerger *merger, const CountVector *recount_sums,
                                  CountEncoding encoding, Buffer *reply)
{
    apply_recount(merger, recount_sums);
    uint64_t size = 0;
    size_t start = reply->size;
    buffer_append(reply, &size, sizeof size);
    const CandidateCell *cell = merger->cells;
    for (uint32_t row = 0; row < merger->n_rows; row++) {
        const CandidateCell *end = find_row_end(merger, cell, row);
        buffer_put_varint(reply, (uint64_t)(end - cell));
        for (uint32_t next_column = 0; cell < end; next_column = cell++->column + 1) {
            buffer_put_varint(reply, cell->column - next_column);
            buffer_put_varint(reply, cell->count);
        }
    }
    if (reply->has_failed)
        return;
    size = GUINT64_TO_LE(reply->size - start - sizeof size);
    memcpy(reply->data + start, &size, sizeof size);
    merger->dense_sums.counts.encoding = encoding;
    reducers_put_counts(&merger->dense_sums, reply);
}
