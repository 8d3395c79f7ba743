"""The translation of command-line options in messages to keywords."""

import pytest

from fedmine._messages import translate_options


@pytest.mark.parametrize(
    "message, expected",
    [
        ("use --kind closed or --max-size 3", "use kind='closed' or max_size=3"),
        ("specify --min-count N, or --with ITEM", "specify min_count=N, or with_=ITEM"),
        ("a lower --min-count may help", "a lower min_count may help"),
        ("specify --allow-missing --top 5", "specify allow_missing=True top=5"),
        ("add --where 'Quantity>0'", "add where='Quantity>0'"),
        ("periods-back requires tumbling", "periods_back requires tumbling"),
        ('no basket contains "--top" or "min-count"', 'no basket contains "--top" or "min-count"'),
        ("run `fedmine rules --top 5`", "run `fedmine rules --top 5`"),
        ("cannot read /data/min-count.csv", "cannot read /data/min-count.csv"),
        ("    options: --basket-column 'a b' --basket-column c", "    basket_column=['a b', 'c']"),
    ],
)
def test_translate_options(message, expected):
    assert translate_options(message) == expected
