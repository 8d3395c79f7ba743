#include "common/base/correction.h"

#include <math.h>
#include <string.h>

#include "common/base/error.h"

void correction_clear(Correction *correction)
{
    budget_free(correction->log_factors);
    *correction = (Correction){};
}

bool correction_reset(Correction *correction, uint32_t length, Budget *budget)
{
    correction_clear(correction);
    correction->log_factors = budget_alloc0(budget, length, sizeof *correction->log_factors);
    correction->length = correction->log_factors != nullptr ? length : 0;
    return correction->log_factors != nullptr;
}

void correction_set_layer(Correction *correction, uint32_t size, double log_pattern_count,
                          uint32_t min_size, uint32_t max_size)
{
    /*
     * Layer j has the weight 1 / (j (j + 1)), so that tests of short patterns retain their
     * statistical power regardless of the layer count. The weights of L layers sum to L / (L + 1),
     * and are scaled to sum to 1.
     */
    double layer_number = size - min_size + 1.0;
    double layer_count = max_size - min_size + 1.0;
    double inverse_weight = layer_number * (layer_number + 1) * layer_count / (layer_count + 1);
    correction->log_factors[size - 1] = fmax(log_pattern_count + log(inverse_weight), 0);
}

char *correction_format(const Correction *correction)
{
    GString *text = g_string_new(nullptr);
    for (uint32_t i = 0; i < correction->length; i++) {
        char number[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append_printf(text, "%s%s", i > 0 ? " " : "",
                               g_ascii_dtostr(number, sizeof number, correction->log_factors[i]));
    }
    return g_string_free(text, FALSE);
}

bool correction_parse(Correction *correction, const char *text, Budget *budget, GError **error)
{
    static const char whitespace[] = " \t\r\n";
    correction_clear(correction);
    size_t capacity = 0;
    for (text += strspn(text, whitespace); *text != '\0'; text += strspn(text, whitespace)) {
        char *end = nullptr;
        double log_factor = g_ascii_strtod(text, &end);
        if (end != text + strcspn(text, whitespace) || !isfinite(log_factor) || log_factor < 0)
            return error_set(error, ERROR_BAD_DATA,
                             "log_corrections: element %u is not a finite number of at least 0",
                             correction->length + 1);
        if (!budget_grow(budget, &correction->log_factors, &capacity, correction->length + 1,
                         sizeof log_factor))
            return budget_check(budget, error);
        correction->log_factors[correction->length++] = log_factor;
        text = end;
    }
    return true;
}
