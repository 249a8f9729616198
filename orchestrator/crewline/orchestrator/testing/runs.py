"""A test's run and its child runs. They stay in memory, each with its actor."""

from __future__ import annotations

import asyncio
from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from crewline.orchestrator.attempts.dispatch import Agents
from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.core import effects, family, inputs, waits
from crewline.orchestrator.core.records import Event, Plan, Run
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.runtime.other_runs import OtherRuns, Work, child_end
from crewline.orchestrator.service.children import plan_child
from crewline.orchestrator.service.planner import Planner
from crewline.orchestrator.testing.clock import SkippingClock
from crewline.orchestrator.testing.files import MemoryFiles
from crewline.protocol.errors import NotFound

if TYPE_CHECKING:
    from crewline.orchestrator.testing.line import Line


class MemoryActor(Actor):
    """Keeps what the journal would store."""

    def __init__(self, run: RunState, runs: MemoryRuns) -> None:
        super().__init__(run, runs.files, runs.agents, runs, clock=runs.clock)
        self.documents: dict[str, str] = {}
        self.news = runs.news
        self._runs = runs

    def feed(self, given: inputs.Input) -> None:
        try:
            super().feed(given)
        finally:
            self._keep_changes()
            self.news.set()

    def _keep_changes(self) -> None:
        run, runs = self.run, self._runs
        changes, run.changes = run.changes, None
        if run.is_working:
            runs.working.add(self)
        else:
            runs.working.discard(self)
        if changes is None:
            return
        self.documents |= changes.documents
        runs.events += changes.events
        for step in changes.steps.values():
            if isinstance(step.wait, waits.Approval | waits.Question | waits.Signal):
                runs.new_waits[self, step.id] = None


class MemoryRuns(OtherRuns):
    def __init__(self, planner: Planner, agents: Agents, stubbed_workflows: Collection[str]) -> None:
        super().__init__(self._feed, self._add_child)
        self.agents, self.files, self.clock = agents, MemoryFiles(), SkippingClock()
        self.actors: dict[str, MemoryActor] = {}
        """By their runs' ids, in the order of their starts."""
        self.working: set[MemoryActor] = set()
        self.events: list[Event] = []
        self.new_waits: dict[tuple[MemoryActor, str], None] = {}
        """The steps that may have begun to wait for a person or a signal."""
        self.news = asyncio.Event()
        """Set when any run has had an input, or a fault."""
        self.open_jobs = 0
        """The jobs between runs that are under way. The core may have given up on some, and they go on."""
        self._planner, self._stubbed_workflows = planner, stubbed_workflows
        self._starting = asyncio.Lock()
        self._line: Line | None = None

    @property
    def root(self) -> MemoryActor:
        return next(iter(self.actors.values()))

    def start(self, record: Run, plan: Plan) -> None:
        actor = self.actors[record.id] = MemoryActor(RunState(record, plan), self)
        actor.feed(inputs.Create())
        actor.start()

    async def stop(self) -> None:
        self.clock.stop()
        await asyncio.gather(*(actor.stop() for actor in self.actors.values()))
        if self._line:
            self._line.close()

    async def perform(self, work: Work, host: Host) -> Any:
        self.open_jobs += 1
        try:
            return await super().perform(work, host)
        finally:
            self.open_jobs -= 1

    async def _feed(self, run_id: str, message: inputs.FromRun) -> None:
        if run_id not in self.actors:
            raise NotFound(f"there is no run {run_id!r}")
        actor = self.actors[run_id]
        actor.feed(await jobs.with_files(actor, message))

    async def _add_child(self, parent: RunState, work: effects.OrderChild) -> bool:
        assert work.start
        if work.start.workflow in self._stubbed_workflows:
            # A stub does not tell which skills the workflow calls, by which `may_call` is judged.
            work = replace(work, start=replace(work.start, caller=""))
        async with self._starting:
            if work.run_id in self.actors:
                return False
            self.start(*await plan_child(self._planner, self.agents, parent, work, self.clock.now()))
        return work.order == family.Order(work.order.number)

    async def _collect(self, run_id: str) -> inputs.ChildEnd:
        child = self.actors[run_id]
        return child_end(child.run.record, child.documents.get("result"), child.documents.get("context"))

    async def _update_place(self, run: RunState, *, wanted: bool) -> float | None:
        if self._line is None:
            # The first run is alone in its line, so most tests need not import SQLAlchemy.
            if run is self.root.run:
                return self.clock.now() if wanted else None
            from crewline.orchestrator.testing.line import Line

            self._line = Line(self.clock)
            if self.root.run.record.place:
                self._line.update(self.root.run, wanted=True)
        granted = self._line.update(run, wanted=wanted)
        own = granted.pop(run.record.id, None)
        for run_id, start_at in granted.items():
            await self._tell(run_id, inputs.PlaceGranted("place", start_at))
        return own
