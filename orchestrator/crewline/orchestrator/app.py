"""Puts the orchestrator together, and takes it down in order."""

from __future__ import annotations

import asyncio
import logging
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from crewline.config.configuration import AgentEntry
from crewline.config.settings import Settings
from crewline.orchestrator.api.catalogue import Catalogue
from crewline.orchestrator.api.environment import with_callers_environment
from crewline.orchestrator.api.jobs import Jobs
from crewline.orchestrator.api.listing import Listing
from crewline.orchestrator.api.runs import Runs
from crewline.orchestrator.api.schedules import Schedules
from crewline.orchestrator.api.sessions import Sessions
from crewline.orchestrator.api.workspaces import Workspaces
from crewline.orchestrator.attempts import health
from crewline.orchestrator.attempts.dispatch import Agents
from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.processes import Launcher
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.attempts.shared_limits import AgentLimits
from crewline.orchestrator.cluster.census import report_census
from crewline.orchestrator.cluster.claims import join
from crewline.orchestrator.cluster.timetable import Timetable
from crewline.orchestrator.core.effects import OrderChild
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.runtime.engine import Engine
from crewline.orchestrator.service.children import start_child
from crewline.orchestrator.service.forks import ForkService
from crewline.orchestrator.service.jobs import JobService
from crewline.orchestrator.service.masked_runs import RunMasker
from crewline.orchestrator.service.notifier import Notifier
from crewline.orchestrator.service.planner import Planner
from crewline.orchestrator.service.preparing import CommandReader
from crewline.orchestrator.service.queries import RunQueries
from crewline.orchestrator.service.runs import RunService
from crewline.orchestrator.service.schedules import ScheduleService
from crewline.orchestrator.service.system_skills import SystemSkills
from crewline.orchestrator.service.upkeep import Upkeep
from crewline.orchestrator.store import Store
from crewline.orchestrator.store.database import Fenced
from crewline.orchestrator.store.indexing import index_earlier_runs
from crewline.orchestrator.store.opening import open_database
from crewline.orchestrator.store.signals import Signals
from crewline.orchestrator.workflow.notify_table import read_notify
from crewline.orchestrator.workflow.registry import WorkflowRegistry
from crewline.orchestrator.workflow.scheduled import ScheduledWorkflows
from crewline.protocol.errors import DatabaseUnusable
from crewline.server import Listening, Service, serve, settle_memory, share_one_heap
from crewline.v1.orchestrator_pb2_grpc import add_OrchestratorServiceServicer_to_server
from crewline.v1.session_pb2_grpc import add_SessionServiceServicer_to_server
from crewline.v1.workspace_pb2_grpc import add_WorkspaceServiceServicer_to_server


@dataclass(frozen=True)
class Orchestrator:
    listening: Listening
    _engine: Engine
    _notifier: Notifier | None

    async def is_idle_for(self, seconds: float) -> bool:
        """Whether no client has called for this long, and no run has work to do."""
        if self.listening.idle_seconds() < seconds or self._is_notifying() or await self._engine.is_busy():
            return False
        # A call or a wait may have come meanwhile.
        return self.listening.idle_seconds() >= seconds and not self._is_notifying()

    def _is_notifying(self) -> bool:
        return self._notifier is not None and self._notifier.is_busy


