"""The published schema of transaction files, and the manual's list of source options."""

import re

import pytest
from lxml import etree

from command_line import ROOT, run
from source_checks import mine_counts

SCHEMA = etree.XMLSchema(file=str(ROOT / "xml" / "transactions.xsd"))


def test_what_the_schema_allows_is_read():
    text = b"""<transactions><transaction id="1"><items><item> a</item></items></transaction>
        <transaction><item>a</item><item/></transaction><transaction/></transactions>"""
    SCHEMA.assertValid(etree.fromstring(text))
    assert mine_counts("-", input=text) == {"a": 2}


@pytest.mark.parametrize("content", ["<item>a</item>", "<transaction>a</transaction>"])
def test_schema_and_reader_both_reject(content):
    text = f"<transactions>{content}</transactions>".encode()
    assert not SCHEMA.validate(etree.fromstring(text))
    assert "line 1" in mine_counts("-", input=text, fails=True)


def test_the_manual_covers_every_source_option():
    options = re.findall(
        r'\[SETTING_\w+\] =\s+\{"([\w-]+)"', read_repository_file("common/sources/source_spec.c")
    )
    displayed = run("up", "--help").stdout
    assert len(options) > 30
    pages = ("sources", "table-inference", "file-formats", "databases", "graphs", "categories")
    manual = "".join(read_repository_file(f"docs/reference/{page}.md") for page in pages)
    for option in options[1:]:
        assert f"--{option}" in displayed and f"--{option}" in manual


def read_repository_file(path):
    return (ROOT / path).read_text()
