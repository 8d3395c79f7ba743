"""Sends every kind of CLI request through an HTTP intermediary."""

import random

import stream_helpers


def check_transfers(direct, client, dataset):
    """Results through `client` must equal those through `direct`. `dataset` is a new name."""
    generator = random.Random(1)
    lines = (" ".join(f"item{n}" for n in generator.sample(range(60), 12)) for _ in range(4000))
    baskets = "\n".join(lines) + "\n"
    (direct.directory / "a b%2F#.dat").write_text(baskets)
    client.fedmine("upload", f"--dataset={dataset}", "--site=north", "a b%2F#.dat")
    assert "a b%2F#.dat" in client.fedmine("uploads", f"--dataset={dataset}").stdout
    stream_helpers.append(client, f"{dataset}-stream", baskets)

    query = ["itemsets", "--min-count=20", "--max-size=3", "--format=csv"]
    expected = direct.fedmine(*query, "a b%2F#.dat").stdout
    assert expected.count("\n") > 20_000
    assert client.fedmine(*query, f"--dataset={dataset}").stdout == expected
    assert client.fedmine(*query, f"--dataset={dataset}-stream").stdout == expected
    job = client.fedmine(*query[:-1], f"--dataset={dataset}", "--submit").stdout.strip()
    assert client.fedmine("job", "fetch", job, "--format=csv").stdout == expected

    client.fedmine("backup", f"{dataset}.backup")
    client.fedmine("job", "delete", job)
    client.fedmine("restore", f"{dataset}.backup")
    assert direct.fedmine("job", "fetch", job, "--format=csv").stdout == expected
    assert (
        "no-such-dataset" in client.fedmine(*query, "--dataset=no-such-dataset", check=False).stderr
    )
