"""Named tokens: what each role opens, and how one is revoked."""

import asyncio
import importlib
import pkgutil
from contextlib import aclosing

import grpc
import pytest

from crewline import v1
from crewline.client import Client, errors
from crewline.config.settings import Settings
from crewline.sdk import Agent
from crewline.sdk._service import agent_service
from crewline.server import Service, serve
from crewline.server._roles import AGENT_SERVICE, ROLES
from crewline.transport import channels, credentials
from crewline.v1.orchestrator_pb2 import GetCallerRequest
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness.scripted import Scripted
from harness.stacks import step

METHODS = {
    f"{service.full_name}/{method.name}"
    for module in pkgutil.iter_modules(v1.__path__)
    if module.name.endswith("_pb2")
    for service in importlib.import_module(f"crewline.v1.{module.name}").DESCRIPTOR.services_by_name.values()
    for method in service.methods
}
READS = {
    *("GetRun", "ListRuns", "WatchRun", "ListAgents", "ListWorkflows", "MatchRequest", "GetLoad"),
    *("GetSession", "ListSessions", "CompareContext", "Download", "ListWaits", "ListSchedules"),
    *("GetCaller", "ListFiles"),
}
RUNS = {
    *("PlanRun", "StartRun", "PauseRun", "ResumeRun", "CancelRun", "RetryRun", "UndoRun", "Upload"),
    *("CreateSession", "UpdateSession", "CloseSession", "SnapshotContext", "RestoreContext"),
    *("SignalRun", "ForkRun", "PauseSchedule", "ResumeSchedule", "TriggerSchedule"),
}


def entries(**roles):
    """Each token is its own name."""
    return "".join(
        f'[tokens.{name}]\nsha256 = "{credentials.digest(name)}"\nroles = {held!r}\n'
        for name, held in roles.items()
    )


@pytest.fixture
def settings(tmp_path):
    settings = Settings(home=tmp_path, drain_seconds=0)
    settings.named_tokens_file().write_text(
        entries(
            reader=["read"], runner=["run"], approver=["approve"], both=["run", "approve"], root=["admin"]
        )
    )
    return settings


@pytest.fixture
async def served(settings):
    orchestrator = Scripted()
    async with serve([orchestrator.service], settings, token="own", metrics_port=None) as server:
        yield orchestrator, server.address


async def outcome(channel, method, token):
    call = channel.unary_unary(f"/{method}")(b"", timeout=30, metadata=channels.call_metadata(token))
    return (await call.code()).name, await call.details()


def test_every_rpc_has_a_role():
    assert {method for method in ROLES if method.startswith("crewline.")} == METHODS


async def test_each_role_opens_its_own_rpcs_and_an_unlisted_one_is_closed(settings):
    methods = {x for x in METHODS if not x.startswith(AGENT_SERVICE)} | {"crewline.v1.Later/Unlisted"}

    async def accept(request, context):
        return b""

    def add(_, server):
        for service, name in (method.split("/") for method in methods):
            handlers = {name: grpc.unary_unary_rpc_method_handler(accept, bytes, bytes)}
            server.add_generic_rpc_handlers([grpc.method_handlers_generic_handler(service, handlers)])

    everything = {method.split("/")[1] for method in methods}
    async with (
        serve([Service("any", None, add)], settings, token="own", metrics_port=None) as server,
        channels.open_channel(server.address, settings) as channel,
    ):
        for token, opened, refusal in [
            ("reader", READS, "PERMISSION_DENIED"),
            ("runner", READS | RUNS, "PERMISSION_DENIED"),
            ("approver", READS | {"ResolveApproval", "AnswerQuestion"}, "PERMISSION_DENIED"),
            ("both", READS | RUNS | {"ResolveApproval", "AnswerQuestion"}, "PERMISSION_DENIED"),
            ("root", everything, None),
            ("own", everything, None),
            (credentials.digest("root"), set(), "UNAUTHENTICATED"),
            ("", set(), "UNAUTHENTICATED"),
        ]:
            codes = {x.split("/")[1]: (await outcome(channel, x, token))[0] for x in methods}
            assert codes == {name: "OK" if name in opened else refusal for name in everything}, token
        _, text = await outcome(channel, "crewline.v1.OrchestratorService/ResolveApproval", "runner")
        assert text == "ResolveApproval needs the role approve; the token runner has run"


async def test_calls_at_once_each_know_their_own_caller(served):
    orchestrator, address = served

    async def get(token):
        async with Client(address, token=token) as client:
            await client.get("run")

    await asyncio.gather(*map(get, ["reader", "own", "both"]))
    assert sorted(orchestrator.callers) == ["admin", "both", "reader"]


