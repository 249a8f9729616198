"""Choosing some of a run's steps, without parsing all of them.

A step's row has no column but its position and its record. So the database searches the record's text for what every
wanted step must hold, and the few steps that it finds are parsed and checked. A step's values may hold the same
text, which is why the search alone is not enough. JSON functions would be exact, but PostgreSQL's refuse a NUL.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import pydantic_core
import sqlalchemy as sa

from crewline.orchestrator.core.step import BEFORE_AN_ATTEMPT, ENDED, Phase, Step
from crewline.orchestrator.store.reading import if_small
from crewline.orchestrator.store.tables import FORMAT, steps
from crewline.protocol.states import State

_BATCH = 256
_HAS_A_WAIT = '"wait":{'


@dataclass(frozen=True)
class StepFilter:
    """A step must pass every part that is set."""

    ids: Collection[str] = ()
    parent_id: str | None = None
    """Empty is for the steps of the plan."""
    states: Collection[State] = ()

    def __bool__(self) -> bool:
        return bool(self.ids or self.states or self.parent_id is not None)

    def passes(self, step: Step) -> bool:
        return (
            (not self.ids or step.id in self.ids)
            and self.parent_id in (None, step.parent_id)
            and (not self.states or step.state in self.states)
        )

    def none_pass_from(self, step: Step) -> bool:
        """The steps of the plan are a run's first."""
        return self.parent_id == "" and bool(step.parent_id)

    def candidates(
        self, connection: sa.Connection, run_id: str, run_format: int, first: int
    ) -> Iterator[tuple[int, str | None]]:
        """The positions and records of the steps that may pass, in order. A long record is None."""
        query = sa.select(steps.c.position, if_small(steps.c.body)).where(steps.c.run_id == run_id)
        # Earlier formats have other fields, so all their steps are parsed.
        if run_format == FORMAT:
            query = query.where(*self._conditions())
        query = query.order_by(steps.c.position).limit(_BATCH)
        while True:
            rows = connection.execute(query.where(steps.c.position >= first)).all()
            yield from ((position, body) for position, body in rows)
            if len(rows) < _BATCH:
                return
            first = rows[-1].position + 1

    def _conditions(self) -> Iterator[sa.ColumnElement[bool]]:
        if self.ids:
            yield _begins_with_any({"{" + _field("id", x) for x in self.ids})
        if self.parent_id:
            yield _holds(_field("parent_id", self.parent_id))
        # A PENDING step may have only default values, which are not stored.
        if self.states and State.PENDING not in self.states:
            yield sa.or_(*map(_holds, sorted({text for x in self.states for text in _signs_of(x)})))


def _signs_of(state: State) -> list[str]:
    """The record of a step in this state holds at least one of these texts. See `Step.state`."""
    if state.ended:
        return [_field("phase", phase) for phase, shown in ENDED.items() if shown is state]
    if state is State.PAUSED:
        return [_HAS_A_WAIT]
    working = (phase for phase in Phase if phase not in ENDED and phase not in BEFORE_AN_ATTEMPT)
    return [_HAS_A_WAIT, *(_field("phase", phase) for phase in working)]


def _field(name: str, value: str) -> str:
    return f'"{name}":{pydantic_core.to_json(value).decode()}'


def _holds(text: str) -> sa.ColumnElement[bool]:
    return steps.c.body.contains(text, autoescape=True)


def _begins_with_any(texts: Collection[str]) -> sa.ColumnElement[bool]:
    by_length = defaultdict(list)
    for text in texts:
        by_length[len(text)].append(text)
    return sa.or_(*(sa.func.substr(steps.c.body, 1, length).in_(x) for length, x in by_length.items()))
