"""Runs tests/python_package with Debian's Python, which has no pyarrow, and with conda-forge's."""

import os
import subprocess
import sys

import pytest

from command_line import FEDMINE, ROOT, SHARED
from conda_python import require_conda_python
from measurements import IS_SANITIZED
from tests.data_frames import create_package_environment

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="Python cannot load a sanitized library")
COMMON_FILES = [
    "test_inputs.py",
    "test_queries.py",
    "test_execution.py",
    "test_messages.py",
    "test_analyst_data.py",
    "test_output_files.py",
]


def run_package_tests(interpreter, file_names, temporary_directory):
    environment = os.environ | create_package_environment(FEDMINE.parents[1])
    environment |= {"FEDMINE_BIN": str(FEDMINE.parent), "FEDMINE_SHARED": str(SHARED)}
    environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    paths = [ROOT / "tests" / "python_package" / name for name in file_names]
    command = [interpreter, "-m", "pytest", "-q", "--tb=short", f"--basetemp={temporary_directory}"]
    subprocess.run([*command, *paths], env=environment, check=True, timeout=600)


def test_with_the_system_python(tmp_path):
    run_package_tests(sys.executable, COMMON_FILES, tmp_path)


@pytest.mark.heavy
def test_with_the_optional_libraries(tmp_path):
    file_names = [*COMMON_FILES, "test_optional_libraries.py"]
    run_package_tests(require_conda_python(), file_names, tmp_path)


@pytest.mark.reference
def test_against_mlxtend(tmp_path):
    run_package_tests(require_conda_python(), ["test_mlxtend.py"], tmp_path)
