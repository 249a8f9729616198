"""Reads one thing that a person is asked: the question, the values at stake and, once it is settled, how."""

from __future__ import annotations

from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from crewline.client import Event, Run, RunView, State, Step, Wait
from crewline.gateway.callers import Caller
from crewline.gateway.event_kinds import ANSWERED, ASKED
from crewline.protocol.errors import NotFound, WaitTimeout
from crewline.protocol.states import EventType
from crewline.v1 import orchestrator_pb2 as pb

_MAX_EARLIER_STEPS = 10
_MAX_STEPS_BACK = 4


@dataclass(frozen=True)
class Outcome:
    """`how` is approved, rejected, answered, expired, cancelled or withdrawn."""

    how: str
    by: str = ""
    time: datetime | None = None
    comment: str = ""


@dataclass(frozen=True)
class Item:
    """One asking of a step's question. A step that is retried or corrected asks anew, under another id."""

    run: Run
    step: Step
    asking: Event | None
    """None if the step has asked nothing."""
    outcome: Outcome | None
    """None while it can be answered."""
    is_latest: bool

    @property
    def wait(self) -> Wait | None:
        return _question_of(self.step) if self.asking and not self.outcome else None

    @property
    def id(self) -> str:
        return self.wait.id if self.wait else str(self.asking.sequence) if self.asking else ""

    @property
    def question(self) -> str:
        return self.wait.message if self.wait else self.asking.message if self.asking else ""

    @property
    def takes_value(self) -> bool:
        return self.asking is not None and self.asking.type == EventType.QUESTION_ASKED

    @property
    def schema(self) -> Any:
        """A question's parameters keep it after the wait has gone."""
        return self.wait.schema if self.wait else (self.step.parameters or {}).get("schema")


@dataclass(frozen=True)
class Stakes:
    """What a person should see before they answer."""

    actor: Step | None
    """The step that acts on the answer, with its parameters."""
    earlier: list[Step]
    """If there is none, the nearest steps before it that gave something."""


def _question_of(step: Step) -> Wait | None:
    return step.wait if step.wait and step.wait.is_question else None


async def read_item(client: Caller, run_id: str, step_id: str, asking_id: str = "") -> Item:
    """The asking with this id, or else the step's latest."""
    run = await _with_steps(client, run_id, [step_id])
    if not run.steps:
        raise NotFound(f"the run {run_id} has no step {step_id!r}")
    step = run.steps[0]
    request = pb.WatchRunRequest(run_id=run_id, step_id=step_id, types=ASKED + ANSWERED, stored_only=True)
    async with aclosing(client.watch(request)) as stream:
        # The step was read first, so later events would disagree with it.
        events = [x async for x in stream if x.sequence <= run.last_sequence]
    askings = [x for x in events if x.type in ASKED]
    if not askings:
        return Item(run, step, None, None, is_latest=True)
    # An asking's id is the sequence number of its event.
    asking = next((x for x in askings if str(x.sequence) == asking_id), askings[-1])
    is_latest = asking is askings[-1]
    following = next((x for x in events if x.sequence > asking.sequence), None)
    if following and following.type in ANSWERED:
        return Item(run, step, asking, _outcome_of(asking, following), is_latest)
    if is_latest and (wait := _question_of(step)) and not _child_that_asks(wait):
        return Item(run, step, asking, None, is_latest)
    if is_latest and isinstance(step.error, WaitTimeout):
        return Item(run, step, asking, Outcome("expired", time=step.end_time), is_latest)
    how = "cancelled" if is_latest and run.state is State.CANCELLED else "withdrawn"
    return Item(run, step, asking, Outcome(how), is_latest)


async def find_in_child(client: Caller, step: Step) -> tuple[str, str] | None:
    """The run and the step that really ask, if this step only shows its child workflow's question."""
    wait = _question_of(step)
    if not (wait and (run_id := _child_that_asks(wait))):
        return None
    request = pb.GetRunRequest(run_id=run_id, view=RunView.STEPS.wire, states=[State.PAUSED.wire])
    child, _ = await client.read_run(request)
    return next(((run_id, x.id) for x in child.steps if x.wait and f"{run_id}.{x.wait.id}" == wait.id), None)


async def read_stakes(client: Caller, item: Item) -> Stakes:
    run_id, step = item.run.run_id, item.step
    # The parameters of a question are only its words and its schema. A skill's own question is a step below it.
    if step.parameters and not item.takes_value:
        return Stakes(step, [])
    while step.parent_id:
        step = (await _with_steps(client, run_id, [step.parent_id])).steps[0]
        if step.skill and step.parameters:
            return Stakes(step, [])
    needs = step.needs
    for _ in range(_MAX_STEPS_BACK):
        if not needs:
            break
        before = (await _with_steps(client, run_id, needs[:_MAX_EARLIER_STEPS])).steps
        if earlier := [x for x in before if x.result is not None]:
            return Stakes(None, earlier)
        needs = list(dict.fromkeys(name for x in before for name in x.needs))
    return Stakes(None, [])


def _child_that_asks(wait: Wait) -> str:
    """In a parent, a question's id begins with that of the run that asks it."""
    return wait.id.rpartition(".")[0]


async def _with_steps(client: Caller, run_id: str, step_ids: list[str]) -> Run:
    run, _ = await client.read_run(pb.GetRunRequest(run_id=run_id, step_ids=step_ids))
    return run


def _outcome_of(asking: Event, answer: Event) -> Outcome:
    by = answer.data.get("by", "")
    if answer.type == EventType.QUESTION_ANSWERED:
        return Outcome("answered", by, answer.time)
    how = "approved" if answer.data["approved"] else "rejected"
    # The message is "HOW by NAME: QUESTION (COMMENT)".
    _, _, comment = answer.message.partition(f"{by}: {asking.message} (")
    return Outcome(how, by, answer.time, comment.removesuffix(")"))
