"""Addresses as people write them: host:port."""

from urllib.parse import urlsplit

from crewline.protocol.errors import ConfigurationError


def split_address(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port is not None and parts.netloc == address:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise ConfigurationError(f"{address!r} is not an address; write host:port, such as 127.0.0.1:7420")
