#include "common/mining/graphs/graph_xml.h"

#include "common/base/error.h"
#include "common/formats/soap_markup.h"
#include "common/mining/graphs/graph_storage.h"
#include "common/mining/graphs/graph_text.h"

enum { PART_VERTEX = PART_FIRST_CUSTOM, PART_EDGE, PART_CATEGORY_COUNT };

/* The graph pattern that is being read. `graph` points into the other members. */
typedef struct {
    GraphBuffer graph_buffer;
    Graph graph;
    uint32_t category_counts[GRAPH_MAX_CATEGORIES];
    uint32_t n_category_counts;
} GraphReadState;

static bool read_root_attributes(QueryResult *result, const Tag *tag, GError **error)
{
    if (!tag_has_attribute(tag, "tests"))
        return true;
    Categories *categories = graph_storage_get(result)->list->categories = g_new0(Categories, 1);
    return tag_parse_uint64(tag, "tests", INT64_MAX, &categories->n_tests, error);
}

static bool check_label(const char *label, GError **error)
{
    return strlen(label) <= GRAPH_LABEL_MAX_BYTES ||
           error_set(error, ERROR_BAD_DATA, "a label exceeds the maximum length of a graph label");
}

static bool start_category_count(const Categories *categories, const GraphReadState *state,
                                 const Tag *tag, GError **error)
{
    g_autofree char *name = tag_dup_value(tag, "category");
    return (categories != nullptr && state->n_category_counts < categories->length &&
            g_strcmp0(name, categories->entries[state->n_category_counts].name) == 0) ||
           error_set(error, ERROR_BAD_DATA,
                     "the counts by category are not in the order of the categories");
}

static bool end_category_count(GraphReadState *state, const char *text, GError **error)
{
    g_autofree char *digits = g_strstrip(g_strdup(text));
    guint64 count = 0;
    if (!g_ascii_string_to_unsigned(digits, 10, 0, INT32_MAX, &count, nullptr))
        return error_set(error, ERROR_BAD_DATA,
                         "category count \"%.40s\" is not a non-negative integer", digits);
    state->category_counts[state->n_category_counts++] = (uint32_t)count;
    return true;
}

static bool add_vertex(QueryResult *result, GraphReadState *state, const char *text, GError **error)
{
    if (state->graph.n_vertices == PATTERN_MAX_VERTICES)
        return error_set(error, ERROR_BAD_DATA, "a pattern exceeds the limit of %d vertices",
                         PATTERN_MAX_VERTICES);
    return pattern_codec_intern_item(result, text,
                                     &state->graph_buffer.labels[state->graph.n_vertices++], error);
}

static bool start_edge(GraphReadState *state, const Tag *tag, GError **error)
{
    if (state->graph.n_vertices == 0)
        return error_set(error, ERROR_BAD_DATA, "a pattern's vertices must precede its edges");
    if (state->graph.n_edges == PATTERN_MAX_EDGES)
        return error_set(error, ERROR_BAD_DATA, "a pattern exceeds the limit of %d edges",
                         PATTERN_MAX_EDGES);
    GraphEdge *edge = &state->graph_buffer.edges[state->graph.n_edges];
    return tag_parse_uint32(tag, "from", state->graph.n_vertices - 1, &edge->from, error) &&
           tag_parse_uint32(tag, "to", state->graph.n_vertices - 1, &edge->to, error);
}

static bool end_graph(QueryResult *result, GraphReadState *state, GError **error)
{
    if (state->graph.n_edges == 0 || state->graph.count == 0)
        return error_set(error, ERROR_BAD_DATA,
                         "a graph pattern has %u edges and count %u; both must be at least 1",
                         state->graph.n_edges, state->graph.count);
    const Categories *categories = query_result_get_categories(result);
    state->graph.category_counts = categories != nullptr ? state->category_counts : nullptr;
    if (categories != nullptr && (state->n_category_counts != categories->length ||
                                  !categories_has_valid_counts(categories, &state->graph)))
        return error_set(error, ERROR_BAD_DATA,
                         "a graph pattern must have one count per category, each within the "
                         "category's size, that sum to its count of %u",
                         state->graph.count);
    state->n_category_counts = 0;
    return graph_list_add(graph_storage_get(result)->list, &state->graph) ||
           budget_check(result->budget, error);
}

