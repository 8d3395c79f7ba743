/*
 * common/mining/sequences/match_list.h: the matches of one pattern in a SequenceIndex, from which
 * its extensions are counted and matched.
 *
 * This is the pseudo-projection of Pei et al., "PrefixSpan" (2001). Gap constraints require the end
 * of every match, as in Zaki, "Sequence mining in categorical domains" (2000).
 */
#pragma once

#include "common/base/arena.h"
#include "common/mining/sequences/sequence_index.h"
#include "common/mining/sequences/sequence_kernels.h"

/* Ascending events of a SequenceIndex. */
typedef struct {
    uint32_t *events;
    /* For each event, the span end of its latest-starting match; nullptr without a span. */
    uint32_t *span_ends;
    uint32_t length;
} EventList;

typedef struct {
    /* The last event of each match, or of each row's earliest match; see `tracks_all_matches`. */
    EventList ends;
    /* The following fields are private. */
    EventList window; /* The union of the windows of `ends`, which is computed on first use. */
    uint32_t *masks;  /* The masks that match_list_extend() gathered for the block `masks_key`. */
    uint32_t masks_key, masks_capacity;
    ArenaMark arena_mark;
} MatchList;

/*
 * The memory of one thread. Match lists are allocated from `arena` as a stack. A function that
 * fails records the error in the arena's budget, which cancels the job.
 */
typedef struct {
    const SequenceIndex *index;
    const SequenceKernels *kernels;
    Arena arena;
    /* For each sparse column, its count and the end of the last row that was counted. */
    uint32_t *sparse_counts, *sparse_row_ends;
} MatchWorkspace;

bool match_workspace_init(MatchWorkspace *workspace, const SequenceIndex *index, Budget *budget);
void match_workspace_clear(MatchWorkspace *workspace);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(MatchWorkspace, match_workspace_clear)

/*
 * Sets `child` to the matches of the pattern of `parent` with `extension`. `parent` is the most
 * recent unreleased list of `workspace`, or nullptr for the empty pattern. Successive extensions
 * of one block share work.
 */
bool match_list_extend(MatchWorkspace *workspace, MatchList *parent, Extension extension,
                       MatchList *child);

/* Frees `list` and everything that was allocated from the arena of `workspace` after `list`. */
static inline void match_list_release(MatchWorkspace *workspace, const MatchList *list)
{
    arena_rewind(&workspace->arena, list->arena_mark);
}

/*
 * Sets `counts[i]` to the number of rows that support each extension of `blocks[i]`, for each i
 * below `block_count`, and clears from `blocks[i].mask` the extensions whose count is below
 * `min_count`. `list` is the most recent unreleased list, and `blocks` has no witness kind.
 */
bool match_list_count_extensions(MatchWorkspace *workspace, MatchList *list, ExtensionBlock *blocks,
                                 uint32_t block_count, uint32_t min_count, BlockCounts *counts);

/*
 * Counts the witnesses of `block` for the pattern of `list`, whose parent is `parent` or, if
 * nullptr, the empty pattern. The counts are lower bounds: a sparse column, and a column that some
 * row lacks, has a count of zero. The index must have `has_witnesses` set.
 */
void match_list_count_witnesses(const SequenceIndex *index, const MatchList *parent,
                                const MatchList *list, ExtensionBlock block, BlockCounts counts);
