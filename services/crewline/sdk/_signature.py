"""What a skill's function takes and returns, read from its annotations."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from inspect import Parameter
from types import FrameType, SimpleNamespace, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel, ConfigDict, PydanticUserError, TypeAdapter, create_model

from crewline.protocol.payloads import JsonObject
from crewline.protocol.values import mark_unset
from crewline.sdk._context import SkillContext
from crewline.sdk._sync_context import SyncSkillContext

_CONTEXTS = (SkillContext, SyncSkillContext)
# A module may import these two for its type checker alone.
_CONTEXT_NAMES = {context.__name__: context for context in _CONTEXTS}


class Signature:
    """Turns a function's arguments into one model of the skill's parameters, and such a model back into arguments.

    A function whose only argument, besides the context, is a pydantic model takes the parameters as that model.
    Otherwise each argument is one parameter. A signature that cannot be a skill's raises TypeError.
    """

    def __init__(self, function: Callable[..., Any], skill: str, declaring: FrameType) -> None:
        """`declaring` is where the skill is declared. A function that is defined there may use its local types."""
        self._skill = skill
        self.written = _undecorated(function)
        """The function as its author wrote it, without decorators."""
        self.is_async = inspect.iscoroutinefunction(self.written)
        if inspect.isgeneratorfunction(self.written) or inspect.isasyncgenfunction(self.written):
            raise self._refusal("it yields; return the result, and send early pieces with ctx.partial")
        is_local = getattr(self.written, "__code__", self) in declaring.f_code.co_consts
        local_names = declaring.f_locals if is_local else {}
        self._names = {**_CONTEXT_NAMES, **getattr(self.written, "__globals__", {}), **local_names}
        signature = inspect.signature(function)
        fixed = function.keywords if isinstance(function, partial) else {}
        self._arguments = [self._resolved(x) for x in signature.parameters.values() if x.name not in fixed]
        self._context = self._find_context()
        given = [x for x in self._arguments if x.name != self._context]
        self._whole = given[0].name if len(given) == 1 and _takes_a_model(given[0]) else ""
        self._fields = {} if self._whole else {_field_name(x.name): x.name for x in given}
        self.parameters: type[BaseModel] = (
            _bare(given[0].annotation) if self._whole else self._model_of(given)
        )
        self.result = self._result_of(self._evaluate(signature.return_annotation, "its result"))
        del self._names

    def bind(
        self, parameters: BaseModel, unset: JsonObject, ctx: SkillContext | SyncSkillContext
    ) -> tuple[list[Any], dict[str, Any]]:
        """The arguments and keyword arguments of one call. `unset` is as in `SkillRequest.unset_fields`."""
        named = {name: getattr(parameters, field) for field, name in self._fields.items()}
        mark_unset(parameters if self._whole else named, unset)
        named |= {self._whole: parameters, self._context: ctx}
        # By position wherever that is possible, since a decorator's wrapper may name the arguments otherwise.
        return (
            [named[x.name] for x in self._arguments if x.kind is not x.KEYWORD_ONLY],
            {x.name: named[x.name] for x in self._arguments if x.kind is x.KEYWORD_ONLY},
        )

    def _resolved(self, argument: Parameter) -> Parameter:
        if argument.kind in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            stars = "*" if argument.kind is argument.VAR_POSITIONAL else "**"
            raise self._refusal(
                f"it takes {stars}{argument.name}; name each argument, or have its decorator use functools.wraps"
            )
        return argument.replace(annotation=self._evaluate(argument.annotation, f"`{argument.name}`"))

    def _evaluate(self, annotation: Any, subject: str) -> Any:
        if annotation is Parameter.empty:
            return annotation
        try:
            holder = SimpleNamespace(__annotations__={"type": annotation})
            return get_type_hints(holder, self._names, include_extras=True)["type"]
        except NameError as error:
            raise self._refusal(
                f"the type of {subject} cannot be read, as {error}; "
                "define or import it above the skill, and not under TYPE_CHECKING"
            ) from None

    def _find_context(self) -> str:
        """The name of the argument that takes the context, or an empty string."""
        arguments = self._arguments
        found = [x for x in arguments if _context_type(x) or (x.name == "ctx" and _is_untyped(x))]
        if not found and len(arguments) == 2 and _takes_a_model(arguments[0]):
            found = [x for x in arguments if x.annotation is x.empty and x.default is x.empty]
        if len(found) > 1:
            raise self._refusal(f"both `{found[0].name}` and `{found[1].name}` take the context; keep one")
        if found and self.is_async and _context_type(found[0]) is SyncSkillContext:
            raise self._refusal(f"it is `async def`, so `{found[0].name}` is a SkillContext")
        return found[0].name if found else ""

    def _model_of(self, arguments: list[Parameter]) -> type[BaseModel]:
        for argument in arguments:
            if argument.annotation is argument.empty:
                raise self._refusal(f"`{argument.name}` has no type; write it as in `{argument.name}: str`")
        try:
            return self._create_model(arguments)
        except PydanticUserError as error:
            culprit = next((x for x in arguments if not self._can_be_read(x)), None)
            if culprit is None:
                raise self._refusal(error.message) from None
            raise self._refusal(
                f"`{culprit.name}` cannot be read from JSON, being a {inspect.formatannotation(culprit.annotation)}; "
                "use a type that pydantic knows"
            ) from None

    def _create_model(self, arguments: list[Parameter]) -> type[BaseModel]:
        fields: dict[str, Any] = {
            _field_name(x.name): (x.annotation, ... if x.default is x.empty else x.default) for x in arguments
        }
        is_renamed = any(field != name for field, name in self._fields.items())
        config = ConfigDict(alias_generator=self._fields.__getitem__ if is_renamed else None)
        model = create_model(self._skill, __config__=config, **fields)
        # Without a schema the whole agent could not be described, so that is found out now.
        if model.__pydantic_complete__:
            model.model_json_schema()
        return model

    def _can_be_read(self, argument: Parameter) -> bool:
        try:
            self._create_model([argument])
        except PydanticUserError:
            return False
        return True

    def _result_of(self, annotation: Any) -> TypeAdapter[Any]:
        try:
            return TypeAdapter(Any if annotation is Parameter.empty else annotation)
        except PydanticUserError:
            raise self._refusal(
                f"its result cannot be written as JSON, being a {inspect.formatannotation(annotation)}; "
                "use a type that pydantic knows"
            ) from None

    def _refusal(self, problem: str) -> TypeError:
        return TypeError(f"{self._skill} cannot be a skill: {problem}")


def _undecorated(function: Callable[..., Any]) -> Callable[..., Any]:
    function = inspect.unwrap(function)
    if isinstance(function, partial):
        return _undecorated(function.func)
    return function if inspect.isroutine(function) else inspect.unwrap(type(function).__call__)


def _bare(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


def _takes_a_model(argument: Parameter) -> bool:
    declared = _bare(argument.annotation)
    is_model = isinstance(declared, type) and issubclass(declared, BaseModel)
    return is_model and argument.kind is not argument.KEYWORD_ONLY


def _is_untyped(argument: Parameter) -> bool:
    return any(argument.annotation is x for x in (Parameter.empty, Any, object))


def _context_type(argument: Parameter) -> type | None:
    declared = _bare(argument.annotation)
    choices = get_args(declared) if get_origin(declared) in (Union, UnionType) else (declared,)
    return next((context for context in _CONTEXTS if context in choices), None)


def _field_name(argument: str) -> str:
    """Pydantic keeps names such as `schema`, `copy` and `_x` for itself. Those become the aliases of other fields."""
    is_taken = argument.startswith(("_", "model_", "Config")) or hasattr(BaseModel, argument)
    return f"argument {argument}" if is_taken else argument
