/*
 * Fuzz targets for user-supplied files. For a source file target, the first line of the fuzz input
 * contains the source options, as name=value&...
 */
#include <fcntl.h>

#include "agent/daemon/agent_config.h"
#include "agent/streams/stream_config.h"
#include "common/append/append_pipe.h"
#include "common/dataset/sequence_database.h"
#include "common/privacy/item_catalog.h"
#include "common/query/hierarchy_file.h"
#include "common/soap/server.h"
#include "common/sources/graph_mapping/mapping_reader.h"
#include "common/sources/source.h"
#include "tests/fuzz/target.h"
#include "tests/unit/sources.h"
#include "xml/container_reader.h"
#include "xml/user_table.h"

/* Returns true for options that cannot make the reader access anything but the input file. */
static bool is_parsing_option(const char *option)
{
    static const char *const option_names[] = {
        "member", "sheet", "json-path", "json-orient", "encoding",     "fold-case", "delimiter",
        "header", "bins",  "layout",    "date-order",  "decimal-mark", "where",     nullptr};
    return g_strv_contains(option_names, option) ||
           g_regex_match_simple(
               "-(column|labels?|element|attribute|separator|item|value|ids|syntax|unit)$", option,
               0, 0);
}

/* Checks that no sequence is empty, and that the times of each sequence are strictly ascending. */
static void check_sequences(Snapshot *snapshot, Budget *budget)
{
    g_autoptr(SequenceDatabase) database = sequence_database_new(snapshot, budget, nullptr);
    for (uint32_t i = 0; database != nullptr && i < database->sequence_count; i++) {
        uint32_t end = database->sequence_starts[i + 1];
        require(database->sequence_starts[i] < end);
        for (uint32_t event = database->sequence_starts[i] + 1; event < end; event++)
            require(database->times_us == nullptr ||
                    database->times_us[event - 1] < database->times_us[event]);
    }
}

static void check_snapshot(Snapshot *snapshot, Budget *budget)
{
    check_sequences(snapshot, budget);
    g_autofree uint32_t *counts = g_new0(uint32_t, dictionary_get_size(snapshot->items) + 1);
    for (uint32_t item = 0; item < dictionary_get_size(snapshot->items); item++) {
        require(dictionary_get_length(snapshot->items, item) > 0);
        require(g_utf8_validate_len(dictionary_get_text(snapshot->items, item),
                                    dictionary_get_length(snapshot->items, item), nullptr));
    }
    for (size_t i = 0; i < snapshot->n_parts; i++) {
        const Segment *segment = snapshot->parts[i].segment;
        for (uint32_t position = 0; position < segment->starts[segment->n_baskets]; position++)
            require(++counts[snapshot->parts[i].items[segment->entries[position]]] <=
                    snapshot->n_baskets);
    }
}

static bool read_source(const FuzzInput *input, const char *name, GError **error)
{
    FuzzInput content;
    g_autofree char *line = input_split_first_line(input, &content);
    g_auto(GStrv) settings = g_strsplit(line, "&", -1);
    g_autoptr(SourceSpec) spec = source_spec_new();
    require(source_spec_set(spec, "source", input_write_file(&content, name), nullptr));
    for (GStrv setting = settings; *setting != nullptr; setting++) {
        g_auto(GStrv) pair = g_strsplit(*setting, "=", 2);
        if (pair[0] != nullptr && g_str_is_ascii(pair[0]) && is_parsing_option(pair[0]) &&
            !source_spec_set(spec, pair[0], pair[1], error))
            return false;
    }
    g_autoptr(GPtrArray) parts = source_read(spec, 1, input->budget, error);
    for (guint i = 0; parts != nullptr && i < parts->len; i++)
        check_snapshot(((const SourcePart *)parts->pdata[i])->snapshot, input->budget);
    return parts != nullptr;
}

static bool fuzz_fimi_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.dat", error);
}

static bool fuzz_csv_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.csv", error);
}

static bool fuzz_xml_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.xml", error);
}

static bool fuzz_gspan_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.gspan", error);
}

static bool fuzz_graphml_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.graphml", error);
}

static bool fuzz_arff_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.arff", error);
}

static bool fuzz_spmf_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.spmf", error);
}

static bool fuzz_sdf_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.sdf", error);
}

static bool fuzz_json_reader(const FuzzInput *input, GError **error)
{
    return read_source(input, "in.json", error);
}

