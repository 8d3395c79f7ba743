#include "common/sources/graph_mapping/formula.h"

#include <math.h>

#include "common/base/error.h"
#include "common/text/number.h"
#include "common/text/timestamp.h"

static const double rounding_error = 1e-12;

Formula *formula_new(FormulaKind kind, Formula *left, Formula *right)
{
    return g_memdup2(&(Formula){.kind = kind, .left = left, .right = right}, sizeof(Formula));
}

void formula_free(Formula *formula)
{
    if (formula == nullptr)
        return;
    formula_free(formula->left);
    formula_free(formula->right);
    g_free(formula->text);
    g_free(formula);
}

double formula_add(double a, double b)
{
    double sum = a + b;
    bool is_rounding_residue = fabs(sum) < rounding_error * fabs(a);
    return is_rounding_residue && (a != rint(a) || b != rint(b)) ? 0 : sum;
}

static bool is_text_operand(const Formula *formula)
{
    return formula->kind == FORMULA_TEXT || formula->kind == FORMULA_COLUMN;
}

static Cell get_operand_text(const Formula *formula, const FormulaScope *scope)
{
    return formula->kind == FORMULA_TEXT ? cell_from_string(formula->text)
                                         : row_get_cell(scope->row, formula->index);
}

static bool parse_days(Cell cell, double *days, GError **error)
{
    DateStyle style = {0};
    int64_t time_us = 0;
    if (!timestamp_parse(cell, &style, &time_us, error))
        return false;
    *days = (double)time_us / G_TIME_SPAN_DAY;
    if (style.ambiguous_date[0] == '\0')
        return true;
    error_set(error, ERROR_BAD_DATA, "ambiguous date: either the day or the month could be first");
    return error_append_cell(error, "value", cell);
}

static double read_cell(const Formula *formula, bool is_date, FormulaScope *scope)
{
    Cell cell = get_operand_text(formula, scope);
    double value = NAN;
    if (!is_date && cell_matches_keyword(cell, (const char *[]){"true", "false", nullptr}))
        return g_ascii_tolower(cell.text[0]) == 't';
    if (cell.length == 0 || scope->failure != nullptr ||
        (is_date ? parse_days(cell, &value, &scope->failure)
                 : number_parse(cell, DECIMAL_POINT, &value, &scope->failure)))
        return value;
    g_prefix_error(&scope->failure, "%s: ", formula->text);
    return NAN;
}

/*
 * Compares `left` with `right`, and returns a negative, zero or positive value, or NaN for SQL
 * NULL. Two columns are compared numerically if both contain numbers.
 */
static double compare_operands(const Formula *left, const Formula *right, FormulaScope *scope)
{
    if (!is_text_operand(left) || !is_text_operand(right))
        return formula_add(formula_evaluate(left, scope), -formula_evaluate(right, scope));
    Cell a = get_operand_text(left, scope);
    Cell b = get_operand_text(right, scope);
    double x = 0;
    double y = 0;
    if (a.length == 0 || b.length == 0)
        return NAN;
    if (left->kind == FORMULA_COLUMN && right->kind == FORMULA_COLUMN &&
        number_parse(a, DECIMAL_POINT, &x, nullptr) && number_parse(b, DECIMAL_POINT, &y, nullptr))
        return formula_add(x, -y);
    int comparison = memcmp(a.text, b.text, MIN(a.length, b.length));
    return comparison != 0 ? comparison : (double)a.length - (double)b.length;
}

static double evaluate_comparison(const Formula *formula, FormulaScope *scope)
{
    double comparison = compare_operands(formula->left, formula->right, scope);
    FormulaKind kind = formula->kind;
    if (isnan(comparison))
        return NAN;
    if (comparison == 0)
        return kind == FORMULA_EQUAL || kind == FORMULA_LESS_EQUAL || kind == FORMULA_GREATER_EQUAL;
    if (comparison < 0)
        return kind == FORMULA_NOT_EQUAL || kind == FORMULA_LESS || kind == FORMULA_LESS_EQUAL;
    return kind == FORMULA_NOT_EQUAL || kind == FORMULA_GREATER || kind == FORMULA_GREATER_EQUAL;
}

/*
 * Evaluates AND or OR. One operand equal to `short_circuit_value` determines the result, even if
 * the other is SQL NULL.
 */
static double evaluate_logical_operator(const Formula *formula, bool short_circuit_value,
                                        FormulaScope *scope)
{
    double left = formula_evaluate(formula->left, scope);
    if (!isnan(left) && (left != 0) == short_circuit_value)
        return short_circuit_value;
    double right = formula_evaluate(formula->right, scope);
    if (!isnan(right) && (right != 0) == short_circuit_value)
        return short_circuit_value;
    return isnan(left) || isnan(right) ? NAN : (double)!short_circuit_value;
}

static double evaluate_arithmetic(const Formula *formula, FormulaScope *scope)
{
    double left = formula_evaluate(formula->left, scope);
    if (formula->kind == FORMULA_NOT)
        return isnan(left) ? NAN : (double)(left == 0);
    double right = formula_evaluate(formula->right, scope);
    if (formula->kind == FORMULA_MULTIPLY)
        return left * right;
    if (formula->kind == FORMULA_DIVIDE)
        return right != 0 ? left / right : NAN;
    return formula_add(left, formula->kind == FORMULA_ADD ? right : -right);
}

double formula_evaluate(const Formula *formula, FormulaScope *scope)
{
    switch (formula->kind) {
    case FORMULA_NUMBER:
        return formula->number;
    case FORMULA_TEXT:
    case FORMULA_COLUMN:
        return read_cell(formula, false, scope);
    case FORMULA_MEASURE:
        return scope->measures[formula->index];
    case FORMULA_DAYS:
        return read_cell(formula->left, true, scope);
    case FORMULA_IS_NULL:
        return is_text_operand(formula->left) ? get_operand_text(formula->left, scope).length == 0
                                              : isnan(formula_evaluate(formula->left, scope)) != 0;
    case FORMULA_AND:
    case FORMULA_OR:
        return evaluate_logical_operator(formula, formula->kind == FORMULA_OR, scope);
    default:
        return formula->kind >= FORMULA_EQUAL ? evaluate_comparison(formula, scope)
                                              : evaluate_arithmetic(formula, scope);
    }
}

bool formula_is_true(const Formula *formula, FormulaScope *scope)
{
    double value = formula != nullptr ? formula_evaluate(formula, scope) : 1;
    return !isnan(value) && value != 0;
}
