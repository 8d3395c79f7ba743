#include "common/sources/bins.h"

#include "common/base/error.h"
#include "common/text/number.h"

static void format_range_names(Bins *bins)
{
    char lower_bound_text[G_ASCII_DTOSTR_BUF_SIZE] = "-inf";
    GString *edge_list = g_string_new(nullptr);
    bins->names = g_new0(char *, bins->n_edges + 2);
    for (size_t i = 0; i <= bins->n_edges; i++) {
        char upper_bound_text[G_ASCII_DTOSTR_BUF_SIZE] = "inf";
        if (i < bins->n_edges) {
            g_ascii_formatd(upper_bound_text, sizeof upper_bound_text, "%.15g", bins->edges[i]);
            g_string_append_printf(edge_list, "%s%s", i > 0 ? "," : "", upper_bound_text);
        }
        bins->names[i] =
            g_strdup_printf("%c%s,%s)", i == 0 ? '(' : '[', lower_bound_text, upper_bound_text);
        memcpy(lower_bound_text, upper_bound_text, sizeof lower_bound_text);
    }
    bins->edge_list = g_string_free(edge_list, false);
}

Bins *bins_new(const char *text, GError **error)
{
    const char *equals_sign = strrchr(text, '=');
    g_auto(GStrv) edges = g_strsplit(equals_sign != nullptr ? equals_sign + 1 : "", ",", -1);
    g_autoptr(Bins) bins = g_new0(Bins, 1);
    bins->n_edges = g_strv_length(edges);
    bins->edges = g_new0(double, bins->n_edges);
    bool ok = bins->n_edges > 0;
    for (size_t i = 0; ok && i < bins->n_edges; i++)
        ok = number_parse(cell_trim(cell_from_string(edges[i])), DECIMAL_POINT, &bins->edges[i],
                          nullptr) &&
             (i == 0 || bins->edges[i] > bins->edges[i - 1]);
    if (!ok) {
        error_set(error, ERROR_BAD_REQUEST,
                  "bins: \"%s\" is not a column name with ascending edges, such as Age=18,40,65",
                  text);
        return nullptr;
    }
    bins->column = g_strstrip(g_strndup(text, (size_t)(equals_sign - text)));
    format_range_names(bins);
    return g_steal_pointer(&bins);
}

void bins_free(Bins *bins)
{
    if (bins == nullptr)
        return;
    g_free(bins->column);
    g_free(bins->edges);
    g_free(bins->edge_list);
    g_strfreev(bins->names);
    g_free(bins);
}

const char *bins_get_name(const Bins *bins, double number)
{
    size_t bin_index = 0;
    while (bin_index < bins->n_edges && number >= bins->edges[bin_index])
        bin_index++;
    return bins->names[bin_index];
}
