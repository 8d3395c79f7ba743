/* common/sources/table_reading.h: one interpretation of a table: header, layout and column roles.
 */
#pragma once

#include "common/dataset/read_report.h"
#include "common/sources/column_evidence.h"
#include "common/sources/padding_evidence.h"
#include "common/sources/table_shape.h"

typedef struct {
    const TableShape *shape;
    TableLayout layout;
    TableBody body;
    ColumnEvidence *columns; /* One element for each column of `body`. */
    /* Alternating names and values of the options that select this reading. */
    GPtrArray *options;
    /* The following fields are set by table_reading_build_plan(). */
    SourceSpec *spec;
    TablePlan *plan;
    char padding_text[MAX_PADDING_BYTES]; /* The storage of `plan->padding`. */
} TableReading;

/*
 * Creates a reading of `shape`, which must outlive it, and collects the evidence about its columns.
 */
[[nodiscard]] TableReading *table_reading_new(const TableShape *shape, TableLayout layout,
                                              bool has_header);
[[nodiscard]] TableReading *table_reading_copy(const TableReading *reading);
void table_reading_free(TableReading *reading);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableReading, table_reading_free)

static inline bool table_reading_has_header(const TableReading *reading)
{
    return reading->body.names.n_cells > 0;
}

/* Returns the index of the first data row in the sample. */
static inline size_t table_reading_get_first_row(const TableReading *reading)
{
    return (size_t)(reading->body.rows - reading->shape->sample->rows);
}

void table_reading_add_option(TableReading *reading, const char *name, const char *value);

/* Adds the option `name`, with the name or the position of `column` as its value. */
void table_reading_add_column_option(TableReading *reading, const char *name, size_t column);

/* Sets `reading->plan` from the options, the column evidence and the sampled cells. */
[[nodiscard]] bool table_reading_build_plan(TableReading *reading, GError **error);

/* Returns the evidence about padding in the sampled rows of the planned `reading`. */
PaddingEvidence table_reading_collect_padding_evidence(const TableReading *reading);

/* Makes the plan of `reading` remove `value` from the end of each row. */
void table_reading_set_padding(TableReading *reading, const char *value);

/* Adds phrases about the header and the columns of the planned `reading` to `report`. */
void table_reading_describe(const TableReading *reading, ReadReport *report);
