"""A retry of a run that is held for repair, in which some steps are still open."""

from crewline.orchestrator.core import inputs
from crewline.protocol.states import State
from harness.core_runs import CoreRun

HOLD = {"on_failure": "pause", "concurrency": 1}


def test_a_corrected_item_has_its_open_step_ask_again():
    run = CoreRun({"pay": {"for_each": [1], "approval": "Pay?", "with": {"to": "ada"}}}, settings=HOLD)
    run.answer("pay")
    run.fail("pay[0]")

    run.feed(inputs.Retry(run.run.plan, "", corrections={"pay[0]": {"to": "bob"}}, shown={"to": "bob"}))

    assert (list(run.questions), run.run.attempts) == (["pay"], {})


def test_an_item_that_an_earlier_retry_dropped_stays_cancelled():
    run = CoreRun({"pay": {"for_each": "${{ inputs.list }}"}}, settings=HOLD, list=[1, 2])
    run.fail("pay[0]")
    run.retry(list=[1])
    run.fail("pay[0]")

    run.retry()
    run.succeed("pay[0]")

    assert (run.record.state, run.run.steps["pay[1]"].state) == (State.COMPLETED, State.CANCELLED)
