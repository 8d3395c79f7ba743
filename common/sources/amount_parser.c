#include "common/sources/amount_parser.h"

#include <float.h>
#include <math.h>

#include "common/base/error.h"

enum { CURRENCY_CODE_LENGTH = 3 };

/* A number with more decimal places than this is assumed to be a binary floating-point number. */
constexpr unsigned MAX_LITERAL_SCALE = 9;

static bool round_to_digits(double number, int digit_count, Decimal *amount)
{
    char format[16];
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    g_snprintf(format, sizeof format, "%%.%dg", digit_count);
    g_ascii_formatd(text, sizeof text, format, number);
    return decimal_parse(text, strlen(text), amount);
}

/*
 * Converts `number` to the decimal that it approximates, which removes the error of binary
 * arithmetic as in 15.299999999999999. Returns false if the result is not representable.
 */
static bool convert_float(double number, Decimal *amount)
{
    constexpr double MAX_EXACT_CENTS = 1e15;
    constexpr double MAX_ROUNDING_RESIDUE = 1e-12;
    double cents = round(number * 100);
    if (fabs(cents) < MAX_EXACT_CENTS && fabs(cents / 100 - number) < MAX_ROUNDING_RESIDUE) {
        *amount = decimal_normalize((Decimal){(int64_t)cents, 2});
        return true;
    }
    if (!round_to_digits(number, fabs(cents) < MAX_EXACT_CENTS ? DBL_DIG : DBL_DECIMAL_DIG, amount))
        return false;
    /* A widened single-precision number is converted to its shortest decimal representation. */
    if (amount->scale <= MAX_LITERAL_SCALE || (double)(float)number != number)
        return true;
    for (int digit_count = FLT_DIG; round_to_digits(number, digit_count, amount); digit_count++) {
        if ((float)decimal_to_double(*amount) == (float)number)
            return true;
    }
    return false;
}

/* Returns whether `name` is a currency sign such as $ or R$, an ISO 4217 code, or an abbreviation.
 */
static bool is_currency(Cell name)
{
    static const char *const abbreviations[] = {"kr", "kr.", "zł", "Kč",
                                                "Ft", "Fr.", "Rs", nullptr};
    size_t letter_count = 0;
    while (letter_count < name.length && g_ascii_isupper(name.text[letter_count]))
        letter_count++;
    if (name.length >= CURRENCY_NAME_BYTES)
        return false;
    if (letter_count == name.length && letter_count == CURRENCY_CODE_LENGTH)
        return true;
    const char *sign = name.text + letter_count;
    gunichar character = g_utf8_get_char_validated(sign, (gssize)(name.length - letter_count));
    return (g_unichar_type(character) == G_UNICODE_CURRENCY_SYMBOL &&
            g_utf8_next_char(sign) == name.text + name.length) ||
           cell_matches_keyword(name, abbreviations);
}

static void record_currency(AmountParser *parser, size_t factor_index, Cell name)
{
    char *currency = parser->currencies[factor_index];
    if (*currency == '\0')
        memcpy(currency, name.text, name.length);
    parser->has_mixed_currencies |=
        name.length > 0 && !cell_equal(name, cell_from_string(currency));
}

/* Removes `affix` from the start or the end of `*cell`, and returns whether it was present. */
static bool remove_affix(Cell *cell, const char *affix)
{
    size_t length = strlen(affix);
    bool is_prefix = cell->length >= length && memcmp(cell->text, affix, length) == 0;
    if (!is_prefix &&
        (cell->length < length || memcmp(cell->text + cell->length - length, affix, length) != 0))
        return false;
    *cell = cell_trim((Cell){cell->text + (is_prefix ? length : 0), cell->length - length});
    return true;
}

/*
 * Removes the signs and the currency from `affix`, the text on one side of a number's digits, and
 * increments `*minus_count` for each minus sign. Returns false if other text remains.
 */
static bool parse_affix(AmountParser *parser, size_t factor_index, Cell affix,
                        unsigned *minus_count)
{
    affix = cell_trim(affix);
    *minus_count += remove_affix(&affix, "-") || remove_affix(&affix, "\u2212");
    remove_affix(&affix, "+");
    if (affix.length > 0 && !is_currency(affix))
        return false;
    record_currency(parser, factor_index, affix);
    return true;
}

