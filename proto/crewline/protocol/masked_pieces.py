"""Masks a text that arrives in pieces, so that a secret which two pieces share is masked too."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from crewline.protocol import masking

_UNFINISHED_ADDRESS = re.compile(r"\S*[:?&;=]\S*")
_WORD = re.compile(r"\w*")
_UNFINISHED_CONNECTION_STRING = re.compile(
    r"(?:host|port|user|dbname)=[^\s,]{1,256} (?:\w{0,8}|password=(?:'[^']*|\S*))\Z"
)
_MAX_PASSWORD_CHARACTERS = 4096
_MAX_HELD_CHARACTERS = 65_536


class MaskedPieces:
    """Holds back the end of the text for as long as it may be the start of a secret."""

    def __init__(
        self, mask: Callable[[str], str] = masking.mask, more_secrets: Callable[[], Iterable[str]] = tuple
    ) -> None:
        """`more_secrets` are those that `mask` hides beyond the ones that this process knows."""
        self._mask = mask
        self._more_secrets = more_secrets
        self._held = ""

    def add(self, piece: str, *, is_last: bool = False) -> str:
        """The masked text that can now be shown. All the returned texts together are the whole text, masked."""
        text = self._held + piece
        cut = len(text) if is_last else self._start_of_unfinished(text)
        shown = self._mask(text[:cut])
        # The cut may fall within a secret that is already whole, or after one with a space that is within an address.
        splits_secret = text[cut:] and shown + self._mask(text[cut:]) != self._mask(text)
        if splits_secret or (not is_last and masking.MASK in _ending(_UNFINISHED_ADDRESS, shown)):
            cut, shown = (0, "") if len(text) < _MAX_HELD_CHARACTERS else (len(text), self._mask(text))
        self._held = text[cut:]
        return shown

    def _start_of_unfinished(self, text: str) -> int:
        connection = _UNFINISHED_CONNECTION_STRING.search(text[-_MAX_PASSWORD_CHARACTERS:])
        lengths = [len(_ending(_UNFINISHED_ADDRESS, text)), len(connection[0]) if connection else 0]
        lengths += (_overlap(text, secret) for secret in (*masking.known_secrets(), *self._more_secrets()))
        start = len(text) - max(lengths)
        # Some secrets are masked only as whole words, so no word is split.
        return start - len(_ending(_WORD, text[:start]))


def _ending(backwards: re.Pattern[str], text: str) -> str:
    """The end of the text that the pattern matches, read backwards."""
    match = backwards.match(text[-_MAX_PASSWORD_CHARACTERS:][::-1])
    return match[0][::-1] if match else ""


def _overlap(text: str, secret: str) -> int:
    """The length of the longest end of the text with which the secret starts."""
    start = max(len(text) - len(secret), 0)
    while (start := text.find(secret[0], start)) >= 0:
        if secret.startswith(text[start:]):
            return len(text) - start
        start += 1
    return 0
