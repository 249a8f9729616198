import pytest

from crewline.client import State, errors
from crewline.orchestrator.core.backoff import next_delay
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.workflow.definition import RetryRule
from harness.stacks import eventually, history, step, undoable, unique, until

QUICK = {"attempts": 3, "delay": "10ms"}


@pytest.mark.parametrize(
    ("rules", "code", "retryable", "delays"),
    [
        ([], "X", False, []),
        ([], "X", True, [0.5, 1, 2, 4]),
        ([{"attempts": 3, "delay": 1}], "X", False, []),
        ([{"attempts": 4, "delay": 1, "backoff": 10, "max_delay": 30}], "X", True, [1, 10, 30]),
        ([{"attempts": 2, "delay": 300}], "X", True, [300]),
        ([{"on": "X", "attempts": 2, "delay": 7}, {"attempts": 1}], "X", False, [7]),
        ([{"on": "X", "attempts": 2, "delay": 7}, {"attempts": 1}], "Y", True, []),
        ([{"on": "APPROVAL_REJECTED"}], "APPROVAL_REJECTED", True, []),
    ],
)
def test_the_first_rule_that_fits_the_error_sets_the_delays(rules, code, retryable, delays):
    policy, failure = (
        [RetryRule(**rule) for rule in rules],
        Failure(code=code, message="", retryable=retryable),
    )
    assert [next_delay(policy, failure, n + 1, 0) for n in range(len(delays) + 1)] == [*delays, None]
    assert [next_delay(policy, failure, n + 1, 1) for n in range(len(delays))] == [x * 1.25 for x in delays]


async def test_every_attempt_has_the_same_key_and_a_retry_that_succeeds_undoes_nothing(stack, client):
    flaky = undoable("flaky", ["before_attempt", 3, [["fail", "BUSY", True]]], retry=QUICK, needs="first")
    run = await client.run(stack.job({"first": undoable("first"), "flaky": flaky}))
    assert (run.state, run.step("flaky").attempts, run.step("flaky").error) == ("COMPLETED", 3, None)
    assert stack.labels(run.run_id) == ["first", "flaky", "flaky", "flaky"]
    assert [(x["attempt"], x["key"]) for x in stack.effects(run.run_id)[1:]] == [
        (n, f"{run.run_id}/flaky") for n in (1, 2, 3)
    ]
    assert [x.data["final"] for x in await history(client, run.run_id, "skill_failed")] == [False, False]


async def test_an_agents_own_error_passes_through_whole_and_is_not_retried(stack, client):
    run = await client.run(
        stack.job({"one": step(["fail", "FILE_NOT_FOUND"], retry=QUICK), "two": step(needs="one")})
    )
    assert (run.error.code, run.error.details, run.error.suggested_fix) == (
        "FILE_NOT_FOUND",
        {"n": 1},
        "Try less.",
    )
    assert [(x.state, x.attempts) for x in run.steps] == [("FAILED", 1), ("CANCELLED", 0)]


async def test_an_exception_in_a_skill_is_an_execution_failure(client):
    with pytest.raises(errors.SkillExecutionFailed, match="RuntimeError: oops"):
        await client.call("a/do", {"script": [["crash", "oops"]]})


async def test_a_deadline_stops_the_skill_and_is_retried_only_on_request(stack, client):
    gate = unique("never")
    run = await client.run(stack.job({"one": step(["wait", gate], timeout="300ms")}))
    assert (type(run.error), run.step("one").attempts) == (errors.SkillTimeout, 1)
    await stack.reached(run.run_id, f"{gate} cut")
    slow_once = step(
        ["before_attempt", 2, [["wait", gate]]], timeout="1s", retry={"on": "SKILL_TIMEOUT", **QUICK}
    )
    assert (await client.run(stack.job({"one": slow_once}))).step("one").attempts == 2


async def test_a_checkpoint_and_its_files_reach_the_next_attempt_but_later_files_do_not(stack, client):
    first = [
        ["write", "kept", "1"],
        ["checkpoint", {"page": 2}],
        ["write", "lost", "2"],
        ["fail", "BUSY", True],
    ]
    run = await client.run(
        stack.job({"one": step(["unless_saved", first], ["note", "end"], ["read"], retry=QUICK)})
    )
    assert run.step("one").result == {"kept": "1"}
    assert stack.effects(run.run_id)[0]["checkpoint"] == {"page": 2}


