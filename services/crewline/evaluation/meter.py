"""Bounds the time and the memory of an evaluation. A short expression can multiply a large value many times."""

from __future__ import annotations

from typing import Any

from crewline.evaluation import computing
from crewline.protocol.limits import EXPRESSION_BYTES, EXPRESSION_SECONDS, MIB

# What an element costs in memory, whatever its length as JSON.
_ELEMENT_BYTES = 8
_MAX_BYTES_ON_THE_LOOP = MIB // 2


class Meter:
    """Counts the processor time and the bytes that one evaluation uses, and raises at a limit."""

    def __init__(self) -> None:
        self.timer = computing.Timer(
            EXPRESSION_SECONDS.value, lambda: EXPRESSION_SECONDS.exceeded("an expression")
        )
        self._used = 0

    def charge(self, size: int) -> None:
        self._used += size
        if self._used > _MAX_BYTES_ON_THE_LOOP:
            computing.expect_slow()
            self.timer.check()
            EXPRESSION_BYTES.check(self._used, "what an expression copies")

    def charge_copy(self, value: Any) -> None:
        """Charge for a value as if it were written out: its parts may be one object many times over."""
        waiting, size = [value], 0
        while waiting:
            item = waiting.pop()
            if isinstance(item, str):
                size += len(item)
            elif isinstance(item, int):
                size += item.bit_length() // 8
            elif isinstance(item, list | dict):
                self.charge(size + _ELEMENT_BYTES * len(item))
                size = 0
                waiting.extend(item)
                if isinstance(item, dict):
                    waiting.extend(item.values())
        self.charge(size)
