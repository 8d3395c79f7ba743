"""Edge-case inputs that other miners get wrong, mined on one site and on several."""

import pytest
from command_line import run_json_query, parse_baskets, run, write_sites


@pytest.fixture(params=[1, 2, 3], ids=lambda n_sites: f"{n_sites}-sites")
def sites(request, tmp_path):
    def write(data, **options):
        lines = parse_baskets(data) if isinstance(data, str) else data
        return write_sites(tmp_path, lines, min(request.param, len(lines)), **options)

    return write


def format_itemsets(result):
    return ", ".join(f"{' '.join(entry['items'])} {entry['count']}" for entry in result["itemsets"])


def index_rules(result):
    return {
        f"{''.join(entry['antecedent'])}>{''.join(entry['consequent'])}": entry
        for entry in result["rules"]
    }


def build_leave_one_out(groups):
    """Returns 100 baskets with all `groups`, plus one basket without each group."""
    return [" ".join(groups)] * 100 + [" ".join(set(groups) - {group}) for group in groups]


def build_basket(n_items):
    return " ".join(f"i{item}" for item in range(n_items))


@pytest.mark.parametrize("algorithm", ["auto", "apriori", "fp-growth"])
@pytest.mark.parametrize(
    "data, options, expected",
    [
        ("x y*7|z*93", "--min-support 0.07", "z 93, x 7, y 7, x y 7"),
        ("x*3|y*2|z*2", "--min-count 3", "x 3"),
        ("a b*3|c|a*2|c*4", "--min-support 50%", "a 5, c 5"),
        ("a a b|a c|b", "--min-count 2", "a 2, b 2"),
        ("007|7|007", "--min-count 1", "007 2, 7 1"),
        ("p q*2|p r|r*2", "--min-count 1 --kind maximal", "p q 2, p r 1"),
        ("p q*2|p r|r*2", "--min-count 1 --kind closed", "p 3, r 3, p q 2, p r 1"),
        ("a b*3|a c*2|a", "--top 3", "a 6, b 3, a b 3"),
    ],
)
def test_itemsets(sites, data, options, expected, algorithm):
    result = run_json_query("itemsets", *sites(data), *options.split(), "--algorithm", algorithm)
    assert format_itemsets(result) == expected


def test_frequent_overall_but_not_at_every_site(tmp_path):
    (tmp_path / "one.dat").write_text("\n".join(parse_baskets("a b*3|c")))
    (tmp_path / "two.dat").write_text("\n".join(parse_baskets("a*2|c*4")))
    assert (
        format_itemsets(run_json_query("itemsets", *tmp_path.glob("*.dat"), "--min-support", "50%"))
        == "a 5, c 5"
    )


@pytest.mark.parametrize(
    "header, rows, options, n_baskets, expected",
    [
        ([], ["a,b,c", "a,,", "b,,"], "--layout baskets --max-size 1", 3, "a 2, b 2, c 1"),
        (["a,b"], ["3,2", "0,1"], "--layout onehot", 2, "b 2, a 1, a b 1"),
        (["basket,item"], ["1,a", ",b", "2,a"], "--layout long", 2, "a 2"),
        (["basket,item"], ["1,čaj", "2,čaj\n2,茶"], "--layout long --max-size 1", 2, "čaj 2, 茶 1"),
        ([], ['"a,b"'] * 2, "--layout baskets", 2, "a,b 2"),
        ([], ['"a,b"'] * 2, "--layout baskets --item-separator , --min-size 2", 2, "a b 2"),
        (
            ["smoker,diabetic"],
            ["yes,no", "no,yes"],
            "--layout attributes --max-size 1",
            2,
            "diabetic=no 1, diabetic=yes 1, smoker=no 1, smoker=yes 1",
        ),
    ],
)
def test_tables(sites, header, rows, options, n_baskets, expected):
    files = sites(rows, suffix=".csv", header=header)
    result = run_json_query("itemsets", *files, "--min-count", 1, *options.split())
    assert (result["baskets"], format_itemsets(result)) == (n_baskets, expected)


def test_row_without_a_basket_id_is_reported(sites):
    files = sites(["1,a", ",b", "2,a"], suffix=".csv", header=["basket,item"])
    assert "1 row" in run("itemsets", *files, "--layout", "long", "--min-count", 1).stderr


