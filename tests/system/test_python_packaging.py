"""pip installs the Python package without a download, and it runs outside the checkout."""

import re
import runpy
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest
from command_line import ROOT
from python_package import BUILD_DIRECTORY, BUILD_ENVIRONMENT, run_checked

from tests.data_frames import TOOLS_DIRECTORY

pytestmark = pytest.mark.heavy

LATEST_PYTHON = TOOLS_DIRECTORY / "envs/latest/bin/python3"
PIP_OPTIONS = ["--no-index", "--no-cache-dir", "--disable-pip-version-check", "--quiet"]
BUILD_OPTION = f"--config-settings=build-directory={BUILD_DIRECTORY}"
MINING_SCRIPT = """import fedmine, pandas, sys
orders = pandas.DataFrame({"order": [1, 1, 2, 2, 3], "product": ["tea", "jam"] * 2 + ["tea"]})
rules = fedmine.rules(orders, min_count=2, min_confidence=0.9)
assert rules[["antecedent", "consequent", "count"]].values.tolist() == [[["jam"], ["tea"], 2]]
[library] = {line.split()[-1] for line in open("/proc/self/maps") if "libfedmine" in line}
assert library.startswith(sys.prefix) and fedmine.__file__.startswith(sys.prefix)"""


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    command = [sys.executable, "-m", "pip", "wheel", *PIP_OPTIONS, BUILD_OPTION, ROOT]
    run_checked(*command, cwd=directory, env=BUILD_ENVIRONMENT)
    [path] = directory.iterdir()
    return path


def install_and_mine(base_python, directory, *pip_arguments):
    """Installs into a new virtual environment that inherits pip and pandas, and mines rules."""
    options = {"cwd": directory, "env": BUILD_ENVIRONMENT}
    run_checked(base_python, "-m", "venv", "--without-pip", "--system-site-packages", directory)
    python = directory / "bin/python"
    run_checked(python, "-m", "pip", "install", *PIP_OPTIONS, *pip_arguments, **options)
    run_checked(python, "-c", MINING_SCRIPT, **options)


def test_wheel_installs_with_the_system_python(wheel_path, tmp_path):
    install_and_mine(sys.executable, tmp_path, f"{wheel_path}[pandas]")


def test_repository_installs_with_the_latest_python(tmp_path):
    if not LATEST_PYTHON.exists():
        pytest.skip("the latest Python from conda-forge is not installed")
    install_and_mine(LATEST_PYTHON, tmp_path, BUILD_OPTION, f"{ROOT}[pandas]")


def test_wheel_is_typed_and_names_each_missing_system_library(wheel_path, tmp_path):
    with zipfile.ZipFile(wheel_path) as wheel:
        assert {"fedmine/py.typed", "fedmine/_queries.pyi"} <= set(wheel.namelist())
        wheel.extractall(tmp_path)
    library_path = tmp_path / "fedmine/libfedmine.so.0"
    dynamic_section = run_checked("readelf", "--dynamic", library_path)
    assert "RPATH" not in dynamic_section and "RUNPATH" not in dynamic_section
    sonames = re.findall(r"Shared library: \[(lib(?![cm]\.so).*)\]", dynamic_section)
    library_bytes = library_path.read_bytes()
    assert len(sonames) > 5
    for soname in sonames:
        missing_soname = soname[:-1] + "X"
        library_path.write_bytes(library_bytes.replace(soname.encode(), missing_soname.encode()))
        command = [sys.executable, "-Bc", "import fedmine"]
        process = subprocess.run(
            command, cwd=tmp_path, env=BUILD_ENVIRONMENT, capture_output=True, text=True
        )
        assert re.search(rf"ImportError: .*{missing_soname}.*sudo apt install", process.stderr)


def test_source_distribution_has_the_inputs_of_the_library(tmp_path):
    script = f"import build_backend; print(build_backend.build_sdist({str(tmp_path)!r}), end='')"
    archive_name = run_checked(sys.executable, "-Bc", script, cwd=ROOT / "client/python")
    with tarfile.open(tmp_path / archive_name) as archive:
        archive.extractall(tmp_path)
    [source_directory] = tmp_path.glob("fedmine-*/")
    commands = run_checked("make", "-nC", source_directory, "python-package", env=BUILD_ENVIRONMENT)
    assert "libfedmine.so.0" in commands


@pytest.fixture
def requirements():
    return runpy.run_path(str(ROOT / "client/python/build_requirements.py"))


def test_outdated_compiler_is_named(requirements, monkeypatch):
    monkeypatch.setenv("CC", "cc -U__GNUC__ -D__GNUC__=12")
    with pytest.raises(SystemExit, match="requires GCC 16 or later, but cc .* is GCC 12. Install"):
        requirements["check_requirements"]()


def test_missing_build_requirements_are_named(requirements, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", shutil.which("cc"))
    monkeypatch.setenv("CPPFLAGS", "-nostdinc")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(SystemExit, match="requires make, .*glib-2.0.*csv.h") as caught:
        requirements["check_requirements"]()
    suggested_packages = str(caught.value).split("sudo apt install ")[1].split()
    build_lines = re.findall(r"(?m)^build (.*)", (ROOT / ".ci/packages.txt").read_text())
    assert set(suggested_packages) <= set(" ".join(build_lines).split())
