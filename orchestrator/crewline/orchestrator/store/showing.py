"""Reading a run in order to show it. What cannot be read, or would make a reply too large, is named in its place."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

import pydantic_core
import sqlalchemy as sa

from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Run, Unreadable
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.store import formats, reading
from crewline.orchestrator.store.reading import PAGE_BYTES, RUN_ID, SMALL_ROW_BYTES, if_small
from crewline.orchestrator.store.step_filter import StepFilter
from crewline.orchestrator.store.tables import FORMAT, documents, runs, steps
from crewline.protocol import limits
from crewline.protocol.states import RunView

# Enough for a run at its limit, with each result repeated in a `for_each` step's list, and for its undos.
_MAX_SHOWN_BYTES = 5 * limits.RUN_SIZE.value // 2
_RESULT, _SUMMARY, _PLAN = -1, -2, -3
_FIRST, _END = sa.bindparam("first", type_=sa.Integer), sa.bindparam("end", type_=sa.Integer)

# One statement, so that PostgreSQL too reads the run and its steps as of one moment. A long step may be newer,
# and so may those that a filter chooses.
# Each row has a step's position or, below zero, a document's. The record's is its format, less 1,000.
_RECORD_OFFSET = 1000
_ROWS = sa.union_all(
    sa.select((runs.c.format - _RECORD_OFFSET).label("position"), runs.c.body).where(runs.c.id == RUN_ID),
    sa.select(sa.case((documents.c.name == "result", _RESULT), else_=_SUMMARY), documents.c.body).where(
        documents.c.run_id == RUN_ID,
        documents.c.name.in_(["result", "summary"]),
        sa.bindparam("with_values", type_=sa.Boolean),
    ),
    sa.select(sa.literal(_PLAN), documents.c.body).where(
        documents.c.run_id == RUN_ID, documents.c.name == "plan", sa.bindparam("with_plan", type_=sa.Boolean)
    ),
    sa.select(steps.c.position, if_small(steps.c.body)).where(
        steps.c.run_id == RUN_ID, steps.c.position >= _FIRST, steps.c.position <= _END
    ),
)


@dataclass(frozen=True)
class Page:
    first: int = 0
    """The position of its first step."""
    size: int = 0
    """0 is for all the steps."""
    only: StepFilter = field(default_factory=StepFilter)
    steps_only: bool = False

    @property
    def has_run_values(self) -> bool:
        """Whether it holds the run's inputs, result and summary."""
        return self.first == 0 and not self.steps_only


@dataclass(slots=True)
class ShownStep:
    """Its values are JSON, or None where they are left out."""

    step: Step
    result: str | None = None
    unmasked_parameters: str | None = None
    parameters: str | None = None
    """Filled in when the run is masked."""


@dataclass
class ShownRun:
    record: Run
    steps: list[ShownStep] = field(default_factory=list)
    result: str | None = None
    summary: str | None = None
    unmasked_plan: str | None = None
    inputs: str | None = None
    """Filled in when the run is masked."""
    omissions: list[str] = field(default_factory=list)
    """What is stored and is not here, and why."""
    size: int = 0
    next_position: int | None = None


class _Changed(Exception):
    """A step has let go of a payload since its record was read."""


def read(connection: sa.Connection, run_id: str, view: RunView, page: Page) -> ShownRun:
    if view is RunView.BASIC:
        return ShownRun(reading.read_record(connection, run_id))
    try:
        return _read(connection, run_id, view, page, strict=True)
    except _Changed:
        return _read(connection, run_id, view, page, strict=False)


