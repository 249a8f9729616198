"""One step of a plan, from its condition and approval to its recovery and fallback; and its undo."""

from __future__ import annotations

import hashlib
from collections.abc import Awaitable
from dataclasses import replace
from typing import TypeGuard

from crewline.orchestrator.engine import items, lifecycle, recovery, scope
from crewline.orchestrator.engine.dispatch import Dispatcher, Terms
from crewline.orchestrator.engine.lifecycle import Held, Outcome, Success
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.records import Failure, Kind, Step
from crewline.orchestrator.store.files import FileStore
from crewline.orchestrator.workflow import expressions
from crewline.orchestrator.workflow.definition import Call, Node
from crewline.orchestrator.workflow.meter import Meter
from crewline.protocol import errors, payloads, snapshots, spellings
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import EventType, State


class Steps:
    def __init__(self, live: LiveRun, dispatcher: Dispatcher, store: FileStore) -> None:
        self._live = live
        self._dispatcher = dispatcher
        self._store = store

    async def perform(self, step: Step) -> None:
        """Take a planned step or an item as far as it can go. A `for_each` step goes as far as having items."""
        await self._settle(step, self._perform(step))

    async def gather(self, step: Step) -> None:
        """End a `for_each` step whose items have all ended."""
        await self._settle(step, items.gather(self._live, step, self._store))

    async def _settle(self, step: Step, work: Awaitable[Outcome]) -> None:
        try:
            outcome = await work
            if isinstance(outcome, Success):
                await self._keep(step, outcome)
        except errors.CrewlineError as error:
            outcome = Failure.of(error)
        if isinstance(outcome, Failure):
            self._fail(step, outcome)

    def _fail(self, step: Step, failure: Failure) -> None:
        live = self._live
        lifecycle.fail(live, step, failure)
        if scope.node_of(live, step).optional:
            live.add_gaps(
                step, [f"the optional step {step.id} failed: {failure.code}: {failure.message[:500]}"]
            )
        else:
            live.end_as(State.FAILED, failure)

    async def undo(self, step: Step) -> Step | None:
        """Take a step's undo as far as it can go, and return it. None when there is nothing to undo."""
        live, call = self._live, scope.undo_of(self._live, step)
        if call is None or step.skipped or step.item_count is not None:
            return None
        undo = self._sibling(step, Kind.UNDO, call)
        if undo.state.ended:
            return undo
        try:
            outcome = await self._call(undo, call, step)
        except errors.CrewlineError as error:
            outcome = Failure.of(error)
        if isinstance(outcome, Success):
            lifecycle.complete(live, undo, outcome)
        elif isinstance(outcome, Failure):
            lifecycle.fail(live, undo, outcome)
            live.add_gaps(undo, [f"{step.id} was not undone: {outcome.code}: {outcome.message[:500]}"])
        return undo

    async def _perform(self, step: Step) -> Outcome:
        live, node = self._live, scope.node_of(self._live, step)
        spreads = node.for_each is not None and step.kind is Kind.PLANNED

        def concerns_this_step(value: object) -> bool:
            # With `for_each`, a condition or a question is for each item if it mentions the item.
            return node.for_each is None or expressions.uses_item(value) != spreads

        if step.rejection:
            raise errors.ApprovalRejected(step.rejection)
        if step.waiting:
            return Held()
        if step.parameters is None:
            step.skipped = (spreads and await scope.lacks_its_source(live, node.for_each, step)) or (
                concerns_this_step(node.condition) and not await scope.holds(live, node.condition, step)
            )
            if step.skipped:
                if spreads:
                    items.set_items(live, step, [])
                live.move(step, State.PENDING)
                return Success(None)
        if not spreads:
            await self._fix_parameters(step, node, step)
        begun = step.queued_at is not None or step.item_count is not None
        if node.approval and concerns_this_step(node.approval) and not begun:
            question = await scope.evaluate(live, node.approval, step)
            text = question if isinstance(question, str) else spellings.dump(question)
            if not lifecycle.ask(live, step, text or f"May {step.id} run?"):
                return Held()
        if spreads:
            await items.spread(live, step)
            return Held()
        return await self._call_or_fall_back(step)

    async def _call_or_recover(self, step: Step) -> Outcome:
        live, node = self._live, scope.node_of(self._live, step)
        while True:
            if not step.recovering:
                outcome = await self._call(step, node, step)
                if not (_is_fault(outcome) and recovery.begin(live, step, outcome)):
                    return outcome
            assert node.recover
            live.move(step, State.RUNNING)
            try:
                outcome = await self._call(live.steps[step.recovering], node.recover, step)
            except errors.CrewlineError as error:
                outcome = Failure.of(error)
            if isinstance(outcome, Held):
                lifecycle.hold(live, step)
                return outcome
            if failure := recovery.conclude(live, step, outcome):
                return failure

    async def _call_or_fall_back(self, step: Step) -> Outcome:
        live, node = self._live, scope.node_of(self._live, step)
        if not step.exhausted:
            outcome = await self._call_or_recover(step)
            if not (node.fallback and _is_fault(outcome)):
                return outcome
            step.exhausted = True
            lifecycle.note_failure(live, step, outcome, f"falling back to {node.fallback.skill}")
        assert node.fallback
        live.move(step, State.RUNNING)
        fallback = self._sibling(step, Kind.FALLBACK, node.fallback)
        outcome = await self._call(fallback, node.fallback, step)
        if isinstance(outcome, Failure):
            lifecycle.fail(live, fallback, outcome)
        elif isinstance(outcome, Held):
            lifecycle.hold(live, step)
        return outcome

    async def _call(self, step: Step, call: Call, owner: Step) -> Outcome:
        await self._fix_parameters(step, call, owner)
        terms = Terms(call.timeout, call.retry, has_fallback=isinstance(call, Node) and bool(call.fallback))
        if owner.kind is Kind.ITEM:
            left = owner.snapshot if step.kind is Kind.UNDO else None
            snapshot = left or self._starting_snapshot(owner)
            terms = replace(terms, files=(await self._store.load(snapshot), snapshot))
        return await self._dispatcher.run(self._live, step, terms)

    async def _fix_parameters(self, step: Step, call: Call, owner: Step) -> None:
        if step.parameters is not None:
            return
        parameters = owner.undo_parameters if step.kind is Kind.UNDO else None
        if parameters is None:
            parameters = await scope.evaluate(self._live, call.parameters, owner)
        if not isinstance(parameters, dict):
            raise errors.ExpressionFailed(f"the `with` of {step.id} must give a mapping")
        parameters = parameters | step.corrections
        digest = await self._live.compute(lambda: _checked_digest(parameters, f"the parameters of {step.id}"))
        if step.kind is not Kind.UNDO:
            self._live.make_room(step, parameters, "the parameters")
        other_files = step.earlier_base not in (None, self._starting_snapshot(owner))
        if other_files or step.parameters_digest not in ("", digest):
            lifecycle.renew(step)
        step.earlier_base = None
        step.parameters, step.parameters_digest = parameters, digest
        self._live.touch(step)

    def _starting_snapshot(self, step: Step) -> str:
        live = self._live
        return (live.steps[step.parent_id].base_snapshot or "") if step.parent_id else live.run.snapshot

    def _sibling(self, step: Step, kind: Kind, call: Call) -> Step:
        live, sibling_id = self._live, f"{step.id}:{kind}"
        sibling = live.steps.get(sibling_id) or live.add(sibling_id, call.skill, kind=kind, parent_id=step.id)
        # What was done for an earlier generation of the step is no use now.
        if sibling.owner_generation not in (None, step.generation):
            sibling = live.replace(sibling)
            sibling.skill = call.skill
        sibling.owner_generation = step.generation
        if sibling.state is State.CANCELLED or (kind is Kind.FALLBACK and sibling.state is State.FAILED):
            lifecycle.reopen(live, sibling)
            sibling.parameters = None
        return sibling

    async def _keep(self, step: Step, success: Success) -> None:
        """Complete a step, and make its files and context the run's."""
        live = self._live
        if success.files is not success.base and step.kind is Kind.PLANNED:
            async with live.merging:
                files = snapshots.merge(success.base, success.files, live.files)
                live.run.snapshot = await self._store.save(files)
                live.files = files
        if step.exhausted:
            fallback = live.steps[f"{step.id}:{Kind.FALLBACK}"]
            lifecycle.complete(live, fallback, success)
            step.base_snapshot = fallback.base_snapshot
        lifecycle.complete(live, step, success)
        if success.context_updates:
            live.context_updates |= success.context_updates
            keys = sorted(success.context_updates)
            live.emit(EventType.CONTEXT_UPDATED, step, f"set {', '.join(keys)}", keys=keys)


def _checked_digest(parameters: JsonObject, name: str) -> str:
    Meter().charge_copy(parameters)  # Large ones leave the event loop here.
    payloads.encode(parameters, name)
    return hashlib.sha256(payloads.canonical(parameters)).hexdigest()


def _is_fault(outcome: Outcome) -> TypeGuard[Failure]:
    """A person's "no" is not a fault to be worked around."""
    return isinstance(outcome, Failure) and outcome.code != errors.ApprovalRejected.code
