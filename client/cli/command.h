/* client/cli/command.h: the client's option groups, and a command's converted arguments. */
#pragma once

#include "common/api/format.h"
#include "common/cli/command.h"
#include "common/knowledge/request.h"
#include "common/query/query.h"
#include "common/sources/source_spec.h"

/*
 * The bits of Command.option_groups. Command.variant is the QueryKind with ACCEPTS_QUERY, and the
 * KnowledgeOperation with ACCEPTS_KNOWLEDGE_OPTIONS. Command.formats is a FORMATS_ set, or 0 for
 * FORMATS_TABULAR.
 */
enum {
    ACCEPTS_QUERY = 1 << 0,
    ACCEPTS_SOURCES = 1 << 1,
    ACCEPTS_DATASET = 1 << 2,
    ACCEPTS_PROXY = 1 << 3,
    ACCEPTS_OUTPUT = 1 << 4,
    ACCEPTS_LIMITS = 1 << 5,
    ACCEPTS_SITE = 1 << 6,
    ACCEPTS_UPLOAD = 1 << 7,
    ACCEPTS_ONLY_SCOPE = 1 << 8, /* Restricts the query options to the data selection options. */
    ACCEPTS_UNSORTED = 1 << 9,   /* Enables --sort none. */
    /* Enables only the source options that describe the layout of a file to send. */
    ACCEPTS_LAYOUT = 1 << 13,
    ACCEPTS_DATABASES = 1 << 14,
    ACCEPTS_PRIVATE_OPTION = 1 << 15,
    ACCEPTS_KNOWLEDGE_OPTIONS = 1 << 16,
    ACCEPTS_CONTAINER = 1 << 17,
    ACCEPTS_SAVED_RESULT = 1 << 18,
    ACCEPTS_SUBMIT = 1 << 19,
    ACCEPTS_PAGINATION = 1 << 20,
    ACCEPTS_TOP_OPTION = 1 << 21,
    ACCEPTS_NO_OPERAND = 1 << 22,
};

/* Options shared between commands, other than query options and source options. */
typedef enum {
    OPTION_FORMAT,
    OPTION_OUTPUT,
    OPTION_DATASET,
    OPTION_CONFIG,
    OPTION_CONTAINER,
    OPTION_SAVED_RESULT,
    OPTION_BASKET_FILE,
    OPTION_HIERARCHY,
    OPTION_MAX_MEMORY,
    OPTION_MAX_RESULTS,
    OPTION_SITE,
    OPTION_ID,
    OPTION_REPLACE,
    OPTION_SUBMIT,
    OPTION_PRIORITY,
    OPTION_SORT_NONE,
    OPTION_OFFSET,
    OPTION_LIMIT,
    OPTION_TOP,
    OPTION_PRIVATE,
    N_COMMON_OPTIONS
} CommonOption;

typedef struct Arguments {
    const Invocation *invocation;
    Query *query; /* The query to execute; nullptr unless the command executes a query. */
    /* The knowledge base request; nullptr unless the command operates on the knowledge base. */
    Request *request;
    SourceSpec *source_spec; /* The options that apply to all sources. */
    /* The value of each option, indexed by CommonOption; nullptr if the option is not set. */
    const char *settings[N_COMMON_OPTIONS];
    /* The output format that --format and --output select; never nullptr. */
    const Format *format;
    const char *source_option; /* The name of one source option that is set, or nullptr. */
    /* The name of one local resource limit option that is set, or nullptr. */
    const char *limit_option;
    const char *const *operands;
    size_t n_operands;
} Arguments;
