"""Wakes the tasks that wait for something in the store to change."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

# The keys that are not the id of a run, a replica or a message.
REPLICA_GONE = "replica-gone"
RUNS_QUEUED = "runs-queued"
WAIT_BEGUN = "wait-begun"


class Signals:
    """A signal carries no news. Whoever is woken reads the store, so a slow reader holds up nothing."""

    def __init__(self) -> None:
        self._watchers: defaultdict[str, set[asyncio.Event]] = defaultdict(set)

    @contextmanager
    def watch(self, key: str) -> Iterator[asyncio.Event]:
        changed = asyncio.Event()
        self._watchers[key].add(changed)
        try:
            yield changed
        finally:
            self._watchers[key].discard(changed)
            if not self._watchers[key]:
                del self._watchers[key]

    def wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            for watcher in self._watchers.get(key, ()):
                watcher.set()

    def wake_all(self) -> None:
        self.wake(self._watchers)
