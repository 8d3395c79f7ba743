"""libfedmine, used from outside the tree through its installed header and pkg-config file."""

import csv
import ctypes
import io
import os
import re
import shutil
import subprocess
import threading
from ctypes import byref, c_bool, c_char_p, c_double, c_size_t, c_uint32, c_uint64, c_void_p

import pytest

from command_line import ROOT, run
from daemons import wait_until
from test_packaging import make

# Sanitized builds skip heavy tests, and their library could not be loaded into Python.
pytestmark = pytest.mark.heavy

RETURN_TYPES = {"bool": c_bool, "const char *": c_char_p, "size_t": c_size_t, "uint64_t": c_uint64}
RETURN_TYPES |= {"void": None, "FedmineColumnType": ctypes.c_int}
RETURN_TYPES |= {"const uint32_t *": ctypes.POINTER(c_uint32)}
NUMBER, TEXT, ITEMS, EDGES = range(4)


class Handle(c_void_p):
    """Unlike c_void_p itself, ctypes does not convert a subclass to an int."""


class LibraryError(Exception):
    pass


class Library:
    def __init__(self, prefix):
        self.functions = ctypes.CDLL(str(prefix / "lib/libfedmine.so"))
        header = "".join(path.read_text() for path in (prefix / "include").iterdir())
        self.declarations = re.findall(r"(?m)^(\w[\w *]*?) ?(fedmine_\w+)\(", header)
        for return_type, name in self.declarations:
            getattr(self.functions, name).restype = RETURN_TYPES.get(return_type, Handle)

    def __getattr__(self, name):
        return getattr(self.functions, f"fedmine_{name}")

    def call(self, name, *arguments):
        """Calls a function whose last parameter is `error`."""
        error = Handle()
        arguments = [each.encode() if isinstance(each, str) else each for each in arguments]
        value = getattr(self, name)(*arguments, byref(error))
        assert bool(value) != bool(error)
        if error:
            fields = ["code", "message", "option", "site"]
            raise LibraryError(*(getattr(self, f"error_get_{field}")(error) for field in fields))
        return value

    def create_dataset(self, *paths):
        dataset = self.dataset_new()
        for path in paths:
            self.call("dataset_add_source", dataset, path.stem, str(path), None)
        return dataset

    def add_baskets(self, dataset, names, indexes, offsets):
        arrays = [(c_char_p * len(names))(*names), c_size_t(len(names))]
        arrays += [(c_uint32 * len(indexes))(*indexes), (c_size_t * len(offsets))(*offsets)]
        self.call("dataset_add_baskets", dataset, "memory", *arrays, c_size_t(len(offsets) - 1))

    def execute(self, dataset, kind, options, task=None):
        query = self.call("query_new", kind)
        for name, value in options.items():
            self.call("query_set_option", query, name, value)
        return self.call("task_run", task or self.task_new(c_size_t(), c_uint64()), dataset, query)

    def read_cell(self, result, column, row):
        position = (result, c_size_t(column), c_size_t(row))
        column_type = self.result_get_column_type(*position[:2])
        if column_type == NUMBER:
            values = (c_double * self.result_get_row_count(result))()
            self.result_read_numbers(*position[:2], values)
            return values[row]
        if column_type == TEXT:
            return self.result_get_text(*position).decode()
        length = c_size_t()
        ids = self.result_get_list(*position, byref(length))
        if column_type == ITEMS:
            return [self.result_get_item(result, id).decode() for id in ids[: length.value]]
        triples = (ids[3 * edge : 3 * edge + 3] for edge in range(length.value))
        return [(a, b, self.result_get_item(result, label).decode()) for a, b, label in triples]

    def read_rows(self, result):
        columns = range(self.result_get_column_count(result))
        names = [self.result_get_column_name(result, c_size_t(i)).decode() for i in columns]
        return [
            {name: self.read_cell(result, column, row) for column, name in enumerate(names)}
            for row in range(self.result_get_row_count(result))
        ]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    directory = tmp_path_factory.mktemp("library")
    make("install-library", f"PREFIX={directory}")
    return directory


@pytest.fixture(scope="module")
def library(prefix):
    return Library(prefix)


@pytest.fixture
def site_files(tmp_path):
    (tmp_path / "north.dat").write_text("tea jam\n" * 5 + "rye\n")
    (tmp_path / "south.dat").write_text("rye čaj\n" * 4 + "tea\n")
    return [tmp_path / "north.dat", tmp_path / "south.dat"]


@pytest.mark.parametrize("compiler", ["cc -std=c99", "c++ -x c++"])
def test_example_mines_rules_from_arrays(prefix, tmp_path, compiler):
    shutil.copy(ROOT / "examples/library/rules.c", tmp_path)
    environment = {"PKG_CONFIG_PATH": prefix / "lib/pkgconfig", "LD_LIBRARY_PATH": prefix / "lib"}
    command = f"{compiler} -Wall -pedantic -Werror rules.c $(pkg-config --cflags --libs fedmine)"
    output = subprocess.check_output(
        f"{command} -o rules && ./rules", shell=True, cwd=tmp_path, env=os.environ | environment
    )
    assert output == b"butter => bread (confidence 1.00)\nbread => butter (confidence 0.75)\n"


