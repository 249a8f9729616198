"""Builds and runs the example program of each client: Go, TypeScript and Java."""

import asyncio
import json
import os
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import pytest

from harness.stacks import unique
from harness.toolchains import Toolchains


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def lines(self, word):
        return [line.removeprefix(f"{word} ") for line in self.out.split("\n") if line.startswith(f"{word} ")]

    @property
    def run_id(self):
        return self.lines("run")[0]

    @property
    def sequences(self):
        return [int(line.split()[0]) for line in self.lines("event")]

    @property
    def result(self):
        assert self.code == 0, self.err
        return json.loads(self.lines("result")[0])


class Example:
    def __init__(self, language, command, folder):
        self.language, self.command, self.folder = language, command, folder
        self.files = folder / "файлы"

    @asynccontextmanager
    async def running(self, variables, parameters, target="a/do", request_id="", typed="", label=""):
        """Gives the process, a function for what it has printed, and one to await its Outcome."""
        given = self.folder / unique("parameters")
        given.write_text(json.dumps(parameters, ensure_ascii=False), encoding="utf-8-sig")
        async with self._process(variables, (target, given, self.files, request_id, label), typed) as started:
            yield started

    async def with_arguments(self, variables, *arguments):
        async with self._process(variables, arguments, "") as (_, _, outcome):
            return await outcome()

    @asynccontextmanager
    async def _process(self, variables, arguments, typed):
        out = self.folder / unique("out")
        with out.open("w") as stdout:
            process = await asyncio.create_subprocess_exec(
                *self.command,
                *arguments,
                env=os.environ | {"LC_ALL": "C.UTF-8"} | variables,
                stdin=asyncio.subprocess.PIPE,
                stdout=stdout,
                stderr=asyncio.subprocess.PIPE,
            )
        ending = asyncio.create_task(process.communicate(typed.encode() or b"\n"))

        async def outcome():
            _, err = await asyncio.wait_for(asyncio.shield(ending), 120)
            return Outcome(process.returncode, out.read_text(), err.decode())

        try:
            yield process, out.read_text, outcome
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await ending

    async def __call__(self, *arguments, **options):
        async with self.running(*arguments, **options) as (_, _, outcome):
            return await outcome()


@pytest.fixture(params=["go", "node", "java"])
def example(request, tmp_path_factory, tmp_path):
    """Building it also runs gofmt and go vet, tsc --strict, or javac -Xlint -Werror."""
    tools = Toolchains(tmp_path_factory)
    build = {
        "go": lambda: tools.go("clients/go/example"),
        "node": lambda: tools.node("clients/node", "dist/example/main.js"),
        "java": lambda: tools.java("Example"),
    }
    return Example(request.param, build[request.param](), tmp_path)
