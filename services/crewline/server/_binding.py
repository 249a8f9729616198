"""Opens a server's port. TLS files are checked for renewal at each handshake."""

from __future__ import annotations

import grpc

from crewline.config.settings import Settings
from crewline.protocol.errors import ConfigurationError
from crewline.transport.channels import is_loopback
from crewline.transport.tls import Certificates, PemTexts


def server_certificates(listen: str, settings: Settings) -> Certificates | None:
    """A server's TLS files, or None if it may listen at this address without any."""
    if not is_loopback(listen) and not (settings.tls_cert or settings.mesh_tls):
        raise ConfigurationError(
            f"{listen} is beyond loopback, so it needs TLS",
            suggested_fix="Set CREWLINE_TLS_CERT and CREWLINE_TLS_KEY, or CREWLINE_MESH_TLS=true behind a mesh.",
        )
    certificates = Certificates(settings.tls_cert, settings.tls_key, settings.tls_client_ca)
    if settings.tls_client_ca and not settings.tls_cert:
        raise ConfigurationError("CREWLINE_TLS_CLIENT_CA needs CREWLINE_TLS_CERT and CREWLINE_TLS_KEY")
    return certificates if settings.tls_cert else None


def bind(server: grpc.aio.Server, listen: str, settings: Settings) -> int:
    certificates = server_certificates(listen, settings)
    try:
        if certificates:
            return server.add_secure_port(listen, _credentials(certificates))
        return server.add_insecure_port(listen)
    except RuntimeError:
        raise ConfigurationError(
            f"cannot listen on {listen}: the port is taken, or the host is not this machine"
        ) from None


def _credentials(certificates: Certificates) -> grpc.ServerCredentials:
    served = certificates.current()

    def renewed() -> grpc.ServerCertificateConfiguration | None:
        nonlocal served
        before, served = served, certificates.current()
        return None if served == before else _configuration(served)

    return grpc.dynamic_ssl_server_credentials(
        _configuration(served),
        renewed,  # type: ignore[arg-type]  # None means no change, which the stubs leave out.
        require_client_authentication=served.authorities is not None,
    )


def _configuration(pems: PemTexts) -> grpc.ServerCertificateConfiguration:
    assert pems.key and pems.chain
    return grpc.ssl_server_certificate_configuration([(pems.key, pems.chain)], pems.authorities)
