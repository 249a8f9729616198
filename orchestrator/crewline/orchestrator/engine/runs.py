"""The runs that this process is driving, and the way in for every change to one."""

from __future__ import annotations

import asyncio
import logging
import time
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace

from prometheus_client import Counter, Gauge

from crewline.orchestrator.engine import faults, interpreter
from crewline.orchestrator.engine.dispatch import Dispatcher
from crewline.orchestrator.engine.durable import Durable
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.engine.peers import peers_of
from crewline.orchestrator.engine.size import Garbage
from crewline.orchestrator.engine.steps import Steps
from crewline.orchestrator.records import Change, Plan, Run, StoredRun
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.runs import Unreadable, no_run
from crewline.protocol.errors import CrewlineError, NotFound, Unreachable
from crewline.protocol.states import EventType, State
from crewline.transport import telemetry

_log = logging.getLogger("crewline.engine")

_ACTIVE = Gauge("crewline_runs_active", "Runs that this orchestrator is driving.")
_TAKEN_OVER = Counter("crewline_runs_taken_over", "Runs picked up from an orchestrator that stopped or died.")

_RECOVERY_SECONDS = 15

Apply = Callable[[LiveRun, Change], Awaitable[None]]
"""Makes a change or refuses it. It awaits nothing once it has begun to alter the run."""


