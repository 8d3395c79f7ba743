"""Table-to-graph mapping: drafts, links, entity fusion, measures and error messages."""

import json
import random
import sqlite3
import subprocess
import threading

import pytest

from command_line import FEDMINE, SHARED, run_json_query, run
from daemons import wait_until
from graph_files import format_gspan, list_patterns
from mappings import EDGES, mine_edge_counts, get_edge_counts, execute, set_class_kinds
from tests import public_data

ERP = """
CREATE TABLE Staff(id INTEGER PRIMARY KEY, name, mail, team);
INSERT INTO Staff VALUES (1, 'Ann', 'a@x', 'north'), (2, 'Ben', 'b@x', NULL);
CREATE TABLE Goods(code TEXT PRIMARY KEY, price);
INSERT INTO Goods VALUES ('tea', 3), ('jam', 5);
CREATE TABLE Sale(id INTEGER PRIMARY KEY, clerk REFERENCES Staff, due, sent, paid, note);
INSERT INTO Sale VALUES (1, 1, '2024-03-01', '2024-03-04', 0.3, 'it''s late'),
    (2, 2, '2024-03-01', '2024-02-28', 9, NULL), (3, NULL, '2024-03-01', NULL, NULL, '10');
CREATE TABLE Line(sale REFERENCES Sale, goods REFERENCES Goods, amount, PRIMARY KEY (sale, goods));
INSERT INTO Line VALUES (1, 'tea', 0.1), (1, 'jam', 0.2), (2, 'tea', 4), (2, 'gone', 6);
"""
SUPPORT_SQL = """
CREATE TABLE Agent(id INTEGER PRIMARY KEY, mail);
INSERT INTO Agent VALUES (7, 'a@x'), (8, 'c@x');
CREATE TABLE Call(id INTEGER PRIMARY KEY, sale, agent REFERENCES Agent);
INSERT INTO Call VALUES (1, '1', 7), (2, '2', 8);
"""
MAPPING = """[database erp]
source = erp.sqlite
[database desk]
source = desk.sqlite
[class Staff]
database = erp
kind = master
key = id
business-key = mail
label = {name}
[class Goods]
database = erp
kind = master
key = code
[class Sale]
database = erp
kind = transactional
key = id
label = sale{id}
link = clerk -> Staff
[class Line]
database = erp
kind = relation
link = sale -> Sale
link = goods -> Goods
[class Agent]
database = desk
kind = master
key = id
business-key = mail
same-as = Staff
[class Call]
database = desk
kind = transactional
link = sale -> Sale as about
link = agent -> Agent
"""


@pytest.fixture
def mapping(tmp_path):
    execute(tmp_path / "erp.sqlite", ERP)
    execute(tmp_path / "desk.sqlite", SUPPORT_SQL)
    (tmp_path / "shop.mapping").write_text(MAPPING)
    return tmp_path / "shop.mapping"


def edit(mapping, old, new):
    assert old in mapping.read_text()
    mapping.write_text(mapping.read_text().replace(old, new, 1))


def test_rows_become_vertices_and_copies_are_fused(mapping):
    assert mine_edge_counts(mapping) == {
        "sale1 clerk Ann": 1,
        "sale2 clerk Ben": 1,
        "sale1 Line Goods": 1,
        "sale2 Line Goods": 1,
        "Call about sale1": 1,
        "Call about sale2": 1,
        "Call agent Ann": 1,
        "Call agent Agent": 1,
    }
    result = run_json_query("graphs", mapping, "--min-count=1", "--kind=maximal", "--with=Ann")
    ((labels, links, _),) = list_patterns(result)
    assert (sorted(labels), len(links)) == (["Ann", "Call", "Goods", "Goods", "sale1"], 5)
    assert result["baskets"] == 3


def test_dangling_keys_and_unmatched_duplicates_are_reported(mapping):
    message = run(*EDGES, mapping).stderr
    assert "in 1 of the 4 rows of Line, goods references no Goods" in message
    assert "1 of the 2 rows of Agent match no Staff" in message
    assert "clerk" not in message, "a NULL is no dangling key"


