"""A folder of secret files, each of which is replaced atomically."""

from __future__ import annotations

import os
import secrets
import tempfile
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from crewline.config.settings import read_token
from crewline.deployment.certificates import Key, new_key
from crewline.protocol.errors import ConfigurationError

PEM = serialization.Encoding.PEM


class SecretFolder:
    """One service's secrets. Each method makes what is missing, and adds the files that it changes to `written`."""

    def __init__(self, folder: Path, written: list[Path], *, group_reads: bool = False) -> None:
        self.folder = folder
        self.files: set[Path] = set()
        self._written = written
        self._mode = 0o640 if group_reads else 0o600
        folder.mkdir(mode=0o750 if group_reads else 0o700, parents=True, exist_ok=True)

    def put(self, name: str, content: bytes) -> None:
        file = self.folder / name
        self.files.add(file)
        if not (file.exists() and file.read_bytes() == content):
            with tempfile.TemporaryDirectory(prefix=".draft-", dir=self.folder) as drafts:
                with Path(drafts, name).open("wb") as draft:
                    draft.write(content)
                    draft.flush()
                    os.fchmod(draft.fileno(), self._mode)
                    os.fsync(draft.fileno())
                Path(drafts, name).replace(file)
            self._written.append(file)
        elif file.stat().st_mode & 0o777 != self._mode:
            # A copy or a restore may have changed the mode. PostgreSQL refuses a key that everyone may read.
            file.chmod(self._mode)

    def put_if_missing(self, name: str, content: bytes) -> None:
        """Create a file that people go on to edit. An existing one keeps its content."""
        file = self.folder / name
        self.put(name, file.read_bytes() if file.exists() else content)

    def password(self, name: str) -> str:
        file = self.folder / name
        password = read_token(file) if file.exists() else secrets.token_hex(24)
        self.put(name, password.encode())
        return password

    def key(self, name: str) -> Key:
        file = self.folder / name
        try:
            key = serialization.load_pem_private_key(file.read_bytes(), None) if file.exists() else new_key()
        except (ValueError, TypeError):
            key = None
        if not isinstance(key, Key):
            raise _damaged(file, "an elliptic-curve key with no password")
        self.put(
            name, key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        )
        return key

    def certificate(self, name: str) -> x509.Certificate | None:
        file = self.folder / name
        try:
            return x509.load_pem_x509_certificate(file.read_bytes()) if file.exists() else None
        except ValueError:
            raise _damaged(file, "a certificate") from None


def _damaged(file: Path, expected: str) -> ConfigurationError:
    return ConfigurationError(
        f"{file} should hold {expected}, in PEM", suggested_fix="Restore it, or delete it to get a new one."
    )
