"""Which errors of a tool go back to the model, and in what words."""

from __future__ import annotations

from crewline.protocol import errors
from crewline.protocol.masking import mask

from ._errors import ModelError

_MAX_CHARACTERS = 4000
_CODES_OF_THE_RUN = (errors.TokenBudgetExhausted.code, errors.CallCancelled.code, errors.DiskFull.code)


def concerns_the_run(error: BaseException) -> bool:
    """Whether no other call of the model's could help, so that the error must end the conversation.

    A cancel, a pause and a wait need no test: they arrive as CancelledError.
    """
    if isinstance(error, BaseExceptionGroup):
        return any(map(concerns_the_run, error.exceptions))
    # A tool has asked the model itself, and could not reach it.
    if isinstance(error, ModelError):
        return not error.is_beyond_model
    return isinstance(error, errors.CrewlineError) and error.code in _CODES_OF_THE_RUN


def for_model(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, errors.CrewlineError):
        text = f"{error.code}: {error.message}\n{error.suggested_fix}".strip()
    else:
        text = f"{type(error).__name__}: {error}"
    return mask(text)[:_MAX_CHARACTERS]
