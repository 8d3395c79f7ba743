/*
 * xml/user_table.h: the small tables that users store in containers. Failures are ERROR_BAD_DATA.
 */
#pragma once

#include "common/formats/data_table.h"
#include "common/text/text_file.h"

[[nodiscard]] DataTable *user_table_new(Budget *budget);

/*
 * These functions add a column or cell with trimmed text, or check a row or table. Each validates
 * its input against the table's limits and the column's type.
 */
bool user_table_add_column(DataTable *table, const char *name, DataCellType type, GError **error);
bool user_table_add_cell(DataTable *table, const char *text, GError **error);

bool user_table_check_row(const DataTable *table, size_t n_cells, GError **error);
bool user_table_check(const DataTable *table, GError **error);

/* Sets the type of each column that contains only numbers to numeric. */
void user_table_infer_types(DataTable *table);

/* Reads a CSV file with a header row. */
DataTable *user_table_read(const TextFile *file, Budget *budget, GError **error);
