"""The bearer tokens that a server accepts."""

from __future__ import annotations

import hmac
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from crewline.protocol.errors import CrewlineError
from crewline.transport import credentials
from crewline.transport.credentials import Role

_log = logging.getLogger("crewline.server")


@dataclass(frozen=True)
class Principal:
    """Whom a bearer token belongs to, and what they may do."""

    name: str
    roles: Sequence[Role]


class Keyring:
    """The server's own token, and the named tokens in `file`, which is read again for each look-up."""

    def __init__(self, own: str, file: Path | None) -> None:
        self._own = credentials.digest(own)
        self._file = file
        self._text = self._fault = ""
        self._principals: dict[str, Principal] = {}
        self._named()

    def principal(self, token: str) -> Principal | None:
        digest = credentials.digest(token)
        if hmac.compare_digest(digest, self._own):
            return Principal(credentials.OWNER, [Role.ADMIN])
        return self._named().get(digest) if token else None

    def _named(self) -> dict[str, Principal]:
        if self._file is None:
            return {}
        try:
            if (text := credentials.read_text(self._file)) != self._text:
                found = credentials.parse(text, self._file)
                self._principals = {x.sha256.lower(): Principal(name, x.roles) for name, x in found.items()}
                self._text = text
        except (CrewlineError, OSError) as error:
            # Refuse all named tokens, because the edit that broke the file may have been meant to revoke one.
            if self._fault != str(error):
                _log.error("no named token works until this is mended: %s", error)
            self._fault = str(error)
            return {}
        self._fault = ""
        return self._principals