static void append_tar_member(GString *archive, const char *path, const char *content)
{
    enum { BLOCK_BYTES = 512, SIZE_OFFSET = 124, CHECKSUM_OFFSET = 148, MAGIC_OFFSET = 257 };
    char header[BLOCK_BYTES] = {};
    g_strlcpy(header, path, 100);
    g_snprintf(header + SIZE_OFFSET, 12, "%011zo", strlen(content));
    g_strlcpy(header + MAGIC_OFFSET, "ustar  ", 8);
    /* The eight bytes of the checksum count as spaces. */
    unsigned checksum = 8 * ' ';
    for (size_t i = 0; i < sizeof header; i++)
        checksum += (uint8_t)header[i];
    g_snprintf(header + CHECKSUM_OFFSET, 8, "%07o", checksum);
    g_string_append(g_string_append_len(archive, header, sizeof header), content);
    while (archive->len % BLOCK_BYTES != 0)
        g_string_append_c(archive, '\0');
}

/*
 * After its options, `input` has alternating member paths and contents, separated by "|". They are
 * packed as tar, because the checksums of a zip archive would reject nearly every mutation.
 */
static bool read_archived_source(const FuzzInput *input, const char *name, GError **error)
{
    FuzzInput content;
    g_autofree char *options = input_split_first_line(input, &content);
    g_auto(GStrv) fields = g_strsplit(content.text, "|", -1);
    g_autoptr(GString) archive = g_string_new(nullptr);
    for (GStrv field = fields; field[0] != nullptr && field[1] != nullptr; field += 2)
        append_tar_member(archive, field[0], field[1]);
    g_string_prepend(g_string_prepend_c(archive, '\n'), options);
    return read_source(
        &(FuzzInput){(const uint8_t *)archive->str, archive->len, archive->str, input->budget},
        name, error);
}

static bool fuzz_archive_reader(const FuzzInput *input, GError **error)
{
    return read_archived_source(input, "in.tar", error);
}

static bool fuzz_xlsx_reader(const FuzzInput *input, GError **error)
{
    return read_archived_source(input, "in.xlsx", error);
}

/* The files of the dataset are separated by "|". The last one is the input of read_source(). */
static bool fuzz_tudataset_reader(const FuzzInput *input, GError **error)
{
    static const char *const file_names[] = {"in_graph_indicator.txt", "in_node_labels.txt",
                                             "in_edge_labels.txt", "in_graph_labels.txt"};
    FuzzInput remaining_input = *input;
    for (size_t i = 0; i < G_N_ELEMENTS(file_names); i++) {
        const char *separator = memchr(remaining_input.text, '|', remaining_input.size);
        size_t size = separator != nullptr ? (size_t)(separator - remaining_input.text) : 0;
        const char *path = input_write_file(
            &(FuzzInput){.text = remaining_input.text, .size = size}, file_names[i]);
        /* An empty section denotes an absent file. */
        if (size == 0)
            (void)remove(path);
        remaining_input.text += size + (separator != nullptr);
        remaining_input.size -= size + (separator != nullptr);
    }
    return read_source(&remaining_input, "in_A.txt", error);
}

/* Fuzzes the auxiliary files of a source. The first line names the file kind. */
static bool fuzz_auxiliary_file(const FuzzInput *input, GError **error)
{
    FuzzInput content;
    g_autofree char *kind = input_split_first_line(input, &content);
    const char *path = input_write_file(&content, "companion.csv");
    if (g_str_equal(kind, "hierarchy")) {
        g_autoptr(Hierarchy) hierarchy = hierarchy_read(path, input->budget, error);
        return hierarchy != nullptr;
    }
    if (g_str_equal(kind, "catalogue")) {
        g_autoptr(Snapshot) catalog = item_catalog_read(path, true, input->budget, error);
        return catalog != nullptr;
    }
    static const char graphs[] = "t # 0\nv 0 a\nv 1 b\ne 0 1 c\nt # 1\nv 0 a\n";
    g_autoptr(SourceSpec) spec = source_spec_new();
    source_spec_set(
        spec, "source",
        input_write_file(&(FuzzInput){.text = graphs, .size = strlen(graphs)}, "two.gspan"),
        nullptr);
    source_spec_set(spec, g_str_equal(kind, "codes") ? "code-map" : "categories", path, nullptr);
    g_autoptr(GPtrArray) parts = source_read(spec, 1, input->budget, error);
    return parts != nullptr;
}

static bool on_container_start([[maybe_unused]] void *context, [[maybe_unused]] const char *name,
                               [[maybe_unused]] GError **error)
{
    return true;
}

static void on_container_end([[maybe_unused]] void *context)
{
}

static bool on_version(void *budget, [[maybe_unused]] Provenance *provenance,
                       ContainerContent *content, GError **error)
{
    return content->result != nullptr ? target_check_result_outputs(content->result, error)
                                      : target_check_table_outputs(content->table, budget, error);
}

