/* common/dataset/labels.h: occurrence counts of each item's display names. */
#pragma once

#include "common/base/dictionary.h"

typedef struct Labels Labels;

typedef struct {
    const char *label;
    uint64_t count;
} LabelCount;

[[nodiscard]] Labels *labels_new(Budget *budget);
void labels_free(Labels *labels);

/*
 * Adds `count` occurrences of the raw `text` as a label of `item`, which must already be
 * normalised.
 */
bool labels_add(Labels *labels, const char *item, const char *text, size_t length, uint64_t count,
                GError **error);
bool labels_merge(Labels *labels, const Labels *source, GError **error);

/*
 * Appends a LabelCount for each label of `item` to `counts`. The label strings are owned by
 * `labels`. A label may appear more than once.
 */
void labels_collect_counts(const Labels *labels, const char *item, GArray *counts);

/*
 * Appends to `out`, with buffer_put_string(), the name of each item that has `label` as a display
 * name in at least one row.
 */
void labels_find_items(const Labels *labels, const char *label, Buffer *out);

/* Returns an additive hash: the hash of two merged label sets is the sum of their hashes. */
uint64_t labels_hash(const Labels *labels, uint64_t seed);
