/*
 * Morris et al., "TUDataset: a collection of benchmark datasets for learning with graphs" (2020).
 * Vertices are numbered from 1 across all graphs. Line i of the graph indicator and of the vertex
 * labels describes vertex i, and line i of the edge labels describes line i of the edge list.
 */
#include "common/sources/tudataset.h"

#include <xxhash.h>

#include "common/dataset/graph_builder.h"
#include "common/dataset/graph_store.h"
#include "common/graph/graph.h"
#include "common/sources/file_source.h"
#include "common/text/line_reader.h"

/* The integers of one TUDataset file: two per line for the edge list, otherwise one per line. */
typedef struct {
    uint32_t *values;
    size_t length, capacity;
    Dictionary *texts; /* For a label file, the labels to which `values` refer; else nullptr. */
} ValueColumn;

typedef struct {
    const ReadContext *read_context;
    ValueColumn columns[N_TUDATASET_FILES];
    uint32_t n_graphs;
    bool is_symmetric, has_categories;
} Tudataset;

/* The indexes of the vertices or edges of each graph. */
typedef struct {
    uint32_t *indexes;
    uint32_t *ends; /* The end offset in `indexes` for each graph. */
} GraphGroups;

static bool append_value(ValueColumn *column, uint32_t value, Budget *budget, GError **error)
{
    if (column->length == INT32_MAX)
        return error_set(error, ERROR_BAD_DATA,
                         "the file exceeds the limit of %d values; split the data into several "
                         "sites",
                         INT32_MAX);
    if (!budget_grow(budget, &column->values, &column->capacity, column->length + 1, sizeof value))
        return budget_check(budget, error);
    column->values[column->length++] = value;
    return true;
}

/* Parses `text` as an id from 1 to `max_id`, and sets `*index` to that id minus one. */
static bool parse_id(Cell text, uint64_t max_id, uint32_t *index)
{
    uint64_t id = 0;
    bool is_valid = cell_parse_unsigned(text, &id) && id >= 1 && id <= max_id;
    *index = (uint32_t)(id - 1);
    return is_valid;
}

static bool add_edge_line(Tudataset *dataset, Cell line, GError **error)
{
    const ValueColumn *graph_indexes = &dataset->columns[TUDATASET_GRAPH_INDICATOR];
    size_t from_length = MIN(strcspn(line.text, ", \t"), line.length);
    size_t to_offset = MIN(from_length + strspn(line.text + from_length, ", \t"), line.length);
    uint32_t from = 0;
    uint32_t to = 0;
    if (!parse_id((Cell){line.text, from_length}, graph_indexes->length, &from) ||
        !parse_id((Cell){line.text + to_offset, line.length - to_offset}, graph_indexes->length,
                  &to))
        return error_set(error, ERROR_BAD_DATA,
                         "an edge must be two comma-separated vertex ids, each from 1 to the "
                         "number of lines of the graph indicator file");
    if (graph_indexes->values[from] != graph_indexes->values[to])
        return error_set(error, ERROR_BAD_DATA,
                         "the edge connects vertices that the graph indicator file assigns to "
                         "different graphs");
    Budget *budget = dataset->read_context->budget;
    return append_value(&dataset->columns[TUDATASET_EDGES], from, budget, error) &&
           append_value(&dataset->columns[TUDATASET_EDGES], to, budget, error);
}

static bool add_line(Tudataset *dataset, TudatasetFileKind kind, Cell line, GError **error)
{
    Budget *budget = dataset->read_context->budget;
    ValueColumn *column = &dataset->columns[kind];
    uint32_t value = 0;
    if (kind == TUDATASET_EDGES)
        return add_edge_line(dataset, line, error);
    if (kind != TUDATASET_GRAPH_INDICATOR) {
        value = dictionary_add(column->texts, line.text, line.length);
        return budget_check(budget, error) && append_value(column, value, budget, error);
    }
    if (!parse_id(line, INT32_MAX, &value))
        return error_set(error, ERROR_BAD_DATA, "a graph id must be an integer from 1 to %d",
                         INT32_MAX);
    dataset->n_graphs = MAX(dataset->n_graphs, value + 1);
    return append_value(column, value, budget, error);
}

