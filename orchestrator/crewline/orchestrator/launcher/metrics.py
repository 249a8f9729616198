"""One page of metrics for the whole stack: the orchestrator's, and those of the agents that it has started."""

from __future__ import annotations

import functools
import logging
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families

_log = logging.getLogger("crewline.launcher")

# Well within the 10 s that Prometheus gives a scrape by default.
_AGENT_SECONDS = 2


class StackMetrics:
    """`agents` gives each started agent's metrics URL: empty if it has none, and None if its process has ended."""

    def __init__(self, agents: Callable[[], Mapping[str, str | None]]) -> None:
        self._agents = agents

    def collect(self) -> Iterable[Metric]:
        urls = self._agents()
        with ThreadPoolExecutor(len(urls) or 1) as threads:
            fetched = threads.map(_fetch, urls.values())
            own = list(REGISTRY.collect())
            pages = dict(zip(urls, fetched, strict=True))
        up = GaugeMetricFamily(
            "crewline_process_up",
            "Whether an agent's process that the orchestrator started answered this scrape.",
            labels=["service"],
        )
        for name, page in pages.items():
            up.add_metric([name], page is not None)
        return [up, *_merge([("orchestrator", own), *((name, page or []) for name, page in pages.items())])]


def _fetch(url: str | None) -> list[Metric] | None:
    if not url:
        return None if url is None else []
    # The user's proxy cannot reach this machine's loopback.
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with direct.open(url, timeout=_AGENT_SECONDS) as page:
            return list(text_string_to_metric_families(page.read().decode()))
    except (OSError, HTTPException, ValueError):
        return None


def _merge(pages: Iterable[tuple[str, Iterable[Metric]]]) -> Iterable[Metric]:
    """One family for each name. Users' agents may give one name two types, and then the first keeps it."""
    merged: dict[str, Metric] = {}
    owners: dict[str, tuple[str, str]] = {}
    for service, families in pages:
        for family in families:
            kind, names = (family.name, family.type), {family.name, *(x.name for x in family.samples)}
            if any(owners.get(name, kind) != kind for name in names):
                _warn_once(service, family.name)
                continue
            owners |= dict.fromkeys(names, kind)
            whole = merged.setdefault(family.name, Metric(family.name, family.documentation, family.type))
            whole.samples += [x._replace(labels=_labelled(x.labels, service)) for x in family.samples]
    return merged.values()


def _labelled(labels: Mapping[str, str], service: str) -> dict[str, str]:
    """A metric's own `service` label is renamed as Prometheus would rename it."""
    own = {"exported_service" if key == "service" else key: value for key, value in labels.items()}
    return own | {"service": service}


@functools.cache
def _warn_once(service: str, metric: str) -> None:
    _log.warning("%s's metric %s is left out: another service has its name for another type", service, metric)
