"""Runs a job on a real stack, and compares it with what `run_workflow` made of it."""

import asyncio
import json
import re
import tempfile
from pathlib import Path

from crewline.client import State

# Whether a skill is stopped for a wait, or has its answer first, depends on how soon that comes.
_OF_TIMING = ("run_state", "skill_paused", "signal_received")


async def assert_agree(outcome, client, job, *, signals=None, answers=None, approve=True):
    run = await client.start(job)
    async with asyncio.timeout(60):
        run = await _see_through(client, run.run_id, signals or {}, answers or {}, approve)
    events = [x async for x in client.events(run.run_id, until_paused=True)]
    with tempfile.TemporaryDirectory() as folder:
        await client.download(run.snapshot_id, Path(folder))
        files = {str(x.relative_to(folder)): x.read_bytes() for x in Path(folder).rglob("*") if x.is_file()}
    own_events = [x for x in outcome.events if x.workflow == run.workflow]
    result = None if outcome.error else outcome.result
    tested = _facts(outcome, result, outcome.steps, own_events, outcome.files)
    assert tested == _facts(run, run.result, {x.id: x for x in run.steps}, events, files)


async def _see_through(client, run_id, signals, answers, approve):
    signalled = set()
    while not (run := await client.get(run_id)).state.ended and not (run.wait and run.wait.kind == "repair"):
        for step in (x for x in run.steps if x.wait):
            if step.wait.kind == "signal" and step.wait.key in signals and step.id not in signalled:
                signalled.add(step.id)
                await client.signal(run_id, step.wait.key, signals[step.wait.key])
            elif step.wait.kind == "answer":
                await client.answer(run_id, step.id, answers[step.wait.key])
            elif step.wait.kind == "approval":
                await (client.approve if approve else client.reject)(run_id, step.id)
        await asyncio.sleep(0.01)
    assert run.state.ended or run.state is State.PAUSED
    return run


def _facts(run, result, steps, events, files):
    def story(step_id):
        kept = (x for x in events if x.step_id == step_id and x.type not in _OF_TIMING)
        return [x.type for x in kept if not x.data.get("resumed")]

    facts = {
        "run": [run.state, result, run.error and run.error.code, run.labels, run.summary, run.tokens_used],
        "gaps": run.gaps if run.state.ended else None,
        "steps": {
            name: [x.state, x.result, x.error and x.error.code, x.attempts, x.skipped, story(name)]
            for name, x in steps.items()
        },
        "files": {path: content.decode() for path, content in files.items()},
    }
    # The ids of runs and of parcels are random.
    return json.loads(re.sub(r"\b[0-9a-f]{8,}\b", "ID", json.dumps(facts)))
