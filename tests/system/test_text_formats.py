"""ARFF, SPMF, SDF, TUDataset and Neo4j GraphML files, graph label options, and IN conditions."""

import gzip
import json
import random
from collections import Counter

import pytest

from command_line import run, run_json_query
from daemons import wait_until


def write_file(directory, name, text):
    path = directory / name
    path.parent.mkdir(exist_ok=True, parents=True)
    path.write_bytes(text.encode())
    return path


def get_item_counts(result):
    counts = {itemset["items"][0]: itemset["count"] for itemset in result["itemsets"]}
    return result["baskets"], counts


def count_items(*arguments):
    return get_item_counts(run_json_query("itemsets", *arguments, "--min-count=1", "--max-size=1"))


def get_edge_counts(result):
    """Maps each single-edge pattern, as "LABEL-LABEL:EDGE", to its count."""
    return {
        "-".join(sorted(graph["vertices"])) + ":" + graph["edges"][0]["label"]: graph["count"]
        for graph in result["graphs"]
    }


EDGE_QUERY = "graphs", "--min-count=1", "--max-edges=1", "--ignore-categories"


def count_edges(*arguments):
    return get_edge_counts(run_json_query(*EDGE_QUERY, *arguments))


ARFF_BASKETS = """% A comment
@RELATION 'corner shop'
@attribute 'oat milk' {t}
@attribute tea { t}
@attribute total {low, high} % Another comment
@data
t,?,low
t, t, 'high'

?,t,high, {1}
"""
ARFF_ORDERS = """@relation orders
@attribute id integer
@attribute item string
@attribute day date "dd/MM/yy h:mm a"
@data
12345678901234567,'it\\'s, 5%',"01/02/24 11:30 PM"
12345678901234568,'?',"02/02/24 12:30 AM"
12345678901234568,tea,"02/02/24 12:30 AM"
"""
ARFF_ORDER_COLUMNS = ["--basket-column=id", "--item-column=item"]
ARFF_HEADER = "@relation r\n@attribute a {x,y}\n@attribute b numeric\n@data\n"
ARFF_SPARSE_HEADER = "@relation r\n@attribute a {0,1}\n@attribute b {f,t}\n@attribute c numeric\n"

BASKET_FILES = [
    ("u.txt", "11 12 13:60:10 20 30\n11 13:-1:-2 1\n12:5:5\n", [], 3, {"11": 2, "12": 2, "13": 2}),
    ("u.txt", "7:5:5\n8:2.5:2.5\n", [], 2, {"7": 1, "8": 1}),
    ("s.txt", "1 2 -1 1 -1 -2\n# A comment\n2 -1 -2", ["--layout=baskets"], 2, {"1": 1, "2": 2}),
    ("s.dat", "<0> 1 -1 <12> 2 -1 -2\r<3> 2 -1 -2\r", [], 3, {"1": 1, "2": 2}),
    ("s.txt", "1[4] 2[1] -1 3[2] -1 -2  SUtility:7\n", [], 2, {"1": 1, "2": 1, "3": 1}),
    ("s.txt", "1 -1 2 -1\n2 3 -1\n", [], 3, {"1": 1, "2": 2, "3": 1}),
    ("long.txt", "1 -1 2 -1 " * 20000 + "-2\n2 -1 -2\n", [], 40001, {"1": 20000, "2": 20001}),
    ("t.spmf", "1 2|5\n2|6\n", [], 2, {"1": 1, "2": 2}),
    (
        "d.txt",
        "@CONVERTED_FROM_TEXT\r\n@ITEM=1=oat milk\r\n1 2\r\n@ITEM=2=age=30\r\n2 3\r\n",
        [],
        2,
        {"oat milk": 1, "age=30": 2, "3": 1},
    ),
    ("times.dat", "12:30:45\n12:30:45\n", [], 2, {"12:30:45": 2}),
    ("w.txt", ARFF_BASKETS, [], 3, {"oat milk=t": 2, "tea=t": 2, "total=low": 1, "total=high": 2}),
    (
        "w.arff",
        ARFF_BASKETS,
        ["--layout=onehot", "--ignore-column=total", "--where=total IN (high)"],
        2,
        {"oat milk": 1, "tea": 2},
    ),
    (
        "s.arff",
        ARFF_SPARSE_HEADER + "@data\n{0 1, 2 0.5}\n{}\n{1 t,0 1}\n{0 ?}\n",
        [],
        4,
        {"a": 2, "b": 1, "c": 1},
    ),
    (
        "s.arff",
        "@relation r\n@attribute sky {sun,rain}\n@attribute b {f,t}\n@data\n{1 t}\n{0 rain}\n{}\n",
        [],
        3,
        {"sky=sun": 2, "sky=rain": 1, "b=f": 2, "b=t": 1},
    ),
    (
        "n.arff",
        ARFF_HEADER + "x,1.5\ny,1e2\nx,?\n",
        ["--bins=b=10"],
        3,
        {"a=x": 2, "a=y": 1, "b=(-inf,10)": 1, "b=[10,inf)": 1},
    ),
    (
        "o.arff",
        ARFF_ORDERS,
        [
            *ARFF_ORDER_COLUMNS,
            "--time-column=day",
            "--from=2024-02-01T23:00",
            "--before=2024-02-02",
        ],
        1,
        {"it's, 5%": 1},
    ),
]