def test_only_the_declared_functions_are_exported(prefix, library):
    symbols = subprocess.check_output(["nm", "-D", prefix / "lib/libfedmine.so"], text=True)
    exported = re.findall(r"(?m)^\w+ [^A] (\w+)", symbols)
    assert sorted(exported) == sorted(name for _, name in library.declarations)
    assert not re.search(r" U (soap_\w+|exit|sigaction|signal)\b", symbols)


@pytest.mark.parametrize("kind", ["itemsets", "rules", "contrast"])
def test_results_equal_those_of_the_command(library, site_files, tmp_path, kind):
    result = library.execute(library.create_dataset(*site_files), kind, {"min-count": "2"})
    for output_format in ["table", "pmml", "fimi", "csv"]:
        with open(tmp_path / "output", "w") as file:
            library.call("result_write", result, output_format, file.fileno())
        expected = run(kind, *site_files, "--min-count=2", "--format", output_format).stdout
        actual = (tmp_path / "output").read_bytes().decode()
        assert (
            len(actual) == len(expected)
            if output_format in ("pmml", "fimi")
            else actual == expected
        )
    expected_rows = list(csv.DictReader(io.StringIO(expected)))
    assert library.result_get_basket_count(result) == 11 and expected_rows
    for row, expected_row in zip(library.read_rows(result), expected_rows, strict=True):
        for value, text in zip(row.values(), expected_row.values(), strict=True):
            if isinstance(value, float):
                assert value == pytest.approx(float(text), rel=1e-5)
            else:
                assert re.findall(r"\w+", str(value)) == re.findall(r"\w+", text)


def test_graph_patterns_are_read_as_vertices_and_edges(library, tmp_path):
    (tmp_path / "flows.tlf").write_text("t # 1\nv 0 A\nv 1 B\ne 0 1 x\n")
    dataset = library.create_dataset(tmp_path / "flows.tlf")
    rows = library.read_rows(library.execute(dataset, "graphs", {"min-count": "1"}))
    assert rows == [{"vertices": ["A", "B"], "edges": [(0, 1, "x")], "count": 1, "support": 1}]


def test_arrays_follow_the_rules_for_items_and_merge_with_files(library, site_files):
    dataset = library.create_dataset(site_files[0])
    names = [b" tea", b"tea", b"", b"unused"]
    library.add_baskets(dataset, names, indexes=[0, 1, 2, 1], offsets=[0, 3, 3, 4])
    result = library.execute(dataset, "itemsets", {"min-count": "1", "max-size": "1"})
    counts = {row["items"][0]: row["count"] for row in library.read_rows(result)}
    assert counts == {"tea": 7, "jam": 5, "rye": 1}
    assert library.result_get_basket_count(result) == 9


@pytest.mark.parametrize(
    "names, indexes, offsets, message",
    [
        ([b"a"], [1], [0, 1], b"item_indexes[0] is 1, but item_name_count is 1"),
        ([b"a"], [0], [1, 0], b"basket_offsets decreases from 1 to 0 at index 1"),
        ([b"\xff"], [0], [0, 1], b"item_names[0]: "),
    ],
)
def test_malformed_arrays_are_rejected(library, names, indexes, offsets, message):
    with pytest.raises(LibraryError) as caught:
        library.add_baskets(library.dataset_new(), names, indexes, offsets)
    assert caught.value.args[0] == b"BadData" and caught.value.args[1].startswith(message)


def test_errors_name_the_option_or_the_site(library, site_files, tmp_path):
    dataset = library.create_dataset(site_files[0], tmp_path / "absent.dat")
    for options, expected in [
        ({"min-support": "1"}, (b"BadRequest", b"min-support", None)),
        ({"save": "shop"}, (b"BadRequest", b"save", None)),
        ({"min-count": "1"}, (b"NotFound", None, b"absent")),
    ]:
        with pytest.raises(LibraryError) as caught:
            library.execute(dataset, "itemsets", options)
        code, _, option, site = caught.value.args
        assert (code, option, site) == expected
    with pytest.raises(LibraryError, match="no sites"):
        library.execute(library.dataset_new(), "itemsets", {"top": "1"})
    with pytest.raises(LibraryError, match="sandbox"):
        library.call("query_new", "plugin")


def test_another_thread_sees_progress_and_cancels(library):
    """Each basket lacks one of 40 items, so there are 2^40 closed itemsets."""
    dataset = library.dataset_new()
    indexes = [item for basket in range(40) for item in range(40) if item != basket]
    library.add_baskets(dataset, [b"%d" % i for i in range(40)], indexes, range(0, 41 * 39, 39))
    task = library.task_new(c_size_t(), c_uint64(2**50))

    def cancel_once_running():
        wait_until(lambda: library.task_get_progress(task) > 0)
        library.task_cancel(task)

    thread = threading.Thread(target=cancel_once_running)
    thread.start()
    with pytest.raises(LibraryError, match="Cancelled"):
        library.execute(dataset, "itemsets", {"min-count": "1", "kind": "closed"}, task)
    thread.join()
