"""The example programs of the Go, TypeScript and Java clients, against a real stack and a misbehaving server."""

import asyncio
import json
import os
import random
import re
import signal
import socket
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import grpc
import pytest
import trustme
from cryptography.hazmat.primitives import serialization

from crewline.protocol import errors, status
from crewline.protocol.states import State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import orchestrator_pb2_grpc, run_pb2, workspace_pb2, workspace_pb2_grpc
from crewline.v1.values_pb2 import FileChunk
from harness.certificates import Volume, issue, trusting
from harness.stacks import Stack, eventually, free_port, history, unique
from harness.toolchains import Toolchains

pytestmark = pytest.mark.wide

EXACT = {
    "id": 9007199254740993,
    "least": -(2**63),
    "most": 2**64 - 1,
    "round": 10**22,
    "half": 0.5,
    "имя": "Софья 🙂",
}


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def lines(self, word):
        return [line.removeprefix(f"{word} ") for line in self.out.split("\n") if line.startswith(f"{word} ")]

    @property
    def run_id(self):
        return self.lines("run")[0]

    @property
    def sequences(self):
        return [int(line.split()[0]) for line in self.lines("event")]

    @property
    def result(self):
        assert self.code == 0, self.err
        return json.loads(self.lines("result")[0])


class Example:
    def __init__(self, language, command, folder):
        self.language, self.command, self.folder = language, command, folder
        self.files = folder / "файлы"

    @asynccontextmanager
    async def running(self, variables, parameters, target="a/do", request_id="", typed="", label=""):
        """Gives the process, a function for what it has printed, and one to await its Outcome."""
        given = self.folder / unique("parameters")
        given.write_text(json.dumps(parameters, ensure_ascii=False), encoding="utf-8-sig")
        async with self._process(variables, (target, given, self.files, request_id, label), typed) as started:
            yield started

    async def with_arguments(self, variables, *arguments):
        async with self._process(variables, arguments, "") as (_, _, outcome):
            return await outcome()

    @asynccontextmanager
    async def _process(self, variables, arguments, typed):
        out = self.folder / unique("out")
        with out.open("w") as stdout:
            process = await asyncio.create_subprocess_exec(
                *self.command,
                *arguments,
                env=os.environ | {"LC_ALL": "C.UTF-8"} | variables,
                stdin=asyncio.subprocess.PIPE,
                stdout=stdout,
                stderr=asyncio.subprocess.PIPE,
            )
        ending = asyncio.create_task(process.communicate(typed.encode() or b"\n"))

        async def outcome():
            _, err = await asyncio.wait_for(asyncio.shield(ending), 120)
            return Outcome(process.returncode, out.read_text(), err.decode())

        try:
            yield process, out.read_text, outcome
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await ending

    async def __call__(self, *arguments, **options):
        async with self.running(*arguments, **options) as (_, _, outcome):
            return await outcome()


@pytest.fixture(params=["go", "node", "java"])
def example(request, tmp_path_factory, tmp_path):
    """Building it also runs gofmt and go vet, tsc --strict, or javac -Xlint -Werror."""
    tools = Toolchains(tmp_path_factory)
    build = {
        "go": lambda: tools.go("clients/go/example"),
        "node": lambda: tools.node("clients/node", "dist/example/main.js"),
        "java": lambda: tools.java("Example"),
    }
    return Example(request.param, build[request.param](), tmp_path)


@asynccontextmanager
async def orchestrator(stack, address, **variables):
    with stack.command("serve", "orchestrator", "--listen", address, **variables) as process:
        assert "listening" in await asyncio.to_thread(process.stdout.readline)
        yield {"CREWLINE_ADDRESS": address, "CREWLINE_TOKEN": stack.token}


@pytest.fixture
async def reach(stack, client):
    await client.workflows()
    return {"CREWLINE_ADDRESS": stack.info["address"], "CREWLINE_TOKEN": f"{stack.token}\r\n"}


def script(*actions, value=None):
    return {"script": list(actions), "value": value}


