import asyncio
import json
import signal
import time
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from crewline.client import Job, errors
from harness.databases import execute
from harness.replicas import Replicas
from harness.stacks import eventually, is_gone, step

EVERY_SECOND = "* * * * * *"
# A yearly line whose tick is about half a year away.
FAR_OFF = f"30 2 1 {(datetime.now(UTC).month + 5) % 12 + 1} *"


def write(home, cron, script=(["note", "tick"],), **schedule):
    (home / "workflows").mkdir(exist_ok=True)
    workflow = {
        "name": "nightly",
        "inputs": {"who": {"type": "string", "default": "nobody"}},
        "schedule": {"cron": cron, **schedule},
        "steps": {"one": step(*script, value="${{ inputs.who }}")},
    }
    draft = home / "draft"
    draft.write_text(json.dumps(workflow, indent=1))
    return draft.replace(home / "workflows/nightly.yaml")


async def until_listed(client, condition):
    async with asyncio.timeout(60):
        while not condition(schedule := (await client.schedules.list())[0]):
            await asyncio.sleep(0.05)
    return schedule


def ticks(stack):
    """The times of the ticks that have started runs, from their request ids."""
    rows = execute(stack, "SELECT request_id FROM crewline_runs ORDER BY started_at")
    return [datetime.fromisoformat(x.removeprefix("schedule:nightly:")).timestamp() for (x,) in rows]


async def test_a_schedule_follows_its_file_and_can_be_paused_and_triggered(stack, client):
    file = write(stack.home, FAR_OFF, timezone="Asia/Tokyo", **{"with": {"who": "me"}})
    try:
        [listed] = await client.schedules.list()
        assert (listed.workflow, listed.cron, listed.paused, listed.error) == (
            "nightly",
            FAR_OFF,
            False,
            "",
        )
        assert f"{listed.next_time.astimezone(ZoneInfo('Asia/Tokyo')):%d %H:%M}" == "01 02:30"

        assert (await client.schedules.pause("nightly")).next_time is None
        run = await client.schedules.trigger("nightly", request_id="by hand")
        assert (await client.schedules.trigger("nightly", request_id="by hand")).run_id == run.run_id
        run = await client.wait(run.run_id)
        assert (run.started_by, run.step("one").result) == ("schedule:nightly", "me")

        write(stack.home, FAR_OFF, timezone="UTC")
        [edited] = await client.schedules.list()
        assert (edited.timezone, edited.paused, edited.last_run_id) == ("UTC", True, run.run_id)
        assert (await client.schedules.resume("nightly")).next_time == listed.next_time + timedelta(hours=9)

        write(stack.home, "61 * * * *")
        [broken] = await client.schedules.list()
        assert "nightly.yaml:10" in broken.error and "is not a cron line" in broken.error
        for refused in (client.schedules.trigger("nightly"), client.plan(Job("nightly"))):
            with pytest.raises(errors.ParameterInvalid, match=r"nightly.yaml:10.*is not a cron line"):
                await refused
    finally:
        file.unlink()
    assert await client.schedules.list() == []
    assert execute(stack, "SELECT * FROM crewline_schedules") == []
    with pytest.raises(errors.NotFound, match="no workflow named 'nightly' has a schedule"):
        await client.schedules.pause("nightly")


@pytest.mark.wide
async def test_ticks_are_skipped_while_a_run_is_open_unless_they_may_overlap(new_stack):
    stack = new_stack()
    async with stack.client() as client:
        await client.workflows()
        write(stack.home, EVERY_SECOND, [["wait", "gate"]])
        [first] = await eventually(stack.effects)
        skipped = await until_listed(client, lambda x: x.error)
        assert f"skipped, because the run {first['run']} is still open" in skipped.error
        assert len(ticks(stack)) == 1

        write(stack.home, EVERY_SECOND, [["wait", "gate"]], overlap=True)
        await eventually(lambda: len(stack.effects()) > 1)
        await until_listed(client, lambda x: not x.error)

        write(stack.home, EVERY_SECOND, overlap=True, **{"with": {"who": 5}})
        assert "schedule.with.who" in (await until_listed(client, lambda x: x.error)).error
    assert "a tick of nightly could not start its run" in (stack.home / "logs/orchestrator.log").read_text()


@pytest.mark.wide
async def test_missed_ticks_start_one_run_and_a_pause_outlasts_a_crash(own_stack):
    stack = own_stack()
    write(stack.home, FAR_OFF)
    async with stack.client() as client:
        [before] = await client.schedules.list()
        stack.kill()
        # As if it had been down for three yearly ticks, and DBOS had lost the first.
        missed = int(time.time()) - 1000 * 86_400
        execute(stack, f"UPDATE crewline_schedules SET due_at = {missed}, tick = 'lost'")
        await until_listed(client, lambda x: x.next_time == before.next_time)
        assert ticks(stack) == [missed]

        await client.schedules.pause("nightly")
        stack.kill()
        assert [(x.paused, x.next_time) for x in await client.schedules.list()] == [(True, None)]


@pytest.mark.wide
async def test_a_tick_whose_run_was_started_before_a_crash_starts_no_other(new_stack):
    stack = new_stack()
    write(stack.home, FAR_OFF, overlap=True)
    async with stack.client() as client:
        await client.schedules.trigger("nightly", request_id="schedule:nightly:1970-01-01T00:01:00Z")
        execute(stack, "UPDATE crewline_schedules SET due_at = 60, tick = 'lost'")
        assert (await until_listed(client, lambda x: x.next_time.year > 1970)).error == ""
    assert ticks(stack) == [60]


@pytest.mark.wide
async def test_replicas_start_one_run_for_each_tick_and_go_on_when_one_dies(tmp_path, postgres_url):
    async with Replicas(
        tmp_path, 2, CREWLINE_DATABASE_URL=postgres_url, CREWLINE_LEASE_SECONDS="3"
    ) as replicas:
        first, second = replicas.orchestrators
        for server in (first, second):
            write(server.log.parent, "*/2 * * * * *", overlap=True)
        await eventually(lambda: len(replicas.effects()) >= 2)
        await first.stop(signal.SIGKILL)
        count = len(ticks(replicas))
        await eventually(lambda: len({x["run"] for x in replicas.effects()}) >= count + 2)
        found = ticks(replicas)
        assert found == sorted(set(found)) and all(x % 2 == 0 for x in found)
        assert second.logged_errors() == []


@pytest.mark.wide
async def test_a_local_stack_stays_up_for_a_schedule_or_a_timer_and_lets_its_agents_go(new_stack):
    stack = new_stack(CREWLINE_IDLE_SECONDS="1")
    write(stack.home, FAR_OFF)

    async def outlasts_its_agent(run):
        pid = stack.info["pid"]
        agent = (await stack.reached(run.run_id, "tick"))["pid"]
        await eventually(lambda: is_gone(agent))
        # Nothing is to happen, so there is no event to wait for.
        await asyncio.sleep(2.5)
        assert not is_gone(pid)

    async with stack.client() as client:
        await outlasts_its_agent(await client.schedules.trigger("nightly"))
        sleeper = await client.start(stack.job({"one": step(["note", "tick"]), "two": {"sleep": "1h"}}))
        await client.schedules.pause("nightly")
        await outlasts_its_agent(sleeper)
        pid = stack.info["pid"]
        await client.cancel(sleeper.run_id)
    await eventually(lambda: is_gone(pid))