@pytest.mark.parametrize(
    "name, text, options, basket_count, item_counts",
    BASKET_FILES,
    ids=[f"{index}-{case[0]}" for index, case in enumerate(BASKET_FILES)],
)
def test_basket_files_give_the_expected_counts(
    tmp_path, name, text, options, basket_count, item_counts
):
    assert count_items(write_file(tmp_path, name, text), *options) == (basket_count, item_counts)


def test_large_files_are_read_identically_by_several_threads(tmp_path):
    generator = random.Random(1)
    baskets = [generator.sample(range(40), generator.randint(1, 20)) for _ in range(30000)]
    expected = len(baskets), Counter(f"i{item}" for basket in baskets for item in basket)
    spmf_lines = [f"@ITEM={item}=i{item}" for item in range(40)]
    spmf_lines += [" ".join(map(str, basket)) + " -1 -2" for basket in baskets]
    arff_lines = ["@relation r", *(f"@attribute i{item} {{f,t}}" for item in range(40)), "@data"]
    arff_lines += ["{" + ", ".join(f"{item} t" for item in basket) + "}" for basket in baskets]
    for name, lines in ("s.spmf", spmf_lines), ("s.arff", arff_lines):
        assert (
            count_items(write_file(tmp_path, name, "\r\n".join(lines)), "--threads=3") == expected
        )


def format_v2000(symbols, bonds, fields=""):
    lines = ["", "  test", "", f"{len(symbols):3}{len(bonds):3}  0  0  0  0  0  0  0  0999 V2000"]
    lines += [f"{-1000.5:10.4f}{-1000.5:10.4f}{0:10.4f} {symbol:<3} 0  0" for symbol in symbols]
    lines += [f"{start:3}{end:3}{bond_type:3}  0" for start, end, bond_type in bonds]
    return "\n".join(lines) + f"\nM  END\n{fields}$$$$\n"


V3000_MOLECULE = """formaldehyde
  test

  0  0  0     0  0            999 V3000
M  V30 BEGIN CTAB
M  V30 COUNTS 3 2 0 0 0
M  V30 BEGIN ATOM
M  V30 7 C 0 0 0 0
M  V30 3 -
M  V30 O 1 0 0 0 CHG=-1
M  V30 9 Cl 0 1 0 0
M  V30 END ATOM
M  V30 BEGIN BOND
M  V30 1 2 7 3
M  V30 2 1 7 9
M  V30 END BOND
M  V30 END CTAB
M  END
>  <Activity>  (1)
high

$$$$
"""
WATER = format_v2000("OHH", [(1, 2, 1), (1, 3, 1)], "> <Activity>\nlow\n\n")
MOLECULES = WATER + V3000_MOLECULE + format_v2000(["C"] * 119 + ["O"], [(119, 120, 2)])
NEO4J_GRAPH = """<graph>
<node id="a" labels=":Shop"><data key="labels">:Shop</data><data key="name">North</data></node>
<node id="b" labels=":Depot"><data key="labels">:Depot</data><data key="name">Hub</data></node>
<edge source="b" target="a" label="SUPPLIES"><data key="label">SUPPLIES</data></edge></graph>"""
AMBIGUOUS_KEYS = '<key id="name" for="all"/><key id="city" for="all"/>'
UNLABELLED_GRAPH = (
    '<graph><node id="tea"/><node id="jam"/><edge source="tea" target="jam"/></graph>'
)
GSPAN_TEXT = "t # 0\nv 0 p\nv 1 q\ne 0 1 k1\nt # 1\nv 0 q\nv 1 p\ne 0 1 k2\n"
BOTH_LABEL_OPTIONS = ["--vertex-ids-as-labels", "--ignore-edge-labels"]


