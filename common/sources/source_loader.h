/*
 * common/sources/source_loader.h: reads the file, URL, database or cube that a spec names, and
 * detects its changes.
 */
#pragma once

#include "common/sources/source_part.h"
#include "common/sources/source_spec.h"

/* A source reader with change detection. Not thread-safe. */
typedef struct SourceLoader SourceLoader;

/*
 * Creates a loader. If `tracks_changes` is true, the loader detects changes between reads, and
 * omits directories and hosts from its messages.
 */
[[nodiscard]] SourceLoader *source_loader_new(const SourceSpec *spec, bool tracks_changes,
                                              unsigned threads);
void source_loader_free(SourceLoader *loader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceLoader, source_loader_free)

/*
 * Sets `*parts` to the result that source_read() would return, or to nullptr if nothing has changed
 * since the last read.
 */
bool source_loader_read(SourceLoader *loader, Budget *budget, bool is_background, GPtrArray **parts,
                        GError **error);

/*
 * Makes future reads single-threaded and directs them to `spill`, if the source supports spilling.
 */
void source_loader_set_spill(SourceLoader *loader, Spill *spill);

/* Discards the cached fingerprints and rows, so that the next call reads the entire source. */
void source_loader_invalidate(SourceLoader *loader);
