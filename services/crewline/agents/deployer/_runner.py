"""The process that runs a user's deploy and undo commands, and outlives the attempt that asked for them.

A crash of the stack therefore cuts no command short, and a release that nobody comes back to verify is undone.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import signal
import sys
import time
from collections.abc import Awaitable
from pathlib import Path

from crewline.files.scratch import remove_tree

from . import _disk
from ._order import ENDS, Instructions, LastRelease, Order, Phase

_UNDO_SECONDS = 600
_GRACE_SECONDS = 10
_ORDERS_KEPT = 100


class Runner:
    """Carries out one order: runs the deploy command, waits for the verdict, and runs the undo command if needed."""

    def __init__(self, order: Order, instructions: Instructions) -> None:
        self._order, self._instructions = order, instructions
        self._progress = order.progress()
        self._app = order.folder.parent
        self._claimed = time.monotonic()

    async def carry_out(self) -> None:
        # Held until the verdict is carried out, or a late undo could take back the next deploy.
        async with _disk.holding(self._app / "turn.lock"):
            last = _disk.load(LastRelease, self._app / "kept.json")
            if last and last.requested > self._instructions.requested:
                self._enter("superseded")
            elif self._progress.phase == "waiting" and _disk.is_held(self._order.claim):
                self._enter("deploying")
                self._claimed = time.monotonic()
                self._progress.exit_code = await self._run("command", last, self._abandonment())
                self._enter("deployed")
            if self._progress.phase == "deployed":
                await self._conclude(last)
            self._prune()

    async def _conclude(self, last: LastRelease | None) -> None:
        succeeded = self._progress.exit_code == 0
        verdict = None
        while self._instructions.verifies and not self._progress.abandoned and not verdict:
            await asyncio.sleep(_disk.POLL_SECONDS)
            verdict = (self._order.instructions() or self._instructions).verdict
            self._progress.abandoned = not verdict and self._is_abandoned()
        if self._instructions.undo and (verdict == "undo" or self._progress.abandoned):
            self._enter("undoing")
            self._progress.undo_exit_code = await self._run("undo", last, asyncio.sleep(_UNDO_SECONDS))
            self._enter("undone")
            return
        if succeeded and verdict != "undo":
            artifact = self._order.folder / "artifact" / self._instructions.artifact
            _disk.save(
                LastRelease(requested=self._instructions.requested, artifact=artifact),
                self._app / "kept.json",
            )
        self._enter("kept")

    async def _run(self, which: str, last: LastRelease | None, limit: Awaitable[None]) -> int:
        artifact = self._order.folder / "artifact" / self._instructions.artifact
        variables = {"ARTIFACT": str(artifact), "PREVIOUS_ARTIFACT": str(last.artifact) if last else ""}
        with (self._order.folder / f"{which}.log").open("wb") as log:
            process = await asyncio.create_subprocess_shell(
                getattr(self._instructions, which),
                cwd=self._order.folder / "files",
                env=os.environ | variables,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        ended = asyncio.ensure_future(process.wait())
        await asyncio.wait(
            [ended, limiting := asyncio.ensure_future(limit)], return_when=asyncio.FIRST_COMPLETED
        )
        limiting.cancel()
        for number in (signal.SIGTERM, signal.SIGKILL):
            if process.returncode is None:
                with contextlib.suppress(ProcessLookupError):
                    os.killpg(process.pid, number)
                await asyncio.wait([ended], timeout=_GRACE_SECONDS)
        code = await ended
        return code if code >= 0 else 128 - code

    async def _abandonment(self) -> None:
        while not self._is_abandoned():
            await asyncio.sleep(_disk.POLL_SECONDS)
        self._progress.abandoned = True

    def _is_abandoned(self) -> bool:
        if _disk.is_held(self._order.claim):
            self._claimed = time.monotonic()
        return time.monotonic() - self._claimed > self._instructions.patience

    def _enter(self, phase: Phase) -> None:
        self._progress.phase = phase
        self._order.report(self._progress)

    def _prune(self) -> None:
        """Ended orders keep only their records and logs, and the last release its artifact."""
        last = _disk.load(LastRelease, self._app / "kept.json")
        records = sorted(
            self._app.glob("*/progress.json"), key=lambda file: file.stat().st_mtime, reverse=True
        )
        for age, order in enumerate(Order(file.parent) for file in records):
            if order.progress().phase in ENDS:
                remove_tree(order.folder / "files")
                if not (last and last.artifact.is_relative_to(order.folder)):
                    remove_tree(order.folder if age >= _ORDERS_KEPT else order.folder / "artifact")


if __name__ == "__main__":
    # The shell that detached this process had it ignore these, and commands would inherit that.
    for _number in (signal.SIGINT, signal.SIGQUIT):
        signal.signal(_number, signal.SIG_DFL)
    _order = Order(Path(sys.argv[1]))
    if _instructions := _order.instructions():
        asyncio.run(Runner(_order, _instructions).carry_out())
