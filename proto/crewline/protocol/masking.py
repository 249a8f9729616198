"""Keeps the secrets that a process knows out of the text that it sends or logs."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, unquote

MASK = "***"

_SECRET_NAME = re.compile(
    r"(TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|(API|ACCESS|PRIVATE|SECRET)_?KEY(_BASE)?|_(PASS|PWD|PAT))(_\d+)?$",
    re.I,
)
# STRIPE_KEY holds a secret and SORT_KEY does not, so for such names the value decides.
_KEY_NAME = re.compile(r"_(KEY|CREDENTIALS?)$", re.I)
_KEY_VALUE = re.compile(r"(?![/~.])(?=.*\d)\S{16,}")
# Shorter values, such as "true", would mask ordinary words.
_MIN_SECRET_LENGTH = 8
_MIN_LINE_LENGTH = 30

# Each pattern has two groups: what leads up to a password, and the password. Text may be masked twice.
_IN_URL = re.compile(
    r"""
    # In a web address, digits and then a path are a port, and an @ further on is part of the path.
    ( :// (?: [^\s/:\[]{0,256}:(?!\d{1,5}[/?\#]) | (?<!http://)(?<!https://)(?<!ssh://)[^\s/:\[]{0,256}: ) )
    # People leave @ and / unescaped, so the password goes on to the address's last @.
    ( (?:(?!://)[^\s"'<>]){1,256}(?=@) | [^\s/@]{1,256}(?=@) )""",
    re.X,
)
_IN_QUERY = re.compile(
    r"""( [?&;] (?: \w{0,20}(?:password|passwd|secret) | pwd | (?:access_|auth_)?token | api[_-]?key ) = )
    (?!\*\*\*) ( [^\s&;"'<>]+ )""",
    re.I | re.X,
)
_IN_CONNECTION_STRING = re.compile(
    r"(\b(?:host|port|user|dbname)=[^\s,]{1,256} password=)(?!\*\*\*)('[^']*'|\S+)"
)

_secrets: tuple[str, ...] = ()
"""The known secrets, longest first, so that one which contains another is masked whole."""


def remember(secret: str) -> None:
    """Mask this secret from now on, in all its written forms."""
    global _secrets
    if len(secret) >= _MIN_SECRET_LENGTH and secret not in _secrets:
        _secrets = tuple(sorted({*_secrets, *written_forms(secret)}, key=len, reverse=True))


def written_forms(secret: str) -> set[str]:
    """The secret, the same as JSON, `repr` or a URL would write it, and each of its long lines."""
    quoted = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    lines = (line for line in secret.splitlines() if len(line) >= _MIN_LINE_LENGTH)
    return {secret, *(text[1:-1] for text in quoted), quote(os.fsencode(secret), safe=""), *lines}


def remember_variables(environment: Mapping[str, str]) -> None:
    for name, value in environment.items():
        for secret in secrets_in(name, value):
            # A password such as "postgres" is an ordinary word outside its URL, and is masked there anyway.
            if secret == value or not secret.isalpha():
                remember(secret)
                remember(unquote(secret))


def secrets_in(name: str, value: str) -> list[str]:
    """The value of an environment variable if it is a secret, or else the passwords inside it."""
    if value and (_SECRET_NAME.search(name) or (_KEY_NAME.search(name) and _KEY_VALUE.fullmatch(value))):
        return [value]
    return [match[2] for pattern in _patterns_for(value) for match in pattern.finditer(value)]


def known_secrets() -> tuple[str, ...]:
    return _secrets


def holds_secret(text: str) -> bool:
    return any(secret in text for secret in _secrets)


def mask_known(text: str) -> str:
    """Hide the secrets that this process knows, and leave what only looks like one."""
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text


def mask(text: str) -> str:
    """Hide known secrets and the passwords in addresses, and replace what UTF-8 cannot carry."""
    text = mask_known(text)
    for pattern in _patterns_for(text):
        text = pattern.sub(rf"\1{MASK}", text)
    return text.encode(errors="replace").decode()


def mask_values(value: Any) -> Any:
    """A copy of a JSON value, with all its text masked."""
    if isinstance(value, dict):
        return {mask_values(key): mask_values(item) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_values(item) for item in value]
    return mask(value) if isinstance(value, str) else value


def _patterns_for(text: str) -> list[re.Pattern[str]]:
    """The patterns that could match this text. Searching for a fixed word is many times quicker than a pattern."""
    words = (("://", _IN_URL), ("=", _IN_QUERY), (" password=", _IN_CONNECTION_STRING))
    return [pattern for word, pattern in words if word in text]


remember_variables(os.environ)
