"""The user's way to reach a package index (mirror, proxy, certificates, credentials), for a sandboxed uv."""

from __future__ import annotations

import configparser
import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from crewline.files import textfiles

from ._files import broken, table

_PLACES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS")
_PLACE_KEYS = ("index-url", "extra-index-url", "find-links", "index")
_CERTIFICATES = ("SSL_CERT_FILE", "SSL_CERT_DIR")
_OPTIONS = re.compile(
    r"(?i:(https?|all|no)_proxy)|UV_(INDEX_STRATEGY|NATIVE_TLS|SYSTEM_CERTS|INSECURE_HOST|OFFLINE|HTTP_\w+)"
)
_CREDENTIALS = re.compile(r"UV_INDEX_\w+_(USERNAME|PASSWORD)|SSL_CLIENT_CERT|NETRC|UV_CREDENTIALS_DIR")
# What stands before the @ of an address. A proxy may be given without its scheme.
_USER_INFO = re.compile(r"(?:(?<=://)|^)([^\s/'\"]+)@")
_PUBLIC = re.compile(r"https?://pypi\.(python\.)?org(/simple)?/?")
_FROM_PIP = {"cert": "SSL_CERT_FILE", "proxy": "ALL_PROXY"}


@dataclass(frozen=True)
class Access:
    """What a sandboxed uv needs to reach the indexes: variables and readable paths. `secrets` are never shown."""

    env: dict[str, str]
    read: list[Path]
    secrets: list[str]

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "****")
        return _USER_INFO.sub("****@", text)


def access(folder: Path, *, credentials: bool) -> Access:
    """What uv needs to be given. Its settings files are copied into `folder`, without secrets if asked."""
    env = {
        name: value
        for name, value in os.environ.items()
        if value
        and (name in (*_PLACES, *_CERTIFICATES) or _OPTIONS.fullmatch(name) or _CREDENTIALS.fullmatch(name))
    }
    files = _uv_files()
    places, pip = _uv_places(files), _pip_settings()
    env = {name: pip[key] for key, name in _FROM_PIP.items() if pip.get(key)} | env
    if not places:
        env |= _places_from_pip(pip, folder)
        places = _places_in_variables(env)
    read = [folder, *filter(None, map(_local_folder, places))]
    read += [Path(path) for name in _CERTIFICATES for path in env.get(name, "").split(os.pathsep) if path]
    secrets = _secrets([*places, *env.values()], env)
    if credentials:
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        env.setdefault("NETRC", str(Path.home() / ".netrc"))
        if (data / "uv/credentials").is_dir():
            env.setdefault("UV_CREDENTIALS_DIR", str(data / "uv/credentials"))
        read += [
            Path(env[name]) for name in ("NETRC", "SSL_CLIENT_CERT", "UV_CREDENTIALS_DIR") if name in env
        ]
    else:
        env = {
            name: _USER_INFO.sub("", text) for name, text in env.items() if not _CREDENTIALS.fullmatch(name)
        }
    for variable, path in files.items():
        text = textfiles.decode(path.read_bytes())
        (folder / variable / "uv").mkdir(parents=True)
        (folder / variable / "uv/uv.toml").write_bytes(
            (text if credentials else _USER_INFO.sub("", text)).encode()
        )
        env[variable] = str(folder / variable)
    return Access(env, read, secrets)


def users_places() -> list[str]:
    """Every index, and folder of packages, that the user has set for uv or for pip."""
    pip = _pip_settings()
    return [*_uv_places(_uv_files()), *(word for key in _PLACE_KEYS for word in pip.get(key, "").split())]


def is_public(place: str) -> bool:
    return bool(_PUBLIC.fullmatch(place))


def places_in(settings: Mapping[str, Any]) -> Iterator[str]:
    """The indexes, and folders of packages, that a table of uv's settings names."""
    for part in (settings, table(settings, "pip")):
        for key in _PLACE_KEYS:
            value = part.get(key, [])
            for item in value if isinstance(value, list) else [value]:
                yield str(item.get("url", "") if isinstance(item, dict) else item)


