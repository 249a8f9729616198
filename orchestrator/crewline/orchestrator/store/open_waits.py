"""Reading what waits for a person, in all runs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache, partial

import sqlalchemy as sa

from crewline.orchestrator.core import waits
from crewline.orchestrator.core.records import Run, Unreadable
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.store import formats, reading
from crewline.orchestrator.store.reading import PAGE_BYTES
from crewline.orchestrator.store.tables import FORMAT, WHOLE_RUN, open_waits, runs
from crewline.protocol.errors import NotFound
from crewline.protocol.states import State

WaitCursor = tuple[float, str, int]
"""A wait's place in the list: since when, in which run, and at which step's position."""

ORDER = (open_waits.c.since, open_waits.c.run_id, open_waits.c.position)
_ANY = sa.true()


@dataclass(frozen=True)
class OpenWait:
    run: Run
    step: Step | None
    """None if the run as a whole waits."""
    since: float

    @property
    def cursor(self) -> WaitCursor:
        return self.since, self.run.id, self.step.position if self.step else WHOLE_RUN

    @property
    def kind(self) -> str:
        return self._asked.kind if self._asked else "repair" if self.run.held_for_repair else "budget"

    @property
    def message(self) -> str:
        return self._asked.question if self._asked else why_held(self.run)

    @property
    def key(self) -> str:
        """Tells it from every other wait of its run, earlier and later ones included."""
        return f"{self.cursor[2]}:{self._asked.id if self._asked else self.since}"

    @property
    def _asked(self) -> waits.Approval | waits.Question | None:
        wait = self.step and self.step.wait
        return wait if isinstance(wait, waits.Approval | waits.Question) else None


def why_held(run: Run) -> str:
    """What a person must do for the run as a whole: repair it, or raise its budget."""
    if run.held_for_repair and run.error:
        return f"{run.error.code}: {run.error.message[:2000]}"
    return f"a budget of {run.token_budget_needed:,} tokens"


def is_held(run: Run) -> bool:
    """Whether the run as a whole waits for a person: for more tokens, or for a repair."""
    return run.state is State.PAUSED and (run.held_for_repair or (run.paused and run.token_budget_needed > 0))


def read_page(
    connection: sa.Connection, size: int, after: WaitCursor | None, condition: sa.ColumnElement[bool] = _ANY
) -> tuple[list[OpenWait], WaitCursor | None]:
    """The oldest waits, and where the next page begins if there is one."""
    run_format = sa.select(runs.c.format).where(runs.c.id == open_waits.c.run_id).scalar_subquery()
    query = sa.select(*ORDER, run_format).where(condition).order_by(*ORDER).limit(size + 1)
    rows = connection.execute(query.where(sa.tuple_(*ORDER) > after) if after else query).all()
    record, plan = (
        cache(partial(reading.read_record, connection)),
        cache(partial(reading.read_plan, connection)),
    )
    found, length = list[OpenWait](), 0
    for number, (since, run_id, position, stored_format) in enumerate(rows):
        if number == size or length > PAGE_BYTES:
            return found, after
        after = since, run_id, position
        try:
            run, step = record(run_id), None
            if position != WHOLE_RUN and stored_format <= FORMAT:
                workflow = None if stored_format == FORMAT else plan(run_id).workflow
                read = partial(
                    formats.read_step, position=position, run_format=stored_format, workflow=workflow
                )
                body = reading.read_long_step(connection, run_id, position)
                step = reading.parse(read, body, f"step {position + 1}", run_id)
                length += len(body)
        except (NotFound, Unreadable):
            continue
        # The wait may have ended since the query.
        if (
            is_held(run)
            if position == WHOLE_RUN
            else step and isinstance(step.wait, waits.Approval | waits.Question) and not run.state.ended
        ):
            found.append(OpenWait(run, step, since))
            length += len(run.model_dump_json())
    return found, None
