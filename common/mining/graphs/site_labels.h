/*
 * common/mining/graphs/site_labels.h: the labels of all segments of a site, and the ancestor labels
 * that each one matches.
 */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/query/hierarchy.h"

typedef struct {
    const Dictionary *required_labels, *excluded_labels;
    const Hierarchy *hierarchy; /* Optional. Overrides the parent labels that the source defines. */
    uint32_t level;
} LabelRules;

/*
 * A label at a site. A vertex with this label matches the label `first_match` and each ancestor
 * reached from there through `parent`, until DICTIONARY_NONE. Excluded labels are skipped.
 */
typedef struct {
    uint32_t first_match, parent;
    uint32_t rank; /* The label's position in lexicographic order. */
    bool is_required, is_excluded;
} SiteLabel;

typedef struct {
    Dictionary *texts;
    SiteLabel *labels;
    size_t capacity;
    bool has_parents; /* Whether any label has a parent. */
} SiteLabels;

/*
 * Collects the labels of `snapshot` and applies `rules`. On failure, records the error in `budget`,
 * which cancels the job.
 */
[[nodiscard]] SiteLabels *site_labels_new(const Snapshot *snapshot, const LabelRules *rules,
                                          Budget *budget);
void site_labels_free(SiteLabels *labels);

/*
 * Returns the site's id for each label in `texts`, or nullptr if the budget is exhausted. Free the
 * result with budget_free().
 */
uint32_t *site_labels_map_ids(const SiteLabels *labels, const Dictionary *texts, Budget *budget);
