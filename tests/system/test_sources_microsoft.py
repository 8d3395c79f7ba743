"""SQL Server and Analysis Services, which Debian does not package, through mocks."""

import http.server
import re
import subprocess
import threading
from pathlib import Path

import pytest

from command_line import run_json_query
from graph_files import list_patterns
from source_checks import mine_counts, query_agent_counts

SALES = "--sql=SELECT sale, item FROM sales"
DEFAULT_MAX_ROWS = 10_000
FACT_ROW_COUNT = DEFAULT_MAX_ROWS + 1
RESPONSE = """<Envelope><Body><root xmlns:xsd="http://www.w3.org/2001/XMLSchema"
    xmlns:sql="urn:schemas-microsoft-com:xml-sql"><xsd:schema><xsd:complexType name="row">
    <xsd:sequence><xsd:element sql:field="[Sale]" name="a"/>
    <xsd:element sql:field="[Product]" name="b"/></xsd:sequence></xsd:complexType></xsd:schema>
    {}</root></Body></Envelope>"""


@pytest.fixture(scope="module")
def sql_server(tmp_path_factory):
    driver = tmp_path_factory.mktemp("driver") / "mock_sql_server.so"
    source = Path(__file__).with_name("mock_sql_server.c")
    subprocess.run(["cc", "-shared", "-fPIC", "-Wl,-Bsymbolic", "-o", driver, source], check=True)
    return f"odbc:Driver={driver}"


@pytest.mark.parametrize(
    "options, single_statement_level, multi_statement_level",
    [
        ("snapshot", "snapshot", "snapshot"),
        ("snapshot,standard", "snapshot", "snapshot"),
        ("versioning", "read committed", "serializable"),
        ("none", "serializable", "serializable"),
    ],
)
def test_row_versioning_is_preferred_to_locks(
    sql_server, options, single_statement_level, multi_statement_level
):
    address = f"{sql_server};Options={options}"
    assert mine_counts(f"one={address}", SALES) == {single_statement_level: 1}
    edges = "--sql=SELECT graph, source, target FROM edges"
    vertices = "--vertex-sql=SELECT graph, id, label FROM vertices"
    result = run_json_query("graphs", f"one={address}", edges, vertices, "--min-count=1")
    assert list_patterns(result) == [([multi_statement_level], [(0, 0, "")], 1)]


def test_a_query_that_cannot_be_read_incrementally_is_reported(sql_server, deployment):
    options = "--basket-column=sale", "--item-column=item", "--increasing-column=sale"
    arguments = "up", deployment.root, "--dataset=shop", f"one={sql_server}", *options
    result = deployment.fedmine(*arguments, f"{SALES} ORDER BY sale", check=False)
    assert "increasing-column requires" in result.stderr
    assert "ORDER BY clause is invalid" in deployment.log("one")
    deployment.fedmine(*arguments, SALES)
    assert query_agent_counts(deployment) == {"serializable": 1}


class AnalysisServicesHandler(http.server.BaseHTTPRequestHandler):
    """Truncates a DRILLTHROUGH at MAXROWS, or else at the documented default, without notice."""

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"])).decode()
        match = re.search(r"MAXROWS (\d+)", request, re.IGNORECASE)
        row_count = min(FACT_ROW_COUNT, int(match[1]) if match else DEFAULT_MAX_ROWS)
        rows = "".join(f"<row><a>{sale}</a><b>tea</b></row>" for sale in range(row_count))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(RESPONSE.format(rows).encode())


def test_drillthrough_fails_if_it_may_be_truncated():
    def drill_through(clause, fails):
        mdx = f"--mdx=DRILLTHROUGH {clause} SELECT [Measures].[Quantity] ON 0 FROM [Sales]"
        return mine_counts(f"http://127.0.0.1:{server.server_port}/xmla", mdx, fails=fails)

    with http.server.HTTPServer(("127.0.0.1", 0), AnalysisServicesHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            assert "use DRILLTHROUGH MAXROWS" in drill_through("", fails=True)
            assert "reached MAXROWS 10000" in drill_through("MAXROWS 10000", fails=True)
            assert drill_through("/* all */ maxrows 10002", fails=False) == {"tea": FACT_ROW_COUNT}
        finally:
            server.shutdown()
