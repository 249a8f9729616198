"""How a run keeps to the environment of the command that started it, and when it takes another."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from crewline.orchestrator.attempts.environments import Environment, Environments, current_environment, listed
from crewline.orchestrator.engine.live import LiveRun
from crewline.protocol.errors import IllegalTransition
from crewline.protocol.states import EventType, State

_SWITCHED = "the run now has this command's environment"


def enter(live: LiveRun, known: Environments) -> None:
    """Make the run's environment this task's. If that is not to be had, the run pauses."""
    run = live.run
    try:
        current_environment.set(known.load(run.environment) if run.environment else None)
    except IllegalTransition as error:
        run.paused = True
        live.emit(EventType.LOG, None, f"{error.message}. {_way_out('resume', run.id)}", level="warning")
        live.move_run(State.PAUSED, "waiting for its environment")
        live.notify()


def resuming(live: LiveRun, known: Environments, *, switch: bool) -> AbstractContextManager[None]:
    """Around a resume, which is refused if the run would pause again for its environment."""
    if switch:
        return _changing(live, known, current_environment.get(), [_SWITCHED])
    _own(live, known, "resume")
    return nullcontext()


def retrying(live: LiveRun, known: Environments, *, switch: bool) -> AbstractContextManager[None]:
    """Around a retry, which is how a person corrects one of Crewline's settings, such as a model's key."""
    offered = current_environment.get()
    if switch:
        return _changing(live, known, offered, [_SWITCHED])
    correctable = known.settings_in(offered) if offered else frozenset()
    if not ((own := _own(live, known, "retry", correctable)) and offered):
        return nullcontext()
    differing = own.differences(offered)
    settings = {name: offered.values[name] for name in differing & correctable}
    notes = [f"the run now has this command's {listed(settings)}"] if settings else []
    if kept := differing - settings.keys():
        notes.append(f"the run keeps its own {listed(kept)}; add --this-environment to use this command's")
    return _changing(live, known, Environment({**own.values, **settings}), notes)


@contextmanager
def _changing(
    live: LiveRun, known: Environments, new: Environment | None, notes: list[str]
) -> Iterator[None]:
    """The change is made only if the command in the block is not refused."""
    environment_id = known.save(new)
    yield
    live.run.environment = environment_id
    for note in notes:
        live.emit(EventType.LOG, None, note, level="warning")


def _own(
    live: LiveRun, known: Environments, command: str, replaceable: frozenset[str] = frozenset()
) -> Environment | None:
    try:
        return known.load(live.run.environment, replaceable) if live.run.environment else None
    except IllegalTransition as error:
        raise IllegalTransition(error.message, suggested_fix=_way_out(command, live.run.id)) from None


def _way_out(command: str, run_id: str) -> str:
    return (
        f"Use `crewline runs {command} {run_id}` in a shell that has the same values, "
        "or add --this-environment to go on with that shell's."
    )
