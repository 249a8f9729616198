import grpc
import pytest
from prometheus_client import REGISTRY

from crewline.client import Job
from crewline.orchestrator.attempts import metrics
from crewline.transport.channels import call_metadata
from crewline.v1.orchestrator_pb2 import WatchRunRequest
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness.series import Series
from harness.stacks import PUPPET, PUPPETS, eventually, free_port, step, unique, until


async def test_the_orchestrator_counts_what_each_agent_does(new_stack):
    stack = new_stack(f'{PUPPETS}\n[agents.remote]\naddress = "127.0.0.1:{free_port()}"\n')
    async with stack.client() as client:
        await anext(client.runs(), None)
        fresh = Series(stack.info["metrics_url"])
        for name in ("agent_messages_total", "agent_attempts_total", "agent_errors_total", "agent_failed"):
            assert fresh.total(name, agent="a") == 0
        for name in ("queue_wait_seconds_count", "retries_total", "recoveries_total", "tokens_total"):
            assert fresh.total(name, agent="a") == 0

        flaky = ["before_attempt", 2, [["fail", "BUSY", True]]]
        steps = {
            "retried": step(flaky, ["progress", 50], ["spend", 7], retry={"delay": "1ms"}),
            "mended": step(
                ["before_attempt", 2, [["fail", "for Ada"]]], recover=step(value={"action": "retry"})
            ),
            "away": step(on="remote", retry={"attempts": 1}, optional=True) | {"skill": "remote/for-ada"},
            "asks": step(["approve", "Go?"], needs=["retried", "mended", "away"]),
            "waits": step(["wait", "gate"], needs="asks"),
        }
        run = await client.start(stack.job(steps))
        await until(client, run.run_id, "approval_requested")
        await client.wait(run.run_id)
        await client.approve(run.run_id, "asks")
        await stack.reached(run.run_id, "gate")
        assert Series(stack.info["metrics_url"]).by("agent", "agent_attempts_active") == {"a": 1}
        await client.cancel(run.run_id)
        await client.wait(run.run_id)

    async with grpc.aio.insecure_channel(stack.info["address"]) as channel:
        with pytest.raises(grpc.aio.AioRpcError):
            await channel.unary_unary("/crewline.v1.OrchestratorService/ForAda")(b"")
        # The client asks for batches. This watch gets a message for each event.
        watch = WatchRunRequest(run_id=run.run_id)
        assert [
            x
            async for x in OrchestratorServiceStub(channel).WatchRun(
                watch, metadata=call_metadata(stack.token)
            )
        ]

    now = Series(stack.info["metrics_url"])
    outcomes = {"completed": 4, "failed": 2, "held": 1, "cancelled": 1}
    assert now.by("outcome", "agent_attempts_total", agent="a", skill="do") == outcomes
    assert now.total("agent_attempts_total", agent="a", skill="recall", outcome="completed") == 0
    assert now.by("skill", "agent_attempts_total", agent="remote") == {"OTHER": 1}
    assert now.by("code", "agent_errors_total") == {"BUSY": 1, "OTHER": 1, "AGENT_UNAVAILABLE": 1}
    # To it: eight requests, two acknowledgements and two stops.
    # From it: six answers, progress, tokens and two questions.
    assert now.by("direction", "agent_messages_total") == {"sent": 12, "received": 10}
    assert now.by("agent", "agent_response_seconds_count") == {"a": 6}
    assert now.by("agent", "queue_wait_seconds_count") == {"a": 8, "remote": 1}
    assert now.by("agent", "agent_failed") == {"remote": 1}
    assert now.by("outcome", "recoveries_total", agent="a") == {"retry": 1}
    assert [now.total(x) for x in ("retries_total", "tokens_total", "agent_attempts_active")] == [1, 7, 0]
    start = "crewline.v1.OrchestratorService/StartRun"
    assert now.by("direction", "rpc_messages_total", method=start) == {"sent": 1, "received": 1}
    watched = now.by("direction", "rpc_messages_total", method="crewline.v1.OrchestratorService/WatchRun")
    assert watched["sent"] > watched["received"]
    assert "ada" not in now.text.lower().replace("metadata", "") and run.run_id not in now.text


@pytest.mark.wide
async def test_an_agent_is_failed_only_while_it_cannot_be_reached(new_stack):
    stack = new_stack(f'{PUPPETS}\n[agents.remote]\naddress = "127.0.0.1:{free_port()}"\n')
    async with stack.client() as client:
        await client.run(stack.job({"one": step(on="remote", retry={"attempts": 1})}))
        # As a caller does whose nested call found nobody.
        await client.run(Job("a/do", {"script": [["fail", "AGENT_UNAVAILABLE"]]}))
        assert Series(stack.info["metrics_url"]).by("agent", "agent_failed") == {"remote": 1}
        with stack.command("serve", "agent", "remote", "--module", f"{PUPPET}:remote"):
            await eventually(lambda: Series(stack.info["metrics_url"]).total("agent_failed") == 0)


def test_an_agent_cannot_make_series_without_end():
    name = unique("agent")
    measured = metrics.AgentMetrics(name)
    measured.described(f"{name}/skill-{n}" for n in range(1000))
    for n in range(1000):
        measured.erred(f"CODE_{n}")
        measured.ended(f"{name}/skill-{n}", "failed")
    measured.erred("FILE_CONFLICT")

    def values(metric, label):
        samples = [x for family in REGISTRY.collect() for x in family.samples if x.name == metric]
        return {x.labels[label]: x.value for x in samples if x.labels["agent"] == name and x.value}

    codes = values("crewline_agent_errors_total", "code")
    assert (len(codes), codes["OTHER"], codes["FILE_CONFLICT"]) == (52, 950, 1)
    skills = values("crewline_agent_attempts_total", "skill")
    assert (len(skills), skills["OTHER"]) == (201, 800)