static bool read_lines(Tudataset *dataset, TudatasetFileKind kind, const TextFile *file,
                       GError **error)
{
    g_auto(LineReader) reader =
        line_reader_from_range(file, file->begin, file->end, dataset->read_context->budget);
    for (Cell line; line_reader_read_line(&reader, &line, error);) {
        if (line.text == nullptr)
            return true;
        line = cell_trim(line);
        if (line.length > 0 && !add_line(dataset, kind, line, error)) {
            if (!budget_is_stopped(dataset->read_context->budget))
                error_append_cell(error, "line", line);
            break;
        }
    }
    return line_reader_add_error_location(&reader, error);
}

static bool check_line_count(const Tudataset *dataset, TudatasetFileKind kind, const char *name,
                             GError **error)
{
    size_t n_vertices = dataset->columns[TUDATASET_GRAPH_INDICATOR].length;
    if (kind == TUDATASET_GRAPH_INDICATOR)
        return dataset->n_graphs <= n_vertices ||
               error_set(error, ERROR_BAD_DATA,
                         "%s: the highest graph id exceeds the number of vertices; number the "
                         "graphs consecutively from 1",
                         name);
    size_t expected_count = kind == TUDATASET_VERTEX_LABELS ? n_vertices
                            : kind == TUDATASET_GRAPH_LABELS
                                ? dataset->n_graphs
                                : dataset->columns[TUDATASET_EDGES].length / 2;
    return kind == TUDATASET_EDGES || dataset->columns[kind].length == expected_count ||
           error_set(error, ERROR_BAD_DATA,
                     "%s must have one label for each %s, but has too %s lines", name,
                     kind == TUDATASET_VERTEX_LABELS  ? "line of the graph indicator file"
                     : kind == TUDATASET_GRAPH_LABELS ? "graph"
                                                      : "line of the edge list",
                     dataset->columns[kind].length < expected_count ? "few" : "many");
}

static uint32_t get_label_id(const ValueColumn *labels, size_t index)
{
    return labels->texts != nullptr ? labels->values[index] : 0;
}

static Cell get_label(const ValueColumn *labels, size_t index)
{
    return cell_from_string(
        labels->texts != nullptr ? dictionary_get_text(labels->texts, labels->values[index]) : "");
}

static uint64_t hash_edge(uint32_t from, uint32_t to, uint32_t label)
{
    const uint32_t fields[] = {from, to, label};
    return XXH3_64bits(fields, sizeof fields);
}

/* Returns whether each edge is listed as often as its reverse, with the same label. */
static bool is_edge_list_symmetric(const Tudataset *dataset)
{
    const ValueColumn *endpoints = &dataset->columns[TUDATASET_EDGES];
    uint64_t hash_balance = 0;
    for (size_t edge = 0; edge < endpoints->length / 2; edge++) {
        uint32_t from = endpoints->values[2 * edge];
        uint32_t to = endpoints->values[2 * edge + 1];
        uint32_t label = get_label_id(&dataset->columns[TUDATASET_EDGE_LABELS], edge);
        hash_balance += hash_edge(from, to, label) - hash_edge(to, from, label);
    }
    return hash_balance == 0;
}

static void graph_groups_clear(GraphGroups *groups)
{
    budget_free(groups->indexes);
    budget_free(groups->ends);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GraphGroups, graph_groups_clear)

/* Groups the vertices or, if `is_edge_grouping`, the edges by graph, with a counting sort. */
static bool group_by_graph(const Tudataset *dataset, bool is_edge_grouping, GraphGroups *groups)
{
    const ValueColumn *graph_indexes = &dataset->columns[TUDATASET_GRAPH_INDICATOR];
    const ValueColumn *endpoints = &dataset->columns[TUDATASET_EDGES];
    size_t n_elements = is_edge_grouping ? endpoints->length / 2 : graph_indexes->length;
    Budget *budget = dataset->read_context->budget;
    groups->indexes = budget_alloc(budget, n_elements, sizeof *groups->indexes);
    groups->ends = budget_alloc0(budget, (size_t)dataset->n_graphs + 1, sizeof *groups->ends);
    if (groups->indexes == nullptr || groups->ends == nullptr)
        return false;
    for (size_t i = 0; i < n_elements; i++)
        groups->ends[graph_indexes->values[is_edge_grouping ? endpoints->values[2 * i] : i] + 1]++;
    for (uint32_t graph = 0; graph < dataset->n_graphs; graph++)
        groups->ends[graph + 1] += groups->ends[graph];
    for (size_t i = 0; i < n_elements; i++) {
        uint32_t graph = graph_indexes->values[is_edge_grouping ? endpoints->values[2 * i] : i];
        groups->indexes[groups->ends[graph]++] = (uint32_t)i;
    }
    return true;
}

