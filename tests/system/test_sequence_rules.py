"""Sequential rules and next-item recommendations, compared with brute force."""

from fractions import Fraction

import pytest

from command_line import run, run_json_query
from sequence_oracle import (
    generate_sequences,
    list_result_patterns,
    list_rows,
    rank_rules,
    select_recommendations,
)

LIMITS = [
    {},
    {"max-gap": "1"},
    {"min-gap": "2", "max-span": "3"},
    {"max-gap": "2", "max-span": "2"},
    {"min-gap": "2s", "max-gap": "4s"},
    {"max-span": "5s", "max-gap": "2"},
]


def write_sites(directory, sequences):
    """Writes `sequences` as two uneven sites, and returns the arguments that read them."""
    paths = [directory / "north.csv", directory / "south.csv"]
    for path, part in zip(paths, [sequences[:7], sequences[7:]]):
        rows = [("card", "step", "item"), *list_rows(part)]
        path.write_text("".join(",".join(map(str, row)) + "\n" for row in rows))
    return ["sequences", *paths, "--sequence-column=card", "--time-column=step"]


def assert_rules_equal(result, expected_rules):
    assert expected_rules
    assert list_result_patterns(result) == [rule[:2] for rule in expected_rules]
    measures = [row[name] for row in result["sequences"] for name in ("confidence", "lift")]
    assert measures == pytest.approx([float(x) for rule in expected_rules for x in rule[2:]])


@pytest.mark.parametrize("seed, limits", list(enumerate(LIMITS)))
def test_rules_and_recommendations_equal_brute_force(tmp_path, seed, limits):
    sequences = generate_sequences(seed, 40)
    query = [*write_sites(tmp_path, sequences), "--min-count=2"]
    query += [f"--{name}={value}" for name, value in limits.items()]
    rules = rank_rules(sequences, 2, limits)
    assert_rules_equal(run_json_query(*query, "--rules"), rules)
    for history in [{"a", "b"}, {"c"}], [{"d"}, {"a"}, {"b", "unsold"}, {"a", "c"}]:
        options = [f"--history={','.join(sorted(event))}" for event in history]
        expected_rules = select_recommendations(rules, history, limits)
        assert_rules_equal(run_json_query(*query, *options), expected_rules)


def list_items(rule):
    return [item for event in rule[0] for item in event]


FILTERS = {
    "--min-confidence=50%": lambda rule: rule[2] >= Fraction(1, 2),
    "--min-lift=0.6": lambda rule: rule[3] >= Fraction(3, 5),
    "--with=b": lambda rule: "b" in list_items(rule),
    "--without=b": lambda rule: "b" not in list_items(rule),
    "--starts-with=c": lambda rule: "c" in rule[0][0],
    "--ends-with=a": lambda rule: rule[0][-1] == ("a",),
    "--min-size=3": lambda rule: len(list_items(rule)) >= 3,
    "--max-size=2": lambda rule: len(list_items(rule)) <= 2,
}


def test_constraints_order_and_automatic_threshold(tmp_path):
    sequences = generate_sequences(9, 60)
    query = [*write_sites(tmp_path, sequences), "--rules"]
    rules = rank_rules(sequences, 3, {})
    for option, is_selected in FILTERS.items():
        result = run_json_query(*query, "--min-count=3", option)
        assert_rules_equal(result, list(filter(is_selected, rules)))
    result = run_json_query(*query, "--min-count=3", "--sort=lift", "--top=7")
    assert_rules_equal(result, sorted(rules, key=lambda rule: -rule[3])[:7])
    result = run_json_query(*query)
    assert_rules_equal(result, rank_rules(sequences, result["min_count"], {})[:20])
    assert any(f"minimum count of {result['min_count']} " in note for note in result["notes"])


def test_unknown_history_item_is_reported(tmp_path):
    result = run_json_query(*write_sites(tmp_path, generate_sequences(0)), "--history=a,B")
    assert 'no basket contains "B"; check spelling and case' in result["notes"]


@pytest.mark.parametrize(
    "options, message",
    [
        ("--rules --kind=closed", "omit --kind"),
        ("--sort=lift", "add --rules"),
        ("--rules --sort=leverage", "confidence or lift"),
        ("--rules --ends-with=a --ends-with=b", "predicts one item"),
        ("--min-gap=3 --max-gap=2", "must not exceed"),
        ("--max-gap=0", "positive number of events"),
        ("--starts-with=a --without=a", "both require and exclude"),
        ("--format=pmml", "spmf"),
    ],
)
def test_invalid_options_are_rejected(tmp_path, options, message):
    query = write_sites(tmp_path, generate_sequences(0))
    assert message in run(*query, *options.split(), status=2).stderr
