"""What `ctx.step` saves, and how a later attempt finds it again. See docs/reference/protocol.md."""

from __future__ import annotations

import hashlib
import inspect
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, get_type_hints

from pydantic import TypeAdapter, ValidationError

from crewline.protocol import payloads, validation, values
from crewline.protocol.errors import CrewlineError, ParameterInvalid, ResultInvalid
from crewline.protocol.payloads import JsonObject

_PREFIX = "crewline.step/"

InThread = Callable[[Callable[[], Any]], Awaitable[Any]]
"""Runs a plain function off the event loop, as `asyncio.to_thread` does."""


@dataclass
class Step:
    """One use of `ctx.step`."""

    checkpoint: str
    """The name of the checkpoint that holds its result."""
    arguments: str
    """A digest of them."""
    outer: Step | None
    """The step whose function runs this one."""
    gaps: list[str] = field(default_factory=list)
    context_updates: JsonObject = field(default_factory=dict)

    def state(self, result: Any) -> JsonObject:
        reported = {
            "gaps": self.gaps,
            "context_updates": values.as_output(self.context_updates, "the context"),
        }
        return {"result": result, "arguments": self.arguments} | {key: x for key, x in reported.items() if x}


current_step: ContextVar[Step | None] = ContextVar("crewline_step", default=None)
"""The step whose function is running."""


def refuse_within_a_step() -> None:
    """A replay skips a step's function, so its answers would go to the waits and questions after it."""
    if current_step.get():
        raise RuntimeError("a function of ctx.step cannot wait or ask; do that before or after the step")


class StepNames:
    """Gives each use of `ctx.step` the checkpoint that the same use had in earlier attempts.

    That is a matter of its name and how often the attempt has used it, as long as the order is the same in each
    attempt. It need not be among parallel tasks, or after a checkpoint from which the skill resumes, so there the
    arguments count too.
    """

    def __init__(self, saved: Mapping[str, Any], *, resumes: bool) -> None:
        self._saved = saved
        self._resumes = resumes
        self._uses = Counter[str]()
        self._failed: list[tuple[str, object, Step]] = []

    def next(self, name: str, function: object, arguments: str, *, in_order: bool) -> Step:
        outer = current_step.get()
        path = f"{outer.checkpoint}/{name}" if outer else _PREFIX + name
        if not in_order:
            path += f"({arguments})"
        # Trying again is not a further use. If it were, a replay would find no result for the first try.
        for index, (failed_path, failed_function, step) in enumerate(self._failed):
            if (failed_path, failed_function, step.arguments) == (path, function, arguments):
                del self._failed[index]
                return Step(step.checkpoint, arguments, outer)
        while True:
            self._uses[path] += 1
            checkpoint = f"{path}#{self._uses[path]}"
            saved = self._saved.get(checkpoint)
            if not (self._resumes and saved and saved.get("arguments", arguments) != arguments):
                return Step(checkpoint, arguments, outer)

    def note_failure(self, step: Step, function: object) -> None:
        self._failed.append((step.checkpoint.rpartition("#")[0], function, step))


def digest(value: Any) -> str:
    return hashlib.sha256(payloads.canonical(value)).hexdigest()[:16]


def digest_arguments(arguments: Sequence[object], workspace: str) -> str:
    """The same in every attempt. An argument that JSON cannot hold, such as a connection, counts by its type."""

    def text(argument: object) -> str:
        try:
            # Writing an iterator would use it up.
            written = payloads.dump(values.as_input(_without_iterators(argument), "an argument"))
        except (CrewlineError, ValueError):
            return type(argument).__name__
        return written.replace(workspace, "") if workspace else written

    return digest([text(argument) for argument in arguments])


def _without_iterators(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _without_iterators(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_iterators(item) for item in value]
    return type(value).__name__ if hasattr(value, "__next__") else value


class StepFunction:
    """A function of `ctx.step`, whose result is read back from JSON by its return annotation."""

    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise TypeError(f"give ctx.step the function of {name!r} and then its arguments; do not call it")
        self._name = name
        self._function = function
        self._result = TypeAdapter[Any](_return_type(function))

    async def run(self, arguments: Sequence[object], in_thread: InThread) -> Any:
        """Returns the result as JSON."""
        if inspect.iscoroutinefunction(self._function):
            result = self._function(*arguments)
        else:
            result = await in_thread(partial(self._function, *arguments))
        if inspect.isawaitable(result):
            result = await result
        try:
            written = values.as_input(result, "the result")
            payloads.encode(written, "the result")
        except ParameterInvalid as error:
            raise ResultInvalid.of(error.violations, f"the step {self._name!r} cannot be saved") from None
        return written

    def read(self, result: Any) -> Any:
        try:
            return self._result.validate_json(payloads.dump(result))
        except ValidationError as error:
            subject = f"the result of the step {self._name!r} does not fit its declared type"
            raise ResultInvalid.of(validation.violations(error), subject) from None


def _return_type(function: Callable[..., Any]) -> Any:
    while isinstance(function, partial):
        function = function.func
    function = inspect.unwrap(function)
    annotations = getattr(function, "__annotations__", {})
    if isinstance(function, type) or "return" not in annotations:
        return Any
    # The parameters' annotations are left out, since they may name types that only a type checker imports.
    only_result = SimpleNamespace(__annotations__={"return": annotations["return"]})
    return get_type_hints(only_result, getattr(function, "__globals__", {}), include_extras=True)["return"]
