#include "common/mining/sequences/sequence_steps.h"

#include "common/mining/sequences/match_list.h"
#include "common/mining/sequences/size_probe.h"
#include "common/protocol/count_vector.h"

/* A site's state for one job. Only exclusive steps modify it. */
typedef struct {
    SequenceParts *parts;
    GapLimits gap_limits;
    SequenceIndex *index;
} SiteSequences;

void sequence_steps_free_state(void *state)
{
    SiteSequences *sequences = state;
    if (sequences == nullptr)
        return;
    sequence_index_free(sequences->index);
    sequence_parts_free(sequences->parts);
    g_free(sequences);
}

const SequenceIndex *sequence_steps_get_index(const void *state)
{
    return ((const SiteSequences *)state)->index;
}

/* Returns the sequences of the job's snapshot, or nullptr after cancelling the job. */
static SiteSequences *load_sequences(const SiteData *data)
{
    SiteSequences sequences = {
        .parts = sequence_parts_new(data->snapshot, data->n_threads, data->budget)};
    return sequences.parts != nullptr ? g_memdup2(&sequences, sizeof sequences) : nullptr;
}

static void open_sequences(const SiteData *data, void **state, Step *step)
{
    GapLimits limits = gap_limits_unpack(&step->fields);
    if (!step_check_decoded(step))
        return;
    SiteSequences *sequences = *state;
    if (sequences == nullptr || sequences->parts->snapshot != data->snapshot) {
        g_clear_pointer(state, sequence_steps_free_state);
        *state = sequences = load_sequences(data);
    }
    if (sequences == nullptr)
        return;
    g_clear_pointer(&sequences->index, sequence_index_free);
    const SequenceParts *parts = sequences->parts;
    if (!sequence_parts_have_times(parts) && parts->sequence_count > 0 &&
        (limits.min_gap.duration_s | limits.max_gap.duration_s | limits.max_span.duration_s) != 0) {
        budget_stop(data->budget,
                    g_error_new(FEDMINE_ERROR, ERROR_BAD_REQUEST,
                                "--min-gap, --max-gap or --max-span is a duration, but the events "
                                "have no times; set --time-column on the source, or specify a "
                                "number of events without a unit"));
        return;
    }
    sequences->gap_limits = limits;
    g_auto(CountVector) counts = {data->budget, .encoding = step->count_encoding};
    if (!count_vector_reset(&counts, 2))
        return;
    counts.counts[0] = parts->sequence_count;
    counts.counts[1] = parts->multi_item_sequence_count;
    count_vector_pack(&counts, step->reply);
}

/* Reads an item name, and returns its id in the snapshot or DICTIONARY_NONE. */
static uint32_t read_item(const SiteSequences *sequences, ByteReader *in)
{
    const char *name = byte_reader_read_string(in);
    return dictionary_find(sequences->parts->snapshot->items, name, strlen(name));
}

static void count_listed_items(const SiteSequences *sequences, Step *step)
{
    g_auto(CountVector) counts = {step->budget, .encoding = step->count_encoding};
    if (!count_vector_reset(&counts, byte_reader_read_length(&step->fields)))
        return;
    for (size_t i = 0; i < counts.length; i++) {
        uint32_t item = read_item(sequences, &step->fields);
        counts.counts[i] = item != DICTIONARY_NONE ? sequences->parts->item_counts[item] : 0;
    }
    count_vector_pack(&counts, step->reply);
}

static void build_index(SiteSequences *sequences, unsigned thread_count, Step *step)
{
    ByteReader *in = &step->fields;
    const GapLimits *limits = &sequences->gap_limits;
    /* Witness counts depend on the site, so their masked total would disclose per-site counts. */
    bool allows_witnesses = step->masked_width == 0 && !gap_limits_are_set(limits);
    bool has_witnesses = byte_reader_read_bounded(in, allows_witnesses);
    uint32_t max_dense_block_count = byte_reader_read_bounded(in, MAX_DENSE_BLOCK_COUNT);
    uint32_t column_count = byte_reader_read_bounded(
        in, MIN(byte_reader_get_remaining(in), extension_get_column(UINT32_MAX)));
    budget_auto uint32_t *items = budget_alloc(step->budget, column_count, sizeof *items);
    budget_auto bool *is_required = budget_alloc(step->budget, column_count, sizeof *is_required);
    for (uint32_t i = 0; i < column_count && !budget_is_stopped(step->budget); i++) {
        items[i] = read_item(sequences, in);
        is_required[i] = byte_reader_read_bounded(in, true);
    }
    g_clear_pointer(&sequences->index, sequence_index_free);
    SequenceIndexOptions options = {items,   is_required,   column_count, max_dense_block_count,
                                    *limits, has_witnesses, thread_count};
    if (step_check_decoded(step))
        sequences->index = sequence_index_new(sequences->parts, &options, step->budget);
}