def test_zero_support_is_rejected(sites):
    assert "--min-count 1" in run("itemsets", *sites("a|b"), "--min-support", 0, status=2).stderr


def test_an_empty_result_gives_a_hint(sites):
    result = run_json_query("itemsets", *sites("a|a|b"), "--min-support", "100%")
    assert result["itemsets"] == []
    assert "2 of 3" in " ".join(result["notes"])


def test_no_hidden_cap_on_length(sites):
    result = run_json_query("itemsets", *sites([build_basket(12), "", ""]), "--min-count", 1)
    assert len(result["itemsets"]) == 4095


@pytest.mark.parametrize("output", ["table", "fimi"])
def test_oversized_result_is_rejected_with_a_remedy(sites, output):
    files = sites([build_basket(40), "", ""])
    rejected = run("itemsets", *files, "--min-count", 1, "--format", output, status=7)
    assert rejected.stdout == ""
    assert all(variant in rejected.stderr for variant in ("closed", "maximal", "size"))
    assert (
        len(run_json_query("itemsets", *files, "--min-count", 1, "--kind", "closed")["itemsets"])
        == 1
    )


def test_sparse_data_needs_no_dense_table(sites):
    files = sites([f"a u{number}" for number in range(100_000)])
    assert (
        format_itemsets(run_json_query("itemsets", *files, "--min-count", 2, "--max-memory", "64M"))
        == "a 100000"
    )


def test_few_closed_sets_among_very_many(sites):
    kits = [" ".join(f"k{kit}-{part}" for part in range(4)) for kit in range(12)]
    result = run_json_query(
        "itemsets", *sites(build_leave_one_out(kits)), "--min-count", 50, "--kind", "closed"
    )
    assert len(result["itemsets"]) == 4095


def test_one_maximal_set_among_a_billion(sites):
    files = sites(build_leave_one_out(build_basket(30).split()))
    (actual,) = run_json_query("itemsets", *files, "--min-count", 50, "--kind", "maximal")[
        "itemsets"
    ]
    assert (len(actual["items"]), actual["count"]) == (30, 100)


@pytest.mark.parametrize(
    "data, options, expected",
    [
        ("x y*4|x|z*12", "--min-count 1 --min-confidence 0.8", "x>y y>x"),
        (
            "a b c*2|a*3",
            "--min-count 2 --min-confidence 0.9 --max-consequent 2",
            "b>a c>a b>c c>b ab>c ac>b bc>a b>ac c>ab",
        ),
        ("a b c*2|a c*2|b*2", "--min-count 1 --min-confidence 0.9", "a>c c>a ab>c bc>a"),
        ("a b c*2|a c*2|b*2", "--min-count 1 --min-confidence 0.9 --non-redundant", "a>c c>a"),
        ("a b c*2|a c|b*2", "--min-count 2 --min-confidence 0.6 --consequent c", "a>c ab>c"),
    ],
)
def test_rules(sites, data, options, expected):
    result = run_json_query("rules", *sites(data), *options.split())
    assert set(index_rules(result)) == set(expected.split())
    assert result["baskets"] == len(parse_baskets(data))


def mine_measures(files):
    return index_rules(
        run_json_query(
            "rules", *files, "--min-count", 1, "--min-confidence", 0, "--measures", "all"
        )
    )


def test_conviction_boundary_values(sites):
    actual = mine_measures(sites("a b*2|b|c"))
    assert (actual["a>b"]["conviction"], actual["b>a"]["conviction"]) == ("Infinity", 1.5)
    assert mine_measures(sites("a b*2"))["a>b"]["conviction"] is None


def test_measures(sites):
    expected = {
        "confidence": 2 / 3,
        "lift": 4 / 3,
        "leverage": 1 / 20,
        "conviction": 3 / 2,
        "jaccard": 1 / 3,
        "kulczynski": 8 / 15,
        "imbalance": 1 / 3,
        "certainty": 1 / 3,
        "zhang": 5 / 14,
        "antecedent_support": 3 / 10,
        "consequent_support": 5 / 10,
    }
    rule = mine_measures(sites("a b*2|a|b*3|c*4"))["a>b"]
    assert {name: rule[name] for name in expected} == expected


def test_basket_items_are_not_recommended(sites):
    files = sites("a b*2|a c*2|d*4")
    result = run_json_query("recommend", *files, "--basket", "a", "--basket", "b", "--min-count", 1)
    assert list(index_rules(result)) == ["a>c"]
