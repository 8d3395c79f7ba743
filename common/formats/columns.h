/* common/formats/columns.h: the per-pattern columns of a result, shared by all output formats. */
#pragma once

#include "common/graph/categories.h"
#include "common/query/query_result.h"
#include "common/query/sequence_element.h"

typedef enum {
    COLUMN_ITEMS, /* COLUMN_ITEMS, COLUMN_ANTECEDENT and COLUMN_CONSEQUENT are lists of items. */
    COLUMN_ANTECEDENT,
    COLUMN_CONSEQUENT,
    /* The kinds from COLUMN_EVENTS to the one before COLUMN_SITE are structured lists. */
    COLUMN_EVENTS, /* A list of itemsets, stored as an array of SequenceElement. */
    COLUMN_VERTICES,
    COLUMN_EDGES,
    COLUMN_SITE,     /* The name of the site at which a contrast itemset is over-represented. */
    COLUMN_CATEGORY, /* The name of the category that the graph pattern characterizes. */
    COLUMN_RANKING,  /* The name of the Ranking in PatternRecord.fields at Column.index. */
    COLUMN_COUNT,    /* The kinds from COLUMN_COUNT to COLUMN_RANK have integer values. */
    COLUMN_SITE_COUNT,
    COLUMN_CATEGORY_COUNT,
    COLUMN_COUNT_LOW, /* The _LOW and _HIGH kinds bound the 95% interval of an estimate. */
    COLUMN_COUNT_HIGH,
    /* For each COLUMN_COMPARISON kind, Column.index is a ComparisonField. */
    COLUMN_COMPARISON_COUNT,
    COLUMN_COMPARISON_DENOMINATOR, /* The table format omits this column. */
    COLUMN_INTEGER_FIELD, /* For each _FIELD kind, Column.index selects from PatternRecord.fields.
                           */
    COLUMN_RANK,
    COLUMN_MEASURE, /* COLUMN_MEASURE and all following kinds have floating-point values. */
    COLUMN_SITE_SUPPORT,
    COLUMN_OTHER_SITES_SUPPORT,
    COLUMN_CONTRAST,
    COLUMN_SCORE,
    /* A Decimal, which text formats write exactly. Column.index is the greatest scale. */
    COLUMN_VALUE,
    COLUMN_INTERESTINGNESS,
    COLUMN_ADJUSTED_P,
    COLUMN_MEASURE_LOW,
    COLUMN_MEASURE_HIGH,
    COLUMN_STANDARD_ERROR, /* Column.index selects the count, antecedent or consequent: 0 to 2. */
    COLUMN_EPSILON,
    COLUMN_DELTA,
    COLUMN_COMPARISON_RATIO,
    COLUMN_COMPARISON_P_VALUE,
    /* The bounds of the 95% confidence interval of the support or confidence in Column.index. */
    COLUMN_SAMPLING_LOW,
    COLUMN_SAMPLING_HIGH,
    COLUMN_RATIO_FIELD,
    COLUMN_REAL_FIELD,
} ColumnKind;

typedef struct Column {
    ColumnKind kind;
    /*
     * The column name. For a per-site or per-category count, this is the name of the site or
     * category, which the writer must escape.
     */
    const char *name;
    uint32_t index; /* The Measure, site index or category index, depending on `kind`. */
    /* For a column that describes estimates, the differentially private result; else nullptr. */
    const QueryResult *estimated_result;
    const Decimal *values; /* For COLUMN_VALUE, the value of each pattern; else nullptr. */
} Column;

/* Appends a Column to `columns`. */
void columns_add(GArray *columns, ColumnKind kind, const char *name, uint32_t index);

/*
 * Appends to `columns` the count column, and one column for each Measure whose bit is set in
 * `measures`.
 */
void columns_add_measures(GArray *columns, uint32_t measures);

/* Appends to `columns` the bounds of the 95% confidence intervals of support and confidence. */
void columns_add_confidence_intervals(GArray *columns);

/*
 * Returns the columns of `result`: lists first, and per-site or per-category counts last. The
 * columns borrow their names from `result`.
 */
GArray *columns_from_result(const QueryResult *result);

/* Appends to `columns` the epsilon and delta of `result`, unless the result is exact. */
void columns_add_privacy_cost(GArray *columns, const QueryResult *result);

/* Appends to `columns` the standard errors of the counts of `result`, unless the result is exact.
 */
void columns_add_standard_errors(GArray *columns, const QueryResult *result);

static inline bool column_is_list(const Column *column)
{
    return column->kind < COLUMN_SITE;
}

/* Returns whether `column` is a list other than a set of items. */
static inline bool column_is_structured_list(const Column *column)
{
    return column->kind > COLUMN_CONSEQUENT && column_is_list(column);
}

/*
 * Returns "site" for a per-site count, "category" for a per-category count, and otherwise nullptr.
 */
static inline const char *column_get_grouping_name(const Column *column)
{
    return column->kind == COLUMN_SITE_COUNT       ? "site"
           : column->kind == COLUMN_CATEGORY_COUNT ? "category"
                                                   : nullptr;
}

/*
 * Returns whether the values of `column` are ratios from 0 to 1, which are displayed as
 * percentages.
 */
bool column_is_ratio(const Column *column);

/*
 * One pattern of a ranked result. An itemset is represented as a rule without a consequent, and a
 * graph as a rule without items.
 */
typedef struct PatternRecord {
    Rule rule;
    const uint32_t *site_counts;
    Contrast contrast;
    const uint32_t *category_counts;
    CategoryScore category_score;
    size_t index;
    double score;
    double comparison_values[N_COMPARISON_FIELDS];
    const double *fields; /* The precomputed values of COLUMN_RANKING and the _FIELD kinds. */
} PatternRecord;

/* The signature of PatternType.load_record. */
typedef void (*RecordLoader)(const QueryResult *result, size_t index, PatternRecord *record);

/*
 * Fills `record` with pattern `index` of `result`. For speed, a loop over many patterns should call
 * PatternType.load_record directly.
 */
static inline void columns_load_record(const QueryResult *result, size_t index,
                                       PatternRecord *record)
{
    result->query->type->load_record(result, index, record);
}

/*
 * Returns the value of the numeric `column` in `record`, which may be INFINITY or NAN. For a site
 * or category column, returns the index to pass to column_get_name_by_index().
 */
double column_get_value(const Column *column, const PatternRecord *record);

/* Returns the name of site or category `index` of `result`, depending on the kind of `column`. */
const char *column_get_name_by_index(const Column *column, const QueryResult *result, size_t index);

/*
 * Returns the elements of the list `column` in `record`, a pattern of `result`. An element of
 * COLUMN_EDGES is a GraphEdge, and counts once in Itemset.size.
 */
Itemset column_get_list(const Column *column, const QueryResult *result,
                        const PatternRecord *record);

/* Sets the flags in `is_used` of the items of `itemset`, and returns how many were not yet set. */
uint32_t columns_mark_items_used(bool *is_used, Itemset itemset);

/*
 * Returns one flag per entry of QueryResult.items: whether any pattern contains the item. Free the
 * array with budget_free().
 */
bool *columns_find_used_items(const QueryResult *result);

/*
 * Returns alternating items and labels, for the labelled items of the `count` patterns from index
 * `offset`. The strings are owned by `result`. Temporary memory is charged to `budget`.
 */
GPtrArray *columns_collect_labels(const QueryResult *result, size_t offset, size_t count,
                                  Budget *budget);
