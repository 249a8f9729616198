"""Issuing certificates, and telling whether one must be issued again."""

from __future__ import annotations

import ipaddress
import re
from dataclasses import dataclass
from datetime import datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from crewline.protocol.errors import ConfigurationError

Key = ec.EllipticCurvePrivateKey
Usage = x509.ObjectIdentifier

SERVER, CLIENT = ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH
LABEL = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"

_LIFETIME = timedelta(days=365)
_AUTHORITY_LIFETIME = timedelta(days=3650)
_RENEW_BEFORE_EXPIRY = timedelta(days=120)
# A peer whose clock is behind must accept a new certificate too.
_SKEW = timedelta(hours=1)
_AUTHORITY_NAME = "Crewline authority"


@dataclass(frozen=True)
class Subject:
    """Whom a certificate is for: its common name, its hosts and what it may be used for."""

    name: str
    hosts: frozenset[x509.GeneralName]
    usages: tuple[Usage, ...]


def new_key() -> Key:
    return ec.generate_private_key(ec.SECP256R1())


def host(text: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(text))
    except ValueError:
        name = text.lower().removesuffix(".")
    if len(name) > 253 or not re.fullmatch(rf"{LABEL}(\.{LABEL})*", name):
        raise ConfigurationError(
            f"{text!r} is not an IP address or a host name in ASCII, such as crewline.example.com"
        )
    return x509.DNSName(name)


def hosts(certificate: x509.Certificate) -> frozenset[x509.GeneralName]:
    lists = [x.value for x in certificate.extensions if isinstance(x.value, x509.SubjectAlternativeName)]
    return frozenset(name for names in lists for name in names)


def authority_is_good(certificate: x509.Certificate, key: Key, now: datetime) -> bool:
    """Whether the authority's certificate has this key, and outlives any certificate that it would sign now."""
    return certificate.public_key() == key.public_key() and certificate.not_valid_after_utc > now + _LIFETIME


def is_good(certificate: x509.Certificate, subject: Subject, key: Key, signer: Key, now: datetime) -> bool:
    return (
        certificate.public_key() == key.public_key()
        and any(x.value == _signed_by(signer) for x in certificate.extensions)
        and hosts(certificate) == subject.hosts
        and certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc - _RENEW_BEFORE_EXPIRY
    )


def issue_authority(key: Key, now: datetime) -> x509.Certificate:
    """A self-signed certificate. If the key is the same as before, certificates already issued stay valid."""
    return _draft(_AUTHORITY_NAME, key, key, now, authority=True).sign(key, hashes.SHA256())


def issue(subject: Subject, key: Key, signer: Key, now: datetime) -> x509.Certificate:
    draft = _draft(subject.name, key, signer, now, authority=False)
    draft = draft.add_extension(x509.ExtendedKeyUsage(subject.usages), critical=False)
    if subject.hosts:
        draft = draft.add_extension(
            x509.SubjectAlternativeName(sorted(subject.hosts, key=str)), critical=False
        )
    return draft.sign(signer, hashes.SHA256())


def _draft(name: str, key: Key, signer: Key, now: datetime, *, authority: bool) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=not authority,
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(_name(name))
        .issuer_name(_name(_AUTHORITY_NAME))
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(now - _SKEW)
        .not_valid_after(now + (_AUTHORITY_LIFETIME if authority else _LIFETIME))
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(_signed_by(signer), critical=False)
    )


def _signed_by(signer: Key) -> x509.AuthorityKeyIdentifier:
    return x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