async def test_a_fallback_gives_the_step_its_result_and_its_own_undo(stack, client):
    fallback = step(on="b", value="${{ steps.send.error.code }}", undo=step(["note", "undo fallback"]))
    steps = {
        "send": undoable("send", ["fail"], fallback=fallback),
        "last": step(["note", "got ${{ steps.send.result }}"], ["fail"], needs="send"),
    }
    run = await client.run(stack.job(steps))
    assert stack.labels(run.run_id) == ["send", "got BROKEN", "undo fallback"]
    assert (run.step("send").state, run.step("send:fallback").agent) == ("COMPLETED", "b")


async def test_a_failed_fallback_fails_the_step(stack, client):
    run = await client.run(stack.job({"send": step(["fail"], fallback=step(["fail", "WORSE"]))}))
    assert (run.error.code, [x.state for x in run.steps]) == ("WORSE", ["FAILED", "FAILED"])


async def test_an_optional_steps_failure_is_a_gap(stack, client):
    steps = {
        "extra": step(["fail"], optional=True),
        "last": step(value="${{ steps.extra.state }}", needs="extra"),
    }
    run = await client.run(stack.job(steps))
    assert (run.state, run.step("last").result) == ("COMPLETED", "FAILED")
    assert run.gaps == ["the optional step extra failed: BROKEN: BROKEN on purpose"]


async def test_a_failed_undo_is_reported_and_the_earlier_ones_still_run(stack, client):
    steps = {
        "one": undoable("one"),
        "two": step(needs="one", undo=step(["fail", "STUCK"])),
        "three": undoable("three", ["fail"], needs="two"),
    }
    run = await client.run(stack.job(steps))
    assert (run.error.code, run.gaps) == ("BROKEN", ["two was not undone: STUCK: STUCK on purpose"])
    assert stack.labels(run.run_id) == ["one", "three", "undo one"]


async def test_a_step_under_way_when_another_fails_finishes_and_is_undone(stack, client):
    gate, started = unique("gate"), unique("started")
    steps = {
        "slow": undoable("slow", ["wait", gate], ["call", "b/do"]),
        "bad": step(["wait", started], ["fail"]),
        "later": undoable("later", needs="slow"),
    }
    run = await client.start(stack.job(steps))
    await stack.reached(run.run_id, gate)
    stack.open(started)
    await until(client, run.run_id, "skill_failed")
    stack.open(gate)
    assert (await client.wait(run.run_id)).step("later").state is State.CANCELLED
    assert stack.labels(run.run_id)[-1] == "undo slow"


async def test_a_cancel_undoes_every_step_whose_skill_had_returned(stack, client):
    gate = unique("gate")
    script = [["write", "f${{ item }}", "x"], ["wait", gate], ["note", "each[${{ item }}]"]]
    steps = {
        "each": step(*script, undo=step(), for_each=list(range(8))),
        "last": step(["wait", unique("never")], needs="each"),
    }
    run = await client.start(stack.job(steps))
    await eventually(lambda: stack.labels(run.run_id).count(gate) == 8)
    stack.open(gate)
    await until(client, run.run_id, "skill_completed")
    await client.cancel(run.run_id)
    run = await client.wait(run.run_id)
    owed = {f"{label}:undo" for label in stack.labels(run.run_id) if label.startswith("each[")}
    assert owed
    assert {x.id for x in run.steps if x.id.endswith(":undo") and x.state is State.COMPLETED} == owed


async def test_a_cancel_charges_a_step_that_it_stops_for_its_tokens_and_does_not_undo_it(stack, client):
    gate = unique("never")
    run = await client.start(stack.job({"one": step(["spend", 3], ["wait", gate], undo=step())}))
    await stack.reached(run.run_id, gate)
    await client.cancel(run.run_id)
    run = await client.wait(run.run_id)
    assert [(x.id, x.state, x.tokens_used) for x in run.steps] == [("one", "CANCELLED", 3)]


async def test_a_skill_that_lets_out_a_cancel_of_its_own_fails_at_once(client):
    with pytest.raises(errors.SkillExecutionFailed, match="CancelledError"):
        await client.call("a/do", {"script": [["await_cancelled"]]})
