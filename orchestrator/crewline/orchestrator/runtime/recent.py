"""What becomes of a run's memory once its actor has gone."""

from __future__ import annotations

import asyncio
import gc

from crewline.orchestrator.core.state import RunState
from crewline.protocol.limits import MIB
from crewline.server import release_free_memory

_MIN_STEPS = 100
_MANY_STEPS = 2000
_MAX_STEPS = 20_000
_MAX_BYTES = 16 * MIB
_SECONDS = 60
_MAX_GARBAGE = 64 * MIB


class RecentRuns:
    """Keeps a few large open runs for a minute, so that a series of answers, signals or children reads each once."""

    def __init__(self) -> None:
        self._runs: dict[str, tuple[RunState, asyncio.TimerHandle]] = {}
        self._garbage = 0

    def add(self, run: RunState) -> None:
        """`run` is as it is stored."""
        loop, steps = asyncio.get_running_loop(), len(run.steps)
        if (
            not run.record.state.ended
            and steps + sum(map(len, run.signals.values())) >= _MIN_STEPS
            and run.size.total <= _MAX_BYTES
        ):
            self._runs[run.record.id] = (run, loop.call_later(_SECONDS, self.take, run.record.id))
            while len(self._runs) > 4 or sum(len(x.steps) for x, _ in self._runs.values()) > _MAX_STEPS:
                self.take(next(iter(self._runs)))
            return
        if steps >= _MANY_STEPS:
            loop.call_later(0.001, release_free_memory)
        # Python's collector counts objects, so it overlooks a few large ones.
        self._garbage += run.size.total
        if self._garbage > _MAX_GARBAGE:
            self._garbage = 0
            loop.call_later(0.1, gc.collect)

    def take(self, run_id: str) -> RunState | None:
        """Another replica may have changed the run since, which its record shows."""
        if run_id not in self._runs:
            return None
        run, timer = self._runs.pop(run_id)
        timer.cancel()
        return run
