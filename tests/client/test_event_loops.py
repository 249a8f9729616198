import asyncio
import pkgutil
import re
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from types import ModuleType

from harness.stacks import ROOT


def test_a_client_works_in_one_event_loop_after_another_and_after_it_was_closed(stack):
    client = stack.client()

    async def call(value):
        return await client.call("a/do", {"value": value})

    async def call_and_close(value):
        async with client:
            return await call(value)

    uses = [call, call, call_and_close, call_and_close, call]
    assert [asyncio.run(use(number)) for number, use in enumerate(uses)] == [0, 1, 2, 3, 4]
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(lambda number: asyncio.run(call_and_close(number)), range(6))) == list(
            range(6)
        )


def test_each_module_that_the_manual_names_can_be_imported_by_that_name():
    manual = "".join(file.read_text() for file in (ROOT / "docs").glob("*/*.md"))
    names = set(re.findall(r"`(crewline\.(?:client|sdk|model)[\w.]*)`", manual)) - {"crewline.model"}
    modules = {name for name in names if isinstance(pkgutil.resolve_name(name), ModuleType)}
    assert "crewline.client.errors" in modules
    assert all(import_module(name).__name__ == name for name in modules)
