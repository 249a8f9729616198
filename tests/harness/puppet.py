"""An agent that acts out the script in its parameters, and keeps its own record of what it did."""

import asyncio
import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, SecretStr

from crewline.sdk import Agent, SkillContext, SkillError

HOME = Path(os.environ["CREWLINE_HOME"])


class Script(BaseModel):
    script: list[Any] = []
    value: Any = None


class Login(Script):
    password: SecretStr | None = None
    env: dict[str, str] = Field({}, json_schema_extra={"writeOnly": True})


class Review(BaseModel):
    file: str
    strict: bool = False
    depth: int = 1


class Acting:
    def __init__(self, ctx, value):
        self.ctx = ctx
        self.value = value

    async def play(self, script):
        for action, *arguments in script:
            await getattr(self, action)(*arguments)
        return self.value

    async def note(self, label, **more):
        self._record(label, **more)

    def _record(self, label, **more):
        ctx = self.ctx
        line = {
            "run": ctx.run_id,
            "step": ctx.step_id,
            "label": label,
            "attempt": ctx.attempt,
            "pid": os.getpid(),
        }
        line |= {"key": ctx.idempotency_key, "checkpoint": ctx.last_checkpoint, "time": time.time(), **more}
        line["named_checkpoints"] = dict(ctx.last_checkpoints)
        with (HOME / "effects").open("a") as effects:
            effects.write(json.dumps(line) + "\n")

    async def note_file(self, path):
        await self.note(path, saw=(self.ctx.workspace / path).read_text())

    async def sign(self, name):
        """Make the result show who made it, and from what."""
        self.value = f"{name}({self.value})"

    async def wait(self, gate):
        """Note the gate, and stay until the test opens it."""
        await self.note(gate)
        try:
            while not (HOME / "gates" / gate).exists():
                await asyncio.sleep(0.01)
        except asyncio.CancelledError:
            await self.note(f"{gate} cut")
            raise

    async def when_stopped(self, script, then_stop=True):
        """Note "working", stay until the attempt is stopped, and then clean up with the script."""
        try:
            await self.note("working")
            await asyncio.Event().wait()
        except asyncio.CancelledError:
            await self.play(script)
            if then_stop:
                raise

    async def in_thread(self, label, seconds):
        """Note "working", and have an effect later, from a thread that a cancel cannot stop."""

        def work():
            self._record("working")
            time.sleep(seconds)
            self._record(label)

        await asyncio.to_thread(work)

    async def leave_thread(self, gate):
        """Time out a thread, which runs on until the test opens the gate."""

        def work():
            while not (HOME / "gates" / gate).exists():
                time.sleep(0.01)

        with suppress(TimeoutError):
            await asyncio.wait_for(asyncio.to_thread(work), 0.2)

    async def give_up(self, gate, script):
        """Play the script under a time-out that expires when the gate opens."""

        async def expire():
            await self.wait(gate)
            timeout.reschedule(0)

        with suppress(TimeoutError):
            async with asyncio.timeout(None) as timeout, asyncio.TaskGroup() as tasks:
                tasks.create_task(expire())
                await self.play(script)

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)

    async def fail(self, code="BROKEN", retryable=False):
        raise SkillError(code, f"{code} on purpose", retryable, details={"n": 1}, suggested_fix="Try less.")

    async def fail_keeping_files(self):
        raise SkillError("BROKEN", "BROKEN on purpose", details={"keep_files": True})

    async def crash(self, text):
        raise RuntimeError(text)

    async def await_cancelled(self):
        helper = asyncio.create_task(asyncio.sleep(60))
        helper.cancel()
        await helper

    async def unless_file(self, path, script):
        if not (self.ctx.workspace / path).exists():
            await self.play(script)

    async def die(self):
        os.kill(os.getpid(), signal.SIGKILL)

    async def before_attempt(self, attempt, script):
        if self.ctx.attempt < attempt:
            await self.play(script)

    async def unless_open(self, gate, script):
        if not (HOME / "gates" / gate).exists():
            await self.play(script)

    async def unless_saved(self, script):
        if self.ctx.last_checkpoint is None:
            await self.play(script)

    async def call(self, skill, script=(), value=None):
        self.value = await self.ctx.call(
            skill, {"script": script, "value": self.value if value is None else value}
        )

    async def recurse(self, skill):
        await self.ctx.call(skill, {"script": [["recurse", skill]]})

    async def together(self, *scripts):
        self.value = await asyncio.gather(*(Acting(self.ctx, self.value).play(script) for script in scripts))

    async def catch(self, script):
        try:
            await self.play(script)
        except SkillError as error:
            self.value = error.code

    async def progress(self, percent, message=""):
        await self.ctx.progress(percent, message)

    async def flood(self, kind, count):
        for number in range(1, count + 1):
            text = str(number)
            await (
                self.ctx.progress(100 * number / count, text)
                if kind == "progress"
                else self.ctx.partial(text * 1000)
            )

    async def partial(self, value):
        await self.ctx.partial(value)

    async def stream_words(self, *words):
        with self.ctx.stream_text("draft") as text:
            for word in words:
                text.write(word)
                await asyncio.sleep(0)

    async def log(self, text):
        await self.ctx.log(text)

    async def count_aloud(self, last):
        for number in range(1, last + 1):
            await self.ctx.log(f"line {number}")

    async def stream(self, label, text, script=()):
        """Write the text, and end it after the script. If the script fails, the text is discarded."""
        with self.ctx.stream_text(label) as stream:
            stream.write(f"{text}\n")
            # The first piece is sent on the loop's next turn.
            await asyncio.sleep(0.001)
            await self.play(script)

    async def gap(self, text):
        self.ctx.report_gap(text)

    async def spend(self, tokens):
        await self.ctx.spend_tokens(tokens)

    async def admit(self, tokens):
        """Ask for nothing, and name the tokens only in the response, as an agent without the SDK may."""
        self.ctx._tokens += tokens

    async def reserve(self, most, used, script=()):
        async with self.ctx.reserve_tokens(most) as usage:
            await self.play(script)
            usage.input_tokens, usage.output_tokens, usage.model = used - 1, 1, "scripted"

    async def remember(self, state):
        await self.ctx.checkpoint(state, files=False)

    async def throttle(self, seconds):
        raise SkillError("RATE_LIMITED", "slow down", retryable=True, details={"retry_after": seconds})

    async def checkpoint(self, state):
        await self.ctx.checkpoint(state)

    async def remember_as(self, name, state):
        await self.ctx.checkpoint(state, name=name, files=False)

    async def approve(self, question, options=None):
        await self.ctx.require_approval(question, **(options or {}))

    async def nap(self, seconds):
        await self.ctx.sleep(seconds)

    async def receive(self, name, timeout=None):
        """Wait for a signal with a whole number, and add that to the value, which is a list."""
        self.value = [*(self.value or ()), await self.ctx.wait_for(name, int, timeout=timeout)]

    async def ask(self, question, timeout=None):
        """Like `receive`, for a person's answer."""
        self.value = [*(self.value or ()), await self.ctx.ask(question, int, timeout=timeout)]

    async def once(self, name, script):
        """Play the script as a `ctx.step`."""

        async def play():
            return await self.play(script)

        self.value = await self.ctx.step(name, play)

    async def run_workflow(self, name, inputs=None):
        self.value = await self.ctx.run_workflow(name, inputs or {})

    async def check_plan(self, text):
        self.value = (await self.ctx.call("orchestrator/check-plan", {"text": text}))["faults"]

    async def set_context(self, key, value):
        self.ctx.update_context(key, value)

    async def write(self, path, text):
        file = self.ctx.workspace / path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("a") as content:
            content.write(text)

    async def delete(self, path):
        (self.ctx.workspace / path).unlink()

    async def read(self):
        root = self.ctx.workspace
        self.value = {str(x.relative_to(root)): x.read_text() for x in sorted(root.rglob("*")) if x.is_file()}

    async def produce(self, size):
        self.value = "x" * size

    async def produce_no_json(self, kind):
        self.value = {"nan": {"mean": float("nan")}, "bytes": [b"\xff"], "object": object()}[kind]

    async def environment(self):
        self.value = dict(os.environ)

    async def python(self, code):
        self.value = (await self.ctx.run([sys.executable, "-c", code], trusted=True)).exit_code


def puppet(name):
    agent = Agent(name, "Acts out scripts.")

    @agent.skill()
    async def do(params: Script, ctx: SkillContext) -> Any:
        """Act out a script."""
        return await Acting(ctx, params.value).play(params.script)

    @agent.skill(context=["project"])
    async def recall(params: Script, ctx: SkillContext) -> Any:
        """Give back the context."""
        return await Acting(ctx, ctx.context).play(params.script)

    @agent.skill()
    async def login(params: Login, ctx: SkillContext) -> None:
        """Note the secrets that arrive, and act out a script with the password as its value."""
        acting = Acting(ctx, params.password and params.password.get_secret_value())
        await acting.note("login", password=acting.value, env=params.env)
        await acting.play(params.script)

    @agent.skill("code-review")
    async def review(params: Review, ctx: SkillContext) -> Review:
        """Review a file."""
        return params

    return agent


a, b, solo, remote = map(puppet, ("a", "b", "solo", "remote"))
