"""An agent and its skills, as their author declares them."""

from __future__ import annotations

import inspect
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from crewline.protocol import payloads, validation, values
from crewline.protocol.errors import ParameterInvalid, ResultInvalid, SkillNotFound, Violation, suggest
from crewline.protocol.names import NAME, NAME_RULE
from crewline.protocol.payloads import JsonObject
from crewline.protocol.secret_texts import NO_SECRETS, SecretTexts
from crewline.sdk._authorship import AuthorsFiles
from crewline.sdk._salvage import writable_part
from crewline.sdk._secret_parameters import secrets_in
from crewline.sdk._signature import Signature
from crewline.v1.values_pb2 import Json

_Function = TypeVar("_Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Skill:
    """A skill's function, with the types of its parameters and its result."""

    name: str
    description: str
    function: Callable[..., Any]
    signature: Signature
    context_keys: tuple[str, ...]
    files: bool | Literal["new"]
    optional_context_keys: tuple[str, ...] = ()
    given_input_schema: JsonObject | None = None
    given_output_schema: JsonObject | None = None

    @property
    def parameters(self) -> type[BaseModel]:
        return self.signature.parameters

    @property
    def result(self) -> TypeAdapter[Any]:
        return self.signature.result

    @cached_property
    def input_schema(self) -> JsonObject:
        if self.given_input_schema is not None:
            return self.given_input_schema
        return _closed(self.parameters.model_json_schema())

    @cached_property
    def output_schema(self) -> JsonObject:
        if self.given_output_schema is not None:
            return self.given_output_schema
        return _closed(self.result.json_schema(mode="serialization"))

    @cached_property
    def _output(self) -> values.Output:
        return values.Output(self.result)

    @cached_property
    def authors_files(self) -> AuthorsFiles:
        return AuthorsFiles(self.signature.written)

    @cached_property
    def _may_take_secrets(self) -> bool:
        schema = payloads.dump(self.input_schema)
        return '"writeOnly"' in schema or '"password"' in schema

    def secrets_of(self, parameters: BaseModel) -> SecretTexts:
        return SecretTexts(secrets_in(parameters)) if self._may_take_secrets else NO_SECRETS

    def read_parameters(self, given: JsonObject) -> BaseModel:
        found = []
        schema = self.input_schema
        is_closed = "properties" in schema and schema.get("additionalProperties") is False
        if is_closed and self.given_input_schema is None:
            known = schema["properties"]
            found = [Violation(key, f"unknown key{suggest(key, known)}") for key in given if key not in known]
            given = {key: value for key, value in given.items() if key in known}
        try:
            parameters: BaseModel = values.read_model(self.parameters, payloads.dump(given))
        except ValidationError as error:
            found += validation.violations(error)
        if found:
            raise validation.parameter_error(found, f"bad parameters for {self.name}")
        return parameters

    def write_result(self, value: object) -> Json:
        try:
            valid = self.result.validate_python(value)
        except ValidationError as error:
            subject = f"the result of {self.name} does not fit its declared type"
            raise ResultInvalid.of(validation.violations(error), subject) from None
        try:
            return payloads.encode(self._output.write(valid, "the result"), "the result")
        except ParameterInvalid as error:
            subject = f"the result of {self.name} cannot be sent"
            raise ResultInvalid.of(error.violations, subject) from None

    def salvage(self, value: object) -> Any:
        """What can be written of a result that `write_result` has refused."""
        # The declared type leaves out what it does not declare, so it is tried first.
        with suppress(Exception):
            value = self._output.write(self.result.validate_python(value), "the result", for_show=True)
        part, schema = writable_part(value), self.output_schema
        if isinstance(part, dict) and schema.get("additionalProperties") is False:
            return {key: item for key, item in part.items() if key in schema.get("properties", ())}
        return part


class Agent:
    """A set of skills that is served as one gRPC service.

    `lifespan(agent)` is entered before the agent takes calls, and left after its last attempt. It may declare
    skills. If it raises ConfigurationError or AgentUnavailable, that is the reason why the agent did not start.
    """

    def __init__(
        self,
        name: str,
        description: str = "",
        *,
        lifespan: Callable[[Agent], AbstractAsyncContextManager[Any]] = nullcontext,
    ) -> None:
        self.name = _checked(name)
        self.description = description
        self.lifespan = lifespan
        self.skills: dict[str, Skill] = {}

    def skill(
        self,
        name: str | None = None,
        *,
        context: Sequence[str] = (),
        optional_context: Sequence[str] = (),
        files: bool | Literal["new"] = True,
        input_schema: JsonObject | None = None,
        output_schema: JsonObject | None = None,
    ) -> Callable[[_Function], _Function]:
        """Declare a function as a skill. A plain `def` runs in a thread, and an `async def` on the event loop.

        It takes typed arguments or one pydantic model, and `ctx` if it needs the context.

        `context` names the context keys that it needs, and `optional_context` those that are None if the run lacks
        them. `files=False` spares it the copy of the run's files. So does `files="new"`, with which it can still
        add files: its workspace starts empty.

        `input_schema` and `output_schema` are published in place of the schemas of its types. The orchestrator
        checks parameters against the first. A function with one argument of the type
        `RootModel[dict[str, Any]]` takes any parameters.
        """
        if callable(name):
            raise TypeError("write @agent.skill() with its brackets")

        def declare(function: _Function) -> _Function:
            skill_name = _checked(name or _name_of(function))
            if skill_name in self.skills:
                raise ValueError(f"{self.name} already has a skill named {skill_name}")
            signature = Signature(function, skill_name, sys._getframe(1))
            keys = (context,) if isinstance(context, str) else tuple(context)
            optional = (optional_context,) if isinstance(optional_context, str) else tuple(optional_context)
            description = inspect.getdoc(signature.written if isinstance(function, partial) else function)
            self.skills[skill_name] = Skill(
                skill_name,
                description or "",
                function,
                signature,
                keys,
                files,
                optional,
                input_schema,
                output_schema,
            )
            return function

        return declare

    def find(self, name: str) -> Skill:
        if name not in self.skills:
            raise SkillNotFound(f"{self.name} has no skill {name!r}{suggest(name, self.skills)}")
        return self.skills[name]


def _closed(schema: JsonObject) -> JsonObject:
    """Forbid unknown keys in the schema. Pydantic would ignore them, and a misspelt name would pass."""
    return {"additionalProperties": False} | schema if "properties" in schema else schema


def _checked(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(f"{name!r} cannot be a name; use {NAME_RULE}")
    return name


def _name_of(function: Callable[..., Any]) -> str:
    if not hasattr(function, "__name__"):
        raise TypeError(f'a {type(function).__name__} has no name; give one, as in agent.skill("greet")')
    return function.__name__
