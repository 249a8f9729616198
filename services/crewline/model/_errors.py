"""What asking a model raises, and what its tools and checks raise."""

from __future__ import annotations

from crewline.protocol.errors import SkillError

_CODES_BEYOND_MODEL = (
    "MODEL_OUTPUT_INVALID",
    "MODEL_OUTPUT_CUT_OFF",
    "MODEL_REQUESTS_EXHAUSTED",
    "MODEL_CONTEXT_TOO_LONG",
    "MODEL_DECLINED",
)


class Retry(Exception):
    """From a tool or a check: tells the model what was wrong, and lets it try again."""


class ModelError(SkillError):
    """The model gave no answer that can be used. docs/guides/models.md lists the codes."""

    @property
    def is_beyond_model(self) -> bool:
        """True if the provider works and the model could not do this task. False if the model could not be reached."""
        return self.code in _CODES_BEYOND_MODEL
