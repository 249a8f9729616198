"""Reading and watching runs."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import partial

from crewline.orchestrator.core.records import Event, Run
from crewline.orchestrator.runtime.engine import Engine
from crewline.orchestrator.service.masked_runs import RunMasker
from crewline.orchestrator.store import Store, finding, open_waits, showing
from crewline.orchestrator.store.finding import OPEN_STATES, Cursor, RunFilter
from crewline.orchestrator.store.open_waits import OpenWait, WaitCursor
from crewline.orchestrator.store.runs import EventFilter
from crewline.orchestrator.store.showing import Page, ShownRun
from crewline.protocol import limits, status
from crewline.protocol.errors import IllegalTransition, NotFound, Unreachable
from crewline.protocol.states import RunView, State


class RunQueries:
    """They read only what is durable, so any replica answers them alike."""

    def __init__(self, store: Store, engine: Engine, masker: RunMasker) -> None:
        self._store = store
        self._engine = engine
        self._masker = masker

    async def get(self, run_id: str, view: RunView, page: Page | None = None) -> ShownRun:
        page = page or Page()
        shown = await self._store.database.run(partial(showing.read, run_id=run_id, view=view, page=page))
        if shown.unmasked_plan:
            await self._masker.mask(shown, with_inputs=page.has_run_values)
        return shown

    async def page(self, wanted: RunFilter, size: int, after: Cursor | None) -> tuple[list[Run], bool]:
        return await finding.page(self._store.database, wanted, size, after)

    async def open_waits(
        self, size: int, after: WaitCursor | None
    ) -> tuple[list[OpenWait], WaitCursor | None]:
        return await self._store.database.run(partial(open_waits.read_page, size=size, after=after))

    def count_active(self) -> int:
        """Unlike the rest, this is about this replica alone."""
        return sum(not actor.is_idle for actor in self._engine.actors)

    async def run_with_labels(self, labels: Mapping[str, str], request_id: str) -> str:
        """The run that a signal is for: the one that has had this request before, or else the only open one."""
        database = self._store.database
        limits.LABELS.check(len(labels), "labels")
        found = await finding.find_ids(database, RunFilter(labels=labels, states=OPEN_STATES), 2)
        # Read afterwards, because the first sending may be what ended its run.
        if earlier := await finding.run_with_request(database, labels, request_id):
            return earlier
        shown = status.cut(", ".join(f"{name}={value}" for name, value in sorted(labels.items())), 2000)
        if not found:
            raise NotFound(
                f"no open run has the labels {shown}",
                suggested_fix="`crewline runs list --label KEY=VALUE` shows the runs that have a label.",
            )
        if len(found) > 1:
            raise IllegalTransition(
                f"several open runs have the labels {shown}, among them {found[0]} and {found[1]}",
                suggested_fix="Give more labels, or the run's id.",
            )
        return found[0]

    async def until_stopped(self, run_id: str) -> None:
        """Return once the run has ended or is PAUSED, or this replica is shutting down."""
        with self._store.signals.watch(run_id) as committed:
            while not self._engine.actors.draining:
                committed.clear()
                state = await self._store.runs.state(run_id)
                if state.ended or state is State.PAUSED:
                    return
                self._store.guard.check_not_stalled()
                await committed.wait()

    async def read_back(
        self, run_id: str, after: int, before: int, only: EventFilter
    ) -> AsyncGenerator[Sequence[Event]]:
        """The stored events between two sequence numbers, newest first, a page at a time."""
        has_more = True
        while has_more:
            events, has_more = await self._store.runs.earlier_events(run_id, after, before, only)
            if events:
                before = events[-1].sequence
                yield events

    async def watch(
        self, run_id: str, after: int, only: EventFilter, *, until_paused: bool, stored_only: bool = False
    ) -> AsyncGenerator[Sequence[Event]]:
        """The events after a sequence number, a page at a time, as they become durable."""
        first_page = None
        with self._store.signals.watch(run_id) as committed:
            while True:
                committed.clear()
                page, after = await self._store.runs.events(run_id, after, only)
                yield page.events
                first_page = first_page or page
                if stored_only and after >= first_page.last_sequence:
                    await self._store.fence.held()
                    return
                if after < page.last_sequence:
                    continue
                stopped = page.state.ended or (until_paused and page.state is State.PAUSED)
                # Events newer than the state that was read mean that it may have changed again.
                if stopped and not (page.events and after > page.last_sequence):
                    # The page may come from the memory of a replica that was frozen and has lost the run.
                    await self._store.fence.held()
                    return
                if self._engine.actors.draining:
                    raise Unreachable("the orchestrator is shutting down")
                if page.state is not State.PAUSED:
                    self._store.guard.check_not_stalled()
                await committed.wait()
