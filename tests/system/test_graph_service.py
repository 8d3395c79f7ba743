"""Graph patterns through daemons: SOAP, uploads, the cache, jobs and saved versions."""

import json

import pytest
from lxml import etree

from daemons import new_session, build_operation, get_fault_detail, wait_until
from graph_files import parse_graphs, format_gspan, list_patterns

EDGES = "graph,from,to,label\n1,p,q,a\n1,q,r,b\n"
VERTICES = "graph,id,label\n1,p,A\n1,q,B\n1,r,{}\n"
FREQUENT = [
    (["A", "B"], [(0, 1, "a")], 3),
    (["B", "C"], [(0, 1, "b")], 2),
    (["A", "B", "C"], [(0, 1, "a"), (1, 2, "b")], 2),
]


@pytest.fixture
def labs(deployment):
    (deployment.directory / "north.tlf").write_text(
        format_gspan(*parse_graphs("ABC 01a 12b; AB 10a 00<"))
    )
    (deployment.directory / "edges.csv").write_text(EDGES)
    (deployment.directory / "vertices.csv").write_text(VERTICES.format("C"))
    deployment.fedmine("up", deployment.root, "--dataset=labs", "north.tlf", "south=edges.csv")
    return deployment


def query_json(labs, *arguments):
    return json.loads(labs.fedmine(*arguments, "--format=json").stdout)


def list_soap_patterns(result):
    return [
        (entry.vertex, [(e.source, e.target, e.label) for e in entry.edge], entry["count"])
        for entry in result.graph
    ]


def test_soap(labs):
    service = labs.zeep()
    first = service.MineGraphs(minCount=2, pageSize=2)
    assert (first.baskets, first.total, first.graph[0].support) == (3, 3, 1)
    assert (
        list_soap_patterns(first) + list_soap_patterns(service.GetPage(first.nextPage)) == FREQUENT
    )
    assert (
        list_soap_patterns(service.MineGraphs(minCount=2, kind="closed", directed=True))
        == FREQUENT[2:]
    )
    assert (
        list_soap_patterns(service.MineGraphs(top=1, minEdges=2, withoutLabel=["<"]))
        == FREQUENT[2:]
    )
    loop = service.MineGraphs(minCount=1, maxEdges=1, withLabel=["<"])
    assert list_soap_patterns(loop) == [(["A"], [(0, 0, "<")], 1)]
    assert get_fault_detail(service.MineGraphs, kind="generators")["code"] == "BadRequest"

    wsdl = etree.fromstring(new_session().get(labs.url + "?wsdl").content)
    schema = etree.XMLSchema(etree.fromstring(etree.tostring(wsdl.find(".//{*}schema"))))
    response = etree.fromstring(labs.post(build_operation("MineGraphs", "<top>9</top>")).content)
    schema.assertValid(response.find("{*}Body/{*}MineGraphsResponse"))


def test_jobs(labs):
    service = labs.zeep()
    job = service.SubmitJob(MineGraphs={"minCount": 2})
    wait_until(lambda: service.GetJob(job.id).state == "done")
    first = service.GetJobResult(job.id, pageSize=1)
    assert list_soap_patterns(first) == FREQUENT[:1] and first.total == 3
    assert list_patterns(query_json(labs, "job", "fetch", job.id, "--offset=1")) == FREQUENT[1:]


def test_cache_detects_a_change_and_versions_can_be_compared(labs):
    query = "graphs", "--dataset=labs", "--min-count=2"
    assert not query_json(labs, *query)["cached"]
    repeated = query_json(labs, *query, "--save=shapes")
    assert repeated["cached"] and list_patterns(repeated) == FREQUENT
    directed = query_json(labs, *query, "--directed")
    assert [count for _, _, count in list_patterns(directed)] == [2, 2, 2]

    (labs.directory / "vertices.csv").write_text(VERTICES.format("D"))
    assert list_patterns(query_json(labs, *query, "--save=shapes")) == FREQUENT[:1]
    assert list_patterns(query_json(labs, "knowledge", "show", "shapes@1")) == FREQUENT
    changes = query_json(labs, "knowledge", "compare", "shapes")["changes"]
    assert [(entry["change"], entry["edges"]) for entry in changes] == [
        ("now_below_threshold", ["(0:B)-[b]-(1:C)"]),
        ("now_below_threshold", ["(0:A)-[a]-(1:B)", "(1:B)-[b]-(2:C)"]),
    ]
    assert [entry.item for entry in labs.zeep().CompareVersions("shapes")] == [
        entry["edges"] for entry in changes
    ]
    query_json(labs, *query, "--directed", "--save=shapes")
    assert "directed" in labs.fedmine("knowledge", "compare", "shapes", check=False).stderr


def test_uploads(labs):
    files = {
        "more.txt": format_gspan(*parse_graphs("BA 01a")),
        "more.csv": "case,from,to,from_label,to_label,label\n1,p,q,A,B,a\n",
        "more.graphml": "<graphml><key id='k' attr.name='case'/><graph>"
        "<node id='0'><data key='k'>A</data></node><node id='1'><data key='k'>B</data></node>"
        "<edge source='0' target='1'><data key='k'>a</data></edge></graph></graphml>",
        "bad.txt": "t # 0\nv 0 A\ne 0 1 a\n",
    }
    for name, text in files.items():
        (labs.directory / name).write_text(text)
        options = ["--graph-column=case"] if name == "more.csv" else []
        upload = "upload", "--dataset=labs", "--site=south", name, *options
        completed = labs.fedmine(*upload, check=name != "bad.txt")
    assert "line 3" in completed.stderr
    result = query_json(labs, "graphs", "--dataset=labs", "--top=1")
    assert list_patterns(result) == [(["A", "B"], [(0, 1, "a")], 6)]
    path = {"name": "vertex-file", "value": str(labs.directory / "vertices.csv")}
    fault_detail = get_fault_detail(
        labs.zeep().Upload, "labs", "south", setting=[path], content=b"a"
    )
    assert "not an option of an upload" in fault_detail["message"]
