"""A local app's folder. The agent writes what should run, and the app's keeper writes what does."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from crewline.config.settings import Settings
from crewline.sdk import SkillError

from . import _disk

HOST = "127.0.0.1"
# The keeper needs these to start and to hide the home folders. The release gets fewer: see the sandbox.
_KEEPERS_VARIABLES = "HOME LANG LC_ALL LC_CTYPE LD_LIBRARY_PATH PATH PYTHONPATH TZ XDG_DATA_HOME"
_MAX_KEEPER_STARTS = 3


class Release(BaseModel):
    """One installed version of an app, with all that is needed to start it."""

    number: int
    start: str
    # The `release` command. It runs in the trial alone, and not when the app starts again.
    before_start: str = ""
    env: dict[str, str]
    # Those of `env` that came as parameters, which the next release inherits.
    given_env: dict[str, str]
    # By port variable: what to check, and the port at which people reach it.
    paths: dict[str, str]
    ports: dict[str, int]
    python_folders: list[Path]
    source: str
    requested: float

    @property
    def urls(self) -> dict[str, str]:
        scheme = {name: "grpc" if path == "grpc" else "http" for name, path in self.paths.items()}
        return {name: f"{scheme[name]}://{HOST}:{port}" for name, port in self.ports.items()}

    def targets(self, ports: dict[str, int]) -> list[str]:
        return [
            f"grpc://{HOST}:{ports[name]}" if path == "grpc" else f"http://{HOST}:{ports[name]}{path}"
            for name, path in self.paths.items()
        ]


class Record(BaseModel):
    """What should run, as the agent writes it. A release counts from the moment that it is saved as `current`."""

    current: Release | None = None
    # It runs in place of `current` only while an attempt holds its claim.
    trial: Release | None = None
    stopped: bool = False
    last_number: int = 0
    # The release that each recent idempotency key made.
    done: dict[str, int] = {}


class Condition(BaseModel):
    """What is running, as the keeper reports it."""

    release: int | None = None
    # The release's own ports, to which the keeper relays.
    ports: dict[str, int] = {}
    started: bool = False
    listening: list[int] = []
    # Files of the release that gave way to the app's own.
    shadowed: list[str] = []
    # Why each of these releases last stopped, until it is up again.
    failures: dict[int, str] = {}

    def is_up(self, number: int) -> bool:
        return self.release == number and self.started and set(self.ports.values()) <= set(self.listening)


@dataclass(frozen=True)
class App:
    """The paths, records and locks in one app's folder."""

    folder: Path

    @classmethod
    def named(cls, name: str) -> App:
        return cls(apps_folder() / name)

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def live(self) -> Path:
        """All that the app can write: `app`, its working folder, and `home`."""
        return self.folder / "live"

    @property
    def lock(self) -> Path:
        """Whoever changes the record holds this. It lies outside the folder, so it survives the app's removal."""
        return self.folder.with_suffix(".lock")

    @property
    def has_keeper(self) -> bool:
        return _disk.is_held(self.folder / "keeper.lock")

    def release(self, number: int) -> Path:
        return self.folder / "releases" / str(number)

    def claim(self, number: int) -> Path:
        """The lock that an attempt holds while this release is on trial."""
        return self.release(number) / "claim.lock"

    def log(self, number: int) -> Path:
        return self.folder / "logs" / f"{number}.log"

    def read(self) -> Record:
        return _disk.load(Record, self.folder / "app.json") or Record()

    def write(self, record: Record) -> None:
        _disk.save(record, self.folder / "app.json")

    def condition(self) -> Condition:
        found = _disk.load(Condition, self.folder / "keeper.json") or Condition()
        return found if self.has_keeper else Condition(failures=found.failures)

    def report(self, condition: Condition) -> None:
        _disk.save(condition, self.folder / "keeper.json")

    async def until(self, reached: Callable[[Condition], object]) -> Condition:
        """Wait for a condition, with a keeper at work on it."""
        started = 0
        while not reached(condition := self.condition()):
            started += await asyncio.to_thread(self._start_keeper)
            if started > _MAX_KEEPER_STARTS:
                log = self.folder / "keeper.log"
                raise SkillError("KEEPER_FAILED", f"The keeper of {self.name} does not stay up. See {log}.")
            await asyncio.sleep(_disk.POLL_SECONDS)
        return condition

    async def until_stopped(self) -> None:
        while self.has_keeper:
            await asyncio.sleep(_disk.POLL_SECONDS)

    def _start_keeper(self) -> bool:
        if self.has_keeper:
            return False
        (self.folder / "keeper.json").unlink(missing_ok=True)
        environment = {name: os.environ[name] for name in _KEEPERS_VARIABLES.split() if name in os.environ}
        environment["CREWLINE_HOME"] = str(self.folder.parent.parent)
        return _disk.detach("_keeper", self.folder, self.folder / "keeper.lock", environment)


def apps_folder() -> Path:
    settings = Settings.load()
    if not settings.personal:
        raise SkillError(
            "PERMISSION_DENIED",
            "The local target runs apps on your own machine, and this is not a local stack.",
            suggested_fix="Unset CREWLINE_ADDRESS, or use the command target.",
        )
    folder = settings.make_home().resolve() / "apps"
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def all_apps() -> list[App]:
    return [App(file.parent) for file in sorted(apps_folder().glob("*/app.json"))]
