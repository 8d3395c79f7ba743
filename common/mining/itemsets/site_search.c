#include "common/mining/itemsets/site_search.h"

#include "common/base/prefetch.h"
#include "common/mining/itemsets/apriori.h"
#include "common/mining/itemsets/bitmaps.h"
#include "common/mining/itemsets/candidate_rows.h"
#include "common/mining/itemsets/projection_counts.h"
#include "common/protocol/count_vector.h"
#include "common/protocol/site_batches.h"

enum { PREFETCH_DISTANCE = 3, MAX_PREFETCH_BYTES = 2048 };

typedef struct {
    const Projection *projection;
    uint32_t first_member, end_member;
    RetainedRows *retained_rows; /* Set only for a range of root members. */
} OpenPrefixClass;

/* Scratch memory for one step, reused by later steps. */
typedef struct {
    Workspace *workspace;
    CountVector counts;
    uint32_t selected_columns[];
} StepScratch;

struct SiteSearch {
    Budget *budget;
    RootProjection *root;
    Algorithm algorithm;
    PatternClass kind;
    bool has_witnesses;
    uint32_t local_slack;
    SiteBatches *batches;
    RecountStatistics *recount_statistics;
};

static bool add_prefix_class(SiteBatch *batch, OpenPrefixClass prefix_class)
{
    OpenPrefixClass *entry =
        prefix_class.projection != nullptr ? site_batch_add(batch, sizeof prefix_class) : nullptr;
    if (entry != nullptr)
        *entry = prefix_class;
    return entry != nullptr;
}

static void free_step_scratch(void *data)
{
    StepScratch *scratch = data;
    workspace_free(scratch->workspace);
    count_vector_clear(&scratch->counts);
    budget_free(scratch);
}

static StepScratch *acquire_scratch(SiteSearch *search)
{
    StepScratch *scratch = site_batches_acquire_scratch(search->batches);
    uint32_t n_columns = search->root->projection->n_columns;
    if (scratch == nullptr) {
        scratch = budget_alloc(search->budget, 1,
                               sizeof *scratch + (n_columns + SELECTED_PADDING) *
                                                     sizeof *scratch->selected_columns);
        if (scratch == nullptr)
            return nullptr;
        *scratch =
            (StepScratch){workspace_new(n_columns, search->budget), {.budget = search->budget}};
    }
    if (scratch->workspace == nullptr)
        g_clear_pointer(&scratch, free_step_scratch);
    return scratch;
}

/*
 * Appends the counts of `scratch` to `reply` unless `reply` is nullptr, and returns `scratch` to
 * the pool.
 */
static void release_scratch(SiteSearch *search, StepScratch *scratch, Buffer *reply)
{
    if (reply != nullptr && !budget_is_stopped(search->budget))
        count_vector_pack(&scratch->counts, reply);
    scratch->counts.length = 0;
    site_batches_release_scratch(search->batches, scratch);
}

SiteSearch *site_search_new(const Snapshot *snapshot, const RootRequest *request, PatternClass kind,
                            uint32_t local_slack, unsigned n_threads, Budget *budget)
{
    g_autoptr(RootProjection) root = root_projection_new(snapshot, request, n_threads, budget);
    g_autoptr(SiteBatch) root_batch = site_batch_new(budget);
    if (root == nullptr ||
        !add_prefix_class(root_batch,
                          (OpenPrefixClass){root->projection, .end_member = request->n_columns}))
        return nullptr;
    SiteSearch *search = g_new(SiteSearch, 1);
    *search = (SiteSearch){
        .budget = budget,
        .root = g_steal_pointer(&root),
        .algorithm = request->algorithm,
        .kind = kind,
        .has_witnesses = kind == KIND_CLOSED || kind == KIND_MAXIMAL,
        .local_slack = local_slack,
        .batches = site_batches_new(free_step_scratch),
        .recount_statistics = g_new0(RecountStatistics, 1),
    };
    site_batches_insert(search->batches, 0, g_steal_pointer(&root_batch));
    return search;
}

void site_search_free(SiteSearch *search)
{
    if (search == nullptr)
        return;
    site_batches_free(search->batches);
    root_projection_free(search->root);
    g_free(search->recount_statistics);
    g_free(search);
}

