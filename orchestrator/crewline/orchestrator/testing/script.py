"""Plays the people and the systems that a run waits for."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from crewline.orchestrator.core import inputs, waits
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.runtime.actor import Actor
from crewline.orchestrator.service import answers, commands
from crewline.orchestrator.testing.stubs import NOTHING, next_value
from crewline.protocol import values
from crewline.protocol.errors import WaitTimeout, suggest

_BY = "test"


@dataclass(frozen=True)
class Script:
    signals: Mapping[str, Any]
    answers: Mapping[str, Any]
    approve: bool | Collection[str] | Mapping[str, Any]
    _seen: set[tuple[str, str, object]] = field(default_factory=set)

    async def respond(self, actor: Actor, step: Step) -> None:
        """Give a step what it waits for, once, as a client would. A value that a client would be refused raises."""
        wait, run = step.wait, actor.run
        if not isinstance(wait, waits.Approval | waits.Question | waits.Signal):
            return
        asking = (run.record.id, step.id, wait.sequence if isinstance(wait, waits.Signal) else wait.id)
        if asking in self._seen:
            return
        self._seen.add(asking)
        value = await next_value(self._scripted(step, wait))
        is_silent = value is NOTHING or value is WaitTimeout or isinstance(value, WaitTimeout)
        if is_silent or step.wait is not wait:
            return
        if isinstance(wait, waits.Approval):
            actor.feed(inputs.Answer(step.id, bool(value), _BY))
        elif isinstance(wait, waits.Question):
            text = values.encode_input(value, f"the answer to {step.id}").json
            actor.feed(
                await answers.read_answer(actor, commands.AnswerValue(step_id=step.id, value=text), _BY)
            )
        else:
            text = values.encode_input(value, f"the signal {wait.shown_name}").json
            await answers.check_signal(actor, commands.Signal(name=wait.name, value=text))
            actor.feed(inputs.Signal(wait.name, text, _BY))

    def lack(self, step: Step) -> str:
        """What a step waits for in vain, or an empty string if that is no signal and no person."""
        match wait := step.wait:
            case waits.Signal():
                what, name, argument, given = "signal", wait.shown_name, "signals", self.signals
            case waits.Question():
                what, name, argument, given = "question", wait.question, "answers", self.answers
            case waits.Approval():
                return f"{step.id} waits for ever for the approval {wait.question!r}, which has no timeout"
            case _:
                return ""
        if self._scripted(step, wait) is not NOTHING:
            return f"{step.id} waits for ever for the {what} {name!r}: `{argument}` has no value for it now"
        hint = suggest(name, given) or suggest(step.id, given)
        return f"{step.id} waits for ever for the {what} {name!r}; add it to `{argument}`{hint}"

    def _scripted(self, step: Step, wait: waits.Approval | waits.Question | waits.Signal) -> Any:
        own_key = step.call_key.partition(":key:")[2]
        given: Mapping[str, Any]
        if isinstance(wait, waits.Signal):
            given, names, default = self.signals, [own_key, wait.name], NOTHING
        elif isinstance(wait, waits.Question):
            given, names, default = self.answers, [own_key, wait.question, step.id, wait.key], NOTHING
        elif isinstance(self.approve, bool):
            return self.approve
        else:
            keys = [self.approve] if isinstance(self.approve, str) else self.approve
            given = keys if isinstance(keys, Mapping) else dict.fromkeys(keys, True)
            names, default = [wait.question, *([step.id, wait.key] if wait.values else [wait.key])], False
        return next((given[name] for name in names if name in given), default)
