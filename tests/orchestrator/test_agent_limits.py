"""An agent's `rate` and `concurrency`, on one orchestrator and across replicas."""

import asyncio
import signal
from contextlib import asynccontextmanager

import pytest

from crewline.client import Job, State, errors
from crewline.config.configuration import load_agents
from harness.databases import execute
from harness.replicas import Replicas
from harness.series import Series
from harness.stacks import PUPPET, eventually


@asynccontextmanager
async def two_replicas(folder, url, settings):
    replicas = Replicas(folder, 2, CREWLINE_DATABASE_URL=url, CREWLINE_LEASE_SECONDS="4")
    replicas.point_at({name: x.address for name, x in replicas.agents.items()}, settings)
    first, second = replicas.orchestrators
    async with replicas, first.client() as one, second.client() as other:
        yield replicas, one, other


def do(*script, on="a", **options):
    return Job(f"{on}/do", {"script": list(script)}, **options)


def shown_waiters(replicas):
    rows = execute(
        replicas, "SELECT json_array_length(body::json -> 'waiters') FROM crewline_slots WHERE agent = 'a'"
    )
    return sum(count for (count,) in rows)


def test_a_bad_rate_is_refused(tmp_path):
    (tmp_path / "crewline.toml").write_text('[agents.a]\nmodule = "a.py:a"\nrate = "often"')
    with pytest.raises(errors.ConfigurationError, match=r"agents.a.rate: write a rate such as 10/1s"):
        load_agents(tmp_path)


async def test_a_step_that_waits_for_the_rate_has_no_attempt_and_can_be_cancelled(new_stack):
    stack = new_stack(f'[agents.a]\nmodule = "{PUPPET}:a"\nrate = "2/1h"')
    async with stack.client() as client:
        assert [await client.call("a/do", {"value": x}) for x in (1, 2)] == [1, 2]
        third = await client.start(do(["note", "third"], timeout=0.001))
        await eventually(lambda: Series(stack.info["metrics_url"]).total("queue_depth", agent="a") == 1)
        waiting = (await client.get(third.run_id)).step("do")
        assert (waiting.state, waiting.attempts, waiting.wait.kind) == (State.PENDING, 0, "agent")
        await client.cancel(third.run_id)
        assert (await client.wait(third.run_id)).state is State.CANCELLED
    assert stack.effects() == []
    assert len(execute(stack, "SELECT * FROM crewline_turns")) == 2


@pytest.mark.wide
async def test_a_rate_holds_across_replicas(tmp_path, postgres_url):
    async with two_replicas(tmp_path, postgres_url, 'rate = "2/1s"') as (replicas, *clients):
        runs = await asyncio.gather(*(client.run(do(["note", "call"])) for client in clients * 4))
        assert {run.state for run in runs} == {State.COMPLETED}
        turns = [x for (x,) in execute(replicas, "SELECT time FROM crewline_turns ORDER BY number")]
        assert all(later >= earlier + 1 for earlier, later in zip(turns, turns[2:], strict=False))
        calls = sorted(effect["time"] for effect in replicas.effects())
        assert all(call >= turn for call, turn in zip(calls, turns, strict=True))


@pytest.mark.wide
async def test_replicas_share_the_slots_by_priority_and_take_over_those_of_a_dead_one(tmp_path, postgres_url):
    async with two_replicas(tmp_path, postgres_url, "concurrency = 1") as (replicas, one, other):
        await one.start(do(["wait", "first"]))
        await eventually(replicas.effects)
        low = await one.start(do(["note", "low"], priority="low"))
        await other.start(do(["note", "high"], priority="high"))
        await eventually(lambda: shown_waiters(replicas) == 2)
        assert replicas.labels(None) == ["first"]
        replicas.open("first")
        await one.wait(low.run_id)
        assert replicas.labels(None) == ["first", "high", "low"]

        # Every call needs the slot that its caller holds, on whichever replica that is.
        nested = do(["call", "a/do", [["call", "b/do", [["call", "a/do", []]]]]])
        runs = await asyncio.gather(*(client.run(nested) for client in (one, other) * 3))
        assert {run.state for run in runs} == {State.COMPLETED}

        cut = await one.start(do(["before_attempt", 2, [["wait", "never"]]]))
        await replicas.reached(cut.run_id, "never")
        behind = await other.start(do())
        await eventually(lambda: shown_waiters(replicas) == 1)
        await replicas.orchestrators[0].stop(signal.SIGKILL)
        replicas.open("never")
        assert [(await other.wait(x.run_id)).state for x in (behind, cut)] == [State.COMPLETED] * 2
        assert replicas.orchestrators[1].logged_errors() == []
