"""Python values as JSON. A value crosses unchanged, or is refused with the place of the part that cannot.

A pydantic model has two forms. `as_input` gives the one that the model reads, for parameters and checkpoints.
`Output` gives the one that it writes, for results and whatever else other programs and people read.
"""

from collections.abc import Callable
from typing import Any

from crewline.protocol import payloads
from crewline.protocol.values._input import as_input, read_model
from crewline.protocol.values._output import Output, as_output
from crewline.protocol.values._unset import mark_unset, unset_fields
from crewline.v1.values_pb2 import Json

__all__ = [
    "Output",
    "as_input",
    "as_output",
    "as_shown",
    "encode_input",
    "encode_output",
    "mark_unset",
    "read_model",
    "unset_fields",
]


def encode_input(value: Any, field: str) -> Json:
    return payloads.encode(as_input(value, field), field)


def encode_output(value: Any, field: str) -> Json:
    return payloads.encode(as_output(value, field), field)


def as_shown(value: Any, field: str, fallback: Callable[[Any], Any] | None = None) -> Any:
    """The checked JSON of a value that is meant for events, where a secret rightly becomes asterisks."""
    written = as_output(value, field, for_show=True, fallback=fallback)
    payloads.encode(written, field)
    return written
