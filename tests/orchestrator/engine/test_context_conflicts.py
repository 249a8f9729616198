"""Context keys merge as files do: parallel work that sets one key differently is a conflict."""

import pytest

from crewline.client import State
from harness.stacks import eventually, step, undoable, unique


async def run_abreast(stack, client, gate, count, steps, **keys):
    """Open the gate once this many skills stand at it, so that none starts from another's update."""
    run_id = (await client.start(stack.job(steps, **keys))).run_id
    await eventually(lambda: stack.labels(run_id).count(gate) == count)
    stack.open(gate)
    return await client.wait(run_id)


def setting(gate, key, value):
    return [["wait", gate], ["set_context", key, value]]


@pytest.mark.parametrize("shape", ["items", "steps", "calls"])
@pytest.mark.parametrize(("values", "code"), [((1, 2, 3), "CONTEXT_CONFLICT"), ((1, 1, 1), None)])
async def test_one_key_set_in_parallel(stack, client, shape, values, code):
    gate, session = unique("gate"), (await client.sessions.create()).session_id
    steps = {
        "items": {"each": step(*setting(gate, "tally", "${{ item }}"), for_each=list(values))},
        "steps": {f"s{n}": step(*setting(gate, "tally", x)) for n, x in enumerate(values)},
        "calls": {
            "one": step(["together", *([["call", "b/do", setting(gate, "tally", x)]] for x in values)])
        },
    }[shape]
    run = await run_abreast(stack, client, gate, 3, steps, job={"session": session})
    assert (run.error and run.error.code) == code
    assert not code or "tally" in run.error.message
    assert (await client.sessions.get(session)).context == ({} if code else {"tally": 1})


async def test_true_and_one_are_different_values_and_both_steps_are_undone(stack, client):
    gate = unique("gate")
    steps = {name: undoable(name, *setting(gate, "flag", x)) for name, x in (("x", 1), ("y", True))}
    run = await run_abreast(stack, client, gate, 2, steps)
    assert run.error.code == "CONTEXT_CONFLICT"
    assert {"undo x", "undo y"} <= set(stack.labels(run.run_id))


async def test_different_keys_merge_and_a_later_step_may_replace_one(stack, client):
    gate, session = unique("gate"), (await client.sessions.create()).session_id
    steps = {
        "each": step(*setting(gate, "${{ item }}", "${{ index }}"), for_each=["p", "q", "r"]),
        "last": step(["set_context", "q", "later"], needs="each"),
    }
    run = await run_abreast(stack, client, gate, 3, steps, job={"session": session})
    assert (run.state, run.gaps) == (State.COMPLETED, [])
    assert (await client.sessions.get(session)).context == {"p": 0, "q": "later", "r": 2}


@pytest.mark.parametrize("removed", [False, True], ids=["changed", "removed"])
async def test_a_key_that_clashes_with_the_session_is_a_gap_and_the_others_are_saved(stack, client, removed):
    gate = unique("gate")
    session = await client.sessions.create(unique("session"), {"owner": "ada", "colour": "red"})
    updates = [["set_context", key, "from the run"] for key in ("added", "owner", "colour")]
    job = stack.job({"one": step(["wait", gate], *updates)}, job={"session": session.session_id})
    run_id = (await client.start(job)).run_id
    await stack.reached(run_id, gate)
    theirs = {} if removed else {"owner": "grace"}
    await client.sessions.update(
        session.session_id, theirs, remove=["owner"] if removed else [], expected_version=session.version
    )
    stack.open(gate)
    [gap] = (await client.wait(run_id)).gaps
    assert "owner" in gap and "colour" not in gap
    saved = (await client.sessions.get(session.session_id)).context
    assert saved == theirs | {"added": "from the run", "colour": "from the run"}
