"""The process that keeps one app running, with or without the stack.

It runs the release on trial while an attempt claims it, and otherwise the current one. So a cancel, a crash
and a failed verify are one case here: the claim is gone, and the previous release comes back.
"""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import resource
import shutil
import sys
import time
from pathlib import Path

from . import _data, _disk, _process
from ._app import App, Condition, Record, Release
from ._relay import Relay

_IDLE_POLL_SECONDS = 0.25
_INSPECTION_SECONDS = 10
_MAX_BACKOFF_SECONDS = 60
_LOG_BYTES = 10_000_000


class Keeper:
    """Supervises one app: starts the release that should run, restarts it with a backoff, and relays its ports."""

    def __init__(self, app: App) -> None:
        self._app = app
        self._relay = Relay()
        self._failures: dict[int, str] = {}
        self._backoff = 0.0

    async def keep(self) -> None:
        while True:
            record, target = self._target()
            current = record.current
            await asyncio.to_thread(_data.settle, self._app, current.number if current else None)
            if target is None:
                return
            self._report(Condition(release=target.number))
            began = time.monotonic()
            try:
                failure = await self._run(target, record)
            except Exception as error:  # Whatever it was, the previous release must come back.
                failure = f"it could not start: {error}"
            if failure:
                self._failures[target.number] = failure
            self._report(Condition())
            # Until the claim goes, the attempt may yet keep this release, so its files must stay in place.
            while failure and _disk.is_held(self._app.claim(target.number)):
                await asyncio.sleep(_disk.POLL_SECONDS)
            if failure and target == self._app.read().current:
                await self._pause(target, time.monotonic() - began)

    def _target(self) -> tuple[Record, Release | None]:
        """The app's record, and the release that should be running now, if any."""
        while True:
            record = self._app.read()
            trial = record.trial
            if trial and _disk.is_held(self._app.claim(trial.number)):
                return record, trial
            # An attempt saves its release as current before it drops the claim, so look again.
            if not trial or record == self._app.read():
                return record, None if record.stopped else record.current

    async def _run(self, release: Release, record: Record) -> str:
        """Until it is no longer the target. Returns why, if it failed."""
        current = record.current
        serving = [release, current] if current and not record.stopped else [release]
        await self._relay.listen([port for x in serving for port in x.ports.values()])
        condition = Condition(release=release.number)
        if release != current:
            previous = current.number if current else None
            condition.shadowed = await asyncio.to_thread(_data.lay_out, self._app, release.number, previous)
        condition.ports = _process.free_ports(list(release.ports))
        if release != current and release.before_start:
            ending = await self._run_command(release, release.before_start, condition)
            if ending != _process.SUCCEEDED:
                return ending and f"its `release` command did not succeed: {ending}"
        condition.started = True
        return await self._run_command(release, release.start, condition)

    async def _run_command(self, release: Release, command: str, condition: Condition) -> str:
        """Returns how it ended, or nothing if the release is no longer the target."""
        running = asyncio.create_task(_process.run(self._app, release, command, condition.ports))
        try:
            return await self._watch(release, running, condition)
        finally:
            self._relay.routes = {}
            await _process.stop(running)

    async def _watch(self, release: Release, running: asyncio.Task[str], condition: Condition) -> str:
        self._report(condition)
        next_inspection = 0.0
        while (found := self._target())[1] == release:
            if running.done():
                return running.result()
            if time.monotonic() >= next_inspection or not self._relay.routes:
                next_inspection = time.monotonic() + _INSPECTION_SECONDS
                if exposed := await self._inspect(release, condition):
                    return f"it listened on {exposed}, beyond this machine; make it listen on $HOST"
            if not self._relay.routes and found[0].current == release and condition.is_up(release.number):
                await self._relay.listen(release.ports.values())
                self._relay.routes = {port: condition.ports[name] for name, port in release.ports.items()}
                await asyncio.to_thread(_data.settle, self._app, release.number)
            await asyncio.wait(
                [running], timeout=_IDLE_POLL_SECONDS if self._relay.routes else 2 * _disk.POLL_SECONDS
            )
        return ""

    async def _inspect(self, release: Release, condition: Condition) -> str:
        """Note the ports that it listens on, and cut its log. Returns an address that is not loopback."""
        listeners = await asyncio.to_thread(_process.listeners)
        for host, port in listeners:
            if not ipaddress.ip_address(host.removeprefix("::ffff:")).is_loopback:
                return f"{host} port {port}"
        if (ports := sorted({port for _, port in listeners})) != condition.listening:
            condition.listening = ports
            if condition.is_up(release.number):
                self._failures.pop(release.number, None)
            self._report(condition)
        if (log := self._app.log(release.number)).exists() and log.stat().st_size > _LOG_BYTES:
            await asyncio.to_thread(shutil.copyfile, log, log.with_suffix(".old"))
            log.write_bytes(b"")
        return ""

    async def _pause(self, release: Release, ran_for: float) -> None:
        self._backoff = (
            0.5 if ran_for > _MAX_BACKOFF_SECONDS else min(max(2 * self._backoff, 0.5), _MAX_BACKOFF_SECONDS)
        )
        until = time.monotonic() + self._backoff
        while time.monotonic() < until and self._target()[1] == release:
            await asyncio.sleep(_IDLE_POLL_SECONDS)

    def _report(self, condition: Condition) -> None:
        # A full disk must not stop an app that could go on.
        with contextlib.suppress(OSError):
            self._app.report(condition.model_copy(update={"failures": self._failures}))


if __name__ == "__main__":
    # Each relayed connection takes two files, and the usual limit is 1,024.
    with contextlib.suppress(ValueError):
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, 65_536), most))
    asyncio.run(Keeper(App(Path(sys.argv[1]))).keep())
