"""Rows of a long table are grouped by id in any row order, with any id format and thread count."""

import collections
import itertools
import random

import pytest

from source_checks import mine_counts

BASKET_COUNT = 22_000  # The rows suffice for a merge on two threads.
# The items have every length around the limits of an inline hash key.
ITEMS = ["abcdefghijklmnopq"[:length] for length in range(1, 18)] + ["théière"]

ID_FORMATS = {
    "dense": str,
    "eight_and_nine_digits": lambda number: str(99_990_000 + number),
    "sparse": lambda number: str(number * 3001),
    "leading_zeros": lambda number: "0" * (number % 3) + str(number // 3),
    "non_digit_suffixes": lambda number: str(number // 13) + "0123456789:/p"[number % 13],
}


def count_items_and_pairs(rows):
    baskets = collections.defaultdict(set)
    for basket_id, item in rows:
        baskets[basket_id] |= {item} - {"", "ignored"}
    return collections.Counter(
        " ".join(itemset)
        for basket in baskets.values()
        for size in (1, 2)
        for itemset in itertools.combinations(sorted(basket), size)
    )


@pytest.mark.parametrize("id_format", ID_FORMATS)
def test_counts_are_independent_of_row_order(tmp_path, id_format):
    generator = random.Random(1)
    rows = [
        (ID_FORMATS[id_format](number), item)
        for number in range(BASKET_COUNT)
        for item in generator.choices([*ITEMS, "", "ignored"], k=5)
    ]
    expected = count_items_and_pairs(rows)
    path = tmp_path / "sales.csv"
    for ordered_rows in rows, generator.sample(rows, len(rows)):
        path.write_text("order,item\n" + "".join(f"{row[0]},{row[1]}\n" for row in ordered_rows))
        for thread_count in 1, 3:
            options = [f"--threads={thread_count}", "--max-size=2", "--ignore-item=ignored"]
            assert mine_counts(path, *options) == expected


@pytest.mark.parametrize("item", [b"\x01tem", b"long_item_\x1f", b"item\xff_name"])
def test_invalid_item_is_reported_with_its_line(tmp_path, item):
    rows = [b"%d,item" % (number % 7) for number in range(3000)]
    rows[2000] = b"1," + item
    path = tmp_path / "sales.csv"
    path.write_bytes(b"\n".join([b"order,item", *rows]))
    assert "line 2002: an item" in mine_counts(path, fails=True)
