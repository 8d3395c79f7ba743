/*
 * common/soap/xsd_number.c: converts XML Schema's numeric literals to option values.
 *
 * The deserializers of the contract's integer and decimal types apply these conversions; see
 * wsdl/typemap.dat. Other text is only trimmed, and the option's own parser then validates it.
 */

#include <inttypes.h>
#include <openssl/bn.h>

#include "common/base/fraction.h"
#include "common/soap/soap_types.h"

/* The exact decimal expansion of a double has at most 1,074 digits after the point. */
constexpr size_t MAX_DIGITS = 2000;
constexpr int64_t MAX_FRACTION_TERM = (INT64_C(1) << 62) - 1;
static constexpr char DIGITS[] = "0123456789";

G_DEFINE_AUTOPTR_CLEANUP_FUNC(BIGNUM, BN_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(BN_CTX, BN_CTX_free)

/*
 * Removes surrounding whitespace and a redundant sign, as in "+1" and "-0", from `text`. Free the
 * result with g_free().
 */
static char *normalize_integer(const char *text)
{
    g_autofree char *trimmed_text = g_strstrip(g_strdup(text));
    bool has_redundant_sign =
        (*trimmed_text == '+' || *trimmed_text == '-') && trimmed_text[1] != '\0' &&
        trimmed_text[1 + strspn(trimmed_text + 1, *trimmed_text == '+' ? DIGITS : "0")] == '\0';
    return g_strdup(trimmed_text + has_redundant_sign);
}

static int64_t get_max_multiplier(int64_t latest_term, int64_t previous_term)
{
    return latest_term > 0 ? (MAX_FRACTION_TERM - previous_term) / latest_term : MAX_FRACTION_TERM;
}

/*
 * Descends the Stern-Brocot tree towards the value `dividend` / `divisor`, overwriting both
 * arguments, and stops at that value or at the first node with a term above MAX_FRACTION_TERM. No
 * fraction with terms up to MAX_FRACTION_TERM lies between that node and the value. Returns a zero
 * denominator if allocation fails.
 */
static Fraction find_equivalent_fraction(BIGNUM *dividend, BIGNUM *divisor)
{
    g_autoptr(BN_CTX) context = BN_CTX_new();
    g_autoptr(BIGNUM) quotient = BN_new();
    g_autoptr(BIGNUM) remainder = BN_new();
    Fraction previous_convergent = {0, 1};
    Fraction latest_convergent = {1, 0};
    while (context != nullptr && quotient != nullptr && remainder != nullptr &&
           BN_div(quotient, remainder, dividend, divisor, context) == 1) {
        int64_t max_multiplier =
            MIN(get_max_multiplier(latest_convergent.numerator, previous_convergent.numerator),
                get_max_multiplier(latest_convergent.denominator, previous_convergent.denominator));
        /* BN_get_word() returns its maximum value if `quotient` does not fit in a word. */
        int64_t multiplier = (int64_t)MIN(BN_get_word(quotient), (uint64_t)max_multiplier + 1);
        Fraction next_convergent = {
            multiplier * latest_convergent.numerator + previous_convergent.numerator,
            multiplier * latest_convergent.denominator + previous_convergent.denominator};
        if (multiplier > max_multiplier || BN_is_zero(remainder))
            return next_convergent;
        previous_convergent = latest_convergent;
        latest_convergent = next_convergent;
        BN_swap(dividend, divisor);
        BN_swap(divisor, remainder);
    }
    return (Fraction){};
}

/*
 * Converts `text` to a Fraction. Returns a zero denominator unless `text` is an unsigned xs:decimal
 * of up to MAX_DIGITS digits.
 */
static Fraction convert_decimal(const char *text)
{
    size_t integer_length = strspn(text, DIGITS);
    const char *decimals = text + integer_length + (text[integer_length] == '.');
    size_t scale = strspn(decimals, DIGITS);
    if (decimals[scale] != '\0' || integer_length + scale > MAX_DIGITS)
        return (Fraction){};
    g_autofree char *digits = g_strdup_printf("%.*s%s", (int)integer_length, text, decimals);
    g_autofree char *power_of_ten = g_strnfill(scale + 1, '0');
    *power_of_ten = '1';
    g_autoptr(BIGNUM) dividend = nullptr;
    g_autoptr(BIGNUM) divisor = nullptr;
    return BN_dec2bn(&dividend, digits) > 0 && BN_dec2bn(&divisor, power_of_ten) > 0
               ? find_equivalent_fraction(dividend, divisor)
               : (Fraction){};
}

/*
 * Converts an xs:decimal of up to 2,000 digits that is too long for a Fraction to "N/D". Comparing
 * any ratio of integers below 2^62 with N/D gives the same result as comparing that ratio with the
 * decimal, which covers support, confidence and lift. If `is_probability` is set, a value below
 * 2^-62 is returned unchanged, because the relative error of N/D would be large. Free the result
 * with g_free().
 */
static char *normalize_decimal(const char *text, bool is_probability)
{
    g_autofree char *trimmed_text = g_strstrip(g_strdup(text));
    if (fraction_parse(trimmed_text, &(Fraction){}, nullptr))
        return g_steal_pointer(&trimmed_text);
    bool is_negative = *trimmed_text == '-';
    Fraction fraction = convert_decimal(trimmed_text + (is_negative || *trimmed_text == '+'));
    if (!fraction_is_set(fraction) ||
        (is_probability && fraction.denominator / MAX(fraction.numerator, 1) > MAX_FRACTION_TERM))
        return g_steal_pointer(&trimmed_text);
    return g_strdup_printf("%s%" PRId64 "/%" PRId64, is_negative ? "-" : "", fraction.numerator,
                           fraction.denominator);
}

static char *normalize_element(const char *tag, const char *text, bool is_decimal)
{
    bool is_probability =
        g_strcmp0(tag, "fm:significance") == 0 || g_strcmp0(tag, "fm:falseAlarms") == 0;
    return is_decimal ? normalize_decimal(text, is_probability) : normalize_integer(text);
}

static char **read_number(struct soap *soap, const char *tag, char **value, bool is_decimal)
{
    value = soap_in_string(soap, tag, value, nullptr);
    if (value == nullptr || *value == nullptr)
        return value;
    g_autofree char *normalized_text = normalize_element(tag, *value, is_decimal);
    *value = soap_strdup(soap, normalized_text);
    return *value != nullptr ? value : nullptr;
}

/*
 * Defines the four functions that gSOAP requires for the type `name`, which has a custom
 * serializer.
 */
#define DEFINE_SERIALIZER(name, is_decimal)                                                        \
    void soap_default_##name(struct soap *, char **value)                                          \
    {                                                                                              \
        *value = nullptr;                                                                          \
    }                                                                                              \
    void soap_serialize_##name(struct soap *soap, char *const *value)                              \
    {                                                                                              \
        soap_serialize_string(soap, value);                                                        \
    }                                                                                              \
    int soap_out_##name(struct soap *soap, const char *tag, int id, char *const *value,            \
                        const char *type)                                                          \
    {                                                                                              \
        return soap_out_string(soap, tag, id, value, type);                                        \
    }                                                                                              \
    char **soap_in_##name(struct soap *soap, const char *tag, char **value, const char *)          \
    {                                                                                              \
        return read_number(soap, tag, value, is_decimal);                                          \
    }

DEFINE_SERIALIZER(IntegerText, false)
DEFINE_SERIALIZER(DecimalText, true)