/* The state of one STEP_EXTEND_SEQUENCES. */
typedef struct {
    MatchWorkspace workspace;
    MatchList *path; /* The matches of each prefix of the current pattern. */
    uint32_t size;   /* The number of items of the current pattern. */
    /* The candidates of the current pattern. Each array holds `max_block_count` entries. */
    ExtensionBlock *blocks;
    BlockCounts *counts;
    uint32_t block_count, max_block_count;
} ExtensionCounter;

/* Reads the extension of a pattern that has `size` items. */
static inline Extension read_extension(const SequenceIndex *index, uint32_t size, ByteReader *in)
{
    uint32_t code = byte_reader_read_bounded(in, UINT32_MAX);
    if (code / 2 >= index->column_count || (size == 0 && code % 2 != EXTENSION_NEW_EVENT))
        byte_reader_set_failed(in);
    return code % 2 << EXTENSION_KIND_SHIFT | code / 2;
}

/* Reads the extensions of a size probe, and appends its count to `reply_counts`. */
[[gnu::noinline]] static bool count_size_probe(const SequenceIndex *index, ByteReader *in,
                                               CountVector *reply_counts)
{
    Extension path[PATH_CAPACITY];
    for (uint32_t size = 0; size < PATH_CAPACITY; size++)
        path[size] = read_extension(index, size, in);
    uint32_t *count = in->has_failed ? nullptr : count_vector_extend(reply_counts, 1);
    if (count != nullptr)
        *count = size_probe_count_rows(index, path, reply_counts->budget);
    return count != nullptr;
}

/* Reads `added_count` extensions that follow the first `size` ones, and matches each prefix. */
static bool read_pattern(ExtensionCounter *counter, uint32_t size, uint32_t added_count,
                         ByteReader *in)
{
    MatchWorkspace *workspace = &counter->workspace;
    if (size < counter->size)
        match_list_release(workspace, &counter->path[size]);
    if (added_count == 0 || size + added_count > SEQUENCE_MAX_PATTERN_SIZE) {
        byte_reader_set_failed(in);
        return false;
    }
    for (counter->size = size + added_count; size < counter->size; size++) {
        Extension extension = read_extension(workspace->index, size, in);
        if (in->has_failed || budget_is_stopped(workspace->arena.budget) ||
            !match_list_extend(workspace, size > 0 ? &counter->path[size - 1] : nullptr, extension,
                               &counter->path[size]))
            return false;
    }
    return true;
}

static bool read_candidates(ExtensionCounter *counter, ByteReader *in)
{
    const SequenceIndex *index = counter->workspace.index;
    counter->block_count = byte_reader_read_bounded(in, counter->max_block_count);
    for (uint32_t b = 0; b < counter->block_count; b++) {
        uint32_t code = byte_reader_read_bounded(in, counter->max_block_count - 1);
        ExtensionKind kind = code % EXTENSION_KIND_COUNT;
        uint32_t key = block_key_encode(kind, code / EXTENSION_KIND_COUNT);
        if ((b > 0 && key <= counter->blocks[b - 1].key) ||
            (kind >= WITNESS_INSERTED_EVENT && !index->has_witnesses))
            byte_reader_set_failed(in);
        uint32_t mask = 0;
        const uint8_t *mask_bytes = byte_reader_read_bytes(in, sizeof mask);
        if (mask_bytes == nullptr)
            return false;
        memcpy(&mask, mask_bytes, sizeof mask);
        counter->blocks[b] = (ExtensionBlock){key, GUINT32_FROM_LE(mask)};
        uint32_t remaining_column_count =
            index->column_count - block_key_get_index(key) * COLUMNS_PER_BLOCK;
        if ((uint64_t)counter->blocks[b].mask >> MIN(remaining_column_count, COLUMNS_PER_BLOCK) !=
            0)
            byte_reader_set_failed(in);
    }
    return !in->has_failed;
}

