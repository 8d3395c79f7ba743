/* Tests the graph input formats: gSpan text, GraphML, and edge and vertex tables. */
#include "common/dataset/graph_store.h"
#include "tests/unit/sources.h"

#define GRAPHML(keys, graphs)                                                                      \
    "<graphml xmlns='http://graphml.graphdrawing.org/xmlns'>" keys graphs "</graphml>"
#define KEY(id, domain, name) "<key id='" id "' for='" domain "' attr.name='" name "'/>"
#define TWO_VERTEX_GRAPHML                                                                         \
    "<graph><edge source='b' target='a'><data key='e'>x</data></edge>"                             \
    "<node id='a'><data key='k'>A</data><data key='m'>1</data></node>"                             \
    "<node id='b'><data key='k'> B </data><data key='m'>2</data></node></graph>"
#define EDGES "graph,from,to,label\ng1,2,1,x\ng2,1,1,y\ng1,1,2,\n"
#define VERTICES "Graph ID,Node,Label\ng2,1,C\ng1,2,B\ng3,1,D\ng1,1,A\n"
#define EXPECTED_THREE_GRAPHS "A,B 01 10x|C 00y|D|"

/*
 * Appends graph `index` of `store` to `out`. For example, "A,B 01x|" denotes the vertices A and B
 * and an edge labeled x from vertex 0 to vertex 1.
 */
static void format_graph(GString *out, const GraphStore *store, uint32_t index)
{
    Graph graph = graph_store_get_graph(store, index);
    for (uint32_t v = 0; v < graph.n_vertices; v++)
        g_string_append_printf(out, "%s%s", v > 0 ? "," : "",
                               dictionary_get_text(store->labels, graph.labels[v]));
    for (const GraphEdge *edge = graph.edges; edge < graph.edges + graph.n_edges; edge++)
        g_string_append_printf(out, " %u%u%s", edge->from, edge->to,
                               dictionary_get_text(store->labels, edge->label));
    g_string_append_c(out, '|');
}

static char *read_graphs(const char *name, const char *options, unsigned thread_count)
{
    g_autoptr(SourceSpec) spec = sources_create_spec(name, options);
    g_autoptr(Budget) budget = budget_new(0, 0);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GPtrArray) parts = source_read(spec, thread_count, budget, &error);
    if (parts == nullptr)
        return g_strconcat("! ", error->message, nullptr);
    const Snapshot *snapshot = sources_get_single_snapshot(parts);
    GString *out = g_string_new(nullptr);
    for (const SnapshotPart *part = snapshot->parts; part < snapshot->parts + snapshot->n_parts;
         part++) {
        for (uint32_t i = 0; part->segment->graphs != nullptr && i < part->segment->n_baskets; i++)
            format_graph(out, part->segment->graphs, i);
    }
    return g_string_free(out, FALSE);
}

static void check_cases(const SourceTestCase *cases, size_t n_cases)
{
    for (const SourceTestCase *test_case = cases; test_case < cases + n_cases; test_case++) {
        sources_write(test_case->file, test_case->content, -1);
        sources_assert_matches(read_graphs(test_case->file, test_case->options, 1),
                               test_case->expected);
    }
}

