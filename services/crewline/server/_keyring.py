"""The tokens that a server knows."""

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
class Holder:
    name: str
    roles: Sequence[Role]


class Keyring:
    """The server's own token, and those that `file` names at the moment of asking."""

    def __init__(self, own: str, file: Path | None) -> None:
        self._own = credentials.digest(own)
        self._file = file
        self._text = self._fault = ""
        self._holders: dict[str, Holder] = {}
        self._named()

    def holder(self, token: str) -> Holder | None:
        digest = credentials.digest(token)
        if hmac.compare_digest(digest, self._own):
            return Holder(credentials.OWNER, [Role.ADMIN])
        return self._named().get(digest) if token else None

    def _named(self) -> dict[str, Holder]:
        if self._file is None:
            return {}
        try:
            if (text := credentials.read_text(self._file)) != self._text:
                found = credentials.parse(text, self._file)
                self._holders = {x.sha256.lower(): Holder(name, x.roles) for name, x in found.items()}
                self._text = text
        except (CrewlineError, OSError) as error:
            # The edit that broke the file may have been meant to revoke a token.
            if self._fault != str(error):
                _log.error("no named token works until this is mended: %s", error)
            self._fault = str(error)
            return {}
        self._fault = ""
        return self._holders
