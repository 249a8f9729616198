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

_LIFE = timedelta(days=365)
_AUTHORITY_LIFE = timedelta(days=3650)
_RENEWAL = timedelta(days=120)
# A peer whose clock is behind must accept a new certificate too.
_SKEW = timedelta(hours=1)
_AUTHORITY_NAME = "Crewline authority"


@dataclass(frozen=True)
class Holder:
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
    """It has to outlive any certificate that it signs now."""
    return certificate.public_key() == key.public_key() and certificate.not_valid_after_utc > now + _LIFE


def is_good(certificate: x509.Certificate, holder: Holder, key: Key, signer: Key, now: datetime) -> bool:
    return (
        certificate.public_key() == key.public_key()
        and any(x.value == _signed_by(signer) for x in certificate.extensions)
        and hosts(certificate) == holder.hosts
        and certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc - _RENEWAL
    )


def issue_authority(key: Key, now: datetime) -> x509.Certificate:
    """With the same key, a new one is as good as the old for the certificates that are out."""
    return _draft(_AUTHORITY_NAME, key, key, now, authority=True).sign(key, hashes.SHA256())


def issue(holder: Holder, key: Key, signer: Key, now: datetime) -> x509.Certificate:
    draft = _draft(holder.name, key, signer, now, authority=False)
    draft = draft.add_extension(x509.ExtendedKeyUsage(holder.usages), critical=False)
    if holder.hosts:
        draft = draft.add_extension(
            x509.SubjectAlternativeName(sorted(holder.hosts, key=str)), critical=False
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
        .not_valid_after(now + (_AUTHORITY_LIFE if authority else _LIFE))
        .add_extension(x509.BasicConstraints(authority, 0 if authority else None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .add_extension(_signed_by(signer), critical=False)
    )


def _signed_by(signer: Key) -> x509.AuthorityKeyIdentifier:
    return x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())


def _name(text: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])
