"""The folder in which the agent hands a user's commands to a runner, and the runner says how far it got."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from . import _disk

Phase = Literal["waiting", "deploying", "deployed", "undoing", "undone", "kept", "superseded"]
ENDS = ("undone", "kept", "superseded")


class Instructions(BaseModel):
    """What the runner is to do. The agent adds the verdict once it has checked the release's health."""

    command: str
    undo: str
    artifact: str
    requested: float
    # False if there is no health to check, and so no verdict to wait for.
    verifies: bool
    # Seconds without an attempt after which the runner takes the deploy to be cancelled.
    patience: float
    verdict: Literal["keep", "undo"] | None = None
    # What verify found, so that a later attempt need not ask again.
    cause: str = ""


class Progress(BaseModel):
    phase: Phase = "waiting"
    exit_code: int | None = None
    undo_exit_code: int | None = None
    abandoned: bool = False


class LastRelease(BaseModel):
    """The app's last release."""

    requested: float
    artifact: Path


@dataclass(frozen=True)
class Order:
    """One try of the user's commands: a folder where the agent writes instructions, and the runner its progress."""

    folder: Path

    @property
    def claim(self) -> Path:
        return self.folder / "claim.lock"

    @property
    def runner(self) -> Path:
        return self.folder / "runner.lock"

    def instructions(self) -> Instructions | None:
        return _disk.load(Instructions, self.folder / "terms.json")

    def instruct(self, instructions: Instructions) -> None:
        _disk.save(instructions, self.folder / "terms.json")

    def progress(self) -> Progress:
        return _disk.load(Progress, self.folder / "progress.json") or Progress()

    def report(self, progress: Progress) -> None:
        _disk.save(progress, self.folder / "progress.json")

    def output(self, of: str) -> str:
        return _disk.tail(self.folder / f"{of}.log", 20)[-2000:]