static void count_rows(const SiteSearch *search, const OpenPrefixClass *prefix_class,
                       StepScratch *scratch)
{
    const Projection *projection = prefix_class->projection;
    size_t length =
        prefix_class_get_rows_size(search->has_witnesses, projection->n_columns,
                                   prefix_class->first_member, prefix_class->end_member);
    uint32_t *counts = count_vector_extend(&scratch->counts, length);
    if (counts == nullptr)
        return;
    const BitMatrix *matrix = bitmaps_get_matrix(projection);
    if (matrix != nullptr && projection->n_columns <= MAX_DENSE_COLUMNS) {
        scratch->workspace->kernels->count_rows(matrix, prefix_class->first_member,
                                                prefix_class->end_member, search->has_witnesses,
                                                counts);
        return;
    }
    for (uint32_t member = prefix_class->first_member;
         member < prefix_class->end_member && !budget_is_stopped(search->budget); member++) {
        uint32_t width =
            prefix_class_get_width(search->has_witnesses, projection->n_columns, member);
        if (width > 0)
            projection_count_columns(projection, member, width, counts, scratch->workspace);
        /*
         * Zero the count in the member's own column. Only some ProjectionClass implementations
         * compute that count, so its total would reveal which sites use them.
         */
        if (member < width)
            counts[member] = 0;
        counts += width;
    }
}

static void pack_candidate_rows(const SiteSearch *search, const OpenPrefixClass *prefix_class,
                                StepScratch *scratch, Buffer *reply)
{
    const Projection *projection = prefix_class->projection;
    for (uint32_t member = prefix_class->first_member;
         member < prefix_class->end_member && !budget_is_stopped(search->budget); member++) {
        uint32_t width =
            prefix_class_get_width(search->has_witnesses, projection->n_columns, member);
        candidate_row_pack((CandidateRow){projection, member, width, prefix_class->retained_rows},
                           search->local_slack, scratch->workspace, reply);
    }
}

/*
 * Counts one prefix class. If `reply`, which receives the sparse rows, is nullptr, all rows are
 * dense.
 */
static void count_prefix_class(const SiteSearch *search, const OpenPrefixClass *prefix_class,
                               StepScratch *scratch, Buffer *reply)
{
    const Projection *projection = prefix_class->projection;
    if (projection->n_columns > MAX_DENSE_COLUMNS && reply != nullptr)
        pack_candidate_rows(search, prefix_class, scratch, reply);
    else
        count_rows(search, prefix_class, scratch);
    uint32_t *prefix_counts = search->kind == KIND_MAXIMAL
                                  ? count_vector_extend(&scratch->counts, prefix_class->end_member)
                                  : nullptr;
    if (prefix_counts == nullptr || prefix_class->end_member == 0)
        return;
    projection->class->count_prefixes(
        projection, prefix_class->end_member,
        memset(prefix_counts, 0, prefix_class->end_member * sizeof *prefix_counts));
    /*
     * Zero prefix_counts[0], whose value depends on the ProjectionClass and would reveal the site's
     * data representation.
     */
    prefix_counts[0] = 0;
}

/*
 * Reads an index into `batch` and returns the prefix class at that index. If the index is out of
 * range, sets the error flag of `step` and returns nullptr.
 */
static inline const OpenPrefixClass *read_prefix_class(ByteReader *step, const SiteBatch *batch)
{
    uint64_t position = byte_reader_read_varint(step);
    if (position < batch->length)
        return (const OpenPrefixClass *)batch->entries + position;
    byte_reader_set_failed(step);
    return nullptr;
}

/*
 * Reads `n_selected` columns if they are two to eight valid, ascending columns of one byte each, as
 * in most lattice tasks. Tests them as the bytes of one word, since a loop would be mispredicted.
 * Otherwise returns false and leaves `step` unchanged.
 */
