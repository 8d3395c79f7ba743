/*
 * common/sources/graph_mapping/formula.h: evaluates arithmetic expressions and conditions on a
 * row's cells or a graph's measures.
 *
 * Every value is a double. A condition evaluates to 1 or 0, and NaN represents SQL NULL.
 */
#pragma once

#include "common/text/rows.h"

typedef enum {
    FORMULA_NUMBER,
    FORMULA_TEXT,
    FORMULA_COLUMN,
    FORMULA_MEASURE,
    FORMULA_DAYS,
    FORMULA_IS_NULL,
    FORMULA_NOT,
    FORMULA_AND,
    FORMULA_OR,
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
    FORMULA_EQUAL,
    FORMULA_NOT_EQUAL,
    FORMULA_LESS,
    FORMULA_LESS_EQUAL,
    FORMULA_GREATER,
    FORMULA_GREATER_EQUAL,
} FormulaKind;

typedef struct Formula {
    FormulaKind kind;
    struct Formula *left, *right;
    double number;
    char *text;   /* A string literal or a column name. */
    size_t index; /* The index of the cell or measure. */
} Formula;

/* Creates a node that takes ownership of `left` and `right`, either of which may be nullptr. */
[[nodiscard]] Formula *formula_new(FormulaKind kind, Formula *left, Formula *right);
void formula_free(Formula *formula);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Formula, formula_free)

typedef struct {
    Row row;
    const double *measures;
    /*
     * The error for the first cell that could not be parsed as a number or date. The caller frees
     * the error.
     */
    GError *failure;
} FormulaScope;

double formula_evaluate(const Formula *formula, FormulaScope *scope);

/*
 * Returns true if the value of `formula` is neither zero nor SQL NULL. A nullptr `formula` is true.
 */
bool formula_is_true(const Formula *formula, FormulaScope *scope);

/* Returns a + b, or zero if the sum is only rounding error, so that 0.1 + 0.2 - 0.3 equals zero. */
double formula_add(double a, double b);
