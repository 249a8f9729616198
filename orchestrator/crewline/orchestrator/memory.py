"""How the orchestrator's process sets up its allocator and its garbage collector."""

from __future__ import annotations

import ctypes
import gc
import platform

_M_ARENA_MAX = -8


def share_one_heap() -> None:
    """glibc gives each thread a heap, which costs 10 MB and gains nothing under the GIL. Call it early."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def settle() -> None:
    """Call it once the server is up. What exists then lasts as long as the process, and is never scanned again."""
    gc.freeze()
    # At the default of 700, the objects of the attempts under way are scanned again and again.
    gc.set_threshold(10_000)
