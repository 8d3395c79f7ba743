/* common/sources/bins.h: the ranges into which the "bins" option divides a numeric column. */
#pragma once

#include <glib.h>

typedef struct {
    char *column;
    size_t n_edges;
    double *edges;
    GStrv names; /* The n_edges + 1 range names, such as "(-inf,18)", "[18,65)" and "[65,inf)". */
    char *edge_list; /* The edges, formatted as in `names` and separated by commas: "18,65". */
} Bins;

/* Parses a definition such as "Age=18,65". Fails with ERROR_BAD_REQUEST. */
[[nodiscard]] Bins *bins_new(const char *text, GError **error);
void bins_free(Bins *bins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bins, bins_free)

const char *bins_get_name(const Bins *bins, double number);
