"""The Go and TypeScript agents, joined to a real stack by the shipped configuration."""

import asyncio
import json
import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, aclosing
from types import SimpleNamespace

import grpc
import pytest

from crewline.client import Job
from crewline.config.settings import Settings
from crewline.transport import channels
from crewline.transport.balancing import Replicas
from crewline.v1 import agent_pb2, agent_pb2_grpc
from harness.collector import collecting
from harness.stacks import ROOT, Stack, eventually, until
from harness.toolchains import Toolchains

pytestmark = pytest.mark.wide

SOURCES = {"ledger": "examples/go-agent/main.go", "instalments": "examples/node-agent/agent.ts"}
LAST_STEP = "bill/settle/plan"
TERMS = {"payer": "Софья", "months": 1}


class Program:
    """An agent's process, with its log in a file."""

    def __init__(self, command, token, log):
        self.command, self.token, self._log = command, token, log
        self.port = 0

    def start(self):
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*self.command, str(self.port)],
                env=os.environ | {"CREWLINE_AGENT_TOKEN": self.token},
                stderr=log,
            )
        while not (listening := re.search(r"listening on 127\.0\.0\.1:(\d+)\n", self.log)):
            assert self.process.poll() is None, self.log
            time.sleep(0.01)
        self.port = int(listening[1])
        self.address = f"127.0.0.1:{self.port}"
        return self

    def kill(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, kill

    @property
    def log(self):
        return self._log.read_text()


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    tools = Toolchains(tmp_path_factory)
    return {
        "ledger": tools.go("examples/go-agent"),
        "instalments": tools.node("examples/node-agent", "dist/agent.js"),
    }


@pytest.fixture(scope="module")
def crew(commands, tmp_path_factory):
    with ExitStack() as running:
        collector, variables = running.enter_context(collecting())
        stack = Stack(tmp_path_factory.mktemp("languages"), CREWLINE_KEEPALIVE_SECONDS="0.2", **variables)
        shutil.copytree(ROOT / "examples/three-languages", stack.home, dirs_exist_ok=True)
        settings, agents = stack.home / "crewline.toml", {}
        for name, shown in (("ledger", "127.0.0.1:7501"), ("instalments", "127.0.0.1:7502")):
            token = stack.cli("token", "--agent", name).stdout.strip()
            agents[name] = running.enter_context(Program(commands[name], token, stack.folder / f"{name}.log"))
            settings.write_text(settings.read_text().replace(shown, agents[name].address))
        running.callback(stack.close)
        yield SimpleNamespace(stack=stack, collector=collector, agents=agents)


@pytest.fixture
def stack(crew, monkeypatch):
    for name, value in crew.stack.environment.items():
        monkeypatch.setenv(name, value)
    return crew.stack


def bill(**more):
    return Job("bill", {"payer": "Софья", "charges": [100], **more})


async def files_of(client, run, folder):
    await client.download(run.snapshot_id, folder)
    return {str(x.relative_to(folder)): x.read_text() for x in folder.rglob("*.txt")}


async def settle(client, folder, content):
    (folder / "charges.txt").write_bytes(content)
    files = await client.upload(folder)
    return await client.run(
        Job("ledger/settle", {"file": "charges.txt", "terms": TERMS}, files=files.snapshot_id)
    )


@pytest.mark.parametrize(
    ("charges", "instalments"),
    [
        ([2**53 + 3, -2], [2**52 + 1, 2**52]),
        ([2**63 - 1], [2**62, 2**62 - 1]),
        ([-(2**63), 1], [-(2**62), 1 - 2**62]),
        ([2**63 - 1, 2**63 - 1], [2**63 - 1, 2**63 - 1]),
    ],
)
async def test_integers_and_text_cross_three_languages_intact(client, tmp_path, charges, instalments):
    payer = 'Софья "Ёж" <&> \\ 🦔'
    run = await client.run(bill(payer=payer, charges=charges, months=2))
    assert run.result == {"payer": payer, "balance": sum(charges), "instalments": instalments}, run.error
    assert [(x.id, x.agent, x.attempts) for x in run.steps] == [
        ("bill", "billing", 1),
        ("bill/settle", "ledger", 1),
        (LAST_STEP, "instalments", 1),
    ]
    assert await files_of(client, run, tmp_path) == {
        "charges.txt": "".join(f"{x}\n" for x in charges),
        "notices/1.txt": f"{payer}: {instalments[0]} cents in month 1 of 2\n",
        "notices/2.txt": f"{payer}: {instalments[1]} cents in month 2 of 2\n",
    }


async def test_one_trace_runs_through_all_three(crew, client):
    run = await client.run(bill())
    spans = crew.collector
    await eventually(
        lambda: spans.of_run(run.run_id, "invoke_workflow") and spans.of_run(run.run_id, "skill ")
    )
    [python] = spans.of_run(run.run_id, "skill billing/bill")
    assert spans.services[python.span_id] == "crewline-billing"
    assert [x.trace_id for x in spans.of_run(run.run_id, "invoke_")] == [python.trace_id] * 4
    for name, agent in crew.agents.items():
        [span] = spans.of_run(run.run_id, f"invoke_agent {name}")
        assert f"00-{python.trace_id.hex()}-{span.span_id.hex()}-" in agent.log
    assert spans.lineage(span)[-3:] == [f"invoke_agent {x}" for x in ("billing", "ledger", "instalments")]


async def test_a_cancel_stops_the_last_agent_in_mid_work(crew, client):
    go, node = crew.agents.values()
    seen = len(go.log), len(node.log)
    run = await client.start(bill(pause=3600))
    await until(client, run.run_id, "skill_progress", LAST_STEP)
    assert "stopped" not in go.log[seen[0] :] + node.log[seen[1] :]
    await client.cancel(run.run_id)
    await eventually(lambda: f"{LAST_STEP} stopped: AbortError" in node.log[seen[1] :])
    await eventually(lambda: "bill/settle stopped" in go.log[seen[0] :])
    assert [x.state for x in (await client.wait(run.run_id)).steps] == ["CANCELLED"] * 3


async def test_a_deadline_stops_an_agent_in_mid_work(crew, client):
    node = crew.agents["instalments"]
    seen = len(node.log)
    terms = {"payer": "Ada", "months": 2, "pause": 3600}
    run = await client.run(Job("instalments/plan", {"balance": 1, "terms": terms}, timeout=4))
    assert run.error.code == "SKILL_TIMEOUT"
    await eventually(lambda: "plan stopped: AbortError" in node.log[seen:])


async def test_a_killed_agent_goes_on_from_its_checkpoint(crew, client, tmp_path):
    node = crew.agents["instalments"]
    run = await client.start(bill(months=2, pause=3600))
    await until(client, run.run_id, "skill_progress", LAST_STEP)
    node.kill()
    node.start()
    # Starting over would write the first notice again, and then pause for an hour.
    run = await asyncio.wait_for(client.wait(run.run_id), 60)
    assert run.result["instalments"] == [50, 50], run.error
    assert [x.attempts > 1 for x in run.steps] == [False, False, True]
    async with aclosing(client.events(run.run_id, types=["skill_progress"])) as events:
        progress = [(x.message, x.data["percent"]) async for x in events]
    assert progress == [("wrote notice 1", 50), ("wrote notice 2", 100)]
    assert (await files_of(client, run, tmp_path)).keys() == {"charges.txt", "notices/1.txt", "notices/2.txt"}


async def test_typed_errors_reach_the_client(client, tmp_path):
    run = await settle(client, tmp_path, b"1\n\n1 000\n")
    assert (run.error.code, run.error.message, run.steps[0].attempts) == (
        "BAD_CHARGE",
        "charges.txt:3 is not a 64-bit whole number of cents",
        1,
    )
    assert (await client.run(bill(charges=[2**63]))).error.code == "BAD_CHARGE"
    assert (
        await client.run(Job("ledger/settle", {"file": "нет", "terms": TERMS}))
    ).error.code == "FILE_NOT_FOUND"
    run = await client.run(bill(months=0))
    assert (run.error.code, "terms.months" in run.error.message) == ("PARAMETER_INVALID", True)


async def test_a_file_saved_on_windows_adds_up_the_same(client, tmp_path):
    run = await settle(client, tmp_path, b"\xef\xbb\xbf5\r\n -7 \r\n\r\n+10")
    assert run.result["balance"] == 8


async def test_payloads_and_files_pass_grpcs_default_limit(client, tmp_path):
    payer = "я" * (5 * 2**19)
    run = await client.run(bill(payer=payer, months=1))
    assert run.error is None
    intact = run.result["payer"] == payer
    notice = (await files_of(client, run, tmp_path / "out"))["notices/1.txt"]
    assert (intact, notice == f"{payer}: 100 cents in month 1 of 1\n") == (True, True)

    (tmp_path / "in").mkdir()
    run = await settle(client, tmp_path / "in", b"123456\n" * 750_000)
    assert run.result["balance"] == 123456 * 750_000


async def test_health_checks_and_keepalives_do_not_cut_a_silent_stream(crew, client, monkeypatch):
    async def answer_after_the_run(channel, agent):
        call = agent_pb2_grpc.AgentServiceStub(channel).Execute(metadata=channels.call_metadata(agent.token))
        reply = asyncio.ensure_future(call.read())
        await asyncio.wait([reply, running], return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            await call.write(agent_pb2.AgentMessage(request=agent_pb2.SkillRequest(skill_name="none")))
        try:
            return (await reply).error.code
        except grpc.aio.AioRpcError as error:
            return error.details()

    async def among_replicas(agent):
        replicas = Replicas(agent.address, settings, None, agents=True)
        try:
            await replicas.ready()
            return await answer_after_the_run(replicas, agent)
        finally:
            await replicas.close()

    go, node = crew.agents.values()
    settings = Settings(keepalive_seconds=0.2)
    running = asyncio.create_task(client.wait((await client.start(bill(months=2, pause=7))).run_id))
    # The stack pings an only replica rarely. One of several is pinged as often as the settings say.
    with socket.socket() as other:
        other.bind(("127.0.0.1", 0))
        down = f"127.0.0.1:{other.getsockname()[1]}"
        monkeypatch.setattr(channels, "endpoints", lambda address: [address, down])
        async with channels.dial(go.address, go.address, None, settings) as bare:
            *answers, unchecked = await asyncio.gather(
                among_replicas(go), among_replicas(node), answer_after_the_run(bare, go)
            )
    run = await running
    assert (run.state, [x.attempts for x in run.steps]) == ("COMPLETED", [1, 1, 1])
    assert answers == ["SKILL_NOT_FOUND"] * 2
    # The silence was long enough: with no health checks between them, the same pings make Go hang up.
    assert re.search("too.many.pings", unchecked, re.IGNORECASE)


@pytest.mark.parametrize("name", SOURCES)
def test_an_agent_passes_every_check_of_the_protocol(crew, tmp_path, name):
    (tmp_path / "charges.txt").write_text("100\n")
    example = {
        "ledger": [
            "settle",
            "-p",
            "file=charges.txt",
            "--files",
            tmp_path,
            "--answer",
            "instalments/plan={}",
        ],
        "instalments": ["plan", "-p", "balance=100"],
    }[name]
    terms = f"terms={json.dumps(TERMS)}"
    report = crew.stack.json("agents", "check", crew.agents[name].address, "--example", *example, "-p", terms)
    assert {x["verdict"] for x in report["checks"]} == {"passed"}, report


def test_the_stack_starts_both_from_their_commands(commands, new_stack):
    stack = new_stack()
    shutil.copytree(ROOT / "examples/three-languages", stack.home, dirs_exist_ok=True)
    settings = stack.home / "crewline.toml"
    for name, port in (("ledger", 7501), ("instalments", 7502)):
        command = f"command = {json.dumps(commands[name])}"
        settings.write_text(settings.read_text().replace(f'address = "127.0.0.1:{port}"', command))
    run = stack.json("run", "bill", "-p", "payer=Ada", "-p", "charges=[7]", "-p", "months=2")
    assert run["result"]["instalments"] == [4, 3]
    for name in SOURCES:
        assert "listening on 127.0.0.1:" in (stack.home / f"logs/agent-{name}.log").read_text()
        assert "failed" not in {x["verdict"] for x in stack.json("agents", "check", name)["checks"]}


@pytest.mark.parametrize("name", SOURCES)
def test_an_agent_is_short_and_refuses_to_start_without_a_token(commands, name):
    assert len((ROOT / SOURCES[name]).read_text().splitlines()) < 150
    environment = os.environ | {"CREWLINE_AGENT_TOKEN": ""}
    done = subprocess.run([*commands[name], "0"], env=environment, capture_output=True, text=True, timeout=60)
    assert (done.returncode, "CREWLINE_AGENT_TOKEN" in done.stderr) == (1, True)
