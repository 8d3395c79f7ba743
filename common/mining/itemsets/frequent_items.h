/* common/mining/itemsets/frequent_items.h: the first rounds of a search, which find the frequent
 * items. */
#pragma once

#include "common/mining/itemsets/plan.h"
#include "common/protocol/round.h"

/*
 * Finds the globally frequent items. A site does not send the names of its locally infrequent
 * items. On failure, records the error in `group->budget`, which cancels the job.
 */
bool frequent_items_find(SiteGroup *group, const SearchSpec *search, FrequentItems *frequent_items);

/* Appends `names`, which may be nullptr, in the format of dictionary_pack(). */
void frequent_items_pack_names(const char *const *names, Buffer *out);
