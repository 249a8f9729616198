import asyncio
import re

import psutil
import pytest

from crewline.client import Job, State, errors
from harness.stacks import eventually, history, is_gone, step, unique, until


async def test_a_pause_lets_the_running_step_finish_and_starts_no_other(stack, client):
    gate = unique("gate")
    run = await client.start(
        stack.job({"one": step(["wait", gate]), "two": step(["note", "two"], needs="one")})
    )
    await stack.reached(run.run_id, gate)
    assert (await client.pause(run.run_id)).state is State.PAUSED
    stack.open(gate)
    await until(client, run.run_id, "skill_completed")
    assert [x.state for x in (await client.get(run.run_id)).steps] == ["COMPLETED", "PENDING"]
    await client.resume(run.run_id)
    assert (await client.wait(run.run_id)).state is State.COMPLETED
    assert stack.labels(run.run_id) == [gate, "two"]


async def test_a_pause_reaches_a_nested_skill_at_its_checkpoint_and_spends_no_attempt(stack, client):
    gate = unique("gate")
    child = [["unless_saved", [["wait", gate], ["checkpoint", 1]]], ["note", "rest"]]
    run = await client.start(stack.job({"one": step(["call", "b/do", child])}))
    await stack.reached(run.run_id, gate)
    await client.pause(run.run_id)
    stack.open(gate)
    await until(client, run.run_id, "skill_paused", "one")
    assert [x.state for x in (await client.get(run.run_id)).steps] == ["PAUSED", "PAUSED"]
    assert stack.labels(run.run_id) == [gate]
    await client.resume(run.run_id)
    assert [(x.state, x.attempts) for x in (await client.wait(run.run_id)).steps] == [("COMPLETED", 1)] * 2
    assert stack.labels(run.run_id) == [gate, "rest"]


async def test_a_step_waits_for_its_approval_while_other_branches_go_on(stack, client):
    gate = unique("gate")
    steps = {
        "send": step(["note", "sent"], approval="Send to ${{ inputs.to }}?"),
        "other": step(["wait", gate]),
    }
    run = await client.start(stack.job(steps, {"to": "Ада"}, inputs={"to": {}}))
    await stack.reached(run.run_id, gate)
    run = await client.get(run.run_id)
    assert (run.state, run.step("send").state, run.step("send").approval) == (
        "RUNNING",
        "PAUSED",
        "Send to Ада?",
    )
    await client.approve(run.run_id, "send", "fine")
    await stack.reached(run.run_id, "sent")
    stack.open(gate)
    assert (await client.wait(run.run_id)).state is State.COMPLETED
    assert (await history(client, run.run_id, "approval_resolved"))[
        0
    ].message == "approved by admin: Send to Ада? (fine)"


async def test_a_rejection_fails_the_step_and_no_fallback_works_around_it(stack, client):
    run = await client.run(
        stack.job({"send": step(["approve", "Sure?"], ["note", "x"], fallback=step(["note", "y"]))})
    )
    await client.reject(run.run_id, "send", "too late")
    run = await client.wait(run.run_id)
    assert (type(run.error), run.error.message) == (
        errors.ApprovalRejected,
        "rejected by admin: Sure? (too late)",
    )
    assert stack.labels(run.run_id) == []


async def test_a_question_that_mentions_the_item_is_asked_for_each_and_another_only_once(stack, client):
    steps = {
        "all": step(for_each=[1, 2], approval="All?"),
        "each": step(
            for_each=[1, 2], approval="Item ${{ item }}?", needs="all", optional=True, value="${{ item }}"
        ),
    }
    run = await client.run(stack.job(steps))
    assert [x.approval for x in run.steps if x.approval] == ["All?"]
    await client.approve(run.run_id, "all")
    assert [x.approval for x in (await client.wait(run.run_id)).steps if x.approval] == ["Item 1?", "Item 2?"]
    await client.reject(run.run_id, "each[0]")
    await client.approve(run.run_id, "each[1]")
    assert (await client.wait(run.run_id)).step("each").result == [None, 2]


async def test_an_approval_two_calls_deep_outlasts_the_callers_deadline(stack, client):
    middle = [["call", "a/do", [["note", "done first"]]], ["call", "a/do", [["approve", "Deep?"]], "yes"]]
    await client.call("b/do")
    run = await client.run(stack.job({"top": step(["call", "b/do", middle], timeout="2s")}))
    assert (run.state, run.step("top/do/do#2").approval) == ("PAUSED", "Deep?")
    await asyncio.sleep(2.1)
    await client.approve(run.run_id, "top/do/do#2")
    run = await client.wait(run.run_id)
    assert (run.step("top").result, {x.attempts for x in run.steps}) == ("yes", {1})
    assert stack.labels(run.run_id) == ["done first"]


async def test_a_call_under_way_finishes_before_its_caller_stops_for_a_siblings_approval(stack, client):
    gate = unique("gate")
    both = ["together", [["call", "b/do", [["wait", gate]], 1]], [["call", "b/do", [["approve", "Go?"]], 2]]]
    run = await client.start(stack.job({"top": step(both)}))
    asked = await until(client, run.run_id, "approval_requested")
    await stack.reached(run.run_id, gate)
    stack.open(gate)
    assert (await client.wait(run.run_id)).state is State.PAUSED
    await client.approve(run.run_id, asked.step_id)
    assert (await client.wait(run.run_id)).step("top").result == [1, 2]
    assert stack.labels(run.run_id) == [gate]


