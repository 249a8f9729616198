"""The library's public functions. Nothing here imports pydantic-ai before a session opens."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeVar

from crewline.config.settings import Settings
from crewline.protocol.errors import CrewlineError
from crewline.sdk import SkillContext

from ._errors import ModelError
from ._history import History
from ._options import Options, Sampling, checked_sampling
from ._replay_log import Conversation, digest, replay_log_of

if TYPE_CHECKING:
    from ._provider import Connection

T = TypeVar("T")

stand_ins: list[Connection] = []
"""The scripted models of tests. The last one takes the place of the configured model."""


def name() -> str | None:
    """This agent's model, as "provider:name"."""
    return stand_ins[-1].name if stand_ins else Settings.load().model


class Chat:
    """Asks the agent's model. `session` makes one."""

    def __init__(self, ctx: SkillContext, connection: Connection) -> None:
        self.name = connection.name
        self._ctx = ctx
        self._connection = connection
        self._replay_log = replay_log_of(ctx)
        self._conversations: list[Conversation] = []
        self._failed: list[Conversation] = []

    async def ask(
        self,
        label: str,
        instructions: str,
        prompt: str,
        *,
        output: type[T],
        tools: Sequence[Callable[..., Any]] = (),
        skills: Sequence[str] = (),
        check: Callable[[T], object] | None = None,
        stream: bool = False,
        history: str = "",
        settings: Sampling | None = None,
        key: str = "",
        max_requests: int | None = None,
        max_corrections: int = 2,
        max_output_tokens: int = 8192,
        max_history_characters: int = 50_000,
    ) -> T:
        """Hold one conversation, and return its answer. Without `history` it knows nothing of earlier ones.

        label: names the question in the checkpoint and in spans. The same in every attempt.
        output: `str`, or a type that pydantic can validate.
        tools: typed functions or methods, plain or async, described by their docstrings. They run one at a
            time, plain ones in a thread. The model is told of an exception, and goes on.
        skills: names and patterns, such as "mail/*", of skills that the model may call. "*" is all that the agent's
            `may_call` allows. Each call is a nested call, and those of one response run in parallel.
        check: gets each answer of the right type, and raises `Retry` to refuse it. Plain (it runs in a
            thread) or async.
        stream: show the model's words to the run's watchers as they are written.
        history: a context key from the skill's `optional_context`. The model is shown the prompts and answers
            that it holds, and this prompt and its answer are added.
        settings: `temperature` and the like.
        key: stands for the instructions and the prompt when a later attempt looks for this question's saved
            answer. Give one if they differ between attempts in a way that does not matter, as with the time.
        max_requests: how many responses it may take in all, with those that call tools: 5, or 20 with skills.
        max_corrections: how often an answer that is invalid, refused or cut off is asked for again.
        max_output_tokens: the cap of one response. It is raised if the model's thinking uses it up.
        max_history_characters: beyond this, the history's oldest turns are dropped.
        """
        from ._conversation import converse
        from ._replaying import ReplayingModel
        from ._skills import SkillCalls, describe_skills
        from ._tools import Tools

        ctx, patterns = self._ctx, [skills] if isinstance(skills, str) else list(skills)
        sampling = checked_sampling(settings or {})
        past = History(ctx, history, max_history_characters) if history else None
        names = [getattr(x, "__name__", "") for x in (output, *tools)]
        question = digest(label, key or (instructions, prompt), [*names, *patterns, *filter(None, [history])])
        conversation = await self._replay_log.open(ctx, label, question)
        self._conversations.append(conversation)
        options = Options(
            max_requests=(20 if patterns else 5) if max_requests is None else max_requests,
            max_corrections=max_corrections,
            max_output_tokens=max_output_tokens,
            settings=sampling,
            stream=stream,
            history=past.before(conversation) if past else [],
        )
        connection = self._connection.for_tools() if tools or patterns else self._connection
        replaying = ReplayingModel(connection, ctx, conversation, options)
        try:
            offered = await describe_skills(ctx, conversation, patterns)
            toolset = Tools(tools, offered, SkillCalls(ctx, conversation, lambda: replaying.last_exchange))
            answer = await converse(replaying, instructions, prompt, output, toolset, check)
        except BaseException as error:
            self._replay_log.note_received(conversation, "failed")
            if isinstance(error, ModelError) and error.is_beyond_model:
                self._failed.append(conversation)
            raise
        self._replay_log.note_received(conversation, "answered")
        if past:
            await past.add(conversation, prompt, answer)
        return answer

    async def forget(self) -> None:
        """Have the next attempt ask all of this session's questions anew, even those with an approved answer."""
        for conversation in self._conversations:
            conversation.exchanges.clear()
        await self._replay_log.save(self._ctx)

    async def _discard_after(self, error: Exception) -> None:
        """Discard the responses that may have caused `error`, so that `runs retry` does not replay them."""
        await self._replay_log.discard(
            self._ctx, self._conversations if _blames_answers(error) else self._failed
        )


@asynccontextmanager
async def session(ctx: SkillContext) -> AsyncIterator[Chat]:
    connection = stand_ins[-1] if stand_ins else await _configured()
    chat = Chat(ctx, connection)
    async with connection.opened():
        try:
            yield chat
        except Exception as error:
            if _is_final(error):
                await chat._discard_after(error)
            raise


async def _configured() -> Connection:
    settings = Settings.load()
    if not settings.model:
        raise ModelError(
            "MODEL_NOT_CONFIGURED",
            "This needs a model, and the agent has none.",
            suggested_fix='Set CREWLINE_MODEL. An agent of your own also needs model = "default" in crewline.toml.',
        )
    if find_spec("pydantic_ai") is None:
        raise ModelError(
            "MODEL_PACKAGE_MISSING",
            "crewline-sdk is installed without the packages that a model needs.",
            suggested_fix="Install it with its extra `model`, as in: pip install './clients/python[model]'",
        )
    return await asyncio.to_thread(_connect, settings.model, settings)


def _connect(model: str, settings: Settings) -> Connection:
    """Import the provider's libraries and make a client. Call it in a thread: the imports take seconds."""
    from . import _conversation, _provider  # noqa: F401

    return _provider.connect(model, settings)


def _is_final(error: BaseException) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return any(map(_is_final, error.exceptions))
    return not (
        isinstance(error, CrewlineError) and (error.retryable or error.code == "TOKEN_BUDGET_EXHAUSTED")
    )


def _blames_answers(error: BaseException) -> bool:
    """The skill's own error may be due to any answer. A ModelError concerns only its own conversation."""
    if isinstance(error, BaseExceptionGroup):
        return any(map(_blames_answers, error.exceptions))
    return _is_final(error) and not isinstance(error, ModelError)
