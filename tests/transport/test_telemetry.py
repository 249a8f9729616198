import json
import socket
import subprocess
import sys
from contextlib import aclosing

import pytest

from crewline.client import Job
from harness.collector import attributes, collecting
from harness.series import Series
from harness.stacks import PUPPETS, eventually, history, step, until

SECRET = "sk-not-for-anyone-to-see"


@pytest.fixture
def traced(new_stack):
    with collecting() as (collector, variables):
        yield new_stack(PUPPETS, MY_API_KEY=SECRET, **variables), collector


async def test_a_run_is_one_trace_with_its_logs_and_no_secret_shows_anywhere(traced):
    stack, collector = traced
    child = [
        ["wait", "gate"],
        ["log", f"using {SECRET}"],
        ["python", ""],
        ["crash", f"postgres://me:{SECRET[:9]}@db {SECRET}"],
    ]
    async with stack.client() as client:
        run = await client.start(Job("a/do", {"script": [["call", "b/do", child]]}))
        await until(client, run.run_id, "skill_started")
        await eventually(lambda: collector.named("WatchRun"))
        stack.open("gate")
        run = await client.wait(run.run_id)
        events = await history(client, run.run_id)

    expected = [
        *("OrchestratorService/StartRun", "invoke_workflow a/do", "invoke_agent a", "invoke_agent b"),
        *("AgentService/Execute", "skill b/do", "execute_tool python"),
    ]
    await eventually(
        lambda: [x for x in collector.named("execute_tool python") if collector.lineage(x) == expected]
    )
    (skill,) = collector.named("skill b/do")
    assert [x.value.string_value for event in skill.events for x in event.attributes] == ["info", "using ***"]
    assert skill.status.code == skill.status.STATUS_CODE_ERROR
    lines = [json.loads(line) for line in (stack.home / "logs/agent-b.log").read_text().splitlines()]
    assert [x["trace_id"] for x in lines if x["message"] == "using ***"] == [skill.trace_id.hex()]
    metrics = Series(stack.info["metrics_url"])
    assert metrics.by("state", "runs_ended_total") == {"FAILED": 1} and run.run_id not in metrics.text
    everything = repr([events, run.error, collector.spans, lines, metrics.text])
    assert SECRET[:9] not in everything and stack.token not in everything


@pytest.mark.wide
async def test_a_command_is_the_root_and_spans_follow_the_conventions(traced):
    stack, collector = traced
    stack.cli("sessions", "create", "work")
    script = [
        ["before_attempt", 2, [["fail", "for Ada", True]]],
        ["reserve", 90, 30],
        ["spend", 5],
        ["python", "1/0"],
    ]
    run = stack.json("run", stack.job({"one": step(*script)}).target, "--session", "work")
    stack.cli("runs", "show", "missing", code=2)
    stack.cli("down")

    assert collector.orphans() == []
    (tool,) = collector.named("execute_tool python")
    tree = [tool]
    while parent := collector.parent(tree[0]):
        tree.insert(0, parent)
    internal, server, client = tool.SPAN_KIND_INTERNAL, tool.SPAN_KIND_SERVER, tool.SPAN_KIND_CLIENT
    assert [(x.name, x.kind, collector.services[x.span_id]) for x in tree] == [
        ("crewline run", internal, "crewline-cli"),
        ("crewline.v1.OrchestratorService/StartRun", server, "crewline-orchestrator"),
        ("invoke_workflow test", internal, "crewline-orchestrator"),
        ("invoke_agent a", client, "crewline-orchestrator"),
        ("crewline.v1.AgentService/Execute", server, "crewline-a"),
        ("skill a/do", internal, "crewline-a"),
        ("execute_tool python", internal, "crewline-a"),
    ]
    assert [attributes(tree[2])[f"gen_ai.{x}.name"] for x in ("agent", "workflow")] == ["test", "test"]
    failed, retried = collector.of_run(run["run_id"], "invoke_agent")
    assert failed.parent_span_id == retried.parent_span_id
    assert (attributes(failed)["error.type"], failed.status.code) == (
        "_OTHER",
        failed.status.STATUS_CODE_ERROR,
    )
    said = attributes(retried)
    assert said.pop("server.port") > 0
    assert said == {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.provider.name": "crewline",
        "gen_ai.agent.name": "a",
        "gen_ai.conversation.id": "work",
        "gen_ai.usage.input_tokens": 29,
        "gen_ai.usage.output_tokens": 1,
        "server.address": "127.0.0.1",
        "crewline.run.id": run["run_id"],
        "crewline.step.id": "one",
        "crewline.skill": "a/do",
        "crewline.attempt": 2,
        "crewline.outcome": "completed",
        "crewline.tokens_used": 35,
    }
    assert attributes(tree[4]) == {
        "rpc.system.name": "grpc",
        "rpc.method": tree[4].name,
        "rpc.status_code": "OK",
    }
    assert attributes(tool) == {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "python",
        "process.exit.code": 1,
        "error.type": "TOOL_FAILED",
    }
    (refused,) = collector.of_run("missing")
    assert (attributes(refused)["rpc.status_code"], refused.status.code) == ("NOT_FOUND", 0)


APPLICATION = """
import asyncio
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from crewline.client import Client

async def main():
    with trace.get_tracer("shop").start_as_current_span("checkout"):
        async with Client() as client:
            await client.call("a/do")

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
trace.set_tracer_provider(provider)
asyncio.run(main())
"""


