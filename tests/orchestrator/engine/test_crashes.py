import asyncio
import signal
from collections import Counter
from contextlib import aclosing

import psutil
import pytest

from crewline.client import Job, State, errors
from harness.stacks import eventually, history, is_gone, step, undoable, until

VALUES = {"n": 3, "id": 9007199254740993, "ratio": 2.0, "text": "Привет \u0000 🙂"}


@pytest.fixture
def stack(own_stack):
    return own_stack()


@pytest.mark.wide
async def test_a_crash_repeats_only_the_attempt_under_way_and_keeps_values_and_events(stack, client):
    steps = {
        "one": step(["note", "one"], ["write", "file", "x"], value="${{ inputs.v }}"),
        "two": step(
            ["call", "a/do", [["note", "child"]]],
            ["checkpoint", "saved"],
            ["wait", "gate"],
            on="b",
            value="${{ steps.one.result }}",
            needs="one",
            retry={"attempts": 1},
        ),
        "three": step(["read"], needs="two"),
    }
    run = await client.start(
        stack.job(steps, {"v": VALUES}, inputs={"v": {}}, output="${{ steps.two.result }}")
    )
    async with aclosing(client.events(run.run_id)) as dropped:
        before = [await anext(dropped), await anext(dropped)]
    watching = asyncio.create_task(history(client, run.run_id))
    agent = (await stack.reached(run.run_id, "gate"))["pid"]
    stack.kill()
    await eventually(lambda: is_gone(agent))
    stack.open("gate")

    after = [event async for event in client.events(run.run_id, after=2)]
    run = await client.get(run.run_id)
    assert (repr(run.result), run.step("three").result) == (repr(VALUES), {"file": "x"})
    assert stack.labels(run.run_id) == ["one", "child", "gate", "gate cut", "gate"]
    last = stack.effects()[-1]
    assert (last["attempt"], last["key"], last["checkpoint"]) == (2, f"{run.run_id}/two", "saved")
    assert [event.sequence for event in before + after] == list(range(1, run.last_sequence + 1))
    assert await watching == before + after


@pytest.mark.wide
async def test_each_result_stays_with_its_step_when_killed_at_every_step(stack, client):
    steps = {}
    for depth in range(3):
        for branch in "xyz":
            name, needs = f"{branch}{depth}", [f"{branch}{depth - 1}"] if depth else []
            value = f"${{{{ steps.{needs[0]}.result }}}} {name}" if needs else name
            steps[name] = step(["wait", name], value=value, needs=needs)
    run = await client.start(stack.job(steps))
    for turn in (["z0", "x0"], ["z1", "y0"], ["y1", "z2", "x1"], ["y2", "x2"]):
        for name in turn:
            stack.open(name)
            await until(client, run.run_id, "skill_completed", name)
        stack.kill()
    run = await client.wait(run.run_id)
    assert [run.step(f"{x}2").result for x in "xyz"] == [f"{x}0 {x}1 {x}2" for x in "xyz"]
    ended = {event.step_id: event for event in await history(client, run.run_id, "skill_completed")}
    assert all(x["time"] < ended[x["step"]].time.timestamp() for x in stack.effects())


@pytest.mark.wide
async def test_pauses_approvals_sessions_and_retry_counts_outlive_a_crash(stack, client):
    await client.sessions.create("kept", {"project": "p"})
    paused = await client.start(
        stack.job({"one": step(["wait", "gate"]), "two": step(["note", "two"], needs="one")})
    )
    await stack.reached(paused.run_id, "gate")
    await client.pause(paused.run_id)
    stack.open("gate")
    await until(client, paused.run_id, "skill_completed")
    asking = await client.run(Job("a/do", {"script": [["call", "b/do", [["approve", "Go?"]], "went"]]}))
    failing = await client.start(
        stack.job({"one": step(["fail", "BUSY", True], retry={"attempts": 2, "delay": 2})})
    )
    await until(client, failing.run_id, "skill_failed")
    stack.kill()

    assert (await client.wait(failing.run_id)).step("one").attempts == 2
    assert [(await client.get(run.run_id)).state for run in (paused, asking)] == [State.PAUSED] * 2
    await client.resume(paused.run_id)
    await client.approve(asking.run_id, "do/do")
    assert (await client.wait(asking.run_id)).result == "went"
    assert (await client.wait(paused.run_id)).state is State.COMPLETED
    assert stack.labels(paused.run_id) == ["gate", "two"]
    assert (await client.sessions.get("kept")).context == {"project": "p"}


