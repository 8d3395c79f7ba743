/* Fuzz targets for the binary formats that fedmine programs exchange or store. */
#include <xxhash.h>

#include "agent/streams/stream_transforms.h"
#include "common/api/local_query.h"
#include "common/events/aggregate.h"
#include "common/mining/sketches/summary.h"
#include "common/query/result_codec.h"
#include "common/sources/site_operand.h"
#include "common/storage/store.h"
#include "proxy/knowledge/backup.h"
#include "proxy/watches/window_patterns.h"
#include "tests/fuzz/query_fixtures.h"
#include "tests/unit/sources.h"

constexpr int64_t NOW_US = 1700000000000000;

static bool reject_input(GError **error)
{
    return error_set(error, ERROR_PROTOCOL, "refused");
}

static void write_sequence_result_seed(const char *option, const char *value, Budget *budget)
{
    static const char text[] = "1 2 -1 3 -1 1 -1 -2\n1 -1 2 3 -1 -2\n";
    g_autoptr(SourceSpec) spec = source_spec_new();
    const char *path =
        input_write_file(&(FuzzInput){.text = text, .size = strlen(text)}, "seed.spmf");
    require(source_spec_set(spec, "source", path, nullptr));
    g_autoptr(GArray) operands = g_array_new(false, false, sizeof(SiteOperand));
    g_array_append_vals(operands, &(SiteOperand){.site = (char *)"north", .spec = spec}, 1);
    g_autoptr(Query) query = query_new(QUERY_KIND_SEQUENCES);
    require(query_set_option(query, option, value, nullptr));
    g_autoptr(QueryResult) result =
        local_query_execute(&(LocalRun){.operands = operands}, query, budget, nullptr);
    Buffer seed = {.budget = budget};
    require(result != nullptr && result_pack(result, &seed, nullptr));
    target_add_seed(&seed);
}

static void write_result_seeds(Budget *budget)
{
    write_sequence_result_seed("min-count", "1", budget);
    write_sequence_result_seed("top", "5", budget);
    write_sequence_result_seed("history", "1,2", budget);
    for (size_t query_index = 0; query_index < 2 * (size_t)N_FUZZED_QUERIES; query_index++) {
        g_autoptr(GPtrArray) sites = query_fixtures_create_sites(query_index / 2, budget);
        g_autoptr(QueryResult) result =
            query_fixtures_execute(query_index / 2, sites, budget, nullptr);
        Buffer seed = {.budget = budget};
        require(result != nullptr && (query_index % 2 == 0 || query_result_rank(result, nullptr)));
        require(result_pack(result, &seed, nullptr));
        target_add_seed(&seed);
    }
}

static bool fuzz_result_decoder(const FuzzInput *input, GError **error)
{
    g_autoptr(QueryResult) result = result_unpack(input->bytes, input->size, input->budget, error);
    return target_check_result_outputs(result, error);
}

static void write_table_seed(Budget *budget)
{
    static const DataTableColumn columns[] = {{"text", CELL_TYPE_TEXT},
                                              {"number", CELL_TYPE_NUMBER},
                                              {"measure", CELL_TYPE_MEASURE},
                                              {"items", CELL_TYPE_ITEMS},
                                              {0}};
    static const char *const cells[] = {"=čaj",  "7",  "0.125", ("a" DATA_TABLE_ITEM_SEPARATOR "b"),
                                        nullptr, "-1", "1e30",  ""};
    g_autoptr(DataTable) table = data_table_new("rows", columns, budget);
    for (size_t i = 0; i < G_N_ELEMENTS(cells); i++)
        data_table_add_text(table, cells[i]);
    Buffer seed = {.budget = budget};
    data_table_pack(table, &seed);
    target_add_seed(&seed);
}

static bool fuzz_table_decoder(const FuzzInput *input, GError **error)
{
    ByteReader in = byte_reader_from_bytes(input->bytes, input->size);
    g_autoptr(DataTable) table = data_table_unpack(&in, input->budget, error);
    return target_check_table_outputs(table, input->budget, error);
}

