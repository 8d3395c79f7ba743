/*
 * common/formats/data_table.h: rows of typed cells, for all tabular output other than query
 * results.
 */
#pragma once

#include "common/base/arena.h"
#include "common/base/buffer.h"

/* Separates the items in a cell. No item can contain this character. */
#define DATA_TABLE_ITEM_SEPARATOR "\x1f"

typedef enum {
    CELL_TYPE_TEXT,
    CELL_TYPE_NUMBER,  /* A number in JSON syntax. */
    CELL_TYPE_MEASURE, /* A number in JSON syntax, which is rounded in human-readable output. */
    CELL_TYPE_ITEMS,
} DataCellType;

typedef struct {
    const char *name;
    DataCellType type;
} DataTableColumn;

typedef struct {
    const char *title; /* The plural noun for the rows, such as "sites". */
    DataTableColumn *columns;
    size_t n_columns;
    const char **cells; /* The cells in row-major order; nullptr for an empty cell. */
    size_t n_cells;
    /* The following fields are private. */
    size_t column_capacity, cell_capacity;
    Arena arena;
} DataTable;

/*
 * Creates a table. `columns` is an array terminated by an entry with a null name, or is nullptr.
 * All strings are copied. Data that exceeds the memory limit of `budget` is dropped, so call
 * budget_check() after filling the table.
 */
[[nodiscard]] DataTable *data_table_new(const char *title, const DataTableColumn *columns,
                                        Budget *budget);
void data_table_free(DataTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(DataTable, data_table_free)

/* Adds a column. The table must not have any cells yet. */
void data_table_add_column(DataTable *table, const char *name, DataCellType type);

/*
 * These functions each append one cell to `table`. A null `text`, a null `timestamp` or a
 * non-finite `number` produces an empty cell.
 */
void data_table_add_text(DataTable *table, const char *text);
void data_table_add_integer(DataTable *table, uint64_t number);
void data_table_add_double(DataTable *table, double number);
void data_table_add_time(DataTable *table, const time_t *timestamp);

static inline size_t data_table_count_rows(const DataTable *table)
{
    return table->n_columns > 0 ? table->n_cells / table->n_columns : 0;
}

static inline const char *const *data_table_get_row(const DataTable *table, size_t row)
{
    return table->cells + row * table->n_columns;
}

/* Returns whether `text` is valid in a numeric column. */
bool data_table_is_number(const char *text);

/*
 * Serializes a table for transfer between fedmine programs. The format is not stable enough for
 * storage.
 */
void data_table_pack(const DataTable *table, Buffer *out);
[[nodiscard]] DataTable *data_table_unpack(ByteReader *in, Budget *budget, GError **error);