static void test_parses_gspan(void)
{
    const SourceTestCase cases[] = {
        {"a.txt", "t # 0\nv 0 A\nv 1 B\ne 0 1 x\nt # 7\nt # -1\n", "", "A,B 01x||"},
        {"a.dat", "# a, b\r\nt # 5 * 3\r\nv 10 A\r\nv 4 B\r\ne 4 10\r\nx 1 2\r\ne 4 4 l", "",
         "A,B 10 11l|"},
        {"a", "t 0\nv 1 big cat\nv\t2\t\"\"\ne 2 1 \"a\\u0009\\\"b\\\\\"\n", "",
         "big cat, 10a\t\"b\\|"},
        {"a.tlf", "v a \"x\" \"y\"\ne a 07 e\nv 07 B\nv 7 C\n", "", "\"x\" \"y\",B,C 01e|"},
        {"a.txt", "t # 0\nv 0 H\nv 1 C\nv 2 O\ne 0 1 s\ne 1 2 s\ne 1 2 D\n",
         "ignore-item=h&ignore-item=d&fold-case=true", "c,o 01s|"},
        {"a.txt", "t # 0\nv 0 A\nv 1 B\nt # 1\nv 0 A\ne 0 1 x\ne 0 0 x\n", "",
         "! *a.txt, line 6: an edge references a vertex that is missing*"},
        {"a.txt", "t # 0\nv 0 A\nv 0 B\n", "",
         "! *line 3: *already declared with a different label"},
        {"a.txt", "t # 0\nv 0 A\ne 0\n", "", "! *line 3: a line of gSpan text must be*"},
        {"a.txt", "t # 0\nv 0 \xff\n", "", "! *line 2: *not valid UTF-8*"},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_gspan_in_parallel(void)
{
    enum { N_GRAPHS = 40000, LINES_PER_GRAPH = 5 };
    g_autoptr(GString) text = g_string_new(nullptr);
    for (unsigned i = 0; i < N_GRAPHS; i++)
        g_string_append_printf(text, "t # %u\nv 0 vertex %u\nv 1 t\ne 0 1 a\ne 1 1 %u\n", i,
                               i % 300, i % 7);
    sources_write("many.txt", text->str, -1);
    g_autofree char *sequential_output = read_graphs("many.txt", "", 1);
    CU_ASSERT(g_str_has_suffix(sequential_output, "|vertex 99,t 01a 111|"));
    for (unsigned thread_count = 2; thread_count < 8; thread_count++) {
        g_autofree char *parallel_output = read_graphs("many.txt", "", thread_count);
        CU_ASSERT(g_str_equal(sequential_output, parallel_output));
    }
    sources_write("many.txt", g_string_append(text, "e 0 2 a\n")->str, -1);
    static_assert(N_GRAPHS * LINES_PER_GRAPH == 200000);
    sources_assert_matches(read_graphs("many.txt", "", 4), "! *line 200001: an edge*");
}

static void test_parses_graphml(void)
{
    const SourceTestCase cases[] = {
        {"a.xml",
         GRAPHML(KEY("k", "node", "label") KEY("m", "node", "mass") KEY("e", "edge", "bond"),
                 TWO_VERTEX_GRAPHML "<graph/>"),
         "", "B,A 01x||"},
        {"a.graphml",
         GRAPHML(KEY("k", "node", "atom") KEY("m", "node", "mass"), TWO_VERTEX_GRAPHML), "",
         "! *several keys might contain the labels of nodes*--vertex-label*atom, mass*"},
        {"a.graphml",
         GRAPHML(KEY("k", "node", "atom") KEY("m", "node", "mass"), TWO_VERTEX_GRAPHML),
         "vertex-label=mass", "2,1 01|"},
        {"a.graphml", GRAPHML("", TWO_VERTEX_GRAPHML), "edge-label=bond",
         "! *key does not exist*--edge-label*"},
        {"a.graphml",
         GRAPHML("<key id='k' attr.name='label'><default>Z</default></key>",
                 "<graph><node id='a'/><edge source='a' target='a'><data key='k'>&lt;<![CDATA[&]]>"
                 "</data></edge></graph>"),
         "", "Z 00<&|"},
        {"yed.graphml",
         GRAPHML(KEY("u", "node", "url") "<key id='g' for='node' yfiles.type='nodegraphics'/>",
                 "<graph><node id='a'><data key='g'><y:ShapeNode xmlns:y='y'>other<y:NodeLabel>A"
                 "<y:LabelModel>more</y:LabelModel></y:NodeLabel></y:ShapeNode></data></node>"
                 "</graph>"),
         "", "A|"},
        {"a.graphml", GRAPHML("", "<graph>\n<edge source='a' target='b'/>\n<node id='a'/></graph>"),
         "", "! *line 2: an edge references a vertex that is missing*"},
        {"a.graphml", GRAPHML("", "<graph><node id='a'><graph/></node></graph>"), "",
         "! *nested graphs are not supported*"},
        {"a.graphml", GRAPHML("", "<graph><hyperedge/></graph>"), "", "! *hyperedge*"},
        {"a.graphml", "<graphml><graph><node id='a'/>", "", "! *truncated*"},
        {"a.graphml", "<!DOCTYPE g [<!ENTITY a 'b'>]><graphml/>", "", "! *entity declarations*"},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static void test_parses_csv_edge_tables(void)
{
    sources_write("a-nodes.csv", VERTICES, -1);
    const SourceTestCase cases[] = {
        {"a-edges.csv", EDGES, "", EXPECTED_THREE_GRAPHS},
        {"b.csv", "Our edges\n\n" EDGES, "vertex-file=a-nodes.csv", EXPECTED_THREE_GRAPHS},
        {"b.csv", EDGES, "", ", 01 10x| 00y|"},
        {"b.csv", "gid;src;dst;src label;dst label;weight\n1;a;b;A;B;0,5\n", "", "A,B 01|"},
        {"b.csv", "case,payer,payee,kind\n1,ann,bo,cash\n",
         "graph-column=case&from-column=payer&to-column=payee&edge-label=kind&from-label=payer&"
         "to-label=payee",
         "ann,bo 01cash|"},
        {"b.csv", "graph,from,to,bond\n1,a,b,x\n", "", "! *specify --edge-label*"},
        {"b.csv", "mol,from,to\n1,a,b\n", "layout=edges", "! *specify --graph-column*"},
        {"b.csv", "1,a,b\n", "graph-column=1&from-column=2&to-column=3", "! *specify --header*"},
        {"b.csv", "1,a,b\n", "graph-column=1&from-column=2&to-column=3&header=no", ", 01|"},
        {"b.csv", EDGES "g1,1\n", "", "! *line 5: the row has 2 cells*"},
        {"b.csv", EDGES "g1,1,,x\n", "", "! *line 5: column 3 is empty*"},
        {"b.csv", EDGES, "site-column=graph", "! *site-column does not apply*"},
        {"a-edges.csv", EDGES "g1,1,3,x\n", "", "! *a-edges.csv, line 5: an edge references*"},
    };
    check_cases(cases, G_N_ELEMENTS(cases));
}

static char *get_source_version(Source *source)
{
    g_auto(SourcePin) pin = {0};
    g_autoptr(Budget) budget = budget_new(0, 0);
    CU_ASSERT(source_pin(source, budget, &pin, nullptr));
    return g_strdup(pin.version);
}

#define SQL_QUERY_OPTIONS "sql=SELECT * FROM e&vertex-sql=SELECT * FROM v"

static void test_reads_graphs_from_database(void)
{
    sources_execute_sql("g.db",
                        "CREATE TABLE e(graph, source, target, label); CREATE TABLE v(graph, id, "
                        "label); INSERT INTO e VALUES (1,2,1,'x'), (2,1,1,'y'), (1,1,2,NULL);"
                        "INSERT INTO v VALUES (2,1,'C'), (1,2,'B'), (3,1,'D'), (1,1,'A')");
    sources_assert_matches(read_graphs("g.db", SQL_QUERY_OPTIONS, 1), EXPECTED_THREE_GRAPHS);
    sources_execute_sql("g.db", "DELETE FROM v WHERE label = 'C'");
    sources_assert_matches(read_graphs("g.db", SQL_QUERY_OPTIONS, 1),
                           "! *row 2 of the edges: an edge references*");
}

static void test_version_tracks_graph_content(void)
{
    const struct {
        const char *edges, *vertices;
        bool is_same_version;
    } changes[] = {
        {EDGES, VERTICES, false},
        {"graph,from,to,label\ng1,1,2,\ng2,1,1,y\ng1,2,1,x\n", VERTICES, true},
        {"graph,from,to,label\ng1,1,2,\ng2,1,1,y\ng1,1,2,x\n", VERTICES, false},
        {nullptr, "graph,id,label\ng2,1,C\ng1,2,A\ng3,1,D\ng1,1,B\n", false},
    };
    g_autoptr(SourceSpec) spec = sources_create_spec("v-edges.csv", "");
    g_autoptr(Source) source = source_new(spec, "key", 1, 0);
    g_autofree char *current_version = nullptr;
    for (size_t i = 0; i < G_N_ELEMENTS(changes); i++) {
        if (changes[i].edges != nullptr)
            sources_write("v-edges.csv", changes[i].edges, -1);
        sources_write("v-vertices.csv", changes[i].vertices, -1);
        g_autofree char *previous_version = g_steal_pointer(&current_version);
        current_version = get_source_version(source);
        CU_ASSERT_EQUAL(g_strcmp0(previous_version, current_version) == 0,
                        changes[i].is_same_version);
    }
}

int main(void)
{
    const CU_TestInfo tests[] = {
        {"gSpan text", test_parses_gspan},
        {"gSpan text parsed in parallel", test_parses_gspan_in_parallel},
        {"GraphML", test_parses_graphml},
        {"CSV", test_parses_csv_edge_tables},
        {"a database", test_reads_graphs_from_database},
        {"versions", test_version_tracks_graph_content},
        CU_TEST_INFO_NULL,
    };
    return suite_run("graph sources", tests);
}
