import asyncio

import grpc
import pytest
from google.protobuf.struct_pb2 import Struct
from google.rpc import error_details_pb2
from grpc_status import rpc_status

from crewline.client import Job, State, errors
from crewline.protocol.limits import MIB
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1.values_pb2 import FileChunk, Json
from crewline.v1.workspace_pb2 import UploadRequest
from harness.stacks import step, unique


def refusal(raw, name, request):
    with pytest.raises(grpc.RpcError) as caught:
        raw(name, request)
    info, fields = error_details_pb2.ErrorInfo(), error_details_pb2.BadRequest()
    for detail in rpc_status.from_call(caught.value).details:
        assert detail.Unpack(info) or detail.Unpack(fields)
    return caught.value.code().name, info.reason, {x.field: x.description for x in fields.field_violations}


def start(skill, parameters, **job):
    return pb.StartRunRequest(job=pb.Job(skill=skill, parameters=parameters, **job))


def struct(**values):
    fields = Struct()
    fields.update(values)
    return Json(fields=fields)


async def test_every_bad_parameter_is_named_before_anything_runs(raw):
    runs = len(raw("ListRuns", pb.ListRunsRequest(page_size=1000)).runs)
    assert refusal(raw, "StartRun", start("a/code-review", struct(strict="maybe", dept=1))) == (
        "INVALID_ARGUMENT",
        "PARAMETER_VALIDATION",
        {
            "file": "required",
            "strict": "must be of type boolean",
            "dept": "unknown key; did you mean 'depth'?",
        },
    )
    assert len(raw("ListRuns", pb.ListRunsRequest(page_size=1000)).runs) == runs


