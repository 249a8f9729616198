import asyncio
from datetime import timedelta

import pytest

from crewline.client import Job, Priority, State, errors
from harness.stacks import ended, history, run_when, step, undoable, unique, waiting


async def child_of(client, run_id, step_id):
    """The id of a step's child run, once that has started."""
    run = await run_when(
        client, run_id, lambda run: any(x.id == step_id and x.child_run_id for x in run.steps)
    )
    return run.step(step_id).child_run_id


async def test_a_child_gets_its_parents_files_and_context_and_gives_back_its_own(stack, client):
    script = [["write", "log", "child,"], ["set_context", "project", "new"], ["gap", "not weighed"]]
    child = stack.child(
        {"look": {"skill": "a/recall"}, "work": step(*script, needs="look")},
        inputs={"order": {"type": "string"}, "speed": {"default": "slow"}},
        output=["${{ inputs }}", "${{ steps.look.result.project }}"],
    )
    steps = {
        "before": step(["write", "log", "parent,"]),
        "ship": {"workflow": child, "with": {"order": "42"}, "needs": "before"},
        "files": step(["read"], needs="ship"),
        "context": {"skill": "a/recall", "needs": "ship"},
    }
    options = {"context": {"project": "old"}, "priority": Priority.HIGH, "labels": {"order": "42"}}
    run = await client.run(stack.job(steps, job=options))
    assert run.step("ship").result == [{"order": "42", "speed": "slow"}, "old"]
    assert (run.step("files").result, run.step("context").result) == (
        {"log": "parent,child,"},
        {"project": "new"},
    )
    assert ["not weighed" in gap for gap in run.gaps] == [True]
    own = await client.get(run.step("ship").child_run_id)
    assert (own.state, own.parent_run_id, own.labels) == (State.COMPLETED, run.run_id, {})
    assert (own.priority, own.trace_id) == (Priority.HIGH, run.trace_id)
    assert [x.run_id async for x in client.runs(parent=run.run_id)] == [own.run_id]


async def test_children_run_for_each_item_at_any_depth_and_their_files_merge(stack, client):
    inputs, passed_on = {"name": {}}, {"name": "${{ inputs.name }}"}
    inner = stack.child({"s": step(["write", "${{ inputs.name }}", "x"])}, inputs=inputs, output=passed_on)
    outer = stack.child(
        {"s": {"workflow": inner, "with": passed_on}}, inputs=inputs, output="${{ steps.s.result }}"
    )
    steps = {
        "all": {"for_each": ["x", "y"], "workflow": outer, "with": {"name": "${{ item }}"}},
        "files": step(["read"], needs="all"),
    }
    run = await client.run(stack.job(steps))
    assert (run.step("all").result, list(run.step("files").result)) == (
        [{"name": "x"}, {"name": "y"}],
        ["x", "y"],
    )


async def test_a_faulty_child_is_refused_with_its_own_file_and_line_before_anything_runs(stack, client):
    child = stack.child({"s": {"skill": "a/od"}})
    with pytest.raises(errors.FileInvalid, match=rf"{child}\.yaml:1: .*unknown skill 'a/od'"):
        await client.start(stack.job({"ship": {"workflow": child}}))
    with pytest.raises(errors.FileInvalid, match="unknown workflow 'triaeg'; did you mean 'triage'"):
        await client.start(stack.job({"ship": {"workflow": "triaeg"}}))


async def test_inputs_from_an_expression_are_checked_when_the_child_starts(stack, client):
    child = stack.child({"s": step()}, inputs={"count": {"type": "integer"}})
    run = await client.run(stack.job({"ship": {"workflow": child, "with": {"count": "${{ run.id }}"}}}))
    assert (run.error.code, "count" in run.error.message) == ("PARAMETER_INVALID", True)
    assert run.step("ship").child_run_id == ""


async def test_a_childs_questions_are_answered_through_either_run(stack, client):
    steps = {
        "go": {"approval": "Go?"},
        "one": {"ask": "One?", "needs": "go"},
        "two": {"ask": "Two?", "needs": "one"},
    }
    child = stack.child(steps, output=["${{ steps.one.result }}", "${{ steps.two.result }}"])
    run = await client.run(stack.job({"ship": {"workflow": child}}))
    ship = run.step("ship")
    assert (run.state, ship.wait.kind) == (State.PAUSED, "approval")
    assert len([x async for x in client.waits() if x.run.run_id in (run.run_id, ship.child_run_id)]) == 1
    await client.approve(run.run_id, "ship", approval_id=ship.wait.id)
    await waiting(client, ship.child_run_id, "answer", "one")
    await client.answer(ship.child_run_id, "one", 1)
    await run_when(client, run.run_id, lambda run: (wait := run.step("ship").wait) and "Two?" in wait.message)
    await client.answer(run.run_id, "ship", 2)
    assert (await ended(client, run.run_id)).step("ship").result == [1, 2]


