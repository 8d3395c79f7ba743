"""Checks that the system has the tools and libraries with which libfedmine is built."""

import os
import shlex
import shutil
import subprocess

MINIMUM_GCC_VERSION = 16

# Each of these dictionaries maps a requirement to the Debian package that provides it.
PROGRAMS = {"make": "make", "pkg-config": "pkg-config", "wsdl2h": "gsoap", "soapcpp2": "gsoap"}
PKG_CONFIG_MODULES = {
    "glib-2.0": "libglib2.0-dev",
    "gsoapssl": "libgsoap-dev",
    "inih": "libinih-dev",
    "libcurl": "libcurl4-openssl-dev",
    "libpq": "libpq-dev",
    "libseccomp": "libseccomp-dev",
    "libxml-2.0": "libxml2-dev",
    "libxxhash": "libxxhash-dev",
    "openssl": "libssl-dev",
    "sqlite3": "libsqlite3-dev",
    "zlib": "zlib1g-dev",
}
HEADERS = {"crypt.h": "libc6-dev", "csv.h": "libcsv-dev", "sql.h": "unixodbc-dev"}


def run_preprocessor(source: str) -> str | None:
    """Returns the C preprocessor's output for `source`, or None if preprocessing fails."""
    command = shlex.split(f"{os.environ.get('CC', 'cc')} {os.environ.get('CPPFLAGS', '')} -E -P -")
    try:
        process = subprocess.run(command, input=source, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        return None
    return process.stdout.strip()


def find_compiler_error() -> str | None:
    """Returns a message if the compiler that $CC selects is missing or too old."""
    version = run_preprocessor("#ifndef __clang__\n__GNUC__\n#endif\n")
    if version is not None and not (version.isdigit() and int(version) < MINIMUM_GCC_VERSION):
        return None
    return (
        f"fedmine requires GCC {MINIMUM_GCC_VERSION} or later, but {os.environ.get('CC', 'cc')} "
        f"{'cannot be executed' if version is None else f'is GCC {version}'}. Install "
        f"gcc-{MINIMUM_GCC_VERSION}, and set the environment variable CC=gcc-{MINIMUM_GCC_VERSION}."
    )


def find_missing_packages() -> dict[str, str]:
    """Returns the missing programs, pkg-config modules and headers, with their Debian packages."""
    missing_packages = {
        program: package for program, package in PROGRAMS.items() if not shutil.which(program)
    }
    for module, package in PKG_CONFIG_MODULES.items():
        if "pkg-config" in missing_packages or subprocess.call(["pkg-config", "--exists", module]):
            missing_packages[module] = package
    for header, package in HEADERS.items():
        if run_preprocessor(f"#include <{header}>\n") is None:
            missing_packages[header] = package
    return missing_packages


def check_requirements() -> None:
    """Exits with installation instructions unless libfedmine can be built."""
    if compiler_error := find_compiler_error():
        raise SystemExit(compiler_error)
    if missing_packages := find_missing_packages():
        raise SystemExit(
            f"Building fedmine requires {', '.join(missing_packages)}. On Debian or Ubuntu, run:\n"
            f"sudo apt install {' '.join(sorted(set(missing_packages.values())))}"
        )
