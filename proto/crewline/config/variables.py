"""Environment variables: which can affect a skill, and how a command sends its own to the local stack."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Mapping

METADATA_KEY = "crewline-environment-bin"
# Names the variables that the launcher kept from an agent on purpose.
WITHHELD = "CREWLINE_WITHHELD"

# What Crewline sets for its own processes.
_CREWLINES = re.compile(r"CREWLINE_.*|GRPC_VERBOSITY")
# What differs between two terminals of one person, and steers no tool. A name that is missing here costs only
# another process for an agent, while one too many would be ignored in silence.
_TERMINAL_NOISE = re.compile(
    r"_|(OLD)?PWD|SHLVL|COLUMNS|LINES|WINDOWID|STY|GPG_TTY|SSH_(TTY|CLIENT|CONNECTION)|(COLOR)?TERM"
    r"|TERM_(PROGRAM|SESSION).*|TMUX(_PANE)?|SECURITYSESSIONID|XPC_(FLAGS|SERVICE_NAME)|PYTEST_CURRENT_TEST"
    r"|XDG_(SESSION_.*|ACTIVATION_TOKEN)|DESKTOP_STARTUP_ID|WT_(SESSION|PROFILE_ID)|GRPC_VERBOSITY"
    r"|(ITERM|VSCODE|KITTY|KONSOLE|GNOME_TERMINAL|WEZTERM|ALACRITTY|GHOSTTY|ZELLIJ|STARSHIP|DIRENV|ATUIN"
    r"|MCFLY|_?P9K|__MISE|__CF)(_.*)?"
)
_SETTING = re.compile(
    r"(?i)(CREWLINE_(?!HOME$|ADDRESS$)|OTEL_|UV_|PIP_|SSL_CERT_).*|PYTHONPATH|.*_(PROXY|API_KEY)"
)


def is_crewlines(name: str) -> bool:
    return bool(_CREWLINES.fullmatch(name))


def is_noise(name: str) -> bool:
    return bool(_TERMINAL_NOISE.fullmatch(name))


def is_setting(name: str) -> bool:
    """Whether Crewline itself reads this variable, or a tool that it runs."""
    return bool(_SETTING.fullmatch(name))


def exports_spans() -> bool:
    """Whether the OTEL_* variables name a collector for spans."""
    names = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")
    exporters = os.environ.get("OTEL_TRACES_EXPORTER") or "otlp"
    return any(os.environ.get(name) for name in names) and "otlp" in exporters.lower()


def pack() -> bytes:
    """This process's environment, for METADATA_KEY."""
    return b"\0".join(map(b"=".join, os.environb.items()))


def unpack(data: bytes) -> dict[str, str]:
    pairs = (item.partition("=") for item in os.fsdecode(data).split("\0"))
    return {name: value for name, _, value in pairs if name}


def marks(environment: Mapping[str, str]) -> dict[str, str]:
    """Sixteen bits of each value's hash: enough to notice a difference, and too few to give a value away."""
    return {
        name: hashlib.sha256(os.fsencode(value)).hexdigest()[:4]
        for name, value in environment.items()
        if name.isidentifier() and not is_crewlines(name) and not is_noise(name)
    }


def differences(theirs: Mapping[str, str], environment: Mapping[str, str]) -> list[str]:
    """The names whose marks are not those of this environment."""
    differing = {name for name, _ in theirs.items() ^ marks(environment).items()}
    return sorted(differing - set(environment.get(WITHHELD, "").split()))
