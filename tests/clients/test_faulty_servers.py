"""The Go, TypeScript and Java clients, against servers that misbehave."""

import asyncio
import re
import socket
from contextlib import asynccontextmanager

import grpc
import pytest
import trustme

from crewline.protocol import errors, status
from crewline.protocol.states import State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import orchestrator_pb2_grpc, run_pb2, workspace_pb2, workspace_pb2_grpc
from crewline.v1.values_pb2 import FileChunk
from harness.certificates import Volume, issue, trusting
from harness.stacks import eventually, free_port

pytestmark = pytest.mark.wide


async def test_beyond_loopback_the_first_bytes_are_tls(example):
    # This reaches our own listener, but is no loopback address by its text.
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        reach = {"CREWLINE_ADDRESS": f"0.0.0.0:{listener.getsockname()[1]}", "CREWLINE_TOKEN": "secret"}
        async with example.running(reach | {"no_proxy": "0.0.0.0", "NO_PROXY": "0.0.0.0"}, {}):
            link, _ = await asyncio.to_thread(listener.accept)
            with link:
                assert await asyncio.to_thread(link.recv, 2, socket.MSG_WAITALL) == b"\x16\x03"


class Faulty(orchestrator_pb2_grpc.OrchestratorServiceServicer, workspace_pb2_grpc.WorkspaceServiceServicer):
    """Loses the first reply of each call in `losing`, and offers any chunks for download."""

    def __init__(self, chunks=(), losing=(), state=State.COMPLETED):
        self.chunks, self.losing, self.state = chunks, set(losing), state
        self.request_ids, self.watched_after, self.deadlines = [], [], []
        self.commands, self.owed_undos = [], []

    @asynccontextmanager
    async def serving(self, pair=None):
        self.server = grpc.aio.server()
        orchestrator_pb2_grpc.add_OrchestratorServiceServicer_to_server(self, self.server)
        workspace_pb2_grpc.add_WorkspaceServiceServicer_to_server(self, self.server)
        if pair:
            credentials = grpc.ssl_server_credentials([(pair["key"], pair["cert"])])
            port = self.server.add_secure_port("127.0.0.1:0", credentials)
        else:
            port = self.server.add_insecure_port("127.0.0.1:0")
        await self.server.start()
        try:
            yield {"CREWLINE_ADDRESS": f"127.0.0.1:{port}", "CREWLINE_TOKEN": "t"}
        finally:
            await self.server.stop(None)

    async def StartRun(self, request, context):
        self.request_ids.append(request.request_id)
        await self._reply("StartRun", context)
        return pb.StartRunResponse(run=run_pb2.Run(run_id="run"))

    async def ListRuns(self, request, context):
        if not request.labels:
            return pb.ListRunsResponse()
        await self._reply(f"ListRuns {request.page_token}", context)
        following = {"": "second", "second": ""}[request.page_token]
        return pb.ListRunsResponse(
            runs=[{"run_id": request.page_token or "first"}], next_page_token=following
        )

    async def SignalRun(self, request, context):
        return await self._command("SignalRun", request, context)

    async def WatchRun(self, request, context):
        self.watched_after.append(request.after_sequence)
        await context.write(
            pb.WatchRunResponse(event=run_pb2.Event(sequence=2**53 + len(self.watched_after)))
        )
        if self.state is State.RUNNING:
            await asyncio.Event().wait()
        await self._reply("WatchRun", context)

    async def GetRun(self, request, context):
        assert request.view == run_pb2.RUN_VIEW_STEPS
        await self._reply("GetRun", context)
        steps = [{"id": "x", "approval": "Go?", "wait": {"id": "7"}}]
        return pb.GetRunResponse(
            run=run_pb2.Run(state=self.state.wire, steps=steps, owed_undos=self.owed_undos)
        )

    async def ResolveApproval(self, request, context):
        assert (request.question, request.approval_id) == ("Go?", "7")
        return await self._command("ResolveApproval", request, context)

    async def CancelRun(self, request, context):
        return await self._command("CancelRun", request, context)

    async def UndoRun(self, request, context):
        return await self._command("UndoRun", request, context)

    async def _command(self, method, request, context):
        self.commands.append((method, request.request_id))
        self.state, self.owed_undos = State.COMPLETED, []
        await self._reply(method, context)
        return getattr(pb, f"{method}Response")(run=run_pb2.Run())

    async def Download(self, request, context):
        for chunk in self.chunks:
            await context.write(workspace_pb2.DownloadResponse(chunk=FileChunk(**chunk)))
        await self._reply("Download", context)

    async def _reply(self, method, context):
        if method != "WatchRun":
            self.deadlines.append(context.time_remaining())
        if method in self.losing:
            self.losing.remove(method)
            await context.abort(grpc.StatusCode.UNAVAILABLE, "going away")


