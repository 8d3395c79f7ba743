/* common/sources/table_importer.h: collects rows from any source into the baskets of each site. */
#pragma once

#include "common/sources/basket_grouper.h"
#include "common/sources/read_context.h"
#include "common/sources/table_plan.h"

typedef struct TableImporter TableImporter;

/*
 * The reason why a row, or a part of one, was skipped. Each reason that occurs produces a warning.
 */
typedef enum {
    SKIP_FILTERED,
    SKIP_NO_BASKET,
    SKIP_NO_SITE,
    SKIP_NO_PERSON,
    SKIP_TITLE,
    SKIP_COMMENT,
    SKIP_TOTAL,
    SKIP_HEADER,
    SKIP_EMPTY,
    SKIP_ZERO,
    SKIP_NEGATIVE,
    SKIP_NO_TIME,
    SKIP_INCOMPLETE_EVENT,
    SKIP_NO_SEQUENCE,
    SKIP_NO_VALUE,
    SKIP_MISSING_VALUE, /* This reason counts cells instead of rows. */
    N_SKIP_REASONS,
} SkipReason;

/*
 * Creates an importer, which is not thread-safe. `plan` and `read_context` must outlive the
 * importer. After a failure, the importer may only be freed.
 */
[[nodiscard]] TableImporter *table_importer_new(const TablePlan *plan, ReadContext *read_context);
void table_importer_free(TableImporter *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(TableImporter, table_importer_free)

/*
 * Returns the grouper that receives the rows, if only a basket id and an item of each row are used
 * and a row has been added. Otherwise returns nullptr.
 */
BasketGrouper *table_importer_get_pair_grouper(const TableImporter *table);

bool table_importer_add_row(TableImporter *table, Row row, GError **error);

/*
 * Adds `row`, which has the text of each of `typed_cells`. A non-empty placeholder can replace the
 * text of the types that table_plan_get_native_types() returns.
 */
bool table_importer_add_typed_row(TableImporter *table, Row row, const TypedCell *typed_cells,
                                  GError **error);

/* Returns, for a one-hot table, the sum so far of each of the plan's `items`. */
const double *table_importer_get_column_sums(const TableImporter *table);

/* Discards the cached item of each TypedCell `dictionary_code`. */
void table_importer_clear_dictionary(TableImporter *table);

void table_importer_count_skipped(TableImporter *table, SkipReason reason, uint64_t count);

/* Moves the rows of `other_importer`, which another thread has filled, into `table`. */
bool table_importer_merge(TableImporter *table, TableImporter *other_importer, GError **error);

/* Returns the result for source_read(). More rows may be added afterwards, for a later result. */
GPtrArray *table_importer_build_parts(TableImporter *table, GError **error);
