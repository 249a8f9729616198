"""The programs that an attempt runs with `ctx.run`, as its run's events and spans show them."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from crewline.protocol.errors import CrewlineError
from crewline.sdk._link import Link
from crewline.sdk.sandbox import ToolResult
from crewline.transport import telemetry
from crewline.v1.agent_pb2 import AgentMessage, ToolUse


class Programs:
    """Reports the start and the end of each program, and stops those that the skill leaves behind."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._running: set[asyncio.Task[Any]] = set()

    async def run(self, name: str, start: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        self._report(name, ToolUse.PHASE_CALLED)
        attributes = {telemetry.OPERATION: "execute_tool", telemetry.TOOL: name}
        task = asyncio.current_task()
        assert task
        with telemetry.span(f"execute_tool {name}", attributes) as span, self._link.idleness.busy():
            self._running.add(task)
            try:
                result = await start()
            except CrewlineError as error:
                self._report(name, ToolUse.PHASE_FAILED, error.code)
                raise
            except asyncio.CancelledError:
                self._report(name, ToolUse.PHASE_FAILED, "cancelled")
                raise
            finally:
                self._running.discard(task)
            span.set_attribute("process.exit.code", result.exit_code)
            if result.exit_code:
                telemetry.mark_failed(span, "TOOL_FAILED")
        phase = ToolUse.PHASE_FAILED if result.exit_code else ToolUse.PHASE_COMPLETED
        self._report(name, phase, f"exit code {result.exit_code} after {result.seconds:.1f} s")
        return result

    def stop(self) -> None:
        """Cancel each `run` that the skill left behind, as `asyncio.gather` does when another of its awaits fails."""
        for task in self._running:
            if not task.cancelling():
                task.cancel()

    def _report(self, name: str, phase: ToolUse.Phase.ValueType, message: str = "") -> None:
        self._link.post(AgentMessage(tool=ToolUse(name=name, phase=phase, message=message)))
