"""How many log lines a run keeps."""

import json

from crewline.orchestrator.core import inputs
from crewline.protocol import limits
from crewline.protocol.states import State
from harness.core_runs import CoreRun


def test_a_run_that_has_logged_its_fill_drops_further_lines_says_so_and_completes():
    run = CoreRun({"work": {}})
    run.start("work")
    run.record.log_bytes = limits.RUN_LOGS.value - 1
    for _ in range(2):
        run.feed(inputs.Logged("work", [(text, {"level": "info"}) for text in ("last", "dropped")]))
    run.succeed("work")

    lines = [(x.message, json.loads(x.data)["level"]) for x in run.run.changes.events if x.type == "log"]
    assert lines == [
        ("last", "info"),
        ("further lines are dropped, because the run has logged 64 MiB", "warning"),
    ]
    assert run.record.state is State.COMPLETED
