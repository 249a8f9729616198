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
from crewline.orchestrator.api.changes import Changes
from crewline.orchestrator.api.environment import with_callers_environment
from crewline.orchestrator.api.jobs import Jobs
from crewline.orchestrator.api.runs import Runs
from crewline.orchestrator.api.sessions import Sessions
from crewline.orchestrator.api.workspaces import Workspaces
from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.processes import Launcher
from crewline.orchestrator.attempts.registry import AgentRegistry
from crewline.orchestrator.engine import contact
from crewline.orchestrator.engine.dispatch import Dispatcher
from crewline.orchestrator.engine.runs import Engine
from crewline.orchestrator.service.planner import Planner
from crewline.orchestrator.service.system_skills import SystemSkills
from crewline.orchestrator.store import Store, open_store
from crewline.orchestrator.store.census import report_census
from crewline.orchestrator.store.database import Fenced
from crewline.orchestrator.workflow.registry import WorkflowRegistry
from crewline.protocol.errors import DatabaseUnusable
from crewline.server import Listening, Service, serve, settle_memory, share_one_heap
from crewline.v1.orchestrator_pb2_grpc import add_OrchestratorServiceServicer_to_server
from crewline.v1.session_pb2_grpc import add_SessionServiceServicer_to_server
from crewline.v1.workspace_pb2_grpc import add_WorkspaceServiceServicer_to_server


@dataclass(frozen=True)
class Orchestrator:
    listening: Listening
    _engine: Engine

    def idle_seconds(self) -> float:
        """How long no client has called, or 0 while a run has work to do."""
        return 0 if self._engine.busy else self.listening.idle_seconds()


@asynccontextmanager
async def run_orchestrator(
    settings: Settings,
    agents: Mapping[str, AgentEntry],
    launcher: Launcher,
    environments: Environments,
    *,
    listen: str,
    metrics_port: int,
) -> AsyncIterator[Orchestrator]:
    """Serve until the block ends, then drain."""
    share_one_heap()
    async with AsyncExitStack() as stack:
        store = stack.enter_context(open_store(settings))
        stack.enter_context(report_census(store))
        directory = AgentRegistry(agents, settings, launcher)
        stack.push_async_callback(directory.close)
        stack.callback(asyncio.create_task(contact.keep_rechecking(directory)).cancel)
        library = WorkflowRegistry(settings.home)
        planner = Planner(directory, library)
        dispatcher = Dispatcher(directory, store.files, SystemSkills(directory, planner), environments)
        engine = Engine(store, dispatcher, Changes(planner, directory, store.files, environments).apply)
        await engine.expect_recovery()
        stack.enter_context(engine.durable.running())
        duties = [store.journal.keep_writing(), engine.open_gates()]
        if engine.peers:
            duties.append(engine.peers.keep_serving(engine.change_held, lambda: engine.draining))
        for duty in map(asyncio.create_task, duties):
            duty.add_done_callback(partial(_stop_on_fault, store))
            stack.callback(duty.cancel)
        stack.push_async_callback(
            lambda: engine.finish_draining(0 if store.room.is_halted else settings.drain_seconds)
        )

        services = _services(store, engine, directory, dispatcher, library, planner, environments, settings)
        token = settings.client_token()
        async with serve(
            services, settings, token=token, listen=listen, metrics_port=metrics_port
        ) as listening:
            settle_memory()
            try:
                yield Orchestrator(listening, engine)
            finally:
                engine.start_draining()


def _stop_on_fault(store: Store, duty: asyncio.Task[Any]) -> None:
    """With no journal or no lease, memory is ahead of the store for good. A new start goes on from what is stored."""
    if not duty.cancelled() and (error := duty.exception()):
        if isinstance(error, DatabaseUnusable):
            store.room.halt(error)
            return
        trace = None if isinstance(error, Fenced) else error
        logging.getLogger("crewline.store").critical("stopping at once: %s", error, exc_info=trace)
        os._exit(1)


def _services(
    store: Store,
    engine: Engine,
    directory: AgentRegistry,
    dispatcher: Dispatcher,
    library: WorkflowRegistry,
    planner: Planner,
    environments: Environments,
    settings: Settings,
) -> list[Service]:
    parts = [
        Jobs(store, engine, planner, directory, dispatcher, environments, settings.token_budget),
        Runs(store, engine, environments),
        Catalogue(directory, library),
    ]
    rpcs = {name: getattr(part, name) for part in parts for name in dir(part) if name[0].isupper()}
    if settings.personal:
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
            Workspaces(store.files, store.room),
            add_WorkspaceServiceServicer_to_server,
        ),
    ]
