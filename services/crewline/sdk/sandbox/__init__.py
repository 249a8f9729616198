"""Runs a command confined to a workspace. docs/crew/sandbox.md says what each platform confines."""

from ._cgroups import Cgroups
from ._launch import ToolResult, run
from ._mechanism import confinement

__all__ = ["Cgroups", "ToolResult", "confinement", "run"]