def format_graphml(content):
    return f"<graphml>{content}</graphml>"


GRAPH_FILES = [
    ("m.sdf", MOLECULES, [], {"H-O:single": 1, "C-O:double": 2, "C-Cl:single": 1}),
    ("m.txt", (WATER + "\n" + WATER + "\n\n").replace("\n", "\r\n"), [], {"H-O:single": 2}),
    ("m.mol", WATER.partition(">")[0], ["--ignore-edge-labels"], {"H-O:": 1}),
    ("g.txt", '@FILETYPE="Graphs"\n' + GSPAN_TEXT, [], {"p-q:k1": 1, "p-q:k2": 1}),
    ("g.spmf", GSPAN_TEXT, ["--ignore-edge-labels"], {"p-q:": 2}),
    ("g.tlf", GSPAN_TEXT, BOTH_LABEL_OPTIONS, {"0-1:": 2}),
    ("e.csv", "graph,from,to,note\n1,a,b,x\n2,b,a,y\n", BOTH_LABEL_OPTIONS, {"a-b:": 2}),
    ("g.graphml", format_graphml(NEO4J_GRAPH * 2), [], {":Depot-:Shop:SUPPLIES": 2}),
    ("g.graphml", format_graphml(NEO4J_GRAPH), ["--vertex-label=name"], {"Hub-North:SUPPLIES": 1}),
    (
        "g.graphml",
        format_graphml('<key id="label"/>' + NEO4J_GRAPH),
        [],
        {":Depot-:Shop:SUPPLIES": 1},
    ),
    ("g.graphml", format_graphml(AMBIGUOUS_KEYS + NEO4J_GRAPH), [], {":Depot-:Shop:SUPPLIES": 1}),
    (
        "g.graphml",
        format_graphml(AMBIGUOUS_KEYS + UNLABELLED_GRAPH * 2),
        BOTH_LABEL_OPTIONS,
        {"jam-tea:": 2},
    ),
]


@pytest.mark.parametrize(
    "name, text, options, edge_counts",
    GRAPH_FILES,
    ids=[f"{index}-{case[0]}" for index, case in enumerate(GRAPH_FILES)],
)
def test_graph_files_give_the_expected_edges(tmp_path, name, text, options, edge_counts):
    assert count_edges(write_file(tmp_path, name, text), *options) == edge_counts


def test_graphml_without_vertex_labels_has_a_note(tmp_path):
    path = write_file(tmp_path, "g.graphml", format_graphml(UNLABELLED_GRAPH))
    assert "--vertex-ids-as-labels" in run(*EDGE_QUERY, path).stderr


def get_category_sizes(*arguments):
    result = run_json_query("graphs", *arguments, "--min-count=1")
    return {category["name"]: category["graphs"] for category in result["categories"]}


def test_an_sdf_data_field_is_the_category(tmp_path):
    path = write_file(tmp_path, "m.sdf", WATER + MOLECULES)
    assert get_category_sizes(path, "--category-column=activity") == {"low": 2, "high": 1}
    assert "<Activity>" in run("graphs", path, "--category-column=mass", status=3).stderr


# The vertices of the two graphs are interleaved, and each edge is listed in both directions.
TUDATASET = {
    "A": "1, 3\n2, 4\n3, 1\n4, 2\n4, 5\n5, 4\n",
    "graph_indicator": "1\n2\n1\n2\n2\n",
    "node_labels": "0\n1\n1\n0\n2\n",
    "edge_labels": "7\n7\n7\n7\n8\n8\n",
    "graph_labels": "1\n-1\n",
    "node_attributes": "0.5\n" * 5,
}
TUDATASET_EDGES = {"0-1:7": 2, "0-2:8": 1}