static bool start_element(PatternReader *reader, int element, const Tag *tag, GError **error)
{
    GraphReadState *state = reader->codec_state;
    if (element == PART_PATTERN)
        state->graph = (Graph){state->graph_buffer.labels, state->graph_buffer.edges,
                               .count = reader->counts.joint_count};
    if (element == PART_CATEGORY_COUNT)
        return start_category_count(query_result_get_categories(reader->result), state, tag, error);
    return element != PART_EDGE || start_edge(state, tag, error);
}

static bool end_element(PatternReader *reader, int element, const char *text, GError **error)
{
    GraphReadState *state = reader->codec_state;
    switch (element) {
    case PART_VERTEX:
        return add_vertex(reader->result, state, text, error);
    case PART_EDGE:
        return pattern_codec_intern_item(
            reader->result, text, &state->graph_buffer.edges[state->graph.n_edges++].label, error);
    case PART_CATEGORY_COUNT:
        return end_category_count(state, text, error);
    default:
        return end_graph(reader->result, state, error);
    }
}

static void renumber_labels(QueryResult *result, const uint32_t *new_item_ids)
{
    const GraphList *list = graph_storage_get(result)->list;
    for (const Graph *graph = list->graphs; graph != list->graphs + list->length; graph++) {
        for (uint32_t i = 0; i < graph->n_vertices; i++)
            ((uint32_t *)graph->labels)[i] = new_item_ids[graph->labels[i]];
        for (uint32_t i = 0; i < graph->n_edges; i++)
            ((GraphEdge *)graph->edges)[i].label = new_item_ids[graph->edges[i].label];
    }
}

static void put_classification(Buffer *out, const Categories *categories,
                               const PatternRecord *record)
{
    soap_markup_put_text(out, ELEMENT_TAGS("category"),
                         categories->entries[record->category_score.category].name);
    soap_markup_put_double(out, ELEMENT_TAGS("interestingness"),
                           record->category_score.interestingness);
    soap_markup_put_double(out, ELEMENT_TAGS("adjustedP"),
                           column_get_value(&(Column){.kind = COLUMN_ADJUSTED_P}, record));
    for (uint32_t c = 0; c < categories->length; c++) {
        soap_markup_put_text(out, FIRST_CHILD_TAGS("categoryCount", "category"),
                             categories->entries[c].name);
        soap_markup_put_integer(out, LAST_CHILD_TAGS("categoryCount", "count"),
                                record->category_counts[c]);
    }
}

static void put_graphs(Buffer *out, const QueryResult *result, size_t offset, size_t count)
{
    static const GraphFormats templates = {"<fm:vertex>$l</fm:vertex>",
                                           "<fm:edge><fm:source>$v</fm:source><fm:target>$w</"
                                           "fm:target><fm:label>$l</fm:label></fm:edge>",
                                           "", escape_xml};
    g_autoptr(ListFormatter) text = graph_text_new(result, templates, out->budget);
    for (size_t i = offset; i < offset + count && !budget_is_stopped(out->budget); i++) {
        PatternRecord record;
        columns_load_record(result, i, &record);
        soap_markup_put_markup(out, OPEN_TAG("graph"));
        text->append_list(text, COLUMN_VERTICES, i, out);
        text->append_list(text, COLUMN_EDGES, i, out);
        soap_markup_put_integer(out, ELEMENT_TAGS("count"), record.rule.counts.joint_count);
        soap_markup_put_double(out, ELEMENT_TAGS("support"),
                               measure_compute(MEASURE_SUPPORT, &record.rule.counts));
        if (record.category_counts != nullptr)
            put_classification(out, query_result_get_categories(result), &record);
        soap_markup_put_markup(out, CLOSE_TAG("graph"));
    }
}

const PatternXmlCodec graph_xml_codec = {
    .grammar = (const GrammarRule[]){{PART_PATTERN, "edge", PART_EDGE, true},
                                     {PART_PATTERN, "vertex", PART_VERTEX, true},
                                     {PART_PATTERN, "category_count", PART_CATEGORY_COUNT, true},
                                     {}},
    .state_size = sizeof(GraphReadState),
    .read_root_attributes = read_root_attributes,
    .check_item = check_label,
    .start_element = start_element,
    .end_element = end_element,
    .renumber_items = renumber_labels,
    .put_soap_elements = put_graphs,
};