@pytest.mark.wide
async def test_a_crash_during_the_undo_goes_on_undoing_in_order(stack, client):
    steps = {
        "one": step(undo=step(["note", "undo one"])),
        "two": step(needs="one", undo=step(["wait", "undo two"])),
        "last": step(needs="two", undo=step(["note", "undo last"])),
        "bad": step(["fail"], needs="last"),
    }
    run = await client.start(stack.job(steps))
    await stack.reached(run.run_id, "undo two")
    stack.kill()
    await stack.reached(run.run_id, "undo two cut")
    stack.open("undo two")
    assert (await client.wait(run.run_id)).error.code == "BROKEN"
    assert stack.labels(run.run_id) == ["undo last", "undo two", "undo two cut", "undo two", "undo one"]


@pytest.mark.wide
async def test_a_caller_does_not_go_on_when_the_orchestrator_dies_during_its_call(stack, client):
    run = await client.start(
        Job("a/do", {"script": [["catch", [["call", "b/do", [["wait", "gate"]]]]], ["note", "on"]]})
    )
    await stack.reached(run.run_id, "gate")
    agents = [x.pid for x in psutil.Process(stack.info["pid"]).children()]
    stack.kill()
    await eventually(lambda: all(map(is_gone, agents)))
    assert stack.labels(run.run_id) == ["gate", "gate cut"]


async def test_an_agent_that_dies_after_its_effect_is_restarted_and_given_the_same_key(stack, client):
    await client.call("a/do")
    orchestrator = stack.info["pid"]
    run = await client.run(Job("a/do", {"script": [["note", "effect"], ["before_attempt", 2, [["die"]]]]}))
    first, second = stack.effects()
    assert (run.state, run.step("do").attempts, stack.info["pid"]) == ("COMPLETED", 2, orchestrator)
    assert first["key"] == second["key"] and first["pid"] != second["pid"]


@pytest.mark.wide
async def test_sigterm_lets_the_attempt_finish_and_leaves_the_rest_for_the_next_start(stack, client):
    run = await client.start(
        stack.job({"one": step(["wait", "gate"]), "two": step(["note", "two"], needs="one")})
    )
    await stack.reached(run.run_id, "gate")
    async with stack.client(patience=1) as impatient:
        events = impatient.events(run.run_id)
        await anext(events)
        stopping = asyncio.create_task(asyncio.to_thread(stack.kill, signal.SIGTERM))
        with pytest.raises(errors.Unreachable):
            async for _ in events:
                pass
    stack.open("gate")
    await stopping
    assert stack.labels(run.run_id) == ["gate"]
    await client.get(run.run_id)
    assert (await client.wait(run.run_id)).state is State.COMPLETED
    assert Counter(stack.labels(run.run_id)) == {"gate": 1, "two": 1}


@pytest.mark.wide
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
async def test_a_restart_while_failing_still_finishes_and_undoes_the_attempt_under_way(stack, client, number):
    slow = undoable("slow", ["unless_saved", [["wait", "gate"], ["checkpoint", 1]]])
    run = await client.start(stack.job({"slow": slow, "bad": step(["wait", "go"], ["fail"])}))
    await stack.reached(run.run_id, "gate")
    stack.open("go")
    await until(client, run.run_id, "skill_failed")
    asyncio.get_running_loop().call_later(0.5, stack.open, "gate")
    await asyncio.to_thread(stack.kill, number)
    await client.get(run.run_id)
    run = await client.wait(run.run_id)
    assert (run.state, run.step("slow").state) == ("FAILED", "COMPLETED")
    assert stack.labels(run.run_id)[-1] == "undo slow"


async def test_a_paused_run_shows_no_running_step_after_a_crash(stack, client):
    run = await client.start(stack.job({"one": step(["wait", "gate"])}))
    await stack.reached(run.run_id, "gate")
    await client.pause(run.run_id)
    stack.kill()
    await client.get(run.run_id)
    await until(client, run.run_id, "skill_paused")
    assert (await client.get(run.run_id)).step("one").state is State.PAUSED


async def test_a_crash_during_a_recovery_spends_no_round_and_repeats_no_attempt(stack, client):
    mend = step(["wait", "gate"], ["write", "fix", "x"], value={"action": "retry"}) | {"rounds": 1}
    one = step(["note", "one"], ["unless_file", "fix", [["fail"]]], recover=mend)
    run = await client.start(stack.job({"one": one}))
    await stack.reached(run.run_id, "gate")
    stack.kill()
    stack.open("gate")
    await client.get(run.run_id)
    assert (await client.wait(run.run_id)).state is State.COMPLETED
    assert stack.labels(run.run_id).count("one") == 2