@pytest.mark.wide
async def test_a_run_started_by_the_python_client_is_part_of_the_applications_trace(traced):
    stack, collector = traced
    subprocess.run([sys.executable, "-c", APPLICATION], env=stack.variables(), check=True)
    stack.cli("down")
    assert collector.lineage(*collector.named("skill a/do"))[:2] == [
        "checkout",
        "OrchestratorService/StartRun",
    ]
    assert len({span.trace_id for span in collector.spans.values()}) == 1


@pytest.mark.wide
async def test_the_trace_goes_on_after_a_kill_an_approval_a_pause_and_a_retry(traced):
    stack, collector = traced
    steps = {
        "killed": step(["wait", "first"]),
        "paused": step(["wait", "second"], ["checkpoint", 1], needs="killed", approval="Go?"),
        "retried": step(["before_attempt", 2, [["fail"]]], needs="paused"),
    }
    async with stack.client() as client:
        run_id = (await client.start(stack.job(steps))).run_id
        await stack.reached(run_id, "first")
        (start,) = await eventually(lambda: collector.named("StartRun"))
        stack.kill()
        await stack.reached(run_id, "first cut")
        stack.open("first")
        assert (await client.wait(run_id)).state == "PAUSED"
        await client.approve(run_id, "paused")
        await stack.reached(run_id, "second")
        await client.pause(run_id)
        stack.open("second")
        await eventually(lambda: len(collector.of_run(run_id, "invoke_workflow")) == 2)
        await client.resume(run_id)
        assert (await client.wait(run_id)).state == "FAILED"
        await eventually(lambda: len(collector.of_run(run_id, "invoke_workflow")) == 3)
        await client.retry(run_id)
        assert (await client.wait(run_id)).state == "COMPLETED"
    stack.cli("down")

    stretches = collector.of_run(run_id, "invoke_workflow")
    assert [collector.parent(x) for x in stretches] == [start] * 4
    assert [attributes(x).get("error.type") for x in stretches] == [None, None, "BROKEN", None]
    assert [
        (
            stretches.index(collector.parent(x)),
            *map(attributes(x).get, ("crewline.step.id", "crewline.outcome")),
        )
        for x in collector.of_run(run_id, "invoke_agent")
    ] == [
        (0, "killed", "completed"),
        (1, "paused", "held"),
        (2, "paused", "completed"),
        (2, "retried", "failed"),
        (3, "retried", "completed"),
    ]
    # The kill took the attempt's own span with it. What its agent had to say is still in the trace.
    assert [(x.name.rpartition("/")[2], x.trace_id) for x in collector.orphans()] == [
        ("Execute", start.trace_id)
    ]


@pytest.mark.wide
async def test_a_watch_that_is_dropped_and_a_run_that_is_cancelled_end_every_span_and_log_nothing(traced):
    stack, collector = traced
    async with stack.client() as client:
        run_id = (await client.start(Job("a/do", {"script": [["call", "b/do", [["wait", "gate"]]]]}))).run_id
        await stack.reached(run_id, "gate")
        async with aclosing(client.events(run_id)) as events:
            await anext(events)
        (watch,) = await eventually(lambda: collector.named("WatchRun"))
        assert (attributes(watch)["rpc.status_code"], watch.status.code) == ("CANCELLED", 0)
        await client.cancel(run_id)
        await client.wait(run_id)
    stack.cli("down")
    ended = collector.of_run(run_id, "invoke_agent") + collector.of_run(run_id, "skill")
    assert [attributes(x)["crewline.outcome"] for x in ended] == ["cancelled"] * 4
    assert collector.orphans() == [] and complaints(stack) == {}


def complaints(stack):
    """The lines of each log that are more than information."""
    logs = {
        x.stem: list(map(json.loads, x.read_text().splitlines())) for x in (stack.home / "logs").iterdir()
    }
    found = {name: [x["level"] for x in lines if x["level"] != "info"] for name, lines in logs.items()}
    return {name: levels for name, levels in found.items() if levels}


@pytest.mark.wide
@pytest.mark.parametrize("accepts", [False, True], ids=["refuses", "never answers"])
def test_a_collector_that_is_away_stops_nothing_and_is_mentioned_once(new_stack, accepts):
    with socket.socket() as away:
        away.bind(("127.0.0.1", 0))
        if accepts:
            away.listen()
        stack = new_stack(
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{away.getsockname()[1]}",
            OTEL_EXPORTER_OTLP_TIMEOUT="0.1",
            OTEL_BSP_SCHEDULE_DELAY="1",
        )
        done = stack.cli("run", stack.job({f"s{n}": step(["sleep", n / 10]) for n in range(6)}).target)
        stack.cli("down")
    assert "export" not in done.stderr
    assert complaints(stack) == {"orchestrator": ["warning"], "agent-a": ["warning"]}


def test_an_exit_does_not_wait_for_the_deadline_of_an_export_that_gets_no_answer(stack):
    program = "from crewline.transport.telemetry import *\nstart_tracing('x')\nwith span('y', {}): pass"
    with socket.create_server(("127.0.0.1", 0)) as silent:
        variables = stack.variables(
            OTEL_EXPORTER_OTLP_ENDPOINT=f"http://127.0.0.1:{silent.getsockname()[1]}",
            OTEL_EXPORTER_OTLP_TIMEOUT="3600",
        )
        done = subprocess.run([sys.executable, "-c", program], env=variables, capture_output=True, timeout=19)
    assert (done.returncode, done.stderr) == (0, b"")
