/* agent/publication/publication.h: the published blocks of one version of a source or uploads. */
#pragma once

#include "agent/publication/block_store.h"
#include "common/query/query.h"
#include "common/sources/source.h"

/*
 * The published baskets of one dataset version, with their blocks. Immutable and therefore
 * thread-safe.
 */
typedef struct Publication Publication;

/*
 * Updates the partition of `dataset` for the baskets of `snapshot`, and commits the partition to
 * `store` before any data is disclosed. Returns a new reference to `previous_publication`
 * (optional) if the published version is unchanged, otherwise a new publication. Release the result
 * with publication_unref(). Returns nullptr with `error` set on failure.
 */
[[nodiscard]] Publication *publication_update(Store *store, const char *dataset,
                                              const Snapshot *snapshot, uint32_t floor,
                                              Publication *previous_publication, Budget *budget,
                                              GError **error);
Publication *publication_ref(Publication *publication);
void publication_unref(Publication *publication);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Publication, publication_unref)

/*
 * Replaces `pin` with the published blocks inside the time range of `query`, or with all published
 * blocks if `query` is nullptr.
 */
[[nodiscard]] bool publication_pin(const Publication *publication, const Query *query,
                                   Budget *budget, SourcePin *pin, GError **error);
