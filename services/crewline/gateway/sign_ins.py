"""Signed-in browsers and one-use links. They are kept in memory, so the gateway stores no token."""

from __future__ import annotations

import secrets
import time
from collections import OrderedDict
from dataclasses import dataclass, field

LINK_SECONDS = 10 * 60
SIGN_IN_SECONDS = 7 * 24 * 3600
MAX_PER_TOKEN = 100


@dataclass
class SignIn:
    """A token that a browser, or whoever opens a link, may act with."""

    token: str = field(repr=False)
    expires: float
    csrf_token: str = field(default_factory=secrets.token_urlsafe, repr=False)
    notice: tuple[str, str] | None = None
    """The kind and text of what the next page should say, such as ("done", "Paused.")."""


class _Keyed:
    """Sign-ins under random keys. A token that has too many loses its own least recently used, and nobody else's."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._entries: OrderedDict[str, SignIn] = OrderedDict()

    def add(self, token: str) -> str:
        now = time.time()
        expired = [key for key, x in self._entries.items() if x.expires <= now]
        own = [key for key, x in self._entries.items() if x.token == token]
        for key in (*expired, *own[: 1 - MAX_PER_TOKEN]):
            self.remove(key)
        key = secrets.token_urlsafe()
        self._entries[key] = SignIn(token, now + self._seconds)
        return key

    def find(self, key: str) -> SignIn | None:
        found = self._entries.get(key)
        if found is None or found.expires <= time.time():
            return None
        self._entries.move_to_end(key)
        return found

    def remove(self, key: str) -> None:
        self._entries.pop(key, None)

    def remove_token(self, token: str) -> None:
        for key in [key for key, x in self._entries.items() if x.token == token]:
            self.remove(key)


class SignIns:
    def __init__(self) -> None:
        self.browsers = _Keyed(SIGN_IN_SECONDS)
        """By the value of their cookie."""
        self.links = _Keyed(LINK_SECONDS)

    def remove_token(self, token: str) -> None:
        self.browsers.remove_token(token)
        self.links.remove_token(token)
