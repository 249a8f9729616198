"""Which secrets a deployment has, and which of them each service gets."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import filelock

from crewline.config.configuration import plugin_agents
from crewline.deployment import certificates
from crewline.deployment.certificates import CLIENT, SERVER, Subject
from crewline.deployment.secret_folder import PEM, SecretFolder
from crewline.protocol.errors import ConfigurationError

_SUBFOLDERS = ("agents", "authority", "client", "gateway", "grafana", "orchestrator", "postgres")
_MARKER_FILE = ".crewline-secrets"
# An agent of one of these names would get a certificate with which to pose as that service.
_RESERVED_NAMES = ("gateway", "localhost", "orchestrator", "postgres")
# For a port that Compose publishes, or that kubectl forwards.
_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Secrets:
    """What `provide` did: the agents that have secrets, and the files that it wrote."""

    agents: list[str]
    written: list[Path]
    expires: datetime
    """When the first certificate runs out."""


def provide(
    folder: Path,
    agents: Collection[str] = (),
    hosts: Collection[str] = (),
    *,
    gateway_hosts: Collection[str] = (),
    renew: bool = False,
    group_reads: bool = False,
    now: datetime | None = None,
) -> Secrets:
    """Make what `folder` lacks, and renew what is near its end. Earlier agents and hosts are kept."""
    names = sorted({*plugin_agents(), *agents, *(path.name for path in folder.glob("agents/[!.]*"))})
    _check(folder, names)
    for host in (*hosts, *gateway_hosts):
        certificates.host(host)
    written: list[Path] = []
    top = SecretFolder(folder, written)

    def mounted(path: str) -> SecretFolder:
        return SecretFolder(folder / path, written, group_reads=group_reads)

    (folder / _MARKER_FILE).touch()
    with filelock.FileLock(folder / ".lock"):
        top.put(".gitignore", b"*\n")
        issuer = _Issuer(SecretFolder(folder / "authority", written), now or datetime.now(UTC), renew)
        orchestrator, postgres = mounted("orchestrator"), mounted("postgres")
        issuer.certify(orchestrator, ["orchestrator", *_LOOPBACK_HOSTS, *hosts], SERVER, CLIENT)
        orchestrator.put_if_missing("tokens.toml", b"# Named tokens, from `crewline token add`.\n")

        # It calls the orchestrator with its callers' tokens, so it gets none.
        gateway = mounted("gateway")
        issuer.certify(gateway, ["gateway", *_LOOPBACK_HOSTS, *gateway_hosts], SERVER, CLIENT)

        client = SecretFolder(folder / "client", written)
        issuer.certify(client, [], CLIENT)
        client.put("token", orchestrator.password("token").encode())

        issuer.certify(postgres, ["postgres"], SERVER)
        # libpq ignores a .pgpass that its group may read, which a mounted secret has to allow.
        orchestrator.put(
            "pg_service.conf", f"[crewline]\npassword={postgres.password('password')}\n".encode()
        )
        mounted("grafana").password("password")

        crew = {name: mounted(f"agents/{name}") for name in names}
        for name, agent in crew.items():
            # An agent's certificate is not valid for a client, so it cannot be used to call another service.
            issuer.certify(agent, [name], SERVER)
            orchestrator.put(f"{name}.token", agent.password("token").encode())
        services = {"orchestrator": orchestrator, "gateway": gateway, "postgres": postgres} | crew
        top.put("kustomization.yaml", _kustomization(folder, services))
    return Secrets(names, written, min(issuer.expiries))


class _Issuer:
    """The deployment's certificate authority, which issues and renews each service's certificate."""

    def __init__(self, authority: SecretFolder, now: datetime, renew: bool) -> None:
        self._now, self._renew = now, renew
        self._key = authority.key("ca.key")
        certificate = authority.certificate("ca.crt")
        if not (certificate and certificates.authority_is_good(certificate, self._key, now)):
            certificate = certificates.issue_authority(self._key, now)
        self._trusted = certificate.public_bytes(PEM)
        authority.put("ca.crt", self._trusted)
        self.expiries = [certificate.not_valid_after_utc]

    def certify(self, target: SecretFolder, hosts: Iterable[str], *usages: certificates.Usage) -> None:
        """Issue a certificate if one is due.

        A renewal keeps the key, so no reader can find a pair that does not match.
        """
        key, certificate = target.key("tls.key"), target.certificate("tls.crt")
        names = frozenset(map(certificates.host, hosts)).union(
            certificates.hosts(certificate) if certificate else ()
        )
        subject = Subject(target.folder.name, names, usages)
        if self._renew or not (
            certificate and certificates.is_good(certificate, subject, key, self._key, self._now)
        ):
            certificate = certificates.issue(subject, key, self._key, self._now)
        target.put("ca.crt", self._trusted)
        target.put("tls.crt", certificate.public_bytes(PEM))
        self.expiries.append(certificate.not_valid_after_utc)


def _check(folder: Path, agents: Iterable[str]) -> None:
    for name in agents:
        if not (re.fullmatch(certificates.LABEL, name) and name[0].isalpha()):
            raise ConfigurationError(
                f"{name!r} cannot name a deployed agent, because its name is also its host name",
                suggested_fix="Use up to 63 of a-z, 0-9 and -, with a letter first and no - last.",
            )
        if name in _RESERVED_NAMES:
            raise ConfigurationError(f"{name!r} is the host name of another service; rename the agent")
    # Compose mounts a volume at each subfolder before the first start, and a disk of its own has a lost+found.
    others = [path.name for path in folder.glob("*") if path.name not in (*_SUBFOLDERS, "lost+found")]
    if others and not (folder / _MARKER_FILE).exists():
        raise ConfigurationError(f"{folder} holds other files, such as {min(others)}; name a new folder")


def _kustomization(folder: Path, services: Mapping[str, SecretFolder]) -> bytes:
    """A Secret for each service. Their names are fixed, so that a renewal reaches the pods that are running."""
    generators = [
        {
            "name": f"{name}-identity",
            "files": [file.relative_to(folder).as_posix() for file in sorted(target.files)],
        }
        for name, target in services.items()
    ]
    options = {"disableNameSuffixHash": True}
    return json.dumps({"generatorOptions": options, "secretGenerator": generators}, indent=2).encode()
