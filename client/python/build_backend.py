"""A PEP 517 build backend that builds libfedmine with make and packages it with the Python code.

It uses only the standard library, so an isolated build downloads nothing. The config setting
`build-directory` selects make's BUILD directory, whose object files are reused.
"""

import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import tomllib
import zipfile
from collections.abc import Mapping
from pathlib import Path

from build_requirements import check_requirements

ROOT_DIRECTORY = Path(__file__).resolve().parents[2]
PROJECT = tomllib.loads((ROOT_DIRECTORY / "pyproject.toml").read_text("utf-8"))["project"]
[VERSION] = re.findall(r"(?m)^VERSION := (\S+)$", (ROOT_DIRECTORY / "Makefile").read_text("utf-8"))
DISTRIBUTION_NAME = f"{PROJECT['name']}-{VERSION}"
# The package loads libfedmine with ctypes, so one wheel serves every Python version.
WHEEL_TAG = "py3-none-" + re.sub(r"\W", "_", sysconfig.get_platform())
SOURCE_PATHS = ["Makefile", "pyproject.toml", "client", "common", "wsdl", "xml"]

ConfigSettings = Mapping[str, str] | None


def format_metadata() -> str:
    """Returns the core metadata of the project in pyproject.toml."""
    header_lines = [
        "Metadata-Version: 2.4",
        f"Name: {PROJECT['name']}",
        f"Version: {VERSION}",
        f"Summary: {PROJECT['description']}",
        f"License-Expression: {PROJECT['license']}",
        *(f"License-File: {path}" for path in PROJECT["license-files"]),
        f"Requires-Python: {PROJECT['requires-python']}",
        "Description-Content-Type: text/markdown",
    ]
    for extra, requirements in PROJECT["optional-dependencies"].items():
        header_lines.append(f"Provides-Extra: {extra}")
        header_lines += [f'Requires-Dist: {each}; extra == "{extra}"' for each in requirements]
    return "\n".join([*header_lines, "", (ROOT_DIRECTORY / PROJECT["readme"]).read_text("utf-8")])


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: ConfigSettings = None
) -> str:
    """Writes the .dist-info directory, with which pip resolves dependencies before it compiles."""
    dist_info_directory = Path(metadata_directory, f"{DISTRIBUTION_NAME}.dist-info")
    (dist_info_directory / "licenses").mkdir(parents=True, exist_ok=True)
    (dist_info_directory / "METADATA").write_text(format_metadata(), "utf-8")
    (dist_info_directory / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nGenerator: fedmine\nRoot-Is-Purelib: false\nTag: {WHEEL_TAG}\n"
    )
    for path in PROJECT["license-files"]:
        shutil.copy(ROOT_DIRECTORY / path, dist_info_directory / "licenses")
    return dist_info_directory.name


def stage_package(staging_directory: str, build_directory: str) -> None:
    """Builds libfedmine, and copies it with the Python modules into `staging_directory`."""
    check_requirements()
    command = ["make", f"-j{len(os.sched_getaffinity(0))}", "python-package"]
    command += [f"BUILD={build_directory}", f"PYTHON={sys.executable}"]
    command += [f"PYTHON_STAGING={staging_directory}"]
    if subprocess.call(command, cwd=ROOT_DIRECTORY) != 0:
        raise SystemExit("Building libfedmine failed; see the output of make above.")


def write_wheel(staging_directory: Path, wheel_path: Path) -> None:
    """Archives the files in `staging_directory`, and adds the RECORD file with their hashes."""
    record_name = f"{DISTRIBUTION_NAME}.dist-info/RECORD"
    record_lines = []
    # The wheel specification recommends that .dist-info is at the end of the archive.
    paths = sorted(staging_directory.rglob("*"), key=lambda path: (".dist-info" in str(path), path))
    with zipfile.ZipFile(wheel_path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as wheel:
        for path in filter(Path.is_file, paths):
            member_name = path.relative_to(staging_directory).as_posix()
            digest = base64.urlsafe_b64encode(hashlib.sha256(path.read_bytes()).digest()).decode()
            record_lines.append(f"{member_name},sha256={digest.rstrip('=')},{path.stat().st_size}")
            wheel.write(path, member_name)
        wheel.writestr(record_name, "\n".join([*record_lines, f"{record_name},,\n"]))


def build_wheel(
    wheel_directory: str,
    config_settings: ConfigSettings = None,
    metadata_directory: str | None = None,
) -> str:
    """Builds the wheel in `wheel_directory`, and returns its file name."""
    wheel_path = Path(wheel_directory, f"{DISTRIBUTION_NAME}-{WHEEL_TAG}.whl")
    with tempfile.TemporaryDirectory() as staging_directory:
        stage_package(staging_directory, (config_settings or {}).get("build-directory", "build"))
        prepare_metadata_for_build_wheel(staging_directory)
        write_wheel(Path(staging_directory), wheel_path)
    return wheel_path.name


def exclude_bytecode(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    return None if member.name.endswith("__pycache__") else member


def build_sdist(sdist_directory: str, config_settings: ConfigSettings = None) -> str:
    """Archives the sources of the wheel in `sdist_directory`, and returns the archive's name."""
    archive_path = Path(sdist_directory, f"{DISTRIBUTION_NAME}.tar.gz")
    metadata = format_metadata().encode()
    metadata_member = tarfile.TarInfo(f"{DISTRIBUTION_NAME}/PKG-INFO")
    metadata_member.size = len(metadata)
    with tarfile.open(archive_path, "w:gz", format=tarfile.PAX_FORMAT) as archive:
        for path in [*SOURCE_PATHS, PROJECT["readme"], *PROJECT["license-files"]]:
            member_name = f"{DISTRIBUTION_NAME}/{path}"
            archive.add(ROOT_DIRECTORY / path, member_name, filter=exclude_bytecode)
        archive.addfile(metadata_member, io.BytesIO(metadata))
    return archive_path.name