/* Appends the count of each candidate of the current pattern to `reply_counts`. */
static bool count_candidates(ExtensionCounter *counter, CountVector *reply_counts)
{
    MatchList *matches = &counter->path[counter->size - 1];
    uint32_t end = counter->block_count;
    for (; end > 0 && block_key_get_kind(counter->blocks[end - 1].key) >= WITNESS_INSERTED_EVENT;
         end--)
        match_list_count_witnesses(counter->workspace.index,
                                   counter->size > 1 ? matches - 1 : nullptr, matches,
                                   counter->blocks[end - 1], counter->counts[end - 1]);
    uint32_t *out =
        count_vector_extend(reply_counts, (size_t)counter->block_count * COLUMNS_PER_BLOCK);
    if (out == nullptr || !match_list_count_extensions(&counter->workspace, matches,
                                                       counter->blocks, end, 0, counter->counts))
        return false;
    for (uint32_t b = 0; b < counter->block_count; b++) {
        for (uint32_t bits = counter->blocks[b].mask; bits != 0; bits &= bits - 1)
            *out++ = counter->counts[b][__builtin_ctz(bits)];
    }
    reply_counts->length = (size_t)(out - reply_counts->counts);
    return true;
}

/* Reads the next pattern of the step, and appends its counts to `reply_counts`. */
static bool count_next_pattern(ExtensionCounter *counter, ByteReader *in, CountVector *reply_counts)
{
    uint32_t shared_size = byte_reader_read_bounded(in, counter->size);
    uint32_t added_count = byte_reader_read_bounded(in, PATH_CAPACITY - shared_size);
    if (added_count == PATH_CAPACITY)
        return count_size_probe(counter->workspace.index, in, reply_counts);
    return read_pattern(counter, shared_size, added_count, in) && read_candidates(counter, in) &&
           count_candidates(counter, reply_counts);
}

static void count_extensions(const SequenceIndex *index, Step *step)
{
    Budget *budget = step->budget;
    uint32_t max_block_count = EXTENSION_KIND_COUNT * extension_count_blocks(index->column_count);
    budget_auto MatchList *path = budget_alloc(budget, SEQUENCE_MAX_PATTERN_SIZE, sizeof *path);
    budget_auto ExtensionBlock *blocks = budget_alloc(budget, max_block_count, sizeof *blocks);
    budget_auto BlockCounts *counts = budget_alloc(budget, max_block_count, sizeof *counts);
    g_auto(CountVector) reply_counts = {budget, .encoding = step->count_encoding};
    ExtensionCounter counter = {
        .path = path, .blocks = blocks, .counts = counts, .max_block_count = max_block_count};
    bool ok = match_workspace_init(&counter.workspace, index, budget);
    while (ok && byte_reader_get_remaining(&step->fields) > 0)
        ok = count_next_pattern(&counter, &step->fields, &reply_counts) &&
             !budget_is_stopped(budget);
    match_workspace_clear(&counter.workspace);
    if (ok)
        count_vector_pack(&reply_counts, step->reply);
}

void sequence_steps_run(SiteData *data, void **state, Step *step)
{
    SiteSequences *sequences = *state;
    if (step->code == STEP_OPEN_SEQUENCES)
        open_sequences(data, state, step);
    else if (step->code == STEP_COUNT_SEQUENCE_ITEMS && sequences != nullptr)
        count_listed_items(sequences, step);
    else if (step->code == STEP_PLAN_SEQUENCES && sequences != nullptr)
        build_index(sequences, data->n_threads, step);
    else if (step->code == STEP_EXTEND_SEQUENCES && sequences != nullptr &&
             sequences->index != nullptr)
        count_extensions(sequences->index, step);
    else
        byte_reader_set_failed(&step->fields);
}