def write_tudataset(directory, **replaced_files):
    for suffix, text in (TUDATASET | replaced_files).items():
        write_file(directory, f"TOY_{suffix}.txt", text)
    return directory


def test_a_tudataset_is_read_from_its_directory_or_any_file(tmp_path):
    directory = write_tudataset(tmp_path / "TOY" / "raw")
    for path in tmp_path / "TOY", f"{directory}/", *directory.iterdir():
        assert count_edges(path) == TUDATASET_EDGES
    all_patterns = run_json_query("graphs", directory, "--min-count=1", "--ignore-categories")
    assert len(all_patterns["graphs"]) == 3
    assert get_category_sizes(directory) == {"1": 1, "-1": 1}
    categories = write_file(tmp_path, "classes.csv", "won\nlost\n")
    assert get_category_sizes(directory, "--categories", categories) == {"won": 1, "lost": 1}


def test_a_symmetric_tudataset_rejects_directed_queries(tmp_path):
    stderr = run("graphs", write_tudataset(tmp_path), "--directed", status=2).stderr
    assert "--directed does not apply to a source with undirected edges" in stderr


def test_a_tudataset_with_unpaired_edges_keeps_every_edge(tmp_path):
    write_tudataset(tmp_path, A="3, 1\n2, 4\n4, 2\n", edge_labels="7\n7\n7\n")
    result = run_json_query(
        "graphs", tmp_path, "--min-count=1", "--ignore-categories", "--directed"
    )
    assert [graph["count"] for graph in result["graphs"]] == [2, 1, 1]


@pytest.mark.parametrize(
    "suffix, text, message",
    [
        ("A", "1, 3\n1, 6\n", "TOY_A.txt, line 2: an edge must be two"),
        ("A", "1, 2\n", "TOY_A.txt, line 1: the edge connects vertices"),
        ("graph_indicator", "1\n0\n", "TOY_graph_indicator.txt, line 2: a graph id"),
        ("graph_indicator", "2000000000\n", "the highest graph id exceeds"),
        ("node_labels", "0\n", "TOY_node_labels.txt must have one label for each line"),
        ("graph_labels", "0\n1\n2\n", "too many lines"),
    ],
)
def test_an_inconsistent_tudataset_is_rejected(tmp_path, suffix, text, message):
    assert message in run("graphs", write_tudataset(tmp_path, **{suffix: text}), status=3).stderr


MALFORMED_FILES = [
    ("u.spmf", "1 2:3:1 2\n1 2:3:1\n", "line 2: the line must have the form ITEMS:TOTAL"),
    ("u.spmf", "1 2:3:1 x\n", "line 1: a utility must be a decimal number"),
    ("s.spmf", "1 -1 -2\n2 -1 3 -1\n", "line 2: the sequence does not end"),
    ("s.spmf", "1 2\n1 -1 -2\n", "line 2: an SPMF item must not be"),
    ("s.spmf", "1 2 #SUP: 3\n", "line 1: the line is a mined pattern"),
    ("g.txt", "@CONVERTED_FROM_TEXT\n" + GSPAN_TEXT, "line 2: the line starts a graph"),
    ("s.spmf", "@ITEM=1=a\n1\n@ITEM=1=b\n", "line 3: an earlier @ITEM line"),
    ("a.arff", ARFF_HEADER + "x,1\n% c\nz,1\n", "line 7: the value of attribute 1 must be one of"),
    ("a.arff", ARFF_HEADER + "x\n", "line 5: the row has 1 values"),
    ("a.arff", ARFF_HEADER + "'x,1\n", "line 5: a quoted value has no closing"),
    ("a.arff", ARFF_HEADER + "{2 1}\n", "line 5: a sparse row must have the form"),
    ("a.arff", ARFF_HEADER + "x,1,{2}\n", "line 5: instance weights"),
    ("a.arff", "@relation r\n@attribute a relational\n", "line 2: relational attributes"),
    ("a.arff", "@relation r\n@attribute a real\n", "the file ends before its @data"),
    (
        "a.arff",
        "@attribute a {t}\n@attribute b {t}\n@data\n{0 t}\n",
        "line 4: the sparse row omits",
    ),
    ("m.sdf", WATER.partition("  1  3")[0], "the molecule ends within its connection table"),
    ("m.sdf", format_v2000("OH", [(1, 3, 1)]), "line 7: an edge references a vertex"),
    ("m.sdf", WATER.replace("  3  2  0", "  3  1  0"), "line 9: the molecule has more bond lines"),
    ("m.sdf", WATER.replace("$$$$", "") + WATER, "a second molecule starts"),
    ("m.sdf", V3000_MOLECULE.replace("COUNTS 3", "COUNTS 4"), "line 17: the numbers of atoms"),
    ("m.sdf", "tea,jam\n", "line 1: a molecule must start"),
    ("TOY_A.txt", "1, 2\n2, 1\n", "is one file of a TUDataset"),
]


