"""Names and free text in a spec."""

import unicodedata
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

MAX_NAME = 100
MAX_PARAGRAPH = 2000


def one_line(text: str) -> str:
    """Check a name, a label or a choice."""
    return _exact(text.strip(" \xa0"))


def paragraph(text: str) -> str:
    return " ".join("".join(x if x.isprintable() else " " for x in text).split())


def first_fault(error: ValidationError) -> str:
    """Why a part of a spec was refused, in its validator's words."""
    return error.errors()[0]["msg"].removeprefix("Value error, ")


def _exact(text: str) -> str:
    if any(unicodedata.category(character) in ("Cc", "Cs", "Zl", "Zp") for character in text):
        raise ValueError("must be one line, with no control characters")
    if not text.strip() or len(text) > MAX_NAME:
        raise ValueError(f"must have 1 to {MAX_NAME} characters")
    return text


Name = Annotated[str, AfterValidator(one_line)]
SqlName = Annotated[str, AfterValidator(_exact)]
Paragraph = Annotated[str, Field(max_length=MAX_PARAGRAPH), AfterValidator(paragraph)]


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)
