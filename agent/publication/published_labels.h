/*
 * agent/publication/published_labels.h: chooses one display label for each published item.
 *
 * Labels are counted per source and not per basket, so the label counts include unpublished rows.
 * The chosen labels are therefore stored, and are chosen again only when the published baskets
 * change.
 */
#pragma once

#include "common/dataset/snapshot.h"

/* The labels that an earlier publication of the same baskets used. */
typedef struct {
    const Buffer *hashes; /* The output of published_labels_hash(). */
    const char *hash_key;
    uint32_t floor;
} PreviousLabels;

/*
 * Assigns to each item of `subset` its most frequent label in `snapshot`, weighted by the item's
 * count. If `previous_labels` is not nullptr, an item retains its previous label while any row has
 * that label, and a new label must occur in at least `floor` rows.
 */
[[nodiscard]] bool published_labels_copy(Snapshot *subset, const Snapshot *snapshot,
                                         const PreviousLabels *previous_labels, Budget *budget,
                                         GError **error);

/* Fills an empty `hashes` with a keyed uint64_t hash of each item and its label, in sorted order.
 */
void published_labels_hash(const Snapshot *subset, const char *hash_key, Buffer *hashes);
