"""How one conversation is held, as `Chat.ask` describes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from crewline.protocol.errors import ParameterInvalid

from ._replay_log import Turn


class Sampling(TypedDict, total=False):
    """How the model chooses its words. A model that lacks one of these settings is asked without it."""

    temperature: float
    top_p: float
    top_k: int
    seed: int
    stop_sequences: list[str]
    presence_penalty: float
    frequency_penalty: float
    parallel_tool_calls: bool


@dataclass(frozen=True)
class Options:
    """The arguments of `Chat.ask` that apply to each request."""

    max_requests: int
    max_corrections: int
    max_output_tokens: int
    settings: Sampling
    stream: bool
    history: Sequence[Turn]


def checked_sampling(settings: Sampling) -> Sampling:
    """Refuse any other key. One such as `max_tokens` would let a request cost more than it has reserved."""
    for key in settings.keys() - Sampling.__optional_keys__:
        raise ParameterInvalid(
            f"{key!r} is not one of the model's settings: {', '.join(Sampling.__annotations__)}"
        )
    return settings
