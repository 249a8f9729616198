"""When the context updates of parallel steps clash."""

from crewline.orchestrator.core import inputs
from crewline.orchestrator.core.payload import Payload
from harness.core_runs import CoreRun


def test_a_fallback_that_read_a_key_cannot_overwrite_a_parallel_update_with_an_equal_value():
    run = CoreRun({"one": {}, "two": {"fallback": {"skill": "agent/other"}}})
    run.fail("two")
    for step_id in ("one", "two:fallback"):
        run.feed(inputs.AgentReached(step_id, ["count"]))

    for step_id in ("one", "two:fallback"):
        run.end(step_id, inputs.Succeeded(Payload.of(None), context_updates={"count": Payload.of(1)}))

    assert run.record.error.code == "CONTEXT_CONFLICT"
