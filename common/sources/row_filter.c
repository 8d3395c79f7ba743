#include "common/sources/row_filter.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/sources/connectors/column_type.h"
#include "common/sources/membership_condition.h"

enum {
    COMPARISON_LESS = 1,
    COMPARISON_EQUAL = 2,
    COMPARISON_GREATER = 4,
    COMPARISON_PREFIX = 8,
    COMPARISON_CONTAINS = 16,
    COMPARISON_NEGATED = 32
};

static const char operator_chars[] = "=!<>^~";

static const struct {
    const char *text;
    unsigned comparison_flags;
} operators[] = {
    {"!^=", COMPARISON_NEGATED | COMPARISON_PREFIX},
    {"!~", COMPARISON_NEGATED | COMPARISON_CONTAINS},
    {"!=", COMPARISON_NEGATED | COMPARISON_EQUAL},
    {"<>", COMPARISON_NEGATED | COMPARISON_EQUAL},
    {"<=", COMPARISON_LESS | COMPARISON_EQUAL},
    {">=", COMPARISON_GREATER | COMPARISON_EQUAL},
    {"==", COMPARISON_EQUAL},
    {"^=", COMPARISON_PREFIX},
    {"=", COMPARISON_EQUAL},
    {"<", COMPARISON_LESS},
    {">", COMPARISON_GREATER},
    {"~", COMPARISON_CONTAINS},
};

/* A value with which cells are compared. */
typedef struct {
    Cell text; /* Owned by the filter. */
    /* "true" or "false" if the comparison value is a boolean literal, such as t or 1. */
    Cell boolean_text;
    bool is_number;
    double number;
    int64_t time_us;
} Operand;

struct RowFilter {
    size_t column;
    unsigned comparison_flags;
    bool fold_case;
    bool has_number;   /* Whether any operand is a number. */
    size_t n_operands; /* One, except for IN and NOT IN. */
    Operand operands[];
};

char *row_filter_get_column_name(const char *condition)
{
    MembershipCondition membership;
    size_t length = membership_condition_detect(condition, &membership)
                        ? membership.column_length
                        : strcspn(condition, operator_chars);
    if (length == 0 || condition[length] == '\0')
        return nullptr;
    return g_strstrip(g_strndup(condition, length));
}

/*
 * Returns whether `cell` is a code with a leading zero, such as 007, which is compared as a string
 * and not as a number.
 */
static bool has_leading_zero(Cell cell)
{
    return cell.length > 1 && cell.text[0] == '0' && g_ascii_isdigit(cell.text[1]);
}

static bool add_operand(RowFilter *filter, Cell value, GError **error)
{
    bool is_quoted = value.length >= 2 && strchr("'\"", value.text[0]) != nullptr &&
                     value.text[value.length - 1] == value.text[0];
    if (!is_quoted &&
        g_regex_match_simple("\\s(and|or|&&|\\|\\|)\\s.*[=<>~]", value.text, G_REGEX_CASELESS, 0))
        return error_set(
            error, ERROR_BAD_REQUEST,
            "specify one condition per --where option; rows must match all conditions");
    if (is_quoted)
        value = (Cell){value.text + 1, value.length - 2};
    char *normalized_text = item_normalize(value.text, value.length, filter->fold_case, error);
    if (normalized_text == nullptr)
        return false;
    Operand *operand = &filter->operands[filter->n_operands++];
    operand->text = cell_from_string(normalized_text);
    operand->is_number = number_parse(value, DECIMAL_PREFER_POINT, &operand->number, nullptr);
    if ((filter->comparison_flags & (COMPARISON_LESS | COMPARISON_GREATER)) == 0) {
        operand->is_number &= !is_quoted && !has_leading_zero(value);
        filter->has_number |= operand->is_number;
        operand->boolean_text =
            is_quoted ? operand->text
                      : value_normalize(VALUE_BOOLEAN, operand->text, &(ValueBuffer){});
        return true;
    }
    DateStyle style = {0};
    if (operand->is_number || (timestamp_parse(value, &style, &operand->time_us, nullptr) &&
                               style.ambiguous_date[0] == '\0'))
        return true;
    return error_set(error, ERROR_BAD_REQUEST,
                     "< and > need a number, or a date such as 2024-03-01");
}

/* Returns the operand texts of `condition` and sets `*comparison_flags`, or returns nullptr. */
static GStrv split_condition(const char *condition, unsigned *comparison_flags, GError **error)
{
    MembershipCondition membership;
    if (membership_condition_detect(condition, &membership)) {
        *comparison_flags = COMPARISON_EQUAL | (membership.is_negated ? COMPARISON_NEGATED : 0);
        return membership_condition_split_values(&membership, error);
    }
    const char *operator_start = condition + strcspn(condition, operator_chars);
    for (size_t i = 0; i < G_N_ELEMENTS(operators) && operator_start > condition; i++) {
        if (g_str_has_prefix(operator_start, operators[i].text)) {
            *comparison_flags = operators[i].comparison_flags;
            return g_strdupv(
                (char *[]){(char *)operator_start + strlen(operators[i].text), nullptr});
        }
    }
    error_set(error, ERROR_BAD_REQUEST,
              "expected a column, one of = != < <= > >= ^= !^= ~ !~ and a value, or "
              "COLUMN IN (A, B)");
    return nullptr;
}

