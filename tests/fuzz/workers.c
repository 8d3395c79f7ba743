/* Fuzz targets for the messages that an agent and its workers receive from the broker. */
#include "agent/workers/affinity_table.h"
#include "agent/workers/bucket.h"
#include "agent/workers/messages.h"
#include "agent/workers/parsed_step.h"
#include "tests/fuzz/query_fixtures.h"

static void write_bucket_seed(Budget *budget)
{
    Buffer seed = {.budget = budget};
    const Segment *segment = query_fixtures_get_baskets()->pooled_snapshot->parts[0].segment;
    static const uint32_t indexes[] = {0, 1, 2};
    bucket_pack(
        &(BasketSelection){segment, indexes, MIN(segment->n_baskets, G_N_ELEMENTS(indexes))},
        &seed);
    target_add_seed(&seed);
}

static bool fuzz_bucket_decoder(const FuzzInput *input, GError **error)
{
    g_autoptr(Snapshot) bucket =
        bucket_unpack(byte_reader_from_bytes(input->bytes, input->size), input->budget, error);
    return bucket != nullptr;
}

static void write_task_seed(Budget *budget)
{
    Buffer seed = {.budget = budget};
    worker_task_pack(
        &(WorkerTask){
            .reply_to = "inbox", .job_stream_id = 1, .n_setup_steps = 1, .setup_serials = {1}},
        &seed);
    target_add_seed(&seed);
    buffer_append(&seed, (uint8_t[]){STEP_EXTEND, 1, 0, 0, 1, 0, TASK_RANGE, 0, 1}, 9);
    target_add_seed(&seed);
}

/* The messages are short, so one input is decoded as each message type. */
static bool fuzz_task_decoder(const FuzzInput *input, GError **error)
{
    ByteReader in = byte_reader_from_bytes(input->bytes, input->size);
    worker_task_unpack(in, &(WorkerTask){0}, nullptr);
    ByteReader header = in;
    reply_header_unpack(&header);
    g_autoptr(GArray) affinity_table = g_array_new(FALSE, FALSE, sizeof(QueueAffinity));
    uint32_t queue = 0;
    affinity_table_unpack(in, affinity_table);
    require(!affinity_table_choose_queue(affinity_table, 1, &queue) || queue < affinity_table->len);
    if (input->size == 0 || !parsed_step_is_supported(input->bytes[0]))
        return true;
    g_auto(ParsedStep) parsed_step = {.budget = input->budget};
    g_auto(Buffer) step = {.budget = input->budget};
    if (!parsed_step_read(&parsed_step, in, error))
        return false;
    parsed_step_write(&parsed_step, &step);
    return true;
}

const FuzzTarget worker_targets[] = {
    {"bucket", 10000, fuzz_bucket_decoder, write_bucket_seed},
    {"task", 10000, fuzz_task_decoder, write_task_seed},
    {0},
};