class Engine:
    def __init__(self, store: Store, dispatcher: Dispatcher, apply: Apply) -> None:
        self.durable = Durable(store.database, self._drive)
        self.peers = peers_of(store, self.durable)
        self.draining = False
        self._store = store
        self._dispatcher = dispatcher
        self._apply = apply
        self._live: dict[str, LiveRun] = {}
        self._drivers: dict[str, asyncio.Task[bool]] = {}
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()
        self._unrecovered: set[str] = set()
        self._garbage = Garbage()
        _ACTIVE.set_function(lambda: len(self._live))

    @property
    def busy(self) -> bool:
        return bool(self._live or self._unrecovered)

    async def oldest_start(self) -> float:
        """When the oldest of the runs being driven began, here or by another replica."""
        anywhere = await self._store.claims.oldest_start()
        return min([anywhere, *(live.run.started_at for live in self._live.values())])

    def lock(self, key: str) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def expect_recovery(self) -> None:
        """Note the runs that the last orchestrator left with work to do. Call it before DBOS starts."""
        if len(self._store.claims.members) == 1:
            self._unrecovered = await self._store.runs.ids((State.PENDING, State.RUNNING))

    async def open_gates(self) -> None:
        """Let work through once the recovered runs are back in their queues, so that they keep their order."""
        deadline = time.monotonic() + _RECOVERY_SECONDS
        # A replica that starts at the same moment may be the one to recover them.
        while self._unrecovered and len(self._store.claims.members) == 1 and time.monotonic() < deadline:
            self.durable.hurry()
            # The last run to be loaded takes a few turns of the loop to reach its queue.
            await asyncio.sleep(0.1)
        self._unrecovered.clear()
        for gate in self._dispatcher.gates.values():
            gate.open()

    async def start(self, run: Run, plan: Plan, warning: str = "") -> StoredRun | None:
        """Store a new run and set it going, unless another replica has just used its request id."""
        live = LiveRun(run, plan, [], await self._store.files.keep(run.snapshot), self._store.journal)
        async with self.lock(run.id):
            await self._start_workflow(run.id)
            self._store.room.admit()
            live.save_plan(plan)
            for name, node in plan.workflow.steps.items():
                live.add(name, node.skill, needs=node.needs)
            live.emit(EventType.RUN_STATE, None, run.state, state=run.state)
            if warning:
                live.emit(EventType.LOG, None, warning, level="warning")
            if self.peers:
                await self._store.journal.offer(run.id)
                if live.refusal and await self._store.runs.for_request(run.request_id):
                    return None
                live.check_stored()
            self._live[run.id] = live
            accepted = StoredRun(run.model_copy(), list(map(replace, live.steps.values())))
        # The start of its first step can share this commit.
        await live.flush(hurry=False)
        return accepted

    async def change(self, change: Change) -> None:
        """Have a change applied by the replica that holds its run, and return once it is durable."""
        run_id = change.run_id
        while True:
            async with self.lock(run_id):
                was_live = run_id in self._live
                rival = None if was_live else await self._store.claims.rival(run_id)
                if not rival and (live := self._live.get(run_id) or await self._take_on(run_id)):
                    self._store.room.admit()
                    await self._apply_or_refuse(live, change)
                    return await (live.flush() if was_live else self._store_or_forget(run_id))
            if rival and self.peers and await self.peers.pass_on(rival, change):
                return None

    async def change_held(self, change: Change, on_applied: Callable[[], None]) -> None:
        """Apply a change that another replica has passed on, if its run is still driven here."""
        async with self.lock(change.run_id):
            if live := self._live.get(change.run_id):
                await self._apply_or_refuse(live, change)
                on_applied()

    def start_draining(self) -> None:
        """Start no more attempts, and send watchers away."""
        self.draining = True
        for live in self._live.values():
            live.draining = True
            live.notify()
        self._store.signals.wake_all()

    async def finish_draining(self, seconds: float) -> None:
        """Give the attempts under way this long. What is left goes on elsewhere, or at the next start."""
        self.start_draining()
        if drivers := list(self._drivers.values()):
            await asyncio.wait(drivers, timeout=seconds)
            for driver in drivers:
                driver.cancel()
            await asyncio.wait(drivers)
        with suppress(TimeoutError):
            async with asyncio.timeout(5):
                for live in list(self._live.values()):
                    with suppress(CrewlineError):
                        await live.flush()

    async def _apply_or_refuse(self, live: LiveRun, change: Change) -> None:
        try:
            await self._apply(live, change)
        except CrewlineError:
            # A caller acts on a refusal, so it must not rest on what a crash could take back, or on what a
            # replica remembers of a run that was taken over while it was frozen.
            await live.flush()
            await self._store.claims.held()
            raise
        live.notify()

    async def _store_or_forget(self, run_id: str) -> None:
        """Nothing has acted on the change to a run that was just loaded, so it can be taken back."""
        try:
            await self._store.journal.offer(run_id)
            self._live[run_id].check_stored()
        except CrewlineError:
            del self._live[run_id]
            raise

    async def _take_on(self, run_id: str) -> LiveRun | None:
        if not await self._store.runs.exists(run_id):
            raise no_run(run_id)
        await self._start_workflow(run_id)
        return await self._claim(run_id)

    async def _start_workflow(self, run_id: str) -> None:
        """It comes before the claim, so whoever holds a run has a workflow that others can recover."""
        self._check_not_draining()
        await self.durable.start(run_id)
        self._check_not_draining()

    def _check_not_draining(self) -> None:
        if self.draining:
            raise Unreachable("the orchestrator is shutting down")

    async def _claim(self, run_id: str) -> LiveRun | None:
        if not await self._store.claims.take(run_id):
            return None
        try:
            live = self._live[run_id] = await faults.load_or_fail(self._store, run_id)
        except Exception:
            if self.peers:
                await self.peers.release(run_id, unfinished=False)
            raise
        return live

    async def _drive(self, run_id: str) -> None:
        """The body of a DBOS workflow. When it returns, the run has nothing to do, or another is driving it."""
        async with self.lock(run_id):
            if run_id in self._drivers:
                return
            # A run that is not found was never accepted: the process died before storing it.
            with suppress(NotFound, Unreadable):
                if run_id not in self._live and await self._claim(run_id):
                    _TAKEN_OVER.inc()
            self._unrecovered.discard(run_id)
            if (live := self._live.get(run_id)) is None:
                return
            live.draining = self.draining
            driver = self._drivers[run_id] = asyncio.create_task(self._see_through(live))
        if await driver:
            # A workflow that is cancelled stays pending, and is recovered once this process is gone.
            raise asyncio.CancelledError

    async def _see_through(self, live: LiveRun) -> bool:
        """Drive a run, and fail it if a change cannot be stored. Returns whether draining cut it short."""
        run_id, may_undo = live.run.id, True
        while True:
            if not live.refusal:
                advancing = asyncio.create_task(self._keep_advancing(live))
                live.on_refusal = advancing.cancel
                try:
                    await advancing
                    return live.draining
                except (asyncio.CancelledError, CrewlineError):
                    if self.draining or not live.refusal:
                        raise
            async with self.lock(run_id):
                again = await faults.after_refusal(self._store, live, may_undo=may_undo)
                if again is None:
                    await self._let_go(run_id, unfinished=False)
                    return False
                live = self._live[run_id] = again
                live.draining, may_undo = self.draining, False

    async def _let_go(self, run_id: str, *, unfinished: bool) -> None:
        self._store.tails.drop(run_id)
        if self.peers:
            await self.peers.release(run_id, unfinished=unfinished)
        self._garbage.add(self._live[run_id].size)
        del self._live[run_id], self._drivers[run_id]

    async def _keep_advancing(self, live: LiveRun) -> None:
        run, steps = live.run, Steps(live, self._dispatcher, self._store.files)
        attributes = {
            telemetry.OPERATION: "invoke_workflow",
            telemetry.WORKFLOW: run.workflow,
            telemetry.AGENT: run.workflow,
            telemetry.RUN_ID: run.id,
        }
        parent = telemetry.propagator.extract(run.trace_context)
        with telemetry.span(f"invoke_workflow {run.workflow}", attributes, parent=parent) as span:
            while True:
                signal = live.signal
                try:
                    await interpreter.advance(live, steps, self._store.sessions)
                except Exception as error:
                    _log.exception("the run %s met a fault in the orchestrator", run.id)
                    faults.abandon(live, faults.internal(error))
                async with self.lock(run.id):
                    await live.flush()
                    if live.draining or not signal.done():
                        await self._let_go(run.id, unfinished=live.draining)
                        break
            _log.info("the run %s is %s", run.id, run.state)
            if run.error:
                telemetry.mark_failed(span, run.error.code)
