"""Earlier prompts and answers, kept under a context key so that a session's runs share them."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from itertools import takewhile

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from crewline.protocol.errors import ContextInvalid
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext

from ._replay_log import Conversation, Turn, replay_log_of

_TURNS = TypeAdapter(list[Turn])
_LEFT_OUT = " [...] "
# Each turn counts as at least this long, which bounds their number.
_MIN_TURN_CHARACTERS = 100


class History:
    """The turns that the context had when the attempt began, and then those that the step has added.

    The added ones are in the replay log too, since a checkpoint may let a later attempt skip their questions.
    """

    def __init__(self, ctx: SkillContext, key: str, max_characters: int) -> None:
        if key not in ctx.context:
            # The skill would get no earlier turns, and then overwrite them.
            raise ContextInvalid(
                f"the skill does not declare the context key {key}, which is to hold its history",
                suggested_fix=f'Declare it with @agent.skill(optional_context=["{key}"]).',
            )
        try:
            self._earlier = _TURNS.validate_python([] if ctx.context[key] is None else ctx.context[key])
        except ValidationError:
            raise ContextInvalid(
                f"the context key {key} holds something other than a history",
                suggested_fix="Use another key, or give this one a list of objects with `prompt` and `answer`.",
            ) from None
        self._ctx = ctx
        self._key = key
        self._max_characters = max_characters
        self._replay_log = replay_log_of(ctx)
        self._added = self._replay_log.turns.setdefault(key, {})

    def before(self, conversation: Conversation) -> list[Turn]:
        keys = takewhile(lambda key: key != conversation.key, self._added)
        return self._newest([*self._earlier, *(self._added[key] for key in keys)])

    async def add(self, conversation: Conversation, prompt: str, answer: object) -> None:
        text = answer if isinstance(answer, str) else to_json(answer, fallback=str).decode()
        count = conversation.exchanges[0].count
        turn = Turn(prompt=self._as_kept(prompt), answer=self._as_kept(text), count=count)
        if self._added.get(conversation.key) != turn:
            self._added[conversation.key] = turn
            await self._replay_log.save(self._ctx)
        turns = self._newest([*self._earlier, *self._added.values()])
        self._ctx.update_context(self._key, _TURNS.dump_python(turns, exclude_defaults=True))

    def _newest(self, turns: Iterable[Turn]) -> list[Turn]:
        """Whenever the turns pass the limit, drop the oldest until half of it is left.

        Most requests then start with the one before them, so the provider's cache and its count still apply.
        """
        kept, total = deque[Turn](), 0
        for turn in turns:
            kept.append(turn)
            total += _size(turn)
            if total > self._max_characters:
                while total > self._max_characters // 2 and len(kept) > 1:
                    total -= _size(kept.popleft())
        return list(kept)

    def _as_kept(self, text: str) -> str:
        """The text, masked, and without its middle if it alone would push out most of the history."""
        # Some providers refuse a blank message.
        text, end = mask(text) if text.strip() else _LEFT_OUT.strip(), self._max_characters // 6
        return f"{text[:end]}{_LEFT_OUT}{text[len(text) - end :]}" if len(text) > 2 * end else text


def _size(turn: Turn) -> int:
    return max(len(turn.prompt) + len(turn.answer), _MIN_TURN_CHARACTERS)
