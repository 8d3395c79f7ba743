/* common/sources/column_evidence.h: finds the columns of a table that do not contain items. */
#pragma once

#include "common/sources/table_body.h"
#include "common/sources/table_layout.h"

typedef enum : uint8_t {
    COLUMN_USE_ITEMS,    /* No evidence suggests that the column contains anything but items. */
    COLUMN_USE_ASSIGNED, /* An option gives the column a role other than items. */
    COLUMN_USE_KEPT,     /* The "keep-column" option declares that the column contains items. */
    COLUMN_USE_INDEX,
    COLUMN_USE_ID,
    COLUMN_USE_SIZE,
    COLUMN_USE_TOTAL,
    COLUMN_USE_METADATA,
} ColumnUse;

typedef struct {
    ColumnUse use;
    bool is_uncertain; /* True if the data also fits another use, so that the user must decide. */
} ColumnEvidence;

static inline bool column_evidence_has_items(ColumnEvidence evidence)
{
    return evidence.use == COLUMN_USE_ITEMS || evidence.use == COLUMN_USE_KEPT;
}

/*
 * Classifies each of `columns` whose use is COLUMN_USE_ITEMS, assuming that `body` has `layout`.
 * `columns` has `body->n_columns` elements. If `expects_only_items` is true, as in a FIMI file,
 * stronger evidence is required.
 */
void column_evidence_collect(const TableBody *body, TableLayout layout, bool expects_only_items,
                             ColumnEvidence *columns);

/* Returns whether the cells of each row of `body` ascend numerically, as in most FIMI files. */
bool column_evidence_has_sorted_rows(const TableBody *body);

/* Returns a noun for `use`, such as "basket size". */
const char *column_evidence_get_noun(ColumnUse use);
