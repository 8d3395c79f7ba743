#include "xml/graphml_reader.h"

#include "common/base/error.h"
#include "common/base/item.h"
#include "common/text/libxml_api.h"
#include "xml/push_parser.h"

enum { MAX_KEYS = 10000, MAX_DEPTH = 256, MAX_TEXT_BYTES = 4 * ITEM_MAX_BYTES };
/* The nesting depths of the GraphML elements that the reader handles. */
enum { IN_ROOT = 1, IN_GRAPH, IN_NODE_OR_EDGE, IN_DATA };

typedef enum { DOMAIN_NODE, DOMAIN_EDGE, N_DOMAINS } KeyDomain;

/* The priority of a key as a candidate for the label key. */
typedef enum {
    PRIORITY_NONE,
    PRIORITY_ANY,
    PRIORITY_TYPE,
    PRIORITY_GRAPHICS,
    PRIORITY_LABEL
} KeyPriority;

typedef struct {
    char *id, *name;
    bool applies_to_domain[N_DOMAINS];
    bool is_floating_point; /* True for float and double keys, such as weights and coordinates. */
    bool is_graphics;       /* True for yEd graphics, which store the label in a child element. */
    GString *default_value;
} GraphmlKey;

typedef struct {
    GHashTable *ids; /* The ids of the label keys. Some writers declare one key per value type. */
    const GraphmlKey *key;     /* One of the label keys, or nullptr if there are no labels. */
    const char *requested_key; /* The key that the sink requests, or nullptr. */
    bool is_ignored;           /* Whether the sink ignores these labels. */
    bool is_ambiguous;         /* Whether several declared keys have the highest priority. */
    /*
     * Whether an element had a label without a key declaration, as in Neo4j's exports. Such labels
     * take precedence over the declared keys.
     */
    bool has_undeclared_labels;
} LabelKeys;

typedef struct {
    PushParser parser;
    const GraphmlSink *sink;
    GPtrArray *keys;
    LabelKeys label_keys[N_DOMAINS];
    bool are_keys_selected;
    unsigned depth;
    bool in_key, in_graph, in_node_or_edge, in_label;
    KeyDomain domain; /* Whether the open element is a node or an edge. */
    GString *endpoints[2], *label;
    bool has_label;
    uint64_t line;
    GString *text; /* Receives character data while `depth` equals `text_depth`. */
    unsigned text_depth;
} GraphmlScanner;

static const char *const domain_names[N_DOMAINS] = {"node", "edge"};

/* Returns the trimmed value of attribute `name`, or an empty cell if it is missing. */
static Cell get_attribute(const Tag *tag, const char *name)
{
    return cell_trim(tag_get_value(tag, name));
}

static void free_key(void *data)
{
    GraphmlKey *key = data;
    g_free(key->id);
    g_free(key->name);
    g_string_free(key->default_value, TRUE);
    g_free(key);
}

static void start_key(GraphmlScanner *scanner, const Tag *tag)
{
    if (scanner->are_keys_selected || scanner->keys->len == MAX_KEYS) {
        push_parser_reject(&scanner->parser,
                           scanner->are_keys_selected
                               ? "keys must come before the first graph"
                               : "the number of keys exceeds the limit of 10000",
                           nullptr, nullptr);
        return;
    }
    Cell id = get_attribute(tag, "id");
    Cell name = get_attribute(tag, "attr.name");
    Cell domain = get_attribute(tag, "for");
    GraphmlKey *key = g_new0(GraphmlKey, 1);
    key->id = g_strndup(id.text, id.length);
    key->name = name.length > 0 ? g_strndup(name.text, name.length) : g_strdup(key->id);
    key->is_floating_point = cell_matches_keyword(get_attribute(tag, "attr.type"),
                                                  (const char *[]){"float", "double", nullptr});
    key->is_graphics =
        cell_matches_keyword(get_attribute(tag, "yfiles.type"),
                             (const char *[]){"nodegraphics", "edgegraphics", nullptr});
    key->default_value = g_string_new(nullptr);
    for (KeyDomain d = 0; d < N_DOMAINS; d++)
        key->applies_to_domain[d] =
            cell_matches_keyword(domain, (const char *[]){domain_names[d], "all", "", nullptr});
    g_ptr_array_add(scanner->keys, key);
    scanner->in_key = true;
}

