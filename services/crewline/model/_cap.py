"""The limit on the tokens of each response, and what changes after a response is cut off."""

from __future__ import annotations

from dataclasses import dataclass

from pydantic_ai.messages import ModelResponse, ThinkingPart

_MAX_RAISED_TOKENS = 64_000
_GROWTH = 4
# With a lower cap, most requests would be paid for and cut off.
_MIN_FITTED_TOKENS = 256
# What a provider may count beside the visible output, such as the framing of tool calls.
_FRAMING_TOKENS = 200


@dataclass
class OutputCap:
    """One conversation's limit on a response, in `tokens`. A model's thinking counts towards it."""

    tokens: int
    can_raise: bool
    think_less: bool = False
    be_brief: bool = False
    _before_raise: int | None = None
    _min_fitted: int = _MIN_FITTED_TOKENS

    @property
    def least(self) -> int:
        """The lowest cap with which the next request is worth sending, if the budget has no room for `tokens`."""
        return min(self._min_fitted, self.tokens)

    def require_whole_cap(self) -> None:
        """A response was cut off at a cap that was fitted to the budget. The next one must have the whole cap."""
        self._min_fitted = self.tokens

    def note_whole_response(self) -> None:
        self.be_brief, self._min_fitted = False, _MIN_FITTED_TOKENS

    def adapt(self, cut_off: ModelResponse) -> bool:
        """Change the next request so that it may fit. False if nothing is left to change."""
        if not _has_thought(cut_off):
            self.be_brief = True
            return True
        can_raise = self.can_raise and self.tokens < _MAX_RAISED_TOKENS
        if not can_raise and self.think_less:
            return False
        # A higher cap is tried before less thinking, which would make the answer worse.
        self.think_less = not can_raise or self._before_raise is not None
        self._min_fitted = 2 * self.tokens
        if can_raise:
            self._before_raise, self.tokens = self.tokens, min(self.tokens * _GROWTH, _MAX_RAISED_TOKENS)
        return True

    def take_back_raise(self) -> bool:
        """After a raised cap has failed a request, go back to the last cap, with less thinking.

        False if there is none.
        """
        if self._before_raise is None:
            return False
        self.tokens, self._before_raise = self._before_raise, None
        self.can_raise, self.think_less = False, True
        return True


def _has_thought(response: ModelResponse) -> bool:
    """Whether the model thought.

    Providers send the thinking, count it apart, or just count more tokens than they show.
    """
    usage = response.usage
    shown = "".join([response.text or "", *(str(call.args) for call in response.tool_calls)])
    return (
        any(isinstance(part, ThinkingPart) for part in response.parts)
        or usage.output_reasoning_tokens > 0
        or not shown
        or usage.output_tokens > len(shown.encode()) + _FRAMING_TOKENS
    )