static inline bool try_read_ascending_columns(ByteReader *step, uint32_t member, uint32_t width,
                                              uint32_t n_selected,
                                              uint32_t *restrict selected_columns)
{
    constexpr uint64_t LOW_BITS = 0x0101010101010101;
    constexpr uint64_t HIGH_BITS = LOW_BITS << 7;
    uint64_t word = 0;
    if (n_selected < 2 || n_selected > sizeof word || byte_reader_get_remaining(step) < sizeof word)
        return false;
    const uint8_t *restrict bytes = step->cursor;
    memcpy(&word, bytes, sizeof word);
    word = GUINT64_FROM_LE(word);
    uint64_t selected_bits = HIGH_BITS >> 8 * (sizeof word - n_selected);
    uint64_t is_below_next = (word >> 8 | HIGH_BITS) - word - LOW_BITS;
    uint64_t is_member = (word ^ LOW_BITS * (uint8_t)member) - LOW_BITS;
    if ((((word | is_member) & selected_bits) | (~is_below_next & selected_bits >> 8)) != 0 ||
        bytes[n_selected - 1] >= width)
        return false;
    for (size_t j = 0; j < sizeof word; j++)
        selected_columns[j] = bytes[j];
    step->cursor += n_selected;
    return true;
}

static inline uint32_t read_selected_columns(ByteReader *step, uint32_t member, uint32_t width,
                                             StepScratch *scratch)
{
    uint32_t n_selected = byte_reader_read_bounded(step, width);
    if (try_read_ascending_columns(step, member, width, n_selected, scratch->selected_columns))
        return n_selected;
    uint32_t *seen_columns = scratch->workspace->column_map;
    uint32_t is_invalid = n_selected < 2;
    for (uint32_t j = 0; j < n_selected; j++) {
        scratch->selected_columns[j] = byte_reader_read_bounded(step, width - 1);
        is_invalid |=
            seen_columns[scratch->selected_columns[j]]++ | (scratch->selected_columns[j] == member);
    }
    workspace_clear_column_map(scratch->workspace, scratch->selected_columns, n_selected);
    if (is_invalid)
        byte_reader_set_failed(step);
    return n_selected;
}

static inline void count_lattice(const SiteSearch *search, ByteReader *step,
                                 const Projection *parent, uint32_t member, uint32_t n_columns,
                                 uint64_t n_witnesses, StepScratch *scratch)
{
    uint64_t n_members = n_columns - n_witnesses;
    if (n_witnesses > n_columns || n_members < 2 || n_members > LATTICE_MAX_ITEMS ||
        n_columns > MAX_DENSE_COLUMNS ||
        !algorithm_supports_lattices(search->algorithm, search->has_witnesses) ||
        (n_witnesses > 0 && !search->has_witnesses))
        byte_reader_set_failed(step);
    uint32_t *counts = step->has_failed
                           ? nullptr
                           : count_vector_extend(&scratch->counts, (n_witnesses + 1) << n_members);
    if (counts == nullptr)
        return;
    if (bitmaps_is_member_absent(parent, member)) {
        memset(counts, 0, ((n_witnesses + 1) << n_members) * sizeof *counts);
        return;
    }
    projection_count_lattice(parent, member, scratch->selected_columns, (uint32_t)n_members,
                             (uint32_t)n_witnesses, 1, counts, scratch->workspace);
    counts[0] = 0;
}

static void run_task(const SiteSearch *search, ByteReader *step, const SiteBatch *source_batch,
                     SiteBatch *batch, StepScratch *scratch, Buffer *reply)
{
    const OpenPrefixClass *parent_class = read_prefix_class(step, source_batch);
    uint64_t flags = byte_reader_read_varint(step);
    if (parent_class == nullptr)
        return;
    const Projection *parent = parent_class->projection;
    uint32_t member = 0;
    uint32_t n_columns = parent->n_columns;
    if ((flags & TASK_RANGE) == 0) {
        member = byte_reader_read_bounded(step, n_columns - 1);
        n_columns = read_selected_columns(
            step, member, prefix_class_get_width(search->has_witnesses, n_columns, member),
            scratch);
    } else if (parent != search->root->projection || flags != TASK_RANGE) {
        byte_reader_set_failed(step);
    }

    if (flags & TASK_LATTICE) {
        count_lattice(search, step, parent, member, n_columns, flags / TASK_WITNESS, scratch);
        return;
    }
    OpenPrefixClass prefix_class = {parent,
                                    .first_member = byte_reader_read_bounded(step, n_columns)};
    prefix_class.end_member = byte_reader_read_bounded(step, n_columns);
    if (prefix_class.first_member > prefix_class.end_member)
        byte_reader_set_failed(step);
    if (step->has_failed)
        return;
    ProjectionSpec spec = {scratch->selected_columns, n_columns, search->has_witnesses,
                           (flags & TASK_DEEP) != 0};
    if ((flags & TASK_RANGE) == 0)
        prefix_class.projection =
            parent->class->project_member(parent, member, &spec, &batch->arena, scratch->workspace);
    else if (reply != nullptr && search->local_slack > 0 && bitmaps_get_matrix(parent) == nullptr)
        prefix_class.retained_rows =
            retained_rows_new(search->recount_statistics, prefix_class.first_member,
                              prefix_class.end_member, &batch->arena);
    if (add_prefix_class(batch, prefix_class) && search->algorithm != ALGORITHM_APRIORI)
        count_prefix_class(search, &prefix_class, scratch, reply);
}