static const char *const label_key_names[] = {"label",     "labels",      "labelv",    "labele",
                                              "nodelabel", "vertexlabel", "edgelabel", nullptr};

static KeyPriority get_key_priority(const GraphmlKey *key, const char *requested_key)
{
    if (requested_key != nullptr)
        return g_str_equal(key->name, requested_key) ? PRIORITY_LABEL
               : g_str_equal(key->id, requested_key) ? PRIORITY_ANY
                                                     : PRIORITY_NONE;
    g_autofree char *name = column_normalize_name(cell_from_string(key->name));
    if (g_strv_contains(label_key_names, name))
        return PRIORITY_LABEL;
    if (key->is_graphics)
        return PRIORITY_GRAPHICS;
    if (g_str_equal(name, "type"))
        return PRIORITY_TYPE;
    bool is_non_label_key =
        key->is_floating_point || g_strv_contains((const char *[]){"id", "weight", nullptr}, name);
    return is_non_label_key ? PRIORITY_NONE : PRIORITY_ANY;
}

static void report_label_key_error(GraphmlScanner *scanner, KeyDomain domain, const char *cause)
{
    g_autoptr(GString) names = g_string_new(nullptr);
    for (guint i = 0; i < scanner->keys->len; i++) {
        const GraphmlKey *key = scanner->keys->pdata[i];
        if (key->applies_to_domain[domain])
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", key->name);
    }
    g_autofree char *message =
        g_strdup_printf("%s the labels of %ss; specify one of their keys with --%s-label", cause,
                        domain_names[domain], domain == DOMAIN_NODE ? "vertex" : "edge");
    push_parser_reject(&scanner->parser, message, "keys", names->str);
}

static void select_label_keys(GraphmlScanner *scanner, KeyDomain domain)
{
    LabelKeys *labels = &scanner->label_keys[domain];
    KeyPriority best_priority = PRIORITY_NONE;
    for (guint i = 0; i < scanner->keys->len && !labels->is_ignored; i++) {
        const GraphmlKey *key = scanner->keys->pdata[i];
        KeyPriority priority = key->applies_to_domain[domain]
                                   ? get_key_priority(key, labels->requested_key)
                                   : PRIORITY_NONE;
        if (priority == PRIORITY_NONE || priority < best_priority)
            continue;
        if (priority > best_priority) {
            g_hash_table_remove_all(labels->ids);
            labels->key = key;
            labels->is_ambiguous = false;
        }
        best_priority = priority;
        labels->is_ambiguous |= !g_str_equal(key->name, labels->key->name);
        g_hash_table_add(labels->ids, key->id);
    }
}

static void start_graph(GraphmlScanner *scanner)
{
    if (!scanner->are_keys_selected) {
        select_label_keys(scanner, DOMAIN_NODE);
        select_label_keys(scanner, DOMAIN_EDGE);
    }
    scanner->are_keys_selected = scanner->in_graph = true;
}

static void assign_cell(GString *text, Cell cell)
{
    g_string_append_len(g_string_truncate(text, 0), cell.text, (gssize)cell.length);
}

/* Returns whether the undeclared key or XML attribute `name` is the open element's label. */
static bool accepts_undeclared_key(const GraphmlScanner *scanner, const char *name)
{
    const LabelKeys *labels = &scanner->label_keys[scanner->domain];
    if (labels->is_ignored || scanner->sink->ignores_undeclared_keys)
        return false;
    return labels->requested_key != nullptr
               ? labels->key == nullptr && g_str_equal(name, labels->requested_key)
               : cell_matches_keyword(cell_from_string(name), label_key_names);
}

static gboolean has_key_id(gconstpointer key, gconstpointer id)
{
    return g_str_equal(((const GraphmlKey *)key)->id, id);
}

