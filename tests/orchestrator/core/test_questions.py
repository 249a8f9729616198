"""Which answer covers which of a skill's askings."""

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.payload import Payload
from harness.core_runs import CoreRun


def attempt(run, lines):
    """Save a checkpoint and ask, for each line. Returns False if the skill had to wait for an answer."""
    run.start("one")
    for line in lines:
        run.feed(inputs.Checkpointed("one", "save", "", Payload.of(line)))
        run.feed(inputs.Asked("one", "ask", "Refund?"))
        if run.questions:
            run.end("one", inputs.Stopped())
            run.answer("one")
            return False
    return True


def test_a_skill_that_saves_its_checkpoints_again_and_skips_nothing_is_asked_once_for_each_line():
    run = CoreRun({"one": {}})

    assert [attempt(run, [1, 2, 3]) for _ in range(4)] == [False, False, False, True]
