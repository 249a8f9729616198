"""The local stack: one orchestrator process for a home, which starts a process for each agent it needs."""

from crewline.local._control import ensure_stack, never_replace_stack, start_lock, stop_stack, take_over
from crewline.transport.discovery import StackInfo, crashed, find_stack, is_stale

__all__ = [
    "StackInfo",
    "crashed",
    "ensure_stack",
    "find_stack",
    "is_stale",
    "never_replace_stack",
    "start_lock",
    "stop_stack",
    "take_over",
]
