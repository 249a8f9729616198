"""Certificates for tests, in folders that change as a Kubernetes Secret's volume does."""

from datetime import UTC, datetime, timedelta

import trustme
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from harness.stacks import unique

EXPIRED = {"not_before": datetime.now(UTC) - timedelta(2), "not_after": datetime.now(UTC) - timedelta(1)}


def issue(authority, name="127.0.0.1", *, server_only=False, **dates):
    """The files `cert` and `key`."""
    issued = authority.issue_cert(name, **dates)
    chain = b"".join(pem.bytes() for pem in issued.cert_chain_pems)
    return {
        "cert": _for_a_server(chain, authority) if server_only else chain,
        "key": issued.private_key_pem.bytes(),
    }


def trusting(*authorities):
    """The file `ca`."""
    return {"ca": b"".join(authority.cert_pem.bytes() for authority in authorities)}


def _for_a_server(pem, authority: trustme.CA):
    old = x509.load_pem_x509_certificate(pem)
    builder = x509.CertificateBuilder(
        old.issuer,
        old.subject,
        old.public_key(),
        old.serial_number,
        old.not_valid_before_utc.replace(tzinfo=None),
        old.not_valid_after_utc.replace(tzinfo=None),
        [x for x in old.extensions if not isinstance(x.value, x509.ExtendedKeyUsage)],
    ).add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
    key = serialization.load_pem_private_key(authority.private_key_pem.bytes(), None)
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


class Volume:
    """Each file is a link into `..data`, itself a link that is swapped for a new version."""

    def __init__(self, parent, files):
        self.folder = parent / unique("volume")
        self.folder.mkdir()
        self.files = {}
        self.swap(files)
        for name in files:
            (self.folder / name).symlink_to(f"..data/{name}")

    def swap(self, changes):
        self.files |= changes
        version = self.folder / unique("..version")
        version.mkdir()
        for name, content in self.files.items():
            (version / name).write_bytes(content)
        (self.folder / "..next").symlink_to(version.name)
        (self.folder / "..next").replace(self.folder / "..data")

    def settings(self, *, mutual=False):
        paths = {f"tls_{name}": self.folder / name for name in self.files}
        return paths | ({"tls_client_ca": self.folder / "ca"} if mutual else {})

    def variables(self, **options):
        return {f"CREWLINE_{key.upper()}": str(path) for key, path in self.settings(**options).items()}