/* The context of a CandidateCounter for STEP_EXTEND. */
typedef struct {
    const SiteSearch *search;
    const OpenPrefixClass *prefix_classes;
    StepScratch *scratch;
    Buffer *reply;
} ExtendScanContext;

static void count_scanned_class(void *context, size_t index, const Projection *baskets)
{
    const ExtendScanContext *scan = context;
    OpenPrefixClass prefix_class = scan->prefix_classes[index];
    prefix_class.projection = baskets;
    count_prefix_class(scan->search, &prefix_class, scan->scratch, scan->reply);
}

static void scan_and_count_batch(const SiteSearch *search, SiteBatch *batch, StepScratch *scratch,
                                 Buffer *reply)
{
    ExtendScanContext context = {search, (const OpenPrefixClass *)batch->entries, scratch, reply};
    budget_auto const Projection **candidates =
        budget_alloc(search->budget, batch->length, sizeof(Projection *));
    if (candidates == nullptr)
        return;
    for (size_t i = 0; i < batch->length; i++)
        candidates[i] = context.prefix_classes[i].projection;
    apriori_scan(&(AprioriScan){candidates, batch->length, search->has_witnesses,
                                count_scanned_class, &context},
                 scratch->workspace);
}

/*
 * Prefetches the parents of upcoming tasks. Tasks are ordered by parent, and the parents have been
 * evicted from the CPU cache since they were built.
 */
static inline void prefetch_parents(const SiteBatch *source_batch, ByteReader step,
                                    size_t *n_prefetched)
{
    const OpenPrefixClass *prefix_classes = (const OpenPrefixClass *)source_batch->entries;
    size_t position = MIN(byte_reader_read_varint(&step), source_batch->length);
    size_t end = MIN(position + PREFETCH_DISTANCE + 1, source_batch->length);
    for (size_t index = MAX(*n_prefetched, position); index < end; index++) {
        __builtin_prefetch(
            prefix_classes[MIN(index + 2 * (size_t)PREFETCH_DISTANCE, source_batch->length - 1)]
                .projection);
        const BitMatrix *matrix = bitmaps_get_matrix(prefix_classes[index].projection);
        if (matrix != nullptr)
            prefetch_bytes(matrix->words, MIN(sizeof(uint64_t) * matrix->n_words * matrix->stride,
                                              MAX_PREFETCH_BYTES));
    }
    *n_prefetched = end;
}

static void run_tasks(const SiteSearch *search, ByteReader *step, SiteBatch *batch,
                      StepScratch *scratch, Buffer *reply)
{
    while (byte_reader_get_remaining(step) > 0 && !budget_is_stopped(search->budget)) {
        g_autoptr(SiteBatch) source_batch = site_batches_find(search->batches, step);
        if (source_batch == nullptr)
            return;
        if (reply == nullptr)
            digest_add(&batch->provenance_digest, &source_batch->provenance_digest,
                       sizeof source_batch->provenance_digest);
        size_t n_prefetched = 0;
        for (uint32_t n_remaining_tasks = byte_reader_read_length(step);
             n_remaining_tasks > 0 && !step->has_failed && !budget_is_stopped(search->budget);
             n_remaining_tasks--) {
            prefetch_parents(source_batch, *step, &n_prefetched);
            run_task(search, step, source_batch, batch, scratch, reply);
        }
    }
    if (search->algorithm == ALGORITHM_APRIORI && !step->has_failed &&
        !budget_is_stopped(search->budget))
        scan_and_count_batch(search, batch, scratch, reply);
}

