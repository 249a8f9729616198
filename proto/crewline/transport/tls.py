"""Certificates, keys and authorities, read from files that may be renewed at any moment."""

from __future__ import annotations

import logging
import ssl
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from crewline.protocol.errors import ConfigurationError

_log = logging.getLogger("crewline.tls")

# OpenSSL's reasons for a key that is not the certificate's, or not even of the same type.
_MISMATCHES = ("KEY_VALUES_MISMATCH", "KEY_TYPE_MISMATCH", "NO_CERTIFICATE_ASSIGNED")


@dataclass(frozen=True, repr=False)
class PemTexts:
    """The certificate chain, the private key and the trusted authorities of one end of a connection."""

    chain: bytes | None
    key: bytes | None
    authorities: bytes | None


class Certificates:
    """The TLS files of one end. Faulty files are an error at the start; later, the last good ones stay in use."""

    def __init__(self, cert: Path | None, key: Path | None, trusted: Path | None) -> None:
        if bool(cert) != bool(key):
            raise ConfigurationError("CREWLINE_TLS_CERT and CREWLINE_TLS_KEY go together; set both")
        self._pair = _WatchedFiles(_check_pair, cert, key) if cert and key else None
        self._trusted = _WatchedFiles(_check_certificates, trusted) if trusted else None

    def current(self) -> PemTexts:
        chain, key = self._pair.current() if self._pair else (None, None)
        return PemTexts(chain, key, self._trusted.current()[0] if self._trusted else None)


@dataclass(frozen=True, repr=False)
class _Pem:
    file: Path
    text: bytes


class _WatchedFiles:
    """The last content of some files that passed `check`. Content is compared, since times and links can mislead."""

    def __init__(self, check: Callable[..., None], *files: Path) -> None:
        self._check, self._files = check, files
        # gRPC calls `current` from its own threads.
        self._lock = threading.Lock()
        self._good: list[_Pem] = []
        self._fault = ""
        self._renew()

    def current(self) -> list[bytes]:
        with self._lock:
            try:
                self._renew()
            except ConfigurationError as error:
                if self._fault != error.message:
                    _log.warning("keeping the earlier TLS files: %s", error.message)
                self._fault = error.message
            else:
                self._fault = ""
            return [pem.text for pem in self._good]

    def _renew(self) -> None:
        found = [_read(file) for file in self._files]
        if found != self._good:
            self._check(*found)
            if self._good:
                _log.info("renewed %s", self._files[0])
            self._good = found


def _read(file: Path) -> _Pem:
    try:
        # Anything but ASCII is a byte order mark or part of a comment.
        return _Pem(file, file.read_text("ascii", errors="ignore").encode())
    except OSError as error:
        raise ConfigurationError(f"cannot read {file}: {error.strerror}") from None


def _check_certificates(pem: _Pem) -> None:
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=pem.text.decode())
    except (ssl.SSLError, ValueError):
        raise ConfigurationError(f"{pem.file} must hold whole PEM certificates") from None


def _check_pair(chain: _Pem, key: _Pem) -> None:
    _check_certificates(chain)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # gRPC decides which keys are strong enough. This only checks that the two files belong together.
    context.set_ciphers("ALL:@SECLEVEL=0")
    try:
        # Without a password, OpenSSL would ask for one on the terminal.
        context.load_cert_chain(chain.file, key.file, password=b"")
    except OSError as error:
        if getattr(error, "reason", None) in _MISMATCHES:
            raise ConfigurationError(
                f"{key.file} is not the key of the first certificate in {chain.file}"
            ) from None
        raise ConfigurationError(f"{key.file} must hold a whole PEM private key with no password") from None
    # OpenSSL read the files itself, so what it accepted may be newer than what will be used.
    if (_read(chain.file), _read(key.file)) != (chain, key):
        raise ConfigurationError(f"{chain.file} or {key.file} changed while it was being read")
