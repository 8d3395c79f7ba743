"""Input and output with pyarrow, polars, SciPy and NetworkX."""

import os
import subprocess
import sys

import networkx as nx
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import fedmine
from result_frames import BASKETS, EXPECTED_COUNTS, ONEHOT_COLUMNS, ORDER_LINES
from result_frames import count_itemsets, list_records

pytestmark = pytest.mark.filterwarnings("ignore::fedmine.FedmineWarning")
LONG_TABLE = pa.table(ORDER_LINES)
LONG_FRAME = pl.DataFrame(ORDER_LINES)


def cast_items(item_type):
    return LONG_TABLE.set_column(1, "item", LONG_TABLE["item"].cast(item_type))


EQUIVALENT_INPUTS = {
    "table": LONG_TABLE,
    "record batch": LONG_TABLE.to_batches()[0],
    "chunks": pa.Table.from_batches(LONG_TABLE.to_batches(max_chunksize=2)),
    "slice": pa.concat_tables([LONG_TABLE] * 2).combine_chunks().slice(7),
    "large strings": cast_items(pa.large_string()),
    "string views": cast_items(pa.string_view()),
    "dictionary": cast_items(pa.dictionary(pa.int8(), pa.string())),
    "dictionary per chunk": pa.concat_tables(
        part.set_column(1, "item", part["item"].dictionary_encode())
        for part in (LONG_TABLE[:4], LONG_TABLE[4:])
    ),
    "list array": pa.array(BASKETS),
    "booleans": pa.table(ONEHOT_COLUMNS),
    "pandas ArrowDtype": pa.concat_tables([LONG_TABLE[:4], LONG_TABLE[4:]]).to_pandas(
        types_mapper=pd.ArrowDtype
    ),
    "polars": LONG_FRAME,
    "polars lazy": LONG_FRAME.lazy(),
    "polars categorical": LONG_FRAME.cast({"item": pl.Categorical}),
    "polars objects": LONG_FRAME.with_columns(item=pl.Series(ORDER_LINES["item"], dtype=pl.Object)),
    "polars lists": LONG_FRAME.group_by("order_id").agg("item"),
    "polars series": pl.Series(BASKETS),
    "polars booleans": pl.DataFrame(ONEHOT_COLUMNS),
}


@pytest.mark.parametrize("name", EQUIVALENT_INPUTS)
def test_input_forms_have_equal_results(name):
    assert count_itemsets(EQUIVALENT_INPUTS[name]) == EXPECTED_COUNTS


def test_failing_stream_raises():
    def generate_batches():
        yield LONG_TABLE.to_batches()[0]
        raise RuntimeError("the producer failed")

    with pytest.raises(fedmine.InputOutputError, match="the producer failed"):
        count_itemsets(pa.RecordBatchReader.from_batches(LONG_TABLE.schema, generate_batches()))


def test_output_types():
    sites = {"north": LONG_FRAME, "south": pl.DataFrame({"items": [["a name of over 12 bytes"]]})}
    frame = fedmine.contrast(sites, min_count=1)
    assert (frame.schema["items"], frame.schema["site"]) == (pl.List(pl.String), pl.String)
    assert fedmine.get_metadata(frame)["baskets"] == 5
    pandas_frame = fedmine.contrast({name: sites[name].to_arrow() for name in sites}, min_count=1)
    assert pandas_frame["items"].dtype == pd.ArrowDtype(pa.list_(pa.string()))
    assert list_records(frame) == list_records(pandas_frame)
    pa.table(pandas_frame).validate(full=True)
    assert fedmine.itemsets(pl.Series([[1]]), min_count=1).schema["items"] == pl.List(pl.Int64)
    with pytest.warns(fedmine.FedmineWarning):
        assert fedmine.rules(LONG_FRAME, min_count=9).schema["consequent"] == pl.List(pl.String)


@pytest.mark.parametrize("format_name", ["csr", "csc", "coo", "lil", "dok"])
def test_sparse_matrix(format_name):
    values, rows, columns = [3, 0, 1, 0, -1, -1], [0, 0, 2, 2, 0, 2], [299_999, 1, 299_999, 1, 2, 2]
    matrix = scipy.sparse.coo_array((values, (rows, columns)), (4, 300_000)).asformat(format_name)
    assert list_records(fedmine.itemsets(matrix, min_count=2)) == [
        {"items": [299_999], "count": 2, "support": 0.5}
    ]


def create_graph(graph_class, source_label, target_label):
    graph = graph_class()
    graph.add_node(("x", 0), element=source_label, position=(0, 1))
    graph.add_node("<y>", element=target_label)
    graph.add_edge(("x", 0), "<y>", bond='"&<', weight=0.5)
    return graph


def test_networkx_graphs():
    graphs = [create_graph(nx.Graph, "C", "O"), create_graph(nx.MultiGraph, "O", "C"), nx.Graph()]
    assert list_records(fedmine.graphs(graphs, min_count=2)) == [
        {"vertices": ["C", "O"], "edges": [{"from": 0, "to": 1, "label": '"&<'}]}
        | {"count": 2, "support": 2 / 3}
    ]
    digraphs = [create_graph(nx.DiGraph, "C", "O"), create_graph(nx.DiGraph, "O", "C")]
    assert fedmine.graphs(digraphs, min_count=1)["count"].tolist() == [1, 1]
    assert fedmine.graphs(digraphs, min_count=1, directed=False)["count"].tolist() == [2]
    with pytest.raises(fedmine.BadRequestError, match="directed and undirected"):
        fedmine.graphs({"north": graphs, "south": digraphs}, min_count=1)


def test_graph_categories():
    graphs = [create_graph(nx.Graph, "C", label) for label in "ON" * 20]
    frame = fedmine.graphs(graphs, categories=["toxic", "safe"] * 20, min_support=0.5)
    assert {record["vertices"][1]: record["category"] for record in list_records(frame)} == {
        "O": "toxic",
        "N": "safe",
    }


@pytest.mark.parametrize("modules", ["fedmine, pyarrow.parquet", "pyarrow.parquet, fedmine"])
def test_shared_libraries_do_not_conflict_in_either_import_order(tmp_path, modules):
    """Both packages load libxml2, OpenSSL and zlib, in different versions."""
    (tmp_path / "a.xml").write_text(
        "<transactions><transaction><item>a</item></transaction></transactions>"
    )
    code = f"""if True:
        import {modules}, pyarrow.fs, sqlite3, ssl
        table = pyarrow.table({{"items": [["a"]]}})
        pyarrow.parquet.write_table(table, "b.parquet", compression="gzip")
        sites = {{"a": "a.xml", "b": "b.parquet", "c": pyarrow.parquet.read_table("b.parquet")}}
        assert fedmine.itemsets(sites, min_count=1)["count"].tolist() == [3]
    """
    environment = os.environ | {"FEDMINE_LIBRARY_PATH": os.path.join(sys.prefix, "lib")}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)


def test_numeric_labels_and_unused_columns_of_arrow_tables():
    order_ids, items = ORDER_LINES.values()
    for create_table in pl.DataFrame, pa.table:
        table = create_table({"2": order_ids, "1": items})
        assert count_itemsets(table, basket_column="2", item_column="1") == EXPECTED_COUNTS
        table = create_table(ORDER_LINES | {"^.*$": items})
        assert (
            count_itemsets(table, basket_column="order_id", item_column="item") == EXPECTED_COUNTS
        )