async def test_a_run_gives_its_events_exact_values_and_files(example, reach, client):
    make = """
import os, random
os.makedirs("bin/глубоко")
open("bin/глубоко/большой.bin", "wb").write(random.Random(8).randbytes(5 * 2**20 + 1))
open("bin/run", "w").write("#!/bin/sh")
os.chmod("bin/run", 0o755)
os.chmod("bin/глубоко", 0o700), os.chmod("bin/глубоко/большой.bin", 0o600)
os.close(os.open("bin/mine", os.O_CREAT, 0o700))
open("empty", "w"), open(".crewline-git-describe", "w")
os.symlink("../run", "bin/глубоко/link")
"""
    actions = ["progress", 50, "полпути"], ["together", [["python", make]]], ["call", "b/do", [], EXACT]
    done = await example(reach, script(*actions))
    assert repr(sorted(done.result.items())) == repr(sorted(EXACT.items()))
    assert done.sequences == [event.sequence for event in await history(client, done.run_id)]
    assert any("skill_progress" in line and "полпути" in line for line in done.lines("event"))
    files = example.files
    assert sorted(x.name for x in files.iterdir()) == ["bin", "empty"]
    assert (files / "bin/глубоко/большой.bin").read_bytes() == random.Random(8).randbytes(5 * 2**20 + 1)
    assert [bool((files / x).stat().st_mode & 0o100) for x in ("bin/run", "empty")] == [True, False]
    private = ("bin/глубоко", "bin/глубоко/большой.bin", "bin/mine")
    assert [(files / x).stat().st_mode & 0o777 for x in private] == [0o700, 0o600, 0o700]
    assert str((files / "bin/глубоко/link").readlink()) == "../run"

    again = await example(reach, script(["write", "empty", "overwritten"]))
    assert (again.code, "is not empty" in again.err, (files / "empty").read_text()) == (1, True, "")


async def test_a_result_of_16_mib_arrives(example, reach):
    size = 16 * 2**20 - 2
    result = (await example(reach, script(["produce", size]))).result
    assert (len(result), set(result)) == (size, {"x"})


async def test_a_request_id_gives_one_run_and_fits_one_job(example, reach, stack):
    request_id, job = unique("запрос"), script(["note", "once"], value=1)
    first, second = [await example(reach, job, request_id=request_id) for _ in range(2)]
    assert (second.run_id, second.result, stack.labels(first.run_id)) == (first.run_id, 1, ["once"])
    other = await example(reach, script(value=2), request_id=request_id)
    assert (other.code, other.err.split(":")[0]) == (1, "status 6 REQUEST_CONFLICT")


@pytest.mark.parametrize(
    ("typed", "state", "said"),
    [
        ("y\ny\n", State.COMPLETED, ""),
        ("y\nn\n", State.FAILED, "STATE_FAILED APPROVAL_REJECTED"),
        ("y\ncancel\n", State.CANCELLED, "STATE_CANCELLED"),
    ],
)
async def test_a_question_is_approved_rejected_or_cancelled(example, reach, client, typed, state, said):
    done = await example(reach, script(["approve", "Первый?"], ["approve", "Второй?"]), typed=typed)
    assert [line.split()[0] for line in done.lines("question")] == ['"Первый?"', '"Второй?"']
    assert ((await client.get(done.run_id)).state, done.code) == (state, int(bool(said))), done.err
    assert done.err.startswith(said)
    assert done.sequences == [event.sequence for event in await history(client, done.run_id)]


