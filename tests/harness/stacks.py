"""A home with the puppets configured, and ways to drive, watch and break its stack."""

import asyncio
import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
import uuid
from contextlib import aclosing, contextmanager, suppress
from pathlib import Path

import psutil

from crewline.client import Client, Job
from crewline.config.configuration import plugin_agents
from crewline.gateway.process.discovery import find_gateway
from crewline.local import find_stack

PUPPET = Path(__file__).with_name("puppet.py")
CREWLINE = Path(sys.executable).with_name("crewline")
ROOT = Path(__file__).parents[2]

PUPPETS = f"""
[agents.a]
module = "{PUPPET}:a"
may_call = ["a/*", "b/*", "solo/*"]

[agents.b]
module = "{PUPPET}:b"
may_call = ["a/do", "solo/do"]

[agents.solo]
module = "{PUPPET}:solo"
may_call = ["solo/*", "b/*"]
concurrency = 1
queue_limit = 6
"""


def without_the_crew(configuration):
    """For a test that lists the agents, which would start every built-in one."""
    return configuration + "".join(f"[agents.{name}]\nenabled = false\n" for name in plugin_agents())


def step(*script, on="a", value=None, **keys):
    return {"skill": f"{on}/do", "with": {"script": list(script), "value": value}, **keys}


def undoable(name, *script, **keys):
    return step(["note", name], *script, undo=step(["note", f"undo {name}"]), **keys)


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:8]}"


def free_port():
    """A port that stays free until its server has started, and between that server's restarts.

    It lies below those that the system gives to outgoing connections, and below Deployer's. The UDP port of the
    same number stays bound until this process ends, which keeps other test processes off it.
    """
    for port in random.SystemRandom().sample(range(10_000, 16_000), 1000):
        with socket.socket(type=socket.SOCK_DGRAM) as claim, socket.socket() as probe, suppress(OSError):
            claim.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            claim.detach()
            return port
    raise AssertionError("no port is free")


async def pause_polling(since):
    """The longer a wait has lasted, the less often it looks, so that it leaves the processor to other tests."""
    await asyncio.sleep(min(0.01 + (time.monotonic() - since) / 20, 0.1))


async def eventually(condition, seconds=60):
    began = time.monotonic()
    async with asyncio.timeout(seconds):
        while not (found := condition()):
            await pause_polling(began)
    return found


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def until(client, run_id, event_type, step_id=None):
    async with asyncio.timeout(60), aclosing(client.events(run_id, types=[event_type])) as events:
        async for event in events:
            if step_id in (None, event.step_id):
                return event
    raise AssertionError(f"the run ended with no {event_type}: {await client.get(run_id)}")


async def run_when(client, run_id, condition):
    """The run, once it meets the condition."""
    began = time.monotonic()
    while not condition(run := await client.get(run_id)):
        assert not run.state.ended and time.monotonic() < began + 60, run
        await pause_polling(began)
    return run


async def waiting(client, run_id, kind, step_id=None):
    """The first step with this kind of wait, once there is one. A wait of that step's skill counts too."""

    def found(run):
        steps = (x for x in run.steps if step_id in (None, x.id, x.id.rpartition("/")[0]))
        return [x for x in steps if x.wait and x.wait.kind == kind]

    return found(await run_when(client, run_id, found))[0]


async def ended(client, run_id):
    async with asyncio.timeout(60):
        return await client.wait(run_id, until_paused=False)


async def history(client, run_id, *types):
    return [event async for event in client.events(run_id, types=types, until_paused=True)]


class Stack:
    def __init__(self, folder, configuration=PUPPETS, **environment):
        self.folder = folder
        self.home = folder / "home"
        (self.home / "gates").mkdir(parents=True)
        (self.home / "effects").touch()
        (self.home / "crewline.toml").write_text(configuration)
        self.environment = {"CREWLINE_HOME": str(self.home), "CREWLINE_IDLE_SECONDS": "300", **environment}

    def client(self, **options):
        return Client(home=self.home, **options)

    def job(self, steps, parameters=None, *, job=None, **keys):
        file = self.folder / f"{unique('workflow')}.yaml"
        file.write_text(json.dumps({"name": "test", "steps": steps, **keys}, ensure_ascii=False))
        return Job(file, parameters or {}, **(job or {}))

    def child(self, steps, **keys):
        """Write a workflow beside those of `job`, and return the name by which their steps run it."""
        return self.job(steps, **keys).target.stem

    def variables(self, **more):
        return os.environ | self.environment | more

    def cli(self, *arguments, code=0, **environment):
        done = subprocess.run(
            [CREWLINE, *map(str, arguments)],
            cwd=self.folder,
            env=self.variables(**environment),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert "\nTraceback (most" not in f"\n{done.stderr}"
        assert done.returncode == code, done.stderr + done.stdout
        return done

    def json(self, *arguments, **options):
        return json.loads(self.cli(*arguments, "--json", **options).stdout)

    @contextmanager
    def command(self, *arguments, within=(), stderr=subprocess.PIPE, **environment):
        """A command in the background, which is killed at the end of the block."""
        with subprocess.Popen(
            [*within, CREWLINE, *map(str, arguments)],
            cwd=self.folder,
            env=self.variables(**environment),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    @property
    def info(self):
        return json.loads((self.home / "stack.json").read_text())

    @property
    def token(self):
        return (self.home / "token").read_text()

    def agent_pids(self):
        """The stack's living children, less the shell that guards each against being orphaned."""
        pids = set()
        for child in psutil.Process(self.info["pid"]).children():
            with suppress(psutil.NoSuchProcess):
                if child.cmdline()[-1:] not in ([], ["guard"]):
                    pids.add(child.pid)
        return pids

    def effects(self, run_id=None):
        lines = (self.home / "effects").read_text().split("\n")[:-1]
        # A shared stack has thousands, and tests poll for theirs.
        likely = (json.loads(line) for line in lines if (run_id or "") in line)
        return [effect for effect in likely if run_id in (None, effect["run"])]

    def labels(self, run_id):
        return [effect["label"] for effect in self.effects(run_id)]

    async def reached(self, run_id, label):
        return (await eventually(lambda: [x for x in self.effects(run_id) if x["label"] == label]))[-1]

    def open(self, gate):
        (self.home / "gates" / gate).touch()

    def kill(self, number=signal.SIGKILL):
        pid = self.info["pid"]
        os.kill(pid, number)
        deadline = time.monotonic() + 60
        while not is_gone(pid):
            assert time.monotonic() < deadline
            time.sleep(0.01)

    def logged_errors(self):
        """The orchestrator's log should hold JSON lines alone, and no error."""
        log = self.home / "logs/orchestrator.log"
        lines = log.read_text().splitlines() if log.exists() else []
        return [
            line
            for line in lines
            if not line.startswith("{") or json.loads(line)["level"] in ("error", "critical")
        ]

    def close(self):
        if gateway := find_gateway(self.home):
            with suppress(ProcessLookupError):
                os.kill(gateway.pid, signal.SIGKILL)
        if find_stack(self.home):
            with suppress(FileNotFoundError, ProcessLookupError):
                self.kill()
        assert self.logged_errors() == []
