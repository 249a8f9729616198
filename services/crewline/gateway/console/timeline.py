"""A run's steps as rows with bars: each below the step that made it, with its child run's steps below it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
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
    start: datetime | None
    end: datetime

    @property
    def seconds(self) -> float | None:
        return (self.end - self.start).total_seconds() if self.start else None


class Timeline:
    def __init__(self, run: Run, children: Mapping[str, Run]) -> None:
        """`children` are the child runs to show, by their id."""
        self._children, self._now = children, datetime.now(UTC)
        self.rows = list(self._rows_of(run, 0))
        self._start = min((row.start for row in self.rows if row.start), default=self._now)
        end = max((row.end for row in self.rows if row.start), default=self._now)
        self.seconds = (end - self._start).total_seconds()

    def bar(self, row: Row) -> tuple[float, float] | None:
        """Where the row's bar starts and how long it is, in percent of the timeline."""
        if row.start is None:
            return None
        scale = 100 / max(self.seconds, 1e-6)
        length = max((row.end - row.start).total_seconds() * scale, _MIN_BAR_PERCENT)
        start = min((row.start - self._start).total_seconds() * scale, 100 - length)
        return round(start, 2), round(length, 2)

    def _rows_of(self, run: Run, depth: int) -> Iterator[Row]:
        by_id = {step.id: step for step in run.steps}
        below: defaultdict[str, list[Step]] = defaultdict(list)
        for step in run.steps:
            below[step.parent_id if step.parent_id in by_id else ""].append(step)

        def rows(above: str, depth: int) -> Iterator[Row]:
            for step in below[above]:
                name = step.id.removeprefix(above).lstrip("/:")
                child = self._children.get(step.child_run_id)
                target = child.workflow if child else step.agent and f"{step.agent}/{step.skill}"
                text = caption("skill" if name == step.kind and target else step.kind, target)
                start = _asked_at(step, run, by_id) or step.start_time
                end = step.end_time or self._now
                yield Row(run.run_id, step, name, text, status_of(step, by_id), depth, start, end)
                if child:
                    yield from self._rows_of(child, depth + 1)
                yield from rows(step.id, depth + 1)

        return rows("", depth)


def _asked_at(step: Step, run: Run, others: Mapping[str, Step]) -> datetime | None:
    """A gate has no start time while it waits for its approval. It has waited since the steps before it ended."""
    if step.kind != "approval" or step.parent_id or not (step.approval or step.answered_by):
        return None
    ends = [others[name].end_time if name in others else None for name in step.needs] or [run.start_time]
    return max(filter(None, ends)) if all(ends) else None
