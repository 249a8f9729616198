"""What follows a wait that has run out."""

from crewline.orchestrator.core import inputs, machine
from crewline.orchestrator.core.family import Report
from crewline.orchestrator.core.payload import Payload
from crewline.protocol.states import State
from harness.core_runs import CoreRun


def test_the_fallback_of_a_child_queues_for_its_turn():
    steps = {"child": {"workflow": "child", "fallback": {"skill": "agent/other"}}, "work": {}}
    run = CoreRun(steps, settings={"concurrency": 1})
    ordered = run.finish("child")
    number = ordered.order.number
    for sequence, report in enumerate([Report(number, activity="waiting"), Report(number, State.CANCELLED)]):
        run.feed(inputs.FromChild("child", ordered.run_id, "child", sequence, report))

    run.finish("child", inputs.ChildEnd(inputs.Succeeded(Payload.of(None))))
    assert list(run.run.attempts) == ["work"]

    run.succeed("work")
    assert list(run.run.attempts) == ["child:fallback"]


def test_a_run_whose_approval_has_expired_is_not_paused_while_its_summary_is_written():
    run = CoreRun({"one": {"approval": "Go on?", "approval_timeout": 1}}, settings={"summary": "done"})

    machine.handle(run.run, inputs.Tick(), run.now + 1)

    assert (run.record.ending, run.record.state) == (State.FAILED, State.RUNNING)
