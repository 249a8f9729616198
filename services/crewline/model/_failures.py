"""What a provider's failure means: whether to try again, what to tell the user, and whether it cost anything."""

from __future__ import annotations

import os
import re

from pydantic_ai import exceptions as failed

from crewline.protocol.masking import MASK, mask

from ._errors import ModelError
from ._provider import Connection

_MAX_QUOTE = 300
_KEY_FRAGMENT = 8
_MAX_DELAY = 120
# How llama.cpp says that a request exceeds its context. pydantic-ai does not recognise it.
_OVERLONG = re.compile(r"exceeds? the available context size|exceed_context_size", re.I)
_STREAM = re.compile(r"(?<!up)(?<!down)stream", re.I)
_TOOL_CHOICE = re.compile(r"tool[ _]?choice|forc\w+ (a )?(tool|function)", re.I)

# Each row has the error's classes, its code, what happened, whether to retry, and the fix. The first match applies.
_KINDS: list[tuple[tuple[type[Exception], ...], str, str, bool, str]] = [
    ((failed.ModelQuotaExceededError,), "MODEL_QUOTA_EXHAUSTED", "has no quota left for this key", False,
     "Add credit with the provider, and then use `crewline runs retry`."),
    ((failed.ModelNotFoundError,), "MODEL_NOT_FOUND", "is not known to its provider", False,
     "Check the model's name, and the provider's base URL, which often ends in /v1."),
    ((failed.ModelRateLimitError,), "MODEL_RATE_LIMITED", "is rate limited", True, ""),
    ((failed.ModelTimeoutError, failed.ModelRequestTimeout), "MODEL_TIMEOUT", "did not answer in time", True,
     "For a slow model, raise CREWLINE_MODEL_SECONDS."),
    ((failed.ModelConnectionError,), "MODEL_UNAVAILABLE", "cannot be reached", True,
     "Check that the server is running, and the provider's base URL."),
    ((failed.ModelUnavailableError, failed.ModelServerError), "MODEL_UNAVAILABLE", "is overloaded or failing",
     True, ""),
]  # fmt: skip


def explain(error: failed.AgentRunError, connection: Connection, attempt: int) -> ModelError:
    subject = f"{connection.name} at {connection.host}" if connection.host else connection.name
    said = _without_keys(_words(error), connection.key_names)
    if isinstance(error, failed.ModelAuthenticationError):
        keys = " and ".join(connection.key_names) or "the provider's credentials"
        # A 403 has many causes: a region, a model that the account may not use, a guardrail, a firewall.
        if _status(error) == 403:
            return ModelError(
                "MODEL_REQUEST_REFUSED",
                f"{subject} forbade the request: {said}",
                suggested_fix=f"Check that the account of {keys} may use this model from here.",
            )
        return ModelError(
            "MODEL_KEY_REFUSED", f"{subject} refused the key: {said}", suggested_fix=f"Check {keys}."
        )
    if isinstance(error, failed.ModelContextWindowExceededError) or _OVERLONG.search(said):
        return ModelError(
            "MODEL_CONTEXT_TOO_LONG",
            f"The request is longer than the context of {subject}: {said}",
            suggested_fix="Ask for less at once, or use a model with a longer context.",
        )
    if isinstance(error, failed.ContentFilterError):
        return ModelError("MODEL_DECLINED", f"{subject} declined to answer.")
    for classes, code, what, retryable, fix in _KINDS:
        if isinstance(error, classes):
            wait = retry_after(error) or _delay(error, attempt)
            details = {"retry_after": wait} if retryable and wait else {}
            return ModelError(
                code, f"{subject} {what}: {said}", retryable, details=details, suggested_fix=fix
            )
    if isinstance(error, failed.ModelHTTPError | failed.ModelRequestRejectedError):
        return ModelError("MODEL_REQUEST_REFUSED", f"{subject} refused the request: {said}")
    # Such as a body that is not JSON, or that ends halfway.
    return ModelError(
        "MODEL_UNAVAILABLE",
        f"{subject} sent something that is not a response: {said}",
        retryable=True,
        suggested_fix="Check the provider's base URL.",
    )


def is_busy(error: failed.AgentRunError) -> bool:
    """The provider is up, and turned the request away for now."""
    return isinstance(error, failed.ModelRateLimitError | failed.ModelUnavailableError) and was_free(error)


def is_about_tool_choice(error: failed.AgentRunError) -> bool:
    """Some models take no forced call of a tool, and others none while they think."""
    return _status(error) in (400, 404, 422) and bool(_TOOL_CHOICE.search(str(error)))


def is_about_streaming(error: failed.AgentRunError) -> bool:
    """Some servers refuse to stream, or to count a stream's tokens."""
    return _status(error) in (400, 403, 422) and bool(_STREAM.search(str(error)))


def may_be_about_cap(error: failed.AgentRunError) -> bool:
    """Whether a raised cap may be the cause.

    Providers word the refusal of a high cap in many ways, and thinking for that long may pass the deadline.
    """
    return _status(error) in (400, 413, 422) or isinstance(
        error, failed.ModelRequestTimeout | failed.ModelTimeoutError
    )


def retry_after(error: failed.AgentRunError) -> float:
    return getattr(error, "retry_after", None) or 0


def was_free(error: failed.AgentRunError) -> bool:
    """The request was turned away or never sent. After a time-out or a server's fault, the model may have worked."""
    if isinstance(error, failed.ModelConnectionError):
        return error.phase in ("pool", "connect")
    if isinstance(error, failed.ModelRequestRejectedError):
        return True
    return isinstance(error, failed.ModelHTTPError) and (
        error.status_code < 500 or isinstance(error, failed.ModelUnavailableError)
    )


def _delay(error: failed.AgentRunError, attempt: int) -> float:
    """The wait before the step's next try.

    A server's fault may cost tokens, so its few retries are spread over minutes.
    """
    return min(4 ** min(attempt, 4) / 2, _MAX_DELAY) if isinstance(error, failed.ModelServerError) else 0


def _status(error: failed.AgentRunError) -> int | None:
    return error.status_code if isinstance(error, failed.ModelHTTPError) else None


def _words(error: failed.AgentRunError) -> str:
    body = getattr(error, "body", None)
    # Bedrock writes these keys with a capital.
    for key in ("error", "Error", "message", "Message"):
        if isinstance(body, dict):
            body = body.get(key, body)
    return mask(str(body or error.message))


def _without_keys(text: str, key_names: list[str]) -> str:
    """The text as one short line, without the start or the end of an API key, which `mask` would not recognise."""
    keys = [key for name in key_names if len(key := os.environ.get(name, "")) >= _KEY_FRAGMENT]

    def quotes_key(word: str) -> bool:
        is_shortened = "**" in word or "..." in word
        return any(key[:_KEY_FRAGMENT] in word or (is_shortened and key[-4:] in word) for key in keys)

    words = text.split(maxsplit=_MAX_QUOTE)[:_MAX_QUOTE]
    return " ".join(MASK if quotes_key(word) else word for word in words)[:_MAX_QUOTE]
