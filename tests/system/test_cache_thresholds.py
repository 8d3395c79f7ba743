"""The cache distinguishes a support from a count if the support is relative to a subset."""

import json
from collections.abc import Iterator

import pytest

from daemons import Deployment


@pytest.fixture(scope="module")
def deployment(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    """Yields two sites with 100 baskets each, of which 50 are in January and 50 in February."""
    deployment = Deployment(tmp_path_factory.mktemp("thresholds"))
    lines = [
        f"{basket_id},2024-0{basket_id % 2 + 1}-15,{item}\n"
        for basket_id in range(100)
        for item in ("bread", f"flavour{basket_id % 7}")
    ]
    file_names = "north.csv", "south.csv"
    for file_name in file_names:
        (deployment.directory / file_name).write_text("".join(["id,day,item\n", *lines]))
    columns = "--basket-column=id", "--item-column=item", "--time-column=day"
    try:
        deployment.fedmine("up", deployment.root, "--dataset=shop", *file_names, *columns)
        yield deployment
    finally:
        deployment.close()


@pytest.mark.parametrize(
    "query",
    [
        "compare --group=north",
        "compare --split-at=2024-02-01",
        "evaluate --holdout-from=2024-02-01",
    ],
)
def test_support_of_subset_differs_from_count(deployment: Deployment, query: str) -> None:
    # 10% is a count of 20 in all 200 baskets, but of 10 in a side or in the training baskets.
    for threshold, expected_min_count, is_cached in [
        ("--min-support=10%", 10, False),
        ("--min-count=20", 20, False),
        ("--min-support=0.1", 10, True),
        ("--min-count=20", 20, True),
    ]:
        arguments = *query.split(), threshold, "--dataset=shop", "--format=json"
        result = json.loads(deployment.fedmine(*arguments).stdout)
        assert (result["min_count"], result["cached"]) == (expected_min_count, is_cached)