async def test_a_failing_parent_undoes_finished_children_and_cancels_the_others(stack, client):
    done = stack.child({"one": undoable("one"), "two": undoable("two", needs="one")})
    busy = stack.child({"book": undoable("book"), "cool": {"sleep": "1d", "needs": "book"}})
    steps = {
        "first": undoable("first"),
        "done": {"workflow": done, "needs": "first"},
        "replaced": {"workflow": done, "needs": "first", "undo": step(["note", "undo instead"])},
        "busy": {"workflow": busy, "needs": "first"},
        "go": {"wait_for": "go", "needs": ["done", "replaced"]},
        "bad": step(["fail"], needs="go"),
    }
    run = await client.start(stack.job(steps))
    await waiting(client, await child_of(client, run.run_id, "busy"), "timer")
    await client.signal(run.run_id, "go")
    run = await ended(client, run.run_id)
    effects = {name: stack.effects(run.step(name).child_run_id) for name in ("done", "replaced", "busy")}
    assert {name: [x["label"] for x in found] for name, found in effects.items()} == {
        "done": ["one", "two", "undo two", "undo one"],
        "replaced": ["one", "two"],
        "busy": ["book", "undo book"],
    }
    assert (run.error.code, run.gaps) == ("BROKEN", [])
    assert stack.labels(run.run_id) == ["first", "undo instead", "undo first"]
    assert all(found[-1]["time"] < stack.effects(run.run_id)[-1]["time"] for found in effects.values())


async def test_a_childs_failed_undo_stays_owed_by_its_parent(stack, client):
    gate = unique("gate")
    child = stack.child({"book": step(undo=step(["unless_open", gate, [["fail"]]], ["note", "undone"]))})
    run = await client.run(stack.job({"ship": {"workflow": child}, "bad": step(["fail"], needs="ship")}))
    assert (run.owed_undos, bool(run.gaps)) == (["ship"], True)
    stack.open(gate)
    await client.undo(run.run_id)
    run = await ended(client, run.run_id)
    assert (run.owed_undos, stack.labels(run.step("ship").child_run_id)) == ([], ["undone"])


async def test_a_retry_of_the_parent_goes_on_in_the_same_child(stack, client):
    gate = unique("gate")
    flaky = step(["unless_open", gate, [["fail"]]], ["read"], needs="kept")
    child = stack.child(
        {"kept": step(["note", "kept"], ["write", "f", "x"]), "flaky": flaky},
        output="${{ steps.flaky.result }}",
    )
    failed = await client.run(stack.job({"ship": {"workflow": child}}))
    assert failed.error.code == "BROKEN"
    stack.open(gate)
    with pytest.raises(errors.IllegalTransition, match="only through its parent"):
        await client.retry(failed.step("ship").child_run_id)
    await client.retry(failed.run_id)
    ship = (await ended(client, failed.run_id)).step("ship")
    assert (ship.result, ship.child_run_id) == ({"f": "x"}, failed.step("ship").child_run_id)
    assert stack.labels(ship.child_run_id) == ["kept"]


async def test_a_retry_does_again_what_was_undone_in_a_child_with_the_corrected_input(stack, client):
    child = stack.child({"book": undoable("${{ inputs.to }}")}, inputs={"to": {}})
    steps = {
        "ship": {"workflow": child, "with": {"to": "${{ inputs.to }}"}},
        "last": step(["unless_open", "${{ inputs.to }}", [["fail"]]], needs="ship"),
    }
    wrong, right = unique("wrong"), unique("right")
    stack.open(right)
    run = await client.run(stack.job(steps, {"to": wrong}, inputs={"to": {}}))
    await client.retry(run.run_id, {"to": right})
    assert (await ended(client, run.run_id)).state is State.COMPLETED
    effects = [x for x in stack.effects() if x["label"].endswith((wrong, right))]
    assert [x["label"] for x in effects] == [wrong, f"undo {wrong}", right]
    assert effects[0]["key"] != effects[2]["key"]


async def test_children_that_each_change_a_key_which_they_read_conflict(stack, client):
    child = stack.child({"add": step(["set_context", "count", "${{ sum([context.count, `1`]) }}"])})
    steps = {"all": {"for_each": [1, 2], "workflow": child}}
    assert (
        await client.run(stack.job(steps, job={"context": {"count": 0}}))
    ).error.code == "CONTEXT_CONFLICT"


