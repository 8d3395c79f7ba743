/* common/sources/read_context.h: the state that every source reader receives. */
#pragma once

#include "common/sources/source_part.h"
#include "common/sources/source_spec.h"
#include "common/text/text_file.h"
#include "common/text/timestamp.h"

typedef struct {
    const SourceSpec *spec;
    const char *name;  /* Display name of the source, for messages. */
    char *vertex_path; /* Path of the vertex file that accompanies a local edge file, or nullptr. */
    ItemRules rules;
    unsigned threads;
    Budget *budget;
    ReadReport *report; /* The report of the file that is being read, or nullptr. */
    DateOrder date_order;
    /*
     * Set by a reader that determined `date_order` only after it had parsed dates in the wrong
     * order. The caller then repeats the read with the correct order.
     */
    bool should_retry;
} ReadContext;

/* Creates a ReadContext. `spec` and `name` must outlive the context. */
[[nodiscard]] ReadContext *read_context_new(const SourceSpec *spec, const char *name,
                                            unsigned threads, Budget *budget, GError **error);
void read_context_free(ReadContext *read_context);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReadContext, read_context_free)

TextOptions read_context_get_text_options(const ReadContext *read_context);

/* Fills `builder` with part `index` of `n_parts`. */
typedef bool (*PartReader)(void *context, size_t index, size_t n_parts, SegmentBuilder *builder,
                           GError **error);

/*
 * Reads the parts in parallel, into one segment each. On failure, reports the error of the first
 * part that failed.
 */
Snapshot *read_context_read_parts(const ReadContext *read_context, size_t n_parts,
                                  PartReader part_reader, void *context, GError **error);

/*
 * Creates an empty list of SourcePart, as source_read() returns. read_context_parts_add() appends
 * to the list and takes ownership of `snapshot`.
 */
[[nodiscard]] GPtrArray *read_context_parts_new(void);
void read_context_parts_add(GPtrArray *parts, const char *site, Snapshot *snapshot);

/*
 * Returns a list of SourcePart that contains only `snapshot`, and takes ownership of `snapshot`.
 * Returns nullptr if `snapshot` is nullptr.
 */
GPtrArray *read_context_wrap_snapshot(Snapshot *snapshot);

/*
 * Adds the totals of `parts` to `read_context->report`, and moves the report to the first part.
 * Frees the report instead if `parts` is nullptr or empty, or already has a report.
 */
void read_context_attach_report(ReadContext *read_context, const GPtrArray *parts);