static bool add_edge(const Tudataset *dataset, uint32_t edge, GraphBuilder *graphs, GError **error)
{
    const uint32_t *endpoints = &dataset->columns[TUDATASET_EDGES].values[2 * (size_t)edge];
    char from[GRAPH_VERTEX_ID_BYTES];
    char to[GRAPH_VERTEX_ID_BYTES];
    return (dataset->is_symmetric && endpoints[0] > endpoints[1]) ||
           graph_builder_add_edge(graphs, graph_format_vertex_id(endpoints[0] + 1, from),
                                  graph_format_vertex_id(endpoints[1] + 1, to),
                                  get_label(&dataset->columns[TUDATASET_EDGE_LABELS], edge), 0,
                                  error);
}

static bool build_graphs(void *context, [[maybe_unused]] size_t index,
                         [[maybe_unused]] size_t n_parts, SegmentBuilder *builder, GError **error)
{
    const Tudataset *dataset = context;
    g_autoptr(GraphBuilder) graphs = graph_builder_new(builder);
    builder->graphs->is_undirected =
        dataset->is_symmetric && dataset->columns[TUDATASET_EDGES].length > 0;
    g_auto(GraphGroups) vertices = {};
    g_auto(GraphGroups) edges = {};
    if (!group_by_graph(dataset, false, &vertices) || !group_by_graph(dataset, true, &edges))
        return budget_check(builder->budget, error);
    bool ok = true;
    uint32_t vertex_offset = 0;
    uint32_t edge_offset = 0;
    for (uint32_t graph = 0; ok && graph < dataset->n_graphs; graph++) {
        for (; ok && vertex_offset < vertices.ends[graph]; vertex_offset++) {
            uint32_t vertex = vertices.indexes[vertex_offset];
            char id[GRAPH_VERTEX_ID_BYTES];
            ok = graph_builder_add_vertex(
                graphs, graph_format_vertex_id(vertex + 1, id),
                get_label(&dataset->columns[TUDATASET_VERTEX_LABELS], vertex), error);
        }
        for (; ok && edge_offset < edges.ends[graph]; edge_offset++)
            ok = add_edge(dataset, edges.indexes[edge_offset], graphs, error);
        ok = ok &&
             (!dataset->has_categories ||
              graph_builder_set_category(
                  graphs, get_label(&dataset->columns[TUDATASET_GRAPH_LABELS], graph), error)) &&
             graph_builder_end_graph(graphs, &(uint64_t){}, error);
    }
    if (!ok)
        g_prefix_error(error, "%s: ", dataset->read_context->name);
    return ok;
}

static Snapshot *build_snapshot(Tudataset *dataset, GError **error)
{
    const Dictionary *graph_labels = dataset->columns[TUDATASET_GRAPH_LABELS].texts;
    dataset->has_categories =
        graph_labels != nullptr && dictionary_get_size(graph_labels) <= GRAPH_MAX_CATEGORIES;
    dataset->is_symmetric = is_edge_list_symmetric(dataset);
    Snapshot *snapshot =
        read_context_read_parts(dataset->read_context, 1, build_graphs, dataset, error);
    if (snapshot == nullptr)
        return nullptr;
    ReadReport *report = snapshot->read_report =
        read_report_new(dataset->read_context->name, tudataset_file_format.display_name);
    report->n_baskets = snapshot->n_baskets;
    report->has_graphs = true;
    if (dataset->has_categories)
        read_report_add_detail(report, "graph labels as categories");
    if (dataset->is_symmetric)
        read_report_add_detail(report, "each pair of opposite edges as one undirected edge");
    else
        g_ptr_array_add(snapshot->notes,
                        g_strdup("not every edge is listed in both directions, so each line was "
                                 "read as one directed edge"));
    if (graph_labels != nullptr && !dataset->has_categories)
        g_ptr_array_add(snapshot->notes,
                        g_strdup_printf("the graph labels were not read as categories, because "
                                        "they exceed the limit of %d distinct values",
                                        GRAPH_MAX_CATEGORIES));
    return snapshot;
}

