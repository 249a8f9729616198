"""The keys under which runs are indexed. They are digests, because an index cannot hold long text, or NUL."""

from __future__ import annotations

import hashlib
import json
from functools import lru_cache

from crewline.orchestrator.core.records import Run

BY_SCHEDULE = "schedule:"
"""With a workflow's name after it, the `started_by` of its schedule's runs. No token's name has a colon."""


@lru_cache(maxsize=64)
def workflow_key(name: str) -> str:
    return _digest("workflow", name)


def label_key(name: str, value: str) -> str:
    return _digest("label", name, value)


def schedule_key(workflow: str) -> str:
    return _digest("schedule", workflow)


def tags_of(run: Run) -> set[str]:
    """The keys of its labels, and of the schedule that started it."""
    tags = {label_key(name, value) for name, value in run.labels.items()}
    if run.started_by.startswith(BY_SCHEDULE) and not run.parent_run_id:
        tags.add(schedule_key(run.started_by.removeprefix(BY_SCHEDULE)))
    return tags


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]
