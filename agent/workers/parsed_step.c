#include "agent/workers/parsed_step.h"

#include "common/base/error.h"

static uint32_t skip_list(ByteReader *step)
{
    uint32_t length = byte_reader_read_length(step);
    for (uint32_t i = 0; i < length; i++)
        byte_reader_read_varint(step);
    return length;
}

static void read_fields(StepCode code, ByteReader *step, ParsedTask *task)
{
    const uint8_t *start = step->cursor;
    uint64_t first_field = byte_reader_read_varint(step);
    bool is_range = code == STEP_EXTEND && (first_field & TASK_RANGE) != 0;
    if (code != STEP_RECOUNT && !is_range)
        byte_reader_read_varint(step);
    task->n_columns = is_range ? PARSED_ROOT_COLUMNS : skip_list(step);
    task->fields = byte_reader_from_bytes(start, (size_t)(step->cursor - start));
    task->creates_pattern =
        code == STEP_GROW || (code == STEP_EXTEND && (first_field & TASK_LATTICE) == 0);
    if (code == STEP_EXTEND && task->creates_pattern) {
        task->first_member = byte_reader_read_bounded(step, UINT32_MAX);
        task->end_member = byte_reader_read_bounded(step, UINT32_MAX);
    }
}

static void read_task(ParsedStep *parsed_step, ByteReader *step, uint32_t source_batch)
{
    ParsedTask task = {source_batch, .position = byte_reader_read_bounded(step, UINT32_MAX)};
    read_fields(parsed_step->code, step, &task);
    if (parsed_step->n_tasks < parsed_step->task_capacity ||
        budget_grow(parsed_step->budget, &parsed_step->tasks, &parsed_step->task_capacity,
                    parsed_step->n_tasks + 1, sizeof task))
        parsed_step->tasks[parsed_step->n_tasks++] = task;
    else
        byte_reader_set_failed(step);
}

static void read_slice(ParsedStep *parsed_step, ByteReader *step)
{
    parsed_step->batch = byte_reader_read_bounded(step, UINT32_MAX - 1);
    uint32_t n_released = byte_reader_read_length(step);
    parsed_step->released_batches = budget_alloc(parsed_step->budget, n_released, sizeof(uint32_t));
    if (parsed_step->released_batches == nullptr || parsed_step->batch == 0) {
        byte_reader_set_failed(step);
        return;
    }
    while (parsed_step->n_released < n_released)
        parsed_step->released_batches[parsed_step->n_released++] =
            byte_reader_read_bounded(step, UINT32_MAX);
    if (parsed_step->code == STEP_GROW) {
        parsed_step->first_label = byte_reader_read_bounded(step, UINT32_MAX);
        parsed_step->last_label = byte_reader_read_bounded(step, UINT32_MAX);
        parsed_step->last_label = MAX(parsed_step->first_label, parsed_step->last_label);
    }
    while (byte_reader_get_remaining(step) > 0) {
        /* Each batch may read only older batches, which guarantees that a replay terminates. */
        uint32_t source_batch = byte_reader_read_bounded(step, parsed_step->batch - 1);
        for (uint32_t n_remaining = byte_reader_read_length(step);
             n_remaining > 0 && !step->has_failed; n_remaining--)
            read_task(parsed_step, step, source_batch);
    }
}

bool parsed_step_read(ParsedStep *parsed_step, ByteReader step, GError **error)
{
    parsed_step->code = byte_reader_read_bounded(&step, UINT8_MAX);
    if (parsed_step->code == STEP_RECOUNT) {
        uint32_t source_batch = byte_reader_read_bounded(&step, UINT32_MAX);
        do
            read_task(parsed_step, &step, source_batch);
        while (byte_reader_get_remaining(&step) > 0);
    } else if (parsed_step_is_supported(parsed_step->code)) {
        read_slice(parsed_step, &step);
    } else {
        byte_reader_set_failed(&step);
    }
    return budget_check(parsed_step->budget, error) &&
           byte_reader_check_complete(&step, error, ERROR_PROTOCOL, "%s request",
                                      step_get_type(parsed_step->code)->name);
}

static void write_task(const ParsedStep *parsed_step, const ParsedTask *task, Buffer *step)
{
    buffer_put_varint(step, task->position);
    buffer_append(step, task->fields.cursor, byte_reader_get_remaining(&task->fields));
    if (parsed_step->code == STEP_EXTEND && task->creates_pattern) {
        buffer_put_varint(step, task->first_member);
        buffer_put_varint(step, task->end_member);
    }
}

void parsed_step_write(const ParsedStep *parsed_step, Buffer *step)
{
    buffer_put_varint(step, parsed_step->code);
    if (parsed_step->code != STEP_RECOUNT) {
        buffer_put_varint(step, parsed_step->batch);
        buffer_put_varint(step, parsed_step->n_released);
        for (uint32_t i = 0; i < parsed_step->n_released; i++)
            buffer_put_varint(step, parsed_step->released_batches[i]);
    }
    if (parsed_step->code == STEP_GROW) {
        buffer_put_varint(step, parsed_step->first_label);
        buffer_put_varint(step, parsed_step->last_label);
    }
    for (size_t start = 0, end = 0; start < parsed_step->n_tasks; start = end) {
        uint32_t source_batch = parsed_step->tasks[start].source_batch;
        while (end < parsed_step->n_tasks && parsed_step->tasks[end].source_batch == source_batch)
            end++;
        buffer_put_varint(step, source_batch);
        if (parsed_step->code != STEP_RECOUNT)
            buffer_put_varint(step, end - start);
        for (size_t i = start; i < end; i++)
            write_task(parsed_step, &parsed_step->tasks[i], step);
    }
}

void parsed_step_clear(ParsedStep *parsed_step)
{
    budget_free(parsed_step->released_batches);
    budget_free(parsed_step->tasks);
    *parsed_step = (ParsedStep){.budget = parsed_step->budget};
}