@pytest.mark.parametrize("end", ["\r", "\r\n"])
def test_line_ends_do_not_matter(mapping, end):
    expected = mine_edge_counts(mapping)
    mapping.write_bytes(MAPPING.replace("\n", end).encode())
    assert mine_edge_counts(mapping) == expected
    mapping.write_bytes(MAPPING.replace("key = id", "key = no", 1).replace("\n", end).encode())
    assert (
        "shop.mapping:8:"
        in subprocess.run([FEDMINE, *EDGES, mapping], capture_output=True, text=True).stderr
    )


def test_utf16_mapping_is_reported(mapping):
    mapping.write_text(MAPPING, encoding="utf-16")
    assert (
        "save the file as UTF-8"
        in subprocess.run([FEDMINE, *EDGES, mapping], capture_output=True, text=True).stderr
    )


def test_numeric_keys_match_across_column_types(tmp_path):
    execute(
        tmp_path / "erp.sqlite",
        """CREATE TABLE Goods(year REAL, code, name, PRIMARY KEY (year, code));
        INSERT INTO Goods VALUES (2024, 7.0, 'real'), (2024, '007', 'padded'), (2024, -10, 'minus'),
            (2024, '1.1', 'first'), (2024, '1.10', 'tenth'), (2024, 'v1', 'word'),
            (2024, 0.0, 'nil'),
            (2024, 4000000000000001.0, 'long'), (2024, 4000000000000002.0, 'longer');
        CREATE TABLE Sale(year INTEGER, code, FOREIGN KEY (year, code) REFERENCES Goods);
        INSERT INTO Sale VALUES (2024, 7), (2024, '7.00'), (2024, '-10.0'), (2024, '1.10'),
            (2024, 0), (2024, 4000000000000002), (2024, 'v1.0'), (2024, 70), (2024, '.0');""",
    )
    draft = set_class_kinds(run("mapping", tmp_path / "erp.sqlite").stdout, "Sale")
    mapping = tmp_path / "erp.mapping"
    mapping.write_text(draft.replace("table = Goods", "label = {name}"))
    actual = {edge.split()[-1]: count for edge, count in mine_edge_counts(mapping).items()}
    assert actual == {"real": 2, "minus": 1, "tenth": 1, "nil": 1, "longer": 1}


def test_hidden_and_ignored_classes(mapping):
    edit(mapping, "[class Call]\n", "[class Call]\nhidden = true\n")
    edit(mapping, "kind = master\nkey = code", "kind = ignored")
    edit(mapping, "[class Staff]", "[graphs]\nkeep = exists(Agent where id = 7)\n[class Staff]")
    assert mine_edge_counts(mapping) == {"sale1 clerk Ann": 1}


def test_a_class_may_be_a_query(mapping):
    edit(
        mapping,
        "key = code",
        "key = code\nlabel = {band}\nsql = SELECT code, 'p' || price band FROM Goods;",
    )
    assert {"sale1 Line p3", "sale1 Line p5"} < set(mine_edge_counts(mapping))