static void write_batch_seed(Budget *budget)
{
    static const char *const steps[] = {"keep key 'till-.*'\n",        "drop amount < 0\n",
                                        "tag big if amount >= 100\n",  "remove-item 'a|b'\n",
                                        "rename-item 'T(.*)' '\\1'\n", "fold-case\n",
                                        "scale amount 1.8 32\n"};
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    uint32_t items[] = {batch_writer_intern_name(writer, NAME_ITEM, "Tea", 3, nullptr),
                        batch_writer_intern_name(writer, NAME_ITEM, "a", 1, nullptr)};
    BatchEvent event = {
        NOW_US,
        batch_writer_intern_name(writer, NAME_KEY, "till-1", 6, nullptr),
        .n_items = 2,
        .n_values = 1,
        .items = items,
        .fields = {batch_writer_intern_name(writer, NAME_FIELD, "amount", 6, nullptr)},
        .values = {120.5}};
    batch_writer_add(writer, &event);
    batch_writer_add(writer, &(BatchEvent){EVENT_NO_TIME, EVENT_NO_KEY, 1, .items = items});
    g_autoptr(EventBatch) batch = batch_writer_finish(writer, nullptr);
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        Buffer seed = {.budget = budget};
        buffer_append(&seed, steps[i], strlen(steps[i]));
        buffer_append(&seed, batch->bytes.data, batch->bytes.size);
        target_add_seed(&seed);
    }
}

/*
 * The first line of `input` is a stream step, and the remaining bytes are the serialized batch to
 * which the step is applied.
 */
static bool fuzz_batch_decoder(const FuzzInput *input, GError **error)
{
    FuzzInput packed_batch;
    g_autofree char *line = input_split_first_line(input, &packed_batch);
    g_autoptr(BatchWriter) writer = batch_writer_new(input->budget);
    g_autoptr(EventBatch) batch =
        batch_writer_add_all(writer, packed_batch.bytes, packed_batch.size, error)
            ? batch_writer_finish(writer, error)
            : nullptr;
    g_autoptr(StreamStep) step = batch != nullptr ? stream_step_new(line, error) : nullptr;
    g_autoptr(EventBatch) output_batch =
        step != nullptr ? stream_step_apply(step, batch, NOW_US, input->budget, error) : nullptr;
    return output_batch != nullptr;
}

static void write_aggregate_seed(Budget *budget)
{
    g_autoptr(Aggregate) aggregate = aggregate_new(budget);
    aggregate_add(aggregate, "hall", NOW_US, 1e20);
    aggregate_add(aggregate, "hall", NOW_US, 0.1);
    aggregate_add(aggregate, "hall", NOW_US + 1, -3);
    aggregate_add(aggregate, "", 0, 2);
    Buffer seed = {.budget = budget};
    aggregate_pack(aggregate, &seed);
    target_add_seed(&seed);
}

static bool fuzz_aggregate_decoder(const FuzzInput *input, GError **error)
{
    g_autoptr(Aggregate) aggregate = aggregate_new(input->budget);
    ByteReader first_reader = byte_reader_from_bytes(input->bytes, input->size);
    ByteReader second_reader = first_reader;
    if (!aggregate_merge(aggregate, &first_reader, error) ||
        !aggregate_merge(aggregate, &second_reader, error))
        return false;
    size_t n_rows = 0;
    budget_free(aggregate_compute_rows(aggregate, G_USEC_PER_SEC, &n_rows));
    return true;
}

static const SummaryLimits summary_limits = {.error_ppm = 100000, 20, 4};

static void write_summary_seeds(Budget *budget)
{
    g_autoptr(Summary) summary = summary_new(&summary_limits, 1);
    summary_add(summary, query_fixtures_get_baskets()->pooled_snapshot->parts[0].segment);
    summary_close_batch(summary, 0);
    Buffer seed = {.budget = budget};
    summary_pack(summary, &seed);
    target_add_seed(&seed);
}

