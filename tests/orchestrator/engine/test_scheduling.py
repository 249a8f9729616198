"""Runs beyond what a replica holds, and long delays, wait in the database. Every open run is recovered."""

import asyncio
import signal

import pytest

from crewline.client import Job, State
from harness.databases import execute
from harness.replicas import Replicas
from harness.series import Series
from harness.stacks import PUPPETS, eventually, step, until

UNBOUNDED = PUPPETS.replace("queue_limit = 6", "")
SET_STATUS = "UPDATE {} SET status = '%s'"
SMALL = {"CREWLINE_MAX_ACTIVE_RUNS": "2"}


def metric(stack, name, **labels):
    return Series(stack.info["metrics_url"]).total(name, **labels) or 0


async def start_held(client, gate, priority="medium", skill="solo/do"):
    return (await client.start(Job(skill, {"script": [["wait", gate]]}, priority=priority))).run_id


async def fill_the_replica(stack, client, priority="medium"):
    """One run that started at once works on `solo`, and one that DBOS has woken waits for it."""
    working = await start_held(client, "working", priority)
    await stack.reached(working, "working")
    # With nothing waiting for the agent yet, this one starts at once too, and keeps the next from doing so.
    blocker = await start_held(client, "blocker", priority)
    await eventually(lambda: metric(stack, "queue_depth", agent="solo") == 1)
    waiting = await start_held(client, "waiting", priority)
    await eventually(lambda: metric(stack, "queue_depth", agent="solo") == 2)
    await client.cancel(blocker)
    await eventually(lambda: metric(stack, "runs_active") == 2)
    return {"working": working, "waiting": waiting}


def wake_ups(database):
    """DBOS's own table. Only tests look into it."""
    return "workflow_status" if database == "sqlite" else "dbos.workflow_status"


@pytest.mark.wide
async def test_queued_runs_are_not_held_and_are_taken_by_priority_then_arrival(own_stack):
    stack = own_stack(UNBOUNDED, **SMALL)
    async with stack.client() as client:
        ids = await fill_the_replica(stack, client, "critical")
        for gate in ("low 1", "medium 1", "high 1", "medium 2", "critical 1", "high 2"):
            ids[gate] = await start_held(client, gate, gate.split()[0])
        assert metric(stack, "runs_active") == 2
        assert (await client.get(ids["critical 1"])).state is State.PENDING
        order = ["working", "waiting", "critical 1", "high 1", "high 2", "medium 1", "medium 2", "low 1"]
        for number, gate in enumerate(order, 1):
            await eventually(lambda count=number: len(stack.effects()) >= count)
            assert stack.labels(None) == order[:number]
            assert metric(stack, "runs_active") <= 2
            stack.open(gate)
            assert (await client.wait(ids[gate])).state is State.COMPLETED


async def test_a_run_that_outranks_those_in_a_full_replica_goes_ahead_of_them(own_stack):
    stack = own_stack(UNBOUNDED, **SMALL)
    async with stack.client() as client:
        ids = await fill_the_replica(stack, client)
        ids |= {gate: await start_held(client, gate, "high") for gate in ("high 1", "high 2")}
        await eventually(lambda: metric(stack, "queue_depth", agent="solo") == 3)
        for gate in ids:
            stack.open(gate)
        await asyncio.gather(*map(client.wait, ids.values()))
        assert stack.labels(None) == ["working", "high 1", "high 2", "waiting"]


async def test_a_full_replica_starts_a_run_for_an_idle_agent_and_steers_a_queued_one(own_stack):
    stack = own_stack(UNBOUNDED, **SMALL)
    async with stack.client() as client:
        await fill_the_replica(stack, client)
        cancelled, paused, last = [await start_held(client, "queued") for _ in range(3)]
        assert await client.call("a/do", {"value": "at once"}) == "at once"
        await client.cancel(cancelled)
        assert (await client.wait(cancelled)).state is State.CANCELLED
        await client.pause(paused)
        for gate in ("working", "waiting", "queued"):
            stack.open(gate)
        assert (await client.wait(last)).state is State.COMPLETED
        assert stack.labels(cancelled) == stack.labels(paused) == []
        await client.resume(paused)
        assert (await client.wait(paused)).state is State.COMPLETED