RowFilter *row_filter_new(const char *condition, Row names, bool fold_case, GError **error)
{
    g_autofree char *column = row_filter_get_column_name(condition);
    unsigned comparison_flags = 0;
    g_auto(GStrv) operand_texts = split_condition(condition, &comparison_flags, error);
    size_t n_operands = operand_texts != nullptr ? g_strv_length(operand_texts) : 0;
    RowFilter *filter = g_malloc0(sizeof *filter + n_operands * sizeof(Operand));
    filter->column = operand_texts != nullptr ? column_find(names, column, error) : NO_COLUMN;
    filter->comparison_flags = comparison_flags;
    filter->fold_case = fold_case;
    bool ok = filter->column != NO_COLUMN;
    for (size_t i = 0; ok && i < n_operands; i++)
        ok = add_operand(filter, cell_trim(cell_from_string(operand_texts[i])), error);
    if (ok)
        return filter;
    g_prefix_error(error, "where: ");
    error_append_cell(error, "given", cell_from_string(condition));
    row_filter_free(filter);
    return nullptr;
}

void row_filter_free(RowFilter *filter)
{
    for (size_t i = 0; filter != nullptr && i < filter->n_operands; i++)
        g_free((char *)filter->operands[i].text.text);
    g_free(filter);
}

size_t row_filter_get_column(const RowFilter *filter)
{
    return filter->column;
}

unsigned row_filter_get_native_types(const RowFilter *filter)
{
    if ((filter->comparison_flags & (COMPARISON_LESS | COMPARISON_GREATER)) == 0)
        return 0;
    return filter->operands->is_number ? 1 << CELL_INTEGER | 1 << CELL_NUMBER : 1 << CELL_TIMESTAMP;
}

static bool evaluate_range_condition(const RowFilter *filter, Cell cell, ValueFormat *value_format,
                                     bool *is_match, GError **error)
{
    double number = 0;
    int64_t time_us = 0;
    const Operand *operand = filter->operands;
    *is_match = false;
    if (cell.length == 0)
        return true;
    const TypedCell *typed_cell =
        value_format->typed_cells != nullptr ? &value_format->typed_cells[filter->column] : nullptr;
    if (typed_cell != nullptr &&
        (row_filter_get_native_types(filter) >> typed_cell->type & 1) != 0) {
        time_us = typed_cell->time_us;
        number = typed_cell->type == CELL_NUMBER ? typed_cell->number : (double)typed_cell->integer;
    } else if (operand->is_number
                   ? !number_parse(cell, value_format->decimal_mark, &number, error)
                   : !timestamp_parse(cell, &value_format->date_style, &time_us, error))
        return false;
    bool is_less = operand->is_number ? number < operand->number : time_us < operand->time_us;
    bool is_greater = operand->is_number ? number > operand->number : time_us > operand->time_us;
    *is_match =
        (filter->comparison_flags & (is_less * COMPARISON_LESS | is_greater * COMPARISON_GREATER |
                                     (is_less == is_greater) * COMPARISON_EQUAL)) != 0;
    return true;
}

static bool matches_text_condition(const RowFilter *filter, Cell cell, DecimalMark decimal_mark)
{
    Cell value = filter->operands->text;
    if ((filter->comparison_flags & COMPARISON_CONTAINS) != 0)
        return memmem(cell.text, cell.length, value.text, value.length) != nullptr;
    if ((filter->comparison_flags & COMPARISON_PREFIX) != 0)
        return cell_equal((Cell){cell.text, MIN(cell.length, value.length)}, value);
    double number = 0;
    bool is_number = filter->has_number && !has_leading_zero(cell) &&
                     number_parse(cell, decimal_mark, &number, nullptr);
    for (size_t i = 0; i < filter->n_operands; i++) {
        const Operand *operand = &filter->operands[i];
        if (cell_equal(cell, operand->text) || cell_equal(cell, operand->boolean_text) ||
            (is_number && operand->is_number && number == operand->number))
            return true;
    }
    return false;
}

bool row_filter_evaluate(const RowFilter *filter, Row row, ValueFormat *value_format,
                         bool *is_match, GError **error)
{
    Cell cell = row_get_cell(row, filter->column);
    if ((filter->comparison_flags & (COMPARISON_LESS | COMPARISON_GREATER)) != 0) {
        if (evaluate_range_condition(filter, cell, value_format, is_match, error))
            return true;
        g_prefix_error(error, "column %zu: ", filter->column + 1);
        return false;
    }
    bool is_normalized = !filter->fold_case;
    for (size_t i = 0; i < cell.length; i++)
        is_normalized &= (signed char)cell.text[i] > 0;
    g_autofree char *normalized_text =
        is_normalized ? nullptr : item_normalize(cell.text, cell.length, filter->fold_case, error);
    if (!is_normalized && normalized_text == nullptr)
        return false;
    *is_match =
        matches_text_condition(
            filter, is_normalized ? cell : cell_from_string(normalized_text),
            value_format_get_typed_cell(value_format, row, filter->column, CELL_NUMBER) != nullptr
                ? DECIMAL_POINT
                : value_format->decimal_mark) !=
        ((filter->comparison_flags & COMPARISON_NEGATED) != 0);
    return true;
}
