"""A parent and its child agree, however late or often their messages come."""

import pytest

from crewline.orchestrator.core import effects, inputs, machine
from crewline.orchestrator.core.family import Order, Report
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import PARENT
from crewline.protocol.states import State
from harness.core_runs import UNDO, CoreRun


def run_child(run, step_id, **more):
    run.start(step_id)
    run.feed(
        inputs.Called(step_id, "id", "", Payload.of({}), "", action="workflow", workflow="child", **more)
    )


def end_child(run, step_id, cancel):
    run.feed(
        inputs.FromChild("child", cancel.run_id, step_id, 1, Report(cancel.order.number, State.CANCELLED))
    )
    run.finish(step_id, inputs.ChildEnd(inputs.Succeeded(Payload.of(None))))


def test_a_pause_that_arrives_after_its_resume_is_ignored():
    parent = CoreRun({"one": {"workflow": "child"}})
    child = CoreRun({"one": {}}, order=parent.finish("one").order)
    parent.feed(inputs.Pause())
    pause = parent.finish("one").order
    parent.feed(inputs.Resume())
    resume = parent.finish("one").order

    for order in (pause, resume, pause):
        child.feed(inputs.FromParent("parent", order))

    assert not child.record.paused


def test_a_report_that_a_crash_left_unconfirmed_is_followed_by_a_later_one():
    child = CoreRun({"one": {}}, order=Order(1))
    child.start("one")
    child.feed(inputs.TokensAsked("one", "request", 5))
    asking = child.jobs.pop(PARENT).work.message

    child.crash()

    later = child.jobs[PARENT].work.message
    assert (asking.report.wanted, later.report.wanted) == (5, 0)
    assert later.sequence > asking.sequence


def test_a_child_that_is_completing_is_not_paused_by_its_parent():
    child = CoreRun({"one": {"sleep": 1}}, settings={"summary": "done"}, order=Order(1))
    given, child.now = inputs.Tick(), 2
    while child.record.ending is None:
        new, _ = machine.handle(child.run, given, child.now)
        job = next(x for x in new if isinstance(x.work, effects.Compute))
        given = inputs.Done(job.step_id, job.ticket, job.work.work())

    child.feed(inputs.FromParent("parent", Order(1, paused=True, revision=1)))
    child.feed(given)

    assert child.record.state is State.COMPLETED


def test_a_run_ends_only_after_the_child_of_an_undo_that_has_failed():
    run, call = CoreRun({"one": {"undo": UNDO}, "two": {}}), "one:undo/child"
    run.succeed("one")
    run.fail("two")
    run_child(run, "one:undo")
    run.fail("one:undo")
    run.finish(call)
    cancel = run.finish(call)
    assert (cancel.order.goal, run.record.state) == ("cancel", State.RUNNING)

    end_child(run, call, cancel)

    assert run.record.state is State.FAILED


@pytest.mark.parametrize("is_suspended", [True, False])
def test_a_skill_that_is_tried_again_gets_the_child_that_was_being_cancelled(is_suspended):
    run = CoreRun({"one": {"retry": {"attempts": 2, "delay": 0}}})
    run_child(run, "one")
    run.fail("one", retryable=True)
    run.finish("one/child")
    cancel = run.finish("one/child")
    run_child(run, "one", sends_idle=not is_suspended)
    if is_suspended:
        run.end("one", inputs.Stopped())

    end_child(run, "one/child", cancel)
    if is_suspended:
        run_child(run, "one")

    again = run.finish("one/child")
    assert (again.run_id, again.order.goal) == (cancel.run_id, "run")


def test_a_child_that_is_tried_again_takes_back_no_file_that_its_parent_has_gained():
    run = CoreRun({"one": {"workflow": "child"}})
    end_child(run, "one", run.finish("one"))

    run.feed(inputs.Retry(run.run.plan, "newer files"))
    again = run.finish("one")
    run.feed(inputs.FromChild("child", again.run_id, "one", 2, Report(again.order.number, State.COMPLETED)))
    run.finish("one", inputs.ChildEnd(inputs.Succeeded(Payload.of(None), "its files")))

    assert run.jobs["one"].work == effects.MergeFiles("newer files", [("", "its files")])
