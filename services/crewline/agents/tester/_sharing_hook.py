"""A pytest plugin with which several processes share one suite: each runs the tests that it claims first.

It runs in the sandbox, on Python 3.8 or later. pytest-xdist would add a controller, which imports the
project before any worker starts, and reports a project's import errors as its own.
"""

from __future__ import annotations

import hashlib
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_runtestloop(session: pytest.Session) -> bool | None:
    if session.config.option.collectonly:
        return None
    mine = _claimed(session.items)
    item = next(mine, None)
    while item is not None:
        # Claimed ahead, because pytest keeps only the fixtures that the next test needs.
        following = next(mine, None)
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if session.shouldstop:
            raise session.Interrupted(session.shouldstop)
        item = following
    return True


def _claimed(items: list[pytest.Item]) -> Iterator[pytest.Item]:
    """By name, since processes may collect in different orders."""
    seen: Counter[str] = Counter()
    for item in items:
        seen[item.nodeid] += 1
        name = hashlib.sha256(ascii((item.nodeid, seen[item.nodeid])).encode()).hexdigest()
        try:
            Path(__file__).with_name("claims").joinpath(name).touch(exist_ok=False)
        except FileExistsError:
            continue
        yield item
