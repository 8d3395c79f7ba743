/*
 * common/sources/item_syntax_check.h: verifies the list and quantity syntax that was inferred from
 * a sample against all items of a file. The cost is linear in the number of distinct items.
 */
#pragma once

#include "common/sources/source_part.h"
#include "common/sources/table_plan.h"

typedef enum {
    SYNTAX_CONFIRMED,
    SYNTAX_REQUIRES_LISTS,      /* The only item column contains lists. */
    SYNTAX_REQUIRES_QUANTITIES, /* An item occurs both alone and with a quantity. */
    SYNTAX_AMBIGUOUS_LIST,
    SYNTAX_AMBIGUOUS_QUANTITY,
    SYNTAX_SPLIT_LIST, /* An item is the start of a list that was split at the delimiter. */
} SyntaxClassification;

typedef struct {
    SyntaxClassification classification;
    Cell item; /* The item that caused `classification`, which is borrowed from a snapshot. */
} SyntaxFinding;

/*
 * Examines the items of `parts`, a list of SourcePart that was read with `plan` and `spec`.
 * `is_delimited` is true for a text file. A failed allocation is recorded in `budget`.
 */
SyntaxFinding item_syntax_check_parts(const GPtrArray *parts, const TablePlan *plan,
                                      const SourceSpec *spec, bool is_delimited, Budget *budget);