def _read(connection: sa.Connection, run_id: str, view: RunView, page: Page, *, strict: bool) -> ShownRun:
    # The steps that a filter chooses are read afterwards.
    end = -1 if page.only else page.first + page.size if page.size else 2**31 - 1
    # The plan holds the inputs, and says which parameters are secret.
    with_parameters, with_results = view in (RunView.FULL, RunView.PARAMETERS), view is RunView.FULL
    with_plan = page.has_run_values or with_parameters
    rows = connection.execute(
        _ROWS,
        {
            "run_id": run_id,
            "first": page.first,
            "end": end,
            "with_plan": with_plan,
            "with_values": page.has_run_values,
        },
    )
    bodies: dict[int, str | None] = {row.position: row.body for row in rows}
    if not bodies:
        raise reading.no_run(run_id)
    run_format = min(bodies) + _RECORD_OFFSET
    reading.check_format(run_id, run_format)
    record = reading.read_record(connection, run_id, bodies[min(bodies)])
    shown = ShownRun(
        record, result=bodies.get(_RESULT), summary=bodies.get(_SUMMARY), unmasked_plan=bodies.get(_PLAN)
    )
    shown.size = sum(len(x or "") for x in (shown.result, shown.summary))
    candidates = (
        page.only.candidates(connection, run_id, run_format, page.first)
        if page.only
        else ((at, bodies.pop(at)) for at in sorted(x for x in bodies if 0 <= x < end))
    )
    if not page.only and end in bodies:
        shown.next_position = end
    left_out = []
    for step, length in _parse_steps(connection, shown, run_format, candidates):
        if page.only.none_pass_from(step):
            break
        if not page.only.passes(step):
            continue
        if page.size and shown.steps and (len(shown.steps) == page.size or shown.size > PAGE_BYTES):
            shown.next_position = step.position
            break
        size = sum(x.size for x in (with_results and step.result, with_parameters and step.parameters) if x)
        shown.size += min(length, SMALL_ROW_BYTES) + size
        shown.steps.append(entry := ShownStep(step))
        if shown.size > _MAX_SHOWN_BYTES and size > SMALL_ROW_BYTES:
            left_out.append(step.id)
        elif with_parameters and (
            missing := _read_values(connection, run_id, entry, with_result=with_results)
        ):
            if strict:
                raise _Changed
            shown.omissions.append(f"the {missing} of {step.id} cannot be read from the database")
        for payload in step.payloads():
            payload.loaded = payload.inline = None
    if left_out:
        shown.omissions.append(
            f"the run is too large for one reply, so the results of {len(left_out):,} steps, "
            f"from {left_out[0]} on, are left out; read it in pages"
        )
    return shown


def _parse_steps(
    connection: sa.Connection, shown: ShownRun, run_format: int, rows: Iterable[tuple[int, str | None]]
) -> Iterator[tuple[Step, int]]:
    """Each step, with the length of its record. One that cannot be read becomes an omission."""
    run_id, workflow = shown.record.id, None
    try:
        workflow = None if run_format == FORMAT else reading.read_plan(connection, run_id).workflow
    except Unreadable as error:
        shown.omissions.append(error.message)
    for position, small in rows:
        body = small or reading.read_long_step(connection, run_id, position)
        parse = partial(formats.read_step, position=position, run_format=run_format, workflow=workflow)
        try:
            yield reading.parse(parse, body, f"step {position + 1}", run_id), len(body)
        except Unreadable as error:
            shown.omissions.append(error.message)


def _read_values(connection: sa.Connection, run_id: str, shown: ShownStep, *, with_result: bool) -> str:
    """Returns the name of a value that is missing, if one is."""

    def read(payload: Payload) -> str | None:
        if payload.is_loaded:
            return pydantic_core.to_json(payload.value).decode()
        return reading.read_payload(connection, run_id, payload.key)

    step = shown.step
    shown.unmasked_parameters = read(step.parameters) if step.parameters else None
    if with_result:
        # A failed step's result is what its skill had found.
        shown.result = read(
            step.result or Payload(0, step.error.result if step.error and step.ended else None)
        )
        if shown.result is None:
            return "result"
    return "parameters" if step.parameters and shown.unmasked_parameters is None else ""
