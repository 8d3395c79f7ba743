"""The keyword `output`, whose files are compared with those of the command."""

import os
import subprocess
from pathlib import Path

import pytest

import fedmine
from result_frames import BASKETS, EXPECTED_COUNTS, count_itemsets


def run_command(*arguments):
    return subprocess.check_output([Path(os.environ["FEDMINE_BIN"], "fedmine"), *arguments])


@pytest.fixture
def basket_path(tmp_path):
    path = tmp_path / "baskets.dat"
    path.write_text("".join(" ".join(basket) + "\n" for basket in BASKETS))
    return path


@pytest.mark.parametrize("format_name", ["csv", "table", "fimi"])
def test_file_equals_that_of_the_command(basket_path, format_name):
    output_path = basket_path.with_suffix(f".{format_name}")
    assert count_itemsets(BASKETS, output=output_path) == EXPECTED_COUNTS
    expected_text = run_command("itemsets", basket_path, "--min-count=2", "--format", format_name)
    assert sorted(output_path.read_bytes().splitlines()) == sorted(expected_text.splitlines())


@pytest.mark.parametrize(
    "extension, signature", [("html", b"<!doctype html"), ("parquet", b"par1"), ("XLSX", b"pk")]
)
def test_extension_selects_the_format(tmp_path, extension, signature):
    output_path = tmp_path / f"itemsets.{extension}"
    assert count_itemsets(BASKETS, output=output_path) == EXPECTED_COUNTS
    assert output_path.read_bytes().lower().startswith(signature)


def test_command_recommends_from_a_written_container(basket_path):
    container_path = basket_path.with_suffix(".container")
    fedmine.rules(BASKETS, min_count=2, output=container_path)
    query = ["recommend", "--basket=čaj", "--format=csv"]
    output = run_command(*query, "--container", container_path)
    assert b"bread" in output and output == run_command(*query, basket_path, "--min-count=2")


@pytest.mark.parametrize("extension", ["txt", "gspan"])
def test_unsuitable_format_leaves_the_file_unchanged(tmp_path, extension):
    output_path = tmp_path / f"itemsets.{extension}"
    output_path.write_text("previous")
    with pytest.raises(fedmine.BadRequestError, match="one of table, csv"):
        count_itemsets(BASKETS, output=output_path)
    assert output_path.read_text() == "previous"
