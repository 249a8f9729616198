"""The stored record of one step."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated

from pydantic import Field

from crewline.orchestrator.core import family, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.records import Failure
from crewline.orchestrator.workflow.definition import Action, Node
from crewline.protocol.payloads import JsonObject
from crewline.protocol.spellings import Spellings
from crewline.protocol.states import State


class Kind(StrEnum):
    """A step's part in its run."""

    SKILL = "skill"
    """A step of the workflow that does its `action` once."""
    FOR_EACH = "for_each"
    REPEAT = "repeat"
    ITEM = "item"
    """Of a `for_each` step, or a round of a `repeat` step."""
    CALL = "call"
    FALLBACK = "fallback"
    RECOVER = "recover"
    UNDO = "undo"
    APPROVAL = "approval"
    """A finished step's question, which a retry with corrections asks again."""


PLANNED = frozenset({Kind.SKILL, Kind.FOR_EACH, Kind.REPEAT})
"""The kinds of step that the workflow names."""
PLANNED_OR_ITEM = PLANNED | {Kind.ITEM}
UNDOABLE = frozenset({Kind.SKILL, Kind.ITEM, Kind.FALLBACK})
"""The kinds of step whose skill's effect an `undo` takes back."""


def planned_kind(node: Node) -> Kind:
    return Kind.REPEAT if node.repeat else Kind.SKILL if node.for_each is None else Kind.FOR_EACH


class Phase(StrEnum):
    NEW = "new"
    """Its turn has not come."""
    PREPARING = "preparing"
    """Its condition, parameters and question are being evaluated, or the question is being asked."""
    READY = "ready"
    """Its parameters are fixed, and it needs an attempt."""
    RUNNING = "running"
    STOPPING = "stopping"
    """Its attempt no longer counts, and its skill or its nested calls are cleaning up."""
    WAITING = "waiting"
    """Its action is to wait: for a time, a signal, an answer or a child workflow."""
    EXPANDED = "expanded"
    """It has items."""
    RECOVERING = "recovering"
    FALLING_BACK = "falling_back"
    MERGING = "merging"
    """It has its result. Its files and context are yet to become the run's."""
    COMPLETED = "completed"
    FAILED = "failed"
    CANCELLED = "cancelled"


ENDED = {Phase.COMPLETED: State.COMPLETED, Phase.FAILED: State.FAILED, Phase.CANCELLED: State.CANCELLED}
BEFORE_AN_ATTEMPT = frozenset({Phase.NEW, Phase.PREPARING, Phase.READY})


@dataclass(frozen=True, slots=True)
class Saved:
    """What a step's next attempt starts from."""

    states: dict[str, Payload] = field(default_factory=dict)
    """The skill's checkpoints by name. The unnamed one is under ""."""
    snapshot: str | None = None
    merged_calls: tuple[str, ...] = ()
    """The calls whose changes `snapshot` already holds."""
    finished_calls: tuple[str, ...] = ()
    """The calls that had returned. Their gaps and context updates count when the step completes."""
    gaps: tuple[str, ...] = ()
    context_updates: dict[str, Payload] = field(default_factory=dict)
    partials: int = 0
    """How many partial results the skill had sent."""
    first_state: str = ""
    """The digest of the first checkpoint that could let the skill skip work."""