@pytest.mark.parametrize(
    "condition, retained",
    [
        ("count(Line) = 2", "12"),
        ("not exists(Line)", "3"),
        ("count(Line where amount > 0.1) = 1", "1"),
        ("total = 10", "2"),
        ("total = 0", "3"),
        ("total - sum(Sale.paid) = 0 and exists(Line)", "1"),
        ("min(Line.amount) < 1 or max(Line.amount) / 2 >= 3", "12"),
        ("not min(Line.amount) < 1", "2"),
        ("max(Line.amount) is null", "3"),
        ("1 / count(Line) is not null", "12"),
        ("-2 + 3 * (1 + count(Call)) - 1 = 3", "12"),
        ("sum(Goods.price) = 8", "1"),
        ("count(Staff) = 1 and count(Agent) = 1 and min(Staff.id) = 1", "1"),
        ("exists(Sale where sent > due)", "1"),
        ("exists(Sale where sent is null)", "3"),
        ("max(days(Sale.sent) - days(due)) = -2", "2"),
        ("max(days(Sale.sent)) > days('2024-03-01')", "1"),
        ("exists(Sale where [note] = 'it''s late')", "1"),
        ("exists(Sale where id = 3 and note > id)", "3"),
        ("EXISTS(Sale WHERE note <> '10')", "1"),
    ],
)
def test_measures_choose_the_graphs(mapping, condition, retained):
    mapping.write_text(
        f"{MAPPING}[graphs]\nkeep = {condition}\n[measures]\ntotal = sum(Line.amount)\n"
    )
    actual = run_json_query("itemsets", mapping, "--min-count=1", "--max-size=1")["itemsets"]
    labels = [itemset["items"][0] for itemset in actual]
    assert "".join(sorted(label[4:] for label in labels if label[4:].isdigit())) == retained


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("key = code", "key = code\ntable = Wares", '15: table "Wares" in database erp'),
        (
            "key = code",
            "key = kode",
            '14: table "Goods" in database erp: column "kode" not found',
        ),
        ("{name}", "{nom}", '10: table "Staff" in database erp: column "nom" not found'),
        ("{name}", "{name", "10: expected }"),
        ("clerk -> Staff", "clerk -> Stuff", "20: [class Stuff] not found"),
        ("clerk -> Staff", "clerk Staff", '20: expected -> before "Staff"'),
        ("clerk -> Staff", "clerk, id -> Staff", "20: the link has 2 columns"),
        ("clerk -> Staff", "clerk -> Staff(no)", '20: table "Staff" in database erp: column "no"'),
        ("clerk -> Staff", "clerk -> Line", "20: a link cannot reference Line"),
        ("clerk -> Staff", "clerk -> Call", "20: Call has no key"),
        ("link = goods -> Goods\n", "", "21: the relation Line requires two links"),
        ("kind = master", "kind = ?", "7: mark Staff with kind"),
        ("kind = master", "kind = master\nkind = master", "8: kind is set twice"),
        ("kind = master", "knid = master", '7: unknown setting in [class]: "knid"'),
        ("database = erp", "database = epr", "6: [database epr] not found"),
        ("database = erp\n", "", "5: specify which [database] contains Staff"),
        ("same-as = Staff", "same-as = Goods", "31: same-as requires Agent and Goods"),
        ("erp.sqlite", "erp.sqlite\nwhere = x", '3: unknown setting in [database]: "where"'),
        ("erp.sqlite", "postgresql://me:secret@127.0.0.1/erp", "2: a password in the source's"),
        ("key = code", "key = code\nsql = DELETE FROM Goods", "15: the query of Goods in database"),
        ("[class Goods]", "[table Goods]", "11: unknown section [table]"),
    ],
)
def test_invalid_mapping_reports_its_line(mapping, old, new, message):
    edit(mapping, old, new)
    assert f"shop.mapping:{message}" in run(*EDGES, mapping, status=4).stderr


@pytest.mark.parametrize(
    "formula, message",
    [
        ("sum(Line.sum)", 'table "Line" in database erp: column "sum" not found'),
        (
            "sum(Line.amount * Goods.price)",
            "an aggregate must reference one class, not both Line and Goods",
        ),
        ("sum(amount)", "qualify the column amount with its class"),
        ("Line.amount > 1", "a graph may have many rows of a class"),
        ("sum(max(Line.amount))", "aggregates cannot be nested"),
        ("mean(Line.amount)", "unknown function mean"),
        ("x + 1", "undefined measure x"),
        ("count(Line) > 'one'", "text can only be compared with a column"),
        ("0 < count(Line) < 5", 'expected the end of the line before "< 5"'),
        ("(count(Line)", "expected ) at the end of the line"),
        (
            "days('01/02/2024')",
            "01/02/2024: ambiguous date: either the day or the month could be first",
        ),
        pytest.param("(" * 30000, "the formula exceeds the limit of 500 terms", id="deep"),
    ],
)
def test_invalid_formula_reports_its_line(mapping, formula, message):
    mapping.write_text(f"[measures]\nx = {formula}\n{MAPPING}")
    assert f"shop.mapping:2: {message}" in run(*EDGES, mapping, status=4).stderr


