"""What a retry keeps, and what it opens again."""

from crewline.protocol.states import State
from harness.core_runs import CoreRun


def test_an_item_that_an_earlier_retry_dropped_stays_cancelled():
    run = CoreRun({"each": {"for_each": "${{ inputs.list }}"}, "last": {"needs": "each"}}, list=[1, 2])
    run.succeed("each[0]")
    run.fail("each[1]")
    run.retry(list=[1])
    run.fail("last")

    run.retry()
    run.succeed("last")

    assert run.record.state is State.COMPLETED
    assert run.run.steps["each[1]"].state is State.CANCELLED


def test_a_gate_that_was_approved_and_then_failed_asks_again_about_a_corrected_value():
    pay = {"needs": "gate", "with": {"to": "${{ inputs.to }}"}}
    run = CoreRun({"gate": {"approval": "Go on?"}, "pay": pay}, to="ada")
    run.answer("gate")
    run.fail("gate")

    run.retry(to="bob")

    assert run.questions == {"gate": 'Go on? (corrected: to = "bob")'}