@pytest.mark.wide
@pytest.mark.parametrize(
    ("database", "damage"),
    [
        *((database, "DELETE FROM {}") for database in ("sqlite", "postgresql")),
        *(("sqlite", SET_STATUS % x) for x in ("SUCCESS", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED")),
        # Only with these is the wake-up deleted as an orphan, which also reads the table of replicas.
        *((database, SET_STATUS % x) for database in ("sqlite", "postgresql") for x in ("ERROR", "PENDING")),
    ],
)
async def test_every_open_run_is_recovered_whatever_dbos_has_stored(own_stack, database, damage):
    stack = own_stack(UNBOUNDED, **SMALL)
    async with stack.client() as client:
        ids = await fill_the_replica(stack, client)
        ids["queued"] = await start_held(client, "queued")
        stack.kill()
        assert execute(stack, damage.format(wake_ups(database)))
        for gate in ids:
            stack.open(gate)
        await client.workflows()
        async with asyncio.timeout(60):
            assert [(await client.wait(x)).state for x in ids.values()] == [State.COMPLETED] * 3
    assert stack.labels(ids["queued"]) == ["queued"]


def flaky(stack, delay):
    script = [["note", "try"], ["before_attempt", 2, [["fail", "BUSY", True]]]]
    return stack.job({"one": step(*script, retry={"delay": delay})})


async def test_a_long_delay_leaves_memory_and_a_cancel_does_not_wait_for_it(own_stack):
    stack = own_stack()
    async with stack.client() as client:
        run_id = (await client.start(flaky(stack, "1h"))).run_id
        await until(client, run_id, "skill_failed")
        await eventually(lambda: metric(stack, "runs_active") == 0)
        run = await client.get(run_id)
        assert (run.state, run.step("one").wait.kind) == (State.RUNNING, "timer")
        await client.cancel(run_id)
        await until(client, run_id, "skill_cancelled")
        assert (await client.wait(run_id)).state is State.CANCELLED


@pytest.mark.wide
async def test_a_long_delay_ends_when_it_is_due_even_if_its_wake_up_was_lost(own_stack, database):
    stack = own_stack()

    async def delayed():
        run_id = (await client.start(flaky(stack, "12s"))).run_id
        await until(client, run_id, "skill_failed")
        await eventually(lambda: metric(stack, "runs_active") == 0)
        return run_id, (await client.get(run_id)).step("one").wait.until.timestamp()

    async with stack.client() as client:
        lost = await delayed()
        stack.kill()
        assert execute(stack, f"DELETE FROM {wake_ups(database)}")
        for run_id, due in (lost, await delayed()):
            await eventually(lambda x=run_id: len(stack.effects(x)) == 2, 120)
            assert stack.effects(run_id)[1]["time"] >= due - 0.1
            assert (await client.wait(run_id)).state is State.COMPLETED


@pytest.mark.wide
@pytest.mark.parametrize("starter", ["stays", "dies"])
async def test_three_replicas_share_the_runs_that_were_started_on_one(tmp_path, postgres_url, starter):
    replicas = Replicas(tmp_path, 3, CREWLINE_DATABASE_URL=postgres_url, CREWLINE_LEASE_SECONDS="4", **SMALL)
    replicas.point_at({name: x.address for name, x in replicas.agents.items()})
    first, second, _ = replicas.orchestrators

    def on_each(name):
        return [
            Series(f"http://127.0.0.1:{x.metrics_port}/metrics").total(name) for x in replicas.orchestrators
        ]

    async with replicas, first.client() as starting, second.client() as reading:
        ids = [await start_held(starting, "gate", skill="a/do") for _ in range(15)]
        await eventually(lambda: all(on_each("agent_attempts_active")))
        held = on_each("runs_active")
        assert sum(held) < len(ids)
        if starter == "dies":
            await first.stop(signal.SIGKILL)
        replicas.open("gate")
        assert [(await reading.wait(x)).state for x in ids] == [State.COMPLETED] * len(ids)
    # Only the attempts that died with their replica are made again. DBOS may just have given it one more.
    lost = held[0] + 1 if starter == "dies" else 0
    assert len(ids) <= replicas.labels(None).count("gate") <= len(ids) + lost
