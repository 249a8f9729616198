"""What the agent tells the warden. The warden starts for every command, so this imports little."""

from __future__ import annotations

from typing import Literal, NamedTuple

# "namespaces" is Landlock inside user, mount and network namespaces, which some systems forbid.
Mechanism = Literal["bubblewrap", "namespaces", "landlock", "none"]


class Order(NamedTuple):
    mechanism: Mechanism
    command: list[str]
    cwd: str
    env: dict[str, str]
    read: list[str]
    write: list[str]
    network: bool
    # Holds HOME and TMPDIR. The warden removes it, so that it goes even if the agent is killed.
    scratch: str
    # The folders of the cgroups that limit memory, each with its limit in bytes.
    memory_limits: dict[str, int]