@pytest.mark.parametrize(
    "name, text, message", MALFORMED_FILES, ids=[case[2] for case in MALFORMED_FILES]
)
def test_malformed_files_are_rejected_with_the_line_and_cause(tmp_path, name, text, message):
    error = run("itemsets", write_file(tmp_path, name, text), status=3).stderr
    assert name in error and message in error


def test_sites_read_the_formats_and_detect_changes(deployment):
    def query_proxy(*arguments):
        return json.loads(deployment.fedmine(*arguments, "--format=json").stdout)

    directory = write_tudataset(deployment.directory / "TOY")
    (directory / "TOY_edge_labels.txt").unlink()
    deployment.fedmine("up", deployment.root, "--dataset=toy", "north=TOY")
    query = *EDGE_QUERY, "--dataset=toy"
    assert get_edge_counts(query_proxy(*query)) == {"0-1:": 2, "0-2:": 1}
    wait_until(lambda: query_proxy(*query)["cached"])
    write_tudataset(directory)
    assert get_edge_counts(query_proxy(*query)) == TUDATASET_EDGES
    write_file(directory, "TOY_node_labels.txt", "0\n1\n1\n0\n3\n")
    assert get_edge_counts(query_proxy(*query)) == {"0-1:7": 2, "0-3:8": 1}

    molecules = deployment.directory / "m.sdf.gz"
    molecules.write_bytes(gzip.compress(WATER.encode()))
    deployment.fedmine("upload", "--dataset=m", "--site=north", molecules, "--ignore-edge-labels")
    assert get_edge_counts(query_proxy(*EDGE_QUERY, "--dataset=m")) == {"H-O:": 1}
    for name, text in ("w.arff", ARFF_BASKETS), ("s.spmf", "@ITEM=1=tea\n1 -1 2 -1 -2\n"):
        path = write_file(deployment.directory, name, text)
        dataset = f"--dataset={path.suffix[1:]}"
        deployment.fedmine("upload", dataset, "--site=north", path)
        result = query_proxy("itemsets", dataset, "--min-count=1", "--max-size=1")
        assert get_item_counts(result) == count_items(path)


COUNTRY_TABLE = """id,item,Country,Weight in (kg)
1,a,France,1.0
2,b,"Korea, South",2
3,c,Côte d'Ivoire,007
4,d,,7
5,e,a=(b),3
"""


@pytest.mark.parametrize(
    "condition, expected_items",
    [
        ("Country IN (France, 'Korea, South')", "ab"),
        ("country not in(France,\"Korea, South\" , '')", "ce"),
        ("Country IN ('Côte d''Ivoire', 'a=(b)')", "ce"),
        ("Country IN (Côte d'Ivoire)", "c"),
        ("4 IN (1, 7)", "ad"),
        ("4 IN ('1', 007)", "c"),
        ("Weight in (kg)>2", "cde"),
    ],
)
def test_in_conditions_select_rows(tmp_path, condition, expected_items):
    path = write_file(tmp_path, "t.csv", COUNTRY_TABLE)
    _, counts = count_items(path, "--basket-column=id", "--item-column=item", "--where", condition)
    assert "".join(sorted(counts)) == expected_items


@pytest.mark.parametrize("value_list", ["()", "(a", "(a,)", "('a)", "('a' b)", "(a) or b"])
def test_a_malformed_in_list_is_rejected(tmp_path, value_list):
    path = write_file(tmp_path, "t.csv", COUNTRY_TABLE)
    columns = "--basket-column=id", "--item-column=item"
    error = run("itemsets", path, *columns, f"--where=Country IN {value_list}", status=2).stderr
    assert "IN requires a parenthesized list" in error
