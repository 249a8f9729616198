import pytest

from crewline.client import State, errors
from harness.stacks import ended, step, undoable, unique, waiting

STEPS = {
    "fetch": undoable("fetch", ["write", "log", "fetch,"], value="data"),
    "aside": undoable("aside"),
    "draft": undoable(
        "draft",
        ["write", "log", "${{ inputs.tone }},"],
        ["sign", "${{ inputs.tone }}"],
        value="${{ steps.fetch.result }}",
        needs="fetch",
    ),
    "last": step(["unless_open", "${{ inputs.tone }}", [["fail"]]], ["read"], needs=["draft", "aside"]),
}
KEYS = {
    "inputs": {"tone": {"type": "string"}},
    "output": ["${{ steps.draft.result }}", "${{ steps.last.result }}"],
}


@pytest.fixture
async def original(stack, client):
    stack.open("dry")
    return await client.run(stack.job(STEPS, {"tone": "dry"}, **KEYS))


async def test_a_fork_runs_the_chosen_step_and_what_needs_it_from_the_files_before_it(
    stack, client, original
):
    stack.open("warm")
    request_id = unique("fork")
    fork = await client.fork(original.run_id, "draft", {"tone": "warm"}, request_id=request_id)
    again = await client.fork(original.run_id, "draft", {"tone": "warm"}, request_id=request_id)
    fork = await ended(client, fork.run_id)
    assert (fork.result, fork.forked_from) == (["warm(data)", {"log": "fetch,warm,"}], original.run_id)
    assert (again.run_id, stack.labels(fork.run_id)) == (fork.run_id, ["draft"])
    assert stack.effects(fork.run_id)[0]["key"] not in [x["key"] for x in stack.effects(original.run_id)]
    assert await client.get(original.run_id) == original


async def test_a_fork_that_fails_undoes_only_its_own_work(stack, client, original):
    fork = await client.fork(original.run_id, "draft", {"tone": unique("shut")})
    fork = await ended(client, fork.run_id)
    assert (fork.state, fork.owed_undos, stack.labels(fork.run_id)) == (
        State.FAILED,
        [],
        ["draft", "undo draft"],
    )
    assert sorted(stack.labels(original.run_id)) == ["aside", "draft", "fetch"]


async def test_a_fork_of_an_undone_run_does_the_undone_steps_again(stack, client):
    failed = await client.run(stack.job(STEPS, {"tone": unique("shut")}, **KEYS))
    stack.open("warm")
    fork = await ended(client, (await client.fork(failed.run_id, "draft", {"tone": "warm"})).run_id)
    assert fork.result == ["warm(data)", {"log": "fetch,warm,"}]
    assert sorted(stack.labels(fork.run_id)) == ["aside", "draft", "fetch"]


async def test_a_fork_keeps_signals_loops_and_children_and_leaves_the_children_alone(stack, client):
    steps = {
        "paid": {"wait_for": "payment"},
        "ship": {"workflow": stack.child({"book": undoable("book")}, output="parcel")},
        "each": step(value="${{ item }}", for_each=[1, 2]),
        "end": {"wait_for": "end", "needs": ["paid", "ship", "each"]},
    }
    run = await client.start(stack.job(steps))
    for name in ("payment", "end"):
        await client.signal(run.run_id, name, 7)
    run = await ended(client, run.run_id)
    fork = await client.fork(run.run_id, "end")
    await waiting(client, fork.run_id, "signal", "end")
    with pytest.raises(errors.IllegalTransition):
        await client.fork(fork.run_id, "end")
    await client.cancel(fork.run_id)
    fork = await ended(client, fork.run_id)
    assert [fork.step(x).result for x in ("paid", "ship", "each")] == [7, "parcel", [1, 2]]
    assert stack.labels(run.step("ship").child_run_id) == ["book"]


async def test_a_fork_is_refused_for_an_unknown_step_or_a_bad_input(client, original):
    with pytest.raises(errors.NotFound, match="drfat"):
        await client.fork(original.run_id, "drfat")
    with pytest.raises(errors.ParameterInvalid, match="tone"):
        await client.fork(original.run_id, "draft", {"tone": 5})
