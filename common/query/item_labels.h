/* common/query/item_labels.h: maps each item to its display label. */
#pragma once

#include "common/base/dictionary.h"

/* Functions that only read an ItemLabels accept nullptr, which means no labels. */
typedef struct ItemLabels ItemLabels;

[[nodiscard]] ItemLabels *item_labels_new(Budget *budget);
void item_labels_free(ItemLabels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ItemLabels, item_labels_free)

/*
 * Sets the label of `item` unless `item` already has a label. If allocation fails, records the
 * error in the budget of `labels`, which cancels the job.
 */
void item_labels_set(ItemLabels *labels, const char *item, const char *label);

/* Returns the label of `item`, or nullptr. */
const char *item_labels_find(const ItemLabels *labels, const char *item);

/* The items of the data against which names are resolved. */
typedef struct {
    const Dictionary *items;
    bool is_case_folded;
    /*
     * Whether the data may have other items, as it does for a saved result. A name with the format
     * of one of `items` (the same runs of letters and digits) is then assumed to be an item too.
     */
    bool is_partial;
} KnownItems;

/*
 * Replaces each entry of `*names` that is an item's label, or has the form "LABEL [ITEM]" shown in
 * tables, with that item. An entry that is one of `known_items` is left unchanged. `*names` remains
 * sorted and free of duplicates.
 *
 * Fails with ERROR_BAD_REQUEST if an entry is the label of several items.
 */
[[nodiscard]] bool item_labels_resolve(const ItemLabels *labels, KnownItems known_items,
                                       GStrv *names, GError **error);

/* Returns `label` and `item` formatted as "LABEL [ITEM]". Free the string with g_free(). */
[[nodiscard]] char *item_labels_format(const char *label, const char *item);

[[nodiscard]] ItemLabels *item_labels_copy(const ItemLabels *labels, Budget *budget);
void item_labels_pack(const ItemLabels *labels, Buffer *out);
[[nodiscard]] ItemLabels *item_labels_unpack(ByteReader *in, Budget *budget);
