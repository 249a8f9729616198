"""The metrics that are read from the database when asked for, and so are the same on every replica."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from crewline.orchestrator.cluster.claims import Claims
from crewline.orchestrator.store import Store

_PATIENCE_SECONDS = 2


@contextmanager
def report_census(store: Store, claims: Claims) -> Iterator[None]:
    census = _Census(store, claims)
    REGISTRY.register(census)
    try:
        yield
    finally:
        REGISTRY.unregister(census)


class _Census(Collector):
    def __init__(self, store: Store, claims: Claims) -> None:
        self._claims = claims
        self._store = store
        self._loop = asyncio.get_running_loop()

    def describe(self) -> list[GaugeMetricFamily]:
        """Prometheus calls collect() on registration unless this exists. That call would deadlock the event loop."""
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
        members = len(self._claims.members)
        yield GaugeMetricFamily("crewline_replicas", "Orchestrators that use the database.", members)