void site_search_extend(SiteSearch *search, ByteReader *step, CountEncoding encoding, Buffer *reply)
{
    uint32_t batch_id = site_batches_begin_step(search->batches, step);
    StepScratch *scratch = acquire_scratch(search);
    if (scratch == nullptr)
        return;
    SiteBatch *batch = site_batch_new(search->budget);
    uint64_t sparse_size = 0;
    size_t start = reply->size;
    buffer_append(reply, &sparse_size, sizeof sparse_size);
    run_tasks(search, step, batch, scratch, reply);
    if (!reply->has_failed) {
        sparse_size = GUINT64_TO_LE(reply->size - start - sizeof sparse_size);
        memcpy(reply->data + start, &sparse_size, sizeof sparse_size);
    }
    scratch->counts.encoding = encoding;
    release_scratch(search, scratch, reply);
    site_batches_insert(search->batches, batch_id, batch);
}

void site_search_extend_dense(SiteSearch *search, ByteReader *step, Digest origin_digest,
                              CountConsumer consume_counts, void *context)
{
    uint32_t batch_id = site_batches_begin_step(search->batches, step);
    StepScratch *scratch = acquire_scratch(search);
    if (scratch == nullptr)
        return;
    g_autoptr(SiteBatch) batch = site_batch_new(search->budget);
    batch->provenance_digest = origin_digest;
    run_tasks(search, step, batch, scratch, nullptr);
    consume_counts(context, &batch->provenance_digest, &scratch->counts);
    release_scratch(search, scratch, nullptr);
    if (!step->has_failed)
        site_batches_insert(search->batches, batch_id, g_steal_pointer(&batch));
}

static void recount_row(const SiteSearch *search, ByteReader *step, const Projection *projection,
                        RetainedRows *retained_rows, StepScratch *scratch)
{
    uint32_t member = byte_reader_read_bounded(step, projection->n_columns - 1);
    uint32_t width = prefix_class_get_width(search->has_witnesses, projection->n_columns, member);
    uint32_t length = byte_reader_read_bounded(step, width);
    uint32_t *counts = count_vector_extend(&scratch->counts, length);
    if (counts != nullptr)
        candidate_row_recount((CandidateRow){projection, member, width, retained_rows}, step,
                              length, counts, scratch->workspace);
}

/* The context of recount_class_rows(). */
typedef struct {
    const SiteSearch *search;
    const SiteBatch *batch;
    const OpenPrefixClass *prefix_class; /* The entry of `batch` that is being recounted. */
    ByteReader *step;
    StepScratch *scratch;
} RecountContext;

/* Recounts in `baskets` the consecutive rows of the step that belong to one prefix class. */
static void recount_class_rows(void *context, [[maybe_unused]] size_t index,
                               const Projection *baskets)
{
    const RecountContext *recount = context;
    for (;;) {
        recount_row(recount->search, recount->step, baskets, recount->prefix_class->retained_rows,
                    recount->scratch);
        ByteReader next_row = *recount->step;
        if (byte_reader_get_remaining(&next_row) == 0 ||
            budget_is_stopped(recount->search->budget) ||
            read_prefix_class(&next_row, recount->batch) != recount->prefix_class)
            return;
        *recount->step = next_row;
    }
}

void site_search_recount(SiteSearch *search, ByteReader *step, CountEncoding encoding,
                         Buffer *reply)
{
    g_autoptr(SiteBatch) batch = site_batches_find(search->batches, step);
    StepScratch *scratch = acquire_scratch(search);
    if (scratch == nullptr)
        return;
    while (byte_reader_get_remaining(step) > 0 && !budget_is_stopped(search->budget)) {
        const OpenPrefixClass *prefix_class = read_prefix_class(step, batch);
        RecountContext context = {search, batch, prefix_class, step, scratch};
        if (prefix_class != nullptr && search->algorithm == ALGORITHM_APRIORI)
            apriori_scan(&(AprioriScan){&prefix_class->projection, 1, search->has_witnesses,
                                        recount_class_rows, &context},
                         scratch->workspace);
        else if (prefix_class != nullptr)
            recount_row(search, step, prefix_class->projection, prefix_class->retained_rows,
                        scratch);
    }
    scratch->counts.encoding = encoding;
    release_scratch(search, scratch, reply);
}
