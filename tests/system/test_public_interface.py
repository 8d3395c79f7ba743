"""Every public name of every release still exists."""

from public_interface import RELEASED_NAMES_DIRECTORY, list_public_names
from wsdl_helpers import OPERATIONS


def test_released_names_still_exist(deployment):
    paths = RELEASED_NAMES_DIRECTORY.glob("*.txt")
    released_names = {line for path in paths for line in path.read_text().splitlines()}
    kinds = {"command", "option", "setting", "wsdl", "json", "metric", "lua", "plugin"}
    assert {name.split()[0] for name in released_names} == kinds
    names = list_public_names(deployment)
    # A required element of a request may become optional, because existing clients still send it.
    request_prefixes = tuple(f"wsdl {operation} element " for operation in OPERATIONS)
    names |= {
        name.replace(" minOccurs=0", "") for name in names if name.startswith(request_prefixes)
    }
    assert sorted(released_names - names) == []
