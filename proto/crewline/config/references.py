"""A value that crewline.toml names by its variable or its file, so that the secret itself is not written there."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, PlainSerializer, PlainValidator, model_validator

from crewline.config import variables
from crewline.files import textfiles
from crewline.protocol import limits, masking
from crewline.protocol.errors import ConfigurationError

NAME_IT = 'holds a secret; name it instead, as {variable = "NAME"} or {file = "path"}'


class Reference(BaseModel):
    """`{variable = "NAME"}` or `{file = "path"}`, with a `prefix` such as "Bearer "."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    variable: str = ""
    file: str = ""
    prefix: str = ""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if bool(self.variable) == bool(self.file):
            raise ValueError("give one of `variable` and `file`")
        if variables.is_crewlines(self.variable):
            raise ValueError(f"{self.variable} is Crewline's own, and is given to no other program")
        return self


def _text_or_reference(value: Any) -> str | Reference:
    if not isinstance(value, str | dict | Reference):
        raise ValueError('write a text in quotes, {variable = "NAME"} or {file = "path"}')
    return value if isinstance(value, str) else Reference.model_validate(value)


Value = Annotated[
    str | Reference,
    PlainValidator(_text_or_reference),
    PlainSerializer(lambda value: value if isinstance(value, str) else value.model_dump()),
]
"""A plain text, or a reference to a secret."""


def _holding_no_secret(values: dict[str, Value]) -> dict[str, Value]:
    for name, value in values.items():
        if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
            raise ValueError(f"{name!r} cannot be the name of a variable or a header")
        if isinstance(value, str) and _is_secret(name, value):
            raise ValueError(f"{name} {NAME_IT}")
    return values


def _is_secret(name: str, value: str) -> bool:
    if name.lower() in ("authorization", "proxy-authorization", "cookie"):
        return True
    # A shorter value is a switch, as in USE_TOKEN = "false".
    return len(value) >= 8 and bool(masking.secrets_in(name.replace("-", "_"), value))


NamedValues = Annotated[dict[str, Value], AfterValidator(_holding_no_secret)]
"""Variables or headers, of which no secret one is written out."""


def read(value: str | Reference, folder: Path, key: str) -> str:
    """The text of a value. That of a reference is masked from now on. `key` names it in errors."""
    if isinstance(value, str):
        return value
    if value.file:
        file = folder / Path(value.file).expanduser()
        secret = textfiles.read(file, limits.PAYLOAD).strip() if file.is_file() else ""
        problem = f"the file {file} is missing or empty"
    else:
        secret = os.environ.get(value.variable, "").strip()
        is_withheld = value.variable in os.environ.get(variables.WITHHELD, "").split()
        cause = "is a model's key, and is given to no other program" if is_withheld else "is not set"
        problem = f"the variable {value.variable} {cause}"
    if not secret:
        raise ConfigurationError(f"{key}: {problem}")
    masking.remember(secret)
    # A server may quote the token of "Bearer TOKEN" alone, or the password of an address.
    masking.remember(secret.rpartition(" ")[2])
    masking.remember_variables({"": secret})
    return value.prefix + secret


def read_headers(headers: Mapping[str, Value], folder: Path, key: str) -> dict[str, str]:
    texts = {name: read(value, folder, f"{key}.{name}") for name, value in headers.items()}
    for name, text in texts.items():
        if not (text.isascii() and text.isprintable()):
            raise ConfigurationError(f"{key}.{name} must be one line of ASCII text")
    return texts