/* Parses text such as "2.55", "1.234,50 €", "-$5", "5.00-" or the accounting notation "($5)". */
static bool parse_text(AmountParser *parser, size_t factor_index, Cell cell, DecimalMark mark,
                       Decimal *amount, GError **error)
{
    unsigned minus_count = cell.text[0] == '(' && cell.text[cell.length - 1] == ')';
    const char *start = cell.text + minus_count;
    const char *end = cell.text + cell.length - minus_count;
    const char *digits_start = start;
    const char *digits_end = end;
    while (digits_start < end && !g_ascii_isdigit(*digits_start))
        digits_start++;
    while (digits_end > digits_start && !g_ascii_isdigit(digits_end[-1]))
        digits_end--;
    /* A decimal mark may precede the first digit, as in ".5", unless it ends an abbreviation. */
    if (digits_start > start && (digits_start[-1] == '.' || digits_start[-1] == ',') &&
        (digits_start - 1 == start || !g_ascii_isalpha(digits_start[-2])))
        digits_start--;
    Cell digits = {digits_start, (size_t)(digits_end - digits_start)};
    if (digits.length != cell.length &&
        (!parse_affix(parser, factor_index, (Cell){start, (size_t)(digits_start - start)},
                      &minus_count) ||
         !parse_affix(parser, factor_index, (Cell){digits_end, (size_t)(end - digits_end)},
                      &minus_count) ||
         minus_count > 1)) {
        error_set(error, ERROR_BAD_DATA,
                  "a value is not an amount such as 12.50, -3 or $1,200.00; correct the cell, or "
                  "declare its text with --missing-value");
        return error_append_cell(error, "value", cell);
    }
    g_autoptr(GError) cause = nullptr;
    double number = 0;
    if (!number_parse_decimal(digits, mark, amount, &parser->mark_evidence, &cause) ||
        amount->scale > MAX_LITERAL_SCALE) {
        bool is_float = number_parse(digits, mark, &number, nullptr) &&
                        (cause == nullptr || fabs(number) < 1) && convert_float(number, amount);
        if (!is_float && cause != nullptr) {
            g_propagate_error(error, g_steal_pointer(&cause));
            return false;
        }
    }
    amount->units = minus_count > 0 ? -amount->units : amount->units;
    return true;
}

static bool parse_factor(AmountParser *parser, const TablePlan *plan,
                         const ValueFormat *value_format, Row row, size_t factor_index,
                         Decimal *factor, bool *is_missing, GError **error)
{
    size_t column = plan->value_columns[factor_index];
    const TypedCell *integer = value_format_get_typed_cell(value_format, row, column, CELL_INTEGER);
    const TypedCell *number = value_format_get_typed_cell(value_format, row, column, CELL_NUMBER);
    Cell cell = row_get_cell(row, column);
    *factor = (Decimal){};
    if (cell.length == 0 || (number != nullptr && isnan(number->number)) ||
        (missing_value_is_possible(cell) &&
         missing_value_is_marker(&plan->missing_value_rule, cell))) {
        *is_missing = true;
        return true;
    }
    if (integer != nullptr) {
        factor->units = integer->integer;
        return true;
    }
    return number != nullptr
               ? convert_float(number->number, factor) || decimal_set_overflow_error(error)
               : parse_text(parser, factor_index, cell, value_format->decimal_mark, factor, error);
}

bool amount_parser_parse_row(AmountParser *parser, const TablePlan *plan,
                             const ValueFormat *value_format, Row row, Decimal *amount,
                             bool *is_missing, GError **error)
{
    *amount = (Decimal){1, 0};
    for (size_t i = 0; i < plan->value_column_count; i++) {
        Decimal factor;
        if (!parse_factor(parser, plan, value_format, row, i, &factor, is_missing, error) ||
            (!decimal_multiply(*amount, factor, amount) && !decimal_set_overflow_error(error))) {
            g_prefix_error(error, "column %zu: ", plan->value_columns[i] + 1);
            return false;
        }
    }
    return true;
}

void amount_parser_merge(AmountParser *parser, const AmountParser *other_parser)
{
    parser->mark_evidence |= other_parser->mark_evidence;
    parser->has_mixed_currencies |= other_parser->has_mixed_currencies;
    for (size_t i = 0; i < PLAN_MAX_VALUE_COLUMNS; i++)
        record_currency(parser, i, cell_from_string(other_parser->currencies[i]));
}

bool amount_parser_check_consistency(const AmountParser *parser, GError **error)
{
    if (parser->has_mixed_currencies)
        return error_set(error, ERROR_BAD_DATA,
                         "value-column contains several currencies; convert the amounts to one "
                         "currency, or select one with --where");
    return parser->mark_evidence != (NUMBER_HAS_DECIMAL_COMMA | NUMBER_HAS_AMBIGUOUS_POINT) ||
           error_set(error, ERROR_BAD_DATA,
                     "value-column contains decimal commas, and points that could be decimal marks "
                     "or thousands separators; specify --decimal-mark");
}
