"""The nested calls of one attempt."""

from __future__ import annotations

import asyncio
import hashlib
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from itertools import chain
from typing import Any

from crewline.config.configuration import AgentEntry
from crewline.orchestrator.engine import lifecycle
from crewline.orchestrator.engine.lifecycle import Held, Outcome, Success
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Failure, Kind, Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors, limits, payloads
from crewline.protocol.names import SKILL
from crewline.protocol.payloads import JsonObject
from crewline.protocol.snapshots import Files
from crewline.protocol.states import State
from crewline.v1.agent_pb2 import SkillCall

RunCall = Callable[[Step, Files, str], Awaitable[Outcome]]


class Calls:
    def __init__(
        self, live: LiveRun, caller: Step, entry: AgentEntry, run: RunCall, on_change: Callable[[], None]
    ) -> None:
        self.active = 0
        self.held: dict[str, Step] = {}
        self._live = live
        self._caller = caller
        self._entry = entry
        self._run = run
        self._on_change = on_change
        self._made: Counter[str] = Counter()
        self._open: set[str] = set()
        self._names = Counter(step.skill.partition("/")[2] for step in self._earlier_calls())
        self._former = {step.call_key: step for step in former_calls(live, caller)}

    def step_for(self, call: SkillCall) -> Step:
        """The step of this call: the one that an earlier attempt made, or else a new one."""
        live, caller = self._live, self._caller
        self.check_allowed(call.skill)
        parameters = payloads.decode_object(call.parameters, f"the parameters of {call.skill}")
        unset = payloads.decode_object(call.unset_fields, "unset_fields")
        key = f"key:{call.key}"
        if not call.key:
            key = hashlib.sha256(payloads.canonical(parameters)).hexdigest()
            self._made[f"{call.skill}:{key}"] += 1
            key += f":{self._made[f'{call.skill}:{key}']}"
        key = self._former_key(call, parameters) or f"{caller.generation}:{call.skill}:{key}"
        if key in self._open:
            raise errors.ParameterInvalid(f"a call with the key {call.key!r} is already under way")
        step = live.children[caller.id].get(key)
        if step is None:
            live.make_room(caller, key, "a call's key")
            name = call.skill.partition("/")[2]
            suffix = f"#{self._names[name] + 1}" if self._names[name] else ""
            step_id = f"{caller.id}/{name}{suffix}"
            step = live.add(step_id, call.skill, kind=Kind.CALL, parent_id=caller.id, call_key=key)
            step.call_format = 1
            self._names[name] += 1
        # A caller that only resumes must see the failures that it saw before; one that is retried tries again.
        elif step.state is State.CANCELLED or (
            step.state is State.FAILED and step.caller_attempt != caller.attempts
        ):
            lifecycle.reopen(live, step)
        if step.state is State.PENDING:
            live.make_room(step, [parameters, unset] if unset else parameters, "the parameters")
            step.parameters, step.unset_fields = parameters, unset or None
        step.caller_attempt = caller.attempts
        live.touch(step)
        self._open.add(key)
        self._former.pop(key, None)
        self._count(+1)
        return step

    async def finish(self, step: Step, files: Files, snapshot: str) -> None:
        """Run a call from `step_for` until it ends, waiting here while it is held."""
        live = self._live
        while not step.state.ended:
            match await self._run(step, files, snapshot):
                case Success() as success:
                    lifecycle.complete(live, step, success)
                case Failure() as failure:
                    lifecycle.fail(live, step, failure)
                case Held():
                    self.held[step.id] = step
                    self._count(-1)
                    while step.waiting or live.is_paused:
                        await asyncio.shield(live.signal)
                    del self.held[step.id]
                    self._count(+1)
        await live.flush()
        self._open.discard(step.call_key)
        self._count(-1)

    def expects_more(self) -> bool:
        """Whether an earlier attempt left a call that could go on, and this one has not made it yet."""
        return any(
            not (x.state.ended or x.waiting or x.call_key in self._open) for x in self._earlier_calls()
        )

    def _former_key(self, call: SkillCall, parameters: JsonObject) -> str:
        """The key of the first call in the former format that this one repeats, and that none has repeated yet."""
        if call.key or not call.HasField("former_parameters"):
            return ""
        former = payloads.decode_object(call.former_parameters, f"the parameters of {call.skill}")
        steps = [step for step in self._former.values() if step.skill == call.skill]
        exact = (step for step in steps if step.parameters in (former, parameters))
        reordered = (step for step in steps if _unordered(step.parameters) == _unordered(former))
        return next((step.call_key for step in chain(exact, reordered)), "")

    def _count(self, change: int) -> None:
        self.active += change
        self._on_change()

    def _earlier_calls(self) -> list[Step]:
        return [
            step for step in self._live.children.get(self._caller.id, {}).values() if step.kind is Kind.CALL
        ]

    def check_allowed(self, skill: str) -> None:
        agent = agent_of(self._caller.skill)
        if not re.fullmatch(SKILL, skill):
            raise errors.SkillNotFound(f"{skill[:200]!r} is not a skill; write it as agent/skill")
        if not self._entry.allows(skill):
            raise errors.PermissionDenied(
                f"{agent} may not call {skill}",
                suggested_fix=f'Add "{skill}" to may_call under [agents.{agent}] in crewline.toml.',
            )
        callers = [self._caller, *self._live.ancestors(self._caller)]
        limits.NESTING.check(1 + sum(step.kind is Kind.CALL for step in callers), f"the call of {skill}")


def former_calls(live: LiveRun, caller: Step) -> list[Step]:
    """The calls whose keys were made from parameters that the SDK may now write differently."""
    return [
        step
        for step in live.children.get(caller.id, {}).values()
        if step.kind is Kind.CALL
        and step.call_format == 0
        and step.call_key.startswith(f"{caller.generation}:")
        and not step.call_key.startswith(f"{caller.generation}:{step.skill}:key:")
    ]


def _unordered(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unordered(item) for key, item in value.items()}
    return sorted(map(_unordered, value), key=payloads.canonical) if isinstance(value, list) else value
