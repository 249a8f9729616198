"""Says why an agent's own Python cannot run it, and how to mend that."""

from __future__ import annotations

import asyncio
import importlib.metadata
import json
import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from crewline.orchestrator.launcher import programs
from crewline.protocol.errors import ConfigurationError
from crewline.protocol.masking import mask
from crewline.transport import spawning

_OLDEST = [3, 11]
# Any Python can run this, however old.
_QUESTION = """
import sys
sys.path[:] = [folder for folder in sys.path if folder]
import json
facts = {"version": list(sys.version_info[:2])}
if sys.version_info[0] > 2:
    from importlib.util import find_spec
    facts.update(pip=bool(find_spec("pip")), sdk=bool(find_spec("crewline")))
    try:
        from crewline.transport.spawning import PROTOCOL
        facts["protocol"] = PROTOCOL
        import crewline.sdk.launched
    except Exception as error:
        facts["error"] = "%s: %s" % (type(error).__name__, error)
        facts["is_sdks"] = (getattr(error, "name", None) or "").startswith("crewline")
print(json.dumps(facts))
"""


async def check(name: str, python: str, variables: Mapping[str, str]) -> None:
    """Raises ConfigurationError if this Python lacks a crewline-sdk that works with this Crewline."""
    with programs.starting(name, python):
        facts = await asyncio.to_thread(_ask, python, variables)
    if facts is None:
        raise ConfigurationError(
            f"cannot start {name}: {python} did not run Python code",
            suggested_fix="`python` names an interpreter, such as .venv/bin/python. Use `command` for other programs.",
        )
    if facts["version"] < _OLDEST:
        found, needed = (".".join(map(str, x)) for x in (facts["version"], _OLDEST))
        raise ConfigurationError(
            f"cannot start {name}: {python} is Python {found}, and crewline-sdk needs {needed} or later"
        )
    install = (
        [python, "-m", "pip", "install"] if facts["pip"] else ["uv", "pip", "install", "--python", python]
    )
    if not facts["sdk"]:
        cause, fix = "has no crewline-sdk", "Install it"
    elif "error" in facts and ("protocol" in facts or not facts["is_sdks"]):
        cause, fix = f"cannot import crewline-sdk ({facts['error']})", "Install it again"
        install.append("--force-reinstall")
    elif facts.get("protocol") != spawning.PROTOCOL:
        cause, fix = "has a version of crewline-sdk that does not fit this Crewline", "Replace it"
        install.append("--force-reinstall")
    else:
        return
    raise ConfigurationError(
        mask(f"cannot start {name}: {python} {cause}"),
        suggested_fix=f"{fix} with: {shlex.join([*install, _sdk_source()])}",
    )


def _ask(python: str, variables: Mapping[str, str]) -> dict[str, Any] | None:
    with suppress(subprocess.TimeoutExpired, ValueError, IndexError):
        done = subprocess.run(
            [python, "-c", _QUESTION],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env=variables,
            timeout=spawning.START_SECONDS,
        )
        facts: dict[str, Any] = json.loads(done.stdout.splitlines()[-1])
        return facts
    return None


def _sdk_source() -> str:
    """What pip takes for the SDK of this very Crewline, since neither is on an index."""
    with suppress(importlib.metadata.PackageNotFoundError):
        origin = json.loads(importlib.metadata.distribution("crewline").read_text("direct_url.json") or "{}")
        if vcs := origin.get("vcs_info"):
            return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}#subdirectory=clients/python"
        if "dir_info" in origin:
            return f"{unquote(urlsplit(origin['url']).path)}/clients/python"
    return "CREWLINE_CHECKOUT/clients/python"