async def test_calls_have_deadlines_and_are_repeated_safely(example):
    chunks = [{"path": "a", "data": b"1", "more": True}, {"path": "a", "data": b"2"}]
    server = Faulty(chunks, ["StartRun", "WatchRun", "GetRun", "Download"])
    async with server.serving() as reach:
        # The token must not go to a proxy in clear, either.
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{free_port()}")
        done = await example(reach | proxies | {"no_proxy": "", "NO_PROXY": ""}, {})
    assert (done.result, done.sequences) == (None, [2**53 + 1, 2**53 + 2])
    assert server.watched_after == [0, 2**53 + 1]
    assert server.request_ids == 2 * [server.request_ids[0] or "a random id"]
    assert [x is not None and 200 < x < 310 for x in server.deadlines] == 6 * [True]
    assert {x.name: x.read_text() for x in example.files.iterdir()} == {"a": "12"}


@pytest.mark.parametrize(("name", "calls"), [("127.0.0.1", 1), ("unnamed.invalid", 0)])
async def test_the_servers_certificate_must_name_the_address(example, tmp_path, name, calls):
    server, authority = Faulty(), trustme.CA()
    tls = Volume(tmp_path, trusting(authority)).variables()
    async with server.serving(issue(authority, name)) as reach:
        done = await example(reach | tls | {"PATIENCE_SECONDS": "30" if calls else "1"}, {})
    assert (len(server.request_ids), done.err[:9]) == (calls, "" if calls else "status 14"), done.err


@pytest.mark.parametrize(
    ("method", "typed"), [("ResolveApproval", "y"), ("CancelRun", "cancel"), ("UndoRun", "y")]
)
async def test_a_command_whose_reply_was_lost_is_sent_again_with_its_id(example, method, typed):
    server = Faulty(losing=[method], state=State.PAUSED)
    if method == "UndoRun":
        server.state, server.owed_undos = State.FAILED, ["x"]
    async with server.serving() as reach:
        done = await example(reach, {}, typed=f"{typed}\n")
    assert done.code == 0, done.err
    assert server.commands == 2 * [(method, server.commands[0][1] or "a random id")]
    assert server.commands[0][1] not in server.request_ids


async def test_a_list_reads_every_page_and_a_lost_signal_is_sent_again_with_its_id(example):
    server = Faulty(losing=["ListRuns second", "SignalRun"])
    async with server.serving() as reach:
        listed = await example.with_arguments(reach, "--list", "a=b")
        await example.with_arguments(reach, "--signal", "run", "paid", "1")
    assert [line.split()[0] for line in listed.lines("run")] == ["first", "second"]
    assert server.commands == 2 * [("SignalRun", server.commands[0][1] or "a random id")]


async def test_a_cut_stream_is_not_an_ended_run(example):
    server = Faulty(state=State.RUNNING)
    async with (
        server.serving() as reach,
        example.running(reach | {"PATIENCE_SECONDS": "3"}, {}) as (_, printed, outcome),
    ):
        await eventually(lambda: "event" in printed())
        await server.server.stop(None)
        done = await outcome()
    assert (done.code, done.err[:10], done.lines("result")) == (1, "status 14 ", [])


class Stalled(Faulty):
    async def WatchRun(self, request, context):
        await context.write(pb.WatchRunResponse(event=run_pb2.Event(sequence=1)))
        await status.refuse(context, errors.DiskFull("the disk is full", suggested_fix="Free some."))


async def test_a_watch_that_a_full_disk_ends_is_a_typed_error_and_no_ended_run(example):
    async with Stalled().serving() as reach:
        done = await example(reach, {})
    assert (done.code, done.sequences, done.lines("result")) == (1, [1], [])
    assert done.err.startswith("status 8 DISK_FULL: ") and done.err.endswith('fix "Free some."\n')


@pytest.mark.parametrize(
    ("chunks", "said"),
    [
        ([{"path": "../../escaped"}], "leaves the folder"),
        ([{"path": "a/link", "link_target": "../.."}], "leaves the folder"),
        ([{"path": "link", "link_target": "/"}], "leaves the folder"),
        ([{"path": "a", "link_target": "."}, {"path": "b", "link_target": "a/.."}], "leaves the folder"),
        ([{"path": "a", "link_target": "."}, {"path": "a/b", "link_target": ".."}], "(?i)exist"),
        ([{"path": "half", "more": True}], "is cut short"),
    ],
)
async def test_a_bad_snapshot_leaves_nothing(example, chunks, said):
    async with Faulty([{"path": "first"}, *chunks]).serving() as reach:
        done = await example(reach, {})
    assert (done.code, list(example.files.iterdir()), (example.folder / "escaped").exists()) == (1, [], False)
    assert re.search(said, done.err)
