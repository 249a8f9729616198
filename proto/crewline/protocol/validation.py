"""Turns pydantic's errors into violations, which name the field and never repeat its value."""

from __future__ import annotations

from collections.abc import Sequence

from pydantic import BaseModel, ValidationError

from crewline.protocol.errors import ParameterError, ParameterInvalid, ParameterMissing, Violation, suggest

REQUIRED = "required"

_PLAIN_WORDS = {"missing": REQUIRED, "model_type": "must be a mapping", "dict_type": "must be a mapping"}


def field_name(location: Sequence[str | int]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def problems(error: ValidationError, *models: type[BaseModel]) -> list[tuple[tuple[str | int, ...], str]]:
    """The location and the text of each error. For an unknown key, the closest key of `models` is suggested."""
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    found = []
    for item in error.errors(include_input=False):
        text = _PLAIN_WORDS.get(item["type"], item["msg"].removeprefix("Value error, "))
        if item["type"] == "extra_forbidden":
            key = str(item["loc"][-1])
            text = "unknown key" if key in keys else f"unknown key{suggest(key, keys)}"
        found.append((item["loc"], text))
    return found


def violations(error: ValidationError) -> list[Violation]:
    return [Violation(field_name(location), description) for location, description in problems(error)]


def parameter_error(found: Sequence[Violation], subject: str) -> ParameterError:
    missing = {violation.description == REQUIRED for violation in found}
    kind = ParameterError if len(missing) > 1 else ParameterMissing if True in missing else ParameterInvalid
    return kind.of(found, subject)
