"""The responses that a step has paid for, kept in a checkpoint of their own.

Two rules hold in a replay. A response is given back only for the request that it answered. And an approval holds
only for the responses that the skill had when it asked for that approval.
"""

from __future__ import annotations

import asyncio
import hashlib
from collections import Counter
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from itertools import chain
from typing import Any
from weakref import WeakKeyDictionary

from pydantic import BaseModel

from crewline.sdk import SkillContext

CHECKPOINT = "crewline.model"

_ASKED_AGAIN = "(Asked again: the model's answer has changed. This is version {}.)"

_Received = dict[str, list[str]]
"""What a skill has got from the model: for each conversation, the ids of its responses and then how it ended."""


class Exchange(BaseModel):
    """One response of the model, and what it answered."""

    id: str
    request: str | None
    """The digest of the tools' results and the corrections that it answered. None fits any."""
    response: str
    """JSON text, since a checkpoint's depth is limited and a tool's arguments may have any."""
    was_fitted: bool = False
    """Its cap was lowered to what the budget had left."""
    count: dict[str, int] = {}
    """The provider's count of the whole request, by that request's digest."""
    skill_calls: int = 0
    """Such calls may have had effects, so it and the responses before it are replayed whatever the tools now say."""
    failed_calls: dict[str, str] = {}
    """What the model was told of each call that failed, by its key. The orchestrator would make the call again."""


class Turn(BaseModel):
    """A prompt and its answer, as a history keeps them."""

    prompt: str
    answer: str
    count: dict[str, int] = {}
    """As in the Exchange that answered the prompt."""


class Conversation(BaseModel):
    """The saved responses to one question, in order."""

    key: str
    label: str
    exchanges: list[Exchange] = []
    skills: str = ""
    """The digest of the list of skills that the model was offered."""
    discarded: bool = False
    """If set, the next attempt asks again, from the first response that no approval or effect rests on."""
    uncounted: int = 0
    """How many responses came before it was last discarded. They do not count towards the limit on requests."""


class _Saved(BaseModel):
    """The content of the checkpoint."""

    conversations: dict[str, Conversation] = {}
    """By the digest of the question, and how often the attempt had asked it."""
    approvals: dict[str, list[_Received]] = {}
    """By the digest of an approval's question: for each version of it, what the skill had got from the model."""
    repeated: set[str] = set()
    """Questions that were asked both before and after a checkpoint of the skill's own."""
    skill_lists: dict[str, str] = {}
    """The orchestrator's descriptions of skills as JSON text, by their digest."""
    turns: dict[str, dict[str, Turn]] = {}
    """What the step has added to each history, by the key of the conversation."""
    by_label: dict[str, list[str]] = {}
    """Responses that version 0.1.0 saved, by label and count, and that no question has claimed yet."""


