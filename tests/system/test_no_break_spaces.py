"""Results that release 0.1.0 saved, whose items can contain no-break spaces."""

import json

STORED_COUNTS = [
    (["oat milk"], 3),
    (["oat\u00a0milk"], 2),
    (["oat milk", "oat\u00a0milk"], 1),
    (["rye\u00a0bread"], 4),
]
CONTAINER = """<container xmlns="urn:fedmine:container:1" format="1" name="sets">
<version number="1" user="admin" saved="2024-01-09T01:12:39Z" dataset="shop" algorithm="auto">
<answer xmlns="urn:fedmine:answer:1" question="itemsets" baskets="8" min_count="1"
 complete="true" cached="false" access_count="1" rounds="4" wire_bytes="248">
<option name="min-count">1</option>
<site name="one" baskets="8" as_of="2024-01-09T01:12:39Z" version="d73d0ddad55eb52e39067ceb"/>
{}</answer></version></container>
"""


def format_itemset(items, count):
    elements = "".join(f"<item>{item}</item>" for item in items)
    return f'<itemset count="{count}" support="{count / 8}"><items>{elements}</items></itemset>'


def test_saved_spellings_keep_their_counts(isolated_shop):
    path = isolated_shop.directory / "sets.xml"
    path.write_text(CONTAINER.format("".join(format_itemset(*row) for row in STORED_COUNTS)))
    isolated_shop.fedmine("knowledge", "import", path, "old")
    result = json.loads(isolated_shop.fedmine("knowledge", "show", "old", "--format=json").stdout)
    assert {tuple(itemset["items"]): itemset["count"] for itemset in result["itemsets"]} == {
        ("oat milk",): 3,
        ("oat milk (no-break space)",): 2,
        ("oat milk", "oat milk (no-break space)"): 1,
        ("rye bread",): 4,
    }
