import asyncio
import base64
import gzip
import json
import tracemalloc

import pytest
from google.rpc.error_details_pb2 import BadRequest, ErrorInfo

from crewline.gateway.http import proto_json, rpcs
from crewline.v1 import orchestrator_pb2 as pb
from harness.stacks import unique

RUNS = "/crewline.v1.OrchestratorService"
JSON = {"content-type": "application/json"}
VALUE = {"big": 2**63 + 1, "ratio": 1.0, "text": 'é "😀"\n', "json": None, "fields": []}


def echo(parameters, **more):
    return {"job": {"skill": "a/do", "parameters": parameters}, "wait": "30s", **more}


def detail(response, kind):
    (found,) = [x for x in response.json()["details"] if x["type"] == kind.DESCRIPTOR.full_name]
    assert "=" not in found["value"]
    return kind.FromString(base64.b64decode(found["value"] + "=="))


async def test_every_unary_method_reaches_the_orchestrator(gateway):
    answers = {}
    async with gateway.http(gateway.token("read")) as http:
        for service in rpcs.SERVICES.values():
            for method in service.methods:
                answers[method.name] = await http.post(f"/{service.full_name}/{method.name}", json={})
    statuses = {name: x.status_code for name, x in answers.items()}
    assert {name for name, x in statuses.items() if x == 501} == {"WatchRun", "Upload", "Download"}
    assert set(statuses.values()) == {200, 400, 403, 501}
    assert (statuses["ListSessions"], statuses["ListFiles"], statuses["Prune"]) == (200, 200, 403)
    assert answers["GetCaller"].json() == {"name": "read", "roles": ["read"]}


@pytest.mark.parametrize("form", [{"fields": {"value": VALUE}}, {"json": json.dumps({"value": VALUE})}])
async def test_parameters_go_in_either_form_and_the_result_comes_back_exactly(http, form):
    run = (await http.post(f"{RUNS}/StartRun", json=echo(form))).json()["run"]
    assert run["state"] == "STATE_COMPLETED"
    assert repr(json.loads(run["result"]["json"])) == repr(VALUE)
    listed = (await http.post(f"{RUNS}/ListRuns", json={"page_size": 1000})).json()["runs"]
    assert run["runId"] in [x["runId"] for x in listed]


async def test_with_plain_values_are_written_bare_and_empty_fields_are_shown(http):
    run = (await http.post(f"{RUNS}/StartRun?plain", json=echo({"value": VALUE}))).json()["run"]
    assert repr(run["result"]) == repr(run["steps"][0]["result"]) == repr(VALUE)
    assert (run["gaps"], run["labels"], run["steps"][0]["skipped"]) == ([], {}, False)
    none = await http.post(f"{RUNS}/ListRuns?plain", json={"workflow": unique("none")})
    assert none.json() == {"runs": [], "nextPageToken": ""}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('{"job": {"skil": "a/do"}}', "job.skil: unknown field; did you mean 'skill'?"),
        ('{"job": {"skill": "a/do", "parameters": {"value": 1}}}', "job.parameters: write it as"),
        ('{"job": {"parameters": {"fields": {}, "value": 1}}}', "job.parameters: write it as"),
        ('{"job": {"parameters": {"json": {}}}}', "job.parameters: write it as"),
        ('{"job": {"parameters": [1]}}', "job.parameters: write it as"),
        ('{"job": {"skill": "a/do", "parameters": {"fields": {"value": 1e999}}}}', "not a finite number"),
        ('{"job": {"skill": "a/do", "parameters": {"fields": {"a": 1, "a": 2}}}}', "duplicate key"),
        ('{"job": {"gaps": [[]]}}', "job.gaps: Expected"),
        ('{"job": {"tokenBudget": 1e999}}', "job.tokenBudget"),
        ('{"job": {"tokenBudget": -1}}', "token_budget"),
        ("{} {}", "not valid JSON"),
        ('{"requestId": "a", "request_id": "b"}', "request_id: is given twice"),
        ('{"view": 1, "view": 2}', "view: is given twice"),
        ('{"view": "BASIC"}', "view: must be one of RUN_VIEW_FULL"),
        ('{"job": {"skill": "a/do", "workflow": "b"}}', "oneof"),
        ('{"job": {"labels": {"a": 1}}}', "labels"),
        ('{"view": true}', "view: must be one of"),
        ('{"wait": 30}', "wait"),
        ('{"job": []}', "job: must be a JSON object"),
        ('{"requestId": "\\ud800"}', "not valid JSON"),
        ("[]", "must be a JSON object"),
        ("{job: 1}", "(byte 1)"),
        pytest.param("{" + '"a": 1,' * 1000 + '"a": 1}', "over 100 fields", id="wide"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
    ],
)
async def test_a_mistake_in_the_body_is_named(http, body, words):
    response = await http.post(f"{RUNS}/StartRun", content=body, headers=JSON)
    assert (response.status_code, response.json()["code"]) == (400, "invalid_argument")
    assert words in response.json()["message"]


