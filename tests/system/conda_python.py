"""Locates the Python interpreter that has the pyarrow and libduckdb of conda-forge."""

import pytest

from tests import data_frames


def require_conda_python():
    """Returns the interpreter's path, or skips the calling test if it is not installed."""
    if not data_frames.PYTHON.exists():
        pytest.skip("pyarrow and libduckdb from conda-forge are not installed")
    return data_frames.PYTHON
