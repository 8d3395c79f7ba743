/* common/sources/graphml_file.c: reads graphs from a GraphML document. */
#include "common/base/error.h"
#include "common/dataset/graph_builder.h"
#include "common/sources/file_format.h"
#include "xml/graphml_reader.h"

typedef struct {
    const TextFile *file;
    const ReadContext *read_context;
    GraphBuilder *graphs;
    bool has_vertices, has_vertex_labels;
} GraphmlJob;

static bool add_vertex(void *context, Cell id, Cell label, GError **error)
{
    GraphmlJob *job = context;
    job->has_vertices = true;
    job->has_vertex_labels |= label.length > 0;
    return graph_builder_add_vertex(job->graphs, id, label, error);
}

static bool add_edge(void *job, Cell from, Cell to, Cell label, uint64_t line, GError **error)
{
    return graph_builder_add_edge(((GraphmlJob *)job)->graphs, from, to, label, line, error);
}

static bool end_graph(void *job, uint64_t *line, GError **error)
{
    return graph_builder_end_graph(((GraphmlJob *)job)->graphs, line, error);
}

static bool read_document(void *context, [[maybe_unused]] size_t index,
                          [[maybe_unused]] size_t n_parts, SegmentBuilder *builder, GError **error)
{
    GraphmlJob *job = context;
    GraphLabelRules label_rules = job->read_context->rules.graph_label_rules;
    g_autoptr(GraphBuilder) graphs = graph_builder_new(builder);
    job->graphs = graphs;
    GraphmlSink sink = {source_option_get_string(job->read_context->spec, SETTING_VERTEX_LABEL),
                        source_option_get_string(job->read_context->spec, SETTING_EDGE_LABEL),
                        add_vertex,
                        add_edge,
                        end_graph,
                        job,
                        label_rules.uses_vertex_ids,
                        label_rules.ignores_edge_labels,
                        source_spec_uses_legacy_rules(job->read_context->spec)};
    return graphml_read(job->file, &sink, job->read_context->budget, error);
}

static GPtrArray *read_file(const TextFile *file, ReadContext *read_context, GError **error)
{
    if (file->begin == file->end) {
        error_set(error, ERROR_BAD_DATA, "%s is empty", file->name);
        return nullptr;
    }
    GraphmlJob job = {.file = file, .read_context = read_context};
    Snapshot *snapshot = read_context_read_parts(read_context, 1, read_document, &job, error);
    if (snapshot != nullptr && job.has_vertices && !job.has_vertex_labels &&
        !read_context->rules.graph_label_rules.uses_vertex_ids)
        g_ptr_array_add(snapshot->notes,
                        g_strdup("the vertices have no labels; to label them, specify "
                                 "--vertex-label KEY or --vertex-ids-as-labels"));
    return read_context_wrap_snapshot(snapshot);
}

/* The extension counts as a signature, so that it takes precedence over an XML declaration. */
static FormatMatch detect_format(const FormatProbe *probe)
{
    return file_format_has_extension(probe->file->name, ".graphml") ||
                   (*probe->text == '<' &&
                    g_regex_match_simple("<(\\w+:)?graphml[\\s>]", probe->text, G_REGEX_RAW, 0))
               ? FORMAT_MATCH_SIGNATURE
               : FORMAT_MATCH_NONE;
}

const FileFormat graphml_file_format = {.display_name = "GraphML",
                                        .extensions = (const char *const[]){".graphml", nullptr},
                                        .detect = detect_format,
                                        .content = CONTENT_GRAPHS,
                                        .read = read_file};