async def test_a_labelled_run_is_listed_signalled_and_answered(example, reach, stack, client):
    name, label = unique("order"), f"order={unique('заказ')}=1"
    steps = {
        "first": {"wait_for": "paid", "schema": {"type": "object"}},
        "second": {"needs": "first", "wait_for": "sent"},
        "count": {"needs": "second", "ask": "Сколько?"},
    }
    output = [f"${{{{ steps.{x}.result }}}}" for x in steps]
    (stack.home / "workflows").mkdir(exist_ok=True)
    file = stack.home / f"workflows/{name}.yaml"
    file.write_text(json.dumps({"name": name, "steps": steps, "output": output}))
    try:
        async with example.running(reach, {}, name, label=label, typed='{"n": 2}\n') as (_, printed, outcome):
            await eventually(lambda: "skill_waiting" in printed())
            listed = await example.with_arguments(reach, "--list", label)
            run_id = printed().split()[1]
            assert listed.lines("run") == [f"{run_id} STATE_RUNNING"]
            refused = await example.with_arguments(reach, "--signal", run_id, "paid", "1")
            assert refused.err.startswith("status 3 PARAMETER_INVALID")
            for given in ((label, "paid", json.dumps(EXACT)), (run_id, "sent", '"again"')):
                assert (await example.with_arguments(reach, "--signal", *given)).run_id == run_id
            done = await outcome()
    finally:
        file.unlink()
    assert (done.result, done.lines("question")) == ([EXACT, "again", {"n": 2}], ['"Сколько?" [JSON]'])


@pytest.mark.parametrize("example", ["go", "node"], indirect=True)
async def test_a_watch_ends_with_its_context_or_signal(example, reach, stack):
    gate = unique("gate")
    async with example.running(reach, script(["wait", gate])) as (process, printed, outcome):
        await stack.reached(None, gate)
        await eventually(lambda: "skill_started" in printed())
        process.send_signal(signal.SIGINT)
        done = await outcome()
    assert (done.code, done.err.split()[0]) == (1, "STATE_CANCELLED")
    await stack.reached(done.run_id, f"{gate} cut")


async def test_errors_are_typed(example, reach):
    refused, failed, stranger = await asyncio.gather(
        example(reach, {"strict": "maybe"}, "a/code-review"),
        example(reach, script(["fail", "OUT_OF_INK"])),
        example(reach | {"CREWLINE_TOKEN": "wrong"}, script()),
    )
    assert (refused.code, failed.code, stranger.code) == (1, 1, 1)
    assert re.match(r"status 3 PARAMETER_\w+: ", refused.err)
    assert {x.split(".")[-1] for x in re.findall(r'^field "(.*?)"', refused.err, re.M)} == {"file", "strict"}
    assert failed.err == 'STATE_FAILED OUT_OF_INK: "OUT_OF_INK on purpose"\nfix "Try less."\n'
    assert stranger.err.startswith("status 16 UNAUTHENTICATED: ")
    assert re.search(r'^fix ".*token.*"$', stranger.err, re.M | re.I)


async def test_a_watch_outlives_a_killed_orchestrator_over_mutual_tls(example, tmp_path):
    stack, authority, address = Stack(tmp_path / "stack"), trustme.CA(), f"127.0.0.1:{free_port()}"
    served = Volume(tmp_path, issue(authority) | trusting(authority)).variables(mutual=True)
    pair = issue(authority, "client")
    pair["key"] = serialization.load_pem_private_key(pair["key"], None).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    as_notepad_saves = {x: b"\xef\xbb\xbf" + pem.replace(b"\n", b"\r\n") for x, pem in pair.items()}
    tls = Volume(tmp_path, as_notepad_saves | trusting(authority)).variables()
    hasty = {"PATIENCE_SECONDS": "1"}
    job = script(["progress", 1, "before"], ["wait", "gate"], ["progress", 2, "after"], value=EXACT)

    async with orchestrator(stack, address, **served) as reach:
        other = Volume(tmp_path, pair | trusting(trustme.CA())).variables()
        for shut_out in await asyncio.gather(
            example(reach | hasty | {"CREWLINE_TLS_CA": tls["CREWLINE_TLS_CA"]}, script()),
            example(reach | hasty | other, script()),
        ):
            assert (shut_out.code, shut_out.out, shut_out.err[:10]) == (1, "", "status 14 "), shut_out.err

        async with example.running(reach | tls | {"PATIENCE_SECONDS": "100"}, job) as (_, printed, outcome):
            await eventually(lambda: "before" in printed())
            stack.kill()
            stack.open("gate")
            async with orchestrator(stack, address, **served):
                done = await outcome()
    assert done.result == EXACT
    assert done.sequences == list(range(1, len(done.sequences) + 1))
    assert '"after"' in done.out
    stack.close()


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
