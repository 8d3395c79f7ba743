"""Compressed files and archives as sources."""

import bz2
import gzip
import io
import lzma
import os
import struct
import subprocess
import tarfile
import zipfile

import pytest

from command_line import FEDMINE, run_json_query
from packed_files import build_zip
from source_checks import mine_counts

SALES = b"order,item\n1,tea\n1,jam\n2,tea\n"
EXPECTED = {"tea": 2, "jam": 1, "jam tea": 1}


def compress_zstd(content):
    return subprocess.run(["zstd", "-c"], input=content, capture_output=True, check=True).stdout


def build_tar(content):
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w") as archive:
        member = tarfile.TarInfo("./sales.csv")
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    return output.getvalue()


PACKERS = {
    "csv.xz": lzma.compress,
    "csv.zst": compress_zstd,
    "csv.bz2": bz2.compress,
    "zip": lambda content: build_zip({"sales.csv": content}),
    "tar.gz": lambda content: gzip.compress(build_tar(content)),
    "gz.zip": lambda content: build_zip({"sales.csv.gz": gzip.compress(content)}),
}


@pytest.mark.parametrize("extension", PACKERS)
def test_packed_file_is_read_from_a_path_and_a_pipe(tmp_path, extension):
    content = PACKERS[extension](SALES)
    path = tmp_path / f"sales.{extension}"
    path.write_bytes(content)
    assert mine_counts(path) == mine_counts("-", input=content) == EXPECTED
    assert "truncated" in mine_counts("-", input=content[:-9], fails=True)


@pytest.mark.parametrize("compress", [lzma.compress, compress_zstd, bz2.compress])
def test_concatenated_streams_are_read_and_trailing_data_is_rejected(compress):
    content = compress(SALES[:17]) + compress(SALES[17:])
    assert mine_counts("-", input=content) == EXPECTED
    assert "data is" in mine_counts("-", input=content + b"3,rye\n" * 5, fails=True)
    assert mine_counts("-", input=compress(b"")) == {}


def test_checksum_mismatch_is_rejected():
    content = build_zip({"sales.csv": SALES}, zipfile.ZIP_STORED).replace(b"jam", b"ham")
    assert "corrupt" in mine_counts("-", input=content, fails=True)


def test_metadata_members_are_ignored():
    metadata = ["__MACOSX/d/._čaj.csv", "d/.DS_Store", "Thumbs.db", "README.txt", "d/"]
    content = build_zip({**dict.fromkeys(metadata, "x"), "d/čaj.csv": SALES})
    assert mine_counts("-", input=content, env={"LC_ALL": "C"}) == EXPECTED


def test_several_members_require_a_selection():
    inner_archive = build_zip({"a.dat": "a", "b.dat": "b"})
    content = build_zip({"d/sales.csv": SALES, "čaj.dat": "rye", "inner.zip": inner_archive})
    message = mine_counts("-", input=content, fails=True)
    assert "--member 'd/sales.csv'" in message and "--member 'čaj.dat'" in message
    for member, expected in [
        ("d/sales.csv", EXPECTED),
        ("sales.csv", EXPECTED),
        ("čaj.dat", {"rye": 1}),
        ("inner.zip/b.dat", {"b": 1}),
    ]:
        assert mine_counts("-", "--member", member, input=content) == expected
    assert 'no member "x"' in mine_counts("-", "--member=x", input=content, fails=True)


def test_zipped_tudataset_is_read(tmp_path):
    files = {
        "A": "1, 2\n2, 1\n3, 4\n4, 3\n",
        "graph_indicator": "1\n1\n2\n2\n",
        "node_labels": "5\n6\n5\n6\n",
    }
    (tmp_path / "TOY").mkdir()
    members = {f"TOY/TOY_{name}.txt": text for name, text in files.items()}
    for path, text in members.items():
        (tmp_path / path).write_text(text)
    (tmp_path / "TOY.zip").write_bytes(build_zip(members))
    actual, expected = (
        run_json_query("graphs", tmp_path / name, "--min-count=2")["graphs"]
        for name in ("TOY.zip", "TOY")
    )
    assert actual == expected != []


def test_limits_are_enforced():
    def get_message(content, *options):
        return mine_counts("-", *options, input=content, fails=True)

    nested_content = SALES
    for _ in range(4):
        nested_content = lzma.compress(nested_content, preset=0)
    assert "3 nested layers" in get_message(nested_content)
    assert "max-source-mib" in get_message(bz2.compress(b"a\n" * 600_000), "--max-source-mib=1")
    assert "10000 members" in get_message(build_zip({str(n): "" for n in range(10_001)}))
    declared_size = struct.pack("<I", 54321)
    oversized_archive = build_zip({"a.dat": "a" * 54321}).replace(declared_size, b"\0\0\0\x7f")
    assert "250 times its size" in get_message(oversized_archive)


@pytest.mark.parametrize(
    "library, package, content",
    [
        ("libarchive.so.13", "libarchive13", lzma.compress(SALES)),
        ("libyajl.so.2", "libyajl2", b'{"items": ["tea"]}'),
        ("libduckdb.so", "conda-forge 'libduckdb", b"PAR1\x15"),
    ],
)
def test_missing_library_is_named_and_is_not_needed_for_csv(tmp_path, library, package, content):
    (tmp_path / library).write_bytes(b"")
    environment = {"LD_LIBRARY_PATH": os.fspath(tmp_path)}
    assert package in mine_counts("-", input=content, env=environment, fails=True)
    assert mine_counts("-", input=SALES, env=environment) == EXPECTED
    assert library.encode() not in subprocess.check_output(["ldd", FEDMINE])
