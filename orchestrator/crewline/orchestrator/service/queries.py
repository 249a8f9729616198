"""Reading and watching runs."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Collection
from functools import partial

from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.core.records import Event, Run
from crewline.orchestrator.runtime.engine import Engine
from crewline.orchestrator.service.masked_runs import mask_run
from crewline.orchestrator.store import Store, showing
from crewline.orchestrator.store.runs import Cursor
from crewline.orchestrator.store.showing import Page, ShownRun
from crewline.protocol.errors import Unreachable
from crewline.protocol.states import RunView, State


class RunQueries:
    """They read only what is durable, so any replica answers them alike."""

    def __init__(self, store: Store, engine: Engine, registry: AgentRegistry) -> None:
        self._store = store
        self._engine = engine
        self._registry = registry

    async def get(self, run_id: str, view: RunView, page: Page | None = None) -> ShownRun:
        page = page or Page()
        shown = await self._store.database.run(partial(showing.read, run_id=run_id, view=view, page=page))
        if shown.unmasked_plan:
            await mask_run(shown, self._registry, with_inputs=page.first == 0)
        return shown

    async def page(
        self, size: int, after: Cursor | None, states: Collection[State], session_id: str
    ) -> tuple[list[Run], bool]:
        return await self._store.runs.page(size, after, states, session_id)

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

    async def watch(self, run_id: str, after: int, *, until_paused: bool) -> AsyncGenerator[Event]:
        with self._store.signals.watch(run_id) as committed:
            while True:
                committed.clear()
                page = await self._store.runs.events(run_id, after)
                for event in page.events:
                    after = event.sequence
                    yield event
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