async def test_a_retry_gives_a_child_the_context_as_it_is_corrected_or_set_again(stack, client):
    child = stack.child({"s": step(["unless_open", "${{ context.gate }}", [["fail"]]])})
    shut, right = unique("shut"), unique("right")
    stack.open(right)
    corrected = await client.run(stack.job({"c": {"workflow": child}}, job={"context": {"gate": shut}}))
    await client.retry(corrected.run_id, context={"gate": right})
    steps = {
        "set": undoable("set", ["set_context", "gate", "${{ inputs.gate }}"]),
        "c": {"workflow": child, "needs": "set"},
    }
    set_again = await client.run(stack.job(steps, {"gate": shut}, inputs={"gate": {}}))
    await client.retry(set_again.run_id, {"gate": right})
    assert [(await ended(client, x.run_id)).state for x in (corrected, set_again)] == [State.COMPLETED] * 2


async def test_a_correction_asks_again_what_was_approved_in_a_finished_child(stack, client):
    steps = {
        "review": {"workflow": stack.child({"gate": {"approval": "Pay it?"}})},
        "pay": step(["unless_open", "${{ inputs.to }}", [["fail"]]], needs="review"),
    }
    run = await client.run(stack.job(steps, {"to": unique("shut")}, inputs={"to": {}}, on_failure="pause"))
    await client.approve(run.run_id, "review")
    await run_when(client, run.run_id, lambda run: run.wait and run.state is State.PAUSED)
    stack.open(other := unique("other"))
    await client.retry(run.run_id, {"to": other})
    asking = await waiting(client, run.run_id, "approval")
    assert (asking.id, asking.wait.message) == ("review:approval", f'Pay it? (corrected: to = "{other}")')
    await client.approve(run.run_id, asking.id)
    assert (await ended(client, run.run_id)).state is State.COMPLETED


async def test_a_child_that_is_undone_by_hand_does_not_wait_for_tokens_for_ever(stack, client):
    gate = unique("gate")
    undo = step(["unless_open", gate, [["fail"]]], ["catch", [["spend", 1]]])
    child = stack.child({"book": step(undo=undo), "bad": step(["fail"], needs="book")})
    run = await client.run(stack.job({"ship": {"workflow": child, "optional": True}}))
    assert any("book was not undone" in gap for gap in run.gaps)
    stack.open(gate)
    await client.undo(run.step("ship").child_run_id)
    own = await ended(client, run.step("ship").child_run_id)
    assert (own.owed_undos, own.step("book:undo").result) == ([], "TOKEN_BUDGET_EXHAUSTED")


async def test_pause_resume_and_cancel_reach_a_childs_child(stack, client):
    inner = stack.child({"book": undoable("book"), "cool": {"sleep": "1d", "needs": "book"}})
    run = await client.start(stack.job({"s": {"workflow": stack.child({"s": {"workflow": inner}})}}))
    last = await child_of(client, await child_of(client, run.run_id, "s"), "s")
    await waiting(client, last, "timer")
    await client.pause(run.run_id)
    await run_when(client, last, lambda run: run.state is State.PAUSED)
    await client.resume(run.run_id)
    await run_when(client, last, lambda run: run.state is not State.PAUSED)
    await client.cancel(run.run_id)
    assert (await ended(client, run.run_id)).state is State.CANCELLED
    assert ((await client.get(last)).state, stack.labels(last)) == (State.CANCELLED, ["book", "undo book"])


async def test_a_child_that_is_cancelled_or_late_fails_its_step(stack, client):
    child = stack.child({"cool": {"sleep": "1d"}})
    steps = {
        "cancelled": {"workflow": child, "optional": True},
        "late": {
            "workflow": child,
            "timeout": "100ms",
            "fallback": step(value="${{ steps.late.error.code }}"),
        },
    }
    run = await client.start(stack.job(steps))
    await client.cancel(await child_of(client, run.run_id, "cancelled"))
    run = await ended(client, run.run_id)
    assert (run.step("cancelled").error.code, run.step("late").result) == ("CHILD_CANCELLED", "WAIT_TIMEOUT")
    assert {x.state async for x in client.runs(parent=run.run_id)} == {State.CANCELLED}


async def test_parallel_children_share_their_parents_budget(stack, client):
    child = stack.child({"think": step(["spend", 40], ["note", "spent"])})
    run = await client.start(
        stack.job({"all": {"for_each": [1, 2, 3], "workflow": child}}, job={"token_budget": 100})
    )
    run = await run_when(client, run.run_id, lambda run: run.state is State.PAUSED)
    children = [await child_of(client, run.run_id, f"all[{index}]") for index in range(3)]
    assert sum(len(stack.labels(x)) for x in children) <= 2
    await client.resume(run.run_id, token_budget=120)
    run = await ended(client, run.run_id)
    assert (run.state, run.tokens_used) == (State.COMPLETED, 120)


