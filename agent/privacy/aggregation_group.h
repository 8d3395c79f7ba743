/*
 * agent/privacy/aggregation_group.h: one site's copy of the configuration that all sites of a
 * private dataset share.
 */
#pragma once

#include "common/config/settings.h"
#include "common/dataset/snapshot.h"
#include "common/privacy/mask_key.h"

typedef struct {
    PinnedKey pinned_key;
    Digest secret; /* The pairwise secret of this member and the local site. */
} GroupMember;

/* The members and item catalog of a private dataset. Immutable and reference-counted. */
typedef struct {
    char *dataset;
    GroupMember *members; /* The group's members, sorted by site name. */
    uint32_t n_members, self_index;
    Snapshot *catalog;
    bool is_case_folded, ignores_unknown_items;
    uint64_t max_masked_bytes;
    /* Digests that are equal at all sites with the same member list and catalog. */
    Digest member_list_digest, catalog_digest;
} AggregationGroup;

/* Settings of the [private DATASET] section. */
extern const Setting group_settings[];

/*
 * Reads `section`, the site's key and the catalog. `fold_case` is the setting of the dataset's
 * source. If `allows_lone_site` is true, the section may omit the key and all members.
 */
AggregationGroup *aggregation_group_read(const ConfigSection *section, bool fold_case,
                                         bool allows_lone_site, Budget *budget, GError **error);

/*
 * Returns a digest of `data_version` and of the member list and catalog of `group`, so that a
 * change to either invalidates cached results. Free the string with g_free().
 */
char *aggregation_group_compute_version(const AggregationGroup *group, const char *data_version);

AggregationGroup *aggregation_group_ref(AggregationGroup *group);
void aggregation_group_unref(AggregationGroup *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AggregationGroup, aggregation_group_unref)
