#include "agent/workers/reducers.h"

#include "common/base/error.h"
#include "common/graph/arcs.h"

ReplySums reducers_init(Budget *budget)
{
    return (ReplySums){
        {.budget = budget}, dictionary_new(budget), .named_counts = {.budget = budget}};
}

void reducers_clear(ReplySums *sums)
{
    count_vector_clear(&sums->counts);
    count_vector_clear(&sums->named_counts);
    g_clear_pointer(&sums->names, dictionary_free);
}

/*
 * Returns a pointer to the count at `index`, appending a zero if `index` equals the vector's
 * length. Returns nullptr if the budget is exhausted.
 */
static uint32_t *get_or_append_count(CountVector *vector, size_t index)
{
    if (index < vector->length)
        return &vector->counts[index];
    uint32_t *new_count = count_vector_extend(vector, 1);
    if (new_count != nullptr)
        *new_count = 0;
    return new_count;
}

void reducers_add_counts(void *context, [[maybe_unused]] uint32_t n_baskets, ByteReader *reply)
{
    ReplySums *sums = context;
    ByteReader length_reader = *reply;
    if (!sums->is_initialized &&
        !count_vector_reset(&sums->counts, byte_reader_read_bounded(
                                               &length_reader, byte_reader_get_remaining(reply) *
                                                                   COUNTS_PER_BLOCK)))
        return;
    sums->is_initialized = true;
    count_vector_add(&sums->counts, reply, UINT32_MAX);
}

void reducers_put_counts(ReplySums *sums, Buffer *reply)
{
    count_vector_pack(&sums->counts, reply);
}

static void add_named_counts(ReplySums *sums, uint32_t n_baskets, ByteReader *reply)
{
    while (byte_reader_get_remaining(reply) > 0) {
        const char *name = byte_reader_read_string(reply);
        uint32_t id = dictionary_add(sums->names, name, strlen(name));
        uint32_t *count =
            id != DICTIONARY_NONE ? get_or_append_count(&sums->named_counts, id) : nullptr;
        if (count == nullptr)
            return;
        *count += byte_reader_read_bounded(reply, n_baskets);
    }
}

static void put_named_counts(const ReplySums *sums, uint64_t min_count, Buffer *reply)
{
    for (uint32_t id = 0; id < sums->named_counts.length; id++) {
        if (sums->named_counts.counts[id] < min_count)
            continue;
        buffer_put_string(reply, dictionary_get_text(sums->names, id));
        buffer_put_varint(reply, sums->named_counts.counts[id]);
    }
}

void reducers_add_items(void *context, uint32_t n_baskets, ByteReader *reply)
{
    ReplySums *sums = context;
    sums->n_baskets += byte_reader_read_bounded(reply, n_baskets);
    add_named_counts(sums, n_baskets, reply);
}

void reducers_put_items(const ReplySums *sums, uint32_t local_slack, Buffer *reply)
{
    buffer_put_varint(reply, sums->n_baskets);
    put_named_counts(sums, (uint64_t)local_slack + 1, reply);
}

void reducers_add_description(void *context, uint32_t n_baskets, ByteReader *reply)
{
    ReplySums *sums = context;
    sums->n_baskets += n_baskets;
    for (uint32_t length = 0, n_lengths = byte_reader_read_length(reply); length < n_lengths;
         length++) {
        uint32_t *count = get_or_append_count(&sums->counts, length);
        if (count == nullptr)
            return;
        *count += byte_reader_read_bounded(reply, n_baskets);
    }
    add_named_counts(sums, n_baskets, reply);
}

void reducers_put_description(ReplySums *sums, Buffer *reply)
{
    buffer_put_varint(reply, sums->counts.length);
    for (size_t length = 0; length < sums->counts.length; length++)
        buffer_put_varint(reply, sums->counts.counts[length]);
    put_named_counts(sums, 1, reply);
}

void reducers_add_graph_properties(void *context, uint32_t n_baskets, ByteReader *reply)
{
    ReplySums *sums = context;
    if (byte_reader_get_remaining(reply) == 0)
        return;
    sums->has_mixed_edge_types |= byte_reader_read_bounded(reply, 1);
    sums->has_categories |= byte_reader_read_bounded(reply, 1);
    add_named_counts(sums, n_baskets, reply);
}

void reducers_put_graph_properties(ReplySums *sums, Buffer *reply)
{
    if (!sums->has_mixed_edge_types && !sums->has_categories)
        return;
    buffer_put_varint(reply, sums->has_mixed_edge_types);
    buffer_put_varint(reply, sums->has_categories);
    put_named_counts(sums, 0, reply);
}

void reducers_add_parents(void *context, [[maybe_unused]] uint32_t n_baskets, ByteReader *reply)
{
    ReplySums *sums = context;
    static_assert(PARENT_UNKNOWN == 0);
    for (size_t label = 0; byte_reader_get_remaining(reply) > 0; label++) {
        uint32_t *merged_parent = get_or_append_count(&sums->counts, label);
        uint32_t reported_parent = byte_reader_read_bounded(reply, UINT32_MAX);
        if (merged_parent == nullptr)
            return;
        if (*merged_parent != PARENT_UNKNOWN && reported_parent != PARENT_UNKNOWN &&
            reported_parent != *merged_parent)
            budget_stop(sums->counts.budget,
                        g_error_new(FEDMINE_ERROR, ERROR_BAD_DATA,
                                    "a label has two parent labels, but may have only one"));
        *merged_parent = MAX(*merged_parent, reported_parent);
    }
}

void reducers_put_parents(ReplySums *sums, Buffer *reply)
{
    for (size_t label = 0; label < sums->counts.length; label++)
        buffer_put_varint(reply, sums->counts.counts[label]);
}