static TextFile *open_text_file(const FuzzInput *input, GError **error)
{
    return text_file_open(input_write_file(input, "text"), "text", (TextOptions){0}, input->budget,
                          error);
}

static bool fuzz_container_reader(const FuzzInput *input, GError **error)
{
    g_autoptr(TextFile) file = open_text_file(input, error);
    return file != nullptr &&
           container_read(
               file,
               &(ContainerVisitor){on_container_start, on_container_end, on_version, input->budget},
               input->budget, error);
}

static bool fuzz_statistics_reader(const FuzzInput *input, GError **error)
{
    g_autoptr(TextFile) file = open_text_file(input, error);
    g_autoptr(DataTable) table =
        file != nullptr ? user_table_read(file, input->budget, error) : nullptr;
    return target_check_table_outputs(table, input->budget, error);
}

static bool fuzz_config_reader(const FuzzInput *input, GError **error)
{
    g_autoptr(ConfigFile) file = config_file_read(input_write_file(input, "in.conf"), error);
    ServerSettings server = {0};
    StreamConfig streams = {0};
    bool ok = file != nullptr && settings_check_sections(file, agent_sections, error) &&
              settings_read_unnamed_section(server_settings, file, "server", &server, error) &&
              stream_config_read(&streams, file, error);
    settings_clear(server_settings, &server);
    stream_config_clear(&streams);
    return ok;
}

static bool fuzz_mapping_reader(const FuzzInput *input, GError **error)
{
    g_autoptr(Mapping) mapping = mapping_read(input_write_file(input, "in.mapping"), "in", error);
    return mapping != nullptr;
}

/* Checks that a batch serialized by the writer can be decoded again. */
static bool on_batch(void *budget, EventBatch *owned_batch, GError **error)
{
    g_autoptr(EventBatch) batch = owned_batch;
    g_autoptr(BatchWriter) writer = batch_writer_new(budget);
    require(batch == nullptr ||
            batch_writer_add_all(writer, batch->bytes.data, batch->bytes.size, nullptr) ||
            budget_is_stopped(budget));
    return budget_check(budget, error);
}

/*
 * Fuzzes the event readers. The first line of `input` selects the input mode: "file", "pipe" or
 * "words".
 */
static bool fuzz_event_reader(const FuzzInput *input, GError **error)
{
    FuzzInput content;
    g_autofree char *mode = input_split_first_line(input, &content);
    EventFormat format = {.key_column = "key",
                          .time_column = "time",
                          .item_columns = (char *[]){"item", nullptr},
                          .field_columns = (char *[]){"amount", nullptr},
                          .item_separator = "|",
                          .filter_conditions = (char *[]){"item!=test", nullptr}};
    BatchSink sink = {on_batch, input->budget};
    int fd = open(input_write_file(&content, "events"), O_RDONLY | O_CLOEXEC);
    if (g_str_equal(mode, "file"))
        return append_reader_read_events(fd, "events", nullptr, &format, &sink, input->budget,
                                         error);
    g_auto(AppendPipe) pipe = {fd, "events", {.budget = input->budget}, false};
    return append_pipe_send_lines(&pipe, g_str_equal(mode, "pipe") ? &format : &(EventFormat){0},
                                  &sink, error);
}

const FuzzTarget file_targets[] = {
    {"fimi", 3000, fuzz_fimi_reader, nullptr},
    {"csv", 3000, fuzz_csv_reader, nullptr},
    {"xml", 3000, fuzz_xml_reader, nullptr},
    {"gspan", 3000, fuzz_gspan_reader, nullptr},
    {"graphml", 3000, fuzz_graphml_reader, nullptr},
    {"arff", 3000, fuzz_arff_reader, nullptr},
    {"spmf", 3000, fuzz_spmf_reader, nullptr},
    {"sdf", 3000, fuzz_sdf_reader, nullptr},
    {"tudataset", 2000, fuzz_tudataset_reader, nullptr},
    {"records", 3000, fuzz_json_reader, nullptr},
    {"archive", 1500, fuzz_archive_reader, nullptr},
    {"xlsx", 1000, fuzz_xlsx_reader, nullptr},
    {"companion", 3000, fuzz_auxiliary_file, nullptr},
    {"container", 3000, fuzz_container_reader, nullptr},
    {"statistics", 2000, fuzz_statistics_reader, nullptr},
    {"config", 3000, fuzz_config_reader, nullptr},
    {"mapping", 3000, fuzz_mapping_reader, nullptr},
    {"events", 3000, fuzz_event_reader, nullptr},
    {0},
};
