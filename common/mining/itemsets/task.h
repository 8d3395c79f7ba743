/*
 * common/mining/itemsets/task.h: a prefix class whose counts are pending, and its estimated cost
 * for the frontier.
 */
#pragma once

#include "common/mining/itemsets/prefix_class.h"

typedef struct {
    PrefixClass prefix_class;
    uint32_t parent, member; /* `parent` is the index of the parent prefix class in its batch. */
    CountingAction action;
} Task;

size_t task_estimate_cost(const Task *task, const Plan *plan);

/* Estimates the cost of extending `member` of the root. `context` is the Plan. */
size_t task_estimate_root_cost(const void *context, uint32_t member);
