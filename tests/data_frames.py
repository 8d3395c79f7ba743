"""Runs code with the pandas and pyarrow of conda-forge, which `.ci/install-packages` installs."""

import subprocess
from pathlib import Path

TOOLS_DIRECTORY = Path(__file__).resolve().parents[1] / "build" / "tools"
PYTHON = TOOLS_DIRECTORY / "bin" / "python3"
LIBRARY_ENVIRONMENT = {"FEDMINE_LIBRARY_PATH": str(TOOLS_DIRECTORY / "lib")}


def run_python(code: str, directory: Path) -> None:
    """Runs `code` with `directory` as the working directory."""
    subprocess.run([PYTHON, "-c", code], cwd=directory, check=True)


def create_package_environment(build_directory: Path) -> dict[str, str]:
    """Returns the variables that import `fedmine` from the checkout and `build_directory`."""
    (library_path,) = build_directory.resolve().glob("lib/libfedmine.so.*.*.*")
    package_directory = Path(__file__).resolve().parents[1] / "client" / "python"
    return {"FEDMINE_LIBRARY": str(library_path), "PYTHONPATH": str(package_directory)}
