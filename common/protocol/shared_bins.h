/*
 * common/protocol/shared_bins.h: checks that all sources that have an attribute bin it at the same
 * edges.
 *
 * With different edges, the sources' items for the attribute would never match, and the attribute's
 * counts would be silently wrong.
 */
#pragma once

#include <glib.h>

typedef struct SharedBins SharedBins;

[[nodiscard]] SharedBins *shared_bins_new(void);
void shared_bins_free(SharedBins *shared_bins);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SharedBins, shared_bins_free)

/*
 * Adds the bin edges of the source `source_name`. `bins`, which may be nullptr, has an entry such
 * as "age=18,65" for each binned column, and "smoker=" for each column without bins. Fails with
 * ERROR_BAD_DATA if an earlier source used different edges for a column.
 */
bool shared_bins_add(SharedBins *shared_bins, const char *source_name, char *const *bins,
                     GError **error);

/* Appends a copy of each column's entry to `bins`. */
void shared_bins_copy_entries(const SharedBins *shared_bins, GPtrArray *bins);