@asynccontextmanager
async def run_orchestrator(
    settings: Settings,
    entries: Mapping[str, AgentEntry],
    launcher: Launcher,
    environments: Environments,
    *,
    listen: str,
    metrics_port: int,
) -> AsyncIterator[Orchestrator]:
    """Serve until the block ends, then drain."""
    share_one_heap()
    notify = read_notify(settings.project)
    async with AsyncExitStack() as stack:
        database, signals = stack.enter_context(open_database(settings)), Signals()
        claims = stack.enter_context(join(settings, database, signals))
        store = Store(database, claims, signals)
        await index_earlier_runs(database)
        stack.enter_context(report_census(store, claims))
        registry = AgentRegistry(entries, settings, launcher)
        stack.push_async_callback(registry.close)
        stack.callback(asyncio.create_task(health.keep_rechecking(registry)).cancel)
        workflows = WorkflowRegistry(settings.project)
        planner = Planner(registry, workflows)
        system_skills, limits = (
            SystemSkills(registry, planner).by_name(),
            AgentLimits(registry.entries, store),
        )
        agents = Agents(registry, environments, system_skills, limits.queues, limits.rates)
        reader = CommandReader(planner, registry, environments)

        async def start(parent: RunState, work: OrderChild) -> bool:
            return await start_child(store, engine, planner, agents, parent, work)

        engine = Engine(store, claims, agents, reader.prepare, start, settings.max_active_runs)
        masker = RunMasker(registry)
        jobs = JobService(store, engine, planner, agents, masker, settings.token_budget)
        runs = RunService(store, engine, environments)
        timetable = Timetable(database, engine.wake_ups)
        schedules = ScheduleService(store, timetable, ScheduledWorkflows(workflows), jobs)
        upkeep = Upkeep(database, runs, engine.wake_ups, settings.keep_runs)
        notifier = Notifier(notify, settings, store, jobs) if notify else None
        if notifier:
            await notifier.check()
        await stack.enter_async_context(engine.wake_ups.running(engine.wake, schedules.tick))
        duties = [*engine.duties(), *limits.duties(), schedules.keep_watching(), upkeep.keep_up()]
        if notifier:
            duties.append(notifier.keep_notifying())
        for duty in map(asyncio.create_task, duties):
            duty.add_done_callback(partial(_stop_on_fault, store))
            stack.callback(duty.cancel)
        stack.push_async_callback(
            lambda: engine.actors.finish_draining(0 if store.guard.is_halted else settings.drain_seconds)
        )

        queries = RunQueries(store, engine, masker)
        parts = [
            Jobs(jobs, ForkService(store, engine, planner, environments, settings.token_budget), queries),
            Runs(runs, queries),
            Schedules(schedules, queries),
            Listing(queries),
            Catalogue(registry, limits.queues, workflows),
        ]
        services = _services(store, parts, environments if settings.personal else None)
        token = settings.client_token()
        async with serve(
            services, settings, token=token, listen=listen, metrics_port=metrics_port
        ) as listening:
            settle_memory()
            try:
                yield Orchestrator(listening, engine, notifier)
            finally:
                engine.start_draining()


def _stop_on_fault(store: Store, duty: asyncio.Task[Any]) -> None:
    """With no journal or no lease, memory is ahead of the store for good. A new start goes on from what is stored."""
    if not duty.cancelled() and (error := duty.exception()):
        if isinstance(error, DatabaseUnusable):
            store.guard.halt(error)
            return
        trace = None if isinstance(error, Fenced) else error
        logging.getLogger("crewline.store").critical("stopping at once: %s", error, exc_info=trace)
        os._exit(1)


def _services(store: Store, parts: list[object], environments: Environments | None) -> list[Service]:
    """`parts` share the RPCs of OrchestratorService. With `environments`, each call brings its caller's."""
    rpcs = {name: getattr(part, name) for part in parts for name in dir(part) if name[0].isupper()}
    if environments:
        rpcs = {name: with_callers_environment(rpc, environments) for name, rpc in rpcs.items()}
    return [
        Service(
            "crewline.v1.OrchestratorService",
            SimpleNamespace(**rpcs),
            add_OrchestratorServiceServicer_to_server,
        ),
        Service(
            "crewline.v1.SessionService",
            Sessions(store),
            add_SessionServiceServicer_to_server,
        ),
        Service(
            "crewline.v1.WorkspaceService",
            Workspaces(store.files, store.guard),
            add_WorkspaceServiceServicer_to_server,
        ),
    ]