async def test_a_request_id_serves_a_reworded_child_and_no_other(stack, client):
    child = stack.child({"cool": {"sleep": 0}})
    job, request_id = stack.job({"ship": {"workflow": child}}), unique("request")
    run = await client.run(job, request_id=request_id)
    (stack.folder / f"{child}.yaml").write_text("name: test\nsteps: {cool: {sleep: 0}}")
    assert (await client.start(job, request_id=request_id)).run_id == run.run_id
    (stack.folder / f"{child}.yaml").write_text("name: test\nsteps: {cool: {sleep: 1}}")
    with pytest.raises(errors.RequestConflict):
        await client.start(job, request_id=request_id)


async def test_pruning_a_sessions_runs_deletes_their_children_too(stack, client):
    await client.sessions.create(session := unique("session"), {"project": "p"})
    steps = {"ship": {"workflow": stack.child({"work": step()})}}
    run, other = (
        await client.run(stack.job(steps, job={"session": session})),
        await client.run(stack.job(steps)),
    )
    # A run is pruned only once its replica has let it go.
    async with asyncio.timeout(60):
        while [x async for x in client.runs(parent=run.run_id)]:
            await client.prune(timedelta(0), session=session)
    assert (await client.get(other.step("ship").child_run_id)).state is State.COMPLETED


async def test_a_secret_stays_masked_on_both_sides(stack, client):
    inputs = {"password": {}, "note": {}}
    login = {"skill": "a/login", "with": {"password": "${{ inputs.password }}"}, "approval": "${{ inputs }}?"}
    steps = {"in": {"workflow": stack.child({"login": login}, inputs=inputs), "with": "${{ inputs }}"}}
    given = {"password": "hunter2", "note": "swordfish"}
    run = await client.run(stack.job(steps, given, inputs=inputs | {"note": {"writeOnly": True}}))
    child = run.step("in").child_run_id
    shown = repr(
        [run, await client.get(child), await history(client, run.run_id), await history(client, child)]
    )
    assert [secret for secret in given.values() if secret in shown] == []
    await client.approve(run.run_id, "in")
    assert (await stack.reached(child, "login"))["password"] == "hunter2"


@pytest.fixture
def named_child(stack):
    """A workflow in the home, as a skill can run it."""
    steps = {"book": undoable("book", ["write", "label", "${{ inputs.order }}"]), "cool": {"sleep": "10ms"}}
    file = stack.job(steps, inputs={"order": {}}, output="${{ inputs.order }}").target
    (stack.home / "workflows").mkdir(exist_ok=True)
    file = file.rename(stack.home / "workflows" / file.name)
    yield file.stem
    file.unlink()


async def test_a_skill_runs_a_workflow_once_and_sees_its_files(stack, client, named_child):
    script = [["run_workflow", named_child, {"order": "42"}], ["nap", 0.01], ["note_file", "label"]]
    run = await client.run(Job("a/do", {"script": script}))
    [child] = [x async for x in client.runs(parent=run.run_id)]
    assert (run.result, stack.labels(child.run_id)) == ("42", ["book"])
    assert stack.effects(run.run_id)[-1]["saw"] == "42"


async def test_a_skills_child_is_undone_when_the_run_fails(stack, client, named_child):
    steps = {"s": step(["run_workflow", named_child, {"order": "42"}]), "bad": step(["fail"], needs="s")}
    run = await client.run(stack.job(steps))
    [child] = [x async for x in client.runs(parent=run.run_id)]
    assert stack.labels(child.run_id) == ["book", "undo book"]


async def test_a_skill_cannot_reach_through_a_workflow_what_it_may_not_call(client, named_child):
    with pytest.raises(errors.PermissionDenied):
        await client.call("solo/do", {"script": [["run_workflow", named_child, {"order": "42"}]]})


async def test_a_child_starts_again_from_the_files_that_a_recovery_has_repaired(stack, client):
    child = stack.child({"build": step(["unless_file", "fix.txt", [["fail"]]], ["write", "built.txt", "b"])})
    steps = {
        "child": {"workflow": child, "recover": step(["write", "fix.txt", "f"], value={"action": "retry"})},
        "beside": step(["write", "beside.txt", "s"]),
        "look": step(["read"], needs=["child", "beside"]),
    }
    run = await client.run(stack.job(steps))
    assert run.step("look").result == {"beside.txt": "s", "built.txt": "b", "fix.txt": "f"}
