#include "agent/workers/messages.h"

void worker_task_pack(const WorkerTask *task, Buffer *out)
{
    buffer_put_string(out, task->reply_to);
    const uint64_t fields[] = {
        task->dataset_stream_id,   task->job_stream_id,  task->bucket_key,
        task->bucket_index,        task->has_time_range, (uint64_t)task->from_us,
        (uint64_t)task->before_us, task->step_key,       task->n_setup_steps};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        buffer_put_varint(out, fields[i]);
    for (uint32_t i = 0; i < task->n_setup_steps; i++)
        buffer_put_varint(out, task->setup_serials[i]);
    if (byte_reader_get_remaining(&task->step) > 0)
        buffer_append(out, task->step.cursor, byte_reader_get_remaining(&task->step));
}

bool worker_task_unpack(ByteReader in, WorkerTask *task, GError **error)
{
    task->reply_to = byte_reader_read_string(&in);
    task->dataset_stream_id = byte_reader_read_varint(&in);
    task->job_stream_id = byte_reader_read_varint(&in);
    if (*task->reply_to == '\0' || strpbrk(task->reply_to, " \t\r\n") != nullptr ||
        task->job_stream_id == 0)
        byte_reader_set_failed(&in);
    task->bucket_key = byte_reader_read_bounded(&in, UINT32_MAX);
    task->bucket_index = byte_reader_read_bounded(&in, UINT32_MAX);
    task->has_time_range = byte_reader_read_bounded(&in, 1);
    task->from_us = (int64_t)byte_reader_read_varint(&in);
    task->before_us = (int64_t)byte_reader_read_varint(&in);
    task->step_key = byte_reader_read_varint(&in);
    task->n_setup_steps = byte_reader_read_bounded(&in, TASK_MAX_SETUP_STEPS);
    for (uint32_t i = 0; i < task->n_setup_steps; i++)
        task->setup_serials[i] = byte_reader_read_bounded(&in, UINT32_MAX);
    task->step = in;
    return !in.has_failed || byte_reader_check_complete(&in, error, ERROR_PROTOCOL, "worker task");
}

void reply_header_pack(const ReplyHeader *header, Buffer *out)
{
    const uint64_t fields[] = {header->has_failed, header->bucket_index, header->attempt,
                               header->n_baskets,  header->offset,       header->size};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        buffer_put_varint(out, fields[i]);
}

ReplyHeader reply_header_unpack(ByteReader *in)
{
    ReplyHeader header = {.has_failed = byte_reader_read_bounded(in, 1)};
    header.bucket_index = byte_reader_read_bounded(in, UINT32_MAX);
    header.attempt = byte_reader_read_bounded(in, UINT32_MAX);
    header.n_baskets = byte_reader_read_bounded(in, INT32_MAX);
    header.offset = byte_reader_read_varint(in);
    header.size = byte_reader_read_varint(in);
    return header;
}
