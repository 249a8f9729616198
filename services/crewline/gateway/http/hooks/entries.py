"""The `[hooks.NAME]` tables of crewline.toml."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    field_validator,
    model_validator,
)

from crewline.config import configuration
from crewline.evaluation import expressions
from crewline.files import textfiles
from crewline.gateway.http.hooks.senders import SENDERS, Sender
from crewline.protocol import validation
from crewline.protocol.errors import ConfigurationError, ExpressionFailed, Violation, suggest
from crewline.protocol.names import NAME, NAME_RULE

_MIN_SECRET_CHARACTERS = 16
_CREDENTIAL_HEADER = re.compile(r"signature|hmac|secret|token|auth|cookie|password|api_?key|jwt")
_ONLY_WITH = {"inputs": "workflow", "run": "signal", "value": "signal"}


def header_key(name: str) -> str:
    """A header's name in expressions, where a hyphen would need quotes."""
    return name.lower().replace("-", "_")


class HookEntry(BaseModel):
    """One `[hooks.NAME]` table. docs/reference/http.md describes each key."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    verify: str
    header: str = ""
    secret_env: str = ""
    secret_file: str = ""
    token_env: str = ""
    token_file: str = ""
    events: list[str] = []
    condition: str | bool = Field(default=True, alias="if")
    id: str = ""
    workflow: str = ""
    inputs: dict[str, JsonValue] = Field(default={}, alias="with")
    labels: dict[str, str] = {}
    signal: str = ""
    run: str = ""
    value: JsonValue = "${{ body }}"

    @model_validator(mode="before")
    @classmethod
    def _holds_no_secret(cls, table: Any) -> Any:
        for key in ("secret", "token"):
            if isinstance(table, Mapping) and key in table:
                raise ValueError(f"keep the {key} out of this file, and give `{key}_env` or `{key}_file`")
        return table

    @field_validator("verify")
    @classmethod
    def _names_a_sender(cls, name: str) -> str:
        if name not in SENDERS:
            raise ValueError(f"must be one of {', '.join(SENDERS)}")
        return name

    @field_validator("secret_env", "token_env")
    @classmethod
    def _names_a_variable(cls, name: str) -> str:
        """Messages quote the name, so a secret that was pasted here must not pass for one."""
        if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("must be the name of a variable, in capitals, such as PUSH_SECRET")
        return name

    @field_validator("labels")
    @classmethod
    def _names_labels(cls, labels: dict[str, str]) -> dict[str, str]:
        if not all(re.fullmatch(NAME, name) for name in labels):
            raise ValueError(f"a label's name is {NAME_RULE}")
        return labels

    @field_validator("condition", "id")
    @classmethod
    def _is_an_expression(cls, value: str | bool) -> str | bool:
        """Plain text would be always true, or give every delivery the same id."""
        if isinstance(value, str) and expressions.OPEN not in value:
            raise ValueError('must be an expression, such as "${{ body.id }}"')
        return value

    @field_validator("condition", "id", "inputs", "labels", "run", "value")
    @classmethod
    def _reads_the_delivery(cls, value: Any) -> Any:
        try:
            references = expressions.references(value)
        except ExpressionFailed as error:
            raise ValueError(error.message) from None
        for reference in references:
            match reference:
                case ("headers", name, *_) if name != header_key(name):
                    raise ValueError(f"write the header as headers.{header_key(name)}")
                case ("headers", name, *_) if _CREDENTIAL_HEADER.search(name):
                    raise ValueError(f"headers.{name} may hold a credential, so it cannot be read")
                case (name, *_) if name not in ("body", "headers"):
                    raise ValueError(f"unknown name {name!r}{suggest(name, ('body', 'headers'))}")
        return value

    @model_validator(mode="after")
    def _has_keys_that_fit(self) -> Self:
        for first, second in (
            ("workflow", "signal"),
            ("secret_env", "secret_file"),
            ("token_env", "token_file"),
        ):
            if bool(getattr(self, first)) == bool(getattr(self, second)):
                raise ValueError(f"give one of `{first}` and `{second}`")
        for key, action in _ONLY_WITH.items():
            if key in self.model_fields_set and not getattr(self, action):
                raise ValueError(f"`{HookEntry.model_fields[key].alias or key}` needs `{action}`")
        if self.signal and bool(self.run) == bool(self.labels):
            raise ValueError("give one of `run` and `labels`, to say which run gets the signal")
        if self.workflow and {"hook", "delivery"} & self.labels.keys():
            raise ValueError("the labels `hook` and `delivery` are set by the gateway")
        if isinstance(self.condition, str) and not expressions.is_one_expression(self.condition):
            raise ValueError("`if` must be one expression, with nothing around it")
        return self

    @model_validator(mode="after")
    def _fits_its_sender(self) -> Self:
        if self.sender.has_unsigned_event and not self.events:
            raise ValueError('list the types of event to act on, as in events = ["push"]')
        if self.events and not self.sender.event:
            raise ValueError(f"{self.verify!r} has no types of event; use `if` in place of `events`")
        if self.header and self.verify not in ("hmac", "secret"):
            raise ValueError('`header` is only for verify = "hmac" or "secret"')
        return self

    @property
    def sender(self) -> Sender:
        return SENDERS[self.verify]

    @property
    def proof_header(self) -> str:
        return self.header or self.sender.header

    def may_read(self, header: str) -> bool:
        key = header_key(header)
        return key != header_key(self.proof_header) and not _CREDENTIAL_HEADER.search(key)

    def secret(self, folder: Path) -> str:
        secret = _read("secret", self.secret_env, self.secret_file, folder)
        if len(secret) < _MIN_SECRET_CHARACTERS:
            raise ConfigurationError(f"its secret must have at least {_MIN_SECRET_CHARACTERS} characters")
        try:
            self.sender.key(secret)
        except ValueError:
            raise ConfigurationError("its secret is not written as its sender gives it") from None
        return secret

    def token(self, folder: Path) -> str:
        return _read("token", self.token_env, self.token_file, folder)


def load_hooks(folder: Path, only: str | None = None) -> dict[str, HookEntry]:
    """With `only`, just that hook is read and checked, so a mistake in another does not stop it."""
    hooks, found = {}, []
    for name, table in configuration.read_table(folder, "hooks").items():
        if only not in (None, name):
            continue
        if not re.fullmatch(NAME, name):
            found.append(Violation(f"hooks.{name}", f"a hook's name is {NAME_RULE}"))
        try:
            hooks[name] = HookEntry.model_validate(table)
        except ValidationError as error:
            for location, problem in validation.problems(error, HookEntry):
                found.append(Violation(validation.field_name(("hooks", name, *location[:2])), problem))
    if found:
        raise ConfigurationError.of(found, str(folder / configuration.FILE_NAME))
    return hooks


def _read(kind: str, variable: str, file: str, folder: Path) -> str:
    try:
        text = (
            textfiles.decode((folder / Path(file).expanduser()).read_bytes()) if file else os.getenv(variable)
        )
    except OSError as error:
        raise ConfigurationError(f"its {kind}_file cannot be read: {error.strerror}") from None
    if not (text and text.strip()):
        raise ConfigurationError(f"its {kind}_file is empty" if file else f"{variable} is not set")
    return text.strip()