static void start_node_or_edge(GraphmlScanner *scanner, KeyDomain domain, const Tag *tag)
{
    scanner->in_node_or_edge = true;
    scanner->domain = domain;
    scanner->has_label = false;
    scanner->line = (uint64_t)libxml.xmlSAX2GetLineNumber(scanner->parser.context);
    assign_cell(scanner->endpoints[0], get_attribute(tag, domain == DOMAIN_NODE ? "id" : "source"));
    assign_cell(scanner->endpoints[1], get_attribute(tag, "target"));
    LabelKeys *labels = &scanner->label_keys[domain];
    const char *attribute_name = domain == DOMAIN_NODE ? "labels" : "label";
    Cell label = get_attribute(tag, attribute_name);
    if (label.length > 0 && accepts_undeclared_key(scanner, attribute_name)) {
        labels->has_undeclared_labels = scanner->has_label = true;
        assign_cell(scanner->label, label);
    }
}

static void start_text_capture(GraphmlScanner *scanner, GString *text)
{
    scanner->text = g_string_truncate(text, 0);
    scanner->text_depth = scanner->depth;
}

static void start_data(GraphmlScanner *scanner, const Tag *tag)
{
    LabelKeys *labels = &scanner->label_keys[scanner->domain];
    Cell key = get_attribute(tag, "key");
    g_autofree char *id = g_strndup(key.text, key.length);
    bool is_undeclared_label =
        accepts_undeclared_key(scanner, id) &&
        !g_ptr_array_find_with_equal_func(scanner->keys, id, has_key_id, nullptr);
    labels->has_undeclared_labels |= is_undeclared_label;
    scanner->in_label = !labels->has_undeclared_labels && g_hash_table_contains(labels->ids, id);
    if (is_undeclared_label || (scanner->in_label && !labels->key->is_graphics)) {
        scanner->has_label = true;
        start_text_capture(scanner, scanner->label);
    }
}

/* Handles a start tag. scanner->depth is already the depth of the element's content. */
static void start_element(GraphmlScanner *scanner, const Tag *tag)
{
    const char *name = tag->name;
    unsigned depth = scanner->depth;
    bool is_node = g_str_equal(name, "node");
    if (depth == IN_GRAPH && g_str_equal(name, "key")) {
        start_key(scanner, tag);
    } else if (depth == IN_GRAPH && g_str_equal(name, "graph")) {
        start_graph(scanner);
    } else if (depth == IN_NODE_OR_EDGE && scanner->in_key && g_str_equal(name, "default")) {
        start_text_capture(
            scanner, ((GraphmlKey *)scanner->keys->pdata[scanner->keys->len - 1])->default_value);
    } else if (depth == IN_NODE_OR_EDGE && scanner->in_graph &&
               (is_node || g_str_equal(name, "edge"))) {
        start_node_or_edge(scanner, is_node ? DOMAIN_NODE : DOMAIN_EDGE, tag);
    } else if (depth == IN_DATA && scanner->in_node_or_edge && g_str_equal(name, "data")) {
        start_data(scanner, tag);
    } else if (scanner->in_label && !scanner->has_label &&
               (g_str_equal(name, "NodeLabel") || g_str_equal(name, "EdgeLabel"))) {
        scanner->has_label = true;
        start_text_capture(scanner, scanner->label);
    }
}

static const char *check_element(const GraphmlScanner *scanner, const char *name)
{
    if (scanner->depth == IN_ROOT)
        return g_str_equal(name, "graphml") ? nullptr : "the root element is not graphml";
    if (scanner->depth > MAX_DEPTH)
        return "element nesting exceeds the limit of 256";
    if (scanner->depth == IN_GRAPH && (g_str_equal(name, "node") || g_str_equal(name, "edge")))
        return "nodes and edges must be inside a graph element";
    if (!scanner->in_graph || scanner->depth > IN_DATA)
        return nullptr;
    if (g_str_equal(name, "graph"))
        return "nested graphs are not supported; ungroup their nodes";
    if (g_str_equal(name, "locator"))
        return "a locator points outside the file; replace the <locator> element with the graph's "
               "nodes and edges";
    return g_str_equal(name, "hyperedge") ? "hyperedges are not supported; convert each to a node"
                                          : nullptr;
}

static void on_start(void *context, const Tag *tag)
{
    GraphmlScanner *scanner = context;
    scanner->depth++;
    const char *message = check_element(scanner, tag->name);
    if (message != nullptr)
        push_parser_reject(&scanner->parser, message, nullptr, nullptr);
    else
        start_element(scanner, tag);
}

static Cell string_to_cell(const GString *text)
{
    return (Cell){text->str, text->len};
}