static bool fuzz_summary_decoder(const FuzzInput *input, GError **error)
{
    ByteReader in = byte_reader_from_bytes(input->bytes, input->size);
    g_autoptr(Summary) summary = summary_new(&summary_limits, 1);
    summary_unpack(summary, &in);
    if (in.has_failed)
        return reject_input(error);
    g_autoptr(LossyCounter) items = summary_compute_counter(summary, false, input->budget);
    g_autoptr(LossyCounter) itemsets = summary_compute_counter(summary, true, input->budget);
    if (items != nullptr && itemsets != nullptr)
        lossy_counter_free(lossy_counter_sum(items, itemsets, 5, input->budget));
    reservoir_add(&summary->sample,
                  query_fixtures_get_baskets()->pooled_snapshot->parts[0].segment);
    g_autoptr(Segment) sample = reservoir_to_segment(&summary->sample, input->budget, error);
    return sample != nullptr;
}

static void write_window_patterns_seed(Budget *budget)
{
    g_autoptr(GPtrArray) sites = query_fixtures_create_sites(8, budget);
    g_autoptr(QueryResult) result = query_fixtures_execute(8, sites, budget, nullptr);
    g_autoptr(WindowPatterns) patterns = window_patterns_from_result(result);
    Buffer seed = {.budget = budget};
    window_patterns_pack(patterns, &seed);
    target_add_seed(&seed);
}

static bool fuzz_window_patterns_decoder(const FuzzInput *input, GError **error)
{
    ByteReader in = byte_reader_from_bytes(input->bytes, input->size);
    g_autoptr(WindowPatterns) patterns = window_patterns_unpack(&in, input->budget);
    if (patterns == nullptr)
        return reject_input(error);
    WindowComparison comparison = window_patterns_compare(patterns, patterns, true);
    g_array_unref(comparison.changes);
    return true;
}

static const char *ensure_state_directory(void)
{
    static const StoreSchema store_schema = {"notes", 1, .create_sql = "CREATE TABLE notes(text)"};
    static bool is_created;
    if (!is_created)
        store_free(store_open(sources_get_path(""), &store_schema, nullptr));
    is_created = true;
    return sources_get_path("");
}

static void write_backup_seed(Budget *budget)
{
    Buffer seed = {.budget = budget};
    require(backup_create(ensure_state_directory(), nullptr, &seed, nullptr));
    seed.size -= sizeof(XXH64_canonical_t);
    target_add_seed(&seed);
}

/*
 * Appends a valid checksum to `input` before decoding, because checksum verification would
 * otherwise reject every mutated input.
 */
static bool fuzz_backup_decoder(const FuzzInput *input, GError **error)
{
    XXH64_canonical_t checksum;
    XXH64_canonicalFromHash(&checksum, XXH3_64bits(input->bytes, input->size));
    g_auto(Buffer) backup = {.budget = input->budget};
    buffer_append(&backup, input->bytes, input->size);
    buffer_append(&backup, &checksum, sizeof checksum);
    g_autoptr(GArray) parts = backup_check(&backup, ensure_state_directory(), error);
    return parts != nullptr;
}

const FuzzTarget packed_targets[] = {
    {"result", 3000, fuzz_result_decoder, write_result_seeds},
    {"table", 10000, fuzz_table_decoder, write_table_seed},
    {"batch", 5000, fuzz_batch_decoder, write_batch_seed},
    {"aggregate", 10000, fuzz_aggregate_decoder, write_aggregate_seed},
    {"summary", 3000, fuzz_summary_decoder, write_summary_seeds},
    {"window", 5000, fuzz_window_patterns_decoder, write_window_patterns_seed},
    {"backup", 1000, fuzz_backup_decoder, write_backup_seed},
    {0},
};