NOTHING_SAVED = Saved()


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Step:
    """Only `RunState` changes one, so no change can be left unstored. It is small: a run may have 10,000."""

    # What it is.
    id: str
    position: Annotated[int, Field(exclude=True)] = 0
    skill: str
    kind: Kind = Kind.SKILL
    action: Action = "skill"
    """With any other, it has no `skill`."""
    workflow: str = ""
    timeout: float | None = None
    """For a workflow that a skill runs."""
    inherited: bool = False
    """Its effect belongs to a run that has completed or has been forked, and is never undone."""
    spent: bool = False
    """For a skill's wait, the skill has had the answer and has then saved a checkpoint."""
    child: family.Account | None = None
    parent_id: str = ""
    needs: Sequence[str] = ()
    index: int = 0
    item: Payload | None = None
    item_as_typed: Spellings | None = None
    item_count: int | None = None
    earlier_rounds: int = 0
    """The rounds of `repeat` that had used up its `max` before a retry. They do not count again."""
    call_key: str = ""
    has_former_key: bool = False
    """A call that was stored when the SDK wrote sets in any order and models in their output form."""
    caller_attempt: int = 0
    owner_generation: int | None = None
    """For a fallback or an undo, the generation of the step that it belongs to."""

    # Where it stands.
    phase: Phase = Phase.NEW
    wait: waits.Wait | None = None
    progress: float = 0
    started_at: float | None = None
    ended_at: float | None = None

    # What it is given.
    generation: int = 0
    """Part of the idempotency key. It grows when the step is undone, or given other parameters or files."""
    parameters: Payload | None = None
    """Fixed when first evaluated, so that every attempt and the approval are about the same values."""
    parameters_digest: str = ""
    unset_fields: JsonObject | None = None
    corrections: JsonObject | None = None
    """Parameters that a person gave when retrying."""
    removed: Sequence[str] = ()
    """Parameters that a person left out when retrying."""
    correction_note: str = ""
    """Added to its question, where that would not show what a retry has changed."""
    approvals: tuple[waits.Approval, ...] = ()
    answered_by: str = ""
    context_keys: Sequence[str] = ()
    context_read_at: int = 0
    """The run's last sequence number when the step read the context."""
    base_snapshot: str | None = None
    """The files that it started from."""
    previous_base: str | None = None
    """The files of the try before a retry. If it now starts from others, it gets a new idempotency key."""
    repaired_snapshot: str | None = None
    """Its starting files, as its recoveries have changed them."""

    # Its attempts.
    attempts: int = 0
    failures: int = 0
    """The attempts that count against the retry policy."""
    losses: int = 0
    """How often its agent died or was blocked under it. Such a step is kept apart from others."""
    hand_backs: int = 0
    recoveries: int = 0
    queued_at: float | None = None
    resuming: bool = False
    """Its last attempt was suspended, and the next one keeps that number."""
    unfinished: bool = False
    """An attempt has begun and has no known outcome, so even a failing run finishes it."""
    reply_lost: bool = False
    """An attempt was cut off by a crash or a lost agent, and the skill has not said since how far it got."""
    # With a plain default, pydantic would make a deep copy of it for each step that it reads.
    saved: Saved = field(default_factory=lambda: NOTHING_SAVED)
    partials_sent: int = 0
    first_partial: str = ""
    """The digest of its first partial result."""
    tokens_used: int = 0

    # What came of it.
    result: Payload | None = None
    error: Failure | None = None
    skipped: bool = False
    fell_back: bool = False
    """It was its fallback that had the effect."""
    gaps: tuple[str, ...] = ()
    lasting_gaps: tuple[str, ...] = ()
    """These name effects whose undos can never run. No retry clears them."""
    context_updates: Mapping[str, Payload] | None = None
    snapshot: str | None = None
    """Its files at its end."""
    failed_snapshot: str = ""
    """The files that its last attempt failed with, if that asked for them to be kept."""
    succeeded_at: int = 0
    """The sequence number at which its skill had its effect, or 0. From then on its undo is owed."""
    undo: str = ""
    """From then on, that undo's skill, or "workflow" for a child's own undos. It is only for showing."""
    undo_parameters: Payload | None = None
    """Evaluated in advance, from a result that was too large for the run to keep."""

    @property
    def ended(self) -> bool:
        return self.phase in ENDED

    @property
    def state(self) -> State:
        """As the API shows it."""
        if self.phase in ENDED:
            return ENDED[self.phase]
        if waits.is_for_an_answer(self.wait):
            return State.PAUSED
        if self.started_at and isinstance(self.wait, waits.Resume | waits.Budget):
            return State.PAUSED
        is_between_attempts = self.phase in BEFORE_AN_ATTEMPT and not isinstance(self.wait, waits.Children)
        return State.PENDING if is_between_attempts else State.RUNNING

    @property
    def own_snapshot(self) -> str:
        """The files that its next try gets: those that it started from, as its checkpoint or a recovery left them."""
        return (self.base_snapshot or "") if self.saved.snapshot is None else self.saved.snapshot

    def idempotency_key(self, run_id: str) -> str:
        return f"{run_id}/{self.id}" + (f"@{self.generation}" if self.generation else "")

    def payloads(self) -> Iterator[Payload]:
        yield from filter(None, (self.item, self.parameters, self.result, self.undo_parameters))
        for named in (self.saved.states, self.saved.context_updates, self.context_updates):
            if named:
                yield from named.values()

    def snapshots(self) -> Iterator[str]:
        own = (self.base_snapshot, self.repaired_snapshot, self.snapshot, self.failed_snapshot)
        return filter(None, (*own, self.saved.snapshot))


def gaps_of(steps: Iterable[Step]) -> list[str]:
    """A call's gaps count only through its caller."""
    counted = (step for step in steps if step.kind is not Kind.CALL)
    return list(dict.fromkeys(gap for step in counted for gap in (*step.lasting_gaps, *step.gaps)))