@pytest.mark.parametrize(
    ("name", "request_", "status", "reason"),
    [
        ("StartRun", pb.StartRunRequest(), "INVALID_ARGUMENT", "PARAMETER_MISSING"),
        ("StartRun", start("a/code-review", Json()), "INVALID_ARGUMENT", "PARAMETER_MISSING"),
        ("StartRun", start("a/do", Json(json="[1]")), "INVALID_ARGUMENT", "PARAMETER_INVALID"),
        ("StartRun", start("a/do", Json(json='{"value": NaN}')), "INVALID_ARGUMENT", "PARAMETER_INVALID"),
        ("StartRun", start("a/do", Json(json='{"value": 1e999}')), "INVALID_ARGUMENT", "PARAMETER_INVALID"),
        (
            "StartRun",
            start("a/do", Json(json=r'{"value": "\ud800"}')),
            "INVALID_ARGUMENT",
            "PARAMETER_INVALID",
        ),
        ("StartRun", start("a/do", Json(), priority=9), "INVALID_ARGUMENT", "PARAMETER_INVALID"),
        ("StartRun", start("a/do", Json(), context=Json(json="3")), "INVALID_ARGUMENT", "CONTEXT_INVALID"),
        ("StartRun", start("a/recall", Json()), "FAILED_PRECONDITION", "CONTEXT_NOT_FOUND"),
        ("StartRun", start("a/nope", Json()), "NOT_FOUND", "SKILL_NOT_FOUND"),
        ("StartRun", start("nobody/do", Json()), "NOT_FOUND", "SKILL_NOT_FOUND"),
        ("StartRun", start("a/do", Json(), snapshot_id="0" * 64), "NOT_FOUND", "NOT_FOUND"),
        ("StartRun", start("a/do", Json(), session_id="nope"), "NOT_FOUND", "NOT_FOUND"),
        ("StartRun", pb.StartRunRequest(job=pb.Job(workflow="../x")), "NOT_FOUND", "NOT_FOUND"),
        ("GetRun", pb.GetRunRequest(run_id="a\0"), "INVALID_ARGUMENT", "PARAMETER_INVALID"),
        ("CancelRun", pb.CancelRunRequest(run_id="nope"), "NOT_FOUND", "NOT_FOUND"),
        ("ListRuns", pb.ListRunsRequest(page_token="x"), "INVALID_ARGUMENT", "PARAMETER_INVALID"),
        (
            "ResolveApproval",
            pb.ResolveApprovalRequest(run_id="r", step_id="s"),
            "INVALID_ARGUMENT",
            "PARAMETER_MISSING",
        ),
        ("Prune", pb.PruneRequest(), "INVALID_ARGUMENT", "PARAMETER_MISSING"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_refusal_has_a_status_and_a_stable_reason(raw, name, request_, status, reason):
    assert refusal(raw, name, request_)[:2] == (status, reason)


async def test_an_illegal_change_is_a_failed_precondition(raw, client):
    request = pb.PauseRunRequest(run_id=(await client.run(Job("a/do"))).run_id)
    assert refusal(raw, "PauseRun", request)[:2] == ("FAILED_PRECONDITION", "ILLEGAL_TRANSITION")


async def test_a_long_refusal_still_fits_in_a_status(raw):
    status, _, fields = refusal(
        raw, "StartRun", start("a/do", struct(**{str(n) + "ключ" * 40: 1 for n in range(500)}))
    )
    assert status == "INVALID_ARGUMENT" and len(fields) > 1


async def test_struct_numbers_become_integers_and_those_it_may_have_rounded_are_refused(raw, client):
    run_id = raw("StartRun", start("a/do", struct(value=[3, 2.5]))).run.run_id
    assert repr((await client.wait(run_id)).result) == "[3, 2.5]"
    assert "`json`" in refusal(raw, "StartRun", start("a/do", struct(value=2**53)))[2]["parameters.value"]


async def test_text_parameters_follow_the_schema(client):
    job = Job("a/code-review", text_parameters={"file": "007", "strict": "true", "depth": "3"})
    assert (await client.run(job)).result == {"file": "007", "strict": True, "depth": 3}


async def test_a_request_id_gives_one_run_however_often_it_comes_and_refuses_another_job(stack, client):
    request_id, job = unique("request"), Job("a/do", {"script": [["note", "ran"]], "value": 1})
    runs = await asyncio.gather(*(client.run(job, request_id=request_id) for _ in range(5)))
    respelt = await client.start(Job("a/do", dict(reversed(job.parameters.items()))), request_id=request_id)
    assert {run.run_id for run in runs} == {respelt.run_id}
    assert stack.labels(respelt.run_id) == ["ran"]
    with pytest.raises(errors.RequestConflict):
        await client.start(Job("a/do", {"value": 2}), request_id=request_id)


async def test_large_results_are_delivered_up_to_the_limit(stack, client):
    assert len(await client.call("a/do", {"script": [["produce", 5 * MIB]]})) == 5 * MIB
    run = await client.run(stack.job({"big": step(["produce", 17 * MIB], retry={"attempts": 3})}))
    assert (run.error.message, run.step("big").attempts) == (
        "the result is over the payload limit of 16 MiB",
        1,
    )
    run = await client.run(stack.job({f"s{n}": step(["produce", MIB]) for n in range(10)}))
    assert [len(x.result) for x in run.steps] == [MIB] * 10


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        (f'"{"x" * 16 * MIB}"', "payload"),
        ("[" * 64 + "]" * 64, "JSON depth"),
        ("[" * 10**5 + "]" * 10**5, "JSON depth"),
    ],
    ids=["size", "depth", "abyss"],
)
async def test_the_server_refuses_parameters_past_a_limit_by_its_name(raw, text, limit):
    with pytest.raises(grpc.RpcError, match=f"over the {limit} limit"):
        raw("StartRun", start("a/do", Json(json=f'{{"value": {text}}}')))


async def test_a_value_at_the_depth_limit_is_stored_and_read_back(client):
    value = 1
    for _ in range(63):
        value = [value]
    assert await client.call("a/do", {"value": value}) == value


async def test_a_run_cannot_grow_past_the_step_limit(stack, client):
    run = await client.run(
        stack.job({"each": step(for_each="${{ inputs.x }}")}, {"x": [0] * 10_000}, inputs={"x": {}})
    )
    assert (run.error.details["limit"], len(run.steps)) == ("step count", 1)


@pytest.mark.parametrize(
    ("chunks", "words"),
    [
        ([FileChunk(path="../x")], "must be relative"),
        ([FileChunk(path="/x")], "must be relative"),
        ([FileChunk(path="a/x", link_target="../../etc")], "stay inside"),
        (
            [FileChunk(path="here", link_target="."), FileChunk(path="x", link_target="here/..")],
            "stay inside",
        ),
        ([FileChunk(path="a", link_target="b"), FileChunk(path="a/x")], "both a file and a folder"),
        ([FileChunk(path="x", more=True)], "cut short"),
        ([FileChunk(path="x", data=bytes(8 * MIB), more=True)] * 33, "file size limit of 256 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_an_upload_that_no_snapshot_may_hold_is_refused(raw, chunks, words):
    with pytest.raises(grpc.RpcError, match=words):
        raw("Upload", (UploadRequest(chunk=chunk) for chunk in chunks))


async def test_pages_list_each_run_once_newest_first(raw, client):
    session = (await client.sessions.create()).session_id
    made = [
        (await client.run(Job("a/do", {"script": [["fail"]] * (n == 2)}, session=session))).run_id
        for n in range(5)
    ]
    pages = [raw("ListRuns", pb.ListRunsRequest(page_size=2, session_id=session))]
    while token := pages[-1].next_page_token:
        pages.append(raw("ListRuns", pb.ListRunsRequest(page_size=2, session_id=session, page_token=token)))
    assert [[run.run_id for run in page.runs] for page in pages] == [made[:2:-1], made[2:0:-1], made[:1]]
    assert [run.run_id async for run in client.runs(session=session, states=[State.FAILED])] == [made[2]]
