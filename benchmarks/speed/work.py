"""The work that is timed, and the checks of its results."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any

from benchmarks.peers.front import STEPS


def rotation(text: str, **keys: Any) -> dict[str, Any]:
    return {"skill": "bench/rotate", "with": {"text": f"${{{{ {text} }}}}"}, **keys}


def in_line(length: int, **first: Any) -> dict[str, Any]:
    """A workflow in which each step's result feeds the next. `first` goes over the first step's keys."""
    later = {f"s{n + 1}": rotation(f"steps.s{n}.result.text", needs=[f"s{n}"]) for n in range(length - 1)}
    return {
        "inputs": {"given": {"type": "string"}},
        "steps": {"s0": rotation("inputs.given") | first, **later},
        "output": f"${{{{ steps.s{length - 1}.result.text }}}}",
    }


_HOLD = {"skill": "bench/hold", "with": {"text": "${{ inputs.given }}", "gate": "${{ inputs.gate }}"}}

WORKFLOWS = {
    "approved": in_line(1, approval="Go on?"),
    "held": in_line(STEPS, **_HOLD) | {"inputs": {"given": {"type": "string"}, "gate": {"type": "string"}}},
    "asking": {
        "inputs": {"given": {"type": "array"}},
        "steps": {"each": rotation("item", for_each="${{ inputs.given }}", approval="Take ${{ item }}?")},
    },
    "adding": {
        "steps": {
            f"s{n}": {"skill": "bench/add", "with": {"text": f"new{n}"}, "needs": [f"s{n - 1}"] if n else []}
            for n in range(STEPS)
        },
        "output": f"${{{{ steps.s{STEPS - 1}.result }}}}",
    },
    "chain": in_line(STEPS),
    "fan": {
        "inputs": {"given": {"type": "array"}},
        "steps": {"each": rotation("item", for_each="${{ inputs.given }}")},
        "output": "${{ steps.each.result[*].text }}",
    },
}

Runner = Callable[[str, Any], Awaitable[Any]]
"""Does a run of the named workflow on an input, and gives its result."""


def kilobyte() -> str:
    return secrets.token_hex(512)


def rotated(text: str, times: int = 1) -> str:
    return text[times % len(text) :] + text[: times % len(text)]


def expect(found: object, wanted: object) -> None:
    if found != wanted:
        raise RuntimeError(f"expected {wanted!r:.300}, and got {found!r:.300}")


async def chain(run: Runner) -> None:
    text = kilobyte()
    expect(await run("chain", text), rotated(text, STEPS))


async def fan(run: Runner, width: int) -> None:
    texts = [kilobyte() for _ in range(width)]
    expect(await run("fan", texts), list(map(rotated, texts)))


async def seconds(work: Awaitable[object]) -> float:
    started = time.perf_counter()
    await work
    return time.perf_counter() - started


async def keep_loaded(run: Runner, duration: float) -> tuple[int, float]:
    """Keep 32 five-step runs going for a while. Gives their number, and the time until the last had ended."""
    started, count = time.perf_counter(), 0

    async def keep_going() -> None:
        nonlocal count
        while time.perf_counter() - started < duration:
            await chain(run)
            count += 1

    await repeat(keep_going, 32)
    return count, time.perf_counter() - started


async def repeat(work: Callable[[], Awaitable[object]], count: int, at_once: int = 32) -> None:
    turns = iter(range(count))

    async def take_turns() -> None:
        for _ in turns:
            await work()

    async with asyncio.TaskGroup() as group:
        for _ in range(at_once):
            group.create_task(take_turns())
