"""Builds the Python package from the programs under test, and runs scripts that import it."""

import os
import subprocess

from command_line import ROOT
from daemons import BIN

from tests.data_frames import create_package_environment

BUILD_DIRECTORY = os.path.relpath(BIN.parent, ROOT)
# The variables of an enclosing make would override those that the build backend passes.
BUILD_ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if "MAKE" not in name and name not in ("FEDMINE_LIBRARY", "PYTHONPATH")
}
SOURCE_ENVIRONMENT = create_package_environment(BIN.parent)


def run_checked(*command, **options):
    """Returns the standard output of `command`, which must succeed."""
    process = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert process.returncode == 0, process.stdout + process.stderr
    return process.stdout