@pytest.mark.parametrize(
    "old, new, message",
    [
        ("clerk -> Staff", "clerk -> Sale(due)", "20: row 2 of Sale has the same due"),
        (
            "key = code",
            "key = code\nlabel = Ann\ngroup = Goods",
            "11: a label of Goods: the label has inconsistent groups",
        ),
        ("label = {name}", "label = {name}\nsql = SELECT id, name, 1 mail FROM Staff", "9: row 2"),
        (
            "[class Staff]",
            "[measures]\nx = sum(Sale.note)\n[class Staff]",
            '6: table "Sale" in database erp, row 1: note: a value is not a number',
        ),
    ],
)
def test_invalid_data_reports_the_mapping_line(mapping, old, new, message):
    edit(mapping, old, new)
    assert f"shop.mapping:{message}" in run(*EDGES, mapping, status=3).stderr


def test_options_that_would_do_nothing_are_rejected(mapping):
    assert (
        "where does not apply to a mapping" in run(*EDGES, mapping, "--where=a>1", status=2).stderr
    )


def test_every_allocation_failure_is_reported(mapping):
    edit(
        mapping, "[class Staff]", "[graphs]\nkeep = sum(Goods.price) >= count(Line)\n[class Staff]"
    )
    for limit in range(256, 12000, 256):
        message = run(*EDGES, mapping, f"--max-memory={limit}", status=7).stderr
        assert "max-memory" in message


def test_misclassified_class_produces_a_warning(tmp_path):
    script = """CREATE TABLE shop(id INTEGER PRIMARY KEY); INSERT INTO shop VALUES (1);
        CREATE TABLE sale(shop REFERENCES shop); WITH n(i) AS
        (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 300) INSERT INTO sale SELECT 1 FROM n;"""
    draft = run("mapping", execute(tmp_path / "a.db", script)).stdout
    (tmp_path / "a.mapping").write_text(set_class_kinds(draft, "shop", "sale"))
    assert "one graph contains 301 of the 301" in run(*EDGES, tmp_path / "a.mapping").stderr


def test_draft_preserves_special_names_and_composite_keys(tmp_path):
    script = """
        CREATE TABLE "the ""head"" [1]"(year, "no]; --", PRIMARY KEY ("no]; --", year));
        INSERT INTO "the ""head"" [1]" VALUES (1, 23), (12, 3), (1, 3);
        CREATE TABLE "část"(y, n, "select" REFERENCES missing,
            FOREIGN KEY (n, y) REFERENCES "THE ""HEAD"" [1]");
        INSERT INTO "část" VALUES (1, 23, 0), (12, 3, 0), (12, 3, 0), (12, NULL, 0), (31, 2, 0);
        CREATE VIEW everything AS SELECT * FROM "část";"""
    run("mapping", execute(tmp_path / "a.db", script), "--output", tmp_path / "a.mapping")
    draft = (tmp_path / "a.mapping").read_text()
    assert "source = a.db\n" in draft and "everything" not in draft
    (tmp_path / "a.mapping").write_text(set_class_kinds(draft, 'the "head" [1]', "část"))
    assert mine_edge_counts(tmp_path / "a.mapping") == {'část n, y the "head" [1]': 2}
    assert "in 1 of the 5 rows of část" in run(*EDGES, tmp_path / "a.mapping").stderr


