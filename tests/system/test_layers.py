"""The dependency rules of the C code, checked on its #include lines."""

import collections
import graphlib
import itertools
import re
from pathlib import Path

import pytest
from command_line import ROOT

TOP_DIRECTORIES = ["client", "proxy", "agent", "xml", "common"]
SOURCES = {
    path.relative_to(ROOT): path.read_text()
    for directory in TOP_DIRECTORIES
    for path in (ROOT / directory).rglob("*.[ch]")
    if "node_modules" not in path.parts
}
INCLUDES = [
    (path, Path(header))
    for path, text in SOURCES.items()
    for header in re.findall(rf'#include "((?:{"|".join(TOP_DIRECTORIES)})/.*)"', text)
]


def test_directories_include_only_lower_layers():
    lines = (ROOT / "docs/internals/layers.txt").read_text().splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    layers = {directory: index for index, row in enumerate(rows) for directory in row}
    assert set(layers) == {str(path.parent) for path in SOURCES}
    assert [
        (str(path), str(header))
        for path, header in INCLUDES
        if path.parent != header.parent and layers[str(path.parent)] >= layers[str(header.parent)]
    ] == []


def test_programs_share_only_the_core():
    pairs = {(path.parts[0], header.parts[0]) for path, header in INCLUDES}
    assert ("proxy", "common") in pairs
    assert not pairs & set(itertools.permutations(["client", "proxy", "agent"], 2))


def test_no_type_name_is_defined_in_two_headers():
    pattern = r"(?m)^(?:} |typedef (?:struct|enum).* |typedef .*\(\*)(\w+)[;)]"
    definitions = collections.defaultdict(set)
    for path in (path for path in SOURCES if path.suffix == ".h"):
        for name in re.findall(pattern, SOURCES[path]):
            definitions[name].add(str(path))
    assert len(definitions) > 300
    assert {name: paths for name, paths in definitions.items() if len(paths) > 1} == {}


def test_modules_have_no_include_cycle():
    """A module is a header and the source file of the same name."""
    dependencies = collections.defaultdict(set)
    for path, header in INCLUDES:
        if path.with_suffix(".h") != header:
            dependencies[path.with_suffix("")].add(header.with_suffix(""))
    assert len(list(graphlib.TopologicalSorter(dependencies).static_order())) > 500


PATTERN_TYPE_DIRECTORIES = {
    path.parent
    for path, text in SOURCES.items()
    if re.search(r"(?m)^const PatternType \w+ =", text)
}
TYPE_NAME = r'"(?:itemsets?|rules?|recommend|contrast|graphs?|plugin)"'
TYPE_SYMBOL = r"(?:QUERY_KIND_[A-Z]+|&?pattern_type_[a-z]+|&?[a-z]+_payload)\b"
TYPE_CONDITION = re.compile(
    "|".join(
        [
            rf"(?:[=!<>]=|\s[<>]\s|\bcase)\s*(?:pattern_types\[)?{TYPE_SYMBOL}",
            rf"\b{TYPE_SYMBOL}\s*[=!]=",
            r"type->id\s*[=!<>]=?\s|switch \([^)]*type->id",
            r"(?:strcmp|g_str_equal|g_str_has_prefix)"
            rf"\([^;()]*(?:kind|question|type->|noun)[^;()]*{TYPE_NAME}",
        ]
    )
)


@pytest.mark.parametrize(
    "condition",
    [
        "query->type->id == QUERY_KIND_RULES",
        "case QUERY_KIND_GRAPHS:",
        "query->type != &pattern_type_count",
        "query->type == pattern_types[QUERY_KIND_COUNT]",
        "type->payload == &graph_payload",
        "left->type->id < right->type->id",
        'g_str_has_prefix(watch->question, "rules")',
        'strcmp(query->type->name, "graphs") == 0',
    ],
)
def test_type_condition_pattern_matches(condition):
    assert TYPE_CONDITION.search(condition)


def test_only_pattern_type_directories_branch_on_a_pattern_type():
    assert [
        (str(path), match.group())
        for path, text in SOURCES.items()
        if path.parent not in PATTERN_TYPE_DIRECTORIES
        for match in TYPE_CONDITION.finditer(text)
    ] == []


def test_only_pattern_type_directories_include_a_type_or_payload_definition():
    assert {
        str(path)
        for path, header in INCLUDES
        if header.parent in PATTERN_TYPE_DIRECTORIES
        and re.search(r"_(types?|payload|storage|xml)$", header.stem)
        and path.parent not in PATTERN_TYPE_DIRECTORIES
    } == set()