async def test_a_refusal_has_its_code_its_fix_and_its_fields(http):
    response = await http.post(f"{RUNS}/StartRun", json={"job": {"skill": "a/code-review"}})
    assert (response.status_code, detail(response, ErrorInfo).reason) == (400, "PARAMETER_MISSING")
    assert [x.description for x in detail(response, BadRequest).field_violations] == ["required"]
    response = await http.post(f"{RUNS}/SignalRun", json={"name": "x", "labels": {"a": unique("b")}})
    assert (response.status_code, response.json()["code"]) == (404, "not_found")
    assert "runs list" in detail(response, ErrorInfo).metadata["suggested_fix"]


async def test_what_the_protocol_says_of_methods_types_and_encodings(http):
    unknown = await http.post(f"{RUNS}/StartRuns", json={})
    assert (unknown.status_code, unknown.json()["code"]) == (404, "unimplemented")
    assert "did you mean 'StartRun'" in unknown.json()["message"]
    stream = await http.post(f"{RUNS}/WatchRun", headers={"content-type": "application/connect+json"})
    assert (stream.status_code, stream.content[:5]) == (200, b"\2" + (len(stream.content) - 5).to_bytes(4))
    assert json.loads(stream.content[5:])["error"]["code"] == "unimplemented"
    assert (await http.get(f"{RUNS}/ListRuns")).status_code == 405
    assert (await http.post(f"{RUNS}/ListRuns", data={"a": "b"})).status_code == 415
    assert (await http.post(f"{RUNS}/ListRuns?plian", json={})).status_code == 400
    brotli = await http.post(f"{RUNS}/ListRuns", json={}, headers={"content-encoding": "br"})
    assert (brotli.status_code, brotli.json()["code"]) == (501, "unimplemented")
    for body, headers in [
        (b"", {}),
        ("{}".encode("utf-16"), JSON),
        ("{}".encode("utf-8-sig"), {"content-type": "Application/JSON; charset=utf-8"}),
        (gzip.compress(b"{}"), JSON | {"content-encoding": "gzip"}),
    ]:
        assert (await http.post(f"{RUNS}/GetCaller", content=body, headers=headers)).json()["name"] == "admin"


async def test_binary_protobuf_is_answered_in_kind(http):
    request = pb.StartRunRequest(
        job=pb.Job(skill="a/do", parameters={"json": '{"value": 7}'}), wait={"seconds": 30}
    )
    proto = {"content-type": "application/proto"}
    response = await http.post(f"{RUNS}/StartRun", content=request.SerializeToString(), headers=proto)
    assert response.headers["content-type"] == "application/proto"
    assert pb.StartRunResponse.FromString(response.content).run.result.json == "7"
    assert (await http.post(f"{RUNS}/StartRun", content=b"\xff", headers=proto)).json()[
        "code"
    ] == "invalid_argument"


async def test_a_call_ends_at_its_timeout(http, stack):
    body = echo({"fields": {"script": [["wait", gate := unique("gate")]]}})
    response = await http.post(f"{RUNS}/StartRun", json=body, headers={"connect-timeout-ms": "100"})
    stack.open(gate)
    assert (response.status_code, response.json()["code"]) == (504, "deadline_exceeded")
    assert (
        await http.post(f"{RUNS}/GetLoad", json={}, headers={"connect-timeout-ms": "1s"})
    ).status_code == 400


async def test_a_run_joins_its_callers_trace(http):
    parent = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01"}
    assert (await http.post(f"{RUNS}/StartRun", json=echo({}), headers=parent)).json()["run"][
        "traceId"
    ] == "ab" * 16


async def test_only_a_bearer_token_opens_an_rpc(gateway):
    async with gateway.signed_in() as browser, gateway.http("wrong") as stranger:
        for http in (browser, stranger):
            response = await http.post(f"{RUNS}/ListRuns", json={})
            assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")
            assert response.headers["www-authenticate"] == "Bearer"


@pytest.mark.parametrize(
    ("path", "role", "size", "status"),
    [
        (f"{RUNS}/StartRun", None, 2**20, 401),
        (f"{RUNS}/StartRun", "admin", rpcs.BODY_SIZE.value + 1, 413),
        ("/snapshots", None, 2**20, 401),
        ("/snapshots", "read", 2**20, 403),
        ("/snapshots", "admin", 2**31, 413),
    ],
)
async def test_a_large_body_is_refused_before_it_is_sent(gateway, path, role, size, status):
    reader, writer = await asyncio.open_connection("127.0.0.1", gateway.port)
    token = gateway.token(role) if role else "wrong"
    head = (
        f"POST {path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {token}\r\ncontent-length: {size}"
    )
    writer.write(f"{head}\r\n\r\n".encode())
    assert (await reader.readline()).split()[1] == b"%d" % status
    writer.close()
    await writer.wait_closed()


def test_a_large_value_is_passed_on_as_it_was_written_and_never_built():
    value = b"[2.10, " + b"[]," * 1_000_000 + b"1]"
    body, request = b' { "value" : %b , "runId": null }\n' % value, pb.SignalRunRequest()
    tracemalloc.start()
    proto_json.parse(body, request, plain=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (request.value.json.encode(), peak < 6 * len(body)) == (value, True)


async def test_a_body_that_unpacks_past_the_limit_is_refused(http):
    body = gzip.compress(b" " * (rpcs.BODY_SIZE.value + 1), 1)
    response = await http.post(f"{RUNS}/ListRuns", content=body, headers=JSON | {"content-encoding": "gzip"})
    assert (response.status_code, detail(response, ErrorInfo).reason) == (413, "LIMIT_EXCEEDED")