async def test_a_clients_token_does_not_open_an_agent_that_shares_the_home(settings):
    async with (
        serve([agent_service(Agent("edge"))], settings, token="own", metrics_port=None) as server,
        channels.open_channel(server.address, settings) as channel,
    ):
        assert (await outcome(channel, f"{AGENT_SERVICE}/Describe", "root"))[0] == "UNAUTHENTICATED"


async def test_revoking_a_token_ends_its_open_watch_and_no_other(served, settings):
    orchestrator, address = served
    async with (
        Client(address, token="reader") as revoked,
        Client(address, token="runner") as kept,
        aclosing(revoked.events("run")) as cut,
        aclosing(kept.events("run")) as going_on,
    ):
        for events in (going_on, cut):
            waiting = asyncio.ensure_future(anext(events))
            while not waiting.done():
                orchestrator.emit(1)
                await asyncio.wait([waiting], timeout=0.05)
        settings.named_tokens_file().write_text(entries(runner=["run"]))
        with pytest.raises(errors.Unauthenticated):
            await revoked.get("run")
        with pytest.raises(errors.Unauthenticated):
            async for _ in cut:
                pass
        orchestrator.emit(2)
        while (await anext(going_on)).sequence != 2:
            pass
    assert orchestrator.calls.count("WatchRun") == 2


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("[tokens.cut", "Expected ']'"),
        (entries(late=["raed"]), "tokens.late.roles"),
        (entries(late=[]), "tokens.late.roles"),
        (entries(admin=["read"]), "own token"),
        (entries(reader=["admin"]).replace(".reader", ".twin"), "same sha256 as reader"),
    ],
    ids=range(5),
)
async def test_a_broken_file_opens_nothing_until_it_is_mended(served, settings, caplog, fault, words):
    file, whole = settings.named_tokens_file(), entries(reader=["read"])
    async with Client(served[1], token="reader") as named, Client(served[1], token="own") as owner:
        await named.get("run")
        file.write_text(whole + fault)
        for _ in range(2):
            with pytest.raises(errors.Unauthenticated):
                await named.get("run")
        await owner.get("run")
        file.write_text("\ufeff" + whole.replace("\n", "\r\n"))
        await named.get("run")
    assert [words in x.message for x in caplog.records if x.levelname == "ERROR"] == [True]


async def test_a_caller_is_told_its_name_and_every_role_that_it_has(stack, client):
    await client.workflows()
    (stack.home / "tokens.toml").write_text(entries(reader=["read"], approver=["approve"]))
    async with grpc.aio.insecure_channel(stack.info["address"]) as channel:
        get_caller = OrchestratorServiceStub(channel).GetCaller
        for token, name, roles in [
            ("reader", "reader", {"read"}),
            ("approver", "approver", {"read", "approve"}),
            (stack.token, "admin", {"read", "run", "approve", "admin"}),
        ]:
            caller = await get_caller(GetCallerRequest(), metadata=channels.call_metadata(token))
            assert (caller.name, set(caller.roles)) == (name, roles)


async def test_a_run_token_cannot_get_past_an_approval(stack, client):
    await client.workflows()
    (stack.home / "tokens.toml").write_text(entries(runner=["run"], approver=["approve"]))
    address = stack.info["address"]
    async with Client(address, token="runner") as runner, Client(address, token="approver") as approver:
        run = await runner.run(stack.job({"one": step(["fail"], approval="Go on?")}))
        with pytest.raises(errors.PermissionDenied, match="needs the role approve"):
            await runner.approve(run.run_id, "one")
        await runner.pause(run.run_id)
        await runner.resume(run.run_id)
        assert (await runner.wait(run.run_id)).step("one").approval == "Go on?"
        await runner.cancel(run.run_id)
        await runner.wait(run.run_id, until_paused=False)
        await runner.retry(run.run_id)
        assert (await runner.wait(run.run_id)).step("one").approval == "Go on?"

        assert (await approver.approve(run.run_id, "one")).step("one").answered_by == "approver"
        assert (await runner.wait(run.run_id)).state == "FAILED"
        # What was approved is not what would now run.
        await runner.retry(run.run_id, {"script": [["note", "other work"]]}, step_id="one")
        assert (await runner.wait(run.run_id)).step("one").approval == "Go on?"
        assert stack.labels(run.run_id) == []
        await runner.cancel(run.run_id)
