/*
 * common/sources/graph_mapping/table_loader.h: loads the keys, labels and measure values that a
 * mapping needs from its tables.
 */
#pragma once

#include "common/base/dictionary.h"
#include "common/dataset/key_table.h"
#include "common/sources/connectors/database.h"
#include "common/sources/graph_mapping/mapping.h"

typedef struct {
    uint32_t n_rows;
    Dictionary *label_paths; /* The distinct label paths; see label_path.h. */
    Buffer labels;           /* The uint32_t label path id of each row. */
} ClassRows;

/*
 * The rows loaded for a mapping. Each array is parallel to the corresponding array of `mapping`.
 * Different databases fill disjoint elements.
 */
typedef struct {
    const Mapping *mapping;
    Budget *budget;
    ClassRows *classes;
    /* For each key, one TextKey per row. The TextKey is zero if one of its cells is empty. */
    Buffer *keys;
    /* For each aggregate, one double per row; NaN if the row does not contribute. */
    Buffer *measures;
} MappedRows;

[[nodiscard]] MappedRows *mapped_rows_new(const Mapping *mapping, Budget *budget);
void mapped_rows_free(MappedRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MappedRows, mapped_rows_free)

/* Returns the SQL query for all rows and columns of `class`. Free it with g_free(). */
char *table_loader_build_sql(const MappingClass *class, const Database *database);

/* Reads the classes in database `index` of the mapping, all from one consistent snapshot. */
bool mapped_rows_read(MappedRows *rows, size_t index, Database *database,
                      const SourceRequest *request, GError **error);
