/* common/sources/site_operand.h: the [SITE=]SOURCE arguments of a command line. */
#pragma once

#include "common/dataset/snapshot.h"
#include "common/sources/source_spec.h"

typedef struct {
    char *site;
    const char *path; /* The SOURCE part of the argument. Points into the argument string. */
    SourceSpec *spec;
    /* Path of one category file that covers the graphs of all operands in order, or nullptr. */
    char *shared_category_path;
    Snapshot *snapshot; /* Optional. In-memory data that is used instead of reading `spec`. */
    struct MemoryTable *table; /* Optional. A table that is read with the options of `spec`. */
} SiteOperand;

/* Returns an empty array of SiteOperand, which owns the members of its elements. */
[[nodiscard]] GArray *site_operands_new(void);

/*
 * Returns one SiteOperand for each of `arguments`, with the options of `shared_spec`. A site
 * without a name is named after its file, or after its directory if several files have the same
 * name. Fails with ERROR_BAD_REQUEST.
 */
[[nodiscard]] GArray *site_operands_parse(const char *const *arguments, size_t n_arguments,
                                          const SourceSpec *shared_spec, GError **error);
