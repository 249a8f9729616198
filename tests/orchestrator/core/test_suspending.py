"""When an attempt is stopped so that its step can wait."""

import pytest

from crewline.orchestrator.core import effects, inputs
from harness.core_runs import CoreRun


@pytest.mark.parametrize("hold", [inputs.Pause(), inputs.Drain()])
def test_a_caller_is_suspended_once_its_queued_call_has_left_the_queue(hold):
    run = CoreRun({"one": {}})
    run.call("one")
    run.feed(hold)
    assert run.effects == [effects.Stop("one/call")]

    run.feed(inputs.Ended("one/call", inputs.Stopped()))

    assert run.effects == [effects.Stop("one")]
