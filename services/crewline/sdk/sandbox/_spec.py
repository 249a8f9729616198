"""What the agent tells the supervisor. A supervisor starts for every command, so this module imports little."""

from __future__ import annotations

from typing import Literal, NamedTuple

# "namespaces" is Landlock inside user, mount and network namespaces, which some systems forbid.
Mechanism = Literal["bubblewrap", "namespaces", "landlock", "none"]


class CommandSpec(NamedTuple):
    """One command, and all that it is allowed to use."""

    mechanism: Mechanism
    command: list[str]
    cwd: str
    env: dict[str, str]
    read: list[str]
    write: list[str]
    network: bool
    # The folder that holds HOME and TMPDIR. The supervisor removes it, even if the agent was killed.
    scratch: str
    # The folders of the cgroups that limit memory, each with its limit in bytes.
    memory_limits: dict[str, int]