async def test_an_answer_does_not_lift_a_pause(stack, client):
    run = await client.run(stack.job({"one": step(approval="Go?")}))
    await client.pause(run.run_id)
    assert (await client.approve(run.run_id, "one")).state is State.PAUSED
    await client.resume(run.run_id)
    assert (await client.wait(run.run_id)).state is State.COMPLETED


async def test_a_cancel_stops_the_deepest_skill_and_its_subprocess_and_then_undoes(stack, client):
    marker = unique("sleeper")
    deepest = [["python", f"import time; time.sleep(100) # {marker}"]]
    steps = {
        "first": step(undo=step(["note", "undone"])),
        "deploy": step(["call", "b/do", [["call", "a/do", deepest]]], needs="first"),
    }
    run = await client.start(stack.job(steps))
    await until(client, run.run_id, "tool_called")

    def sleepers():
        return [x.pid for x in psutil.process_iter(["cmdline"]) if marker in "".join(x.info["cmdline"] or ())]

    pids = await eventually(sleepers)
    await client.cancel(run.run_id)
    await eventually(lambda: all(map(is_gone, pids)), seconds=20)
    run = await client.wait(run.run_id)
    assert (run.state, run.error, stack.labels(run.run_id)) == ("CANCELLED", None, ["undone"])
    assert [x.state for x in run.steps if x.id.startswith("deploy")] == ["CANCELLED"] * 3


@pytest.mark.parametrize("state", ["queued", "paused", "asking", "backing off"])
async def test_a_cancel_works_from_every_open_state(stack, client, state):
    gate = unique("gate")
    blocker = await client.start(Job("solo/do", {"script": [["wait", gate]]}))
    await stack.reached(blocker.run_id, gate)
    waiting = {
        "queued": step(on="solo"),
        "paused": step(on="solo"),
        "asking": step(approval="Go?"),
        "backing off": step(["fail", "BUSY", True], retry={"delay": "1h"}),
    }
    run = await client.start(stack.job({"one": waiting[state]}))
    if state == "paused":
        await client.pause(run.run_id)
    elif state != "queued":
        await until(client, run.run_id, "approval_requested" if state == "asking" else "skill_failed")
    await client.cancel(run.run_id)
    run = await client.wait(run.run_id)
    stack.open(gate)
    assert (run.state, run.step("one").state, run.step("one").approval) == ("CANCELLED", "CANCELLED", "")


async def test_an_undo_can_ask_too_and_a_cancel_then_reports_it_as_not_done(stack, client):
    job = stack.job({"one": step(undo=step(["approve", "Drop it?"])), "bad": step(["fail"], needs="one")})
    agreed, cancelled = await client.run(job), await client.run(job)
    await client.approve(agreed.run_id, "one:undo")
    await client.cancel(cancelled.run_id)
    agreed, cancelled = await client.wait(agreed.run_id), await client.wait(cancelled.run_id)
    assert (agreed.state, agreed.gaps, cancelled.state) == ("FAILED", [], "CANCELLED")
    assert cancelled.gaps[0].startswith("one was not undone: APPROVAL_REJECTED")


async def test_illegal_changes_are_refused_and_change_nothing(stack, client):
    done, asking = await client.run(Job("a/do")), await client.run(stack.job({"one": step(approval="Go?")}))
    for change in (
        client.pause,
        client.resume,
        client.cancel,
        client.retry,
        lambda x: client.approve(x, "do"),
    ):
        with pytest.raises(errors.IllegalTransition):
            await change(done.run_id)
    for change in (client.resume, client.retry):
        with pytest.raises(errors.IllegalTransition):
            await change(asking.run_id)
    with pytest.raises(errors.NotFound, match="did you mean 'one'"):
        await client.approve(asking.run_id, "onr")
    for run in (done, asking):
        assert (await client.get(run.run_id)).last_sequence == run.last_sequence


async def test_the_answered_one_of_two_deep_questions_goes_on_alone(stack, client):
    gate = unique("gate")

    def asks(question):
        return ["call", "a/do", [["wait", gate], ["approve", question], ["note", question]]]

    middle = [["note", "middle"], ["together", [asks("A?")], [["sleep", 0.1], asks("B?")]]]
    run = await client.start(stack.job({"top": step(["call", "b/do", middle])}))
    await eventually(lambda: stack.labels(run.run_id).count(gate) == 2)
    stack.open(gate)
    run = await client.wait(run.run_id)
    await client.approve(run.run_id, next(x.id for x in run.steps if x.approval == "B?"))
    run = await client.wait(run.run_id)
    assert [x.approval for x in run.steps if x.approval] == ["A?"]
    assert [x for x in stack.labels(run.run_id) if x != gate] == ["middle", "middle", "B?"]
    await client.cancel(run.run_id)


async def test_a_late_answer_is_not_taken_for_the_next_question(stack, client):
    run = await client.run(stack.job({"one": step(["approve", "Plan?"], ["approve", "Drop the database?"])}))
    shown = re.search("runs approve .*", stack.cli("runs", "watch", run.run_id, code=5).stderr)[0].split()
    stack.cli(*shown, code=5)
    assert "now asking something else: Drop the database?" in stack.cli(*shown, code=2).stderr
    with pytest.raises(errors.IllegalTransition, match="something else"):
        await client.approve(run.run_id, "one", question="Plan?")
    await client.reject(run.run_id, "one", question="Drop the database?")
    assert (await client.wait(run.run_id)).error.code == "APPROVAL_REJECTED"
