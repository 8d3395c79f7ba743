#include "common/sources/table_sample.h"

TableSample *table_sample_new(Budget *budget)
{
    TableSample *sample = g_new0(TableSample, 1);
    sample->budget = budget;
    return sample;
}

void table_sample_free(TableSample *sample)
{
    for (size_t i = 0; sample != nullptr && i < sample->n_rows; i++)
        budget_free((void *)sample->rows[i].cells);
    g_free(sample);
}

bool table_sample_is_full(const TableSample *sample)
{
    return sample->n_rows == SAMPLE_MAX_ROWS ||
           (sample->n_rows > 2 && sample->n_bytes > SAMPLE_MAX_BYTES);
}

bool table_sample_add_row(TableSample *sample, Row row, GError **error)
{
    if (!row_copy(row, sample->budget, &sample->rows[sample->n_rows], error))
        return false;
    sample->n_rows++;
    for (size_t i = 0; i < row.n_cells; i++)
        sample->n_bytes += row.cells[i].length + 1;
    return true;
}