def _config_home() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _config_dirs() -> list[Path]:
    return [Path(name) for name in (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)]


def _uv_files() -> dict[str, Path]:
    """uv's settings files, by the variable that will lead uv to the copy."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        return {"XDG_CONFIG_HOME": Path(named)}
    searched = {"XDG_CONFIG_HOME": [_config_home()], "XDG_CONFIG_DIRS": [*_config_dirs(), Path("/etc")]}
    return {
        variable: folder / "uv/uv.toml"
        for variable, folders in searched.items()
        for folder in reversed(folders)
        if os.access(folder / "uv/uv.toml", os.R_OK)
    }


def _parse(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(textfiles.decode(path.read_bytes()))
    except (OSError, ValueError) as error:
        raise broken(f"uv's settings in {path} cannot be read: {error}") from error


def _uv_places(files: Mapping[str, Path]) -> list[str]:
    in_files = (place for path in files.values() for place in places_in(_parse(path)))
    return [*in_files, *_places_in_variables(os.environ)]


def _places_in_variables(env: Mapping[str, str]) -> list[str]:
    return [word for name in _PLACES for word in re.split(r"[\s,]+", env.get(name, "")) if word]


def _pip_settings() -> dict[str, str]:
    """uv ignores pip's settings, which are the only ones that many users behind a mirror have."""
    home = Path.home()
    folders = [
        *(path / "pip" for path in _config_dirs()),
        Path("/etc"),
        home / ".pip",
        _config_home() / "pip",
        home / "Library/Application Support/pip",
    ]
    named = os.environ.get("PIP_CONFIG_FILE", "")
    parser = configparser.RawConfigParser()
    try:
        if named != os.devnull:
            for file in [*(folder / "pip.conf" for folder in folders), Path(named)]:
                with suppress(OSError):
                    parser.read_string(textfiles.decode(file.read_bytes()))
    except (configparser.Error, ValueError):
        # The parser's message would quote the line, and any password in it.
        raise broken("A pip.conf cannot be read.", suggested_fix="Run `pip config debug`.") from None
    return {
        key.lower().replace("_", "-"): value
        for key, value in (
            *(item for name in ("global", "install") if name in parser for item in parser.items(name)),
            *((name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")),
        )
    }


def _places_from_pip(pip: Mapping[str, str], folder: Path) -> dict[str, str]:
    """uv's variables for pip's indexes. Left to uv, an in-house name would be taken from the public index."""
    if pip.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        # uv has no variable for this, so it is given an index with nothing in it.
        (empty := folder / "no-index").mkdir()
        places = {
            "UV_DEFAULT_INDEX": empty.as_uri(),
            "UV_FIND_LINKS": ",".join(pip.get("find-links", "").split()),
        }
    else:
        # Local folders are left out. They usually hold a few releases of public packages, which would hide the rest.
        extra = [place for place in pip.get("extra-index-url", "").split() if not _local_folder(place)]
        places = {"UV_DEFAULT_INDEX": pip.get("index-url", ""), "UV_INDEX": " ".join(extra)}
    return {name: value for name, value in places.items() if value}


def _local_folder(place: str) -> Path | None:
    if not (match := re.fullmatch(r"(?:[\w.-]+=)?(file://)?(/.*)", place)):
        return None
    folder = Path(unquote(match[2]) if match[1] else match[2])
    # A mirror keeps the files beside its `simple` pages.
    return folder.parent if folder.name == "simple" else folder


def _secrets(addresses: list[str], env: Mapping[str, str]) -> list[str]:
    found = {value for name, value in env.items() if name.endswith("_PASSWORD")}
    found.update(info.split(":", 1)[-1] for text in addresses for info in _USER_INFO.findall(text))
    return sorted(filter(None, found | set(map(unquote, found))), key=len, reverse=True)
