"""parquet_dump.py FILE...: prints as JSON what pandas, pyarrow and DuckDB read from each file.

Runs under the Python interpreter in build/tools, which has pyarrow and libduckdb.
"""

import ctypes
import json
import sys
from pathlib import Path

import pandas
import pyarrow
import pyarrow.parquet

duckdb = ctypes.CDLL(str(Path(sys.prefix) / "lib" / "libduckdb.so"))
database, connection = ctypes.c_void_p(), ctypes.c_void_p()
assert duckdb.duckdb_open(None, ctypes.byref(database)) == 0
assert duckdb.duckdb_connect(database, ctypes.byref(connection)) == 0


def read_with_duckdb(path):
    """Returns the table that DuckDB reads from `path`, by having DuckDB write a copy."""
    statement = (
        "SET autoinstall_known_extensions = false;"
        f"COPY (FROM read_parquet('{path}')) TO '{path}.copy' (FORMAT parquet)"
    )
    assert duckdb.duckdb_query(connection, statement.encode(), None) == 0, path
    return pyarrow.parquet.read_table(f"{path}.copy")


def describe_file(path):
    table = pyarrow.parquet.read_table(path)
    table.validate(full=True)
    frame = pandas.read_parquet(path)
    rows = table.to_pylist()
    assert pyarrow.Table.from_pandas(frame, preserve_index=False).to_pylist() == rows, path
    assert read_with_duckdb(path).to_pylist() == rows, path
    file_metadata = pyarrow.parquet.read_metadata(path)
    assert json.loads(file_metadata.metadata[b"fedmine"]) == frame.attrs, path
    return {
        "rows": rows,
        "types": {field.name: str(field.type) for field in table.schema},
        "metadata": frame.attrs,
        "row_groups": file_metadata.num_row_groups,
    }


print(json.dumps({Path(path).stem: describe_file(path) for path in sys.argv[1:]}))