class ReplayLog:
    """The saved responses as one attempt sees them. All the sessions that the attempt opens share it."""

    def __init__(self, ctx: SkillContext) -> None:
        self._saved = _load(ctx)
        own = {name: state for name, state in ctx.last_checkpoints.items() if name != CHECKPOINT}
        self._start = digest(ctx.last_checkpoint, sorted(own.items()))
        self._repeated_earlier = frozenset(self._saved.repeated)
        # A skill with no checkpoint of its own starts from the top, so it should ask every saved question again.
        can_skip = ctx.last_checkpoint is not None or own
        self._expected = {} if can_skip else {key: x.label for key, x in self._saved.conversations.items()}
        if not can_skip:
            self._saved.turns.clear()
        self.skill_lists, self.turns = self._saved.skill_lists, self._saved.turns
        self._uses = Counter[str]()
        self._checkpoints_before: dict[str, int] = {}
        self._received: _Received = {}
        self._asked: dict[str, dict[int, _Received]] = {}
        """For each approval's question, the versions that this attempt has asked, and what it had got by then."""
        self._saving = asyncio.Lock()
        for conversation in self._saved.conversations.values():
            if conversation.discarded:
                self._drop_discarded(conversation)

    async def open(self, ctx: SkillContext, label: str, question: str) -> Conversation:
        """The conversation for this question's digest. Append to its exchanges, and then `save`."""
        checkpoints = ctx.checkpoints_saved.total() - ctx.checkpoints_saved[CHECKPOINT]
        if self._checkpoints_before.setdefault(question, checkpoints) != checkpoints:
            self._saved.repeated.add(question)
        self._uses[question] += 1
        # The checkpoint may let the skill skip some of the repeats, so their count means the same only in
        # attempts that start from the same checkpoint.
        start = self._start if question in self._repeated_earlier else ""
        key = digest(question, self._uses[question], start)
        self._expected.pop(key, None)
        self._received[key] = []
        if key in self._saved.conversations:
            return self._saved.conversations[key]
        conversation = self._saved.conversations[key] = Conversation(
            key=key, label=label, exchanges=self._claim_by_label(label)
        )
        if label in self._expected.values():
            await ctx.log(
                f"The question {label!r} differs from that of an earlier attempt, so the model is asked again."
                " If the difference does not matter, give `ask` a `key`."
            )
        return conversation

    def note_received(self, conversation: Conversation, outcome: str) -> None:
        """The skill got this response, answer or failure, so its later approvals may rest on it."""
        self._received[conversation.key].append(outcome)

    def is_approved(self, conversation: Conversation, exchange: Exchange) -> bool:
        """Whether a person was asked for an approval that may rest on this response."""
        versions = chain.from_iterable(self._saved.approvals.values())
        return any(exchange.id in given.get(conversation.key, ()) for given in versions)

    async def bind_approval(self, ctx: SkillContext, question: str, once: bool) -> str:
        """The question to ask: as it is, or reworded if it was asked before about other responses.

        The orchestrator matches answers to a repeated question by their order. So a repeat that follows new
        responses gets a version of its own, or its answer would not be bound to those responses.
        """
        versions = self._saved.approvals.setdefault(digest(question), [])
        asked = {} if once else self._asked.setdefault(question, {})
        repeated = (n for n, given in asked.items() if given == self._received)
        fitting = (
            n
            for n, given in enumerate(versions)
            if n not in asked and not _has_replaced_response(given, self._received)
        )
        index = next(chain(repeated, fitting), len(versions))
        asked[index] = deepcopy(self._received)
        if index == len(versions):
            versions.append(asked[index])
            await self.save(ctx)
        return f"{_ASKED_AGAIN.format(index + 1)} {question}" if index else question

    async def discard(self, ctx: SkillContext, conversations: Iterable[Conversation]) -> None:
        if chosen := [x for x in conversations if x.exchanges]:
            for conversation in chosen:
                conversation.discarded = True
            await self.save(ctx)

    async def save(self, ctx: SkillContext) -> None:
        async with self._saving:
            state = self._saved.model_dump(mode="json", exclude_defaults=True)
            await ctx.checkpoint(state, name=CHECKPOINT, files=False)

    def _drop_discarded(self, conversation: Conversation) -> None:
        """Keep all up to the last call that did not fail. A model that was asked anew might repeat its effect."""
        numbered = list(enumerate(conversation.exchanges, 1))
        kept = max((n for n, x in numbered if x.skill_calls > len(x.failed_calls)), default=0)
        conversation.exchanges = [x for n, x in numbered if n <= kept or self.is_approved(conversation, x)]
        conversation.discarded, conversation.uncounted = False, kept

    def _claim_by_label(self, label: str) -> list[Exchange]:
        names = (name for name in self._saved.by_label if name.rpartition("#")[0] == label)
        responses = self._saved.by_label.pop(next(names, ""), [])
        return [Exchange(id=digest(x), request=None, response=x) for x in responses]


_replay_logs: WeakKeyDictionary[SkillContext, ReplayLog] = WeakKeyDictionary()


def replay_log_of(ctx: SkillContext) -> ReplayLog:
    if ctx not in _replay_logs:
        replay_log = _replay_logs[ctx] = ReplayLog(ctx)
        ctx.approval_hooks.append(partial(replay_log.bind_approval, ctx))
    return _replay_logs[ctx]


def digest(*values: Any) -> str:
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:24]


def _has_replaced_response(then: _Received, now: _Received) -> bool:
    """Whether `now` has another response in the place of one of `then`.

    Merely having fewer or more does not count: a checkpoint may leave a replay with fewer, and parallel work
    with more.
    """
    if any(x != y for key in then.keys() & now.keys() for x, y in zip(then[key], now[key], strict=False)):
        return True
    return any(then[key] for key in then.keys() - now.keys()) and any(
        now[key] for key in now.keys() - then.keys()
    )


def _load(ctx: SkillContext) -> _Saved:
    state = ctx.last_checkpoints.get(CHECKPOINT) or {}
    # The form of version 0.1.0, whose runs may still be open.
    if "responses" in state:
        return _Saved(by_label=state["responses"])
    return _Saved.model_validate(state)