static void end_node_or_edge(GraphmlScanner *scanner)
{
    const GraphmlSink *sink = scanner->sink;
    const LabelKeys *labels = &scanner->label_keys[scanner->domain];
    const GraphmlKey *key = labels->has_undeclared_labels ? nullptr : labels->key;
    if (key != nullptr && labels->is_ambiguous) {
        report_label_key_error(scanner, scanner->domain, "several keys might contain");
        return;
    }
    Cell label = scanner->has_label ? string_to_cell(scanner->label)
                 : key != nullptr   ? string_to_cell(key->default_value)
                                    : cell_from_string("");
    Cell first_endpoint = string_to_cell(scanner->endpoints[0]);
    GError *error = nullptr;
    if (!(scanner->domain == DOMAIN_NODE
              ? sink->on_vertex(sink->context, first_endpoint, label, &error)
              : sink->on_edge(sink->context, first_endpoint, string_to_cell(scanner->endpoints[1]),
                              label, scanner->line, &error)))
        push_parser_fail(&scanner->parser, error);
}

static void end_graph(GraphmlScanner *scanner)
{
    uint64_t line = (uint64_t)libxml.xmlSAX2GetLineNumber(scanner->parser.context);
    GError *error = nullptr;
    if (!scanner->sink->on_graph_end(scanner->sink->context, &line, &error))
        push_parser_fail_at(&scanner->parser, line, error);
}

/* Fails if the document neither declares nor uses a requested key. */
static void check_requested_keys(GraphmlScanner *scanner)
{
    for (KeyDomain domain = 0; domain < N_DOMAINS && scanner->are_keys_selected; domain++) {
        const LabelKeys *labels = &scanner->label_keys[domain];
        if (labels->requested_key != nullptr && labels->key == nullptr && !labels->is_ignored &&
            !labels->has_undeclared_labels) {
            report_label_key_error(scanner, domain, "the specified key does not exist for");
            return;
        }
    }
}

static void on_end(void *context, [[maybe_unused]] const char *name)
{
    GraphmlScanner *scanner = context;
    unsigned depth = scanner->depth--;
    if (depth == scanner->text_depth)
        scanner->text_depth = 0;
    if (depth == IN_NODE_OR_EDGE && scanner->in_node_or_edge)
        end_node_or_edge(scanner);
    if (depth == IN_GRAPH && scanner->in_graph)
        end_graph(scanner);
    if (depth == IN_ROOT)
        check_requested_keys(scanner);
    scanner->in_label &= depth > IN_DATA;
    scanner->in_node_or_edge &= depth > IN_NODE_OR_EDGE;
    scanner->in_graph &= depth > IN_GRAPH;
    scanner->in_key &= depth > IN_GRAPH;
}

static void on_text(void *context, Cell text)
{
    GraphmlScanner *scanner = context;
    if (scanner->text_depth == 0 || scanner->depth != scanner->text_depth)
        return;
    if (scanner->text->len + text.length <= MAX_TEXT_BYTES)
        g_string_append_len(scanner->text, text.text, (gssize)text.length);
    else
        push_parser_reject(&scanner->parser, "a label exceeds the limit of 1024 bytes", nullptr,
                           nullptr);
}

bool graphml_read(const TextFile *file, const GraphmlSink *sink, Budget *budget, GError **error)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(free_key);
    g_autoptr(GHashTable) node_keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) edge_keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GString) source_id = g_string_new(nullptr);
    g_autoptr(GString) target_id = g_string_new(nullptr);
    g_autoptr(GString) label = g_string_new(nullptr);
    GraphmlScanner scanner = {.sink = sink,
                              .keys = keys,
                              .label_keys = {{.ids = node_keys,
                                              .requested_key = sink->vertex_key,
                                              .is_ignored = sink->ignores_vertex_labels},
                                             {.ids = edge_keys,
                                              .requested_key = sink->edge_key,
                                              .is_ignored = sink->ignores_edge_labels}},
                              .endpoints = {source_id, target_id},
                              .label = label};
    push_parser_init(&scanner.parser,
                     (PushHandlers){.on_start = on_start, .on_end = on_end, .on_text = on_text},
                     file, budget);
    bool ok = push_parser_read(&scanner.parser, error);
    push_parser_clear(&scanner.parser);
    return ok;
}
