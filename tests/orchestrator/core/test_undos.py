"""Every effect is undone, or stays owed, or is named in a gap."""

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.protocol.states import State
from harness.core_runs import UNDO, CoreRun


def test_a_result_that_came_as_the_skill_was_suspended_is_undone():
    run = CoreRun({"one": {"undo": UNDO}})
    run.start("one")
    run.feed(inputs.Pause())
    run.call("one")
    run.end("one", inputs.Stopped(), late_result=Payload.of("done"))

    run.feed(inputs.Cancel("person"))
    run.succeed("one:undo")

    assert run.record.state is State.CANCELLED


def test_a_late_result_gets_the_steps_own_undo_when_its_fallback_has_failed():
    fallback = {"skill": "agent/other", "undo": {"skill": "agent/undo-other"}}
    run = CoreRun({"one": {"undo": UNDO, "fallback": fallback}})
    run.end("one", inputs.Failed(Failure(code="SKILL_TIMEOUT", message="")), late_result=Payload.of("done"))

    run.fail("one:fallback")

    assert run.run.steps["one:undo"].skill == "agent/undo"


LOST = "one may have had its effect before its reply was lost, and was not undone"


def test_a_lost_reply_with_no_retry_left_is_a_gap():
    run = CoreRun({"one": {"undo": UNDO, "retry": {"attempts": 1}}})

    run.fail("one", "AGENT_UNAVAILABLE", retryable=True)

    assert (run.record.state, run.record.gaps) == (State.FAILED, [LOST])


def test_a_cancel_after_a_crash_names_the_attempt_that_was_cut_off():
    run = CoreRun({"one": {"undo": UNDO}})
    run.start("one")
    run.crash()

    run.feed(inputs.Cancel("person"))
    run.feed(inputs.Ended("one", inputs.Stopped()))

    assert (run.record.state, run.record.gaps) == (State.CANCELLED, [LOST])


def test_a_skill_that_fails_after_a_crash_has_answered_for_itself():
    run = CoreRun({"one": {"undo": UNDO}})
    run.start("one")
    run.crash()

    run.fail("one")

    assert (run.record.state, run.record.gaps) == (State.FAILED, [])


def test_an_undo_that_failed_is_still_owed_after_a_retry():
    run = CoreRun({"one": {"undo": UNDO | {"with": {"id": "${{ steps.one.result }}"}}}})
    run.fail("one", "RESULT_INVALID", after_success=True, result=7)
    run.fail("one:undo")

    run.retry()
    run.fail("one")

    assert "one:undo" in run.run.attempts
    assert run.run.steps["one:undo"].parameters.value == {"id": 7}


def test_an_effect_that_stands_when_its_step_is_done_anew_is_a_gap_for_good():
    run = CoreRun({"one": {"undo": UNDO}, "two": {"needs": "one", "undo": UNDO}, "last": {"needs": "two"}})
    run.succeed("one")
    run.succeed("two")
    run.fail("last")
    run.fail("two:undo")
    run.succeed("one:undo")

    run.retry()
    for step_id in ("one", "two", "last"):
        run.succeed(step_id)

    assert run.record.state is State.COMPLETED
    assert run.record.gaps == ["two was not undone: the effect with the key run/two stands"]


def test_a_reply_that_is_lost_as_the_run_is_cancelled_is_a_gap():
    run = CoreRun({"one": {"undo": UNDO}})
    run.start("one")
    run.feed(inputs.Cancel("person"))

    run.fail("one", "AGENT_UNAVAILABLE", retryable=True)

    assert run.record.gaps == [LOST]


def test_a_lost_reply_is_still_a_gap_once_a_retry_has_made_the_step_other_work():
    run = CoreRun(
        {"one": {"with": {"to": "${{ inputs.to }}"}, "undo": UNDO, "retry": {"attempts": 1}}}, to="ada"
    )
    run.fail("one", "AGENT_UNAVAILABLE", retryable=True)

    run.retry(to="bob")
    run.succeed("one")

    assert (run.record.state, run.record.gaps) == (State.COMPLETED, [LOST])


def test_a_late_effect_is_a_gap_if_the_fallback_has_had_its_own():
    run = CoreRun({"one": {"undo": UNDO, "fallback": {"skill": "agent/other"}}})
    run.end("one", inputs.Failed(Failure(code="SKILL_TIMEOUT", message="")), late_result=Payload.of("done"))

    run.succeed("one:fallback")

    assert run.record.gaps == ["one was not undone: the effect with the key run/one stands"]


def test_a_crash_while_a_finished_skills_call_cleans_up_leaves_its_undo_owed():
    run = CoreRun({"one": {"undo": UNDO}})
    run.call("one")
    run.start("one/call")
    run.succeed("one")

    run.crash()
    run.fail("one")

    assert "one:undo" in run.run.attempts


def test_an_effect_that_a_fault_kept_from_being_stored_is_one_gap_which_outlasts_a_retry():
    run = CoreRun({"one": {"undo": UNDO}})
    run.start("one")
    run.crash(inputs.Fault(Failure(code="INTERNAL", message="no room"), succeeded=["one"]))
    assert run.record.gaps == ["one was not undone: no room"]

    run.retry()
    run.fail("one")

    assert run.record.gaps == ["one was not undone: no room"]


def test_an_undo_that_failed_gives_way_to_the_fallbacks_own_after_a_retry():
    fallback = {"skill": "agent/other", "undo": {"skill": "agent/undo-other"}}
    run = CoreRun({"one": {"undo": UNDO, "fallback": fallback}, "last": {"needs": "one"}})
    run.fail("one", "RESULT_INVALID", after_success=True)
    run.fail("one:undo")
    run.retry()
    run.fail("one")
    run.succeed("one:fallback")

    run.fail("last")

    assert run.run.steps["one:undo"].skill == "agent/undo-other"
