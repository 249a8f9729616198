"""A step waits for an agent that is away, and an undo that could not run stays owed."""

import os
import signal

import pytest

from crewline.client import State, errors
from harness.replicas import Replicas
from harness.stacks import PUPPET, PUPPETS, eventually, is_gone, step, undoable, unique, until


@pytest.fixture
async def deployment(tmp_path):
    async with Replicas(tmp_path, 1) as replicas, replicas.orchestrators[0].client() as client:
        yield replicas, client


async def waiting_for_its_agent(client, run_id, step_id):
    await until(client, run_id, "skill_waiting", step_id)
    run = await client.get(run_id)
    assert run.state in (State.PENDING, State.RUNNING)
    wait = run.step(step_id).wait
    assert wait.kind == "agent" and wait.until > run.start_time
    return wait


@pytest.mark.wide
async def test_steps_calls_and_undos_outwait_the_default_retries(deployment):
    replicas, client = deployment
    failing = {"one": undoable("one"), "two": step(["wait", "fail"], ["fail"], on="b", needs="one")}
    undoing = (await client.start(replicas.job(failing))).run_id
    await replicas.reached(undoing, "fail")
    await replicas.agents["a"].stop(signal.SIGKILL)
    replicas.open("fail")
    plain = (await client.start(replicas.job({"one": step(["note", "one"])}))).run_id
    calling = (await client.start(replicas.job({"one": step(["call", "a/do"], on="b")}))).run_id
    waits = {plain: "one", calling: "one/do", undoing: "one:undo"}
    for run_id, step_id in waits.items():
        await waiting_for_its_agent(client, run_id, step_id)

    # This step uses up as many attempts as the default rule has, and one more.
    witness = await client.run(replicas.job({"one": step(retry={"attempts": 6})}))
    assert (witness.error.code, witness.step("one").attempts) == ("AGENT_UNAVAILABLE", 6)
    for run_id, step_id in waits.items():
        await waiting_for_its_agent(client, run_id, step_id)

    await replicas.agents["a"].start()
    runs = [await client.wait(run_id) for run_id in waits]
    assert [(x.state, x.gaps, x.owed_undos) for x in runs] == [
        (state, [], []) for state in (State.COMPLETED, State.COMPLETED, State.FAILED)
    ]
    assert (replicas.labels(plain), replicas.labels(undoing)) == (["one"], ["one", "fail", "undo one"])


@pytest.mark.wide
async def test_the_wait_ends_at_the_timeout_at_a_cancel_or_by_the_steps_own_rule(deployment):
    replicas, client = deployment
    await replicas.agents["a"].stop(signal.SIGKILL)
    late = await client.run(replicas.job({"one": step(timeout="2s")}))
    assert late.error.code == "AGENT_UNAVAILABLE" and late.seconds >= 2
    once = await client.run(replicas.job({"one": step(retry={"attempts": 1}, timeout="1h")}))
    assert once.error.code == "AGENT_UNAVAILABLE"
    spare = await client.run(replicas.job({"one": step(fallback=step(on="b", value="b"), timeout="1h")}))
    assert spare.step("one").result == "b"

    run_id = (await client.start(replicas.job({"one": step()}))).run_id
    await waiting_for_its_agent(client, run_id, "one")
    await client.cancel(run_id)
    run = await client.wait(run_id)
    assert (run.state, run.step("one").wait) == (State.CANCELLED, None)


@pytest.mark.wide
async def test_an_undo_whose_agent_stayed_away_is_owed_across_a_restart(deployment):
    replicas, client = deployment
    steps = {
        "one": step(undo=step(["note", "undo one"], timeout="2s")),
        "two": step(["wait", "fail"], ["fail"], on="b", needs="one"),
    }
    run_id = (await client.start(replicas.job(steps))).run_id
    await replicas.reached(run_id, "fail")
    await replicas.agents["a"].stop(signal.SIGKILL)
    replicas.open("fail")
    assert (await client.wait(run_id)).owed_undos == ["one"]
    await replicas.orchestrators[0].stop(signal.SIGKILL)
    await replicas.agents["a"].start()
    await replicas.orchestrators[0].start()
    await client.undo(run_id)
    run = await client.wait(run_id)
    assert (run.error.code, run.owed_undos, replicas.labels(run_id)) == ("BROKEN", [], ["fail", "undo one"])


@pytest.mark.wide
async def test_a_step_waits_while_its_agents_source_has_a_typo(own_stack, tmp_path):
    source = tmp_path / "edited.py"
    source.write_text(PUPPET.read_text())
    stack = own_stack(PUPPETS.replace(f"{PUPPET}:b", f"{source}:b"))
    steps = {
        "one": step(["note", "one"], on="b"),
        "hold": step(["wait", "typo"], needs="one"),
        "two": step(["note", "two"], on="b", needs="hold"),
    }
    async with stack.client() as client:
        run_id = (await client.start(stack.job(steps))).run_id
        await stack.reached(run_id, "typo")
        source.write_text(PUPPET.read_text() + "def (")
        os.kill(pid := stack.effects(run_id)[0]["pid"], signal.SIGKILL)
        await eventually(lambda: is_gone(pid))
        stack.open("typo")
        assert "SyntaxError" in (await waiting_for_its_agent(client, run_id, "two")).message
        source.write_text(PUPPET.read_text())
        assert (await client.wait(run_id)).state is State.COMPLETED
    assert stack.labels(run_id) == ["one", "typo", "two"]


@pytest.mark.parametrize("ending", [State.FAILED, State.CANCELLED])
async def test_only_the_owed_undos_run_again_in_their_order_and_under_their_keys(stack, client, ending):
    mended = unique("mended")

    def stuck(name, **keys):
        return step(undo=step(["note", f"undo {name}"], ["unless_open", mended, [["fail", "STUCK"]]]), **keys)

    last = step(["fail"]) if ending is State.FAILED else step(approval="Go?")
    steps = {
        "one": stuck("one"),
        "two": step(needs="one", undo=step(["note", "undo two"])),
        "three": stuck("three", needs="two"),
        "last": last | {"needs": "three"},
    }
    run_id = (await client.run(stack.job(steps))).run_id
    if ending is State.CANCELLED:
        with pytest.raises(errors.IllegalTransition):
            await client.undo(run_id)
        await client.cancel(run_id)
    ended = await client.wait(run_id, until_paused=False)
    assert (sorted(ended.owed_undos), len(ended.gaps)) == (["one", "three"], 2)

    await client.undo(run_id)
    still = await client.wait(run_id)
    assert (still.state, still.owed_undos, len(still.gaps)) == (ending, ended.owed_undos, 2)
    stack.open(mended)
    await client.undo(run_id)
    run = await client.wait(run_id)
    assert (run.state, run.owed_undos, run.gaps) == (ending, [], [])
    assert (run.error and run.error.code) == (ended.error and ended.error.code)
    assert stack.labels(run_id) == ["undo three", "undo two", "undo one", *["undo three", "undo one"] * 2]
    assert len({x["key"] for x in stack.effects(run_id)}) == 3
    with pytest.raises(errors.IllegalTransition):
        await client.undo(run_id)
