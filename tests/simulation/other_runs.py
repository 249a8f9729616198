"""The jobs with which a run reaches others, as in the real runtime/other_runs.py and service/children.py.

At each `yield`, anything else may happen first.
"""

from dataclasses import replace
from functools import partial

from crewline.orchestrator.core import effects, family, inputs, parent, rerun
from crewline.orchestrator.core.records import Run
from crewline.orchestrator.runtime import jobs
from crewline.orchestrator.runtime.other_runs import child_end
from simulation.store import finish
from simulation.workflows import plan_of


def perform(life, work):
    world = life.world
    if isinstance(work, effects.CollectChild):
        store = world.lives[work.run_id].store
        return child_end(store.read_record(), store.documents.get("result"), store.documents.get("context"))
    life.actor.commit()
    yield
    value = None
    match work:
        case effects.Tell():
            yield from _tell(world.lives[work.run_id], work.message)
        case effects.UpdatePlace():
            value = life.line.join() if work.wanted else life.line.leave()
        case effects.OrderChild():
            if work.start and work.run_id not in world.lives:
                _start_child(life, work)
                yield
            yield from _tell(world.lives[work.run_id], inputs.FromParent("parent", work.order))
    yield
    return value


def _tell(receiver, message):
    if receiver.chance.mishap("a message that comes again", 0.15):
        receiver.world.stray_messages.append(partial(_give, receiver, message))
    while True:
        actor = _give(receiver, message)
        yield
        if receiver.actor is actor:
            return actor.commit()
        if not actor.run.changes:
            return None


def _give(receiver, message):
    actor = receiver.load()
    if isinstance(message, inputs.FromParent) and parent.is_retry(actor.run, message.order):
        first, kept = actor.run.record.first_snapshot, rerun.kept_changes(actor.run, ())
        snapshot = finish(jobs.merge_files(actor.listings, first, kept, in_parallel=False))
        message = replace(message, snapshot=snapshot)
    actor.feed(message)
    return actor


def _start_child(life, work):
    start, value = work.start, life.store.value
    context = life.run.plan.context | {key: value(x) for key, x in start.context_updates.items()}
    plan = plan_of(life.world.workflow_at(start.depth), value(start.inputs)["to"], context)
    first = family.Order(work.order.number)
    link = family.ParentLink(
        step_id=start.step_id, depth=start.depth, order=first, told=family.Report(first.number)
    )
    record = Run(
        id=work.run_id,
        workflow=start.workflow,
        request_id=work.run_id,
        request_digest=work.run_id,
        parent_run_id=life.id,
        parent=link,
        started_at=life.now,
        first_snapshot=start.snapshot,
        snapshot=start.snapshot,
    )
    life.children.append(life.world.start(record, plan))


class Line:
    """The line for a run's limit. The other runs in it are not simulated, and make way at a random time."""

    def __init__(self, life):
        self.is_joined = False
        self.start_at = None
        self._free_at = 0
        self._life = life

    def moves(self):
        return [self._make_way] if self.is_joined and self.start_at is None and self._is_due() else []

    def next_time(self):
        return self._free_at if self.is_joined and self.start_at is None else None

    def join(self):
        if not self.is_joined:
            self.is_joined, self._free_at = True, self._life.now + self._life.chance.choice([0, 0.02, 50])
            if self._is_due():
                self._grant()
        return self.start_at

    def leave(self):
        self.is_joined, self.start_at = False, None

    def _is_due(self):
        return self._life.now >= self._free_at

    def _grant(self):
        self.start_at = self._life.now + self._life.chance.choice([0, 2, 60])

    def _make_way(self):
        self._grant()
        _give(self._life, inputs.PlaceGranted("place", self.start_at)).commit()
