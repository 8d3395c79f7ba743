/* agent/workers/parsed_step.h: a STEP_EXTEND, STEP_RECOUNT or STEP_GROW, parsed into its tasks. */
#pragma once

#include "common/protocol/steps.h"

#define PARSED_ROOT_COLUMNS UINT32_MAX

typedef struct {
    /* The batch that the task reads, and the index of the pattern in that batch. */
    uint32_t source_batch, position;
    /* The encoded fields after `position`, excluding `first_member` and `end_member`. */
    ByteReader fields;
    bool creates_pattern; /* True if the task adds a pattern to the step's own batch. */
    /* The column count and member range of the prefix class that the task opens. */
    uint32_t n_columns, first_member, end_member;
} ParsedTask;

/* A parsed step, which borrows from the encoded step. Initialize it with `{.budget = budget}`. */
typedef struct {
    Budget *budget;
    StepCode code;
    uint32_t batch; /* The batch that the step opens, or zero for a STEP_RECOUNT. */
    uint32_t *released_batches;
    uint32_t n_released;
    /* The range of labels that open the first patterns of a STEP_GROW. */
    uint32_t first_label, last_label;
    ParsedTask *tasks;
    size_t n_tasks, task_capacity;
} ParsedStep;

static inline bool parsed_step_is_supported(uint64_t code)
{
    return step_get_type(code)->batch_creating_step != 0;
}

/* Parses `step`. Fails with ERROR_PROTOCOL if it is malformed. */
bool parsed_step_read(ParsedStep *parsed_step, ByteReader step, GError **error);
void parsed_step_write(const ParsedStep *parsed_step, Buffer *step);
void parsed_step_clear(ParsedStep *parsed_step);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ParsedStep, parsed_step_clear)
