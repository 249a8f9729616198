"""Masks the secrets of one run or one attempt, which its process need not remember afterwards."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from crewline.protocol import masking, spellings
from crewline.protocol.masking import MASK

# A shorter secret is masked only as a whole word, or it would be found within every other word.
_MIN_LENGTH_WITHIN_WORDS = 4
_MAX_SEARCHED_ONE_BY_ONE = 200


class SecretTexts:
    """Masks these texts, those of `others`, and what `protocol.masking` masks."""

    def __init__(self, texts: Iterable[str] = (), others: SecretTexts | None = None) -> None:
        self.texts = frozenset(filter(str.strip, texts))
        self._others = others or None
        self._forms = {form for text in self.texts for form in masking.written_forms(text)}

    def __bool__(self) -> bool:
        return bool(self.texts or self._others)

    def text(self, text: str) -> str:
        # Longest first, so that one which holds another is masked whole.
        for secret in sorted(self._within(text), key=lambda x: (-len(x), x)):
            if len(secret) >= _MIN_LENGTH_WITHIN_WORDS:
                text = text.replace(secret, MASK)
            else:
                text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
        return masking.mask(text)

    def forms(self) -> Iterator[str]:
        """Every text that is masked as one of these secrets."""
        yield from self._forms
        yield from self._others.forms() if self._others else ()

    def value(self, value: Any) -> Any:
        """A masked copy of a JSON value."""
        if isinstance(value, dict):
            return {masking.mask(key): self.value(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if isinstance(value, str):
            return self.text(value)
        return MASK if self and (text := as_text(value)) in self._within(text) else value

    def _within(self, text: str) -> set[str]:
        found = self._others._within(text) if self._others else set()
        if len(self._forms) <= _MAX_SEARCHED_ONE_BY_ONE:
            return found | {secret for secret in self._forms if secret in text}
        for start, character in enumerate(text):
            pieces = (text[start : start + length] for length in self._lengths.get(character, ()))
            found.update(self._forms.intersection(pieces))
        return found

    @cached_property
    def _lengths(self) -> dict[str, set[int]]:
        """The lengths of the secrets that start with each character."""
        lengths = defaultdict(set)
        for secret in self._forms:
            lengths[secret[0]].add(len(secret))
        return lengths


NO_SECRETS = SecretTexts()


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else spellings.dump(value)
