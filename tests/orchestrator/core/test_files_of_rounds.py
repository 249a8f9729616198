"""A loop changes only the files that its rounds have changed."""

from crewline.orchestrator.core import effects, inputs
from crewline.orchestrator.core.payload import Payload
from harness.core_runs import CoreRun


def test_a_round_that_waits_passes_its_files_on():
    repeat = {"until": "${{ index == `1` }}", "max": 2}
    loop = {
        "needs": ["write"],
        "wait_for": "paid",
        "timeout": 1,
        "repeat": repeat,
        "fallback": {"skill": "a/b"},
    }
    run = CoreRun({"write": {}, "loop": loop})
    run.end("write", inputs.Succeeded(Payload.of(None), "files"))
    run.feed(inputs.Signal("paid", "1", "shop"))

    run.now += 1
    run.feed(inputs.Tick())
    run.start("loop[1]:fallback")

    assert run.run.steps["loop[1]:fallback"].base_snapshot == "files"


def test_a_round_that_a_retry_keeps_takes_back_no_later_change():
    run = CoreRun({"loop": {"repeat": {"until": "${{ index == `1` }}", "max": 1}}})
    run.end("loop[0]", inputs.Succeeded(Payload.of(None), "first draft"))

    run.feed(inputs.Retry(run.run.plan, "newer files"))
    run.end("loop[1]", inputs.Succeeded(Payload.of(None), "second draft"))

    changes = [("", "first draft"), ("first draft", "second draft")]
    assert run.jobs["loop"].work == effects.MergeFiles("newer files", changes)
