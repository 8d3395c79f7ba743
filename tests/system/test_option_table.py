"""The option table, the schema and the console's option module agree."""

import json
import re

import pytest

from command_line import ROOT
from daemons import new_session

OPTIONS_NOT_IN_CONSOLE = {"threads", "ranking", "for-basket", "save", "period-start", "period-end"}


@pytest.fixture(scope="module")
def option_module(shop):
    """Returns the query kinds of each console option, and the SOAP operation of each kind."""
    response = new_session().get(shop.url + "console/query/option-table.js")
    assert response.headers["Content-Type"].startswith("text/javascript")
    rows = re.findall(r"\{name: '(.*?)', .* queryKinds: \[(.*)\]\}", response.text)
    operations = json.loads(re.search(r"OPERATIONS = (.*);", response.text)[1])
    return {name: re.findall(r"\w+", kinds) for name, kinds in rows}, operations


def test_each_option_has_an_element_in_the_operations_that_accept_it(option_module):
    kinds_by_option, operations = option_module
    accepted = {(kind, name) for name, kinds in kinds_by_option.items() for kind in kinds}
    declared = {
        (kind, field["option"]) for kind in operations for field in operations[kind]["fields"]
    }
    assert ("rules", "min-lift") in accepted
    assert accepted - declared == set()
    assert {name for _, name in declared} - set(kinds_by_option) == OPTIONS_NOT_IN_CONSOLE


def test_the_console_layout_names_only_existing_options(option_module):
    kinds_by_option, _ = option_module
    source = (ROOT / "proxy/console/query/options.js").read_text()
    names = set(re.findall(r"(?m)^ +\['([\w-]+)',", source))
    assert "min-support" in names
    assert names - set(kinds_by_option) == set()
