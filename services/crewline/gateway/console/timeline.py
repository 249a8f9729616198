"""A run's steps as rows with bars: each below the step that made it, with its child run's steps below it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from crewline.client import Run, Step
from crewline.gateway.console.captions import caption, status_of

_MIN_BAR_PERCENT = 0.5


@dataclass(frozen=True)
class Row:
    run_id: str
    step: Step
    name: str
    """The step's id, less that of the step above it."""
    caption: str
    status: str
    depth: int
    bar: tuple[float, float] | None
    """Where it starts and how long it is, in percent of the timeline."""


class Timeline:
    def __init__(self, run: Run, children: Mapping[str, Run]) -> None:
        """`children` are the child runs to show, by their id."""
        self._children, self._now = children, datetime.now(UTC)
        started = [x for each in (run, *children.values()) for x in each.steps if x.start_time]
        self._start = min((x.start_time for x in started if x.start_time), default=self._now)
        end = max((x.end_time or self._now for x in started), default=self._now)
        self.seconds = (end - self._start).total_seconds()
        self.rows = list(self._rows_of(run, 0))

    def _rows_of(self, run: Run, depth: int) -> Iterator[Row]:
        shown = {step.id for step in run.steps}
        below: defaultdict[str, list[Step]] = defaultdict(list)
        for step in run.steps:
            below[step.parent_id if step.parent_id in shown else ""].append(step)

        def rows(steps: Sequence[Step], above: str, depth: int) -> Iterator[Row]:
            for step in steps:
                name = step.id.removeprefix(above).lstrip("/:") or step.id
                child = self._children.get(step.child_run_id)
                target = child.workflow if child else step.agent and f"{step.agent}/{step.skill}"
                text = " · ".join(x for x in caption(step.kind, target).split(" · ") if x != name)
                yield Row(run.run_id, step, name, text, status_of(step), depth, self._bar(step))
                if child:
                    yield from self._rows_of(child, depth + 1)
                yield from rows(below[step.id], step.id, depth + 1)

        return rows(below[""], "", depth)

    def _bar(self, step: Step) -> tuple[float, float] | None:
        if step.start_time is None:
            return None
        scale = 100 / max(self.seconds, 1e-6)
        length = max(
            ((step.end_time or self._now) - step.start_time).total_seconds() * scale, _MIN_BAR_PERCENT
        )
        start = min((step.start_time - self._start).total_seconds() * scale, 100 - length)
        return round(start, 2), round(length, 2)
