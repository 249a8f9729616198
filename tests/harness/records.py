"""Runs written straight into a store, for tests that need many of them, or old ones."""

import asyncio
from contextlib import asynccontextmanager

from crewline.orchestrator.core.records import Plan, Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.journal import Fence
from crewline.orchestrator.store.opening import open_database
from crewline.orchestrator.store.signals import Signals
from crewline.orchestrator.store.writing import RunWriter
from crewline.orchestrator.workflow.definition import Workflow
from crewline.protocol.states import State

PLAN = Plan(workflow=Workflow(name="test", steps={"one": {"skill": "a/do"}}), inputs={}, context={})


def record(run_id, **fields):
    usual = {
        "workflow": "test",
        "request_digest": "-",
        "state": State.COMPLETED,
        "started_at": 1,
        "step_count": 1,
    }
    return Run(id=run_id, request_id=f"request {run_id}", **usual | fields)


@asynccontextmanager
async def stored(settings, records):
    with open_database(settings) as database:
        store = Store(database, Fence(), Signals())
        writing = asyncio.create_task(store.journal.keep_writing())
        for each in records:
            writer = RunWriter(run := RunState(each, PLAN))
            run.set_plan(PLAN)
            committed = store.journal.note(each.id, writer)
        await committed.wait()
        writing.cancel()
        yield store