def test_draft_disambiguates_table_names_and_overwrites_nothing(mapping):
    directory = mapping.parent
    draft = run("mapping", directory / "erp.sqlite", f"old={directory}/erp.sqlite").stdout
    (directory / "both.mapping").write_text(set_class_kinds(draft, "Sale", "old_Sale"))
    assert set(mine_edge_counts(directory / "both.mapping")) == {
        *("Sale clerk Staff", "old_Sale clerk old_Staff"),
        *("Sale Line Goods", "old_Sale old_Line old_Goods"),
    }
    assert (
        "exists" in run("mapping", directory / "erp.sqlite", "--output", mapping, status=2).stderr
    )
    assert mapping.read_text() == MAPPING


def test_output_never_overwrites_a_mapped_database(mapping):
    link = mapping.parent / "result"
    link.symlink_to("desk.sqlite")
    message = run(*EDGES, mapping, "--output", link, status=2).stderr
    assert "desk.sqlite, which is an input" in message


def generate_cases(rng, path):
    """Writes documents that reference documents and parties, and returns the expected graphs."""
    n = 40
    parties = [rng.choice("PQ") for _ in range(5)]
    docs = [(rng.choice("ABC"), rng.randrange(2 * n), rng.randrange(7)) for _ in range(n)]
    pairs = [(rng.randrange(n + 5), rng.randrange(6)) for _ in range(n // 2)]
    rows = {
        "party": enumerate(parties),
        "doc": [(i, *d) for i, d in enumerate(docs)],
        "pair": pairs,
    }
    execute(
        path,
        """CREATE TABLE party(id PRIMARY KEY, type);
        CREATE TABLE doc(id PRIMARY KEY, type, doc REFERENCES doc, party REFERENCES party);
        CREATE TABLE pair(doc REFERENCES doc, party REFERENCES party);"""
        + "".join(f"INSERT INTO {t} VALUES {','.join(map(str, r))};" for t, r in rows.items()),
    )
    links = [(i, ("doc", d[1]), "doc") for i, d in enumerate(docs) if d[1] < n]
    links += [(i, ("party", d[2]), "party") for i, d in enumerate(docs) if d[2] < 5]
    links += [(i, ("party", p), "pair") for i, p in pairs if i < n and p < 5]
    case = list(range(n))
    for start, (table, end), _ in links:
        if table == "doc":
            case = [case[start] if c == case[end] else c for c in case]
    graphs = []
    for number in set(case):
        case_links = [
            (("doc", start), end, label) for start, end, label in links if case[start] == number
        ]
        vertices = sorted({vertex for link in case_links for vertex in link[:2]})
        labels = [docs[i][0] if table == "doc" else parties[i] for table, i in vertices]
        graphs.append(
            (labels, [(vertices.index(a), vertices.index(b), x) for a, b, x in case_links])
        )
    return graphs


@pytest.mark.parametrize("seed", range(8))
def test_random_tables_give_the_graphs_of_the_definition(tmp_path, seed):
    graphs = generate_cases(random.Random(seed), tmp_path / "a.db")
    (tmp_path / "a.tlf").write_text(format_gspan(*graphs))
    draft = set_class_kinds(run("mapping", tmp_path / "a.db").stdout, "doc")
    (tmp_path / "a.mapping").write_text(draft.replace("key = id", "key = id\nlabel = {type}"))
    query = "graphs", "--directed", "--min-count=1", "--max-edges=4"
    actual, expected = (run_json_query(*query, tmp_path / name) for name in ("a.mapping", "a.tlf"))
    assert actual["baskets"] == len(graphs)
    assert list_patterns(actual) == list_patterns(expected) != []


def test_all_tables_are_read_from_one_snapshot(tmp_path):
    """A writer repeatedly changes the key of the head row and its item in one transaction."""
    path = execute(
        tmp_path / "a.db",
        """PRAGMA journal_mode = WAL; CREATE TABLE a_head(id PRIMARY KEY);
        CREATE TABLE b_filler(n); CREATE TABLE c_item(head REFERENCES a_head);
        INSERT INTO a_head VALUES (0); INSERT INTO c_item VALUES (0); WITH n(i) AS
        (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO b_filler SELECT i FROM n""",
    )
    (tmp_path / "a.mapping").write_text(
        set_class_kinds(run("mapping", path).stdout, "a_head", "c_item")
    )
    stop = threading.Event()

    def write():
        database = sqlite3.connect(path)
        while not stop.is_set():
            database.executescript(
                "BEGIN; UPDATE a_head SET id = id + 1; UPDATE c_item SET head = head + 1; COMMIT"
            )
        database.close()

    writer = threading.Thread(target=write)
    writer.start()
    try:
        for _ in range(5):
            assert mine_edge_counts(tmp_path / "a.mapping") == {"c_item head a_head": 1}
    finally:
        stop.set()
        writer.join()


def test_agent_detects_database_and_mapping_changes(mapping, deployment):
    def query_agent():
        return json.loads(deployment.fedmine(*EDGES, "--dataset=erp", "--format=json").stdout)

    deployment.fedmine("up", deployment.root, "--dataset=erp", mapping)
    assert get_edge_counts(query_agent()) == mine_edge_counts(mapping)
    wait_until(lambda: query_agent()["cached"])
    execute(mapping.parent / "desk.sqlite", "UPDATE Agent SET mail = 'b@x' WHERE id = 8")
    assert "Call agent Ben" in get_edge_counts(query_agent())
    edit(mapping, "as about", "as concerns")
    assert "Call concerns sale1" in get_edge_counts(query_agent())
    edit(mapping, "[class Staff]", "[measures]\nx = sum(Sale.note)\n[class Staff]")
    message = deployment.fedmine(*EDGES, "--dataset=erp", check=False).stderr
    assert (
        "shop.mapping:6: " in message
        and "late" not in message
        and str(mapping.parent) not in message
    )


def test_change_sql_decides_when_to_read_again(mapping, deployment):
    def has_ben_edge():
        result = deployment.fedmine(*EDGES, "--dataset=erp", "--format=json").stdout
        return "Call agent Ben" in get_edge_counts(json.loads(result))

    def is_change_ignored():
        """Returns True once the files are old enough for their timestamps to be reliable."""
        before = has_ben_edge()
        execute(
            support_database, f"UPDATE Agent SET mail = '{'c' if before else 'b'}@x' WHERE id = 8"
        )
        return has_ben_edge() == before

    support_database = mapping.parent / "desk.sqlite"
    edit(mapping, "desk.sqlite", "desk.sqlite\nchange-sql = SELECT count(*) FROM Call")
    deployment.fedmine("up", deployment.root, "--dataset=erp", mapping)
    wait_until(is_change_ignored)
    stale = has_ben_edge()
    execute(support_database, "INSERT INTO Call VALUES (3, 3, 7)")
    assert has_ben_edge() != stale


@pytest.mark.reference
def test_the_draft_for_northwind_works_once_marked(tmp_path):
    path = public_data.unpack(SHARED, "northwind.sqlite", tmp_path)
    draft = set_class_kinds(run("mapping", path).stdout, "Orders")
    mapping = tmp_path / "northwind.mapping"
    mapping.write_text(draft)
    assert mine_edge_counts(mapping) == {
        "Orders CustomerID Customers": 830,
        "Orders EmployeeID Employees": 830,
        "Orders ShipVia Shippers": 830,
        "Orders Order Details Products": 830,
    }
    mapping.write_text(
        draft.replace("table = Shippers", "table = Shippers\nlabel = {CompanyName}")
        + "[graphs]\nkeep = sum([Order Details].UnitPrice * Quantity * (1 - Discount)) > 1234.56"
    )
    expected = sqlite3.connect(path).execute(
        """SELECT 'Orders ShipVia ' || CompanyName, count(*) FROM Orders o JOIN Shippers
        ON ShipperID = ShipVia WHERE (SELECT sum(UnitPrice * Quantity * (1 - Discount))
        FROM "Order Details" WHERE OrderID = o.OrderID) > 1234.56 GROUP BY 1"""
    )
    assert (
        {k: n for k, n in mine_edge_counts(mapping).items() if "ShipVia" in k}
        == dict(expected)
        != {}
    )
