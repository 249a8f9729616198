"""The metrics that are read from the database when asked for, and so are the same on every replica."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from crewline.orchestrator.store import Store

_PATIENCE_SECONDS = 2


@contextmanager
def report_census(store: Store) -> Iterator[None]:
    census = _Census(store)
    REGISTRY.register(census)
    try:
        yield
    finally:
        REGISTRY.unregister(census)


class _Census(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store
        self._loop = asyncio.get_running_loop()

    def describe(self) -> list[GaugeMetricFamily]:
        """Without this, registering would collect, on the loop that collecting waits for."""
        return []

    def collect(self) -> Iterator[GaugeMetricFamily]:
        counting = asyncio.run_coroutine_threadsafe(self._store.runs.count_open(), self._loop)
        try:
            counts = counting.result(_PATIENCE_SECONDS)
        except TimeoutError:
            # The other metrics matter most while the database is down.
            counting.cancel()
            return
        runs = GaugeMetricFamily("crewline_runs", "Open runs, by their state.", labels=["state"])
        for state, (count, _) in counts.items():
            runs.add_metric([state], count)
        yield runs
        approvals = sum(approvals for _, approvals in counts.values())
        yield GaugeMetricFamily("crewline_approvals_waiting", "Questions that wait for a person.", approvals)
        members = len(self._store.claims.members)
        yield GaugeMetricFamily("crewline_replicas", "Orchestrators that use the database.", members)
