"""What a retry's corrections mean for approvals: none that rested on a changed value still holds."""

from __future__ import annotations

from typing import Any

from crewline.evaluation import expressions
from crewline.orchestrator.core import inputs, lifecycle
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Kind, Step
from crewline.protocol import payloads, spellings, status
from crewline.protocol.states import EventType

_MAX_SHOWN_BYTES = 300
_MAX_NOTE_BYTES = 2000


class Changed:
    """The values that a retry changes. Make it before the run has its new plan."""

    def __init__(self, run: RunState, retry: inputs.Retry) -> None:
        old, new = run.plan.inputs, retry.plan.inputs
        context = {key: Payload.of(run.plan.context[key]) for key in retry.context if key in run.plan.context}
        context |= run.context_updates()
        self.inputs = {key for key in new if key not in old or not _same(old[key], new[key])}
        self.context = {
            key
            for key, value in retry.context.items()
            if key not in context or context[key].digest() != Payload.of(value).digest()
        }
        self._run, self._retry = run, retry

    def record_and_ask_again(self) -> None:
        """Call this once the steps that will run again have been reopened."""
        run, retry = self._run, self._retry
        if keys := sorted(self.context):
            run.emit(EventType.CONTEXT_UPDATED, None, f"corrected {', '.join(keys)}", keys=keys)
        if not (self.inputs or self.context or retry.corrections):
            return
        step_id = next(iter(retry.corrections), None)
        shown = {key: x for key, x in retry.shown.items() if step_id or key in self.inputs}
        parts = [f"{key} = {status.cut(payloads.dump(x), _MAX_SHOWN_BYTES)}" for key, x in shown.items()]
        parts += [f"{key} left out" for key in retry.removed if step_id]
        words = ", ".join([*parts, *(f"the context key {key}" for key in keys)])
        data = {"parameters" if step_id else "inputs": shown, "context_keys": keys, "by": retry.by}
        run.emit(
            EventType.RUN_CORRECTED, run.steps[step_id] if step_id else None, f"corrected {words}", **data
        )
        note = f"(corrected{f' for {step_id}' if step_id else ''}: {words})"
        affected = [step for name in run.plan.workflow.steps if self._is_affected(step := run.steps[name])]
        for step in affected:
            self._forget_answers(step, note)
        for gate in self._before(affected):
            if lifecycle.has_passed(run, gate):
                self._ask_again(gate, note)
            elif gate not in affected and any(x.approvals for x in (gate, *run.descendants(gate))):
                self._forget_answers(gate, note)

    def reaches(self, step: Step) -> bool:
        """Whether an open step has begun with a value that changes."""
        if step.id in self._retry.corrections:
            return True
        node = self._run.node(step)
        if node.approval and self._is_affected(step):
            # Its approval no longer holds, so it must go back to its question.
            return True
        if step.kind in (Kind.FOR_EACH, Kind.REPEAT):
            return self._is_read_by([node.for_each, node.condition])
        return self._is_read_by([node.written(), node.condition, node.approval])

    def _is_affected(self, step: Step) -> bool:
        if lifecycle.has_passed(self._run, step):
            return False
        node, family = self._run.node(step), [step, *self._run.descendants(step)]
        if any(x.id in self._retry.corrections or self.context.intersection(x.context_keys) for x in family):
            return True
        calls = [node.written(), *(call.parameters for call in (node.fallback, node.recover) if call)]
        return self._is_read_by([calls, node.for_each, node.condition, node.approval])

    def _is_read_by(self, written: Any) -> bool:
        changed = {"inputs": self.inputs, "context": self.context}
        for reference in expressions.references(written):
            for root in reference[:1] or changed:
                if (keys := changed.get(root)) and keys.issuperset(reference[1:2]):
                    return True
        return False

    def _forget_answers(self, step: Step, note: str) -> None:
        run, corrected = self._run, self._retry.corrections
        for unit in (step, *run.children(step, Kind.ITEM)):
            if lifecycle.has_passed(run, unit) or (
                corrected and unit is not step and unit.id not in corrected
            ):
                continue
            below = (x for x in run.descendants(unit) if run.unit_of(x) is unit)
            for asker in (unit, *below):
                if asker.approvals:
                    run.update(asker, approvals=())
            if run.node(step).approval and not (self._shows_all(step) or self._shows_none(unit)):
                run.update(unit, correction_note=_joined(unit.correction_note, note))

    def _shows_all(self, step: Step) -> bool:
        """Whether the step's question, evaluated again, shows every value that has changed."""
        read = {reference[:2] for reference in expressions.references(self._run.node(step).approval)}
        changed = {("inputs", key) for key in self.inputs} | {("context", key) for key in self.context}
        return not self._retry.corrections and changed <= read

    def _shows_none(self, step: Step) -> bool:
        """Whether only this step's own parameters, which are shown beside its question, have changed, and the
        question says nothing of their old values."""
        node, corrected = self._run.node(step), self._retry.corrections.get(step.id)
        if (
            not corrected
            or self._retry.removed
            or self.context
            or step.correction_note
            or expressions.references(node.approval)
        ):
            return False
        written = node.parameters if isinstance(node.parameters, dict) else {}
        return not any(
            str(written[key]).lower() in node.approval.lower() for key in corrected if key in written
        )

    def _before(self, affected: list[Step]) -> list[Step]:
        """The steps that these steps need, directly or through others."""
        run, seen, waiting = self._run, set[str](), [step.id for step in affected]
        while waiting:
            new = set(run.plan.workflow.steps[waiting.pop()].needs) - seen
            seen |= new
            waiting += new
        return sorted((run.steps[name] for name in seen), key=lambda step: step.position)

    def _ask_again(self, gate: Step, note: str) -> None:
        """The gate's own work stands, so a step of its own asks the question."""
        run = self._run
        answers = [x for step in (*run.descendants(gate), gate) for x in step.approvals if not x.once]
        if not answers:
            return
        question_id, written = f"{gate.id}:{Kind.APPROVAL}", run.node(gate).approval
        if earlier := run.steps.get(question_id):
            asker = run.replace(earlier)
        else:
            asker = run.add(question_id, gate.skill, kind=Kind.APPROVAL, parent_id=gate.id)
        if not (written and not expressions.uses_item(written)) and not asker.correction_note:
            note = f"{status.cut(answers[-1].question, _MAX_NOTE_BYTES // 2)} {note}"
        elif self._shows_all(gate) and not asker.correction_note:
            note = ""
        run.update(asker, correction_note=_joined(asker.correction_note, note))


def _same(one: Any, other: Any) -> bool:
    is_equal = payloads.canonical(one) == payloads.canonical(other)
    return is_equal and dict(spellings.find(one)) == dict(spellings.find(other))


def _joined(earlier: str, note: str) -> str:
    note = status.cut(note, _MAX_NOTE_BYTES)
    return f"{status.cut(earlier, _MAX_NOTE_BYTES)} {note}".strip()
