/*
 * common/query/query_value.h: the value types of query options, each with a parser and a formatter.
 */
#pragma once

#include "common/base/bound.h"
#include "common/query/measure.h"

typedef enum { KIND_ALL, KIND_CLOSED, KIND_MAXIMAL, KIND_GENERATORS } PatternClass;
typedef enum { ALGORITHM_AUTO, ALGORITHM_APRIORI, ALGORITHM_FP_GROWTH } Algorithm;
typedef enum { RANKING_CONFIDENCE, RANKING_COMBINED, RANKING_POPULARITY, N_RANKINGS } Ranking;
typedef enum { SPLIT_HASH, SPLIT_TIME } SplitMethod;

typedef struct {
    Measure measure;
    Bound bound;
    /* Whether the condition holds when the measure is below, equal to or above `bound`. */
    bool accepts_less, accepts_equal, accepts_greater;
} Condition;

typedef struct {
    bool is_set;
    int64_t unix_us; /* Microseconds since the Unix epoch. */
} TimeBound;

/*
 * The difference between the indexes or the times of two events of a sequence. At most one member
 * is nonzero, and both are zero if the option is not set.
 */
typedef struct {
    uint32_t event_count, duration_s;
} EventDistance;

typedef struct ValueType ValueType;

struct ValueType {
    /* Parses `text` into `field`, or appends the parsed value if `field` is a list. */
    bool (*parse)(const ValueType *type, const char *text, void *field, GError **error);
    /*
     * Appends to `formatted_values` the strings that `parse` would convert to the value of `field`.
     * Appends nothing if `field` is zero or empty.
     */
    void (*format)(const ValueType *type, const void *field, GPtrArray *formatted_values);
    const char *const *choices;
};

/*
 * The value types of query options. value_span is a duration like value_seconds, but rejects zero.
 */
extern const ValueType value_flag, value_number, value_seconds, value_span, value_fraction,
    value_bound, value_name, value_names, value_items, value_itemsets, value_kind, value_algorithm,
    value_measure, value_measures, value_conditions, value_assignments, value_event_distance,
    value_ranking, value_split_method;

/* Normalizes `text` and inserts it into `items`, a sorted list of distinct items. */
bool query_value_add_item(GStrv *items, const char *text, GError **error);