GPtrArray *tudataset_read(const TudatasetFiles *files, TudatasetOpener open_file,
                          void *open_context, const ReadContext *read_context, GError **error)
{
    /* Each file is validated against the files before it. */
    static constexpr TudatasetFileKind read_order[] = {
        TUDATASET_GRAPH_INDICATOR, TUDATASET_EDGES, TUDATASET_VERTEX_LABELS, TUDATASET_EDGE_LABELS,
        TUDATASET_GRAPH_LABELS};
    bool has_category_file =
        source_option_get_string(read_context->spec, SETTING_CATEGORIES) != nullptr;
    Tudataset dataset = {.read_context = read_context};
    bool ok = file_source_check_options(&tudataset_file_format, read_context->spec, error);
    for (size_t i = 0; ok && i < G_N_ELEMENTS(read_order); i++) {
        TudatasetFileKind kind = read_order[i];
        if (files->paths[kind] == nullptr || (kind == TUDATASET_GRAPH_LABELS && has_category_file))
            continue;
        if (kind >= TUDATASET_VERTEX_LABELS)
            dataset.columns[kind].texts = dictionary_new(read_context->budget);
        g_autoptr(TextFile) file = open_file(open_context, files->paths[kind], error);
        ok = file != nullptr && read_lines(&dataset, kind, file, error) &&
             check_line_count(&dataset, kind, file->name, error);
    }
    Snapshot *snapshot = ok ? build_snapshot(&dataset, error) : nullptr;
    for (TudatasetFileKind kind = 0; kind < N_TUDATASET_FILES; kind++) {
        budget_free(dataset.columns[kind].values);
        dictionary_free(dataset.columns[kind].texts);
    }
    return read_context_wrap_snapshot(snapshot);
}

static FormatMatch detect_format(const FormatProbe *probe)
{
    return tudataset_files_detect(probe->file->name, probe->text) ? FORMAT_MATCH_CONTENT
                                                                  : FORMAT_MATCH_NONE;
}

typedef struct {
    const TextFile *archive;
    const ReadContext *read_context;
} MemberOpener;

static TextFile *open_archive_member(void *context, const char *path, GError **error)
{
    const MemberOpener *opener = context;
    return text_file_open_member(opener->archive, path,
                                 read_context_get_text_options(opener->read_context),
                                 opener->read_context->budget, error);
}

/* Stores in `files` the dataset that consists of the archive member `file` and its siblings. */
static bool find_archived_files(const TextFile *file, Budget *budget, TudatasetFiles *files)
{
    g_autoptr(GPtrArray) paths =
        file->archive != nullptr && g_str_has_suffix(file->member_path, "_A.txt")
            ? text_file_list_members(file->archive, budget, nullptr)
            : nullptr;
    if (paths == nullptr)
        return false;
    g_autofree char *prefix =
        g_strndup(file->member_path, strlen(file->member_path) - strlen("A.txt"));
    g_autoptr(GPtrArray) sibling_paths = g_ptr_array_new();
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        bool is_other_edge_list =
            g_str_has_suffix(path, "_A.txt") && strcmp(path, file->member_path) != 0;
        if (g_str_has_prefix(path, prefix) && !is_other_edge_list)
            g_ptr_array_add(sibling_paths, paths->pdata[i]);
    }
    g_ptr_array_add(sibling_paths, nullptr);
    return tudataset_files_select((const char *const *)sibling_paths->pdata, files) == 1;
}

/* Reads a dataset from an archive. A local directory is read by local_files_read() instead. */
static GPtrArray *read_archived_dataset(const TextFile *file, ReadContext *read_context,
                                        GError **error)
{
    g_auto(TudatasetFiles) files = {};
    if (find_archived_files(file, read_context->budget, &files))
        return tudataset_read(&files, open_archive_member,
                              &(MemberOpener){file->archive, read_context}, read_context, error);
    error_set(error, ERROR_BAD_DATA,
              "%s is one file of a TUDataset, which requires both NAME_A.txt and "
              "NAME_graph_indicator.txt; specify a local directory or a zip archive that contains "
              "both, or --source-format csv for a file of baskets",
              file->name);
    return nullptr;
}

const FileFormat tudataset_file_format = {.display_name = "TUDataset",
                                          .detect = detect_format,
                                          .content = CONTENT_GRAPHS,
                                          .read = read_archived_dataset};
