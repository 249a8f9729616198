"""The gateway's TLS toward browsers. As in the gRPC servers, the files are checked for renewal at each handshake."""

from __future__ import annotations

import logging
import ssl

from crewline.config.settings import Settings
from crewline.protocol.errors import ConfigurationError
from crewline.transport.tls import Certificates, PemTexts

_log = logging.getLogger("crewline.tls")


class ServerTls:
    """`context` is the one to listen with, and `hosts` are the names and addresses in its certificate."""

    def __init__(self, certificates: Certificates, settings: Settings) -> None:
        self._certificates, self._settings = certificates, settings
        self._served = certificates.current()
        self.hosts = _hosts(self._served)
        if not self.hosts:
            raise ConfigurationError(
                f"{settings.tls_cert} names no host, so no browser would accept it",
                suggested_fix="If it is only to be shown to the orchestrator, give it and its key as "
                "CREWLINE_TLS_CLIENT_CERT and CREWLINE_TLS_CLIENT_KEY.",
            )
        self.context = self._latest = self._new_context(self._served)
        self.context.sni_callback = self._use_latest

    def _use_latest(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        if (found := self._certificates.current()) != self._served:
            self._served = found
            try:
                self._latest = self._new_context(found)
            except ConfigurationError as error:
                _log.warning("keeping the earlier TLS files: %s", error.message)
        connection.context = self._latest

    def _new_context(self, pems: PemTexts) -> ssl.SSLContext:
        cert, key = self._settings.tls_cert, self._settings.tls_key
        assert cert
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            context.load_cert_chain(cert, key, password=b"")
        except OSError as error:
            raise ConfigurationError(f"cannot serve with {cert}: {error}") from None
        if pems.authorities:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(cadata=pems.authorities.decode())
        return context


def _hosts(pems: PemTexts) -> list[str]:
    # Imported here because a gateway with no TLS starts sooner without them.
    from cryptography import x509

    from crewline.deployment import certificates

    assert pems.chain
    names = certificates.hosts(x509.load_pem_x509_certificate(pems.chain))
    return sorted(str(x.value).lower() for x in names if isinstance(x, x509.DNSName | x509.IPAddress))
